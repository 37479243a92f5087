"""A proposal as it compiles when nothing in it can be folded.

In `(1 if True else x) + 2` the compiler drops the dead arm only after it has given up on the sum,
so the live code adds two constants, which `1 + 2` does not. `True and e` is `e`, and stops the
compiler in the same way.
"""

from __future__ import annotations

import ast
import copy
from typing import TypeVar

from .constants import is_folded

_Node = TypeVar("_Node", bound=ast.AST)

_OPERANDS: dict[type[ast.AST], tuple[str, ...]] = {
    ast.UnaryOp: ("operand",),
    ast.BinOp: ("right",),
    ast.Subscript: ("value",),
    ast.Slice: ("lower", "upper", "step"),
    ast.Compare: ("comparators",),
    ast.Tuple: ("elts",),
    ast.List: ("elts",),
    ast.Set: ("elts",),
    ast.Call: ("args",),
    ast.comprehension: ("iter",),
}


def fenced(function: _Node) -> _Node:
    """A copy of `function` with `True and` before the operands of what the live code computes."""
    function = copy.deepcopy(function)
    pending: list[ast.AST] = [function]
    while pending:
        node = pending.pop()
        if is_folded(node) or isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        pending += ast.iter_child_nodes(node)
        for field in _OPERANDS.get(type(node), ()):
            value = getattr(node, field)
            setattr(node, field, [*map(_fence, value)] if type(value) is list else _fence(value))
    return function


def _fence(node: ast.expr | None) -> ast.expr | None:
    if node is None or isinstance(node, ast.Starred | ast.Slice):
        return node
    if isinstance(node, ast.Set) and is_folded(node):
        return node
    return ast.BoolOp(ast.And(), [ast.Constant(True), node])
