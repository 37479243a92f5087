"""What a payload holds and can do, read from its tree.

A lone function is treated as a job of one step, so that both are reviewed by the same code.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from exprser import library, tree
from exprser.analysis.lineage import Lineage, of_function
from exprser.load import load
from exprser.policy import DEFAULT, Policy
from exprser.validate import candidates
from exprser.values import levels

from ..job import operators
from ..job.field_policy import enforce
from ..job.lineage import trace

LONE = "function"
"""The operator of the one step that stands for a lone function."""


class Held(NamedTuple):
    """A value that travels: captured, written as a literal, or given as an option."""

    name: str
    """Empty for a literal."""
    value: Any
    node: tree.Node | None = None


def lone(function: tree.Function) -> tree.Step:
    return tree.Step(LONE, (), (function,), {})


def read_steps(payload: bytes, policy: Policy | None, *, check_hosts: bool) -> Sequence[tree.Step]:
    """A payload's steps, after every check that a loader with `policy` makes."""
    loaded = load(payload, policy, check_hosts=check_hosts)
    if isinstance(loaded, tree.Function):
        return [lone(loaded)]
    operators.check(loaded)
    enforce(loaded, policy or DEFAULT)
    return loaded


def for_reading(policy: Policy | None) -> Policy:
    """`policy` for a reviewer, who must be able to read a payload that nobody has approved."""
    return (policy or DEFAULT).without_approval().replace(readable_fields=None, pseudonym_fields=())


def lineage_of(steps: Sequence[tree.Step]) -> Lineage:
    if steps[0].op == LONE:
        return of_function(named_functions(steps[0])[0][1])
    return trace(steps).lineage


def named_functions(step: tree.Step) -> list[tuple[str, tree.Function]]:
    """A step's functions, each with the name of the parameter that it was given for."""
    roles = [LONE] if step.op == LONE else [p.name for p in operators.operator(step.op).functions]
    return [(role, each) for role, each in zip(roles, step.functions, strict=True) if each]


def title(position: int, step: tree.Step) -> str:
    return LONE if step.op == LONE else step.label(position)


def held_values(step: tree.Step) -> Iterator[Held]:
    """Each value once, however often the step mentions it."""
    yield from (Held(name, value) for name, value in step.options.items())
    seen = set()
    for node in tree.all_nodes(*step.functions):
        if isinstance(node, tree.Captured | tree.Const):
            name = node.name if isinstance(node, tree.Captured) else ""
            if (name, id(node.value)) not in seen:
                seen.add((name, id(node.value)))
                yield Held(name, node.value, node)
        elif isinstance(node, tree.Param):
            yield Held(node.name, node.choices, node)


def leaves(value: Any) -> Iterator[Any]:
    """Every text and pattern in `value`, at any depth."""
    for level in levels(value):
        yield from (item for item in level if isinstance(item, str | bytes | re.Pattern))


def library_calls(step: tree.Step) -> Iterator[tuple[str, str]]:
    """Each call's group and name. A method counts in the group that it likeliest belongs to."""
    for node in tree.all_nodes(*step.functions):
        if type(node) is tree.Call and (entry := library.entry(node.name)):
            yield entry.group, entry.name
        elif type(node) is tree.Method:
            fitting = candidates(node, DEFAULT)
            receiver = node.receiver
            if isinstance(receiver, tree.Const | tree.Captured):
                fitting = [e for e in fitting if e.owner is type(receiver.value)] or fitting
            yield fitting[0].group, f".{node.name}"


def host_calls(step: tree.Step) -> Iterator[tree.Host]:
    return (node for node in tree.all_nodes(*step.functions) if type(node) is tree.Host)
