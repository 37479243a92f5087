"""Captured objects that are not plain data, but whose use can be lowered to plain data.

They are enum classes, defaultdicts, and the scalars of numpy and pandas.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from enum import Enum
from typing import TYPE_CHECKING, Any

from ... import tree
from ...errors import CaptureError
from ...values import records
from ..trace import Known

if TYPE_CHECKING:
    from .scope import Item, Scope

_EMPTY: dict[object, tree.Expr] = {
    **{kind: tree.Const(kind()) for kind in (int, float, bool, str, bytes)},
    **{kind: tree.Display(kind.__name__, ()) for kind in (list, tuple)},
    dict: tree.Dict(()),
    set: tree.Call("set", ()),
}
"""What each factory that a captured defaultdict may have gives."""
_SCALARS = ("numpy.float64", "numpy.int64", "numpy.str_", "pandas.Timestamp", "pandas.Timedelta")
_NUMBER = re.compile(r"numpy\.(bool_?|u?int\d+|float(16|32))")


def is_enum_class(item: Item) -> bool:
    return isinstance(item, Known) and isinstance(item.value, type) and issubclass(item.value, Enum)


def is_unmixed_member(item: Item) -> bool:
    """Whether it is an enum member that equals only itself, so that `==` is `is`."""
    value = item.value if isinstance(item, Known) else None
    return isinstance(value, Enum) and not isinstance(value, int | str)


def member_by_value(scope: Scope, cls: Known, value: ast.expr) -> tree.Expr:
    """`Level(value)`. Like the enum, `index` takes a member too, and raises ValueError."""
    members = _members(scope, cls)
    keys = scope.trace.read(_values_then_members, members, Known(None), f"{cls.name} values")
    found = scope.trace.read(_members_twice, members, Known(None), f"{cls.name} members")
    position = tree.Method(scope.shipped(keys, value), "index", (scope.value(value),))
    return tree.Index(scope.shipped(found, value), position)


def members_by_name(scope: Scope, cls: Known) -> Known:
    """The dict that `Level[name]` looks in."""
    return scope.trace.read(_as_dict, _members(scope, cls), Known(None), cls.name)


def _members(scope: Scope, cls: Known) -> Known:
    if reason := records.refusal(scope.trace.pin(cls)):
        hint = "look the value up in a dict that is made before the function"
        raise CaptureError("not-a-record", f"`{cls.name}` cannot be shipped: {reason}", hint)
    return scope.trace.part(cls, "_member_map_")


def _values_then_members(members: dict[str, Enum], _: None) -> tuple[Any, ...]:
    return (*(member.value for member in members.values()), *members.values())


def _members_twice(members: dict[str, Enum], _: None) -> tuple[Enum, ...]:
    return (*members.values(), *members.values())


def is_defaultdict(item: Item) -> bool:
    return isinstance(item, Known) and type(item.value) is defaultdict


def entries(scope: Scope, item: Item) -> Item:
    """A defaultdict as a dict, for a use that never calls its factory. Anything else as it is."""
    if isinstance(item, Known) and is_defaultdict(item):
        return scope.trace.read(_as_dict, item, Known(None), item.name)
    return item


def default_lookup(scope: Scope, table: Known, plain: tree.Expr, key: tree.Expr) -> tree.Expr:
    """`table[key]`, which gives what the factory would but adds nothing to the table.

    `plain` is a dict of the entries that `key` could find.
    """
    factory = scope.trace.pin(scope.trace.part(table, "default_factory"))
    if factory is None:
        return tree.Index(plain, key)
    if not isinstance(factory, type) or factory not in _EMPTY:
        raise CaptureError(
            "computed-lookup",
            f"a lookup in `{table.name}` may call its factory, which is not a built-in type",
            f"write `{table.name}.get(key, default)`",
        )
    default: Any = _EMPTY[factory]
    return tree.Method(plain, "get", (key, default._replace()))


def _as_dict(mapping: dict[Any, Any], _: None) -> dict[Any, Any]:
    return dict(mapping)


def plain_scalar(scope: Scope, known: Known) -> Known:
    """A numpy or pandas scalar as the Python value that holds exactly the same."""
    if _dotted(type(known.value)) not in _SCALARS:
        return known
    return scope.trace.read(_converted, known, Known(None), known.name)


def cast_operand(scope: Scope, item: Item) -> Item:
    """The argument of `float`, `int` or `bool`, to which any small numpy number is as Python's."""
    if isinstance(item, Known) and _NUMBER.fullmatch(_dotted(type(item.value))):
        return scope.trace.read(_converted, item, Known(None), item.name)
    return item


def check_divisor(scope: Scope, divisor: Item) -> None:
    """Dividing by numpy's zero gives infinity or NaN, where Python's raises."""
    if not isinstance(divisor, Known) or _dotted(type(divisor.value)) not in _SCALARS[:2]:
        return
    if scope.trace.pin(scope.trace.read(_is_zero, divisor, Known(None), divisor.name)):
        raise CaptureError(
            "unshippable-value",
            f"`{divisor.name}` is a numpy zero, and shipped code divides as Python does",
            "test for zero before the function",
        )


def _is_zero(number: Any, _: None) -> bool:
    return bool(number == 0)


def _dotted(cls: type) -> str:
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def _converted(value: Any, _: None) -> Any:
    """A time with nanoseconds is left as it is, to be refused."""
    if hasattr(value, "to_pydatetime"):
        return value if value.nanosecond else value.to_pydatetime()
    if hasattr(value, "to_pytimedelta"):
        return value if value.nanoseconds else value.to_pytimedelta()
    return value.item()
