"""Files, cut into tasks without being read, so that their bytes do not pass through the driver.

A plain file on a shared disk is cut as the local engine cuts it. Any other file is read by one
task, whole, unless it is a file of lines that can be read by position: that is cut into ranges.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile, gettempdir
from typing import NamedTuple

from ...formats import InputFormat
from ...formats.compression import compression_of
from ...formats.read import Piece
from ...io.files import File
from ...io.listing import Listing
from ...io.partitions import Partitions
from ...io.splits import MAX_PIECES, Input, Part, Split
from ...io.storage import file_errors
from ..portable import is_linewise
from .storage import Storage, is_private

_SLACK = 1.1
"""A file's last range may be this many times the size of the others. Hadoop cuts by that rule."""
_FEW_BYTES = 8 << 20


class FileSplit(NamedTuple):
    """Whole files, or one file's lines that begin from byte `start` up to `stop`."""

    files: list[File]
    size: int
    start: int = 0
    stop: int | None = None


def is_for_tasks(fmt: InputFormat, files: list[File], shared_disk: bool) -> bool:
    """Whether tasks can open all the files, and cutting them here would mean copying some."""
    local = [file for file in files if not file.url]
    if any(is_private(file.url) for file in files) or (local and not shared_disk):
        return False
    if not all(os.path.isfile(file.path) for file in local):
        return False
    packed = (f for f in local if f.archive or compression_of(f.path) or fmt.kind == "records")
    return len(local) < len(files) or sum(file.size or 0 for file in packed) > _FEW_BYTES


def file_splits(
    fmt: InputFormat, files: list[File], storage: Storage, size: int, numbered: bool
) -> Iterator[FileSplit]:
    """Splits of about `size` bytes. `numbered` keeps files whole, for true line numbers."""
    partitions = Partitions(files if fmt.kind == "parquet" else (), fmt.fields)
    held = FileSplit([], 0)
    for listed in files:
        file = listed._replace(
            opener=None,
            key=listed.key or os.path.abspath(listed.path),
            fields=partitions.of(listed),
        )
        length, plain = file.size or 0, not (file.archive or compression_of(file.path))
        cut = length / size > _SLACK and plain and is_linewise(fmt) and not numbered
        if held.files and (held.size + length > size or len(held.files) == MAX_PIECES):
            yield held
            held = FileSplit([], 0)
        if not (cut and storage.has_ranges(file)):
            held = FileSplit([*held.files, file], held.size + length)
            continue
        start = 0
        while (length - start) / size > _SLACK:
            yield FileSplit([file], size, start, start + size)
            start += size
        yield FileSplit([file], length - start, start, length)
    if held.files:
        yield held


def opened(
    fmt: InputFormat, split: FileSplit, storage: Storage, listing: Listing
) -> Iterator[Split]:
    """On a node: the split's bytes, copied a stretch at a time. `listing` notes what is skipped."""
    if split.stop is not None:
        yield _range(split.files[0], split.start, split.stop, storage)
        return
    with storage.openers(split.files) as openers:
        pairs = zip(split.files, openers, strict=True)
        listing.files = [file._replace(opener=opener) for file, opener in pairs]
        yield from Input(fmt, listing, numbered=True).splits()


def _range(file: File, start: int, stop: int, storage: Storage) -> Split:
    with file_errors(gettempdir()), ExitStack() as unowned:
        copy = unowned.enter_context(TemporaryFile())
        copy.writelines(storage.lines(file, start, stop))
        copy.flush()
        unowned.pop_all()
    name = f"{file.path}, from byte {start}" if start else file.path
    piece = Piece(name, file.relative, line=None if start else 0, closing=stop == file.size)
    return Split([Part(piece, copy, stop - start, stop - start)])
