"""What readers give: records a list at a time, with the unreadable ones set aside as data.

Nothing is spent on a record's place until somebody asks for it.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from exprser.errors import ExprserError, Span

from ..failures import NEVER_SKIPPED

if TYPE_CHECKING:
    from ..columns import Column

Locate = Callable[[int], Span]


class Origin:
    """Where a run of lines comes from. The lines before the run are counted on first use."""

    __slots__ = ("_before", "name")

    def __init__(self, name: str, before: int | Callable[[], int] = 0) -> None:
        self.name = name
        self._before = before

    def after(self, lines: int) -> Origin:
        """The origin of what follows the run's first `lines` lines."""
        return Origin(self.name, lambda: self.span(lines).line - 1)

    def span(self, line: int, text: str = "") -> Span:
        """The place of the run's line `line`, counting from 0."""
        if callable(self._before):
            self._before = self._before()
        return Span(self.name, self._before + line + 1, text=text)


class Bad(NamedTuple):
    """A record that could not be read."""

    index: int  # type: ignore[assignment]
    """How many of its batch's records come before it."""
    problem: ExprserError
    place: Locate
    at: int

    @property
    def can_skip(self) -> bool:
        return self.problem.code not in NEVER_SKIPPED

    def error(self) -> ExprserError:
        """The problem, with the record's file, line and source text."""
        problem = self.problem
        return ExprserError(problem.code, problem.message, problem.hint, self.place(self.at))


class ColumnRecords(Sequence[Any]):
    """Records held in a column. Whatever does not know of columns can use this as a list.

    Only a reader's batch has `strays`: records that are not in the column, by ascending position.
    """

    def __init__(self, column: Column, strays: dict[int, Any] | None = None) -> None:
        self.column, self.strays = column, strays or {}
        self.known = dict(self.strays)
        """The records that are at hand as Python values, by position."""

    def __len__(self) -> int:
        return len(self.column) + len(self.strays)

    def __getitem__(self, at: Any) -> Any:
        rows = range(len(self))[at]
        if isinstance(rows, int):
            if rows in self.known:
                return self.known[rows]
            row = rows - bisect_right(list(self.strays), rows)
            return self.column.slice(row, row + 1).to_python()[0]
        if self.strays or rows.step != 1:
            return self.tolist()[at]
        whole = len(rows) == len(self)
        return self if whole else ColumnRecords(self.column.slice(rows.start, rows.stop))

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def tolist(self) -> list[Any]:
        records = self.column.to_python()
        for position, record in self.strays.items():
            records.insert(position, record)
        return records


def as_list(records: Sequence[Any]) -> list[Any]:
    """Records as Python values. A list is not copied."""
    if isinstance(records, list):
        return records
    return records.tolist() if isinstance(records, ColumnRecords) else list(records)


class Batch(NamedTuple):
    records: Sequence[Any]
    """A list, or `ColumnRecords`."""
    locate: Locate
    """The file, line and source text of `records[i]`."""
    bad: Sequence[Bad] = ()
    notes: tuple[str, ...] = ()
    """What the reader decided that the run's summary should mention."""


def line_places(origin: Origin, first: int, lines: Sequence[str]) -> Locate:
    """Locates each of `lines`, which start at line `first` of `origin`."""
    return lambda at: origin.span(first + at, lines[at])


def item_places(origin: Origin, first: int) -> Locate:
    """Locates records that have no text, by their number."""
    return lambda at: origin.span(first + at)


def thinned_batch(records: list[Any], place: Locate, dropped: list[int], bad: list[Bad]) -> Batch:
    """The batch of what is left of the items that `place` locates, without those at `dropped`."""

    def locate(index: int) -> Span:
        # `dropped[n] - n` records come before the nth dropped item.
        before = bisect_right(range(len(dropped)), index, key=lambda n: dropped[n] - n)
        return place(index + before)

    return Batch(records, locate, bad)


def sifted_batch(items: list[Any], place: Locate, problems: dict[int, ExprserError]) -> Batch:
    """The batch of `items`, of which those that have a problem are bad."""
    if not problems:
        return Batch(items, place)
    bad = [Bad(at - n, problem, place, at) for n, (at, problem) in enumerate(problems.items())]
    kept = [item for at, item in enumerate(items) if at not in problems]
    return thinned_batch(kept, place, list(problems), bad)


def joined_batch(batches: list[Batch]) -> Batch:
    """One batch with the records of several, which have no notes."""
    starts = [0, *accumulate(len(batch.records) for batch in batches)]

    def locate(index: int) -> Span:
        at = bisect_right(starts, index) - 1
        return batches[at].locate(index - starts[at])

    placed = zip(starts, batches, strict=False)
    bad = [one._replace(index=start + one.index) for start, batch in placed for one in batch.bad]
    return Batch([record for batch in batches for record in batch.records], locate, bad)
