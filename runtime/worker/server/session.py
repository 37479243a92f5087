"""A confined child of the worker. It describes or runs one team's one payload, request by request.

A child that a driver has asked for runs that driver's tasks instead.
"""

from __future__ import annotations

import os
import resource
import sys
from functools import lru_cache
from typing import Any

from exprser import parameters
from exprser.errors import ExprserError

from ...execute import serve as tasks
from ...execute.inline import in_process
from ...execute.program import Program
from ...execute.schedule import Schedule
from ...execute.spec import TaskSpec
from ...formats import pack
from ...job.field_policy import refuse_guesses
from ...job.operators import input_names
from ...plan.planner import plan
from ...plan.stages import Source
from ...sandbox import messages
from ...sandbox.child.link import Link
from .body import ReceivedBody, tasks_of
from .results import Results

_IDLE_MEMORY = 64 << 20
"""A child that has grown by more ends after its request, since a heap is seldom given back."""


def serve(link: Link) -> None:
    most = _peak_memory() + _IDLE_MEMORY
    for (kind, *parts), descriptors in link:
        if kind == "tasks":
            return tasks.serve(link)
        if kind == "describe":
            link.send(_description(TaskSpec.unpack(*parts[0])))
        else:
            last = _run(link, *parts, *descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
            link.send(last)
        if _peak_memory() > most:
            break
    return None


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << (sys.platform != "darwin") * 10


def _description(spec: TaskSpec) -> dict[str, Any]:
    steps = spec.steps()
    spec.policy.with_keys(parameters.secret_names(steps))  # Refuses a secret that the team lacks.
    planned = plan(parameters.with_placeholders(steps))
    inputs = {
        x.source.name: {
            "format": x.source.format.kind,
            "flows": planned.flows(x),
            "reader": pack(x.source.format),
        }
        for x in planned.stages
        if isinstance(x.source, Source)
    }
    outputs = {
        name: {"map_only": map_only, "report": report and report.options}
        for name, report, map_only in planned.outputs
    }
    params = {name: parameters.describe(x) for name, x in parameters.declared(steps).items()}
    return {
        "inputs": inputs,
        "outputs": outputs,
        "params": params,
        "calls_hosts": planned.calls_hosts,
    }


@lru_cache(maxsize=1)
def _loaded(payload: bytes, rest: bytes) -> tuple[TaskSpec, Program, Any]:
    spec = TaskSpec.unpack(payload, rest)
    steps, params = spec.bound_job()
    return spec, Program(plan(steps), spec.policy), params


def _run(
    link: Link,
    packed: list[bytes],
    options: list[Any],
    body: list[Any],
    scratch: int,
    spool: int = -1,
) -> list[Any]:
    """Sends the run's results, and gives its last message: a summary or an error."""
    (binary, content_type, gzip, guards_pseudonyms), (head, size, complete) = options, body
    spec, program, params = _loaded(*packed)
    planned, results = program.plan, Results(link, spec, program.plan, binary)

    if guards_pseudonyms:
        refuse_guesses(planned.steps, input_names(planned.steps))

    def more() -> tuple[int, bool]:
        results.flush()
        link.send(["more"])
        size, complete = link.receive()[0]
        return size, complete

    sources = {at: x.source for at, x in enumerate(planned.stages) if isinstance(x.source, Source)}
    flowing = {
        x.name: planned.flows(planned.stages[at]) and not complete for at, x in sources.items()
    }
    executor = in_process(program, spec.settings, scratch)
    executor.handling = spec._replace(size=size if complete else None).handling
    schedule = Schedule(planned, executor)
    results.start(params, planned.calls_hosts)
    try:
        upload = ReceivedBody(head if spool < 0 else spool, size, complete, more)
        tasks_for = tasks_of(upload, content_type, gzip, flowing)
        formats = {at: program.input_format(at, executor.handling) for at in sources}
        results.send(
            schedule.run({at: tasks_for(x.name, formats[at]) for at, x in sources.items()})
        )
    except ExprserError as error:
        if error.code == "out-of-memory":
            raise  # What was being built when memory ran out is best not used again.
        results.flush()
        return ["error", messages.error_data(error)]
    return results.ending(schedule.summary())
