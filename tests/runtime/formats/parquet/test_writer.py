import io
from collections import namedtuple
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.columns import from_python
from exprser_runtime.formats import Document, OutputFormat, encode
from exprser_runtime.formats.batch import ColumnRecords
from exprser_runtime.formats.parquet.types import table_from
from exprser_runtime.formats.tables import to_stream

PARQUET = OutputFormat("parquet")
FULL = {
    "int": -(2**63),
    "float": 1.0,
    "bool": True,
    "text": "é",
    "bytes": b"\xff",
    "decimal": Decimal("1.50"),
    "date": date(1, 1, 1),
    "naive": datetime(2024, 1, 2, 3, 4, 5, 6),
    "zoned": datetime(2024, 1, 2, tzinfo=UTC),
    "time": time(1, 2),
    "span": timedelta(1, 2),
    "nested": {"items": [{"n": 1}, None], "none": None},
}
Hit = namedtuple("Hit", "page count")


def written(*batches):
    document = Document(PARQUET, (file := io.BytesIO()).write)
    for batch in batches:
        document.add(encode(PARQUET, batch))
    document.finish()
    return pq.read_table(io.BytesIO(file.getvalue())).to_pylist()


def test_every_type_is_read_back_by_arrow_and_by_a_job(tmp_path):
    rows = [dict.fromkeys(FULL), FULL]
    Job.records().run(rows, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == rows
    assert Job.parquet().collect(tmp_path / "out.parquet") == rows
    assert Job.records().to_arrow(rows).to_pylist() == rows


def test_later_batches_settle_what_the_first_leave_open():
    batches = [
        [{"a": None, "b": [], "c": Decimal("1.5")}],
        [{"c": Decimal("0.125"), "b": [1], "a": "x"}],
    ]
    assert written(*batches) == batches[0] + batches[1]


@pytest.mark.parametrize(
    ("record", "row"),
    [
        (("a", (1, 2.5)), {"key": "a", "value": {"_1": 1, "_2": 2.5}}),
        (Hit("/", Hit("a", 2)), {"page": "/", "count": {"page": "a", "count": 2}}),
        (7, {"value": 7}),
    ],
)
def test_columns_are_named_as_in_csv(record, row):
    assert written([record]) == [row]


@pytest.mark.parametrize(
    ("good", "odd"),
    [
        (1, 2.5),
        (1.5, 2),
        (1, True),
        (1, "2"),
        (1, 2**63),
        ("a", b"b"),
        ("a", "\ud800"),
        ([1], [2.5]),
        ([1], {2}),
        ({"a": 1}, {"a": 1, "b": 2}),
        ({"a": 1}, {1: 2}),
        ((1,), (1, 2)),
        (date(2024, 1, 1), datetime(2024, 1, 1)),
        (datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)),
        (Decimal(1), Decimal("NaN")),
        (Decimal(1), Decimal("1e-50")),
    ],
    ids=repr,
)
@pytest.mark.parametrize("before", [3, 4096])
def test_a_record_that_does_not_fit_is_named_and_nothing_is_written(tmp_path, good, odd, before):
    rows = [{"id": "ok", "x": good}] * before + [{"id": "ok", "x": None}, {"id": "odd", "x": odd}]
    with pytest.raises(ExprserError, match=r"(?s)unwritable-value.*'odd'"):
        Job.records().run(rows, tmp_path / "out.parquet")
    assert not list(tmp_path.iterdir())


VALUES = st.recursive(
    st.sampled_from([None, 1, 2.5, "a", True]),
    lambda x: st.lists(x, max_size=2) | st.tuples(x) | st.fixed_dictionaries({"a": x}),
    max_leaves=4,
)


@given(st.lists(VALUES, min_size=1, max_size=3))
def test_columns_and_rows_give_the_same_table(values):
    def outcome(records):
        try:
            table = table_from(records, None)
        except ExprserError as error:
            return error.code
        return table.schema, table.to_pylist()

    assert outcome(ColumnRecords(from_python(values))) == outcome(values)


def broken_offsets():
    offsets = pa.array([0, 9, 1], pa.int32()).buffers()[1]
    array = pa.Array.from_buffers(pa.string(), 2, [None, offsets, pa.py_buffer(b"a")])
    return to_stream(pa.RecordBatch.from_arrays([array], ["a"]))


@pytest.mark.parametrize(
    "chunk",
    [b"junk", broken_offsets(), to_stream(pa.table({"a": pa.array([1], pa.int8())}))],
    ids=len,
)
def test_a_chunk_that_no_task_would_give_is_refused(chunk):
    with pytest.raises(ExprserError, match="bad-reply"):
        Document(PARQUET, io.BytesIO().write).add(chunk)


def test_folders_named_outputs_and_empty_results(tmp_path):
    numbers = Job.records()
    job = Job.outputs(all=numbers.map(lambda n: {"n": n}), none=numbers.filter(lambda n: n < 0))
    job.run(range(10), tmp_path, format="parquet", compression="zstd", reducers=2)
    assert pq.read_table(tmp_path / "all")["n"].to_pylist() == list(range(10))
    part = pq.read_metadata(tmp_path / "all/part-00001.parquet")
    assert part.row_group(0).column(0).compression == "ZSTD"
    assert Job.parquet().map(lambda r: r["n"]).collect(tmp_path / "none") == []
    assert {name: len(x) for name, x in job.to_arrow(range(10)).items()} == {"all": 10, "none": 0}
