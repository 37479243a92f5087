import ast
import math
import sys

import pytest

from exprser.capture.confirm import confirms, same_code


def code_of(text, file="<test>"):
    return eval(compile(text, file, "eval")).__code__


def syntax(text):
    statement = ast.parse(text).body[0]
    return getattr(statement, "value", statement)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("lambda: 1", "lambda: 1.0"),
        ("lambda: 1", "lambda: True"),
        ("lambda: 0.0", "lambda: -0.0"),
        ("lambda: 0j", "lambda: -0j"),
        ("lambda: 'a'", "lambda: b'a'"),
        ("lambda: (1, (0.0,))", "lambda: (1, (-0.0,))"),
        ("lambda x: x in {1, 2}", "lambda x: x in {1.0, 2}"),
        ("lambda x: x[1:]", "lambda x: x[True:]"),
        ("lambda x: x.a", "lambda x: x.b"),
        ("lambda x: a", "lambda x: b"),
        ("lambda x: x", "lambda y: y"),
        ("lambda x: x", "lambda x, /: x"),
        ("lambda x: x", "lambda *x: x"),
        ("lambda *x: x", "lambda **x: x"),
        ("lambda x: x", "lambda *, x: x"),
        ("lambda x: (y + 1 for y in x)", "lambda x: (y + 1.0 for y in x)"),
    ],
)
def test_code_that_differs_in_anything_meaningful_is_not_the_same(one, other):
    assert same_code(code_of(one), code_of(one))
    assert not same_code(code_of(one), code_of(other))


def test_files_positions_and_nans_make_no_difference():
    text = "lambda x: x + (1e999 - 1e999)"
    assert same_code(code_of(text), code_of(f"(\n\n   {text})", "other.py"))


def test_running_code_hot_or_traced_makes_no_difference():
    text = "lambda x: [y + 1 for y in x if y]"
    function = eval(text)
    for _ in range(100):
        function([0, 1, 2])
    assert same_code(function.__code__, code_of(text))

    def tracer(*event):
        return tracer

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        function([0, 1])
        assert same_code(function.__code__, code_of(text))
    finally:
        sys.settrace(before)


def test_a_closure_that_calls_a_module_and_a_method_is_confirmed():
    n = 2
    code = (lambda x: math.sqrt(x.count(n))).__code__
    assert confirms(syntax("lambda x: math.sqrt(x.count(n))"), code)
    assert not confirms(syntax("lambda x: math.exp(x.count(n))"), code)


def test_private_names_are_mangled_by_the_class_around_the_code():
    class Meter:
        def over(self, x):
            return lambda: x > self.__limit

    assert confirms(
        syntax("def over(self, x): return lambda: x > self.__limit"), Meter.over.__code__
    )
    assert confirms(syntax("lambda: x > self.__limit"), Meter().over(1).__code__)


def test_decorators_defaults_and_annotations_are_not_part_of_the_code():
    def plain(x):
        return x

    assert confirms(syntax("@mark\ndef plain(x: int = lambda: 1) -> int: return x"), plain.__code__)


def test_syntax_that_does_not_compile_confirms_nothing():
    assert not confirms(syntax("lambda x, x: x"), code_of("lambda x, y: x"))
