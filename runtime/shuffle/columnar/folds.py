"""Folds as hash aggregations, with exactly the row loop's results.

Each value first becomes an accumulator of its own, and accumulators are then joined by key. Arrow's
grouped sum adds in row order on one thread, so a float sum is the row loop's if the accumulators
so far come first. Values on which Arrow could differ, or Python could raise, are declined.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from exprser.tree import Const

from ...columns import (
    Bags,
    Column,
    Constant,
    Dicts,
    Lists,
    Mixed,
    Scalars,
    Struct,
    concat,
    merge,
)
from ...columns.arrays import FLOAT, INT, fits, integer, mask_at, repeat
from ...columns.storage import as_struct, compact
from ...formats.batch import ColumnRecords
from ...plan.aggregates import (
    Aggregate,
    Attribute,
    Key,
    Parts,
    Pick,
    Single,
    Sum,
    Term,
    Union,
    appends,
    merging,
)
from ...plan.stages import Fold
from .query import Query
from .ranks import (
    Groups,
    are_ordered,
    arrays_of,
    comparable,
    groups_of,
    has_odd_floats,
    key_type,
    negative_zeros,
    order_of,
)
from .sorting import repeats
from .sums import Declined, Summed, addends, as_lists, as_sets, totals

_FEWEST_WAITING = 1 << 17


class Aggregation(NamedTuple):
    """Pairs that are folded, or waiting to be. With no fold, only distinct keys are kept."""

    fold: Fold | None
    keys: tuple[Column, ...] = ()
    accumulators: tuple[Column, ...] = ()
    """Laid end to end, these have a row for each row of `keys`."""
    settled: int = 0
    """How many of the first rows are known to have distinct keys."""
    reduces: bool = True
    """The last folding left clearly fewer rows than it was given."""
    types: tuple[Hashable, ...] = ()
    """That of the keys, and then one for each sum or pick. Later pairs must agree with them."""

    @property
    def rows(self) -> int:
        return sum(map(len, self.keys))

    def plus(self, keys: Column, values: Column | None) -> Aggregation | None:
        """With more pairs, whose keys are compact. None if the row loop must fold the pairs."""
        fold = self.fold
        if not (fold and fold.aggregate and values and (fold.zero or fold.create)):
            return self.plus_accumulators(keys, values)
        return self._plus(keys, fold.aggregate, fold.zero, values)

    def plus_accumulators(self, keys: Column, accumulators: Column | None) -> Aggregation | None:
        """As `plus`, for values that are results of the fold."""
        if not self.fold:
            return self._plus(keys, None, (), keys)
        if not self.fold.aggregate or not accumulators:
            return None
        aggregate, accumulators = merging(self.fold.aggregate), compact(accumulators)
        fitting = _has_form(aggregate, accumulators)
        return self._plus(keys, aggregate, (), accumulators) if fitting else None

    def folded(self) -> Aggregation:
        """With one row for each key."""
        if self.settled == self.rows:
            return self
        keys, query = compact(concat(self.keys)), Query()
        rows, results = query.add("min", pa.arange(0, len(keys))), []
        if self.fold and self.fold.aggregate:
            results.append(_joined(self.fold.aggregate, compact(concat(self.accumulators)), query))
        query.run(arrays_of(keys) or [repeat(0, len(keys))])
        return self._replace(
            keys=(compact(keys.take(rows())),),
            accumulators=tuple(compact(result()) for result in results),
            settled=len(rows()),
            reduces=10 * len(rows()) < 9 * len(keys),
        )

    def pairs(self) -> tuple[Sequence[Any], Sequence[Any]]:
        """The distinct keys in order, and their accumulators if there is a fold."""
        keys = compact(concat(self.keys))
        if all(map(repeats, arrays_of(keys))):
            done = self._replace(keys=(keys,)).folded()
            order = order_of(done.keys[0])
            columns = [column.take(order) for column in done.keys + done.accumulators]
        else:  # The sort then finds the few equal keys, and a large hash table is saved.
            groups = groups_of(keys)
            columns = [keys.take(groups.examples())]
            columns += [self._by_rank(groups)] if self.fold else []
        return ColumnRecords(columns[0]), ColumnRecords(columns[1]) if self.fold else []

    def _by_rank(self, groups: Groups) -> Column:
        """Each group's accumulator. Only the groups that have several rows are folded."""
        ranks, rows, found = groups.ranks, groups.examples(), compact(concat(self.accumulators))
        others = pc.not_equal(rows.take(ranks), pa.arange(0, len(ranks)))
        if (several := mask_at(ranks.filter(others), groups.size)) is None:
            return found.take(rows)
        picked = several.take(ranks)
        done = Aggregation(self.fold, (Scalars(ranks.filter(picked)),), (found.filter(picked),))
        done = done.folded()
        later = pa.arange(len(found), len(found) + done.rows)
        placed = pc.scatter(later, *arrays_of(done.keys[0]), max_index=groups.size - 1)
        return concat([found, *done.accumulators]).take(pc.coalesce(placed, rows))

    def _plus(
        self, keys: Column, aggregate: Aggregate | None, zero: tuple[Any, ...], values: Column
    ) -> Aggregation | None:
        try:
            types = [key_type(keys)]
            added = (_started(aggregate, zero, values, types),) if aggregate else ()
            if Lists in types and self.fold and not appends(self.fold.add, self.fold.merge):
                return None
            types = list(map(_agreed, self.types or [None] * len(types), types))
        except Declined:
            return None
        more = self._replace(
            keys=(*self.keys, keys), accumulators=self.accumulators + added, types=tuple(types)
        )
        due = self.reduces and more.rows > 2 * self.settled + _FEWEST_WAITING
        return more.folded() if due else more


