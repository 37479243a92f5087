"""Which joins may be done by giving their small side to every task of their large side.

Such a *broadcast* join gives its records in the large side's order and not in key order. So it is
allowed only where every later step would give the same results whatever the order.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date

from exprser.library.shapes import Shape

from .aggregates import is_commutative
from .stages import Lane, Node, Plan, Source, Stage

_PER_RECORD = (
    *("map", "filter", "flat_map", "key_by", "keys", "values"),
    *("map_values", "flat_map_values", "mapper", "share"),
)


def streamable(plan: Plan, number: int) -> list[int]:
    """The stages that could be the large side, if shuffle `number` is to be a broadcast join."""
    join = plan.shuffles[number]
    if join.kind != "join" or not join.unordered:
        return []
    keeps_unmatched = join.keeps[1:]
    lanes = [lane for stage in plan.stages for lane in stage.lanes if lane.shuffle == number]
    found = []
    for position, stage in enumerate(plan.stages):
        lane, *others = stage.lanes
        if others or lane.shuffle != number or not isinstance(stage.source, Source):
            continue
        # No one task could tell which of the small side's pairs have no partner.
        if not keeps_unmatched[1 - lane.side] and [x.side for x in lanes].count(lane.side) == 1:
            found.append(position)
    return found


def ignores_order(plan: Plan, reader: Stage) -> bool:
    """Whether the shuffle that `reader` reads is `unordered`, given the shuffles after it."""
    assert isinstance(reader.source, int)
    shuffle = plan.shuffles[reader.source]
    if not _has_one_spelling(shuffle.key):
        return False
    if shuffle.fold:
        return is_commutative(shuffle.fold.aggregate, shuffle.fold.zero, shuffle.values[0])
    if shuffle.kind == "join":
        return _only_feeds_such_shuffles(plan, reader.flow)
    return shuffle.kind == "distinct"


def _only_feeds_such_shuffles(plan: Plan, flow: Iterable[Node | Lane]) -> bool:
    return all(
        item.shuffle is not None and plan.shuffles[item.shuffle].unordered
        if isinstance(item, Lane)
        else item.op in _PER_RECORD and _only_feeds_such_shuffles(plan, item.then)
        for item in flow
    )


def _has_one_spelling(shape: Shape) -> bool:
    """Whether equal keys of this shape are indistinguishable. 1 and 1.0 are equal, but differ."""
    if shape.type is tuple and shape.parts is not None:
        return all(map(_has_one_spelling, shape.parts))
    return shape.type in (str, int, bool, bytes, date)
