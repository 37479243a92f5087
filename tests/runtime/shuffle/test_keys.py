import datetime as dt
import ipaddress
from collections import namedtuple
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.shuffle import keys
from plain_jobs import cramped

NAN = float("nan")
Point = namedtuple("Point", "x y")
numbers = st.one_of(
    st.booleans(),
    st.integers(),
    st.integers(2**53 - 3, 2**53 + 3),
    st.integers(-3, 3).map(lambda n: n * 10**400 + n),
    st.floats(allow_nan=False),
    st.decimals(allow_nan=False),
    st.sampled_from([Decimal("0.1"), 0.1, Decimal("-1e-999"), Decimal("1e-999"), Decimal("1.0")]),
)
texts = st.text(st.sampled_from("\0\1a\xff\ud800\uffff\U00010000"), max_size=3)
zones = st.integers(-23, 23).map(lambda hours: dt.timezone(dt.timedelta(hours=hours)))
ORDERED = [
    numbers,
    texts,
    st.binary(max_size=3),
    st.dates(),
    st.datetimes(),
    st.datetimes(timezones=zones),
    st.times(),
    st.timedeltas(),
    st.lists(numbers, max_size=3),
    st.lists(texts, max_size=3).map(tuple),
    st.tuples(st.lists(texts, max_size=1).map(tuple), numbers),
    st.ip_addresses(v=4),
]


@pytest.mark.parametrize("kind", range(len(ORDERED)))
@given(data=st.data())
def test_bytes_compare_as_their_keys_do(kind, data):
    a, b = data.draw(ORDERED[kind]), data.draw(ORDERED[kind])
    assert (keys.encode(a) < keys.encode(b)) == (a < b)
    assert (keys.encode(a) == keys.encode(b)) == (a == b)
    assert (keys.encode_descending(a) < keys.encode_descending(b)) == (b < a)


@pytest.mark.parametrize(
    "same",
    [
        [1, 1.0, True, Decimal("1.00"), 1 + 0j],
        [0, -0.0, False],
        [NAN, -NAN, Decimal("NaN"), Decimal("sNaN")],
        [(1, 2), Point(1.0, 2)],
        [{1, "a"}, frozenset(["a", 1.0])],
        [{"a": 1, "b": 2}, {"b": 2.0, "a": 1}],
        [
            dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC),
            dt.datetime(2024, 1, 1, 13, tzinfo=ZoneInfo("Europe/Paris")),
        ],
    ],
)
def test_equal_keys_group_under_the_first_spelling(same):
    assert len({keys.encode(key) for key in same}) == 1
    records = [(key, at) for at, key in enumerate(same * 9)]
    listed = Job.records().map_values(lambda v: [v]).reduce_by_key(lambda a, b: a + b)
    for job in Job.records().group_by_key(), listed:
        expected = repr([(same[0], list(range(len(records))))])
        assert repr(job.collect(records)) == expected
        with cramped():
            assert repr(job.collect(records, memory=1)) == expected


def test_a_fold_keeps_its_order_when_an_odd_key_turns_up_midway():
    job = Job.records().map(lambda p: (p[0], str(p[1]))).reduce_by_key(lambda a, b: a + b)
    records = list(zip([1, "a", 1, 1.0, [], 1, "a", []], range(8)))
    assert repr(job.collect(records)) == repr([(1, "0235"), ("a", "16"), ([], "47")])


def test_types_that_python_cannot_compare_have_a_fixed_rank():
    ranked = [None, -1, 2, 10.5, NAN, "", "a", b"", (), (None,), (1,), ("a",), [], frozenset(), {}]
    ranked += [dt.date.max, dt.datetime.min, ipaddress.ip_network("10.0.0.0/8")]
    shuffled = ranked[::-2] + ranked[::2] + ranked
    assert repr(Job.records().distinct().collect(shuffled)) == repr(ranked)
    with cramped():
        assert repr(Job.records().distinct().collect(shuffled, memory=1)) == repr(ranked)


def test_distinct_nan_objects_are_one_key_even_inside_tuples():
    records = [(float("nan"), "a") for _ in range(3)]
    [(_, count)] = Job.records().count_by_value().collect(records)
    assert count == 3


def test_a_value_that_cannot_be_a_key_is_a_bad_record():
    job = Job.records().key_by(lambda x: iter([x]) if x == 2 else x).group_by_key()
    with pytest.raises(ExprserError, match=r"step 3 \(group_by_key\).*cannot be a key") as caught:
        job.collect([1, 2, 3])
    assert caught.value.span.line == 2
    assert job.collect([1, 2, 3], on_error="skip") == [(1, [1]), (3, [3])]
