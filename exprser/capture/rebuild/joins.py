"""Where the ways that part at a branch meet again.

They meet with one more value on the stack than lay under the branch's own: the value of the `and`,
`or` or conditional. Where the compiler copied a function's tail they never meet; each then runs
until its value is finished, and what follows is the same for all of them.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable

from .flow import FlowStep

_ENDS = ("RETURN", "AGAIN")


def find_join(
    branch: FlowStep, enclosed: bool, limit: FlowStep | None, spend: Callable[[], None]
) -> FlowStep | None:
    """The step that receives the value that `branch` helps to choose, no later than `limit`.

    None if it chooses no value. Either it is in a comprehension's `if`; or its ways meet with
    nothing to show, as after `a or True`, and it is `enclosed` in logic that can take it in.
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
        met = arrivals[step] > 1 and not (pending or finished)
        if step.op == "AGAIN" or (met and enclosed and step.depth < branch.depth):
            return None
        if step.depth == branch.depth and step.op != "POP":
            if met:
                return step
            if (limit and step.key == limit.key) or _is_finished(step, spend):
                finished = step
                continue
        for way in (step.next, step.other) if step.op == "BRANCH" else (step.next,):
            if way not in arrivals:
                heapq.heappush(pending, (way.rank, way))
            arrivals[way] = arrivals.get(way, 0) + 1
    return finished


def _is_finished(start: FlowStep, spend: Callable[[], None]) -> bool:
    """Whether the value on top at `start` is used as it is, not made into a larger one."""
    use = _use(start, spend)
    if use.op in (*_ENDS, "SLICE", "YIELD") or use.next.depth < start.depth:
        return True
    # A later part of an f-string is no expression either, so cannot be an arm of a conditional.
    if use.op == "CONVERT":
        use = _use(use.next, spend)
    if use.op != "FORMAT":
        return False
    use = _use(use.next, spend)
    return use.op in ("STRING", "FORMAT") and use.next.depth < start.depth


def _use(start: FlowStep, spend: Callable[[], None]) -> FlowStep:
    """The step that takes the value on top at `start`."""
    step = start
    while step.op not in _ENDS and step.next.depth > start.depth:
        spend()
        step = step.next
    return step
