"""Code for calls of helpers, host functions and record types, and for `attempt`.

A helper's body goes inline unless its variables must be its own.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence

from .. import tree as t
from ..analysis.context import Frame
from ..analysis.terms import ANY_LAZY, Term
from ..values.records import record_class
from . import guards
from . import syntax as s
from .calls import split
from .effects import run
from .emitter import Activation, Emitter, rule

MAX_INLINE_DEPTH = 8
"""Python allows 20 nested blocks in one `def`."""


def activate(e: Emitter, frame: Frame, args: Sequence[ast.expr]) -> None:
    """Starts a call whose arguments are these atoms."""
    variables = dict(enumerate(args))
    for slot in variables if frame.variables.assigned else ():
        if slot in frame.variables.assigned:
            variables[slot] = e.hold(args[slot])
    caller = getattr(e, "active", None) if frame.growing else None
    e.active = Activation(frame, variables, e.definition)
    if caller and caller.mine:
        e.active.mine = caller.mine
        e.definition.nonlocals.add(caller.mine)


def inline(e: Emitter, call: Term, args: Sequence[ast.expr]) -> ast.expr:
    """The value of a call, computed in the open block."""
    activate(e, call.detail, args)
    body = call.kids[0]
    if type(body.node) is not t.Block:
        return e.emit(body)
    *first, last = body.kids or [body]
    if type(last.node) is t.Return and not any(map(_returns, body.node.effects[:-1])):
        run(e, first)
        return e.emit(last.kids[0])
    result = e.active.result = e.names.temp()
    e.depth += 1
    block, _ = e.apart(lambda: run(e, body.kids))
    e.depth -= 1
    e.block.append(s.While(s.TRUE, [*block, s.assign(result, s.NONE), s.Break()], []))
    return s.load(result)


def _returns(effect: t.Effect) -> bool:
    return any(type(node) is t.Return for node in t.walk(effect))


def whole_body(e: Emitter, call: Term, params: Sequence[ast.expr]) -> None:
    """A call as the body of the open `def`."""
    activate(e, call.detail, params)
    body = call.kids[0]
    if type(body.node) is t.Block:
        run(e, body.kids)
    else:
        result = e.emit(body)
        e.block.append(s.Return(result))


def evaluate(e: Emitter, call: Term, args: Sequence[ast.expr]) -> ast.expr:
    """The value of a call: inline if it can be, and else through a `def` of its own."""
    frame: Frame = call.detail
    # Python's compiler copies all of a `def`'s variables for each `def` inside it.
    crowded = e.names.is_large and len(frame.function.variables) > len(args)
    if frame.self_contained and e.depth + frame.nesting < MAX_INLINE_DEPTH and not crowded:
        return inline(e, call, args)
    params = [e.names.temp() for _ in args]
    return s.call(e.define(params, lambda: whole_body(e, call, [*map(s.load, params)])), *args)


@rule(t.Apply)
def _apply(e: Emitter, term: Term) -> ast.expr:
    function: t.Function = term.node.function
    args, keywords = split(term.node, e.atoms(term.kids))
    names = function.variables[: function.arity]
    named = {keyword.arg: keyword.value for keyword in keywords}
    if any(isinstance(arg, ast.Starred) for arg in args):
        # A function with made-up names binds them as Python would, and raises as it would.
        params = [e.names.temp() for _ in names]
        given = [s.keyword(params[names.index(str(name))], value) for name, value in named.items()]
        everything = s.Return(s.Tuple([*map(s.load, params)], s.LOAD))
        binder = e.define(params, lambda: e.block.append(everything))
        bound = e.hold(s.Call(binder, args, given))
        args = [e.hold(s.Subscript(bound, s.Constant(at), s.LOAD)) for at in range(len(names))]
    else:
        args += [named[name] for name in names[len(args) :]]
    caller = e.active
    value = evaluate(e, term.detail, args)
    e.active = caller
    return value


@rule(t.Host)
def _host(e: Emitter, term: Term) -> ast.expr:
    function = e.bind(e.names.policy.host(term.node.name))
    return s.Call(function, *split(term.node, e.operands(term.kids)))


@rule(t.Build)
def _build(e: Emitter, term: Term) -> ast.expr:
    record: t.RecordType = term.node.record
    cls = e.bind(record_class(record))
    args, keywords = split(term.node, e.operands(term.kids))
    in_order = [keyword.arg for keyword in keywords] == [*record.fields[len(args) :]]
    if record.kind == "namedtuple" and in_order and t.Star not in map(type, term.node.args):
        items = s.Tuple(args + [keyword.value for keyword in keywords], s.LOAD)
        return s.call(e.bind(_NEW_TUPLE), cls, items)
    return s.Call(cls, args, keywords)


_NEW_TUPLE: Callable[..., object] = tuple.__new__


@rule(t.Attempt)
def _attempt(e: Emitter, term: Term) -> ast.expr:
    default, action = e.atom(e.emit(term.kids[0])), term.kids[1]
    outer, name = e.active, e.names.temp()

    def compute() -> ast.expr:
        e.active = Activation(outer.frame, outer.variables, e.definition)
        value = e.emit(action)
        e.active = outer
        return value

    def compute_and_return() -> None:
        value = compute()
        e.block.append(s.Return(value))

    e.depth += 3
    if outer.frame.unbound or action.taint & ANY_LAZY:
        block, value = e.apart(lambda: s.call(e.define([], compute_and_return)))
    else:
        block, value = e.apart(compute)
    e.depth -= 3
    caught = s.ExceptHandler(e.bind(Exception), None, [s.assign(name, default)])
    e.block.append(s.Try([*block, s.assign(name, value)], [guards.rethrow(e), caught], [], []))
    return s.load(name)
