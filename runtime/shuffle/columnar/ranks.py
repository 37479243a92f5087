"""The order and the groups of a column of keys.

Keys are *typed* if Arrow compares them as their canonical bytes compare, and if equal keys are also
spelled alike: scalars of one type or None, and tuples of those. NaN and -0.0 are not typed.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Scalars, Struct
from ...columns.arrays import DATE, DATETIME, INT, integer, offsets_of, positions, repeat

_SAMPLE = 4096
_DIGIT_BITS = 12
"""Arrow sorts integers that span no more than this in linear time, by counting them."""
_RADIX_RANGE = 1 << 60
_NEGATIVE_ZERO = -(1 << 63)
"""The bits of -0.0, read as an integer."""


class Groups(NamedTuple):
    ranks: Array
    """For each row, how many distinct keys are lower than its key."""
    size: int
    """How many distinct keys there are."""

    def examples(self) -> Array:
        """A row of each group, in key order."""
        return pc.inverse_permutation(self.ranks, max_index=self.size - 1)


def key_type(keys: Column) -> Hashable:
    """A value that is equal for compact columns of the same typed keys. None if not typed."""
    if isinstance(keys, Scalars):
        return None if has_odd_floats(keys.array) else keys.cls
    if not isinstance(keys, Struct) or not issubclass(keys.cls, tuple | list):
        return None
    parts = tuple(map(key_type, keys.parts))
    return None if None in parts else (keys.cls, parts)


def has_odd_floats(array: Array) -> bool:
    """Whether there is a NaN or a -0.0, on which Arrow and Python disagree."""
    if not pa.types.is_floating(array.type):
        return False
    return bool(negative_zeros(array).true_count or pc.is_nan(array).true_count)


def negative_zeros(floats: Array) -> Array:
    return pc.equal(floats.view(INT), integer(_NEGATIVE_ZERO))


def arrays_of(keys: Column) -> list[Array]:
    """The parts of typed keys, the most significant first."""
    if isinstance(keys, Struct):
        return [array for part in keys.parts for array in arrays_of(part)]
    assert isinstance(keys, Scalars)
    return [keys.array]


def first_of_each_type(keys: Column) -> list[int]:
    """The rows of typed keys where some part is first None, or is first something else."""
    nulls = [array.is_null() for array in arrays_of(keys) if 0 < array.null_count < len(array)]
    firsts = (positions(pc.not_equal(flags, flags[0]))[0].as_py() for flags in nulls)
    return sorted({0, *firsts})


def order_of(keys: Column, descending: bool = False, limit: int | None = None) -> Array:
    """The rows of typed keys in key order, or only the first `limit`. Ties keep their order."""
    arrays = arrays_of(keys)
    if limit and 8 * limit < len(keys) and arrays and not arrays[0].null_count:
        rows = _candidates(arrays[0], descending, limit)
        return rows.take(order_of(keys.take(rows), descending)[:limit])
    return _sort(_simplified(arrays, len(keys)), descending)[:limit]


def groups_of(keys: Column) -> Groups:
    """The groups of typed keys, of which there is at least one."""
    parts = _simplified(arrays_of(keys), len(keys))
    if len(parts) == 1 and parts[0].dense:
        return Groups(parts[0].array, parts[0].size)
    order = _sort(parts, False)
    changes = reduce(pc.or_, (_changes(part.array.take(order)) for part in parts))
    ranks = offsets_of(changes.cast(INT))
    return Groups(pc.scatter(ranks, order), ranks[-1].as_py() + 1)


class _Part(NamedTuple):
    """Some parts of the keys, or integers from 0 to below `size` that compare as those do."""

    array: Array
    size: int = 0
    dense: bool = False
    """Every integer below `size` occurs."""


def _simplified(arrays: list[Array], length: int) -> list[_Part]:
    """Makes parts small integers where that is cheap, and joins neighbouring ones into one."""
    parts: list[_Part] = []
    for array in arrays:
        if array.null_count == length:
            continue
        part = _offsets(array) or (_ranked(array) if repeats(array) else _Part(array))
        if parts and 0 < parts[-1].size * part.size < 1 << 62:
            before = parts.pop()
            joined = pc.add(pc.multiply(before.array, integer(part.size)), part.array)
            part = _Part(joined, before.size * part.size)
        parts.append(part)
    return parts or [_Part(repeat(0, length), 1, True)]


def _offsets(array: Array) -> _Part | None:
    """Integers, dates or times, as distances from the lowest. None if they lie too far apart."""
    if array.null_count or array.type not in (INT, DATE, DATETIME):
        return None
    numbers = array.view(pa.int32()).cast(INT) if array.type == DATE else array.view(INT)
    lowest, highest = pc.min_max(numbers).as_py().values()
    if highest - lowest >= _RADIX_RANGE:
        return None
    return _Part(pc.subtract(numbers, integer(lowest)), highest - lowest + 1)


def repeats(array: Array) -> bool:
    """Whether, judging by the repeats in a sample, the average value occurs at least twice."""
    sample = array[:_SAMPLE]
    repeated = len(sample) - len(sample.unique())
    return bool(repeated * (len(array) + len(sample)) > len(sample) ** 2)


def _ranked(array: Array) -> _Part:
    encoded = array.dictionary_encode(null_encoding="encode")
    ranks = pc.inverse_permutation(_sort([_Part(encoded.dictionary)], False))
    return _Part(ranks.take(encoded.indices), len(ranks), True)


def _sort(parts: list[_Part], descending: bool) -> Array:
    order, nulls = ("descending", "at_end") if descending else ("ascending", "at_start")
    arrays = [part.array for part in parts]
    if len(parts) == 1 and parts[0].size:
        return _radix_sort(parts[0], order)
    if len(parts) == 1:
        return pc.array_sort_indices(arrays[0], order=order, null_placement=nulls).view(INT)
    names = [*map(str, range(len(arrays)))]
    batch = pa.RecordBatch.from_arrays(arrays, names)
    return pc.sort_indices(batch, [(name, order, nulls) for name in names]).view(INT)


def _radix_sort(part: _Part, order: str) -> Array:
    """Sorts by one digit at a time, the lowest first. It is some three times Arrow's own speed."""
    rows = None
    for shift in range(0, part.size.bit_length(), _DIGIT_BITS):
        shifted = pc.shift_right(part.array, integer(shift))
        digits = pc.bit_wise_and(shifted, integer((1 << _DIGIT_BITS) - 1)).cast(pa.int16())
        moves = pc.array_sort_indices(digits if rows is None else digits.take(rows), order=order)
        rows = moves if rows is None else rows.take(moves)
    assert rows is not None
    return rows.view(INT)


def _candidates(array: Array, descending: bool, limit: int) -> Array:
    """The rows whose first part could be among the first `limit`."""
    order = "descending" if descending else "ascending"
    best = array.take(pc.select_k_unstable(array, limit, [("", order)]))
    if descending:
        return positions(pc.greater_equal(array, pc.min(best)))
    return positions(pc.less_equal(array, pc.max(best)))


def _changes(array: Array) -> Array:
    """For each item but the first, whether it differs from the one before."""
    differs = pc.not_equal(array[1:], array[:-1])
    if not array.null_count:
        return differs
    return pc.coalesce(differs, pc.xor(array[1:].is_null(), array[:-1].is_null()))
