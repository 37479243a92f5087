"""Finds the kernel for a node of the tree. Library entries name their own."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from exprser import library
from exprser import tree as t
from exprser.library.entry import Entry, Reads
from exprser.policy import Policy
from exprser.values.records import record_class

from ...columns import Column, Constant
from ...columns.arrays import ARROW_TYPES
from . import kernels
from .operation import Kernel, Outcome


class Choice(NamedTuple):
    name: Hashable
    kernel: Kernel | None = None
    looks_up: int | None = None


def choose(node: Any, policy: Policy) -> Choice:
    """The kernel for `node`, whose arguments are the operands that `fragments.cut` gives."""
    match None if fused(node) else node:
        case t.Unary(op):
            return _operator(f"unary {op}")
        case t.Binary(op):
            return _operator(op)
        case t.Compare((op,)):
            return _operator(op)
        case t.Index():
            return _operator("[]", looks_up=0)
        case t.Slice():
            return _operator("[:]")
        case t.Field(_, name):
            return _operator(".", name, looks_up=0)
        case t.IsInstance(_, names) | t.IsType(_, names):
            classes = tuple(map(library.plain_type, names))
            return _operator("isinstance", classes, type(node) is t.IsType, looks_up=0)
        case t.Format(parts):
            holes = tuple(part.conversion if type(part) is t.Hole else None for part in parts)
            return _operator("f-string", holes)
        case t.Dict(pairs):
            return _operator("{}", tuple(pair.key is None for pair in pairs))
        case t.Build(record, (t.Star(),), ()):
            return _operator("record of items", record_class(record), record.fields)
        case t.Build(record, (), (t.Keyword(""),)):
            return _operator("record of fields", record_class(record), record.fields)
        case t.Call() | t.Method() if _has_plain_arguments(node):
            return _call(node, policy)
    return Choice(object())


def fused(node: Any) -> list[t.Node]:
    """The calls under `node` that run in Python together with it, outermost first.

    In `md5(data).hexdigest()` or `len(set(words))`, only Python can make the object in the middle,
    and only Python can read it.
    """
    if not isinstance(node, (t.Call, t.Method, t.Field, t.Index)):
        return []
    operands = [each for each in t.children(node) if type(each) not in (t.Const, t.Captured)]
    if len(operands) != 1 or not isinstance(call := operands[0], (t.Call, t.Method)):
        return []
    entries = entries_of(call)
    opaque = all(not e.lazy and e.returns(()).type not in (*ARROW_TYPES, list) for e in entries)
    below = fused(call)
    return [call, *below] if opaque and (below or not any(map(_kernel_name, entries))) else []


def entries_of(node: t.Call | t.Method) -> Sequence[Entry]:
    if isinstance(node, t.Method):
        return library.methods(node.name)
    return [*filter(None, [library.entry(node.name)])]


def _operator(name: str, *options: Any, looks_up: int | None = None) -> Choice:
    state: dict[str, Any] = {}

    def kernel(args: Sequence[Column]) -> Outcome | None:
        length = len(args[0])
        return kernels.run(name, [*[Constant(each, length) for each in options], *args], {}, state)

    return Choice((name, *options), kernel if name in kernels.KERNELS else None, looks_up)


def _has_plain_arguments(node: t.Call | t.Method) -> bool:
    values = [*node.args, *[keyword.value for keyword in node.keywords]]
    named = all(keyword.name for keyword in node.keywords)
    return named and not any(type(value) in (t.Star, t.Lambda) for value in values)


def _call(node: t.Call | t.Method, policy: Policy) -> Choice:
    names = tuple(keyword.name for keyword in node.keywords)
    entries = entries_of(node)
    state: dict[str, Any] = {}

    def kernel(args: Sequence[Column]) -> Outcome | None:
        cls, count = args[0].cls, len(args) - len(names)
        if isinstance(node, t.Method):
            entry = library.method_for(cls, node.name) if isinstance(cls, type) else None
        else:
            entry = entries[0] if entries[0].owner in (None, cls) else None
        if not (entry and (name := _kernel_name(entry)) and library.bind(entry, count, names)):
            return None
        if policy.groups is not None and entry.group not in policy.groups:
            return None
        named = dict(zip(names, args[count:], strict=True))
        return kernels.run(name, args[:count], named, state)

    found = any(map(_kernel_name, entries))
    peeks = all(
        entry.params and entry.params[0].reads is Reads.PEEK and entry.cost.predict is None
        for entry in entries
    )
    identity = type(node).__name__, node.name, names
    return Choice(identity, kernel if found else None, 0 if peeks else None)


def _kernel_name(entry: Entry) -> str:
    return entry.kernel or entry.operator
