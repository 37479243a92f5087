from unittest import mock

import pytest

from exprser_runtime import Job
from exprser_runtime.shuffle.scratch import Scratch
from plain_jobs import cramped


@pytest.mark.parametrize(
    "function",
    [
        lambda ts: sum(ts[-1] - t for t in ts),
        lambda ts: sum(t - ts[0] + ts[250] for t in ts),
        lambda ts: sum(any(u < 3 for u in ts) for t in ts),
    ],
)
def test_looking_into_a_spilled_group_for_each_value_does_not_read_it_again(function):
    times = list(range(500))
    job = Job.records().group_by_key().map_values(function)
    with (
        cramped(),
        mock.patch.object(Scratch, "get", autospec=True, side_effect=Scratch.get) as reads,
        mock.patch.object(Scratch, "put", autospec=True, side_effect=Scratch.put) as writes,
    ):
        assert job.collect([("k", t) for t in times], memory=1) == [("k", function(times))]
    assert 100 < reads.call_count < 2 * writes.call_count


@pytest.mark.parametrize("function", [lambda ts: ts[500], lambda ts: ts[-501]])
def test_a_position_outside_a_spilled_group_is_an_index_error(function):
    job = Job.records().group_by_key().map_values(function)
    with cramped(), pytest.raises(Exception, match="IndexError"):
        job.collect([("k", t) for t in range(500)], memory=1)
