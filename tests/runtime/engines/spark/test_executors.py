"""Real Spark with executors in processes of their own, which get exprser from an archive."""

from contextlib import suppress
from unittest import mock

import psutil
import pytest

from clusters import spark_session
from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.engines.spark import engine, executor
from exprser_runtime.execute.cluster.nodes import own_version
from nodes import flaky_url, packed_environment

pytestmark = pytest.mark.cluster

VERSIONS = {"same": own_version(), "other": "0.0.1", "none": None}
NUMBERS = [n * 7919 % 20_000 for n in range(20_000)]
SORTED = Job.lines().map(int).sort_by(lambda n: n)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    archives = [f"{packed_environment(folder, v)}#{name}" for name, v in VERSIONS.items()]
    settings = {"spark.archives": ",".join(archives)}
    with (
        spark_session("local-cluster[2,1,512]", folder, settings) as session,
        mock.patch.object(executor, "_ON_DRIVER", 0),
    ):
        session.sparkContext.pythonExec = "./same/bin/python"  # What PYSPARK_PYTHON sets.
        yield session


def test_tasks_read_ranges_of_a_url_and_write_a_sorted_part_each(spark, yarn, monkeypatch):
    yarn.put("/numbers/all", "\n".join(map(str, NUMBERS)).encode())
    monkeypatch.setattr(engine._OnSpark, "usual_split_size", 30_000)
    options = {"engine": spark, "reducers": 3, "format": "jsonl"}
    summary = SORTED.run(f"{yarn.web}/numbers", f"{yarn.web}/sorted", **options)
    parts = [f"/sorted/part-0000{n}.jsonl" for n in range(3)]
    assert yarn.hdfs.find("/sorted") == ["/sorted/_SUCCESS", "/sorted/_manifest", *parts]
    found = [list(map(int, yarn.hdfs.cat_file(part).split())) for part in parts]
    assert [n for part in found for n in part] == sorted(NUMBERS)
    assert min(map(len, found)) > 3000 and not summary.notes


def test_a_node_that_cannot_read_is_tried_again(spark):
    with flaky_url("data", b"2\n1\n") as (url, statuses):
        assert SORTED.collect(url, engine=spark) == [1, 2]
    assert statuses == [503, 200]


@pytest.mark.parametrize(("name", "cause"), [("other", "has exprser 0.0.1"), ("none", "lacks")])
def test_an_executor_without_the_drivers_version_is_named_as_the_cause(spark, name, cause):
    with (
        mock.patch.object(spark.sparkContext, "pythonExec", f"./{name}/bin/python"),
        pytest.raises(ExprserError, match=f"node-setup.*{cause}"),
    ):
        SORTED.collect(["1"], engine=spark)


def test_blocks_are_made_again_when_the_executors_are_killed(spark, tmp_path):
    (tmp_path / "in").write_text("\n".join(map(str, NUMBERS)))
    killed = []

    def kill_executors(done, _):
        for child in psutil.Process().children(recursive=True) if done and not killed else ():
            with suppress(psutil.NoSuchProcess):
                if any(word.endswith(".CoarseGrainedExecutorBackend") for word in child.cmdline()):
                    child.kill()
                    killed.append(child)

    found = SORTED.collect(tmp_path / "in", engine=spark, progress=kill_executors)
    assert killed and found == sorted(NUMBERS)
