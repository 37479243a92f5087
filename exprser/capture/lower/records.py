"""Building a namedtuple, a plain dataclass or a PySpark Row. Its defaults are filled in here."""

from __future__ import annotations

import ast
import sys
from typing import Any

from ... import tree
from ...errors import CaptureError
from ...values import records
from .. import lookups
from ..trace import Known
from .callbacks import keyword, keyword_names
from .expressions import spread
from .scope import Scope, bad_call, not_in_library, ready


def record_of(scope: Scope, cls: Known) -> tree.RecordType:
    record = records.record_type(scope.trace.pin(cls))
    if record is None:
        if cls.value.__module__.partition(".")[0] in sys.stdlib_module_names:
            raise not_in_library(cls.name)
        raise CaptureError(
            "not-a-record",
            f"`{cls.name}` cannot be built: "
            + (records.refusal(cls.value) or "it is not a namedtuple or a dataclass"),
            "build a dict, a tuple, or a record class that has fields and nothing else",
        )
    return record


def build(
    scope: Scope, cls: Known, args: list[ast.expr], keywords: list[ast.keyword]
) -> tree.Build:
    record = record_of(scope, cls)
    names = [each.arg for each in keywords]
    hidden = ast.Starred in map(type, args)
    rest = record.fields[0 if hidden else len(args) :]
    defaults = {name: _default(scope, cls, name) for name in rest if name not in names}
    if hidden or None in names:
        if any(defaults.values()):
            raise bad_call(f"`*` hides which defaults of `{cls.name}` apply", "name the fields")
        defaults = {}
    elif len(args) > len(record.fields) or not {*names} <= {*rest} or None in defaults.values():
        raise bad_call(f"`{cls.name}` takes ({', '.join(record.fields)})")
    values = spread(scope, args)
    given = [*[(each.arg, each.value) for each in keywords], *defaults.items()]
    named = (keyword(name, scope.value(node)) for name, node in given if node)
    return tree.Build(record, values, tuple(named))


def build_row(
    scope: Scope, maker: Known, args: list[ast.expr], keywords: list[ast.keyword]
) -> tree.Build:
    """`Row(a=1)`, or `Person(1)` after `Person = Row("a")`."""
    row = scope.trace.pin(maker)
    is_class = isinstance(row, type)
    if not all(each.arg for each in keywords):
        raise bad_call(
            "`**` hides a Row's fields, which must be known when it is serialized",
            'return the dict itself and read it as `row["name"]`, or write `Row(name=d["name"])`',
        )
    names = tuple(keyword_names(keywords)) if is_class else tuple(row)
    record = tree.RecordType("row", "Row", names)
    if (args if is_class else keywords) or not records.can_be_built(record):
        hint = "write `Row(name=value)`, or a plain tuple"
        raise bad_call("a Row's fields need names that are identifiers", hint)
    return tree.Build(record, spread(scope, [*args, *(each.value for each in keywords)]))


def _default(scope: Scope, cls: Known, name: str) -> ast.expr | None:
    spelling = f"{cls.name}.{name}"
    value = scope.trace.read(_value, cls, Known(name), spelling)
    if value.value is not lookups.MISSING:
        return ready(value)
    factory = scope.trace.read(_factory, cls, Known(name), f"{spelling}.default_factory")
    return None if factory.value is lookups.MISSING else ast.Call(ready(factory), [], [])


def _value(cls: Any, name: str) -> Any:
    if issubclass(cls, tuple):
        return getattr(cls, "_field_defaults", {}).get(name, lookups.MISSING)
    return _declared(cls.__dataclass_fields__[name].default)


def _factory(cls: Any, name: str) -> Any:
    if issubclass(cls, tuple):
        return lookups.MISSING
    return _declared(cls.__dataclass_fields__[name].default_factory)


def _declared(value: object) -> Any:
    import dataclasses

    return lookups.MISSING if value is dataclasses.MISSING else value
