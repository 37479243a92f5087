"""Every operator gives the local engine's answer on the pipe, the daemon, Hadoop and Spark.

The operators are the outputs of one job, so that each engine starts once.
"""

import json
import math
import subprocess

import pytest

from clusters import connect_session, hadoop_engine, saved, sort, spark_session
from command_line import COMMAND, exprser
from daemons import Daemon
from exprser_runtime import Files, Job
from exprser_runtime.job.operators import OPERATORS

KEYS = [
    1,
    1.0,
    True,
    2,
    10,
    math.nan,
    None,
    "",
    "a\tb",
    "c\rd",
    "e\nf",
    "\\",
    "é",
    "语",
    [1, "x"],
    [1.0, "x"],
    0,
    False,
    "1",
]
ORDERED_KEYS = [
    None,
    0,
    1,
    2,
    10,
    math.nan,
    "",
    "1",
    "\\",
    "a\tb",
    "c\rd",
    "e\nf",
    "é",
    "语",
    (1, "x"),
]
CITIES = ["Oslo", "São Paulo", 'two\r\nlines, "quoted"', "lone\rreturn", "city"]


def suite():
    events = Job.jsonl(name="events")
    pairs = events.map(lambda e: (tuple(e["k"]) if isinstance(e["k"], list) else e["k"], e["n"]))
    orders = Job.csv(name="orders").map(lambda r: (int(r["id"]), r["city"]))
    totals = pairs.reduce_by_key(lambda a, b: a + b)
    few = orders.filter(lambda p: p[0] < 6)
    words = few.values().flat_map(lambda city: city.split())
    return Job.outputs(
        narrow=pairs.flat_map_values(lambda n: [n] * (n % 3)).filter(lambda p: p[1] % 7 == 0),
        keys=few.keys(),
        totals=totals,
        floats=pairs.map_values(lambda n: n / 7).reduce_by_key(lambda a, b: a + b),
        aggregated=pairs.aggregate_by_key(
            frozenset(), lambda s, n: s | {n % 5}, lambda a, b: a | b
        ),
        combined=pairs.combine_by_key(
            lambda n: (n, 1),
            lambda a, n: (a[0] + n, a[1] + 1),
            lambda a, b: (a[0] + b[0], a[1] + b[1]),
        ),
        grouped=pairs.group_by_key(),
        reduced=words.mapper(lambda w: (w[0], w)).reducer(
            lambda k, ws: (k, sorted(ws)[len(ws) // 2])
        ),
        by_key=pairs.count_by_key(),
        cities=orders.values().count_by_value(),
        distinct=pairs.keys().distinct(),
        union=few.union(totals),
        joined=totals.join(few),
        left=totals.left_join(few),
        right=totals.right_join(few),
        full=totals.full_join(few),
        subtracted=totals.subtract_by_key(few),
        cogrouped=totals.cogroup(few),
        sorted=orders.sort_by(lambda p: (p[1], p[0]), ascending=False),
        ordered=few.key_by(lambda p: -p[0]).sort_by_key(),
        top=pairs.values().top(5, key=lambda n: n % 10),
        first=orders.take(4),
        first_cities=orders.values().distinct().take(2),
        indexed=orders.values().distinct().zip_with_index(),
        partitions=orders.keys().map_partitions(lambda ids: [list(ids)[::100]]),
        shorthands=few.keys().subtract(totals.keys()).cartesian(few.keys().take_ordered(2)),
        tumbling=pairs.window(lambda n: n, size=50).reduce_by_key(lambda a, b: a + b),
        sliding=pairs.window(lambda n: n / 4, size=30, slide=12.5).group_by_key(),
        sessions=few.window(lambda city: len(city), gap=3).count_by_key(),
        windows_joined=few.window(lambda city: len(city), gap=4).join(
            totals.window(lambda n: n % 9, gap=4)
        ),
        count=orders.count(),
        nothing=orders.filter(lambda p: p[0] < 0).count(),
        sum=pairs.values().aggregate(0, lambda a, n: a + n, lambda a, b: a + b),
        largest=pairs.values()
        .union(few.keys())
        .union(Job.jsonl(name="events").count())
        .reduce(lambda a, b: max(a, b)),
        report=words.count_by_value().json_report(),
    )


def shown(value):
    """Text that tells types and orders apart. A float sum may round differently on a cluster."""
    if isinstance(value, float):
        return f"float {value:.9g}"
    if isinstance(value, tuple | list | set | frozenset):
        items = (sorted if isinstance(value, set | frozenset) else list)(map(shown, value))
        return f"{type(value).__name__}({', '.join(items)})"
    return repr(value)


def answer(folder):
    """Each output that was written to `folder` in the records format."""
    found = {}
    for output in sorted(path for path in folder.iterdir() if path.is_dir()):
        if output.name == "report":
            files = sorted(output.glob("*.json"))
            records = [pair for file in files for pair in json.loads(file.read_text()).items()]
        else:
            records = Job.records().collect(Files(output))
        found[output.name] = records
    return comparable(found)


def comparable(outputs):
    return {name: list(map(shown, records)) for name, records in outputs.items()}


@pytest.fixture(scope="module", params=["full", "empty"])
def case(request, tmp_path_factory):
    """A job, its inputs, and the local engine's answer."""
    folder = tmp_path_factory.mktemp("inputs")
    count = 400 * (request.param == "full")
    events = [json.dumps({"k": KEYS[n * 7 % len(KEYS)], "n": n}) + "\n" for n in range(count)]
    quoted = [city.replace('"', '""') for city in CITIES]
    rows = [f'{n % 97},"{quoted[n % len(quoted)]}"\r\n' for n in range(count)]
    (folder / "events").write_bytes("".join(events).encode())
    (folder / "orders").write_bytes("".join(["id,city\r\n", *rows]).encode())
    sources = {name: folder / name for name in ("events", "orders")}
    job = suite()
    job.run(sources, folder / "out", format="records")
    return job, sources, answer(folder / "out")


def test_the_suite_has_every_operator():
    used = {step.op for step in suite().steps()}
    # `sample` is tested with each engine, since some refuse it. The rest are other readers.
    assert OPERATORS.keys() - used == {"sample", "lines", "records", "files", "json", "parquet"}


def test_the_local_answer_is_right(case):
    _, sources, expected = case
    events = [json.loads(line) for line in sources["events"].read_text().splitlines()]
    groups = {}
    for event in events:
        key = tuple(event["k"]) if isinstance(event["k"], list) else event["k"]
        groups.setdefault(key if key == key else math.nan, []).append(event["n"])
    in_order = sorted(groups.items(), key=lambda pair: ORDERED_KEYS.index(pair[0]))
    assert expected["grouped"] == list(map(shown, in_order))
    assert expected["totals"] == [shown((key, sum(ns))) for key, ns in in_order]
    assert expected["count"] == [shown(len(events))]


def mapped(job, sources):
    for name, path in sources.items():
        with path.open("rb") as file:
            command = [*COMMAND, "map", job, "--input", name]
            yield subprocess.check_output(command, stdin=file, encoding="utf-8", timeout=120)


def test_the_pipe_agrees(case, tmp_path):
    job, sources, expected = case
    file = saved(job, tmp_path)
    options = "-o", tmp_path / "out", "--format", "records"
    exprser("reduce", file, *options, stdin=sort(*mapped(file, sources)))
    assert answer(tmp_path / "out") == expected


def test_the_pipe_agrees_with_a_combiner_and_a_stage_at_a_time(case, tmp_path):
    job, sources, expected = case
    file = saved(job, tmp_path)
    text = exprser("combine", file, stdin=sort(*mapped(file, sources))).stdout
    text = exprser("reduce", file, "--stage", 1, stdin=text).stdout
    for stage in 2, 3:
        text = exprser("reduce", file, "--stage", stage, stdin=sort(text)).stdout
    options = "-o", tmp_path / "out", "--format", "records"
    exprser("reduce", file, "--stage", 4, *options, stdin=sort(text))
    assert answer(tmp_path / "out") == expected


def test_the_daemon_agrees(case, tmp_path):
    job, sources, expected = case
    with Daemon(tmp_path) as daemon, daemon.client() as client:
        assert comparable(client.collect(job, sources)) == expected


@pytest.mark.cluster
def test_hadoop_agrees(case, tmp_path):
    job, sources, expected = case
    job.run(sources, tmp_path / "out", format="records", engine=hadoop_engine(3, 6000))
    assert answer(tmp_path / "out") == expected


@pytest.mark.cluster
@pytest.mark.parametrize("case", ["full"], indirect=True)
def test_hdfs_and_yarn_agree(case, yarn, tmp_path):
    job, sources, expected = case
    for name, path in sources.items():
        yarn.put(f"/suite/{name}", path.read_bytes())
    urls = {name: f"hdfs:///suite/{name}" for name in sources}
    job.run(urls, "hdfs:///suite/out", format="records", engine=yarn.engine(2))
    yarn.hdfs.get("/suite/out", str(tmp_path / "out"), recursive=True)
    assert answer(tmp_path / "out") == expected


@pytest.mark.cluster
def test_spark_agrees(case, tmp_path):
    job, sources, expected = case
    master = "local-cluster[2,1,512]" if sources["events"].stat().st_size else "local[2]"
    with spark_session(master, tmp_path) as spark:
        job.run(sources, tmp_path / "out", format="records", engine=spark)
    assert answer(tmp_path / "out") == expected


@pytest.mark.cluster
@pytest.mark.parametrize("case", ["full"], indirect=True)
def test_spark_connect_agrees(case, tmp_path):
    job, sources, expected = case
    with connect_session(tmp_path) as spark:
        job.run(sources, tmp_path / "out", format="records", engine=spark)
    assert answer(tmp_path / "out") == expected
