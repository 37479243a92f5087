"""Code that goes before a change of a container, and around a value that must be copied first."""

from __future__ import annotations

import ast
from collections import defaultdict

from ..analysis.ir import Term
from ..library import copies
from ..library.entry import Trait
from . import changes
from . import syntax as s
from .emitter import Emitter

_PLAIN = (*copies.MUTABLE, defaultdict, int, float, str, tuple)


def private(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    """A value from outside, or a copy if the function may change it."""
    if term not in e.aliases.copies:
        return value
    return e.hold(
        e.call(copies.deep_copy if e.aliases.copies[term] else copies.shallow_copy, value)
    )


def check_target(e: Emitter, term: Term, target: ast.expr, *, plain: bool = False) -> None:
    """Refuses to change a constant, or an object that may not be `plain` data."""
    if not plain:
        e.block += s.unless(
            e.is_a(term, target, *_PLAIN), s.Expr(e.call(changes.check_plain, target))
        )
    if term in e.aliases.constant:
        shared = s.compare(e.call(id, target), "in", e.bind(e.aliases.constant_ids))
        e.block.append(s.If(shared, [s.Expr(e.call(changes.refuse_constant))], []))


def before_change(
    e: Emitter, term: Term, target: ast.expr, how: Trait, argument: ast.expr, *, plain: bool = False
) -> None:
    check_target(e, term, target, plain=plain)
    if term in e.aliases.accumulator:
        e.block += journal(e, changes.record, target, e.bind(how), argument)


def before_lookup(e: Emitter, term: Term, container: ast.expr) -> None:
    """Looking into an accumulator's defaultdict may add a key."""
    noted = journal(e, changes.record, container, e.bind(Trait.APPENDS))
    e.block += s.branch(e.is_a(term, container, defaultdict), noted, [])


def journal(e: Emitter, record: object, *args: ast.expr) -> list[ast.stmt]:
    """Statements that note a change of a fold's accumulator, if records are being skipped."""
    if e.journal is None:
        return []
    return [
        s.If(s.compare(e.journal, "is not", s.NONE), [s.Expr(e.call(record, e.journal, *args))], [])
    ]
