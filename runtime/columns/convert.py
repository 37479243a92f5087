"""Columns from Python values and from Arrow arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import chain
from itertools import repeat as repeated
from operator import attrgetter, countOf, is_, itemgetter, sub
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from exprser.values.records import field_values, record_class, record_type

from .arrays import (
    ARROW_TYPES,
    BYTES,
    DATE,
    DATETIME,
    EPOCH,
    FLOAT,
    INT,
    PYTHON_TYPES,
    TEXT,
    TIMEDELTA,
    Array,
    Mask,
    as_mask,
    either,
    fits,
    integer,
    mask_at,
    offsets_of,
    positions,
    repeat,
)
from .combine import expand, merge
from .decimals import MAX_PLACES, Decimals, of_values
from .model import (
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

_NONE = type(None)
_MAX_DEPTH = 8
_MAX_PARTS = 256
_MAX_TYPES = 8


def from_python(
    values: list[Any], depth: int = _MAX_DEPTH, classes: set[type] | None = None
) -> Column:
    """A column of any values. What Arrow cannot hold stays in `Objects`; see `narrow`.

    Containers are opened `depth` levels down. `classes` are those of the values, if known.
    """
    classes = classes.copy() if classes else classes_of(values)
    if len(classes) > _MAX_TYPES:
        return Objects(values)
    if classes == {datetime} and (zoned := _in_one_zone(values)):
        return zoned
    present = classes - {_NONE} or {_NONE}
    if len(present) == 1 and (cls := present.pop()) in ARROW_TYPES:
        try:
            if cls not in (datetime, timedelta) or all(map(fits, values)):
                return Scalars(pa.array(values, ARROW_TYPES[cls]))
        except (OverflowError, UnicodeEncodeError, pa.ArrowInvalid):
            pass
        return _by_group(
            values, fits, lambda fit, part: from_python(part) if fit else Objects(part)
        )
    if classes == {Decimal}:
        return _decimals(values)
    if not depth and classes.isdisjoint((*ARROW_TYPES, Decimal)):
        return Objects(values)
    if len(classes) > 1:
        return _by_group(values, type, lambda _, part: from_python(part, depth))
    return _containers(values, classes.pop(), depth - 1)


def classes_of(values: list[Any]) -> set[type]:
    # Counting is quicker than hashing, and values are mostly of one class.
    if values and countOf(map(type, values), type(values[0])) == len(values):
        return {type(values[0])}
    return set(map(type, values))


def _in_one_zone(values: list[datetime]) -> Column | None:
    zone = values[0].tzinfo
    if not Zoned.is_fixed(zone) or any(map(attrgetter("fold"), values)):
        return None
    zones = list(map(attrgetter("tzinfo"), values))
    # Equal zones may have different names.
    if not all(map(is_, zones, repeated(zone))) and len(set(map(repr, zones))) > 1:
        return None
    spans = map(sub, values, repeated(EPOCH.replace(tzinfo=zone)))
    return Zoned(pa.array(list(spans), TIMEDELTA).view(DATETIME), zone)


def _decimals(values: list[Any]) -> Column:
    column, unread = of_values(values)
    if unread is None:
        return column
    whole = Objects(values)
    if 2 * unread.true_count > len(values):
        return whole
    rows = positions(unread)
    return merge([(pa.arange(0, len(values)), column), (rows, whole.take(rows))], len(values))


def _by_group(
    values: list[Any], key: Callable[[Any], Hashable], convert: Callable[[Any, list[Any]], Column]
) -> Column:
    keys = list(map(key, values))
    numbers = {found: number for number, found in enumerate(dict.fromkeys(keys))}
    tags = pa.array(list(map(numbers.__getitem__, keys)), INT)
    pieces = []
    for found, number in numbers.items():
        rows = positions(pc.equal(tags, pa.scalar(number, INT)))
        pieces.append((rows, convert(found, list(map(values.__getitem__, rows.to_pylist())))))
    return merge(pieces, len(values))


def _containers(values: list[Any], cls: type, depth: int) -> Column:
    """`values` are all of exactly the class `cls`."""

    def struct(keys: Any, names: tuple[Any, ...] = ()) -> Column:
        parts = [from_python(list(map(itemgetter(key), values)), depth) for key in keys]
        return Struct(cls, parts, len(values), names)

    size = len(values[0]) if issubclass(cls, (tuple, dict)) else 0
    if cls is dict:
        names = tuple(values[0])
        plain = size <= _MAX_PARTS and all(type(name) is str for name in names)
        if plain and all(map(names.__eq__, map(tuple, values))):
            return struct(names, names)
    elif cls is tuple and size <= _MAX_PARTS and len(set(map(len, values))) == 1:
        return struct(range(size))
    elif cls in (list, tuple):
        offsets = offsets_of(pa.array(list(map(len, values)), INT))
        items = from_python(list(chain.from_iterable(values)), depth)
        return Lists.from_offsets(offsets, items, cls)
    elif (record := record_type(cls)) and record.kind == "namedtuple":
        return struct(range(size), record.fields)
    elif record and record.kind in ("dataclass", "frozen") and cls is record_class(record):
        values = list(map(field_values, values))
        return struct(range(len(record.fields)), record.fields)
    return Objects(values)


def from_arrow(array: Any) -> tuple[Column, Mask]:
    """The values that `to_pylist()` gives for an array, but with maps as dicts; or a table's dicts.

    The mask picks the rows that Python cannot hold, such as a date in the year 10000.
    """
    if isinstance(array, (pa.Table, pa.RecordBatch)):
        return _dicts(array.column_names, array.columns, len(array))
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind, types = array.type, pa.types
    if (target := _scalar_type(kind)) is not None:
        try:
            scalars = array.cast(target)
        except pa.ArrowInvalid:
            return _one_by_one(array)
        if target in (DATE, DATETIME) and not _in_calendar(scalars):
            return _one_by_one(array)
        return Scalars(scalars), None
    is_list = types.is_list(kind) or types.is_large_list(kind)
    in_bulk = types.is_decimal(kind) or (types.is_timestamp(kind) and kind.unit != "ns")
    if not (is_list or in_bulk or types.is_struct(kind) or types.is_dictionary(kind)):
        return _one_by_one(array)
    if array.null_count:
        try:
            return _with_nulls(array)
        except pa.ArrowNotImplementedError:  # Arrow cannot `take` from views of strings or bytes.
            return _one_by_one(array)
    if types.is_decimal(kind):
        if 0 <= kind.scale <= MAX_PLACES:
            with suppress(pa.ArrowInvalid):
                units = array.cast(pa.decimal64(MAX_PLACES, kind.scale)).view(INT)
                return Decimals(units, repeat(kind.scale, len(array))), None
        return Objects(list(map(Decimal, array.cast(TEXT).to_pylist()))), None
    if types.is_timestamp(kind):
        return _zoned(array)
    if types.is_struct(kind):
        return _dicts([field.name for field in kind], array.flatten(), len(array))
    if is_list:
        items, unfit = from_arrow(array.flatten())
        lists = Lists.from_offsets(pc.subtract(array.offsets, array.offsets[0]), items)
        return lists, None if unfit is None else _spread(unfit, lists.parents, len(array))
    values, unfit = from_arrow(array.dictionary)
    indices = array.indices.cast(INT)
    return Encoded(indices, values), None if unfit is None else as_mask(unfit.take(indices))


def _with_nulls(array: Array) -> tuple[Column, Mask]:
    if pa.types.is_dictionary(array.type):
        return from_arrow(array.dictionary_decode())
    rows, nulls = positions(array.is_valid()), positions(array.is_null())
    column, unfit = from_arrow(array.take(rows))
    whole = merge([(rows, column), (nulls, Constant(None, len(nulls)))], len(array))
    return whole, _spread(unfit, rows, len(array))


def _scalar_type(kind: Any) -> Any:
    types = pa.types
    if kind in PYTHON_TYPES:
        return kind
    if types.is_integer(kind):
        return INT
    if types.is_floating(kind):
        return FLOAT
    if types.is_large_string(kind) or types.is_string_view(kind):
        return TEXT
    if types.is_large_binary(kind) or types.is_binary_view(kind):
        return BYTES
    return DATETIME if types.is_timestamp(kind) and kind.tz is None else None


def _in_calendar(array: Array) -> bool:
    cls = date if array.type == DATE else datetime
    early = pc.less(array, pa.scalar(cls.min, array.type))
    return not pc.or_(early, pc.greater(array, pa.scalar(cls.max, array.type))).true_count


def _zoned(array: Array) -> tuple[Column, Mask]:
    """Timestamps with a zone and no nulls, many times quicker than Arrow converts them."""
    zone = pa.scalar(0, array.type).as_py().tzinfo
    epoch, unit = datetime(1970, 1, 1, tzinfo=zone), timedelta(microseconds=1)
    try:
        counts = array.cast(pa.timestamp("us", array.type.tz)).cast(INT)
        if Zoned.is_fixed(zone) and _in_calendar(counts.view(DATETIME)):
            local = pc.add(counts, integer(zone.utcoffset(None) // unit)).view(DATETIME)
            if _in_calendar(local):
                return Zoned(local, zone), None
        return Objects([zone.fromutc(epoch + unit * count) for count in counts.to_pylist()]), None
    except (ValueError, OverflowError):
        return _one_by_one(array)


def _one_by_one(array: Array) -> tuple[Column, Mask]:
    values, unfit = [], []
    for row, scalar in enumerate(array):
        try:
            values.append(scalar.as_py(maps_as_pydicts="strict"))
        except (ValueError, OverflowError, KeyError, TypeError):  # Or a map's keys fit no dict.
            values.append(None)
            unfit.append(row)
    return Objects(values), mask_at(pa.array(unfit, INT), len(values))


def _dicts(names: list[str], arrays: list[Any], length: int) -> tuple[Column, Mask]:
    fields = dict(zip(names, map(from_arrow, arrays), strict=True))
    parts = [column for column, _ in fields.values()]
    return Struct(dict, parts, length, [*fields]), either(*[unfit for _, unfit in fields.values()])


def _spread(mask: Mask, rows: Array, length: int) -> Mask:
    return None if mask is None else mask_at(rows.filter(mask), length)


def narrow(column: Column) -> tuple[Column, Mask]:
    """`column` as one type, in only Scalars, Composed, Struct and Lists, and the other rows.

    The commonest type wins. The result keeps nothing alive that was computed from `column`.
    """
    length = len(column)
    if isinstance(column, Scalars):
        return Scalars(column.array), None
    if isinstance(column, Composed):
        return column.with_arrays(*column.arrays), None
    if isinstance(column, Constant):
        return narrow(expand(column.value, length))
    if isinstance(column, Encoded):
        return narrow(column.decoded)
    if isinstance(column, Struct):
        narrowed = [*map(narrow, column.parts)]
        parts = [part for part, _ in narrowed]
        return column.with_parts(parts, length), either(*[unfit for _, unfit in narrowed])
    if isinstance(column, Lists):
        items, unfit = narrow(column.flat)
        lists = Lists.from_offsets(column.offsets, items, column.cls)
        return lists, None if unfit is None else _spread(unfit, column.parents, length)
    if isinstance(column, Mixed) and length:
        rows, piece = max(column.pieces, key=lambda piece: len(piece[0]))
        piece, unfit = narrow(piece)
        fitting = mask_at(rows if unfit is None else rows.filter(pc.invert(unfit)), length)
        if fitting is not None:
            return narrow(merge([(rows, piece)], length))[0], as_mask(pc.invert(fitting))
    elif not isinstance(opened := from_python(column.to_python()), Objects):
        return narrow(opened)
    nothing = pa.nulls(length)
    return Scalars(nothing), as_mask(nothing.is_null())
