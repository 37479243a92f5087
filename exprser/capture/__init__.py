"""Function to tree: find its syntax, confirm it, resolve its names and lower it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import FunctionType, MethodType
from typing import Any

from .. import tree, wire
from ..errors import CaptureError
from ..policy import DEFAULT, Policy
from . import cache, text
from .lower import Session, lower
from .trace import Trace

__all__ = ["capture", "capture_with_origin", "serialize"]


def serialize(
    function: Callable[..., Any] | str,
    *,
    names: Mapping[str, Any] | None = None,
    policy: Policy | None = None,
) -> bytes:
    """The payload of a lambda, a def that only returns, a library function, or a lambda's text.

    >>> limit = 5
    >>> payload = serialize(lambda row: row["qty"] > limit)
    >>> payload == serialize("lambda row: row['qty'] > limit", names={"limit": 5})
    True

    Captured values are frozen now. Text sees only the library and `names`.
    """
    root = _root(function, names)
    key = _key(function), policy
    if payload := cache.payload(key, root):
        return payload
    session, lowered = _lowered(function, root, None, policy)
    payload = wire.encode(lowered)
    if len(payload) > session.policy.max_payload_bytes:
        raise CaptureError(
            "payload-too-large",
            f"the payload has {len(payload):,} bytes; "
            f"the limit is {session.policy.max_payload_bytes:,}",
            "capture less, join with the table as an input, or raise Policy.max_payload_bytes",
        )
    cache.remember(key, session, lowered, len(payload))
    return payload


def capture(
    function: Callable[..., Any] | str,
    *,
    names: Mapping[str, Any] | None = None,
    arity: int | None = None,
    policy: Policy | None = None,
) -> tree.Function:
    """The validated tree. `arity` is checked, or fixes that of a bare library function."""
    return _lowered(function, _root(function, names), arity, policy)[1]


def capture_with_origin(
    function: Callable[..., Any] | str, arity: int | None = None
) -> tuple[tree.Function, bool]:
    """The validated tree, and whether all of it is this process's own code: no text or payload."""
    session, lowered = _lowered(function, _root(function, None), arity, None)
    return lowered, not (isinstance(function, str) or session.embeds_payload)


def _root(function: object, names: Mapping[str, Any] | None) -> object:
    """The object from which every name is reached."""
    if isinstance(function, str):
        if names is None or isinstance(names, Mapping):
            return dict(names or ())
        raise CaptureError("bad-names", "names= is not a mapping", 'write names={"limit": 5}')
    if not callable(function):
        raise CaptureError(
            "not-a-function",
            f"a value of type {type(function).__name__} is not a function",
            "pass a lambda, a def, a library function, or a lambda's text",
        )
    if names is not None:
        raise CaptureError(
            "bad-names", "names= is only for text", "a function brings its own variables"
        )
    return function


def _key(function: object) -> object:
    """What narrows the search of the cache. A replay then checks the function itself."""
    if type(function) is MethodType:
        function = function.__func__
    if type(function) is FunctionType:
        return id(function.__code__)
    return function if isinstance(function, str) else (type(function), _name(function))


def _name(function: object) -> str:
    name = getattr(function, "__name__", None)
    return name if type(name) is str and name.isidentifier() else "function"


def _lowered(
    function: object, root: object, arity: int | None, policy: Policy | None
) -> tuple[Session, tree.Function]:
    session = Session(Trace(root, _name(function)), policy or DEFAULT)
    return session, lower(
        session, arity, text.parse(function) if isinstance(function, str) else None
    )
