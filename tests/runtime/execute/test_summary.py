"""A join is refused when the types of its keys rule out any match, and at no other time."""

from collections import namedtuple
from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime import Job

Point = namedtuple("Point", "x y")
Stamp = type("Stamp", (datetime,), {})
LEFT, RIGHT = (Job.records(name=name).map(lambda key: (key, 0)) for name in "ab")
JOIN = LEFT.join(RIGHT).keys()


@pytest.mark.parametrize(
    ("left", "right", "ours", "theirs"),
    [
        (["17"], [17], "'17' (str)", "17 (number)"),
        (
            [("a", None), ("a", "17")],
            [("a", 17)],
            "('a', '17') (str in a tuple of 2)",
            "('a', 17) (number in a tuple of 2)",
        ),
        (
            [None, (1, ["x"])],
            [(1, [2])],
            "(1, ['x']) (str in a list of 1 in a tuple of 2)",
            "(1, [2]) (number in a list of 1 in a tuple of 2)",
        ),
        ([(1, 2)], [(1, 2, 3)], "(1, 2) (tuple of 2)", "(1, 2, 3) (tuple of 3)"),
        (
            [Stamp(2020, 1, 1)],
            [date(2020, 1, 1)],
            "Stamp(2020, 1, 1, 0, 0) (datetime)",
            "datetime.date(2020, 1, 1) (date)",
        ),
        ([(1,)], [[1]], "(1,) (tuple of 1)", "[1] (list of 1)"),
    ],
)
def test_keys_that_cannot_match_are_shown(left, right, ours, theirs):
    with pytest.raises(ExprserError) as caught:
        JOIN.collect({"a": left, "b": right})
    assert caught.value.code == "join-key-types"
    assert caught.value.message.endswith(f"the left has {ours}, and the right has {theirs}")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([("a", 1)], [("b", 2)]),
        ([("a", 1)], [("a", 1.0), ("a", Decimal(1)), ("a", True)]),
        ([(1, 2)], [Point(1, 2)]),
        ([(1, Stamp(2020, 1, 1))], [(1, datetime(2020, 1, 1))]),
        ([Stamp(2020, 1, 1)], [datetime(2020, 1, 1)]),
        ([("a", "1")] * 5000 + [("a", 1)], [("a", 1)]),
        ([("a", "1"), None], [("a", 1), None]),
        ([("a", None)], [("a", 1)]),
        ([[1]], [[1, 2]]),
        ([(1,) * 20, (1,) * 30], [(1,) * 30]),
        ([], [("a", 1)]),
    ],
)
def test_keys_that_could_match_are_joined(left, right):
    expected = [key for key in left for other in right if key == other]
    assert JOIN.collect({"a": left, "b": right}) == expected


KEY = st.recursive(
    st.sampled_from([None, 1, 1.0, "1", b"1"]),
    lambda parts: st.lists(parts, max_size=3) | st.lists(parts, max_size=10).map(tuple),
    max_leaves=12,
)


@given(KEY, st.lists(KEY, max_size=3), st.lists(KEY, max_size=3))
def test_one_match_is_enough(key, left, right):
    assert key in JOIN.collect({"a": [*left, key], "b": [key, *right]})
