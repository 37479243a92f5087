"""The syntax that each straight-line instruction stands for."""

from __future__ import annotations

import ast
from typing import Any

from ...library import symbols
from .constants import folded, is_folded, literal, slice_of
from .instructions import Unreadable

NULL = ast.Constant(None)
"""The empty `self` slot of a call. Told by identity."""

_CONVERSIONS = (-1, ord("s"), ord("r"), ord("a"))

_MOST_STACKED = 30
"""The compiler builds a longer call or display piece by piece, as if it had a star."""
_DICT_PIECE = 17


class _Chain(ast.Compare):
    """A chain of comparisons that still lacks its last."""


def build(op: str, arg: Any, operands: list[ast.expr]) -> ast.expr:
    """What an instruction makes of the values it takes from the stack."""
    match op, operands:
        case "NULL", []:
            return NULL
        case "CONST", []:
            return literal(arg)
        case "LOAD", []:
            return ast.Name(arg[1], ast.Load())
        case "ITER", [value]:
            return value
        case "ATTRIBUTE", [value]:
            return ast.Attribute(value, arg, ast.Load())
        case "SUPER", [callee, *args]:
            return ast.Attribute(ast.Call(callee, args if arg[1] else [], []), arg[0], ast.Load())
        case "YIELD", [value]:
            return ast.Yield(value)
        case "NOT", [value]:
            return ast.UnaryOp(ast.Not(), value)
        case "UNARY", [value]:
            return ast.UnaryOp(symbols.UNARY[arg], value)
        case "BINARY", [left, right] if arg == "[]":
            return ast.Subscript(left, right, ast.Load())
        case "BINARY", [left, right] if arg in symbols.BINARY:
            return ast.BinOp(left, symbols.BINARY[arg], right)
        case "COMPARE" | "LINK", [left, right]:
            chain = left if isinstance(left, _Chain) else _Chain(left, [], [])
            kind = _Chain if op == "LINK" else ast.Compare
            return kind(
                chain.left, [*chain.ops, symbols.COMPARISONS[arg]], [*chain.comparators, right]
            )
        case "SLICE", bounds:
            return slice_of(*bounds)
        case ("TUPLE", items) | ("AS_TUPLE", [ast.List(items)]):
            return ast.Tuple(items, ast.Load())
        case "LIST", items:
            return ast.List(items, ast.Load())
        case "SET", items:
            return ast.Set(items)
        case "DICT", items if arg is None:
            return ast.Dict([*items[::2]], items[1::2])
        case "DICT", items:
            return ast.Dict([*map(literal, arg)], items)
        case "CONVERT", [value]:
            return ast.FormattedValue(value, _CONVERSIONS[arg], None)
        case "FORMAT", [value, *spec]:
            if not isinstance(value, ast.FormattedValue):
                value = ast.FormattedValue(value, _CONVERSIONS[arg], None)
            value.format_spec = _joined(spec) if spec else None
            return ast.JoinedStr([value])
        case "STRING", parts:
            return _joined(parts)
        case "CALL", [first, second, *args]:
            count = len(args) - len(arg)
            keywords = [*map(ast.keyword, arg, args[count:])]
            return ast.Call(second if first is NULL else first, args[:count], keywords)
        case "CALL_STARRED", [first, second, packed, *named]:
            return _starred_call(second if first is NULL else first, packed, named)
    raise Unreadable


def add(display: ast.expr, op: str, operands: list[ast.expr]) -> None:
    """Puts an item (`ADD`), or all that is in one (`EXTEND`), at the end of a display."""
    match display, op, operands:
        case ast.Dict(), "ADD", [key, value]:
            display.keys.append(key)
            display.values.append(value)
        case ast.Dict(), "EXTEND", [ast.Dict(keys, values)] if _continues(display, keys):
            display.keys += keys
            display.values += values
        case ast.Dict(), "EXTEND", [value]:
            display.keys.append(None)
            display.values.append(value)
        case ast.List() | ast.Set(), _, [value]:
            _add_item(display, op, value)
        case _:
            raise Unreadable


def _add_item(display: ast.List | ast.Set, op: str, value: ast.expr) -> None:
    """`[1, 2, 3]` is compiled as `[*(1, 2, 3)]`, but `[1, 2, 3, x]` not as `[*(1, 2, 3), x]`."""
    if (constant := vars(display).pop("filled_from", None)) is not None:
        del vars(display)["folded"]
        display.elts = [ast.Starred(constant, ast.Load())]
    if op == "ADD":
        display.elts.append(value)
    elif not display.elts and (items := _constant_items(display, value)):
        display.elts = items
        vars(folded(display))["filled_from"] = value
    else:
        display.elts.append(ast.Starred(value, ast.Load()))


def _constant_items(display: ast.expr, value: ast.expr) -> list[ast.expr]:
    """The items of a display that the compiler would fill from `value`."""
    if not is_folded(value) or "filled_from" in vars(value):
        return []
    match display, value:
        case ast.List(), ast.Tuple(items) if len(items) > 2:
            return items
        case ast.Set(), ast.Set(items):
            # Repeated items were merged, and a display of under three is not compiled this way.
            return items + items[:1] * (3 - len(items))
    return []


def _continues(display: ast.Dict, keys: list[ast.expr | None]) -> bool:
    """Whether `keys` can be written on in `display`, which the compiler builds in pieces."""
    if not display.keys or not 0 < len(keys) <= _DICT_PIECE or None in keys:
        return False
    since_star = [*display.keys[::-1], None].index(None)
    return since_star % _DICT_PIECE == 0


def _joined(parts: list[ast.expr]) -> ast.JoinedStr:
    values: list[ast.expr] = []
    for part in parts:
        values += part.values if isinstance(part, ast.JoinedStr) else [part]
    return ast.JoinedStr(values)


def _starred_call(callee: ast.expr, packed: ast.expr, named: list[ast.expr]) -> ast.Call:
    keywords = [keyword for mapping in named for keyword in _keywords(mapping)]
    args: list[ast.expr] = [ast.Starred(packed, ast.Load())]
    if isinstance(packed, ast.Tuple):
        items = packed.elts
        starred = any(isinstance(item, ast.Starred) for item in items)
        long = len(items) + 2 * len(keywords) > _MOST_STACKED
        if starred:
            packed_by_compiler = len(items) > 1
        else:
            packed_by_compiler = long or any(k.arg is None for k in keywords)
        if packed_by_compiler:
            args = items
    return ast.Call(callee, args, keywords)


def _keywords(mapping: ast.expr) -> list[ast.keyword]:
    if not isinstance(mapping, ast.Dict):
        raise Unreadable
    keywords = []
    for key, value in zip(mapping.keys, mapping.values, strict=True):
        match key:
            case None:
                keywords.append(ast.keyword(None, value))
            case ast.Constant(str(name)):
                keywords.append(ast.keyword(name, value))
            case _:
                raise Unreadable
    return keywords
