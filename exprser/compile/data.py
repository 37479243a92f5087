"""Code for constants, variables, containers, look-ups, text and conditionals."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import lru_cache

from .. import library
from .. import tree as t
from ..analysis.ir import Read, Term
from ..budget.meter import Meter
from ..library import symbols
from ..library.entry import Trait
from ..library.formats import format_demand, formatted, spec_growth
from ..library.shapes import FLOAT
from . import changes, metering, mutation
from . import syntax as s
from .emitter import Emitter, Statements, rule
from .guards import FieldGuard

_CONVERTERS = {"s": str, "r": repr, "a": ascii}
_CONTAINERS = {"list": list, "set": set}


@rule(t.Const, t.Captured)
def _constant(e: Emitter, term: Term) -> ast.expr:
    value = term.node.value
    if value is None:
        return s.NONE
    return s.Constant(value) if s.is_literal(value) else e.bind(value)


@rule(t.Var)
def _variable(e: Emitter, term: Read) -> ast.expr:
    value = e.variable(term.node.slot)
    if not term.steady and isinstance(value, ast.Name):
        e.changing.add(value.id)
    return value


def assign(e: Emitter, target: Term, value: ast.expr) -> None:
    """Stores `value` in `target`."""
    later: list[tuple[Term, ast.expr]] = []
    if site := e.charges.reads.get(target):
        value = e.charge(Meter.read, value, e.bind(site))
    if type(target.node) is t.Index:
        value = e.atom(value)
        container, key = e.atoms(target.kids)
        store_item(e, target, container, key, value)
        return
    e.block.append(s.Assign([pattern(e, target, later, top=True)], value))
    for inner, held in later:
        assign(e, inner, held)


def store_item(
    e: Emitter, target: Term, container: ast.expr, key: ast.expr, value: ast.expr
) -> None:
    mutation.before_change(e, target.kids[0], container, Trait.SETS_KEY, key)
    e.block.append(s.Assign([s.Subscript(container, key, s.STORE)], value))


def pattern(
    e: Emitter, target: Term, later: list[tuple[Term, ast.expr]], top: bool = False
) -> ast.expr:
    """A Python target. What cannot be stored directly is left in `later`, in order."""
    kind = type(target.node)
    if kind is t.Star:
        return s.Starred(pattern(e, target.kids[0], later), s.STORE)
    if later or kind is t.Index or (target in e.charges.reads and not top):
        name = e.names.temp()
        later.append((target, s.load(name)))
        return s.store(name)
    if kind is t.Var:
        return e.target(target.node.slot)
    return s.Tuple([pattern(e, kid, later) for kid in target.kids], s.STORE)


@rule(t.Let)
def _let(e: Emitter, term: Term) -> ast.expr:
    value = e.atom(e.emit(term.kids[0]))
    for target in term.kids[1:]:
        assign(e, target, value)
    return value


@rule(t.If)
def _if(e: Emitter, term: Term) -> ast.expr:
    test = e.emit(term.kids[0])
    (first, then), (second, otherwise) = e.emit_apart(term.kids[1]), e.emit_apart(term.kids[2])
    if not first and not second:
        return s.IfExp(test, then, otherwise)
    name = e.names.temp()
    e.block.append(s.If(test, [*first, s.assign(name, then)], [*second, s.assign(name, otherwise)]))
    return s.load(name)


@rule(t.Logic)
def _logic(e: Emitter, term: Term) -> ast.expr:
    return short_circuit(e, term.node.op, [e.emit_apart(kid) for kid in term.kids])


def short_circuit(e: Emitter, op: str, parts: list[tuple[Statements, ast.expr]]) -> ast.expr:
    """`and` or `or` over values, each of which has its statements. The result is flat."""
    runs: list[tuple[Statements, list[ast.expr]]] = []
    for block, value in parts:
        if block or not runs:
            runs.append((block, []))
        runs[-1][1].append(value)
    values = [s.BoolOp(symbols.LOGIC[op], run) if len(run) > 1 else run[0] for _, run in runs]
    e.block += runs[0][0]
    if len(runs) == 1:
        return values[0]
    result = e.hold(values[0])
    for (block, _), value in zip(runs[1:], values[1:], strict=True):
        go_on = result if op == "and" else s.negate(result)
        e.block.append(s.If(go_on, [*block, s.assign(result.id, value)], []))
    return result


@rule(t.Index)
def _index(e: Emitter, term: Term) -> ast.expr:
    container, key = e.operands(term.kids)
    if isinstance(container, ast.Tuple) and isinstance(key, ast.Constant) and e.is_atom(container):
        at = key.value
        if type(at) is int and -len(container.elts) <= at < len(container.elts):
            return container.elts[at]
    return load_item(e, term, container, key)


def load_item(e: Emitter, term: Term, container: ast.expr, key: ast.expr) -> ast.expr:
    if e.journal and term.kids[0] in e.aliases.accumulator:
        container, key = e.atom(container), e.atom(key)
        mutation.before_lookup(e, term.kids[0], container)
    return s.Subscript(opaque(e, container), key, s.LOAD)


def opaque(e: Emitter, value: ast.expr) -> ast.expr:
    """`value`, in a form that Python's compiler neither warns about nor folds."""
    if isinstance(value, ast.Constant):
        return e.bind(value.value)
    plain = isinstance(value, (ast.Name, ast.Call, ast.Subscript, ast.Attribute))
    return value if plain else s.IfExp(e.bind(True), value, s.NONE)


