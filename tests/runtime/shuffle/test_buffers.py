import random

import pytest

from exprser_runtime.plan.stages import Shuffle
from exprser_runtime.shuffle.buffers import Grouping


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("last", [[], [1.0, True, 2.5]])
@pytest.mark.parametrize("choices", [[3, 1, 2], [*[1] * 9999, 1.0, True, 0], range(50_000)])
def test_repeated_keys_are_sorted_stably_and_keep_their_spelling(choices, last, descending):
    buffer = Grouping(Shuffle("sort", 0, descending=descending))
    for seed in 1, 2:
        keys = [*random.Random(seed).choices(choices, k=20_000), *last]
        values = list(range(len(keys)))
        for at in range(0, len(keys), 2000):
            buffer.add(buffer.prepare(keys[at : at + 2000]), values[at : at + 2000])
        expected = sorted(zip(keys, values), key=lambda pair: pair[0], reverse=descending)
        run = buffer.drain()
        assert repr([*zip(run.keys, run.values)]) == repr(expected)
        assert buffer.weight == 0
