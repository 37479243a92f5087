"""The compute deadline, as a child's code sees it.

The clock is a kernel timer whose signal has no handler, so it ends the process even in the middle
of one C call. It restarts with every batch and stops while the child waits for input or output.
Outside a child, and in a child with no timeout, everything here does nothing.
"""

from __future__ import annotations

import io
import signal
from collections.abc import Callable
from time import monotonic
from typing import Any, BinaryIO, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

PULSE = 1.0
"""The least time between two calls of `report_to`'s function, in seconds."""

_FOREVER = 1e8

_seconds = 0.0
_report: Callable[[], None] | None = None
_reported = 0.0


def configure(seconds: float | None) -> None:
    global _seconds
    _seconds = seconds or 0.0


def silence_limit(timeout: float | None) -> float:
    """How long a parent should bear with a reporting child that says nothing.

    It matters only if the child's timer has not fired: it was stopped, or has been taken over.
    """
    return timeout + 2 * PULSE if timeout else _FOREVER


def report_to(report: Callable[[], None]) -> None:
    """Has `tick` call `report` during long work, so that the parent can keep the deadline too."""
    global _report, _reported
    _report, _reported = report, monotonic()


def tick() -> None:
    """Starts a new batch. Call it once for each block of work; it takes about a microsecond."""
    global _reported
    if _report and monotonic() > _reported + PULSE:
        _reported = monotonic()
        _report()
    _restart(_seconds)


def _restart(seconds: float) -> None:
    if _seconds:
        signal.setitimer(signal.ITIMER_REAL, seconds)


def wait(action: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls `action`, which may block, with the clock stopped. Then a new batch starts."""
    _restart(0)
    try:
        return action(*args, **kwargs)
    finally:
        _restart(_seconds)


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
