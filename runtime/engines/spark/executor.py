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

from exprser import values

from ...events import Rejected
from ...formats import Split
from ...sandbox import carry
from ...settings import Request
from ...shuffle.runs import Share
from ...sinks import Encoding
from ...stages import Plan
from ...summary import Tally
from ..local.schedule import Compaction, Done, Result
from ..local.tasks import Items
from ..parcels import parcel
from . import task as tasks
from .task import FAILED, TASK, Assignment, Report

_BROADCAST = 64 << 10
"""A payload of more bytes is sent once to each executor, and not with every task."""
_ON_DRIVER = 32 << 20
"""How much of one stage's blocks, and of its results, may come back with the tasks' reports."""


class Partitions(NamedTuple):
    """An input that is already an RDD. Each partition is a task."""

    rdd: Any
    name: str


class SparkExecutor:
    def __init__(
        self, context: Any, request: Request, plan: Plan, encoding: Encoding, builtin: bool
    ) -> None:
        settings, payload = request.settings, request.payload
        self.workers = context.defaultParallelism
        self.handling = settings.handling(1, plan.exact)
        self.tally = Tally()
        self.kept: list[Any] | None = None
        """If a list, results stay on the cluster, in the RDDs that are added to it."""
        self._context, self._plan = context, plan
        self._job = Assignment(
            context.broadcast(payload) if len(payload) > _BROADCAST else payload,
            values.encode(carry.policy_data(request.policy)),
            type(settings)(1, settings.memory, isolate=settings.isolate, timeout=settings.timeout),
            self.handling,
            encoding,
            builtin,
        )
        self._persisted: list[Any] = []
        self._homes: dict[int | None, list[Any]] = defaultdict(list)
        """By shuffle, the RDDs that hold those of its blocks that are not here."""
        self._blocks: dict[Any, bytes] = {}
        self._spool: tempfile.TemporaryDirectory[str] | None = None

    def run(self, stage: int, given: Iterable[Any]) -> Generator[Result | Done]:
        from pyspark import StorageLevel

        self._job = job = self._job._replace(stage=stage, batch=self._job.batch + 1)
        planned, sizes = self._plan.stages[stage], []
        if isinstance(given, Partitions):
            work = given.rdd.mapPartitionsWithIndex(partial(tasks.run_partition, job, given.name))
        elif described := [self._portable(task) for task in given]:
            sizes = [getattr(task, "size", 0) for task in described]
            routed = self._routed(described, self._homes[_number(planned.source)])
            work = routed.mapPartitionsWithIndex(partial(tasks.run_routed, job))
        else:
            return
        self._persisted.append(work.persist(StorageLevel.DISK_ONLY))
        room = _ON_DRIVER // max(1, work.getNumPartitions())
        reports: list[Report] = work.mapPartitions(partial(tasks.report, room)).collect()
        if any(report.blocks is None for report in reports):
            for number in {_number(planned.source), *(lane.shuffle for lane in planned.lanes)}:
                self._homes[number].append(work)
        if self.kept is not None and any(lane.shuffle is None for lane in planned.lanes):
            self.kept.append(work)
        for at, report in enumerate(reports):
            label, outcome = report.outcome
            yield from self._results(work, at, report)
            if label == FAILED:
                raise outcome
            self._blocks |= report.blocks or {}
            self.tally.absorb(outcome[1])
            yield Done(outcome[0], sizes[at] if sizes else 0)

    def release(self, shuffle: int) -> None:
        self._homes.pop(shuffle, None)

    def close(self) -> None:
        for rdd in self._persisted:
            if not any(rdd is kept for kept in self.kept or ()):
                rdd.unpersist()
        if self._spool and self.kept is None:
            self._spool.cleanup()

    def _results(self, work: Any, at: int, report: Report) -> Iterator[Any]:
        results, staying = report.results, self.kept is not None
        if results is None and (self.handling.report or not staying):
            wanted = tasks.rejected_of if staying else tasks.results_of
            results = self._context.runJob(work, wanted, [at])
        return (event for event in results or () if isinstance(event, Rejected) or not staying)

    def _portable(self, task: Any) -> Any:
        if isinstance(task, Items):
            return task._replace(items=list(task.items))
        if not isinstance(task, Split):
            return task
        found = parcel(task, by_path=True)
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
        """An RDD with a partition for each task, which holds that task and its blocks."""
        context, count = self._context, len(described)
        given: list[list[Any]] = [[(at, (TASK, task))] for at, task in enumerate(described)]
        readers, used = defaultdict(list), set()
        for at, task in enumerate(described):
            for run in task.runs if isinstance(task, Share | Compaction) else ():
                for label in ((block.offset, block.size) for block in run.blocks):
                    if label in self._blocks:
                        given[at].append((at, (label, self._blocks[label])))
                        used.add(label)
                    else:
                        readers[label].append(at)
        for label in used:
            del self._blocks[label]
        here = context.parallelize(given, count).flatMap(iter)
        if not readers:
            return here
        route = partial(tasks.route, context.broadcast(dict(readers)))
        return context.union([here, *(rdd.flatMap(route) for rdd in homes)]).partitionBy(count, int)


def _number(source: object) -> int | None:
    return source if isinstance(source, int) else None
