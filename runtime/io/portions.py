"""What a live source gives: whole records of one partition, as soon as they have arrived."""

from __future__ import annotations

import io
from collections.abc import Mapping
from enum import IntEnum
from math import inf
from typing import Any, NamedTuple

from exprser.errors import ExprserError, Span

from ..formats import InputFormat
from ..formats.csv.boundaries import last_line_end, last_row_end
from ..formats.csv.layout import Layout
from ..formats.segments import can_cut, preamble_size, read_layout
from ..formats.text import LINE_LIMIT, count_lines, too_long

PORTION = 4 << 20
"""About the most bytes that a source gives at once."""


class Portion(NamedTuple):
    partition: int
    data: bytes | list[Any]
    """Text in the input's format, or Python items."""
    name: str
    line: int
    """How many lines or items come before it."""
    layout: Layout | None = None
    closing: bool = False
    """It ends where its file does."""


class Standing(IntEnum):
    """Whether windows wait for a partition."""

    ACTIVE = 0
    AT_END = 1
    """It is a file that has been read as far as it goes."""
    IDLE = 2


class LiveSource:
    """One input."""

    when_quiet = Standing.ACTIVE
    """How a partition stands that has nothing to read, until it counts as idle."""
    unit = "bytes"
    may_wait = False
    """Whether `read` waits for data."""

    def read(self, progress: Mapping[int, float]) -> Portion | None:
        """The next portion, if one is there. `progress` has partitions' latest times."""
        raise NotImplementedError

    def partitions(self) -> dict[int, float | None]:
        """Those that have not ended, each with the `monotonic` time since which it is quiet."""
        raise NotImplementedError

    def busy(self, progress: Mapping[int, float]) -> dict[int, float]:
        """The latest time of each partition that has more to read."""
        partitions = self.partitions().items()
        return {number: progress.get(number, -inf) for number, since in partitions if since is None}

    def position(self) -> Any:
        """Plain data from which a new source would go on after the last portion."""

    def lag(self) -> int | None:
        """How many `unit`s are waiting to be read, if that is known."""

    def notes(self) -> list[str]:
        """For the run's summary."""
        return []

    def close(self) -> None:
        pass


def reads_live(fmt: InputFormat) -> bool:
    """Whether text in this format can be read before it has ended."""
    return fmt.kind in ("lines", "jsonl", "csv") and can_cut(fmt) and not fmt.footer


def cannot_follow(what: str, hint: str) -> ExprserError:
    return ExprserError("not-live", f"{what} cannot be read as a stream", hint)


class Cutter:
    """Cuts one file's or stream's bytes after their last whole record, and counts their lines."""

    def __init__(self, fmt: InputFormat, line: int = 0, layout: Layout | None = None) -> None:
        self._fmt, self.line, self.layout = fmt, line, layout

    def cut(self, partition: int, data: bytes, name: str, final: bool = False) -> Portion | None:
        """The whole records that `data` starts with. If `final`, no more bytes will come."""
        stop = len(data) - data.endswith(b"\r")  # It may be half of a CRLF.
        end = len(data) if final else last_line_end(data, 0, stop)
        if end and self._fmt.kind == "csv":
            self.layout = (
                self.layout or read_layout(self._fmt, io.BytesIO(data[:end]).read, name)[0]
            )
            if self.layout and not final:
                start = 0 if self.line else preamble_size(self.layout, data)
                end = last_row_end(data, start, end, self.layout.dialect) if start < end else 0
            end *= bool(self.layout)
        if not end:
            if len(data) > LINE_LIMIT:
                raise too_long(self._fmt, Span(name, self.line + 1))
            return None
        portion = Portion(partition, whole := data[:end], name, self.line, self.layout, final)
        self.line += count_lines(whole)
        return portion
