"""Warm children in a few milliseconds each, for a parent that needs many.

A template is a child that has imported everything and then only forks. Each fork starts from the
same clean memory and raises its own walls. Forks answer to the parent, not to the template, so
one that is running survives the template's death; the next fork starts a new template.
"""

from __future__ import annotations

import sys
import threading
from contextlib import suppress
from functools import partial

from exprser.errors import ExprserError
from exprser.policy import Policy

from .child import Child, ChildDied, spawn
from .launch import Process, kill_and_collect
from .limits import Limits

_ATTEMPTS = 4
_PATIENCE = 120
"""Seconds for a template to answer, which include importing the host functions."""
_PR_SET_CHILD_SUBREAPER = 36

_adopting = False


class Template:
    """Thread-safe."""

    def __init__(self, entry: str, policy: Policy, limits: Limits) -> None:
        self._spawn = partial(spawn, entry, policy, limits, confine=True, template=True)
        self._limits = limits
        self._lock = threading.Lock()
        self._process = self._spawn()
        self._closed = False

    def fork(self) -> Child:
        for _ in range(_ATTEMPTS - 1):
            try:
                return self._fork()
            except ChildDied:
                continue
        return self._fork()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._process.close()

    def _fork(self) -> Child:
        with self._lock:
            if self._closed:
                raise ExprserError("sandbox-closed", "the sandbox has been closed")
            if self._process.closed:
                self._process = self._spawn()
            process = self._process
            fork = Process(partial(_ask, process, None))
            return Child(fork, self._limits, partial(self._reap, process), lends=True)

    def _reap(self, process: Child, pid: int) -> int | None:
        with self._lock, suppress(ExprserError):
            if not process.closed:
                return _ask(process, pid, [])
        # An orphan that has not been adopted is left to die when its lifeline closes.
        return kill_and_collect(pid) if _adopting else None


def adopt_orphans() -> None:
    """Makes this process the parent of any fork whose template dies, where Linux can.

    It can then still tell why the fork ended, and leaves no zombie in a container with no init.
    This applies to all of the process's descendants, so it is for a daemon and not a library.
    """
    global _adopting
    if sys.platform == "linux":
        import ctypes

        _adopting = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def _ask(process: Child, pid: int | None, ends: list[int]) -> int:
    try:
        process.send(pid, ends)
        return int(process.receive(_PATIENCE))
    except BaseException:
        process.close()  # A late answer must not be taken for the next one.
        raise
