"""The far end of a task: what a stage gives is gathered here, by lane, and leaves as events.

Records for an output leave at once. Pairs for a shuffle wait in a buffer, which combines them if
it can, until the task ends or the buffers outgrow their memory.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..failures import Refused
from ..job.settings import Handling
from ..plan.stages import Lane, Stage
from ..sandbox.deadline import tick
from ..shuffle.buffers import Buffer, Counts, Distinct, Folded, Grouping
from ..shuffle.pairs import Columns
from .events import Pairs, Records
from .program import Program
from .summary import Tally


class LaneRefused(Exception):
    """The stage's lane at position `lane` has refused a pair."""

    def __init__(self, lane: int, refused: Refused) -> None:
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
        self._buffers = list(map(self._buffer, stage.lanes, counting))
        self._ready: list[Records] = []
        self.taken = [0] * len(stage.lanes)
        """How many items each lane has been given."""

    def add(self, items: list[Columns]) -> None:
        """Gives each lane its items or, if one refuses and records are being skipped, none."""
        lanes = [(at, buffer) for at, buffer in enumerate(self._buffers) if buffer and items[at][0]]
        undo, at = [], 0
        try:
            prepared = {}
            for at, buffer in lanes:
                prepared[at] = buffer.prepare(items[at][0])
            # Only a fold can fail from here on, and only a fold can be undone, so folds go first.
            for at, buffer in sorted(lanes, key=lambda lane: not isinstance(lane[1], Folded)):
                if self._handling.skip and isinstance(buffer, Folded):
                    undo.append(buffer.checkpoint(prepared[at]))
                buffer.add(prepared[at], items[at][1])
        except Refused as refused:
            for action in undo:
                action()
            raise LaneRefused(at, refused) from None
        for at, (lane, (records, _)) in enumerate(zip(self._lanes, items, strict=True)):
            self.taken[at] += len(records)
            if lane.shuffle is None and records:
                self._tally.counts[f"out {lane.side}"] += len(records)
                self._ready.append(Records(lane.side, records))
            elif lane.shuffle is not None and self._plan.shuffles[lane.shuffle].kind == "join":
                self._tally.note_keys(lane, records)

    def due(self) -> Iterator[Records | Pairs]:
        """Outputs' records, the buffers that gain nothing by waiting, and any that do not fit."""
        ready, self._ready = self._ready, []
        yield from ready
        lanes = [(lane, b) for lane, b in zip(self._lanes, self._buffers, strict=True) if b]
        for lane, buffer in lanes:
            if self._handling.run and buffer.is_due(self._handling.run):
                yield from self._drain(lane, buffer)
        while sum(buffer.weight for _, buffer in lanes) > self._handling.buffer:
            yield from self._drain(*max(lanes, key=lambda lane: lane[1].weight))

    def finish(self) -> Iterator[Pairs]:
        """What is left in the buffers."""
        for lane, buffer, taken in zip(self._lanes, self._buffers, self.taken, strict=True):
            self._tally.counts[f"lane {lane.number}"] += taken
            if buffer:
                yield from self._drain(lane, buffer)

    def _buffer(self, lane: Lane, counting: bool) -> Buffer | None:
        if lane.shuffle is None:
            return None
        shuffle = self._plan.shuffles[lane.shuffle]
        if not self._plan.combined:
            return Buffer(shuffle)
        if counting:
            return Counts(shuffle)
        if fold := self._program.fold_loop(lane.shuffle, merging=False):
            return Folded(shuffle, fold)
        if shuffle.kind == "distinct":
            return Distinct(shuffle)
        return Grouping(shuffle) if shuffle.limit is None else Buffer(shuffle)

    def _drain(self, lane: Lane, buffer: Buffer) -> Iterator[Pairs]:
        tick()
        weight = buffer.weight
        keys, values = buffer.drain(self._handling.ordered)
        if keys:
            yield Pairs(lane, keys, values, weight)
