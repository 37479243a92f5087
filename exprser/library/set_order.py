"""An order for a set's items that is the same in every process.

Python's order follows the items' hashes, and those of text, bytes, dates and None differ from one
process to the next. A job must give one answer, so it reads such a set in sorted order. A set of
numbers keeps Python's own order.
"""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Sequence
from numbers import Number
from operator import is_
from typing import Any

from ..values import SCALARS
from ..values.records import declared_fields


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


def _printed(items: Any) -> str:
    text = "{" + repr([*map(with_fixed_repr, fixed_order(items))])[1:-1] + "}"
    return text if isinstance(items, set) else f"frozenset({text})"


# Each has its original's name, since Python's errors name a value's class.
_STAND_INS = {cls: type(cls.__name__, (cls,), {"__repr__": _printed}) for cls in (set, frozenset)}
_VIEWS: dict[type, Any] = {type(view({})): view for view in (dict.keys, dict.values, dict.items)}


def with_fixed_repr(value: Any) -> Any:
    """`value`, or a copy in which every set, at any depth, prints in its fixed order."""
    cls = type(value)
    if cls in SCALARS:
        return value
    if cls in _STAND_INS:
        return _STAND_INS[cls](value) if value and fixed_order(value) is not value else value
    if cls in _VIEWS:
        return _VIEWS[cls](with_fixed_repr(dict(value.mapping)))
    fields = declared_fields(value) or ()
    # Exact classes, since copying a caller's subclass would run its methods.
    if cls in (dict, OrderedDict, defaultdict, Counter):
        parts = [*value, *value.values()]
    elif cls in (list, tuple, deque) or (fields and isinstance(value, tuple)):
        parts = [*value]
    else:
        parts = [getattr(value, field) for field in fields]
    if SCALARS.issuperset(map(type, parts)):
        return value
    new = [*map(with_fixed_repr, parts)]
    return value if all(map(is_, new, parts)) else _with_parts(value, fields, new)


def _with_parts(value: Any, fields: Sequence[str], parts: list[Any]) -> Any:
    if isinstance(value, tuple) or fields:
        # A Spark Row is a tuple that keeps its fields' names in an attribute.
        attributes = dict(getattr(value, "__dict__", {}))
        if isinstance(value, tuple):
            record: Any = tuple.__new__(type(value), parts)
        else:
            record = object.__new__(type(value))
            attributes.update(zip(fields, parts, strict=True))
        for name, attribute in attributes.items():
            object.__setattr__(record, name, attribute)
        return record
    other = value.copy()
    other.clear()
    if isinstance(value, dict):
        for key, item in zip(parts, parts[len(value) :], strict=False):
            other[key] = item
    else:
        other.extend(parts)
    return other
