"""What runs on a node: a group of consecutive tasks, given as plain data with the blocks they read.

A group gives the same `(label, data)` items on every attempt.

    (number, checksum), bytes    a block for a later shuffle
    RESULT, event                results, unless the group writes them to parts
    REJECTED, event              a skipped record
    DONE, (runs, size, tally)    a task's last item
    WROTE, (outputs, guarded)    the group has stored its parts of these outputs
    FAILED, error                why there are no more

A job's own error would only be repeated by another attempt, so it is an item. An error that may
be this node's fault is raised, and the cluster tries again elsewhere.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import lru_cache
from itertools import count
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import Any, NamedTuple
from zlib import crc32

from exprser.errors import ExprserError

from ...formats.batch import as_list
from ...io.listing import Listing
from ...io.storage import file_errors
from ...shuffle.runs import Block, Run, Share
from ...shuffle.scratch import Scratch, dump, load
from ..children import children_for
from ..events import Chunk, Provisional, Records, Rejected
from ..inline import Inline
from ..parallel import ENTRY, Parallel
from ..program import Program
from ..schedule import Broadcast, Compaction, Done
from ..spec import TaskSpec
from ..summary import Tally
from .inputs import FileSplit, opened
from .nodes import NODE_FAULTS, check_version, own_version
from .parts import PartWriter, SharedFolder
from .storage import Storage

RESULT, REJECTED, DONE, WROTE, FAILED = "result", "rejected", "done", "wrote", "failed"
GROUP = "group"

Item = tuple[Any, Any]


class Assignment(NamedTuple):
    """What all the tasks of a run share."""

    version: str
    payload: Any
    """Bytes, or Spark's broadcast of them."""
    spec: bytes
    """The rest of a packed `TaskSpec`."""
    builtin: bool
    """As in `Scratch`."""
    place: str = ""
    """The folder that groups write their parts to, if they do."""

    @classmethod
    def of(cls, spec: TaskSpec, builtin: bool, place: str = "") -> Assignment:
        payload, rest = spec.pack()
        return cls(own_version(), payload, rest, builtin, place)


class Group(NamedTuple):
    """Consecutive tasks of one stage, which one process runs."""

    stage: int
    batch: int
    """Which of the run's sets of groups it is in. With `position`, this names its blocks."""
    parts: Sequence[int]
    """For each output, the number of the part that the batch's first group writes."""
    position: int = 0
    first: int = 0
    """The ordinal of its first task."""
    tasks: Sequence[Any] = ()

    def alone(self, position: int, task: Any) -> Group:
        """The group at `position` of a batch in which each has one task."""
        return self._replace(position=position, first=position, tasks=[task])


@lru_cache(maxsize=8)
def _loaded(payload: bytes, rest: bytes) -> tuple[TaskSpec, Program]:
    """A process validates and compiles a job once, whatever number of tasks it runs."""
    spec = TaskSpec.unpack(payload, rest)
    return spec, spec.program()


def run(job: Assignment, given: Iterable[Item], storage: Storage | None = None) -> Iterator[Item]:
    """Runs each `(GROUP, group)` of `given` on the blocks there, and gives the groups' items."""
    for _, item in run_groups(job, given, storage or Storage()):
        yield item


def run_groups(
    job: Assignment, given: Iterable[Item], storage: Storage, last_attempt: bool = False
) -> Iterator[tuple[Group, Item]]:
    """As `run`, with each item's group. On a `last_attempt`, any error is an item."""
    check_version(job.version)
    with file_errors(gettempdir()), TemporaryFile("a+b") as file:
        groups, places = [], {}
        for label, data in given:
            if label == GROUP:
                groups.append(data)
            else:
                places[label] = file.tell(), file.write(data)
        file.flush()
        with closing(_Runner(job, storage, file.fileno(), places)) as runner:
            for group in groups:
                try:
                    yield from ((group, item) for item in runner.run(group))
                except ExprserError as error:
                    if error.code in NODE_FAULTS and not last_attempt:
                        raise
                    yield group, (FAILED, error)


