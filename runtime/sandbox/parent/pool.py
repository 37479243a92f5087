"""The pool of children: it starts them, refuses those that lack confinement, and keeps idle ones.

An idle child is kept under a key, and is only given to a caller with the same key. Where the key
is a payload, that payload's constants never share a process with another's. Shipped code cannot
keep anything between calls, but a host function can, so a child that ran one gets no key.
"""

from __future__ import annotations

import logging
import os
import socket
import sys
import threading
import weakref
from collections.abc import Hashable
from contextlib import suppress
from functools import cache
from time import monotonic
from typing import NamedTuple

from exprser.errors import ExprserError

from ..setup import SECCOMP, Setup
from .forkserver import ForkServer
from .process import Child, ChildDied

_ATTEMPTS = 4


class _Idle(NamedTuple):
    key: Hashable
    child: Child
    since: float
    busy: float
    """The seconds for which the child has been in use so far."""


class Pool:
    """Thread-safe, and safe to go on using in a fork, which gets children of its own."""

    def __init__(self, setup: Setup, size: int) -> None:
        # The CPU limit is for a child's whole life. A child gets a tenth more than one request may
        # use, and retires when it has been busy for that tenth.
        self._retire_after = float("inf")
        if cpu := setup.limits.cpu:
            self._retire_after = spare = cpu // 10 or 1
            setup = setup._replace(limits=setup.limits._replace(cpu=cpu + spare))
        self.setup, self._size = setup, size
        self._idle: list[_Idle] = []
        self._in_use: dict[Child, float] = {}
        """For each child, the time when it was taken, less the seconds of its earlier uses."""
        self._pid = 0
        self._server: ForkServer | None = None
        self._claim()
        weakref.finalize(self, _close_all, self._idle)

    def idle_count(self) -> int:
        return len(self._idle)

    def layers(self) -> list[str]:
        """The protections that each child gets."""
        child = self.start()
        self.release(child)
        return child.layers

    def idle(self, key: Hashable) -> Child | None:
        """A live child that was released under `key`, if one is free."""
        self._claim()
        # A child that is near the end of its wait could exit just as it is given work.
        oldest = monotonic() - 0.9 * (self.setup.idle_seconds or float("inf"))
        for entry in self._idle[::-1]:
            if entry.key == key and self._take(entry):
                # An idle child sends nothing, so one with a reply has died or is out of step.
                if entry.since > oldest and not entry.child.has_reply():
                    self._in_use[entry.child] = monotonic() - entry.busy
                    return entry.child
                entry.child.close()
        return None

    def start(self) -> Child:
        """A new child, which the caller must `release`."""
        self._claim()
        child = self._fork()
        self._in_use[child] = monotonic()
        try:
            check_confinement(self.setup, child)
        except ExprserError:
            self.release(child)
            raise
        return child

    def request_socket(self) -> socket.socket:
        """A copy of the fork server's socket, for a process that starts children of its own."""
        return self._running_server().requests.dup()

    def release(self, child: Child, key: Hashable | None = None) -> None:
        """Keeps a child that has answered all that it was asked under `key`, or else ends it."""
        self._claim()
        now = monotonic()
        busy = now - self._in_use.pop(child, -float("inf"))
        if key is None or child.closed or busy >= self._retire_after:
            child.close()
        else:
            self._idle.append(_Idle(key, child, now, busy))
        self._trim()

    def close(self) -> None:
        """Ends the idle children now, and the fork server once no child is in use."""
        self._claim()
        self._size = 0
        self._trim()

    def _trim(self) -> None:
        for entry in self._idle[: max(len(self._idle) - self._size, 0)]:
            if self._take(entry):
                entry.child.close()
        if not self._size and not self._in_use and (server := self._server):
            self._server = None
            server.close()

    def _take(self, entry: _Idle) -> bool:
        """Whether this thread removed `entry`. No lock is taken: a finalizer may call `release`."""
        with suppress(ValueError):
            self._idle.remove(entry)
            return True
        return False

    def _running_server(self) -> ForkServer:
        with self._starting:
            server = self._server = self._server or ForkServer(self.setup)
            return server

    def _fork(self) -> Child:
        attempts = _ATTEMPTS
        while True:
            server = self._running_server()
            try:
                return server.fork()
            except ChildDied:
                if self._server is server:
                    self._server = None
                attempts -= 1
                if not attempts:
                    raise

    def _claim(self) -> None:
        """In a new fork, lets go of the children of the process that it was forked from."""
        if self._pid != os.getpid():
            self._pid, self._server, self._starting = os.getpid(), None, threading.Lock()
            self._in_use.clear()
            _close_all(self._idle)


def _close_all(idle: list[_Idle]) -> None:
    while idle:
        idle.pop().child.close()


def check_confinement(setup: Setup, child: Child) -> None:
    """Refuses a child that Linux could not confine. Other platforms say what they lack."""
    if not setup.confined or SECCOMP in child.layers or setup.allow_unconfined:
        return
    if sys.platform == "linux":
        raise confinement_unavailable()
    _tell_layers(", ".join(child.layers))


def confinement_unavailable() -> ExprserError:
    return ExprserError(
        "confinement-unavailable",
        "this machine cannot confine children with a seccomp allow-list",
        "use Linux with libseccomp installed, or accept the risk with --allow-unconfined"
        " (allow_unconfined=True)",
    )


@cache
def _tell_layers(layers: str) -> None:
    message = "exprser: this platform has no seccomp, so children are held only by: %s"
    logging.getLogger("exprser").warning(message, layers)
