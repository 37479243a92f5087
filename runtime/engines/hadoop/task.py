"""A task of the Hadoop engine: `exprser map` or `reduce`, set up by a file that was shipped."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterable
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from exprser.errors import ExprserError

from ...execute.cluster.task import DONE, run_groups
from ...execute.streaming.command import Command, Counters
from ...formats.versions import input_changed
from ...io.storage import file_errors
from ...sandbox import messages
from . import install, protocol, streaming
from .files import HadoopStorage, Shell
from .protocol import Setup

_COUNTED = ("in", "out", "rejected")


def run_task(job: str, setup: str, command: Command) -> Counters:
    """A failure ends the process with a status that `install.Outcome` can explain."""
    try:
        with file_errors():
            with open(job, "rb") as payload_file, open(setup, "rb") as setup_file:
                told = Setup.decode(payload_file.read(), setup_file.read())
            if command.action == "map" and command.reducers:
                return _route(told)
            return _run(told, command)
    except ExprserError as error:
        encoded = protocol.to_line(messages.error_data(error)).decode()
        print(f"{error}\n{install.TASK_ERROR}{encoded}", file=sys.stderr)
        sys.exit(install.OTHER_VERSION if error.code == "node-setup" else install.TASK_FAILED)
    except Exception:
        traceback.print_exc()
        sys.exit(install.TASK_FAILED)


def _route(setup: Setup) -> Counters:
    """Prints each line once for every reducer that needs it."""
    for line in sys.stdin.buffer:
        for key in setup.routes.get(line[: line.index(b"\t")], ()):
            sys.stdout.buffer.writelines([key, b"\t", line])
    return Counters(0, 0, 0, [])


def _run(setup: Setup, command: Command) -> Counters:
    lines: Iterable[bytes] = sys.stdin.buffer
    if setup.ranges:
        name = protocol.range_name(urlsplit(command.file).path, command.offset)
        if name not in setup.ranges:
            raise input_changed(command.file, "replaced")
        lines = [setup.ranges[name]]
    with TemporaryDirectory(prefix="exprser-") as home:
        storage = HadoopStorage(_shell(setup, home))
        os.mkdir(reports := f"{home}/reports")
        given = map(protocol.given_in, lines)
        counts, retries = [0, 0, 0], streaming.attempt()
        last = streaming.is_last_attempt(command.action)
        for group, (label, data) in run_groups(setup.job, given, storage, last):
            if not isinstance(label, str):
                sys.stdout.buffer.write(protocol.block_line(label, data))
                continue
            if label == DONE:
                _count(data[2][0], counts, retries)
                retries = 0
            with open(f"{reports}/{protocol.report_name(group)}", "ab") as report:
                report.write(protocol.report_line(label, data))
        streaming.drain()  # By now, Hadoop has made the attempt's folder.
        storage.put(reports, os.listdir(reports), streaming.attempt_folder())
    return Counters(counts[0], counts[1], counts[2], [])


def _count(counts: dict[str, int], totals: list[int], retries: int) -> None:
    """Adds a task's counts to the totals for Hadoop's counters, and `retries` to those counts."""
    counts["retries"] = counts.get("retries", 0) + retries
    for name, count in counts.items():
        if (kind := name.partition(" ")[0]) in _COUNTED and name != "in columns":
            totals[_COUNTED.index(kind)] += count


def _shell(setup: Setup, home: str) -> Shell:
    """A YARN container has Hadoop's jars, the job's settings and its tokens, but no `hadoop`."""
    if "CONTAINER_ID" not in os.environ:
        return Shell(setup.shell, setup.defines, home)
    command = install.find(os.environ["CLASSPATH"]).shell
    return Shell([*command, "-conf", os.path.abspath("job.xml")], {}, home)
