"""Folds such as `acc + [x]`, which are linear only if the accumulator is updated in place.

That is safe when each result is the accumulator itself or the accumulator extended, and nothing
else in the body can hold on to it.
"""

from __future__ import annotations

from typing import Any

from .. import tree as t

SPELLED = {
    "operator.add": "+",
    "operator.sub": "-",
    "operator.mul": "*",
    "operator.truediv": "/",
    "operator.floordiv": "//",
    "operator.mod": "%",
    "operator.pow": "**",
    "operator.or_": "|",
    "operator.and_": "&",
    "pow": "**",
}
"""The entries that, with two arguments, are an operator by another name."""

_LOOKING_METHODS = ("get", "count", "index")
_LOOKING_CALLS = ("len", "bool")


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
            method = kind is t.Method and node.name in _LOOKING_METHODS
            if (
                method
                or kind in (t.Index, t.If)
                or (kind is t.Call and node.name in _LOOKING_CALLS)
            ):
                kids = kids[1:]
        return not is_accumulator(node) and all(map(only_looks, kids))

    def tail(node: Any) -> bool:
        if type(node) is t.If:
            test = is_accumulator(node.test) or only_looks(node.test)
            return test and tail(node.then) and tail(node.otherwise)
        first, rest = split(node)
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


def split(node: Any) -> tuple[Any, tuple[Any, ...]]:
    """What `node` extends, and with what; None if it is no extension."""
    match node:
        case t.Binary("+" | "|", left, right):
            return left, (right,)
        case t.Call("operator.add" | "operator.or_", (left, right), ()) if (
            type(right) is not t.Star
        ):
            return left, (right,)
        case t.Call("set.union", (left, right), ()) | t.Method(left, "union", (right,), ()) if (
            # `right` is compiled twice, so it must hold no further fold.
            type(right) is not t.Star and t.Lambda not in map(type, t.walk(right))
        ):
            return left, (right,)
        case t.Display("list" | "set", (t.Star(first), *rest)) if rest:
            return first, tuple(rest)
        case t.Dict((t.Pair(None, first), *rest)) if rest:
            return first, tuple(rest)
    return None, ()
