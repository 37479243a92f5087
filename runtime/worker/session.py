"""The child's side of the daemon: one payload, then one run for each request.

The child answers with `[results, state]`. `results` is ready for the response. `state` is False if
more follows, True if it waits to hear that the body has grown, or the run's summary or error.
"""

from __future__ import annotations

import os
import resource
import sys
from collections.abc import Iterable
from time import perf_counter
from typing import Any

import msgpack

from exprser import values
from exprser.errors import ExprserError
from exprser.load import load
from exprser.policy import Policy
from exprser.tree import Function, Step

from ..execute.events import Records, Rejected
from ..execute.inline import in_process
from ..execute.program import Program
from ..execute.schedule import Schedule
from ..execute.sinks import encoded, labelled
from ..execute.summary import Summary, Tally
from ..execute.task import run_task
from ..formats import OutputFormat, pack, unpack_output
from ..job.operators import check, job_around, report_format
from ..job.settings import Settings
from ..plan.planner import plan
from ..plan.stages import Source
from ..sandbox import messages
from ..sandbox.child.link import Link
from .body import Body, tasks_of
from .protocol import described

_JSON_LINES = OutputFormat("jsonl")
_FLUSH = 64 << 10
_IDLE_MEMORY = 64 << 20
"""A child that has grown by more ends after its request, since a heap is seldom given back."""
_SPILL_SHARE = 2
"""The engine plans for this fraction of the memory limit, since its weights are estimates."""


def serve(link: Link) -> None:
    (payload, policy_data), (scratch,) = link.receive()
    policy = messages.policy_from(*policy_data)
    session = _Session(link, policy, _steps(payload, policy), scratch)
    link.send(session.description())
    most = _peak_memory() + _IDLE_MEMORY
    for (options, head, size, complete), descriptors in link:
        session.answer(options, head, size, complete, descriptors)
        if _peak_memory() > most:
            return


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << (sys.platform != "darwin") * 10


def _steps(payload: bytes, policy: Policy) -> tuple[Step, ...]:
    loaded = load(payload, policy)
    if isinstance(loaded, Function):
        return job_around(loaded)
    check(loaded)
    return loaded


class _Session:
    def __init__(self, link: Link, policy: Policy, steps: tuple[Step, ...], scratch: int) -> None:
        self._link, self._scratch = link, scratch
        self._plan = plan(steps)
        self._program = Program(self._plan, policy)
        self._sources = {
            position: stage.source
            for position, stage in enumerate(self._plan.stages)
            if isinstance(stage.source, Source)
        }
        self._flowing = {
            source.name: self._plan.flows(self._plan.stages[position])
            for position, source in self._sources.items()
        }
        self._settings = Settings(memory=(link.limits.memory or 0) // _SPILL_SHARE)
        failing = self._settings.handling(1)
        self._handlings = {
            "fail": failing,
            "skip": failing._replace(skip=True),
            "report": failing._replace(skip=True, report=True),
        }
        self._unsent = bytearray()

    def description(self) -> dict[str, Any]:
        inputs = {
            name: {"format": fmt.kind, "flows": self._flowing[name], "reader": pack(fmt)}
            for name, fmt in self._sources.values()
        }
        outputs = {
            name: {"map_only": map_only, "report": report and report.options}
            for name, report, map_only in self._plan.outputs
        }
        return {"inputs": inputs, "outputs": outputs}

    def answer(
        self, options: dict[str, Any], head: bytes, size: int, complete: bool, spool: list[int]
    ) -> None:
        body = Body(spool[0] if spool else head, size, complete, self._more)
        state: Any
        try:
            state = _told(self._run(options, body))
        except ExprserError as error:
            if error.code == "out-of-memory":
                raise  # What was being built when it ran out is best not used again.
            state = messages.error_data(error)
        for descriptor in spool:
            os.close(descriptor)
        if self._plan.shuffles and os.lseek(self._scratch, 0, os.SEEK_CUR):
            os.ftruncate(self._scratch, os.lseek(self._scratch, 0, os.SEEK_SET))
        self.flush(state)

    def flush(self, state: Any = False) -> None:
        results, self._unsent = self._unsent, bytearray()
        self._link.send([results, state])

    def _more(self) -> tuple[int, bool]:
        self.flush(True)
        size, complete = self._link.receive()[0]
        return size, complete

    def _run(self, options: dict[str, Any], body: Body) -> Summary:
        tasks = tasks_of(body, options["content_type"], options["gzip"], self._flowing)
        handling = self._handlings[options["on_error"]]
        if len(self._plan.stages) > 1:
            executor = in_process(self._program, self._settings, self._scratch)
            executor.handling = handling
            schedule = Schedule(self._plan, executor)
            given = {position: tasks(*source) for position, source in self._sources.items()}
            self._write(schedule.run(given), options)
            return schedule.summary()
        # A lone stage has nothing to schedule, and a schedule would cost a small run dearly.
        started, tally = perf_counter(), Tally()
        for ordinal, batches in enumerate(tasks(*self._sources[0])):
            self._write(run_task(self._program, 0, batches, tally, handling, ordinal), options)
        seconds = perf_counter() - started
        return tally.summary(self._plan, seconds, (seconds,))

    def _write(self, events: Iterable[object], options: dict[str, Any]) -> None:
        for event in events:
            if isinstance(event, Records) and options["binary"]:
                self._unsent += self._item(options["format"], event)
            elif isinstance(event, Records):
                self._unsent += self._lines(event)
            elif isinstance(event, Rejected):
                error = values.encode(described(event.error))
                self._unsent += msgpack.packb(["rejected", event.step, error])
            if len(self._unsent) >= _FLUSH:
                self.flush()

    def _lines(self, event: Records) -> bytes:
        return encoded(_JSON_LINES, list(labelled(self._plan.outputs, event)))

    def _item(self, wanted: list[Any] | None, event: Records) -> bytes:
        name, report, _ = self._plan.outputs[event.output]
        if wanted is None:
            item = ["records", name, values.encode(event.records)]
        else:
            fmt = report_format(report) if report else unpack_output(wanted)
            item = ["chunk", name, encoded(fmt, event.records)]
        packed: bytes = msgpack.packb(item)
        return packed


def _told(summary: Summary) -> dict[str, Any]:
    told = summary._asdict() | {"joins": [join._asdict() for join in summary.joins]}
    del told["retries"]
    return told
