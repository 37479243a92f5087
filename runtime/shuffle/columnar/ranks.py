"""The order and the groups of a column of keys.

Keys are *typed* if Arrow compares them as their canonical bytes compare, and if equal keys are also
spelled alike: scalars of one type or None, and tuples of those. NaN and -0.0 are not typed.
Typed keys are hashable, so a dict can take them over from Arrow as they are.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Scalars, Struct, Zoned
from ...columns.arrays import INT, integer, offsets_of, positions, real
from ...columns.storage import compact
from .sorting import changes, simplified, sorted_rows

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
    if isinstance(keys, Zoned):
        return keys.kind
    if not isinstance(keys, Struct) or not issubclass(keys.cls, tuple):
        return None
    parts = tuple(map(key_type, keys.parts))
    return None if None in parts else (keys.cls, parts)


def comparable(values: Column) -> Column:
    """The values made compact, and with 0.0 for each -0.0, since the two tie in Python."""
    values = compact(values)
    if isinstance(values, Struct):
        return values.with_parts([*map(comparable, values.parts)], len(values))
    is_floats = isinstance(values, Scalars) and values.cls is float
    return Scalars(pc.add(arrays_of(values)[0], real(0))) if is_floats else values


def are_ordered(values: Column) -> bool:
    """Whether Python orders compact values, and as `order_of` does."""
    return key_type(values) is not None and not any(x.null_count for x in arrays_of(values))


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
    assert isinstance(keys, Scalars | Zoned)
    return [keys.local if isinstance(keys, Zoned) else keys.array]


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
    return sorted_rows(simplified(arrays, len(keys)), descending)[:limit]


def groups_of(keys: Column) -> Groups:
    """The groups of typed keys, of which there is at least one."""
    parts = simplified(arrays_of(keys), len(keys))
    if len(parts) == 1 and parts[0].dense:
        return Groups(parts[0].array, parts[0].size)
    order = sorted_rows(parts)
    starts = reduce(pc.or_, (changes(part.array.take(order)) for part in parts))
    ranks = offsets_of(starts.cast(INT))
    return Groups(pc.scatter(ranks, order), ranks[-1].as_py() + 1)


def _candidates(array: Array, descending: bool, limit: int) -> Array:
    """The rows whose first part could be among the first `limit`."""
    order = "descending" if descending else "ascending"
    best = array.take(pc.select_k_unstable(array, limit, [("", order)]))
    if descending:
        return positions(pc.greater_equal(array, pc.min(best)))
    return positions(pc.less_equal(array, pc.max(best)))
