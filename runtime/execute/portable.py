"""An input's task as plain data, for a machine that does not share this one's descriptors.

Tasks are cut exactly as the local engine cuts them, so whatever depends on the cuts comes out the
same.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, NamedTuple

from exprser.errors import ExprserError, Span

from ..formats import InputFormat, pack
from ..formats.read import Piece, detached
from ..formats.segments import can_cut
from ..formats.versions import Version
from ..io.splits import Split
from ..io.storage import storage_error
from .inputs import Items
from .schedule import Broadcast

_LARGEST = 256 << 20


class PortableSplit(NamedTuple):
    """Stands in for a `Split`."""

    pieces: list[tuple[Any, ...]]
    sources: list[str | bytes]
    """For each piece, the path of its file, or its own bytes."""
    size: int = 0

    @contextmanager
    def open(self) -> Iterator[list[int]]:
        with ExitStack() as files:
            try:
                opened = [files.enter_context(_file(source)) for source in self.sources]
            except OSError as error:
                raise storage_error(error) from None
            yield [file.fileno() for file in opened]

    def close(self) -> None:
        """There is nothing to free."""


def portable(task: Any, *, by_path: bool) -> Any:
    """Takes over `task`. With `by_path`, files that can be opened again are only named."""
    if isinstance(task, Broadcast):
        return task._replace(task=portable(task.task, by_path=by_path))
    if isinstance(task, Items):
        return task._replace(items=list(task.items))
    return _portable_split(task, by_path) if isinstance(task, Split) else task


def _portable_split(split: Split, by_path: bool) -> PortableSplit:
    found = PortableSplit([], [], split.size)
    with closing(split), split.open() as descriptors:
        for plain, source, fd in zip(split.pieces, split.sources, descriptors, strict=True):
            piece = Piece(*plain)
            if by_path and isinstance(source, str):
                found.sources.append(os.path.abspath(source))
                # Another machine may have its own copy of the file at that path.
                piece = piece._replace(version=piece.version and Version(*piece.version[:2]))
            else:
                piece, size, data = detached(fd, piece)
                _check_size(piece, size)
                found.sources.append(b"".join(data))
            found.pieces.append(pack(piece))
    return found


def is_linewise(fmt: InputFormat) -> bool:
    """Whether any program that cuts at LF, CRLF and CR keeps this format's records whole."""
    return fmt.kind in ("lines", "jsonl") and can_cut(fmt)


def _check_size(piece: Piece, size: int) -> None:
    if size > _LARGEST:
        raise ExprserError(
            "input-too-large",
            f"{size >> 20:,} MiB of this file cannot be cut, and one task can be sent"
            f" {_LARGEST >> 20} MiB",
            "decompress it, convert it to UTF-8, or divide it into smaller files",
            Span(piece.name),
        )


def _file(source: str | bytes) -> Any:
    if isinstance(source, str):
        return open(source, "rb")
    from tempfile import TemporaryFile

    file = TemporaryFile()  # noqa: SIM115 - the caller closes it
    file.write(source)
    file.flush()
    return file
