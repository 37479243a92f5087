"""Which characters a column of text holds, and work on the bytes behind it.

Arrow's Unicode tables need not be Python's. So a class of characters is always found by asking
Python, one block at a time, and only for the blocks that occur: a block is all the characters
whose UTF-8 starts with one byte.
"""

from __future__ import annotations

import sys
from array import array
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Lists, Mask, Scalars
from ....columns.arrays import BYTES, INT, TEXT, as_mask, integer, offsets_of, positions, repeat
from ..budget import reserve

Ranges = tuple[tuple[int, int], ...]
"""Runs of code points, each with its first and its last."""

ASCII = 0
"""The block of the characters that are one byte long."""

NOT_UTF8 = 0xFF
"""A byte that no text holds."""

_NOT_LEADING = bytes(range(0xC0))


def offsets_of_text(text: Array) -> Array:
    return pa.Array.from_buffers(
        pa.int32(), len(text) + 1, [None, text.buffers()[1]], 0, text.offset
    )


def raw(text: Array) -> bytes:
    """The UTF-8 of every row, end to end."""
    offsets, data = offsets_of_text(text), text.buffers()[2]
    return data[offsets[0].as_py() : offsets[-1].as_py()].to_pybytes() if data else b""


def translated(text: Array, table: bytes) -> Array:
    """Each row's bytes mapped through `table`, as a binary array."""
    offsets = offsets_of_text(text)
    offsets = pc.subtract(offsets, offsets[0])
    buffers = [None, offsets.buffers()[1], pa.py_buffer(raw(text).translate(table))]
    return pa.Array.from_buffers(BYTES, len(text), buffers)


def substrings(text: Array, starts: Array, stops: Array) -> Array:
    """Each row's bytes from `starts` to `stops`, which lie within the row and are in order."""
    length, bases = len(text), offsets_of_text(text)[:-1]
    bounds = pa.concat_arrays([pc.add(bases, starts), pc.add(bases, stops)]).cast(pa.int32())
    evens = pa.arange(0, 2 * length, 2)
    offsets = pc.scatter(bounds, pa.concat_arrays([evens, pc.add(evens, integer(1))]))
    # Every second value of this array is a substring; those between are what is skipped.
    buffers = [None, offsets.buffers()[1], text.buffers()[2]]
    return pa.Array.from_buffers(TEXT, 2 * length - 1, buffers).take(evens)


def split_characters(text: Array) -> Lists:
    data = raw(text)
    reserve(len(data))
    octets = pa.Array.from_buffers(pa.int8(), len(data), [None, pa.py_buffer(data)])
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
    leading = data.translate(None, _NOT_LEADING)
    return tuple(byte for byte in range(0xC2, 0xF5) if byte in leading)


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


def rows_with(text: Array, ranges: Ranges) -> Mask:
    return as_mask(pc.match_substring_regex(text, as_class(ranges))) if ranges else None
