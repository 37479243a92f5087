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

from ...execute.cluster.driver import ClusterExecutor, Parts, grouped, outputs_of
from ...execute.cluster.task import GROUP, RESULT, Group, Item, labels_read, run
from ...execute.portable import PortableSplit
from ...execute.schedule import Broadcast, TaskEvent
from ...execute.spec import TaskSpec
from ...plan.stages import Plan
from . import task as tasks
from .frames import Frame, item_in
from .task import Report

_BROADCAST = 64 << 10
"""A payload of more bytes is sent once to each executor, and not with every task."""
_MOST_TOGETHER = 4
"""Tasks in one partition. Spark spends as long on starting one as a small task takes."""
_ON_DRIVER = 8 << 20
"""How much of one stage's blocks, and of its results, may come back with the tasks' reports."""


class Partitions(NamedTuple):
    """An input that is already an RDD. Each partition is a task."""

    rdd: Any
    name: str


class Reach(NamedTuple):
    """What a stage's tasks touch. Those of a broadcast join also run the stage after the join."""

    read: int | None
    """The shuffle whose blocks they read."""
    writer: int
    """The stage whose outputs they write."""
    shuffles: list[int]
    """Those that they read or write."""

    @classmethod
    def of(cls, plan: Plan, stage: int, task: Any = None) -> Reach:
        planned, broadcast = plan.stages[stage], isinstance(task, Broadcast)
        used = plan.shuffles_used(planned, broadcast)
        if broadcast:
            join: Any = planned.lanes[0].shuffle
            return cls(join, plan.reader(join), used)
        return cls(planned.source if isinstance(planned.source, int) else None, stage, used)


class SparkExecutor(ClusterExecutor):
    def __init__(
        self, context: Any, spec: TaskSpec, plan: Plan, builtin: bool, parts: Parts | None
    ) -> None:
        super().__init__(spec, plan, builtin, parts)
        if len(spec.payload) > _BROADCAST:
            self._job = self._job._replace(payload=context.broadcast(spec.payload))
        self._context = context
        self.workers = context.defaultParallelism
        self.kept: list[Any] | None = None
        """If a list, results stay on the cluster, in the RDDs that are added to it."""
        self.may_run_here = False
        """The job is this process's own, so the driver may run a task of it."""
        self._persisted: list[Any] = []
        self._homes: dict[int | None, list[Any]] = defaultdict(list)
        """By shuffle, the RDDs that hold those of its blocks that are not here."""
        self._blocks: dict[Any, bytes] = {}
        self._spool: tempfile.TemporaryDirectory[str] | None = None

    def run(self, stage: int, given: Iterable[Any]) -> Generator[TaskEvent]:
        from pyspark import StorageLevel

        job, batch, reach = self._job, self._batch(stage), Reach.of(self._plan, stage)
        if isinstance(given, Partitions):
            each = partial(tasks.run_partition, job, batch, given.name)
            work = given.rdd.mapPartitionsWithIndex(each)
        elif isinstance(given, Frame):
            work = given.items(job, batch).rdd.map(item_in)
        elif described := [*map(self._spooled, self._described(stage, given, by_path=True))]:
            reach = Reach.of(self._plan, stage, described[0])
            groups = grouped(batch, described, self._group_count(described, reach.read is not None))
            if self._ends_here(stage, groups):
                blocks = ((label, self._blocks.pop(label)) for label in labels_read(described))
                yield from self._events(batch, run(job, [(GROUP, groups[0]), *blocks]))
                return
            routed = self._routed(groups, self._homes[reach.read])
            work = routed.mapPartitions(partial(tasks.run_routed, job))
        else:
            self._end(stage)
            return
        self._reserve_parts(reach.writer, work.getNumPartitions())
        self._persisted.append(work.persist(StorageLevel.DISK_ONLY))
        room = _ON_DRIVER // max(1, work.getNumPartitions())
        reports: list[Report] = work.mapPartitions(partial(tasks.report, room)).collect()
        if any(report.blocks is None for report in reports):
            for number in reach.shuffles:
                self._homes[number].append(work)
        if self.kept is not None and outputs_of(self._plan.stages[reach.writer]):
            self.kept.append(work)
        for at, report in enumerate(reports):
            self._blocks |= report.blocks or {}
            group = batch._replace(position=at)
            yield from self._events(group, self._told(work, group, report))
        self._end(stage)

    def release(self, shuffle: int) -> None:
        self._homes.pop(shuffle, None)

    def close(self) -> None:
        for rdd in self._persisted:
            if not any(rdd is kept for kept in self.kept or ()):
                rdd.unpersist()
        if self._spool and self.kept is None:
            self._spool.cleanup()

    def _ends_here(self, stage: int, groups: list[Group]) -> bool:
        """Whether a stage is one task, whose blocks are on the driver and whose results go there.

        Spark would take longer to start such a task than the driver takes to run it.
        """
        planned, is_one = self._plan.stages[stage], len(groups) == len(groups[0].tasks) == 1
        to_driver = not self._parts and self.kept is None
        is_last = all(lane.shuffle is None for lane in planned.lanes)
        is_near = isinstance(planned.source, int) and not self._homes[planned.source]
        return self.may_run_here and is_one and to_driver and is_last and is_near

    def _group_count(self, described: list[Any], reads_shuffle: bool) -> int:
        if reads_shuffle and self.handling.shares:
            return self.handling.shares
        inner = (getattr(task, "task", task) for task in described)
        sources = (x for task in inner if isinstance(task, PortableSplit) for x in task.sources)
        if any(isinstance(source, bytes) for source in sources):
            return len(described)  # Several would outgrow the message that carries a partition.
        return max(self.workers, -(-len(described) // _MOST_TOGETHER))

    def _told(self, work: Any, group: Group, report: Report) -> Iterator[Item]:
        takes = self._plan.quota(self._plan.stages[group.stage]) is not None
        unwanted = () if self.kept is None else (RESULT,)
        if report.whole or (self.kept is not None and not self.handling.report and not takes):
            return tasks.all_but(unwanted, report.told)
        wanted = partial(tasks.all_but, unwanted)
        fetched: list[Item] = self._context.runJob(work, wanted, [group.position])
        return iter(fetched)

    def _spooled(self, task: Any) -> Any:
        """Executors on this machine can be spared holding a stream or a large archive in memory."""
        found = getattr(task, "task", task)
        is_local = self.kept is None and self._context.master.startswith("local")
        for at, source in enumerate(getattr(found, "sources", ()) if is_local else ()):
            if isinstance(source, bytes):
                self._spool = self._spool or tempfile.TemporaryDirectory(prefix="exprser-")
                fd, found.sources[at] = tempfile.mkstemp(dir=self._spool.name)
                with os.fdopen(fd, "wb") as file:
                    file.write(source)
        return task

    def _routed(self, groups: list[Group], homes: list[Any]) -> Any:
        """An RDD whose partitions each hold a group, and the blocks that the group reads."""
        context = self._context
        given, readers, used = [], defaultdict(list), set()
        for group in groups:
            labels = labels_read(group.tasks)
            near = labels & self._blocks.keys()
            items = [(GROUP, group), *((label, self._blocks[label]) for label in near)]
            given.append([(group.position, item) for item in items])
            used |= near
            for label in labels - near:
                readers[label].append(group.position)
        for label in used:
            del self._blocks[label]
        here = context.parallelize(given, len(given)).flatMap(iter)
        if not readers:
            return here
        route = partial(tasks.route, context.broadcast(dict(readers)))
        moved = context.union([here, *(rdd.flatMap(route) for rdd in homes)])
        return moved.partitionBy(len(given), int)
