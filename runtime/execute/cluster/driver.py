"""The driver's side: binds a job to files that tasks will open, and follows what groups report."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any

from exprser.errors import ExprserError

from ... import formats
from ...io.files import Files
from ...io.splits import Input
from ...io.storage import is_url
from ...job.settings import Request
from ...plan.stages import Plan, Source, Stage, sampling_step
from .. import sinks
from ..events import Chunk
from ..execution import Execution
from ..inputs import Feed
from ..manifest import manifest
from ..portable import portable
from ..schedule import Done, TaskEvent
from ..sinks import Encoding
from ..spec import TaskSpec
from ..summary import Summary, Tally
from .inputs import file_splits, is_for_tasks
from .parts import PartWriter, SharedFolder, SharedRemoteFolder
from .storage import Storage
from .task import DONE, FAILED, REJECTED, WROTE, Assignment, Group, Item, as_records


class Parts:
    """The parts of an output folder, and who wrote them."""

    def __init__(self, place: str, writer: PartWriter) -> None:
        self.place = place
        self.writer = writer
        """Takes the results of groups that could not write to `place`."""
        self.stored: list[tuple[int, int]] = []
        """The output and the number of each part that is in `place`."""


class ClusterExecutor:
    """What the executors of all clusters do alike. A subclass adds `run` and `release`."""

    def __init__(self, spec: TaskSpec, plan: Plan, builtin: bool, parts: Parts | None) -> None:
        self.handling, self.tally = spec.handling, Tally()
        self._plan, self._parts = plan, parts
        self._job = Assignment.of(spec, builtin, parts.place if parts else "")
        self._is_encoded = bool(spec.encoding_of(plan.outputs).formats)
        self._batches = 0
        self._next_parts = [0] * len(plan.outputs)
        self._unread: dict[int, ExprserError] = {}
        """By stage, why its input could not be cut any further."""

    def _described(self, stage: int, tasks: Iterable[Any], by_path: bool) -> Iterator[Any]:
        """The tasks as plain data. A failure to cut the input is kept for `_end`."""
        try:
            yield from (portable(task, by_path=by_path) for task in tasks)
        except ExprserError as error:
            self._unread[stage] = error

    def _end(self, stage: int) -> None:
        """Follows a stage's last event. As in a local run, `take` may stop short of here."""
        if stage in self._unread:
            raise self._unread.pop(stage)

    def _batch(self, stage: int) -> Group:
        """What the groups of a new batch have in common."""
        self._batches += 1
        return Group(stage, self._batches, [*self._next_parts])

    def _reserve_parts(self, stage: int, count: int) -> None:
        """Keeps part numbers for `count` groups, in the outputs that a stage writes."""
        for output in outputs_of(self._plan.stages[stage]):
            self._next_parts[output] += count

    def _events(self, group: Group, items: Iterable[Item]) -> Iterator[TaskEvent]:
        """What a group's items, other than its blocks, mean to the schedule."""
        parts = self._parts
        for label, data in items:
            if label == FAILED:
                raise data
            if label == DONE:
                self.tally.absorb(data[2])
                yield Done(*data[:2])
            elif label == REJECTED:
                yield data
            elif not parts:
                yield data if self._is_encoded else as_records(data)
            elif label == WROTE:
                parts.stored += [(at, group.parts[at] + group.position) for at in data[0]]
                parts.writer.guarded += data[1]
            else:
                parts.writer.add(data, group.parts[data.output] + group.position)
                self.tally.notes[_NOT_SHARED] = None
        if parts:
            parts.writer.finish()


_NOT_SHARED = "tasks could not write to the output folder, so results came through this machine"


def outputs_of(stage: Stage) -> set[int]:
    return {lane.side for lane in stage.lanes if lane.shuffle is None}


