"""What Hadoop Streaming tells a task, and what a task tells it.

Job properties come as environment variables, with `_` for each dot. Reports go to standard error.
"""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ...execute.streaming.command import Command
from ...io.folder import part_name
from ...job.settings import Settings

if TYPE_CHECKING:
    from ...execute.sinks import Sink
    from ...plan.stages import Output

_LONGEST_SILENCE = 30.0
_SIGNS = ("mapreduce_task_partition", "mapreduce_task_id", "mapreduce_task_ismap")


def in_hadoop() -> bool:
    return any(name in os.environ for name in _SIGNS)


def placed(command: Command) -> Command:
    """`command`, with what Hadoop says of this task."""
    command = command._replace(
        reducers=_number("mapreduce_job_reduces", 1), task=_number("mapreduce_task_partition", 0)
    )
    if command.action != "map":
        return command
    file = os.environ.get("mapreduce_map_input_file", command.file)  # noqa: SIM112
    return command._replace(file=file, offset=_number("mapreduce_map_input_start", 0))


def keep_alive(status: str) -> None:
    """Repeats the task's status until the process ends, since Hadoop kills a silent task."""
    timeout = _number("mapreduce_task_timeout", 0) / 1000
    pause = min(timeout / 4 or _LONGEST_SILENCE, _LONGEST_SILENCE)
    line = f"reporter:status:{status}\n".encode()

    def beat() -> None:
        while True:
            time.sleep(pause)
            os.write(2, line)

    os.write(2, line)
    threading.Thread(target=beat, daemon=True).start()


def attempt() -> int:
    """How many attempts at this task came before."""
    return int(_attempt_id().rpartition("_")[2] or 0)


def is_last_attempt(action: str) -> bool:
    """Whether Hadoop would not try the task again. Its local runner never does."""
    allowed = _number(f"mapreduce_{action}_maxattempts", 4)
    return "_local" in _attempt_id() or attempt() + 1 >= allowed


def attempt_folder() -> str:
    """Files here become the job's output if this attempt is the one that Hadoop keeps."""
    return os.environ["mapreduce_task_output_dir"]  # noqa: SIM112


def _attempt_id() -> str:
    return os.environ.get("mapreduce_task_attempt_id", "")  # noqa: SIM112


def count(name: str, amount: int) -> None:
    print(f"reporter:counter:exprser,{name},{amount}", file=sys.stderr, flush=True)


def drain() -> None:
    """Hadoop fails a task that stops reading, as one that ends in `take` may."""
    while os.read(sys.stdin.fileno(), 1 << 20):
        pass


def renamed(outputs: Sequence[Output], properties: Mapping[str, str]) -> list[Output]:
    """The outputs, with their reports named as `jof.file` and `jof.ext` say."""
    names = {
        name: properties[f"jof.{name}"] for name in ("file", "ext") if f"jof.{name}" in properties
    }
    return [
        out._replace(report=out.report._replace(options={**out.report.options, **names}))
        if out.report
        else out
        for out in outputs
    ]


@contextmanager
def task_sink(outputs: Sequence[Output], settings: Settings, task: int) -> Iterator[Sink]:
    """Standard output, but for a report, which gets its own name where Hadoop's folder is local."""
    from urllib.parse import unquote, urlsplit

    from ...execute import sinks
    from ...job.operators import report_format

    properties = {name.replace("_", "."): value for name, value in os.environ.items()}
    outputs = renamed(outputs, properties)
    folder, report = urlsplit(properties.get("mapreduce.task.output.dir", "")), outputs[0].report
    stream: Any = sys.stdout.buffer
    if not report or not folder.path or folder.scheme not in ("", "file"):
        with sinks.opened(stream, outputs, settings) as sink:
            yield sink
        return
    name = part_name(report_format(report), task, outputs[0].map_only)
    os.makedirs(unquote(folder.path), exist_ok=True)
    with (
        open(os.path.join(unquote(folder.path), name), "wb") as stream,
        sinks.opened(stream, outputs, settings) as sink,
    ):
        yield sink


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else default
