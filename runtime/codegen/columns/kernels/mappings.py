"""Fields of dicts, and membership and look-ups in constant tables."""

from collections.abc import Callable
from itertools import repeat as repeated
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import (
    Array,
    Column,
    Constant,
    Dicts,
    Lists,
    Scalars,
    Struct,
    either,
    from_python,
    merge,
)
from ....columns.arrays import (
    ARROW_TYPES,
    BOOL,
    INT,
    integer,
    largest,
    positions,
    repeat,
    replaced,
)
from ....columns.json import JsonParser
from ....columns.model import gather
from ..values import distinct, holds_nan, plain
from .registry import State, Text, arrow_of, kernel
from .sequences import item, rows_with

_SMALL_TABLE = 512


def _field(dicts: Struct | Dicts, key: str | int) -> tuple[Column, Array] | None:
    """The values under `key`, and flags for the rows that lack it."""
    if isinstance(dicts, Dicts):
        if not isinstance(key, str):
            return None
        values, absent = dicts.field(key)
        return values, repeat(False, len(dicts)) if absent is None else absent
    if dicts.cls is not dict:
        return None
    if key in dicts.names:
        return dicts.parts[dicts.names.index(key)], repeat(False, len(dicts))
    return Constant(None, len(dicts)), repeat(True, len(dicts))


def _or_default(values: Column, absent: Array, default: Column | None) -> Column:
    missing, found = positions(absent), positions(pc.invert(absent))
    if not len(missing):
        return values
    others = Constant(None, len(missing)) if default is None else default.take(missing)
    return merge([(found, values.take(found)), (missing, others)], len(values))


@kernel("[]")
def field(dicts: Struct | Dicts, key: str | int) -> Any:
    return _field(dicts, key)


@kernel("get")
def get_field(dicts: Struct | Dicts, key: str | int, default: Column | None = None) -> Any:
    found = _field(dicts, key)
    return found and _or_default(*found, default)


@kernel("in")
def has_field(key: str | int, dicts: Struct | Dicts) -> Any:
    found = _field(dicts, key)
    return found and pc.invert(found[1])


def _fields(column: Column) -> dict[Any, Column] | None:
    if isinstance(column, Constant) and column.cls is dict and len(column.value) <= _SMALL_TABLE:
        return {key: Constant(value, len(column)) for key, value in column.value.items()}
    if isinstance(column, Struct) and column.cls is dict:
        return dict(zip(column.names, column.parts, strict=True))
    return None


@kernel("{}")
def display(unpacks: tuple[bool, ...], *operands: Column) -> Any:
    """Each pair of a dict display has one operand if it unpacks with `**`, and otherwise two."""
    given, fields = iter(operands), {}
    for unpack in unpacks:
        first = next(given)
        if not unpack and isinstance(first, Constant) and first.cls in (str, int):
            fields[first.value] = next(given)
        elif unpack and (more := _fields(first)) is not None:
            fields |= more
        else:
            return None
    return Struct(dict, [*fields.values()], len(operands[0]), [*fields])


@kernel("|")
def union(a: Column, b: Column) -> Any:
    return display((True, True), a, b)


@kernel("dict")
def updated(original: Struct, /, **named: Column) -> Any:
    return union(original, Struct(dict, [*named.values()], len(original), [*named]))


@kernel("dict")
def from_pairs(pairs: Lists, /) -> Any:
    """For the rows that have the same keys as the longest row."""
    items, width = plain(pairs.flat), largest(pairs.lengths)
    if items.cls not in (tuple, list) or not 0 < width <= _SMALL_TABLE:
        return None
    unsure = pc.less(pairs.lengths, integer(width))
    starts, fields = replaced(pairs.offsets[:-1], unsure), {}
    if isinstance(items, Lists) and len(items.items):
        unsure = either(unsure, rows_with(pairs, pc.not_equal(items.lengths, integer(2))))
        items = Struct(tuple, [item(items, integer(at))[0] for at in (0, 1)], len(items))
    if not isinstance(items, Struct) or len(items.parts) != 2:
        return None
    for at in range(width):
        keys, values = (part.take(pc.add(starts, integer(at))) for part in items.parts)
        if keys.cls is not str or not (groups := distinct([keys])):
            return None
        (name,) = keys.slice(0, 1).to_python()
        if name is None:
            return None
        fields[name] = values
        unsure = pc.or_(unsure, pc.not_equal(groups[0], groups[0][0]))
    return Struct(dict, [*fields.values()], len(pairs), [*fields]), unsure


