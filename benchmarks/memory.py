"""How time and memory grow with the input, for jobs that hold much: by spilling, or in a table."""

import contextlib
import subprocess
import time
from operator import add

import inputs
import psutil
from interfaces import run_command
from jobs import TUNED, Benchmark
from measuring import heading, row


def look_up(lines):
    table = {f"k{n:07}": n % 100 for n in range(0, 4_000_000, 4)}
    fields = lines.map(lambda line: line.split("\t"))
    return fields.map(lambda f: (table.get(f[0], -1), int(f[1]))).reduce_by_key(add)


JOBS = [benchmark for benchmark in TUNED if benchmark.writes]
JOBS += [Benchmark("a million-entry table", look_up, [("lines", "keyed")], "", False, False)]


def watched(command):
    """The command's seconds, and the peak megabytes of its largest process."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, *[member.memory_info().rss for member in family])
        time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak // 1_000_000


def run(size, only):
    heading("Ten times the input, with `--memory 256M`", "Job", "MB", "s", "largest process (MB)")
    for benchmark in JOBS:
        if only not in benchmark.name:
            continue
        for each in size, 10 * size:
            command = run_command(benchmark, inputs.paths(benchmark, each))
            row(benchmark.name, each // 1_000_000, *watched([*command, "--memory", "256M"]))
