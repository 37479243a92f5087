"""Lists, tuples and records, and the functions that reduce or loop over them."""

import sys
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Constant, Lists, Scalars, Struct, either, merge
from ....columns.arrays import (
    BOOL,
    FLOAT,
    INT,
    TEXT,
    integer,
    largest,
    mask_at,
    offsets_of,
    positions,
    real,
    repeat,
)
from ....shuffle.columnar.query import Query
from ....shuffle.columnar.ranks import negative_zeros
from ..budget import reserve, size
from ..values import as_lists, retyped, scalar_items, truth
from .comparisons import compare
from .numbers import floats, ints
from .registry import Ints, Values, kernel
from .text import bound_of, slice_bounds

_ZERO, _ONE = integer(0), integer(1)
_MAX_ROUNDS = 32
"""A sum of floats takes one round for each position. Python is quicker on longer lists."""


def _is_sequence(column: Column) -> bool:
    return isinstance(column.cls, type) and issubclass(column.cls, (tuple, list))


def items_of(column: Column) -> Lists | None:
    """What iterating gives, for a list, a tuple or an iterator."""
    if isinstance(column, Constant) and column.cls not in (list, tuple):
        return None
    if isinstance(column, Lists) or _is_sequence(column):
        return as_lists(column)
    return None


def counts(lists: Lists, flags: Array) -> Array:
    """How many of each row's items are flagged."""
    before = offsets_of(flags.cast(INT)).take(lists.offsets)
    return pc.subtract(before[1:], before[:-1])


def rows_with(lists: Lists, flags: Any) -> Any:
    if isinstance(flags, pa.Scalar):
        return flags
    if flags is None or not flags.true_count:
        return None
    return mask_at(lists.parents.filter(flags), len(lists))


# Parts


@kernel("len")
def length(value: Struct | Lists) -> Any:
    if not _is_sequence(value) and value.cls is not dict:
        return None
    return value.lengths if isinstance(value, Lists) else Constant(len(value.parts), len(value))


@kernel("[]")
def part(value: Struct, at: int) -> Any:
    inside = -len(value.parts) <= at < len(value.parts)
    return value.parts[at] if inside and _is_sequence(value) else None


@kernel(".")
def record_field(name: str, record: Struct) -> Any:
    return record.field(name)


@kernel("[]")
def item(lists: Lists, at: Ints) -> Any:
    if not _is_sequence(lists) or not len(lists.items):
        return None
    if isinstance(at, pa.Scalar) and at.as_py() >= 0:
        outside = pc.greater_equal(at, lists.lengths)
    else:
        at = pc.if_else(pc.less(at, _ZERO), pc.add(at, lists.lengths), at)
        outside = pc.or_(pc.less(at, _ZERO), pc.greater_equal(at, lists.lengths))
    where = pc.add(lists.starts, at)
    if outside.true_count:
        # Another row's item is a likelier value for what follows than the first item of all.
        inside = where.filter(pc.invert(outside))
        where = pc.if_else(outside, inside[0] if len(inside) else _ZERO, where)
    return lists.items.take(where), outside


@kernel("record of items")
def record_of_items(cls: type, fields: tuple[str, ...], items: Lists) -> Any:
    found = [item(retyped(items, list), integer(at)) for at in range(len(fields))]
    if not found or found[0] is None:
        return None
    misfits = pc.not_equal(items.lengths, integer(len(fields)))
    return Struct(cls, [part for part, _ in found], len(items), fields), misfits


@kernel("record of fields")
def record_of_fields(cls: type, fields: tuple[str, ...], given: Struct) -> Any:
    if given.cls is not dict or {*given.names} != {*fields}:
        return None
    parts = dict(zip(given.names, given.parts, strict=True))
    return Struct(cls, [*map(parts.__getitem__, fields)], len(given), fields)


@kernel("_replace")
def replace_fields(record: Struct, /, **changes: Column) -> Any:
    parts = dict(zip(record.names, record.parts, strict=True)) | changes
    fits = len(parts) == len(record.parts)
    return record.with_parts([*parts.values()], len(record)) if fits else None


