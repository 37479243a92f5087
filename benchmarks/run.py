"""Times exprser beside its peers, checks that all give the same results, and prints Markdown.

Run it on a quiet machine. `make bench ARGS="peers --chart docs/performance.svg"` runs one section.
"""

import argparse
import os
import subprocess
import sys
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
from measuring import agreed, heading, mean, row, timed  # noqa: E402

MB = 1_000_000
ALL = workloads.CORE + workloads.SHUFFLES + workloads.OPERATORS
ALL += workloads.FORMATS + workloads.GROUPS


def against_peers(chosen, size, core):
    columns = "exprser", "plain loop", "PySpark", "dask.bag", "Polars", "exprser on Spark"
    columns = columns if core else columns[:3]
    heading(f"Seconds on {size // MB} MB", "Job", *columns)
    times = {}
    for workload in chosen:
        path, repeat = inputs.path(workload.input, size), 3 if core else 1
        sides = [side(workload, path, repeat) for side in (interfaces.library, interfaces.plain)]
        peers.on_pyspark(workload, inputs.path(workload.input, size // 20))  # Warms it.
        sides.append(timed(lambda: peers.on_pyspark(workload, path), repeat=1 + core))
        if core:
            sides.append(timed(lambda: peers.on_dask(workload, path)))
            sides.append(timed(lambda: peers.on_polars(workload, path), repeat=3))
            sides.append(interfaces.on_spark(workload, path, 2))
        times[workload.name] = agreed(workload.name, dict(zip(columns, sides)))
        row(workload.name, *times[workload.name].values())
    speedups = [mean(job[side] / job["exprser"] for job in times.values()) for side in columns]
    row("**geometric mean / exprser**", *speedups)
    return {name: {side: job[side] for side in columns[:5]} for name, job in times.items()}


def core_jobs(options):
    times = against_peers(workloads.CORE, options.mb * MB, core=True)
    if options.chart:
        Path(options.chart).write_text(chart.bars(times))


def shuffles(options):
    against_peers(workloads.SHUFFLES, options.mb * MB * 3 // 4, core=False)


def matrix(title, chosen, size, options):
    through = {name: interfaces.ALL[name] for name in options.through}
    heading(title, "Job", "plain loop", *through, "loop / library")
    unit = 1 if size else 1000
    for workload in chosen:
        if options.only in workload.name:
            path = inputs.path(workload.input, size)
            sides = {"plain loop": interfaces.plain(workload, path, options.repeat)}
            sides |= {name: run(workload, path, options.repeat) for name, run in through.items()}
            seconds = agreed(workload.name, sides)
            speedup = seconds["plain loop"] / seconds["library"]
            row(workload.name, *[s and s * unit for s in seconds.values()], speedup)


def everything(options):
    matrix(f"Seconds on {options.matrix_mb} MB", ALL, options.matrix_mb * MB, options)


def small(options):
    matrix("Milliseconds on ten lines", ALL, 0, options)


def untuned(options):
    size = options.mb * MB // 2
    matrix(f"Awkward inputs, seconds on {size // MB} MB", workloads.UNTUNED, size, options)


def scaling(options):
    heading("Ten times the input, with `--memory 256M`", "Job", "MB", "s", "largest process (MB)")
    sorting, hot = workloads.SHUFFLES[1], workloads.UNTUNED[6]
    for workload, share in ((workloads.CORE[0], 1), (sorting, 5), (hot, 10)):
        for mb in (options.mb // share, 10 * options.mb // share):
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
    "scaling": scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--mb", type=int, default=100, help="the size of the large inputs")
    parser.add_argument("--matrix-mb", type=int, default=10, help="the size for `everything`")
    parser.add_argument("--through", nargs="+", choices=interfaces.ALL, default=[*interfaces.ALL])
    parser.add_argument("--only", default="", help="only the jobs with this in their name")
    parser.add_argument(
        "--repeat", type=int, default=1, help="runs of each, of which the best counts"
    )
    parser.add_argument("--chart", help="where `peers` writes an SVG chart")
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        SECTIONS[section](options)
