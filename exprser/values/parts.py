"""What a plain value is made of."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

from .records import field_values

SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
"""The built-in classes whose values have no parts and cannot change."""

_COLLECTIONS = (list, tuple, set, frozenset, dict, deque)


def levels(value: Any) -> Iterator[list[Any]]:
    """`[value]`, then its keys, items or fields, then theirs, and so on. It must have no cycle."""
    level = [value]
    yield level
    while not SCALARS.issuperset(map(type, level)):
        holders, level = [item for item in level if type(item) not in SCALARS], []
        for holder in holders:
            level += holder if isinstance(holder, _COLLECTIONS) else field_values(holder)
            if isinstance(holder, dict):
                level += holder.values()
        yield level
