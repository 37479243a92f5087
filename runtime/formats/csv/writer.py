"""CSV output that a spreadsheet opens correctly.

Unless the format is `raw`, text that a spreadsheet would run as a formula gets a leading
apostrophe. A chunk carries its own header, because the task that encodes it cannot know whether
it comes first.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from exprser.errors import ExprserError
from exprser.values.records import declared_fields, field_values

from ..forms import Column, by_type, cell_texts, columns_of, key_text, unwritable
from ..spec import OutputFormat
from .dialect import Dialect
from .rows import Rows

_FORMULA = re.compile(r"(?!-\d+(\.\d+)?([eE][-+]?\d+)?\Z)(\s*[-=+@]|[\t\r])", re.ASCII)
_SUSPECT = re.compile(r"\0[-=+@\s]")
_LENGTH = 4


def encode_rows(fmt: OutputFormat, records: list[Any]) -> bytes:
    names, columns = _table(fmt.columns, records)
    header = header_row(fmt, names)
    cells = [by_type(column, partial(_cells, fmt.raw)) for column in columns]
    return len(header).to_bytes(_LENGTH) + header + _written(zip(*cells, strict=True))


def header_row(fmt: OutputFormat, names: Sequence[str]) -> bytes:
    return _written([_cells(fmt.raw, str, names)])


def split_chunk(chunk: bytes) -> tuple[bytes, bytes]:
    """A chunk's header and rows."""
    end = _LENGTH + int.from_bytes(chunk[:_LENGTH])
    return chunk[_LENGTH:end], chunk[end:]


def rearranged(rows: bytes, header: bytes, wanted: bytes) -> bytes:
    """`rows`, whose columns are `header`'s, with the columns in the order of `wanted`."""
    text = (wanted + header + rows).decode(errors="replace")
    order, names, *cells = Rows(text, Dialect(",")).cells
    if sorted(order) != sorted(names):
        raise _uneven(order, names)
    return _written(zip(*columns_of(cells, map(names.index, order)), strict=True))


def _table(chosen: Sequence[str] | None, records: list[Any]) -> tuple[Sequence[str], list[Column]]:
    """Column names and columns."""
    if all(issubclass(kind, dict) for kind in set(map(type, records))):
        return _dict_table(chosen, records)
    fields = declared_fields(records[0])
    if fields and set(map(declared_fields, records)) == {fields} and {*(chosen or ())} <= {*fields}:
        names = chosen or fields
        return names, columns_of(list(map(field_values, records)), map(fields.index, names))
    rows = records
    if not set(map(type, records)) <= {tuple, list}:
        if any(isinstance(record, dict) for record in records):
            raise unwritable("dicts and other records as one CSV table", "make every record a dict")
        rows = [row if isinstance(row, tuple | list) else (row,) for row in records]
    names = chosen or _default_names(len(rows[0]))
    if set(map(len, rows)) != {len(names)}:
        odd = next(row for row in rows if len(row) != len(names))
        raise unwritable(
            f"{odd!r:.80} as a CSV row with the columns {', '.join(names)}",
            "give every record one item for each column",
        )
    return names, columns_of(rows, range(len(names)))


def _default_names(width: int) -> Sequence[str]:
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
            raise _uneven(keys, record)
    names = list(map(key_text, keys))
    if not 0 < len(set(names)) == len(names):
        raise unwritable(f"{records[0]!r:.80} as a CSV row", "give it keys with distinct names")
    return names, columns_of(records, keys)


def _uneven(first: Iterable[Any], other: Iterable[Any]) -> ExprserError:
    return unwritable(
        f"records with the columns {list(first)!r:.200} and {list(other)!r:.200} as one CSV table",
        "list the columns with --columns or columns=",
    )


def _cells(raw: bool, kind: type, values: Column) -> Iterable[str]:
    if values[0] is None:
        return [""] * len(values)
    texts = values if issubclass(kind, str) else list(cell_texts(kind, values))
    if raw or kind is int or not _SUSPECT.search("\0" + "\0".join(texts)):
        return texts
    return ["'" + text if _FORMULA.match(text) else text for text in texts]


def _written(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    try:
        return text.getvalue().encode()
    except UnicodeEncodeError as error:
        odd = error.object[error.start]
        raise unwritable(f"the lone surrogate {odd!r} as CSV", "use --format jsonl") from None
