"""Attributes, subscripts and tests, which are made at capture when their operands exist then.

Only the result of a fold travels. A lookup that finds nothing becomes the same lookup in an empty
container, which raises the same error, and only if it is reached.
"""

from __future__ import annotations

import ast
import operator
import sys
from types import ModuleType
from typing import Any

from ... import tree
from ...errors import CaptureError
from ...parameters import Parameter, Secret
from ...values import SCALARS
from .. import lookups
from ..trace import Known, Read
from . import adapters
from .helpers import call_getter
from .scope import Item, Scope, is_unknown, misused, not_in_library, ready, rule

_CONTAINERS = frozenset({list, tuple, set, frozenset})


@rule(ast.Attribute)
def _attribute(scope: Scope, node: ast.Attribute) -> Item:
    return attribute(scope, scope.resolve(node.value), scope.mangled(node.attr), node.value)


def attribute(scope: Scope, owner: Item, name: str, at: ast.AST) -> Item:
    if name.startswith("__") or (scope.is_text and isinstance(owner, Known) and name[0] == "_"):
        raise CaptureError(
            "private-attribute",
            f"the attribute `{name}` cannot be read",
            "shipped code reads only data, and the declared fields of records",
        )
    if not _is_live(owner) or not isinstance(owner, Known):
        return tree.Field(scope.shipped(owner, at), name)
    spelling = f"{owner.name}.{name}"
    if is_unknown(owner):
        owner.inspect()
        return Known(owner.value, spelling, owner.slot)
    if type(owner.value) is Parameter and name == "value":
        declaration: tree.Param = scope.trace.pin(owner).declaration
        return declaration._replace()  # Each use is a node of its own, with its own place.
    if type(owner.value) in (Parameter, Secret):
        raise misused(owner)
    read = _reader(scope, owner)
    found = scope.trace.read(read, owner, Known(name), spelling)
    if found.value is lookups.MISSING:
        if read is lookups.member:
            raise not_in_library(spelling)
        if type(owner.value) in SCALARS:
            return tree.Field(scope.shipped(owner, at), name)
        raise CaptureError(
            "unknown-name",
            f"`{owner.name}` has no attribute `{name}`",
            "attributes of captured objects are read when the function is serialized",
        )
    if type(found.value) is lookups.Computed:
        return call_getter(scope, scope.trace.part(found, "getter", name), owner)
    return found


def _reader(scope: Scope, owner: Known) -> Read:
    """How to read an attribute. Untrusted text must not reach the interpreter's own state."""
    if not scope.is_text:
        return lookups.attribute
    value = owner.value
    if isinstance(value, ModuleType | type):
        home = value.__module__ if isinstance(value, type) else value.__name__
        scope.trace.pin(owner)
        root = home.partition(".")[0]
        if root in sys.stdlib_module_names or root == "exprser":
            return lookups.member
    elif type(value).__module__ == "builtins" and not isinstance(value, dict):
        return lookups.field
    return lookups.attribute


@rule(ast.Subscript)
def _subscript(scope: Scope, node: ast.Subscript) -> Item:
    owner = scope.resolve(node.value)
    if isinstance(node.slice, ast.Slice):
        return _slice(scope, owner, node.value, node.slice)
    if isinstance(owner, Known) and adapters.is_enum_class(owner):
        owner = adapters.members_by_name(scope, owner)
    key = scope.resolve(node.slice)
    if isinstance(owner, Known) and adapters.is_defaultdict(owner):
        is_constant = isinstance(key, Known) and _is_key(key, owner)
        if not (is_constant and _holds(scope, owner, key)):
            table = tree.Dict(()) if is_constant else adapters.entries(scope, owner)
            parts = scope.shipped(table, node.value), scope.shipped(key, node.slice)
            return adapters.default_lookup(scope, owner, *parts)
    if isinstance(owner, Known) and isinstance(key, Known) and _is_live(owner):
        name, kind = f"{owner.name}[{key.spelling}]", type(owner.value)
        if is_unknown(owner) or is_unknown(key):
            owner.inspect()
            return Known(lookups.UNKNOWN, name, owner.slot)
        empty: tree.Expr | None = None
        if lookups.is_mapping(kind, "__getitem__") and _is_key(key, owner):
            found, empty = scope.trace.read(lookups.item, owner, key, name), tree.Dict(())
        elif lookups.is_sequence(kind) and isinstance(key.value, int):
            found = scope.trace.read(lookups.element, owner, key, name)
            empty = tree.Display("list", ())
        if empty is not None:
            if found.value is not lookups.MISSING:
                return found
            owner = empty
    return tree.Index(scope.shipped(owner, node.value), scope.shipped(key, node.slice))


