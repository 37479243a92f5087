"""Making one column of several, whatever their types."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import ARROW_TYPES, INT, Array, fits, integer, offsets_of, repeat
from .model import Column, Constant, Encoded, Lists, Mixed, Objects, Scalars, Struct, gather

_NONE = type(None)


def concat(columns: Sequence[Column]) -> Column:
    """The values of `columns`, end to end."""
    columns = [column for column in columns if len(column)] or columns[:1]
    if len(columns) == 1:
        return columns[0]
    plain = all(isinstance(column, (Scalars, Struct, Lists, Objects)) for column in columns)
    if plain and len(set(map(_layout, columns))) == 1:
        return _join(columns)
    pieces, start = [], 0
    for column in columns:
        pieces.append((pa.arange(start, start + len(column)), column))
        start += len(column)
    return merge(pieces, start)


def merge(pieces: Sequence[tuple[Array, Column]], length: int) -> Column:
    """A column that has each piece's values at that piece's rows, which ascend.

    No two pieces share a row. A row that is in no piece gets some other row's value.
    """
    pieces = [piece for piece in pieces if len(piece[0])]
    if not pieces:
        return Constant(None, length)
    first = pieces[0][1]
    if len(first) == length:
        return first
    if isinstance(first, Constant) and all(
        isinstance(column, Constant) and column.value is first.value for _, column in pieces
    ):
        return Constant(first.value, length)
    groups: dict[Hashable, list[tuple[Array, Array, Column]]] = {}
    for rows, column in pieces:
        for source in _sources(rows, pa.arange(0, len(column)), column):
            groups.setdefault(_layout(source[2]), []).append(source)
    host = next((key for key in groups if key in ARROW_TYPES and key is not _NONE), None)
    if host and _NONE in groups:
        groups[host] += groups.pop(_NONE)
    targets, indices, start = [], [], 0
    for group in groups.values():
        for rows, picks, values in group:
            targets.append(rows)
            indices.append(pc.add(picks, integer(start)))
            start += len(values)
    order = pc.scatter(pa.concat_arrays(indices), pa.concat_arrays(targets), max_index=length - 1)
    if order.null_count:
        order = order.fill_null(indices[0][0])
    parts = [_join([values for _, _, values in group]) for group in groups.values()]
    return gather(parts[0], order) if len(parts) == 1 else Mixed(order, parts)


def expand(value: Any, length: int) -> Column:
    """`Constant(value, length)` as another kind of column."""
    if fits(value):
        return Scalars(repeat(value, length))
    if type(value) is tuple:
        return Struct(tuple, [Constant(part, length) for part in value], length)
    return Objects([value] * length)


def _sources(rows: Array, picks: Array, column: Column) -> Iterator[tuple[Array, Array, Column]]:
    """Restates "`rows` get `column[picks]`" without Constant, Encoded or Mixed columns."""
    if isinstance(column, Constant):
        yield rows, repeat(0, len(rows)), expand(column.value, 1)
    elif isinstance(column, Encoded):
        yield from _sources(rows, column.indices.take(picks).cast(INT), column.values)
    elif isinstance(column, Mixed):
        for inner, piece in Mixed(column.indices.take(picks), column.parts).pieces:
            yield from _sources(rows.take(inner), pa.arange(0, len(inner)), piece)
    elif len(column) > len(picks):
        yield rows, pa.arange(0, len(picks)), column.take(picks)
    else:
        yield rows, picks, column


def _layout(column: Column) -> Hashable:
    """Equal for columns that `_join` can join."""
    if isinstance(column, Scalars):
        cls: type = column.cls
        return cls
    if isinstance(column, Struct):
        return column.cls, len(column.parts), repr(column.names)
    if isinstance(column, Lists):
        return Lists, column.cls
    return Objects if isinstance(column, Objects) else id(column)


def _join(columns: Sequence[Any]) -> Column:
    first: Column = columns[0]
    if len(columns) == 1:
        return first
    if isinstance(first, Scalars):
        return Scalars(pa.concat_arrays([c.array.cast(first.array.type) for c in columns]))
    if isinstance(first, Struct):
        parts = zip(*[column.parts for column in columns], strict=True)
        return first.with_parts([*map(concat, parts)], sum(map(len, columns)))
    if isinstance(first, Lists):
        offsets = offsets_of(pa.concat_arrays([column.lengths for column in columns]))
        return Lists.from_offsets(offsets, concat([column.flat for column in columns]), first.cls)
    return Objects([value for column in columns for value in column.values])
