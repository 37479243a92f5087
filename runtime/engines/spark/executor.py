"""Runs a stage's tasks as one Spark job, and keeps what they give in a persisted RDD.

Counters are part of a task's output, of which Spark keeps one attempt's, so they are exact under
retries. The driver holds the index of every block, and the blocks themselves only if they are few.
"""

from __future__ import annotations

import os
import tempfile
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ...execute.inputs import Items
from ...execute.portable import portable_split
from ...execute.schedule import Broadcast, Done, TaskEvent
from ...execute.spec import TaskSpec
from ...execute.summary import Tally
from ...io.splits import Split
from ...plan.stages import Plan
from . import task as tasks
from .frames import Frame, item_in
from .task import DONE, FAILED, REJECTED, RESULT, TASKS, Assignment, Report

_BROADCAST = 64 << 10
"""A payload of more bytes is sent once to each executor, and not with every task."""
_MOST_TOGETHER = 4
"""Tasks in one partition. Spark spends as long on starting one as a small task takes."""
_ON_DRIVER = 32 << 20
"""How much of one stage's blocks, and of its results, may come back with the tasks' reports."""


class Partitions(NamedTuple):
    """An input that is already an RDD. Each partition is a task."""

    rdd: Any
    name: str


class SparkExecutor:
    def __init__(self, context: Any, spec: TaskSpec, plan: Plan, builtin: bool) -> None:
        job, self._encoding = Assignment.of(spec, builtin), spec.encoding_of(plan.outputs)
        if len(job.payload) > _BROADCAST:
            job = job._replace(payload=context.broadcast(job.payload))
        self._context, self._plan, self._job = context, plan, job
        self.workers = context.defaultParallelism
        self.handling = spec.handling
        self.tally = Tally()
        self.kept: list[Any] | None = None
        """If a list, results stay on the cluster, in the RDDs that are added to it."""
        self._persisted: list[Any] = []
        self._homes: dict[int | None, list[Any]] = defaultdict(list)
        """By shuffle, the RDDs that hold those of its blocks that are not here."""
        self._blocks: dict[Any, bytes] = {}
        self._spool: tempfile.TemporaryDirectory[str] | None = None

    def run(self, stage: int, given: Iterable[Any]) -> Generator[TaskEvent]:
        from pyspark import StorageLevel

        self._job = job = self._job._replace(stage=stage, batch=self._job.batch + 1)
        planned = self._plan.stages[stage]
        sizes: Iterator[int] = iter(())
        broadcast = False
        if isinstance(given, Partitions):
            work = given.rdd.mapPartitionsWithIndex(partial(tasks.run_partition, job, given.name))
        elif isinstance(given, Frame):
            work = given.items(job).rdd.map(item_in)
        elif described := [self._portable(task) for task in given]:
            sizes = iter([getattr(task, "size", 0) for task in described])
            broadcast = isinstance(described[0], Broadcast)
            read = planned.lanes[0].shuffle if broadcast else _number(planned.source)
            routed = self._routed(described, self._homes[read])
            work = routed.mapPartitions(partial(tasks.run_routed, job))
        else:
            return
        self._persisted.append(work.persist(StorageLevel.DISK_ONLY))
        room = _ON_DRIVER // max(1, work.getNumPartitions())
        reports: list[Report] = work.mapPartitions(partial(tasks.report, room)).collect()
        if any(report.blocks is None for report in reports):
            for number in self._plan.shuffles_used(planned, broadcast):
                self._homes[number].append(work)
        if self.kept is not None and any(lane.shuffle is None for lane in planned.lanes):
            self.kept.append(work)
        for at, report in enumerate(reports):
            self._blocks |= report.blocks or {}
            for label, data in self._told(work, at, report):
                if label == FAILED:
                    raise data
                if label == DONE:
                    self.tally.absorb(data[1])
                    yield Done(data[0], next(sizes, 0))
                elif label == REJECTED:
                    yield data
                elif self.kept is None:
                    yield data if self._encoding.formats else tasks.as_records(data)

    def release(self, shuffle: int) -> None:
        self._homes.pop(shuffle, None)

    def close(self) -> None:
        for rdd in self._persisted:
            if not any(rdd is kept for kept in self.kept or ()):
                rdd.unpersist()
        if self._spool and self.kept is None:
            self._spool.cleanup()

    def _told(self, work: Any, partition: int, report: Report) -> list[tasks.Item]:
        takes = self._plan.quota(self._plan.stages[self._job.stage]) is not None
        if report.whole or (self.kept is not None and not self.handling.report and not takes):
            return report.told
        labels = (REJECTED, DONE, FAILED, *[RESULT] * (self.kept is None))
        told: list[tasks.Item] = self._context.runJob(
            work, partial(tasks.only, labels), [partition]
        )
        return told

    def _portable(self, task: Any) -> Any:
        if isinstance(task, Broadcast):
            return task._replace(task=self._portable(task.task))
        if isinstance(task, Items):
            return task._replace(items=list(task.items))
        if not isinstance(task, Split):
            return task
        found = portable_split(task, by_path=True)
        # Executors on this machine can be spared holding a stream or a large archive in memory.
        for at, source in enumerate(found.sources if self._is_local() else ()):
            if isinstance(source, bytes):
                self._spool = self._spool or tempfile.TemporaryDirectory(prefix="exprser-")
                fd, found.sources[at] = tempfile.mkstemp(dir=self._spool.name)
                with os.fdopen(fd, "wb") as file:
                    file.write(source)
        return found

    def _is_local(self) -> bool:
        return self.kept is None and bool(self._context.master.startswith("local"))

    def _routed(self, described: list[Any], homes: list[Any]) -> Any:
        """An RDD whose partitions each hold some consecutive tasks, and the blocks they read."""
        context = self._context
        step = min(_MOST_TOGETHER, -(-len(described) // self.workers))
        given, readers, used = [], defaultdict(list), set()
        for at, first in enumerate(range(0, len(described), step)):
            some = described[first : first + step]
            runs = [run for task in some for run in getattr(task, "runs", ())]
            labels = {(block.offset, block.size) for run in runs for block in run.blocks}
            near = labels & self._blocks.keys()
            items = [(TASKS, (first, some)), *((label, self._blocks[label]) for label in near)]
            given.append([(at, item) for item in items])
            used |= near
            for label in labels - near:
                readers[label].append(at)
        for label in used:
            del self._blocks[label]
        here = context.parallelize(given, len(given)).flatMap(iter)
        if not readers:
            return here
        route = partial(tasks.route, context.broadcast(dict(readers)))
        moved = context.union([here, *(rdd.flatMap(route) for rdd in homes)])
        return moved.partitionBy(len(given), int)


def _number(source: object) -> int | None:
    return source if isinstance(source, int) else None
