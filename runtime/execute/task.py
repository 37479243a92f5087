"""One task: batches of records in, through a stage's steps, and out of the stage's lanes.

Every engine runs this, and it touches no file. A record has either its whole effect or none: what
it appended is cut back if a step fails, and folds are undone if a lane refuses one of its pairs.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from operator import length_hint
from typing import TYPE_CHECKING, Any, TypeAlias

from exprser.errors import ExprserError, Span

from ..codegen.rows import StageLoop
from ..codegen.rows.clock import Clock
from ..failures import Failure, RecordError, ValuesOf, brief
from ..formats.batch import Bad, Batch, ColumnRecords, as_list
from ..formats.columns.pacer import Pacer, paced
from ..job.settings import Handling
from ..plan.redaction import Redactor
from ..plan.stages import Node, Source
from ..sandbox.deadline import tick
from .events import Pairs, Provisional, Records, Rejected
from .lanes import LaneRefused, Lanes
from .passes import Failures, LaneItems, Marks, Pass, run_pass
from .program import Program
from .summary import Tally

if TYPE_CHECKING:
    from .columnar import ColumnPass, Stretch

Event: TypeAlias = Records | Pairs | Rejected | Provisional

_CAP = 2048
"""Items that the loop may append before the lanes get them: few, so that they are still cached."""
_AFTER_FAILURE = 64
"""Records to fold at a time once one has been refused, so that little is undone for the next."""
_KERNEL_FAILURES: tuple[type[Exception], ...] = (Exception,)
"""What makes a batch go to the row loop instead, such as a column outgrowing Arrow's limits."""


def run_task(
    program: Program,
    stage: int,
    batches: Iterable[Batch],
    tally: Tally,
    handling: Handling,
    ordinal: int = 0,
    *,
    scheduled: bool = False,
) -> Iterator[Event]:
    """Runs stage `stage` over `batches`, as that stage's task number `ordinal`.

    `scheduled` says that a `Schedule` reads the events, and so settles any `Provisional`.
    """
    task = start_task(program, stage, tally, handling, ordinal, scheduled=scheduled)
    return chain(task.read(iter(batches)), task.finish())


def start_task(
    program: Program,
    stage: int,
    tally: Tally,
    handling: Handling,
    ordinal: int,
    *,
    scheduled: bool = False,
) -> Task:
    """The task that `run_task` runs. It may be given batches to `read` several times."""
    takes = program.plan.quota(program.plan.stages[stage]) is not None
    kind = _TakingTask if takes and scheduled else _ColumnTask
    return kind(program, stage, tally, handling, ordinal)


