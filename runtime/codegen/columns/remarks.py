"""For `explain`: which steps run in columns, why others do not, and what to write instead."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from exprser.policy import Policy

from ...plan.explain import StepNote, StepNotes
from ...plan.lowering import Obstacle, lowering
from ...plan.stages import Node, Plan, Source, Stage, nodes
from .function import ColumnFunction, Note

_EARLY_HANDOVER = Obstacle(
    "a later step needs the row loop, which takes over before a record becomes several items"
)
_ONLY_FRAMES = Note(
    "a data frame comes in columns, but Python values and records files run in rows",
    "give a pandas, Polars or Arrow frame, or read Parquet with Job.parquet()",
)
_PYTHON_FOLD = Note(
    "the fold runs in Python, since it is not a sum, union, min or max, or a container of those",
    "fold only sums and counts, and derive the rest in map_values",
)


def remarks(plan: Plan) -> StepNotes:
    return {
        (position, step): remark
        for position, stage in enumerate(plan.stages)
        for step, remark in _by_step(plan, stage).items()
    }


def _by_step(plan: Plan, stage: Stage) -> dict[int, StepNote]:
    lowered = lowering(plan, stage)
    steps: dict[int, list[Node]] = {stage.step: []}
    for node in nodes(stage.flow):
        steps.setdefault(node.step, []).append(node)
    found = {}
    for step, parts in steps.items():
        if not lowered.uses_columns or (lowered.handover and step >= lowered.handover.step):
            cause = None
            if step == (lowered.blocked or stage).step:
                cause = lowered.obstacle
            elif lowered.handover and step == lowered.handover.step:
                cause = _EARLY_HANDOVER
            found[step] = StepNote("rows", [*_lines([cause])])
        else:
            notes = dict.fromkeys(note for node in parts for note in _notes(node))
            if step == stage.step:
                notes = dict.fromkeys([*_source_notes(plan, stage.source), *notes])
            found[step] = StepNote("columns, in part" if notes else "columns", [*_lines(notes)])
    return found


def _source_notes(plan: Plan, source: Source | int) -> list[Note]:
    if isinstance(source, Source):
        return [_ONLY_FRAMES] if source.format.kind == "records" else []
    fold = plan.shuffles[source].fold
    return [_PYTHON_FOLD] if fold and not fold.aggregate else []


def _notes(node: Node) -> list[Note]:
    if node.function is None:
        return []
    return ColumnFunction(node.function, Policy()).notes(node.op.startswith("flat_map"))


def _lines(causes: Iterable[Obstacle | Note | None]) -> Iterator[str]:
    for reason, hint in filter(None, causes):
        yield reason
        if hint:
            yield f"hint: {hint}"
