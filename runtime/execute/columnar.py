"""One pass over a batch that is held in a column.

Kernels run the records that they can vouch for. The row loop runs the others, and its results are
merged back in order, so the lanes get exactly what the row loop alone would have given them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import chain, pairwise, repeat
from math import inf
from operator import length_hint
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from exprser.analysis.fields import Fields

from ..codegen.columns.stage import ColumnStage, Items, Outcome
from ..codegen.columns.windows import Timeline, Times, timeline
from ..codegen.rows import StageLoop
from ..codegen.rows.clock import Clock
from ..columns import Array, Column, Dicts, Struct, from_python, merge
from ..columns.arrays import INT, mask_at, positions
from ..formats.batch import ColumnRecords
from ..plan.lowering import fields_read
from .passes import Failures, LaneItems, Marks, run_pass

_MOST_ITEMS = 1 << 18
"""The most items that the row loop may give for one batch's odd records, which are held whole."""


class Lowered(NamedTuple):
    """A batch after the kernels have run. Positions are among all of the batch's records."""

    lanes: list[Items]
    odd_positions: list[int]
    odd_records: list[Any]
    timelines: list[Timeline]
    """One for each of the stage's clocks."""


def lowered(steps: ColumnStage, records: ColumnRecords, clocks: Sequence[Clock]) -> Lowered | None:
    """None if the row loop should run the whole batch."""
    column, strays = records.column, records.strays
    outcome = steps.run(column)
    on_time = outcome and _without_late(outcome, clocks, len(column))
    if not on_time:
        return None
    (lanes, unsure, _), timelines = on_time
    rows = pa.arange(0, 0) if unsure is None else positions(unsure)
    odd = [] if unsure is None else column.take(rows).to_python()
    if strays:
        places = _other_positions(pa.array(list(strays), INT), len(records))
        lanes = [items._replace(sources=places.take(items.sources)) for items in lanes]
        timelines = [each._replace(sources=places.take(each.sources)) for each in timelines]
        rows = places.take(rows)
    records.known = strays | dict(zip(rows.to_pylist(), odd, strict=True))  # For their errors.
    odd_positions = sorted(records.known)
    return Lowered(lanes, odd_positions, [records.known[at] for at in odd_positions], timelines)


def _without_late(
    outcome: Outcome, clocks: Sequence[Clock], length: int
) -> tuple[Outcome, list[Timeline]] | None:
    """Leaves the late records to the row loop, and gives each clock's timeline for the others."""
    nothing = Times(pa.arange(0, 0), False), pa.arange(0, 0)
    while True:
        found = (timeline(clock, *outcome.times.get(id(clock.node), nothing)) for clock in clocks)
        timelines = [each for each in found if each]
        if len(timelines) < len(clocks):
            return None
        late = [each.late for each in timelines if len(each.late)]
        if not late:
            return outcome, timelines
        outcome = outcome.without(mask_at(pa.concat_arrays(late), length))


class _SkippingClock:
    """A copy of a clock for a batch's odd records. It skips over the times that kernels ran."""

    def __init__(
        self, clock: Clock, times: Timeline, odd: list[int], unread: Iterator[Any]
    ) -> None:
        self._clock, self._unread, self._latest = copy(clock), unread, times.latest
        self._clock.notes = {}
        self._before = pc.search_sorted(times.sources, pa.array(odd, INT)).to_pylist()
        """For each odd record, how many of the timeline's times come before it."""
        self.is_overtaken = False
        """An odd record's time changes how a later time is judged, so the timeline is void."""

    def __call__(self, time: Any) -> Any:
        running = len(self._before) - 1 - length_hint(self._unread)
        clock, at = self._clock, self._before[running]
        before, *following = self._latest[at : at + 2].to_pylist()
        clock.latest = max(clock.latest, before)
        try:
            return clock(time)
        finally:
            self.is_overtaken |= clock.suspect is not None or clock.latest > min([*following, inf])

    @property
    def latest(self) -> float:
        """After all the batch's records."""
        return max(self._clock.latest, int(self._latest[-1].as_py()))


def _other_positions(taken: Array, length: int) -> Array:
    return positions(pc.invert(mask_at(taken, length)))


class ColumnPass(NamedTuple):
    items: list[LaneItems]
    sources: list[Array]
    """For each lane, the position of each item's record."""
    failures: Failures

    def marks(self, count: int) -> Marks:
        """As for a `Pass`, given the number of records."""
        return [
            pc.search_sorted(lane, pa.arange(0, count + 1)).to_pylist() for lane in self.sources
        ]