@rule(t.Slice)
def _slice(e: Emitter, term: Term) -> ast.expr:
    whole, *bounds = e.operands(term.kids)
    lower, upper, step = [None if bound is s.NONE else bound for bound in bounds]
    return s.Subscript(opaque(e, whole), s.Slice(lower, upper, step), s.LOAD)


_field_guard = lru_cache(1024)(FieldGuard)


@rule(t.Field)
def _field(e: Emitter, term: Term) -> ast.expr:
    record, guard = e.emit(term.kids[0]), _field_guard(term.node.name)
    record = record if isinstance(record, ast.Name) else e.hold(record)
    seen = s.compare(e.call(type, record), "in", e.bind(guard.classes))
    return s.Attribute(s.IfExp(seen, record, e.call(guard.admit, record)), guard.name, s.LOAD)


@rule(t.Star)
def _star(e: Emitter, term: Term) -> ast.expr:
    return s.Starred(e.emit(term.kids[0]), s.LOAD)


@rule(t.Display)
def _display(e: Emitter, term: Term) -> ast.expr:
    kind = term.node.kind
    if term.extends:
        return _extended(e, term, _CONTAINERS[kind])
    return _items(e, kind, term.kids)


def _items(e: Emitter, kind: str, terms: Sequence[Term]) -> ast.expr:
    items = e.operands(terms)
    if kind == "set":
        return s.Set(items)
    return s.Tuple(items, s.LOAD) if kind == "tuple" else s.List(items, s.LOAD)


@rule(t.Dict)
def _dict(e: Emitter, term: Term) -> ast.expr:
    return _extended(e, term, dict) if term.extends else _pairs(e, term.kids)


def _pairs(e: Emitter, pairs: Sequence[Term]) -> ast.expr:
    flat = iter(e.operands([part for pair in pairs for part in _parts(pair)]))
    keys: list[ast.expr | None] = []
    values = []
    for pair in pairs:
        keys.append(next(flat) if pair.node.key is not None else None)
        values.append(next(flat))
    return s.Dict(keys, values)


def _parts(pair: Term) -> list[Term]:
    return [pair] if pair.node.key is None else [*pair.kids]


@rule(t.Pair)
def _spread(e: Emitter, term: Term) -> ast.expr:
    source = e.emit(term.kids[0])
    # Checked where it stands, as its value may be held until later operands are ready.
    return source if _is_settled_dict(e, term.kids[0]) else s.Dict([None], [source])


