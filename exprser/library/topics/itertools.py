"""itertools. An iterator that can give more than it was given is endless: each item is charged."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

from ...shapes import ANY, Shape, item_of, join, tuple_of
from ...weight import weigh
from ..costs import EACH, Arguments, amount, key, length, modest
from ..declare import Options, Returns, Topic
from ..entry import NOTHING, Callback, Cost, Demand, Feed, Use
from ..results import TUPLE, argument, holding, item, items

TOPIC = Topic()


def iterator(
    signature: str,
    returns: Returns,
    cost: Cost,
    arguments: str,
    result: list[Any],
    **options: Unpack[Options],
) -> None:
    example = f"list(itertools.{signature.partition('(')[0]}({arguments}))"
    options["lazy"] = True
    TOPIC.function(f"itertools.{signature}", returns, cost, example, result, **options)


_SAME = items(None)
_TUPLES = holding(None, TUPLE)
_ENDLESS = Cost(endless=True)
_TEST = Callback(("iterable",), Feed.ITEMS, Use.TEST)

# Passing items on


def _chained(shapes: Sequence[Shape]) -> Shape:
    return holding(None, join(*map(item_of, shapes))) if shapes else ANY


iterator("chain(*iterables:spine)", _chained, EACH, "[1], [2]", [1, 2])
iterator(
    "chain.from_iterable(iterable, /)",
    lambda shapes: holding(None, item_of(item()(shapes))),
    EACH,
    "[[1], [2]]",
    [1, 2],
)
iterator("islice(iterable:spine, start, stop=, step=, /)", _SAME, EACH, '"abc", 2', ["a", "b"])
iterator("compress(data:spine, selectors:spine)", _SAME, EACH, '"ab", [0, 1]', ["b"])
for _name, _result in (("takewhile", [1]), ("dropwhile", [2]), ("filterfalse", [2])):
    _signature = f"{_name}(predicate:call, iterable:spine, /)"
    iterator(_signature, items(None, 1), EACH, "lambda x: x < 2, [1, 2]", _result, calls=_TEST)
iterator(
    "starmap(function:call, iterable, /)",
    lambda shapes: holding(None, argument(shapes, 0)),
    EACH,
    "lambda a, b: a * b, [(2, 3)]",
    [6],
    calls=Callback(("iterable",), Feed.PARTS, Use.EMIT, None),
)
iterator(
    "pairwise(iterable:spine, /)",
    lambda shapes: holding(None, tuple_of(item()(shapes), item()(shapes))),
    Cost(growth=3),
    "[1, 2, 3]",
    [(1, 2), (2, 3)],
)
TOPIC.function(
    "itertools.groupby(iterable, key:call=)",
    _TUPLES,
    Cost(growth=4),
    '[(k, len(list(g))) for k, g in itertools.groupby("aab")]',
    [("a", 2), ("b", 1)],
    calls=key("iterable"),
    lazy=True,
)


def _batch(iterable: Any, n: Any, strict: Any = False) -> Demand:
    return Demand(amount(n), 8)


def _tee(iterable: Any, n: Any = 2, /) -> Demand:
    return Demand(amount(n) * (8 + length(iterable) + weigh(iterable)), 8)


def _copies(name: str, absent: int) -> Any:
    def settle(arguments: Arguments) -> float | None:
        count = modest(arguments, name) if name in arguments else absent
        return None if count is None else max(2, count)

    return settle


iterator(
    "batched(iterable:spine, n, *, strict:peek=)",
    _TUPLES,
    Cost(growth=2, predict=_batch, settle=lambda known: modest(known, "n") and 2),
    "[1, 2, 3], 2",
    [(1, 2), (3,)],
    since=(3, 12),
)
TOPIC.function(
    "itertools.tee(iterable:spine, n=, /)",
    TUPLE,
    Cost(predict=_tee, settle=_copies("n", 2), gather=("iterable",)),
    "[list(copy) for copy in itertools.tee([1])]",
    [[1], [1]],
)

# Endless and combinatoric. These allocate `r` indices before giving anything.


def _choose(iterable: Any, r: Any = None) -> Demand:
    return Demand(amount(r), 16)


def _product(*iterables: Any, repeat: Any = 1) -> Demand:
    return Demand(len(iterables) * amount(repeat), 16) if iterables else NOTHING


_CHOOSE = Cost(predict=_choose, settle=_copies("r", 1), endless=True)
_PRODUCT = Cost(predict=_product, settle=_copies("repeat", 1), endless=True)

iterator("combinations(iterable:spine, r)", _TUPLES, _CHOOSE, "[1, 2], 2", [(1, 2)])
iterator("combinations_with_replacement(iterable:spine, r)", _TUPLES, _CHOOSE, "[1], 2", [(1, 1)])
iterator("permutations(iterable:spine, r=)", _TUPLES, _CHOOSE, "[1, 2]", [(1, 2), (2, 1)])
iterator("product(*iterables:spine, repeat=)", _TUPLES, _PRODUCT, "[1], [2, 3]", [(1, 2), (1, 3)])
iterator(
    "zip_longest(*iterables:spine, fillvalue:peek=)", _TUPLES, _ENDLESS, "[1], []", [(1, None)]
)
iterator("repeat(object:peek, times=)", ANY, _ENDLESS, '"a", 2', ["a", "a"])
iterator(
    "accumulate(iterable, func:call=, *, initial=)",
    ANY,
    _ENDLESS,
    "[1, 2, 3]",
    [1, 3, 6],
    calls=Callback(("iterable",), Feed.FOLD, Use.EMIT, 2),
)
TOPIC.function(
    "itertools.count(start=, step=)", ANY, _ENDLESS, "next(itertools.count(5))", 5, lazy=True
)
TOPIC.function(
    "itertools.cycle(iterable:spine, /)",
    _SAME,
    _ENDLESS,
    'list(itertools.islice(itertools.cycle("ab"), 3))',
    ["a", "b", "a"],
    lazy=True,
)
