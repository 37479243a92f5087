"""A stream of bytes cut into segments of whole records, without parsing the records."""

from __future__ import annotations

import codecs
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from exprser.errors import Span

from .batch import Origin
from .csv.boundaries import ROW_LIMIT, endless_quote, last_line_end, last_row_end
from .spec import InputFormat
from .text import BLOCK, Read, blocks, count_lines

if TYPE_CHECKING:
    from .csv.header import Layout

_BYTEWISE = ("utf-8", "ascii", "iso8859-", "cp125", "cp437", "cp85", "mac-roman", "koi8-")
"""Encodings in which a byte under 128 always stands for that ASCII character."""
_HEAD = 4096


class Segment(NamedTuple):
    data: Iterable[bytes]
    line: int | None
    """How many lines, or records of a records file, come before it; None if not counted."""
    layout: Layout | None


def can_cut(fmt: InputFormat) -> bool:
    return fmt.kind != "files" and codecs.lookup(fmt.encoding).name.startswith(_BYTEWISE)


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
    """Whole records, each time with the number and the first line of their segment."""
    start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
    first: int | None = 0
    number = lines = filled = 0
    while more := read(max(min(size - filled - len(data), BLOCK), min(size, _HEAD), len(data))):
        data += more
        stop = len(data) - data.endswith(b"\r")  # It may be half of a CRLF.
        if layout:
            end = last_row_end(data, start, stop, layout.delimiter)
        else:
            end = last_line_end(data, 0, stop)
        if not end:
            if layout and len(data) > ROW_LIMIT and last_line_end(data, 0, stop):
                text = data[:200].decode(fmt.encoding, "replace")
                raise endless_quote(Span(name, 0 if first is None else lines + 1, text=text))
            continue
        chunk, data, start, filled = data[:end], data[end:], 0, filled + end
        yield number, first, chunk
        if numbered or (layout and not number):
            lines += count_lines(chunk)
        if filled + len(data) >= size:
            number, first, filled = number + 1, lines if numbered else None, 0
    if data:
        yield number, first, data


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
