"""Large runs, which a shell's pipe carries as long lines, and small inputs, which need no Arrow."""

import io
import os
import sys
from base64 import b64encode
from contextlib import nullcontext

import pytest

from clusters import saved, sort
from command_line import exprser
from exprser import ExprserError, values
from exprser.policy import DEFAULT
from exprser_runtime import Job
from exprser_runtime.engines.pipe import driver
from exprser_runtime.engines.pipe.pairs import read_sorted
from exprser_runtime.execute.spec import TaskSpec
from exprser_runtime.execute.streaming.command import Command
from exprser_runtime.execute.streaming.lines import fields_of
from exprser_runtime.job.settings import Settings
from exprser_runtime.plan.planner import plan

# A third of the lines share one key, and the others repeat once.
ROWS = [(f"k{n * 7919 % 60_000 if n % 3 else 0}", f"{n:012}") for n in range(120_000)]
TEXT = "".join(f"{key} {value}\n" for key, value in ROWS)
PAIRS = Job.lines().map(lambda line: line.split()).map(lambda f: (f[0], f[1]))


def grouped(rows):
    groups = {}
    for key, value in rows:
        groups.setdefault(key, []).append(value)
    return sorted(groups.items())


def tsv(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


CASES = {
    "sort": (
        PAIRS.sort_by_key(ascending=False),
        lambda: sorted(ROWS, key=lambda row: row[0], reverse=True),
    ),
    "group": (
        PAIRS.group_by_key().map_values("".join),
        lambda: [(key, "".join(found)) for key, found in grouped(ROWS)],
    ),
    "fold": (
        PAIRS.reduce_by_key(lambda first, _: first),
        lambda: [(key, found[0]) for key, found in grouped(ROWS)],
    ),
    "distinct": (PAIRS.keys().distinct(), lambda: [[key] for key, _ in grouped(ROWS)]),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("options", [[], ["--no-columnar", "--memory", "20M"]], ids=" ".join)
def test_long_lines_give_what_a_plain_loop_does(case, options, tmp_path):
    job, plain = CASES[case]
    file = saved(job, tmp_path)
    mapped = exprser("map", file, *options, stdin=TEXT).stdout
    assert "\np0000x" in mapped
    assert (exprser("reduce", file, stdin=sort(mapped)).stdout == tsv(plain())) is True


def test_large_and_small_maps_meet_through_a_combine_and_two_stages(tmp_path):
    file = saved(PAIRS.count_by_key().sort_by(lambda pair: pair[1]), tmp_path)
    large, small = (exprser("map", file, stdin=text).stdout for text in (TEXT, "k1 x\nnew x\n"))
    combined = exprser("combine", file, stdin=sort(large, small, large, small)).stdout
    first = exprser("reduce", file, "--stage", "1", stdin=sort(combined)).stdout
    result = exprser("reduce", file, "--stage", "2", stdin=sort(first)).stdout
    counts = [(key, len(found)) for key, found in grouped(2 * [*ROWS, ("k1", ""), ("new", "")])]
    assert (result == tsv(sorted(counts, key=lambda pair: pair[1]))) is True


def test_hadoop_gets_a_line_for_each_key_however_many(tmp_path):
    file = saved(PAIRS.count_by_key(), tmp_path)
    hadoop = {**os.environ, "mapreduce_task_partition": "0", "mapreduce_job_reduces": "2"}
    assert exprser("map", file, stdin=TEXT, env=hadoop).stdout.count("\n") == len(grouped(ROWS))


@pytest.mark.parametrize(
    "row",
    [
        7,
        [0, [1]],
        [9, [1], [1]],
        [0, [], []],
        [0, [1, 2], [1]],
        [0, "a", "b"],
        [0, ("lists",), [1]],
    ],
)
def test_a_long_line_that_no_map_wrote_is_refused(row):
    line = b"p0000x00\t\t" + b64encode(values.encode(row))
    with pytest.raises(ExprserError, match="not-map-output"):
        list(read_sorted(plan(PAIRS.group_by_key().steps()), 0, fields_of([line])))


@pytest.mark.parametrize("piping", [False, True])
@pytest.mark.parametrize(("reader", "arrow"), [("lines", [False]), ("parquet", [False, True])])
def test_a_small_input_loads_arrow_only_for_parquet(reader, arrow, piping, tmp_path, monkeypatch):
    path, started, real = tmp_path / "in", [], driver.children_for
    with path.open("wb") as file:
        Job.records().run([{"a": 1}], file, format="parquet" if reader == "parquet" else "jsonl")

    def children_for(spec, entry, hosts):
        started.append(spec.child_setup(entry).arrow)
        return real(spec, entry, hosts)

    source = path
    if piping:
        source, end = os.pipe()
        os.write(end, path.read_bytes())
        os.close(end)
    spec = TaskSpec(getattr(Job, reader)().count().serialize(), DEFAULT, Settings(1, isolate=True))
    with open(source) as stdin:
        monkeypatch.setattr(driver, "children_for", children_for)
        monkeypatch.setattr(sys, "stdin", stdin)
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO()))
        assert driver.drive(spec, Command("map"), nullcontext).records_in == 1
    assert started == arrow
