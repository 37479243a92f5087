"""A plain value as the Python that makes it again, with its exact type.

Sets are written in the order of their items' encodings, so a rendering never varies by run.
"""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterable
from functools import reduce
from typing import TYPE_CHECKING, Any

from .. import values
from ..values import records
from ..values.forms import Form, form_of
from .syntax import call, name
from .text import raw

if TYPE_CHECKING:
    from .module import Module


def spell(value: Any, module: Module) -> ast.expr:
    kind: type = type(value)
    if value is None or kind in (str, bytes, bool):
        return ast.Constant(value)
    if kind in (int, float):
        return _number(value)
    if kind in (list, tuple):
        return (ast.List if kind is list else ast.Tuple)(_each(value, module), ast.Load())
    if kind is dict:
        return ast.Dict([*_each(value, module)], _each(value.values(), module))
    if kind in (set, frozenset):
        items = [ast.Set(_each(sorted(value, key=values.encode), module))] if value else []
        return items[0] if items and kind is set else call(name(kind.__name__), *items)
    if form := form_of(kind):
        return _constructed(value, form, module)
    record = records.record_type_of(value)
    assert record is not None, "no other value can be loaded"
    return call(module.record(record), *_each(records.field_values(value), module))


def _each(items: Iterable[Any], module: Module) -> list[ast.expr]:
    return [module.value(item) for item in items]


def _number(value: float) -> ast.expr:
    """A sign is an operator: `Constant(-1) ** 2` would be written as `-1 ** 2`."""
    is_negative = value < 0 if type(value) is int else math.copysign(1, value) < 0
    if is_negative:
        return ast.UnaryOp(ast.USub(), _number(-value))
    if type(value) is int or math.isfinite(value):
        return ast.Constant(value)
    return call(name("float"), ast.Constant(repr(value)))


def _constructed(value: Any, form: Form, module: Module) -> ast.expr:
    """A library value, from the parts that it travels as."""
    maker, args, named = f"{form.module}.{form.name}", [*form.split(value)], {}
    match form.name:
        case "Pattern":
            return spell_pattern(value, raw(module.value(value.pattern)), module)
        case "IsoCalendarDate":
            day = call(module.library("datetime.date.fromisocalendar"), *_each(args, module))
            return call(ast.Attribute(day, "isocalendar", ast.Load()))
        case "defaultdict" if factory := value.default_factory:
            dotted = f"{factory.__module__}.{factory.__name__}".removeprefix("builtins.")
            return call(module.library(maker), module.library(dotted), module.value(args[1]))
        case "defaultdict":
            args[0] = None
        case "struct_time":
            args = [tuple(args)]
        case "time" | "datetime":
            args, named = args[:-2], {"tzinfo": value.tzinfo, "fold": value.fold}
        case "timedelta":
            args, named = [], dict(zip(("days", "seconds", "microseconds"), args, strict=True))
        case _ if form.module == "ipaddress":
            args = [str(value)]
    given = [(key, module.value(part)) for key, part in named.items() if part]
    return call(module.library(maker.removeprefix("builtins.")), *_each(args, module), named=given)


def spell_pattern(pattern: re.Pattern[Any], source: ast.expr, module: Module) -> ast.expr:
    flags = [
        module.library(f"re.{flag.name}") for flag in re.RegexFlag(pattern.flags & ~re.UNICODE)
    ]
    joined = [reduce(lambda a, b: ast.BinOp(a, ast.BitOr(), b), flags)] if flags else []
    return call(module.library("re.compile"), source, *joined)
