"""The child's end of the channel. Time spent in it is off the deadline's clock."""

from __future__ import annotations

import errno
import os
import select
import socket
from collections.abc import Iterator
from typing import Any

from exprser.errors import ExprserError

from .. import deadline, frames, messages
from ..limits import Limits


class Link:
    """What a child's entry function is given. The child ends when that function returns.

    def serve(link):
        for message, descriptors in link:
            try:
                link.send(answer(message))
            except Exception as error:
                link.fail(error)
    """

    def __init__(self, channel: socket.socket, limits: Limits) -> None:
        self.limits = limits
        self._channel = channel

    def start(self, layers: list[str]) -> None:
        """Tells the parent that the child is ready, and starts the deadline's clock."""
        self._write(frames.STARTED, [os.getpid(), layers])
        deadline.configure(self.limits.timeout, self._write)

    def receive(self) -> tuple[Any, list[int]]:
        """The next message, and descriptors that the caller must close. EOFError at the end."""
        return deadline.wait_for_parent(frames.read_request, self._channel)

    def hears_within(self, seconds: float) -> bool:
        """Waits for the parent to speak, or to go."""
        return bool(deadline.wait_for_parent(select.select, [self._channel], [], [], seconds)[0])

    def __iter__(self) -> Iterator[tuple[Any, list[int]]]:
        try:
            while True:
                yield self.receive()
        except EOFError:
            return

    def send(self, message: Any) -> None:
        """Plain msgpack data with text keys. Tuples arrive as lists; put bulk data in bytes."""
        self._send(frames.MESSAGE, message)

    def fail(self, error: BaseException) -> None:
        """Makes the parent's `receive` raise `error`, or the `ExprserError` that describes it."""
        error.__traceback__ = None  # The traceback may hold the memory that ran out.
        self._send(frames.ERROR, messages.error_data(self.describe(error)))

    def describe(self, error: BaseException) -> ExprserError:
        if isinstance(error, ExprserError):
            return error
        if isinstance(error, MemoryError):
            return self.limits.out_of_memory()
        if isinstance(error, OSError) and error.errno == errno.EFBIG and self.limits.spill:
            return self.limits.out_of_spill()
        return ExprserError(
            "child-failed", f"a child process failed: {type(error).__name__}: {error}"
        )

    def _send(self, kind: int, message: Any) -> None:
        deadline.wait_for_parent(self._write, kind, message)

    def _write(self, kind: int, message: Any = None) -> None:
        self._channel.sendall(frames.pack(kind, message))
