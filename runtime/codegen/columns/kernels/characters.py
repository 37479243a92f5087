"""Which characters a column of text holds, and work on the bytes behind it.

Arrow's Unicode tables need not be Python's. So a class of characters is always found by asking
Python, one block at a time, and only for the blocks that occur: a block is all the characters
whose UTF-8 starts with one byte.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Lists, Mask, Scalars
from ....columns.arrays import (
    BYTES,
    INT,
    TEXT,
    as_mask,
    mask_at,
    offsets_of,
    positions,
    repeat,
)
from ....columns.text import bytes_of, offsets_of_text, substrings
from ..budget import reserve

Ranges = tuple[tuple[int, int], ...]
"""Runs of code points, each with its first and its last."""

ASCII = 0
"""The block of the characters that are one byte long."""

NOT_UTF8 = 0xFF
"""A byte that no text holds."""


def raw(text: Array) -> bytes:
    """The UTF-8 of every row, end to end."""
    return bytes(bytes_of(text))


def translated(text: Array, table: bytes) -> Array:
    """Each row's bytes mapped through `table`, as a binary array."""
    offsets = offsets_of_text(text)
    offsets = pc.subtract(offsets, offsets[0])
    buffers = [None, offsets.buffers()[1], pa.py_buffer(raw(text).translate(table))]
    return pa.Array.from_buffers(BYTES, len(text), buffers)


def within_rows(text: Array, starts: Any, stops: Array) -> Array:
    """Each row's bytes from `starts` to `stops`, which lie within the row."""
    bases = offsets_of_text(text)[:-1]
    return substrings(text.buffers()[2], pc.add(bases, starts), pc.add(bases, stops))


def split_characters(text: Array) -> Lists:
    data = raw(text)
    reserve(len(data))
    octets = _octets(data, pa.int8())
    # As signed bytes, those that continue a character are the lowest.
    starts = positions(pc.greater_equal(octets, pa.scalar(-64, pa.int8())))
    offsets = pa.concat_arrays([starts, repeat(len(data), 1)]).cast(pa.int32())
    items = pa.Array.from_buffers(
        TEXT, len(starts), [None, offsets.buffers()[1], octets.buffers()[1]]
    )
    return Lists.from_offsets(offsets_of(pc.utf8_length(text).cast(INT)), Scalars(items))


def byte_lengths(text: Any) -> Any:
    return pc.binary_length(text).cast(INT)


def non_ascii(text: Array) -> Mask:
    return None if raw(text).isascii() else as_mask(pc.invert(pc.string_is_ascii(text)))


def blocks(text: Array) -> tuple[int, ...]:
    """The blocks beyond ASCII that occur."""
    data = raw(text)
    if data.isascii():
        return ()
    highest = pc.max(_octets(data, pa.uint8())).as_py()
    return tuple(byte for byte in range(0xC2, highest + 1) if byte in data)


def _octets(data: bytes, kind: Any) -> Array:
    return pa.Array.from_buffers(kind, len(data), [None, pa.py_buffer(data)])


@cache
def block(leading: int) -> str:
    """A block's characters, in order."""
    if leading == ASCII:
        first, stop = 0, 0x80
    elif leading < 0xE0:
        first, stop = (leading - 0xC0) << 6, (leading - 0xBF) << 6
    elif leading < 0xF0:
        first = max((leading - 0xE0) << 12, 0x800)
        stop = 0xD800 if leading == 0xED else (leading - 0xDF) << 12
    else:
        first = max((leading - 0xF0) << 18, 0x10000)
        stop = min((leading - 0xEF) << 18, sys.maxunicode + 1)
    points = array("I", range(first, stop))
    return points.tobytes().decode("utf-32")


def ranges_of(leading: Iterable[int]) -> Ranges:
    return tuple((ord(each[0]), ord(each[-1])) for each in map(block, leading))


@lru_cache(256)
def as_class(ranges: Ranges) -> str:
    """RE2's spelling of a set of characters."""
    spelled = "".join(
        rf"\x{{{low:x}}}" if low == high else rf"\x{{{low:x}}}-\x{{{high:x}}}"
        for low, high in ranges
    )
    return f"[{spelled}]" if spelled else r"[^\x00-\x{10ffff}]"


def as_literal(text: str) -> str:
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def rows_with(text: Array, points: Sequence[int]) -> Mask:
    """The rows that have any of these characters, none of which is ASCII."""
    if not points:
        return None
    rows = positions(pc.invert(pc.string_is_ascii(text)))
    spelled = as_class(tuple((point, point) for point in points))
    return mask_at(rows.filter(pc.match_substring_regex(text.take(rows), spelled)), len(text))
