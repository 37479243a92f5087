"""A column is written exactly as the same records in a list are."""

import datetime as dt
import random
import struct
from collections import namedtuple
from dataclasses import dataclass
from decimal import Decimal
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime.columns import Constant, Struct, from_python
from exprser_runtime.formats import encode, output_format
from exprser_runtime.formats.batch import ColumnRecords

Point = namedtuple("Point", "x y")


@dataclass
class Hit:
    n: object


FORMATS = [
    output_format("tsv", {}),
    output_format("jsonl", {}),
    output_format("json", {}),
    output_format("csv", {}),
    output_format("csv", {"raw": True}),
    output_format("csv", {"columns": ["y", "x"]}),
]
SCALARS = [
    st.text(st.sampled_from('a1 ,"\\\t\n\r\0\x0b\x1f\x7f-=+@é\u2028'), max_size=3),
    st.sampled_from(["-1", "-1.5e3", " =x", "\ud800", b"x", Decimal("-1.50"), {1}, Hit(1)]),
    st.integers(),
    st.floats(),
    st.booleans(),
    st.dates(),
    st.datetimes(),
    st.timedeltas(),
]


def containing(kinds):
    one, two = kinds, st.tuples(kinds, kinds)
    return st.one_of(
        two.map(lambda parts: st.tuples(*parts)),
        two.map(lambda parts: st.builds(Point, *parts)),
        two.map(lambda parts: st.fixed_dictionaries(dict(zip("xy", parts)))),
        two.map(st.one_of),
        one.map(st.tuples),
        one.map(lambda kind: st.lists(kind, max_size=2)),
        one.map(lambda kind: st.none() | kind),
    )


def written(fmt, records):
    try:
        return encode(fmt, records)
    except ExprserError as error:
        return error.message


@given(kind=st.recursive(st.sampled_from(SCALARS), containing, max_leaves=4), data=st.data())
def test_a_column_gives_the_lists_bytes_or_error(kind, data):
    records = data.draw(st.lists(kind, min_size=1, max_size=6))
    column = from_python(records)
    for fmt in FORMATS:
        assert written(fmt, ColumnRecords(column)) == written(fmt, records)
        assert written(fmt, ColumnRecords(column)[1:]) == written(fmt, records[1:])


def test_floats_are_written_as_python_writes_them():
    r = random.Random(0)
    floats = [struct.unpack("d", r.randbytes(8))[0] for _ in range(2000)]
    floats += [round(r.uniform(-9, 9), r.randrange(18)) * 10.0**e for e in [*range(-8, 18)] * 999]
    floats += [sign * 10.0**e for e in range(-8, 24) for sign in (1, -1, 0, -0.0)]
    floats = [number for number in floats if number == number]
    found = encode(FORMATS[0], ColumnRecords(from_python(floats)))
    assert found.decode().split() == list(map(repr, floats))


@pytest.mark.parametrize("fmt", FORMATS[:5])
def test_typed_records_never_become_python_values(fmt):
    records = [("a\tb", 1, 2.5, None, dt.date.min, [{"k": True}]), ("c", -2, 3.0, 4, None, [])]
    parts = [*from_python(records).parts, Constant("x", 2)]
    with mock.patch.object(Struct, "to_python", side_effect=AssertionError):
        found = encode(fmt, ColumnRecords(Struct(tuple, parts, 2)))
    assert found == encode(fmt, [(*record, "x") for record in records])
