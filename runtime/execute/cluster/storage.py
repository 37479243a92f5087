"""How the driver and the tasks reach files: on a shared disk, or through fsspec."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

from ...formats.text import BLOCK
from ...formats.versions import input_changed
from ...io.files import File, Files, reading
from ...io.listing import Listing, opener_of
from ...io.outputs import Remote
from ...io.storage import file_errors, is_url, replacing
from ...io.urls import file_system, is_web


class Storage:
    """Hadoop's engine adds the file systems that only Hadoop can reach."""

    def listing(self, source: Files) -> Listing:
        return Listing(source)

    def has_ranges(self, file: File) -> bool:
        """Whether a task can read a range of the file without reading all that comes before."""
        return bool(file.url) and not is_web(file.url)

    @contextmanager
    def openers(self, files: Sequence[File]) -> Iterator[list[Callable[[], BinaryIO]]]:
        """For each file, a function that opens it."""
        yield [partial(_open, file) for file in files]

    def lines(self, file: File, start: int, stop: int) -> Iterator[bytes]:
        """The bytes of the lines that begin at or after `start`, and before `stop`."""
        with reading(file.path), _open(file) as raw:
            position = max(start - 1, 0)
            raw.seek(position)
            skipping = start > 0
            while data := raw.read(BLOCK):
                first = data.find(b"\n") + 1 if skipping else 0
                end = data.find(b"\n", max(stop - 1 - position, 0)) + 1
                if first or not skipping:
                    skipping = False
                    yield data[first : end or None]
                position += len(data)
                if end or (skipping and position >= stop):
                    return
        if position < stop:
            raise input_changed(file.path, "truncated")

    def can_write(self, folder: str) -> bool:
        """Whether this machine sees the folder that the driver made, and may write there."""
        if not is_url(folder):
            return os.access(folder, os.W_OK | os.X_OK)
        return not is_private(folder)

    def put(self, root: str, names: Sequence[str], folder: str) -> None:
        """Copies files from the local `root` into `folder`, over those of an earlier attempt."""
        for name in names:
            local, target = f"{root}/{name}", f"{folder}/{name}"
            if is_url(target):
                remote = Remote(target, ())
                with remote.errors():
                    remote.put(local, remote.path)
            else:
                with file_errors(target), open(local, "rb") as source, replacing(target) as copy:
                    shutil.copyfileobj(source, copy)


def is_private(url: str) -> bool:
    """Whether only this process can see what is behind the URL."""
    return "memory://" in url


def _open(file: File) -> BinaryIO:
    if not file.url:
        return open(file.key, "rb")
    return opener_of(file_system(file.url)[0], file)()
