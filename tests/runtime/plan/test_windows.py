import json
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plain_windows
from exprser import ExprserError, Policy, to_source
from exprser_runtime import Job
from in_columns import in_columns
from plain_windows import dicts, text, windowed

KINDS = [
    {"size": 10},
    {"size": 10, "slide": 4},
    {"size": 0.3, "slide": 0.1},
    {"size": 2.5},
    {"gap": 5},
    {"gap": 0.5},
]
TIMES = st.integers(-40, 40) | st.integers(-400, 400).map(lambda n: n / 10)
EVENTS = st.lists(st.tuples(st.sampled_from("ab"), TIMES, st.integers(0, 9)), max_size=30)


def bounds(time, **kind):
    return [k[:2] for k, _ in Job.records().window(lambda t: t, **kind).collect([("k", time)])]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(EVENTS, st.sampled_from(KINDS))
def test_windows_equal_a_plain_loop_in_rows_and_in_columns(tmp_path_factory, events, kind):
    path = tmp_path_factory.mktemp("windows") / "events.jsonl"
    path.write_text(text(events))
    job = windowed(Job.jsonl(), **kind).group_by_key()
    rows = job.collect(path, columnar=False)
    assert rows == plain_windows.grouped(events, **kind)
    with in_columns():
        assert repr(job.collect(path)) == repr(rows)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(EVENTS, EVENTS, st.sampled_from(KINDS))
def test_inputs_that_meet_share_their_windows(left, right, kind):
    job = windowed(Job.records("a"), **kind).cogroup(windowed(Job.records("b"), **kind))
    a, b = (
        dict(plain_windows.grouped(x, **kind, others=y)) for x, y in [(left, right), (right, left)]
    )
    expected = [(key, (a.get(key, []), b.get(key, []))) for key in sorted(a | b)]
    assert job.collect({"a": dicts(left), "b": dicts(right)}) == expected


@pytest.mark.parametrize("kind", [{"size": 60}, {"size": 60, "slide": 20}, {"gap": 9}])
def test_times_that_are_numbers_or_datetimes_run_in_columns(tmp_path, kind):
    start = datetime(2030, 1, 1, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    times = [start + timedelta(seconds=7.5 * n) for n in range(200)]
    path = tmp_path / "events.jsonl"
    lines = (json.dumps({"t": t.timestamp(), "iso": t.isoformat()}) + "\n" for t in times)
    path.write_text("".join(lines))
    for time in (lambda e: e["t"], lambda e: datetime.fromisoformat(e["iso"])):
        job, results = Job.jsonl().key_by(lambda e: 1).window(time, **kind).count_by_key(), []
        with in_columns(2000):
            assert job.run(path, results).columnar_share > 0.8
        assert repr(results) == repr(job.collect(path, columnar=False))


def test_bounds_are_of_the_kind_of_the_time():
    assert repr(bounds(59.9999999, size=60)) == "[(0, 60)]"
    assert repr(bounds(-1, size=60.0)) == "[(-60, 0)]"
    assert bounds(0.5, size=0.1) == [(0.5, 0.6)]
    assert bounds(Decimal("61.5"), gap=0.5) == [(61.5, 62)]
    noon = datetime(2030, 1, 1, 12, tzinfo=UTC)
    local = (noon + timedelta(minutes=20)).astimezone(ZoneInfo("Asia/Kolkata"))
    assert bounds(local, size=timedelta(hours=1)) == [(noon, noon + timedelta(hours=1))]


def test_a_gap_is_elapsed_time_when_the_clocks_go_back():
    first = datetime(2030, 10, 27, 2, 30, tzinfo=ZoneInfo("Europe/Oslo"))
    job = Job.records().window(lambda t: t, gap=600).count_by_key().values()
    assert job.collect([("k", first), ("k", first.replace(fold=1))]) == [1, 1]


@pytest.mark.parametrize("time", ["12", None, True, float("nan"), datetime(2030, 1, 1)])
@pytest.mark.parametrize("kind", [{"size": 5}, {"gap": 5}])
def test_what_is_no_time_makes_a_bad_record(time, kind):
    job = Job.records().window(lambda t: t, **kind).count_by_key()
    with pytest.raises(ExprserError) as caught:
        job.collect([("k", 0), ("k", time)])
    assert (caught.value.code, caught.value.span.line) == ("bad-time", 2)
    assert job.collect([("k", 0), ("k", time)], on_error="skip") == [((0, 5, "k"), 1)]


@pytest.mark.parametrize(
    "kind",
    [
        {},
        {"size": 0},
        {"size": "60"},
        {"size": float("nan")},
        {"slide": 5},
        {"size": 5, "gap": 5},
        {"size": 5, "slide": 6},
        {"size": 86_400, "slide": 1},
        {"size": 5, "lateness": -1},
    ],
)
def test_senseless_windows_are_refused_when_the_job_is_built(kind):
    with pytest.raises(ExprserError) as caught:
        Job.records().window(lambda t: t, **kind)
    assert caught.value.code == "bad-step"


def test_a_field_policy_sees_the_time_and_nothing_else():
    job = Job.jsonl().key_by(lambda e: e["k"]).window(lambda e: e["t"], size=5).count_by_key()
    lines = ['{"k": "a", "t": 1, "secret": 2}']
    assert job.collect(lines, policy=Policy(readable_fields=["k", "t"])) == [((0, 5, "a"), 1)]
    with pytest.raises(ExprserError, match="'t'"):
        job.collect(lines, policy=Policy(readable_fields=["k"]))


def test_a_reviewer_is_shown_the_window():
    job = Job.records().window(lambda t: t, size=60, slide=30, lateness=5)
    assert ".window(lambda t: t, lateness=5, size=60, slide=30)" in to_source(job.serialize())
