"""Checking a function in a file that is not imported.

The lowering is the one that `serialize` uses. Only the answers to its questions about names
differ: a resolver may give another `Definition`, or `UNKNOWN`. So what is refused here is refused
there, and what passes with nothing unknown ships.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .. import tree
from ..errors import Span
from ..policy import DEFAULT, Policy
from .lookups import UNKNOWN
from .lower import Session, lower
from .source import Definition, Source
from .trace import Trace

__all__ = ["UNKNOWN", "Checked", "Definition", "Source", "check"]


class Checked(NamedTuple):
    function: tree.Function
    """An unknown value stands in it as `Captured(name, None)`, and a call of one as `Host`."""
    unknown: tuple[tuple[str, Span | None], ...]
    span: Callable[[object], Span | None]
    """The source of a node of `function`."""


def check(target: object, *, arity: int | None = None, policy: Policy | None = None) -> Checked:
    """Lowers a `Definition` or a library function; a CaptureError if it cannot be shipped."""
    session = Session(Trace(target, getattr(target, "__name__", "function")), policy or DEFAULT)
    function = lower(session, arity)
    anywhere = session.span(function)
    unknown = {(name, session.span(node) or anywhere): None for name, node in session.unknown}
    return Checked(function, tuple(unknown), session.span)
