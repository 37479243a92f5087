"""Code for constants, variables, containers, look-ups, text and conditionals."""

from __future__ import annotations

import ast
from functools import lru_cache

from .. import library
from .. import tree as t
from ..analysis.terms import Term
from ..library import symbols
from ..library.operators import format_demand
from . import checks, guards
from . import syntax as s
from .emitter import Block, Emitter, rule

_LITERALS = frozenset({type(None), bool, int, float, complex, str, bytes})
_SIMPLE = frozenset({int, float, str, bool})
_CONVERTERS = {"s": str, "r": repr, "a": ascii}
_CONTAINERS = {"list": list, "set": set}


@rule(t.Const)
@rule(t.Captured)
def _constant(e: Emitter, term: Term) -> ast.expr:
    value = term.value
    if value is None:
        return s.NONE
    # Python's compiler would fold operators on large literals, and merge equal NaNs.
    if type(value) in _LITERALS and term.size is not None and value == value:
        return s.Constant(value)
    return e.bind(value)


@rule(t.Var)
def _variable(e: Emitter, term: Term) -> ast.expr:
    value = e.active.variables.get(term.node.slot) or e.variable(term.node.slot)
    if not term.steady and isinstance(value, ast.Name):
        e.changing.add(value.id)
    return value


def assign(e: Emitter, target: Term, value: ast.expr) -> None:
    """Stores `value` in `target`."""
    later: list[tuple[Term, ast.expr]] = []
    if target.charge:
        value = e.charge("read", value, e.bind(target.charge))
    if type(target.node) is t.Index:
        value = e.atom(value)
        container, key = e.operands(target.kids)
        e.block.append(s.Assign([s.Subscript(container, key, s.STORE)], value))
        return
    e.block.append(s.Assign([pattern(e, target, later, top=True)], value))
    for inner, held in later:
        assign(e, inner, held)


def pattern(
    e: Emitter, target: Term, later: list[tuple[Term, ast.expr]], top: bool = False
) -> ast.expr:
    """A Python target. What cannot be stored directly is left in `later`, in order."""
    kind = type(target.node)
    if target.chained:
        e.block.append(s.Expr(e.charge("link")))
    if kind is t.Star:
        return s.Starred(pattern(e, target.kids[0], later), s.STORE)
    if later or kind is t.Index or (target.charge and not top):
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


def short_circuit(e: Emitter, op: str, parts: list[tuple[Block, ast.expr]]) -> ast.expr:
    """`and` or `or` over values, each of which has its statements. The result is flat."""
    runs: list[tuple[Block, list[ast.expr]]] = []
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


_fields = lru_cache(1024)(checks.Fields)


@rule(t.Field)
def _field(e: Emitter, term: Term) -> ast.expr:
    record, name = e.emit(term.kids[0]), term.node.name
    if not term.detail:
        record, names = e.atom(record), e.active.frame.fields
        if record in e.inputs and isinstance(record, ast.Name) and type(term.node.value) is t.Var:
            # One test, at the start, serves all the fields that are read from an argument.
            fields = _fields(frozenset(names[term.node.value.slot]))
            seen = e.at_start((record, fields), lambda: _is_seen(e, record, fields))
        else:
            fields = _fields(frozenset({name}))
            seen = _is_seen(e, record, fields)
        admit = s.call(e.bind(fields.admitters[name]), record)
        e.block.append(s.Expr(s.any_of(seen, admit)))
    return s.Attribute(record, name, s.LOAD)


def _is_seen(e: Emitter, record: ast.expr, fields: checks.Fields) -> ast.expr:
    return s.compare(guards.type_of(record), "in", e.bind(fields.classes))


@rule(t.Star)
def _star(e: Emitter, term: Term) -> ast.expr:
    return s.Starred(e.emit(term.kids[0]), s.LOAD)


@rule(t.Display)
def _display(e: Emitter, term: Term) -> ast.expr:
    kind = term.node.kind
    if term.detail:
        return _grown(e, term, _CONTAINERS[kind])
    items = e.operands(term.kids)
    if kind == "set":
        return s.Set(items)
    return s.Tuple(items, s.LOAD) if kind == "tuple" else s.List(items, s.LOAD)


@rule(t.Dict)
def _dict(e: Emitter, term: Term) -> ast.expr:
    if term.detail:
        return _grown(e, term, dict)
    flat = iter(e.operands([part for pair in term.kids for part in _parts(pair)]))
    keys: list[ast.expr | None] = []
    values = []
    for pair in term.kids:
        keys.append(next(flat) if pair.node.key is not None else None)
        values.append(next(flat))
    return s.Dict(keys, values)


def _parts(pair: Term) -> list[Term]:
    return [pair] if pair.node.key is None else [*pair.kids]


@rule(t.Pair)
def _spread(e: Emitter, term: Term) -> ast.expr:
    source = e.emit(term.kids[0])
    # Checked where it stands, as its value may be held until later operands are ready.
    return source if term.kids[0].shape.type is dict else s.Dict([None], [source])


def _grown(e: Emitter, term: Term, cls: type) -> ast.expr:
    """`[*acc, x]`, `{*acc, x}` or `{**acc, k: v}`: the accumulator, or a copy, extended."""
    old = e.atom(e.emit(term.kids[0]))
    source = e.charge("read", old, e.bind(term.detail))
    if cls is dict:
        copy: ast.expr = s.Dict([None], [source])
    else:
        copy = s.call(e.bind(cls), source)
    result = e.hold(s.IfExp(is_mine(e, term.kids[0], old, frozenset({cls})), old, copy))
    if e.active.mine:
        e.block.append(s.assign(e.active.mine, result))
    added = e.emit(term.kids[1])
    e.block.append(
        s.AugAssign(s.store(result.id), symbols.BINARY["+" if cls is list else "|"], added)
    )
    return result


def is_mine(e: Emitter, term: Term, value: ast.expr, classes: frozenset[type]) -> ast.expr:
    """Whether the accumulator `value` is of one of these classes, and may be changed."""
    mine = s.compare(value, "is", s.load(e.active.mine)) if e.active.mine else s.TRUE
    return s.all_of(mine, guards.is_among(e, term, value, classes))


@rule(t.Hole)
def _hole(e: Emitter, term: Term) -> ast.expr:
    node, (subject, spec_term) = term.node, term.kids
    value, spec = e.operands(term.kids)
    conversion = ord(node.conversion) if node.conversion else -1
    if term.site is None:
        written = None if spec_term.value == "" else s.JoinedStr([spec])
        return s.JoinedStr([s.FormattedValue(value, conversion, written)])
    value, spec = e.atom(value), e.atom(spec)
    if node.conversion:
        value = e.hold(s.call(e.bind(_CONVERTERS[node.conversion]), value))
    simple = s.FALSE
    if term.detail and not node.conversion:
        simple = guards.is_among(e, subject, value, _SIMPLE)
    name = e.names.temp()
    slow = guards.predicted(e, format_demand, term.site, simple, [value, spec])
    slow.append(s.assign(name, s.call(e.bind(checks.formatted), value, spec)))
    fast = s.JoinedStr([s.FormattedValue(value, -1, s.JoinedStr([spec]))])
    e.block += s.branch(simple, [s.assign(name, fast)], slow)
    return s.load(name)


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
    return s.call(e.bind(isinstance), e.emit(term.kids[0]), tested)


@rule(t.IsType)
def _is_type(e: Emitter, term: Term) -> ast.expr:
    first, *others = classes = tuple(map(library.plain_type, term.node.types))
    found = guards.type_of(e.emit(term.kids[0]))
    return s.compare(found, "in" if others else "is", e.bind(classes if others else first))
