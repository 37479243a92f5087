"""Idle children, each tied for life to the one payload that it has loaded.

So a payload's constants never share a process with another payload. Shipped code cannot keep
anything between calls, which makes a child safe to use again. A host function can, so a child
whose payload calls one serves a single request.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Hashable

from exprser.policy import Policy

from .child import Child, ready
from .limits import Limits
from .template import Template


class Lease:
    """A child, and what is known of its past."""

    def __init__(self, key: Hashable, child: Child) -> None:
        self.key = key
        self.child = child
        self.stateless = False
        """Its payload calls no host function."""
        self.settled = False
        """It has loaded its payload, and has answered all that it was asked."""
        self.busy = 0.0
        self.since = time.monotonic()


class Pool:
    """Thread-safe. Only `idle` and `keep` never block."""

    def __init__(self, entry: str, policy: Policy, limits: Limits, size: int) -> None:
        # The CPU limit is for a child's whole life. It gets a tenth more than one request may
        # use, and retires when it has been busy for that tenth.
        self._retire_after = float("inf")
        if limits.cpu:
            self._retire_after = spare = limits.cpu // 10 or 1
            limits = limits._replace(cpu=limits.cpu + spare)
        self._template = Template(entry, policy, limits)
        self._size = size
        self._idle: list[Lease] = []
        self._lock = threading.Lock()

    def idle_count(self) -> int:
        return len(self._idle)

    def layers(self) -> list[str]:
        with self._template.fork() as child:
            return child.layers()

    def idle(self, key: Hashable) -> Lease | None:
        """A live child that has loaded `key`, if one is free."""
        with self._lock:
            for lease in reversed(self._idle):
                if lease.key == key and _is_quiet(lease.child):
                    self._idle.remove(lease)
                    lease.since = time.monotonic()
                    return lease
        return None

    def fresh(self, key: Hashable) -> Lease:
        with self._lock:
            dead = [lease for lease in self._idle if not _is_quiet(lease.child)]
            self._idle = [lease for lease in self._idle if lease not in dead]
        for lease in dead:
            lease.child.close()
        return Lease(key, self._template.fork())

    def keep(self, lease: Lease) -> Child | None:
        """Takes a child back. Returns one that the caller must close: it, or the longest idle."""
        lease.busy += time.monotonic() - lease.since
        reusable = lease.stateless and lease.settled and not lease.child.closed
        if not reusable or lease.busy > self._retire_after:
            return lease.child
        with self._lock:
            self._idle.append(lease)
            return self._idle.pop(0).child if len(self._idle) > self._size else None

    def close(self) -> None:
        with self._lock:
            idle, self._idle, self._size = self._idle, [], 0
        for lease in idle:
            lease.child.close()
        self._template.close()


def _is_quiet(child: Child) -> bool:
    """An idle child has nothing to say, unless it has died or is lying in wait with an answer."""
    return not ready([child], 0)