@kernel("_asdict")
def as_dict(record: Struct) -> Any:
    return Struct(dict, record.parts, len(record), record.names)


@kernel("[:]")
def cut_struct(value: Struct, start: int | None, stop: int | None, step: int | None) -> Any:
    if value.cls not in (tuple, list) or step == 0:
        return None
    return Struct(value.cls, value.parts[start:stop:step], len(value))


@kernel("[:]")
def cut_lists(lists: Lists, start: Column, stop: Column, step: None) -> Any:
    bounds = bound_of(start), bound_of(stop)
    if not _is_sequence(lists) or any(bound is NotImplemented for bound in bounds):
        return None
    first, last = slice_bounds(lists.lengths, *bounds)
    return Lists(pc.add(lists.starts, first), pc.subtract(last, first), lists.items, lists.cls)


@kernel("+")
def concatenate(a: Struct | Constant, b: Struct | Constant) -> Any:
    if a.cls is not b.cls or a.cls not in (tuple, list):
        return None
    parts = [
        each.parts if isinstance(each, Struct) else [Constant(v, len(a)) for v in each.value]
        for each in (a, b)
    ]
    return Struct(a.cls, [*parts[0], *parts[1]], len(a))


@kernel("+")
def concatenate_lists(a: Lists | Struct | Constant, b: Lists | Struct | Constant) -> Any:
    if a.cls is not b.cls or a.cls not in (tuple, list):
        return None
    first, second = as_lists(a), as_lists(b)
    offsets = pc.add(first.offsets, second.offsets)
    early = pc.add(pa.arange(0, len(first.parents)), second.offsets.take(first.parents))
    late = pc.add(pa.arange(0, len(second.parents)), first.offsets[1:].take(second.parents))
    items = merge([(early, first.flat), (late, second.flat)], len(early) + len(late))
    return Lists.from_offsets(offsets, items, a.cls)


def _conversion(cls: type) -> None:
    @kernel(cls.__name__)
    def convert(value: Struct | Lists) -> Any:
        if isinstance(value, Lists):
            return value if value.cls is cls else retyped(value, cls)
        return Struct(cls, value.parts, len(value)) if _is_sequence(value) else None


_conversion(list)
_conversion(tuple)


# Searching


def _equal_items(sequence: Column, wanted: Any) -> tuple[Lists, Array, Any] | None:
    """The items, flags for those that equal their row's `wanted`, and the unsure rows."""
    if (lists := items_of(sequence)) is None or (items := scalar_items(lists)) is None:
        return None
    each = wanted if isinstance(wanted, pa.Scalar) else wanted.take(lists.parents)
    if not (found := compare("==", items, each)):
        return None
    identical = pc.is_nan(wanted) if wanted.type == FLOAT else None
    return lists, found[0], either(rows_with(lists, found[1]), identical)


@kernel("count")
def count(sequence: Struct | Lists, wanted: Values) -> Any:
    found = _equal_items(sequence, wanted)
    return found and (counts(*found[:2]), found[2])


@kernel("in")
def contains(wanted: Values, sequence: Struct | Lists) -> Any:
    if isinstance(sequence, Struct) and sequence.names:  # A PySpark Row searches its names.
        return None
    found = count(sequence, wanted)
    return found and (found[0].cast(BOOL), found[1])


@kernel("index")
def index(sequence: Struct | Lists, wanted: Values) -> Any:
    if not (found := _equal_items(sequence, wanted)):
        return None
    lists, equal, unsure = found
    backwards = positions(equal)[::-1]  # Of the values scattered to one row, the last stays.
    rows = lists.parents.take(backwards)
    first = pc.scatter(_ranks(lists).take(backwards), rows, max_index=len(lists) - 1)
    return first.fill_null(_ZERO), either(unsure, first.is_null())


# Reducing


@kernel("any")
def any_true(sequence: Struct | Lists) -> Any:
    lists = items_of(sequence)
    return None if lists is None else counts(lists, truth(lists.flat)).cast(BOOL)


