"""Code for operators. One that may outgrow its operands is guarded by tests of their types."""

from __future__ import annotations

import ast
import sys
from collections import deque

from .. import tree as t
from ..analysis.ir import Read, Term
from ..analysis.variables import assigned_in
from ..budget.meter import Meter
from ..budget.weight import SIZED
from ..library import symbols
from ..library.formats import percent_growth
from ..library.operators import BINARY
from ..library.shapes import FLOAT, tuple_of
from . import changes, guards, metering, mutation
from . import syntax as s
from .data import assign, extend, load_item, may_extend, opaque, short_circuit, store_item
from .emitter import Emitter, Statements, rule
from .metering import is_small_int, is_small_number

_FRAMED = {"//": guards.floor_divide, "%": guards.modulo}
_SIMPLE: tuple[type, ...] = (int, float, str, bool, type(None))
_FRONT = 12
_EXTENDED: dict[str, tuple[type, ...]] = {"+": (list, deque), "|": (set, dict), "-": (set,)}
"""The classes for which `a op= b` takes no longer than reading `b`."""


@rule(t.Unary)
def _unary(e: Emitter, term: Term) -> ast.expr:
    return s.UnaryOp(symbols.UNARY[term.node.op], e.emit(term.kids[0]))


@rule(t.Binary)
def _binary(e: Emitter, term: Term) -> ast.expr:
    cuts = any(type(kid.node) is t.Slice for kid in term.kids)  # Cutting is charged in any case.
    is_read = any(kid in e.charges.reads and e.types.of(kid) is None for kid in term.kids)
    if is_read and term.node.op in ("+", "-", "*", "/") and not term.extends and not cuts:
        return _arithmetic(e, term)
    left, right = e.operands(term.kids)
    if term.extends:
        return _accumulate(e, term, e.atom(left), e.atom(right))
    return _operate(e, term, left, right)


def _arithmetic(e: Emitter, term: Term) -> ast.expr:
    """An operator on values of unknown size. Nothing is charged if the right operand is a float."""
    e.charged_later.update(term.kids)
    left, right = e.atoms(term.kids)

    def charge() -> None:
        metering.charged(e, term.kids[0], left)
        metering.charged(e, term.kids[1], right)
        _predict(e, term, left, right)

    e.block += s.unless(e.is_a(term.kids[1], right, float), *e.apart(charge)[0])
    return s.BinOp(left, symbols.BINARY[term.node.op], right)


def _operate(e: Emitter, term: Term, left: ast.expr, right: ast.expr) -> ast.expr:
    op, (a, b) = term.node.op, term.kids[:2]
    # Dividing by a huge int imports a module, so it must happen in a frame of `guards`.
    framed = op in _FRAMED and e.types.of(a) in (None, int) and e.types.of(b) in (None, int)
    framed = framed and is_small_int(e, b, right) is not s.TRUE
    if framed or term in e.charges.results:
        left, right = e.atom(left), e.settled(right)
    result = s.BinOp(left, symbols.BINARY[op], right)
    if not framed:
        _predict(e, term, left, right)
        return result
    name = e.names.temp()
    slow = metering.predicted(e, BINARY[op], e.charges.results.get(term), [left, right])
    slow.append(s.assign(name, e.call(_FRAMED[op], left, right)))
    e.block += s.branch(_is_modest(e, term, left, right), [s.assign(name, result)], slow)
    return s.load(name)


def _predict(e: Emitter, term: Term, left: ast.expr, right: ast.expr) -> None:
    if site := e.charges.results.get(term):
        charge = metering.predicted(e, BINARY[term.node.op], site, [left, right])
        e.block += s.unless(_is_modest(e, term, left, right), *charge)


def _is_modest(e: Emitter, term: Term, left: ast.expr, right: ast.expr) -> ast.expr:
    """A quick test that the result is no larger than cost analysis has booked."""
    if e.names.is_large:
        return s.FALSE
    op, (a, b) = term.node.op, term.kids[:2]
    if op == "*":
        if term in e.charges.modest:
            numbers = int, *_rounded()
            squared = s.TRUE if left is right else e.is_a(b, right, *numbers)
            return s.all_of(e.is_a(a, left, *numbers), squared)
        ints = s.all_of(is_small_int(e, b, right), e.is_a(a, left, int))
        return s.any_of(e.is_a(b, right, float), ints, e.is_a(a, left, *_rounded()))
    if op in ("**", "<<"):
        few = s.compare(right, "<=", s.Constant(16 if op == "**" else 256))
        few = s.all_of(e.is_a(b, right, int), few)
        if op == "<<":
            return few
        return s.any_of(e.is_a(a, left, float), s.all_of(is_small_int(e, a, left), few))
    if op == "%" and e.types.of(a) in (str, bytes):
        parts = right.elts if isinstance(right, ast.Tuple) else [right]
        shape = tuple_of(*[FLOAT] * len(parts)) if isinstance(right, ast.Tuple) else FLOAT
        if percent_growth(e.types.value(a), shape) is None:
            return s.FALSE
        simple = e.bind(s.class_set(*_SIMPLE))
        return s.all_of(*[s.compare(e.call(type, part), "in", simple) for part in parts])
    dividend = s.TRUE if op == "//" else e.is_a(a, left, int, float)
    return s.all_of(dividend, is_small_number(e, b, right))


def _rounded() -> tuple[type, ...]:
    """The numbers whose products are rounded. No Decimal exists before its module is imported."""
    decimal = getattr(sys.modules.get("decimal"), "Decimal", None)
    return (float, decimal) if decimal else (float,)