def counted(keys: Column) -> tuple[Column, Column]:
    """Compact keys with a count for each, and with fewer repeats if that can be done quickly."""
    if isinstance(keys, Scalars) and key_type(keys) and repeats(keys.array):
        distinct, counts = keys.array.value_counts().flatten()
        return Scalars(distinct), Scalars(counts)
    return keys, Constant(1, len(keys))


def _agreed(earlier: Hashable, now: Hashable) -> Hashable:
    if isinstance(now, Summed) and isinstance(earlier, Summed | None):
        return now.after(earlier)
    if now is None or earlier not in (None, now):
        raise Declined
    return now


def _started(
    aggregate: Aggregate, zero: tuple[Any, ...], values: Column, types: list[Hashable]
) -> Column:
    """For each value, the accumulator that it alone would give. Appends to `types`."""
    if isinstance(aggregate, Parts):
        if not (parts := aggregate.with_zeros(zero)):
            raise Declined
        started = [_started(*part, values, types) for part in parts]
        return Struct(aggregate.cls, started, len(values), aggregate.names)
    terms = compact(_term(aggregate.term, values))
    if isinstance(aggregate, Union):
        types.append(Bags)
        return as_sets(terms, zero)
    if isinstance(aggregate, Sum) and terms.cls is list:
        types.append(Lists)
        return as_lists(terms, zero)
    if isinstance(aggregate, Sum):
        terms, summed = addends(terms, zero)
        types.append(summed)
        return terms
    compared = Scalars(repeat(0, 1)) if aggregate.by is None else _term(aggregate.by, terms)
    compared = comparable(compared)
    if not are_ordered(compared):
        raise Declined
    types.append(key_type(compared))
    return _against(aggregate, zero[0], terms) if zero else terms


def _has_form(aggregate: Aggregate, values: Column) -> bool:
    """Whether each value is already of the accumulator's form, as a key's first value must be."""
    if not isinstance(aggregate, Parts):
        return True
    values = as_struct(values)
    if not isinstance(values, Struct) or values.cls is not aggregate.cls:
        return False
    same_keys = len(values.parts) == len(aggregate.parts) and values.names == aggregate.names
    return same_keys and all(map(_has_form, aggregate.parts, values.parts))


