"""What the planner reads from, and rewrites in, a step's function. Each rule keeps its results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from exprser import library, tree
from exprser.analysis import analyse
from exprser.analysis.flow import follow
from exprser.library.entry import Trait
from exprser.library.shapes import INT, STR, Shape
from exprser.tree import Binary, Call, Const, Display, Expr, Function, Index, Var
from exprser.validate.calls import arguments, fits

_A, _B = Var(0), Var(1)
_LABELLED = (tree.Pair, tree.Keyword)
_EXACT = {Trait.LENGTH: None, Trait.SUMS: (INT,), Trait.COMPARES: (INT, STR)}
"""For each kind of aggregate, the shapes of value for which it is associative; None for all."""


def unary(body: Expr) -> Function:
    return Function("", 1, ("x",), body)


def binary(body: Expr) -> Function:
    return Function("", 2, ("a", "b"), body)


IDENTITY = unary(_A)
ZERO = unary(Const(0))
ONE = unary(Const(1))
ADD = binary(Binary("+", _A, _B))


def guarded(function: Function) -> tuple[Function, Function] | None:
    """A mapper `pairs if test else None`, as a filter and a mapper whose shape is known."""
    body = function.body
    if type(body) is not tree.If or any(type(n) is tree.Let for n in tree.walk(body)):
        return None
    if follow(function).mutates:  # The test may change what the pairs are made from.
        return None
    if _is_nothing(body.otherwise):
        return function._replace(body=body.test), function._replace(body=body.then)
    if _is_nothing(body.then):
        test = tree.Unary("not", body.test)
        return function._replace(body=test), function._replace(body=body.otherwise)
    return None


def keeps_key(reducer: Function) -> bool:
    """Whether a reducer always gives one pair, with the key that it was given."""
    match reducer.body:
        case Display("tuple", (Var(0), value)) if type(value) is not tree.Star:
            return True
    return False


def is_iterator(body: Expr | tree.Block | tree.Star) -> bool:
    """Whether this surely gives an iterator, which shapes do not tell."""
    match body:
        case tree.Comprehension("generator"):
            return True
        case tree.Block():
            return any(type(node) is tree.Yield for node in tree.walk(body))
        case tree.Apply(helper):
            return is_iterator(helper.body)
        case Call(name):
            return bool((entry := library.entry(name)) and entry.lazy)
    return False


def holds_iterator(body: Expr | tree.Block | tree.Star) -> bool:
    """Whether this surely gives an iterator, or a container with one in it."""
    if type(body) in (Display, tree.Dict, tree.Build):
        parts: list[Any] = tree.children(body)
        return any(holds_iterator(x.value if type(x) in _LABELLED else x) for x in parts)
    return is_iterator(body)


def may_leak_iterator(function: Function) -> bool:
    """Whether a function makes an iterator that it does not surely use up itself."""
    nodes: list[Any] = [*tree.all_nodes(function)]
    used_up = {id(source) for node in nodes for source in _sources(node)}
    return any(_may_make_iterator(node) and id(node) not in used_up for node in nodes)


def changes_nested(function: Function) -> bool:
    """Whether a function may change a container that lies inside one of its arguments.

    Only such a function can tell one list that a record holds twice from two equal lists.
    """
    return follow(function).mutates and any(analyse(function).aliases.copies.values())


def makes_defaultdict(function: Function) -> bool:
    calls = (node for node in tree.all_nodes(function) if type(node) is Call)
    return any(Trait.FILLS in entry.traits for call in calls for entry, _ in fits(call))


def _may_make_iterator(node: Any) -> bool:
    if type(node) is tree.Method:
        return any(entry.lazy for entry in library.methods(node.name))
    return type(node) is tree.Host or is_iterator(node)


def _sources(node: Any) -> list[Any]:
    """The expressions that `node` only iterates over."""
    if type(node) in (tree.Loop, tree.Fold):
        return [node.source]
    if type(node) not in (Call, tree.Method) or tree.Star in map(type, node.args):
        return []
    given, found = arguments(node), fits(node)
    if Trait.COMPARES in found[0][0].traits and len(node.args) > 1:
        return []
    positional = range(len(given) - len(node.keywords))
    return [given[at] for at in positional if all(p[at].name in e.iterates for e, p in found)]


class Values(NamedTuple):
    """Where a function finds a key's values: a parameter, or the second half of one."""

    slot: int
    paired: bool = False

    def are(self, node: Any) -> bool:
        return self._half(node) == 1 if self.paired else self._is_parameter(node)

    def only_used_by(self, function: Function, allows: Callable[[Any], int]) -> bool:
        """Whether every use of the values is allowed. `allows` counts one node's allowed uses."""
        nodes = list(tree.walk(function.body))
        uses = sum(self._is_parameter(node) - (self._half(node) == 0) for node in nodes)
        return bool(uses == sum(map(allows, nodes)))

    def _is_parameter(self, node: Any) -> bool:
        return type(node) is Var and node.slot == self.slot

    def _half(self, node: Any) -> int | None:
        if self.paired and type(node) is Index and self._is_parameter(node.value):
            return _position(node)
        return None


def only_iterates(function: Function, values: Values) -> bool:
    """Whether any sized, repeatable iterable would do for the list of values."""

    def allows(node: Any) -> int:
        if type(node) is Index:
            return values.are(node.value) and _position(node) is not None
        return sum(map(values.are, _sources(node)))

    return values.only_used_by(function, allows)


class Combiner(NamedTuple):
    create: Function
    """A value's summary."""
    merge: Function
    """Two summaries' summary."""
    finish: Function
    """The original function, taking a summary in place of the values."""


def derive_combiner(function: Function, values: Values, shape: Shape) -> Combiner | None:
    """Splits a function that only takes `sum`, `len`, `min` or `max` of values of this shape."""

    def is_aggregate(node: Any) -> bool:
        if type(node) is not Call or node.keywords or not (kind := _aggregate_kind(node.name)):
            return False
        exact_for = _EXACT[kind]
        return len(node.args) == 1 and values.are(node.args[0]) and shape in (exact_for or [shape])

    if not values.only_used_by(function, is_aggregate):
        return None
    calls: list[Any] = list(filter(is_aggregate, tree.walk(function.body)))
    names = sorted({call.name for call in calls}) or ["len"]

    def part(summary: Expr, name: str) -> Expr:
        return summary if len(names) == 1 else Index(summary, Const(names.index(name)))

    def whole(parts: list[Expr]) -> Expr:
        return parts[0] if len(parts) == 1 else Display("tuple", tuple(parts))

    def merged(name: str) -> Expr:
        a, b = part(_A, name), part(_B, name)
        return Call(name, (a, b)) if _aggregate_kind(name) is Trait.COMPARES else Binary("+", a, b)

    def finished(node: Any) -> Any:
        return part(node.args[0], node.name) if is_aggregate(node) else tree.rebuilt(node, finished)

    return Combiner(
        unary(whole([Const(1) if _aggregate_kind(name) is Trait.LENGTH else _A for name in names])),
        binary(whole([merged(name) for name in names])),
        function._replace(body=finished(function.body)),
    )


def _aggregate_kind(name: str) -> Trait:
    entry = library.entry(name)
    return next((kind for kind in _EXACT if entry and kind in entry.traits), Trait.NONE)


def _position(node: Index) -> int | None:
    key = node.key
    return key.value if type(key) is Const and type(key.value) is int else None


def _is_nothing(node: Expr) -> bool:
    if type(node) is Display:
        return node.kind == "list" and not node.items
    return type(node) is Const and node.value is None
