"""Making one column of several, whatever their types."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import ARROW_TYPES, INT, Array, fits, integer, offsets_of, repeat
from .decimals import of_values
from .model import (
    Bags,
    Column,
    Composed,
    Constant,
    Encoded,
    Lists,
    Mixed,
    Objects,
    Scalars,
    Struct,
    gather,
)

_NONE: Any = type(None)


def concat(columns: Sequence[Column]) -> Column:
    """The values of `columns`, end to end."""
    columns = [column for column in columns if len(column)] or columns[:1]
    if len(columns) == 1:
        return columns[0]
    plain = all(isinstance(each, (Scalars, Composed, Struct, Lists, Objects)) for each in columns)
    if plain and len(set(map(_layout, columns))) == 1:
        return _join(columns)
    pieces, start = [], 0
    for column in columns:
        pieces.append((pa.arange(start, start + len(column)), column))
        start += len(column)
    return merge(pieces, start)


def merge(pieces: Sequence[tuple[Array, Column]], length: int) -> Column:
    """A column that has each piece's values at that piece's rows, which ascend.

    Where pieces share a row, the last one counts. A row in no piece gets some other row's value.
    """
    pieces = [piece for piece in pieces if len(piece[0])]
    if not pieces:
        return Constant(None, length)
    last = pieces[-1][1]
    if len(last) == length:
        return last
    if isinstance(last, Constant) and all(
        isinstance(column, Constant) and column.value is last.value for _, column in pieces
    ):
        return Constant(last.value, length)
    if isinstance(last, Struct) and len({_layout(column) for _, column in pieces}) == 1:
        parts = zip(*[[(rows, part) for part in each.parts] for rows, each in pieces], strict=True)  # type: ignore[attr-defined]
        return last.with_parts([merge(part, length) for part in parts], length)
    sources = [source for rows, column in pieces for source in _sources(rows, None, column)]
    groups: dict[Hashable, list[int]] = {}
    for number, (_, _, values) in enumerate(sources):
        groups.setdefault(_layout(values), []).append(number)
    host = next((key for key in groups if key in ARROW_TYPES and key is not _NONE), None)
    if host and _NONE in groups:
        groups[host] += groups.pop(_NONE)
    indices, start = [None] * len(sources), 0
    for number in chain.from_iterable(groups.values()):
        _, picks, values = sources[number]
        stop = start + len(values)
        indices[number] = pa.arange(start, stop) if picks is None else pc.add(picks, integer(start))
        start = stop
    targets, picks = pa.concat_arrays([rows for rows, _, _ in sources]), pa.concat_arrays(indices)
    order = pc.scatter(picks, targets, max_index=length - 1)
    if order.null_count:
        order = order.fill_null(picks[0])
    joined = [_join([sources[number][2] for number in group]) for group in groups.values()]
    return gather(joined[0], order) if len(joined) == 1 else Mixed(order, joined)


def interleaved(parts: Sequence[Column], length: int) -> Lists:
    """For each row, the list of that row of each part."""
    if len(parts) == 1:
        return Lists.from_offsets(pa.arange(0, length + 1), parts[0])
    width, total = integer(len(parts)), len(parts) * length
    numbers = pa.arange(0, total)
    rows = pc.divide(numbers, width)
    which = pc.subtract(numbers, pc.multiply(rows, width))
    items = concat(parts).take(pc.add(pc.multiply(which, integer(length)), rows))
    return Lists.from_offsets(pa.arange(0, total + 1, len(parts)), items)


def expand(value: Any, length: int) -> Column:
    """`Constant(value, length)` as another kind of column."""
    if fits(value):
        return Scalars(repeat(value, length))
    if type(value) is Decimal and (one := of_values([value]))[1] is None:
        return one[0].take(repeat(0, length))
    if type(value) is tuple:
        return Struct(tuple, [Constant(part, length) for part in value], length)
    return Objects([value] * length)


def _sources(rows: Array, picks: Array, column: Column) -> Iterator[tuple[Array, Array, Column]]:
    """Restates "`rows` get `column[picks]`" without Constant, Encoded or Mixed columns.

    `picks` is None for all of the column, in order.
    """
    if isinstance(column, Constant):
        yield rows, pc.bit_wise_and(rows, integer(0)), expand(column.value, 1)
    elif picks is not None and (isinstance(column, Mixed) or len(column) > len(picks)):
        yield from _sources(rows, None, column.take(picks))
    elif isinstance(column, Encoded):
        yield from _sources(rows, column.indices.cast(INT), column.values)
    elif isinstance(column, Mixed):
        for inner, piece in column.pieces:
            yield from _sources(rows.take(inner), None, piece)
    else:
        yield rows, picks, column


def _layout(column: Column) -> Hashable:
    """Equal for columns that `_join` can join."""
    if isinstance(column, Composed):
        return column.kind
    if isinstance(column, Scalars):
        cls: type = column.cls
        return cls
    if isinstance(column, Struct):
        return column.cls, len(column.parts), repr(column.names)
    if isinstance(column, Lists):
        return Lists, column.cls
    if isinstance(column, Bags) and column.are_of_text:
        return Bags
    return Objects if isinstance(column, Objects) else object()


def _join(columns: Sequence[Any]) -> Column:
    first: Column = columns[0]
    if len(columns) == 1:
        return first
    if isinstance(first, Scalars):
        return Scalars(pa.concat_arrays([c.array.cast(first.array.type) for c in columns]))
    if isinstance(first, Composed):
        arrays = zip(*[column.arrays for column in columns], strict=True)
        return first.with_arrays(*map(pa.concat_arrays, arrays))
    if isinstance(first, Struct):
        parts = zip(*[column.parts for column in columns], strict=True)
        return first.with_parts([*map(concat, parts)], sum(map(len, columns)))
    if isinstance(first, Bags):
        lists: Any = _join([column.items for column in columns])
        flat = lists.flat.decoded if isinstance(lists.flat, Encoded) else lists.flat
        return Bags(set, Lists.from_offsets(lists.offsets, flat))
    if isinstance(first, Lists):
        offsets = offsets_of(pa.concat_arrays([column.lengths for column in columns]))
        return Lists.from_offsets(offsets, concat([column.flat for column in columns]), first.cls)
    return Objects([value for column in columns for value in column.values])
