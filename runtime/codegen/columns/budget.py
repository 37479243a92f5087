"""Keeps a call on columns far inside the budget of the row loop, and within a batch's memory.

Kernels are not metered. Instead each operation is charged for the largest value that it reads or
makes, times the most loop trips that any record takes to it. Past a small share of the policy's
limits, the records are left to the row loop, whose meter decides. Sizes are in 8-byte words.
"""

from __future__ import annotations

from collections.abc import Sized
from typing import Any

import pyarrow.compute as pc

from exprser.policy import Policy

from ...columns import Array, Bags, Column, Constant, Encoded, Lists, Mixed, Scalars, Struct
from ...columns.arrays import largest

WORD = 8

MAX_BATCH_WORDS = 1 << 24
"""The most that one operation may read or make, over all rows."""

_MARGIN = 32
"""The meter charges ahead for the most that could follow, which is more than what does."""


class TooCostly(Exception):
    """Some record may be near its budget, or the batch would take too much memory."""


class Budget:
    def __init__(self, policy: Policy) -> None:
        self._left = min(policy.max_steps, policy.max_output_bytes / WORD) / _MARGIN

    def spend(self, words: float) -> None:
        self._left -= words
        if self._left < 0:
            raise TooCostly

    def read(self, column: Column, trips: int) -> None:
        """Charges for reading, or for having made, all of each value."""
        if trips == 1 and isinstance(column, Constant):
            return  # Reading once what is in memory already amplifies nothing.
        self.spend(size(column) * trips)
        reserve_for(column)


def reserve_for(column: Column) -> None:
    """Call this before anything copies a column, whose rows may be views of far fewer values."""
    if size(column) * len(column) > MAX_BATCH_WORDS:
        reserve(_total(column))


def reserve(words: float) -> None:
    """Call this before making that many words for a batch."""
    if words > MAX_BATCH_WORDS:
        raise TooCostly


def size(column: Column) -> float:
    """An upper bound on the size of one value. Finding it copies no text."""
    if size not in column.derived:
        column.derived[size] = _size(column)
    words: float = column.derived[size]
    return words


def constant_size(value: Any) -> float:
    return 1 + len(value) / WORD if isinstance(value, Sized) and type(value) is not range else 1


def _size(column: Column) -> float:
    if isinstance(column, Scalars):
        source = column.origin[0] if column.origin else column
        if "array" not in vars(source) and size in source.derived:
            return size(source)  # Measuring would make values that nothing may ever read.
        return 1 + largest(_lengths(column)) / WORD if column.cls in (str, bytes) else 1
    if isinstance(column, Constant):
        return constant_size(column.value)
    if isinstance(column, Struct):
        return 1 + sum(map(size, column.parts))
    if isinstance(column, Lists):
        return 1 + largest(column.lengths) * size(column.items)
    if isinstance(column, Bags):
        return size(column.items)
    if isinstance(column, Encoded):
        return size(column.values)
    if isinstance(column, Mixed):
        return max(map(size, column.parts))
    return 1  # Only the fallback reads all of a Python object, and it weighs the object first.


def _total(column: Column) -> float:
    """The size of all of the values together, once they have been copied."""
    if isinstance(column, Struct):
        return sum(map(_total, column.parts))
    if isinstance(column, Lists):
        reserve(pc.sum(column.lengths, min_count=0).as_py())
        return _total(column.flat)
    if isinstance(column, Bags):
        return _total(column.items)
    if isinstance(column, Encoded):
        return _total(column.decoded)
    if isinstance(column, Mixed):
        return sum(_total(piece) for _, piece in column.pieces)
    if column.cls not in (str, bytes):
        return len(column) * (1 if isinstance(column, Constant) else size(column))
    if isinstance(column, Scalars):
        return len(column) + float(pc.sum(_lengths(column), min_count=0).as_py()) / WORD
    return len(column) * size(column)


def _lengths(column: Any) -> Array:
    if len not in column.derived:
        source, rows = column.origin or (column, None)
        if "array" not in vars(column) and (len(source) < len(column) or "array" in vars(source)):
            column.derived[len] = _lengths(source).take(rows)
        else:
            column.derived[len] = pc.binary_length(column.array)
    return column.derived[len]
