"""Runs tasks in the calling process: all of a small job's, or those that a child is sent."""

from __future__ import annotations

from collections.abc import Generator, Iterable, Iterator
from typing import IO, Any

from exprser.errors import CaptureError, ExprserError

from ..formats.batch import Batch
from ..job.settings import Handling, Settings
from ..shuffle.merge import merged
from ..shuffle.pairs import KeysValues, compacted, concatenated
from ..shuffle.reduce import ordered
from ..shuffle.runs import Block, Run, Share, write_blocks
from ..shuffle.scratch import Scratch
from ..shuffle.weights import weigh_all
from .broadcast import run_joined
from .events import Pairs
from .inputs import read_task
from .program import Program
from .schedule import Broadcast, Compaction, Done, TaskEvent
from .summary import Tally
from .task import Event, run_task


class Inline:
    """An executor. A task is a `Share`, a `Compaction`, a `Broadcast`, input or batches."""

    workers = 1

    def __init__(self, program: Program, scratch: Scratch, handling: Handling) -> None:
        self.handling = handling
        self.tally = Tally()
        self.scratch = scratch
        self.program = program

    def run(self, stage: int, tasks: Iterable[Any], first: int = 0) -> Generator[TaskEvent]:
        source: Any = self.program.plan.stages[stage].source
        for ordinal, task in enumerate(tasks, first):
            if isinstance(task, Compaction):
                yield Done([self._compact(source, task.runs)])
                continue
            runs = []
            for event in self._events(stage, task, ordinal):
                if isinstance(event, Pairs):
                    lane: Any = event.lane
                    blocks = self._store(lane.shuffle, (event.keys, event.values), event.weight)
                    runs.append(Run(lane.number, lane.side, blocks))
                else:
                    yield event
                del event  # Or it would be held while the next is made.
            yield Done(runs, getattr(task, "size", 0))

    def release(self, shuffle: int) -> None:
        self.scratch.release(shuffle)

    def _events(self, stage: int, task: Any, ordinal: int) -> Iterator[Event]:
        program, tally, handling = self.program, self.tally, self.handling
        if not isinstance(task, Broadcast):
            batches = self._batches(stage, task)
            return run_task(program, stage, batches, tally, handling, ordinal, scheduled=True)
        join: Any = program.plan.stages[stage].lanes[0].shuffle
        blocks = [block for run in task.runs for block in run.blocks]
        small = concatenated([self.scratch.get(join, x.offset, x.size) for x in blocks])
        batches = self._batches(stage, task.task)
        return run_joined(program, stage, batches, small, tally, handling, ordinal)

    def _batches(self, stage: int, task: Any) -> Iterator[Batch]:
        source: Any = self.program.plan.stages[stage].source
        if isinstance(task, Share):
            return self.program.reduce(source, self._windows(source, task), self.tally)
        if isinstance(task, Iterator):
            return task
        return read_task(self.program.input_format(stage, self.handling), task)

    def _windows(self, number: int, share: Share) -> Any:
        shuffle = self.program.plan.shuffles[number]
        return merged(self.scratch, number, shuffle, share, self.handling.merging // 8)

    def _compact(self, number: int, runs: list[Run]) -> Run:
        shuffle, blocks = self.program.plan.shuffles[number], []
        for pairs in ordered(shuffle, self._windows(number, Share(runs)), runs[0].side):
            keys, values = map(compacted, pairs)
            blocks += self._store(number, (keys, values), weigh_all(keys) + weigh_all(values))
        return runs[0]._replace(blocks=blocks)

    def _store(self, number: int, columns: KeysValues, weight: int) -> list[Block]:
        plan = self.program.plan
        shuffle = plan.shuffles[number]
        fewest = 2 * (self.handling.shares or 1) - 1
        try:
            return write_blocks(
                self.scratch, number, shuffle, columns, weight, self.handling.merging, fewest
            )
        except CaptureError as error:
            raise cannot_shuffle(plan.label(shuffle.step), error) from None


def cannot_shuffle(step: str, error: CaptureError) -> ExprserError:
    """The error for a pair that has no encoding."""
    return ExprserError(error.code, f"{step} cannot shuffle a record: {error.message}", error.hint)


class SpillFiles:
    """A nameless temporary file for each shuffle, made when it is first needed."""

    def __init__(self) -> None:
        self._files: dict[int, IO[bytes]] = {}

    def __call__(self, shuffle: int) -> int:
        if shuffle not in self._files:
            from tempfile import TemporaryFile

            self._files[shuffle] = TemporaryFile(buffering=0)  # noqa: SIM115
        return self._files[shuffle].fileno()

    def release(self, shuffle: int) -> None:
        if file := self._files.pop(shuffle, None):
            file.close()

    def close(self) -> None:
        for shuffle in list(self._files):
            self.release(shuffle)


def in_process(
    program: Program, settings: Settings, files: SpillFiles | int, builtin: bool = True
) -> Inline:
    """An executor that spills to `files`, or to one descriptor that it has to itself."""
    room, builtin = settings.share(1) // 4, builtin and not program.plan.calls_hosts
    if isinstance(files, int):
        scratch = Scratch(lambda _: files, room, builtin)
    else:
        scratch = Scratch(files, room, builtin, files.release)
    return Inline(program, scratch, settings.handling(1))
