"""One task: batches of records in, through a stage's loop, and out of its lanes.

This is all that an engine runs on the map side, and it touches no file. A record has either its
whole effect or none: its appends are cut back if a step fails, and folds are undone if one does.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import length_hint
from typing import Any, TypeAlias

from ..codegen.rows import StageLoop
from ..failures import Failure, RecordError, Refused, ValuesOf
from ..formats.batch import Bad, Batch
from ..job.settings import Handling
from ..plan.stages import Lane, Source
from ..sandbox.deadline import tick
from ..shuffle.buffers import Buffer, Counts, Distinct, Folded, Grouping
from ..shuffle.pairs import Columns
from .events import Pairs, Records, Rejected
from .program import Program
from .summary import Tally

Event: TypeAlias = Records | Pairs | Rejected

_CAP = 2048
"""Items that the loop may append before they are passed on: few, so that they are still cached."""
_JOINED, _LARGEST_JOINED = 64, 1 << 20
"""How many lines are made one record, in a batch of up to how many characters."""
_AFTER_FAILURE = 64
"""Records to fold at a time once one has been refused, so that little is undone for the next."""


def run_task(
    program: Program,
    stage: int,
    batches: Iterable[Batch],
    tally: Tally,
    handling: Handling,
    ordinal: int = 0,
) -> Iterator[Event]:
    """Runs stage `stage` over `batches`, as that stage's task number `ordinal`."""
    return _Task(program, stage, tally, handling, ordinal).run(iter(batches))


class _Failed(Exception):
    """The stage's lane at position `lane` has refused a pair."""

    def __init__(self, lane: int, refused: Refused) -> None:
        self.lane = lane
        self.refused = refused


