"""Where the children of a run come from, and the pools that are kept from one run to the next.

Starting a fork server takes as long as a job over ten megabytes, and notebooks and loops run many
jobs. An idle child has dropped its last job's records and constants, but for small things in
bounded caches, such as patterns and headers. Children and servers exit if no other job comes.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Protocol

from ..sandbox.parent.pool import Pool
from ..sandbox.parent.process import Child
from ..sandbox.setup import Setup
from .spec import TaskSpec

IDLE_SECONDS = 30
_MOST_POOLS = 4
_MOST_IDLE = 64
_OWN_JOBS = "own jobs"

_pools: dict[Setup, Pool] = {}


class Children(Protocol):
    def take(self) -> Child:
        """A child that is waiting for a `TaskSpec`."""

    def give_back(self, child: Child, finished: bool) -> None:
        """If not `finished`, the child may still be at work."""


class PooledChildren:
    """From a fork server. Only the caller's own jobs share a process with one another."""

    def __init__(self, spec: TaskSpec, entry: str) -> None:
        setup = spec.child_setup(entry)._replace(idle_seconds=IDLE_SECONDS)
        self._key = _OWN_JOBS if spec.trusted and not setup.hosts else None
        self._pool = _pools.get(setup) or Pool(setup, 0 if setup.hosts else _MOST_IDLE)
        if not setup.hosts:  # A host module may be edited and reloaded before the next run.
            _pools[setup] = self._pool
        for old in list(_pools)[:-_MOST_POOLS]:
            _close(old)

    def take(self) -> Child:
        return self._pool.idle(self._key) or self._pool.start()

    def give_back(self, child: Child, finished: bool) -> None:
        key = self._key if finished else None
        if key:
            child.send(None)
        self._pool.release(child, key)


class ForkedChildren:
    """Forks of this process, which end with the run."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup

    def take(self) -> Child:
        from ..sandbox.fork import fork

        return fork(self._setup)

    def give_back(self, child: Child, finished: bool) -> None:
        child.close()


def children_for(spec: TaskSpec, entry: str, calls_hosts: bool) -> Children:
    """Unless a run is isolated, its host functions must see this process's state."""
    if calls_hosts and not spec.settings.isolate:
        return ForkedChildren(spec.child_setup(entry))
    return PooledChildren(spec, entry)


def shutdown() -> None:
    """Ends the idle child processes that exprser keeps for the next run.

    A run that is under way finishes, and a later run starts new children.
    """
    for setup in list(_pools):
        _close(setup)


def _close(setup: Setup) -> None:
    with suppress(KeyError):  # Another thread was first.
        _pools.pop(setup).close()
