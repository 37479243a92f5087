"""A join with a small side gives what a shuffled join gives, without storing the large side."""

import random
from contextlib import contextmanager
from unittest import mock

import pytest

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.execute import inline, schedule
from plain_jobs import PLAIN

LARGE = Job.csv(name="large")
SMALL = Job.csv(name="small")
KEYS = {"text": lambda r: r["k"], "tuple": lambda r: (int(r["k"]) % 7, r["k"])}


def rows(count, keys, seed):
    r = random.Random(seed)
    return [{"k": str(r.choice(keys)), "v": str(r.randrange(9))} for _ in range(count)]


ROWS = {"large": rows(3000, range(60), 1), "small": rows(50, range(30, 90), 2)}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    paths = {name: tmp_path_factory.mktemp("in") / name for name in ROWS}
    for name, path in paths.items():
        pad = "x" * 800 * (name == "large")  # Large enough for columns, and for several splits.
        path.write_text("k,v,pad\n" + "".join(f"{r['k']},{r['v']},{pad}\n" for r in ROWS[name]))
    return paths


@contextmanager
def stored():
    """How many pairs have been stored for the first shuffle."""
    counts, write = [], inline.write_blocks

    def counting(scratch, number, shuffle, pairs, *rest):
        counts.append(len(pairs[0]) * (number == 0))
        return write(scratch, number, shuffle, pairs, *rest)

    with mock.patch.object(inline, "write_blocks", counting):
        yield counts


def outcome(job, sources, **options):
    summary = job.run(sources, records := [], **options)
    return records, summary.joins, summary.rejected, summary.records_in


def shuffled(job, sources, **options):
    with mock.patch.object(schedule, "_SMALL_SIDE", 0):
        return outcome(job, sources, **options)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize(
    ("op", "sides", "is_broadcast"),
    [
        ("join", ("large", "small"), True),
        ("join", ("small", "large"), True),
        ("left_join", ("large", "small"), True),
        ("right_join", ("small", "large"), True),
        ("subtract_by_key", ("large", "small"), True),
        ("left_join", ("small", "large"), False),
        ("full_join", ("large", "small"), False),
    ],
)
def test_results_and_counts_are_a_shuffled_joins(op, sides, is_broadcast, key, sources):
    make = KEYS[key]
    left, right = (Job.csv(name=s).key_by(make).map_values(lambda r: r["v"]) for s in sides)
    job = getattr(left, op)(right).map(lambda pair: str(pair)).count_by_value()
    plain = PLAIN[op](*([(make(r), r["v"]) for r in ROWS[side]] for side in sides))
    expected = shuffled(job, sources, workers=1)
    assert expected[0] == PLAIN["count_by_value"](list(map(str, plain)))
    for options in {}, {"columnar": False}, {"memory": 1}:
        with stored() as counts:
            assert outcome(job, sources, workers=1, **options) == expected
        assert sum(counts) == (50 if is_broadcast else 3050)
    assert outcome(job, sources, workers=2) == expected


def joined():
    return LARGE.map(lambda r: (r["k"], int(r["v"]))).join(SMALL.map(lambda r: (r["k"], r["v"])))


def by_tier():
    return joined().map(lambda p: (p[1][1], p[1][0]))


@pytest.mark.parametrize(
    "job",
    [
        joined(),
        by_tier().group_by_key(),
        by_tier().top(3, lambda p: p[1]),
        by_tier().reduce_by_key(lambda a, b: b),
        by_tier().map_values(str).reduce_by_key(lambda a, b: a + b),
        by_tier().map(lambda p: p[1] if p[1] % 2 else p[1] / 2).distinct(),
        by_tier().sample(0.5).count(),
        Job.outputs(count=(both := joined()).count(), first=both.take(1)),
    ],
)
def test_a_join_whose_order_could_show_is_shuffled(job, sources):
    assert "broadcast" not in job.explain()
    with stored() as counts:
        job.collect(sources, workers=1)
    assert sum(counts) == 3050


def test_a_side_that_turns_out_large_is_shuffled(sources):
    many = SMALL.flat_map(lambda r: [(r["k"], r["v"] * 20_000)] * 40)
    job = LARGE.filter(lambda r: r["v"] == "0").map(lambda r: (r["k"], 1)).join(many).count()
    assert "broadcast" in job.explain()
    with stored() as counts:
        job.collect(sources, workers=1)
    assert sum(counts) > 2000


def test_float_sums_and_rejects_do_not_depend_on_how_the_job_is_run(sources, tmp_path):
    left = LARGE.map(lambda r: (r["k"], 1 / int(r["v"])))
    pairs = left.join(SMALL.map(lambda r: (r["k"], int(r["v"]))))
    job = pairs.map(lambda p: (p[1][1] % 2, p[1][0] / p[1][1])).reduce_by_key(lambda a, b: a + b)
    assert "broadcast" in job.explain()
    found, rejects = set(), tmp_path / "rejects"
    for options in {"workers": 1}, {"workers": 2}, {"columnar": False}, {"memory": 1}:
        result = outcome(job, sources, rejects=rejects, overwrite=True, **options)
        with pytest.raises(ExprserError) as caught:
            job.collect(sources, **options)
        found.add((repr(result), rejects.read_text(), str(caught.value)))
    assert len(found) == 1
    expected = shuffled(job, sources, on_error="skip")
    assert (dict(result[0]), result[1:]) == (pytest.approx(dict(expected[0])), expected[1:])


def test_an_empty_small_side_matches_nothing(sources):
    nothing = SMALL.filter(lambda r: r["k"] == "").map(lambda r: (r["k"], 1))
    job = LARGE.map(lambda r: (r["k"], 1)).left_join(nothing).count()
    assert outcome(job, sources) == shuffled(job, sources, workers=1)
    assert job.collect(sources) == [3000]


def test_a_long_chain_of_branching_joins_is_planned_quickly(sources):
    job = LARGE.map(lambda r: (r["k"], 1))
    small = SMALL.map(lambda r: (r["k"], 1)).distinct()
    for _ in range(30):
        job = job.join(job.subtract_by_key(job).union(small)).map_values(lambda v: 1)
    known = {r["k"] for r in ROWS["small"]}
    expected = sum(r["k"] in known for r in ROWS["large"])
    assert job.count().collect(sources, workers=1) == [expected]
