"""A job that was built in this process returns the caller's own record classes."""

from collections import Counter, namedtuple
from dataclasses import dataclass

import pytest

from exprser_runtime import Job
from plain_jobs import cramped

Point = namedtuple("Point", "x y")


@dataclass(frozen=True)
class Hit:
    n: object

    def doubled(self):
        return self.n * 2


def by_run(job, source, **options):
    job.run(source, found := [], **options)
    return found


def by_callable(job, source, **options):
    job.run(source, (found := []).append, **options)
    return found


def by_stream(job, source, **options):
    return list(job.stream(source, **options))


@pytest.mark.parametrize("options", [{}, {"isolate": True}])
@pytest.mark.parametrize("results", [Job.collect, by_run, by_callable, by_stream])
def test_built_records_have_their_class_and_methods(results, options):
    [hit] = results(Job.records().map(lambda n: Hit(n)), [4], **options)
    assert isinstance(hit, Hit)
    assert hit.doubled() == 8


def test_records_are_found_at_any_depth():
    job = Job.records().map(
        lambda n: {"a": [Point(Hit(n), 1)], Hit(1): {Hit(2)}, "c": Counter([Hit(3)])}
    )
    [found] = job.collect([4])
    point, key = found["a"][0], list(found)[1]
    assert type(point) is Point
    assert {type(hit) for hit in (point.x, key, *found[key], *found["c"])} == {Hit}
    assert repr(found["c"]) == "Counter({Hit(n=3): 1})"


def test_captured_records_and_zeros_have_their_class():
    table = {1: Hit("one")}
    assert type(Job.records().map(lambda n: table[n]).collect([1])[0]) is Hit
    job = Job.records().aggregate(Point(0, 0), lambda a, n: a, lambda a, b: a)
    assert type(job.collect([])[0]) is Point


def test_input_records_keep_their_class_through_spills_and_children():
    hits, job = [Hit(-n) for n in range(99)], Job.records().sort_by(lambda hit: hit.n)
    with cramped():
        for options in {"memory": 1}, {"workers": 2}:
            assert {*map(type, job.collect(hits, **options))} == {Hit}


def test_each_job_keeps_the_class_that_it_was_built_with():
    def built(cls):
        return Job.records().map(lambda n: cls(n, n))

    twin = namedtuple("Point", "x y")
    first, second = built(Point), built(twin)
    assert [type(job.collect([1])[0]) for job in (first, second)] == [Point, twin]


def test_a_loaded_job_gives_stand_ins():
    [hit] = Job.deserialize(Job.records().map(lambda n: Hit(n)).serialize()).collect([4])
    assert hit == Hit(4)
    assert not isinstance(hit, Hit)


def test_a_record_that_holds_itself_passes_through():
    (loop := []).append(loop)
    [hit] = Job.records().map(lambda x: Hit(x)).collect([loop])
    assert type(hit) is Hit
    assert hit.n is loop