def _term(term: Term, values: Column) -> Column:
    if isinstance(term, Const):
        return Constant(term.value, len(values))
    if isinstance(term, Single):
        items = compact(_term(term.path, values))
        lists = Lists.from_offsets(pa.arange(0, len(values) + 1), items)
        if term.cls is set and not Bags(set, lists).are_of_text:
            raise Declined
        return lists if term.cls is list else Bags(set, lists)
    for key in term:
        values = _part(values, key)
    return values


def _part(values: Column, key: Key) -> Column:
    if isinstance(values, Dicts) and isinstance(key, str):
        part, absent = values.field(key)
        if absent is None:
            return part
    elif not isinstance(values, Struct):
        values = compact(values)
    if isinstance(values, Mixed):
        return merge([(rows, _part(piece, key)) for rows, piece in values.pieces], len(values))
    if isinstance(values, Lists) and isinstance(key, int):
        shortest = pc.min(values.lengths).as_py()
        if -shortest <= key < shortest:
            bases = values.starts if key >= 0 else pc.add(values.starts, values.lengths)
            return values.items.take(pc.add(bases, integer(key)))
    if isinstance(values, Struct):
        count = len(values.parts)
        if values.cls is dict and isinstance(key, str) and key in values.names:
            return values.parts[values.names.index(key)]
        if isinstance(key, Attribute) and (field := values.field(key.name)) is not None:
            return field
        if issubclass(values.cls, tuple | list) and isinstance(key, int) and -count <= key < count:
            return values.parts[key]
    raise Declined


def _against(pick: Pick, zero: Any, terms: Column) -> Column:
    """What `pick` keeps of `zero` and each term."""
    if pick.by != () or not isinstance(terms, Scalars) or not fits(zero):
        raise Declined
    if pick.last and repr(zero) == "0.0":  # A later term's 0.0 would replace an earlier -0.0.
        raise Declined
    if type(zero) is terms.cls and not has_odd_floats(start := repeat(zero, len(terms))):
        beats = pc.greater if pick.largest else pc.less
        return Scalars(pc.if_else(beats(terms.array, start), terms.array, start))
    if {type(zero), terms.cls} == {int, float}:  # As in a minimum of ints that starts from inf.
        lowest, highest = pc.min_max(terms.array).as_py().values()
        if lowest > zero if pick.largest else highest < zero:
            return terms
    raise Declined


def _joined(aggregate: Aggregate, accumulators: Column, query: Query) -> Callable[[], Column]:
    """A function that gives one accumulator for each key, once `query` has run."""
    if isinstance(aggregate, Parts):
        assert isinstance(accumulators, Struct)
        parts = [_joined(*x, query) for x in zip(aggregate.parts, accumulators.parts, strict=True)]
        return lambda: accumulators.with_parts([part() for part in parts], query.size)
    if isinstance(aggregate, Pick):
        return _picked(aggregate, accumulators, query)
    return totals(accumulators, query)


def _picked(pick: Pick, terms: Column, query: Query) -> Callable[[], Column]:
    if pick.by == () and isinstance(terms, Scalars) and terms.cls in (int, float, str):
        extremes = query.add("max" if pick.largest else "min", terms.array)
        if terms.cls is not float or not negative_zeros(terms.array).true_count:
            return lambda: Scalars(extremes())
        # Where the extreme is zero, the tie between a key's zeros decides its sign.
        zero, nowhere = pa.scalar(0.0, FLOAT), pa.scalar(None, INT)
        zero_rows = pc.if_else(pc.equal(terms.array, zero), pa.arange(0, len(terms)), nowhere)
        kept = query.add("max" if pick.last else "min", zero_rows)
        return lambda: Scalars(
            pc.if_else(pc.equal(extremes(), zero), terms.array.take(kept()), extremes())
        )
    # With all rows ordered from best to worst, each key keeps its earliest.
    rows = pa.arange(len(terms) - 1, -1, -1) if pick.last else pa.arange(0, len(terms))
    if pick.by is not None:
        compared = comparable(_term(pick.by, terms).take(rows))
        rows = rows.take(order_of(compared, pick.largest))
    best = query.add("min", pc.inverse_permutation(rows))
    return lambda: terms.take(rows.take(best()))
