"""Code for loops, and for the effects in a helper's body."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from .. import library
from .. import tree as t
from ..analysis.ir import Term
from ..budget.meter import Meter
from . import metering
from . import syntax as s
from .data import assign, pattern
from .emitter import Emitter, Statements, rule
from .guards import UNCATCHABLE


def run(e: Emitter, effects: Sequence[Term]) -> None:
    for effect in effects:
        if type(effect.node) is t.Let and len(effect.kids) == 2:
            assign(e, effect.kids[1], e.emit(effect.kids[0]))
        elif not e.is_atom(value := e.emit(effect)):
            e.block.append(s.Expr(value))


def _block(e: Emitter, effects: Term) -> Statements:
    return e.apart(lambda: run(e, effects.kids))[0]


def _for(e: Emitter, loop_term: Term, source: ast.expr, fill: Callable[[], object]) -> ast.For:
    outer, e.block = e.block, []
    e.depth += 1
    e.loops += 1
    metering.count_trip(e, loop_term)
    later: list[tuple[Term, ast.expr]] = []
    stored = pattern(e, loop_term.kids[1], later)
    for inner, held in later:
        assign(e, inner, held)
    fill()
    e.depth -= 1
    e.loops -= 1
    loop = s.For(stored, source, e.block or [s.Pass()], [])
    e.block = outer
    outer.append(loop)
    return loop


def may_be_read_later(e: Emitter, value: Term) -> bool:
    """Whether the code for `value` needs fresh variables each time, and so a `def` of its own.

    Reused variables would show through an iterator that is consumed later, or an unbound name.
    """
    return e.active.call.unbound or value in e.aliases.lazy or e.aliases.stores_iterator


def rethrow(e: Emitter) -> ast.ExceptHandler:
    """The handler that goes before any other, so that shipped code cannot catch a refusal."""
    return s.ExceptHandler(e.bind(UNCATCHABLE), None, [s.Raise()])


def loop_over(
    e: Emitter, term: Term, source: ast.expr, each: Callable[[Term], object], at: int = 0
) -> None:
    """A comprehension's loops from the one `at`, given its source. `each` gets the element."""

    def body() -> None:
        for test in term.kids[at].kids[2:]:
            passed = e.emit(test)
            e.block.append(s.If(s.negate(passed), [s.Continue()], []))
        if at + 2 < len(term.kids):
            loop_over(e, term, e.emit(term.kids[at + 1].kids[0]), each, at + 1)
        else:
            each(term.kids[-1])

    _for(e, term.kids[at], source, body)


@rule(t.Comprehension)
def _comprehension(e: Emitter, term: Term) -> ast.expr:
    source = e.atom(e.emit(term.kids[0].kids[0]))
    lazy = term.node.kind == "generator"
    if not lazy and not may_be_read_later(e, term.kids[-1]):
        return _collect(e, term, source)
    param = e.names.temp()

    def give(element: Term) -> None:
        value = e.emit(element)
        e.block.append(s.Expr(s.Yield(value)))

    def body() -> None:
        if lazy:
            loop_over(e, term, s.load(param), give)
        else:
            result = _collect(e, term, s.load(param))
            e.block.append(s.Return(result))

    return s.call(e.define([param], body), e.call(iter, source))


def _collect(e: Emitter, term: Term, source: ast.expr) -> ast.expr:
    kind = term.node.kind
    empty = {"list": s.List([], s.LOAD), "set": s.Set([]), "dict": s.Dict([], [])}
    result = e.hold(empty[kind])

    def add(element: Term) -> None:
        if kind == "dict":
            key = e.atom(e.emit(element.kids[0]))
            value = e.emit(element.kids[1])
            e.block.append(s.Assign([s.Subscript(result, key, s.STORE)], value))
        else:
            value = e.emit(element)
            e.block.append(
                s.Expr(e.call(list.append if kind == "list" else set.add, result, value))
            )

    loop_over(e, term, source, add)
    return result


@rule(t.Fold)
def _fold(e: Emitter, term: Term) -> ast.expr:
    source, _, body, otherwise = term.kids
    items = e.atom(e.emit(source))
    loop = _for(e, term, items, lambda: run(e, body.kids))
    loop.orelse = _block(e, otherwise)
    return s.NONE


@rule(t.When)
def _when(e: Emitter, term: Term) -> ast.expr:
    test = e.emit(term.kids[0])
    then, otherwise = _block(e, term.kids[1]), _block(e, term.kids[2])
    e.block.append(s.If(test, then or [s.Pass()], otherwise))
    return s.NONE


@rule(t.Try)
def _try(e: Emitter, term: Term) -> ast.expr:
    e.depth += 3
    body, otherwise = _block(e, term.kids[0]), _block(e, term.kids[1])
    handlers = [rethrow(e)]
    for handler in term.kids[2:]:
        node = handler.node
        errors = e.bind(tuple(map(library.error_type, node.errors)))
        name, block = None, _block(e, handler.kids[-1])
        if node.message:
            name = e.names.temp()
            text = (
                e.charge(Meter.describe, s.load(name)) if e.metered else e.call(str, s.load(name))
            )
            block.insert(0, s.Assign([e.target(node.message.slot)], text))
        handlers.append(s.ExceptHandler(errors, name, block or [s.Pass()]))
    e.depth -= 3
    e.block.append(s.Try(body or [s.Pass()], handlers, otherwise, []))
    return s.NONE


@rule(t.Raise)
def _raise(e: Emitter, term: Term) -> ast.expr:
    args = e.operands(term.kids)
    name = term.node.error
    e.block.append(s.Raise(e.call(library.error_type(name), *args) if name else None))
    return s.NONE


@rule(t.Return)
def _return(e: Emitter, term: Term) -> ast.expr:
    value = e.emit(term.kids[0])
    result = e.active.result
    e.block += [s.assign(result, value), s.Break()] if result else [s.Return(value)]
    return s.NONE


@rule(t.Yield)
def _yield(e: Emitter, term: Term) -> ast.expr:
    value = e.emit(term.kids[0])
    yielded = s.YieldFrom(value.value) if isinstance(value, ast.Starred) else s.Yield(value)
    e.block.append(s.Expr(yielded))
    return s.NONE


@rule(t.Jump)
def _jump(e: Emitter, term: Term) -> ast.expr:
    e.block.append(s.Break() if term.node.kind == "break" else s.Continue())
    return s.NONE
