"""Reads the columns that a job uses from some of a Parquet file's row groups.

It reads through a function and starts no thread, so it runs confined.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyarrow._parquet import ParquetReader  # `pyarrow.parquet` also loads every file system.

from exprser.errors import ExprserError, Span

from ..batch import Batch, Origin
from ..spec import InputFormat
from ..tables import batch_size, chosen_columns, table_batch
from . import RowGroups

ReadAt = Callable[[int, int], bytes]
"""Gives so many bytes from a position."""

_MAGIC = b"PAR1"


def read_parquet(
    fmt: InputFormat, read_at: ReadAt, size: int, groups: RowGroups, name: str
) -> Iterator[Batch]:
    origin = Origin(name)
    with _parquet_errors(name):
        file = _opened(read_at, size, groups.omitted)
        if not file.metadata.num_rows:  # A job with no results writes no columns either.
            return
        stored = file.schema_arrow.names
        folders = {key: value for key, value in groups.partitions if key not in stored}
        chosen = chosen_columns([*stored, *folders], fmt.fields, name)
        constants = [(key, value) for key, value in folders.items() if key in chosen]
        leaves = [at for at, path in enumerate(file.column_paths) if path[0] in chosen]
        selected = list(_selected(file.metadata, groups))
        if encoded := _repetitive(file, leaves, [group for _, group, _ in selected]):
            file = _opened(
                read_at, size, groups.omitted, metadata=file.metadata, read_dictionary=encoded
            )
        for number, group, first in selected:
            size = sum(group.column(at).total_uncompressed_size for at in leaves)
            rows = batch_size(group.num_rows, size)
            for table in file.iter_batches(rows, [number], leaves, use_threads=False):
                table.validate(full=True)  # The kernels take it that text is UTF-8.
                yield table_batch(table, origin, first, constants)
                first += len(table)


def needed_ranges(read_at: ReadAt, size: int, groups: RowGroups, name: str) -> list[range]:
    """The bytes that `groups` cannot be read without: their own, and then the file's footer."""
    with _parquet_errors(name):
        metadata = _opened(read_at, size, 0).metadata
        extents = [_extent(group) for _, group, _ in _selected(metadata, groups)]
    footer = size - metadata.serialized_size - 8
    start = min((extent.start for extent in extents), default=footer)
    stop = max((extent.stop for extent in extents), default=footer)
    return [range(start, min(stop, footer)), range(footer, size)]


def _selected(metadata: Any, groups: RowGroups) -> Iterator[tuple[int, Any, int]]:
    """The number and metadata of each of `groups`, and how many rows come before it."""
    before = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        start = _start(group.column(0)) if group.num_rows and group.num_columns else -1
        if groups.start <= start and (groups.stop is None or start < groups.stop):
            yield number, group, before
        before += group.num_rows


def _repetitive(file: Any, leaves: list[int], groups: list[Any]) -> list[int]:
    """Those of `leaves` that are columns of text with a small dictionary in each of `groups`.

    They are read as they are stored, and kernels then run once for each distinct value.
    """

    def is_small(chunk: Any) -> bool:
        size = chunk.data_page_offset - (chunk.dictionary_page_offset or 0)
        return bool(chunk.has_dictionary_page and size < chunk.num_values)

    texts = [
        [field.name]
        for field in file.schema_arrow
        if field.type in (pa.string(), pa.large_string())
    ]
    paths = file.column_paths
    return [
        at for at in leaves if paths[at] in texts and all(is_small(g.column(at)) for g in groups)
    ]


def _start(chunk: Any) -> int:
    return int(min(filter(None, (chunk.dictionary_page_offset, chunk.data_page_offset)), default=0))


def _extent(group: Any) -> range:
    chunks = [*map(group.column, range(group.num_columns))]
    stop = max(_start(chunk) + chunk.total_compressed_size for chunk in chunks)
    return range(min(map(_start, chunks)), stop)


def _opened(read_at: ReadAt, size: int, omitted: int, **options: Any) -> Any:
    if size < 12 or read_at(size - 4, 4) != _MAGIC:
        is_cut = read_at(0, 4) == _MAGIC
        raise pa.ArrowInvalid("it is cut short" if is_cut else "it does not start like one")
    file = ParquetReader()
    file.open(
        pa.PythonFile(_File(read_at, size, omitted), mode="r"),
        buffer_size=1 << 20,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # In nanoseconds, dates after 2262 would wrap.
        page_checksum_verification=True,
        **options,
    )
    return file


class _File(io.RawIOBase):
    """A file whose first `omitted` bytes read as zeros, so that its footer's offsets hold."""

    def __init__(self, read_at: ReadAt, size: int, omitted: int) -> None:
        self._read_at, self._size, self._omitted = read_at, omitted + size, omitted
        self._position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        size = max(min(size, self._size - self._position), 0)
        zeros = min(max(self._omitted - self._position, 0), size)
        start = max(self._position - self._omitted, 0)
        self._position += size
        return bytes(zeros) + self._read_at(start, size - zeros)


@contextmanager
def _parquet_errors(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ExprserError(
            "bad-parquet",
            f"this is not a whole Parquet file: {str(error).strip():.300}",
            "fetch the file again, or leave other files out with a glob such as '*.parquet'",
            Span(name),
        ) from None
