from exprser.analysis.fields import Fields
from exprser_runtime import Job
from exprser_runtime.job.lineage import trace

ROWS = Job.csv()


def fields(job):
    return trace(job.steps()).lineage.fields(0)


def test_records_are_followed_through_filters_to_the_step_that_consumes_them():
    job = ROWS.filter(lambda r: r["a"]).take(5).map(lambda r: {"c": r["b"]}).map(lambda r: r["c"])
    assert fields(job) == Fields(("a", "b"), (), False)


def test_a_filter_that_allows_for_absent_columns_makes_later_ones_optional():
    job = ROWS.filter(lambda r: "a" in r).map(lambda r: r["a"] + r["b"])
    assert fields(job) == Fields((), ("a", "b"), False)


def test_records_that_reach_the_output_or_are_compared_are_kept_whole():
    assert fields(ROWS) == fields(ROWS.distinct().count()) == Fields((), (), True)
    assert fields(ROWS.filter(lambda r: r["a"])) == Fields(("a",), (), True)
    keyed = ROWS.key_by(lambda r: r["a"]).map_values(lambda r: r["b"])
    assert fields(keyed) == Fields(("a",), ("b",), False)


def test_every_branch_counts():
    job = Job.outputs(
        x=ROWS.map(lambda r: r["a"]), y=ROWS.map(lambda r: r.get("b")), n=ROWS.count()
    )
    assert fields(job) == Fields(("a",), ("b",), False)


def test_a_column_read_after_a_shuffle_may_differ_in_case():
    job = ROWS.key_by(lambda r: r["id"]).group_by_key().map_values(lambda rs: rs[0]["qty"])
    assert job.collect(["ID;Qty", "7;2"]) == [("7", "2")]
