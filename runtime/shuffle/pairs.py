"""Pairs as two parallel sequences: joining them end to end, sorting them and grouping them.

Where only keys matter, the sequence of values is empty.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import attrgetter, iadd, itemgetter
from typing import TYPE_CHECKING, Any, TypeAlias

from exprser.library.shapes import Shape

from ..formats.batch import ColumnRecords, as_list
from .keys import StandIn, always_native, are_native, encode

if TYPE_CHECKING:
    from ..columns import Column

KeysValues: TypeAlias = tuple[Sequence[Any], Sequence[Any]]
"""Keys and values. Each is a list or `ColumnRecords`."""
KeyValueLists: TypeAlias = tuple[list[Any], list[Any]]


def as_lists(pairs: KeysValues) -> KeyValueLists:
    return as_list(pairs[0]), as_list(pairs[1])


def as_column(values: Sequence[Any]) -> Column:
    """The values as a compact column."""
    from ..columns import from_python
    from ..columns.storage import compact

    if isinstance(values, ColumnRecords):
        return compact(values.column)
    return compact(from_python(as_list(values)))


def compacted(values: Sequence[Any]) -> Sequence[Any]:
    """The values, in a form that holds no more memory than they need."""
    return ColumnRecords(as_column(values)) if isinstance(values, ColumnRecords) else values


def concatenated(pieces: Sequence[KeysValues]) -> KeysValues:
    """The pairs of all `pieces`. A half is a column if most of it already was."""
    return _concatenated([keys for keys, _ in pieces]), _concatenated([v for _, v in pieces])


def _concatenated(pieces: list[Sequence[Any]]) -> Sequence[Any]:
    in_columns = sum(len(piece) for piece in pieces if isinstance(piece, ColumnRecords))
    if 2 * in_columns <= sum(map(len, pieces)):
        return reduce(iadd, map(as_list, pieces), [])
    from ..columns import concat

    return compacted(ColumnRecords(concat([as_column(piece) for piece in pieces if piece])))


def typed_keys(keys: Sequence[Any]) -> Column | None:
    """The keys as a compact column, if they are held in a column that Arrow can sort and group."""
    if not isinstance(keys, ColumnRecords) or not keys:
        return None
    from .columnar.ranks import key_type

    column = as_column(keys)
    return None if key_type(column) is None else column


def key_examples(keys: Sequence[Any]) -> list[Any]:
    """Some of the keys, in order, among which is the first that has each type in each part."""
    if not (column := typed_keys(keys)):
        return as_list(keys)
    from .columnar.ranks import first_of_each_type

    return [keys[row] for row in first_of_each_type(column)]


def sorted_pairs(
    shape: Shape, pairs: KeysValues, descending: bool = False, limit: int | None = None
) -> KeysValues:
    """The pairs in key order, or only the first `limit`. Ties keep their order."""
    if column := typed_keys(pairs[0]):
        from .columnar.ranks import order_of

        order = order_of(column, descending, limit)
        values = ColumnRecords(as_column(pairs[1]).take(order)) if pairs[1] else []
        return ColumnRecords(column.take(order)), values
    [keys] = comparable(shape, as_list(pairs[0]))
    keys, ordered = in_order(keys, as_list(pairs[1]), descending, limit)
    return spelled(keys), ordered


def comparable(shape: Shape, *keys: list[Any]) -> Sequence[list[Any]]:
    """These lists of keys or, unless all the keys are native, lists of stand-ins for the keys."""
    if always_native(shape) or all(map(are_native, keys)):
        return keys
    return [list(map(StandIn, some)) for some in keys]


def spelled(keys: list[Any]) -> list[Any]:
    """Undoes `comparable`."""
    return list(map(attrgetter("key"), keys)) if are_stand_ins(keys) else keys


def are_stand_ins(keys: Sequence[Any]) -> bool:
    return type(keys) is list and bool(keys) and type(keys[0]) is StandIn


def in_order(
    keys: list[Any], values: list[Any], descending: bool = False, limit: int | None = None
) -> KeyValueLists:
    """Sorts pairs by their `comparable` keys. Ties keep their order."""
    try:
        if not values and not are_stand_ins(keys):
            return sorted(keys, reverse=descending)[:limit], []
        ranks = list(map(attrgetter("encoded"), keys)) if are_stand_ins(keys) else keys
        order = _order(ranks, descending, limit)
    except TypeError:  # Python does not order these types, but their canonical bytes do.
        order = _order(list(map(encode, keys)), descending, limit)
    if len(order) < 2:
        return [keys[at] for at in order], [values[at] for at in order if values]
    pick = itemgetter(*order)
    return [*pick(keys)], [*pick(values)] if values else []


def emptied(table: dict[Any, Any], with_values: bool = True, ordered: bool = True) -> KeyValueLists:
    """Takes out the entries of a table of `comparable` keys, in key order if `ordered`."""
    keys = in_order(list(table), [])[0] if ordered else list(table)
    values = list(map(table.get, keys) if ordered else table.values()) if with_values else []
    table.clear()
    return spelled(keys), values


def grouped(
    keys: list[Any], values: list[Any], groups: defaultdict[Any, list[Any]] | None = None
) -> dict[Any, list[Any]]:
    """The values of each `comparable` key, added to those in `groups`."""
    groups = defaultdict(list) if groups is None else groups
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def _order(ranks: list[Any], descending: bool, limit: int | None) -> list[int]:
    positions = range(len(ranks))
    if descending and limit is not None and limit < len(ranks) // 8:
        from heapq import nlargest

        return nlargest(limit, positions, ranks.__getitem__)
    return sorted(positions, key=ranks.__getitem__, reverse=descending)[:limit]
