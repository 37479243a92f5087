"""Values as text: `str`, `format`, f-strings, `%` and JSON."""

import json
import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Constant, Scalars, Struct, either
from ....columns.arrays import (
    BOOL,
    FLOAT,
    INT,
    TEXT,
    as_mask,
    fits,
    integer,
    real,
    repeat,
    string,
)
from ....columns.text import joined, scalar_texts
from ..values import plain
from . import date_text
from .numbers import MAX_DIGITS, floats, scaled
from .registry import Numbers, arrow_of, kernel
from .text import pad, zfill

Printed = tuple[Any, Any]
"""Text, and flags for the unsure rows."""

_SPEC = re.compile(r"(?:(.)?([<>]))?(0)?([1-9]\d{0,2})?(?:\.(\d{1,2}))?([dfs%])?", re.ASCII)
_PERCENT = re.compile(r"%(?:%|(-|0)?([1-9]\d{0,2})?(\.\d{1,2})?([sdf]))", re.ASCII)


def as_text(array: Array) -> Printed | None:
    """`str()` of each value."""
    if array.type == BOOL:
        return pc.if_else(array, string("True"), string("False")), None
    return (scalar_texts(array), None) if array.type in (TEXT, INT, FLOAT) else None


def _fixed_point(array: Array, digits: int) -> Printed:
    rounded, unsure = scaled(array, digits)
    units = pc.cast(pc.if_else(unsure, real(0), pc.abs(rounded)), INT, safe=False)
    text = pc.ascii_lpad(units.cast(TEXT), digits + 1, "0")
    if digits:
        text = pc.binary_replace_slice(text, -digits, -digits, ".")
    negative = pc.less(array.view(INT), integer(0))  # -0.0 too
    if negative.true_count:
        text = joined(pc.if_else(negative, string("-"), string("")), text)
    return text, unsure


def formatted(column: Column, spec: str) -> Printed | None:
    """`format(value, spec)` for the commonest specifications."""
    if isinstance(column, Constant):
        simple = not spec and column.cls in (str, int) and fits(column.value)
        return (string(str(column.value)), None) if simple else None
    column = plain(column)
    if column.cls in (date, datetime):
        if spec:
            return date_text.strftime(column, spec)
        return (
            date_text.isoformat(column, " ")
            if column.cls is datetime
            else date_text.isoformat(column)
        )
    if (array := arrow_of(column)) is None:
        return None
    if not spec:
        return as_text(array)
    if not (parts := _SPEC.fullmatch(spec)):
        return None
    fill, align, zero, width, digits, code = parts.groups()
    if code in ("f", "%") and array.type in (INT, FLOAT) and int(digits or 6) <= MAX_DIGITS:
        values = pc.multiply(floats(array), real(100)) if code == "%" else floats(array)
        text, unsure = _fixed_point(values, int(digits or 6))
        text = joined(text, "%") if code == "%" else text
    elif not digits and (array.type, code) in ((INT, "d"), (INT, None), (TEXT, "s"), (TEXT, None)):
        text, unsure = array.cast(TEXT), None
    else:
        return None
    if zero:
        text = None if align or array.type == TEXT else zfill(text, int(width or 0))
    elif width:
        leftwards = align == "<" or (not align and array.type == TEXT)
        text = pad(text, int(width), fill or " ", "r" if leftwards else "l")
    return None if text is None else (text, unsure)


def _joined(pieces: list[Printed | None], length: int) -> Any:
    printed = [piece for piece in pieces if piece is not None]
    if len(printed) < len(pieces):
        return None
    texts = [text for text, _ in printed]
    text = texts[0] if len(texts) == 1 else joined(*texts)
    if isinstance(text, pa.Scalar):
        text = repeat(text.as_py(), length)
    return text, either(*[unsure for _, unsure in printed])


@kernel("str")
def to_str(value: Column, /) -> Any:
    return formatted(value, "")


@kernel("repr")
def represent(number: Numbers) -> Any:
    return as_text(number)


@kernel("format")
def format_value(value: Column, spec: str = "") -> Any:
    return formatted(value, spec)


@kernel("f-string")
def f_string(conversions: tuple[str | None, ...], *operands: Column) -> Any:
    """Literal text has no conversion and one operand; a hole has its value and its spec."""
    given, pieces = iter(operands), []
    for conversion in conversions:
        value = next(given)
        spec = Constant("", 0) if conversion is None else next(given)
        if not isinstance(spec, Constant) or spec.cls is not str:
            return None
        if conversion and (conversion != "s" or spec.value):
            return None
        pieces.append(formatted(value, spec.value))
    return _joined(pieces, len(operands[0]))


@kernel("%")
def percent(template: str, given: Struct | Scalars) -> Any:
    if isinstance(given, Struct) and given.cls is not tuple:
        return None
    values = list(given.parts) if isinstance(given, Struct) else [given]
    if "%" in _PERCENT.sub("", template) or not fits(template):
        return None
    pieces: list[Printed | None] = []
    end = 0
    for found in _PERCENT.finditer(template):
        pieces.append((string(template[end : found.start()]), None))
        end = found.end()
        flag, width, digits, code = found.groups("")
        if not code:
            pieces.append((string("%"), None))
        elif not values or (code == "s" and (flag == "0" or digits)):
            return None
        elif code == "s" and not width:
            pieces.append(formatted(values.pop(0), ""))
        elif values[0].cls in (str, int, float):
            align = {"-": "<", "0": "0", "": ">"}[flag]
            pieces.append(formatted(values.pop(0), f"{align}{width}{digits}{code}"))
        else:
            return None
    return None if values else _joined([*pieces, (string(template[end:]), None)], len(given))


@kernel("json.dumps")
def dumps(
    value: Struct,
    /,
    *,
    separators: tuple[Any, ...] = (", ", ": "),
    sort_keys: bool = False,
    ensure_ascii: bool = True,
) -> Any:
    if separators not in ((", ", ": "), (",", ":")):
        return None
    escaped = r'["\\\x00-\x1f' + (r"\x7f-\x{10ffff}]" if ensure_ascii else "]")

    def pieces(column: Column) -> Iterator[Printed | None]:
        column = plain(column)
        if isinstance(column, Constant) and column.cls in (str, int, float, bool, type(None)):
            yield literal(column.value)
        elif isinstance(column, Struct) and column.cls in (dict, list, tuple):
            yield from members(column)
        elif not isinstance(column, Scalars) or column.cls not in (str, int, float, bool):
            yield None
        else:
            array, unsure = column.array, None
            text = scalar_texts(array)
            if column.cls is str:
                text, unsure = joined('"', text, '"'), pc.match_substring_regex(text, escaped)
            elif column.cls is float:
                unsure = pc.invert(pc.is_finite(array))
            yield text.fill_null(string("null")), None if unsure is None else as_mask(unsure)

    def literal(constant: Any, after: str = "") -> Printed | None:
        spelled = json.dumps(constant, ensure_ascii=ensure_ascii) + after if fits(constant) else ""
        return (string(spelled), None) if spelled else None

    def members(struct: Struct) -> Iterator[Printed | None]:
        if not all(type(name) is str for name in struct.names):
            yield None
            return
        opening, closing = "{}" if struct.cls is dict else "[]"
        order = range(len(struct.parts))
        yield string(opening), None
        for count, at in enumerate(
            sorted(order, key=struct.names.__getitem__) if sort_keys and struct.names else order
        ):
            yield string(separators[0] if count else ""), None
            if struct.names:
                yield literal(struct.names[at], separators[1])
            yield from pieces(struct.parts[at])
        yield string(closing), None

    return _joined([*pieces(value)], len(value))