@kernel("all")
def all_true(sequence: Struct | Lists) -> Any:
    lists = items_of(sequence)
    return None if lists is None else pc.equal(counts(lists, truth(lists.flat)), lists.lengths)


def _rounds(lists: Lists, items: Array) -> Iterator[tuple[Array, Array]]:
    """For each position: which rows reach it, and their items there. Other rows get any item."""
    starts, last = lists.offsets[:-1], integer(len(items) - 1)
    for at in map(integer, range(min(largest(lists.lengths), _MAX_ROUNDS))):
        yield (
            pc.greater(lists.lengths, at),
            items.take(pc.min_element_wise(pc.add(starts, at), last)),
        )


def _or_default(lists: Lists, results: Array, default: Column) -> Column:
    empty = pc.equal(lists.lengths, _ZERO)
    rows = positions(empty)
    return merge(
        [(pa.arange(0, len(lists)), Scalars(results)), (rows, default.take(rows))], len(lists)
    )


@kernel("sum")
def total(sequence: Struct | Lists) -> Any:
    lists = items_of(sequence)
    if lists is None or (items := scalar_items(lists)) is None:
        return None
    if items.type in (INT, BOOL):
        # A running total may wrap around: the differences are right all the same.
        safe = real(2.0**62 / max(largest(lists.lengths), 1))
        large = pc.greater(pc.abs(floats(items)), safe)
        return counts(lists, ints(items)), rows_with(lists, large)
    if items.type != FLOAT or len(items) > _MAX_ROUNDS * len(lists):
        return None
    sums = lost = repeat(0.0, len(lists))
    for reached, found in _rounds(lists, items):
        term = pc.if_else(reached, found, real(0))
        before, sums = sums, pc.add(sums, term)
        if sys.version_info >= (3, 12):  # `sum` makes up for rounding, by Neumaier's method.
            ordered = pc.greater_equal(pc.abs(before), pc.abs(term))
            big, small = pc.if_else(ordered, before, term), pc.if_else(ordered, term, before)
            lost = pc.add(lost, pc.add(pc.subtract(big, sums), small))
    sums = pc.add(sums, lost)
    unsure = pc.or_(pc.greater(lists.lengths, integer(_MAX_ROUNDS)), pc.invert(pc.is_finite(sums)))
    return _or_default(lists, sums, Constant(0, len(lists))), unsure


def _extreme(name: str) -> None:
    @kernel(name)
    def of_items(sequence: Struct | Lists, *, default: Column | None = None) -> Any:
        lists = items_of(sequence)
        if lists is None or (items := scalar_items(lists)) is None or not len(items):
            return None
        if items.type not in (INT, FLOAT, TEXT):
            return None
        query = Query()
        rows, extremes = query.add("min", lists.parents), query.add(name, items)
        query.run([lists.parents])
        places = pc.inverse_permutation(rows(), max_index=len(lists) - 1)
        best, unsure = extremes().take(places.fill_null(_ZERO)), None
        if items.type == FLOAT:
            unsure = rows_with(lists, pc.or_(pc.is_nan(items), negative_zeros(items)))
        if default is None:
            return best, either(unsure, places.is_null())
        return _or_default(lists, best, default), unsure


_extreme("min")
_extreme("max")


# Iterators. The kernel of a function that gives an iterator gives the list of its items.


def _ranks(lists: Lists) -> Array:
    """Each item's position in its own row."""
    return pc.subtract(pa.arange(0, len(lists.parents)), lists.offsets.take(lists.parents))


@kernel("enumerate")
def enumerated(sequence: Struct | Lists, start: int = 0) -> Any:
    if (lists := items_of(sequence)) is None or abs(start) > 2**62:
        return None
    numbers = Scalars(pc.add(_ranks(lists), integer(start)))
    return Lists.from_offsets(lists.offsets, Struct(tuple, [numbers, lists.flat], len(numbers)))


