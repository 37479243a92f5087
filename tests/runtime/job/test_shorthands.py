import statistics
from decimal import Decimal
from itertools import product
from operator import add

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.job import operators
from exprser_runtime.plan.planner import plan
from plain_jobs import cramped

NUMBERS = Job.records()
numbers = st.lists(st.integers(-9, 9), min_size=1, max_size=30)


@settings(max_examples=20)
@given(numbers)
def test_one_input_gives_what_the_builtins_give(xs):
    job = Job.outputs(
        sum=NUMBERS.sum(),
        mean=NUMBERS.mean(),
        min=NUMBERS.min(),
        max=NUMBERS.max(),
        nearest=NUMBERS.min(abs),
        farthest=NUMBERS.max(key=abs),
        smallest=NUMBERS.take_ordered(3),
        closest=NUMBERS.take_ordered(4, abs),
        indexed=NUMBERS.zip_with_index(),
        folded=NUMBERS.key_by(lambda x: x > 0).fold_by_key(0, add),
    )
    with cramped():
        assert job.collect(xs, memory=1) == {
            "sum": [sum(xs)],
            "mean": [sum(xs) / len(xs)],
            "min": [min(xs)],
            "max": [max(xs)],
            "nearest": [min(xs, key=abs)],
            "farthest": [max(xs, key=abs)],
            "smallest": sorted(xs)[:3],
            "closest": sorted(xs, key=abs)[:4],
            "indexed": [(x, at) for at, x in enumerate(xs)],
            "folded": [
                (k, sum(x for x in xs if (x > 0) == k)) for k in sorted({x > 0 for x in xs})
            ],
        }


@settings(max_examples=20)
@given(numbers, numbers)
def test_two_inputs_give_what_sets_and_loops_give(xs, ys):
    a, b = Job.records("a"), Job.records("b")
    job = Job.outputs(both=a.intersection(b), only=a.subtract(b), pairs=a.cartesian(b))
    with cramped():
        assert job.collect({"a": xs, "b": ys}, memory=1) == {
            "both": sorted(set(xs) & set(ys)),
            "only": sorted(x for x in xs if x not in ys),
            "pairs": list(product(xs, ys)),
        }


@pytest.mark.parametrize("xs", [[1e9 + n % 7 for n in range(50)], [3], [Decimal(1), Decimal(2)]])
def test_stats_agree_with_the_statistics_module(xs):
    with cramped():
        (stats,) = NUMBERS.stats().collect(xs)
    assert stats == {
        "count": len(xs),
        "sum": sum(xs),
        "mean": pytest.approx(statistics.mean(xs)),
        "min": min(xs),
        "max": max(xs),
        "variance": pytest.approx(statistics.pvariance(xs)),
        "stdev": pytest.approx(float(statistics.pstdev(xs))),
    }


def test_only_a_sum_of_nothing_has_a_value():
    assert NUMBERS.sum().collect([]) == [0]
    for job in NUMBERS.mean(), NUMBERS.min(), NUMBERS.max(abs), NUMBERS.stats():
        with pytest.raises(ExprserError, match="no records"):
            job.collect([])


@pytest.mark.parametrize("options", [{"workers": 1}, {"workers": 2, "memory": "64M"}])
def test_partitions_depend_on_the_input_alone(tmp_path, options):
    path = tmp_path / "numbers.txt"
    path.write_text("".join(f"{n}\n" for n in range(25_000)))
    job = Job.lines().map(int).map_partitions(lambda rows: [(next(rows), len(list(rows)))])
    assert job.collect(path, **options) == [(0, 9_999), (10_000, 9_999), (20_000, 4_999)]


def test_a_record_that_a_later_step_skips_keeps_its_index():
    job = Job.lines().zip_with_index().map(lambda p: (int(p[0]), p[1]))
    assert job.collect(["7", "x", "9"], on_error="skip") == [(7, 0), (9, 2)]


def test_a_sort_before_take_keeps_only_what_is_taken():
    assert plan(NUMBERS.take_ordered(3).steps()).shuffles[0].limit == 3


def test_a_list_is_no_second_job():
    with pytest.raises(ExprserError, match="takes a Job, not a list"):
        NUMBERS.subtract([1])


def test_review_knows_every_method():
    from exprser_runtime.job.shorthands import Shorthands

    own = {name for name in vars(Shorthands) if not name.startswith("_")}
    assert operators.METHODS.keys() - operators.OPERATORS.keys() == own


def test_a_skipped_first_record_does_not_spoil_a_summary():
    source, same = Job.records(), lambda x: x
    jobs = [source.sum(), source.mean(), source.min(), source.max()]
    jobs += [source.min(same), source.max(same), source.stats().map(lambda s: s["count"])]
    found = [job.collect([None, 3, None, 1, 2], on_error="skip") for job in jobs]
    assert found == [[6], [2], [1], [3], [1], [3], [3]]
