"""`Sandbox`: shipped functions behind both walls, for a service that does not want HTTP."""

from __future__ import annotations

import builtins
import os
import time
import weakref
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, Self

from exprser import library, values
from exprser.errors import ExprserError
from exprser.policy import DEFAULT, Policy
from exprser.wire.envelope import as_bytes, check_size

from . import deadline
from .child import Child
from .limits import Limits, parse_size
from .pool import Lease, Pool

_IDLE_CHILDREN = 16
_LARGEST_BATCH = 1024
_QUICK_SECONDS, _SMALL_BYTES = 0.05, 1 << 20
"""Batches grow while they stay under both of these."""


class Sandbox:
    """Runs payloads in confined child processes. Thread-safe.

    >>> import exprser
    >>> with Sandbox(timeout=2) as sandbox:
    ...     sandbox.call(exprser.serialize("lambda a, b: a + b"), 2, 3)
    5

    A call that computes for more than `timeout` seconds, or needs more than `memory` ("256M"),
    raises `LimitError`; the sandbox stays usable. A function's own exceptions keep their types.
    Arguments and results are plain data, and an iterator comes back as a list.
    """

    def __init__(
        self,
        policy: Policy | None = None,
        timeout: float | None = 10,
        *,
        memory: int | str = 1 << 30,
    ) -> None:
        memory = parse_size(memory)
        if not (timeout is None or (isinstance(timeout, int | float) and 0 < timeout < 1e6)):
            hint = "give up to a million seconds, or None"
            raise ExprserError("bad-limit", f"timeout cannot be {timeout!r:.60}", hint)
        self._policy = policy or DEFAULT
        entry, limits = f"{__package__}.callee:serve", Limits(timeout, memory)
        self._start = partial(Pool, entry, self._policy, limits, _IDLE_CHILDREN)
        self._pools = {os.getpid(): self._start()}
        self._close = weakref.finalize(self, _close_own, self._pools)

    @property
    def _pool(self) -> Pool:
        """This process's. A server that forks must not share children, or answers would cross."""
        if (pid := os.getpid()) not in self._pools:
            started = self._start()
            if self._pools.setdefault(pid, started) is not started:
                started.close()
        return self._pools[pid]

    def layers(self) -> list[str]:
        """The protections that this platform gives each child."""
        return self._pool.layers()

    def call(self, payload: bytes, *args: Any) -> Any:
        """The payload's function, applied to `args`."""
        lease = self._lease(payload)
        try:
            results, error, _ = self._apply(lease, [args])
        finally:
            self._release(lease)
        if error:
            raise error
        return results[0]

    def map(self, payload: bytes, items: Iterable[Any]) -> list[Any]:
        """The payload's function, applied to each item. The timeout is for each call."""
        return list(self.imap(payload, items))

    def imap(self, payload: bytes, items: Iterable[Any]) -> Iterator[Any]:
        """`map`, lazily. It reads ahead by at most 1,024 items."""
        unread, size = iter(items), 1
        lease = self._lease(payload)
        try:
            while batch := [(item,) for item in islice(unread, size)]:
                results, error, light = self._apply(lease, batch)
                yield from results
                if error:
                    raise error
                size = min(size * 2, _LARGEST_BATCH) if light else max(size // 2, 1)
        finally:
            self._release(lease)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _lease(self, payload: bytes) -> Lease:
        payload = as_bytes(payload)
        check_size(payload, self._policy)
        if lease := self._pool.idle(payload):
            return lease
        lease = self._pool.fresh(payload)
        try:
            lease.child.send(payload)
            lease.stateless = _answer(lease.child) is True
        except BaseException:
            lease.child.close()
            raise
        lease.settled = True
        return lease

    def _release(self, lease: Lease) -> None:
        if (pool := self._pools.get(os.getpid())) and (spent := pool.keep(lease)):
            spent.close()

    def _apply(
        self, lease: Lease, calls: list[tuple[Any, ...]]
    ) -> tuple[list[Any], Exception | None, bool]:
        """The results up to the first exception, that exception, and whether it was light work."""
        started, request = time.monotonic(), values.encode(calls)
        lease.settled = False
        lease.child.send(request)
        match _answer(lease.child):
            case [bytes(reply), raised]:
                results = values.decode(reply)
            case _:
                lease.child.reject("it is not a list of results")
        error = None if raised is None else _exception(lease.child, raised)
        if type(results) is not list or len(results) not in _expected(len(calls), error):
            lease.child.reject("it has the wrong number of results")
        lease.settled = True
        quick = time.monotonic() - started < _QUICK_SECONDS
        return results, error, quick and len(request) + len(reply) < _SMALL_BYTES


def _close_own(pools: dict[int, Pool]) -> None:
    if os.getpid() in pools:
        pools[os.getpid()].close()


def _expected(calls: int, error: Exception | None) -> range:
    return range(calls) if error else range(calls, calls + 1)


def _answer(child: Child) -> Any:
    """The next message that is more than a sign of life."""
    while (message := child.receive(deadline.silence_limit(child.limits.timeout))) is None:
        pass
    return message


def _exception(child: Child, raised: Any) -> Exception:
    """The function's exception, as the nearest of its classes that Python or the library has."""
    match raised:
        case ["exprser", data]:
            return child.error(data)
        case [[*names], bytes(encoded)] if type(args := values.decode(encoded)) is tuple:
            for name in map(str, names):
                cls = library.error_type(name) or vars(builtins).get(name)
                if isinstance(cls, type) and issubclass(cls, Exception):
                    return _instance(cls, args)
    return child.reject("it is not an exception")


def _instance(cls: type[Exception], args: tuple[Any, ...]) -> Exception:
    try:
        return cls(*args)
    except TypeError:  # Its constructor takes more than it keeps in `args`.
        return cls.__new__(cls, *args)
