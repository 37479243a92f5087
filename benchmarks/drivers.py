"""The memory of the process that drives a cluster's job, at one size of input and at ten times it.

Hadoop is measured if it is installed, or if `HADOOP_CLASSPATH` names its jars.
"""

import contextlib
import os
import shutil
import subprocess
import time
from pathlib import Path

import inputs
import psutil
from interfaces import SCRATCH, run_command
from jobs import TUNED
from measuring import heading, row


def own_peak(command):
    """The peak megabytes of the command's own process, without its JVM and its tasks."""
    process, peak = psutil.Popen(command, env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak // 1_000_000


def run(size, only):
    has_hadoop = shutil.which("mapred") or os.environ.keys() & {"HADOOP_HOME", "HADOOP_CLASSPATH"}
    sizes = size, 10 * size
    heading("The driver's peak megabytes", "Job", "Engine", *(f"on {n // 10**6} MB" for n in sizes))
    for benchmark in (job for job in TUNED if job.writes and only in job.name):
        for engine in ["spark", "hadoop"] if has_hadoop else ["spark"]:
            options = ["--engine", engine, "--reducers", "4", "--overwrite"]
            options += ["-o", str(Path(SCRATCH.name, "parts"))]
            commands = (run_command(benchmark, inputs.paths(benchmark, each)) for each in sizes)
            row(benchmark.name, engine, *(own_peak([*command, *options]) for command in commands))
