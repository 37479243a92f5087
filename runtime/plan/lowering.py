"""Which of a stage's steps run in columns. It is decided from the plan alone, without Arrow."""

from __future__ import annotations

from typing import NamedTuple

from exprser import tree
from exprser.analysis.fields import Fields, combined
from exprser.analysis.lineage import read_by

from .rewrites import changes_nested
from .stages import Lane, Node, Plan, Source, Stage, nodes

_ONE_OR_NONE = ("map", "filter", "key_by", "keys", "values", "map_keys", "map_values", "share")
"""The steps that give at most one item for each that they are given."""


class Obstacle(NamedTuple):
    reason: str
    hint: str = ""
    """What to write instead."""


class Lowering(NamedTuple):
    obstacle: Obstacle | None = None
    """Why some steps run in rows; None if all run in columns."""
    handover: Node | None = None
    """The first step that runs in rows, if earlier ones run in columns."""
    blocked: Node | None = None
    """The step that the obstacle is in, unless it is in the stage as a whole."""

    @property
    def uses_columns(self) -> bool:
        return self.obstacle is None or self.handover is not None


def lowering(plan: Plan, stage: Stage) -> Lowering:
    if obstacle := _stage_obstacle(plan, stage):
        return Lowering(obstacle)
    obstacles = ((node, _node_obstacle(node)) for node in nodes(stage.flow))
    blocked, obstacle = next(((n, found) for n, found in obstacles if found), (None, None))
    if blocked is None:
        return Lowering()
    if plan.quota(stage) is not None:  # The handover could not stop at the record that fills it.
        return Lowering(obstacle, None, blocked)
    if plan.live:  # A clock must see all of a batch in columns, or all of it in rows.
        return Lowering(obstacle, None, blocked)
    if any(node.function and changes_nested(node.function) for node in nodes(stage.flow)):
        return Lowering(obstacle, None, blocked)  # Records lose their aliases in columns.
    # The row loop takes over before a record has become several items. So a record's calls and
    # draws come in the same order as if the row loop had run every step.
    flow = stage.flow
    while len(flow) == 1 and isinstance(node := flow[0], Node):
        goes_on = len(node.then) == 1 and node.op in _ONE_OR_NONE
        if node is blocked or not goes_on:
            return Lowering(obstacle, None if flow is stage.flow else node, blocked)
        flow = node.then
    return Lowering(obstacle, None, blocked)


def fields_read(node: Node | Lane) -> Fields:
    """What the steps from `node` on read of the records that `node` is given."""
    if isinstance(node, Lane) or node.op not in ("map", "flat_map", "mapper", "filter", "sample"):
        return Fields()
    if node.function and node.function.arity != 1:
        return Fields()
    own = [read_by(node.function)] if node.function else []
    return combined(*own, *map(fields_read, node.then if node.op in ("filter", "sample") else ()))


def _stage_obstacle(plan: Plan, stage: Stage) -> Obstacle | None:
    outputs = [lane.side for lane in stage.lanes if lane.shuffle is None]
    if len(set(outputs)) < len(outputs):
        hint = "give the branches their own names, with Job.outputs"
        return Obstacle("the branches of a union take turns to write one output", hint)
    kind = isinstance(stage.source, Source) and stage.source.format.kind
    if kind == "json":
        hint = "keep one value on each line, and read them with Job.jsonl()"
        return Obstacle("a JSON document is read one value after another", hint)
    if kind == "files":
        return Obstacle("each record is a whole file", "read lines, with Job.lines()")
    return None


def _node_obstacle(node: Node) -> Obstacle | None:
    if node.op == "sample":
        return Obstacle("sample draws for one record after another", "put it after the filters")
    if node.op == "zip_with_index":
        return Obstacle("zip_with_index numbers one record after another")
    if node.op == "sessions":
        return Obstacle("sessions are found for one key after another")
    if node.op in ("name", "settle"):
        return Obstacle("a JSON report keeps its members in the order of their first records")
    for part in tree.all_nodes(node.function):
        if type(part) is tree.Host:
            return Obstacle(
                f"the host function {part.name} is called once for each record, in order",
                "do the parsing and filtering in steps before the one that calls it",
            )
    return None
