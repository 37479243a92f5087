"""Chooses, batch by batch, between running a stage in columns and running it in rows.

Both give the same results, so the choice rests on cost alone. Cost is measured, not predicted: it
depends on the data, on which functions have kernels and on where the results go.
"""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time
from typing import Any, NamedTuple

from ..batch import Batch, ColumnRecords, as_list

LARGE_INPUT = 2 << 20
"""The fewest bytes of input for which a process imports Arrow, which takes about 0.15 s."""
_TRIAL_SHARE = 1 / 100
"""The most of a stage's time that goes to trying the slower way again."""
_REMEMBERED = 3
_FEWEST = 512
"""Below this many records, the fixed cost of calling each kernel outweighs what kernels save."""


class Turn(NamedTuple):
    columns: bool
    scale: float
    """The size of the batch to run, as a share of the usual size."""


_ROW_TRIAL = Turn(False, 1 / 32)
_OPENING = (Turn(True, 1 / 16), Turn(True, 1 / 16), _ROW_TRIAL)
"""The first batch of each size fills caches and maps new memory, which may take many times as
long as its work. So each size is tried twice."""
_ROOMY_BUFFER = 16 << 20
_LONGEST_TURN, _ROW_SCALE = 0.5, 1 / 8
"""A timeout is for each batch. So batches that take over this many seconds shrink, down to the size
of the row reader's."""


class Pacer:
    """One serves all the tasks of a stage that a process runs. Batches shrink with `buffer`."""

    def __init__(self, buffer: int = _ROOMY_BUFFER) -> None:
        self.is_timing = False
        self.parser: Any = None
        """The stage's parser of text. It is kept here, as it may learn from task to task."""
        self._scale = min(max(buffer / _ROOMY_BUFFER, 1 / 4), 1)
        self._prompt_scale = 1.0
        self._largest_trial, self._repeats_trial = _OPENING[1].scale, False
        self._expected = self._read = 0
        self._turns = 0
        self._spent = {True: 0.0, False: 0.0}
        self._costs = {columns: deque[float](maxlen=_REMEMBERED) for columns in (True, False)}

    def expect(self, size: int) -> None:
        """Notes that the input has `size` more bytes, which are yet to be read."""
        self._expected += size

    def note_read(self, size: int) -> None:
        self._read += size

    def is_worth_importing(self) -> bool:
        return max(self._expected, self._read) >= LARGE_INPUT or "pyarrow.compute" in sys.modules

    def next_turn(self) -> Turn:
        columns, scale = _OPENING[self._turns] if self._turns < len(_OPENING) else self._chosen()
        return Turn(columns, min(scale, self._scale, self._prompt_scale))

    def _chosen(self) -> Turn:
        # The lowest cost is the truest, since a batch may also have paid for a spill.
        ratio = min(self._costs[True]) / (min(self._costs[False]) or 1e-15)
        best = ratio <= 1
        can_afford_trial = self._spent[not best] < _TRIAL_SHARE * self._spent[best]
        if best:
            return _ROW_TRIAL if ratio > 1 / 2 and can_afford_trial else Turn(True, 1)
        # Part of the cost of columns is for each batch, so a near loss earns a larger trial. Any
        # loss may be due to a stretch of odd records, so columns are always tried again.
        scale = min(1 / 2 if ratio < 1.5 else 1 / 8 if ratio < 4 else 1 / 16, self._scale)
        if scale > self._largest_trial or self._repeats_trial:
            self._repeats_trial = scale > self._largest_trial
            self._largest_trial = max(scale, self._largest_trial)
            return Turn(True, self._largest_trial)
        return Turn(True, scale) if can_afford_trial else Turn(False, 1)

    @contextmanager
    def timing(self, turn: Turn, amount: int) -> Iterator[None]:
        """Times a turn over `amount` bytes or records.

        In a generator, the block also takes in what the consumer does with each batch.
        """
        start, self.is_timing = thread_time(), True
        try:
            yield
        finally:
            self.is_timing = False
        seconds = thread_time() - start
        self._turns += 1
        self._prompt_scale = max(turn.scale * _LONGEST_TURN / (seconds or 1e-9), _ROW_SCALE)
        self._spent[turn.columns] += seconds if self._turns > 1 else 0
        self._costs[turn.columns].append(seconds / amount)


def paced(batches: Iterator[Batch], pacer: Pacer) -> Iterator[Batch]:
    """`batches`, with those that should run in rows made lists.

    This is for sources that hold columns in any case, such as Parquet. A reader of text asks the
    pacer itself, before it parses.
    """
    for batch in batches:
        records = batch.records
        if pacer.is_timing or not isinstance(records, ColumnRecords):
            yield batch
            continue
        if _amount(records) < _FEWEST:
            yield batch._replace(records=records.tolist())
            continue
        turn = pacer.next_turn()
        count = len(records) if turn.columns or batch.bad else math.ceil(len(records) * turn.scale)
        head = records[:count]
        with pacer.timing(turn, _amount(head)):
            yield batch._replace(records=head if turn.columns else list(head))
        if count < len(records):
            yield from paced(iter([_after(batch, count)]), pacer)


def _amount(records: ColumnRecords) -> int:
    """How many records there are, or how many items if the records are groups."""
    from ...columns.storage import count_items

    return count_items(records.column) + len(records.strays)


def _after(batch: Batch, count: int) -> Batch:
    return Batch(batch.records[count:], lambda at: batch.locate(count + at))


def paced_lines(batches: Iterator[Batch], pacer: Pacer) -> Iterator[Batch]:
    """Batches of lines that a caller gave as strings, with those that should be made columns."""
    for batch in batches:
        pacer.note_read(sum(map(len, batch.records)))
        if len(batch.records) < _FEWEST or not pacer.is_worth_importing():
            yield batch
            continue
        from ...columns import from_python

        turn, lines = pacer.next_turn(), as_list(batch.records)
        with pacer.timing(turn, len(lines)):
            yield (
                batch._replace(records=ColumnRecords(from_python(lines))) if turn.columns else batch
            )