class Task:
    """A task that runs every batch in rows."""

    def __init__(
        self, program: Program, stage: int, tally: Tally, handling: Handling, ordinal: int
    ) -> None:
        self._program, self._plan, self._position = program, program.plan, stage
        self._stage = program.plan.stages[stage]
        self._tally, self._handling = tally, handling
        self._quota = self._plan.quota(self._stage)
        self._loop = program.stage_loop(stage, marks=handling.skip or self._quota is not None)
        self._states = [make(stage, ordinal) for make in self._loop.states]
        self.clocks = [state for state in self._states if isinstance(state, Clock)]
        self.lanes = Lanes(program, self._stage, self._loop.counting, tally, handling)

    def finish(self) -> Iterator[Event]:
        yield from self.lanes.finish()

    def read(self, batches: Iterator[Batch]) -> Iterator[Event]:
        while self._wanted() and (batch := self._next(batches)):
            tick()
            self._tally.notes.update(dict.fromkeys(batch.notes))
            yield from self._feed(batch)

    def _next(self, batches: Iterator[Batch]) -> Batch | None:
        try:
            return next(batches, None)
        except ExprserError as error:
            if not error.span or not self._redactor.private:
                raise
            span = Span(self._redactor.paths(error.span.file), error.span.line)
            raise type(error)(error.code, error.message, error.hint, span) from None

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self._plan.steps)

    def _wanted(self) -> int:
        """How many more items the loop may append in one pass; 0 once `take` has all it needs."""
        if self._quota is None:
            return _CAP
        return max(0, min(_CAP, self._quota - min(self.lanes.taken)))

    def _feed(self, batch: Batch) -> Iterator[Event]:
        records = batch.records
        if fatal := next(filter(self._is_fatal, batch.bad), None):
            records = as_list(records)[: fatal.index]
        failures: Failures = []
        done = yield from self._run(records, failures)
        yield from self._account(batch, done, failures)

    def _run(self, records: Sequence[Any], failures: Failures) -> Generator[Event, None, int]:
        """Runs records, and adds to `failures`. Returns how many of the records it reached."""
        return self._run_rows(self._loop, as_list(records), failures)

    def _run_rows(
        self, loop: StageLoop, records: list[Any], failures: Failures
    ) -> Generator[Event, None, int]:
        unread = iter(records)
        while length_hint(unread) and self._wanted() and (self._handling.skip or not failures):
            failures += self._pass(loop, records, unread)
            yield from self.lanes.due()
        return len(records) - length_hint(unread)

    def _account(self, batch: Batch, done: int, failures: Failures) -> Iterator[Event]:
        """Counts the batch's first `done` records, and raises or reports those that failed."""
        unreadable = [bad for bad in batch.bad if bad.index < done or self._wanted()]
        if isinstance(self._stage.source, Source):
            self._tally.counts["in"] += done + len(unreadable)
        rejected: list[tuple[int, Failure | Bad]] = [(bad.index, bad) for bad in unreadable]
        rejected += failures
        rejected.sort(key=lambda failure: failure[0])
        yield from self._report(batch, rejected)

    def _report(self, batch: Batch, rejected: list[tuple[int, Failure | Bad]]) -> Iterator[Event]:
        for index, failure in rejected:
            if self._is_fatal(failure):
                raise self._rejected(batch, index, failure).error
            if self._handling.report:
                yield self._rejected(batch, index, failure)
        self._tally.counts["rejected"] += len(rejected)

    def _is_fatal(self, failure: Failure | Bad) -> bool:
        return not self._handling.skip or not failure.can_skip

    def _pass(self, loop: StageLoop, records: list[Any], unread: Iterator[Any]) -> Failures:
        """Runs the loop until the records end or its lists are full, and feeds the lanes."""
        start, skip = len(records) - length_hint(unread), self._handling.skip
        items, marks, failures = run_pass(loop, unread, self._wanted(), self._states, skip)
        self._note_marks(marks)
        stop = start + failures[0][0] if failures else len(records) - length_hint(unread)
        if skip:
            failures += self._add_skipping(items, marks)
        elif failures and not marks:  # The lists may hold a part of the record that failed.
            items, marks, _ = self._again_with_marks(records[start:stop])
            failures += self._add_until_refused(items, lambda: marks)
        else:
            failures += self._add_until_refused(
                items, lambda: marks or self._again_with_marks(records[start:stop]).marks
            )
        return [(start + index, failure) for index, failure in failures]

    def _note_marks(self, marks: Marks) -> None:
        """For `_TakingTask`: called with each pass's marks, before the lanes get its items."""

    def _again_with_marks(self, records: list[Any]) -> Pass:
        """Runs records again, since keeping marks would slow every pass for one that fails."""
        loop = self._program.stage_loop(self._position, marks=True)
        return run_pass(loop, iter(records))

    def _add_until_refused(
        self, items: Sequence[LaneItems], marks_of: Callable[[], Marks]
    ) -> Failures:
        """Feeds the lanes. Returns the first record that has a pair refused, if one has."""
        failures: Failures = []
        marks: Marks = []
        while True:
            try:
                self.lanes.add(items)
                return failures
            except LaneRefused as refused:
                marks = marks or marks_of()
                failures, fed = [self._culprit(refused, marks, 0)], refused.fed
            # A lane that has not been fed may yet refuse an earlier record.
            stops = [0 if at in fed else mark[failures[0][0]] for at, mark in enumerate(marks)]
            items = [(k[:stop], v[:stop]) for (k, v), stop in zip(items, stops, strict=True)]

    def _culprit(self, failed: LaneRefused, marks: Marks, start: int) -> tuple[int, Failure]:
        """Which record gave the pair that was refused, when records from `start` were added."""
        refused, mark = failed.refused, marks[failed.lane]
        refused.cause.__traceback__ = None  # Its frames hold the batch.
        failure = refused.failure(self._stage.lanes[failed.lane].step, self._plan.steps)
        return bisect_right(mark, mark[start] + refused.position) - 1, failure

    def _add_skipping(self, items: Sequence[LaneItems], marks: Marks) -> Failures:
        """Adds every record that no lane refuses, a stretch at a time. Returns the others."""
        failures: Failures = []
        start = 0
        count = size = len(marks[0]) - 1
        while start < count:
            stop = min(start + size, count)
            spans = [slice(mark[start], mark[stop]) for mark in marks]
            try:
                self.lanes.add([(k[s], v[s]) for (k, v), s in zip(items, spans, strict=True)])
                start, size = stop, max(2 * size, _AFTER_FAILURE)
            except LaneRefused as refused:
                index, failure = self._culprit(refused, marks, start)
                size = index - start
                if not size:
                    failures.append((index, failure))
                    start, size = start + 1, _AFTER_FAILURE
        return failures

    def _rejected(self, batch: Batch, index: int, failure: Failure | Bad) -> Rejected:
        redactor, stage = self._redactor, self._stage
        is_kept = not self._is_fatal(failure) and not redactor.private
        if isinstance(failure, Bad):
            error, label = failure.error(), self._plan.label(stage.step)
            span = error.span
            if span and not is_kept:
                span = redactor.source_line(span, stage.step)
            message = f"{label} cannot read a record: {error.message}"
            return Rejected(RecordError(error.code, message, error.hint, span), label)
        label, span = self._plan.label(failure.step), batch.locate(index)
        record, first = batch.records[index], stage.flow[0].step
        if isinstance(stage.source, Source):
            span = span if is_kept else redactor.source_line(span, stage.step, record)
        else:
            if self._plan.hides_values(self._plan.shuffles[stage.source]):
                record = ValuesOf(record[0])
                failure = failure._replace(value=record) if failure.step == first else failure
            span = span._replace(text=redactor.masked(brief(redactor.shown(record, first))))
        return Rejected(redactor.error(failure, label, span), label)


