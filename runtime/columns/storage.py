"""Columns that are kept for later, or sent to another process.

A packed column is plain data. Only flat arrays are packed as Arrow buffers, so `unpack` can check
another process's column fully: Arrow validates each flat array, and the nesting is rebuilt here.
"""

from __future__ import annotations

from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from exprser.errors import ExprserError
from exprser.tree import RecordType
from exprser.values.records import record_class, record_type

from .arrays import ARROW_TYPES, DATE, DATETIME, EPOCH, INT, Array, integer, largest, offsets_of
from .combine import expand
from .decimals import MAX_PLACES, Decimals
from .model import (
    Bags,
    Column,
    Composed,
    Constant,
    Encoded,
    Lists,
    Mixed,
    Objects,
    Scalars,
    Struct,
    Zoned,
)

_SCALARS = {cls.__name__: kind for cls, kind in ARROW_TYPES.items() if cls is not type(None)}
_CONTAINERS = {"tuple": tuple, "list": list, "dict": dict}
_WIDEST_STRUCT = 64


def compact(column: Column) -> Column:
    """The same values in only Scalars, Composed, Struct, Lists, Bags, Mixed and Objects.

    Nothing is left lazy, so the result does not keep alive what `column` was computed from.
    Tuples of one length become a Struct, however they were made.
    """
    if isinstance(column, Scalars):
        return Scalars(column.array)
    if isinstance(column, Composed):
        return column.with_arrays(*column.arrays)
    if isinstance(column, Constant):
        return compact(expand(column.value, len(column)))
    if isinstance(column, Encoded):
        return compact(column.decoded)
    if isinstance(column, Struct):
        return column.with_parts([*map(compact, column.parts)], len(column))
    if column.cls is tuple and (struct := as_struct(column)) is not column:
        return compact(struct)
    if isinstance(column, Lists):
        return Lists.from_offsets(column.offsets, compact(column.flat), column.cls)
    if isinstance(column, Bags) and column.are_of_text:
        return Bags(set, Lists.from_offsets(column.items.offsets, compact(column.items.flat)))
    if isinstance(column, Mixed) and len(column):
        rows, pieces = zip(*column.pieces, strict=True)
        if len(pieces) == 1:
            return compact(pieces[0])
        return Mixed(pc.inverse_permutation(pa.concat_arrays(rows)), [*map(compact, pieces)])
    return Objects(column.to_python())


def as_struct(column: Column) -> Column:
    """Short `Lists` that all have one length as a Struct, and any other column as it is."""
    if isinstance(column, Lists) and len(column):
        shortest, longest = pc.min_max(column.lengths).as_py().values()
        if 0 < shortest == longest <= _WIDEST_STRUCT:
            parts = [column.items.take(pc.add(column.starts, integer(n))) for n in range(longest)]
            return Struct(column.cls, parts, len(column))
    return column


def leaves(column: Column) -> list[Any]:
    """The arrays and lists that hold a compact column's data."""
    if isinstance(column, Scalars):
        return [column.array]
    if isinstance(column, Composed):
        return [*column.arrays]
    if isinstance(column, Lists):
        return [column.starts, column.lengths, *leaves(column.items)]
    if isinstance(column, Bags):
        return leaves(column.items)
    if isinstance(column, Struct | Mixed):
        own = [column.indices] if isinstance(column, Mixed) else []
        return own + [leaf for part in column.parts for leaf in leaves(part)]
    assert isinstance(column, Objects)
    return [column.values]


def count_items(column: Column) -> int:
    """How many rows `column` has or, if more, how many items some part's lists have."""
    if isinstance(column, Lists):
        return max(len(column), int(pc.sum(column.lengths, min_count=0).as_py()))
    return max([len(column), *map(count_items, column.parts if isinstance(column, Struct) else ())])


def widest(column: Column) -> int:
    """At least as many bytes as a copy of any one row of a compact column takes."""
    if isinstance(column, Scalars) and column.cls in (str, bytes):
        return 8 + largest(pc.binary_length(column.array))
    if isinstance(column, Lists):
        return 16 + largest(column.lengths) * widest(column.items)
    if isinstance(column, Bags):
        return widest(column.items)
    return 8 + sum(map(widest, column.parts)) if isinstance(column, Struct | Mixed) else 8


def pack(column: Column) -> tuple[Any, ...]:
    """`column` as plain data. Every row takes some bytes, so a small message is a small column."""
    return _pack(compact(column))