def grouped(batch: Group, tasks: Sequence[Any], count: int) -> list[Group]:
    """`tasks` in `count` groups of about equal length, or in fewer if there are fewer tasks."""
    count = min(count, len(tasks))
    bounds = pairwise(len(tasks) * at // count for at in range(count + 1)) if count else ()
    return [
        batch._replace(position=at, first=first, tasks=tasks[first:stop])
        for at, (first, stop) in enumerate(bounds)
    ]


class ClusterExecution(Execution):
    """One run on a cluster. A subclass sets the attributes below before it calls `__init__`."""

    on_this_machine = False
    storage = Storage()
    shared_disk = True
    """Tasks can open the driver's plain paths."""
    split_size: int | None = None
    """The bytes of input for one task, where the user has chosen."""
    usual_split_size = 32 << 20
    reducers: int | None = None
    """How many groups read each shuffle. None leaves that to the shuffle's size."""

    def __init__(self, request: Request, plan: Plan, others: Iterable[str] = ()) -> None:
        """`others` names the inputs that the subclass reads in its own way."""
        files = {name: x for name, x in request.sources.items() if isinstance(x, Files)}
        rest = {n: x for n, x in request.sources.items() if n not in {*files, *others}}
        super().__init__(request._replace(sources=rest), plan, eager=False)
        self._request = request
        self._parts: Parts | None = None
        for position, stage in enumerate(plan.stages):
            if isinstance(stage.source, Source) and stage.source.name in files:
                found = self._feed(stage, stage.source.format, files[stage.source.name])
                self._feeds[position] = found
        self.paths = [path for _, found in sorted(self._feeds.items()) for path in found.paths]

    def write(self, target: Any) -> Summary:
        if not sinks.is_folder(target) or not self._tasks_write():
            return super().write(target)
        plan, settings = self.plan, self.settings
        wanted = sinks.formats_of(plan.outputs, settings)
        with (
            self._folder(os.fspath(target).removeprefix("file://")) as folder,
            PartWriter(folder, plan.outputs, wanted, settings.compression) as writer,
            self._rejects(streamed=False) as rejects,
        ):
            folder.prepare(output.name for output in plan.outputs)
            parts = self._parts = Parts(folder.place, writer)
            with closing(self._results(Encoding(wanted), rejects)) as results:
                for _ in results:
                    raise AssertionError("results go to parts")
            self._pad(writer, [*parts.stored, *writer.files], self.reducers if plan.shuffles else 1)
            summary = self._schedule.summary()
            stored = [(plan.outputs[at].name, writer.name(at, n)) for at, n in parts.stored]
            folder.publish(stored, manifest(self._request, self.paths, summary))
        return sinks.with_notes(summary, self._input_notes() + sinks.guard_notes(writer.guarded))

    def task_spec(self, encoding: Encoding) -> TaskSpec:
        one_core = self._request._replace(settings=self.settings._replace(workers=1), trusted=False)
        return TaskSpec.of(one_core, self.plan, encoding)._replace(shares=self.reducers)

    def _tasks_write(self) -> bool:
        """`reducers` promises a number of files, which only the groups of one shuffle can keep."""
        writers = [(at, stage) for stage in self.plan.stages for at in outputs_of(stage)]
        after_shuffles = all(isinstance(stage.source, int) for _, stage in writers)
        return not self.settings.reducers or (
            after_shuffles and len(writers) == len(self.plan.outputs)
        )

    def _folder(self, path: str) -> SharedFolder:
        overwrite, rejects = self.settings.overwrite, self.settings.rejects
        if is_url(path):
            return SharedRemoteFolder(path, overwrite=overwrite, inputs=self.paths)
        return SharedFolder(path, overwrite=overwrite, inputs=self.paths, rejects=rejects)

    def _pad(self, writer: PartWriter, written: Iterable[Any], count: int | None) -> None:
        """Adds empty parts, until each output has `count` parts, or at least one."""
        taken = set(written)
        for at in range(len(self.plan.outputs)):
            missing = (count or 1) - sum(output == at for output, _ in taken)
            free = [number for number in range(count or 1) if (at, number) not in taken]
            for number in free[: max(missing, 0)]:
                writer.add(Chunk(at, 0, b""), number)
                writer.finish()

    def _feed(self, stage: Stage, fmt: formats.InputFormat, source: Files) -> Feed:
        listing, numbered = self.storage.listing(source), self.settings.rejects is not None
        files = listing.files
        size = sum(file.size or 0 for file in files) or None
        tasks: Iterable[Any]
        # What `sample` draws depends on the cuts, so it needs the local engine's.
        samples = sampling_step(stage) is not None
        if not samples and is_for_tasks(fmt, files, self.shared_disk):
            step = self.split_size or self.usual_split_size
            tasks = file_splits(fmt, files, self.storage, step, numbered)
        else:
            parts = None if self.plan.is_steady(stage) else 2 * self.settings.worker_count()
            asked = None if samples else self.split_size
            tasks = Input(fmt, listing, numbered=numbered, split_size=asked, parts=parts).splits()
        return Feed(tasks, size=size, paths=[file.path for file in files], notes=listing.notes)
