import io
import itertools

import pytest

from exprser import ExprserError
from exprser_runtime import Job
from plain_jobs import cramped

PAIRS = Job.lines().mapper(lambda line: [(word, 1) for word in line.split()])
JOBS = [
    PAIRS.reducer(lambda word, ones: (word, len(ones))),
    PAIRS.reduce_by_key(lambda a, b: a + b),
    PAIRS.aggregate_by_key([], lambda acc, v: acc + [v], lambda a, b: a + b),
    PAIRS.group_by_key(),
    PAIRS.keys().distinct(),
    PAIRS.count_by_key().top(2, lambda pair: pair[1]),
]
LINES = ["b a b", "", "c b"] * 20


@pytest.mark.parametrize("job", JOBS, ids=repr)
def test_the_sides_with_a_sort_between_equal_the_whole(job):
    expected = job.collect(LINES)
    assert list(job.reduce_side(sorted(job.map_side(LINES)))) == expected
    with cramped():
        assert list(job.reduce_side(sorted(job.map_side(LINES)), memory=1)) == expected


def test_both_sides_are_lazy():
    pairs = JOBS[0].map_side(itertools.repeat("x y"))
    assert list(itertools.islice(pairs, 3)) == [("x", 1), ("y", 1), ("x", 1)]
    counts = JOBS[0].reduce_side((n // 2, "any") for n in itertools.count())
    assert list(itertools.islice(counts, 2)) == [(0, 2), (1, 2)]


def test_the_sides_read_and_write_streams_and_files(tmp_path):
    JOBS[1].map_side(io.StringIO("b a b\n"), written := io.StringIO())
    path = tmp_path / "sorted.jsonl"
    path.write_text("".join(sorted(written.getvalue().splitlines(keepends=True))))
    JOBS[1].reduce_side(path, out := [])
    assert out == [("a", 1), ("b", 2)]


def test_unsorted_pairs_are_an_error_that_names_the_fix():
    with pytest.raises(ExprserError, match=r"(?s)'' follows 'a'.*sorted\(pairs"):
        list(JOBS[0].reduce_side([("", 1), ("a", 1), ("", 1)]))


def test_a_job_with_two_inputs_has_no_single_side():
    with pytest.raises(ExprserError, match="no-single-side"):
        Job.records("a").join(Job.records("b")).map_side({"a": [], "b": []})
