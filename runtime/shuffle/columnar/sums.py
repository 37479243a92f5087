"""Sums of numbers and of lists, and unions of sets, for each key of a `Query`."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import (
    Array,
    Bags,
    Column,
    Decimals,
    Lists,
    Mixed,
    Scalars,
    Struct,
    from_python,
    merge,
)
from ...columns.arrays import FLOAT, INT, integer, largest, positions, repeat
from ...columns.combine import expand, interleaved
from ...columns.decimals import POWERS
from ...columns.storage import compact
from .query import Query
from .ranks import negative_zeros

_EXACT_INTS, _EXACT_FLOATS = 1 << 63, 1 << 53


class Declined(Exception):
    """Only the row loop can fold these values."""


class Summed(NamedTuple):
    """What is known of all the terms of one sum."""

    most: int
    """No sum of its integers or decimals is further from zero."""
    floats: bool = False
    places: int | None = None
    """For decimals, the most that any has."""

    def after(self, earlier: Summed | None) -> Summed:
        """What is known once these terms have followed others."""
        most, floats, places = self
        if earlier:
            if (places is None) != (earlier.places is None):
                raise Declined
            most, floats = most + earlier.most, floats or earlier.floats
            places = None if places is None else max(places, earlier.places or 0)
        if most * 10 ** (places or 0) >= (_EXACT_FLOATS if floats else _EXACT_INTS):
            raise Declined
        return Summed(most, floats, places)


def addends(terms: Column, zero: tuple[Any, ...]) -> tuple[Column, Summed]:
    """Compact numbers, each added to the `Fold.zero` if there is one."""
    if isinstance(terms, Decimals):
        return _decimal_addends(terms, zero)
    if zero and repr(zero[0]) not in ("0", "0.0"):
        raise Declined
    if zero:
        terms = _from_zero(terms)
    ints, floats = 0, False
    for part in terms.parts if isinstance(terms, Mixed) else [terms]:
        if not isinstance(part, Scalars) or part.array.null_count:
            raise Declined
        if part.cls is int:
            ints += len(part) * _furthest(part.array)
        elif part.cls is not float:
            raise Declined
        floats |= part.cls is float
    if zero and type(zero[0]) is float:
        return Scalars(_as_floats(terms)[0]), Summed(ints, True)
    return terms, Summed(ints, floats)


def _furthest(numbers: Array) -> int:
    return int(max(map(abs, pc.min_max(numbers).as_py().values())))


def _decimal_addends(terms: Decimals, zero: tuple[Any, ...]) -> tuple[Column, Summed]:
    most = len(terms) * (1 + _furthest(terms.units) // 10 ** pc.min(terms.places).as_py())
    if zero and repr(zero[0]) != "0":
        start = expand(zero[0], 1) if type(zero[0]) is Decimal else None
        if not isinstance(start, Decimals) or zero[0]:
            raise Declined
        places = pc.max_element_wise(terms.places, start.places[0])
        terms = Decimals(_rescaled(terms, places), places)  # `Summed` finds any overflow.
    return terms, Summed(most, places=largest(terms.places))


def _rescaled(decimals: Decimals, places: Any) -> Array:
    return pc.multiply(decimals.units, POWERS.take(pc.subtract(places, decimals.places)))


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


def as_lists(terms: Column, zero: tuple[Any, ...]) -> Column:
    """Compact lists, as `Lists`."""
    if zero and repr(zero[0]) != "[]":
        raise Declined
    if isinstance(terms, Struct) and terms.parts:
        return compact(interleaved(terms.parts, len(terms)))
    if not isinstance(terms, Lists):
        raise Declined
    return terms


def as_sets(terms: Column, zero: tuple[Any, ...]) -> Column:
    """Compact sets of strings, as `Bags`."""
    if zero and repr(zero[0]) != "set()":
        raise Declined
    if isinstance(terms, Bags):
        return terms
    sets = terms.to_python()
    lists = from_python(list(map(list, sets)), 1) if {*map(type, sets)} == {set} else None
    if not isinstance(lists, Lists) or not (bags := Bags(set, lists)).are_of_text:
        raise Declined
    return bags


def totals(terms: Column, query: Query) -> Callable[[], Column]:
    """A function that gives each key's sum or union, once `query` has run."""
    if isinstance(terms, Scalars):
        sums = _sums(terms.array, query)
        return lambda: Scalars(sums())
    if isinstance(terms, Decimals):
        return _decimal_sums(terms, query)
    if isinstance(terms, Lists):
        return _end_to_end(terms, query)
    if isinstance(terms, Bags):
        lists = _end_to_end(terms.items, query)
        return lambda: Bags(set, _without_repeats(lists()))
    # A sum stays an int until it meets a float, and floats hold these ints' sums exactly.
    floats, were_floats = _as_floats(terms)
    sums, is_float = _sums(floats, query), query.add("any", were_floats)

    def numbers() -> Column:
        inexact, exact = positions(is_float()), positions(pc.invert(is_float()))
        pieces = (inexact, sums().take(inexact)), (exact, sums().take(exact).cast(INT))
        return merge([(rows, Scalars(array)) for rows, array in pieces], query.size)

    return numbers


def _sums(terms: Array, query: Query) -> Callable[[], Array]:
    sums = query.add("sum", terms)
    if terms.type != FLOAT or not (zeros := negative_zeros(terms)).true_count:
        return sums
    # Arrow starts from 0.0, and so never gives the -0.0 that is the sum of only those.
    only_zeros = query.add("all", zeros)
    return lambda: pc.if_else(only_zeros(), pa.scalar(-0.0, FLOAT), sums())


def _decimal_sums(terms: Decimals, query: Query) -> Callable[[], Column]:
    """A sum has as many places as the term that has most."""
    common = integer(largest(terms.places))
    sums, places = query.add("sum", _rescaled(terms, common)), query.add("max", terms.places)
    return lambda: Decimals(pc.divide(sums(), POWERS.take(pc.subtract(common, places()))), places())


def _end_to_end(terms: Lists, query: Query) -> Callable[[], Lists]:
    rows = query.add("list", pa.arange(0, len(terms)))

    def joined() -> Lists:
        order = rows().values
        ordered = Lists(terms.starts.take(order), terms.lengths.take(order), terms.items)
        return Lists.from_offsets(ordered.offsets.take(rows().offsets), ordered.flat)

    return joined


def _without_repeats(lists: Lists) -> Lists:
    texts: Any = compact(lists.flat)
    encoded = texts.array.dictionary_encode()
    count = integer(len(encoded.dictionary) or 1)
    pairs = pc.add(pc.multiply(lists.parents, count), encoded.indices).unique()
    offsets = pc.search_sorted(pc.divide(pairs, count), pa.arange(0, len(lists) + 1))
    return Lists.from_offsets(offsets, Scalars(encoded.dictionary.take(pc.modulo(pairs, count))))
