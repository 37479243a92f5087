"""How a function assigns its variables, wherever in its body that happens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from .. import tree as t
from ..library.entry import Trait
from ..validate.calls import fits

_STORES = frozenset({t.Let, t.Update, t.Fold, t.Handler})


class Variables:
    """Sets of one function's variables, each variable given by its slot."""

    def __init__(self, function: t.Function) -> None:
        self.generator = False
        self.volatile: set[int] = set()
        """Assigned by a generator expression, and so at any time."""
        self._stores: dict[int, list[Any]] = {}
        self._repeated: set[int] = set()
        self._survey(function.body, in_loop=False, lazy=False)
        local = {slot: by for slot, by in self._stores.items() if slot >= function.arity}
        self.assigned = frozenset(self._stores)
        """Bound by an assignment, a helper's loop or a handler."""
        self.rebound = self._repeated | self.assigned - {s for s in local if len(local[s]) == 1}
        """May be given a value more than once in a call."""
        self.counters = {slot for slot, by in local.items() if all(map(_counts, by))}
        """Only set to, raised by and lowered by small constants, so never large."""
        self.texts = {slot for slot, by in local.items() if all(map(_builds_text, by))}
        """Only set to literal text and added to."""

    def _survey(self, node: Any, in_loop: bool, lazy: bool) -> None:
        kind = type(node)
        if kind is t.Yield:
            self.generator = True
        elif kind is t.Lambda:
            in_loop = lazy = False
            for slot in assigned_in([node.body]) & {param.slot for param in node.params}:
                self._stores.setdefault(slot, []).append(node)
        elif kind is t.Fold or kind is t.Comprehension:
            in_loop, lazy = True, lazy or (kind is t.Comprehension and node.kind == "generator")
        if kind in _STORES:
            for slot in _stored(node):
                self._stores.setdefault(slot, []).append(node)
                if in_loop:
                    self._repeated.add(slot)
                if lazy:
                    self.volatile.add(slot)
        for child in t.children(node):
            self._survey(child, in_loop, lazy)


def assigned_in(nodes: Iterable[Any]) -> set[int]:
    found = (node for root in nodes for node in t.walk(root) if type(node) in _STORES)
    return {slot for node in found for slot in _stored(node)}


def kept_in(loop: t.Fold) -> set[int]:
    """The variables whose values `loop` may hold on to."""
    nodes = [*t.walk(loop)]
    uses = Counter(node.slot for node in nodes if type(node) is t.Var)
    uses.subtract(kid.slot for node in nodes for kid in _not_kept(node) if type(kid) is t.Var)
    return {slot for slot, count in uses.items() if count > 0}


def as_update(node: Any) -> Any:
    """`a += b` for `a = a + b`, which is the same for a string; any other node as it is."""
    if type(node) is t.Let and type(node.value) is t.Binary and len(node.targets) == 1:
        (op, left, added), target = node.value, node.targets[0]
        if op == "+" and type(left) is t.Var and type(target) is t.Var and left == target:
            return t.Update(target, "+", added)
    return node


def _stored(node: Any) -> Iterator[int]:
    if type(node) is t.Let:
        pending: list[Any] = [*node.targets]
    else:
        pending = [node.message if type(node) is t.Handler else node.target]
    for target in pending:
        if type(target) is t.Var:
            yield target.slot
        elif type(target) is t.Unpack:
            pending += target.targets
        elif type(target) is t.Star:
            pending.append(target.value)


def _not_kept(node: Any) -> Iterable[Any]:
    """Those of a node's children that it assigns, appends to, tests or takes the length of."""
    kind = type(node)
    if kind is t.Let:
        return node.targets if as_update(node) is node else (node.value.left, *node.targets)
    if kind is t.Call and Trait.LENGTH in fits(node)[0][0].traits:
        return [*node.args]
    if kind is t.Unary and node.op == "not":
        return [node.operand]
    return [node[0]] if kind in (t.Update, t.When, t.If) else []


def _literal(store: Any) -> Any:
    """The constant that a statement assigns or applies to plain variables; else None."""
    plain = type(store) is t.Update or (
        type(store) is t.Let and {*map(type, store.targets)} == {t.Var}
    )
    return store.value.value if plain and type(store.value) is t.Const else None


def _counts(store: Any) -> bool:
    step = _literal(store)
    adds = type(store) is not t.Update or store.op in ("+", "-")
    return adds and type(step) is int and abs(step) < 1 << 32


def _builds_text(store: Any) -> bool:
    store = as_update(store)
    return store.op == "+" if type(store) is t.Update else type(_literal(store)) is str
