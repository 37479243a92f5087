"""A helper's statements, as effects in the same order.

Each statement gives a fixed number of nodes, so the tree is linear in the source.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import cast

from ... import library, tree
from ...errors import CaptureError
from ...library.symbols import SYMBOLS
from ...values import SCALARS
from ..trace import Known
from . import slices, syntax
from .expressions import target
from .scope import (
    Caught,
    Closure,
    Derived,
    Item,
    Scope,
    Variable,
    is_unknown,
    ready,
    rule,
    syntax_error,
)

_Effect = tree.Effect | None


@rule(syntax.HelperBody)
def _body(scope: Scope, node: syntax.HelperBody) -> tree.Block:
    assert isinstance(node.function, ast.FunctionDef)
    for name, count in syntax.handler_names(node.function).items():
        variable = scope.variables[scope.mangled(name)]
        variable.catches = count == variable.writes and variable not in scope.session.assigned
    effects: list[tree.Effect] = []
    for statement in node.function.body:
        effects += _effects(scope, _defined(scope, statement))
    return tree.Block(tuple(effects))


def _defined(scope: Scope, node: ast.stmt) -> list[ast.stmt]:
    """`[node]`, or `[]` if this top-level statement only binds a name, once, to a known value."""
    value: ast.expr | None
    match node:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value:
            pass
        case ast.FunctionDef(name, decorator_list=[]):
            syntax.parameters(node, scope.definition.source)
            value = ready(Closure(node, scope), node)
        case _:
            return [node]
    variable = scope.variables[scope.mangled(name)]
    if variable.writes > 1 or variable in scope.frame.slots:
        return [node]
    item = scope.resolve(value)
    if _needs_no_variable(item):
        variable.fixed = Closure(item.node, item.scope, name) if type(item) is Closure else item
        return []
    variable.settled = True
    return [ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], ready(item, value)), node)]


def _needs_no_variable(item: Item) -> bool:
    """Text and captured values stay constants, so that they can serve as keys and patterns."""
    if isinstance(item, Derived):
        return not item.is_computed
    if isinstance(item, Known):
        return item.slot is not None or type(item.value) not in SCALARS - {str, bytes}
    return isinstance(item, Closure)


def _effects(scope: Scope, nodes: Iterable[ast.stmt]) -> tree.Effects:
    lowered = (scope.lower(node) for node in nodes if not syntax.is_inert(node))
    return tuple(effect for effect in lowered if effect is not None)


def _branch(scope: Scope, nodes: Iterable[ast.stmt]) -> tree.Effects:
    """Effects that may not run, so that what they assign is not sure afterwards."""
    before = scope.session.assigned.copy()
    effects = _effects(scope, nodes)
    scope.session.assigned = before
    return effects


@rule(ast.Expr)
def _expression(scope: Scope, node: ast.Expr) -> _Effect:
    if isinstance(node.value, ast.Yield):
        return tree.Yield(scope.value(node.value.value or ast.Constant(None)))
    if isinstance(node.value, ast.YieldFrom):
        return tree.Yield(tree.Star(scope.value(node.value.value)))
    return scope.value(node.value)


@rule(ast.Assign)
def _assign(scope: Scope, node: ast.Assign) -> _Effect:
    if len(node.targets) == 1 and slices.is_plain_slice(only := node.targets[0]):
        return slices.assign(scope, only, scope.value(node.value))
    return tree.Let(scope.value(node.value), tuple(target(scope, each) for each in node.targets))


@rule(ast.AnnAssign)
def _annotated(scope: Scope, node: ast.AnnAssign) -> _Effect:
    if node.value is not None:
        return tree.Let(scope.value(node.value), (target(scope, node.target),))
    if not isinstance(node.target, ast.Name):
        raise syntax_error("this annotation", "remove it")
    return None


@rule(ast.AugAssign)
def _update(scope: Scope, node: ast.AugAssign) -> _Effect:
    place = target(scope, node.target)
    assert not isinstance(place, tree.Unpack)
    return tree.Update(place, SYMBOLS[type(node.op)], scope.value(node.value))


@rule(ast.Delete)
def _delete(scope: Scope, node: ast.Delete) -> _Effect:
    calls = []
    for each in node.targets:
        if slices.is_plain_slice(each):
            calls.append(slices.assign(scope, each, tree.Display("tuple", ())))
            continue
        if not isinstance(each, ast.Subscript) or isinstance(each.slice, ast.Slice):
            raise syntax_error(
                "`del` of anything but an item or a plain slice", "remove it, or build a new value"
            )
        container, key = cast(tree.Index, target(scope, each))
        calls.append(scope.placed(tree.Call("operator.delitem", (container, key)), each))
    return calls[0] if len(calls) == 1 else tree.Display("tuple", tuple(calls))


@rule(ast.Return)
def _return(scope: Scope, node: ast.Return) -> _Effect:
    return tree.Return(scope.value(node.value or ast.Constant(None)))


@rule(ast.Break, ast.Continue)
def _jump(scope: Scope, node: ast.Break | ast.Continue) -> _Effect:
    return tree.Jump("break" if isinstance(node, ast.Break) else "continue")


@rule(ast.If)
def _when(scope: Scope, node: ast.If) -> _Effect:
    session, test = scope.session, scope.value(node.test)
    before = session.assigned.copy()
    then = _effects(scope, node.body)
    after_then, session.assigned = session.assigned, before
    otherwise = _effects(scope, node.orelse)
    session.assigned &= after_then
    return tree.When(test, then, otherwise)


@rule(ast.For)
def _fold(scope: Scope, node: ast.For) -> _Effect:
    source, before = scope.value(node.iter), scope.session.assigned.copy()
    each, body = target(scope, node.target), _effects(scope, node.body)
    scope.session.assigned = before
    return tree.Fold(source, each, body, _branch(scope, node.orelse))


@rule(ast.While)
def _while(scope: Scope, node: ast.While) -> _Effect:
    """A loop over an endless iterator, which a budget meters, left once the test fails."""
    if node.orelse:
        raise syntax_error("`else` after `while`", "set a flag before `break`, and test it after")
    source = tree.Call("itertools.count", ())
    trip = scope.frame.var(Variable("_"))
    leave = tree.When(tree.Unary("not", scope.value(node.test)), (tree.Jump("break"),), ())
    return tree.Fold(source, trip, (leave, *_branch(scope, node.body)), ())


@rule(ast.Assert)
def _assert(scope: Scope, node: ast.Assert) -> _Effect:
    failed = tree.Unary("not", scope.value(node.test))
    error = tree.Raise("AssertionError", (scope.value(node.msg),) if node.msg else ())
    return tree.When(failed, (error,), ()) if __debug__ else None


@rule(ast.Try)
def _try(scope: Scope, node: ast.Try) -> _Effect:
    if node.finalbody:
        error = syntax_error("`finally`", "move its statements after the `try`")
        raise scope.located(error, node.finalbody[0])
    body = _branch(scope, node.body)
    return tree.Try(body, tuple(map(scope.lower, node.handlers)), _branch(scope, node.orelse))


@rule(ast.ExceptHandler)
def _handler(scope: Scope, node: ast.ExceptHandler) -> tree.Handler:
    errors = ["Exception"]
    if node.type:
        errors = [_error_name(scope, kind) for kind in members(scope, scope.resolve(node.type))]
    if not errors:
        raise syntax_error("a handler that catches nothing", "remove it")
    caught = Caught(scope.mangled(node.name or ""))
    scope.session.assigned.add(caught.message)
    inner = scope.inner()
    inner.handling = caught
    if node.name:
        outer = scope.variables[caught.message.name]
        if not outer.catches:
            raise _shared_name(node.name)
        if isinstance(outer.fixed, Caught):
            outer.fixed.deleted = True
        (variable,) = inner.declare([node.name], syntax.NO_WRITES)
        variable.fixed, variable.catches = caught, True
    body = _branch(inner, node.body)
    message = scope.frame.var(caught.message) if caught.message in scope.frame.slots else None
    if message and caught.deleted:
        raise _shared_name(node.name)
    return tree.Handler(tuple(dict.fromkeys(errors)), message, body)


def _shared_name(name: str | None) -> CaptureError:
    return syntax_error(f"a caught error whose name `{name}` has another use", "rename it")


@rule(ast.Raise)
def _raise(scope: Scope, node: ast.Raise) -> _Effect:
    if node.cause:
        cause = scope.resolve(node.cause)
        if not isinstance(cause, Caught) and cause != Known(None):
            raise syntax_error("this cause", "write `from None`, or name the caught error")
    call = node.exc if isinstance(node.exc, ast.Call) else None
    kind = scope.resolve(call.func if call else node.exc) if node.exc else scope.handling
    if scope.handling and kind is scope.handling and not call and not scope.handling.deleted:
        return tree.Raise("", ())
    if kind is None:
        raise syntax_error("a bare `raise` outside `except`", "name the error")
    if call and (call.keywords or any(isinstance(arg, ast.Starred) for arg in call.args)):
        raise syntax_error("an error with keywords or `*`", "give it a message")
    name = _error_name(scope, kind)
    return tree.Raise(name, tuple(map(scope.value, call.args)) if call else ())


def members(scope: Scope, item: Item) -> list[Item]:
    """The classes in a tuple of them, at any depth, or `item` alone."""
    if isinstance(item, Known) and item.parts is not None:
        return [kind for part in item.parts for kind in members(scope, part)]
    if isinstance(item, Known) and type(item.value) is tuple:
        parts = scope.trace.pin(item)
        return [kind for part in parts for kind in members(scope, Known(part, item.name))]
    return [item]


def _error_name(scope: Scope, kind: Item) -> str:
    if is_unknown(kind):
        scope.value(ready(kind))
        return "Exception"
    name = library.type_name(scope.trace.pin(kind)) if isinstance(kind, Known) else None
    if name is None or library.error_type(name) is None:
        what = f"`{kind.spelling}`" if isinstance(kind, Known) else "this"
        raise CaptureError(
            "unknown-error-type",
            f"{what} is not an error that a helper can raise or catch",
            "name a builtin error, such as ValueError",
        )
    return name


@rule(ast.FunctionDef)
def _def(scope: Scope, node: ast.FunctionDef) -> _Effect:
    raise syntax_error(
        "this inner `def`", "define it once, undecorated, at the top level of the helper"
    )


@rule(ast.Import, ast.ImportFrom)
def _import(scope: Scope, node: ast.stmt) -> _Effect:
    raise CaptureError(
        "dynamic-binding", "shipped code cannot import", "import at the top of the file"
    )
