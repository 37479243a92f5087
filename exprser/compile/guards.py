"""The guards that generated code calls before it uses a method, a field or a callback.

Each lets the value pass, raises what Python would, or raises an ExprserError where Python would do
something that shipped code may not. Shipped code cannot catch an ExprserError.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NoReturn

from .. import library
from ..errors import ExprserError
from ..library.entry import NOTHING, Demand, Entry
from ..library.opaque import OpaqueHash, opaque_iterator
from ..library.set_order import fixed_order, with_fixed_repr
from ..values import SCALARS, records

UNCATCHABLE = (ExprserError, MemoryError)

_MAX_CLASSES = 64


class MethodGuard:
    """Chooses among the entries that one method call may reach, by the class of its receiver."""

    def __init__(self, name: str, entries: Sequence[Entry]) -> None:
        self.name = name
        self.entries = tuple(entries)
        self._seen: dict[type, Callable[..., Any]] = {}

    def admit(self, receiver: object) -> Callable[..., Any]:
        """The unbound method that `receiver.name` stands for."""
        return self._seen.get(type(receiver)) or self._find(receiver)

    def _find(self, receiver: object) -> Callable[..., Any]:
        cls = type(receiver)
        entry = library.method_for(cls, self.name)
        own = getattr(receiver, "__dict__", ()) if cls.__dictoffset__ and entry else ()
        if entry is None or self.name in own:
            _refuse_attribute(receiver, self.name, "method")
        if not any(entry is allowed for allowed in self.entries):
            raise TypeError(f"{cls.__name__}.{self.name}() does not take these arguments here")
        # An instance of a subclass may hide the method behind an attribute of its own.
        if len(self._seen) < _MAX_CLASSES and (not cls.__dictoffset__ or cls is entry.owner):
            self._seen[cls] = entry.run
        return entry.run

    def predict(self, receiver: object, /, *args: Any, **keywords: Any) -> Demand:
        """The prediction of the receiver's entry. A wrong receiver is left to the call."""
        for entry in self.entries:
            if entry.cost.predict and entry.owner and issubclass(type(receiver), entry.owner):
                return entry.cost.predict(receiver, *args, **keywords)
        return NOTHING

    def covers(self, result: object, receiver: object, /, *args: Any, **keywords: Any) -> float:
        for entry in self.entries:
            if entry.cost.covers and entry.owner and issubclass(type(receiver), entry.owner):
                return entry.cost.covers(result, receiver, *args, **keywords)
        return 0


class FieldGuard:
    """Knows the classes from which one field may be read."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.classes: set[type] = set()

    def admit(self, value: object) -> object:
        cls, name = type(value), self.name
        if _has_field(cls, name):
            if len(self.classes) < _MAX_CLASSES:
                self.classes.add(cls)
        # Each PySpark Row has fields of its own.
        elif name not in (records.declared_fields(value) or ()) or hasattr(cls, name):
            _refuse_attribute(value, name, "field")
        return value


def _has_field(cls: type, name: str) -> bool:
    if hasattr(cls, "asDict") and hasattr(cls, name):
        return False
    return name in library.fields(cls) or _stores(cls, name)


def _stores(cls: type, name: str) -> bool:
    """Whether `name` is a declared field that no property or method of a subclass has replaced."""
    if name not in (records.class_fields(cls) or ()):
        return False
    member = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    stored = type(member).__name__ in ("_tuplegetter", "member_descriptor")
    return stored or not hasattr(member, "__get__") or records.record_type(cls) is not None


def _refuse_attribute(value: object, name: str, kind: str) -> NoReturn:
    cls = type(value)
    dynamic = hasattr(cls, "__getattr__") and records.declared_fields(value) is None
    if not dynamic and not hasattr(cls, name) and name not in getattr(value, "__dict__", ()):
        raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
    raise ExprserError(
        "not-plain-data",
        f"shipped code may not use the {kind} `{name}` of a {cls.__name__}",
        "pass plain data (docs/library.md lists its methods and fields), or use a host function",
    )


def uncallable(value: Any) -> Any:
    """Guards data that is passed where the library would call a function."""
    if callable(value):
        raise ExprserError(
            "not-plain-data",
            f"a {type(value).__name__} was passed where the library would call it",
            "write the function as a lambda in the shipped code",
        )
    return value


_SETS = set, frozenset


def without_address(value: Any) -> Any:
    """A stand-in for an iterator or a hash object that the code could print."""
    if hasattr(value, "__next__"):
        return opaque_iterator(value, value)
    return OpaqueHash(value) if hasattr(type(value), "hexdigest") else value


def in_fixed_order(value: Any) -> Any:
    """A value that a job is about to iterate over."""
    return fixed_order(value) if type(value) in _SETS else value


def each_in_fixed_order(value: Any) -> Any:
    """A value whose items a job is about to iterate over in turn."""
    if type(value) not in (list, tuple):
        if isinstance(value, Iterator):
            return map(in_fixed_order, value)
        if not isinstance(value, Collection) or type(value) in (range, *SCALARS):
            return value
    for item in value:
        if type(item) in _SETS:
            return [*map(in_fixed_order, value)]
    return value


def printed_in_fixed_order(value: Any) -> Any:
    try:
        return value if type(value) in SCALARS else with_fixed_repr(value)
    except RecursionError:  # The value holds itself, or is nested too deeply to copy.
        return value


def split_off_first(value: Any) -> Any:
    """Makes `pop` take a set's first item in fixed order, by moving that item to a new set."""
    if type(value) is not set or (ordered := fixed_order(value)) is value:
        return value
    value.remove(ordered[0])
    return {ordered[0]}


# Dividing huge ints imports a module, which needs a frame with real builtins such as these.


def floor_divide(left: Any, right: Any) -> Any:
    return left // right


def modulo(left: Any, right: Any) -> Any:
    return left % right
