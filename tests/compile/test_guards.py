"""Whatever a caller passes in, shipped code reaches only the library's methods and fields."""

import collections
import dataclasses
import datetime
import decimal
import math
from pathlib import Path

import pytest

import exprser
from exprser import ExprserError
from shipping import ship


def test_a_method_of_the_same_name_on_another_class_does_not_run(tmp_path):
    file = tmp_path / "a"
    file.write_text("kept")
    for text in (
        "lambda p, q: p.replace(q, q)",
        "lambda p, q: exprser.attempt(lambda: p.replace(q, q), 0)",
    ):
        with pytest.raises(ExprserError, match="not-plain-data"):
            ship(text)(file, str(tmp_path / "b"))
    assert file.read_text() == "kept"


def test_a_subclass_keeps_the_methods_that_it_does_not_override():
    class Plain(str):
        pass

    class Loud(str):
        def lower(self):
            raise AssertionError("this must not run")

    lower, shadowed = ship(lambda s: s.lower()), Plain("A")
    assert lower(Plain("A")) == "a"
    shadowed.lower = Loud().lower
    for value in (Loud("A"), shadowed):
        with pytest.raises(ExprserError, match="not-plain-data"):
            lower(value)


@pytest.mark.parametrize("value", [None, 5, [1], {"a": 1}])
def test_a_missing_method_or_field_is_pythons_attribute_error(value):
    for function in (lambda v: v.lower(), lambda v: v.year):
        with pytest.raises(AttributeError):
            ship(function)(value)


def test_each_owner_of_a_method_name_gets_its_own_method():
    count, replace = ship(lambda v, x: v.count(x)), ship(lambda v, a, b: v.replace(a, b))
    assert [count("aba", "a"), count([1, 1], 1), count((2,), 1), count(b"aa", b"a")] == [2, 2, 0, 2]
    assert replace(b"aba", b"a", b"cc") == b"ccbcc"
    assert replace(datetime.date(2027, 1, 2), 2028, 3) == datetime.date(2028, 3, 2)
    with pytest.raises(exprser.LimitError):
        replace(b"a" * 10_000, b"a", b"b" * 100_000)


def test_only_declared_fields_are_read():
    @dataclasses.dataclass
    class User:
        id: int

        @property
        def name(self):
            raise AssertionError("this must not run")

    name = ship(lambda v: v.name)
    assert name(collections.namedtuple("Pet", "name")("Rex")) == "Rex"
    for value in (User(1), Path("secret.txt")):
        with pytest.raises(ExprserError, match="not-plain-data"):
            name(value)


def test_an_argument_is_never_called():
    called = []
    with pytest.raises(ExprserError, match="not-plain-data"):
        ship("lambda f, s: re.sub('a', f, s)")(called.append, "a")
    assert called == []


def test_a_fold_never_extends_the_callers_start_value():
    function = ship("lambda xs, start: functools.reduce(lambda a, x: a + [x], xs, start)")
    start = [0]
    assert (function([1, 2], start), start) == ([0, 1, 2], [0])


def test_a_type_known_earlier_is_not_trusted_by_code_that_runs_later():
    late = "lambda p: (s := 'a', g := (s.replace('a', 'b') for _ in [1]), s := p, list(g))[-1]"
    assert ship(late)("aa") == ["bb"]
    with pytest.raises(ExprserError, match="not-plain-data"):
        ship(late)(Path("a"))


def test_generated_code_has_no_builtins_and_takes_keywords():
    function = ship(lambda type, len: [type * x for x in range(len)])
    assert function.__globals__["__builtins__"] == {}
    assert function(len=3, type=2) == [0, 2, 4]


def test_what_imports_from_c_works_without_builtins():
    big = 7**20_000
    assert ship(lambda a, b: (a // b, a % b))(big**2 + 5, big) == (big, 5)
    assert ship(lambda d: f"{d:%Y}")(datetime.date(2027, 1, 2)) == "2027"


def test_decimals_use_the_default_context():
    third = ship(lambda n: decimal.Decimal(n) / 3)
    with decimal.localcontext(prec=2) as context:
        assert str(third(1)) == "0." + "3" * 28
        assert decimal.getcontext() is context


def test_constants_keep_their_sign_and_type():
    zero, nan = -0.0, math.nan
    result = ship(lambda: (0, 0.0, zero, False, nan))()
    assert repr(result) == "(0, 0.0, -0.0, False, nan)"
