"""What a running job gives off. Engines are generators of these, so a slow reader slows them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from exprser.errors import ExprserError

from ..plan.stages import Lane


class Records(NamedTuple):
    output: int
    """A position among the plan's outputs."""
    records: Sequence[Any]
    """A list, or `ColumnRecords`."""


class Chunk(NamedTuple):
    """Records that are already in their output's format."""

    output: int
    records: int
    data: bytes


class Pairs(NamedTuple):
    """Bound for a shuffle: combined if the plan combines, and in the order `Handling` asks."""

    lane: Lane
    keys: Sequence[Any]
    values: Sequence[Any]
    """Empty for `distinct`, which has none."""
    weight: int


class Rejected(NamedTuple):
    error: ExprserError
    step: str


class Provisional(NamedTuple):
    """A failure in a stage that ends in `take`, which counts only if the record was needed.

    A task cannot tell, since it does not know how many records the tasks before it gave.
    """

    error: ExprserError
    step: str
    taken: Sequence[int]
    """How many items the task had given each lane before this record."""
    fatal: bool
    """The record cannot be skipped, so the task stopped there."""
