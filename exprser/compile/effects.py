"""Code for loops, and for the effects in a helper's body."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from .. import library
from .. import tree as t
from ..analysis.terms import ANY_LAZY, Term
from . import guards
from . import syntax as s
from .data import assign, pattern
from .emitter import Block, Emitter, rule


def run(e: Emitter, effects: Sequence[Term]) -> None:
    for effect in effects:
        if type(effect.node) is t.Let and len(effect.kids) == 2:
            assign(e, effect.kids[1], e.emit(effect.kids[0]))
        elif not e.is_atom(value := e.emit(effect)):
            e.block.append(s.Expr(value))


def _block(e: Emitter, effects: Term) -> Block:
    block: Block = e.apart(lambda: run(e, effects.kids))[0]
    return block


def _for(e: Emitter, source: ast.expr, target: Term, fill: Callable[[], object]) -> ast.For:
    outer, e.block = e.block, []
    later: list[tuple[Term, ast.expr]] = []
    stored = pattern(e, target, later)
    for inner, held in later:
        assign(e, inner, held)
    e.depth += 1
    fill()
    e.depth -= 1
    loop = s.For(stored, source, e.block or [s.Pass()], [])
    e.block = outer
    outer.append(loop)
    return loop


def loop_over(
    e: Emitter, term: Term, source: ast.expr, each: Callable[[Term], object], at: int = 0
) -> None:
    """A comprehension's loops from the one `at`, given its source. `each` gets the element."""
    _, target, *tests = term.kids[at].kids

    def body() -> None:
        for test in tests:
            passed = e.emit(test)
            e.block.append(s.If(s.negate(passed), [s.Continue()], []))
        if at + 2 < len(term.kids):
            loop_over(e, term, e.emit(term.kids[at + 1].kids[0]), each, at + 1)
        else:
            each(term.kids[-1])

    _for(e, source, target, body)


@rule(t.Comprehension)
def _comprehension(e: Emitter, term: Term) -> ast.expr:
    source = e.atom(e.emit(term.kids[0].kids[0]))
    lazy = term.node.kind == "generator"
    if not lazy and not e.active.frame.unbound and not term.kids[-1].taint & ANY_LAZY:
        collected: ast.expr = e.looping(lambda: _collect(e, term, source))
        return collected
    # Its variables must be its own: they are read later, or perhaps before they have a value.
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

    return s.call(e.looping(lambda: e.define([param], body)), s.call(e.bind(iter), source))


def _collect(e: Emitter, term: Term, source: ast.expr) -> ast.expr:
    kind = term.node.kind
    empty = s.List([], s.LOAD) if kind == "list" else s.Set([]) if kind == "set" else s.Dict([], [])
    result = e.hold(empty)

    def add(element: Term) -> None:
        if kind == "dict":
            key = e.atom(e.emit(element.kids[0]))
            value = e.emit(element.kids[1])
            e.block.append(s.Assign([s.Subscript(result, key, s.STORE)], value))
        else:
            value = e.emit(element)
            e.block.append(s.Expr(s.method(result, "append" if kind == "list" else "add", value)))

    loop_over(e, term, source, add)
    return result


@rule(t.Fold)
def _fold(e: Emitter, term: Term) -> ast.expr:
    source, target, body, otherwise = term.kids
    items = e.atom(e.emit(source))
    loop = e.looping(lambda: _for(e, items, target, lambda: run(e, body.kids)))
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
    handlers = [guards.rethrow(e)]
    for node, effects in zip(term.node.handlers, term.kids[2:], strict=True):
        errors = e.bind(tuple(map(library.error_type, node.errors)))
        name, block = None, _block(e, effects)
        if node.message:
            name = e.names.temp()
            text = e.charge("describe", s.load(name))
            block.insert(0, s.Assign([e.target(node.message.slot)], text))
        handlers.append(s.ExceptHandler(errors, name, block or [s.Pass()]))
    e.depth -= 3
    e.block.append(s.Try(body or [s.Pass()], handlers, otherwise, []))
    return s.NONE


@rule(t.Raise)
def _raise(e: Emitter, term: Term) -> ast.expr:
    args = e.operands(term.kids)
    name = term.node.error
    e.block.append(s.Raise(s.call(e.bind(library.error_type(name)), *args) if name else None))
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
    spread = isinstance(value, ast.Starred)
    e.block.append(s.Expr(s.YieldFrom(value.value) if spread else s.Yield(value)))  # type: ignore[attr-defined]
    return s.NONE


@rule(t.Jump)
def _jump(e: Emitter, term: Term) -> ast.expr:
    e.block.append(s.Break() if term.node.kind == "break" else s.Continue())
    return s.NONE
