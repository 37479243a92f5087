"""An input, cut into tasks. Files become splits; this file has the other kinds."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import closing
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NamedTuple

from exprser.errors import ExprserError

from .. import formats
from ..formats import InputFormat
from ..io.files import Files
from ..io.frames import is_frame, table_in, table_splits
from ..io.splits import Input

if TYPE_CHECKING:
    from ..formats import Batch
    from ..io.splits import Split

_BATCH = 4096
_FEWEST_ITEMS, _SLICES = 1 << 16, 8
_ANY_BUFFER = 16 << 20
_SMALL = 1 << 20
"""Bytes that take less time to process than a child takes to start."""
_LARGE_TABLE = 16 << 20
"""The same for a frame, for which a child must also import Arrow."""


class Items(NamedTuple):
    """Python values, or lines of text."""

    items: Iterable[Any]
    name: str
    batch: int = _BATCH
    first: int = 0
    """How many of the input's items come before these."""


class Live(NamedTuple):
    """A binary stream, read by one task as it arrives."""

    stream: Any
    name: str

    def head(self) -> bytes:
        """The first block, which takes with it all that the stream had buffered."""
        return getattr(self.stream, "read1", self.stream.read)(_ANY_BUFFER)  # type: ignore[no-any-return]


class Feed(NamedTuple):
    tasks: Iterable[Any]
    is_large: Callable[[], bool] = lambda: False
    """Whether children would pay. To tell, a stream is read a little way."""
    in_memory: bool = False
    size: int | None = None
    paths: Sequence[str] = ()
    eager: bool = False
    """It is read as it arrives."""
    notes: Callable[[], list[str]] = list
    """What was skipped in listing it. An archive is listed only when its turn comes."""
    held: Sequence[Any] = ()
    """Its records, if they are many and the caller holds them all in memory."""


def feed(
    fmt: InputFormat,
    source: Any,
    name: str,
    *,
    eager: bool,
    numbered: bool,
    parts: int | None = None,
    bundles: bool = False,
) -> Feed:
    """The tasks of one input. If `eager`, results are wanted while it is still arriving."""
    source = unwrapped(source)
    shown = None if is_frame(source) else getattr(source, "name", None)
    shown = shown if isinstance(shown, str) else f"<{name}>"
    if is_frame(source):
        if fmt.kind != "records":
            message = f"Job.{fmt.kind}() cannot read a data frame"
            raise ExprserError("wrong-input-type", message, "read its rows with Job.records()")
        source = table_in(source, fmt.fields, shown)
        if not isinstance(source, list):
            size = source.nbytes
            return Feed(table_splits(source, shown), lambda: size > _LARGE_TABLE, size=size or None)
    if fmt.kind != "records" and _names_files(source):
        raise ExprserError(
            "wrong-input-type",
            f"a list of strings is read as lines, but these name files, such as {source[0]!r:.80}",
            "to read the files, pass Files(paths); to read the names, start with Job.records()",
        )
    eager = eager and is_arriving(source)
    if isinstance(source, Files) or is_binary(source):
        if eager:
            return Feed([Live(source, shown)], eager=True)
        found = Input(fmt, source, numbered=numbered, parts=parts, bundles=bundles)
        splits, notes = found.splits(), found.listing.notes
        if found.size:
            large = found.weight > _SMALL
            return Feed(splits, lambda: large, False, found.size, found.paths, notes=notes)
        head: list[Split] = []

        def has_several() -> bool:
            head.extend(islice(splits, 2))
            return len(head) > 1

        return Feed(chain(head, splits), has_several, paths=found.paths, notes=notes)
    if not isinstance(source, list | tuple | range) or fmt.kind in ("csv", "json", "parquet"):
        return Feed([Items(source, shown, 1 if eager else _BATCH)], in_memory=True, eager=eager)
    step = max(_FEWEST_ITEMS, -(-len(source) // _SLICES))
    starts = range(0, len(source), step)
    slices = (Items(source[start : start + step], shown, _BATCH, start) for start in starts)
    held = () if isinstance(source, range) or len(starts) < 2 else source
    return Feed(slices, lambda: len(starts) > 1, in_memory=True, held=held)


def _names_files(source: object) -> bool:
    """Whether `source` is a list such as `glob.glob` gives."""
    items = source if isinstance(source, list | tuple) else ()
    return bool(items) and all(isinstance(item, str) and os.path.isfile(item) for item in items)


def read_task(fmt: InputFormat, task: Items | Live | Split) -> Iterator[Batch]:
    if isinstance(task, Items):
        yield from formats.read_items(fmt, task.items, task.name, task.batch, first=task.first)
    elif isinstance(task, Live):
        read = getattr(task.stream, "read1", None) or task.stream.read
        yield from formats.read_stream(fmt, read, task.name)
    else:
        with closing(task), task.open() as descriptors:
            yield from formats.read_split(fmt, task.pieces, descriptors)


def is_stream(source: object) -> bool:
    return hasattr(source, "read")


def is_binary(source: Any) -> bool:
    if isinstance(source, io.RawIOBase | io.BufferedIOBase | io.TextIOBase):
        return not isinstance(source, io.TextIOBase)
    return is_stream(source) and isinstance(source.read(0), bytes)


def is_arriving(source: object) -> bool:
    """Whether it is a pipe or an iterator, whose end may be far off."""
    is_seekable = isinstance(source, io.IOBase) and source.seekable()
    return not (is_seekable or isinstance(source, Files | Sized) or is_frame(source))


def unwrapped(source: Any) -> Any:
    """Standard input as bytes, which are read by the block, unless some has been read as text."""
    if source is not sys.stdin or not isinstance(source, io.TextIOWrapper):
        return source
    try:
        source.reconfigure(encoding=source.encoding, errors=source.errors)
    except io.UnsupportedOperation:  # It refuses exactly when it holds text that it has read.
        return source
    return source.buffer
