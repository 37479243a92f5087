import random

import pytest

from exprser.shapes import ANY
from exprser_runtime.shuffle.columns import gathered


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("choices", [["b", "a", "c"], [3, 1, 2], [*[1] * 999, 1.0, True, 0]])
def test_repeated_keys_are_sorted_stably_and_keep_their_spelling(choices, descending):
    keys = random.Random(1).choices(choices, k=20_000)
    expected = sorted(zip(keys, range(20_000)), key=lambda pair: pair[0], reverse=descending)
    assert repr([*zip(*gathered(ANY, keys, [*range(20_000)], descending))]) == repr(expected)
