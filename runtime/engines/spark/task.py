"""What runs on executors. Spark is given these functions by name, and plain data.

A task turns its input into items, each `(label, data)`. It does the same on every attempt.

    ((stage, task, n), checksum), bytes    a block for a later shuffle
    RESULT, event                          results, or a skipped record
    DONE, (runs, tally)                    its last item, or
    FAILED, error                          why there are no more
"""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from tempfile import TemporaryFile
from typing import Any, NamedTuple
from zlib import crc32

from exprser import values
from exprser.errors import ExprserError
from exprser.policy import Policy

from ...events import Records
from ...operators import load_steps
from ...plan import plan
from ...program import Program
from ...sandbox import carry
from ...sandbox.child import ChildDied
from ...settings import Handling, Request, Settings
from ...shuffle.columns import weigh
from ...shuffle.runs import Block, Run, Share
from ...shuffle.scratch import Scratch
from ...sinks import Encoding
from ..local.inline import Inline
from ..local.pool import Pool
from ..local.schedule import Compaction, Done
from ..local.tasks import Items

RESULT, DONE, FAILED, TASK = "result", "done", "failed", "task"

Item = tuple[Any, Any]


class Assignment(NamedTuple):
    """What all the tasks of a stage share."""

    payload: Any
    """Bytes, or a broadcast of them."""
    policy: bytes
    settings: Settings
    handling: Handling
    encoding: Encoding
    builtin: bool
    """As in `Scratch`."""
    stage: int = 0
    batch: int = 0
    """Which of the run's sets of tasks this is. It tells their blocks apart."""


@lru_cache(maxsize=8)
def _loaded(payload: bytes, policy_data: bytes) -> tuple[Program, Policy]:
    """A worker process validates and compiles a job once, whatever number of tasks it runs."""
    policy = carry.policy_from(*values.decode(policy_data, canonical=False))
    return Program(plan(load_steps(payload, policy)), policy), policy


def run_partition(job: Assignment, name: str, index: int, records: Iterable[Any]) -> Iterator[Item]:
    """The task whose input is a partition of the user's RDD."""
    return _run(job, index, [(TASK, Items(records, f"<{name}, partition {index}>"))])


def run_routed(job: Assignment, index: int, routed: Iterable[tuple[int, Item]]) -> Iterator[Item]:
    """The task whose input is its own description and the blocks that it reads."""
    return _run(job, index, (item for _, item in routed))


def _run(job: Assignment, index: int, given: Iterable[Item]) -> Iterator[Item]:
    try:
        with TemporaryFile("a+b", buffering=0) as file, _seldom_collecting():
            yield from _items(job, index, _gathered(given, file), file.fileno())
    except ChildDied:
        raise  # Spark tries again.
    except ExprserError as error:
        yield FAILED, error


def _gathered(given: Iterable[Item], file: Any) -> Any:
    """The task, with its blocks written to `file` and its index pointing there."""
    places, task = {}, None
    for label, data in given:
        if label == TASK:
            task = data
        else:
            places[label] = file.tell(), len(data)
            while data:
                data = data[file.write(data) :]
    if not isinstance(task, Share | Compaction):
        return task

    def placed(block: Block) -> Block:
        if (block.offset, block.size) not in places:
            raise ExprserError(
                "input-changed",
                "Spark had to run a task again, and it gave other records the second time",
                "persist or checkpoint an RDD that is not repeatable before giving it to a job",
            )
        return Block(block.first, *places[block.offset, block.size], block.weight)

    return task._replace(
        runs=[run._replace(blocks=[*map(placed, run.blocks)]) for run in task.runs]
    )


def _items(job: Assignment, index: int, task: Any, fd: int) -> Iterator[Item]:
    payload = getattr(job.payload, "value", job.payload)
    program, policy = _loaded(payload, job.policy)
    with ExitStack() as opened:
        executor: Any
        if job.settings.isolate or job.settings.timeout:
            request = Request(payload, program.plan.steps, policy, {}, job.settings, False)
            pool = _Confined(request, program.plan, job.encoding, None)
            executor = opened.enter_context(closing(pool))
            pool.handling, pool.descriptor = job.handling, fd
        else:
            builtin = job.builtin and not program.calls_hosts
            executor = Inline(program, Scratch(lambda _: fd, 0, builtin), job.handling)
        for event in executor.run(job.stage, [task], index):
            if isinstance(event, Done):
                runs = yield from _exported(event.runs, fd, job.batch << 24 | index)
                yield DONE, (runs, executor.tally.data())
            elif isinstance(event, Records) and job.encoding.formats:
                yield from ((RESULT, chunk) for chunk in job.encoding.chunks(event))
            else:
                yield RESULT, event


def _exported(runs: list[Run], fd: int, task: int) -> Any:
    """Gives the blocks, and returns an index that names each by a number and a checksum."""
    number, named = task << 32, []
    for run in runs:
        blocks = []
        for block in run.blocks:
            data = os.pread(fd, block.size, block.offset)
            number += 1
            blocks.append(block._replace(offset=number, size=crc32(data)))
            yield (number, blocks[-1].size), data
        named.append(run._replace(blocks=blocks))
    return named


class _Confined(Pool):
    """One child, which keeps every shuffle's blocks in the task's file."""

    descriptor: int

    def files(self, shuffle: int) -> list[int]:
        return [self.descriptor]


@contextmanager
def _seldom_collecting() -> Iterator[None]:
    """Records hold no cycles, and the worker process goes on to other people's tasks."""
    usual = gc.get_threshold()
    gc.set_threshold(2_000_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


class Report(NamedTuple):
    """What the driver is told of a task. Small output comes along, to save fetching it."""

    outcome: Item
    blocks: dict[Any, bytes] | None
    results: list[Any] | None


def report(room: int, items: Iterable[Item]) -> Iterator[Report]:
    """Blocks and results that weigh over `room` are left where they are, and given as None."""
    blocks: Any = {}
    results: Any = []
    weights = [0, 0]
    for label, data in items:
        if label in (DONE, FAILED):
            outcome = label, data
        elif label == RESULT:
            weights[0] += weigh(data) + 512
            results += [data] * (weights[0] <= room)
        else:
            weights[1] += len(data)
            blocks |= {label: data} if weights[1] <= room else {}
    yield Report(
        outcome, blocks if weights[1] <= room else None, results if weights[0] <= room else None
    )


def route(readers: Any, item: Item) -> list[tuple[int, Item]]:
    """A block, once for each task that reads it."""
    return [(task, item) for task in readers.value.get(item[0], ())]


def results_of(items: Iterable[Item]) -> Iterator[Any]:
    return (data for label, data in items if label == RESULT)


def rejected_of(items: Iterable[Item]) -> Iterator[Any]:
    return (event for event in results_of(items) if not isinstance(event, Records))


def records_of(output: int, items: Iterable[Item]) -> Iterator[Any]:
    for event in results_of(items):
        if isinstance(event, Records) and event.output == output:
            yield from event.records
