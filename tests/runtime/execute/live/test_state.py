"""Live runs on pipes and iterators, against the batch answer and a plain loop."""

import io
import itertools
import json
import threading
from contextlib import nullcontext
from datetime import UTC, datetime
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plain_windows
from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.execute.live import run, sources
from exprser_runtime.execute.live.state import State
from exprser_runtime.io.arrivals import Pull
from in_columns import in_columns
from plain_windows import dicts, text, windowed

KINDS = st.builds(
    lambda kind, lateness: kind | {"lateness": lateness},
    st.sampled_from([{"size": 10}, {"size": 10, "slide": 4}, {"size": 2.5}, {"gap": 5}]),
    st.sampled_from([0, 3, 12]),
)
SIZES = st.lists(st.integers(1, 900), min_size=1, max_size=5)
CLOSERS = {
    "group": (lambda pairs: pairs.group_by_key(), list),
    "count": (lambda pairs: pairs.count_by_key(), len),
    "sum": (
        lambda pairs: pairs.reduce_by_key(lambda a, b: a + b),
        lambda vs: [*itertools.accumulate(vs)][-1],
    ),
    "list": (
        lambda pairs: pairs.aggregate_by_key([], lambda a, v: a + [v], lambda a, b: a + b),
        list,
    ),
    "reducer": (lambda pairs: pairs.reducer(lambda k, vs: (k, max(vs))), max),
}


@st.composite
def disordered(draw, most=12):
    """Events whose times drift up, each up to `most` seconds behind."""
    steps = st.tuples(
        st.sampled_from("ab"), st.integers(0, 8), st.integers(0, 2 * most), st.integers(0, 9)
    )
    now, events = -20, []
    for key, step, behind, value in draw(st.lists(steps, max_size=40)):
        now += step
        events.append((key, now - behind / 2 if behind else now, value / 7))
    return events


class Pipe(io.RawIOBase):
    """Stands for a pipe whose bytes arrive in blocks of the given sizes."""

    def __init__(self, events, sizes):
        source, sizes = io.BytesIO(text(events).encode()), itertools.cycle(sizes)
        self.blocks = iter(lambda: source.read(next(sizes)), b"")


@pytest.fixture(autouse=True, scope="module")
def _one_block_at_a_time():
    with mock.patch.object(sources, "blocks_of", lambda pipe: Pull(pipe.blocks, 1)):
        yield


def restarting():
    """After each step, the state is replaced by one that is made from its snapshot."""
    step = run.LiveRun._step

    def restarted(self, *arguments):
        yield from step(self, *arguments)
        old, self._state = self._state, State(self._state._program, self._settings)
        self._state.restore(old.snapshot())

    return mock.patch.object(run.LiveRun, "_step", restarted)


def by_end(results):
    return sorted(results, key=lambda pair: (pair[0][1], pair[0][2]))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(disordered(), KINDS, SIZES, st.sampled_from(list(CLOSERS)), st.booleans(), st.booleans())
def test_live_equals_batch_and_a_plain_loop(
    tmp_path_factory, events, kind, sizes, closer, columns, restarts
):
    close, fold = CLOSERS[closer]
    job = close(windowed(Job.jsonl(), **kind))
    kept, late = plain_windows.on_time(events, **kind)
    expected = [(key, fold(values)) for key, values in plain_windows.grouped(kept, **kind)]
    rejects = tmp_path_factory.mktemp("live") / "rejects"
    with in_columns(300) if columns else nullcontext(), restarting() if restarts else nullcontext():
        assert job.collect(Pipe(events, sizes), rejects=rejects) == by_end(expected)
    entries = map(json.loads, rejects.read_text().splitlines())
    assert [(x["code"], x["line"]) for x in entries] == [("late-record", at + 1) for at in late]
    assert job.collect(text(kept).splitlines()) == expected


@settings(max_examples=50, deadline=None, derandomize=True)
@given(disordered(), disordered(), KINDS, SIZES, SIZES, st.booleans())
def test_a_live_join_equals_the_batch_join_however_its_inputs_interleave(
    left, right, kind, sizes, others, counted
):
    left, right = (plain_windows.on_time(events, **kind)[0] for events in (left, right))
    a, b = (windowed(Job.jsonl(name), **kind) for name in "ab")
    job = (a.count_by_key() if counted else a).full_join(b)
    expected = job.collect({"a": text(left).splitlines(), "b": text(right).splitlines()})
    with restarting():
        live = job.collect({"a": Pipe(left, sizes), "b": Pipe(right, others)})
    assert live == sorted(expected, key=lambda pair: (pair[0][1], pair[0]))


