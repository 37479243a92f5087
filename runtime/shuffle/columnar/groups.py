"""Groups and joins of pairs whose keys are typed.

The work is done on row numbers, so that each value is copied only once, into the result.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Constant, Lists, Scalars, Struct, concat
from ...columns.arrays import INT, integer, offsets_of, repeat
from ...columns.model import gather
from ...columns.storage import compact, widest
from .ranks import groups_of, key_type, order_of

_BATCH_ROWS, _BATCH_BYTES = 1 << 16, 1 << 25


class Cogroup(NamedTuple):
    keys: Column
    """Each key once, in order."""
    rows: list[Lists]
    """For each side and key, the numbers of that side's rows that have the key."""

    def records(self, values: Sequence[Column]) -> Iterator[Column]:
        """`(key, [value, ...])` for one side, and `(key, ([value, ...], ...))` for several.

        The records come in batches that hold about equally many values.
        """
        sides = [
            Lists(rows.starts, rows.lengths, side.take(_numbers(rows.items)))
            for rows, side in zip(self.rows, values, strict=True)
        ]
        records = _pairs(self.keys, sides[0] if len(sides) == 1 else _pairs(*sides))
        offsets = offsets_of(reduce(pc.add, [rows.lengths for rows in self.rows]))
        starts = pc.search_sorted(offsets, pa.arange(0, offsets[-1].as_py(), _BATCH_ROWS // 2))
        for start, stop in pairwise(sorted({*starts.to_pylist(), len(records)})):
            yield records.slice(start, stop)

    def counts(self) -> tuple[int, ...]:
        """How many pairs are matched and unmatched on the left, and then on the right."""
        counts: list[int] = []
        for own, other in zip(self.rows, self.rows[::-1], strict=True):
            unmatched = pc.sum(own.lengths.filter(_is_empty(other))).as_py() or 0
            counts += len(own.items) - unmatched, unmatched
        return tuple(counts)

    def joined(
        self, keeps: tuple[bool, bool, bool], left: Column, right: Column, swapped: bool = False
    ) -> Iterator[Column]:
        """The join's records, in batches. `keeps` is as in `Shuffle`.

        If `swapped`, each record has the right side's value first.
        """
        matches, lone_left, lone_right = keeps
        lefts, rights = self.rows
        if not matches:
            lengths = pc.if_else(_is_empty(rights), lefts.lengths, integer(0))
            alone = Lists(lefts.starts, lengths, lefts.items)
            yield _pairs(self.keys.take(alone.parents), left.take(_numbers(alone.flat)))
            return
        if lone_right:
            lefts, left = _padded(lefts, left)
        if lone_left:
            rights, right = _padded(rights, right)
        left, right = compact(left), compact(right)
        left_rows, keys = _numbers(lefts.flat), lefts.parents
        partners = Lists(rights.starts.take(keys), rights.lengths.take(keys), rights.items)
        # A value is copied for each of its partners, so a batch of wide values has few rows.
        width = widest(self.keys) + widest(left) + widest(right)
        for start, some in _batches(partners, min(_BATCH_ROWS, 1 + _BATCH_BYTES // width)):
            owners = pc.add(some.parents, integer(start))
            both = left.take(left_rows.take(owners)), right.take(_numbers(some.flat))
            yield _pairs(
                gather(self.keys, keys.take(owners)), _pairs(*both[:: -1 if swapped else 1])
            )

    def looked_up(self, keys: Column) -> tuple[Cogroup, Column] | None:
        """Each of `keys` as a group of its own on the left, with this one side's rows on the right.

        Also gives the keys that were found, each once. None unless the keys are typed alike.
        """
        if key_type(keys) != key_type(self.keys):
            return None
        if isinstance(keys, Scalars):
            theirs, own = keys.array, _numbers(self.keys)
        else:
            ranks = groups_of(compact(concat([keys, self.keys]))).ranks
            theirs, own = ranks[: len(keys)], ranks[len(keys) :]
        at, [rows], each = pc.index_in(theirs, own), self.rows, pa.arange(0, len(keys))
        starts, lengths = (x.take(at).fill_null(integer(0)) for x in (rows.starts, rows.lengths))
        sides = [
            Lists(each, repeat(1, len(keys)), Scalars(each)),
            Lists(starts, lengths, rows.items),
        ]
        return Cogroup(keys, sides), self.keys.filter(
            pc.inverse_permutation(at, len(own) - 1).is_valid()
        )


def cogroup(sides: Sequence[Column]) -> Cogroup | None:
    """The groups of each side's keys. None unless all the keys are typed alike."""
    keys = compact(concat(sides))
    if key_type(keys) is None:
        return None
    groups, start, rows = groups_of(keys), 0, []
    for side in sides:
        ranks = groups.ranks[start : start + len(side)]
        order = order_of(Scalars(ranks))
        offsets = pc.search_sorted(ranks.take(order), pa.arange(0, groups.size + 1))
        rows.append(Lists.from_offsets(offsets, Scalars(order)))
        start += len(side)
    return Cogroup(compact(keys.take(groups.examples())), rows)


def _padded(rows: Lists, values: Column) -> tuple[Lists, Column]:
    """Gives the value None to each key that has no value."""
    empty = _is_empty(rows)
    if not empty.true_count:
        return rows, values
    last = len(values)
    starts = pc.if_else(empty, integer(last), rows.starts)
    items = Scalars(pa.concat_arrays([_numbers(rows.items), pa.arange(last, last + 1)]))
    padded = Lists(starts, pc.add(rows.lengths, empty.cast(INT)), items)
    return padded, concat([values, Constant(None, 1)])


def _batches(lists: Lists, size: int) -> Iterator[tuple[int, Lists]]:
    """Stretches of `lists` that hold up to `size` items, each after the number of its first row."""
    offsets = offsets_of(lists.lengths)
    total = offsets[-1].as_py()
    for low in range(0, total, size):
        high = min(low + size, total)
        start = pc.search_sorted(offsets, integer(low), side="right").as_py() - 1
        stop = pc.search_sorted(offsets, integer(high)).as_py()
        whole = offsets[start : stop + 1]
        cut = pc.min_element_wise(pc.max_element_wise(whole, integer(low)), integer(high))
        starts = pc.add(lists.starts[start:stop], pc.subtract(cut[:-1], whole[:-1]))
        yield start, Lists(starts, pc.subtract(cut[1:], cut[:-1]), lists.items)


def _is_empty(lists: Lists) -> Array:
    return pc.equal(lists.lengths, integer(0))


def _numbers(column: Column) -> Array:
    numbers = compact(column)  # Row numbers that repeat may be dictionary-encoded.
    assert isinstance(numbers, Scalars)
    return numbers.array


def _pairs(*parts: Column) -> Column:
    return Struct(tuple, parts, len(parts[0]))
