"""Times exprser beside its peers, checks that all give the same results, and prints Markdown.

Run it on a quiet machine. `make bench ARGS="unseen --only freight"` runs one section.
"""

import argparse
import os
import shutil
import sys
from functools import partial
from pathlib import Path

# Both change the speed of every Python that a benchmark starts.
for _name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"):
    if os.environ.pop(_name, None):
        os.execv(sys.executable, [sys.executable, *sys.argv])

import calls  # noqa: E402
import chart  # noqa: E402
import drivers  # noqa: E402
import inputs  # noqa: E402
import interfaces  # noqa: E402
import jobs  # noqa: E402
import memory  # noqa: E402
import peers  # noqa: E402
import streams  # noqa: E402
import unseen  # noqa: E402
from measuring import heading, mean, race, row, timed  # noqa: E402

import examples  # noqa: E402

MB = 1_000_000
PEERS = {
    "exprser": peers.on_exprser,
    "rows": partial(peers.on_exprser, columnar=False),
    "PySpark": peers.on_pyspark,
    "DuckDB": peers.on_duckdb,
    "exprser on Spark": lambda *given: peers.on_exprser(*given, engine=peers.spark()),
}


def peer_side(run, benchmark, size):
    paths = inputs.paths(benchmark, size)
    output = Path(interfaces.SCRATCH.name, "results")
    shutil.rmtree(output, ignore_errors=True)

    def written(_):
        for part in output.glob("part-*"):
            with part.open(encoding="utf-8") as lines:
                yield from (line.rstrip("\n") for line in lines)

    return timed(lambda: run(benchmark, paths, output), written if benchmark.writes else list)


def against_peers(title, chosen, options, names=("exprser", "rows", "PySpark", "DuckDB")):
    size, times, names = options.mb * MB, {}, options.sides or names
    heading(f"{title}, seconds on {options.mb} MB", "Job", *names)
    for benchmark in chosen:
        if options.only not in benchmark.name:
            continue
        for side in names:  # Warms each side.
            peer_side(PEERS[side], benchmark, size // 20)
        sides = {side: partial(peer_side, PEERS[side], benchmark, size) for side in names}
        times[benchmark.name] = race(benchmark.name, sides, options.repeat or 1)
        row(benchmark.name, *times[benchmark.name].values())
    ours = names[0]
    ratios = [mean(job[side] / job[ours] for job in times.values()) for side in names]
    row(f"**geometric mean / {ours}**", *ratios)
    if options.chart:
        Path(options.chart).write_text(chart.dots(times))


def matrix(size, options):
    """Each job through each interface. A size of 0 stands for ten lines."""
    title, unit = (
        (f"seconds on {size // MB} MB", 1) if size else ("milliseconds on ten lines", 1000)
    )
    heading(f"Interfaces, {title}", "Job", *options.through)
    table = []
    for benchmark in unseen.UNSEEN:
        if options.only not in benchmark.name:
            continue
        paths = inputs.paths(benchmark, size)
        sides = {name: partial(interfaces.ALL[name], benchmark, paths) for name in options.through}
        seconds = race(benchmark.name, sides, options.repeat or (1 if size else 3))
        table.append([unit * each for each in seconds.values()])
        row(benchmark.name, *table[-1])
    row("**geometric mean**", *map(mean, zip(*table)))


ON_SPARK = ("exprser on Spark", "PySpark")
SECTIONS = {
    "calls": lambda options: calls.run(),
    "unseen": partial(against_peers, "Jobs that the engine was not tuned on", unseen.UNSEEN),
    "tuned": partial(against_peers, "Jobs that the engine was tuned on", jobs.TUNED),
    "spark": partial(against_peers, "Unseen jobs on Spark", unseen.UNSEEN, names=ON_SPARK),
    "spark-tuned": partial(against_peers, "Tuned jobs on Spark", jobs.TUNED, names=ON_SPARK),
    "examples": lambda options: examples.run(options.mb * MB),
    "streams": lambda options: streams.run(options.mb * MB, options.repeat or 3),
    "large": lambda options: matrix(options.mb * MB, options),
    "small": partial(matrix, 0),
    "memory": lambda options: memory.run(options.mb * MB, options.only),
    "drivers": lambda options: drivers.run(options.mb * MB, options.only),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--mb", type=int, default=100, help="the size of the large inputs")
    parser.add_argument("--through", nargs="+", choices=interfaces.ALL, default=[*interfaces.ALL])
    parser.add_argument("--sides", nargs="+", choices=PEERS, help="the peers to compare")
    parser.add_argument("--only", default="", help="only the jobs with this in their name")
    parser.add_argument("--repeat", type=int, help="runs of each, of which the best counts")
    parser.add_argument("--chart", help="where a comparison with peers writes an SVG chart")
    options = parser.parse_args()
    for section in options.sections or SECTIONS:
        SECTIONS[section](options)
