"""Assigning to a slice and deleting one, which ship as calls of a helper."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import Any, TypeGuard

from ... import marks, tree
from ..trace import Known
from . import folding, helpers
from .scope import Scope, ready


@marks.helper
def splice(items: Iterable[Any], target: list[Any], start: int | None, stop: int | None) -> None:
    """`target[start:stop] = items`. Any edit of this function changes the payloads that use it."""
    # Adding to a list raises TypeError for other sequences, as assigning to their slices does.
    head = [] + target[: 0 if start is None else start]  # noqa: RUF005
    whole = [*head, *items, *target[max(len(head), len(target[:stop])) :]]
    target.clear()
    target.extend(whole)


def is_plain_slice(node: ast.expr) -> TypeGuard[ast.Subscript]:
    """Whether `node` is a slice with no step."""
    return (
        isinstance(node, ast.Subscript)
        and isinstance(node.slice, ast.Slice)
        and node.slice.step is None
    )


def assign(scope: Scope, node: ast.Subscript, items: tree.Expr) -> tree.Expr:
    assert isinstance(node.slice, ast.Slice)
    target = folding.changed(scope, node.value)
    bounds = [scope.value(x or ast.Constant(None)) for x in (node.slice.lower, node.slice.upper)]
    args: list[ast.expr] = [ready(each, node) for each in (items, target, *bounds)]
    return scope.placed(helpers.call(scope, Known(splice, "splice"), args, []), node)
