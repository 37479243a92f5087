"""Real Spark, on `local[2]`."""

import json
import os
from collections import Counter
from unittest import mock

import pytest

import exprser
from clusters import saved, spark_session
from command_line import exprser as command
from exprser_runtime import Job, RecordError
from exprser_runtime.engines.spark import executor
from nodes import with_damage_late
from plain_jobs import cramped

pytestmark = pytest.mark.cluster

LINES = [f"w{n % 7} é{n % 31} w{n * n % 11}" for n in range(600)]
EXPECTED = Counter(" ".join(LINES).split())
COUNT = Job.lines().flat_map(lambda line: line.split()).count_by_value()


def nothing_on_the_driver():
    return mock.patch.object(executor, "_ON_DRIVER", 0)


class TestLocal:
    @pytest.fixture(scope="class")
    @classmethod
    def spark(cls, tmp_path_factory):
        # A task gets two attempts.
        with spark_session("local[2,2]", tmp_path_factory.mktemp("spark")) as session:
            yield session

    def test_a_job_applies_to_an_rdd_and_gives_one(self, spark):
        summaries = []
        counts = COUNT.apply(spark.sparkContext.parallelize(LINES, 3), summaries.append)
        assert counts.collectAsMap() == EXPECTED
        assert summaries[0][:2] == (600, len(EXPECTED))

    def test_a_data_frame_is_read_as_rows_and_joins_other_input(self, spark):
        frame = spark.createDataFrame([(1, "a"), (2, "b")], "id int, name string").coalesce(1)
        rows = Job.records(name="rows").key_by(lambda row: row.id)
        job = rows.join(Job.records(name="pairs"))
        [(key, (row, value))] = job.apply({"rows": frame, "pairs": [(2, "x")]}).collect()
        assert (key, row["name"], row.asDict(), value) == (2, "b", {"id": 2, "name": "b"}, "x")

    @pytest.mark.parametrize("isolate", [False, True])
    def test_a_data_frame_in_arrow_gives_what_its_rdd_does(self, spark, isolate):
        frame = spark.range(0, 30_000, numPartitions=2).selectExpr(
            "id",
            "nullif(id % 5, 0) as k",
            "cast(id / 8 as float) as `a.b`",
            "array('é', null) as s",
        )
        jobs = [
            Job.records().map(lambda r: (r["k"], r["a.b"])).reduce_by_key(lambda a, b: a + b),
            Job.records().filter(lambda r: "k" in r and r.id % 999 == 0).map(lambda r: (r, r[1])),
        ]
        for job in jobs:
            expected = job.collect(frame.rdd, isolate=isolate)
            assert repr(job.collect(frame, isolate=isolate)) == repr(expected)
        assert Job.records().apply(frame.select("id").limit(2)).toDF().columns == ["id"]
        assert Job.records().count().collect(frame.filter("id < 0")) == [0]

    def test_parquet_is_read_and_written(self, spark, tmp_path):
        frame = spark.range(100).selectExpr(
            "id", "id % 2 as p", "named_struct('a', array(id)) as s"
        )
        frame.write.partitionBy("p").parquet(str(tmp_path / "in"))
        Job.parquet().run(tmp_path / "in", tmp_path / "out", format="parquet", engine=spark)
        written = spark.read.parquet(str(tmp_path / "out")).select(*frame.columns)
        assert sorted(written.collect()) == frame.collect()

    def test_spark_moves_large_shuffles_and_the_local_order_holds(self, spark):
        pairs = Job.records().map(lambda n: (n * n % 17, str(n))).sample(False, 0.8, seed=1)
        job = pairs.group_by_key()
        with cramped(), nothing_on_the_driver():
            assert job.collect(range(14), engine=spark, memory=1) == job.collect(
                range(14), memory=1
            )

    def test_a_small_side_is_broadcast_as_it_is_locally(self, spark, tmp_path):
        (tmp_path / "large").write_text("".join(f"{n:<999}\n" for n in range(1, 5000)))
        large, small = (Job.lines(name=x).map(lambda s: (int(s) % 50, 1 / int(s))) for x in "ab")
        job = large.join(small).map(lambda p: p[1][0] * p[1][1]).reduce(lambda a, b: a + b)
        sources = {"a": tmp_path / "large", "b": list(map(str, range(1, 30)))}
        assert "broadcast" in job.explain()
        local = job.run(sources, expected := [])
        with nothing_on_the_driver():
            assert job.run(sources, found := [], engine=spark).joins == local.joins
        assert found == expected

    def test_take_ignores_a_bad_record_in_a_later_partition(self, spark):
        lines = spark.sparkContext.parallelize(["1", "2", "3", "x"], 2)
        assert Job.lines().map(int).take(3).collect(lines) == [1, 2, 3]

    def test_take_ignores_a_later_file_that_cannot_be_cut(self, spark, tmp_path):
        job, paths = Job.lines().map(int), with_damage_late(tmp_path)
        assert job.take(2).collect(paths, engine=spark) == job.take(2).collect(paths) == [1, 2]
        with pytest.raises(exprser.ExprserError, match=r"2\.zip"):
            job.collect(paths, engine=spark)

    def test_hundreds_of_small_files_are_all_read(self, spark, tmp_path):
        for number, line in enumerate(LINES):
            (tmp_path / str(number)).write_text(line)
        assert dict(COUNT.collect(tmp_path, engine=spark)) == EXPECTED

    def test_a_sample_after_a_shuffle_draws_as_it_does_locally(self, spark):
        job = COUNT.sample(False, 0.5, seed=2)
        assert job.collect(LINES, engine=spark) == job.collect(LINES)

    def test_counters_and_rejects_are_exact_when_a_task_is_retried(self, spark, tmp_path):
        def flaky(lines):
            from pyspark import TaskContext

            for at, line in enumerate(lines):
                if at == 4500 and not TaskContext.get().attemptNumber():
                    raise OSError("the first attempt fails")
                yield line

        lines = [str(n) if n % 1000 else "x" for n in range(10_000)]
        rdd = spark.sparkContext.parallelize(lines, 2).mapPartitions(flaky)
        results = []
        summary = Job.lines().map(int).count().run(rdd, results, rejects=tmp_path / "rejects")
        assert (results, summary.records_in, summary.rejected) == ([9990], 10_000, 10)
        rejects = map(json.loads, (tmp_path / "rejects").read_text().splitlines())
        assert [reject["record"] for reject in rejects] == ["x"] * 10

    def test_a_bad_record_is_the_same_error_as_locally(self, spark, tmp_path):
        (tmp_path / "in").write_text("1\nx\n")
        with pytest.raises(RecordError) as failure:
            Job.lines().map(int).collect(tmp_path / "in", engine=spark)
        assert failure.value.span[:2] == (str(tmp_path / "in"), 2)

    def test_executors_keep_the_policy_and_the_sandbox(self, spark):
        job = Job.records().map(lambda n: sum(range(n)))
        with pytest.raises(exprser.LimitError):
            job.collect([10**6], engine=spark, policy=exprser.Policy(max_steps=100))
        assert dict(COUNT.collect(LINES, engine=spark, isolate=True)) == EXPECTED

    def test_the_driver_finishes_a_small_job_only_if_it_is_its_own(self, spark):
        context = spark.sparkContext
        for spark_jobs, job in enumerate([COUNT, Job.deserialize(COUNT.serialize())], 1):
            with mock.patch.object(context, "parallelize", wraps=context.parallelize) as sent:
                assert dict(job.collect(LINES, engine=spark)) == EXPECTED
            assert sent.call_count == spark_jobs

    def test_a_large_payload_is_broadcast(self, spark):
        table = {n: str(n) for n in range(20_000)}
        context, job = spark.sparkContext, Job.records().map(lambda n: table[n])
        with mock.patch.object(context, "broadcast", wraps=context.broadcast) as broadcast:
            assert job.collect([7], engine=spark) == ["7"]
        broadcast.assert_called_once_with(job.serialize())

    def test_csv_from_an_rdd_is_refused(self, spark):
        with pytest.raises(exprser.ExprserError, match="not-exact"):
            Job.csv().apply(spark.sparkContext.parallelize(["a", "1"]))

    def test_portable_works_in_an_rdd_and_as_a_udf(self, spark):
        from pyspark.sql.functions import udf

        double = exprser.portable(lambda n: n * 2)
        assert spark.sparkContext.parallelize([1, 2], 1).map(double).collect() == [2, 4]
        frame = spark.range(3, numPartitions=1).select(udf(double, "long")("id"))
        assert [row[0] for row in frame.collect()] == [0, 2, 4]


def test_the_command_line_starts_a_session_of_its_own(tmp_path):
    arguments = "run", saved(COUNT, tmp_path), "--engine", "spark", "--format", "jsonl"
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    done = command(*arguments, stdin="\n".join(LINES), env=environment)
    assert dict(map(json.loads, done.stdout.splitlines())) == EXPECTED
