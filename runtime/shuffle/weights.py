"""Estimates of how many bytes of memory values take."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

from exprser.values.records import field_values

from ..formats.batch import ColumnRecords

_RECORDS = 5
"""How many of a batch's records are looked at."""
_PARTS = 512
"""How many parts of one record are looked at, at each level of nesting."""
_DEPTH = 16
_ARROW_WORKSPACE = 2
"""Sorting a column takes this many times the column's size."""


def weigh(value: Any, parts: int = _PARTS, depth: int = _DEPTH) -> int:
    """About how many bytes a value takes.

    Unlike `sys.getsizeof`, this depends on the value alone, so it may decide where runs are cut.
    """
    if isinstance(value, str | bytes):
        return 48 + len(value) * (1 if value.isascii() or isinstance(value, bytes) else 2)
    if isinstance(value, int):
        return 32 + value.bit_length() // 8
    if value is None or isinstance(value, float) or not depth:
        return 24
    if isinstance(value, set | frozenset):
        if len(value) > _PARTS:  # Which items a sample held would depend on the hash seed.
            return 200 * len(value)
        return 200 + 40 * len(value) + _items(list(value), max(parts, len(value)), depth)
    if isinstance(value, dict):
        items = list(chain.from_iterable(islice(value.items(), _PARTS)))
        return 120 + len(value) * (32 + 2 * _items(items, parts, depth) // (len(items) or 1))
    if isinstance(value, tuple | list):
        return 48 + _items(value, parts, depth)
    inside = list(value) if isinstance(value, deque) else field_values(value)
    return 104 + _items(inside, parts, depth)


def weigh_all(values: Sequence[Any]) -> int:
    """About how many bytes a batch of values takes, as a list or as a compact column."""
    if isinstance(values, ColumnRecords):
        from ..columns.storage import leaves

        held = leaves(values.column)
        return sum(weigh_all(x) if type(x) is list else _ARROW_WORKSPACE * x.nbytes for x in held)
    sample = values[:: -(-len(values) // _RECORDS) or 1]
    return len(values) * sum(8 + weigh(value) for value in sample) // (len(sample) or 1)


def _items(items: Sequence[Any], parts: int, depth: int) -> int:
    if not items:
        return 0
    # An odd step reaches both the keys and the values of a dict's items.
    sample = items if len(items) <= parts else items[:: len(items) // parts | 1]
    each = max(2, parts // len(sample))
    return len(items) * sum(8 + weigh(item, each, depth - 1) for item in sample) // len(sample)