class _Runner:
    def __init__(
        self, job: Assignment, storage: Storage, fd: int, places: dict[Any, tuple[int, int]]
    ) -> None:
        """`places` has, by its label, each block's position and size in the file `fd`."""
        self._job, self._storage, self._fd, self._places = job, storage, fd, places
        self._child: _Confined | None = None
        self._listing = Listing()

    def run(self, group: Group) -> Iterator[Item]:
        job = self._job
        spec, program = _loaded(getattr(job.payload, "value", job.payload), job.spec)
        items = self._items(group, spec, program)
        if job.place and self._storage.can_write(job.place):
            return self._stored(group, spec, program, items)
        return items

    def close(self) -> None:
        if self._child:
            self._child.close()

    def _items(self, group: Group, spec: TaskSpec, program: Program) -> Iterator[Item]:
        plan, fd = program.plan, self._fd
        encoding = spec.encoding_of(plan.outputs)
        builtin = self._job.builtin and not plan.calls_hosts
        executor: Inline | _Confined
        if spec.settings.isolate or spec.settings.timeout:
            if not self._child:
                self._child = _Confined(spec, plan, children_for(spec, ENTRY, plan.calls_hosts))
                self._child.descriptor = fd
            executor = self._child
        else:
            executor = Inline(program, Scratch(lambda _: fd, 0, builtin), spec.handling)
        # A block's number starts with its batch and its group, so that no two blocks share one.
        numbers = count((group.batch << 24 | group.position) << 32)
        source = plan.stages[group.stage].source
        tasks = (ready for task in group.tasks for ready in self._ready(source, task))
        for event in executor.run(group.stage, tasks, group.first):
            if isinstance(event, Done):
                runs = yield from _exported(event.runs, fd, numbers)
                executor.tally.notes |= dict.fromkeys(self._listing.notes())
                yield DONE, (runs, event.size, executor.tally.data())
                executor.tally = Tally()
            elif isinstance(event, Rejected | Provisional):
                yield REJECTED, event
            elif isinstance(event, Records) and encoding.formats:
                yield from ((RESULT, chunk) for chunk in encoding.chunks(event))
            elif isinstance(event, Records) and builtin:
                # Spark pickles an item each time it changes hands, and bytes cost it nothing.
                yield RESULT, Chunk(event.output, len(event.records), dump(as_list(event.records)))
            elif isinstance(event, Records):
                yield RESULT, event._replace(records=as_list(event.records))
            else:
                yield RESULT, event

    def _ready(self, source: Any, task: Any) -> Iterator[Any]:
        """The task as one or more that an executor can run: its files open, its blocks found."""
        if isinstance(task, FileSplit):
            yield from opened(source.format, task, self._storage, self._listing)
            return
        if isinstance(task, Share | Compaction | Broadcast):
            runs = [run._replace(blocks=[*map(self._placed, run.blocks)]) for run in task.runs]
            task = task._replace(runs=runs)
        if isinstance(task, Broadcast):
            yield from (task._replace(task=inner) for inner in self._ready(source, task.task))
        else:
            yield task

    def _placed(self, block: Block) -> Block:
        if not (place := self._places.get((block.offset, block.size))):
            raise ExprserError(
                "input-changed",
                "the cluster had to run a task again, and it gave other records the second time",
                "persist or checkpoint an RDD that is not repeatable before giving it to a job",
            )
        return Block(block.first, *place, block.weight, block.pairs)

    def _stored(
        self, group: Group, spec: TaskSpec, program: Program, items: Iterator[Item]
    ) -> Iterator[Item]:
        """`items` but for the results, which are written to parts."""
        outputs = program.plan.outputs
        formats = spec.encoding_of(outputs).formats
        with ExitStack() as stack:
            folder = stack.enter_context(SharedFolder(stack.enter_context(TemporaryDirectory())))
            writer = PartWriter(folder, outputs, formats, spec.settings.compression)
            stack.enter_context(writer)
            for label, data in items:
                if label == RESULT:
                    writer.add(data, group.parts[data.output] + group.position)
                else:
                    yield label, data
            writer.finish()
            names = [os.path.relpath(path, folder.aside) for path in writer.files.values()]
            self._storage.put(folder.aside, names, self._job.place)
            yield WROTE, ([output for output, _ in writer.files], writer.guarded)


def _exported(runs: list[Run], fd: int, numbers: Iterator[int]) -> Generator[Item, None, list[Run]]:
    """Gives the blocks, and returns an index that names each by a number and a checksum."""
    named = []
    for run in runs:
        blocks = []
        for block in run.blocks:
            data = os.pread(fd, block.size, block.offset)
            label = next(numbers), crc32(data)
            blocks.append(Block(block.first, *label, block.weight, block.pairs))
            yield label, data
        named.append(run._replace(blocks=blocks))
    return named


class _Confined(Parallel):
    """One child, which keeps every shuffle's blocks in the group's file."""

    descriptor: int

    def files(self, shuffle: int) -> list[int]:
        return [self.descriptor]


def labels_read(tasks: Iterable[Any]) -> set[tuple[int, int]]:
    """The labels of the blocks that these tasks read."""
    runs = (run for task in tasks for run in getattr(task, "runs", ()))
    return {(block.offset, block.size) for run in runs for block in run.blocks}


def as_records(event: Records | Chunk) -> Records:
    """A result, where no format was asked for."""
    return Records(event.output, load(event.data)) if isinstance(event, Chunk) else event
