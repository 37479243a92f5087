"""Code that charges the budget where cost analysis says so.

Each charge stands behind an inline test that lets small values pass without a call.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from .. import tree as t
from ..analysis.ir import Term
from ..budget.meter import Meter, Site, first_trips
from ..budget.weight import FIXED_SIZE, SIZED, glance, glance_once
from ..library import symbols
from ..library.entry import NOTHING
from . import syntax as s

if TYPE_CHECKING:
    from .emitter import Emitter

SHORT_IN_LOOP, SHORT = 64, 4096
"""The length of text that passes a site uncharged. Outside loops a site is passed only once."""

_NARROW = 256
"""The bits in an int that is as cheap to compute with as any."""


def is_small_int(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    known = e.types.value(term)
    if e.types.of(term) is bool or (type(known) is int and known.bit_length() <= _NARROW):
        return s.TRUE
    narrow = s.compare(e.call(int.bit_length, value), "<=", s.Constant(_NARROW))
    return s.all_of(e.is_a(term, value, int), narrow)


def is_small_number(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    return s.any_of(is_small_int(e, term, value), e.is_a(term, value, float))


def is_short(
    e: Emitter, term: Term, value: ast.expr, classes: Iterable[type], most: int
) -> ast.expr:
    short = s.compare(e.call(len, value), "<=", s.Constant(most))
    return s.all_of(e.is_a(term, value, *classes), short)


def free_length(e: Emitter) -> int:
    return SHORT_IN_LOOP if e.loops else SHORT


def _passes_free(e: Emitter, term: Term, value: ast.expr, site: Site) -> ast.expr:
    """Whether `value` is so small that its site need not charge for it."""
    if term in e.types.constants or e.names.is_large:
        return s.FALSE
    limit, cls = free_length(e), e.types.of(term)
    if not site.deep:
        return is_short(e, term, value, SIZED, limit // 4)
    text = is_short(e, term, value, [bytes if cls is bytes else str], limit)
    if cls is not None and cls not in (list, tuple, set, frozenset, dict):
        return s.any_of(text, is_small_number(e, term, value))
    # `glance` would answer for all of these, in twice the time.
    tests = [text]
    if cls is None and type(term.node) is not t.Slice:
        fixed = s.compare(e.call(type, value), "in", e.bind(FIXED_SIZE))
        numbers = [is_small_int(e, term, value), fixed]
        tests = [text, *numbers] if site.walked else [*numbers, text]
    if e.loops < 2 or not site.stable or type(term.node) is not t.Var:
        return s.any_of(*tests, e.call(glance, value, s.Constant(limit)))
    # Nested loops meet the same items again and again, so each is looked into only once.
    light = s.load(e.per_call(s.Dict([], [])))
    seen = s.all_of(e.is_a(term, value, tuple), s.compare(e.call(id, value), "in", light))
    return s.any_of(
        tests[0], seen, *tests[1:], e.call(glance_once, value, s.Constant(limit), light)
    )


def charged(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    """`value`, after the charges that its term has."""
    if e.metered and term in e.aliases.chains:
        e.block.append(s.Expr(e.charge(Meter.link)))
    site = e.charges.reads.get(term)
    if site is None:
        return value
    value = e.atom(value)
    free, read = _passes_free(e, term, value, site), e.charge(Meter.read, value, e.bind(site))
    if e.types.of(term) is None and site.walked and type(term.node) is not t.Slice:
        return e.hold(s.choose(free, value, read))  # An iterator comes back wrapped.
    e.block += s.unless(free, s.Expr(read))
    return value


def count_trip(e: Emitter, loop: Term) -> None:
    """Starts a loop's body. Trips are counted down inline, and charged for a batch at a time."""
    if site := e.charges.loops.get(loop):
        name = e.per_call(s.Constant(first_trips(site, len(e.charges.loops))))
        left = s.NamedExpr(s.store(name), s.BinOp(s.load(name), symbols.BINARY["-"], s.Constant(1)))
        e.block += s.unless(left, s.assign(name, e.charge(Meter.trips, e.bind(site))))


def predicted(
    e: Emitter,
    predict: object,
    site: Site | None,
    args: Sequence[ast.expr],
    keywords: Sequence[ast.keyword] = (),
) -> list[ast.stmt]:
    """Statements that charge for what `predict` says of these arguments."""
    if site is None:
        return []
    name = e.names.temp()
    demand = s.NamedExpr(s.store(name), s.Call(e.bind(predict), [*args], [*keywords]))
    test = s.compare(demand, "is not", e.bind(NOTHING))
    if not e.loops:
        elements, steps = (s.Subscript(s.load(name), s.Constant(at), s.LOAD) for at in (0, 2))
        total = s.BinOp(elements, symbols.BINARY["+"], steps)
        test = s.all_of(test, s.compare(total, ">", s.Constant(SHORT // 4)))
    return [s.If(test, [s.Expr(e.charge(Meter.grant, s.load(name), e.bind(site)))], [])]
