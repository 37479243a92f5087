import ast
import itertools
import sys
import warnings

import pytest

import exprser
from exprser.capture.rebuild import rebuild
from exprser.capture.rebuild.dialects import DIALECTS
from exprser.capture.rebuild.flow import Flows
from exprser.capture.rebuild.reader import Reader
from shipping import agrees, refusal

DIALECT = DIALECTS[sys.version_info[:2]]


def defined(text, name="f"):
    scope = {"exprser": exprser}
    exec(text, scope)
    return scope[name]


def code_of(body):
    with warnings.catch_warnings(action="ignore"):
        return defined(f"import math\nf = lambda a, b, c: ({body})").__code__


def many(item, count):
    return ", ".join(item.replace("#", str(n)) for n in range(count))


AS_WRITTEN = r"""
a and b or c
(a or b) and not c
a if b and not c else c
a if not b else c
f(a if (b if c else a) else c) + a + b
(a if b else c) or a
1 if a < b < c and a is None else 2
a < b <= c not in a
(a < b < c) < a
not (a and b)
f(a if b else c)
f(a) if c else g(a)
A["k"] if a else B["k"]
(a if b else c) + (b or c) * (a and b)
[x for x, (y, *z) in a if x or y for w in z if not w]
[y for x in a for y in [x + 1] if y]
[p for x in a for p, q in [(x, b)]]
[p for x in a for p in [[t for t in x]]]
{x: [a for a in x] for _, _, x in a}
{x if b else c for x in a if a < x < b}
any(x for x in a) or all(tuple(y for y in x) for x in b)
sum((y := x) for x in a) + y
sorted(a, key=lambda x: (-x[b], x), reverse=True)
math.sqrt(a.count(b))
f(a, *b, k=1, **c)
f(*a)
[*(1, 2, 3), a], {*{1, 2, 3}}, [*[1, 2, 3], *a]
(*a, b, [*c, 1], {*a, b}, {**a, "k": b, **c})
(-1, -0.0, (1, ("x", None)), [1, 2, 3], {1, 2, 3}, 1.0 - 2j, (-1) ** a)
a in {"x", "y"}
a[1:], a[::-1], a[b:c], a[1:2, ...], a[b if c else 1::2]
f"{a!r:>{b}} and {c:.2f}"
f"<{a if b else c}"
f"{a}" if b else f"{c!s}"
lambda x=1, /, *y, z=a, **k: x
""".strip().splitlines()
AS_WRITTEN += [f"[{many('a', 40)}]", f"f({many('k#=a', 40)})", f"{{{many('#: a', 40)}}}"]
AS_WRITTEN += [" or ".join(f"a == {n}" for n in range(500))]
if sys.version_info >= (3, 15):
    AS_WRITTEN += ["[*x for x in a]", "{**x for x in a}", "(*x for x in a if x)"]


@pytest.mark.parametrize("body", AS_WRITTEN, ids=lambda body: body[:40])
def test_an_expression_comes_back_as_it_was_written(body):
    written = ast.parse(body, mode="eval").body
    assert ast.dump(rebuild(code_of(body)).body) == ast.dump(written)
    spread = body if '"' in body else body.replace(" ", "\n")
    assert ast.dump(rebuild(code_of(spread)).body) == ast.dump(written)


@pytest.mark.parametrize(
    ("body", "left"),
    [
        ("a * (60 * 60)", "a * 3600"),
        ("a in [1, 2]", "a in (1, 2)"),
        ("'%s-%5r' % (a, b)", "f'{a!s}-{b!r:>5}'"),
        ("a if True else (lambda: b)", "a"),
        ("(a if False else 1) + 2", "1 + 2"),
        ("(a or 1) and b", "(a or True) and b"),
    ],
)
def test_what_the_compiler_folded_stays_folded(body, left):
    assert ast.unparse(rebuild(code_of(body)).body) == left


def test_all_logic_over_three_operands_keeps_its_value():
    forms = [
        "({} and {})",
        "({} or {})",
        "(not {} or {})",
        "({} if c else {})",
        "(c if {} else {})",
    ]
    for outer, inner, last in itertools.product(forms, forms, ["b", "0", "1"]):
        for body in (
            outer.format(inner.format("a", last), "b"),
            outer.format("b", inner.format(last, "a")),
        ):
            rebuilt = eval(ast.unparse(rebuild(code_of(body))))
            original = eval(f"lambda a, b, c: {body}")
            for args in itertools.product(["", "a"], [(), "b"], [None, "c"]):
                assert repr(rebuilt(*args)) == repr(original(*args)), body


