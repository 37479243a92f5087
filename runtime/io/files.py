"""The paths that a user gives as input, and one file that they lead to."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from exprser.errors import ExprserError

from ..formats.compression import compression_of, damaged_archive, decompressed
from ..formats.text import Read
from ..formats.versions import input_changed, watched
from .storage import is_url, storage_error
from .urls import has_changed, is_web, url_error


class Files:
    """Input on disk or behind URLs: `Files("logs/*.gz", "s3://bucket/2024/")`."""

    __slots__ = ("patterns",)

    def __init__(self, *paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> None:
        groups = ([path] if isinstance(path, str | os.PathLike) else path for path in paths)
        self.patterns: tuple[str, ...] = tuple(os.fspath(p) for group in groups for p in group)

    def __repr__(self) -> str:
        return f"Files({', '.join(map(repr, self.patterns))})"


class File(NamedTuple):
    path: str
    """As the user would write it."""
    relative: str
    """Its name under the folder, glob or archive that it was found in."""
    size: int | None
    """None for what can be read only once, such as a named pipe."""
    opener: Callable[[], BinaryIO] | None = None
    """Opens a file that is not on this machine's disks, or that is in an archive."""
    inode: int = 0
    """What a local file was when it was listed."""
    archive: str = ""
    """"tar" or "zip", if its members are to be read."""
    members: str = ""
    """A path or glob that chooses among the members."""
    is_member: bool = False
    url: str = ""
    """The URL that led to it, which may hold a password."""
    key: str = ""
    """Its path on that URL's file system. With these two, another machine can open it."""
    fields: tuple[tuple[str, str | int | None], ...] | None = None
    """The fields of its partition, once `Partitions` has seen all the input's files."""

    @property
    def is_plain(self) -> bool:
        """Whether a task can be handed it, to read by position."""
        return bool(self.size) and not self.opener and not self.archive

    def open(self) -> BinaryIO:
        with reading(self.path, self.is_member):
            if self.opener:
                return self.opener()
            raw = open(self.path, "rb")  # noqa: SIM115 - the caller closes it
            status = os.fstat(raw.fileno())
        if self.size and (status.st_ino != self.inode or status.st_size < self.size):
            raw.close()
            raise input_changed(self.path, "truncated or replaced")
        return raw

    def stored(self, raw: BinaryIO) -> Read:
        """Reads the bytes of the open file `raw`. Each read is full, until the end."""

        def read(size: int) -> bytes:
            with reading(self.path, self.is_member):
                return take(raw, size)

        if not self.opener:
            return watched(read, raw, self.path)
        is_in_blocks = self.url and not is_web(self.url) and hasattr(raw, "blocksize")
        return partial(self._read_unchanged, read, raw) if is_in_blocks else read

    def _read_unchanged(self, read: Read, raw: Any, size: int) -> bytes:
        """Each block of a remote file is a request of its own, which may get a newer version."""
        try:
            data = read(size)
        except ExprserError:  # A store that pins the version fails the read instead.
            self._check_unchanged(raw)
            raise
        if len(data) < size and (raw.size > raw.blocksize or raw.tell() != raw.size):
            self._check_unchanged(raw)
        return data

    def _check_unchanged(self, raw: Any) -> None:
        with reading(self.path):
            if has_changed(raw):
                raise input_changed(self.path, "replaced")

    def contents(self, raw: BinaryIO) -> Read:
        """As `stored`, but decompressed."""
        return decompressed(self.stored(raw), compression_of(self.path), self.path)


def take(stream: BinaryIO, size: int) -> bytes:
    """`stream.read(size)`, but Ctrl-C between two reads from a pipe is not left waiting."""
    read = getattr(stream, "read1", stream.read)
    parts = []
    while size and (part := read(size)):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


@contextmanager
def reading(path: str, in_archive: bool = False) -> Iterator[None]:
    """Turns a failure to read `path` into an error that names it."""
    try:
        yield
    except (ExprserError, MemoryError):
        raise
    except Exception as error:
        if in_archive:  # Each kind of archive has error types of its own.
            raise damaged_archive(path, f"unreadable: {error!s:.200}") from None
        if is_url(path):
            raise url_error(error, path) from None
        if isinstance(error, OSError):
            raise storage_error(error, error.filename or path) from None
        raise
