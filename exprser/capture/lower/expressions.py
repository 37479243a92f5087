"""Operators, displays, comprehensions and f-strings.

The tree depends on the syntax alone, never on how a version of Python parses it, and no
arithmetic is done here.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable
from typing import cast

from ... import tree, values
from ...library.symbols import SYMBOLS
from ...values import SCALARS
from ..trace import Known
from . import adapters, folding, syntax
from .scope import Caught, Closure, Item, Ready, Scope, Variable, ready, rule, syntax_error

_MAX_KEY_SIZE = 32
"""A larger tuple is not kept as a constant: passing `(t, t)` on would double it each time."""

_COMPREHENSIONS: dict[type, str] = {
    ast.ListComp: "list",
    ast.SetComp: "set",
    ast.DictComp: "dict",
    ast.GeneratorExp: "generator",
}


@rule(Ready)
def _ready(scope: Scope, node: Ready) -> Item:
    # Each use is a node of its own, so that errors point at the right one.
    return tree.Var(node.item.slot) if isinstance(node.item, tree.Var) else node.item


@rule(ast.Constant)
def _constant(scope: Scope, node: ast.Constant) -> Item:
    value: object = node.value
    if type(value) is tuple:
        return scope.resolve(ast.Tuple([ast.Constant(part) for part in value], ast.Load()))
    if type(value) not in SCALARS:
        raise syntax_error(f"`{value!r:.40}`", "use a number, text, None or a tuple of those")
    if type(value) is int and value.bit_length() > values.MAX_INT_BITS:
        raise syntax_error("a number this long", "compute it from smaller ones")
    return Known(value)


@rule(ast.Name)
def _name(scope: Scope, node: ast.Name) -> Item:
    return scope.lookup(node.id)


@rule(ast.Lambda)
def _lambda(scope: Scope, node: ast.Lambda) -> Item:
    return Closure(node, scope)


@rule(ast.UnaryOp)
def _unary(scope: Scope, node: ast.UnaryOp) -> Item:
    op = SYMBOLS[type(node.op)]
    if op == "-" and isinstance(node.operand, ast.Constant):
        number = node.operand.value
        if type(number) is int or type(number) is float:
            return scope.resolve(ast.Constant(-number))
    return tree.Unary(op, scope.value(node.operand))


@rule(ast.BinOp)
def _binary(scope: Scope, node: ast.BinOp) -> Item:
    left, right = scope.value(node.left), scope.resolve(node.right)
    if isinstance(node.op, ast.Div | ast.FloorDiv | ast.Mod):
        adapters.check_divisor(scope, right)
    return tree.Binary(SYMBOLS[type(node.op)], left, scope.shipped(right, node.right))


@rule(ast.BoolOp)
def _logic(scope: Scope, node: ast.BoolOp) -> Item:
    op = SYMBOLS[type(node.op)]
    return tree.Logic(op, tuple(map(scope.value, node.values)))


def compare(scope: Scope, node: ast.Compare) -> Item:
    ops = tuple(SYMBOLS[type(op)] for op in node.ops)
    nodes = [node.left, *node.comparators]
    match node:
        case ast.Compare(
            left, [ast.In() | ast.NotIn()], [ast.Call(ast.Attribute(owner, "keys"), [], [])]
        ):
            key, table = scope.resolve(left), scope.resolve(owner)
            if folded := folding.comparison(scope, ops[0], key, table, keys=True):
                return folded
            keys = ast.Call(ast.Attribute(ready(table, owner), "keys", ast.Load()), [], [])
            nodes = [ready(key, left), ast.copy_location(keys, nodes[1])]
    operands = [scope.resolve(operand) for operand in nodes]
    if len(ops) == 1 and (folded := folding.comparison(scope, ops[0], *operands)):
        return folded
    if ops[-1] in ("in", "not in"):
        operands[-1] = adapters.entries(scope, operands[-1])
    if ops in (("is",), ("is not",)) and any(map(adapters.is_unmixed_member, operands)):
        ops = ("==" if ops == ("is",) else "!=",)
    return tree.Compare(ops, tuple(map(scope.shipped, operands, nodes)))


@rule(ast.IfExp)
def _if(scope: Scope, node: ast.IfExp) -> Item:
    return tree.If(scope.value(node.test), scope.value(node.body), scope.value(node.orelse))


@rule(ast.NamedExpr)
def _walrus(scope: Scope, node: ast.NamedExpr) -> Item:
    value = scope.value(node.value)
    return tree.Let(value, (scope.frame.var(scope.variables[scope.mangled(node.target.id)]),))


@rule(ast.Tuple)
def _tuple(scope: Scope, node: ast.Tuple) -> Item:
    resolved = prepared(scope, node.elts)
    items = [part.item if isinstance(part, Ready) else None for part in resolved]
    parts = tuple(item for item in items if isinstance(item, Known))
    if len(parts) == len(items) and sum(part.size for part in parts) <= _MAX_KEY_SIZE:
        return Known(tuple(part.value for part in parts), parts=parts)
    return tree.Display("tuple", spread(scope, resolved))


@rule(ast.List, ast.Set)
def _display(scope: Scope, node: ast.List | ast.Set) -> Item:
    return tree.Display("list" if isinstance(node, ast.List) else "set", spread(scope, node.elts))


@rule(ast.Dict)
def _dict(scope: Scope, node: ast.Dict) -> Item:
    return tree.Dict(
        tuple(
            tree.Pair(None if key is None else scope.value(key), scope.value(value))
            for key, value in zip(node.keys, node.values, strict=True)
        )
    )


def prepared(scope: Scope, nodes: Iterable[ast.expr]) -> list[ast.expr]:
    """`nodes`, each resolved, so that they can be looked at before they are used."""
    return [
        ast.Starred(ready(scope.resolve(node.value), node), ast.Load())
        if isinstance(node, ast.Starred)
        else ready(scope.resolve(node), node)
        for node in nodes
    ]


def operands(scope: Scope, nodes: Iterable[ast.expr]) -> list[Ready]:
    """The values that `prepared` arguments evaluate, in order. A `*x` becomes `(*x,)`."""
    found = []
    for node in nodes:
        operand = node.value if isinstance(node, ast.Starred) else node
        assert isinstance(operand, Ready)
        if operand is not node:
            operand.item = tree.Display("tuple", (tree.Star(scope.value(operand)),))
        found.append(operand)
    return found


def spread(scope: Scope, nodes: Iterable[ast.expr]) -> tuple[tree.Expr | tree.Star, ...]:
    return tuple(
        tree.Star(scope.value(node.value)) if isinstance(node, ast.Starred) else scope.value(node)
        for node in nodes
    )


@rule(*_COMPREHENSIONS)
def _comprehension(
    scope: Scope, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
) -> Item:
    inner = scope.inner()
    own = Counter(name for loop in node.generators for name in syntax.mentions(loop.target))
    inner.declare((), own)
    loops: list[tree.Loop] = []
    for loop in node.generators:
        if loop.is_async:
            raise syntax_error("`async for`", "use a host function")
        if any(isinstance(part, ast.Subscript | ast.Attribute) for part in ast.walk(loop.target)):
            raise syntax_error("a comprehension that stores into an object", "loop over a name")
        source = (inner if loops else scope).value(loop.iter)
        loops.append(
            tree.Loop(source, target(inner, loop.target), tuple(map(inner.value, loop.ifs)))
        )
    element: tree.Expr | tree.Pair
    if isinstance(node, ast.DictComp):
        if node.value is None:
            raise syntax_error("`**` in a comprehension", "add a loop over `.items()`")
        element = tree.Pair(inner.value(node.key), inner.value(node.value))
    elif isinstance(node.elt, ast.Starred):
        source, each = inner.value(node.elt.value), Variable("item")
        loops.append(tree.Loop(source, inner.frame.var(each), ()))
        element = inner.frame.var(each)
    else:
        element = inner.value(node.elt)
    return tree.Comprehension(_COMPREHENSIONS[type(node)], tuple(loops), element)


def target(scope: Scope, node: ast.expr) -> tree.Target:
    result: tree.Target
    if isinstance(node, ast.Name):
        variable = scope.variables[scope.mangled(node.id)]
        scope.session.assigned.add(variable)
        result = scope.frame.var(variable)
    elif isinstance(node, ast.Tuple | ast.List):
        result = tree.Unpack(tuple(_unpacked(scope, part) for part in node.elts))
    elif isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
        result = tree.Index(folding.changed(scope, node.value), scope.value(node.slice))
    else:
        what = "a slice in this way" if isinstance(node, ast.Subscript) else "an attribute"
        raise scope.located(syntax_error(f"assigning to {what}", "build a new value"), node)
    return scope.placed(result, node)


def _unpacked(scope: Scope, node: ast.expr) -> tree.Target | tree.Star:
    if not isinstance(node, ast.Starred):
        return target(scope, node)
    rest = target(scope, node.value)
    if not isinstance(rest, tree.Var):
        raise scope.located(syntax_error("this starred target", "star a plain name"), node)
    return tree.Star(rest)


@rule(ast.JoinedStr)
def _format(scope: Scope, node: ast.JoinedStr) -> Item:
    parts: list[tree.Const | tree.Hole] = []
    text = ""
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            if text:
                parts.append(tree.Const(text))
            parts.append(_hole(scope, part))
            text = ""
        else:
            text += cast(str, cast(ast.Constant, part).value)
    if not parts:
        return Known(text)
    if text:
        parts.append(tree.Const(text))
    return tree.Format(tuple(parts))


@rule(ast.FormattedValue)
def _lone_hole(scope: Scope, node: ast.FormattedValue) -> Item:
    return tree.Format((_hole(scope, node),))


def _hole(scope: Scope, node: ast.FormattedValue) -> tree.Hole:
    item = scope.resolve(node.value)
    conversion = chr(node.conversion) if node.conversion >= 0 else ""
    if isinstance(item, Caught) and (conversion == "s" or not (conversion or node.format_spec)):
        item = scope.frame.var(item.message)
    value = scope.shipped(item, node.value)
    spec = scope.value(node.format_spec) if node.format_spec else tree.Const("")
    return scope.placed(tree.Hole(value, conversion, spec), node)