class _ColumnTask(Task):
    """A task that runs in columns each batch that comes in a column, if its stage can."""

    @cached_property
    def _pacer(self) -> Pacer | None:
        return self._program.pacer(self._position, self._handling)

    def read(self, batches: Iterator[Batch]) -> Iterator[Event]:
        if self._pacer and any(isinstance(step, Node) for step in self._stage.flow):
            batches = paced(batches, self._pacer)
        return super().read(batches)

    def _run(self, records: Sequence[Any], failures: Failures) -> Generator[Event, None, int]:
        # A batch that fills a quota is run again in rows, and a clock cannot be turned back.
        is_repeatable = self._quota is None or not self.clocks
        if not (self._pacer and isinstance(records, ColumnRecords) and is_repeatable):
            return (yield from super()._run(records, failures))
        from . import columnar

        steps, skip = self._program.column_stage(self._position), self._handling.skip
        loop = self._program.stage_loop(self._position, marks=True)
        found: ColumnPass | list[Stretch] | None = None
        with suppress(*_KERNEL_FAILURES):  # Nothing here has an effect, so rows can start over.
            if lowered := columnar.lowered(steps, records, () if steps.handover else self.clocks):
                odd = len(lowered.odd_positions)
                if steps.handover:
                    found = list(columnar.stretches(steps, lowered))
                else:
                    found = columnar.completed(steps, lowered, loop, skip, self.clocks)
        if found is None or (not isinstance(found, list) and self._fills_quota(found)):
            return (yield from super()._run(records, failures))
        if isinstance(self._stage.source, Source):
            self._tally.counts["in columns"] += len(records) - odd
        if isinstance(found, list):
            yield from self._finish_in_rows(found, failures)
        else:
            if self._quota is not None and skip:
                self._note_marks(found.marks(len(records)))
            failures += found.failures + self._add(found, len(records))
            yield from self.lanes.due()
        return len(records)

    def _fills_quota(self, found: ColumnPass) -> bool:
        """Whether `take` stops within this batch. The row loop then finds at which record."""
        if self._quota is None:
            return False
        lanes = zip(self.lanes.taken, found.items, strict=True)
        fewest = min(taken + len(keys) for taken, (keys, _) in lanes)
        return fewest >= self._quota

    def _add(self, found: ColumnPass, count: int) -> Failures:
        """Feeds the lanes. Returns the records of which one refused a pair."""
        if not self._handling.skip:
            return self._add_until_refused(found.items, lambda: found.marks(count))
        with suppress(LaneRefused):
            self.lanes.add(found.items)
            return []
        lists = [(as_list(keys), as_list(values)) for keys, values in found.items]
        return self._add_skipping(lists, found.marks(count))

    def _finish_in_rows(self, stretches: list[Stretch], failures: Failures) -> Iterator[Event]:
        for handed_over, records, positions, unpruned in stretches:
            loop = self._program.later_loop(self._position) if handed_over else self._loop
            failed: Failures = []
            yield from self._run_rows(loop, records, failed)
            for at, failure in failed:
                shown = unpruned[at] if failure.value is records[at] else failure.value
                failures.append((positions[at], failure._replace(value=shown)))
            if any(self._is_fatal(failure) for _, failure in failed):
                return


class _TakingTask(_ColumnTask):
    """A task whose lanes all end in `take`. It gives its failures as `Provisional`."""

    def read(self, batches: Iterator[Batch]) -> Iterator[Event]:
        self._passes: list[tuple[list[int], Marks]] = []
        """For each pass over the current batch: how many items each lane had, and the marks."""
        try:
            for event in super().read(batches):
                yield event
                if isinstance(event, Provisional) and event.fatal:
                    return
        except ExprserError as error:  # The rest of the input cannot be read.
            yield Provisional(error, "", self.lanes.taken, fatal=True)

    def _note_marks(self, marks: Marks) -> None:
        self._passes.append((self.lanes.taken.copy(), marks))

    def _report(self, batch: Batch, rejected: list[tuple[int, Failure | Bad]]) -> Iterator[Event]:
        for index, failure in rejected:
            error, step = self._rejected(batch, index, failure)
            yield Provisional(error, step, self._taken_before(index), self._is_fatal(failure))
        self._passes.clear()

    def _taken_before(self, index: int) -> Sequence[int]:
        """How many items each lane had before the batch's record `index`."""
        for taken, marks in self._passes:
            if index < (count := len(marks[0]) - 1):
                return [n + mark[index] for n, mark in zip(taken, marks, strict=True)]
            index -= count
        return tuple(self.lanes.taken)