class _Task:
    def __init__(
        self, program: Program, stage: int, tally: Tally, handling: Handling, ordinal: int
    ) -> None:
        self._program, self._plan, self._position = program, program.plan, stage
        self._stage = program.plan.stages[stage]
        self._tally, self._handling = tally, handling
        self._loop = program.stage_loop(stage, handling.skip, direct=True)
        self._states = [make(stage, ordinal) for make in self._loop.states]
        self._buffers = list(map(self._buffer, self._stage.lanes, self._loop.counting))
        self._quota = self._plan.quota(self._stage)
        self._taken = [0] * len(self._buffers)
        self._ready: list[Event] = []
        self._joins = False

    def run(self, batches: Iterator[Batch]) -> Iterator[Event]:
        while self._wanted() and (batch := next(batches, None)):
            tick()
            self._tally.notes.update(dict.fromkeys(batch.notes))
            yield from self._feed(batch)
        for lane, buffer, taken in zip(self._stage.lanes, self._buffers, self._taken, strict=True):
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

    def _wanted(self) -> int:
        """How many more items the loop may append in one go; 0 once `take` has all it needs."""
        return _CAP if self._quota is None else max(0, min(_CAP, self._quota - min(self._taken)))

    def _feed(self, batch: Batch) -> Iterator[Event]:
        records, skip = batch.records, self._handling.skip
        if batch.bad and not skip:
            records = records[: batch.bad[0].index]
        unread = iter(records)
        self._joins = self._loop.joins and sum(map(len, records)) < _LARGEST_JOINED
        failures: list[tuple[int, Failure | Bad]] = []
        while length_hint(unread) and self._wanted() and (skip or not failures):
            if self._loop.direct:
                unread = self._fold_directly(records, unread, failures)
            else:
                self._pass(records, unread, failures)
            yield from self._ready
            self._ready.clear()
            yield from self._spill()
        done = len(records) - length_hint(unread)
        unreadable = [bad for bad in batch.bad if bad.index < done or self._wanted()]
        if isinstance(self._stage.source, Source):
            self._tally.counts["in"] += done + len(unreadable)
        failures[:0] = [(bad.index, bad) for bad in unreadable]
        failures.sort(key=lambda failure: failure[0])
        for index, failure in failures:
            if not skip or (isinstance(failure, Failure) and not failure.can_skip):
                raise self._rejected(batch, index, failure).error
            if self._handling.report:
                yield self._rejected(batch, index, failure)
        self._tally.counts["rejected"] += len(failures)

    def _fold_directly(
        self, records: list[Any], unread: Iterator[Any], failures: list[tuple[int, Any]]
    ) -> Iterator[Any]:
        """Gives the records that are left. A record's one effect comes last, so none is undone."""
        buffer, skip, stopped = self._buffers[0], self._handling.skip, None
        assert isinstance(buffer, Folded)
        buffer.given += length_hint(unread)
        while length_hint(unread) and not stopped:
            try:
                stopped = self._loop.run(unread, _CAP, buffer.table, None)
            except Exception as error:
                if not (self._blame(error, records, unread, failures).can_skip and skip):
                    unread = iter(())  # The job ends here.
        buffer.reweigh()
        if stopped or buffer.is_growing():
            self._loop = self._program.stage_loop(self._position, marks=self._handling.skip)
        return iter(records[-length_hint(unread) - 1 :]) if stopped else unread

    def _blame(
        self, error: Exception, records: list[Any], unread: Iterator[Any], failures: list[Any]
    ) -> Failure:
        """Adds the failure of the record that was read last."""
        failure = self._loop.blame(error)
        error.__traceback__ = None  # Its frames hold the batch.
        failures.append((len(records) - length_hint(unread) - 1, failure))
        return failure

    def _pass(
        self, records: list[Any], unread: Iterator[Any], failures: list[tuple[int, Any]]
    ) -> None:
        """Runs the loop until the records end or its lists are full, and empties the lists."""
        loop, skip = self._loop, self._handling.skip
        start = len(records) - length_hint(unread)
        joined = self._run_joined(records, unread) if self._joins else None
        columns, marks, arguments = self._lists(loop)
        columns = joined or columns
        while not joined:
            try:
                loop.run(unread, self._wanted(), *arguments)
                break
            except Exception as error:
                failure = self._blame(error, records, unread, failures)
            for (keys, values), mark in zip(columns, marks, strict=False):
                del keys[mark[-1] :], values[mark[-1] :]
            if skip and failure.can_skip:
                continue
            if loop.fans_out and not marks:
                return
            for _ in unread:  # The job ends here, once the records before this one are out.
                pass
            break
        if skip:
            self._add_skipping(columns, marks, start, failures)
            return
        try:
            self._add(columns)
        except _Failed as failed:
            stop = failures[-1][0] if failures else len(records) - length_hint(unread)
            marks = marks or self._marks_of(records[start:stop])
            index, failure = self._culprit(failed, marks, 0)
            failures.append((start + index, failure))

    def _run_joined(self, lines: list[str], unread: Iterator[str]) -> list[Columns] | None:
        """Runs the loop on lines joined in groups. None if they must be run one by one."""
        first = len(lines) - length_hint(unread)
        starts = iter(range(first, len(lines), _JOINED))
        groups = ("\n".join(lines[start : start + _JOINED]) for start in starts)
        columns, _, arguments = self._lists(self._loop)
        try:
            self._loop.run(groups, _CAP, *arguments)
        except Exception:
            return None
        next(islice(unread, next(starts, len(lines)) - first - 1, None))
        return columns

    def _lists(self, loop: StageLoop) -> tuple[list[Columns], list[list[int]], list[Any]]:
        columns: list[Columns] = [([], []) for _ in self._buffers]
        marks: list[list[int]] = [[] for _ in columns if loop.marks]
        return columns, marks, [*(x for pair in columns for x in pair), *marks, *self._states]

    def _marks_of(self, records: list[Any]) -> list[list[int]]:
        loop = self._program.stage_loop(self._position, marks=True)
        _, marks, arguments = self._lists(loop)
        loop.run(records, 1 << 62, *arguments)
        return marks

    def _culprit(self, failed: _Failed, marks: list[list[int]], start: int) -> tuple[int, Failure]:
        """Which record gave the pair that was refused, when records from `start` were added."""
        refused, mark = failed.refused, marks[failed.lane]
        failure = Failure(self._stage.lanes[failed.lane].step, refused.value, refused.cause)
        return bisect_right(mark, mark[start] + refused.position) - 1, failure

    def _add_skipping(
        self,
        columns: list[Columns],
        marks: list[list[int]],
        first: int,
        failures: list[tuple[int, Any]],
    ) -> None:
        """Adds every record that no lane refuses, a stretch at a time."""
        start = 0
        count = size = len(marks[0])
        for (keys, _), mark in zip(columns, marks, strict=True):
            mark.append(len(keys))
        while start < count:
            stop = min(start + size, count)
            spans = [slice(mark[start], mark[stop]) for mark in marks]
            try:
                self._add([(k[span], v[span]) for (k, v), span in zip(columns, spans, strict=True)])
                start, size = stop, max(2 * size, _AFTER_FAILURE)
            except _Failed as failed:
                index, failure = self._culprit(failed, marks, start)
                size = index - start
                if not size:
                    failures.append((first + index, failure))
                    start, size = start + 1, _AFTER_FAILURE

    def _add(self, columns: list[Columns]) -> None:
        """Gives each lane its share or, if one refuses and records are being skipped, none."""
        lanes = [(at, buffer) for at, buffer in enumerate(self._buffers) if buffer]
        lanes = [(at, buffer) for at, buffer in lanes if columns[at][0]]
        undo, at = [], 0
        try:
            prepared = {}
            for at, buffer in lanes:
                prepared[at] = buffer.prepare(columns[at][0])
            for at, buffer in sorted(lanes, key=lambda lane: not isinstance(lane[1], Folded)):
                if self._handling.skip and isinstance(buffer, Folded):
                    undo.append(buffer.checkpoint(prepared[at]))
                buffer.add(prepared[at], columns[at][1])
        except Refused as refused:
            for action in undo:
                action()
            raise _Failed(at, refused) from None
        for at, (lane, (records, _)) in enumerate(zip(self._stage.lanes, columns, strict=True)):
            self._taken[at] += len(records)
            if lane.shuffle is None and records:
                self._tally.counts[f"out {lane.side}"] += len(records)
                self._ready.append(Records(lane.side, records))
            elif lane.shuffle is not None and self._plan.shuffles[lane.shuffle].kind == "join":
                self._tally.note_keys(lane, records)

    def _spill(self) -> Iterator[Pairs]:
        """Drains the lanes that gain nothing by waiting, then the heaviest until the rest fit."""
        lanes = [(lane, b) for lane, b in zip(self._stage.lanes, self._buffers, strict=True) if b]
        for lane, buffer in lanes:
            if self._handling.run and buffer.is_due(self._handling.run):
                yield from self._drain(lane, buffer)
        while sum(buffer.weight for _, buffer in lanes) > self._handling.buffer:
            yield from self._drain(*max(lanes, key=lambda lane: lane[1].weight))

    def _drain(self, lane: Lane, buffer: Buffer) -> Iterator[Pairs]:
        tick()
        weight = buffer.weight
        keys, values = buffer.drain(self._handling.ordered)
        if keys:
            yield Pairs(lane, keys, values, weight)

    def _rejected(self, batch: Batch, index: int, failure: Failure | Bad) -> Rejected:
        if isinstance(failure, Failure):
            label, source = self._plan.label(failure.step), self._stage.source
            hidden = isinstance(source, int) and self._plan.hides_values(
                self._plan.shuffles[source]
            )
            if hidden and failure.step == self._stage.flow[0].step:
                failure = failure._replace(value=ValuesOf(batch.records[index][0]))
            return Rejected(failure.error(label, batch.locate(index)), label)
        error, label = failure.error(), self._plan.label(self._stage.step)
        message = f"{label} cannot read a record: {error.message}"
        return Rejected(RecordError(error.code, message, error.hint, error.span), label)
