"""Calls of library entries, and the functions that are passed to them.

The tree has no function values, so whatever is given as a callback becomes a `Lambda` that calls
it. What the callback was made of is still evaluated once, in its place among the arguments.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from ... import library, tree
from ...errors import CaptureError
from ...library.entry import Entry, Param
from ...library.entry import Known as Argument
from ...validate.calls import arguments
from ..source import Definition
from ..trace import Known
from . import helpers, syntax
from .expressions import operands, prepared, spread
from .scope import (
    Closure,
    Derived,
    FrameLayout,
    Item,
    Scope,
    bad_call,
    ready,
    syntax_error,
)

Maker = Callable[[tuple[Any, ...], tuple[tree.Keyword, ...]], tree.Expr]

_MOST_ARGUMENTS = 16


class Role(NamedTuple):
    """What makes an argument a callback."""

    arity: int | None
    """How many arguments it gets; None if only the data tells."""
    may_be_data: bool = False


def call_entry(
    scope: Scope,
    entries: Sequence[Entry],
    args: list[ast.expr],
    keywords: list[ast.keyword],
    make: Maker,
) -> Item:
    """A call that fits one of `entries`. A method's receiver is the first of `args`."""
    names = [keyword.arg or "" for keyword in keywords]
    starred = any(isinstance(arg, ast.Starred) for arg in args)
    fits = (library.bind(entry, len(args), names, starred) for entry in entries)
    params = next((bound for bound in fits if bound is not None), None)
    if params is None:
        keyword_names(keywords)
        signature = ", ".join(f"*{p.name}" if p.variadic else p.name for p in entries[0].params)
        raise bad_call(f"these arguments do not fit `{entries[0].name}({signature})`")
    roles = [_role(param, params, starred) for param in params]
    call = call_with(scope, entries[0].name.rpartition(".")[2], args, keywords, roles, make)
    if entries[0].foresee and not starred and isinstance(call, tree.Call | tree.Method):
        known = [
            Argument(constant=True, value=node.value) if type(node) is tree.Const else Argument()
            for node in arguments(call)
        ]
        entries[0].foresee({param.name: each for param, each in zip(params, known, strict=True)})
    return call


def _role(param: Param, params: Sequence[Param], starred: bool) -> Role | None:
    callback = param.callback
    if callback is None:
        return None
    return Role(callback.arity if starred else callback.arity_in(params), callback.or_data)


def call_with(
    scope: Scope,
    name: str,
    args: list[ast.expr],
    keywords: list[ast.keyword],
    roles: Sequence[Role | None],
    make: Maker,
) -> Item:
    nodes: list[ast.expr] = []
    callbacks: dict[int, int | None] = {}
    late: list[Derived] = []
    for node, role in zip([*args, *(each.value for each in keywords)], roles, strict=True):
        if role is None:
            nodes += prepared(scope, [node])
            continue
        if isinstance(node, ast.Starred):
            raise scope.located(dynamic_call(), node)
        item = scope.resolve(node if role.may_be_data else syntax.Callee(node))
        if _is_function(item):
            callbacks[len(nodes)] = role.arity
        elif not role.may_be_data and not isinstance(item, Known):
            raise scope.located(dynamic_call(), node)
        if isinstance(item, Derived) and item.is_computed:
            late.append(item)
        nodes.append(ready(item, node))

    def build(scope: Scope) -> tree.Expr:
        values: list[Any] = [
            _callback(scope, node, callbacks[at]) if at in callbacks else spread(scope, [node])[0]
            for at, node in enumerate(nodes)
        ]
        named = map(keyword, [each.arg for each in keywords], values[len(args) :])
        return make(tuple(values[: len(args)]), tuple(named))

    if not late:
        return build(scope)
    given = [
        part
        for operand in operands(scope, nodes)
        for part in (operand.item.operands if isinstance(operand.item, Derived) else [operand])
    ]
    return helpers.evaluate_first(scope, name, given, lambda s: _guarded(s, late, build(s)))


def _guarded(scope: Scope, functions: list[Derived], call: tree.Expr) -> tree.Expr:
    """`call`, but a receiver that lacks its method raises even if the callback is never called."""
    for function in functions:
        if function.method:
            owners = [library.type_name(entry.owner) for entry in library.methods(function.method)]
            if not owners or None in owners:
                raise syntax_error(f"the bound method `{function.method}`", "call it in a lambda")
            receiver = function.operands[0]
            test = tree.IsInstance(
                scope.value(receiver), tuple(filter(None, dict.fromkeys(owners)))
            )
            nothing = tree.Star(tree.Display("tuple", ()))
            call = tree.If(
                test, call, tree.Method(scope.value(receiver), function.method, (nothing,))
            )
    return call


def _is_function(item: Item) -> bool:
    if isinstance(item, Known):
        return callable(item.value) or isinstance(item.value, Definition)
    return isinstance(item, Closure | Derived)


def _callback(scope: Scope, node: Any, arity: int | None) -> tree.Lambda:
    function = node.item
    try:
        if isinstance(function, Closure) and isinstance(function.node, ast.Lambda):
            return scope.placed(_inline(scope, function, function.node), node)
        if arity is None:
            arity, *others = fitting_arities(scope, function)
            if others:
                raise bad_call(
                    "how many arguments this function gets depends on the data",
                    "call it in a lambda that names them",
                )
        return scope.placed(expand(scope, function, arity), node)
    except CaptureError as error:
        raise scope.located(error, node) from None


def _inline(scope: Scope, closure: Closure, node: ast.Lambda) -> tree.Lambda:
    inner = closure.scope.inner(scope.frame)
    params = inner.declare(syntax.parameters(node, inner.definition.source), syntax.writes(node))
    with helpers.entered(scope.session, closure, closure.name):
        return tree.Lambda(tuple(map(inner.frame.var, params)), inner.value(node.body))


def expand(scope: Scope, function: Item, arity: int) -> tree.Lambda:
    """`lambda a, b, ...: function(a, b, ...)`."""
    names = ["x"] if arity == 1 else [chr(ord("a") + at) for at in range(arity)]
    inner = scope.inner()
    params = [*map(inner.frame.var, inner.declare(names, syntax.NO_WRITES))]
    call = ast.Call(ready(function), [*map(ready, params)], [])
    return tree.Lambda(tuple(params), inner.value(call))


def fitting_arities(scope: Scope, function: Item) -> Iterator[int]:
    """The numbers of arguments that `function` can be called with; at least one."""
    first, fitted = None, False
    for arity in (*range(1, _MOST_ARGUMENTS + 1), 0):
        scratch = FrameLayout()
        scratch.slots = scope.frame.slots.copy()
        try:
            expand(scope.inner(scratch), function, arity)
        except CaptureError as error:
            # An error that has a place is in the function's own source.
            if error.code != "bad-call" or error.span:
                raise
            first = first or error
        else:
            fitted = True
            yield arity
    if first and not fitted:
        raise first


def keyword(name: str | None, value: tree.Expr) -> tree.Keyword:
    """`name=value`, or `**value` without a name."""
    return tree.Keyword(name or "", value if name else tree.Dict((tree.Pair(None, value),)))


def keyword_names(keywords: list[ast.keyword]) -> list[str]:
    if not all(keyword.arg for keyword in keywords):
        raise syntax_error(
            "`**` in this call", "name the arguments, or merge dicts as `{**a, **b}`"
        )
    return [keyword.arg or "" for keyword in keywords]


def dynamic_call() -> CaptureError:
    return CaptureError(
        "dynamic-binding",
        "a parameter or a computed value cannot be called",
        "name the function, or choose between calls: `f(x) if test else g(x)`",
    )
