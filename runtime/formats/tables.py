"""Rows of an Arrow table as dicts, which stay in columns until a step needs them as rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from exprser.analysis.fields import Fields
from exprser.errors import ExprserError, Span
from exprser.tree import RecordType
from exprser.values.records import record_class

from ..columns import Constant, Struct, from_arrow
from ..columns.arrays import positions
from .batch import Batch, ColumnRecords, Origin, item_places, sifted_batch

AS_ROWS = {b"exprser": b"rows"}
"""Metadata for a table whose records are to be PySpark's Rows, and not dicts."""
_BATCH_BYTES, _MOST_ROWS = 8 << 20, 1 << 16
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def batch_size(rows: int, size: int) -> int:
    """How many rows to take at a time, of `rows` that fill `size` bytes."""
    return max(1, min(_MOST_ROWS, _BATCH_BYTES * rows // max(size, 1)))


def to_stream(table: Any) -> bytes:
    """A table or record batch in Arrow's stream format."""
    out = pa.BufferOutputStream()
    with pa.ipc.new_stream(
        out, table.schema, options=pa.ipc.IpcWriteOptions(use_threads=False)
    ) as w:
        w.write(table)
    return bytes(out.getvalue())


def from_stream(data: bytes) -> Iterator[Any]:
    """The record batches of an Arrow stream, each fully validated."""
    for table in pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)):
        table.validate(full=True)
        yield table


def read_arrow(fields: Fields, data: bytes, origin: Origin) -> Iterator[Batch]:
    """The rows of an Arrow stream, which is how a frame reaches a task."""
    first = 0
    try:
        if not data.endswith(_END_OF_STREAM):
            raise pa.ArrowInvalid("it ends too soon")
        for whole in from_stream(data):
            table = whole
            if whole.schema.metadata != AS_ROWS:
                table = whole.select(chosen_columns(whole.schema.names, fields, origin.name))
            step = batch_size(len(table), table.nbytes)
            for start in range(0, len(table), step):
                some = table.slice(start, min(step, len(table) - start))
                yield table_batch(some, origin, first + start)
            first += len(table)
    except (pa.ArrowInvalid, OSError) as error:
        message = f"this is not a whole Arrow stream: {error!s:.200}"
        raise ExprserError(
            "bad-records-file", message, "write it again", Span(origin.name)
        ) from None


def rows_of(array: Any) -> list[Any]:
    """An array's values, as a reader of its table would give them."""
    return from_arrow(array.cast(_in_microseconds(array.type), safe=False))[0].to_python()


def chosen_columns(names: Sequence[str], fields: Fields, source: str) -> list[str]:
    """Those of a table's columns that the job reads."""
    if missing := [name for name in fields.always if name not in names]:
        present = ", ".join(f"{name!r:.60}" for name in names[:100])
        raise ExprserError(
            "missing-column",
            f"there is no column {' or '.join(map(repr, missing))}; "
            f"the columns are {present}{', ...' * (len(names) > 100)}",
            "correct the name, or read an optional column with `.get(name)`",
            Span(source),
        )
    chosen = [name for name in names if fields.whole or name in fields.always + fields.sometimes]
    if len(set(chosen)) < len(chosen):
        name = next(name for name in chosen if chosen.count(name) > 1)
        message = f"two columns are named {name!r:.60}"
        raise ExprserError("duplicate-column", message, "rename one", Span(source))
    return chosen


def table_batch(
    table: Any, origin: Origin, first: int, constants: Sequence[tuple[str, Any]] = ()
) -> Batch:
    """The rows of a record batch, after `first` others, each with the fields `constants` too."""
    notes: tuple[str, ...] = ()
    for at, field in enumerate(table.schema):
        if (coarse := _in_microseconds(field.type)) != field.type:
            try:
                array = table.column(at).cast(coarse)
            except pa.ArrowInvalid:
                array = table.column(at).cast(coarse, safe=False)
                notes += (f"{origin.name}: read the times in {field.name!r} to the microsecond",)
            table = table.set_column(at, field.name, array)
    column, unfit = from_arrow(table)
    assert isinstance(column, Struct)
    is_rows = table.schema.metadata == AS_ROWS
    column = Struct(
        record_class(RecordType("row", "Row", column.names)) if is_rows else dict,
        [*column.parts, *(Constant(value, len(table)) for _, value in constants)],
        len(table),
        [*column.names, *(name for name, _ in constants)],
    )
    place = item_places(origin, first)
    if unfit is None:
        return Batch(ColumnRecords(column), place, notes=notes)
    problem = ExprserError(
        "unreadable-value",
        "the row holds a value that Python cannot, such as a date after the year 9999 "
        "or a map that repeats a key",
        'skip such rows with on_error="skip", or leave their column unread',
    )
    problems = dict.fromkeys(positions(unfit).to_pylist(), problem)
    return sifted_batch(column.to_python(), place, problems)._replace(notes=notes)


def _in_microseconds(kind: Any) -> Any:
    """The type `kind` with no nanoseconds, which Python's times lack."""
    if getattr(kind, "unit", None) == "ns":
        if pa.types.is_timestamp(kind):
            return pa.timestamp("us", kind.tz)
        return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
    if "[ns" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_in_microseconds(kind.key_type), _in_microseconds(kind.item_type))
    inner = _in_microseconds(kind.value_type)
    return inner if pa.types.is_dictionary(kind) else pa.large_list(inner)
