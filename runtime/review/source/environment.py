"""The environment variables that a function's source depends on, through any chain of names."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .origins import Project
from .scopes import Scope

_LOOKUPS = ("os.environ", "os.environ.get", "os.getenv")


def variables_behind(project: Project, function: ast.AST, scope: Scope) -> list[str]:
    """The variables that are read by constant names in `function`, or in what it refers to."""
    return sorted(set(_variables(project, function, scope)))


def _variables(project: Project, function: ast.AST, scope: Scope) -> Iterator[str]:
    pending, seen = [(function, scope)], set()
    while pending:
        node, scope = pending.pop()
        if node in seen or _is_host_function(project, node, scope):
            continue
        seen.add(node)
        match node:
            case ast.Subscript(owner, ast.Constant(str(name))) | ast.Call(
                owner, [ast.Constant(str(name)), *_]
            ) if project.dotted(owner, scope) in _LOOKUPS:
                yield name
            case ast.Name() | ast.Attribute():
                origins = project.origins(node, scope)
                pending += [
                    (source, where)
                    for source, where in origins
                    if isinstance(source, ast.expr | ast.FunctionDef)
                ]
        inner = scope.module.scopes.get(node, scope)
        pending += [(child, inner) for child in ast.iter_child_nodes(node)]


def _is_host_function(project: Project, node: ast.AST, scope: Scope) -> bool:
    """A host function reads the environment where it runs, so nothing of it is frozen."""
    return isinstance(node, ast.FunctionDef) and any(
        isinstance(mark, ast.Call) and project.dotted(mark.func, scope) == "exprser.host_function"
        for mark in node.decorator_list
    )
