"""Results as Arrow tables. A value is stored as what it is, or refused: it is never converted.

`docs/output.md` has the table of types.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, time
from decimal import Decimal
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from exprser.errors import ExprserError
from exprser.values.records import declared_fields, field_values

from ...columns import Column, Encoded, Lists, Scalars, Struct
from ...columns.arrays import ARROW_TYPES, Array
from ..batch import ColumnRecords, as_list
from ..forms import columns_of, default_names, table_of, unwritable

_DIGITS = 38
_NONE = type(None)


def table_from(records: Sequence[Any], chosen: Sequence[str] | None) -> Any:
    """A record batch, whose columns are named as those of CSV output are."""
    column = records.column if isinstance(records, ColumnRecords) else None
    if isinstance(column, Struct) and column.parts and not chosen and _has_text_names(column):
        names: Sequence[str] = column.names or default_names(len(column.parts))
        arrays = list(map(_from_column, column.parts, names))
    else:
        names, columns = table_of(chosen, as_list(records))
        arrays = list(map(_from_values, columns, names))
    return pa.RecordBatch.from_arrays(arrays, list(names))


def unified(one: Any, other: Any, name: str = "") -> Any:
    """The type that holds values of both types unchanged. A table's type is a struct."""
    types = pa.types
    if one == other or types.is_null(other):
        return one
    if types.is_null(one):
        return other
    if types.is_decimal(one) and types.is_decimal(other):
        return one if one.scale > other.scale else other
    if types.is_list(one) and types.is_list(other):
        return pa.list_(unified(one.value_type, other.value_type, name))
    if not (types.is_struct(one) and types.is_struct(other)):
        raise _mixed(name, one, other)
    if set(one.names) != set(other.names):
        raise _mixed(name, f"the fields {one.names!r:.200}", f"{other.names!r:.200}")
    fields = zip(one.names, one, map(other.field, one.names), strict=True)
    return pa.struct([(key, unified(a.type, b.type, _inside(name, key))) for key, a, b in fields])


def is_settled(kind: Any) -> bool:
    """Whether no later value could change the type. Raises ValueError for one never written."""
    types = pa.types
    if types.is_struct(kind) and kind.num_fields == len(set(kind.names)) > 0:
        return all([is_settled(field.type) for field in kind])  # noqa: C419 - each is checked
    if types.is_list(kind):
        return is_settled(kind.value_type)
    if types.is_null(kind) or (types.is_decimal128(kind) and 0 <= kind.scale <= _DIGITS):
        return False
    if kind in (*ARROW_TYPES.values(), pa.time64("us"), pa.timestamp("us", "UTC")):
        return True
    raise ValueError("a type that results never have")


def _has_text_names(column: Struct) -> bool:
    return all(type(name) is str for name in column.names)


def _from_column(column: Column, name: str) -> Array:
    """What `_from_values` would give, with no work for each row."""
    if isinstance(column, Encoded):
        return _from_column(column.decoded, name)
    if isinstance(column, Scalars):
        return column.array if column.array.null_count < len(column) else pa.nulls(len(column))
    if len(column) and isinstance(column, Lists) and column.cls is list:
        items = _from_column(column.flat, name)
        return pa.ListArray.from_arrays(column.offsets.cast(pa.int32()), items)
    is_struct = isinstance(column, Struct) and column.cls is not list and _has_text_names(column)
    if len(column) and isinstance(column, Struct) and is_struct and column.parts:
        names = column.names or _positions(len(column.parts))
        parts = [
            _from_column(x, _inside(name, k)) for x, k in zip(column.parts, names, strict=True)
        ]
        return pa.StructArray.from_arrays(parts, list(names))
    return _from_values(column.to_python(), name)


def _from_values(values: Sequence[Any], name: str) -> Array:
    classes = [cls for cls in dict.fromkeys(map(type, values)) if cls is not _NONE]
    if len(classes) > 1:
        raise _mixed(name, *(cls.__name__ for cls in classes[:2]))
    cls = classes[0] if classes else _NONE
    present = [value for value in values if value is not None]
    if cls in ARROW_TYPES or cls in (time, Decimal):
        try:
            return pa.array(values, _scalar_type(cls, present, name))
        except (OverflowError, UnicodeEncodeError, pa.ArrowInvalid, pa.ArrowTypeError) as error:
            what = f"this {cls.__name__} in the column {name!r}: {error}"
            raise unwritable(what, "make it a str first") from None
    array = _containers(cls, present, name)
    if len(present) == len(values):
        return array
    places = iter(range(len(present)))
    return array.take(pa.array([None if x is None else next(places) for x in values], pa.int64()))


def _scalar_type(cls: type, values: list[Any], name: str) -> Any:
    if cls is Decimal:
        scale = max([0, *(-value.as_tuple().exponent for value in values if value.is_finite())])
        if max(0, *(value.adjusted() + 1 for value in values)) + scale > _DIGITS:
            raise unwritable(f"decimals of over {_DIGITS} digits in {name!r}", "round them first")
        return pa.decimal128(_DIGITS, scale)
    if cls not in (datetime, time):
        return ARROW_TYPES[cls]
    zoned = {value.tzinfo is not None for value in values}
    if len(zoned) > 1:
        raise _mixed(name, "times with a zone", "times without")
    if cls is time and True in zoned:
        raise unwritable(f"a time of day with a zone in the column {name!r}", "use isoformat()")
    return pa.time64("us") if cls is time else pa.timestamp("us", "UTC" if True in zoned else None)


def _containers(cls: type, values: list[Any], name: str) -> Array:
    if cls is list:
        offsets = pa.array([0, *accumulate(map(len, values))], pa.int32())
        return pa.ListArray.from_arrays(offsets, _from_values([*chain.from_iterable(values)], name))
    keys: Sequence[Any]
    if fields := declared_fields(values[0]):
        names, keys, values = fields, range(len(fields)), list(map(field_values, values))
    elif issubclass(cls, tuple):
        if len(widths := sorted(set(map(len, values)))) > 1:
            raise _mixed(name, f"tuples of {widths[0]}", f"of {widths[1]}")
        names, keys = _positions(widths[0]), range(widths[0])
    elif issubclass(cls, dict):
        if odd := [value for value in values if value.keys() != values[0].keys()]:
            raise _mixed(name, f"the fields {[*values[0]]!r:.200}", f"{[*odd[0]]!r:.200}")
        names = keys = tuple(values[0])
    else:
        what = f"a {cls.__name__} in the column {name!r}"
        raise unwritable(what, "make it a str or a list first")
    if not names or set(map(type, names)) != {str}:
        what = f"a {cls.__name__} that is empty, or has keys that are not text, in {name!r}"
        raise unwritable(what, "make it a list first")
    parts = map(_from_values, columns_of(values, keys), [_inside(name, key) for key in names])
    return pa.StructArray.from_arrays(list(parts), list(names))


def _positions(width: int) -> tuple[str, ...]:
    """Spark's names for a tuple's items."""
    return tuple(f"_{number + 1}" for number in range(width))


def _inside(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def _mixed(name: str, one: object, other: object) -> ExprserError:
    place = f"the column {name!r}" if name else "one table"
    hint = "give every record the same fields, each of one type or None, as with float(x) or str(x)"
    return unwritable(f"both {one} and {other} in {place}", hint)
