"""Each entry against CPython, on its examples and on generated arguments."""

import ast
import copy
import csv
import datetime
import decimal
import ipaddress
import random
import re
import reprlib
import warnings
from collections import Counter, OrderedDict
from collections.abc import Iterator
from itertools import islice
from types import ModuleType

import pytest

import exprser
from exprser import library
from exprser.library.entry import Cost, Trait
from exprser.library.opaque import OpaqueHash
from library_checks import Broken, OverBudget, available, call

ENTRIES = list(library.entries())
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
each_entry = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)

# One needs PySpark's class, one is refused whatever its arguments, and one takes two calls.
UNCALLABLE = {"collections.Row.asDict", "datetime.date.fromtimestamp", "functools.cmp_to_key"}


class Spy(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        function = node.func
        if isinstance(function, ast.Attribute):
            head = [function.value, ast.Constant(function.attr)]
            return ast.Call(ast.Name("attribute", ast.Load()), head + node.args, node.keywords)
        return ast.Call(ast.Name("function", ast.Load()), [function, *node.args], node.keywords)


def through_the_table(text):
    """Evaluate text with every call made through its entry; also give the entries used."""
    used = []

    def run(entry, args, keywords):
        used.append(entry)
        return call(entry, args, keywords)

    def function(obj, /, *args, **keywords):
        return run(library.identify(obj), args, keywords)

    def attribute(holder, name, /, *args, **keywords):
        if not isinstance(holder, (type, ModuleType)):
            return run(library.method_for(type(holder), name), (holder, *args), keywords)
        obj = library.member(holder, name)
        return obj(*args) if obj is re.compile else function(obj, *args, **keywords)

    tree = ast.fix_missing_locations(Spy().visit(ast.parse(text, mode="eval")))
    scope = {**library.text_scope(), "function": function, "attribute": attribute}
    return eval(compile(tree, "<example>", "eval"), scope), used


def assert_same(got, expected):
    assert (type(got), got) == (type(expected), expected)


@each_entry
def test_an_entry_has_a_cost_rule_and_its_example_holds(entry):
    assert isinstance(entry.cost, Cost) and entry.cost.steps > 0
    assert entry.cost.predict or not (entry.cost.settle or entry.cost.safe or entry.cost.gather)
    assert set(entry.cost.gather) <= {param.name for param in entry.params}
    assert entry.examples
    if entry.name in UNCALLABLE:
        return
    for text, expected in entry.examples:
        if not available(entry):
            with pytest.raises(AttributeError):
                eval(text, dict(library.text_scope()))
            with pytest.raises(AttributeError):
                entry.run("1", "1")
            continue
        assert_same(eval(text, dict(library.text_scope())), expected)
        result, used = through_the_table(text)
        assert_same(result, expected)
        # Only compiled code makes a stand-in for a hash object.
        assert entry.owner is OpaqueHash or any(other.original == entry.original for other in used)


@each_entry
def test_an_example_gives_the_same_through_a_payload(entry):
    if entry.name in UNCALLABLE or not available(entry):
        return
    for text, expected in entry.examples:
        assert_same(exprser.deserialize(exprser.serialize(f"lambda: {text}"))(), expected)


UTC = datetime.UTC
MOMENT = datetime.datetime(2024, 3, 9, 14, 5, tzinfo=UTC)
TEXTS = [
    *("", "a", "a b,c", " 12 ", "ß\tİﬃ" * 60, "\ufdfa" * 200, '\ud800<&"' * 100, "\0" * 300),
    *("," * 300, "\U0010ffff" * 200, "1" * 300, "%Y-%c" * 40, "%900000000d", "%.900000000f"),
    *("900000000", ".2f", "f", r"\1\g<0>" * 50, "utf-8", "utf-32", "idna", "hex", "namereplace"),
    *("NFKD", "big", "http://a/b?c=1&d=%ff#e", "[" + "[]," * 100 + "1e9]", "::/0", "1e99999999"),
]
NUMBERS = [0, 1, -1, 2, 7, 100, True, 10**9, -(10**9), 10**18, 10**400, 0.5, 1e308, float("inf")]
DECIMALS = [*map(decimal.Decimal, ["1.5", "1e999999999", "1e-999999999", "9" * 300, "NaN"])]
CONTAINERS = [
    *([], [3, 1, 2], [0.1, -1e-300] * 50, ["b", "a"] * 100, [""] * 300, [b"a", b""] * 50),
    *([[1, 2]] * 100, [("a", 1), ("b", 2)], [10**9, "ab"], ["ab", 10**9], [10**400] * 200),
    *(DECIMALS[:2], DECIMALS[2:3] * 2, [MOMENT.date()] * 50, (), (1, 2), ("a" * 300, "b" * 300)),
    *((10**9,) * 2, {1, 2}, frozenset("ab"), {"a": 1}, {97: "x" * 300, 0: "y" * 300}, range(300)),
    *({"k" * 300: [1] * 300}, Counter("aab"), Counter(a=10**12), OrderedDict(a=1)),
]
OTHERS = [
    *(None, 1j, b"", b"a b", b"\xff\0" * 200, b"z" * 300, b"%900000000d", MOMENT, MOMENT.date()),
    *(
        MOMENT.timetz(),
        UTC,
        datetime.timedelta(1),
    ),
    *map(ipaddress.ip_network, ("192.0.2.0/30", "192.0.2.0/31", "2001:db8::/128")),
    *(re.compile(source) for source in ("", "(,)", r"(?=(.*))", r"((.))(x)?", rb"\w")),
    re.match("((.*))(x)?", "a" * 300),
]
VALUES = [*TEXTS, *NUMBERS, *DECIMALS, *CONTAINERS, *OTHERS]
KINDS = [TEXTS, NUMBERS, CONTAINERS, VALUES]


def arguments(entry, rng):
    args, keywords = [], {}
    by_position = True
    for param in entry.params:
        if not param.required and rng.random() < 0.5:
            by_position = False
            continue
        if param.name == "self":
            choices = [value for value in VALUES if type(value) is entry.owner]
        else:
            choices = rng.choice(KINDS)
        if param.callback and param.name != "repl":
            choices = [lambda first, *_: first]
        if not choices:
            return None
        value = rng.choice(choices)
        value = copy.deepcopy(value) if entry.mutates else value
        if param.positional and by_position:
            args.append(value)
        elif param.keyword:
            keywords[param.name] = value
    return args, keywords


def as_python(entry, args, keywords):
    if not entry.owner:
        return entry.original(*args, **keywords)
    result = getattr(args[0], entry.name.rpartition(".")[2])(*args[1:], **keywords)
    return iter(result) if entry.lazy else result


def outcome(action, endless):
    try:
        result = action()
        result = (
            list(islice(result, 20 if endless else None))
            if isinstance(result, Iterator)
            else result
        )
    except (Broken, MemoryError, OverBudget, exprser.ExprserError):
        raise
    except Exception as error:
        return type(error)
    try:
        return type(result), re.sub(r"<[^<>]*( 0x\w+| object)>|<function [^,]*", "", repr(result))
    except ValueError:  # too long to print
        return type(result), result


@each_entry
def test_an_entry_keeps_its_promises_on_any_arguments(entry, rounds=40):
    """Many of the values are runaways: an entry that did not predict one would not come back."""
    rng, endless = random.Random(entry.name), entry.cost.endless
    for _ in range(rounds * (8 if entry.cost.predict else 1) if available(entry) else 0):
        if entry.accepts or Trait.CURRIED in entry.traits or not (drawn := arguments(entry, rng)):
            return
        args, keywords = drawn
        if entry.name == "zoneinfo.ZoneInfo" and any(type(arg) is tuple for arg in args):
            continue  # some Pythons spread a tuple over an inner call's arguments
        twin = copy.deepcopy(drawn) if entry.mutates else drawn
        with warnings.catch_warnings(), decimal.localcontext(decimal.DefaultContext):
            warnings.simplefilter("ignore")
            try:
                got = outcome(lambda: call(entry, args, keywords, rng.random() < 0.5), endless)
            except (OverBudget, exprser.ExprserError):
                continue
            except (Broken, MemoryError) as error:
                pytest.fail(f"{error!r:.200} for {reprlib.repr(drawn)}")
            expected = outcome(lambda: as_python(entry, *twin), endless)
        # An unknown codec or dialect is reported ahead of any other fault in the same call.
        if got not in (LookupError, csv.Error) or not isinstance(expected, type):
            assert got == expected, reprlib.repr(drawn)
