"""Children that have finished a run, kept a short while for the next.

Starting one takes as long as a job over ten megabytes, and notebooks and loops run many jobs. An
idle child has dropped its last job's records and constants, but for small things in bounded caches,
such as patterns and headers. It ends by itself if no other job comes, and the next run collects it.
"""

from __future__ import annotations

import atexit
import os
from collections.abc import Hashable, Iterator
from contextlib import suppress
from time import monotonic

from ...job.settings import Request
from ...sandbox.child import Child, ready
from .orders import IDLE_SECONDS

_idle: list[tuple[Hashable, float, Child]] = []
"""It has no lock: the collector may end an abandoned stream, and so call `keep`, at any point."""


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
    for its_kind, since, child in _taken() if kind else ():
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
    _idle.append((kind, monotonic(), child))


def _taken() -> Iterator[tuple[Hashable, float, Child]]:
    """Newest first. `pop` gives each to one thread only."""
    with suppress(IndexError):
        while True:
            yield _idle.pop()


@atexit.register
def _end_all() -> None:
    for _, _, child in _taken():
        child.close()


def _disown_all() -> None:
    for _, _, child in _taken():
        child.disown()


os.register_at_fork(after_in_child=_disown_all)
