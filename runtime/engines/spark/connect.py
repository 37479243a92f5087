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

from ...execute.schedule import Done, TaskEvent
from ...execute.spec import TaskSpec
from ...execute.summary import Tally
from . import task as tasks
from .frames import Frame, item_in
from .task import DONE, FAILED, REJECTED, RESULT, TASKS, Assignment, Item


def is_connect(thing: object) -> bool:
    return ".connect." in type(thing).__module__


class ConnectExecutor:
    workers = 1

    def __init__(self, spec: TaskSpec) -> None:
        self._job, self.handling, self.tally = Assignment.of(spec, False), spec.handling, Tally()
        self._encoded = bool(spec.encoding and spec.encoding.formats)
        self._blocks = TemporaryFile(buffering=0)  # noqa: SIM115
        self._places: dict[Any, tuple[int, int]] = {}
        """By its label, each block's position and size in that file."""

    def run(self, stage: int, given: Iterable[Any]) -> Generator[TaskEvent]:
        self._job = job = self._job._replace(stage=stage, batch=self._job.batch + 1)
        if isinstance(given, Frame):
            with closing(given.items(job).toLocalIterator()) as rows:
                yield from self._events(map(item_in, rows))
        else:
            for ordinal, task in enumerate(given):
                yield from self._events(self._run_here(ordinal, task))

    def _events(self, items: Iterator[Item]) -> Iterator[TaskEvent]:
        for label, data in items:
            if label == FAILED:
                raise data
            if label == DONE:
                self.tally.absorb(data[1])
                yield Done(data[0])
            elif label == REJECTED:
                yield data
            elif label == RESULT:
                yield data if self._encoded else tasks.as_records(data)
            else:
                self._places[label] = self._blocks.tell(), self._blocks.write(data)

    def release(self, shuffle: int) -> None:
        """Every shuffle's blocks share one file, which lasts for the run."""

    def close(self) -> None:
        self._blocks.close()

    def _run_here(self, ordinal: int, task: Any) -> Iterator[Item]:
        def read(label: Any) -> Item:
            position, size = self._places[label]
            return label, os.pread(self._blocks.fileno(), size, position)

        runs = getattr(task, "runs", ())
        labels = {(block.offset, block.size) for run in runs for block in run.blocks}
        items = chain([(TASKS, (ordinal, [task]))], map(read, labels))
        return tasks.run_routed(self._job, ((ordinal, item) for item in items))
