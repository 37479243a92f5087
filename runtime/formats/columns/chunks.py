"""Cuts text into chunks of whole records, and reads each chunk in columns or in rows.

The row reader always gets a file's first and last rows, where its rules about headers, footers and
files of the wrong kind apply. Between them, what a row holds does not depend on any other row.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from ..batch import Batch, Origin
from ..binary import HEAD, refusal
from ..csv.boundaries import last_line_end, last_row_end, last_rows_start
from ..csv.checks import looks_like_totals
from ..csv.layout import Layout
from ..csv.rows import Rows
from ..segments import can_cut, preamble_size, read_layout
from ..spec import InputFormat
from ..text import Read, after, count_lines
from .pacer import Pacer

_FORMATS = ("lines", "csv", "jsonl")
"""Each has a module of its name, with a function `parser`."""
_CHUNK = 2 << 20
_SMALLEST = 24 << 10
"""Below this many bytes, the fixed cost of calling each kernel outweighs what kernels save."""
_LONGEST_RECORD = 4 << 20
_OPENING = 2 * HEAD
"""About how many of a file's first bytes the row reader gets."""
_TWO_LINES = re.compile(rb"[!-~][ \t]*[\r\n]\s*[!-~]")

ReadRows: TypeAlias = Callable[[Read, Origin, Layout | None, bool, bool], Iterator[Batch]]
"""The row reader. It is told whether the bytes start, and end, where a file does."""


class Chunk(NamedTuple):
    data: bytes
    origin: Origin
    first: int
    """How many of the origin's lines come before it."""


def read_chunks(
    fmt: InputFormat,
    pacer: Pacer,
    read_rows: ReadRows,
    read: Read,
    origin: Origin,
    layout: Layout | None,
    opening: bool,
    closing: bool,
) -> Iterator[Batch]:
    """What `read_rows` would give for the last five arguments, in other batches."""
    head = b""
    chunked = fmt.kind in _FORMATS and can_cut(fmt)
    if chunked and fmt.kind == "csv" and layout is None:
        layout, head = read_layout(fmt, read, origin.name)
        chunked = layout is not None
    elif chunked and fmt.kind == "jsonl" and opening:
        head = read(_OPENING)
        # A single line may turn out to be the whole file, and a JSON array.
        chunked = head.lstrip()[:2] == b'{"' or bool(_TWO_LINES.search(head, 0, HEAD))
    layout = layout and Layout(*layout)  # It may have travelled as a plain tuple.
    reader = _Reader(fmt, read_rows, origin, layout, opening, closing)
    held: Any = bytearray(head)  # It serves as `bytes`, and can be cut short without a copy.
    # The row reader knows how long a record may be, so it gets all that follows a long one.
    while chunked and len(held) < _LONGEST_RECORD:
        turn = pacer.next_turn()
        if not (end := reader.whole_records_end(held)):
            if not (more := read(max(int(_CHUNK * turn.scale), len(held)))):
                read = io.BytesIO().read
                break
            held += more
            pacer.note_read(len(more))
            end = reader.whole_records_end(held)
        if reader.opening:
            if refusal(fmt, held[:HEAD], origin.name):  # Which a shorter head might not earn.
                break
            end = reader.whole_records_end(held[: reader.preamble(held) + _OPENING]) or end
        data, held = held, held[end:]
        del data[end:]
        if reader.opening or end < _SMALLEST or not pacer.is_worth_importing():
            yield from reader.in_rows(data) if data else ()
            continue
        read_chunk = reader.in_columns(pacer) if turn.columns else reader.in_rows
        with pacer.timing(turn, end):
            yield from read_chunk(data)
    yield from reader.rest(after(held, read), closing)


class _Reader:
    """Reads consecutive chunks, and keeps count of their lines."""

    def __init__(
        self,
        fmt: InputFormat,
        read_rows: ReadRows,
        origin: Origin,
        layout: Layout | None,
        opening: bool,
        closing: bool,
    ) -> None:
        self._fmt, self._read_rows, self._origin, self._layout = fmt, read_rows, origin, layout
        self.opening, self._closing = opening, closing
        self._line = 0

    def preamble(self, data: bytes) -> int:
        return preamble_size(self._layout, data) if self.opening else 0

    def whole_records_end(self, data: bytes) -> int:
        """How much of `data` is whole records, leaving out rows that may be the file's footer."""
        stop = len(data) - data.endswith(b"\r")  # It may be half of a CRLF.
        if not self._layout:
            return last_line_end(data, 0, stop)
        start, dialect, footer = self.preamble(data), self._layout.dialect, self._fmt.footer
        end = last_row_end(data, start, stop, dialect) if start < stop else 0
        if end and self._closing:
            last = last_rows_start(data, start, end, dialect, 1 if footer is None else footer)
            text = data[last:end].decode(self._fmt.encoding, "replace")
            if footer is not None or any(map(looks_like_totals, Rows(text, dialect).cells[:1])):
                return last if last > start else 0
        return end

    def rest(self, read: Read, closing: bool) -> Iterator[Batch]:
        opening, self.opening = self.opening, False
        return self._read_rows(read, self._origin.after(self._line), self._layout, opening, closing)

    def in_rows(self, data: bytes) -> Iterator[Batch]:
        yield from self.rest(io.BytesIO(data).read, False)
        self._line += count_lines(data)

    def in_columns(self, pacer: Pacer) -> Callable[[bytes], Iterator[Batch]]:
        """What reads a chunk in columns. Arrow is imported here, so that no turn is charged."""
        if pacer.parser is None:
            pacer.parser = import_module(f"{__package__}.{self._fmt.kind}").parser(self._fmt)
        return partial(self._in_columns, pacer.parser)

    def _in_columns(self, parse: Any, data: bytes) -> Iterator[Batch]:
        from .mending import mended

        def read_odd(read: Read, origin: Origin) -> Iterator[Batch]:
            return self._read_rows(read, origin, self._layout, False, False)

        chunk = Chunk(data, self._origin, self._line)
        if found := mended(self._fmt, chunk, partial(parse, self._layout), read_odd):
            batch, lines = found
            self._line += lines
            yield batch
        else:
            yield from self.in_rows(data)
