"""A shipped function that takes and gives columns.

Every result comes with a mask of the records that it does not vouch for: those on which the row
loop might raise an error or run out of budget. Their values mean nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from exprser import tree as t
from exprser.compile import compile_function
from exprser.policy import Policy

from ...columns import Array, Column, Lists, Mask, Scalars, from_python
from ...columns.arrays import BOOL, as_mask


class Note(NamedTuple):
    """For `explain`: what does not run as a kernel, and what to write instead."""

    reason: str
    hint: str


def refusal(function: t.Function) -> Note | None:
    """Why `function` cannot run in columns at all."""
    for reached in t.functions(function):
        for node in t.walk(reached.body):
            if type(node) is t.Host:
                return Note(
                    f"the host function {node.name} must be called once for each record, in order",
                    "call it in a step of its own, after the steps that filter",
                )
    return None


class ColumnFunction:
    """Make one for a function that has no `refusal`, and call it on batch after batch."""

    def __init__(self, function: t.Function, policy: Policy) -> None:
        self._compiled = compile_function(function, policy)
        self.notes: list[Note] = []
        """The parts that have no kernel, and so run in Python once for each distinct value."""
        self.python_calls = 0
        """How many times such parts have run so far."""

    def __call__(self, *args: Column) -> tuple[Column, Mask]:
        """The result for each record."""
        values, unsure = self._run(args, lambda value: value)
        return from_python(values), unsure

    def test(self, *args: Column) -> tuple[Array, Mask]:
        """The truth of each result, as a Boolean array without nulls."""
        values, unsure = self._run(args, bool)
        return pa.array([*map(bool, values)], BOOL), unsure

    def each(self, *args: Column) -> tuple[Lists, Mask]:
        """What iterating over each result gives: see `Lists.flat` and `Lists.parents`."""
        values, unsure = self._run(args, list)
        lists = from_python([value or [] for value in values])
        if not isinstance(lists, Lists):
            lists = Lists.from_offsets(pa.arange(0, 1), Scalars(pa.nulls(0)))
        return lists, unsure

    def _run(self, args: Sequence[Column], finish: Callable[[Any], Any]) -> tuple[list[Any], Mask]:
        values, failed = [], []
        for row in zip(*[arg.to_python() for arg in args], strict=True):
            try:
                values.append(finish(self._compiled(*row)))
                failed.append(False)
            except Exception:
                values.append(None)
                failed.append(True)
        self.python_calls += len(values)
        return values, as_mask(pa.array(failed, BOOL))
