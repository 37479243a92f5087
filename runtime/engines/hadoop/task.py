"""A task of the Hadoop engine: `exprser map` or `reduce`, set up by a file that was shipped.

A job's own error would only be repeated by another attempt, and a cluster keeps standard error
where the engine cannot read it. So it is written as output, and the attempt succeeds.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from exprser import values
from exprser.errors import ExprserError

from ...execute.spec import TaskSpec
from ...execute.streaming import lines
from ...execute.streaming.command import Command, Counters
from ...sandbox import messages
from ...sandbox.parent.process import ChildDied
from . import streaming

_OFFSET_BITS = 44


def setup_data(spec: TaskSpec, inputs: dict[str, Any]) -> bytes:
    """`inputs` has, by name, each input's links, or None if its lines are tasks."""
    settings = spec.settings._replace(workers=1, isolate=True)
    _, rest = spec._replace(settings=settings, trusted=False).pack()
    return values.encode([rest, inputs])


def run_task(job: str, setup: str, command: Command, drive: Callable[..., Counters]) -> Counters:
    """`drive` is the pipe's function of that name."""
    with open(job, "rb") as payload_file, open(setup, "rb") as setup_file:
        payload, data = payload_file.read(), setup_file.read()
    rest, inputs = values.decode(data, canonical=False)
    command = command._replace(driven=True)
    if command.action == "map":
        command = _located(command, inputs[command.input])
    try:
        return drive(TaskSpec.unpack(payload, rest), command, _no_sink)
    except ChildDied:
        raise
    except ExprserError as error:
        print(error, file=sys.stderr)
        streaming.count(streaming.FAILED_TASKS, 1)
        when = [command.round or 0, command.origin, command.task]
        sys.stdout.buffer.write(lines.line(lines.FAILED, b"", [when, messages.error_data(error)]))
        return Counters(0, 0, 0, [])


def _located(command: Command, links: list[str] | None) -> Command:
    """Numbers a mapper by its place in the input, which Hadoop's own numbers do not follow."""
    if links is None:
        return command._replace(lines_are_tasks=True)
    if not links:
        return command._replace(origin=command.file, task=command.offset)
    number = int(command.file.rpartition("/")[2].partition(".")[0])
    return command._replace(file=links[number], task=number << _OFFSET_BITS | command.offset)


def _no_sink(outputs: object) -> None:
    raise ExprserError("bad-reply", "a child process's reply was refused: it is out of turn")