def _pack(column: Column) -> tuple[Any, ...]:
    if isinstance(column, Scalars) and column.cls is not type(None):
        array = pa.concat_arrays([column.array])  # A slice's buffers hold the whole array.
        buffers = [buffer and buffer.to_pybytes() for buffer in array.buffers()]
        return "scalars", column.cls.__name__, len(array), [data or b"" for data in buffers]
    if isinstance(column, Decimals):
        return "decimals", _pack(Scalars(column.units)), _pack(Scalars(column.places))
    if isinstance(column, Zoned):
        return "zoned", _pack(Scalars(column.local)), EPOCH.replace(tzinfo=column.zone)
    if isinstance(column, Struct) and column.parts:
        cls = column.cls.__name__ if column.cls in _CONTAINERS.values() else record_type(column.cls)
        name = cls if isinstance(cls, str) else tuple(cls or ())
        return "struct", name, [*map(_pack, column.parts)], column.names
    if isinstance(column, Lists):
        return "lists", column.cls.__name__, _pack(Scalars(column.lengths)), _pack(column.flat)
    if isinstance(column, Bags):
        return "sets", _pack(column.items)
    if isinstance(column, Mixed):
        return "mixed", _pack(Scalars(column.indices.cast(INT))), [*map(_pack, column.parts)]
    return "objects", column.to_python()


def unpack(data: Any) -> Column:
    """Undoes `pack`. Raises ValueError for anything else, whoever made it."""
    try:
        return _unpack(data)
    except (pa.ArrowException, ExprserError, KeyError, OverflowError, RecursionError, TypeError):
        raise ValueError("not a packed column") from None


def _unpack(data: Any) -> Column:
    match data:
        case ("objects", list(values)):
            return Objects(values)
        case ("scalars", str(name), int(length), [bytes(validity), *buffers]) if length >= 0:
            wrapped = [pa.py_buffer(validity) if validity else None, *map(pa.py_buffer, buffers)]
            array = pa.Array.from_buffers(_SCALARS[name], length, wrapped)
            array.validate(full=True)
            if array.type in (DATE, DATETIME):
                pc.min_max(array).as_py()  # Raises past the year 9999, which Arrow allows.
            return Scalars(array)
        case ("decimals", packed, packed_places):
            units, places = _integers(packed), _below(MAX_PLACES + 1, packed_places)
            if len(units) == len(places):
                return Decimals(units, places)
        case ("zoned", packed, datetime(tzinfo=zone)) if Zoned.is_fixed(zone):
            local = _unpack(packed)
            if isinstance(local, Scalars) and local.cls is datetime and not local.array.null_count:
                return Zoned(local.array, zone)
        case ("struct", name, list(packed), tuple(names)):
            cls = _CONTAINERS[name] if isinstance(name, str) else record_class(RecordType(*name))
            parts = [*map(_unpack, packed)]
            width = len(parts) if cls in (tuple, list) else len(set(names))
            if len(set(map(len, parts))) == 1 and width == len(parts):
                return Struct(cls, parts, len(parts[0]), names)
        case ("lists", "list" | "tuple" as name, packed, flat):
            items = _unpack(flat)
            offsets = offsets_of(_below(len(items) + 1, packed))
            if offsets[-1].as_py() == len(items):
                return Lists.from_offsets(offsets, items, _CONTAINERS[name])
        case ("sets", packed):
            if (
                isinstance(lists := _unpack(packed), Lists)
                and (sets := Bags(set, lists)).are_of_text
            ):
                return sets
        case ("mixed", packed, list(packed_parts)):
            parts = [*map(_unpack, packed_parts)]
            indices = _below(sum(map(len, parts)), packed)
            if pc.count_distinct(indices).as_py() == len(indices):
                return Mixed(indices, parts)
    raise ValueError("not a packed column")


def _integers(data: Any) -> Array:
    column = _unpack(data)
    if not isinstance(column, Scalars) or column.cls is not int or column.array.null_count:
        raise ValueError("not integers")
    return column.array


def _below(limit: int, data: Any) -> Array:
    """A packed array whose every item is an integer from 0 up to, but not including, `limit`."""
    array = _integers(data)
    if pc.or_(pc.less(array, integer(0)), pc.greater_equal(array, integer(limit))).true_count:
        raise ValueError("an index is out of range")
    return array
