"""A chunk of UTF-8 as an array of bytes, in which kernels find and cut out rows and cells.

Positions are 32-bit, which halves the memory that a scan touches.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Mask
from ...columns.arrays import INT, TEXT, mask_at
from ...columns.text import substrings

POSITION = pa.int32()
LINE_FEED, RETURN = b"\n\r"


@cache
def byte(value: int) -> Any:
    return pa.scalar(value, pa.uint8())


def shifted(places: Array, by: int) -> Array:
    return pc.add(places, pa.scalar(by, POSITION))


_counting = [pa.array([], POSITION)]
"""Holds 0, 1, 2 and so on, as far as has been needed."""


def where(flags: Array) -> Array:
    """The positions at which `flags` is true. A filter is quicker than `indices_nonzero`."""
    if len(counting := _counting[0]) < len(flags):
        ones = pa.repeat(pa.scalar(1, POSITION), len(flags) * 9 // 8)
        counting = _counting[0] = pc.cumulative_sum(ones, start=pa.scalar(-1, POSITION))
    return counting[: len(flags)].filter(flags)


def _as_array(data: bytes) -> Array:
    return pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)])


class Text:
    """Whole lines. Each byte that is not UTF-8 is replaced by `?`, and noted in `damaged`."""

    def __init__(self, data: bytes) -> None:
        self.damaged: Array | None = None
        if not data.isascii() and not _is_utf8(data):
            mended = data.decode(errors="surrogateescape").encode(errors="replace")
            self.damaged = where(pc.not_equal(_as_array(data), _as_array(mended)))
            data = mended
        self.data, self.bytes = data, _as_array(data)
        self.is_line_feed = self.equals(LINE_FEED)

    def equals(self, value: int) -> Array:
        return pc.equal(self.bytes, byte(value))

    def holds(self, places: Array, value: int) -> Array:
        """Whether the byte at each of `places` is `value`."""
        return pc.equal(self.bytes.take(places), byte(value))

    def before(self, places: Array) -> Array:
        """The byte before each of `places`; before the first byte is taken to be the last."""
        earlier = shifted(places, -1)
        if len(places) and places[0].as_py() == 0:
            earlier = pa.concat_arrays([pa.array([len(self.data) - 1], POSITION), earlier[1:]])
        return self.bytes.take(earlier)

    @cached_property
    def line_feeds(self) -> Array:
        return where(self.is_line_feed)

    def has_lone_returns(self) -> bool:
        """Whether some line ends with CR alone."""
        if RETURN not in self.data:
            return False
        paired = pc.equal(self.before(self.line_feeds), byte(RETURN))
        return bool(self.equals(RETURN).true_count != paired.true_count)

    def without_returns(self, line_feeds: Array) -> Array:
        """Where the lines that end at `line_feeds` stop, before any CR."""
        if RETURN not in self.data:
            return line_feeds
        paired = pc.equal(self.before(line_feeds), byte(RETURN))
        return pc.subtract(line_feeds, paired.cast(POSITION))

    def substrings(self, starts: Array, stops: Array) -> Array:
        return substrings(self.bytes.buffers()[1], starts, stops)


def _is_utf8(data: bytes) -> bool:
    ends = pa.array([0, len(data)], POSITION).buffers()[1]
    try:
        pa.Array.from_buffers(TEXT, 1, [None, ends, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def starts_after(ends: Array) -> Array:
    """Where each of some pieces starts, given the position of the byte that ends each."""
    return pa.concat_arrays([pa.array([0], POSITION), shifted(ends[:-1], 1)])


def rows_at(ends: Array, places: Array | None) -> Mask:
    """The rows, ending at `ends`, that hold any of `places`."""
    if places is None or not len(places):
        return None
    return mask_at(pc.search_sorted(ends, places).view(INT), len(ends))


def others(mask: Mask, array: Array) -> Array:
    """The items of `array` that `mask` does not pick."""
    return array if mask is None else array.filter(pc.invert(mask))


class Parsed(NamedTuple):
    ends: Array
    """The position of the line feed that ends each row."""
    odd: Mask
    """The rows that are left to the row reader."""
    column: Column
    """The records of the other rows."""


Parser: TypeAlias = Callable[[Any, Text], Parsed | None]
"""Takes a CSV file's layout, or None, and a chunk. Gives None to leave it all to the row reader."""
