"""A plan, for people: each stage, the steps fused in it, and where its records go."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from exprser.errors import printable

from .broadcast import streamable
from .stages import Lane, Node, Plan, Shuffle, Source

_INDENT = "  "


class StepNote(NamedTuple):
    verdict: str
    """A few words that follow the step's name."""
    details: Sequence[str] = ()
    """Lines that go under it."""


StepNotes: TypeAlias = Mapping[tuple[int, int], StepNote]
"""By the position of a stage and that of a step."""


def explain(plan: Plan, remarks: StepNotes | None = None) -> str:
    lines: list[str] = []
    for position, stage in enumerate(plan.stages):
        if isinstance(stage.source, Source):
            start = f"read {stage.source.format.kind} from {stage.source.name!r}"
        else:
            start = f"{_work(plan.shuffles[stage.source])}, for {plan.label(stage.step)}"
            if streamable(plan, stage.source):
                start += "; a small side is broadcast"
        own = {step: remark for (at, step), remark in (remarks or {}).items() if at == position}
        lines += _remarked(f"stage {position + 1}: {start}", "", own.get(stage.step))
        lines += _flow(plan, own, stage.flow, _INDENT, stage.step)
    return "\n".join(map(printable, lines))


def _remarked(text: str, indent: str, remark: StepNote | None) -> Iterator[str]:
    yield f"{indent}{text} [{remark.verdict}]" if remark else indent + text
    for detail in remark.details if remark else ():
        yield f"{indent}{_INDENT * 2}{detail}"


def _flow(
    plan: Plan, remarks: dict[int, StepNote], flow: list[Node | Lane], indent: str, previous: int
) -> Iterator[str]:
    for item in flow:
        lines = _branch(plan, remarks, item, indent + _INDENT * (len(flow) > 1), previous)
        if len(flow) > 1:
            yield f"{indent}- {next(lines).lstrip()}"
        yield from lines


def _branch(
    plan: Plan, remarks: dict[int, StepNote], item: Node | Lane, indent: str, previous: int
) -> Iterator[str]:
    if isinstance(item, Node):
        if item.step != previous:  # One step may have become several nodes.
            yield from _remarked(plan.label(item.step), indent, remarks.get(item.step))
        yield from _flow(plan, remarks, item.then, indent, item.step)
    elif item.shuffle is None:
        output = plan.outputs[item.side]
        name = f" {output.name!r}" if output.name else ""
        yield f"{indent}write {'the JSON report' if output.report else 'the output'}{name}"
    else:
        shuffle = plan.shuffles[item.shuffle]
        stage = plan.reader(item.shuffle)
        early = shuffle.kind in ("fold", "distinct") or shuffle.limit is not None
        side = f", side {item.side + 1}" if len(shuffle.values) > 1 else ""
        yield f"{indent}{'combine, then ' if early else ''}shuffle to stage {stage + 1}{side}"


def _work(shuffle: Shuffle) -> str:
    if shuffle.kind == "sort":
        work = "keep input order" if shuffle.whole else "sort by key"
        work += " descending" if shuffle.descending else ""
        return work if shuffle.limit is None else f"{work} and take {shuffle.limit:,}"
    if shuffle.kind == "fold":
        return "merge the partial results" + ("" if shuffle.whole else " by key")
    return {"distinct": "drop duplicates", "group": "group by key", "join": "join by key"}[
        shuffle.kind
    ]