def completed(
    steps: ColumnStage, batch: Lowered, loop: StageLoop, skip: bool, clocks: Sequence[Clock]
) -> ColumnPass | None:
    """Runs the odd records through `loop`, which keeps marks, and merges the results.

    Moves `clocks` on. Returns None instead if the row loop should run the whole batch: one of its
    records ends the job or upsets a clock, or they give more items than should be held at once.
    """
    unread, timed = iter(batch.odd_records), zip(clocks, batch.timelines, strict=True)
    skipping = [_SkippingClock(*each, batch.odd_positions, unread) for each in timed]
    odd = run_pass(loop, unread, _MOST_ITEMS, skipping, skip)
    if any(clock.is_overtaken for clock in skipping):
        return None
    if any(not (skip and failure.can_skip) for _, failure in odd.failures):
        return None
    if len(odd.marks[0]) <= len(batch.odd_records):  # The pass stopped at `_MOST_ITEMS`.
        return None
    failures = [(batch.odd_positions[at], failure) for at, failure in odd.failures]
    result = ColumnPass([], [], failures)
    for at, (column, sources) in enumerate(batch.lanes):
        halves = [column] if steps.stage.lanes[at].shuffle is None else column.parts  # type: ignore[attr-defined]
        halves = halves[:2] if loop.has_values[at] else halves[:1]
        if odd.items[at][0]:
            counts = (stop - start for start, stop in pairwise(odd.marks[at]))
            others = pa.array(list(chain(*map(repeat, batch.odd_positions, counts))), INT)
            halves, sources = _merged(halves, sources, odd.items[at], others)
        keys, *values = map(ColumnRecords, halves)
        result.items.append((keys, values[0] if values else []))
        result.sources.append(sources)
    for clock, moved in zip(clocks, skipping, strict=True):
        clock.latest = moved.latest
    return result


def _merged(
    halves: Sequence[Column], sources: Array, lists: LaneItems, others: Array
) -> tuple[list[Column], Array]:
    """Merges items from kernels and items from the row loop, by the positions of their records."""
    length = len(sources) + len(others)
    late = pc.add(pc.search_sorted(sources, others).view(INT), pa.arange(0, len(others)))
    early = _other_positions(late, length)
    columns = [
        merge([(early, half), (late, from_python(list(values)))], length)
        for half, values in zip(halves, lists, strict=False)
    ]
    both = pa.concat_arrays([sources, others])
    return columns, pc.scatter(both, pa.concat_arrays([early, late]))


class Stretch(NamedTuple):
    """Consecutive records of a batch whose later steps run in rows."""

    handed_over: bool
    """The kernels have run the earlier steps. If not, these are the batch's own records."""
    records: list[Any]
    positions: list[int]
    unpruned: Sequence[Any]
    """`records`, with the fields that no later step reads."""


def stretches(steps: ColumnStage, batch: Lowered) -> Iterator[Stretch]:
    """What the row loop must run, in order, for a stage that runs in columns only in part."""
    assert steps.handover
    ((column, sources),) = batch.lanes
    handed, places = _pruned(column, fields_read(steps.handover)).to_python(), sources.to_pylist()
    cuts = pc.search_sorted(sources, pa.array(batch.odd_positions, INT)).to_pylist()
    for at, (start, stop) in enumerate(pairwise([0, *cuts, len(handed)])):
        if start < stop:
            unpruned = ColumnRecords(column)[start:stop]
            yield Stretch(True, handed[start:stop], places[start:stop], unpruned)
        if odd := batch.odd_records[at : at + 1]:
            yield Stretch(False, odd, batch.odd_positions[at : at + 1], odd)


def _pruned(column: Column, read: Fields) -> Column:
    """`column` with only the fields `read`, if it is of dicts that all have the same ones."""
    names = read.always + read.sometimes
    if read.whole or column.cls is not dict:
        return column
    if isinstance(column, Struct):
        kept = {n: part for n, part in zip(column.names, column.parts, strict=True) if n in names}
        return Struct(dict, [*kept.values()], len(column), [*kept])
    if isinstance(column, Dicts):
        fields = [*map(column.field, names)]
        if all(absent is None for _, absent in fields):
            return Struct(dict, [part for part, _ in fields], len(column), names)
    return column
