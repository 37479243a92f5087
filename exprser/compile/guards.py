"""The inline tests that keep ordinary values off the slow paths, and the charges behind them.

A test that a term's shape already answers is `TRUE` or `FALSE`, and costs nothing.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .. import tree as t
from ..analysis.ledger import FREE_STEPS
from ..analysis.terms import UNKNOWN, Term
from ..budget.meter import Site
from ..budget.weight import SIZED, glance
from ..library import symbols
from ..library.entry import NOTHING, Demand
from . import checks
from . import syntax as s

if TYPE_CHECKING:
    from .emitter import Emitter

SHORT_IN_LOOP, SHORT = 64, 4096
"""The length of text that passes a site uncharged. Outside loops a site is passed only once."""

_WORD = s.Constant(64)


def type_of(value: ast.expr) -> ast.expr:
    return s.Call(s.TYPE, [value], [])


def is_a(e: Emitter, term: Term, value: ast.expr, cls: type) -> ast.expr:
    if term.shape.type is not None:
        return s.TRUE if term.shape.type is cls else s.FALSE
    test = s.compare(type_of(value), "is", e.bind(cls))
    return hoist(e, term, value, cls.__name__, test) if e.loops else test


def is_among(e: Emitter, term: Term, value: ast.expr, classes: frozenset[type]) -> ast.expr:
    if term.shape.type is not None:
        return s.TRUE if term.shape.type in classes else s.FALSE
    return s.compare(type_of(value), "in", e.bind(classes))


def is_small_int(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    if term.shape.type is bool or (type(term.value) is int and term.value.bit_length() <= 64):
        return s.TRUE
    if term.shape.type not in (None, int):
        return s.FALSE
    narrow = s.compare(s.method(value, "bit_length"), "<=", _WORD)
    test = s.all_of(is_a(e, term, value, int), narrow)
    return hoist(e, term, value, "small int", test)


def is_short(value: ast.expr, limit: int) -> ast.expr:
    return s.compare(s.call(s.LEN, value), "<=", s.Constant(limit))


def is_short_text(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    limit = SHORT_IN_LOOP if e.loops else SHORT
    return s.all_of(is_a(e, term, value, str), is_short(value, limit))


def has_few(e: Emitter, term: Term, value: ast.expr, limit: int) -> ast.expr:
    """Whether iterating over `value` is known to give at most `limit` items."""
    if term.shape.type is not range:
        return s.all_of(is_among(e, term, value, SIZED), is_short(value, limit))
    # Its length would say nothing of how large its items are, and may overflow.
    start, stop = (s.Attribute(value, name, s.LOAD) for name in ("start", "stop"))
    ops = [symbols.COMPARISONS[op] for op in ("<=", "<=", ">=", ">=")]
    return s.Compare(s.Constant(0), ops, [start, s.Constant(limit), stop, s.Constant(-1)])


def hoist(e: Emitter, term: Term, value: ast.expr, kind: str, test: ast.expr) -> ast.expr:
    """Moves a test of a variable that no open loop changes to before those loops."""
    if not _is_hoisted(e, term, value) or isinstance(test, ast.Constant):
        return test
    assert e.before_loop is not None
    key = value, kind
    if key not in e.hoisted:
        name = e.names.temp()
        e.before_loop.append(s.assign(name, test))
        e.hoisted[key] = s.load(name)
    return e.hoisted[key]


def _is_hoisted(e: Emitter, term: Term, value: ast.expr) -> bool:
    if e.before_loop is None or not term.steady or term.level or term.wild:
        return False
    variable = e.active.variables.get(getattr(term.node, "slot", -1))
    return value is variable and isinstance(value, ast.Name)


def passes_free(e: Emitter, term: Term, value: ast.expr, site: Site) -> ast.expr:
    """Whether `value` is so small that its site need not charge for it."""
    if term.value is not UNKNOWN or e.names.is_large:
        return s.FALSE
    limit = SHORT_IN_LOOP if e.loops else SHORT
    if term.shape.type is range:
        return has_few(e, term, value, limit // 4)
    if not site.deep:
        return hoist(e, term, value, "few", has_few(e, term, value, limit // 4))
    # What is not tested for here, `glance` finds out, in twice the time.
    cls, tests = term.shape.type, []
    if cls or not (type(term.node) is t.Slice or _is_hoisted(e, term, value)):
        tests += [is_small_int(e, term, value), is_a(e, term, value, float)]
    if cls or not _is_hoisted(e, term, value):
        tests.insert(0 if site.walked else 2, is_short_text(e, term, value))
    if cls in (None, list, tuple, set, frozenset, dict):
        tests.append(s.call(e.bind(glance), value, s.Constant(limit)))
    return hoist(e, term, value, "small", s.any_of(*tests))


def checked(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    """`value`, after the charges and refusals that its term asks for."""
    if term.chained:
        e.block.append(s.Expr(e.charge("link")))
    if isinstance(value, ast.Starred):
        return s.Starred(_charge(e, term, e.hold(s.Tuple([value], s.LOAD))), s.LOAD)
    if term.uncallable:
        value = s.call(e.bind(checks.uncallable), value)
    return _charge(e, term, value)


def _charge(e: Emitter, term: Term, value: ast.expr) -> ast.expr:
    if site := term.charge:
        value = e.atom(value)
        free = passes_free(e, term, value, site)
        if term.shape.type is None and site.walked and type(term.node) is not t.Slice:
            # An iterator comes back wrapped.
            charged = e.charge("read", value, e.bind(site))
            value = e.hold(charged if free is s.FALSE else s.IfExp(free, value, charged))
        else:
            e.block += s.unless(free, read(e, value, site))
    if (site := term.trips) and not term.endless:
        value = e.atom(value)
        charged = e.charge("pace" if term.paces else "trips", value, e.bind(site))
        few = s.FALSE if e.names.is_large else _makes_few_trips(e, term, value, site)
        value = e.hold(charged if few is s.FALSE else s.IfExp(few, value, charged))
    return value


def trip_steps(site: Site) -> float:
    """What one trip takes from the unmetered steps, which also stand for about a megabyte."""
    return max(site.rate, site.peak / 50, 1)


def _makes_few_trips(e: Emitter, term: Term, source: ast.expr, site: Site) -> ast.expr:
    if not e.loops:
        return has_few(e, term, source, int(FREE_STEPS / trip_steps(site)))
    if term.shape.type is range:
        sized = has_few(e, term, source, FREE_STEPS)
    else:
        sized = hoist(e, term, source, "sized", is_among(e, term, source, SIZED))
    return s.all_of(sized, e.affords(s.call(s.LEN, source), trip_steps(site)))


def read(e: Emitter, value: ast.expr, site: Site) -> ast.stmt:
    """A statement that charges for `value`, which nothing will iterate over if it is lazy."""
    meter, charge = e.meter_if_made(), e.bind(checks.reading(e.allowance, site))
    return s.assign(meter.id, s.call(charge, meter, value, *e.inputs))


def predicted(
    e: Emitter,
    predict: Callable[..., Demand],
    site: Site,
    needless: ast.expr,
    args: list[ast.expr],
    keywords: Sequence[ast.keyword] = (),
) -> list[ast.stmt]:
    """Statements that charge for what `predict` says of these arguments, when not `needless`.

    The caller makes that test. Behind one they seldom run, so they are short rather than quick.
    """
    if needless is s.TRUE:
        return []
    free = -1 if e.loops else SHORT // 4
    if not keywords and (needless is not s.FALSE or e.names.is_large):
        meter, grant = e.meter_if_made(), e.bind(checks.granting(e.allowance, predict, site, free))
        return [s.assign(meter.id, s.call(grant, meter, s.Tuple(args, s.LOAD), *e.inputs))]
    name = e.names.temp()
    demand = s.NamedExpr(s.store(name), s.Call(e.bind(predict), args, [*keywords]))
    test = s.compare(demand, "is not", e.bind(NOTHING))
    if not e.loops:
        elements, steps = (s.Subscript(s.load(name), s.Constant(at), s.LOAD) for at in (0, 2))
        total = s.BinOp(elements, symbols.BINARY["+"], steps)
        test = s.all_of(test, s.compare(total, ">", s.Constant(free)))
    return [s.If(test, [s.Expr(e.charge("grant", s.load(name), e.bind(site)))], [])]


def rethrow(e: Emitter) -> ast.ExceptHandler:
    """The handler that goes before any other, so that shipped code cannot catch a refusal."""
    return s.ExceptHandler(e.bind(checks.UNCATCHABLE), None, [s.Raise()])
