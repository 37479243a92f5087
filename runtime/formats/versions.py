"""Notices a file that is replaced, truncated or rewritten while a job reads it.

A job reads a file as it was when the job first opened it. Bytes that are appended later, as to a
live log, are not read and are no error.
"""

from __future__ import annotations

import os
import stat
from typing import Any, NamedTuple
from zlib import crc32

from exprser.errors import ExprserError, Span

from .text import Read

_SAMPLE = 4096


class Version(NamedTuple):
    size: int
    checksum: int
    """Of the file's first and last bytes. It tells an append from a rewrite."""
    inode: int = 0
    modified: int = 0
    """In nanoseconds. A copy on another machine is known by its size and checksum alone."""


def version_of(fd: int) -> Version:
    status = os.fstat(fd)
    return Version(status.st_size, _checksum(fd, status.st_size), status.st_ino, status.st_mtime_ns)


def check_version(fd: int, version: Version, name: str) -> None:
    """Raises `input-changed` unless the open file still starts with the bytes of `version`."""
    status = os.fstat(fd)
    if version.inode not in (0, status.st_ino):
        raise input_changed(name, "replaced")
    if status.st_size < version.size:
        raise input_changed(name, "truncated")
    if version.modified and status.st_size == version.size:
        rewritten = status.st_mtime_ns != version.modified
    else:
        rewritten = _checksum(fd, version.size) != version.checksum
    if rewritten:
        raise input_changed(name, "rewritten")


def watched(read: Read, stream: Any, name: str) -> Read:
    """`read`, which reads `stream`, with each read checked if the stream is a regular file."""
    try:
        status = os.fstat(fd := stream.fileno())
    except (AttributeError, OSError):
        return read
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        return read
    version = version_of(fd)

    def read_checked(size: int) -> bytes:
        data = read(size)
        check_version(fd, version, name)
        return data

    return read_checked


def input_changed(name: str, how: str) -> ExprserError:
    return ExprserError(
        "input-changed",
        f"the file was {how} while the job was reading it",
        "run the job on a copy, or once the file is complete",
        Span(name),
    )


def _checksum(fd: int, size: int) -> int:
    sample = min(size, _SAMPLE)
    return crc32(os.pread(fd, sample, 0) + os.pread(fd, sample, size - sample))
