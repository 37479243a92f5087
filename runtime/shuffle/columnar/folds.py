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

# `pyarrow.acero` exports these same classes, but imports pandas if it can, which takes a second.
from pyarrow._acero import AggregateNodeOptions, Declaration, TableSourceNodeOptions

from exprser.tree import Const

from ...columns import Array, Column, Constant, Dicts, Mixed, Scalars, Struct, concat, merge
from ...columns.arrays import FLOAT, INT, fits, mask_at, positions, repeat
from ...columns.storage import compact
from ...formats.batch import ColumnRecords
from ...plan.aggregates import Aggregate, Parts, Pick, Sum, Term, merging
from ...plan.stages import Fold
from .ranks import Groups, arrays_of, groups_of, has_odd_floats, key_type, negative_zeros, order_of
from .sorting import repeats

_EXACT_INTS, _EXACT_FLOATS = 1 << 63, 1 << 53
_FEWEST_WAITING = 1 << 17


class _Declined(Exception):
    """Only the row loop can fold these values."""


class _Summed(NamedTuple):
    """What is known of all the terms of one sum."""

    ints: int
    """No sum of its integers is further from zero."""
    floats: bool


class _Query:
    """Grouped aggregate functions that share one pass over the keys."""

    def __init__(self) -> None:
        self.size = 0
        """How many groups there are."""
        self._inputs: dict[str, Array] = {}
        self._functions: list[tuple[str, str, None, str]] = []
        self._results: dict[str, Array] = {}

    def add(self, function: str, values: Array) -> Callable[[], Array]:
        """Gives a function that has the result for each group, once the query has run."""
        name = str(len(self._inputs))
        self._inputs[name] = values
        self._functions.append((name, f"hash_{function}", None, name))
        return lambda: self._results[name]

    def run(self, keys: list[Array]) -> None:
        named = {f"key {at}": array for at, array in enumerate(keys)}
        inputs = named | self._inputs
        source = TableSourceNodeOptions(pa.Table.from_arrays([*inputs.values()], [*inputs]))
        options = AggregateNodeOptions(self._functions, [*named])
        steps = [Declaration("table_source", source), Declaration("aggregate", options)]
        table = Declaration.from_sequence(steps).to_table(use_threads=False)
        self._results = {name: table[name].combine_chunks() for name in self._inputs}
        self.size = len(table)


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
        keys, query = compact(concat(self.keys)), _Query()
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
            types = list(map(_agreed, self.types or [None] * len(types), types))
        except _Declined:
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
    if isinstance(now, _Summed):
        if isinstance(earlier, _Summed):
            now = _Summed(earlier.ints + now.ints, earlier.floats or now.floats)
        if now.ints >= (_EXACT_FLOATS if now.floats else _EXACT_INTS):
            raise _Declined
    elif now is None or earlier not in (None, now):
        raise _Declined
    return now


def _started(
    aggregate: Aggregate, zero: tuple[Any, ...], values: Column, types: list[Hashable]
) -> Column:
    """For each value, the accumulator that it alone would give. Appends to `types`."""
    if isinstance(aggregate, Parts):
        if not (parts := aggregate.with_zeros(zero)):
            raise _Declined
        return Struct(tuple, [_started(*part, values, types) for part in parts], len(values))
    terms = compact(_term(aggregate.term, values))
    if isinstance(aggregate, Sum):
        return _addends(terms, zero, types)
    compared = Scalars(repeat(0, 1)) if aggregate.by is None else _term(aggregate.by, terms)
    compared = _without_negative_zeros(compact(compared))
    types.append(key_type(compared))
    if types[-1] is None or any(array.null_count for array in arrays_of(compared)):
        raise _Declined
    return _against(aggregate, zero[0], terms) if zero else terms


def _without_negative_zeros(values: Column) -> Column:
    """Compact values with 0.0 for each -0.0, since the two tie when Python compares them."""
    if isinstance(values, Struct):
        return values.with_parts([*map(_without_negative_zeros, values.parts)], len(values))
    return _from_zero(values) if values.cls is float else values


def _has_form(aggregate: Aggregate, values: Column) -> bool:
    """Whether each value is already of the accumulator's form, as a key's first value must be."""
    if not isinstance(aggregate, Parts):
        return True
    if not isinstance(values, Struct) or values.cls is not tuple:
        return False
    count = len(aggregate.parts)
    return len(values.parts) == count and all(map(_has_form, aggregate.parts, values.parts))


def _term(term: Term, values: Column) -> Column:
    if isinstance(term, Const):
        return Constant(term.value, len(values))
    for key in term:
        values = _part(values, key)
    return values


def _part(values: Column, key: int | str) -> Column:
    if isinstance(values, Dicts) and isinstance(key, str):
        part, absent = values.field(key)
        if absent is None:
            return part
    elif not isinstance(values, Struct):
        values = compact(values)
    if isinstance(values, Mixed):
        return merge([(rows, _part(piece, key)) for rows, piece in values.pieces], len(values))
    if isinstance(values, Struct):
        count = len(values.parts)
        if values.cls is dict and isinstance(key, str) and key in values.names:
            return values.parts[values.names.index(key)]
        if values.cls in (tuple, list) and isinstance(key, int) and -count <= key < count:
            return values.parts[key]
    raise _Declined


