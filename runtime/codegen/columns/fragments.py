"""Cuts one operation out of a tree, as a function of its operands, for the fallback to compile."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from exprser import tree as t

from .dispatch import fused

COMPOUND = (t.Block, t.When, t.Fold, t.Try, t.Handler)
"""The nodes that hold statements."""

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
    inner = fused(node)

    def hoist(child: Any) -> Any:
        if type(child) in _HOLDERS or any(child is each for each in inner):
            return t.rebuilt(child, hoist)
        if type(child) is t.Lambda:
            lambdas.append(child)
            return child
        operands.append(child)
        return child if type(child) in _LITERALS else t.Var(-len(operands))

    body = t.rebuilt(node, hoist)
    used = {var.slot for each in lambdas for var in t.walk(each) if type(var) is t.Var}
    owned = {slot for each in lambdas for slot in assigned([each], everywhere=True)}
    order = [*range(-1, -len(operands) - 1, -1), *sorted(used - owned), *sorted(owned)]
    slots = {old: new for new, old in enumerate(order)}
    operands += map(t.Var, sorted(used - owned))

    def renumber(child: Any) -> Any:
        if type(child) is t.Var:
            return t.Var(slots[child.slot])
        return child if type(child) in _LITERALS else t.rebuilt(child, renumber)

    names = tuple(f"v{slot}" for slot in range(len(order)))
    return Fragment(t.Function("", len(operands), names, renumber(body)), operands)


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
