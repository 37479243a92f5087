import datetime as dt
import random
from collections import namedtuple
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from exprser import values
from exprser_runtime.columns import Bags, from_python
from exprser_runtime.columns.storage import pack, unpack

Point = namedtuple("Point", "x y")
SAMPLES = [
    ["a", None, "语", ""],
    [(1, True), (2, None), (3, False)],
    [{"a": [1.5, 2.5], "b": b"x"}, {"a": [], "b": b""}],
    [Point(dt.date.max, dt.timedelta(1)), Point(dt.date.min, dt.timedelta(-1))],
    [1, "a", None, (1, 2), {1}, 2**70, ()],
    [Decimal("1.50"), Decimal("-3"), Decimal("0.000")],
    [dt.datetime.max.replace(tzinfo=dt.UTC), dt.datetime.min.replace(tzinfo=dt.UTC)],
    [dt.datetime(2024, 1, n, tzinfo=ZoneInfo("UTC")) for n in (1, 2)],
    [None, None],
    [(), ()],
    [],
]


@pytest.mark.parametrize("sample", SAMPLES, ids=repr)
def test_a_column_and_its_slices_come_back_whole(sample):
    for start in 0, 1:
        data = values.encode(pack(from_python(sample).slice(start, len(sample))))
        assert repr(unpack(values.decode(data)).to_python()) == repr(sample[start:])


def damaged(data, r):
    if isinstance(data, list | tuple) and data and r.random() < 0.8:
        at = r.randrange(len(data))
        return type(data)([*data[:at], damaged(data[at], r), *data[at + 1 :]])
    if isinstance(data, bytes) and data and r.random() < 0.8:
        at = r.randrange(len(data))
        return data[:at] + r.choice([b"", b"\xff" + data[at + 1 :], b"\x02" + data[at + 1 :]])
    return r.choice([None, -1, 0, 3, 2**40, 2**70, "int", "str", "dict", b"", [], (), [b""]])


def test_a_damaged_column_is_refused_or_gives_as_many_values_as_it_says():
    r, refused = random.Random(0), 0
    packed = [pack(from_python(sample)) for sample in SAMPLES]
    packed.append(pack(Bags(set, from_python([["a", "b", "a"], []]))))
    for _ in range(3000):
        try:
            column = unpack(damaged(r.choice(packed), r))
        except ValueError:
            refused += 1
        else:
            assert len(column.to_python()) == len(column) < 99
    assert refused > 2000