def test_a_constant_set_of_numbers_iterates_in_the_same_order():
    agrees(eval("lambda x: [n + x for n in {16, 8, 0}] + list({10, 2, 1})"), 0)


def test_a_lookup_in_one_arm_still_ships_only_its_item():
    scope = {"A": {"k": 1, "other": "stays-here"}, "B": {"k": 2, "other": "stays-here"}}
    function = eval("lambda x: (A['k'] if x else B['k']) + 1", scope)
    assert b"stays-here" not in agrees(function, 0, 1)


def test_a_def_with_a_docstring_and_a_closure_ships():
    make = defined(
        "def f(n):\n def g(x):\n  'Doc.'\n  return (\n1\nif x > n\nelse\nx and\n2\n)\n return g"
    )
    agrees(make(3), 0, 1, 5)


def test_a_method_reads_private_attributes():
    meter = defined(
        "class Meter:\n __limit = 3\n def over(self, x): return x > self.__limit", "Meter"
    )
    agrees(meter().over, 3, 4)


@pytest.mark.parametrize(
    "body",
    [
        "y = x + 1\n return y",
        "print(x)\n return x",
        "if x:\n  return 1\n return 2",
        "if x:\n  return 1",
        "try:\n  return int(x)\n except ValueError:\n  return 0",
        "try:\n  return int(x)\n finally:\n  pass",
        "with x:\n  return 1",
        "for y in x:\n  return y",
        "for y in x:\n  yield y",
        "while x:\n  x -= 1\n return x",
        "while True:\n  pass",
        "assert x\n return x",
        "x += 1\n return x",
        "x[0] = 1\n return x",
        "import os\n return os",
        "global y\n return (y := x)",
        "def g(): return x\n return g()",
        "raise ValueError(x)",
    ],
)
@pytest.mark.parametrize("mark", ["", "@exprser.helper\n"])
def test_statements_without_source_are_refused_with_both_ways_out(mark, body):
    error = refusal(defined(f"{mark}def f(x):\n {body}"))
    assert error.code == "no-source"
    assert "`f`" in error.message
    assert "in a file" in error.hint
    assert "text" in error.hint


@pytest.mark.parametrize(
    "text",
    [
        "lambda x=1: x",
        "lambda *x: x",
        "lambda **x: x",
        "lambda *, x=1: x",
        "lambda x: sorted(x, key=lambda y, z=1: y)",
        "lambda x: x(1)",
        "lambda x: (yield x)",
    ],
)
def test_what_is_refused_with_source_is_refused_alike_without(text):
    assert refusal(eval(text)).code == refusal(text).code


def test_an_unknown_python_is_refused_with_both_ways_out(monkeypatch):
    monkeypatch.delitem(DIALECTS, sys.version_info[:2])
    error = refusal(eval("lambda unread: unread"))
    assert error.code == "unknown-python"
    assert "in a file" in error.hint
    assert "text" in error.hint
    agrees(lambda x: x + 1, 1)


def test_a_function_too_large_to_read_is_refused():
    error = refusal(
        eval("lambda x: " + " and ".join(f"(x[{n}] or x)" for n in range(3000)) + " or 1")
    )
    assert "too large" in error.message


DIFFERENT = """
a and b | a or b | b and a | a and b and c | a and (b or c) | (a and b) or c | not a or b
b if a else c | c if a else b | not not a | a | not a | a is None | a is not None | a in b
1 if a in b else 2 | 1 if a not in b else 2 | a < b < c | a < b and b < c | not a < b < c
0 | 0.0 | -0.0 | False | (a, b) | [a, b] | f(a, b) | f(a, k=b) | f(a, j=b) | f(*a) | f(*a, **b)
[x for x in a] | {x for x in a} | (x for x in a) | [x for x in a if x] | [x for x in a if not x]
[x for x, y in a] | [x for y, x in a] | [x for x, *y in a] | [x for x, x in a] | f"{a}" | f"{a!r}"
any(x for x in a) | all(x for x in a) | lambda: a | lambda a: a | lambda: g | lambda x=a: x
"""


def test_expressions_that_behave_differently_never_have_the_same_flow():
    codes = {body: code_of(body) for body in DIFFERENT.strip().replace("\n", "|").split("|")}
    flows = Flows(DIALECT)
    for one, other in itertools.combinations(codes, 2):
        assert not flows.same(codes[one], codes[other]), (one, other)


def test_a_wrong_proposal_is_never_shipped(monkeypatch):
    wrong = ast.parse("lambda p, q: p or q", mode="eval").body
    monkeypatch.setattr(Reader, "function", lambda self, code: wrong)
    assert refusal(eval("lambda p, q: p and q")).code == "no-source"
