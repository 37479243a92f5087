"""The text form of each type, in JSON and as a cell. `docs/output.md` has the table.

Every function takes a column of values and gives a column of texts. Values are grouped by type
and containers are taken apart into further columns, so the work per value is done in C.
"""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from json.encoder import encode_basestring
from operator import itemgetter
from typing import Any

from exprser.errors import ExprserError, Span
from exprser.values.enums import is_enum
from exprser.values.records import declared_fields, field_values

from ..failures import brief

Column = Sequence[Any]
_WORDS = {None: "null", True: "true", False: "false"}
_SPELLED = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


def unwritable(what: str, hint: str) -> ExprserError:
    return ExprserError(
        "unwritable-value", f"cannot write {what}", f"{hint}, or use --format records"
    )


def by_type(values: Column, form: Callable[[type, Column], Iterable[str]]) -> Iterable[str]:
    """`form` applied to the values of each type, with the texts put back in order."""
    types = set(map(type, values))
    if len(types) == 1:
        return form(types.pop(), values)
    return by_group(values, type, form)


def by_group(
    values: Column, key: Callable[[Any], Any], form: Callable[[Any, Column], Iterable[str]]
) -> Iterable[str]:
    keys = list(map(key, values))
    groups: dict[Any, list[Any]] = {name: [] for name in dict.fromkeys(keys)}
    for name, value in zip(keys, values, strict=True):
        groups[name].append(value)
    texts = {name: iter(form(name, group)) for name, group in groups.items()}
    return map(next, map(texts.__getitem__, keys))


def columns_of(rows: Column, keys: Iterable[Any]) -> list[Column]:
    return [list(map(itemgetter(key), rows)) for key in keys]


def json_texts(values: Column) -> Iterable[str]:
    return by_type(values, _json)


def cell_texts(kind: type, values: Column) -> Iterable[str]:
    """Values that are not strings, as cells: like JSON, but never in quotes, and NaN is allowed."""
    if issubclass(kind, float):
        texts = list(map(float.__repr__, values))
        return texts if math.isfinite(sum(values)) else map(_SPELLED.get, texts, texts)
    if is_enum(kind):
        plain = [member.value for member in values]
        return [x if type(x) is str else next(iter(cell_texts(type(x), [x]))) for x in plain]
    text = _text_form(kind)
    return map(text, values) if text else _json(kind, values)


def key_text(key: Any) -> str:
    """`key` as the name of a JSON member."""
    if isinstance(key, str):
        return key
    if not (key is None or isinstance(key, int | float) or _text_form(type(key))):
        raise unwritable(
            f"the {type(key).__name__} {key!r:.80} as a JSON key",
            'turn it into text first, as in "/".join(map(str, key))',
        )
    return next(iter(cell_texts(type(key), [key])))


def _text_form(kind: type) -> Callable[[Any], str] | None:
    """How to spell a value that JSON holds as a string."""
    if kind.__module__ == "builtins":
        return None
    if hasattr(kind, "isoformat"):
        return kind.isoformat  # type: ignore[no-any-return]
    return str if kind.__module__ in ("decimal", "ipaddress", "uuid", "zoneinfo") else None


def _json(kind: type, values: Column) -> Iterable[str]:
    if issubclass(kind, str):
        return map(encode_basestring, values)
    if kind is bool or values[0] is None:
        return map(_WORDS.__getitem__, values)
    if issubclass(kind, int):
        return _integers(values)
    if issubclass(kind, float):
        if not all(map(math.isfinite, values)):
            odd = next(value for value in values if not math.isfinite(value))
            raise unwritable(f"{odd} as JSON", "replace it first, with None for example")
        return map(float.__repr__, values)
    if issubclass(kind, tuple | list | deque):
        return _arrays(values)
    if issubclass(kind, dict):
        return _objects(values)
    if issubclass(kind, set | frozenset):
        return _arrays([sorted(value, key=_set_order) for value in values])
    if text := _text_form(kind):
        return map(encode_basestring, map(text, values))
    if (kind.__module__, kind.__name__) == ("datetime", "timedelta"):
        return [repr(value.total_seconds()) for value in values]
    if is_enum(kind):
        return json_texts([member.value for member in values])
    if (names := declared_fields(values[0])) is not None:
        return _objects([{name: getattr(value, name) for name in names} for value in values])
    if kind is bytes:
        raise unwritable(f"the bytes {values[0]!r:.80} as text", "use .decode() or .hex() first")
    raise unwritable(f"a value of type {kind.__name__} as text", "make it a str or a list first")


def _integers(values: Column) -> list[str]:
    try:
        return list(map(int.__repr__, values))
    except ValueError:
        limit = sys.get_int_max_str_digits()
        raise unwritable(f"an int of more than {limit} digits", "use hex() first") from None


