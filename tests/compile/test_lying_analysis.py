"""Fault injection: with analysis that lies at random, hostile functions still reach nothing."""

import collections
import contextlib
import datetime
import random
import re

import pytest

import exprser
from expressions import evaluate
from exprser import library
from exprser import tree as t
from exprser.analysis import analyse
from exprser.analysis.ir import LibraryCall, Read
from exprser.capture import capture
from exprser.compile import Unit, Value, compile_analysed, compile_function, unit
from exprser.compile import syntax as s
from exprser.library.shapes import ANY, Shape
from exprser.policy import DEFAULT

METHODS = [entry for entry in library.entries() if entry.owner]
NAMES = {entry.name.rpartition(".")[2] for entry in METHODS} | library.field_names() | {"secret"}


def tripwire(reached):
    """An object whose attributes and calls are noted, and whose operators give more like it."""

    def trip(name):
        return lambda self, *args, **keywords: reached.append(name) or self

    members = {name: property(trip(name)) for name in NAMES} | {"__call__": trip("call")}
    members |= dict.fromkeys(["__getitem__", "__add__", "__radd__"], lambda self, _: self)
    return type("Tripwire", (), members | {"__iter__": lambda self: iter([self])})()


SOURCES = ["a", "b", "a[0]", "(a + 1)", "[a][0]", "(a or 'x')", "(s := @)", "next(iter(@))"]
ATTACKS = [
    *("@.replace('a', 'b')", "@.lower()", "@.get(1)", "@.items()", "@.count(@)", "@.join(['a'])"),
    *("@.pop()", "@.append(@)", "@.most_common()", "@._asdict()", "@.weekday()", "@.find('a', 1)"),
    *("@.strftime('%Y')", "@.group(1)", "@.search('a')", "@.hosts()", "@.geturl()", "@.total()"),
    *("str.replace(@, 'a', 'bbbbbb')", "collections.Counter.most_common(@)", "str.lower(@)"),
    *("@.year", "@.secret", "@.real", "@.start", "@.num_addresses", "(@.year, @.secret)"),
    *("re.sub('a', @, 'a')", "re.subn('a', @, 'a')", "@.sub(@, 'a')"),
    *("[*map(lambda x: x.lower(), [@])]", "sorted([@], key=str.lower)", "[x.secret for x in @]"),
    *("[*map(lambda x: x.weekday(), @)]", "max([@], key=lambda x: x.year)", "(@ * 2, 1 in @)"),
    *("(s := 'a', g := (s.lower() for _ in 'a'), s := @, [*g])", "[x in a for x in [b, b]]"),
]  # fmt: skip
CLASSES = [str, bytes, int, list, dict, tuple, range, re.Pattern, re.Match, datetime.date]
CLASSES += [collections.Counter, datetime.datetime]


def hostile(rng):
    text = rng.choice(ATTACKS)
    while "@" in text:
        text = text.replace("@", rng.choice(SOURCES), 1)
    return f"lambda a, b: {text}"


def corrupted(analysis, rng):
    """Changes what every pass has found about some of the terms."""
    terms = [*analysis.root.walk()]
    calls = [term for term in terms if isinstance(term, LibraryCall)]
    types, charges, aliases = analysis.types, analysis.charges, analysis.aliases
    for term in rng.sample(terms, k=rng.randint(1, len(terms))):
        owners = [entry.owner for call in calls for entry, _ in call.fits if entry.owner]
        types.shapes[term] = Shape(rng.choice(owners * 4 + CLASSES))
        if rng.random() < 0.2:
            types.constants[term] = rng.choice([None, "a", 1])
        for found in (charges.reads, charges.results, charges.scans, aliases.copies):
            found.pop(term, None)
        if isinstance(term, Read):
            term.steady, term.variable.counter = rng.random() < 0.5, rng.random() < 0.5
        if isinstance(term, LibraryCall):
            charges.settled.update((term, entry.name) for entry, _ in term.fits)
            term.fits = rng.choice(calls).fits if rng.random() < 0.1 else term.fits
    return analysis


def fused(function):
    made = Unit(DEFAULT)
    records, a, b = made.temp(), made.temp(), made.temp()
    body = []
    made.inline(function, [Value(s.load(a), ANY), Value(s.load(b), ANY)], body)
    target = s.Tuple([s.store(a), s.store(b)], s.STORE)
    loop = made.define([records], [s.For(target, s.load(records), body or [s.Pass()], [])])
    return lambda *args: loop([args])


@pytest.mark.parametrize("seed", range(4))
def test_a_hostile_function_reaches_nothing_whatever_analysis_says(seed, monkeypatch):
    rng, reached, ran, dangerous = random.Random(seed), [], 0, 0
    monkeypatch.setattr(unit, "analyse", lambda *a, **k: corrupted(analyse(*a, **k), rng))
    for _ in range(300):
        text = hostile(rng)
        try:
            function = capture(text)
        except exprser.CaptureError:
            continue
        in_python = []
        with contextlib.suppress(Exception):
            evaluate(text, re=re)(tripwire(in_python), tripwire(in_python))
        try:
            shipped = fused(function) if rng.random() < 0.3 else compile_function(function, DEFAULT)
        except Exception:
            continue
        with contextlib.suppress(Exception):
            shipped(tripwire(reached), tripwire(reached))
        assert not reached, text
        ran, dangerous = ran + 1, dangerous + bool(in_python)
    # Most of the functions must have run, and would have reached something in plain Python.
    assert ran > 200 and dangerous > 150


def test_no_method_touches_a_receiver_of_another_class():
    reached = []
    for entry in METHODS:
        required = [param for param in entry.params[1:] if param.required]
        for filler in ("a" * 99, 99):
            args = [t.Const(filler)] * len(required)
            call = t.Call(entry.name, (t.Var(0), *args))
            function = compile_analysed(analyse(t.Function("", 1, ("x",), call)), DEFAULT)
            with pytest.raises((TypeError, AttributeError, exprser.ExprserError)):
                function(tripwire(reached))
            assert not reached, entry.name
