"""Which regular expressions may ship, and what matching them costs.

`re` backtracks, so its time is the number of ways that a pattern can read a text. `automaton`
lays those ways out, and `ambiguity` counts them. The check is itself bounded: a pattern too
large to judge is refused.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from ...errors import ExprserError
from ..costs import MAX_OVERLAP
from . import ambiguity
from .automaton import Automaton
from .syntax import parse, survey, too_large

MAX_LENGTH = 65_536


class Profile(NamedTuple):
    """What bounds the size of a pattern's results."""

    groups: int
    nesting: int
    """How deep its groups nest, counting the whole match as one."""
    looked: int
    """How much text the groups inside look-arounds can capture, per match."""
    shortest: int
    """The length of its shortest match."""


def check(
    source: str | bytes, flags: int, method: str = "search"
) -> Literal["linear", "polynomial"]:
    """How time grows with the text, for this method of the pattern. Refuses exponential growth.

    Every method but `match` and `fullmatch` starts again at each position, as `search` does.
    """
    method = method if method in ("match", "fullmatch") else "search"
    return "polynomial" if _is_polynomial(source, flags, method) else "linear"


def profile(source: str | bytes, flags: int) -> Profile:
    """The pattern's profile, if `check` accepts it."""
    return _examine(source, flags)[0]


@lru_cache(512)
def _is_polynomial(source: str | bytes, flags: int, method: str) -> bool:
    return _examine(source, flags)[1] or ambiguity.is_polynomial(_automaton(source, flags), method)


@lru_cache(4)
def _automaton(source: str | bytes, flags: int) -> Automaton:
    return Automaton(_parse(source, flags), isinstance(source, bytes))


@lru_cache(4)
def _parse(source: str | bytes, flags: int) -> Any:
    if len(source) > MAX_LENGTH:
        raise too_large(f"is longer than {MAX_LENGTH:,} characters")
    if flags & (re.LOCALE | re.DEBUG | 1):  # 1 is TEMPLATE, which 3.13 removed
        raise _ambient()
    tree = parse(source, flags)
    if survey(tree).flags & re.LOCALE:
        raise _ambient()
    return tree


def _ambient() -> ExprserError:
    message = "a pattern cannot use the LOCALE, DEBUG or TEMPLATE flag"
    return ExprserError("pattern-flag", message, "leave the flag out")


@lru_cache(512)
def _examine(source: str | bytes, flags: int) -> tuple[Profile, bool]:
    """The profile, and whether the pattern is slow even before its loops are compared."""
    try:
        tree = _parse(source, flags)
        found = survey(tree)
        if found.nesting + found.looking > MAX_OVERLAP:
            raise too_large(f"has more than {MAX_OVERLAP} groups that can overlap")
        automaton = _automaton(source, flags)
        re.compile(source, flags)
    except RecursionError:
        raise too_large("is nested too deeply") from None
    except (re.error, ValueError, OverflowError) as error:
        raise ExprserError("invalid-pattern", f"the pattern is not valid: {error}") from None
    if ambiguity.is_exponential(automaton):
        raise ExprserError(
            "exponential-pattern",
            f"the pattern {source[:80]!r} can take exponential time: "
            "a repeated part matches the same text in more than one way",
            r"make the repeat unambiguous: `(\w+\s)*` for `(\w+\s?)*`, `a+` for `(a+)+`; "
            "or make the inner repeat possessive: `a++`",
        )
    shape = Profile(tree.state.groups - 1, found.nesting, found.looked, tree.getwidth()[0])
    return shape, automaton.rereads or ambiguity.branches_widely(automaton)
