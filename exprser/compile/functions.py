"""Code for calls of helpers, host functions and record types, and for `attempt`.

A helper's body goes inline unless each call needs fresh variables.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import cast

from .. import tree as t
from ..analysis.ir import Invocation, Term
from ..values.records import record_class
from . import mutation
from . import syntax as s
from .calls import split
from .effects import may_be_read_later, rethrow, run
from .emitter import Activation, Emitter, rule

_MAX_INLINE_DEPTH = 8
"""Python allows 20 nested blocks in one `def`."""


def is_self_contained(e: Emitter, call: Invocation) -> bool:
    """Whether a call can go inline, where its variables are reused by the next call."""
    escapes = call in e.aliases.lazy or e.aliases.stores_iterator
    return not (escapes or call.unbound or call.leaves_loop or call.variables.generator)


def activate(e: Emitter, call: Invocation, args: Sequence[ast.expr]) -> None:
    """Starts a call whose arguments are these atoms."""
    variables = {slot: mutation.private(e, call.kids[slot], arg) for slot, arg in enumerate(args)}
    for slot in call.variables.assigned.intersection(variables):
        variables[slot] = e.hold(variables[slot])
    own_total = e.active.own_total if call.extends else None
    e.active = Activation(call, variables, e.definition)
    if own_total:
        e.active.own_total = own_total
        e.definition.nonlocals.add(own_total)


def _inline(e: Emitter, call: Invocation, args: Sequence[ast.expr]) -> ast.expr:
    """The value of a call, computed in the open block."""
    activate(e, call, args)
    body = call.kids[-1]
    if type(body.node) is not t.Block:
        return e.emit(body)
    *first, last = body.kids or [body]
    if type(last.node) is t.Return and len(call.results) == 1:
        run(e, first)
        return e.emit(last.kids[0])
    result = e.active.result = e.names.temp()
    e.depth += 1
    block, _ = e.apart(lambda: run(e, body.kids))
    e.depth -= 1
    e.block.append(s.While(s.TRUE, [*block, s.assign(result, s.NONE), s.Break()], []))
    return s.load(result)


def whole_body(e: Emitter, call: Invocation, params: Sequence[ast.expr]) -> None:
    """A call as the body of the open `def`."""
    activate(e, call, params)
    body = call.kids[-1]
    if type(body.node) is t.Block:
        run(e, body.kids)
    else:
        result = e.emit(body)
        e.block.append(s.Return(result))


def evaluate(e: Emitter, call: Invocation, args: Sequence[ast.expr]) -> ast.expr:
    """The value of a call: inline if it can be, and else through a `def` of its own."""
    # Python's compiler copies all of a `def`'s variables for each `def` inside it.
    crowded = e.names.is_large and len(call.node.variables) > len(args)
    if is_self_contained(e, call) and e.depth + call.nesting < _MAX_INLINE_DEPTH and not crowded:
        return _inline(e, call, args)
    params = [e.names.temp() for _ in args]
    return s.call(e.define(params, lambda: whole_body(e, call, [*map(s.load, params)])), *args)


@rule(t.Apply)
def _apply(e: Emitter, term: Term) -> ast.expr:
    function: t.Function = term.node.function
    args, keywords = split(term.node, e.atoms(term.kids[:-1]))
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
    value = evaluate(e, cast(Invocation, term.kids[-1]), args)
    e.active = caller
    return value


@rule(t.Host)
def _host(e: Emitter, term: Term) -> ast.expr:
    function = e.bind(e.names.policy.host(term.node.name))
    e.names.hosts.add(term.node.name)
    return mutation.private(e, term, s.Call(function, *split(term.node, e.operands(term.kids))))


@rule(t.Build)
def _build(e: Emitter, term: Term) -> ast.expr:
    record: t.RecordType = term.node.record
    cls = e.bind(record_class(record))
    args, keywords = split(term.node, e.operands(term.kids))
    in_order = [keyword.arg for keyword in keywords] == [*record.fields[len(args) :]]
    if record.kind == "namedtuple" and in_order and t.Star not in map(type, term.node.args):
        items = s.Tuple(args + [keyword.value for keyword in keywords], s.LOAD)
        return e.call(tuple.__new__, cls, items)
    return s.Call(cls, args, keywords)


@rule(t.Attempt)
def _attempt(e: Emitter, term: Term) -> ast.expr:
    default, action = e.atom(e.emit(term.kids[0])), term.kids[1]
    outer, name = e.active, e.names.temp()

    def compute() -> ast.expr:
        e.active = Activation(outer.call, outer.variables, e.definition)
        value = e.emit(action)
        e.active = outer
        return value

    def compute_and_return() -> None:
        value = compute()
        e.block.append(s.Return(value))

    e.depth += 3
    if may_be_read_later(e, action):
        block, value = e.apart(lambda: s.call(e.define([], compute_and_return)))
    else:
        block, value = e.apart(compute)
    e.depth -= 3
    caught = s.ExceptHandler(e.bind(Exception), None, [s.assign(name, default)])
    e.block.append(s.Try([*block, s.assign(name, value)], [rethrow(e), caught], [], []))
    return s.load(name)
