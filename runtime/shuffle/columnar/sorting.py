"""Stable sorts of rows by one or more arrays, with nulls lowest.

Arrow sorts by comparing, which takes several times as long as a radix sort. So each array is first
made small integers wherever that is cheap, and comparisons settle only what those leave tied.
"""

from __future__ import annotations

from itertools import takewhile
from operator import eq
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array
from ...columns.arrays import BYTES, DATE, DATETIME, INT, TEXT, integer, largest, repeat

_SAMPLE = 4096
_DIGIT_BITS = 12
"""Arrow sorts integers that span no more bits than this in linear time, by counting them."""
_RADIX_RANGE = 1 << 60
_PREFIX_BYTES = 7


class Part(NamedTuple):
    """An array to sort by. If `size` is set, it holds integers from 0 to below `size`."""

    array: Array
    size: int = 0
    dense: bool = False
    """Every integer below `size` occurs."""


def simplified(arrays: list[Array], length: int) -> list[Part]:
    """Parts by which rows compare exactly as they do by `arrays`."""
    parts: list[Part] = []
    for array in arrays:
        for part in _parts_of(array):
            if parts and 0 < parts[-1].size * part.size < _RADIX_RANGE:
                joined = pc.add(pc.multiply(parts[-1].array, integer(part.size)), part.array)
                parts[-1] = Part(joined, parts[-1].size * part.size)
            else:
                parts.append(part)
    return parts or [Part(repeat(0, length), 1, True)]


def sorted_rows(parts: list[Part], descending: bool = False) -> Array:
    """The row numbers, in the order of `parts`. Ties keep their order."""
    if not parts[0].size:
        return _by_comparing([part.array for part in parts], descending)
    rows = _by_radix(parts[0], descending)
    if len(parts) == 1:
        return rows
    same, edge = pc.invert(changes(parts[0].array.take(rows))), repeat(False, 1)
    tied = pc.or_(pa.concat_arrays([edge, same]), pa.concat_arrays([same, edge]))
    again = rows.filter(tied)
    order = _by_comparing([part.array.take(again) for part in parts], descending)
    return pc.replace_with_mask(rows, tied, again.take(order))


def changes(array: Array) -> Array:
    """For each item but the first, whether it differs from the one before."""
    differs = pc.not_equal(array[1:], array[:-1])
    if not array.null_count:
        return differs
    return pc.coalesce(differs, pc.xor(array[1:].is_null(), array[:-1].is_null()))


def repeats(array: Array) -> bool:
    """Whether, judging by a sample, the average value occurs about twice or more."""
    return _is_repetitive(_sample(array), len(array))


def _sample(array: Array) -> Array:
    return array.take(pa.arange(0, len(array), 1 + len(array) // _SAMPLE))


def _is_repetitive(sample: Array, length: int) -> bool:
    # Among n values drawn from k, about n² / 2k are repeats.
    repeated = len(sample) - len(sample.unique())
    return bool(repeated * (length + len(sample)) > len(sample) ** 2)


def _parts_of(array: Array) -> list[Part]:
    if array.null_count == len(array):
        return []
    if part := _distances(array):
        return [part]
    if repeats(array):
        encoded = array.dictionary_encode(null_encoding="encode")
        distinct = encoded.dictionary
        ranks = pc.inverse_permutation(sorted_rows(_by_prefix(distinct)))
        return [Part(ranks.take(encoded.indices), len(distinct), True)]
    return _by_prefix(array)


def _distances(array: Array) -> Part | None:
    """Integers, dates or times, as distances from the lowest. None if they lie too far apart."""
    if array.null_count or array.type not in (INT, DATE, DATETIME):
        return None
    numbers = array.view(pa.int32()).cast(INT) if array.type == DATE else array.view(INT)
    lowest, highest = pc.min_max(numbers).as_py().values()
    if highest - lowest >= _RADIX_RANGE:
        return None
    return Part(pc.subtract(numbers, integer(lowest)), highest - lowest + 1)


def _by_prefix(array: Array) -> list[Part]:
    """Puts before strings a number made of their first bytes, if those tell most strings apart."""
    if array.type not in (TEXT, BYTES) or array.null_count or len(array) < _SAMPLE:
        return [Part(array)]
    data = array.view(BYTES)
    if pc.less(data[1:_SAMPLE], data[: _SAMPLE - 1]).true_count < _SAMPLE // 8:
        return [Part(array)]  # Arrow's merge sort is the quicker on runs that are sorted already.
    lowest, highest = pc.min_max(data).as_py().values()
    shared = len(list(takewhile(bool, map(eq, lowest, highest))))
    if _is_repetitive(_prefixes(_sample(data), shared), len(array)):
        return [Part(array)]
    prefixes, lengths = _distances(_prefixes(data, shared)), pc.binary_length(data)
    assert prefixes
    if largest(lengths) > shared + _PREFIX_BYTES:
        return [prefixes, Part(array)]
    return [prefixes, *_parts_of(lengths.cast(INT))]  # Padding hides only a string's last NULs.


def _prefixes(data: Array, start: int) -> Array:
    """The bytes from `start` on as a big-endian number, padded with zeros."""
    zeros, nothing = pa.scalar(bytes(8), BYTES), pa.scalar(b"", BYTES)
    padded = pc.binary_join_element_wise(pc.binary_slice(data, start, start + 8), zeros, nothing)
    words = pc.binary_reverse(pc.binary_slice(padded, 0, 8)).cast(pa.binary(8)).view(pa.uint64())
    return pc.shift_right(words, pa.scalar(64 - 8 * _PREFIX_BYTES, pa.uint64())).view(INT)


def _by_comparing(arrays: list[Array], descending: bool) -> Array:
    order, nulls = ("descending", "at_end") if descending else ("ascending", "at_start")
    names = [*map(str, range(len(arrays)))]
    batch = pa.RecordBatch.from_arrays(arrays, names)
    return pc.sort_indices(batch, [(name, order, nulls) for name in names]).view(INT)


def _by_radix(part: Part, descending: bool) -> Array:
    """Sorts by one digit at a time, from the lowest."""
    order, rows = "descending" if descending else "ascending", pa.arange(0, len(part.array))
    for shift in range(0, (part.size - 1).bit_length(), _DIGIT_BITS):
        shifted = pc.shift_right(part.array, integer(shift))
        digits = pc.bit_wise_and(shifted, integer((1 << _DIGIT_BITS) - 1)).cast(pa.int16())
        moves = pc.array_sort_indices(digits.take(rows) if shift else digits, order=order)
        rows = rows.take(moves) if shift else moves.view(INT)
    return rows
