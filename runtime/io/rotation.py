"""The files that log rotation leaves beside a log, such as app.log.1 and app.log-20300131.gz."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryFile

from ..formats.compression import compression_of, decompressed

_SUFFIX = re.compile(r"[._-](\d[\d._-]*)(?:\.(?:gz|bz2|xz|zstd?))?")
_COMPARED = 1024
_SHORTEST_DATE = len("300131")


def beside(path: str, prefix: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """The path and status of each file in the folder of `path` whose name starts with `prefix`."""
    with suppress(FileNotFoundError), os.scandir(os.path.dirname(path) or ".") as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.name.startswith(prefix) and entry.is_file():
                    yield os.path.join(os.path.dirname(path), entry.name), entry.stat()


def is_rotation_of(log: str, path: str) -> bool:
    """Whether `path` is `log` with a number or a date added, compressed or not."""
    return _age_key(log, path) is not None


def rotations(log: str) -> list[tuple[str, os.stat_result]]:
    """The rotated files of a log, oldest first. One that is being compressed is listed once."""
    found: dict[tuple[int, str], tuple[str, os.stat_result]] = {}
    for path, status in sorted(beside(log, os.path.basename(log))):
        if key := _age_key(log, path):
            found.setdefault(key, (path, status))
    return [found[key] for key in sorted(found)]


def _age_key(log: str, path: str) -> tuple[int, str] | None:
    """Sorts the oldest first: the highest number, or the earliest date."""
    if not path.startswith(log) or not (match := _SUFFIX.fullmatch(path, len(log))):
        return None
    label = match[1]
    return (-int(label), "") if label.isdigit() and len(label) < _SHORTEST_DATE else (0, label)


def first_bytes(path: str, size: int) -> bytes:
    """The start of a file's text, whether or not the file is compressed."""
    with open(path, "rb") as file:
        return decompressed(file.read, compression_of(path), path)(size)


def decompressed_copy(fd: int, path: str) -> int:
    """A descriptor of a nameless file with the text of the compressed `fd`, which is closed."""
    with open(fd, "rb") as file, TemporaryFile() as copy:
        read = decompressed(file.read, compression_of(path), path)
        while block := read(1 << 20):
            copy.write(block)
        return os.dup(copy.fileno())


def may_be_copy(log: str, path: str) -> bool:
    """Whether `path` is the copy that is being made of a log before the log is truncated.

    Such a copy is named after the log, as app.log.1 and app.log-20300131 are after app.log.
    """
    if path == log or not path.startswith(log):
        return False
    with suppress(OSError), open(path, "rb") as copy, open(log, "rb") as original:
        return original.read(_COMPARED).startswith(copy.read(_COMPARED))
    return False
