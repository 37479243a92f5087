"""Putting each row's items in order, and searching sorted tables."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Column, Lists, Scalars, Struct, either, merge
from ....columns.arrays import FLOAT, INT, fits, integer, positions, real
from ....shuffle.columnar.ranks import are_ordered, comparable, order_of
from ..budget import reserve_for
from ..values import plain, scalar_items
from .numbers import checked, floats, inexact
from .registry import Numbers, kernel
from .sequences import items_of

_ZERO, _ONE, _TWO = map(integer, range(3))
_LARGEST_TABLE = 4096
"""A table is checked and copied for each batch."""


def _in_order(lists: Lists, keys: Column, descending: bool) -> Lists | None:
    """Each row's items, sorted by `keys`, which has a value for each of `lists.flat`."""
    reserve_for(keys)
    if not len(keys) or not are_ordered(keys := comparable(plain(keys))):
        return None
    rows = pc.negate(lists.parents) if descending else lists.parents
    order = order_of(Struct(tuple, [Scalars(rows), keys], len(keys)), descending)
    return Lists.from_offsets(lists.offsets, lists.flat.take(order))


# `keys` has what the call's `key` function gave for each item. See `loops.by_key`.


@kernel("sorted")
def sort(sequence: Struct | Lists, *, reverse: bool = False, keys: Lists | None = None) -> Any:
    lists = items_of(sequence)
    return None if lists is None else _in_order(lists, (keys or lists).flat, reverse)


def first_few(n: int, sequence: Struct | Lists, keys: Lists | None, largest: bool) -> Lists | None:
    lists = sort(sequence, reverse=largest, keys=keys) if n > 0 and fits(n) else None
    if lists is None:
        return None
    return Lists(lists.starts, pc.min_element_wise(lists.lengths, integer(n)), lists.items)


def _best(name: str, several: str, largest: bool) -> None:
    @kernel(several)
    def best_few(n: int, sequence: Struct | Lists, *, keys: Lists | None = None) -> Any:
        return first_few(n, sequence, keys, largest)

    @kernel(name)
    def first(sequence: Struct | Lists, *, keys: Lists | None = None) -> Any:
        if (lists := sort(sequence, reverse=largest, keys=keys)) is None:
            return None
        empty = pc.equal(lists.lengths, _ZERO)
        return lists.items.take(pc.if_else(empty, _ZERO, lists.starts)), empty


_best("min", "nsmallest", largest=False)
_best("max", "nlargest", largest=True)


@kernel("median")
def median(data: Struct | Lists) -> Any:
    lists = sort(data)
    if lists is None or (items := scalar_items(lists)) is None or items.type not in (INT, FLOAT):
        return None
    empty = pc.equal(lists.lengths, _ZERO)
    high = pc.if_else(empty, _ZERO, pc.add(lists.starts, pc.divide(lists.lengths, _TWO)))
    is_odd = pc.bit_wise_and(lists.lengths, _ONE).cast(pa.bool_())
    a, b = items.take(pc.max_element_wise(pc.subtract(high, _ONE), _ZERO)), items.take(high)
    total, overflows = checked("add", a, b) if items.type == INT else (pc.add(a, b), None)
    sides = (is_odd, b), (pc.invert(is_odd), pc.divide(floats(total), real(2)))
    pieces = [(positions(flags), Scalars(values.filter(flags))) for flags, values in sides]
    return merge(pieces, len(lists)), either(empty, overflows, inexact(total))


def _bisecting(side: str) -> None:
    @kernel(f"bisect {side}")
    def search(given: list[Any] | tuple[Any, ...] | Struct, x: Numbers) -> Any:
        table: Any = given
        if isinstance(given, Struct):  # A list that is written out.
            table = (
                [getattr(part, "value", None) for part in given.parts] if given.cls is list else []
            )
        if isinstance(x, pa.Scalar):
            return None
        if not 0 < len(table) <= _LARGEST_TABLE or not {*map(type, table)} <= {int, float}:
            return None
        if not all(abs(edge) <= 2**53 or abs(edge) == float("inf") for edge in table):
            return None
        if list(table) != sorted(table):
            return None
        edges, wanted = pa.array(list(map(float, table)), FLOAT), floats(x)
        found = pc.search_sorted(edges, wanted, side=side).cast(INT)
        return found, either(inexact(x), pc.is_nan(wanted))


_bisecting("left")
_bisecting("right")
