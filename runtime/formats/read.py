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
from .columns.pacer import paced_lines
from .compression import decompressed
from .parquet import RowGroups
from .spec import InputFormat
from .text import (
    BLOCK,
    BOM,
    Read,
    TextBlock,
    after,
    blocks,
    count_lines,
    decoded,
    read_lines,
    read_whole,
)
from .versions import Version, check_version

if TYPE_CHECKING:
    from .csv.layout import Layout
    from .parquet.reader import ReadAt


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
    closing: bool = True
    """It ends where the file does."""
    version: Version | None = None
    """What the file was when the job first opened it; None for a private copy."""
    row_groups: RowGroups | None = None
    """Which part of a Parquet file it is. Its bytes are the whole file's, for the footer."""


def read_split(
    fmt: InputFormat, pieces: Sequence[Sequence[Any]], fds: Sequence[int]
) -> Iterator[Batch]:
    """The records of a split, given a descriptor for each of its pieces, or one for all."""
    return in_turn(fmt, map(partial(_read_open_piece, fmt), starmap(Piece, pieces), cycle(fds)))


def _read_open_piece(fmt: InputFormat, piece: Piece, fd: int) -> Iterator[Batch]:
    if fmt.kind == "parquet" and not piece.compression:
        return _read_parquet(  # An uploaded file starts in the middle of a request's body.
            fmt, piece, lambda at, n: _read_at(fd, piece, piece.start + at, n), _size(fd, piece)
        )
    if fmt.pacer:
        fmt.pacer.expect(_size(fd, piece))
    return read_piece(fmt, piece, range_reader(fd, piece), partial(_lines_before, fd, piece))


def _read_parquet(fmt: InputFormat, piece: Piece, read_at: ReadAt, size: int) -> Iterator[Batch]:
    from .parquet.reader import read_parquet

    return read_parquet(fmt, read_at, size, RowGroups(*piece.row_groups or ()), piece.name)


def detached(fd: int, piece: Piece) -> tuple[Piece, int, Iterator[bytes]]:
    """A piece that `read_piece` can read with no file, the number of its bytes, and those bytes."""
    ranges, groups = [range(piece.start, piece.start + _size(fd, piece))], piece.row_groups
    if groups:
        from .parquet.reader import needed_ranges

        groups = RowGroups(*groups)
        ranges = needed_ranges(partial(_read_at, fd, piece), len(ranges[0]), groups, piece.name)
        groups = groups._replace(omitted=ranges[0].start)
    reads = (range_reader(fd, piece._replace(start=r.start, stop=r.stop)) for r in ranges)
    data = chain.from_iterable(iter(partial(read, BLOCK), b"") for read in reads)
    alone = piece._replace(start=0, stop=None, version=None, row_groups=groups)
    return alone, sum(map(len, ranges)), data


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
    if fmt.kind == "parquet":  # Its footer comes last, so it is held whole.
        data = b"".join(iter(partial(read, BLOCK), b""))
        return _read_parquet(fmt, piece, lambda at, size: data[at : at + size], len(data))
    return _read(fmt, read, origin, piece.relative, piece.layout, piece.line == 0, piece.closing)


def read_stream(
    fmt: InputFormat, read: Read, name: str = "<stdin>", *, opening: bool = True
) -> Iterator[Batch]:
    """The records of a stream, each batch as soon as `read` has given its bytes.

    `opening` says that the stream starts where its file does.
    """
    return read_piece(fmt, Piece(name, name, line=0 if opening else None), read)


def read_items(
    fmt: InputFormat,
    items: Iterable[Any],
    name: str = "<input>",
    size: int = 4096,
    *,
    first: int = 0,
) -> Iterator[Batch]:
    """The records of Python items, taken `size` at a time.

    For a text format an item is a line, with or without its line end. `first` items of the input
    come before these.
    """
    origin, unread, opening = Origin(name, first), iter(items), not first
    groups = iter(lambda: list(islice(unread, size)), [])
    if fmt.kind == "parquet":
        raise _wrong_item(fmt, items, "files", Span(name))
    if fmt.kind in ("records", "files"):
        return _read_values(fmt, groups, origin)
    texts = _texts(fmt, groups, origin, opening)
    if fmt.kind == "lines":
        batches = _read_values(fmt, map(_without_ends, texts), origin)
        return paced_lines(batches, fmt.pacer) if fmt.pacer else batches
    return _parse(fmt, map(_as_block, texts), origin, None, opening)


def _read(
    fmt: InputFormat,
    read: Read,
    origin: Origin,
    name: str,
    layout: Layout | None,
    opening: bool,
    closing: bool = True,
) -> Iterator[Batch]:
    if fmt.pacer:
        from .columns.chunks import read_chunks

        plain = fmt._replace(pacer=None)

        def read_rows(read: Read, origin: Origin, *place: Any) -> Iterator[Batch]:
            return _read(plain, read, origin, name, *place)

        yield from read_chunks(plain, fmt.pacer, read_rows, read, origin, layout, opening, closing)
    elif fmt.kind == "records":
        from .records import ARROW_MARK, read_records

        read = after(first := read(1), read)
        if first == ARROW_MARK:
            from .tables import read_arrow

            yield from read_arrow(fmt.fields, b"".join(iter(partial(read, BLOCK), b"")), origin)
        else:
            yield from read_records(read, origin)
    elif fmt.kind == "files":
        yield read_whole(fmt, read, origin, name)
    elif fmt.kind == "json":
        from .json_values import read_json

        yield from read_json(fmt, decoded(fmt, read, origin, opening), origin)
    else:
        yield from _parse(fmt, blocks(fmt, read, origin, opening), origin, layout, opening, closing)


def _parse(
    fmt: InputFormat,
    source: Iterator[TextBlock],
    origin: Origin,
    layout: Layout | None,
    opening: bool,
    closing: bool = True,
) -> Iterator[Batch]:
    if fmt.kind == "csv":
        from .csv.reader import read_csv

        return read_csv(fmt, source, origin, layout, opening, closing)
    if fmt.kind == "jsonl":
        from .jsonl import read_jsonl

        return read_jsonl(fmt, source, origin, opening, closing)
    if fmt.kind == "json":
        from .json_values import read_json

        return read_json(fmt, (block.text for block in source), origin)
    return read_lines(fmt, source, origin)


def range_reader(fd: int, piece: Piece) -> Read:
    """Reads by position, so that a descriptor can be shared and a task retried."""
    position, stop = piece.start, piece.stop

    def read(size: int) -> bytes:
        nonlocal position
        data = _read_at(fd, piece, position, size if stop is None else min(size, stop - position))
        position += len(data)
        return data

    return read


def _read_at(fd: int, piece: Piece, position: int, size: int) -> bytes:
    data = os.pread(fd, size, position)
    if piece.version:
        check_version(fd, Version(*piece.version), piece.name)
    return data


def _size(fd: int, piece: Piece) -> int:
    return (os.fstat(fd).st_size if piece.stop is None else piece.stop) - piece.start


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


def _as_block(lines: list[str]) -> TextBlock:
    return TextBlock(
        "".join([line if line.endswith(("\n", "\r")) else line + "\n" for line in lines])
    )


def _wrong_item(fmt: InputFormat, item: Any, wanted: str, span: Span) -> ExprserError:
    return ExprserError(
        "wrong-input-type",
        f"Job.{fmt.kind}() reads {wanted}, but got a value of type {type(item).__name__}",
        "use Job.records() for Python values, and Files(...) for paths",
        span,
    )
