"""Which expressions surely give a new container, and which variables hold one."""

from __future__ import annotations

from collections.abc import Iterator

from .. import tree as t
from .calls import arguments, fits

ALL = 1 << 30
"""As a number of levels: however deep one looks."""

_COMBINING = ("+", "*", "|", "&", "-", "^")


def fresh_levels(node: t.Node) -> int:
    """To what depth `node`'s value is made of lists, sets and dicts that nothing else holds.

    `[x]` has one such level, `[[x] for x in xs]` has two, and `x` has none.
    """
    if type(node) is t.Const or type(node) is t.Var:
        return 0
    match node:
        case t.Display("list" | "set", items):
            return _around(*items)
        case t.Dict(pairs):
            return _around(*[pair if pair.key is None else pair.value for pair in pairs])
        case t.Comprehension("list" | "set" | "dict", _, element):
            return _around(element.value if isinstance(element, t.Pair) else element)
        case t.If(_, then, otherwise):
            return min(fresh_levels(then), fresh_levels(otherwise))
        case t.Binary(op, left, right) if op in _COMBINING:
            return 1 if fresh_levels(left) or fresh_levels(right) else 0
        case t.Call("collections.defaultdict", (t.Lambda(_, default),)):
            return _around(default)
        case t.Call() | t.Method():
            # A frozenset's `union` is not fresh only in that it cannot be changed.
            entries = [entry for entry, _ in fits(node) if entry.owner is not frozenset]
            if entries and all(entry.fresh for entry in entries):
                return 1 if arguments(node) else ALL
    return 0


def unshared_levels(node: t.Node) -> int:
    """As `fresh_levels`, for a value that may instead be one that nobody can change."""
    match node:
        case t.Const(None) | t.Call("json.loads"):
            return ALL
        case t.Call("next", (t.Call("csv.reader"),)):
            return 1
        case t.Slice(whole):
            return min(unshared_levels(whole), 1)
    return fresh_levels(node)


def item_levels(node: t.Node) -> int:
    """As `fresh_levels`, for what goes into a container: nobody can change a literal."""
    return ALL if type(node) is t.Const else fresh_levels(node)


def _around(*items: t.Node) -> int:
    return 1 + min(map(item_levels, items), default=ALL)


def bindings(target: t.Node, value: t.Node | None) -> Iterator[tuple[t.Node, t.Node | None]]:
    """Each `Var` and `Index` that assigning to `target` sets, with its own value if that shows."""
    if not isinstance(target, t.Unpack):
        yield target, value
        return
    values: tuple[t.Node | None, ...] = (None,) * len(target.targets)
    if isinstance(value, t.Display) and value.kind != "set" and len(value.items) == len(values):
        values = values if t.Star in map(type, value.items) else value.items
    for part, item in zip(target.targets, values, strict=True):
        if isinstance(part, t.Star):
            yield part.value, t.Display("list", (part,))
        else:
            yield from bindings(part, item)


def assignments(node: t.Let | t.Fold) -> Iterator[tuple[t.Node, t.Node | None]]:
    """The `bindings` of a statement. In `a = b = []` neither has a value of its own."""
    if isinstance(node, t.Fold):
        return bindings(node.target, None)
    value = node.value if len(node.targets) == 1 else None
    return (binding for target in node.targets for binding in bindings(target, value))


def fresh_variables(function: t.Function) -> tuple[set[int], set[int]]:
    """The variables that always hold new containers, and those that do at times.

    Only statements assign either kind, so what each holds can be followed in order.
    """
    fresh: set[int] = set()
    other = set(range(function.arity))
    unfollowed: set[int] = set()
    pending: list[tuple[t.Node, bool]] = [(function.body, False)]
    while pending:
        node, is_effect = pending.pop()
        if isinstance(node, (t.Let, t.Fold)):
            for target, value in assignments(node):
                if not isinstance(target, t.Var):
                    continue
                if not is_effect:
                    unfollowed.add(target.slot)
                if value is None or not fresh_levels(value):
                    other.add(target.slot)
                if value is not None and type(value) is not t.Const and unshared_levels(value):
                    fresh.add(target.slot)
        elif isinstance(node, t.Handler) and node.message:
            unfollowed.add(node.message.slot)
        # Of the children of these, only a test or a source is an expression.
        holds_effects = isinstance(node, (t.Block, t.When, t.Fold, t.Try, t.Handler))
        for at, child in enumerate(t.children(node)):
            leads = at == 0 and isinstance(node, (t.When, t.Fold))
            pending.append((child, holds_effects and not leads))
    return fresh - unfollowed - other, fresh - unfollowed
