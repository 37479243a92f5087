"""Refuses a function that plainly changes a captured value.

In Python such a change would last from call to call, which shipped code cannot reproduce. This
check finds the plain cases early. The compiled code checks the others when they happen.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from .. import tree as t
from .calls import arguments, fits
from .invalid import Invalid

ChangedParameters = Callable[[t.Function], frozenset[int]]


def check_changes(function: t.Function, of_helper: ChangedParameters) -> frozenset[int]:
    """Raises `Invalid`, or gives the parameters that the function plainly changes."""
    nodes: list[Any] = [*t.walk(function.body)]
    sources: dict[int, list[Any]] = {slot: [slot] for slot in range(function.arity)}
    for node in nodes:
        for target, value in _assignments(node):
            if type(target) is t.Index:
                continue
            for part in t.walk(target):
                if type(part) is t.Var:
                    sources.setdefault(part.slot, []).append(value if part is target else None)
    changed = set()
    for node in nodes:
        for container in _changed_by(node, of_helper):
            origin = _origin(container, sources)
            if type(origin) is int:
                changed.add(origin)
            elif type(origin) is t.Captured:
                raise Invalid(
                    "mutation",
                    f"this changes `{origin.name}`, a captured value that every call shares",
                    "change a copy, such as dict(...) or list(...) of it; to gather results from "
                    "many records, use a fold such as aggregate",
                    node=node,
                )
    return frozenset(changed)


def _assignments(node: Any) -> list[tuple[Any, Any]]:
    """Each target that `node` assigns, with an expression that holds or is the new value."""
    if type(node) is t.Let:
        return [(target, node.value) for target in node.targets]
    if type(node) is t.Fold or type(node) is t.Loop:
        return [(node.target, node.source)]
    return [(node.target, None)] if type(node) is t.Update else []


def _changed_by(node: Any, of_helper: ChangedParameters) -> Iterator[Any]:
    for target, _ in _assignments(node):
        if type(target) is t.Index:
            yield target.value
    if type(node) is t.Call or type(node) is t.Method:
        if all(entry.mutates for entry, _ in fits(node)):
            yield arguments(node)[0]
    elif type(node) is t.Apply and t.Star not in map(type, node.args):
        yield from (arg for at, arg in enumerate(node.args) if at in of_helper(node.function))


def _origin(node: Any, sources: dict[int, list[Any]]) -> Any:
    """What `node` is surely part of: a parameter's position, or a node that is no look-up."""
    for _ in range(64):  # Variables may be assigned from each other in a circle.
        if type(node) is t.Index or type(node) is t.Field:
            node = node.value
        elif type(node) is t.Var and len(sources.get(node.slot, ())) == 1:
            node = sources[node.slot][0]
        else:
            break
    return node
