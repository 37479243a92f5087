"""Spark Connect, which has DataFrames and no RDDs.

A stage that reads a DataFrame runs on the cluster, and combines there what it can. Its output
comes to this process a partition at a time, and every other stage runs here.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from tempfile import TemporaryFile
from typing import Any

from ...execute.cluster.driver import ClusterExecutor
from ...execute.cluster.task import GROUP, Group, Item, labels_read, run
from ...execute.schedule import TaskEvent
from ...execute.spec import TaskSpec
from ...plan.stages import Plan
from .frames import Frame, item_in


def is_connect(thing: object) -> bool:
    return ".connect." in type(thing).__module__


class ConnectExecutor(ClusterExecutor):
    workers = 1

    def __init__(self, spec: TaskSpec, plan: Plan) -> None:
        super().__init__(spec, plan, False, None)
        self._blocks = TemporaryFile(buffering=0)  # noqa: SIM115
        self._places: dict[Any, tuple[int, int]] = {}
        """By its label, each block's position and size in that file."""

    def run(self, stage: int, given: Iterable[Any]) -> Generator[TaskEvent]:
        batch = self._batch(stage)
        if isinstance(given, Frame):
            with closing(given.items(self._job, batch).toLocalIterator()) as rows:
                yield from self._events(batch, self._without_blocks(map(item_in, rows)))
        else:
            for ordinal, task in enumerate(given):
                items = self._run_here(batch.alone(ordinal, task))
                yield from self._events(batch, self._without_blocks(items))

    def release(self, shuffle: int) -> None:
        """Every shuffle's blocks share one file, which lasts for the run."""

    def close(self) -> None:
        self._blocks.close()

    def _without_blocks(self, items: Iterator[Item]) -> Iterator[Item]:
        for label, data in items:
            if isinstance(label, str):
                yield label, data
            else:
                self._places[label] = self._blocks.tell(), self._blocks.write(data)

    def _run_here(self, group: Group) -> Iterator[Item]:
        def read(label: Any) -> Item:
            position, size = self._places[label]
            return label, os.pread(self._blocks.fileno(), size, position)

        return run(self._job, chain([(GROUP, group)], map(read, labels_read(group.tasks))))
