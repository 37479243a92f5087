"""Whether a value is plain data of bounded size, found without copying or expanding it.

Shared substructure is written out in full on the wire, so it counts each time it is reached,
but it is visited once.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from gc import get_referents
from itertools import chain
from typing import Any

from ..errors import ExprserError
from . import enums, records
from .forms import checked_bits, form_of

MAX_DEPTH = 100
_MANY = 64
"""More items than this are measured by loops in C, where they are alike."""

_CONVERSIONS = (
    ((bytearray, memoryview, bytes), "bytes"),
    ((dict, type(type.__dict__)), "dict"),
    ((set, frozenset), "set"),
    (tuple, "tuple"),
    (str, "str"),
    (int, "int"),
    (float, "float"),
)


def foreign(value: object) -> ExprserError:
    """The refusal of a value that is not plain data."""
    cls = type(value)
    reason = f"a value of type {cls.__name__} is not plain data"
    hint = "use numbers, text, dates, containers and plain records, or a host function"
    why = records.refusal(cls)
    if enums.is_enum(cls):
        reason = f"{cls.__name__} is not a plain enum: {why}"
        hint = "use the member's .value or .name"
    elif why:
        reason = f"{cls.__name__} is not a plain record: {why}"
        hint = "use a namedtuple or dataclass that only holds fields, or a dict"
    elif how := conversion(value):
        reason = f"a {cls.__module__.partition('.')[0]} {cls.__name__} is not plain data"
        hint = f"before the function, convert it with {how}"
    elif plain := next((name for types, name in _CONVERSIONS if isinstance(value, types)), None):
        hint = f"before the function, convert it with {plain}(...), if a plain {plain} will do"
    elif isinstance(value, Iterable):
        hint = "before the function, convert it with list(...), if a plain list will do"
    return ExprserError("unshippable-value", reason, hint)


def conversion(value: object) -> str:
    """The call that makes plain data of a numpy or pandas object, keeping any labels, or ""."""
    if type(value).__module__.partition(".")[0] not in ("numpy", "pandas"):
        return ""
    if hasattr(value, "columns"):
        return ".to_dict(), or .to_dict('records') for a list of rows"
    if hasattr(value, "item") and not isinstance(value, Iterable):
        return ".item(), or its array with .tolist(), or its Series with .to_dict()"
    methods = ("to_dict", "tolist", "to_pydatetime", "to_pytimedelta")
    return next((f".{method}()" for method in methods if hasattr(value, method)), "")


def check(value: object, limit: int, constant: bool = True) -> int:
    """Refuses `value` unless it is plain, shallow enough, and may fit in `limit` bytes.

    Gives how many containers deep it goes. `constant` is as in `Form`.
    """
    return _measure((value,), 0, limit, {}, constant)[1]


def check_depth(value: object) -> None:
    """All that `check` can find wrong with what msgpack has read by itself."""
    level = [value]
    for _ in range(MAX_DEPTH):
        level = get_referents(*level)
        if not level:
            return
    if not {list, dict}.isdisjoint(map(type, level)):
        raise _too_deep()


def _too_deep() -> ExprserError:
    reason = f"it holds itself, or is nested more than {MAX_DEPTH} deep"
    return ExprserError("value-too-deep", reason, "flatten it")


def _parts(value: Any, constant: bool) -> Collection[Any]:
    cls: type = type(value)
    if cls is list or cls is tuple or cls is set or cls is frozenset or cls is dict:
        return value  # type: ignore[no-any-return]
    if (form := form_of(cls)) and (form.constant or not constant):
        return tuple(form.split(value))
    if record := records.record_type_of(value):
        return (*record.fields, *records.field_values(value))
    raise foreign(value)


def _uniform_size(items: Collection[Any]) -> int | None:
    """The size of scalars of one type, such as a large table's keys, found by loops in C."""
    classes = set(map(type, items))
    if type(None) in classes:
        return _uniform_size([item for item in items if item is not None])
    if classes == {str}:
        return sum(map(len, items))
    if classes == {int}:
        try:
            return sum(bytes(map(int.bit_length, items))) >> 3
        except ValueError:
            return None  # One is so long that it must be checked.
    if classes == {float}:
        return 8 * len(items)
    return 0 if classes <= {bool} else None


def _table_size(rows: Collection[Any], limit: int) -> int | None:
    """The size of tuples, lists or dicts that are as wide as one another, with uniform columns."""
    classes = set(map(type, rows))
    if classes not in ({tuple}, {list}, {dict}) or len(widths := set(map(len, rows))) > 1:
        return None
    width = widths.pop()
    if not 0 < width <= min(_MANY, limit // len(rows)):
        return None
    size = width * len(rows)
    for part in (rows, map(dict.values, rows)) if dict in classes else (rows,):
        cells = list(chain.from_iterable(part))
        for at in range(width):
            if (column := _uniform_size(cells[at::width])) is None:
                return None
            size += column
    return size


def _measure(
    items: Collection[Any],
    depth: int,
    limit: int,
    seen: dict[int, tuple[int, int, object]],
    constant: bool,
) -> tuple[int, int]:
    """The least that `items` take when encoded, and how many containers deep they go."""
    size, height = len(items), 0
    if size <= limit:
        columns, many = [], size > _MANY
        for column in (items, items.values()) if type(items) is dict else (items,):
            if many and (scalars := _uniform_size(column)) is not None:
                size += scalars
            elif many and depth < MAX_DEPTH and (table := _table_size(column, limit)):
                size, height = size + table, 1
            else:
                columns.append(column)
        for item in chain(*columns):
            cls = type(item)
            if cls is str or cls is bytes:
                size += len(item)
            elif cls is int:
                size += checked_bits(item) >> 3
            elif cls is float:
                size += 8
            elif item is not None and cls is not bool:
                known = seen.get(id(item))
                if known is None and depth < MAX_DEPTH:
                    # Holding the item keeps its id from being reused.
                    inner = _measure(_parts(item, constant), depth + 1, limit, seen, constant)
                    known = seen[id(item)] = (*inner, item)
                if known is None or depth + known[1] >= MAX_DEPTH:
                    raise _too_deep()
                size += known[0]
                if known[1] >= height:
                    height = known[1] + 1
            if size > limit:
                break
    if size > limit:
        raise ExprserError(
            "value-too-large",
            f"it takes more than {limit:,} bytes, with shared parts written out",
            "make it an input of the job and join with it",
        )
    return size, height