@kernel("zip")
def zipped(*sequences: Struct | Lists | Constant) -> Any:
    sources = [lists for lists in map(items_of, sequences) if lists is not None]
    if len(sources) < len(sequences):
        return None
    lengths = pc.min_element_wise(*[lists.lengths for lists in sources])
    parts = [Lists(lists.starts, lengths, lists.items).flat for lists in sources]
    return Lists.from_offsets(offsets_of(lengths), Struct(tuple, parts, len(parts[0])))


@kernel("pairwise")
def neighbours(sequence: Struct | Lists) -> Any:
    if (lists := items_of(sequence)) is None:
        return None
    lengths = pc.max_element_wise(pc.subtract(lists.lengths, _ONE), _ZERO)
    return zipped(lists, Lists(pc.add(lists.starts, _ONE), lengths, lists.items))


@kernel("reversed")
def backwards(sequence: Struct | Lists) -> Any:
    if not _is_sequence(sequence):
        return None
    lists = as_lists(sequence)
    lasts = pc.subtract(pc.add(lists.starts, lists.lengths), _ONE).take(lists.parents)
    return Lists.from_offsets(lists.offsets, lists.items.take(pc.subtract(lasts, _ranks(lists))))


@kernel("[:]")
def reverse(lists: Lists, start: None, stop: None, step: int) -> Any:
    return retyped(backwards(lists), lists.cls) if step == -1 and _is_sequence(lists) else None


@kernel("filter")
def truthy(function: None, sequence: Struct | Lists) -> Any:
    if (lists := items_of(sequence)) is None:
        return None
    keep = truth(lists.flat)
    return Lists.from_offsets(offsets_of(counts(lists, keep)), lists.flat.filter(keep))


@kernel("next")
def first(iterator: Lists, default: Column | None = None) -> Any:
    if iterator.cls is not iter:
        return None
    empty = pc.equal(iterator.lengths, _ZERO)
    without, rows = positions(empty), positions(pc.invert(empty))
    pieces = [(rows, iterator.items.take(iterator.starts.take(rows)))]
    if default is None:
        return merge(pieces, len(iterator)), empty
    return merge([*pieces, (without, default.take(without))], len(iterator))


@kernel("combinations")
def pairs(sequence: Struct | Lists, r: int) -> Any:
    if r != 2 or (lists := items_of(sequence)) is None:
        return None
    following = pa.arange(1, len(lists.parents) + 1)
    later = Lists(
        following, pc.subtract(lists.offsets[1:].take(lists.parents), following), lists.flat
    )
    reserve(4 * later.offsets[-1].as_py())
    items = Struct(tuple, [lists.flat.take(later.parents), later.flat], len(later.parents))
    return Lists.from_offsets(later.offsets.take(lists.offsets), items)


class Ranges(Column):
    """Values of `range(start, stop)`."""

    cls = range

    def __init__(self, starts: Array, stops: Array) -> None:
        super().__init__(len(starts))
        self.starts, self.stops = starts, stops
        self.lengths = pc.max_element_wise(pc.subtract(stops, starts), _ZERO)
        self.derived[size] = 1 + largest(self.lengths)

    def to_python(self) -> list[Any]:
        return list(map(range, self.starts.to_pylist(), self.stops.to_pylist()))

    def _take(self, rows: Array) -> Column:
        return Ranges(self.starts.take(rows), self.stops.take(rows))


@kernel("range")
def make_range(*bounds: Ints) -> Any:
    if len(bounds) > 2:
        return None
    rows = max(len(bound) for bound in bounds if isinstance(bound, pa.Array))
    starts, stops = (pc.add(repeat(0, rows), bound) for bound in (_ZERO, *bounds)[-2:])
    span = pc.max_element_wise(pc.abs(floats(starts)), pc.abs(floats(stops)))
    huge = pc.greater(span, real(2.0**61))
    return Ranges(pc.if_else(huge, _ZERO, starts), pc.if_else(huge, _ZERO, stops)), huge


@kernel("list")
def list_range(ranges: Ranges) -> Any:
    runs = Lists.from_offsets(offsets_of(ranges.lengths), Constant(None, 0))
    numbers = pc.add(_ranks(runs), ranges.starts.take(runs.parents))
    return Lists.from_offsets(runs.offsets, Scalars(numbers))
