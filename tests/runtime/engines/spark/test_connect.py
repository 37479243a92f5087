"""Real Spark Connect, on loopback. tests/test_one_answer.py runs every operator there."""

from collections import Counter

import pytest

from clusters import connect_session
from exprser import ExprserError
from exprser_runtime import Job, RecordError

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with connect_session(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture
def frame(spark):
    return spark.range(0, 1000, numPartitions=3).selectExpr("id", "id % 7 k", "map('a', id) m")


def test_tasks_shuffle_a_data_frame_and_write_the_parts(frame, tmp_path):
    counts = Job.records().map(lambda r: r["k"]).count_by_value()
    assert not counts.run(frame, tmp_path / "out", format="records", reducers=2).notes
    parts = [Job.records().collect(part) for part in sorted(tmp_path.glob("out/part-*"))]
    assert parts[0] + parts[1] == sorted(Counter(n % 7 for n in range(1000)).items())
    assert all(parts)


def test_a_data_frame_keeps_its_order_and_joins_other_input(frame):
    assert Job.records().map(lambda r: r["id"]).to_arrow(frame)["value"].to_pylist() == [
        *range(1000)
    ]
    joined = Job.records("rows").map(lambda r: (r.id, r.m["a"])).join(Job.records("pairs"))
    assert joined.collect({"rows": frame, "pairs": [(5, "x")]}) == [(5, (5, "x"))]


def test_a_bad_record_is_located_and_apply_is_refused(frame):
    with pytest.raises(RecordError) as failure:
        Job.records().map(lambda r: 1 / r["k"]).collect(frame)
    assert failure.value.span[:2] == ("<input, partition 0>", 1)
    with pytest.raises(ExprserError, match="Spark Connect has none"):
        Job.records().apply(frame)
