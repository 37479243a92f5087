"""How a function assigns its variables, found before its body is followed in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from .. import tree as t


class Variables:
    assigned: frozenset[int] = frozenset()
    """Bound by an assignment, a helper's loop or a handler."""
    rebound: frozenset[int] = frozenset()
    """May be given a value more than once in a call."""
    volatile: frozenset[int] = frozenset()
    """Assigned by a generator expression, and so at any time."""
    owned: frozenset[int] = frozenset()
    totals: frozenset[int] = frozenset()
    """Start as a small number, and are only ever added to or subtracted from, in loops."""
    counters: frozenset[int] = frozenset()
    """Totals of small constant ints, which can never grow large."""
    texts: frozenset[int] = frozenset()
    """Start as a string, and are only ever added to."""
    generator = False

    def __init__(self, function: t.Function) -> None:
        if type(function.body) is not t.Block and not _has_let(function.body):
            return
        stores: dict[int, list[Any]] = {}
        looped: set[int] = set()
        volatile: set[int] = set()
        self._seeded: set[int] = set()
        self._survey(function.body, stores, looped, volatile, ())
        if not stores:
            return
        self._kept: dict[int, Counter[int]] = {}
        self.assigned = frozenset(stores)
        again = {slot for slot, by in stores.items() if len(by) > 1 or slot < function.arity}
        self.rebound = frozenset(again | looped)
        self.volatile = frozenset(volatile)
        if type(function.body) is t.Block:
            from ..validate.ownership import owned  # only a helper has statements

            self.owned = owned(function)
        local = {slot: by for slot, by in stores.items() if slot >= function.arity}
        totals = frozenset(s for s, by in local.items() if _adds(by, (int, float), "+-"))
        self.totals = totals - self._seeded
        self.counters = frozenset(s for s in self.totals if all(map(_is_small, local[s])))
        self.texts = frozenset(s for s, by in local.items() if _adds(by, (str,), "+"))

    def _survey(
        self,
        node: Any,
        stores: dict[int, list[Any]],
        looped: set[int],
        volatile: set[int],
        marks: tuple[set[int], ...],
    ) -> None:
        kind = type(node)
        if kind is t.Yield:
            self.generator = True
        elif kind is t.Lambda:
            marks = ()
            looped.update(set(self.assigned_in([node.body])) & {p.slot for p in node.params})
        elif kind is t.Comprehension and node.kind == "generator":
            marks = (looped, volatile)
        elif (kind is t.Fold or kind is t.Comprehension) and not marks:
            marks = (looped,)
        for slot in _stored(node) if kind in _STORES else ():
            stores.setdefault(slot, []).append(node)
            if kind is t.Update and not marks and not _is_small(node):
                self._seeded.add(slot)
            for marked in marks:
                marked.add(slot)
        for child in t.children(node):
            if type(child) not in _LEAVES:
                self._survey(child, stores, looped, volatile, marks)

    def kept_in(self, loop: t.Fold) -> Counter[int]:
        """The variables whose values `loop` may hold on to."""
        if id(loop) not in self._kept:
            nodes = [*t.walk(loop)]
            harmless = [kid for node in nodes for kid in _not_kept(node)]
            used, let_go = (
                Counter(n.slot for n in x if type(n) is t.Var) for x in (nodes, harmless)
            )
            self._kept[id(loop)] = used - let_go
        return self._kept[id(loop)]

    def assigned_in(self, nodes: Iterable[Any]) -> set[int]:
        """The variables that `nodes` give a new value. Changing an owned container gives none."""
        return {
            slot
            for root in nodes
            for node in t.walk(root)
            if type(node) in _STORES
            for slot in _stored(node)
            if type(node) is not t.Update or slot not in self.owned
        }


_LEAVES = frozenset({t.Var, t.Const, t.Captured, t.Function, t.RecordType, str, type(None)})
_STORES = frozenset({t.Let, t.Update, t.Fold, t.Handler})


def _has_let(body: Any) -> bool:
    """Most expressions assign nothing, and this finds that out much sooner than a survey."""
    pending = [body]
    for field in pending:
        if type(field) not in _LEAVES:
            if type(field) is t.Let:
                return True
            pending += field
    return False


def _stored(node: Any) -> Iterator[int]:
    kind = type(node)
    pending = (
        [*node.targets] if kind is t.Let else [node.message if kind is t.Handler else node.target]
    )
    for target in pending:
        if type(target) is t.Var:
            yield target.slot
        elif type(target) is t.Unpack:
            pending += target.targets
        elif type(target) is t.Star:
            pending.append(target.value)


def as_update(node: Any) -> Any:
    """`a += b` for `a = a + b`, which is the same for a string; any other node as it is."""
    if type(node) is t.Let and type(node.value) is t.Binary and len(node.targets) == 1:
        (op, left, added), target = node.value, node.targets[0]
        if op == "+" and type(left) is t.Var and type(target) is t.Var and left == target:
            return t.Update(target, "+", added)
    return node


def _not_kept(node: t.Node) -> Iterable[t.Node]:
    """Those of a node's children that it assigns, appends to, tests or takes the length of."""
    match node:
        case t.Let(t.Binary(_, left), (target,)) if as_update(node) is not node:
            return left, target
        case t.Let(_, kids) | t.Call("len", kids):
            return kids
        case t.Update(kid) | t.When(kid) | t.If(kid) | t.Unary("not", kid):
            return (kid,)
    return ()


def _adds(stores: list[Any], starts: tuple[type, ...], ops: str) -> bool:
    for node in map(as_update, stores) if str in starts else stores:
        if type(node) is t.Update:
            fits = node.op in ops
        else:
            fits = (
                type(node) is t.Let
                and type(node.value) is t.Const
                and type(node.value.value) in starts
                and (type(node.value.value) is not int or _is_small(node))
                and {*map(type, node.targets)} == {t.Var}
            )
        if not fits:
            return False
    return True


def _is_small(store: t.Let | t.Update) -> bool:
    step = store.value
    return type(step) is t.Const and type(step.value) is int and abs(step.value) < 1 << 32
