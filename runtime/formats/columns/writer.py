"""TSV, CSV and JSON lines from a column, byte for byte as they are written from a list.

Any part of the column that has no form here is given to the list writer's own functions.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from exprser.errors import ExprserError

from ...columns import Array, Column, Lists, Mask, Mixed, Scalars, Struct
from ...columns.arrays import TEXT, mask_at, positions
from ...columns.storage import compact
from ...columns.text import bytes_of, joined, offsets_of_text, scalar_texts, text
from ..csv.writer import Cells, Lines, chunk_of, header_row
from ..forms import by_type, json_texts, table_of
from ..spec import OutputFormat
from ..write import TSV_ESCAPES, tsv_cells

_JSON_ESCAPES = {c: json.dumps(c)[1:-1] for c in ("\\", '"', *map(chr, range(32)))}
_SUSPECT = pa.array([chr(byte) in "-=+@ \t\n\v\f\r" for byte in range(256)], pa.bool_())
"""For each byte, whether the CSV writer may guard a string that starts with it."""
_NEGATIVE = r"\A-[0-9]+(?:\.[0-9]+)?\z"
_QUOTED = ',"\r\n'


class Style(NamedTuple):
    """How one format spells a value."""

    of_list: Callable[[list[Any]], Iterable[str]]
    """The list writer's texts for any values."""
    of_strings: Callable[[Array], Array]
    none: str = "null"
    quote: str = ""
    """What goes around a date."""


def encode_column(fmt: OutputFormat, column: Column) -> bytes | None:
    """A chunk for a `Document`. None if the list writer must write the records, or refuse them."""
    try:
        if fmt.kind == "jsonl":
            return _lines([_texts(compact(column), _JSON)], "", "\n")
        if fmt.kind == "json":
            return _bytes(joined(",\n", _texts(compact(column), _JSON)))
        if fmt.kind == "csv":
            return _csv(fmt, compact(column))
        return _tsv(compact(column)) if fmt.kind == "tsv" else None
    except (ExprserError, UnicodeEncodeError, pa.ArrowException):
        return None


def _tsv(column: Column) -> bytes | None:
    if isinstance(column, Struct) and issubclass(column.cls, tuple) and column.parts:
        parts = column.parts
    elif column.cls is not None and not issubclass(column.cls, tuple):
        parts = (column,)
    else:  # The records may be tuples of several widths.
        return None
    return _lines([_texts(part, _TSV) for part in parts], "\t", "\n")


def _csv(fmt: OutputFormat, column: Column) -> bytes | None:
    # The list writer lays out a table of one record, whose items are this column's parts.
    model: Any = column
    if isinstance(column, Struct) and column.parts:
        items = zip(column.names, column.parts, strict=True) if column.cls is dict else column.parts
        model = column.cls(items) if column.cls in (dict, tuple, list) else column.cls(*items)
    elif not isinstance(column, Scalars):
        return None
    names, table = table_of(fmt.columns, [model])
    cells = Cells(fmt)

    def guarded(strings: Array) -> Array:
        odd = None if fmt.raw else _suspects(strings)
        if odd is None:
            return strings
        return pc.replace_with_mask(strings, odd, _array(cells(strings.filter(odd).to_pylist())))

    style, missing = Style(cells, guarded, none=""), Scalars(pa.nulls(len(column)))
    columns = [_quoted(_texts(part or missing, style)) for [part] in table]
    if len(columns) == 1:  # A blank line would be no row at all.
        columns = [pc.if_else(pc.equal(columns[0], text("")), text('""'), columns[0])]
    return chunk_of(header_row(fmt, names), Lines(_lines(columns, ",", "\r\n"), cells.guarded))


def _suspects(strings: Array) -> Mask:
    """Among these rows are all the strings that the CSV writer would guard."""
    # A line feed stands for the first byte of any empty strings at the end.
    data = _bytes(strings) + b"\n"
    octets = pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])
    offsets = offsets_of_text(strings)
    rows = positions(_SUSPECT.take(octets.take(pc.subtract(offsets[:-1], offsets[0]))))
    harmless = pc.match_substring_regex(strings.take(rows), _NEGATIVE)
    return mask_at(rows.filter(pc.invert(harmless)), len(strings))


def _texts(column: Column, style: Style) -> Array:
    """The text of each value of a compact column."""
    if isinstance(column, Mixed) and len(column):
        rows, pieces = zip(*column.pieces, strict=True)
        texts = pa.concat_arrays([_texts(piece, style) for piece in pieces])
        return pc.scatter(texts, pa.concat_arrays(rows))
    if isinstance(column, Scalars) and (texts := _scalars(column, style)) is not None:
        return texts.fill_null(text(style.none)) if texts.null_count else texts
    if isinstance(column, Lists):
        items = _texts(column.flat, _JSON)
        lists = pa.ListArray.from_arrays(column.offsets.cast(pa.int32()), items)
        return joined("[", pc.binary_join(lists, text(",")), "]")
    if isinstance(column, Struct) and column.parts:
        if issubclass(column.cls, tuple | list):
            return _enclosed("[]", [""] * len(column.parts), column.parts)
        if all(type(name) is str for name in column.names):
            names = [f"{name}:" for name in json_texts(column.names)]
            return _enclosed("{}", names, column.parts)
    return _array(style.of_list(column.to_python()) if len(column) else ())


def _scalars(column: Scalars, style: Style) -> Array | None:
    array = column.array
    if column.cls is str:
        return style.of_strings(array)
    if column.cls in (bool, type(None)):
        return array.cast(TEXT)
    if column.cls in (date, datetime):
        return joined(style.quote, scalar_texts(array), style.quote)
    if column.cls is int or (column.cls is float and not pc.is_finite(array).false_count):
        return scalar_texts(array)
    return None


def _enclosed(brackets: str, labels: list[str], parts: Sequence[Column]) -> Array:
    pieces: list[Array | str] = []
    for label, part in zip(labels, parts, strict=True):
        pieces += ("," if pieces else brackets[0]) + label, _texts(part, _JSON)
    return joined(*pieces, brackets[1])


def _quoted(cells: Array) -> Array:
    if not _found(cells, _QUOTED):
        return cells
    quoted = joined('"', _escaped(cells, {'"': '""'}), '"')
    return pc.if_else(pc.match_substring_regex(cells, f"[{_QUOTED}]"), quoted, cells)


def _escaped(strings: Array, escapes: Mapping[str, str]) -> Array:
    for character in _found(strings, escapes):
        strings = pc.replace_substring(strings, character, escapes[character])
    return strings


def _found(strings: Array, characters: Iterable[str]) -> list[str]:
    """Those of some ASCII characters that occur in any of the strings."""
    data = _bytes(strings)
    return [character for character in characters if character.encode() in data]


def _lines(columns: list[Array], separator: str, end: str) -> bytes:
    lines = joined(*columns, separator=separator) if columns[1:] else columns[0]
    whole = pa.ListArray.from_arrays(pa.array([0, len(lines)], pa.int32()), lines)
    return _bytes(pc.binary_join(whole, text(end))) + end.encode()


def _bytes(strings: Array) -> bytes:
    return bytes(bytes_of(strings))


def _array(texts: Iterable[str]) -> Array:
    return pa.array(list(texts), TEXT)


_JSON = Style(
    json_texts, lambda strings: joined('"', _escaped(strings, _JSON_ESCAPES), '"'), quote='"'
)
_TSV = Style(partial(by_type, form=tsv_cells), partial(_escaped, escapes=TSV_ESCAPES))
