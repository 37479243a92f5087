"""itertools. An iterator that can give more than it was given is endless: each item is charged."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from itertools import repeat
from math import comb, inf, perm
from typing import TYPE_CHECKING, Any, Unpack

from ...budget.weight import SIZED, glance, weigh
from ..costs import EACH, Arguments, amount, key, length, modest
from ..declare import Returns, Topic
from ..entry import MAX_REPEATS, NOTHING, Callback, Cost, Demand, Feed, Passes, Trait, Use
from ..opaque import opaque_groups, opaque_iterator
from ..results import TUPLE, argument, holding, item, items
from ..shapes import ANY, Shape, item_of, join, tuple_of

if TYPE_CHECKING:
    from ..declare import Options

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
_TEST = Callback(("iterable",), Feed.ITEMS, Use.TEST)

# Passing items on


def _chained(shapes: Sequence[Shape]) -> Shape:
    return holding(None, join(*map(item_of, shapes))) if shapes else ANY


iterator("chain(*iterables:spine)", _chained, EACH, "[1], [2]", [1, 2], traits=Trait.STREAMS)
iterator(
    "chain.from_iterable(iterable, /)",
    lambda shapes: holding(None, item_of(item()(shapes))),
    EACH,
    "[[1], [2]]",
    [1, 2],
    traits=Trait.STREAMS | Trait.FLATTENS,
)
iterator(
    "islice(iterable:spine, start, stop=, step=, /)",
    _SAME,
    EACH,
    '"abc", 2',
    ["a", "b"],
    traits=Trait.STREAMS,
    iterates=("iterable",),
)
iterator(
    "compress(data:spine, selectors:spine)",
    _SAME,
    EACH,
    '"ab", [0, 1]',
    ["b"],
    traits=Trait.STREAMS,
)
for _name, _result in (("takewhile", [1]), ("dropwhile", [2]), ("filterfalse", [2])):
    _signature = f"{_name}(predicate:call, iterable:spine, /)"
    iterator(
        _signature,
        items(None, 1),
        EACH,
        "lambda x: x < 2, [1, 2]",
        _result,
        passes=Passes.SELECTS,
        calls=_TEST,
        traits=Trait.STREAMS,
    )
iterator(
    "starmap(function:call, iterable, /)",
    lambda shapes: holding(None, argument(shapes, 0)),
    EACH,
    "lambda a, b: a * b, [(2, 3)]",
    [6],
    calls=Callback(("iterable",), Feed.PARTS, Use.EMIT, None),
    traits=Trait.STREAMS | Trait.FLATTENS,
)
iterator(
    "pairwise(iterable:spine, /)",
    lambda shapes: holding(None, tuple_of(item()(shapes), item()(shapes))),
    Cost(growth=3),
    "[1, 2, 3]",
    [(1, 2), (2, 3)],
    kernel="pairwise",
    traits=Trait.STREAMS,
)


def _groupby(*args: Any, **keywords: Any) -> Any:
    return opaque_groups(itertools.groupby(*args, **keywords))


def _opaque_tee(iterable: Any, n: Any = 2, /) -> Any:
    return tuple(opaque_iterator(copy, copy) for copy in itertools.tee(iterable, n))


TOPIC.function(
    "itertools.groupby(iterable, key:call=)",
    _TUPLES,
    Cost(growth=4),
    '[(k, len(list(g))) for k, g in itertools.groupby("aab")]',
    [("a", 2), ("b", 1)],
    calls=key("iterable"),
    lazy=True,
    traits=Trait.NESTS,
    run=_groupby,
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
    run=_opaque_tee,
    traits=Trait.NESTS,
)

# Endless and combinatoric. These allocate `r` indices before giving anything.


def _choose(iterable: Any, r: Any = None) -> Demand:
    return Demand(amount(r), 16)


def _product(*iterables: Any, repeat: Any = 1) -> Demand:
    return Demand(len(iterables) * amount(repeat), 16) if iterables else NOTHING


def _size(iterable: Any) -> float:
    return len(iterable) if type(iterable) in SIZED else inf


def _heaviest(*iterables: Any) -> int:
    """The most that an item of any of these weighs, if they are all light."""
    weights = {1}
    for iterable in iterables:
        if type(iterable) is range:
            iterable = iterable.start, iterable.stop
        if type(iterable) not in SIZED:
            return 0
        weights.update(map(glance, iterable, repeat(_LIGHT)))
    return min(weights) and max(weights)


def _chooser(count: Callable[[int, int], int]) -> Cost:
    def few(iterable: Any, r: Any = None) -> float:
        if type(iterable) not in _LISTED or not 0 < (n := len(iterable)) <= MAX_REPEATS:
            return inf
        r = n if r is None else r
        if type(r) is not int or r > MAX_REPEATS or (slots := count(n, r) * r) > MAX_REPEATS * n:
            return inf
        return slots + 1

    def heaviest(iterable: Any, r: Any = None) -> int:
        width = length(iterable) if r is None else amount(r)
        return (weight := _heaviest(iterable)) and 1 + width * (3 + weight)

    return _POOLED._replace(predict=_choose, settle=_copies("r", 1), few=few, heaviest=heaviest)


def _few_products(*iterables: Any, repeat: Any = 1) -> float:
    if type(repeat) is not int or not 0 < repeat <= 4 or not 0 < len(iterables) <= 4:
        return inf
    count, least = 1.0, inf
    for iterable in iterables:
        if type(iterable) not in _LISTED:
            return inf
        count *= len(iterable)
        if len(iterable) < least:
            least = len(iterable)
    count **= repeat
    return count * repeat * len(iterables) if count * repeat <= MAX_REPEATS * least else inf


def _heaviest_product(*iterables: Any, repeat: Any = 1) -> int:
    return (weight := _heaviest(*iterables)) and 1 + len(iterables) * amount(repeat) * (3 + weight)


def _few_rows(*iterables: Any, fillvalue: Any = None) -> float:
    if not iterables or not glance(fillvalue, MAX_REPEATS):
        return inf
    return max(map(_size, iterables)) * len(iterables)


def _few_totals(iterable: Any, func: None = None, *, initial: Any = None) -> float:
    return size + 1 if (size := _size(iterable)) < MAX_REPEATS else inf


_LISTED = SIZED | {range}
"""A range that the call has already listed is not too long to have a length."""
_LIGHT = 64
_POOLED = Cost(rate=4, endless=True)
"""Its rate pays for `_heaviest`, which looks at every item however few are then taken."""
_COMBINE, _PERMUTE = _chooser(comb), _chooser(perm)
_RECOMBINE = _chooser(lambda n, r: comb(n + r - 1, r))
_PRODUCT = _POOLED._replace(
    predict=_product, settle=_copies("repeat", 1), few=_few_products, heaviest=_heaviest_product
)
_ROWS = Cost(endless=True, few=_few_rows)
_TOTALS = Cost(endless=True, few=_few_totals)
_REPEAT = Cost(endless=True, heaviest=lambda object, times=0: glance(object, _LIGHT))
_COUNT = Cost(endless=True, heaviest=lambda start=0, step=1: glance(start, 0) and glance(step, 0))
_CYCLE = _POOLED._replace(heaviest=_heaviest)

iterator(
    "combinations(iterable:spine, r)",
    _TUPLES,
    _COMBINE,
    "[1, 2], 2",
    [(1, 2)],
    kernel="combinations",
)
iterator(
    "combinations_with_replacement(iterable:spine, r)", _TUPLES, _RECOMBINE, "[1], 2", [(1, 1)]
)
iterator("permutations(iterable:spine, r=)", _TUPLES, _PERMUTE, "[1, 2]", [(1, 2), (2, 1)])
iterator("product(*iterables:spine, repeat=)", _TUPLES, _PRODUCT, "[1], [2, 3]", [(1, 2), (1, 3)])
iterator("zip_longest(*iterables:spine, fillvalue:peek=)", _TUPLES, _ROWS, "[1], []", [(1, None)])
iterator("repeat(object:peek, times=)", ANY, _REPEAT, '"a", 2', ["a", "a"])
iterator(
    "accumulate(iterable, func:call=, *, initial=)",
    ANY,
    _TOTALS,
    "[1, 2, 3]",
    [1, 3, 6],
    calls=Callback(("iterable",), Feed.FOLD, Use.EMIT, 2),
)
TOPIC.function(
    "itertools.count(start=, step=)", ANY, _COUNT, "next(itertools.count(5))", 5, lazy=True
)
TOPIC.function(
    "itertools.cycle(iterable:spine, /)",
    _SAME,
    _CYCLE,
    'list(itertools.islice(itertools.cycle("ab"), 3))',
    ["a", "b", "a"],
    lazy=True,
)
