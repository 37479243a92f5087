"""Parameter values as text and as JSON: for command lines, HTTP, summaries and logs.

A scalar is written as Python writes it, a date or datetime in ISO 8601, and a bool as `true` or
`false`. A list is a JSON array, or its items separated by commas.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from .. import tree
from ..errors import ExprserError
from .declaration import is_list, item_type

_BOOLS = {"true": True, "false": False}
_PARSERS: dict[type, tuple[Callable[[str], Any], str]] = {
    bool: (lambda text: _BOOLS[text.lower()], "true"),
    int: (int, "12"),
    float: (float, "1.5"),
    Decimal: (Decimal, "9.99"),
    str: (str, "text"),
    date: (date.fromisoformat, "2030-01-31"),
    datetime: (datetime.fromisoformat, "2030-01-31T09:00:00+00:00"),
}
"""Each type's parser, and an example for hints."""


def from_text(declarations: Mapping[str, tree.Param], texts: Mapping[str, str]) -> dict[str, Any]:
    """The values that `texts` spell. An undeclared name is left for `bind` to refuse."""
    return {
        name: _parse(declarations[name], text) if name in declarations else text
        for name, text in texts.items()
    }


def _parse(declaration: tree.Param, text: str) -> Any:
    parse, example = _PARSERS[item_type(declaration)]
    try:
        return [*map(parse, _items(text))] if is_list(declaration) else parse(text)
    except (ValueError, KeyError, ArithmeticError, RecursionError):
        example = f"{example},{example}" if is_list(declaration) else example
        raise ExprserError(
            "bad-parameter-value",
            f"the value of the parameter {declaration.name!r} is not a valid {declaration.type}: "
            f"{text!r:.60}",
            f"write it as in {declaration.name}={example}",
        ) from None


def _items(text: str) -> list[str]:
    if not text.lstrip().startswith("["):
        return [item.strip() for item in text.split(",")] if text else []
    items = json.loads(text, parse_int=str, parse_float=str)
    if not all(type(item) in (str, bool) for item in items):
        raise ValueError("a list holds only scalars")
    return [item if type(item) is str else json.dumps(item) for item in items]


def to_text(value: Any) -> str:
    """The text that `from_text` reads as `value`."""
    data = to_json(value)
    return data if type(data) is str else json.dumps(data, ensure_ascii=False)


def to_json(value: Any) -> Any:
    """A parameter's value, or a dict of them, as data that `json.dumps` takes."""
    if isinstance(value, Mapping):
        return {name: to_json(item) for name, item in value.items()}
    if type(value) is list:
        return [*map(to_json, value)]
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if type(value) is Decimal else value
