"""`str.format` on a constant template, which becomes an f-string.

At run time `format` could follow any attribute that a template names, so it never travels.
"""

from __future__ import annotations

import _string  # type: ignore[import-not-found]
import ast
from collections.abc import Callable
from itertools import count
from typing import Any

from ... import tree
from ...errors import CaptureError
from ..trace import Known
from . import helpers
from .expressions import operands, prepared
from .scope import Item, Ready, Scope, bad_call, ready, syntax_error


def call(
    scope: Scope, template: Item, method: str, args: list[ast.expr], keywords: list[ast.keyword]
) -> Item:
    if not isinstance(template, Known) or type(template.value) is not str:
        raise CaptureError(
            "dynamic-template",
            f"`{method}` needs a constant template",
            "use an f-string, or a template that is a literal or a captured string",
        )
    positional, named, table = _arguments(scope, method, args, keywords)
    given = [*operands(scope, positional), *named.values(), *filter(None, [table])]
    fields: list[ast.expr] = []

    def argument(key: int | str) -> ast.expr:
        node: ast.expr
        if isinstance(key, str) and table:
            node = ast.Subscript(table, ast.Constant(key), ast.Load())
        elif isinstance(key, int) and positional and isinstance(positional[0], ast.Starred):
            node = ast.Subscript(positional[0].value, ast.Constant(key), ast.Load())
        elif key in named or (isinstance(key, int) and key < len(positional)):
            node = named[key] if isinstance(key, str) else positional[key]
        else:
            raise bad_call(f"the template has a field `{{{key}}}`, but no such argument")
        fields.append(node)
        return node

    try:
        text = _parse(scope.trace.pin(template), argument, _numbering(), depth=0)
    except ValueError as error:
        raise bad_call(f"the template is not valid: {error}", "correct the template") from None
    # An f-string formats each field before it evaluates the next; `format` evaluates all first.
    busy = [node for node in given if not helpers.is_inert(scope, node.item)]
    if not busy or (busy == given[:1] == fields[:1] and fields.count(busy[0]) == 1):
        return scope.resolve(text)
    return helpers.evaluate_first(scope, "format", given, lambda inner: inner.resolve(text))


def _arguments(
    scope: Scope, method: str, args: list[ast.expr], keywords: list[ast.keyword]
) -> tuple[list[ast.expr], dict[str, Ready], Ready | None]:
    """The positional arguments, the named ones, and the mapping after `**`."""
    if method == "format_map":
        if len(args) != 1 or keywords or isinstance(args[0], ast.Starred):
            raise bad_call("`format_map` takes one mapping")
        return [], {}, ready(scope.resolve(args[0]), args[0])
    if any(isinstance(arg, ast.Starred) for arg in args) and len(args) > 1:
        args = [ast.Starred(ast.Tuple(args, ast.Load()), ast.Load())]
    positional = prepared(scope, args)
    named = {k.arg: ready(scope.resolve(k.value), k.value) for k in keywords if k.arg}
    if len(named) == len(keywords):
        return positional, named, None
    if len(keywords) > 1:
        raise syntax_error("`**` beside other keywords", "merge them: `**{**a, 'b': 1}`")
    table = ready(scope.resolve(keywords[0].value), keywords[0].value)
    if not isinstance(table.item, Known) or type(table.item.value) is not dict:
        table.item = tree.Dict((tree.Pair(None, scope.value(table)),))
    return positional, named, table


def _numbering() -> Callable[[Any], Any]:
    """Gives each empty field the next position."""
    positions, styles = count(), set()

    def number(key: Any) -> Any:
        if key == "" or isinstance(key, int):
            styles.add(key == "")
        if len(styles) > 1:
            raise ValueError("it mixes numbered and empty fields")
        return next(positions) if key == "" else key

    return number


def _parse(
    text: str, argument: Callable[[Any], ast.expr], number: Callable[[Any], Any], depth: int
) -> ast.JoinedStr:
    parts: list[ast.expr] = []
    for literal, field, spec, conversion in _string.formatter_parser(text):
        parts.append(ast.Constant(literal))
        if field is None:
            continue
        if depth > 1:
            raise ValueError("its fields are nested too deeply")
        if conversion not in (None, "s", "r", "a"):
            raise ValueError(f"!{conversion} is not a conversion")
        first, steps = _string.formatter_field_name_split(field)
        value = argument(number(first))
        for is_attribute, key in steps:
            value = (
                ast.Attribute(value, key, ast.Load())
                if is_attribute
                else ast.Subscript(value, ast.Constant(key), ast.Load())
            )
        nested = _parse(spec, argument, number, depth + 1) if spec else None
        parts.append(ast.FormattedValue(value, ord(conversion) if conversion else -1, nested))
    return ast.JoinedStr(parts)