def counts(**kind):
    return Job.records().window(lambda t: t, **kind).count_by_key()


def at(*times):
    return (("k", time) for time in times)


def test_a_result_comes_with_the_record_that_closes_its_window():
    unread = at(1, 59, 64, 2, 65, 66)
    results = counts(size=60, lateness=5).stream(unread)
    assert next(results) == ((0, 60, "k"), 3)
    assert list(unread) == [("k", 66)]


def test_a_late_record_stops_the_job_after_the_earlier_results_and_its_hint_works():
    results = []
    with pytest.raises(ExprserError) as caught:
        counts(size=10).run(at(1, 25, 3, 40), results)
    assert (caught.value.code, caught.value.span.line) == ("late-record", 3)
    assert results == [((0, 10, "k"), 1)]
    assert "lateness=22" in caught.value.hint
    assert counts(size=10, lateness=22).values().collect(at(1, 25, 3, 40)) == [2, 1, 1]


@pytest.mark.parametrize("place", range(5))
def test_one_time_from_the_far_future_makes_nothing_late(place):
    times = [1, 2, 11, 12]
    times.insert(place, 10**9)
    results = []
    summary = counts(size=10).run(at(*times), results)
    assert results == counts(size=10).collect(list(at(*times)))
    assert bool(summary.notes) == (place < 4)


def test_a_leap_counts_once_the_next_record_bears_it_out():
    unread = at(1, 2, 10**9, 10**9 + 1, 10**9 + 2)
    assert next(counts(size=10).stream(unread)) == ((0, 10, "k"), 2)
    assert len(list(unread)) == 1


def test_datetimes_close_windows_and_do_not_mix_with_seconds():
    times = [datetime(2030, 1, 1, 0, minute, tzinfo=UTC) for minute in (0, 1, 2)]
    results = counts(size=60).stream(at(*times, 5))
    assert [next(results), next(results)] == [((*times[:2], "k"), 1), ((*times[1:], "k"), 1)]
    with pytest.raises(ExprserError, match="earlier times were datetimes"):
        next(results)


