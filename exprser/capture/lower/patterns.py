"""`re.match(pattern, ...)` and its kin, which become methods of a compiled pattern.

A pattern must be known at capture, so that it can be checked. Putting one together from constant
text is the only computing that capture does.
"""

from __future__ import annotations

import ast
import re
import time
import warnings
from typing import Any

from ...errors import CaptureError, ExprserError
from ...values.codec import MAX_PATTERN_SECONDS
from ...values.credentials import pattern_name
from ..text import MAX_CHARACTERS
from ..trace import Known
from .scope import Item, Scope, bad_call, is_unknown

FUNCTIONS: dict[Any, tuple[str, ...]] = {
    re.compile: (),
    re.match: ("string",),
    re.fullmatch: ("string",),
    re.search: ("string",),
    re.findall: ("string",),
    re.finditer: ("string",),
    re.split: ("string", "maxsplit"),
    re.sub: ("repl", "string", "count"),
    re.subn: ("repl", "string", "count"),
}
"""Each function, with its parameters between `pattern` and `flags`."""


class _UnknownError(Exception):
    """Static checking cannot tell what the pattern is."""


def split_call(
    scope: Scope, function: Any, args: list[ast.expr], keywords: list[ast.keyword]
) -> tuple[Item, list[ast.expr], list[ast.keyword]]:
    """The compiled pattern, and the arguments that are left for its method."""
    params = ("pattern", *FUNCTIONS[function], "flags")
    given = dict(zip(params, args, strict=False)) | {k.arg or "": k.value for k in keywords}
    if (
        len(given) != len(args) + len(keywords)
        or not given.keys() <= {*params}
        or "pattern" not in given
        or any(isinstance(arg, ast.Starred) for arg in args)
    ):
        raise bad_call(f"`re.{function.__name__}` takes ({', '.join(params)})")
    try:
        pattern = _compiled(scope, given["pattern"], given.get("flags", ast.Constant(0)))
    except _UnknownError as unknown:
        pattern = unknown.args[0]
    rest = [keyword for keyword in keywords if keyword.arg not in ("pattern", "flags")]
    return pattern, args[1 : len(params) - 1], rest


def _compiled(scope: Scope, node: ast.expr, flags_node: ast.expr) -> Known:
    flags = _constant(scope, flags_node).value
    parts = scope.session.pattern_parts
    parts.clear()
    source = _constant(scope, node)
    if isinstance(source.value, re.Pattern) and flags == 0:
        return source
    if type(source.value) not in (str, bytes) or not isinstance(flags, int):
        raise bad_call("a pattern is text, and its flags are a number")
    from ...library.patterns import profile

    started = time.thread_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            profile(source.value, int(flags))  # Refuses a dangerous pattern before it is compiled.
            pattern = re.compile(source.value, flags)
    except ExprserError as error:
        raise scope.located(error, node) from None
    scope.session.pattern_seconds += time.thread_time() - started
    if scope.session.pattern_seconds > MAX_PATTERN_SECONDS:
        raise CaptureError(
            "too-many-patterns",
            "the function's patterns are too costly to check",
            "use fewer and simpler patterns",
        )
    if name := pattern_name(source.value, parts):
        return Known(pattern, name, scope.trace.slot(Known(pattern)))
    return Known(pattern, "pattern")


def _constant(scope: Scope, node: ast.expr) -> Known:
    """The value of `node`, pinned."""
    match node:
        case ast.BinOp(left, ast.BitOr() | ast.Add() as op, right):
            a, b = _constant(scope, left).value, _constant(scope, right).value
            if isinstance(a, int) and isinstance(b, int):
                return Known(int(a) | int(b) if isinstance(op, ast.BitOr) else a + b)
            if isinstance(op, ast.Add) and type(a) is type(b) and type(a) in (str, bytes):
                return _joined(a[:0], [a, b])
        case ast.JoinedStr(parts):
            return _joined("", [_constant(scope, part).value for part in parts])
        case ast.FormattedValue(value, -1, None):
            part = _constant(scope, value).value
            if type(part) is str or (type(part) is int and part.bit_length() < 64):
                return Known(str(part))
        case ast.Call(ast.Attribute(separator, "join"), [items], []):
            glue, texts = _constant(scope, separator).value, _texts(scope, items)
            if type(glue) is str and all(type(text) is str for text in texts):
                return _joined(glue, texts)
        case ast.Call(function, [text], []) if names(scope, function, re.escape):
            return _escaped(_constant(scope, text).value)
        case _:
            item = scope.resolve(node)
            if is_unknown(item):
                raise _UnknownError(item)
            if isinstance(item, Known):
                scope.session.pattern_parts.append((item.name, scope.trace.pin(item)))
                return item
    raise scope.located(_dynamic(), node)


def _texts(scope: Scope, node: ast.expr) -> list[Any]:
    """The items that are joined into a pattern."""
    match node:
        case ast.List(items) | ast.Tuple(items):
            return [_constant(scope, item).value for item in items]
        case ast.Call(function, [each, source], []) if names(scope, function, map):
            if names(scope, each, re.escape):
                return [_escaped(text).value for text in _texts(scope, source)]
    item = scope.resolve(node)
    if is_unknown(item):
        raise _UnknownError(item)
    if not isinstance(item, Known) or type(item.value) not in (list, tuple):
        raise scope.located(_dynamic(), node)
    scope.session.pattern_parts.append((item.name, item.value))
    return [*scope.trace.pin(scope.trace.read(_snapshot, item, Known(None), item.name))]


def _snapshot(items: Any, _: None) -> tuple[Any, ...]:
    return tuple(items)


def names(scope: Scope, node: ast.expr, function: object) -> bool:
    """Whether `node` is a name for `function`."""
    item = scope.resolve(node) if isinstance(node, ast.Name | ast.Attribute) else None
    return isinstance(item, Known) and callable(item.value) and scope.trace.pin(item) is function


def _escaped(text: Any) -> Known:
    if type(text) not in (str, bytes):
        raise _dynamic()
    return Known(re.escape(_joined(text[:0], [text]).value))


def _joined(separator: Any, texts: list[Any]) -> Known:
    if sum(map(len, texts)) + len(separator) * len(texts) > MAX_CHARACTERS:
        raise CaptureError(
            "pattern-too-large", "the pattern is too long", "test membership in a set"
        )
    return Known(separator.join(texts))


def _dynamic() -> CaptureError:
    return CaptureError(
        "dynamic-pattern",
        "a pattern and its flags must be constants",
        "compile it outside the function with `re.compile`, and call the pattern's method",
    )
