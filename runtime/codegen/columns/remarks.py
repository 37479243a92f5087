"""For `explain`: which steps run in columns, why others do not, and what to write instead."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from exprser.policy import Policy

from ...plan.explain import Remark, Remarks
from ...plan.lowering import Obstacle, lowering, nodes
from ...plan.stages import Node, Plan, Shuffle, Stage
from .function import ColumnFunction, Note


def remarks(plan: Plan) -> Remarks:
    return {
        (position, step): remark
        for position, stage in enumerate(plan.stages)
        for step, remark in _by_step(plan, stage).items()
    }


def _by_step(plan: Plan, stage: Stage) -> dict[int, Remark]:
    lowered = lowering(plan, stage)
    steps: dict[int, list[Node]] = {stage.step: []}
    for node in nodes(stage.flow):
        steps.setdefault(node.step, []).append(node)
    found = {}
    for step, parts in steps.items():
        if not lowered.uses_columns or (lowered.handover and step >= lowered.handover.step):
            is_cause = step == (lowered.blocked or stage).step
            found[step] = Remark("rows", [*_lines([lowered.obstacle] if is_cause else [])])
        else:
            notes = dict.fromkeys(note for node in parts for note in _notes(node))
            if step == stage.step and isinstance(stage.source, int):
                notes = dict.fromkeys([*_shuffle_notes(plan.shuffles[stage.source]), *notes])
            found[step] = Remark("columns, in part" if notes else "columns", [*_lines(notes)])
    return found


def _shuffle_notes(shuffle: Shuffle) -> list[Note]:
    if shuffle.fold and not shuffle.fold.aggregate:
        reason = "the fold runs in Python, since it is not a sum, a min, a max or a tuple of those"
        return [Note(reason, "fold only sums and counts, and derive the rest in map_values")]
    return []


def _notes(node: Node) -> list[Note]:
    if node.function is None:
        return []
    return ColumnFunction(node.function, Policy()).notes(node.op.startswith("flat_map"))


def _lines(causes: Iterable[Obstacle | Note | None]) -> Iterator[str]:
    for reason, hint in filter(None, causes):
        yield reason
        if hint:
            yield f"hint: {hint}"
