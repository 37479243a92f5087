"""What generated code calls in order to change containers without anyone else seeing it.

The rule: a function that may change a value from outside works on a copy of that value. Captured
values are never changed. A fold owns its accumulator, so that is not copied; its changes go into
a journal, from which those of a skipped record can be undone.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable
from copy import copy
from itertools import chain
from typing import Any

from .. import library
from ..errors import ExprserError
from ..library.entry import Trait
from ..values import records

MUTABLE = (list, dict, set, deque)

_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
_CHANGING = ("setitem", "delitem", "iadd", "isub", "imul", "ior", "iand", "ixor")
_LISTED = (list, tuple, set, frozenset, str)


def shallow_copy(value: Any) -> Any:
    if type(value) is dict or type(value) is list:
        return value.copy()
    return copy(value) if isinstance(value, MUTABLE) else value


def deep_copy(value: Any) -> Any:
    """A copy that shares nothing changeable with `value`. Parts that were one object stay one."""
    return value if type(value) in _SCALARS else _copy(value, {})


def _copy(value: Any, copies: dict[int, Any]) -> Any:
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, MUTABLE):
        made = copies[id(value)] = shallow_copy(value)
        if isinstance(value, set) or _are_fixed(
            value.values() if isinstance(value, dict) else value
        ):
            return made
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if type(item) not in _SCALARS:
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
    if hasattr(cls, "__next__"):
        return copies.setdefault(id(value), map(deep_copy, value))
    if hasattr(cls, "__elements__"):  # A group's values that are kept on disk.
        return copies.setdefault(id(value), [*map(deep_copy, value)])
    opaque = hasattr(cls, "__iter__") or hasattr(cls, "__getitem__")
    if opaque and not isinstance(value, (str, bytes, frozenset)) and not library.type_name(cls):
        raise _not_plain(cls)
    return value


def _are_fixed(items: Any) -> bool:
    """Whether all are scalars or tuples of scalars, found with loops in C."""
    classes = set(map(type, items))
    if classes == {tuple}:
        classes = set(map(type, chain.from_iterable(items)))
    return classes <= _SCALARS


def _not_plain(cls: type) -> ExprserError:
    return ExprserError(
        "not-plain-data",
        f"shipped code would change a {cls.__name__}, or something in it, and cannot copy it",
        "pass lists, dicts and sets, or build a new value instead",
    )


def check_plain(target: object) -> None:
    """Refuses a change to an object that was not copied because it is not plain data."""
    cls = type(target)
    if not issubclass(cls, MUTABLE) and any(hasattr(cls, f"__{name}__") for name in _CHANGING):
        raise _not_plain(cls)


def refuse_constant() -> None:
    raise ExprserError(
        "mutation",
        "shipped code would change a captured value, which every call shares",
        "change a copy, such as dict(...) or list(...) of it",
    )


class Journal:
    """The changes that a fold has made to its accumulators, oldest first."""

    def __init__(self) -> None:
        self.entries: list[tuple[Any, int | None, Any]] = []
        """A container with its length and some old items; or with None and all its old items."""
        self.saved: set[int] = set()
        """The ids of the containers that were saved whole, whose later changes need no entry."""

    def undo(self) -> None:
        while self.entries:
            container, length, old = self.entries.pop()
            if isinstance(container, set):
                if length is None:
                    container.clear()
                for element, was_in in old:
                    (container.add if was_in else container.discard)(element)
                continue
            remove_last = container.popitem if isinstance(container, dict) else container.pop
            for _ in range(len(container) - (length or 0)):
                remove_last()
            if length is None and not isinstance(container, dict):
                container.extend(item for _, item in old)
                continue
            for key, item in old:
                container[key] = item
        self.saved.clear()


def record(journal: Journal, container: Any, how: Trait, argument: Any = None) -> None:
    """Notes what is needed to undo a change that is about to be made."""
    if id(container) in journal.saved or not isinstance(container, MUTABLE):
        return
    keys = _changed_keys(container, how, argument)
    length = None if keys is None else len(container)
    if keys is None:
        journal.saved.add(id(container))
        keys = container if isinstance(container, (dict, set)) else range(len(container))
    if isinstance(container, set):
        old: Any = [(key, key in container) for key in keys]
    elif isinstance(container, dict):
        old = [(key, container[key]) for key in keys if key in container]
    else:
        old = [*enumerate(container)] if length is None else [(at, container[at]) for at in keys]
    journal.entries.append((container, length, old))


def _changed_keys(container: Any, how: Trait, argument: Any) -> Iterable[Any] | None:
    """The keys that a change may set, besides adding items at the end. None if that is unknown."""
    keyed = isinstance(container, (dict, set))
    if how is Trait.APPENDS:
        return None if getattr(container, "maxlen", None) is not None else ()
    if how is Trait.SETS_KEY and keyed:
        return (argument,)
    if how is Trait.SETS_KEY:
        return (argument,) if type(argument) is int and abs(argument) < len(container) else None
    counts = isinstance(container, (set, Counter)) and type(argument) in _LISTED
    return argument if how is Trait.SETS_KEYS and (counts or isinstance(argument, dict)) else None


def record_operator(journal: Journal, container: Any, op: str, operand: Any) -> None:
    """As `record`, for `container op= operand`."""
    how = Trait.NONE
    if op == "+" and not isinstance(container, dict):
        how = Trait.APPENDS
    elif op != "&" and type(container) in (set, dict):
        how = Trait.SETS_KEYS
    record(journal, container, how, operand)
