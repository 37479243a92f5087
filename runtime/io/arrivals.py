"""Pipes and iterators as live sources. Each is one partition, and cannot be read again."""

from __future__ import annotations

import select
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from queue import Empty, Full, Queue
from threading import Event, Thread
from time import monotonic
from typing import Any

from ..formats import InputFormat
from .portions import PORTION, Cutter, LiveSource, Portion

_ITEMS = 4096
_END = object()


class Pull:
    """Takes `size` items at a time, in the caller's thread, and waits for them."""

    may_wait = True

    def __init__(self, items: Iterable[Any], size: int = _ITEMS) -> None:
        self._unread, self._size = iter(items), size

    def is_ready(self) -> bool:
        return True

    def take(self) -> list[Any]:
        """No items means the end."""
        return list(islice(self._unread, self._size))

    def close(self) -> None:
        pass


class Prefetch(Pull):
    """A thread waits for the items, so that the run can commit and watch other inputs."""

    may_wait = False

    def __init__(self, items: Iterable[Any], size: int = _ITEMS) -> None:
        super().__init__(items, size)
        self._queue: Queue[Any] = Queue(size)
        self._closed, self._ended = Event(), False
        self._failure: BaseException | None = None
        Thread(target=self._fill, daemon=True).start()

    def is_ready(self) -> bool:
        return self._ended or not self._queue.empty()

    def take(self) -> list[Any]:
        items: list[Any] = []
        with suppress(Empty):
            while len(items) < self._size and not self._ended:
                item = self._queue.get_nowait()
                self._ended = item is _END
                items += () if self._ended else (item,)
        if self._failure and not items:
            raise self._failure
        return items

    def close(self) -> None:
        self._closed.set()

    def _fill(self) -> None:
        try:
            if not all(map(self._put, self._unread)):
                return
        except BaseException as error:
            self._failure = error
        self._put(_END)

    def _put(self, item: Any) -> bool:
        while not self._closed.is_set():
            with suppress(Full):
                self._queue.put(item, timeout=0.2)
                return True
        return False


class _Pipe(Pull):
    """The bytes that a descriptor has ready. A thread that waited on it would hold up the exit."""

    may_wait = False

    def __init__(self, stream: Any) -> None:
        self._stream, self._read = stream, getattr(stream, "read1", stream.read)

    def is_ready(self) -> bool:
        return bool(select.select([self._stream], [], [], 0)[0])

    def take(self) -> list[Any]:
        blocks, size = [], 0
        while size < PORTION and self.is_ready() and (block := self._read(1 << 20)):
            blocks.append(block)
            size += len(block)
        return blocks


def blocks_of(stream: Any) -> Pull:
    """The bytes of a binary stream, as they arrive."""
    with suppress(OSError, ValueError, TypeError):  # It has no descriptor to wait on.
        (pipe := _Pipe(stream)).is_ready()
        return pipe
    blocks: Iterator[bytes] = iter(partial(getattr(stream, "read1", stream.read), 1 << 18), b"")
    return Prefetch(blocks, PORTION >> 18)


class Arrivals(LiveSource):
    """`items` gives blocks of bytes if `binary`, and otherwise records or lines of text."""

    def __init__(self, fmt: InputFormat, items: Pull, name: str, binary: bool) -> None:
        self._fmt, self._items, self._name, self._binary = fmt, items, name, binary
        self._cutter, self._held = Cutter(fmt), b""
        self._count, self.may_wait = 0, items.may_wait
        self._quiet_since: float | None = None
        self._ended = False

    def read(self, progress: Mapping[int, float]) -> Portion | None:
        while not self._ended and self._items.is_ready():
            if portion := self._take():
                return portion
        return None

    def _take(self) -> Portion | None:
        items, self._quiet_since = self._items.take(), None
        self._ended = not items
        if not self._binary and self._fmt.kind == "csv" and {*map(type, items)} <= {str}:
            # A row may span lines, and only the first lines have the header.
            lines = (line if line.endswith("\n") else line + "\n" for line in items)
            items = [line.encode(self._fmt.encoding, "surrogateescape") for line in lines]
        elif not self._binary:
            self._count += len(items)
            return Portion(0, items, self._name, self._count - len(items)) if items else None
        data = b"".join([self._held, *items])
        portion = self._cutter.cut(0, data, self._name, self._ended)
        self._held = data[len(portion.data) :] if portion else data
        return portion

    def partitions(self) -> dict[int, float | None]:
        if self._ended:
            return {}
        self._quiet_since = None if self._items.is_ready() else self._quiet_since or monotonic()
        return {0: self._quiet_since}

    def close(self) -> None:
        self._items.close()
