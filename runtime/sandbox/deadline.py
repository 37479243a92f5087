"""The compute deadline, as a child's code sees it.

The clock is a kernel timer whose signal has no handler, so it ends the process even in the middle
of one C call. It restarts with every batch and stops while the child waits for input or output.
Outside a child, and in a child with no timeout, everything here does nothing.
"""

from __future__ import annotations

import io
import signal
from collections.abc import Callable
from typing import Any, BinaryIO, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_seconds = 0.0


def configure(seconds: float | None) -> None:
    global _seconds
    _seconds = seconds or 0.0


def tick() -> None:
    """Starts a new batch. Call it once for each block of work; it takes about a microsecond."""
    if _seconds:
        signal.setitimer(signal.ITIMER_REAL, _seconds)


def wait(action: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls `action`, which may block, with the clock stopped. Then a new batch starts."""
    if _seconds:
        signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        return action(*args, **kwargs)
    finally:
        tick()


class _UnclockedFile(io.FileIO):
    def readinto(self, buffer: Any) -> int | None:
        return wait(super().readinto, buffer)

    def readall(self) -> bytes:
        return wait(super().readall)

    def write(self, data: Any) -> int:
        return wait(super().write, data)


def reader(descriptor: int) -> BinaryIO:
    """A buffered file that owns `descriptor`, and whose waiting is off the clock."""
    return io.BufferedReader(_UnclockedFile(descriptor, "r"))


def writer(descriptor: int) -> BinaryIO:
    """A buffered file that owns `descriptor`, and whose waiting is off the clock."""
    return io.BufferedWriter(_UnclockedFile(descriptor, "w"))
