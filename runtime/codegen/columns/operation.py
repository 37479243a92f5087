"""One operator or call, on columns of any kind.

The rows are split until each argument has one type and no None. A kernel for those types then
computes what it can vouch for, and the fallback computes the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from re import Pattern
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Constant, Encoded, Mask, Mixed, Scalars, either, merge
from ...columns.arrays import as_mask, integer, mask_at, positions
from ...columns.model import gather
from .fallback import Fallback
from .frames import Frame
from .values import can_be_shared, plain

_FEW_VALUES = 32
_MAX_MIXED = 4
"""Each argument of mixed types at least doubles the number of pieces."""

Outcome = tuple[Column, Mask]
Kernel = Callable[[Sequence[Column]], Outcome | None]
"""Gives the results and the rows that it cannot vouch for, or None for types that it lacks."""


@dataclass
class Operation:
    name: Hashable
    """Equal for operations that compute the same from the same arguments."""
    kernel: Kernel | None
    fallback: Fallback
    looks_up: int | None = None
    """The argument of which only one part is read, however large it is."""
    words: float = 1
    """The size of the code and constants that the fallback has inside it."""

    def __call__(self, frame: Frame, *args: Column) -> Column:
        budget, trips = frame.budget, frame.trips
        budget.spend(self.words * trips if trips > 1 else 1)
        for at, arg in enumerate(args):
            hashed = self.kernel and args[1:] and arg.cls in (dict, set, frozenset)
            if at != self.looks_up and not (hashed and isinstance(arg, Constant)):
                budget.read(arg, trips)
        result, failed = self._once(args, frame.length, trips)
        if self.looks_up is None:
            budget.read(result, trips)
        frame.fail(failed)
        return result

    def _once(self, args: Sequence[Column], length: int, trips: int) -> Outcome:
        """Reuses what was computed from the only varying argument, or from what that is part of."""
        varying = [arg for arg in args if not isinstance(arg, Constant)]
        if not varying:
            return self.fallback(args, length, trips)
        if len(varying) > 1:
            return self._split(args, length, trips)
        key = self.name, *map(_identity, args)
        outcome = _recall(varying[0], key)
        if outcome is None:
            outcome = self._split(args, length, trips)
            if outcome[0] is not varying[0]:
                # The constants are kept alive, so that their ids stay theirs.
                varying[0].derived[key] = outcome, [arg for arg in args if arg is not varying[0]]
        return outcome

    def _split(self, args: Sequence[Column], length: int, trips: int) -> Outcome:
        varying = [arg for arg in args if not isinstance(arg, Constant)]
        first = varying[0]
        if (
            isinstance(first, Encoded)
            and (count := len(first.values)) < length
            and all(isinstance(arg, Encoded) and arg.indices is first.indices for arg in varying)
            and all(len(arg.values) == count for arg in varying if isinstance(arg, Encoded))
        ):
            values = [_dictionary(arg, count) for arg in args]
            each = self._once(values, count, trips)
            if can_be_shared(each[0]):
                return _taken(each, first.indices, gather)
        if self.kernel is None:
            return self.fallback(args, length, trips)
        given, args = args, [*map(plain, args)]
        mixed = [at for at, arg in enumerate(args) if _is_mixed(arg)]
        if len(mixed) > _MAX_MIXED:
            return self.fallback(args, length, trips)
        if mixed:
            return self._piecewise(args, mixed[0], _pieces(args[mixed[0]]), trips)
        try:
            # A result must not refer to the column that remembers it: only the garbage
            # collector frees a cycle, and it does not count Arrow's memory.
            outcome = self.kernel([Scalars(a.array) if isinstance(a, Scalars) else a for a in args])
        except pa.ArrowInvalid:
            outcome = None
        if outcome is not None:
            return mend(outcome, self.fallback, args, trips)
        # Many kernels need a constant, which a loop over a few constants can give them in turn.
        for at, arg in enumerate(given if len(varying) == 2 else ()):
            few = isinstance(arg, Encoded) and len(arg.values) <= _FEW_VALUES
            if few and arg.cls in (str, int):
                return self._piecewise(given, at, _constants(arg), trips)
        return self.fallback(args, length, trips)

    def _piecewise(
        self, args: Sequence[Column], at: int, pieces: list[tuple[Array, Column]], trips: int
    ) -> Outcome:
        length, results, failed = len(args[at]), [], None
        for rows, piece in pieces:
            whole = len(rows) == length
            some = [piece if n == at else a if whole else a.take(rows) for n, a in enumerate(args)]
            result, raised = self._once(some, len(rows), trips)
            if raised is None or raised.false_count:
                results.append((rows, result))
            if raised is not None:
                failed = either(failed, mask_at(rows.filter(raised), length))
        return merge(results, length), failed


def mend(outcome: Outcome, fallback: Fallback, args: Sequence[Column], trips: int) -> Outcome:
    """Has `fallback` compute the rows that a kernel was unsure of. Those that raise stay masked."""
    column, unsure = outcome
    if unsure is None:
        return outcome
    length, rows = len(column), positions(unsure)
    mended, raised = fallback([arg.take(rows) for arg in args], len(rows), trips)
    failed = None if raised is None else mask_at(rows.filter(raised), length)
    if raised is not None and not raised.false_count:
        return column, failed
    return merge([(pa.arange(0, length), column), (rows, mended)], length), failed


def _identity(arg: Column) -> Hashable:
    if not isinstance(arg, Constant):
        return None
    return arg.cls, arg.value if arg.cls in (str, int, Pattern) else id(arg.value)


def _recall(column: Column, key: Hashable) -> Outcome | None:
    if key not in column.derived:
        if not column.origin or not (outcome := _recall(column.origin[0], key)):
            return None
        column.derived[key] = _taken(outcome, column.origin[1], Column.take), None
    found: Outcome = column.derived[key][0]
    return found


def _taken(outcome: Outcome, rows: Array, take: Callable[[Column, Array], Column]) -> Outcome:
    column, failed = outcome
    return take(column, rows), None if failed is None else as_mask(failed.take(rows))


def _dictionary(arg: Any, count: int) -> Column:
    return Constant(arg.value, count) if isinstance(arg, Constant) else arg.values


def _is_mixed(column: Column) -> bool:
    return isinstance(column, Mixed) or (
        isinstance(column, Scalars) and column.array.null_count > 0
    )


def _pieces(column: Any) -> list[tuple[Array, Column]]:
    """The rows of each type, and their values."""
    if isinstance(column, Mixed):
        return column.pieces
    valid = column.array.is_valid()
    pieces = [
        (positions(valid), Scalars(column.array.drop_null())),
        (positions(pc.invert(valid)), Constant(None, valid.false_count)),
    ]
    return [(rows, piece) for rows, piece in pieces if len(rows)]


def _constants(column: Any) -> list[tuple[Array, Column]]:
    pieces: list[tuple[Array, Column]] = []
    for number, value in enumerate(column.values.to_python()):
        if len(rows := positions(pc.equal(column.indices, integer(number)))):
            pieces.append((rows, Constant(value, len(rows))))
    return pieces
