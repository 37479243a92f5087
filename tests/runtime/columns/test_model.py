"""A column gives back exactly the values that went into it."""

import datetime as dt
from collections import namedtuple
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser_runtime.columns import Constant, concat, from_arrow, from_python, narrow

Point = namedtuple("Point", "x y")
SCALARS = [
    st.integers(-(2**64), 2**64),
    st.floats(),
    st.booleans(),
    st.sampled_from(["", "a", "é", "\ud800"]),
    st.binary(max_size=2),
    st.dates(),
    st.datetimes(timezones=st.sampled_from([None, dt.UTC])),
    st.timedeltas(),
    st.datetimes(timezones=st.just(dt.timezone(dt.timedelta(hours=-5), "EST"))),
    st.decimals(places=2) | st.decimals(-9, 9, places=1),
]
KINDS = st.recursive(
    st.sampled_from(SCALARS),
    lambda kinds: st.one_of(
        kinds.map(lambda kind: kind | st.none()),
        kinds.map(lambda kind: st.lists(kind, max_size=3)),
        st.tuples(kinds, kinds).flatmap(
            lambda pair: st.sampled_from(
                [
                    pair[0] | pair[1],
                    st.tuples(*pair),
                    st.builds(Point, *pair),
                    st.fixed_dictionaries({"a": pair[0]}, optional={"b": pair[1]}),
                ]
            )
        ),
    ),
    max_leaves=4,
)
BATCHES = KINDS.flatmap(lambda kind: st.lists(kind, max_size=6))
quick = settings(max_examples=100, derandomize=True, deadline=None)


@quick
@given(BATCHES, BATCHES, st.data())
def test_values_survive_conversion_concatenation_and_take(first, second, data):
    column = concat([from_python(first), Constant((1, None), 2), from_python(second)])
    values = first + [(1, None)] * 2 + second
    assert repr(column.to_python()) == repr(values)
    rows = data.draw(st.lists(st.integers(0, len(values) - 1), max_size=30))
    taken = column.take(pa.array(rows, pa.int64()))
    assert repr(concat([taken, column]).to_python()) == repr([values[r] for r in rows] + values)


@quick
@given(BATCHES)
def test_narrowing_keeps_every_value_that_it_does_not_mask(values):
    column, unfit = narrow(from_python(values))
    masked = [False] * len(values) if unfit is None else unfit.to_pylist()
    for got, wanted, skipped in zip(column.to_python(), values, masked, strict=True):
        assert skipped or repr(got) == repr(wanted)


def test_narrowing_keeps_the_commonest_type():
    assert narrow(from_python([1.5, 1, 2.5, None]))[1].to_pylist()[:3] == [False, True, False]


@pytest.mark.parametrize(
    "array",
    [
        pa.array([1, None], pa.int8()),
        pa.array([2**64 - 1, 1], pa.uint64()),
        pa.array([0.1], pa.float32()),
        pa.array(["a", "b", "a"]).dictionary_encode(),
        pa.array(["a", None], pa.large_string()).dictionary_encode(),
        pa.array([[0], [1, None], None, []])[1:],
        pa.array([{"a": [{"b": 1}]}, None, {"a": None}]),
        pa.array([Decimal("1.10")]),
        pa.array([1000], pa.timestamp("ms")),
        pa.array([1000], pa.timestamp("ms", "UTC")),
        pa.table({"a": pa.chunked_array([[1], [2]])}),
    ],
    ids=lambda array: str(getattr(array, "type", "table")),
)
def test_arrow_values_are_those_of_to_pylist(array):
    column, unfit = from_arrow(array)
    assert (repr(column.to_python()), unfit) == (repr(array.to_pylist()), None)


def test_a_date_that_python_cannot_hold_is_masked():
    _, unfit = from_arrow(pa.array([[0], [0, 10**8]], pa.list_(pa.date32())))
    assert unfit.to_pylist() == [False, True]


@pytest.mark.parametrize(
    "array",
    [
        pa.array([["a"], None], pa.large_list(pa.string_view())),
        pa.array([{"x": b"a"}, None], pa.struct({"x": pa.binary_view()})),
        pa.DictionaryArray.from_arrays(pa.array([0, None]), pa.array(["a"], pa.string_view())),
    ],
    ids=["list", "struct", "dictionary"],
)
def test_views_of_strings_are_read_from_a_container_that_may_be_null(array):
    column, unfit = from_arrow(array)
    assert (column.to_python(), unfit) == (array.to_pylist(), None)
