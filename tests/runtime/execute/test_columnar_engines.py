"""Every engine on this machine runs a large input in columns, confined or not."""

import json
import re
import subprocess
import sys

import pytest

from clusters import hadoop_engine, spark_session
from daemons import Daemon
from exprser_runtime import Job

ROWS = [(f"shop é{n % 5}", "none" if n % 999 == 0 else str(n % 97)) for n in range(120_000)]
JOBS = {
    "lines": Job.lines().map(lambda line: line.split(",")).map(lambda f: (f[0], int(f[1]))),
    "csv": Job.csv().map(lambda r: (r["shop"], int(r["cents"]))),
    "jsonl": Job.jsonl().map(lambda r: (r["shop"], int(r["sale"]["cents"]))),
}
JOBS = {kind: pairs.reduce_by_key(lambda a, b: a + b) for kind, pairs in JOBS.items()}
TOTALS = [
    (shop, sum(int(cents) for name, cents in ROWS if name == shop and cents != "none"))
    for shop in sorted({shop for shop, _ in ROWS})
]
PRINTED = "".join(f"{shop}\t{total}\n" for shop, total in TOTALS)
EXPRSER = f"{sys.executable} -m exprser_runtime"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    lines = "".join(f"{shop},{cents},a comment\n" for shop, cents in ROWS)
    objects = (json.dumps({"shop": shop, "sale": {"cents": cents}}) + "\n" for shop, cents in ROWS)
    texts = {"lines": lines, "csv": "shop,cents,note\n" + lines, "jsonl": "".join(objects)}
    for kind, text in texts.items():
        (folder / kind).write_text(text, "utf-8")
        (folder / f"{kind}.xpr").write_bytes(JOBS[kind].serialize())
    return folder


def shell(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("kind", JOBS)
@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 2}, {"isolate": True}], ids=str)
def test_the_local_engine(folder, kind, options):
    results = []
    summary = JOBS[kind].run(folder / kind, results, on_error="skip", **options)
    assert (results, summary.records_in, summary.rejected) == (TOTALS, len(ROWS), 121)
    assert summary.records_in_columns > 5000


@pytest.mark.parametrize(("flag", "in_columns"), [("", True), ("--no-columnar", False)])
def test_the_run_command_and_its_summary(folder, flag, in_columns):
    done = shell(f"{EXPRSER} run csv.xpr csv --on-error skip --summary {flag}", folder)
    assert done.stdout == PRINTED
    assert bool(re.search(r" s, [\d.]+% in columns$", done.stderr)) == in_columns


@pytest.mark.parametrize("flag", ["", "--no-columnar"])
def test_the_pipe(folder, flag):
    mapped = f"{EXPRSER} map csv.xpr --on-error skip {flag} < csv | LC_ALL=C sort"
    assert shell(f"{mapped} | {EXPRSER} reduce csv.xpr", folder).stdout == PRINTED


def test_the_worker(folder):
    results = []
    with Daemon(folder) as daemon:
        summary = daemon.client().run(JOBS["jsonl"], folder / "jsonl", results, on_error="skip")
    assert (results, summary.rejected) == (TOTALS, 121)
    assert summary.records_in_columns > 5000


def test_lines_that_are_given_as_strings():
    results, lines = [], [f"{shop},{cents},a comment" for shop, cents in ROWS]
    summary = JOBS["lines"].run(lines, results, on_error="skip")
    assert results == TOTALS
    assert summary.records_in_columns > 5000


def test_explain_reads_no_input(folder):
    done = shell(f"{EXPRSER} run csv.xpr no-such-file --explain", folder)
    assert done.stdout == JOBS["csv"].explain(columnar=True) + "\n"
    assert "step 2 (map) [columns]" in done.stdout


@pytest.mark.cluster
def test_hadoop(folder):
    results, engine = [], hadoop_engine(reducers=1, split_size=1 << 30)
    summary = JOBS["lines"].run(folder / "lines", results, on_error="skip", engine=engine)
    assert (results, summary.rejected) == (TOTALS, 121)
    assert summary.records_in_columns > 5000


@pytest.mark.cluster
def test_spark(folder):
    with spark_session("local[1]", folder):
        for isolate in False, True:
            results, options = [], {"on_error": "skip", "engine": "spark", "isolate": isolate}
            summary = JOBS["jsonl"].run(folder / "jsonl", results, **options)
            assert (results, summary.rejected) == (TOTALS, 121)
            assert summary.records_in_columns > 5000
