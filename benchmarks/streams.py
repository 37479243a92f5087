"""A windowed sum over JSON lines: its rate beside Bytewax's, what checkpoints cost, and latency.

Each side runs on one core, and reads the file as a stream: windows close as the watermark moves.
"""

import json
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import inputs
from interfaces import EXPRSER
from measuring import heading, race, row, timed

from exprser_runtime import Job

SIZE, LATENESS = 60, 5
key = lambda e: e["sensor"]
seconds = lambda e: e["t"]
value = lambda e: e["value"]
add = lambda a, b: a + b
JOB = (
    Job.jsonl()
    .key_by(key)
    .window(seconds, size=SIZE, lateness=LATENESS)
    .map_values(value)
    .reduce_by_key(add)
)


def on_bytewax(path):
    import bytewax.operators as op
    from bytewax.connectors.files import FileSource
    from bytewax.dataflow import Dataflow
    from bytewax.operators import windowing
    from bytewax.testing import TestingSink, run_main

    epoch, results = datetime(1970, 1, 1, tzinfo=UTC), []
    # Its watermark also moves with the system's clock, which is held still so that none is late.
    clock = windowing.EventClock(
        lambda e: datetime.fromtimestamp(seconds(e), UTC),
        timedelta(seconds=LATENESS),
        now_getter=lambda: epoch,
        to_system_utc=lambda _: None,
    )
    windows = windowing.TumblingWindower(timedelta(seconds=SIZE), epoch)
    events = op.map(
        "parse", op.input("read", flow := Dataflow("sums"), FileSource(path)), json.loads
    )
    sums = windowing.fold_window(
        "sum",
        op.key_on("key", events, key),
        clock,
        windows,
        int,
        lambda total, e: add(total, value(e)),
        add,
        ordered=False,
    )
    op.output("collect", sums.down, TestingSink(results))
    run_main(flow)
    return [((n * SIZE, (n + 1) * SIZE, name), total) for name, (n, total) in results]


def on_exprser(path, checkpoint, **options):
    """Without a checkpoint a file would be run as a batch, so it then comes through a pipe."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out")
        if checkpoint:
            JOB.run(path, out, format="jsonl", checkpoint=Path(folder, "state"), **options)
        else:
            with subprocess.Popen(["cat", path], stdout=subprocess.PIPE, pipesize=1 << 20) as cat:
                JOB.run(cat.stdout, out, format="jsonl", **options)
        return Job.jsonl().collect(out)


def checkpoint_share(path):
    """The share of a run's time that goes to commits, which is steadier than two runs' ratio."""
    from exprser_runtime.execute.live.run import LiveRun

    commit, spent = LiveRun._commit, []

    def timed_commit(self):
        start = time.perf_counter()
        commit(self)
        spent.append(time.perf_counter() - start)

    LiveRun._commit = timed_commit
    try:
        total = timed(lambda: on_exprser(path, True))[0]
    finally:
        LiveRun._commit = commit
    return sum(spent) / total


def latencies(follow):
    """Milliseconds from writing the record that closes a window to reading the window's result."""
    with tempfile.TemporaryDirectory() as folder:
        payload, log = Path(folder, "job.xpr"), Path(folder, "log")
        payload.write_bytes(JOB.serialize())
        command = [EXPRSER, "run", payload, *([log, "--follow"] if follow else [])]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with log.open("wb", buffering=0) as file, subprocess.Popen(command, **pipes) as process:
            found = []
            for n in range(42):
                time.sleep(0.05 + n / 997)
                event = {"t": n * SIZE + LATENESS, "sensor": "s", "value": 1}
                start = time.perf_counter()
                (file if follow else process.stdin).write(json.dumps(event).encode() + b"\n")
                if n:
                    process.stdout.readline()
                found.append(1000 * (time.perf_counter() - start))
            process.terminate()
    return found[2:]  # The first result waits for the command to start.


def run(size, repeat):
    path = inputs.path("sensors", size)
    events = path.read_bytes().count(b"\n")
    sides = {
        "exprser, from a pipe": lambda: timed(lambda: on_exprser(path, False)),
        "exprser, with checkpoints": lambda: timed(lambda: on_exprser(path, True)),
        "exprser, with checkpoints, in rows": lambda: timed(
            lambda: on_exprser(path, True, columnar=False)
        ),
        "Bytewax, with no recovery": lambda: timed(lambda: on_bytewax(path)),
    }
    times = race("windowed sum", sides, repeat)
    heading(f"A windowed sum of {events:,} JSON lines", "Side", "s", "events a second", "/ Bytewax")
    for side, taken in times.items():
        row(side, taken, f"{events / taken:,.0f}", times["Bytewax, with no recovery"] / taken)
    print(f"\nCommits take {checkpoint_share(path):.1%} of a run with checkpoints.")
    heading("Latency of a confined payload, in milliseconds", "Input", "median", "worst")
    for name, follow in ("standard input", False), ("--follow", True):
        found = latencies(follow)
        row(name, statistics.median(found), max(found))
