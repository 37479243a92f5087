"""The rows on which an expression is evaluated, and their variables.

A branch runs in a frame of only the rows that take it, and a loop's body in a frame with one row
for each trip. No frame is empty.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TypeAlias, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Constant, Lists, Mask, either, merge
from ...columns.arrays import as_mask, flags_at, largest, mask_at, positions, repeat
from .budget import Budget, reserve

T = TypeVar("T")

Variable: TypeAlias = Callable[[], tuple[Column, Mask]]
"""Gives a variable's values and the rows where it is unbound, copying them only if it is read."""


class Frame:
    def __init__(self, length: int, budget: Budget, trips: int = 1) -> None:
        self.length, self.budget = length, budget
        self.trips = trips
        """The most rows that belong to any one record."""
        self.stopped: Mask = None
        """The rows that have met `return`, `raise` or `continue`."""
        self.outputs: list[tuple[Array, Column]] = []
        """What the rows have returned or yielded, in the order of the statements."""
        self._variables: dict[int, Variable] = {}
        self._assigned: set[int] = set()
        self._failed: list[Array] = []
        self._parent: tuple[Frame, Array] | None = None

    def get(self, slot: int) -> Column:
        if slot not in self._variables:
            self.fail(self.everything())
            return Constant(None, self.length)
        column, unbound = self._variables[slot]()
        self.fail(unbound)
        return column

    def set(self, slot: int, column: Column) -> None:
        self._variables[slot] = lambda: (column, None)
        self._assigned.add(slot)

    def forget(self, slots: Iterable[int]) -> None:
        """Makes a row that reads one of these variables fail, until it is assigned again."""
        unbound = Constant(None, self.length), self.everything()
        for slot in slots:
            self._variables[slot] = lambda: unbound
            self._assigned.add(slot)

    def everything(self) -> Mask:
        return repeat(True, self.length)

    def fail(self, mask: Mask) -> None:
        """Gives up on these rows. They run on with meaningless values."""
        if mask is not None:
            frame, rows = self, positions(mask)
            while frame._parent:
                frame, outer = frame._parent
                rows = outer.take(rows)
            frame._failed.append(rows)

    def failed(self) -> Mask:
        """For a frame made by `call` or `guarded`: the rows that have failed at any depth."""
        return mask_at(pa.concat_arrays(self._failed), self.length) if self._failed else None

    def call(self, args: Iterable[Column]) -> Frame:
        frame = Frame(self.length, self.budget, self.trips)
        for slot, column in enumerate(args):
            frame.set(slot, column)
        return frame

    def guarded(self) -> Frame:
        """The same rows and variables, with failures of their own."""
        frame = self.call(())
        frame._variables = self._variables.copy()
        return frame

    def select(self, rows: Array) -> Frame:
        frame = Frame(len(rows), self.budget, self.trips)
        frame._parent = self, rows
        for slot, variable in self._variables.items():
            frame._variables[slot] = cache(partial(_taken, variable, rows))
        return frame

    def loop(self, source: Lists, nodes: int) -> Frame:
        """A row for each item of `source`, for a body of that many nodes."""
        trips = self.trips * largest(source.lengths)
        self.budget.spend(trips * nodes / 2)
        reserve(4 * source.offsets[-1].as_py())
        frame = self.select(source.parents)
        frame.trips = trips
        return frame

    def branch(self, flags: Array, action: Callable[[Frame], T]) -> tuple[Array, T] | None:
        """Runs `action` where `flags` is true. Gives those rows, if any, and its result."""
        if not flags.true_count:
            return None
        if flags.true_count == self.length:
            return pa.arange(0, self.length), action(self)
        rows = positions(flags)
        inner = self.select(rows)
        result = action(inner)
        for slot in inner._assigned:
            before, after = self._variables.get(slot), inner._variables[slot]
            self._variables[slot] = cache(partial(_merged, before, after, flags, rows))
            self._assigned.add(slot)
        self.outputs += [(rows.take(where), values) for where, values in inner.outputs]
        if inner.stopped is not None:
            everyone = not inner.stopped.false_count
            stopped = flags if everyone else flags_at(rows.filter(inner.stopped), self.length)
            self.stopped = either(self.stopped, stopped)
        return rows, result


def _taken(variable: Variable, rows: Array) -> tuple[Column, Mask]:
    column, unbound = variable()
    return column.take(rows), None if unbound is None else as_mask(unbound.take(rows))


def _merged(
    before: Variable | None, after: Variable, flags: Array, rows: Array
) -> tuple[Column, Mask]:
    """A variable that has been assigned `after` at `rows`, which are where `flags` is true."""
    length = len(flags)
    new, unbound_new = after()
    pieces, unbound = [(rows, new)], pc.invert(flags)
    if before:
        old, unbound_old = before()
        others = positions(unbound if unbound_old is None else pc.and_not(unbound, unbound_old))
        pieces.append((others, old.take(others)))
        unbound = None if unbound_old is None else as_mask(pc.and_(unbound, unbound_old))
    if unbound_new is not None:
        unbound = either(unbound, flags_at(rows.filter(unbound_new), length))
    return merge(pieces, length), unbound
