"""Which inputs share their sessions.

Inputs that have the same gap and meet in the next shuffle, as a join's sides do, make their
sessions together. Otherwise the sessions of one would hardly ever equal those of another.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from exprser.tree import Step

from ..job.operators import option


def shared_sessions(
    steps: Sequence[Step], readers: Sequence[Sequence[int]], narrow: Collection[str]
) -> tuple[dict[int, list[int]], list[int]]:
    """Each session `window` step's group of such steps, and an order in which to lower all steps.

    In that order, the inputs of all sharing steps come before the first of those steps.
    """
    meeting: dict[tuple[int, float], list[list[int]]] = {}
    for at, step in enumerate(steps):
        if step.op == "window" and option(step, "gap"):
            path = [at]
            while len(after := readers[path[-1]]) == 1 and steps[after[0]].op in narrow:
                path += after
            is_closed = len(after) == 1 and steps[after[0]].op not in ("outputs", "window")
            meeting.setdefault((after[0] if is_closed else at, step.options["gap"]), []).append(
                path
            )
    sharing, put_off = dict[int, list[int]](), dict[int, int]()
    for (closer, _), paths in meeting.items():
        sharing |= dict.fromkeys(windows := [path[0] for path in paths], windows)
        put_off |= {at: closer for path in paths if paths[1:] for at in path}
    # A step that is put off takes along the steps between it and the shuffle.
    return sharing, sorted(range(len(steps)), key=lambda at: (put_off.get(at, at), at))