def _is_settled_dict(e: Emitter, term: Term) -> bool:
    return e.types.of(term) is dict and term not in e.aliases.unsettled


def _extended(e: Emitter, term: Term, cls: type) -> ast.expr:
    """`[*acc, x]`, `{*acc, x}` or `{**acc, k: v}`: the accumulator, or a copy, extended."""
    old_term, rest = term.kids[0].kids[0], term.kids[1:]
    source = old = e.atom(e.emit(old_term))
    if site := e.charges.copies.get(term):
        source = e.charge(Meter.read, old, e.bind(site))
    copy = s.Dict([None], [source]) if cls is dict else e.call(cls, source)
    result = e.hold(s.choose(may_extend(e, old_term, old, cls), old, copy))
    if e.active.own_total:
        e.block.append(s.assign(e.active.own_total, result))
    added = _pairs(e, rest) if cls is dict else _items(e, term.node.kind, rest)
    e.block += extend(e, result.id, "+" if cls is list else "|", e.atom(added))
    return result


def may_extend(e: Emitter, term: Term, value: ast.expr, *classes: type) -> ast.expr:
    """Whether the accumulator `value` is of one of these classes, and nothing else holds it."""
    own = e.active.own_total
    return s.all_of(
        s.compare(value, "is", s.load(own)) if own else s.TRUE, e.is_a(term, value, *classes)
    )


def extend(e: Emitter, name: str, op: str, added: ast.expr) -> Statements:
    """`name op= added`, for an accumulator."""
    noted = mutation.journal(e, changes.record_operator, s.load(name), s.Constant(op), added)
    return [*noted, s.AugAssign(s.store(name), symbols.BINARY[op], added)]


@rule(t.Hole)
def _hole(e: Emitter, term: Term) -> ast.expr:
    conversion, written = term.node.conversion, e.types.value(term.kids[1])
    value, spec = e.operands(term.kids)
    if written == "":
        return s.JoinedStr([s.FormattedValue(value, ord(conversion) if conversion else -1, None)])
    value, spec = e.atom(value), e.atom(spec)
    if conversion:
        value = e.hold(e.call(_CONVERTERS[conversion], value))
    # With a modest spec, numbers and text need neither a prediction nor a check of the locale.
    simple = s.TRUE if conversion else e.is_a(term.kids[0], value, int, float, str, bool)
    simple = s.FALSE if spec_growth(written, FLOAT) is None else simple
    site = e.charges.results.get(term)
    if simple is not s.TRUE:
        e.block += s.unless(simple, *metering.predicted(e, format_demand, site, [value, spec]))
    spec_text = spec if isinstance(spec, ast.Constant) else s.FormattedValue(spec, -1, None)
    fast = s.JoinedStr([s.FormattedValue(value, -1, s.JoinedStr([spec_text]))])
    return s.choose(simple, fast, e.call(formatted, value, spec))


@rule(t.Format)
def _format(e: Emitter, term: Term) -> ast.expr:
    parts: list[ast.expr] = []
    for value in e.operands(term.kids):
        if isinstance(value, ast.JoinedStr):
            parts += value.values
        else:
            parts.append(value if isinstance(value, ast.Constant) else s.FormattedValue(value, -1))
    return s.JoinedStr(parts)


@rule(t.IsInstance)
def _is_instance(e: Emitter, term: Term) -> ast.expr:
    classes = tuple(map(library.plain_type, term.node.types))
    tested = e.bind(classes[0] if len(classes) == 1 else classes)
    return e.call(isinstance, e.emit(term.kids[0]), tested)


@rule(t.IsType)
def _is_type(e: Emitter, term: Term) -> ast.expr:
    first, *others = classes = tuple(map(library.plain_type, term.node.types))
    found = e.call(type, e.emit(term.kids[0]))
    return s.compare(found, "in" if others else "is", e.bind(classes if others else first))
