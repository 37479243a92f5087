"""Spark Connect, which has DataFrames and no RDDs.

What a stage's tasks give is a persisted DataFrame, with a row for each item. A join addresses its
blocks to the groups that read them, so only the other items come to the client.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Iterable
from contextlib import closing
from functools import partial, reduce
from itertools import groupby
from typing import Any

from ...execute.cluster.driver import ClusterExecutor, Parts, grouped
from ...execute.cluster.task import GROUP, Group, labels_read
from ...execute.schedule import TaskEvent
from ...execute.spec import TaskSpec
from ...plan.stages import Plan
from .executor import Reach
from .frames import ITEMS, Frame, block_name, item_in, pickled, run_rows


def is_connect(thing: object) -> bool:
    return ".connect." in type(thing).__module__


class ConnectExecutor(ClusterExecutor):
    def __init__(
        self, session: Any, spec: TaskSpec, plan: Plan, builtin: bool, parts: Parts | None
    ) -> None:
        super().__init__(spec, plan, builtin, parts)
        self._session = session
        self.workers = int(session.conf.get("spark.sql.shuffle.partitions"))
        self._persisted: list[Any] = []
        self._homes: dict[int | None, list[Any]] = defaultdict(list)
        """By shuffle, the DataFrames that hold its blocks."""

    def run(self, stage: int, given: Iterable[Any]) -> Generator[TaskEvent]:
        from pyspark import StorageLevel

        batch, reach = self._batch(stage), Reach.of(self._plan, stage)
        if isinstance(given, Frame):
            work = given.items(self._job, batch)
        elif described := list(self._described(stage, given, by_path=True)):
            reach = Reach.of(self._plan, stage, described[0])
            shares = reach.read is not None and self.handling.shares
            groups = grouped(batch, described, shares or len(described))
            routed = self._routed(groups, self._homes[reach.read])
            work = routed.mapInArrow(partial(run_rows, self._job), ITEMS)
        else:
            self._end(stage)
            return
        self._persisted.append(work.persist(StorageLevel.DISK_ONLY))
        for number in reach.shuffles:
            self._homes[number].append(work)
        told, position = work.where("block is null").orderBy("position", "sequence"), -1
        with closing(told.toLocalIterator()) as rows:
            for position, own in groupby(rows, lambda row: row.position):
                yield from self._events(batch._replace(position=position), map(item_in, own))
        self._reserve_parts(reach.writer, position + 1)
        self._end(stage)

    def release(self, shuffle: int) -> None:
        self._homes.pop(shuffle, None)

    def close(self) -> None:
        for frame in reversed(self._persisted):
            frame.unpersist()

    def _routed(self, groups: list[Group], homes: list[Any]) -> Any:
        """A DataFrame whose partitions each hold whole groups, and the blocks that those read."""
        frame_of = self._session.createDataFrame
        rows = [(group.position, pickled((GROUP, group))) for group in groups]
        given = frame_of(rows, "position long, item binary")
        if wanted := [(x.position, block_name(at)) for x in groups for at in labels_read(x.tasks)]:
            readers = frame_of(wanted, "position long, block string").hint("broadcast")
            blocks = reduce(lambda a, b: a.union(b), homes).select("block", "item")
            given = given.union(blocks.join(readers, "block").select("position", "item"))
        return given.repartitionByRange(len(groups), "position")