@pytest.mark.parametrize("kind", [{"size": 10}, {"gap": 10}])
def test_a_time_that_no_window_can_hold_is_a_bad_record(kind):
    now, last = datetime(2030, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
    for times in (1, 10**400, 10**400, 2), (1, 1e305, 2), (now, last, now):
        assert counts(**kind).values().collect(at(*times), on_error="skip") == [2]


def quiet_after(items, released):
    yield from items
    released.wait(60)


@pytest.mark.parametrize("kind", [{"size": 10}, {"gap": 10}])
def test_idle_closes_the_windows_of_a_quiet_stream(kind):
    released = threading.Event()
    results = counts(**kind).stream(quiet_after(at(0, 0), released), idle=0.05)
    assert next(results) == ((0, 10, "k"), 2)
    assert not released.is_set()
    released.set()
    assert list(results) == []


def test_an_idle_input_does_not_hold_back_the_other():
    released = threading.Event()
    a, b = (windowed(Job.records(name), size=10) for name in "ab")
    endless = (dicts([("k", time, 1)])[0] for time in itertools.count(0, 5))
    results = a.left_join(b).stream({"a": endless, "b": quiet_after([], released)}, idle=0.05)
    assert next(results) == ((0, 10, "k"), (1, None))
    released.set()


def test_steps_that_keep_the_window_in_the_key_stay_live():
    pairs = Job.records().window(lambda t: t, size=10)
    jobs = [
        pairs.map(lambda p: (p[0], p[1] * 2)).reduce_by_key(lambda a, b: a + b),
        pairs.count_by_key().map(lambda p: (p[0][:2], p[1])).reduce_by_key(max),
        pairs.map(lambda p: (p[0][1], 1)).count_by_key(),
        pairs.distinct().keys().count_by_value(),
        pairs.count_by_key()
        .map(lambda p: (0, p[0][0]))
        .window(lambda t: t, size=30)
        .count_by_key(),
    ]
    for job in jobs:
        first = list(itertools.islice(job.stream(("k", t) for t in itertools.count()), 3))
        assert first == job.collect(list(at(*range(200))))[:3]


def test_a_shuffle_with_no_window_waits_for_the_end_of_an_iterator():
    job = counts(size=10).sort_by(lambda p: -p[0][0])
    assert job.collect(at(25, 1)) == [((20, 30, "k"), 1), ((0, 10, "k"), 1)]


def test_state_is_freed_as_windows_close_and_fails_clearly_past_its_memory():
    sizes = []
    for count in 2_000, 20_000:
        snapshots, step = [], State.step

        def watched(self, *arguments):
            yield from step(self, *arguments)
            snapshots.append(len(self.snapshot()))

        events = [(f"key {n}", n, 1) for n in range(count)]
        for kind in {"size": 100}, {"gap": 50}:
            with mock.patch.object(State, "step", watched):
                windowed(Job.jsonl(), **kind).group_by_key().collect(
                    Pipe(events, [9000]), memory="1M"
                )
        sizes.append(max(snapshots))
    assert sizes[1] < 1.3 * sizes[0]
    for kind in {"size": 10**6}, {"gap": 10**6}:
        with pytest.raises(ExprserError) as caught:
            windowed(Job.jsonl(), **kind).group_by_key().collect(Pipe(events, [9000]), memory="1M")
        assert caught.value.code == "state-too-large"


def test_a_live_run_uses_columns():
    events = [("ab"[n % 2], n, 1) for n in range(500)]
    with in_columns(2000):
        summary = windowed(Job.jsonl(), size=60).count_by_key().run(Pipe(events, [5000]), [])
    assert summary.columnar_share > 0.8


ODDITIES = {
    "late": lambda e: e | {"t": e["t"] - 40},
    "no time": lambda e: e | {"t": None},
    "no value": lambda e: {"k": e["k"], "t": e["t"]},
    "ahead, with no value": lambda e: {"k": e["k"], "t": e["t"] + 25},
    "huge value": lambda e: e | {"v": 1 << 70},
    "far ahead": lambda e: e | {"t": 10**9},
}


@settings(max_examples=60, deadline=None, derandomize=True)
@given(KINDS, st.dictionaries(st.integers(0, 199), st.sampled_from(list(ODDITIES)), max_size=12))
def test_odd_and_late_records_among_columns_fare_as_in_rows(tmp_path_factory, kind, odd):
    events = dicts([("ab"[n % 2], n - n % 3, n) for n in range(200)])
    lines = [json.dumps(ODDITIES[odd[n]](e) if n in odd else e) for n, e in enumerate(events)]
    data, folder = "\n".join(lines).encode(), tmp_path_factory.mktemp("odd")
    job, found = windowed(Job.jsonl(), **kind).map_values(lambda v: v + 1).group_by_key(), []
    for columnar in False, True:
        (pipe := Pipe([], [1])).blocks = iter([data[:300], data[300:4000], data[4000:]])
        with in_columns(2000):
            rejects, results = folder / str(columnar), []
            summary = job.run(pipe, results, rejects=rejects, columnar=columnar)
        found.append((results, summary.notes, rejects.read_text()))
    assert found[0] == found[1]
    if set(odd.values()) <= {"late", "no time"}:
        assert summary.columnar_share > 0.5


def test_an_isolated_run_gives_the_same_results_and_rejects(tmp_path):
    job = Job.deserialize(counts(size=10).serialize())
    results = job.collect(at(1, 25, 3, 26), isolate=True, rejects=tmp_path / "rejects")
    assert results == [((0, 10, "k"), 1), ((20, 30, "k"), 2)]
    assert json.loads((tmp_path / "rejects").read_text())["code"] == "late-record"


def test_csv_rows_may_span_the_items_of_an_iterator():
    job = Job.csv().key_by(lambda r: r["k"]).window(lambda r: int(r["t"]), size=10).count_by_key()
    lines = iter(["k,t", '"a', 'b",1', "c,12", "c,13"])
    assert list(job.stream(lines)) == [((0, 10, "a\nb"), 1), ((10, 20, "c"), 2)]
