"""A stream of bytes cut into segments of whole records, without parsing the records."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from exprser.errors import Span

from .batch import Origin
from .csv.boundaries import endless_quote, last_line_end, last_row_end, last_rows_start
from .spec import InputFormat
from .text import BLOCK, LINE_LIMIT, Read, blocks, count_lines

if TYPE_CHECKING:
    from .csv.layout import Layout

_BYTEWISE = ("utf-8", "ascii", "iso8859-", "cp125", "cp437", "cp85", "mac-roman", "koi8-")
"""Encodings in which a byte under 128 always stands for that ASCII character."""
_HEAD = 4096
_LINE_END = re.compile(rb"\r\n?|\n")


class Segment(NamedTuple):
    data: Iterable[bytes]
    line: int | None
    """How many lines, or records of a records file, come before it; None if not counted."""
    layout: Layout | None


def can_cut(fmt: InputFormat) -> bool:
    bytewise = codecs.lookup(fmt.encoding).name.startswith(_BYTEWISE)
    return bytewise and fmt.kind not in ("files", "json", "parquet")


def read_layout(fmt: InputFormat, read: Read, name: str) -> tuple[Layout | None, bytes]:
    """A CSV file's layout (None if it has no rows), and the bytes that it took to find it."""
    from .csv.header import find_layout

    taken: list[bytes] = []

    def read_little(size: int) -> bytes:
        taken.append(read(min(size, _HEAD << len(taken))))
        return taken[-1]

    layout, _ = find_layout(fmt, blocks(fmt, read_little, Origin(name), True), name)
    return layout, b"".join(taken)


def segments(
    fmt: InputFormat, read: Read, name: str, size: int, numbered: bool
) -> Iterator[Segment]:
    """Segments of about `size` bytes, each to be read before the next is taken.

    `read` must give all that it is asked for, until its end.
    """
    if fmt.kind == "records":
        yield from _record_segments(read, name, size)
        return
    layout, data = read_layout(fmt, read, name) if fmt.kind == "csv" else (None, b"")
    chunks = _chunks(fmt, layout, data, read, name, size, numbered)
    for (_, line), some in groupby(chunks, itemgetter(0, 1)):
        yield Segment(map(itemgetter(2), some), line, layout)


def line_cuts(file: BinaryIO, size: int, step: int) -> Iterator[int]:
    """Where to end each range of about `step` bytes of a file of lines. It reads only near them."""
    position = step
    while position < size:
        file.seek(position)
        data = file.read(_HEAD)
        if end := last_line_end(data, 0, len(data) - data.endswith(b"\r")):
            if position + end < size:
                yield position + end
            position += end + step
        else:
            position += _HEAD - 1
    yield size


def _chunks(
    fmt: InputFormat,
    layout: Layout | None,
    data: bytes,
    read: Read,
    name: str,
    size: int,
    numbered: bool,
) -> Iterator[tuple[int, int | None, bytes]]:
    """The bytes in chunks, each with the number and the first line of its segment."""
    start = preamble_size(layout, data)
    first: int | None = 0
    number = lines = filled = 0
    overlong = False  # The reader drops this line, so no quote in it counts.
    while more := read(
        max(min(size - filled - len(data), BLOCK), min(size, _HEAD), len(data) // 4)
    ):
        data += more
        stop = len(data) - data.endswith(b"\r")  # It may be half of a CRLF.
        if overlong:
            found = _LINE_END.search(data, 0, stop)
            end = found.end() if found else 0
        elif layout:
            end = _cut_in_csv(fmt, layout, data, start, stop)
        else:
            end = last_line_end(data, 0, stop)
        if not end and not overlong and len(data) - start <= LINE_LIMIT:
            continue
        if layout and not (end or overlong) and last_line_end(data, start, stop):
            text = data[start : start + 200].decode(fmt.encoding, "replace")
            line = 0 if first is None else lines + count_lines(data[:start]) + 1
            raise endless_quote(Span(name, line, text=text))
        overlong = not end
        chunk, data, start = data[: end or stop], data[end or stop :], 0
        filled += len(chunk)
        yield number, first, chunk
        if numbered or (layout and not number):
            lines += count_lines(chunk)
        if filled + len(data) >= size and not overlong:
            number, first, filled = number + 1, lines if numbered else None, 0
    if data:
        yield number, first, data


def preamble_size(layout: Layout | None, data: bytes) -> int:
    """How many bytes come before a CSV file's first record. `data` holds them all."""
    ends = [
        found.end() for found in islice(_LINE_END.finditer(data), layout.lines if layout else 0)
    ]
    return ends[-1] if ends else len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)


def _cut_in_csv(fmt: InputFormat, layout: Layout, data: bytes, start: int, stop: int) -> int:
    """The last row end that leaves a possible footer whole for the last segment, or 0."""
    end = last_row_end(data, start, stop, layout.dialect)
    cut = last_rows_start(data, start, end, layout.dialect, 1 if fmt.footer is None else fmt.footer)
    return cut if cut > start else end * (len(data) > LINE_LIMIT)


def _record_segments(read: Read, name: str, size: int) -> Iterator[Segment]:
    from .records import MAGIC, ending, frame_count, frames

    unread = frames(read, name)
    before = 0
    for frame in unread:
        taken, filled = [frame], len(frame)
        while filled < size and (frame := next(unread, b"")):
            taken.append(frame)
            filled += len(frame)
        count = sum(map(frame_count, taken))
        yield Segment([MAGIC, *taken, ending(count)], before, None)
        before += count
