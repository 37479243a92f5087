"""What can be asked of a column of any kind: its truth, its items, and its distinct values."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat as repeated
from operator import contains, is_, itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import (
    Array,
    Column,
    Composed,
    Constant,
    Decimals,
    Dicts,
    Encoded,
    Lists,
    Mask,
    Mixed,
    Objects,
    Scalars,
    Struct,
    either,
    from_python,
    merge,
)
from ...columns.arrays import BOOL, INT, as_mask, integer, mask_at, positions, repeat
from ...columns.combine import expand, interleaved
from .budget import reserve


class PythonDicts(Dicts):
    def __init__(self, values: list[dict[Any, Any]]) -> None:
        super().__init__(len(values))
        self._values = values

    def field(self, key: str) -> tuple[Column, Mask]:
        try:
            return from_python(list(map(itemgetter(key), self._values)), 0), None
        except KeyError:
            present = pa.array(list(map(contains, self._values, repeated(key))), BOOL)
            found = from_python([value[key] for value in self._values if key in value], 0)
            return merge([(positions(present), found)], self.length), pc.invert(present)

    def python_at(self, rows: Array) -> list[Any]:
        return list(map(self._values.__getitem__, rows.to_pylist()))


def opened(column: Objects) -> Column:
    """`column` with its outermost level in Arrow, as far as Arrow can hold it."""
    if opened not in column.derived:
        values = column.values
        classes = set(map(type, values))
        if classes == {dict}:
            column.derived[opened] = PythonDicts(values)
        else:
            column.derived[opened] = from_python(values, 0 if dict in classes else 1)
    result: Column = column.derived[opened]
    return result


def _flags(column: Column, of_plain: Callable[[Column], Array]) -> Array:
    """Extends a test that gives a Boolean array to Encoded and Mixed columns."""
    if isinstance(column, Encoded):
        return _flags(column.values, of_plain).take(column.indices)
    if isinstance(column, Mixed):
        flags = pa.concat_arrays([_flags(part, of_plain) for part in column.parts])
        return flags.take(column.indices)
    return of_plain(column)


def truth(column: Column) -> Array:
    return _flags(column, _truth)


def _truth(column: Column) -> Array:
    if isinstance(column, Constant):
        return repeat(bool(column.value), len(column))
    if isinstance(column, Scalars) and column.cls in (bool, int, float, str, bytes):
        array = pc.binary_length(column.array) if column.cls in (str, bytes) else column.array
        flags = array.cast(BOOL)
        return flags.fill_null(False) if flags.null_count else flags
    if isinstance(column, Decimals):
        return column.units.cast(BOOL)
    if isinstance(column, Lists):
        return repeat(True, len(column)) if column.cls is iter else column.lengths.cast(BOOL)
    if isinstance(column, Struct) and column.parts:
        return repeat(True, len(column))
    if column.cls and not isinstance(column, Scalars) and not hasattr(column.cls, "__len__"):
        return repeat(True, len(column))
    return pa.array(list(map(bool, column.to_python())), BOOL)


def is_singleton(column: Column, singleton: bool | None) -> Array:
    """`value is singleton`."""

    def of_plain(column: Column) -> Array:
        if isinstance(column, Constant):
            return repeat(column.value is singleton, len(column))
        if isinstance(column, Objects):
            return pa.array(list(map(is_, column.values, repeated(singleton))), BOOL)
        if isinstance(column, Scalars) and singleton is None:
            return column.array.is_null()
        if isinstance(column, Scalars) and column.cls is bool:
            return (column.array if singleton else pc.invert(column.array)).fill_null(False)
        return repeat(False, len(column))

    return _flags(column, of_plain)


def holds_nan(column: Column) -> Mask:
    """The rows with a NaN in Arrow at any depth.

    Containers compare items by identity first, and a NaN loses its identity in Arrow.
    """

    def of_plain(column: Column) -> Array:
        found = None
        if isinstance(column, Scalars) and column.cls is float:
            found = as_mask(pc.is_nan(column.array))
        elif isinstance(column, Struct):
            found = either(*map(holds_nan, column.parts))
        elif isinstance(column, Lists) and holds_nan(column.items) is not None:
            inner = holds_nan(column.flat)
            found = None if inner is None else mask_at(column.parents.filter(inner), len(column))
        return repeat(False, len(column)) if found is None else found

    return as_mask(_flags(column, of_plain))


def can_be_shared(column: Column) -> bool:
    """Whether two records may have the same row without holding one object that can change."""
    if isinstance(column, Objects):
        return are_hashable(column.values)
    if isinstance(column, (Struct, Mixed)):
        return all(map(can_be_shared, column.parts))
    if isinstance(column, (Lists, Encoded)):
        return can_be_shared(column.items if isinstance(column, Lists) else column.values)
    return True


def are_hashable(values: list[Any]) -> bool:
    try:
        hash(tuple(values))
    except (TypeError, ValueError):
        return False
    return True


def as_lists(column: Column) -> Lists:
    """A column of lists or tuples, as `Lists`. Any other value, which has failed, is empty."""
    length = len(column)
    if isinstance(column, Objects):
        column = opened(column)
    if isinstance(column, Lists):
        return column
    lists: Column | None = None
    if isinstance(column, Encoded):
        lists = as_lists(column.values).take(column.indices)
    elif isinstance(column, Mixed):
        lists = merge(
            [(rows, retyped(as_lists(part), list)) for rows, part in column.pieces], length
        )
        lists = lists.decoded if isinstance(lists, Encoded) else lists
    elif isinstance(column, Constant) and column.cls in (list, tuple):
        items = from_python(list(column.value), 0)
        lists = Lists(repeat(0, length), repeat(len(items), length), items)
    elif isinstance(column, Struct) and column.parts:
        reserve(len(column.parts) * length)
        lists = interleaved(column.parts, length)
    if isinstance(lists, Lists):
        return lists
    return Lists(repeat(0, length), repeat(0, length), Constant(None, 0))


def retyped(lists: Lists, cls: Any) -> Lists:
    return Lists(lists.starts, lists.lengths, lists.items, cls)


def distinct(columns: Sequence[Column]) -> tuple[Array, Array] | None:
    """For each row, the number of its combination of values; and a row of each combination.

    Combinations are numbered in the order in which they first occur. Values that differ in type
    or in any bit are distinct. None if a column cannot be hashed.
    """
    codes = None
    pending = list(columns)
    while pending:
        column = pending.pop()
        if isinstance(column, Struct):
            pending += column.parts
            continue
        if isinstance(column, Composed):
            pending += map(Scalars, column.arrays)
            continue
        if isinstance(column, Constant) or column.cls is type(None):
            continue
        if isinstance(column, (Encoded, Mixed)):
            array = column.indices
        elif isinstance(column, Scalars):
            array = column.array.view(INT) if column.cls is float else column.array
        else:
            return None
        encoded = array.dictionary_encode("encode")
        if codes is not None:
            scaled = pc.multiply(codes, integer(len(encoded.dictionary)))
            encoded = pc.add(scaled, encoded.indices).dictionary_encode()
        codes, count = encoded.indices.cast(INT), len(encoded.dictionary)
    if codes is None:
        return None
    return codes, pc.inverse_permutation(codes, max_index=count - 1)


def scalar_items(lists: Lists) -> Array | None:
    """Every row's items, end to end, if they are scalars of one type and none is None."""
    flat = plain(lists.flat)
    if isinstance(flat, Constant):
        flat = expand(flat.value, len(flat))
    return flat.array if isinstance(flat, Scalars) and not flat.array.null_count else None


def plain(column: Column) -> Column:
    """`column` decoded, and with its outermost level in Arrow if possible."""
    if isinstance(column, Encoded):
        column = column.decoded
    if isinstance(column, Objects):
        column = opened(column)
    if isinstance(column, Mixed) and len(column.pieces) == 1:
        return plain(column.pieces[0][1])
    return column.decoded if isinstance(column, Encoded) else column
