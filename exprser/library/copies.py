"""Copies of plain data. Unlike the `copy` module's, they never copy an object of another kind."""

from __future__ import annotations

from collections import deque
from copy import copy
from itertools import chain
from typing import Any

from ..errors import ExprserError
from ..values import SCALARS, records
from .types import type_name

MUTABLE = (list, dict, set, deque)

_STRICT = 0
"""A key in a table of copies, which no object's id can be, that says to refuse iterators."""


def shallow_copy(value: Any) -> Any:
    if type(value) is dict or type(value) is list:
        return value.copy()
    return copy(value) if isinstance(value, MUTABLE) else value


def deep_copy(value: Any, *, lazy: bool = True) -> Any:
    """A copy that shares nothing changeable with `value`. Parts that were one object stay one.

    With `lazy`, an iterator is used up by the copy, which copies each item as it comes.
    """
    return value if type(value) in SCALARS else _copy(value, {} if lazy else {_STRICT: True})


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, MUTABLE):
        made = copies[id(value)] = shallow_copy(value)
        items = value.values() if isinstance(value, dict) else value
        if isinstance(value, set) or _are_fixed(items):
            return made
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if type(item) not in SCALARS:
                made[key] = _copy(item, copies)
        return made
    if isinstance(value, tuple):
        if _are_fixed(value):
            return value
        made = tuple.__new__(type(value), [_copy(item, copies) for item in value])
        if hasattr(value, "__dict__"):  # A PySpark Row keeps its field names there.
            vars(made).update(vars(value))
        return copies.setdefault(id(value), made)
    return _copy_other(value, copies)


def _copy_other(value: Any, copies: dict[int, Any]) -> Any:
    cls: type = type(value)
    if fields := records.class_fields(cls):
        made = copies[id(value)] = copy(value)
        for name in fields:
            object.__setattr__(made, name, _copy(getattr(value, name), copies))
        return made
    if hasattr(cls, "__next__") and _STRICT not in copies:
        return copies.setdefault(id(value), map(deep_copy, value))
    if hasattr(cls, "__elements__"):  # A group's values that are kept on disk.
        return copies.setdefault(id(value), [*map(deep_copy, value)])
    opaque = hasattr(cls, "__iter__") or hasattr(cls, "__getitem__")
    if opaque and not isinstance(value, (str, bytes, frozenset)) and not type_name(cls):
        raise not_plain(cls)
    return value


def _are_fixed(items: Any) -> bool:
    """Whether all are scalars or tuples of scalars, found with loops in C."""
    classes = set(map(type, items))
    if classes == {tuple}:
        classes = set(map(type, chain.from_iterable(items)))
    return classes <= SCALARS


def not_plain(cls: type) -> ExprserError:
    return ExprserError(
        "not-plain-data",
        f"shipped code cannot copy or change a {cls.__name__}",
        "pass lists, dicts and sets, or build a new value instead",
    )
