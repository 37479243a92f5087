"""`take` gives what one loop over the input would, however the input is cut into tasks."""

import json

import pytest

from exprser import ExprserError
from exprser_runtime import Job
from plain_jobs import cramped

LINES = ["x" if n in (9, 23, 24, 40) else str(n) for n in range(60)]


def plain_take(n):
    good, bad = [], []
    for number, line in enumerate(LINES, 1):
        if len(good) == n:
            break
        bad.append(number) if line == "x" else good.append(int(line))
    return good, bad


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("n", [8, 9, 10, 22, 23, 37, 99])
@pytest.mark.parametrize("start", [Job.lines().map(int), Job.jsonl()], ids=["step", "reader"])
def test_only_the_records_that_take_needs_can_fail(start, n, workers, tmp_path):
    job, (good, bad), found = start.take(n), plain_take(n), []
    with cramped():
        summary = job.run(LINES, found, workers=workers, rejects=tmp_path / "bad")
        assert (found, summary.rejected) == (good, len(bad))
        assert job.run(LINES, [], workers=workers, on_error="skip").rejected == len(bad)
        if bad:
            kept = (tmp_path / "bad").read_text().splitlines()
            assert [json.loads(line)["line"] for line in kept] == bad
            with pytest.raises(ExprserError) as caught:
                job.collect(LINES, workers=workers)
            assert caught.value.span.line == bad[0]
        else:
            assert job.collect(LINES, workers=workers) == good


def test_a_take_after_a_shuffle_stops_before_a_later_failure():
    job = Job.records().sort_by(lambda n: n).flat_map(lambda n: [n, 1 // (n - 150)]).take(300)
    with cramped():
        for memory in 1, None:
            assert job.collect(range(400), memory=memory)[-2:] == [149, -1]


def test_a_file_gives_one_answer_on_any_number_of_workers(tmp_path):
    lines = [str(n).rjust(99) for n in range(50_000)]
    lines[35_000] = "x"
    (tmp_path / "in").write_text("\n".join(lines))
    job, read = Job.lines().map(int).take(22_500), set()
    for workers in 1, 2:
        summary = job.run(tmp_path / "in", found := [], workers=workers)
        assert found == list(range(22_500))
        read.add(summary.records_in)
    assert len(read) == 1
