"""A stored checkpoint must resume for ever, so a file in `golden/` is never replaced.

If a change fails this test, teach the reader the old layout: see docs/checkpoint-format.md.
To store another, run `python test_golden.py NAME` with tests/support on the path.
"""

import hashlib
import json
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pytest

import plain_windows
from exprser import values
from exprser_runtime import Job
from in_columns import in_columns

GOLDEN = Path(__file__).with_name("golden")
HEADER = b"exprser-checkpoint 1\n"
HOME = "/golden"
"""Stands for the run's folder in a stored checkpoint."""
EVENTS = [("ab"[n % 3 % 2], n + n // 9 * 6 - n % 2 * 2, n / 4) for n in range(60)]
STOP, LATE = 33, ("a", 0, 1.0)
SOURCES = {"log": "log", "table": "table"}
OPTIONS = {"checkpoint": "state", "rejects": "rejects", "format": "jsonl"}


def every_kind_of_state():
    def pairs(**kind):
        return plain_windows.windowed(Job.jsonl("log"), lateness=3, **kind)

    def rows(**kind):
        keyed = Job.csv("table").key_by(lambda r: r["k"])
        return keyed.window(lambda r: int(r["t"]), lateness=3, **kind).map_values(lambda r: r["v"])

    dated = Job.jsonl("log").key_by(lambda e: e["k"])
    dated = dated.window(lambda e: datetime.fromtimestamp(e["t"], UTC), size=10, lateness=3)
    return Job.outputs(
        counts=dated.count_by_key(),
        sums=pairs(size=10, slide=4).reduce_by_key(lambda a, b: a + b),
        means=pairs(size=10).reducer(lambda key, vs: (key, sum(vs) / len(vs))),
        lists=pairs(size=20).aggregate_by_key([], lambda a, v: a + [v], lambda a, b: a + b),
        groups=pairs(size=20).group_by_key(),
        distinct=pairs(size=20).map_values(lambda v: v // 2).distinct(),
        sessions=pairs(gap=6).group_by_key(),
        joined=pairs(size=10).join(rows(size=10)),
        joined_sessions=pairs(gap=6).cogroup(rows(gap=6)),
    )


def write_inputs(events, late):
    Path("log").write_text(plain_windows.text(events[:STOP] + late + events[STOP:]))
    Path("table").write_text("k,t,v\n" + "".join(f"{k},{t},{v}\n" for k, t, v in events))


def moved(data, old, new):
    """A checkpoint's bytes, with its paths in another folder."""

    def walk(value):
        if type(value) is dict:
            return {key: walk(item) for key, item in value.items()}
        if type(value) is list:
            return [*map(walk, value)]
        return value.replace(old, new) if type(value) is str else value

    digest, body = data.removeprefix(HEADER)[:32], data.removeprefix(HEADER)[32:]
    assert hashlib.sha256(body).digest() == digest
    body = values.encode(walk(values.decode(body, canonical=False)))
    return HEADER + hashlib.sha256(body).digest() + body


def results(folder):
    return {
        output.name: sorted(
            line for part in output.glob("part-*") for line in part.read_text().splitlines()
        )
        for output in Path(folder).iterdir()
        if output.is_dir()
    }


def store(target):
    """Stops a run in the working folder, and keeps its job, its checkpoint and its results."""
    job = every_kind_of_state()
    write_inputs(EVENTS[:STOP], [LATE])
    stop = mock.Mock(side_effect=KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        job.run(SOURCES, "out", follow=True, status=stop, **OPTIONS)
    target.mkdir()
    (target / "job.xpr").write_bytes(job.serialize())
    data = moved(Path("state/checkpoint").read_bytes(), os.getcwd(), HOME)
    (target / "checkpoint").write_bytes(data)
    (target / "results.json").write_text(json.dumps(results("out"), indent=1) + "\n")


@pytest.mark.parametrize("how", ["rows", "columns", "isolated"])
@pytest.mark.parametrize("stored", sorted(GOLDEN.iterdir()), ids=lambda path: path.name)
def test_a_stored_checkpoint_resumes_to_the_batch_answer(stored, how, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = Job.deserialize((stored / "job.xpr").read_bytes())
    write_inputs(EVENTS, [])
    job.run(SOURCES, "batch", format="jsonl")
    write_inputs(EVENTS, [LATE])
    os.mkdir("state")
    data = moved((stored / "checkpoint").read_bytes(), HOME, os.getcwd())
    Path("state/checkpoint").write_bytes(data)
    with in_columns(turns=[how == "columns"]):
        summary = job.run(SOURCES, "out", isolate=how == "isolated", **OPTIONS)
    assert (summary.records_in, summary.rejected) == (2 * len(EVENTS[STOP:]), 0)
    before, after = json.loads((stored / "results.json").read_text()), results("out")
    assert all(before.values())
    assert {name: sorted(before[name] + after[name]) for name in before} == results("batch")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        store(GOLDEN / sys.argv[1])
