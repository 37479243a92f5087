"""Finds Hadoop's commands, and runs them."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from exprser.errors import ExprserError

from .streaming import FAILED_TASKS

_LOG_LINES = 2000
_CAUSE = re.compile(r"error\[|Error: |Exception|ERROR |No module named|^\w+: ")


class Install(NamedTuple):
    streaming: list[str]
    shell: list[str]
    """`hadoop fs`."""


USUAL = Install(["mapred", "streaming"], ["hadoop", "fs"])


def find(classpath: str | None) -> Install:
    if not classpath:
        home = os.environ.get("HADOOP_HOME")
        mapred = shutil.which("mapred", path=os.path.join(home, "bin")) if home else None
        if mapred := mapred or shutil.which("mapred"):
            folder = os.path.dirname(os.path.abspath(mapred))
            hadoop = shutil.which("hadoop", path=folder) or "hadoop"
            return Install([os.path.abspath(mapred), "streaming"], [hadoop, "fs"])
    classpath = classpath or os.environ.get("HADOOP_CLASSPATH")
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=os.path.join(home, "bin") if home else None)
    if not classpath or not java:
        raise ExprserError(
            "no-hadoop",
            "cannot find Java" if classpath else "cannot find Hadoop",
            "put `java` on PATH, or set JAVA_HOME"
            if classpath
            else "put `mapred` on PATH, set HADOOP_HOME, or give Hadoop's jars with --classpath",
        )
    # Commands run in a folder of their own.
    jars = os.pathsep.join(map(os.path.abspath, classpath.strip().split(os.pathsep)))
    return Install(
        [java, "-cp", jars, "org.apache.hadoop.streaming.HadoopStreaming"],
        [java, "-cp", f"{jars}{os.pathsep}.", "org.apache.hadoop.fs.FsShell"],
    )


class Outcome(NamedTuple):
    code: int
    log: Sequence[str]
    """The end of what it printed."""

    @property
    def has_failed_tasks(self) -> bool:
        return any(line.strip().startswith(f"{FAILED_TASKS}=") for line in self.log)

    def check(self, what: str) -> None:
        if not self.code:
            return
        causes = list(dict.fromkeys(line.strip() for line in self.log if _CAUSE.search(line)))
        told = " | ".join(line[:400] for line in causes[:3] or self.log[-3:])
        raise ExprserError(
            "hadoop-failed",
            f"{what} failed with status {self.code}: {told}",
            "nodes need exprser (see -D exprser.command) and, on a cluster, URLs such as hdfs://"
            " for paths; --dry-run prints the commands",
        )


def call(command: Sequence[str], folder: str, keep: int | None = _LOG_LINES) -> Outcome:
    """Runs a command in `folder`, where Hadoop's local runner links the files that it ships.

    The last `keep` lines that it prints are kept.
    """
    # `hadoop fs` insists on this file. It is found only if the class path has no other.
    with open(os.path.join(folder, "core-site.xml"), "w") as file:
        file.write("<configuration/>")
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            log = deque((line.rstrip() for line in process.stdout or ()), keep)
            return Outcome(process.wait(), list(log))
        except BaseException:
            process.terminate()
            raise
