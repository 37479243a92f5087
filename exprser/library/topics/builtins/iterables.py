"""The builtins that make or read containers and iterators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...costs import (
    EACH,
    ORDER,
    SMALL,
    Arguments,
    bits,
    key,
    length,
)
from ...entry import NOTHING, Callback, Cost, Demand, Feed, Passes, Trait, Use
from ...results import DICT, TUPLE, argument, holding, item, items
from ...shapes import ANY, BOOL, INT, Shape, item_of, join, tuple_of
from . import TOPIC

function = TOPIC.function

# Containers


def _range(*bounds: Any) -> Demand:
    try:
        numbers = range(*bounds)
    except (TypeError, ValueError):
        return NOTHING
    # Whoever walks a range pays for its length, and takes each item to be small.
    size = max(bits(numbers.start), bits(numbers.stop))
    return Demand(length(numbers) * size // 64, 8) if size > 256 else NOTHING


def _extreme(shapes: Sequence[Shape]) -> Shape:
    # With one argument, `default=` may be the result.
    return join(*shapes) if len(shapes) > 1 else ANY


def _next(shapes: Sequence[Shape]) -> Shape:
    return join(item()(shapes), *shapes[1:])


_RANGE = Cost(growth=0, predict=_range)
_BEST = Callback(("iterable", "others"), Feed.PARTS, Use.READ)
_SHALLOW = Cost(rate=1 / 4)

function(
    "len(obj:peek, /)",
    INT,
    SMALL,
    'len("abc")',
    3,
    traits=Trait.LENGTH,
    iterates=("obj",),
    kernel="len",
    passes=Passes.SIZE,
)
function(
    "list(iterable:spine=, /)",
    items(list),
    _SHALLOW,
    'list("ab")',
    ["a", "b"],
    fresh=True,
    iterates=("iterable",),
    kernel="list",
    passes=Passes.ITEMS,
)
function(
    "tuple(iterable:spine=, /)",
    items(tuple),
    _SHALLOW,
    "tuple([1, 2])",
    (1, 2),
    iterates=("iterable",),
    kernel="tuple",
    passes=Passes.ITEMS,
)
function(
    "set(iterable=, /)",
    items(set),
    EACH,
    "set([1, 1])",
    {1},
    fresh=True,
    traits=Trait.COPIES,
    iterates=("iterable",),
    kernel="set",
)
function(
    "frozenset(iterable=, /)",
    items(frozenset),
    EACH,
    "frozenset([1])",
    frozenset({1}),
    traits=Trait.COPIES,
    iterates=("iterable",),
)
function(
    "dict(items=, /, **named:peek)",
    DICT,
    EACH,
    'dict([("a", 1)])',
    {"a": 1},
    fresh=True,
    traits=Trait.COPIES,
    kernel="dict",
)
function(
    "range(start, stop=, step=, /)",
    Shape(range, INT),
    _RANGE,
    "list(range(3))",
    [0, 1, 2],
    traits=Trait.COUNTS,
    kernel="range",
)
function(
    "all(iterable:spine, /)",
    BOOL,
    SMALL,
    "all([1, 0])",
    False,
    traits=Trait.STREAMS,
    iterates=("iterable",),
    kernel="all",
    passes=Passes.AGGREGATES,
)
function(
    "any(iterable:spine, /)",
    BOOL,
    SMALL,
    "any([1, 0])",
    True,
    traits=Trait.STREAMS,
    iterates=("iterable",),
    kernel="any",
    passes=Passes.AGGREGATES,
)
function(
    "sorted(iterable, /, *, key:call=, reverse:peek=)",
    items(list),
    ORDER,
    'sorted(["bb", "a"], key=lambda s: len(s))',
    ["a", "bb"],
    calls=key("iterable"),
    fresh=True,
    iterates=("iterable",),
    kernel="sorted",
    passes=Passes.ORDERS,
)
for _name, _result, _which in (("min", 1, Trait.NONE), ("max", 3, Trait.LARGEST)):
    function(
        f"{_name}(iterable, /, *others, key:call=, default:peek=)",
        _extreme,
        EACH,
        f"{_name}([3, 1, 2])",
        _result,
        calls=_BEST,
        kernel=_name,
        traits=Trait.COMPARES | Trait.STREAMS | _which,
        iterates=("iterable",),
        passes=Passes.PICKS,
    )

# Iterators


def _enumerated(shapes: Sequence[Shape]) -> Shape:
    return holding(None, tuple_of(INT, item()(shapes)))


def _zipped(shapes: Sequence[Shape]) -> Shape:
    return holding(None, tuple_of(*map(item_of, shapes)) if shapes else TUPLE)


def _enumerate(iterable: Any, start: Any = 0) -> Demand:
    if bits(start) < 64:
        return NOTHING
    return Demand((length(iterable) if hasattr(iterable, "__len__") else 1e9) * bits(start) / 30, 4)


def _settle_enumerate(arguments: Arguments) -> float | None:
    start = arguments.get("start")
    return 3 if start is None or (start.constant and bits(start.value) < 64) else None


function(
    "iter(iterable:spine, /)",
    items(None),
    EACH,
    "next(iter([7]))",
    7,
    lazy=True,
    traits=Trait.STREAMS,
    passes=Passes.ITEMS,
)
function(
    "next(iterator:peek, default:peek=, /)",
    _next,
    EACH,
    "next(iter([]), 0)",
    0,
    traits=Trait.PICKS | Trait.STREAMS,
    kernel="next",
    passes=Passes.NEXT,
)
function(
    "reversed(sequence:spine, /)",
    items(None),
    EACH,
    "[*reversed([1, 2])]",
    [2, 1],
    lazy=True,
    kernel="reversed",
    passes=Passes.ITEMS,
)
function(
    "enumerate(iterable:spine, start=)",
    _enumerated,
    Cost(growth=3, predict=_enumerate, settle=_settle_enumerate),
    'list(enumerate("ab", 1))',
    [(1, "a"), (2, "b")],
    lazy=True,
    traits=Trait.STREAMS,
    iterates=("iterable",),
    kernel="enumerate",
    passes=Passes.ENUMERATES,
)
function(
    "zip(*iterables:spine, strict:peek=)",
    _zipped,
    Cost(growth=2),
    'list(zip("ab", [1, 2]))',
    [("a", 1), ("b", 2)],
    lazy=True,
    traits=Trait.STREAMS,
    iterates=("iterables",),
    kernel="zip",
    passes=Passes.ZIPS,
)
function(
    "map(function:call, iterable:spine, /, *iterables:spine, strict:peek=)",
    lambda shapes: holding(None, argument(shapes, 0)),
    EACH,
    "list(map(lambda x: x * 2, [1, 2]))",
    [2, 4],
    calls=Callback(("iterable", "iterables"), Feed.ITEMS, Use.EMIT, None),
    lazy=True,
    traits=Trait.STREAMS,
    iterates=("iterable", "iterables"),
    kernel="map",
    passes=Passes.MAPS,
)
function(
    "filter(function:call, iterable:spine, /)",
    items(None, 1),
    EACH,
    "list(filter(lambda x: x > 1, [1, 2]))",
    [2],
    calls=Callback(("iterable",), Feed.ITEMS, Use.TEST),
    lazy=True,
    traits=Trait.STREAMS,
    iterates=("iterable",),
    kernel="filter",
    passes=Passes.SELECTS,
)
