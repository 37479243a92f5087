"""Times exprser beside its peers, checks that all give the same results, and prints Markdown.

Run it on a quiet machine. `make bench ARGS="peers --chart docs/performance.svg"` runs one section.
"""

import argparse
import os
import subprocess
import sys
from functools import partial
from itertools import islice
from pathlib import Path

# Both change the speed of every Python that a benchmark starts.
for _name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
    if os.environ.pop(_name, None):
        os.execv(sys.executable, [sys.executable, *sys.argv])

import calls  # noqa: E402
import chart  # noqa: E402
import inputs  # noqa: E402
import interfaces  # noqa: E402
import peers  # noqa: E402
import targets  # noqa: E402
import workloads  # noqa: E402
from measuring import heading, mean, race, row, timed  # noqa: E402

MB = 1_000_000
ALL = workloads.CORE + workloads.SHUFFLES + workloads.OPERATORS
ALL += workloads.FORMATS + workloads.GROUPS


def _peer(run):
    return lambda workload, path: timed(lambda: run(workload, path))


PEERS = {
    "exprser": interfaces.library,
    "plain loop": interfaces.plain,
    "PySpark": _peer(peers.on_pyspark),
    "dask.bag": _peer(peers.on_dask),
    "Polars": _peer(peers.on_polars),
    "exprser on Spark": interfaces.on_spark,
    "`exprser run`": interfaces.command_line,
}


def raced(workload, size, sides, repeat):
    path = inputs.path(workload.input, size)
    bound = {name: partial(run, workload, path) for name, run in sides.items()}
    return race(workload.name, bound, repeat)


def against_peers(chosen, size, sides, repeat):
    heading(f"Seconds on {size // MB} MB", "Job", *sides)
    times = {}
    for workload in chosen:
        peers.on_pyspark(workload, inputs.path(workload.input, size // 20))  # Warms it.
        times[workload.name] = raced(workload, size, sides, repeat)
        row(workload.name, *times[workload.name].values())
    speedups = [mean(job[side] / job["exprser"] for job in times.values()) for side in sides]
    row("**geometric mean / exprser**", *speedups)
    return {name: dict(islice(job.items(), 5)) for name, job in times.items()}


def core_jobs(options):
    times = against_peers(workloads.CORE, options.mb * MB, PEERS, options.repeat or 3)
    if options.chart:
        Path(options.chart).write_text(chart.bars(times))


def shuffles(options):
    sides = dict(islice(PEERS.items(), 3))
    against_peers(workloads.SHUFFLES, options.mb * MB, sides, options.repeat or 1)


def matrix(title, chosen, size, options):
    sides = {name: interfaces.ALL[name] for name in options.through}
    heading(title, "Job", *sides)
    unit = 1 if size else 1000
    for workload in chosen:
        if options.only in workload.name:
            seconds = raced(workload, size, sides, options.repeat or 1)
            row(workload.name, *[s and s * unit for s in seconds.values()])


def everything(options):
    matrix(f"Seconds on {options.mb} MB", ALL, options.mb * MB, options)


def small(options):
    matrix("Milliseconds on ten lines", ALL, 0, options)


def untuned(options):
    matrix(
        f"Awkward inputs, seconds on {options.mb} MB", workloads.UNTUNED, options.mb * MB, options
    )


def huge(options):
    matrix(f"Seconds on {10 * options.mb} MB", workloads.CORE, 10 * options.mb * MB, options)


def scaling(options):
    heading("Ten times the input, with `--memory 256M`", "Job", "MB", "s", "largest process (MB)")
    for workload in workloads.CORE[0], workloads.SHUFFLES[1], *workloads.UNTUNED[6:8]:
        for mb in options.mb, 10 * options.mb:
            path = inputs.path(workload.input, mb * MB)
            job = interfaces.payload_of(workload)
            command = [interfaces.EXPRSER, "run", job, path, "--memory", "256M"]
            watcher = [sys.executable, Path(__file__).with_name("peak.py"), *command]
            seconds, peak = subprocess.check_output(watcher, text=True).split()
            row(workload.name, mb, float(seconds), int(peak))


SECTIONS = {
    "calls": lambda options: calls.run(),
    "targets": lambda options: targets.run(options.mb * MB),
    "peers": core_jobs,
    "shuffles": shuffles,
    "untuned": untuned,
    "everything": everything,
    "small": small,
    "huge": huge,
    "scaling": scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--mb", type=int, default=100, help="the size of the large inputs")
    parser.add_argument("--through", nargs="+", choices=interfaces.ALL, default=[*interfaces.ALL])
    parser.add_argument("--only", default="", help="only the jobs with this in their name")
    parser.add_argument("--repeat", type=int, help="runs of each, of which the best counts")
    parser.add_argument("--chart", help="where `peers` writes an SVG chart")
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        SECTIONS[section](options)
