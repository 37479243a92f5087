"""Finds Hadoop's commands, and runs them."""

from __future__ import annotations

import os
import re
import shutil
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from subprocess import DEVNULL, PIPE, STDOUT, Popen
from typing import NamedTuple

from exprser.errors import ExprserError

from ...execute.cluster.nodes import node_setup, own_version
from ...sandbox import messages
from .protocol import from_line

LOG_LINES = 2000
TASK_ERROR = "exprser task error: "
"""A task prints this before its error, as data. Only the local runner passes that on."""
TASK_FAILED, OTHER_VERSION = 75, 78
"""A task's exit statuses, which YARN does pass on."""

_JOB = re.compile(r"(?:Submitting tokens for|Running) job: (job_\w+)")
_NOISE = re.compile(r"SLF4J|log4j:|WARNING:|Picked up |packageJobJar|\s+at ")
_CAUSE = re.compile(r"error\[|Error: |Exception|ERROR |failed with|^\w+: ")
_NOT_STARTED = re.compile(
    r"No module named.*|Cannot run program.*|subprocess (?:failed|exited) with (?:error )?"
    r"code (?:1|2|126|127)$"
)
"""What a task leaves if the program is missing, or is an exprser that knows no such task."""
_HINT = "read the logs of Hadoop's tasks; on a cluster, give URLs such as hdfs:// for paths"


class Install(NamedTuple):
    streaming: list[str]
    shell: list[str]
    """`hadoop fs`."""
    job: list[str]
    """`mapred job`."""


USUAL = Install(["mapred", "streaming"], ["hadoop", "fs"], ["mapred", "job"])


def find(classpath: str | None) -> Install:
    if not classpath:
        home = os.environ.get("HADOOP_HOME")
        mapred = shutil.which("mapred", path=os.path.join(home, "bin")) if home else None
        if mapred := mapred or shutil.which("mapred"):
            folder = os.path.dirname(os.path.abspath(mapred))
            hadoop = shutil.which("hadoop", path=folder) or "hadoop"
            mapred = os.path.abspath(mapred)
            return Install([mapred, "streaming"], [hadoop, "fs"], [mapred, "job"])
    classpath = classpath or os.environ.get("HADOOP_CLASSPATH")
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    if not classpath:
        hint = "put `mapred` on PATH, set HADOOP_HOME, or give Hadoop's jars with --classpath"
        raise ExprserError("no-hadoop", "cannot find Hadoop", hint)
    if not java:
        raise ExprserError("no-hadoop", "cannot find Java", "put `java` on PATH, or set JAVA_HOME")
    # Commands run in a folder of their own.
    jars = os.pathsep.join(map(os.path.abspath, classpath.strip().split(os.pathsep)))
    return Install(
        [java, "-cp", jars, "org.apache.hadoop.streaming.HadoopStreaming"],
        [java, "-cp", f"{jars}{os.pathsep}.", "org.apache.hadoop.fs.FsShell"],
        [java, "-cp", jars, "org.apache.hadoop.mapred.JobClient"],
    )


def properties(defines: Mapping[str, str]) -> list[str]:
    return [part for item in defines.items() for part in ("-D", "=".join(item))]


class Outcome(NamedTuple):
    code: int
    log: Sequence[str]
    """The end of what the command printed."""

    def check(self, what: str, code: str = "hadoop-failed", hint: str = "") -> None:
        if not self.code:
            return
        lines = [line.strip() for line in self.log if line.strip() and not _NOISE.match(line)]
        causes = list(dict.fromkeys(filter(_CAUSE.search, lines)))
        told = " | ".join(line[:400] for line in causes[:3] or lines[-3:])
        hint = hint or "check the URL, its permissions and Hadoop's settings"
        raise ExprserError(code, f"{what} failed with status {self.code}: {told}", hint)

    def check_job(self, name: str) -> None:
        """As `check`, but a task's own error comes first."""
        if not self.code:
            return
        for line in self.log:
            if line.startswith(TASK_ERROR):
                raise messages.error_from(from_line(line.removeprefix(TASK_ERROR)))
        if any(line.endswith(f"failed with code {OTHER_VERSION}") for line in self.log):
            raise node_setup(f"a node of {name} has another exprser than {own_version()}")
        if found := next(filter(None, map(_NOT_STARTED.search, self.log)), None):
            raise node_setup(f"a node of {name} cannot start exprser: {found[0][:300]}")
        self.check(name, hint=_HINT)


def call(
    command: Sequence[str],
    folder: str,
    keep: int | None = LOG_LINES,
    watch: Callable[[str], object] = lambda line: None,
) -> Outcome:
    """Runs a command, shows `watch` each line that it prints, and keeps the last `keep`.

    It runs in `folder`, where Hadoop's local runner links the files that it ships.
    """
    # `hadoop fs` insists on this file. It is found only if the class path has no other.
    with open(os.path.join(folder, "core-site.xml"), "w") as file:
        file.write("<configuration/>")
    with Popen(command, cwd=folder, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT) as process:
        log: deque[str] = deque(maxlen=keep)
        try:
            for line in process.stdout or ():
                log.append(line.decode(errors="replace").rstrip("\r\n"))
                watch(log[-1])
            return Outcome(process.wait(), list(log))
        except BaseException:
            process.terminate()
            raise


def run_job(
    command: Sequence[str], folder: str, job_tool: Sequence[str], on_job: Callable[[str], object]
) -> None:
    """Runs a Streaming job. If this process is interrupted, the cluster's job is killed too."""
    name = ""

    def watch(line: str) -> None:
        nonlocal name
        if found := _JOB.search(line):
            name = found[1]
            if "Running" in found[0]:
                on_job(name)

    try:
        outcome = call(command, folder, watch=watch)
    except BaseException:
        if name and "_local" not in name:  # The local runner's job ends with its JVM.
            call([*job_tool, "-kill", name], folder)
        raise
    outcome.check_job(f"Hadoop {name or 'Streaming'}")
