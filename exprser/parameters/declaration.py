"""Declaring a parameter, and checking a value against the declaration.

Bounds and choices apply to each item of a list. `max_length` counts the characters of a str, or
the items of a list.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from math import isfinite
from typing import Any, Generic, TypeVar, get_args, get_origin

from .. import tree, values
from ..errors import CaptureError, ExprserError
from ..values.records import is_name

T = TypeVar("T")

TYPES: dict[str, type] = {
    cls.__name__: cls for cls in (bool, int, float, Decimal, str, date, datetime)
}
MAX_VALUE_BYTES = 1 << 20
"""The encoded size of one value, and of one declaration. Values are written to logs."""

_TYPE_HINT = f"use {', '.join(TYPES)}, or a list of one, such as list[int]"


class Parameter(Generic[T]):
    """A typed slot that each run fills. Shipped code reads it as `.value`."""

    __slots__ = ("declaration",)

    def __init__(self, declaration: tree.Param) -> None:
        self.declaration = declaration

    @property
    def value(self) -> T:
        """The value that the run gives. Outside shipped code, reading it is an error."""
        raise ExprserError(
            "unbound-parameter",
            f"the parameter {self.declaration.name!r} has a value only in shipped code",
            "read .value inside a job's function, and give it with params= or --param",
        )

    def __repr__(self) -> str:
        return f"<parameter {describe(self.declaration)}>"


def param(
    name: str,
    type: type[T],
    *,
    min: Any = None,
    max: Any = None,
    choices: Iterable[Any] | None = None,
    max_length: int | None = None,
) -> Parameter[T]:
    """Declares a parameter. The declaration is part of the payload; the value is not.

    >>> least = param("least", int, min=1, max=100)
    >>> is_enough = lambda row: row["qty"] >= least.value
    """
    try:
        declaration = tree.Param(name, _type_name(type), min, max, _listed(choices), max_length)
        declaration = _with_exact_bounds(declaration)
        check_declaration(declaration)
    except ExprserError as error:
        raise CaptureError(error.code, error.message, error.hint) from None
    return Parameter(declaration)


def _type_name(annotation: Any) -> str:
    is_list = get_origin(annotation) is list and len(get_args(annotation)) == 1
    item = get_args(annotation)[0] if is_list else annotation
    if item not in TYPES.values():
        message = f"a parameter cannot have the type {annotation!r:.60}"
        raise ExprserError("bad-parameter", message, _TYPE_HINT)
    return f"list[{item.__name__}]" if is_list else str(item.__name__)


def _listed(choices: Any) -> tuple[Any, ...] | None:
    if isinstance(choices, set | frozenset):  # A set's own order changes with the hash seed.
        return tuple(sorted(choices, key=values.encode))
    if isinstance(choices, str) or not isinstance(choices, Iterable | None):
        raise ExprserError("bad-parameter", "choices is not a list", 'write choices=["a", "b"]')
    return None if choices is None else tuple(choices)


def _with_exact_bounds(declaration: tree.Param) -> tree.Param:
    """Lets `min=0` bound a float or a Decimal."""
    cls = item_type(declaration)
    low, high = (
        cls(bound) if type(bound) is int and cls in (float, Decimal) else bound
        for bound in (declaration.min, declaration.max)
    )
    return declaration._replace(min=low, max=high)


def is_list(declaration: tree.Param) -> bool:
    return declaration.type.startswith("list[") and declaration.type.endswith("]")


def item_type(declaration: tree.Param) -> type:
    """The type of the value, or of each item if the value is a list."""
    name = declaration.type[len("list[") : -1] if is_list(declaration) else declaration.type
    if name not in TYPES:
        raise ExprserError("bad-parameter", f"{name!r:.40} is not a parameter's type", _TYPE_HINT)
    return TYPES[name]


def placeholder(declaration: tree.Param) -> Any:
    """Some value of the declared type."""
    cls: Any = item_type(declaration)
    item = cls(2000, 1, 1) if issubclass(cls, date) else cls(1)
    return [item] if is_list(declaration) else item


def describe(declaration: tree.Param) -> str:
    """The declaration in one line, such as `least: int, min 1, max 100`."""
    return ", ".join([f"{declaration.name}: {declaration.type}", *_bounds(declaration)])


def _bounds(declaration: tree.Param) -> list[str]:
    def shown(value: Any) -> str:
        if type(value) is tuple:
            return f"[{', '.join(map(shown, value))}]"
        return repr(value) if type(value) is str else str(value)

    bounds = zip(declaration._fields[2:], declaration[2:], strict=True)
    return [f"{name} {shown(bound)}" for name, bound in bounds if bound is not None]


def check_declaration(declaration: tree.Param) -> None:
    """Refuses a declaration that is malformed, or that no value could meet."""
    name, _, low, high, choices, max_length = declaration
    if type(name) is not str or not is_name(name):
        message = f"the parameter's name {name!r:.60} is not an identifier"
        raise ExprserError("bad-parameter", message, 'use a name such as "day"')

    def require(condition: object, message: str, hint: str) -> None:
        if not condition:
            raise ExprserError("bad-parameter", f"the parameter {name!r} {message}", hint)

    cls = item_type(declaration)
    require(
        choices is None or (type(choices) is tuple and choices),
        "has no choices",
        "list at least one, or leave choices out",
    )
    for bound in (*(each for each in (low, high) if each is not None), *(choices or ())):
        require(
            type(bound) is cls and _is_finite(bound),
            f"has a bound or choice that is not a finite {cls.__name__}",
            "give min, max and choices in the parameter's own type",
        )
    if max_length is not None:
        require(
            (cls is str or is_list(declaration)) and type(max_length) is int and max_length >= 0,
            "cannot have this max_length",
            "give a whole number, and only for a str or a list",
        )
    values.freeze([*declaration], name, MAX_VALUE_BYTES)
    require(
        high is None or _is_within(high, low, None),
        "has a min that is not below its max",
        "swap them; give a time zone to both datetimes or to neither",
    )


def checked_value(declaration: tree.Param, value: Any) -> Any:
    """A private copy of `value`, if it has exactly the declared type and is within the bounds."""

    def refusal(problem: str) -> ExprserError:
        message = f"the value of the parameter {declaration.name!r} {problem}"
        return ExprserError("bad-parameter-value", message, f"it takes {describe(declaration)}")

    cls = item_type(declaration)
    if type(value) is not (list if is_list(declaration) else cls):
        raise refusal(f"has the type {type(value).__name__}")
    try:
        value = values.freeze(value, declaration.name, MAX_VALUE_BYTES)
    except CaptureError as error:
        raise refusal(f"is refused: {error.message}") from None
    if declaration.max_length is not None and len(value) > declaration.max_length:
        raise refusal(f"has a length of {len(value):,}")
    choices = None if declaration.choices is None else set(declaration.choices)
    for item in value if is_list(declaration) else [value]:
        if type(item) is not cls:
            raise refusal(f"has an item of type {type(item).__name__}")
        if not _is_finite(item):
            raise refusal("is not finite")
        if not _is_within(item, declaration.min, declaration.max):
            raise refusal("is out of bounds")
        if choices is not None and item not in choices:
            raise refusal("is not one of the choices")
    return value


def _is_finite(value: object) -> bool:
    if type(value) is int:  # Python refuses to print an int of more than 4,300 digits.
        return value.bit_length() < 14_000
    if type(value) is Decimal:
        return value.is_finite()
    return type(value) is not float or isfinite(value)


def _is_within(value: Any, low: Any, high: Any) -> bool:
    try:
        return (low is None or low <= value) and (high is None or value <= high)
    except TypeError:  # One datetime has a time zone and the other has none.
        return False
