"""Arrays of text: joining and cutting them, and numbers and times as Python writes them."""

from __future__ import annotations

import sys
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import DATETIME, FLOAT, INT, TEXT, Array, integer

_PLAIN_FLOATS = 1e-4, 1e10
"""Between these, both Arrow and Python write a float's shortest digits with no exponent."""


def text(value: str) -> Any:
    """An Arrow scalar."""
    return pa.scalar(value, TEXT)


def joined(*parts: Array | str, separator: str = "") -> Array:
    """Each row's parts, end to end. A `str` is the same in every row."""
    arguments = [text(part) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*arguments)


def scalar_texts(array: Array) -> Array:
    """The `repr` of ints and floats, or the `isoformat` of dates and datetimes. Nulls stay null."""
    texts = array.cast(TEXT)
    if array.type == DATETIME:
        return pc.replace_substring(pc.replace_substring(texts, ".000000", ""), " ", "T")
    if array.type != FLOAT:
        return texts
    whole = pc.equal(pc.trunc(array), array)
    if whole.true_count:
        texts = joined(texts, pc.if_else(whole, text(".0"), text("")))
    size = pc.abs(array)
    low, high, zero = (pa.scalar(bound, FLOAT) for bound in (*_PLAIN_FLOATS, 0.0))
    plain = pc.or_(pc.and_(pc.greater_equal(size, low), pc.less(size, high)), pc.equal(size, zero))
    if not plain.false_count:
        return texts
    odd = pc.invert(plain.fill_null(True))
    return pc.replace_with_mask(
        texts, odd, pa.array(map(repr, array.filter(odd).to_pylist()), TEXT)
    )


def substrings(data: Any, starts: Array, stops: Array) -> Array:
    """The text in a buffer from each of `starts` to each of `stops`, which need not ascend."""
    if not len(starts):
        return pa.array([], TEXT)
    # Two 32-bit halves of a 64-bit number are the two offsets of a string, so every other
    # string of this array is wanted. `take` reads no others.
    low, high = (starts, stops) if sys.byteorder == "little" else (stops, starts)
    pairs = pc.add(low.cast(INT), pc.multiply(high.cast(INT), integer(1 << 32)))
    spans = pa.Array.from_buffers(TEXT, 2 * len(pairs) - 1, [None, pairs.buffers()[1], data])
    return spans.take(pa.arange(0, len(spans), 2))


def offsets_of_text(text: Array) -> Array:
    return pa.Array.from_buffers(
        pa.int32(), len(text) + 1, [None, text.buffers()[1]], 0, text.offset
    )


def bytes_of(strings: Array) -> memoryview:
    """The strings end to end, which is how Arrow holds them."""
    _, offsets, data = strings.buffers()
    bounds = memoryview(offsets).cast("B").cast("i")
    start, stop = bounds[strings.offset], bounds[strings.offset + len(strings)]
    return memoryview(data if start < stop else b"")[start:stop]
