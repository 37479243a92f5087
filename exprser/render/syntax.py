"""Short ways to build the `ast` nodes that renderings are full of."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from .names import is_plain


def name(identifier: str) -> ast.Name:
    return ast.Name(identifier, ast.Load())


def assign(identifier: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([name(identifier)], value)


def parameters(identifiers: Iterable[str]) -> ast.arguments:
    return ast.arguments([], [ast.arg(each) for each in identifiers], None, [], [], None, [])


def call(callee: ast.expr, *args: ast.expr, named: Iterable[tuple[str, ast.expr]] = ()) -> ast.Call:
    """A call. A keyword that cannot be shown bare is passed as `**{'...': value}`."""
    keywords = [
        ast.keyword(key, value)
        if is_plain(key)
        else ast.keyword(None, ast.Dict([ast.Constant(key)], [value]))
        for key, value in named
    ]
    return ast.Call(callee, [*args], keywords)
