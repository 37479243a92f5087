"""`Sandbox`: shipped functions in confined children, for a service that does not want HTTP."""

from __future__ import annotations

import builtins
import time
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, Self

from exprser import library, values
from exprser.errors import ExprserError
from exprser.policy import DEFAULT, Policy
from exprser.wire import open_envelope
from exprser.wire.envelope import as_bytes

from .. import messages
from ..limits import Limits, parse_size
from ..setup import Setup
from .pool import Pool
from .process import Child

Params = Mapping[str, Any] | None

_ENTRY = "exprser_runtime.sandbox.child.calls:serve"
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
    Arguments and results are plain data, and an iterator comes back as a list. Where Linux cannot
    confine a child, calls are refused unless `allow_unconfined` is set.
    """

    def __init__(
        self,
        policy: Policy | None = None,
        timeout: float | None = 10,
        *,
        memory: int | str = 1 << 30,
        allow_unconfined: bool = False,
    ) -> None:
        memory = parse_size(memory)
        if not (timeout is None or (isinstance(timeout, int | float) and 0 < timeout < 1e6)):
            hint = "give up to a million seconds, or None"
            raise ExprserError("bad-limit", f"timeout cannot be {timeout!r:.60}", hint)
        self._policy = policy or DEFAULT
        self._policy_data = messages.policy_data(self._policy)
        limits, hosts = Limits(timeout, memory), messages.host_modules(self._policy)
        setup = Setup(_ENTRY, limits, hosts, allow_unconfined=allow_unconfined)
        self._pool = Pool(setup, _IDLE_CHILDREN)
        self._closed = False

    def layers(self) -> list[str]:
        """The protections that this platform gives each child."""
        self._check_open()
        return self._pool.layers()

    def call(self, payload: bytes, *args: Any, params: Params = None) -> Any:
        """The payload's function, applied to `args`."""
        child, key = self._loaded(payload, params)
        try:
            results, error, _ = _apply(child, [args])
        finally:
            self._pool.release(child, key)
        if error:
            raise error
        return results[0]

    def map(self, payload: bytes, items: Iterable[Any], *, params: Params = None) -> list[Any]:
        """The payload's function, applied to each item. The timeout is for each call."""
        return list(self.imap(payload, items, params=params))

    def imap(self, payload: bytes, items: Iterable[Any], *, params: Params = None) -> Iterator[Any]:
        """`map`, lazily. It reads ahead by at most 1,024 items."""
        unread, size = iter(items), 1
        child, key = self._loaded(payload, params)
        try:
            while batch := [(item,) for item in islice(unread, size)]:
                results, error, light = _apply(child, batch)
                yield from results
                if error:
                    raise error
                size = min(size * 2, _LARGEST_BATCH) if light else max(size // 2, 1)
        finally:
            self._pool.release(child, key)

    def close(self) -> None:
        """Ends the sandbox's child processes. Leaving a `with` block does this too."""
        self._closed = True
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._closed:
            raise ExprserError("sandbox-closed", "the sandbox has been closed")

    def _loaded(self, payload: bytes, params: Params) -> tuple[Child, Hashable]:
        """A child that has loaded `payload` with `params`, and a key to keep it under."""
        self._check_open()
        payload = as_bytes(payload)
        open_envelope(payload, self._policy)  # An approval can expire while a child is idle.
        key = payload, values.encode(dict(params) if isinstance(params, Mapping) else params)
        if child := self._pool.idle(key):
            return child, key
        child = self._pool.start()
        try:
            child.send([*key, self._policy_data])
            is_reusable = child.receive() is True  # It is not if the payload calls host functions.
            return child, key if is_reusable else None
        except BaseException:
            self._pool.release(child)
            raise


def _apply(child: Child, calls: list[tuple[Any, ...]]) -> tuple[list[Any], Exception | None, bool]:
    """The results up to the first exception, that exception, and whether it was light work."""
    started, request = time.monotonic(), values.encode(calls)
    try:
        child.send(request)
        answer = child.receive()
    except BaseException:
        child.close()  # A late answer must not be taken for the next call's.
        raise
    match answer:
        case [bytes(reply), raised]:
            results = values.decode(reply)
        case _:
            child.reject("it is not a list of results")
    error = None if raised is None else _exception(child, raised)
    if type(results) is not list or len(results) not in _expected(len(calls), error):
        child.reject("it has the wrong number of results")
    quick = time.monotonic() - started < _QUICK_SECONDS
    return results, error, quick and len(request) + len(reply) < _SMALL_BYTES


def _expected(calls: int, error: Exception | None) -> range:
    return range(calls) if error else range(calls, calls + 1)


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
    except TypeError:  # The constructor takes more than it keeps in `args`.
        return cls.__new__(cls, *args)
