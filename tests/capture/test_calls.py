# ruff: noqa: UP030, RET504
import functools
import itertools
import json
import math
import operator
import random
import re
import statistics
import time
from collections import namedtuple
from dataclasses import dataclass, field
from functools import partial, reduce
from math import sqrt as root
from operator import attrgetter, itemgetter, methodcaller
from typing import NamedTuple

import pytest

import exprser
from exprser import attempt
from exprser.capture import capture
from shipping import agrees, agrees_on, outcome, refusal, ship, underlined

WEIGHTS = {"a": 2, "b": 1}
WORD = re.compile(r"\w+")
Point = namedtuple("Point", "x y", defaults=[7])


def add(a, b):
    return a + b


def test_names_resolve_by_identity():
    len = lambda x: "mine"
    agrees(lambda x: (len(x), root(x)), 4)


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (operator.add, (1, 2)),
        (len, ("abc",)),
        (list, ("abc",)),
        (max, ([1, 2],)),
        (str.split, ("a b",)),
        (str.split, (b"a b",)),
        (set.union, ({1}, {2})),
        (math.gcd, (4, 6)),
        (json.loads, ("[1]",)),
        (statistics.median, ([1, 2, 4],)),
        (" ".join, (["a", "b"],)),
        (WEIGHTS.get, ("a",)),
        (WORD.findall, ("a b",)),
        ("{}-{}".format, (1, 2)),
        (itemgetter(1), ("abc",)),
        (itemgetter(1, 0), ("abc",)),
        (attrgetter("x", "y.real"), (Point(1, 2),)),
        (methodcaller("split", ",", maxsplit=1), ("a,b,c",)),
        (partial(add, 1), (2,)),
        (partial(add, b="!"), ("a",)),
        (partial(int, base=2), ("11",)),
        (Point, (1,)),
        (Point._make, ([1, 2],)),
    ],
)
def test_a_bare_function_ships(function, args):
    agrees_on(function, args)


def test_arity_fixes_a_library_function_and_checks_any_other():
    assert capture(max, arity=2).arity == 2
    for function in (len, add, lambda a, b: a):
        with pytest.raises(exprser.CaptureError):
            capture(function, arity=3)


@pytest.mark.parametrize(
    "function",
    [
        lambda d: max(d, key=d.get),
        lambda d: sorted(d, key=d.get, reverse=True),
        lambda d: sorted([], key=d["absent"].get),
        lambda d: sorted(d, key=WEIGHTS.get),
        lambda d: list(map(WEIGHTS.__getitem__, d)),
        lambda d: sorted(d.items(), key=itemgetter(1)),
        lambda d: sorted(d.items(), key=itemgetter(len(d) - 1, 0)),
        lambda d: itemgetter("a", "b")(dict(d)),
        lambda d: list(map(str.upper, d)),
        lambda d: list(map("<{}>".format, d)),
        lambda d: list(map(add, d, d)),
        lambda d: list(map(partial(add, d["a"] * "-"), d)),
        lambda d: list(filter(None, d)),
        lambda d: reduce(operator.add, d, ""),
        lambda d: list(itertools.starmap(operator.mul, d.items())),
        lambda d: sorted(d, key=lambda k: (-d[k], k)),
        lambda d: sorted(d, key=None),
        lambda d: partial(add, 1 / len(d))(d["a"]),
        lambda d: [(lambda n: n + d[k])(1) for k in d],
        lambda d: (lambda f, x: f(f(x)))(lambda n: n + len(d), 1),
    ],
)
def test_functions_given_as_arguments_keep_their_meaning(function):
    agrees(function, {"a": 1, "b": 3}, {}, [], None)


def test_a_callback_keeps_the_receiver_that_it_was_bound_to():
    agrees(lambda s: (m := map(s.join, ["ab"]), s := "+", list(m))[2], "-")


PREFIX, WORDS, TEMPLATE = "a", ["a.b", "c"], "{0}/{0:>{1}}"


@pytest.mark.parametrize(
    "function",
    [
        lambda s: re.match(r"(\w)", s).group(1),
        lambda s: re.findall("^A", s, re.I | re.M),
        lambda s: re.split(r"\s", s, maxsplit=1, flags=re.ASCII),
        lambda s: re.sub(r"\w", lambda m: m.group().upper(), s, count=1),
        lambda s: re.sub(r"\w", s, string=s),
        lambda s: re.compile("a", re.I).subn("b", s),
        lambda s: re.findall(WORD, s),
        lambda s: re.findall(rf"\b{PREFIX}" + "." + re.escape("b"), s),
        lambda s: re.findall("|".join(map(re.escape, WORDS)), s),
        lambda s: list(filter(re.compile("a").match, s)),
    ],
)
def test_constant_patterns_ship(function):
    agrees(function, "a.b A\na", "", None)


@pytest.mark.parametrize(
    "function",
    [
        lambda r: "{} {}".format(r[0], r[1]),
        lambda r: "{1} {0}".format(r[5], r["a"]),
        lambda r: "{:d} {}".format(r[0], r[9]),
        lambda r: "{0}{0}".format(next(i := iter(r))) + str(list(i)),
        lambda r: "nothing".format(r[9]),  # noqa: F523
        lambda r: "{{{a!r:>5}}} {0[0]}".format(r, a=r[0]),
        lambda r: "{} {} {}".format(0, *r),
        lambda r: "{a}".format(**r),
        lambda r: "{a}".format_map(r),
        lambda r: TEMPLATE.format(r[0], 4),
        lambda r: str.format("{0.real}", r[1]),
    ],
)
def test_format_keeps_its_order_of_evaluation(function):
    agrees(function, ["x", 2], [1], {"a": 1}, {}, None)


