"""An order for a set's items that is the same in every process.

Python's order follows the items' hashes, and those of text, bytes, dates and None differ from one
process to the next. A job must give one answer, so it reads such a set in sorted order. A set of
numbers keeps Python's own order.
"""

from __future__ import annotations

from numbers import Number
from typing import Any


def fixed_order(items: set[Any] | frozenset[Any]) -> Any:
    """The items as a list, or the set itself if its own order will do."""
    kinds = set(map(type, items))
    if kinds == {str}:
        return sorted(items)
    if kinds <= {int, float} or all(map(_hashes_alike, items)):
        return items
    return sorted(items, key=_rank)


def _hashes_alike(item: Any) -> bool:
    if isinstance(item, tuple | frozenset):
        return all(map(_hashes_alike, item))
    return isinstance(item, Number)


def _rank(item: Any) -> tuple[str, Any]:
    if isinstance(item, tuple):
        return "tuple", [*map(_rank, item)]
    if isinstance(item, frozenset):
        return "frozenset", sorted(map(_rank, item))
    return type(item).__name__, item if type(item) in (str, int, bytes) else repr(item)


class PrintedSet:
    """Stands in for a set that is only printed."""

    def __init__(self, items: set[Any] | frozenset[Any]) -> None:
        self._items = items

    def __repr__(self) -> str:
        text = "{" + repr([*fixed_order(self._items)])[1:-1] + "}"
        return text if type(self._items) is set else f"frozenset({text})"
