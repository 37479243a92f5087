"""The three ways into the readers: a split's descriptors, a stream of bytes, and Python items.

Nothing here opens a file, so all of it runs confined.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, cycle, islice, starmap
from typing import TYPE_CHECKING, Any, NamedTuple

from exprser.errors import ExprserError, Span

from .batch import Batch, Origin, item_places, joined_batch, line_places
from .compression import decompressed
from .spec import InputFormat
from .text import BLOCK, BOM, Block, Read, blocks, count_lines, read_lines, read_whole

if TYPE_CHECKING:
    from .csv.header import Layout


class Piece(NamedTuple):
    """Whole records of one file."""

    name: str
    relative: str
    start: int = 0
    stop: int | None = None
    """None for the end of the file."""
    line: int | None = 0
    """How many lines of the file come before it; None if they have not been counted."""
    compression: str = ""
    layout: Layout | None = None


def read_split(
    fmt: InputFormat, pieces: Sequence[Sequence[Any]], fds: Sequence[int]
) -> Iterator[Batch]:
    """The records of a split, given a descriptor for each of its pieces, or one for all."""
    opened = zip(starmap(Piece, pieces), cycle(fds))
    readers = (
        read_piece(fmt, piece, range_reader(fd, piece), partial(_lines_before, fd, piece))
        for piece, fd in opened
    )
    return in_turn(fmt, readers)


def in_turn(fmt: InputFormat, readers: Iterable[Iterator[Batch]]) -> Iterator[Batch]:
    """The batches of a split's pieces. Whole files that are small share one."""
    batches = chain.from_iterable(readers)
    if fmt.kind != "files":
        yield from batches
        return
    held: list[Batch] = []
    size = 0
    try:
        for batch in batches:
            held.append(batch)
            size += sum(len(text) for _, text in batch.records)
            if size > BLOCK:
                yield joined_batch(held)
                held, size = [], 0
    except ExprserError:
        yield joined_batch(held)  # An earlier file may have a bad record, which comes first.
        raise
    yield joined_batch(held)


def read_piece(
    fmt: InputFormat, piece: Piece, read: Read, lines_before: Callable[[], int] | int = 0
) -> Iterator[Batch]:
    """The records of a piece whose bytes `read` gives. `lines_before` stands in for its `line`."""
    origin = Origin(piece.name, lines_before if piece.line is None else piece.line)
    read = decompressed(read, piece.compression, piece.name)
    return _read(fmt, read, origin, piece.relative, piece.layout, piece.line == 0)


def read_stream(
    fmt: InputFormat,
    read: Read,
    name: str = "<stdin>",
    *,
    layout: Layout | None = None,
    opening: bool = True,
) -> Iterator[Batch]:
    """The records of a stream, each batch as soon as `read` has given its bytes.

    For part of a CSV file, pass the file's `layout`, and `opening=False` unless the part is first.
    """
    return _read(fmt, read, Origin(name), name, layout, opening)


def read_items(
    fmt: InputFormat,
    items: Iterable[Any],
    name: str = "<input>",
    size: int = 4096,
    *,
    first: int = 0,
    layout: Layout | None = None,
    opening: bool = True,
) -> Iterator[Batch]:
    """The records of Python items, taken `size` at a time.

    For a text format an item is a line, with or without its line end. `first` items of the input
    come before these. `layout` and `opening` are as for `read_stream`.
    """
    origin, unread, opening = Origin(name, first), iter(items), opening and not first
    groups = iter(lambda: list(islice(unread, size)), [])
    if fmt.kind in ("records", "files"):
        return _read_values(fmt, groups, origin)
    texts = _texts(fmt, groups, origin, opening)
    if fmt.kind == "lines":
        return _read_values(fmt, map(_without_ends, texts), origin)
    return _parse(fmt, map(_as_block, texts), origin, layout, opening)


def _read(
    fmt: InputFormat, read: Read, origin: Origin, name: str, layout: Layout | None, opening: bool
) -> Iterator[Batch]:
    if fmt.kind == "records":
        from .records import read_records

        yield from read_records(read, origin)
    elif fmt.kind == "files":
        yield read_whole(fmt, read, origin, name)
    else:
        yield from _parse(fmt, blocks(fmt, read, origin, opening), origin, layout, opening)


def _parse(
    fmt: InputFormat, source: Iterator[Block], origin: Origin, layout: Layout | None, opening: bool
) -> Iterator[Batch]:
    if fmt.kind == "csv":
        from .csv.reader import read_csv

        return read_csv(fmt, source, origin, layout, opening)
    if fmt.kind == "jsonl":
        from .jsonl import read_jsonl

        return read_jsonl(fmt, source, origin)
    return read_lines(fmt, source, origin)


def range_reader(fd: int, piece: Piece) -> Read:
    """Reads by position, so that a descriptor can be shared and a task retried."""
    position, stop = piece.start, piece.stop

    def read(size: int) -> bytes:
        nonlocal position
        data = os.pread(fd, size if stop is None else min(size, stop - position), position)
        position += len(data)
        if size and not data and stop is not None and position < stop:
            raise ExprserError(
                "input-changed",
                "the file became shorter while it was being read",
                "run the job on a copy, or once the file is complete",
                Span(piece.name),
            )
        return data

    return read


def _lines_before(fd: int, piece: Piece) -> int:
    read = range_reader(fd, piece._replace(start=0, stop=piece.start))
    count, last = 0, b""
    while data := read(4 * BLOCK):
        count += count_lines(data) - (last + data[:1] == b"\r\n")
        last = data[-1:]
    return count


def _read_values(fmt: InputFormat, groups: Iterable[list[Any]], origin: Origin) -> Iterator[Batch]:
    first = 0
    for group in groups:
        for at, item in enumerate(group if fmt.kind == "files" else ()):
            if type(item) is not tuple or [*map(type, item)] != [str, str]:
                raise _wrong_item(fmt, item, "(name, text) pairs", origin.span(first + at))
        place = (
            line_places(origin, first, group) if fmt.kind == "lines" else item_places(origin, first)
        )
        yield Batch(group, place)
        first += len(group)


def _texts(
    fmt: InputFormat, groups: Iterable[list[Any]], origin: Origin, opening: bool
) -> Iterator[list[str]]:
    """`groups`, once every item is exactly a `str`, as the format's shape promises."""
    first = 0
    for group in groups:
        if set(map(type, group)) != {str}:
            for at, item in enumerate(group):
                if not isinstance(item, str):
                    raise _wrong_item(fmt, item, "lines of text", origin.span(first + at))
            group = list(map(str.__str__, group))
        if opening and not first:
            group[0] = group[0].removeprefix(BOM)
        yield group
        first += len(group)


def _without_ends(lines: list[str]) -> list[str]:
    return [line.removesuffix("\n").removesuffix("\r") for line in lines]


def _as_block(lines: list[str]) -> Block:
    return Block("".join([line if line.endswith(("\n", "\r")) else line + "\n" for line in lines]))


def _wrong_item(fmt: InputFormat, item: Any, wanted: str, span: Span) -> ExprserError:
    return ExprserError(
        "wrong-input-type",
        f"Job.{fmt.kind}() reads {wanted}, but got a value of type {type(item).__name__}",
        "use Job.records() for Python values, and Files(...) for paths",
        span,
    )
