"""Files as people have them give one answer, and the same notes, on every engine and back end."""

import json
import subprocess
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clusters import hadoop_engine, saved, sort, spark_session
from command_line import COMMAND, exprser
from daemons import Daemon
from exprser_runtime import Job
from exprser_runtime.io import splits

COUNT = 30_000
ROWS = [{"item": f'{n % 7}" nail', "qty": n} for n in range(COUNT)]
READERS = {
    "sheet": Job.csv("sheet", escape="\\", comment="#", footer=1),
    "table": Job.parquet("table"),
    "array": Job.json("array"),
    "packed": Job.jsonl("packed"),
    "frame": Job.records("frame"),
}
EXPECTED = [
    {"key": f'{k}" nail', "value": len(READERS) * sum(range(k, COUNT, 7))} for k in range(7)
]


def totals(reader):
    return reader.map(lambda r: (r["item"], int(r["qty"]))).reduce_by_key(lambda a, b: a + b)


JOB = totals(Job.step("union", list(READERS.values())))


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    home = tmp_path_factory.mktemp("inputs")
    lines = [f"{json.dumps(row['item'])},{row['qty']}" for row in ROWS]
    lines[COUNT // 2 : COUNT // 2] = ['# a,"b', "item,qty"]
    (home / "sheet").write_text("\n".join(["# stock", "item,qty", *lines, "Total,1", ""]))
    frame = pa.Table.from_pylist(ROWS)
    pq.write_to_dataset(frame, home / "table", ["item"], row_group_size=1000)
    (home / "table/_committed_17").write_text("{}")
    (home / "array").write_text(json.dumps(ROWS, indent=1))
    (home / "lines").write_text("\n".join(map(json.dumps, ROWS)))
    with tarfile.open(home / "packed.tgz", "w:gz") as archive:
        archive.add(home / "lines", "a")
    paths = {name: home / name for name in ("sheet", "table", "array")}
    return paths | {"packed": home / "packed.tgz", "frame": frame}


@pytest.fixture(autouse=True)
def small_splits(monkeypatch):
    monkeypatch.setattr(splits, "_SMALLEST", 50_000)


def check(run, sources, tmp_path, **options):
    notes = " ".join(run(sources, tmp_path / "out.parquet", **options).notes)
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == EXPECTED
    assert "skipped 1 side file" in notes and "repeats the header" in notes


@pytest.mark.parametrize("columnar", [True, False])
@pytest.mark.parametrize("options", [{"workers": 1}, {"isolate": True}], ids=str)
def test_the_local_engine(sources, tmp_path, options, columnar):
    check(JOB.run, sources, tmp_path, columnar=columnar, **options)


def test_the_worker(sources, tmp_path):
    with Daemon(tmp_path) as daemon, daemon.client() as client:
        check(lambda *arguments: client.run(JOB, *arguments), sources, tmp_path)


def test_the_pipe(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "in")
    file = saved(totals(Job.parquet()), tmp_path)
    with (tmp_path / "in").open("rb") as source:
        mapped = subprocess.check_output([*COMMAND, "map", file], stdin=source, text=True)
    exprser("reduce", file, "-o", tmp_path / "out.parquet", stdin=sort(mapped))
    expected = [row | {"value": row["value"] // len(READERS)} for row in EXPECTED]
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == expected


@pytest.mark.cluster
def test_hadoop(sources, tmp_path):
    check(JOB.run, sources, tmp_path, engine=hadoop_engine(1, 10**6))


@pytest.mark.cluster
def test_spark(sources, tmp_path):
    with spark_session("local[2]", tmp_path) as spark:
        check(JOB.run, sources, tmp_path, engine=spark)
