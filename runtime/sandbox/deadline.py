"""The compute deadline for one batch, as the code that runs a job sees it.

Two clocks keep it. The child's is a kernel timer whose signal has no handler, so it ends the
process even in the middle of one C call. The parent's is restarted by the child's frames, and
catches a child whose own timer has been stopped. Both pause while the child waits for input.
Outside a child, and in a child with no timeout, everything here does nothing.
"""

from __future__ import annotations

import math
import signal
from collections.abc import Callable
from time import monotonic
from typing import ParamSpec, TypeVar

from . import frames

P = ParamSpec("P")
T = TypeVar("T")

_BEAT_SECONDS = 0.1
"""The least time between two BEAT frames."""
_GRACE_SECONDS = 0.3
"""The child's own timer should fire first."""

_seconds = 0.0
_send: Callable[[int], object] = lambda kind: None  # noqa: E731
_next_beat = 0.0


def configure(seconds: float | None, send: Callable[[int], object]) -> None:
    """Starts a child's first batch. `send` gives the parent an empty frame of some kind."""
    global _seconds, _send, _next_beat
    _seconds, _send, _next_beat = seconds or 0.0, send, monotonic() + _BEAT_SECONDS
    tick()


def silence_limit(timeout: float | None) -> float:
    """How long a parent lets a working child go without a frame."""
    return timeout + _BEAT_SECONDS + _GRACE_SECONDS if timeout else math.inf


def tick() -> None:
    """Starts a new batch. Call it once for each block of work; it takes about a microsecond."""
    global _next_beat
    if _seconds:
        if monotonic() >= _next_beat:
            _next_beat = monotonic() + _BEAT_SECONDS
            _stop()  # A parent that is not reading makes the send block.
            _send(frames.BEAT)
        signal.setitimer(signal.ITIMER_REAL, _seconds)


def wait(action: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Calls `action`, which waits for input, with both clocks paused. Then a new batch starts."""
    global _next_beat
    if _seconds:
        _stop()
        _send(frames.WAITING)
        _next_beat = 0
    return wait_for_parent(action, *args, **kwargs)


def wait_for_parent(action: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`wait` for an exchange with the parent, which restarts its own clock on every frame."""
    _stop()
    try:
        return action(*args, **kwargs)
    finally:
        tick()


def _stop() -> None:
    if _seconds:
        signal.setitimer(signal.ITIMER_REAL, 0)