def _charge_copy(e: Emitter, term: Term, old: ast.expr) -> Statements:
    site = e.charges.copies.get(term)
    if site is None:
        return []
    short = metering.is_short(e, term.kids[0], old, [str], metering.SHORT_IN_LOOP)
    return s.unless(short, s.Expr(e.charge(Meter.read, old, e.bind(site))))


def _accumulate(e: Emitter, term: Term, old: ast.expr, added: ast.expr) -> ast.expr:
    """`acc + more` or `acc | more` in a fold."""
    op, own, name = term.node.op, e.active.own_total, e.names.temp()
    plain = s.assign(name, s.BinOp(old, symbols.BINARY[op], added))
    same = s.compare(e.call(type, old), "is", e.call(type, added))
    in_place = s.all_of(may_extend(e, term.kids[0], old, *_EXTENDED[op]), same)
    copy: Statements = [plain]
    if own:
        copy = [*_charge_copy(e, term, old), plain, s.assign(own, s.load(name))]
    number = is_small_number(e, term.kids[0], old) if own else e.is_a(term.kids[0], old, int, float)
    other = s.branch(in_place, [s.assign(name, old), *extend(e, name, op, added)], copy)
    e.block += s.branch(s.FALSE if e.types.of(term.kids[1]) in SIZED else number, [plain], other)
    return s.load(name)


@rule(t.Update)
def _update(e: Emitter, term: Term) -> ast.expr:
    old_term, added_term, *variable = term.kids
    if isinstance(old_term, Read):
        old, slot = e.emit(old_term), old_term.node.slot
    else:
        container, key = e.atoms(old_term.kids)
        old = e.hold(metering.charged(e, old_term, load_item(e, old_term, container, key)))
    block, added = e.emit_apart(added_term)
    direct = isinstance(old_term, Read) and (term.extends or old_term.variable.counter)
    if direct and slot not in assigned_in([term.node.value]):
        # CPython extends a string in place only if no temporary holds it.
        e.block += [*block, s.AugAssign(e.target(slot), symbols.BINARY[term.node.op], added)]
        return s.NONE
    old = e.atom(old)
    e.block += block
    changes_old = term in e.aliases.changes
    result = (_change if changes_old else _operate)(e, term, old, e.atom(added))
    if variable:
        assign(e, variable[0], result)
    else:
        store_item(e, old_term, container, key, e.atom(result))
    return s.NONE


def _change(e: Emitter, term: Term, old: ast.expr, added: ast.expr) -> ast.expr:
    """`old op= added`, where `old` may be a container."""
    op, old_term = term.node.op, term.kids[0]
    checks, _ = e.apart(lambda: mutation.check_target(e, old_term, old))
    if op == "+" and e.names.orders_sets and e.types.of(term.kids[1]) in (None, set, frozenset):
        # `a_list += a_set` iterates over the set.
        added = e.hold(added)
        is_set = e.is_a(term.kids[1], added, set, frozenset)
        iterates = s.all_of(is_set, e.is_a(old_term, old, *_EXTENDED[op]))
        checks += s.branch(iterates, [s.assign(added.id, e.call(guards.in_fixed_order, added))], [])
    if old_term in e.aliases.accumulator:
        checks += mutation.journal(e, changes.record_operator, old, s.Constant(op), added)
    checks += s.unless(e.is_a(old_term, old, *_EXTENDED.get(op, ())), *_charge_copy(e, term, old))
    number = is_small_number(e, old_term, old) if e.metered else e.is_a(old_term, old, int, float)
    e.block += s.unless(number, *checks)
    _predict(e, term, old, added)
    result = e.hold(old)
    e.block.append(s.AugAssign(s.store(result.id), symbols.BINARY[op], added))
    return result


@rule(t.Compare)
def _compare(e: Emitter, term: Term) -> ast.expr:
    ops, kids = term.node.ops, term.kids
    if len(ops) == 1:
        left, right = e.operands(kids)
        return _link(e, term, 0, left, right)
    left = e.atom(e.emit(kids[0]))
    links: list[tuple[Statements, ast.expr]] = []
    for at, kid in enumerate(kids[1:]):
        outer, e.block = e.block, []
        right = e.emit(kid)
        right = e.atom(right) if at < len(ops) - 1 else right
        link = _link(e, term, at, left, right)
        links.append((e.block, link))
        e.block, left = outer, right
    return short_circuit(e, "and", links)


def _link(e: Emitter, term: Term, at: int, left: ast.expr, right: ast.expr) -> ast.expr:
    op = term.node.ops[at]
    container = term.kids[at + 1]
    if container in e.charges.searches:
        left, right = e.atom(left), e.atom(right)
        few = metering.is_short(e, container, right, SIZED, metering.SHORT_IN_LOOP)
        quick = s.any_of(e.is_a(container, right, set, frozenset, dict), few)
        # A hit among a long list's first items is as free as one in a short list.
        front = s.Subscript(right, s.Slice(None, s.Constant(_FRONT), None), s.LOAD)
        early = s.all_of(e.is_a(container, right, list, tuple), s.compare(left, "in", front))
        late = s.compare(left, "in", e.charge(Meter.search, left, right))
        found = s.choose(quick, s.compare(left, "in", right), s.any_of(early, late))
        return found if op == "in" else s.UnaryOp(symbols.UNARY["not"], found)
    if op in ("is", "is not"):
        left, right = (x if _is_singleton(x) else opaque(e, x) for x in (left, right))
    return s.compare(left, op, right)


def _is_singleton(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) and type(value.value) in (bool, type(None))
