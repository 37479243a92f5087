"""Parquet files. The reader and the writer import Arrow; this module does not."""

from __future__ import annotations

from typing import NamedTuple


class RowGroups(NamedTuple):
    """The row groups of a Parquet file that start in a range of its bytes."""

    start: int = 0
    stop: int | None = None
    partitions: tuple[tuple[str, str | int | None], ...] = ()
    """The fields that the file's folders name, as `year=2024/` does."""
    omitted: int = 0
    """How many of the file's first bytes are left out of a copy that was sent elsewhere."""
