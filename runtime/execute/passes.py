"""One pass of a row loop: what some records give to each lane, and which of the records failed."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from operator import length_hint
from typing import Any, NamedTuple, TypeAlias

from ..codegen.rows import StageLoop
from ..failures import Failure

LaneItems: TypeAlias = tuple[Sequence[Any], Sequence[Any]]
"""A lane's keys and values, or its records and nothing. Each is a list or `ColumnRecords`."""
Failures: TypeAlias = list[tuple[int, Failure]]
"""Each with the position of its record."""
Marks: TypeAlias = list[list[int]]
"""For each lane, where each record's items start, and lastly where the final record's end."""


class Pass(NamedTuple):
    items: Sequence[LaneItems]
    marks: Marks
    """Empty unless the loop keeps marks. Only then are a failed record's items removed."""
    failures: Failures


def run_pass(
    loop: StageLoop,
    unread: Iterator[Any],
    cap: int = sys.maxsize,
    states: Sequence[Any] = (),
    skip: bool = False,
) -> Pass:
    """Takes records from `unread`, a list's iterator, until they end or have given `cap` items.

    A failure that is not skipped ends the job, so the remaining records are then discarded.
    """
    items: list[tuple[list[Any], list[Any]]] = [([], []) for _ in loop.counting]
    marks: Marks = [[] for _ in items if loop.marks]
    lists = [half for pair in items for half in pair]
    failures: Failures = []
    count = length_hint(unread)
    while True:
        try:
            loop.run(unread, cap, *lists, *marks, *states)
            break
        except Exception as error:
            failure = loop.blame(error)
            error.__traceback__ = None  # Its frames hold the batch.
        failures.append((count - length_hint(unread) - 1, failure))
        for (keys, values), mark in zip(items, marks, strict=False):
            del keys[mark[-1] :], values[mark[-1] :]
        if not (skip and failure.can_skip):
            deque(unread, 0)
    for (keys, _), mark in zip(items, marks, strict=False):
        mark.append(len(keys))
    return Pass(items, marks, failures)
