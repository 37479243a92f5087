"""Sequences as a snapshot holds them: tuples are taken apart, into one list for each position.

The codec calls Python for each tuple that it writes, and writes a list of scalars at C speed.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from ...formats.batch import ColumnRecords, as_list


def transposed(items: Sequence[Any]) -> Any:
    """A list of the items or, if they are tuples of one length, a tuple of `transposed` parts."""
    if isinstance(items, ColumnRecords):
        from ...columns import Struct

        if isinstance(column := items.column, Struct) and column.cls is tuple and column.parts:
            return tuple(transposed(ColumnRecords(part)) for part in column.parts)
    items = as_list(items)
    length = len(items[0]) if items and type(items[0]) is tuple else 0
    if length and {*map(type, items)} == {tuple} and {*map(len, items)} == {length}:
        return tuple(transposed([*map(itemgetter(at), items)]) for at in range(length))
    return items


def untransposed(saved: Any) -> list[Any]:
    return list(zip(*map(untransposed, saved), strict=True) if type(saved) is tuple else saved)
