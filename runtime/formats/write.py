"""Records to bytes, in two steps.

`encode` turns a batch into a chunk and keeps no state, so any task can do it. A `Document` strings
chunks together into one valid file. Only a `Document` looks inside a chunk.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from exprser.errors import ExprserError

from .batch import ColumnRecords, as_list
from .forms import Column, by_group, by_type, cell_texts, columns_of, json_texts, unwritable
from .spec import BINARY, OutputFormat

_CONTROLS = "[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
TSV_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def encode(fmt: OutputFormat, records: Sequence[Any]) -> bytes:
    """A chunk for a `Document`. For tsv and jsonl, the chunk is simply the lines."""
    if not records:
        return b""
    try:
        if fmt.kind == "parquet":
            from .parquet.writer import encode_table

            return encode_table(fmt, records)
        if isinstance(records, ColumnRecords):
            from .columns.writer import encode_column

            if chunk := encode_column(fmt, records.column):
                return chunk
        records = as_list(records)
        if fmt.kind == "records":
            from .records import encode_frame

            return encode_frame(records)
        if fmt.kind == "csv":
            from .csv.writer import encode_rows

            return encode_rows(fmt, records)
        if fmt.kind == "report":
            from .report import report_members

            text = report_members(fmt, records)
        elif fmt.kind == "json":
            text = ",\n" + ",\n".join(json_texts(records))
        else:
            lines = json_texts(records) if fmt.kind == "jsonl" else by_type(records, _tsv_lines)
            text = "\n".join(lines) + "\n"
    except RecursionError:
        raise unwritable("a value that is nested this deeply as text", "flatten it") from None
    # A lone surrogate becomes \udc80, which is right in JSON and unambiguous in TSV.
    return text.encode(errors="backslashreplace")


def _tsv_lines(kind: type, records: Column) -> Iterable[str]:
    if not issubclass(kind, tuple):
        return tsv_cells(kind, records)
    widths = set(map(len, records))
    return (
        _tsv_rows(widths.pop(), records) if len(widths) == 1 else by_group(records, len, _tsv_rows)
    )


def _tsv_rows(width: int, rows: Column) -> Iterable[str]:
    columns = [by_type(column, tsv_cells) for column in columns_of(rows, range(width))]
    return map("\t".join, zip(*columns, strict=True)) if width else [""] * len(rows)


def tsv_cells(kind: type, values: Column) -> Iterable[str]:
    if not issubclass(kind, str):
        return cell_texts(kind, values)
    together = "".join(values)
    for character, escape in TSV_ESCAPES.items():
        if character in together:
            values = [value.replace(character, escape) for value in values]
    return values


class Document:
    """One file or stream of `fmt`, given to `write` as its chunks arrive.

    `codec` is the suffix of the compression that Parquet applies to its own pages.
    """

    def __init__(
        self, fmt: OutputFormat, write: Callable[[bytes], object], codec: str = ""
    ) -> None:
        if fmt.terminal and fmt.kind in BINARY:
            raise ExprserError(
                "binary-to-terminal",
                f"the {fmt.kind} format is binary, and standard output is a terminal",
                "write to a file or folder with -o, or redirect the output",
            )
        self._fmt, self._sink = fmt, write
        self._started = False
        self._header = b""
        self._count = 0
        self.guarded = 0
        """How many CSV cells were changed so that a spreadsheet would not run them."""
        if fmt.kind == "parquet":
            from .parquet.writer import ParquetDocument

            self._parquet = ParquetDocument(fmt, write, codec)

    def add(self, chunk: bytes) -> None:
        if not chunk:
            return
        if self._fmt.kind == "parquet":
            self._parquet.add(chunk)
            return
        if self._fmt.kind == "csv":
            chunk = self._under_header(chunk)
        elif self._fmt.kind in ("report", "json") and not self._started:
            chunk = (b"{" if self._fmt.kind == "report" else b"[") + chunk[1:]
        elif self._fmt.kind == "records":
            from .records import MAGIC, frame_count

            self._count += frame_count(chunk)
            chunk = chunk if self._started else MAGIC + chunk
        self._write(chunk)

    def finish(self) -> None:
        fmt = self._fmt
        if fmt.kind == "csv" and fmt.columns and not self._started:
            from .csv.writer import header_row

            header, self.guarded = header_row(fmt, fmt.columns)
            self._write(header)
        elif fmt.kind == "report":
            closing = b"}\n" if fmt.indent is None else b"\n}\n"
            self._write(closing if self._started else b"{}\n")
        elif fmt.kind == "json":
            self._write(b"\n]\n" if self._started else b"[]\n")
        elif fmt.kind == "parquet":
            self._parquet.finish()
        elif fmt.kind == "records":
            from .records import MAGIC, ending

            self._write((b"" if self._started else MAGIC) + ending(self._count))

    def _under_header(self, chunk: bytes) -> bytes:
        from .csv.writer import rearranged, split_chunk

        (header, in_header), (rows, in_rows) = split_chunk(chunk)
        self.guarded += in_rows + in_header * (not self._started)
        if not self._started:
            self._header = header
            return header + rows
        return rows if header == self._header else rearranged(rows, header, self._header)

    def _write(self, data: bytes) -> None:
        fmt = self._fmt
        if fmt.terminal:
            text = data.decode(errors="replace").replace("\r\n", "\n")
            data = re.sub(_CONTROLS, lambda found: f"\\u{ord(found[0]):04x}", text).encode()
        elif fmt.kind == "csv" and not fmt.raw and not self._started:
            data = codecs.BOM_UTF8 + data  # Without it, Excel assumes a legacy encoding.
        self._started = True
        self._sink(data)
