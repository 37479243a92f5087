"""Folds such as `acc + [x]`, which take linear time only if the accumulator is not copied.

Extending the accumulator in place gives the same answer when each result is the accumulator or the
accumulator extended, and nothing else in the body can hold on to the accumulator.
"""

from __future__ import annotations

from typing import Any, cast

from .. import tree as t
from ..library.entry import Entry, Param, Reads, Trait
from ..validate.calls import arguments, fits


def growing_nodes(body: Any, slot: int) -> set[int]:
    """The ids of the nodes that may extend the variable `slot` in place; empty if none may."""
    found: set[int] = set()

    def is_accumulator(node: Any) -> bool:
        return type(node) is t.Var and node.slot == slot

    def only_looks(node: Any) -> bool:
        kind, kids = type(node), t.children(node)
        if (
            kind is t.Let
            or kind is t.Lambda
            or (kind is t.Comprehension and node.kind == "generator")
        ):
            return not any(map(is_accumulator, t.walk(node)))
        if kind is t.Compare or (kind is t.Unary and node.op == "not"):
            kids = [kid for kid in kids if not is_accumulator(kid)]
        elif kids and is_accumulator(kids[0]):
            calls = kind is t.Call or kind is t.Method
            if kind in (t.Index, t.If) or (calls and all(_looks(*fit) for fit in fits(node))):
                kids = kids[1:]
        return not is_accumulator(node) and all(map(only_looks, kids))

    def tail(node: Any) -> bool:
        if type(node) is t.If:
            test = is_accumulator(node.test) or only_looks(node.test)
            return test and tail(node.then) and tail(node.otherwise)
        first, rest = split_extension(node)
        if type(node) is t.Apply and _passes_on(node):
            first, rest = node.args[0], node.args[1:]
        if is_accumulator(first) and all(map(only_looks, rest)):
            found.add(id(node))
            return True
        return is_accumulator(node)

    return found if tail(body) else set()


def _passes_on(call: t.Apply) -> bool:
    """Whether this calls a helper that only extends its first argument."""
    plain = call.args and not call.keywords and t.Star not in map(type, call.args)
    return bool(plain and growing_nodes(call.function.body, 0))


def _looks(entry: Entry, params: tuple[Param, ...]) -> bool:
    """Whether a call neither changes its first argument nor keeps it."""
    small = not entry.cost.growth and not entry.lazy and params[0].reads is not Reads.SPINE
    return not entry.mutates and (small or Trait.PICKS in entry.traits)


def as_operator(node: Any) -> Any:
    """`a + b` for `operator.add(a, b)` and its like; any other node as it is."""
    if type(node) is t.Call and is_pair(node) and (op := fits(node)[0][0].operator):
        left, right = cast(Any, node.args)
        return t.Binary(op, left, right)
    return node


def is_pair(call: Any) -> bool:
    """Whether a library call has exactly two arguments, a receiver included, both by position."""
    given = arguments(call)
    return len(given) == 2 and not call.keywords and t.Star not in map(type, given)


def split_extension(node: Any) -> tuple[Any, tuple[Any, ...]]:
    """For `acc + more`, `[*acc, more]` and their like, `(acc, (more,))`. Otherwise `(None, ())`."""
    node = as_operator(node)
    kind = type(node)
    if kind is t.Binary and node.op in ("+", "|"):
        return node.left, (node.right,)
    if kind in (t.Call, t.Method) and is_pair(node) and Trait.UNION in fits(node)[0][0].traits:
        left, right = arguments(node)
        # `right` is compiled twice, so it must hold no further fold.
        if t.Lambda not in map(type, t.walk(right)):
            return left, (right,)
    elif kind is t.Display and node.kind != "tuple" and node.items[1:]:
        if type(node.items[0]) is t.Star:
            return node.items[0].value, node.items[1:]
    elif kind is t.Dict and node.pairs[1:] and node.pairs[0].key is None:
        return node.pairs[0].value, node.pairs[1:]
    return None, ()
