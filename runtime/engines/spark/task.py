"""What runs on executors. Spark is given these functions by name, and plain data.

A partition runs a few consecutive tasks, and gives the same `(label, data)` items on every attempt.

    (number, checksum), bytes    a block for a later shuffle
    RESULT, event                results
    REJECTED, event              a skipped record
    DONE, (runs, tally)          a task's last item
    FAILED, error                why there are no more
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from functools import lru_cache
from itertools import count
from tempfile import TemporaryFile
from typing import Any, NamedTuple
from zlib import crc32

from exprser.errors import ExprserError

from ...execute.children import children_for
from ...execute.events import Chunk, Provisional, Records, Rejected
from ...execute.inline import Inline
from ...execute.inputs import Items
from ...execute.parallel import ENTRY, Parallel
from ...execute.program import Program
from ...execute.schedule import Broadcast, Compaction, Done
from ...execute.spec import TaskSpec
from ...execute.summary import Tally
from ...formats.batch import as_list
from ...sandbox.parent.process import ChildDied
from ...shuffle.runs import Block, Run, Share
from ...shuffle.scratch import Scratch, dump, load
from ...shuffle.weights import weigh

RESULT, REJECTED, DONE, FAILED, TASKS = "result", "rejected", "done", "failed", "tasks"

Item = tuple[Any, Any]


class Assignment(NamedTuple):
    """What all the tasks of a stage share."""

    payload: Any
    """Bytes, or a broadcast of them."""
    spec: bytes
    """The rest of a packed `TaskSpec`."""
    builtin: bool
    """As in `Scratch`."""
    stage: int = 0
    batch: int = 0
    """Which of the run's sets of tasks this is. It tells their blocks apart."""

    @classmethod
    def of(cls, spec: TaskSpec, builtin: bool) -> Assignment:
        payload, rest = spec.pack()
        return cls(payload, rest, builtin)


@lru_cache(maxsize=8)
def _loaded(payload: bytes, rest: bytes) -> tuple[TaskSpec, Program]:
    """A worker process validates and compiles a job once, whatever number of tasks it runs."""
    spec = TaskSpec.unpack(payload, rest)
    return spec, spec.program()


def run_partition(job: Assignment, name: str, index: int, records: Iterable[Any]) -> Iterator[Item]:
    """The task whose input is a partition of the user's RDD."""
    return _run(job, [(TASKS, (index, [Items(records, f"<{name}, partition {index}>")]))])


def run_routed(job: Assignment, routed: Iterable[tuple[int, Item]]) -> Iterator[Item]:
    """The tasks that a partition describes, on the blocks that it holds."""
    return _run(job, (item for _, item in routed))


def _run(job: Assignment, given: Iterable[Item]) -> Iterator[Item]:
    try:
        with TemporaryFile("a+b") as file:
            places = {}
            for label, data in given:
                if label == TASKS:
                    first, tasks = data
                else:
                    places[label] = file.tell(), file.write(data)
            file.flush()
            yield from _items(job, first, [_placed(task, places) for task in tasks], file.fileno())
    except ChildDied:
        raise  # Spark tries again.
    except ExprserError as error:
        yield FAILED, error


def _placed(task: Any, places: dict[Any, tuple[int, int]]) -> Any:
    """The task, with its index pointing to where its blocks are in this partition's file."""
    if not isinstance(task, Share | Compaction | Broadcast):
        return task

    def placed(block: Block) -> Block:
        if (block.offset, block.size) not in places:
            raise ExprserError(
                "input-changed",
                "Spark had to run a task again, and it gave other records the second time",
                "persist or checkpoint an RDD that is not repeatable before giving it to a job",
            )
        return Block(block.first, *places[block.offset, block.size], block.weight, block.pairs)

    runs = [run._replace(blocks=[*map(placed, run.blocks)]) for run in task.runs]
    return task._replace(runs=runs)


def _items(job: Assignment, first: int, tasks: list[Any], fd: int) -> Iterator[Item]:
    payload = getattr(job.payload, "value", job.payload)
    spec, program = _loaded(payload, job.spec)
    encoding = spec.encoding_of(program.plan.outputs)
    builtin = job.builtin and not program.plan.calls_hosts
    with ExitStack() as opened:
        executor: Inline | _Confined
        if spec.settings.isolate or spec.settings.timeout:
            children = children_for(spec, ENTRY, program.plan.calls_hosts)
            executor = _Confined(spec, program.plan, children)
            executor.descriptor = fd
            opened.callback(executor.close)
        else:
            executor = Inline(program, Scratch(lambda _: fd, 0, builtin), spec.handling)
        numbers = count((job.batch << 24 | first) << 32)
        for event in executor.run(job.stage, tasks, first):
            if isinstance(event, Done):
                runs = yield from _exported(event.runs, fd, numbers)
                yield DONE, (runs, executor.tally.data())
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
    """One child, which keeps every shuffle's blocks in the task's file."""

    descriptor: int

    def files(self, shuffle: int) -> list[int]:
        return [self.descriptor]


class Report(NamedTuple):
    """What the driver is told of a partition. Small output comes along, to save fetching it."""

    told: list[Item]
    """Its items but for the blocks and, unless `whole`, the results and skipped records."""
    whole: bool
    blocks: dict[Any, bytes] | None


def report(room: int, items: Iterable[Item]) -> Iterator[Report]:
    """Blocks that weigh over `room` together are left where they are, and so are results."""
    told, blocks, of_results, of_blocks = [], {}, 0, 0
    for label, data in items:
        if label in (RESULT, REJECTED):
            of_results += weigh(data) + 512
            told += [(label, data)] * (of_results <= room)
        elif label in (DONE, FAILED):
            told.append((label, data))
        elif (of_blocks := of_blocks + len(data)) <= room:
            blocks[label] = data
    if of_results > room:
        told = list(only((DONE, FAILED), told))
    yield Report(told, of_results <= room, blocks if of_blocks <= room else None)


def route(readers: Any, item: Item) -> list[tuple[int, Item]]:
    """A block, once for each partition that reads it."""
    return [(partition, item) for partition in readers.value.get(item[0], ())]


def only(labels: tuple[str, ...], items: Iterable[Item]) -> Iterator[Item]:
    return (item for item in items if item[0] in labels)


def as_records(event: Records | Chunk) -> Records:
    """A result, where no format was asked for."""
    return Records(event.output, load(event.data)) if isinstance(event, Chunk) else event


def records_of(output: int, items: Iterable[Item]) -> Iterator[Any]:
    for label, event in only((RESULT, FAILED), items):
        if label == FAILED:  # The partition was lost, and could not be made again.
            raise event
        if event.output == output:
            yield from as_records(event).records