def _set_order(item: Any) -> tuple[Any, ...]:
    """Python's order where it has one, and an order that no hash seed affects elsewhere."""
    if isinstance(item, int | float):
        return (0, item)
    if isinstance(item, str):
        return (1, item)
    if isinstance(item, tuple):
        return (2, *map(_set_order, item))
    if type(item).__module__ == "decimal" and item.is_finite():
        return (0, item)
    return (3, *json_texts([item]))


def _arrays(values: Column) -> Iterable[str]:
    width = len(values[0])
    if 0 < width <= len(values) and set(map(len, values)) == {width}:
        return _filled("[" + ",".join(["%s"] * width) + "]", columns_of(values, range(width)))
    return _enclosed("[%s]", iter(json_texts(list(chain.from_iterable(values)))), values)


def _objects(values: Column) -> Iterable[str]:
    keys = list(chain.from_iterable(values))
    if not set(map(type, keys)) <= {str}:
        keys = list(chain.from_iterable(map(_member_names, values)))
    items = list(chain.from_iterable(map(dict.values, values)))
    width = len(values[0])
    first = keys[:width]
    if (
        0 < width <= len(values)
        and set(map(len, values)) == {width}
        and keys == first * len(values)
    ):
        members = (encode_basestring(key).replace("%", "%%") + ":%s" for key in first)
        return _filled("{" + ",".join(members) + "}", [items[at::width] for at in range(width)])
    pairs = zip(map(encode_basestring, keys), json_texts(items), strict=True)
    return _enclosed("{%s}", map(":".join, pairs), values)


def _member_names(value: dict[Any, Any]) -> Iterable[str]:
    names: dict[str, Any] = {}
    for key in value:
        if (earlier := names.setdefault(key_text(key), key)) is not key:
            raise unwritable(
                f"a dict with the keys {earlier!r:.80} and {key!r:.80}, which are one key in JSON",
                "give the keys one type",
            )
    return names


def _filled(template: str, columns: list[Column]) -> Iterable[str]:
    return map(template.__mod__, zip(*map(json_texts, columns), strict=True))


def _enclosed(template: str, texts: Iterator[str], values: Column) -> list[str]:
    return [template % ",".join(islice(texts, size)) for size in map(len, values)]


def table_of(
    chosen: Sequence[str] | None, records: list[Any]
) -> tuple[Sequence[str], list[Column]]:
    """Column names and columns."""
    if all(issubclass(kind, dict) for kind in set(map(type, records))):
        return _dict_table(chosen, records)
    fields = None if is_enum(type(records[0])) else declared_fields(records[0])
    if fields and set(map(declared_fields, records)) == {fields} and {*(chosen or ())} <= {*fields}:
        names = chosen or fields
        return names, columns_of(list(map(field_values, records)), map(fields.index, names))
    rows = records
    if not set(map(type, records)) <= {tuple, list}:
        if any(isinstance(record, dict) for record in records):
            raise unwritable("dicts and other records as one table", "make every record a dict")
        rows = [row if isinstance(row, tuple | list) else (row,) for row in records]
    names = chosen or default_names(len(rows[0]))
    if set(map(len, rows)) != {len(names)}:
        odd = next(row for row in rows if len(row) != len(names))
        raise unwritable(
            f"{odd!r:.80} as a row with the columns {', '.join(names)}",
            "give every record one item for each column; a last step of"
            " map(lambda pair: (*pair[0], pair[1])) spreads a key that is a tuple",
        )
    return names, columns_of(rows, range(len(names)))


def default_names(width: int) -> Sequence[str]:
    if width <= 2:
        return ("key", "value") if width == 2 else ("value",)
    return [f"column{number + 1}" for number in range(width)]


def _dict_table(
    chosen: Sequence[str] | None, records: list[Any]
) -> tuple[Sequence[str], list[Column]]:
    if chosen:
        return chosen, [[record.get(name) for record in records] for name in chosen]
    keys = records[0].keys()
    for record in records:
        if record.keys() != keys:
            raise uneven(keys, record)
    names = list(map(key_text, keys))
    if not 0 < len(set(names)) == len(names):
        raise unwritable(f"{records[0]!r:.80} as a row", "give it keys with distinct names")
    return names, columns_of(records, keys)


def uneven(first: Iterable[Any], other: Iterable[Any]) -> ExprserError:
    return unwritable(
        f"records with the columns {list(first)!r:.200} and {list(other)!r:.200} as one table",
        "list the columns with --columns or columns=",
    )


def at_fault(
    error: ExprserError, records: Sequence[Any], write: Callable[[Sequence[Any]], object]
) -> ExprserError:
    """`error`, which `write(records)` raises, showing the first record that does not fit."""
    good, bad = 0, len(records)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            write(records[:middle])
            good = middle
        except ExprserError as earlier:
            bad, error = middle, earlier
    span = Span("a result", text=brief(records[good]))
    return type(error)(error.code, error.message, error.hint, span)
