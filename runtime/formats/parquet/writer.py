"""Parquet output. A task gives a chunk of Arrow data, and the parent checks it and writes it.

A file has one schema, which None and decimals leave open. Chunks wait on disk until it is settled.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any

import pyarrow as pa

from exprser.errors import ExprserError

from ..forms import at_fault, unwritable
from ..spec import OutputFormat
from ..tables import from_stream, to_stream
from .types import is_settled, table_from, unified

_ROW_GROUP_BYTES = 32 << 20
_CODECS = {"": "snappy", ".gz": "gzip", ".zst": "zstd"}


def encode_table(fmt: OutputFormat, records: Sequence[Any]) -> bytes:
    return to_stream(table_from(records, fmt.columns))


class Tables:
    """Takes chunks, and passes on record batches that all have one schema."""

    def __init__(self, fmt: OutputFormat, take: Callable[[Any], object]) -> None:
        self._fmt, self._take = fmt, take
        self._type = pa.null()
        self._waiting = SpooledTemporaryFile(_ROW_GROUP_BYTES)  # noqa: SIM115
        self._sizes: list[int] = []

    def add(self, chunk: bytes) -> None:
        table = _checked(chunk)
        try:
            self._type = unified(self._type, pa.struct(table.schema))
        except ExprserError as error:
            raise at_fault(error, table.to_pylist(), self._check) from None
        if is_settled(self._type):
            self._release()
            self._pass(table)
        else:
            self._sizes.append(self._waiting.write(chunk))

    def finish(self) -> None:
        if self._type == pa.null():
            names = self._fmt.columns or ()
            self._take(pa.RecordBatch.from_arrays([pa.nulls(0)] * len(names), list(names)))
        self._release()
        self._waiting.close()

    def _check(self, rows: Sequence[Any]) -> None:
        unified(self._type, pa.struct(table_from(rows, None).schema))

    def _release(self) -> None:
        self._waiting.seek(0)
        for size in self._sizes:
            self._pass(_checked(self._waiting.read(size)))
        self._sizes.clear()

    def _pass(self, table: Any) -> None:
        schema = pa.schema(self._type)
        if table.schema != schema:
            try:  # Only nulls, the order of fields and the places of decimals can differ.
                table = pa.RecordBatch.from_pylist(table.to_pylist(), schema)
            except pa.ArrowInvalid as error:
                raise unwritable(f"these decimals in one column: {error}", "round them") from None
        self._take(table)


class ParquetDocument:
    """One Parquet file, given to `write` as its row groups fill."""

    def __init__(self, fmt: OutputFormat, write: Callable[[bytes], object], codec: str) -> None:
        self._tables, self._out, self._codec = Tables(fmt, self._hold), _Out(write), _CODECS[codec]
        self._held: list[Any] = []
        self._size = 0
        self._file: Any = None

    def add(self, chunk: bytes) -> None:
        self._tables.add(chunk)

    def finish(self) -> None:
        self._tables.finish()
        self._flush()
        self._file.close()
        self._out.pass_on()

    def _hold(self, table: Any) -> None:
        self._held.append(table)
        self._size += table.nbytes
        if self._size > _ROW_GROUP_BYTES:
            self._flush()

    def _flush(self) -> None:
        from pyarrow.parquet import ParquetWriter

        if self._held:
            table = pa.Table.from_batches(self._held)
            self._file = self._file or ParquetWriter(
                self._out, table.schema, compression=self._codec
            )
            self._file.write_table(table)
            self._out.pass_on()
        self._held, self._size = [], 0


class _Out(io.RawIOBase):
    """Holds what Arrow writes, so that a failed run's file never gets a footer as it is dropped."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write, self._parts = write, list[bytes]()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def pass_on(self) -> None:
        self._write(b"".join(self._parts))
        self._parts.clear()


def _checked(chunk: bytes) -> Any:
    """The record batch in a chunk, which may come from a child that is not trusted."""
    try:
        [table] = from_stream(chunk)
        is_settled(pa.struct(table.schema))
    except (pa.ArrowException, OSError, ValueError, RecursionError):
        message = "a child process's reply was refused: it is not a table of results"
        raise ExprserError("bad-reply", message) from None
    return table
