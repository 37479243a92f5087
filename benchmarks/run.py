"""Times exprser beside its peers, checks that all give the same results, and prints Markdown.

Run it on a quiet machine. `make bench ARGS="tuned --only rating"` runs one section.
"""

import argparse
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

# Both change the speed of every Python that a benchmark starts.
for _name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
    if os.environ.pop(_name, None):
        os.execv(sys.executable, [sys.executable, *sys.argv])

import calls  # noqa: E402
import chart  # noqa: E402
import inputs  # noqa: E402
import interfaces  # noqa: E402
import jobs  # noqa: E402
import peers  # noqa: E402
import streams  # noqa: E402
import targets  # noqa: E402
import workloads  # noqa: E402
from measuring import heading, mean, race, row, timed  # noqa: E402

import examples  # noqa: E402

MB = 1_000_000
ALL = workloads.CORE + workloads.SHUFFLES + workloads.OPERATORS
ALL += workloads.FORMATS + workloads.GROUPS


PEERS = {
    "exprser": peers.on_exprser,
    "rows": partial(peers.on_exprser, columnar=False),
    "PySpark": peers.on_pyspark,
    "DuckDB": peers.on_duckdb,
}


def raced(workload, size, sides, repeat):
    path = inputs.path(workload.input, size)
    bound = {name: partial(run, workload, path) for name, run in sides.items()}
    return race(workload.name, bound, repeat)


def peer_side(run, benchmark, size):
    paths = [inputs.path(name, size) for _, name in benchmark.inputs]
    output = Path(interfaces.SCRATCH.name, "results")
    shutil.rmtree(output, ignore_errors=True)

    def written(_):
        for part in output.glob("part-*"):
            with part.open(encoding="utf-8") as lines:
                yield from (line.rstrip("\n") for line in lines)

    return timed(lambda: run(benchmark, paths, output), written if benchmark.writes else list)


def against_peers(title, chosen, options):
    size, times = options.mb * MB, {}
    heading(f"{title}, seconds on {options.mb} MB", "Job", *options.sides)
    for benchmark in chosen:
        if options.only not in benchmark.name:
            continue
        for side in options.sides:  # Warms each side.
            peer_side(PEERS[side], benchmark, size // 20)
        sides = {side: partial(peer_side, PEERS[side], benchmark, size) for side in options.sides}
        times[benchmark.name] = race(benchmark.name, sides, options.repeat or 1)
        row(benchmark.name, *times[benchmark.name].values())
    ours = options.sides[0]
    ratios = [mean(job[side] / job[ours] for job in times.values()) for side in options.sides]
    row(f"**geometric mean / {ours}**", *ratios)
    if options.chart:
        Path(options.chart).write_text(chart.bars(times))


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
    "tuned": partial(against_peers, "Jobs that the engine was tuned on", jobs.TUNED),
    "examples": lambda options: examples.run(options.mb * MB),
    "streams": lambda options: streams.run(options.mb * MB, options.repeat or 3),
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
    parser.add_argument("--sides", nargs="+", choices=PEERS, default=[*PEERS])
    parser.add_argument("--only", default="", help="only the jobs with this in their name")
    parser.add_argument("--repeat", type=int, help="runs of each, of which the best counts")
    parser.add_argument("--chart", help="where a comparison with peers writes an SVG chart")
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        SECTIONS[section](options)
