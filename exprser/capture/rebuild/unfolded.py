"""Rebuilt syntax, rewritten so that Python's compiler folds none of its constants.

For `(1 if True else x) + 2`, the compiler drops the dead branch only after it has decided not to
fold the sum. The bytecode then adds two constants, whereas the rebuilt `1 + 2` compiles to `3`.
Writing each operand as `True and operand` prevents the folding, so the two compile alike.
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


def without_folding(function: _Node) -> _Node:
    """A copy of `function` with `True and` before each operand that is not yet folded."""
    function = copy.deepcopy(function)
    pending: list[ast.AST] = [function]
    while pending:
        node = pending.pop()
        if is_folded(node) or isinstance(getattr(node, "ctx", None), ast.Store):
            continue
        pending += ast.iter_child_nodes(node)
        for field in _OPERANDS.get(type(node), ()):
            value = getattr(node, field)
            setattr(
                node,
                field,
                [*map(_unfoldable, value)] if type(value) is list else _unfoldable(value),
            )
    return function


def _unfoldable(node: ast.expr | None) -> ast.expr | None:
    if node is None or isinstance(node, ast.Starred | ast.Slice):
        return node
    if isinstance(node, ast.Set) and is_folded(node):
        return node
    return ast.BoolOp(ast.And(), [ast.Constant(True), node])
