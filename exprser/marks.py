"""The marks that users put on their own code: `helper`, `host_function`, `attempt`, `disclose`.

A mark belongs to one object. It is stored with that object's identity, because `functools.wraps`
copies attributes to a wrapper that does something else.
"""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from .errors import CaptureError, ExprserError

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
D = TypeVar("D")

_HELPER = "__exprser_helper__"
_HOST = "__exprser_host__"


def helper(function: F) -> F:
    """Lets a `def` with statements be shipped. It stays an ordinary function.

    >>> @helper
    ... def total(rows):
    ...     result = 0
    ...     for row in rows:
    ...         result += row["qty"]
    ...     return result
    """
    plain = function.__func__ if isinstance(function, staticmethod | classmethod) else function
    if type(plain) is not FunctionType:
        raise CaptureError(
            "bad-mark",
            f"@exprser.helper marks a def, not a {type(plain).__name__}",
            "put it directly above the def, under any other decorator",
        )
    setattr(plain, _HELPER, plain)
    return function


def host_function(name: str) -> Callable[[F], F]:
    """Marks code that is installed on workers. Only `name` travels.

    >>> @host_function("geo.country")
    ... def country(ip): ...
    """
    if type(name) is not str or not all(part.isidentifier() for part in name.split(".")):
        raise CaptureError(
            "bad-mark",
            "a host function's name is identifiers joined by dots",
            'write @exprser.host_function("geo.country")',
        )

    def mark(function: F) -> F:
        plain = function.__func__ if isinstance(function, staticmethod) else function
        try:
            setattr(plain, _HOST, (plain, name))
        except (AttributeError, TypeError):
            raise CaptureError(
                "bad-mark",
                f"this {type(function).__name__} cannot be marked as a host function",
                "mark a def that calls it",
            ) from None
        return function

    return mark


def attempt(action: Callable[[], T], default: D) -> T | D:
    """`action()`, or `default` if it raises. exprser's errors and `MemoryError` pass through.

    >>> attempt(lambda: int("-"), 0)
    0
    """
    try:
        return action()
    except (ExprserError, MemoryError):
        raise
    except Exception:
        return default


def disclose(value: T) -> T:
    """`value`. In shipped code, lets it travel whole although it seems to hold a credential.

    >>> german = {"password": "Passwort"}
    >>> translate = lambda word: disclose(german).get(word)
    """
    return value


def is_helper(function: object) -> bool:
    return type(function) is FunctionType and getattr(function, _HELPER, None) is function


def payload_of(function: object) -> bytes | None:
    """The payload that a `portable` callable stands for."""
    read = getattr(type(function), "__exprser_payload__", None)
    return read(function) if read else None


def host_name(function: object) -> str | None:
    """The name that `host_function` gave this very object, if any."""
    try:
        marked, name = object.__getattribute__(function, "__dict__")[_HOST]
    except (AttributeError, KeyError):
        return None
    return str(name) if marked is function else None
