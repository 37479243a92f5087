"""What generated code calls in order to change containers without anyone else seeing it.

The rule: a function that may change a value from outside works on a copy of that value, made by
`library/copies.py`. Captured values are never changed. A fold owns its accumulator, so that is not
copied; its changes go into a journal, from which those of a skipped record can be undone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..errors import ExprserError
from ..library.copies import MUTABLE, not_plain
from ..library.entry import Trait

_CHANGING = ("setitem", "delitem", "iadd", "isub", "imul", "ior", "iand", "ixor")
_LISTED = (list, tuple, set, frozenset, str)


def check_plain(target: object) -> None:
    """Refuses a change to an object that was not copied because it is not plain data."""
    cls = type(target)
    if not issubclass(cls, MUTABLE) and any(hasattr(cls, f"__{name}__") for name in _CHANGING):
        raise not_plain(cls)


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
