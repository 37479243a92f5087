"""Constant folding, undone.

The compiler leaves `-1`, `(1, 2)`, `{1, 2}` and `1:2` as single constants. They become ordinary
syntax again here, so that nothing after this folder meets a tree that no source could give.
"""

from __future__ import annotations

import ast
import itertools
import math
from typing import Any

_MOST_ORDERS = 5040


def literal(value: Any) -> ast.expr:
    """Syntax that the compiler folds into `value`."""
    node: ast.expr
    if type(value) is tuple:
        node = ast.Tuple([*map(literal, value)], ast.Load())
    elif type(value) is frozenset:
        node = ast.Set([*map(literal, _written_order(value))])
    elif type(value) is slice:
        step = None if value.step is None else literal(value.step)
        node = slice_of(literal(value.start), literal(value.stop), step)
    elif type(value) is complex:
        node = _complex(value)
    elif type(value) in (int, float) and (value < 0 or (not value and math.copysign(1, value) < 0)):
        node = ast.UnaryOp(ast.USub(), ast.Constant(-value))
    else:
        node = ast.Constant(value)
    return folded(node)


def folded(node: ast.expr) -> ast.expr:
    """Marks `node` as standing for one constant in the live code."""
    vars(node)["folded"] = True
    return node


def is_folded(node: ast.AST) -> bool:
    return "folded" in vars(node)


def slice_of(lower: ast.expr, upper: ast.expr, step: ast.expr | None = None) -> ast.Slice:
    """A slice, less the bounds that the compiler fills in."""
    start, stop = (
        None if isinstance(bound, ast.Constant) and bound.value is None else bound
        for bound in (lower, upper)
    )
    return ast.Slice(start, stop, step)


def _complex(value: complex) -> ast.expr:
    imaginary = complex(0, abs(value.imag))
    unit = ast.Constant(imaginary)
    spellings: list[tuple[complex, ast.expr]] = [
        (imaginary, unit),
        (-imaginary, ast.UnaryOp(ast.USub(), unit)),
        (value.real + imaginary, ast.BinOp(literal(value.real), ast.Add(), unit)),
        (value.real - imaginary, ast.BinOp(literal(value.real), ast.Sub(), unit)),
    ]
    return next((node for z, node in spellings if repr(z) == repr(value)), ast.Constant(value))


def _written_order(items: frozenset[Any]) -> tuple[Any, ...]:
    """An order that no hash seed changes; for numbers, one that iterates as `items` does."""
    if not all(type(item) in (bool, int, float) for item in items):
        return tuple(sorted(items, key=ascii))
    orders = itertools.islice(itertools.permutations(sorted(items)), _MOST_ORDERS // len(items))
    # The compiler builds the set, then builds it again from its own iteration.
    alike = (order for order in orders if [*frozenset([*frozenset(order)])] == [*items])
    return next(alike, tuple(sorted(items)))
