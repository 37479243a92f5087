"""Code for operators. One that may outgrow its operands is guarded by tests of their types."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable

from .. import tree as t
from ..analysis.operators import modest_template
from ..analysis.terms import FIXED, Term, is_free
from ..budget.meter import Site
from ..library import symbols
from ..library.entry import Demand
from ..library.operators import BINARY
from . import checks, guards
from . import syntax as s
from .data import is_mine, opaque, short_circuit
from .emitter import Block, Emitter, rule
from .guards import is_a, is_among, is_small_int

_PREDICTIONS: dict[str, Callable[..., Demand]] = {
    **BINARY,
    "//": checks.division,
    "%": checks.remainder,
}
_FRAMED = {"//": checks.floor_divide, "%": checks.modulo}
_SIMPLE: frozenset[type] = frozenset({int, float, str, bool, type(None)})
_FLOAT: frozenset[type] = frozenset({float})
_HASHED = frozenset({set, frozenset, dict})
_IMMUTABLE = frozenset({int, float, str, bool, tuple, bytes})
_IN_PLACE = {"+": frozenset({list}), "|": frozenset({set, dict})}


@rule(t.Unary)
def _unary(e: Emitter, term: Term) -> ast.expr:
    return s.UnaryOp(symbols.UNARY[term.node.op], e.emit(term.kids[0]))


@rule(t.Binary)
def _binary(e: Emitter, term: Term) -> ast.expr:
    left, right = e.operands(term.kids)
    if term.detail:
        return _accumulate(e, term, e.atom(left), e.atom(right))
    return _operate(e, term, left, right)


def _operate(e: Emitter, term: Term, left: ast.expr, right: ast.expr) -> ast.expr:
    op = term.node.op
    if term.site is None:
        return s.BinOp(left, symbols.BINARY[op], right)
    left, right = e.atom(left), e.settled(right)
    fast = s.FALSE if e.names.is_large else _is_modest(e, term, left, right)
    slow = guards.predicted(e, _PREDICTIONS[op], term.site, fast, [left, right])
    result = s.BinOp(left, symbols.BINARY[op], right)
    if op not in _FRAMED:
        e.block += s.unless(fast, *slow)
        return result
    name = e.names.temp()
    slow.append(s.assign(name, s.call(e.bind(_FRAMED[op]), left, right)))
    e.block += s.branch(fast, [s.assign(name, result)], slow)
    return s.load(name)


def _is_modest(e: Emitter, term: Term, left: ast.expr, right: ast.expr) -> ast.expr:
    """A quick test that the result is no larger than analysis has booked."""
    op, (a, b) = term.node.op, term.kids
    if op == "*":
        if a.shape.type in (str, bytes, list, tuple) and a.size and a.fixed:
            most = (guards.SHORT_IN_LOOP if e.loops else guards.SHORT) // 4 // max(a.size[FIXED], 1)
            return s.all_of(is_a(e, b, right, int), s.compare(right, "<=", s.Constant(int(most))))
        # Multiplying is linear if one side is small.
        if left is right and is_free(a.size):
            return s.any_of(is_a(e, a, left, int), is_a(e, a, left, float))
        if a.fixed or b.fixed or (is_free(a.size) and is_free(b.size)):
            if a.shape.type is None and b.shape.type is None:
                numbers = _inexact() | {int}
                both = s.all_of(is_among(e, a, left, numbers), is_among(e, b, right, numbers))
                return s.any_of(is_a(e, b, right, float), both)
            ints = s.all_of(is_a(e, a, left, int), is_a(e, b, right, int))
        elif a.steady:
            ints = s.all_of(is_small_int(e, a, left), is_a(e, b, right, int))
        else:
            ints = s.all_of(is_small_int(e, b, right), is_a(e, a, left, int))
        # A test that was hoisted out of its loop is a name, and goes first.
        tests = [is_a(e, b, right, float), ints, is_among(e, a, left, _inexact())]
        return s.any_of(*sorted(tests, key=lambda test: not isinstance(test, ast.Name)))
    if op == "**":
        few = s.all_of(is_a(e, b, right, int), s.compare(right, "<=", s.Constant(16)))
        return s.any_of(is_a(e, a, left, float), s.all_of(is_small_int(e, a, left), few))
    if op == "<<":
        return s.all_of(is_a(e, b, right, int), s.compare(right, "<=", s.Constant(256)))
    if op == "%" and a.shape.type in (str, bytes):
        if not modest_template(term):
            return s.FALSE
        if isinstance(right, ast.Tuple):
            parts = [s.compare(guards.type_of(x), "in", e.bind(_SIMPLE)) for x in right.elts]
            return s.all_of(*parts)
        return is_among(e, b, right, _SIMPLE)
    divisor = s.any_of(is_small_int(e, b, right), is_a(e, b, right, float))
    if op == "//":
        return divisor
    return s.all_of(s.any_of(is_a(e, a, left, int), is_a(e, a, left, float)), divisor)


def _inexact() -> frozenset[type]:
    """The numbers whose products are rounded. No Decimal exists before its module is imported."""
    decimal = sys.modules.get("decimal")
    return _FLOAT | {decimal.Decimal} if hasattr(decimal, "Decimal") else _FLOAT  # type: ignore[union-attr]


def _accumulate(e: Emitter, term: Term, old: ast.expr, added: ast.expr) -> ast.expr:
    """`acc + more` or `acc | more` in a fold."""
    op, site, mine = term.node.op, term.detail, e.active.mine
    name = e.names.temp()
    plain = s.assign(name, s.BinOp(old, symbols.BINARY[op], added))
    same = s.compare(guards.type_of(old), "is", guards.type_of(added))
    in_place = s.all_of(is_mine(e, term.kids[0], old, _IN_PLACE[op]), same)
    extend = [s.assign(name, old), s.AugAssign(s.store(name), symbols.BINARY[op], added)]
    copy = [plain]
    if term.kids[0].size is None:
        copy.insert(0, guards.read(e, old, site))
    if mine:
        copy.append(s.assign(mine, s.load(name)))
    number = s.any_of(is_small_int(e, term.kids[0], old), is_a(e, term.kids[0], old, float))
    if term.kids[1].shape.type in _IN_PLACE[op]:
        number = s.FALSE
    e.block += s.branch(number, [plain], s.branch(in_place, extend, copy))
    return s.load(name)


@rule(t.Update)
def _update(e: Emitter, term: Term) -> ast.expr:
    (old_term, added_term), node = term.kids, term.node
    if type(node.target) is t.Index:
        container, key = e.atoms(old_term.kids)
        place: ast.Name | ast.Subscript = s.Subscript(container, key, s.STORE)
        old: ast.expr = e.hold(guards.checked(e, old_term, s.Subscript(container, key, s.LOAD)))
    else:
        place, old = e.target(node.target.slot), e.emit(old_term)
    block, added = e.emit_apart(added_term)
    if term.steady and term.site is None and not (block and _assigns(e, term)):
        # Python extends a string in place only if no temporary holds it.
        e.block += block
        if term.detail:
            e.block.append(_charge_if_wide(e, old_term, old, term.detail))
        e.block.append(s.AugAssign(place, symbols.BINARY[node.op], added))
        return s.NONE
    old = e.atom(old)
    e.block += block
    added = e.atom(added)
    if term.detail:
        e.block.append(_charge_if_wide(e, old_term, old, term.detail))
    if not term.steady:
        immutable = s.any_of(is_a(e, old_term, old, int), is_among(e, old_term, old, _IMMUTABLE))
        e.block += s.unless(immutable, s.Expr(s.call(e.bind(checks.refuse_alias), old)))
    e.block.append(s.Assign([place], _operate(e, term, old, added)))
    return s.NONE


def _charge_if_wide(e: Emitter, term: Term, total: ast.expr, site: Site) -> ast.stmt:
    """A call that has charged nothing has made no huge int, which is the quicker thing to see."""
    wide = s.compare(s.method(total, "bit_length"), ">", s.Constant(1024))
    test = s.all_of(e.meter_if_made(), is_a(e, term, total, int), wide)
    return s.If(test, [guards.read(e, total, site)], [])


def _assigns(e: Emitter, term: Term) -> bool:
    return term.node.target.slot in e.active.frame.variables.assigned_in([term.node.value])


@rule(t.Compare)
def _compare(e: Emitter, term: Term) -> ast.expr:
    ops, kids = term.node.ops, term.kids
    if len(ops) == 1:
        left, right = e.operands(kids)
        return _link(e, term, 0, left, right)
    left = e.atom(e.emit(kids[0]))
    links: list[tuple[Block, ast.expr]] = []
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
    if term.detail[at]:
        left, right = e.atom(left), e.atom(right)
        container = term.kids[at + 1]
        few = guards.has_few(e, container, right, guards.SHORT_IN_LOOP)
        quick = s.any_of(is_among(e, container, right, _HASHED), few)
        quick = guards.hoist(e, container, right, "quick to search", quick)
        searched = e.charge("search", left, right)
        right = searched if quick is s.FALSE else s.IfExp(quick, right, searched)
    elif op in ("is", "is not"):
        left, right = (x if _is_singleton(x) else opaque(e, x) for x in (left, right))
    return s.compare(left, op, right)


def _is_singleton(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) and type(value.value) in (bool, type(None))
