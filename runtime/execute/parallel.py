"""Runs tasks in child processes, and gives their results in task order.

A child gets the payload, plain data and descriptors. What it sends back is untrusted. Tasks are
repeatable, so one whose child is killed is simply run again: what it had stored is never referred
to, and the results that it had already given are passed over.
"""

from __future__ import annotations

import os
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from exprser import values
from exprser.errors import ExprserError

from ..io.storage import file_errors
from ..plan.stages import Plan
from ..sandbox import messages
from ..sandbox.parent.process import Child, ChildDied, ready
from ..shuffle.runs import Block, Run
from ..shuffle.scratch import load
from .children import Children
from .events import Chunk, Provisional, Records, Rejected
from .schedule import Done, TaskEvent
from .sinks import Spool
from .spec import TaskSpec
from .summary import Tally
from .transfer import Transfer, transfer_of

_ATTEMPTS = 4
ENTRY = "exprser_runtime.execute.serve:serve"


class _Task:
    def __init__(self, stage: int, ordinal: int, transfer: Transfer) -> None:
        self.stage, self.ordinal, self.transfer = stage, ordinal, transfer
        self.attempts = 0
        self.given = 0
        """How many of its results have been passed on."""
        self.received = 0
        self.waiting: deque[TaskEvent | int] = deque()
        """Results, or their places in `spool`."""
        self.spool: Spool | None = None
        self.outcome: Done | ExprserError | None = None
        self.tally: Any = None

    def close(self) -> None:
        self.transfer.close()
        if self.spool:
            self.spool.close()


def _tasks(stage: int, tasks: Iterable[Any], first: int) -> Iterator[_Task]:
    """Input is read ahead of the work, so a failure to read it must wait its turn as a task."""
    try:
        for ordinal, task in enumerate(tasks, first):
            yield _Task(stage, ordinal, transfer_of(task))
    except ExprserError as error:
        failed = _Task(stage, first, Transfer([]))
        failed.outcome = error
        yield failed


