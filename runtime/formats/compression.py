"""Compressed files, known by their names. One that is cut short or corrupt is an error."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any, BinaryIO

from exprser.errors import ExprserError, Span

from .text import Read

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD, ".zstd": _ZSTD}
_TARBALLS = {".tgz": ".gz", ".tbz2": ".bz2", ".txz": ".xz", ".tzst": ".zst"}


def compression_of(path: str) -> str:
    """The suffix that names its compression, or "" for a plain file."""
    suffix = os.path.splitext(path)[1].lower()
    return suffix if suffix in _MODULES else _TARBALLS.get(suffix, "")


def archive_of(path: str) -> str:
    """The kind of archive, "tar" or "zip", if the name says that the file has members."""
    stem, suffix = os.path.splitext(path.lower())
    suffix = os.path.splitext(stem)[1] if suffix in _MODULES else suffix
    return "tar" if suffix in (".tar", *_TARBALLS) else "zip" * (suffix == ".zip")


def codec(suffix: str) -> ModuleType:
    return import_module(_MODULES[suffix])


def compressing(file: BinaryIO, suffix: str) -> AbstractContextManager[Any]:
    """A file that compresses into `file`, and leaves it open. Equal text gives equal bytes."""
    if suffix == ".gz":
        return codec(suffix).GzipFile("", "wb", 6, file, mtime=0)  # type: ignore[no-any-return]
    return codec(suffix).open(file, "wb") if suffix else nullcontext(file)


def decompressed(read: Read, suffix: str, name: str) -> Read:
    """Reads through every compressed stream of the file."""
    if not suffix:
        return read
    seen = 0
    failure: BaseException | None = None

    def read_raw(size: int) -> bytes:
        nonlocal seen, failure
        try:
            data = read(size)
        except Exception as error:
            failure = error
            raise
        seen += len(data)
        return data

    archive = codec(suffix).open(SimpleNamespace(read=read_raw))

    def read_archive(size: int) -> bytes:
        try:
            data: bytes = archive.read(size)
        except Exception as error:  # Each codec has error types of its own.
            if error is failure or isinstance(error, MemoryError):
                raise
            raise damaged_archive(
                name, "cut short" if type(error) is EOFError else f"corrupt: {error}"
            ) from None
        if not seen:  # gzip alone takes an empty file for an archive.
            raise damaged_archive(name, "cut short")
        return data

    return read_archive


def damaged_archive(name: str, state: str) -> ExprserError:
    return ExprserError(
        "bad-archive",
        f"the archive is {state}",
        "fetch or compress the file again; its name must end as its compression does",
        Span(name),
    )