def _slice(scope: Scope, owner: Item, at: ast.expr, node: ast.Slice) -> Item:
    nodes = [bound or ast.Constant(None) for bound in (node.lower, node.upper, node.step)]
    bounds = [scope.resolve(bound) for bound in nodes]
    known = tuple(b for b in bounds if isinstance(b, Known) and isinstance(b.value, int | None))
    if (
        isinstance(owner, Known)
        and _is_live(owner)
        and type(owner.value) in lookups.SEQUENCES
        and len(known) == 3
        and known[2].value != 0
    ):
        spelling = ":".join("" if b.value is None else b.spelling for b in known).removesuffix(":")
        key = Known(tuple(bound.value for bound in known), parts=known)
        return scope.trace.read(lookups.section, owner, key, f"{owner.name}[{spelling}]")
    return tree.Slice(scope.shipped(owner, at), *map(scope.shipped, bounds, nodes))


def get(scope: Scope, owner: Known, args: list[ast.expr]) -> Item | None:
    """`owner.get(*args)` if the key is constant. `args` are resolved already."""
    if not 1 <= len(args) <= 2 or any(isinstance(arg, ast.Starred) for arg in args):
        return None
    key = scope.resolve(args[0])
    if not isinstance(key, Known) or not _is_key(key, owner):
        return None
    read = lookups.stored if isinstance(owner.value, dict) else lookups.entry
    found = scope.trace.read(read, owner, key, f"{owner.name}[{key.spelling}]")
    default = scope.resolve(args[1]) if args[1:] else Known(None)
    if found.value is lookups.MISSING:
        return default
    if isinstance(default, Known) or _is_literal(scope.shipped(default, args[1])):
        return found
    # The default is not used, but computing it may raise.
    both = scope.shipped(found, args[0]), scope.shipped(default, args[1])
    return tree.Index(tree.Display("tuple", both), tree.Const(0))


def comparison(scope: Scope, op: str, *operands: Item, keys: bool = False) -> Known | None:
    """The result of `left op right`, or of `left op right.keys()`, if it is known."""
    left, right = operands
    if not isinstance(left, Known) or not isinstance(right, Known):
        return None
    if is_unknown(left) or is_unknown(right):
        return None
    name = f"{left.spelling} {op} {right.spelling}"
    if op in ("in", "not in") and _is_live(right) and _is_key(left, right):
        kind = type(right.value)
        plain = kind in _CONTAINERS or lookups.is_mapping(kind, "__contains__")
        if plain and (not keys or lookups.is_mapping(kind, "keys")):
            return scope.trace.read(operator.contains if op == "in" else _lacks, right, left, name)
    if op in ("is", "is not") and right == Known(None) and type(left.value) not in SCALARS:
        return scope.trace.read(operator.is_ if op == "is" else operator.is_not, left, right, name)
    return None


def changed(scope: Scope, node: ast.expr) -> tree.Expr:
    """A container that is about to be stored into."""
    owner = scope.resolve(node)
    if isinstance(owner, Known):
        error = CaptureError(
            "captured-mutation",
            f"`{owner.spelling}` comes from outside the function, so it is frozen",
            "change a copy that the helper makes, and return it",
        )
        raise scope.located(error, node)
    return scope.value(ready(owner, node))


def _holds(scope: Scope, owner: Known, key: Any) -> bool:
    return bool(scope.trace.pin(scope.trace.read(operator.contains, owner, key, owner.name)))


def _lacks(container: object, key: object) -> bool:
    return key not in container  # type: ignore[operator]


def _is_live(item: Item) -> bool:
    return isinstance(item, Known) and item.slot is not None


def _is_key(key: Known, owner: Known) -> bool:
    """Whether looking `key` up in `owner` can only hit or miss."""
    if type(owner.value).__module__ in ("os", "configparser"):
        return type(key.value) is str
    if key.parts is not None:
        return all(_is_key(part, owner) for part in key.parts)
    try:
        hash(key.value)
    except Exception:
        return False
    return not is_unknown(key)


def _is_literal(expression: tree.Expr) -> bool:
    """Whether computing `expression` cannot raise."""
    if isinstance(expression, tree.Dict):
        return not expression.pairs
    if isinstance(expression, tree.Display):
        return all(isinstance(item, tree.Const) for item in expression.items)
    return False
