import tracemalloc

import pytest

from exprser_runtime import Job

COUNT = 30_000
WIDE = Job.records().map(lambda n: (n * 7919 % COUNT, str(n).zfill(1000)))
HOT = WIDE.map(lambda pair: (0, pair[1]))
ONE_PAIR = Job.records().filter(lambda n: n == 0).map(lambda n: (0, 0))


@pytest.mark.parametrize(
    "job",
    [
        WIDE.sort_by_key().count(),
        WIDE.values().distinct().count(),
        WIDE.values().count_by_value().count(),
        HOT.join(ONE_PAIR).count(),
        HOT.reducer(lambda key, texts: (key, sum(1 for text in texts if text))).values(),
    ],
    ids=["sort", "distinct", "fold", "hot join", "hot reducer"],
)
def test_thirty_megabytes_of_pairs_pass_through_far_less_memory(job):
    job.collect([0])  # Imports are not the job's memory.
    tracemalloc.start()
    try:
        assert job.collect(range(COUNT), memory="4M") == [COUNT]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 15 << 20


def test_records_that_the_caller_holds_are_sorted_without_being_copied():
    text = "x" * 4000
    records = [{"n": -n, "text": text} for n in range(70_000)]
    found = Job.records().sort_by(lambda record: record["n"]).collect(records)
    assert [*map(id, found)] == [*map(id, reversed(records))]
