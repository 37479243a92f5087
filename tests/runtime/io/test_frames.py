from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.io import frames

ROWS = [
    {"n": n, "name": f"é{n}" if n % 3 else None, "at": datetime(2024, 1, 1, n % 24), "tags": [n]}
    for n in range(1000)
]
MAKERS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "table": pa.Table.from_pylist,
    "batch": pa.RecordBatch.from_pylist,
    "reader": lambda rows: pa.Table.from_pylist(rows).to_reader(100),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_a_frame_gives_a_dict_for_each_row(monkeypatch, make):
    monkeypatch.setattr(frames, "_SPLIT_BYTES", 3000)
    assert repr(Job.records().collect(make(ROWS))) == repr(ROWS)
    assert Job.records().count().collect(make(ROWS)) == [1000]
    assert Job.records().collect(make([])) == []
    with pytest.raises(ExprserError, match="<input>:701"):
        Job.records().map(lambda r: 1 / (r["n"] - 700)).collect(make(ROWS))


def test_objects_in_a_pandas_frame_are_not_converted():
    rows = [{"x": 1, "y": {"a": 1}, 3: "a"}, {"x": 2.5, "y": {"b": (2,)}, 3: "b"}]
    assert repr(Job.records().collect(pd.DataFrame(rows, dtype=object))) == repr(rows)


def test_a_pandas_period_is_not_read_as_its_number():
    periods = pd.period_range("2020", periods=1)
    assert Job.records().collect(pd.DataFrame({"p": periods})) == [{"p": periods[0]}]


def test_a_pandas_index_is_a_field_only_if_it_has_a_name():
    frame = pd.DataFrame({"k": pd.Categorical(["a", "b"]), "v": [1.5, None]}, index=[7, 8])
    rows = [{"k": "a", "v": 1.5}, {"k": "b", "v": None}]
    assert Job.records().collect(frame) == Job.records().collect(frame.set_index("k")) == rows


def test_a_series_gives_its_values():
    assert Job.records().collect(pd.Series([1, 2])) == Job.records().collect(pl.Series([1, 2]))


def test_only_records_reads_a_frame():
    with pytest.raises(ExprserError, match=r"Job\.records\(\)"):
        Job.csv().collect(pd.DataFrame(ROWS))


def test_a_frame_goes_through_a_confined_child_and_back_as_a_table():
    table = pa.Table.from_pylist(ROWS)
    assert Job.records().to_arrow(table, isolate=True).to_pylist() == ROWS