def _addends(terms: Column, zero: tuple[Any, ...], types: list[Hashable]) -> Column:
    if zero and repr(zero[0]) not in ("0", "0.0"):
        raise _Declined
    if zero:
        terms = _from_zero(terms)
    ints, floats = 0, False
    for part in terms.parts if isinstance(terms, Mixed) else [terms]:
        if not isinstance(part, Scalars) or part.array.null_count:
            raise _Declined
        if part.cls is int:
            ints += len(part) * max(map(abs, pc.min_max(part.array).as_py().values()))
        elif part.cls is not float:
            raise _Declined
        floats |= part.cls is float
    to_floats = bool(zero) and type(zero[0]) is float
    types.append(_Summed(ints, floats or to_floats))
    return Scalars(_as_floats(terms)[0]) if to_floats else terms


def _from_zero(terms: Column) -> Column:
    """`0 + term` for each term that this changes: a bool, or -0.0."""
    if isinstance(terms, Mixed):
        return Mixed(terms.indices, [*map(_from_zero, terms.parts)])
    if isinstance(terms, Scalars) and terms.cls is bool:
        return Scalars(terms.array.cast(INT))
    if isinstance(terms, Scalars) and terms.cls is float:
        return Scalars(pc.add(terms.array, pa.scalar(0.0, FLOAT)))
    return terms


def _as_floats(numbers: Column) -> tuple[Array, Array]:
    """Numbers as floats, and which of them were floats already."""
    parts: Any = numbers.parts if isinstance(numbers, Mixed) else [numbers]
    floats = pa.concat_arrays([part.array.cast(FLOAT, safe=False) for part in parts])
    were = pa.concat_arrays([repeat(part.cls is float, len(part)) for part in parts])
    if isinstance(numbers, Mixed):
        return floats.take(numbers.indices), were.take(numbers.indices)
    return floats, were


def _against(pick: Pick, zero: Any, terms: Column) -> Column:
    """What `pick` keeps of `zero` and each term."""
    if pick.by != () or not isinstance(terms, Scalars) or not fits(zero):
        raise _Declined
    if pick.last and repr(zero) == "0.0":  # A later term's 0.0 would replace an earlier -0.0.
        raise _Declined
    if type(zero) is terms.cls and not has_odd_floats(start := repeat(zero, len(terms))):
        beats = pc.greater if pick.largest else pc.less
        return Scalars(pc.if_else(beats(terms.array, start), terms.array, start))
    if {type(zero), terms.cls} == {int, float}:  # As in a minimum of ints that starts from inf.
        lowest, highest = pc.min_max(terms.array).as_py().values()
        if lowest > zero if pick.largest else highest < zero:
            return terms
    raise _Declined


def _joined(aggregate: Aggregate, accumulators: Column, query: _Query) -> Callable[[], Column]:
    """A function that gives one accumulator for each key, once `query` has run."""
    if isinstance(aggregate, Parts):
        assert isinstance(accumulators, Struct)
        parts = [_joined(*x, query) for x in zip(aggregate.parts, accumulators.parts, strict=True)]
        return lambda: Struct(tuple, [part() for part in parts], query.size)
    if isinstance(aggregate, Pick):
        return _picked(aggregate, accumulators, query)
    if isinstance(accumulators, Scalars):
        sums = _sums(accumulators.array, query)
        return lambda: Scalars(sums())
    # A sum stays an int until it meets a float, and floats hold these ints' sums exactly.
    floats, were_floats = _as_floats(accumulators)
    sums, is_float = _sums(floats, query), query.add("any", were_floats)

    def numbers() -> Column:
        inexact, exact = positions(is_float()), positions(pc.invert(is_float()))
        pieces = (inexact, sums().take(inexact)), (exact, sums().take(exact).cast(INT))
        return merge([(rows, Scalars(array)) for rows, array in pieces], query.size)

    return numbers


def _sums(terms: Array, query: _Query) -> Callable[[], Array]:
    sums = query.add("sum", terms)
    if terms.type != FLOAT or not (zeros := negative_zeros(terms)).true_count:
        return sums
    # Arrow starts from 0.0, and so never gives the -0.0 that is the sum of only those.
    only_zeros = query.add("all", zeros)
    return lambda: pc.if_else(only_zeros(), pa.scalar(-0.0, FLOAT), sums())


def _picked(pick: Pick, terms: Column, query: _Query) -> Callable[[], Column]:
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
        compared = _without_negative_zeros(compact(_term(pick.by, terms).take(rows)))
        rows = rows.take(order_of(compared, pick.largest))
    best = query.add("min", pc.inverse_permutation(rows))
    return lambda: terms.take(rows.take(best()))
