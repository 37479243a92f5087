"""Children that have finished a run, kept a short while for the next.

Starting one takes as long as a job over ten megabytes, and notebooks and loops run many jobs. An
idle child holds nothing of its last job, and ends by itself if no other comes.
"""

from __future__ import annotations

import atexit
import os
from _thread import allocate_lock
from collections.abc import Hashable
from time import monotonic

from ...sandbox.child import Child, ready
from ...settings import Request
from .orders import IDLE_SECONDS

_idle: list[tuple[Hashable, float, Child]] = []
_lock = allocate_lock()


def _kind(request: Request) -> Hashable | None:
    """What a child was set up with. None if a run's children must be its own.

    Someone else's payload never shares a process, and a host function may keep state.
    """
    if request.settings.isolate or not request.trusted or request.policy.host_functions:
        return None
    return request.policy, request.settings.timeout


def take(request: Request) -> Child | None:
    """An idle child that suits the request. Those that do not suit it are ended."""
    kind = _kind(request)
    with _lock:
        while kind and _idle:
            its_kind, since, child = _idle.pop()
            fresh = monotonic() - since < 0.9 * IDLE_SECONDS
            if its_kind == kind and fresh and not ready([child], 0):
                return child
            child.close()
    return None


def keep(request: Request, child: Child) -> None:
    """Takes over a child that has no task."""
    if not (kind := _kind(request)):
        child.close()
        return
    child.send(None)
    with _lock:
        _idle.append((kind, monotonic(), child))


@atexit.register
def _end_all() -> None:
    while _idle:
        _idle.pop()[2].close()


def _disown_all() -> None:
    global _lock
    _lock = allocate_lock()
    while _idle:
        _idle.pop()[2].disown()


os.register_at_fork(after_in_child=_disown_all)
