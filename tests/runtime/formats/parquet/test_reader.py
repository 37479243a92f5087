import io
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import exprser
from exprser import ExprserError
from exprser.analysis.fields import Fields
from exprser_runtime import Job
from exprser_runtime.formats import InputFormat
from exprser_runtime.formats.read import Piece, detached, read_piece
from exprser_runtime.io.files import Files
from exprser_runtime.io.splits import Input
from reading import outcomes, records, split_batches

PARQUET = InputFormat("parquet")
ROWS = [
    {
        "n": n,
        "a.b": None if n % 7 else f"é{n}",
        "price": Decimal(n).scaleb(-2),
        "day": date.fromordinal(700_000 + n),
        "at": datetime(2024, 1, 1, n % 24, tzinfo=UTC),
        "user": None if n % 5 == 0 else {"id": n / 2, "tags": [{"on": True}, None][: n % 3]},
    }
    for n in range(1000)
]


@pytest.fixture
def path(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "in.parquet", row_group_size=64)
    return tmp_path / "in.parquet"


@pytest.mark.parametrize("split_size", [3000, 50_000, None])
def test_each_row_group_is_read_once_and_rows_are_numbered(path, split_size):
    for source in (path, io.BytesIO(path.read_bytes())):
        found = outcomes(split_batches(PARQUET, source, split_size=split_size))
        assert found == list(enumerate(ROWS, 1))


def test_a_piece_can_be_sent_without_the_other_row_groups(path):
    batches, sizes = [], []
    for split in Input(PARQUET, Files(path), split_size=50_000).splits():
        with split.open() as [fd]:
            piece, size, data = detached(fd, Piece(*split.pieces[0]))
            batches += read_piece(PARQUET, piece, io.BytesIO(b"".join(data)).read)
            sizes.append(size)
    assert outcomes(batches) == list(enumerate(ROWS, 1))
    assert max(sizes) < path.stat().st_size * 0.6


def test_only_the_columns_that_the_job_uses_are_read(path):
    data = bytearray(path.read_bytes())
    data[4:40] = bytes(36)  # The first page of the column "n".
    path.write_bytes(data)
    some = PARQUET._replace(fields=Fields(("a.b",), ("user", "absent"), False))
    expected = [{"a.b": row["a.b"], "user": row["user"]} for row in ROWS]
    assert records(split_batches(some, path)) == expected
    assert Job.parquet().count().collect(path) == [1000]
    with pytest.raises(ExprserError, match="bad-parquet"):
        Job.parquet().collect(path, on_error="skip")


def test_a_missing_column_lists_the_others(path):
    with pytest.raises(ExprserError, match=r"no column 'm'; the columns are 'n', 'a\.b'"):
        Job.parquet().map(lambda r: r["m"]).collect(path)


def test_partition_folders_are_fields(tmp_path):
    rows = [
        {"n": 1, "year": 2023, "zip": "007", "city": "A/B é"},
        {"n": 2, "year": 2024, "zip": "12", "city": None},
    ]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, ["year", "zip", "city"])
    assert Job.parquet().collect(tmp_path) == rows
    assert Job.parquet().collect(tmp_path / "year=2023") == [
        {"n": 1, "zip": "007", "city": "A/B é"}
    ]
    assert Job.parquet().map(lambda r: r["year"]).collect(tmp_path / "year=2024") == [2024]


def test_times_are_pythons_own(tmp_path):
    nanos = pa.array([1_500], pa.timestamp("ns"))
    columns = {"t": nanos, "ts": pa.ListArray.from_arrays([0, 1], nanos), "c": pa.array([time(1)])}
    pq.write_table(pa.table(columns), path := tmp_path / "in")
    found, moment = [], datetime(1970, 1, 1, 0, 0, 0, 1)
    assert "microsecond" in Job.parquet().run(path, found).notes[0]
    assert repr(found) == repr([{"t": moment, "ts": [moment], "c": time(1)}])


def test_zoned_times_and_decimals_are_those_that_arrow_gives(tmp_path):
    around_a_fold = [None, -(10**12), *range(1_730_610_000_000, 1_730_620_000_000, 1_800_000)]
    zones = "America/New_York", "+05:30", "UTC"
    columns = {zone: pa.array(around_a_fold, pa.timestamp("ms", zone)) for zone in zones}
    columns["d"] = pa.array([None, 0, Decimal("-1e-9"), *range(5)], pa.decimal128(20, 9))
    pq.write_table(pa.table(columns), path := tmp_path / "in")
    assert repr(Job.parquet().collect(path)) == repr(pq.read_table(path).to_pylist())


def test_a_value_that_python_cannot_hold_is_a_bad_record(tmp_path):
    pq.write_table(pa.table({"d": pa.array([0, 10**8], pa.date32())}), path := tmp_path / "in")
    found = outcomes(split_batches(PARQUET, path))
    assert found == [(1, {"d": date(1970, 1, 1)}), (2, "unreadable-value")]


@pytest.mark.parametrize("keep", [slice(-1), slice(5), slice(0), slice(-2000, None)])
def test_a_damaged_file_is_an_error(path, keep):
    path.write_bytes(path.read_bytes()[keep])
    with pytest.raises(ExprserError, match=r"(?s)bad-parquet.*in\.parquet"):
        Job.parquet().collect(path)


def test_a_confined_child_reads_the_same_rows(path):
    assert Job.parquet().collect(path, isolate=True) == ROWS


def test_a_map_is_a_dict_unless_it_repeats_a_key(tmp_path):
    maps = [[("a", 1), ("b", None)], [], None, [("a", 1), ("a", 2)]]
    column = pa.array(maps, pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.table({"m": column}), tmp_path / "m.parquet")
    job = Job.parquet().map(lambda row: row["m"])
    assert job.collect(tmp_path / "m.parquet", on_error="skip") == [{"a": 1, "b": None}, {}, None]
    with pytest.raises(ExprserError, match="repeats a key"):
        job.collect(tmp_path / "m.parquet")


@pytest.mark.parametrize("zone", ["UTC", "+05:30", "Europe/Paris"])
def test_repeated_text_and_zoned_times_give_what_arrow_gives(tmp_path, zone):
    times = pa.array(range(0, 3000 * 10**10, 10**10), pa.timestamp("us", zone))
    modes = ["Air", "Straße", None if zone == "UTC" else ""] * 1000
    table = pa.table({"at": times, "mode": modes, "large": pa.array(modes, pa.large_string())})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=2000)

    @exprser.helper
    def summary(r):
        return r["at"].isoformat(), r["at"].hour, r["at"], r["mode"] and r["large"].upper()

    job = Job.parquet().map(summary)
    assert repr(job.collect(tmp_path / "in.parquet")) == repr([*map(summary, table.to_pylist())])
