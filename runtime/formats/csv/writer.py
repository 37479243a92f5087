"""CSV output that a spreadsheet opens correctly.

Unless the format is `raw`, text that a spreadsheet would run as a formula gets a leading
apostrophe. A chunk carries its own header, because the task that encodes it cannot know whether
it comes first.
"""

from __future__ import annotations

import csv
import io
import re
import struct
from collections.abc import Iterable, Sequence
from operator import is_not
from typing import Any, NamedTuple

from ..forms import Column, by_type, cell_texts, columns_of, table_of, uneven, unwritable
from ..spec import OutputFormat
from .dialect import Dialect
from .rows import Rows

_FORMULA = re.compile(r"(?!-\d+(\.\d+)?([eE][-+]?\d+)?\Z)(\s*[-=+@]|[\t\r])", re.ASCII)
_SUSPECT = re.compile(r"\0[-=+@\s]")
_HEAD = struct.Struct(">III")
"""A chunk opens with its header's length, and how many cells of the header and rows are guarded."""


class Lines(NamedTuple):
    data: bytes
    guarded: int
    """How many of their cells were given an apostrophe."""


class Cells:
    """Gives values as the texts of cells, not yet quoted, and counts the cells that it guards."""

    def __init__(self, fmt: OutputFormat) -> None:
        self.guarded = 0
        self._raw = fmt.raw

    def __call__(self, values: Column) -> Iterable[str]:
        return by_type(values, self._of_one_type)

    def _of_one_type(self, kind: type, values: Column) -> Iterable[str]:
        if values[0] is None:
            return [""] * len(values)
        texts = values if issubclass(kind, str) else list(cell_texts(kind, values))
        if self._raw or kind is int or not _SUSPECT.search("\0" + "\0".join(texts)):
            return texts
        safe = ["'" + text if _FORMULA.match(text) else text for text in texts]
        self.guarded += sum(map(is_not, safe, texts))
        return safe


def encode_rows(fmt: OutputFormat, records: list[Any]) -> bytes:
    names, columns = table_of(fmt.columns, records)
    return chunk_of(header_row(fmt, names), _lines(fmt, columns))


def header_row(fmt: OutputFormat, names: Sequence[str]) -> Lines:
    return _lines(fmt, [[name] for name in names])


def chunk_of(header: Lines, rows: Lines) -> bytes:
    return _HEAD.pack(len(header.data), header.guarded, rows.guarded) + header.data + rows.data


def split_chunk(chunk: bytes) -> tuple[Lines, Lines]:
    """A chunk's header and rows."""
    size, in_header, in_rows = _HEAD.unpack(chunk[: _HEAD.size].ljust(_HEAD.size))
    end = _HEAD.size + size
    return Lines(chunk[_HEAD.size : end], in_header), Lines(chunk[end:], in_rows)


def rearranged(rows: bytes, header: bytes, wanted: bytes) -> bytes:
    """`rows`, whose columns are `header`'s, with the columns in the order of `wanted`."""
    text = (wanted + header + rows).decode(errors="replace")
    order, names, *cells = Rows(text, Dialect(",")).cells
    if sorted(order) != sorted(names):
        raise uneven(order, names)
    return _written(zip(*columns_of(cells, map(names.index, order)), strict=True))


def _lines(fmt: OutputFormat, columns: list[Column]) -> Lines:
    cells = Cells(fmt)
    return Lines(_written(zip(*map(cells, columns), strict=True)), cells.guarded)


def _written(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    try:
        return text.getvalue().encode()
    except UnicodeEncodeError as error:
        odd = error.object[error.start]
        raise unwritable(f"the lone surrogate {odd!r} as CSV", "use --format jsonl") from None