NUMBERS = (int, float)
TEXT = str | bytes


def test_isinstance_takes_types_tuples_and_unions():
    agrees(
        lambda x: (
            isinstance(x, int),
            isinstance(x, (list, (dict, NUMBERS))),
            isinstance(x, str | None),
            isinstance(x, TEXT),
            isinstance(x, type(None)),
        ),
        *(True, 1.5, "a", None, {}),
    )


def test_attempt_gives_the_default_for_any_error():
    agrees(lambda s: attempt(lambda: int(s), -1), "1", "x", None)
    agrees(lambda s: exprser.attempt(default=s[0], action=lambda: int(s)), "1", "x", None)


def test_attempt_never_swallows_a_limit():
    def exceed():
        raise exprser.LimitError("steps", "too many")

    with pytest.raises(exprser.LimitError):
        attempt(exceed, 0)


class Sale(NamedTuple):
    item: str
    qty: int = 1


@dataclass
class Basket:
    owner: str
    items: list = field(default_factory=list)
    open: bool = True


def test_records_are_built_with_their_defaults():
    agrees(lambda x: (Point(x), Point(y=x, x=0), Sale(x), Basket(x), Basket(x, open=False)), "a")


@exprser.host_function("model.score")
def score(x, scale=1):
    import array

    return sum(array.array("d", x)) * scale


def test_only_the_name_of_a_host_function_travels():
    policy = exprser.Policy(host_functions=[score])
    for function in (lambda x: score(x, scale=2), lambda x: list(map(score, [x])), score):
        payload = exprser.serialize(function)
        assert b"array" not in payload
        assert outcome(exprser.deserialize(payload, policy=policy), [1]) == outcome(function, [1])
        with pytest.raises(exprser.PayloadError):
            exprser.deserialize(payload)


def test_a_decorator_is_shipped_with_what_it_wraps():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(x):
            return 2 * function(x)

        return wrapper

    agrees(doubled(doubled(lambda x: x + 1)), 1)
    agrees(doubled(len), "abc")
    wrapped_host = exprser.serialize(doubled(score))
    assert (
        exprser.deserialize(wrapped_host, policy=exprser.Policy(host_functions=[score]))([1]) == 2
    )


def test_a_portable_function_can_be_shipped_or_called_again():
    double = exprser.portable(lambda x: x * 2)
    assert exprser.serialize(double) == exprser.serialize(lambda x: x * 2)
    assert ship(lambda x: double(x) + 1)(2) == 5


def factorial(n):
    return n * factorial(n - 1) if n else 1


def statements(x):
    y = x + 1
    return y


@functools.cache
def cached(x):
    return x


@pytest.mark.parametrize(
    ("function", "code", "place"),
    [
        (statements, "statement-body", "y = x + 1"),
        (lambda x: statements(x), "statement-body", "y = x + 1"),
        (lambda *args: args, "optional-parameter", "args"),
        (lambda **named: named, "optional-parameter", "named"),
        (lambda x, *, y: x, "optional-parameter", "y"),
        (lambda x: sorted(x, key=lambda y, z=1: y), "optional-parameter", "z=1"),
        (lambda f: f(1), "dynamic-binding", "f"),
        (lambda x: x[0](1), "dynamic-binding", "x[0]"),
        (lambda x: {"a": min}[x](x), "dynamic-binding", '{"a": min}[x]'),
        (lambda x: (min if x else max)(x), "dynamic-binding", "min if x else max"),
        (lambda x, f: sorted(x, key=f), "dynamic-binding", "f"),
        (lambda x: getattr(x, x), "dynamic-binding", "getattr(x, x)"),
        (lambda x: eval(x), "dynamic-binding", "eval(x)"),
        (lambda x: attrgetter(x)(x), "dynamic-binding", "attrgetter(x)(x)"),
        (lambda x: factorial(5), "recursion", "factorial(n - 1)"),
        (lambda x: undefined, "unknown-name", "undefined"),  # noqa: F821
        (lambda x: len, "function-as-value", "len"),
        (lambda x: lambda: x, "function-as-value", "lambda: x"),
        (lambda x: type(x), "function-as-value", "type(x)"),
        (lambda x: x.__class__, "private-attribute", "x.__class__"),
        (lambda x: time.time(), "not-in-library", "time.time()"),
        (lambda x: random.random(), "not-in-library", "random.random()"),
        (lambda x: random.choice(x), "not-in-library", "random.choice(x)"),
        (lambda x: hash(x), "not-in-library", "hash(x)"),
        (lambda x: x.unlink(), "not-in-library", "x.unlink()"),
        (lambda x: cached(x), "not-in-library", "cached(x)"),
        (lambda x: re.match(x, "a"), "dynamic-pattern", "x"),
        (lambda x: x.format(1), "dynamic-template", "x.format(1)"),
        (lambda x: "{} {}".format(x), "bad-call", '"{} {}".format(x)'),  # noqa: F524
        (lambda x: add(x), "bad-call", "add(x)"),
        (lambda x: list(itertools.starmap(max, x)), "bad-call", "max"),
        (lambda x: isinstance(x, Basket), "unknown-type", "Basket"),
        (lambda x: round(**x), "unsupported-syntax", "round(**x)"),
    ],
)
def test_what_cannot_ship_is_refused_at_its_place(function, code, place):
    error = refusal(function)
    assert (error.code, underlined(error)) == (code, place)


def test_what_validation_refuses_is_shown_in_the_source():
    assert underlined(refusal(lambda a, b: [a is b])) == "a is b"
    assert underlined(refusal(lambda s: re.match("(a+)+$", s))) == '"(a+)+$"'
    seen = []
    assert underlined(refusal(lambda x: [seen.append(x)])) == "seen.append(x)"
