"""Serializing a function that was seen before, without lowering it again.

Nothing captured is trusted to have stayed the same: each call replays the reads that lowering
made, and uses the values that they give now. After a miss, the function is lowered again.
"""

from __future__ import annotations

import marshal
from collections.abc import Hashable
from contextlib import suppress
from operator import is_
from typing import Any, NamedTuple

from .. import tree, wire
from ..errors import CaptureError
from .constants import are_admissible
from .lower import Session

MAX_ENTRIES = 512
MAX_ENTRY_BYTES = 1 << 16
MAX_VARIANTS = 4
"""The most trees kept for one code object. Captured values of other types give another tree."""


class _Filled(NamedTuple):
    """A payload, and enough of its values to tell when they are the same again."""

    payload: bytes
    immutable: list[Any]
    mutable: bytes | None


class CachedFunction:
    def __init__(self, session: Session, function: tree.Function) -> None:
        self._replay = session.trace.finish()
        self._policy = session.policy
        self._prepared = wire.PreparedFunction(function)
        self._leaves = [session.leaves[id(node)] for node in self._prepared.captured]
        self._last = _Filled(b"", [], None)
        # A plain value that can be hashed is immutable.
        slots = {leaf.slot: _is_hashable(session.trace.values[leaf.slot]) for leaf in self._leaves}
        self._immutable = [slot for slot, hashable in slots.items() if hashable]
        self._mutable = [slot for slot, hashable in slots.items() if not hashable]

    def payload(self, root: object) -> bytes | None:
        values = self._replay.run(root)
        if values is None:
            return None
        immutable = [values[slot] for slot in self._immutable]
        mutable = _fingerprint([values[slot] for slot in self._mutable]) if self._mutable else b""
        last = self._last
        unchanged = mutable is not None and mutable == last.mutable
        if unchanged and all(map(is_, immutable, last.immutable)):
            return last.payload
        live = [values[leaf.slot] for leaf in self._leaves]
        try:
            payload = self._prepared.payload(live)
        except CaptureError:
            return None
        if len(payload) > self._policy.max_payload_bytes:
            return None
        if not are_admissible(live, self._leaves, payload):
            return None
        if len(payload) <= MAX_ENTRY_BYTES and all(map(_is_hashable, immutable)):
            self._last = _Filled(payload, immutable, mutable)
        return payload


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _fingerprint(values: list[Any]) -> bytes | None:
    """Bytes that differ if a type, an order or a value does. `marshal` is the quickest way."""
    try:
        return marshal.dumps(values)
    except ValueError:
        return None


_entries: dict[Hashable, tuple[CachedFunction, ...]] = {}


def payload(key: Hashable, root: object) -> bytes | None:
    for entry in _entries.get(key, ()):
        if found := entry.payload(root):
            return found
    return None


def remember(key: Hashable, session: Session, function: tree.Function, size: int) -> None:
    if size > MAX_ENTRY_BYTES:
        return
    _entries[key] = (CachedFunction(session, function), *_entries.pop(key, ()))[:MAX_VARIANTS]
    # Another thread may be evicting too.
    with suppress(KeyError, RuntimeError):
        while len(_entries) > MAX_ENTRIES:
            del _entries[next(iter(_entries))]