class Parallel:
    """An executor. `cores` gives how many of its workers may be busy now, where that varies."""

    def __init__(
        self, spec: TaskSpec, plan: Plan, children: Children, cores: Callable[[], int] | None = None
    ) -> None:
        self.workers = spec.settings.worker_count()
        self.handling = spec.handling
        self.tally = Tally()
        self._spec, self._plan, self._source = spec, plan, children
        self._encoding = spec.encoding_of(plan.outputs)
        self._cores = cores or (lambda: self.workers)
        self._lanes = {lane.number: lane for stage in plan.stages for lane in stage.lanes}
        self._children: list[Child | None] = [None] * self.workers
        self._running: dict[int, _Task] = {}
        self._files: dict[int, list[int]] = {}
        self._owner = os.getpid()

    def run(self, stage: int, tasks: Iterable[Any], first: int = 0) -> Generator[TaskEvent]:
        unstarted = _tasks(stage, tasks, first)
        started: deque[_Task] = deque()
        ahead: _Task | None = None
        try:
            while True:
                while self._has_room(started) and (ahead := ahead or next(unstarted, None)):
                    started.append(ahead)
                    ahead = None
                    if not started[-1].outcome:
                        free = set(range(self.workers)) - self._running.keys()
                        self._start(min(free), started[-1])
                if not started:
                    return
                head = started[0]
                # A host function need not repeat itself, so its task's results wait for its end.
                if head.outcome or not head.transfer.repeatable or not self._plan.calls_hosts:
                    yield from self._results(head)
                if head.outcome is None:
                    if self._spec.size:  # Read ahead, so that no child waits for an archive.
                        ahead = ahead or next(unstarted, None)
                    self._listen(head)
                    continue
                started.popleft().close()
                if isinstance(head.outcome, ExprserError):
                    raise head.outcome
                self.tally.absorb(head.tally)
                yield head.outcome
        finally:
            for slot in list(self._running):
                self._stop(slot)
            for task in filter(None, [*started, ahead]):
                task.close()

    def release(self, shuffle: int) -> None:
        for descriptor in self._files.pop(shuffle, ()):
            os.close(descriptor)

    def close(self) -> None:
        for slot in range(self.workers):
            self._stop(slot)
        for shuffle in list(self._files):
            self.release(shuffle)

    def _has_room(self, started: deque[_Task]) -> bool:
        busy = len(self._running) >= min(self.workers, self._cores())
        if busy or len(started) >= 4 * self.workers:
            return False
        return not any(isinstance(task.outcome, ExprserError) for task in started)

    def _start(self, slot: int, task: _Task) -> None:
        self._running[slot] = task
        child = self._children[slot] or self._spawn(slot)
        stage = self._plan.stages[task.stage]
        shuffles = self._plan.shuffles_used(stage, task.transfer.message[0] == "broadcast")
        task.attempts += 1
        task.received = 0
        with ExitStack() as opened:
            descriptors = [self.files(number)[slot] for number in shuffles]
            descriptors += opened.enter_context(task.transfer.open())
            child.send([task.stage, task.ordinal, shuffles, task.transfer.message], descriptors)

    def _spawn(self, slot: int) -> Child:
        child = self._children[slot] = self._source.take()
        child.send(self._spec.pack())
        return child

    def _stop(self, slot: int) -> None:
        # A fork that drops a stream must say nothing to children that are not its own.
        finished = self._running.pop(slot, None) is None and os.getpid() == self._owner
        if child := self._children[slot]:
            self._children[slot] = None
            self._source.give_back(child, finished)

    def files(self, shuffle: int) -> list[int]:
        """A shuffle's nameless file, opened once for each worker to give each its own offset."""
        if shuffle not in self._files:
            descriptors = self._files[shuffle] = []
            with (
                file_errors("the temporary folder"),
                tempfile.NamedTemporaryFile(prefix="exprser-") as named,
            ):
                for _ in range(self.workers):
                    descriptors.append(os.open(named.name, os.O_RDWR | os.O_APPEND))
        return self._files[shuffle]

    def _listen(self, head: _Task) -> None:
        slots: dict[Any, int] = {self._children[slot]: slot for slot in self._running}
        for child in ready(list(slots)):
            slot = slots[child]
            task = self._running[slot]
            try:
                self._take(child, task, child.receive(), task is head)
            except ExprserError as error:
                self._stop(slot)
                retry = isinstance(error, ChildDied) and task.transfer.repeatable
                if retry and task.attempts < _ATTEMPTS:
                    self.tally.counts["retries"] += 1
                    task.waiting.clear()
                    self._start(slot, task)
                else:
                    task.outcome = error
            if task.outcome:
                self._running.pop(slot, None)

    def _take(self, child: Child, task: _Task, message: Any, is_head: bool) -> None:
        result: TaskEvent | int
        try:
            match message:
                case ["chunk", int(output), int(count), bytes(data)] if (
                    0 <= output < len(self._plan.outputs)
                ):
                    result = Chunk(output, count, data)
                case ["rejected", error, str(step)] if self.handling.report:
                    result = Rejected(messages.error_from(error), step)
                case ["provisional", error, str(step), list(taken), bool(fatal)] if all(
                    type(count) is int for count in taken
                ):
                    result = Provisional(messages.error_from(error), step, taken, fatal)
                case ["done", list(runs), tally]:
                    Tally().absorb(tally)  # Only to check its form; it counts in the task's turn.
                    task.outcome = Done([*map(self._run, runs)], task.transfer.size)
                    task.tally = tally
                    return
                case _:
                    raise ValueError
        except ValueError:
            child.reject("it is not a task's result")
        task.received += 1
        if task.received <= task.given:
            return
        if self._encoding.kept:
            result = self._opened(result)
        elif isinstance(result, Chunk) and (task.waiting or not is_head):
            task.spool = task.spool or Spool()
            with file_errors("the temporary folder"):
                result = task.spool.append(result)
        task.waiting.append(result)

    def _run(self, data: Any) -> Run:
        match data:
            case [int(lane), int(), list(blocks)] if lane in self._lanes and blocks:
                forms = {tuple(map(type, block)) if type(block) is list else () for block in blocks}
                if forms == {(bytes, int, int, int, int)}:
                    return Run(lane, self._lanes[lane].side, [*map(Block._make, blocks)])
        raise ValueError

    def _results(self, task: _Task) -> Iterator[TaskEvent]:
        while task.waiting:
            waiting: Any = task.waiting.popleft()
            result = task.spool.read(waiting) if task.spool and type(waiting) is int else waiting
            task.given += 1
            yield self._opened(result)

    def _opened(self, result: TaskEvent) -> TaskEvent:
        """A chunk as `Records`, where Python values are wanted. Any other result as it is."""
        if not isinstance(result, Chunk) or self._encoding.formats or self._encoding.relayed:
            return result
        data = result.data
        records = load(data) if self._spec.trusted else values.decode(data, canonical=False)
        if not self._spec.trusted and type(records) is not list:
            raise messages.bad_reply("it is not a list")
        return Records(result.output, records)
