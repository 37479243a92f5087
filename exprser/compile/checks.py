"""The slow paths of the guards: what compiled code calls for a value that it did not expect.

Each either lets the value pass, raises what Python would, or raises an ExprserError where Python
would do something that shipped code may not. Shipped code cannot catch that.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NoReturn

from .. import library
from ..analysis.terms import Route
from ..budget.meter import Allowance, Meter, Site
from ..errors import ExprserError
from ..library.entry import NOTHING, Demand
from ..library.operators import BINARY
from ..values import records

UNCATCHABLE = (ExprserError, MemoryError)

_MAX_CLASSES = 64


_UNLIKELY = Site(deep=True)
_UNLIKELY.rate, _UNLIKELY.peak = 16, 8


class Methods:
    """The entries that one method call may reach, by the class of its receiver."""

    def __init__(self, name: str, routes: list[Route], site: Site | None) -> None:
        self.name = name
        self.routes = routes
        self.site = site or _UNLIKELY
        self._seen: dict[type, Route] = {}
        """The classes seen to have an entry, whose instances cannot hide it."""
        self.plain: set[type] = set()
        """Those of them whose route is plain."""

    def admit(self, receiver: object, meter: Meter | None = None) -> object:
        """`receiver`, or a stand-in whose method of this name follows the receiver's route."""
        cls = type(receiver)
        if cls in self.plain:
            return receiver
        route = self._seen.get(cls) or self._route(receiver)
        if not meter or route.is_plain:
            return receiver
        stand_in = SimpleNamespace()
        setattr(stand_in, self.name, partial(_follow, route, meter, self.site, receiver))
        return stand_in

    def _route(self, receiver: object) -> Route:
        cls = type(receiver)
        entry = library.method_for(cls, self.name)
        own = getattr(receiver, "__dict__", ()) if cls.__dictoffset__ and entry else ()
        if entry is None or self.name in own:
            _refuse_attribute(receiver, self.name, "method")
        route = next((route for route in self.routes if route.entry is entry), None)
        if route is None:
            raise TypeError(f"{cls.__name__}.{self.name}() does not take these arguments here")
        if len(self._seen) < _MAX_CLASSES and (not cls.__dictoffset__ or cls is entry.owner):
            self._seen[cls] = route
            if route.is_plain:
                self.plain.add(cls)
        return route


def _follow(route: Route, meter: Meter, site: Site, /, *args: Any, **keywords: Any) -> Any:
    """Calls an entry as the code compiled for its route would."""
    if route.gathered:
        values = [*args, *keywords.values()]
        for at in route.gathered:
            values[at] = gather(values[at])
        args, keywords = (
            (*values[: len(args)],),
            dict(zip(keywords, values[len(args) :], strict=True)),
        )
    if route.predict:
        meter.grant(route.predict(*args, **keywords), site)
    if route.window:
        return search(route, meter, *args, **keywords)
    return route.run(*args, **keywords)


def search(route: Route, meter: Meter, /, *args: Any, **keywords: Any) -> Any:
    """Calls an entry, and then charges for the part of its argument that it has covered."""
    covers, window, result = route.entry.cost.covers, route.window, None
    assert covers and window
    try:
        result = route.run(*args, **keywords)
    finally:
        count, site = covers(result, *args, **keywords), window[1]
        meter.spend(count * site.rate, count * site.peak, site.kept)
    return result


def reading(allowance: Allowance, site: Site) -> Callable[..., Meter]:
    """What charges for a value, and gives back the meter, made if need be."""

    def read(meter: Meter | None, value: Any, *inputs: Any) -> Meter:
        meter = meter or Meter(allowance, *inputs)
        meter.read(value, site)
        return meter

    return read


def granting(
    allowance: Allowance, predict: Callable[..., Demand], site: Site, free: float
) -> Callable[..., Meter | None]:
    """As `reading`, for what `predict` says of some arguments, if that is more than `free`."""

    def grant(meter: Meter | None, args: tuple[Any, ...], *inputs: Any) -> Meter | None:
        demand = predict(*args)
        if demand is not NOTHING and demand[0] + demand[2] > free:
            meter = meter or Meter(allowance, *inputs)
            meter.grant(demand, site)
        return meter

    return grant


def gather(value: Any) -> Any:
    return list(value) if hasattr(value, "__next__") else value


class Fields:
    """The classes from which all of some fields may be read."""

    def __init__(self, names: frozenset[str]) -> None:
        self.classes: set[type] = set()
        self._each: dict[str, set[type]] = {name: set() for name in names}
        self.admitters = {name: partial(self._admit, name) for name in names}

    def _admit(self, name: str, value: object) -> None:
        cls: Any = type(value)
        if cls in self._each[name]:
            return
        if _has_field(cls, name):
            if len(self._each[name]) < _MAX_CLASSES:
                self._each[name].add(cls)
                if all(_has_field(cls, other) for other in self._each):
                    self.classes.add(cls)
        # Each Row has fields of its own.
        elif name not in (records.declared_fields(value) or ()) or hasattr(cls, name):
            _refuse_attribute(value, name, "field")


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
    if callable(value):
        raise ExprserError(
            "not-plain-data",
            f"a {type(value).__name__} was passed where the library would call it",
            "write the function as a lambda in the shipped code",
        )
    return value


def refuse_alias(value: object) -> None:
    if isinstance(value, list | set | dict | bytearray):
        raise ExprserError(
            "mutation",
            f"an augmented assignment would change a {type(value).__name__} that may have an alias",
            "write it out, as in `a = a + b`, which makes a new one",
        )


def division(left: object, right: object) -> Demand:
    if isinstance(left, int) and isinstance(right, int):
        return Demand(0, 1, left.bit_length() * right.bit_length() / 90_000)
    return NOTHING


def remainder(left: object, right: object) -> Demand:
    return division(left, right) if isinstance(left, int) else BINARY["%"](left, right)


# These run in a frame with real builtins, which the C code under them needs in order to import.


def floor_divide(left: Any, right: Any) -> Any:
    return left // right


def modulo(left: Any, right: Any) -> Any:
    return left % right


def formatted(value: object, spec: str) -> str:
    return format(value, spec)
