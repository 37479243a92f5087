"""Where the ways that part at a branch meet again.

They meet with one more value on the stack than lay under the branch's own: the value of the `and`,
`or` or conditional. Where the compiler copied a function's tail they never meet; each then runs
until its value is finished, and what follows is the same for all of them.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable

from .flow import Step

_MAKES_NO_VALUE = {"CONVERT", "FORMAT", "STRING", "SLICE", "SWAP", "YIELD", "ITER"}
"""Steps that belong to the syntax around a value, so cannot go into the arms of a conditional."""


def find_join(branch: Step, limit: Step | None, spend: Callable[[], None]) -> Step | None:
    """The step that receives the value that `branch` helps to choose, no later than `limit`.

    None if some way abandons a loop's item instead: the branch is part of a comprehension's `if`.
    """
    for way in (branch.next, branch.other):
        if way.op != "POP":
            return way
    pending = [(branch.rank, branch)]
    arrivals = {branch: 1}
    finished = None
    while pending:
        spend()
        _, step = heapq.heappop(pending)
        if step.op == "AGAIN":
            return None
        if step.depth == branch.depth:
            if arrivals[step] > 1 and step.op != "POP" and not (pending or finished):
                return step
            if (limit and step.key == limit.key) or _is_finished(step, spend):
                finished = step
                continue
        for way in (step.next, step.other) if step.op == "BRANCH" else (step.next,):
            if way not in arrivals:
                heapq.heappush(pending, (way.rank, way))
            arrivals[way] = arrivals.get(way, 0) + 1
    return finished


def _is_finished(start: Step, spend: Callable[[], None]) -> bool:
    """Whether the value on top at `start` is used as it is, not made into a larger one."""
    if start.op in ("BRANCH", "POP"):
        return False
    step = start
    while step.op not in ("RETURN", "AGAIN") and step.next.depth > start.depth:
        spend()
        step = step.next
    if step.op in ("RETURN", "AGAIN") or step.next.depth < start.depth:
        return True
    return step.op in _MAKES_NO_VALUE and not (step.op == "ITER" and step.next.op == "SAVE")
