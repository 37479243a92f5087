"""Cuts one operation out of a tree, as a function of its operands, for the fallback to compile."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from exprser import library
from exprser import tree as t

_HOLDERS = (t.Star, t.Pair, t.Hole, t.Keyword)
_LITERALS = (t.Const, t.Captured, t.Param)


class Fragment(NamedTuple):
    function: t.Function
    operands: list[t.Expr]
    """What to pass for each parameter. The variables that inline lambdas read come last."""


def cut(node: t.Expr) -> Fragment:
    """`node` with a parameter for each operand. A constant is an operand, yet also stays inline."""
    operands: list[t.Expr] = []
    lambdas: list[t.Lambda] = []

    def hoist(child: Any) -> Any:
        if type(child) in _HOLDERS:
            return _rebuilt(child, hoist)
        if type(child) is t.Lambda:
            lambdas.append(child)
            return child
        operands.append(child)
        inline = type(child) in _LITERALS and (type(child), type(child[-1])) != (t.Const, tuple)
        return child if inline else t.Var(-len(operands))

    body = _rebuilt(node, hoist)
    used = {var.slot for each in lambdas for var in t.walk(each) if type(var) is t.Var}
    owned = {slot for each in lambdas for slot in assigned([each], everywhere=True)}
    order = [*range(-1, -len(operands) - 1, -1), *sorted(used - owned), *sorted(owned)]
    slots = {old: new for new, old in enumerate(order)}
    operands += map(t.Var, sorted(used - owned))

    def renumber(child: Any) -> Any:
        if type(child) is t.Var:
            return t.Var(slots[child.slot])
        return child if type(child) in _LITERALS else _rebuilt(child, renumber)

    names = tuple(f"v{slot}" for slot in range(len(order)))
    return Fragment(t.Function("", len(operands), names, renumber(body)), operands)


def with_constants(node: Any) -> Any:
    """`node`, with a tuple of literals, or a table of them that is only searched, as a constant."""
    match node:
        case t.Display("tuple"):
            return _constant(node)
        case t.Index(table, key):
            return t.Index(_constant(table), key)
        case t.Compare(("in" | "not in",), (item, table)):
            return node._replace(operands=(item, _constant(table)))
        case t.Method(t.Dict() as table, name):
            entry = library.method_for(dict, name)
            if entry and entry.kernel:
                return node._replace(receiver=_constant(table))
    return node


def _constant(node: Any) -> Any:
    if type(node) not in (t.Display, t.Dict):
        return node
    is_dict = type(node) is t.Dict
    items = [t.Display("tuple", (*pair,)) for pair in node.pairs] if is_dict else node.items
    items = [with_constants(item) if type(item) is t.Display else item for item in items]
    if not all(type(item) is t.Const for item in items):
        return node
    cls: Any = dict if is_dict else {"tuple": tuple, "list": list, "set": set}[node.kind]
    constant = cls(item.value for item in items)
    return t.Const(constant) if cls is tuple else t.Captured("", constant)


def assigned(nodes: Iterable[t.Node], everywhere: bool = False) -> set[int]:
    """The variables that `nodes` assign in the enclosing function.

    With `everywhere`, also those that belong to comprehensions and lambdas within them.
    """
    slots: set[int] = set()
    for node in nodes:
        targets: Iterable[t.Node] = ()
        if type(node) is t.Let:
            targets = node.targets
        elif isinstance(node, (t.Update, t.Fold)) or (everywhere and type(node) is t.Loop):
            targets = [node.target]
        elif type(node) is t.Lambda:
            if not everywhere:
                continue
            targets = node.params
        slots |= {var.slot for target in targets for var in t.walk(target) if type(var) is t.Var}
        slots |= assigned(t.children(node), everywhere)
    return slots


def _rebuilt(node: Any, change: Callable[[Any], Any]) -> Any:
    """`node`, with each of its `tree.children` changed."""

    def field(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(field, value))
        is_node = isinstance(value, tuple) and type(value) not in (t.Function, t.RecordType)
        return change(value) if is_node else value

    return type(node)(*map(field, node))
