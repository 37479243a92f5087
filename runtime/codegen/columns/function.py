"""A shipped function that takes and gives columns.

Every result comes with a mask of the records that it does not vouch for: those on which the row
loop might raise an error or run out of budget. Their values mean nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from exprser import tree as t
from exprser.policy import Policy

from ...columns import Array, Column, Constant, Lists, Mask, concat
from ...columns.arrays import as_mask, integer, repeat
from .budget import Budget, TooCostly
from .expressions import Evaluator, Lowering
from .frames import Frame
from .notes import Note
from .values import as_lists, truth

__all__ = ["ColumnFunction", "Note"]

_HALVINGS = 4
"""How many times a batch that is too costly is halved, before it is left to the row loop."""


class ColumnFunction:
    """Make one for a function that calls no host function, and call it on batch after batch."""

    def __init__(self, function: t.Function, policy: Policy) -> None:
        self._function, self._policy = function, policy
        self._lowering = Lowering(function, policy)

    def __call__(self, *args: Column) -> tuple[Column, Mask]:
        """The result for each record."""
        return self._run(self._value, args)

    def test(self, *args: Column) -> tuple[Array, Mask]:
        """The truth of each result, as a Boolean array without nulls."""
        flags, unsure = self._run(self._test, args)
        return truth(flags), unsure

    def each(self, *args: Column) -> tuple[Lists, Mask]:
        """What iterating over each result gives. A masked record has no items."""
        items, unsure = self._run(self._items, args)
        lists = as_lists(items)
        if unsure is not None:
            lists = Lists(lists.starts, pc.if_else(unsure, integer(0), lists.lengths), lists.items)
        return lists, unsure

    def notes(self, iterated: bool = False) -> list[Note]:
        """The parts that have no kernel, when the function is used through `each` or otherwise."""
        lowering = Lowering(self._function, self._policy)
        lowering.call(self._function, iterated)
        return [*lowering.notes]

    @property
    def python_calls(self) -> int:
        """How many times, so far, an operation has run in Python instead of in a kernel."""
        return self._lowering.interpreter.calls

    @cached_property
    def _value(self) -> Evaluator:
        return self._lowering.call(self._function, iterated=False)

    @cached_property
    def _items(self) -> Evaluator:
        return self._lowering.call(self._function, iterated=True)

    @cached_property
    def _test(self) -> Evaluator:
        body = self._function.body
        if isinstance(body, t.Block):
            return self._value
        as_bool = self._function._replace(body=t.Unary("not", t.Unary("not", body)))
        return self._lowering.call(as_bool, iterated=False)

    def _run(
        self, evaluate: Evaluator, args: Sequence[Column], halvings: int = _HALVINGS
    ) -> tuple[Column, Mask]:
        length = len(args[0])
        if not length:
            return Constant(None, 0), None
        if self._policy.groups is not None and "builtins" not in self._policy.groups:
            return Constant(None, length), repeat(True, length)  # Loops call `list` and `len`.
        try:
            frame = Frame(length, Budget(self._policy)).call(args)
            return evaluate(frame), frame.failed()
        except (TooCostly, MemoryError, RecursionError, pa.ArrowInvalid, pa.ArrowCapacityError):
            if not halvings or length == 1:
                return Constant(None, length), repeat(True, length)
        halves = [
            self._run(evaluate, [arg.slice(start, stop) for arg in args], halvings - 1)
            for start, stop in ((0, length // 2), (length // 2, length))
        ]
        masks = [repeat(False, len(half)) if mask is None else mask for half, mask in halves]
        return concat([half for half, _ in halves]), as_mask(pa.concat_arrays(masks))
