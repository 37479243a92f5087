"""The validator: checks a tree against the language's rules and the loader's policy.

Capture, review and every loader run these same checks, so a tree that passes one passes all.
"""

from __future__ import annotations

from .. import tree as t
from ..policy import Policy
from .calls import candidates
from .invalid import Invalid, malformed
from .rules import Checker
from .walk import JOB_EXPANSION, MAX_LITERALS, Size, too_many

__all__ = ["Invalid", "candidates", "most_nodes", "validate", "validate_job"]


def most_nodes(policy: Policy) -> int:
    """No valid payload has more nodes than this, so a reader can stop there."""
    # Each node may also add one entry to the payload's tables.
    return 2 * JOB_EXPANSION * policy.max_nodes + MAX_LITERALS


def validate(function: t.Function, policy: Policy, *, check_hosts: bool = True) -> None:
    """Raises `Invalid` unless `function` may run under `policy`.

    `check_hosts=False` accepts any host function, for callers that will not run the tree.
    """
    Checker.size_of(function, policy, check_hosts, {})


def validate_job(steps: tuple[t.Step, ...], policy: Policy, *, check_hosts: bool = True) -> None:
    """As `validate`, for each function of a job and for their total. Operators are not checked."""
    sizes: dict[int, Size] = {}
    nodes = literals = 0
    for position, step in enumerate(steps):
        if not all(0 <= source < position for source in step.inputs):
            raise malformed(step, "a step reads from one that is not before it")
        nodes += 1 + len(step.inputs) + len(step.functions)
        for function in filter(None, step.functions):
            size = Checker.size_of(function, policy, check_hosts, sizes)
            nodes += size.nodes
            literals += size.literals
        if nodes > JOB_EXPANSION * policy.max_nodes or literals > MAX_LITERALS:
            raise too_many(step, "the job, with its helpers written out at every call,")
    if not steps:
        raise malformed(steps, "a job has no steps")
