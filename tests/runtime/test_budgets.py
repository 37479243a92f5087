"""Which jobs have a budget."""

import itertools

import pytest

import exprser
from exprser import LimitError, Policy
from exprser.budget import overtime
from exprser_runtime import Job, Sandbox

SIZE = 100 << 20


def length(n):
    return len("a" * n)


def test_ones_own_job_has_no_budget_unless_a_policy_is_given():
    job = Job.records().map(length)
    assert job.collect([SIZE]) == [SIZE]
    with pytest.raises(LimitError):
        job.collect([SIZE], policy=Policy())


@pytest.mark.parametrize(
    "make",
    [
        lambda: Job.records().map("lambda n: len('a' * n)"),
        lambda: Job.records().map("lambda n: n").map(length),
        lambda: Job.records().map(exprser.portable(length)),
        lambda: (lambda f: Job.records().map(lambda n: f(n)))(exprser.portable(length)),
        lambda: Job.deserialize(Job.records().map(length).serialize()),
        lambda: Job.deserialize(Job.records().map(abs).serialize()).map(length),
    ],
)
def test_anything_from_text_or_a_payload_keeps_its_budget(make):
    with pytest.raises(LimitError, match="output-limit"):
        make().collect([SIZE])


def test_a_loaded_job_streams_more_pairs_than_it_could_keep():
    job = Job.records().flat_map(lambda xs: (a[1] * b[1] for a, b in itertools.combinations(xs, 2)))
    loaded = Job.deserialize(job.aggregate(0, lambda n, _: n + 1, lambda a, b: a + b).serialize())
    assert loaded.collect([[(f"item{n}", n % 5) for n in range(1500)]]) == [1500 * 1499 // 2]


def test_in_a_child_the_default_budget_grows_to_the_childs_limits():
    payload = exprser.serialize(length)
    with Sandbox(memory="1G") as sandbox:
        assert sandbox.call(payload, SIZE) == SIZE
        with pytest.raises(LimitError, match="output-limit"):
            sandbox.call(payload, 1 << 30)
    exact = Sandbox(memory="1G", policy=Policy(max_output_bytes=1 << 20))
    with exact as sandbox, pytest.raises(LimitError, match="output-limit"):
        sandbox.call(payload, SIZE)


def test_overtime_lasts_until_just_before_a_childs_deadline(monkeypatch):
    monkeypatch.setattr(overtime, "_seconds", overtime._seconds)
    five_seconds_of_steps = 2e8
    assert not overtime.Overtime().steps(five_seconds_of_steps)
    overtime.match_limits(10, None)
    assert overtime.Overtime().steps(five_seconds_of_steps)