@kernel("json.loads")
def loads(text: Text, /, *, state: Any = None) -> Any:
    if not state:
        state["parser"] = JsonParser()
    return state["parser"].parse(text)


# Constant tables

_ABSENT: Any = object()


class _Table(NamedTuple):
    """A constant set or dict in Arrow, which is kept from batch to batch."""

    original: Any
    keys: Array
    values: Column


def _places(keys: Column, table: Any, state: State) -> tuple[Array, Column] | None:
    """Each key's position in the table or null, and the table's values; if Arrow can find them."""
    # Arrow hashes the table anew for each batch, which must cost less than Python's look-ups.
    if not isinstance(keys, Scalars) or keys.cls not in (str, int):
        return None
    if len(table) > max(2 * len(keys), _SMALL_TABLE):
        return None
    if not state or state["table"].original is not table:
        values = from_python([*table.values()] if isinstance(table, dict) else [], 0)
        state["table"] = _Table(table, arrow_of(from_python(list(table), 0)), values)
    _, own, values = state["table"]
    if own is None or own.type != keys.array.type:
        return None
    return pc.index_in(keys.array, own), values


def _per_key(keys: Column, look_up: Callable[[list[Any]], Any]) -> tuple[Any, Array] | None:
    """What `look_up` makes of the distinct keys, and each row's position among those keys."""
    hashable = isinstance(keys, Scalars) or _is_flat_tuple(keys)
    if not hashable or holds_nan(keys) is not None or not (groups := distinct([keys])):
        return None
    codes, examples = groups
    return look_up(keys.take(examples).to_python()), codes


def _is_flat_tuple(column: Column) -> bool:
    if not isinstance(column, Struct) or column.cls is not tuple:
        return False
    return all(part.cls in ARROW_TYPES for part in column.parts)


@kernel("in")
def member(keys: Column, table: Constant, *, state: Any = None) -> Any:
    values = table.value
    if table.cls not in (set, frozenset, dict, tuple, list):
        return None
    if places := _places(keys, values, state):
        return places[0].is_valid()
    if table.cls in (tuple, list) and not all(type(value) in ARROW_TYPES for value in values):
        return None  # Comparing with another type may raise.
    found = _per_key(keys, lambda each: pa.array(list(map(values.__contains__, each)), BOOL))
    return found and found[0].take(found[1])


def _look_up(table: Constant, keys: Column, state: State) -> tuple[Column, Array] | None:
    def values_of(each: list[Any]) -> tuple[Column, Array]:
        values = list(map(dict.get, repeated(table.value), each, repeated(_ABSENT)))
        present = pa.array([value is not _ABSENT for value in values], BOOL)
        column = from_python([value for value in values if value is not _ABSENT], 0)
        return merge([(positions(present), column)], len(each)), pc.invert(present)

    if not issubclass(table.cls, dict):
        return None
    if (places := _places(keys, table.value, state)) and places[0].null_count < len(keys):
        rows, absent = places[0].cast(INT), places[0].is_null()
        return gather(places[1], rows.fill_null(rows.drop_null()[0])), absent
    if not (found := _per_key(keys, values_of)):
        return None
    (values, absent), codes = found
    return gather(values, codes), absent.take(codes)


@kernel("[]")
def look_up(table: Constant, keys: Column, *, state: Any = None) -> Any:
    return _look_up(table, keys, state)


@kernel("get")
def get_from_table(
    table: Constant, keys: Column, default: Column | None = None, *, state: Any = None
) -> Any:
    found = _look_up(table, keys, state)
    return found and _or_default(*found, default)
