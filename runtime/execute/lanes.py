"""The far end of a task: what a stage gives is gathered here, by lane, and leaves as events.

Records for an output leave at once. Pairs for a shuffle wait in a buffer, which combines them if
it can, until the task ends or the buffers outgrow their memory.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ..failures import Refused
from ..job.settings import Handling
from ..plan.stages import Lane, Stage
from ..sandbox.deadline import tick
from ..shuffle.buffers import Buffer, Grouping, Undo, Unsorted
from ..shuffle.pairs import KeysValues, key_examples
from ..shuffle.runs import index_rank
from ..shuffle.tables import Counts, Distinct, Folded, SteadyFolded
from ..shuffle.weights import weigh
from .events import Pairs, Records
from .program import Program
from .summary import Tally

_STEADY_CAPACITY = 16 << 20
"""Bytes that a task's inexact folds share. It is fixed, since spills decide how floats round."""
_SAMPLED = 8192
"""One in this many of a steady shuffle's keys is sampled, to cut the shuffle into shares by."""


class LaneRefused(Exception):
    """The stage's lane at position `lane` has refused a pair.

    The lanes at `fed` were given their items first, up to that pair, and may have kept them.
    """

    def __init__(self, lane: int, refused: Refused, fed: list[int]) -> None:
        self.fed = fed
        self.lane = lane
        self.refused = refused


class Lanes:
    def __init__(
        self,
        program: Program,
        stage: Stage,
        counting: Sequence[bool],
        tally: Tally,
        handling: Handling,
    ) -> None:
        self._program, self._plan, self._lanes = program, program.plan, stage.lanes
        self._tally, self._handling = tally, handling
        self.buffers = list(map(self._buffer, stage.lanes, counting))
        self.has_refused = False
        """A lane has refused a pair that was not to be skipped, so the buffers are not whole."""
        self._ready: list[Records] = []
        self.taken = [0] * len(stage.lanes)
        """How many items each lane has been given."""

    def add(self, items: Sequence[KeysValues]) -> None:
        """Gives each lane its items. When skipping, a refusal leaves every lane as it was."""
        lanes = [(at, buffer) for at, buffer in enumerate(self.buffers) if buffer and items[at][0]]
        undo: Undo = []
        at, prepared, fed = 0, {}, []
        try:
            for at, buffer in lanes:
                prepared[at] = buffer.prepare(items[at][0])
            # Only a fold can fail from here on, and only a fold can be undone, so folds go first.
            for at, buffer in sorted(lanes, key=lambda lane: not lane[1].can_fail):
                fed.append(at)
                buffer.add(prepared[at], items[at][1], undo if self._handling.skip else None)
        except Refused as refused:
            for action in reversed(undo):
                action()
            self.has_refused = not self._handling.skip
            raise LaneRefused(at, refused, fed) from None
        for at, (lane, (keys, values)) in enumerate(zip(self._lanes, items, strict=True)):
            if keys and lane.shuffle is None:
                self._tally.counts[f"out {lane.side}"] += len(keys)
                self._ready.append(Records(lane.side, keys))
            elif keys:
                self._note(lane, keys, values, self.taken[at])
            self.taken[at] += len(keys)

    def due(self) -> Iterator[Records | Pairs]:
        """Outputs' records, the buffers that gain nothing by waiting, and any that do not fit."""
        ready, self._ready = self._ready, []
        yield from ready
        lanes = []
        for lane, buffer in zip(self._lanes, self.buffers, strict=True):
            if buffer and buffer.cuts_own_runs:
                yield from (Pairs(lane, *run) for run in buffer.full_runs())
            elif buffer and self._handling.run and buffer.is_due(self._handling.run):
                yield from self._drain(lane, buffer)
            elif buffer:
                lanes.append((lane, buffer))
        while sum(buffer.weight for _, buffer in lanes) > self._handling.buffer:
            yield from self._drain(*max(lanes, key=lambda lane: lane[1].weight))

    def finish(self) -> Iterator[Records | Pairs]:
        """What is left in the buffers."""
        yield from self.due()
        for lane, buffer, taken in zip(self._lanes, self.buffers, self.taken, strict=True):
            self._tally.counts[f"lane {lane.number}"] += taken
            if buffer:
                yield from self._drain(lane, buffer)

    def _buffer(self, lane: Lane, counting: bool) -> Buffer | None:
        if lane.shuffle is None:
            return None
        shuffles = self._plan.shuffles
        shuffle = shuffles[lane.shuffle]
        if not self._handling.sorts:
            return Unsorted(shuffle)
        if not self._plan.combined:
            return Buffer(shuffle)
        if counting:
            return Counts(shuffle)
        if not (fold := self._program.fold_loop(lane.shuffle, merging=False)):
            if shuffle.kind == "distinct":
                return Distinct(shuffle)
            return Grouping(shuffle) if shuffle.limit is None else Buffer(shuffle)
        if shuffle.exact:
            return Folded(shuffle, fold)
        inexact = sum(x.shuffle is not None and not shuffles[x.shuffle].exact for x in self._lanes)
        return SteadyFolded(shuffle, fold, _STEADY_CAPACITY // inexact)

    def _note(self, lane: Lane, keys: Sequence[Any], values: Sequence[Any], before: int) -> None:
        """Notes key types and samples for the schedule. The lane had `before` keys already."""
        assert lane.shuffle is not None
        shuffle = self._plan.shuffles[lane.shuffle]
        if not self._handling.sorts:
            return
        if shuffle.kind == "join":
            self._tally.note_keys(lane, key_examples(keys))
        if not shuffle.steady:
            return
        for at in range(-before % _SAMPLED, len(keys), _SAMPLED):
            key = keys[at]
            weight = weigh(key) + (weigh(values[at]) if values else 0)
            self._tally.samples.append((lane.shuffle, index_rank(shuffle, key), weight))

    def _drain(self, lane: Lane, buffer: Buffer) -> Iterator[Pairs]:
        tick()
        if (run := buffer.drain(self._handling.ordered)).keys:
            yield Pairs(lane, *run)
