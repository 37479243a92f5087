"""Buffers that keep one entry for each key: folds, counts and `distinct`.

The entries are either all in a dict or all in Arrow. They move to the dict when pairs come that
Arrow cannot fold exactly, and back when columns come again. Either way each key's values are folded
in input order, so the result is the same.
"""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from itertools import islice, repeat
from operator import length_hint
from typing import TYPE_CHECKING, Any, NamedTuple

from exprser.compile.changes import Journal
from exprser.values.records import field_values

from ..failures import Refused
from ..formats.batch import ColumnRecords, as_list
from ..plan.aggregates import Pick
from ..plan.stages import Shuffle
from .buffers import ENTRY, Buffer, SortedRun, Undo, stand_ins
from .pairs import KeysValues, are_stand_ins, as_column, as_lists, emptied, spelled
from .weights import weigh, weigh_all

if TYPE_CHECKING:
    from ..columns import Column
    from .columnar.folds import Aggregation

_GROWING = (list, set, dict, tuple, Counter, defaultdict, deque)


class FoldLoop(NamedTuple):
    run: Callable[[dict[Any, Any], Any, list[Any], Journal | None], None]
    """Folds pairs, given as an iterator of keys and a list of values, into a table."""
    in_place: bool
    """It changes accumulators, and notes each change in the journal if it is given one."""

    def __call__(
        self,
        table: dict[Any, Any],
        keys: list[Any],
        values: list[Any],
        journal: Journal | None = None,
    ) -> None:
        unread = iter(keys)
        try:
            self.run(table, unread, values, journal)
        except Exception as cause:
            at = len(keys) - length_hint(unread) - 1
            raise Refused(at, (*spelled([keys[at]]), values[at]), cause) from None


class Distinct(Buffer):
    """Keeps each key once, under the first spelling seen. The other tables add a value."""

    _new_table: Callable[[], dict[Any, Any]] = dict

    def __init__(self, shuffle: Shuffle) -> None:
        super().__init__(shuffle)
        self._table = self._new_table()
        self._arrow: Aggregation | None = None
        self._combines = True
        """The last run was much shorter than what the table had been given."""

    def add(self, keys: Sequence[Any], values: Sequence[Any], undo: Undo | None = None) -> None:
        self._count += len(keys)
        if arrow := self._with_columns(keys, values):
            self._hold(arrow)
        else:
            self._add_rows(self._table_keys(as_list(keys)), as_list(values), undo)
            self.weight = self._table_weight()

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        if isinstance(keys := self.prepare(keys), ColumnRecords):
            from .columnar.folds import Aggregation

            empty = Aggregation(self._shuffle.fold)
            if arrow := empty.plus_accumulators(keys.column, as_column(values) if values else None):
                self._hold(arrow)
                return
        entries = zip(as_list(keys), as_list(values) or repeat(None), strict=False)
        dict.update(self._table, entries)
        self.weight = self._table_weight()

    def _hold(self, arrow: Aggregation) -> None:
        self._arrow, self._table = arrow, self._new_table()
        self.weight = sum(weigh_all(ColumnRecords(x)) for x in arrow.keys + arrow.accumulators)

    def is_due(self, run: int) -> bool:
        return not self._combines and not self._arrow and super().is_due(run)

    def _add_rows(self, keys: list[Any], values: list[Any], undo: Undo | None) -> None:
        self._table.update(zip(keys, repeat(None)))

    def _with_columns(self, keys: Sequence[Any], values: Sequence[Any]) -> Aggregation | None:
        """The entries in Arrow, with these pairs added. None if the dict must take the pairs."""
        fold, arrow = self._shuffle.fold, self._arrow
        if are_stand_ins(keys) or (fold and not fold.aggregate):
            return None
        if not arrow:
            # Moving the entries must not cost more than folding this batch in the dict would.
            if not isinstance(keys, ColumnRecords) or len(self._table) > len(keys):
                return None
            from .columnar.folds import Aggregation

            arrow = Aggregation(fold)
            if self._table:
                entries = spelled(list(self._table)), list(self._table.values())
                arrow = arrow.plus_accumulators(*map(as_column, entries))
        return arrow and arrow.plus(*self._columns(as_column(keys), values))

    def _columns(self, keys: Column, values: Sequence[Any]) -> tuple[Column, Column | None]:
        return keys, None

    def _table_keys(self, keys: list[Any]) -> list[Any]:
        """Moves the entries to the dict. Its keys and `keys` become all stand-ins, or none."""
        if self._arrow:
            moved, values = as_lists(self._from_arrow())
            dict.update(self._table, zip(moved, values or repeat(None), strict=False))
        stands_in = are_stand_ins(list(islice(self._table, 1)))
        if are_stand_ins(keys) and not stands_in:
            entries = zip(stand_ins(list(self._table)), self._table.values(), strict=True)
            self._table = self._new_table()
            dict.update(self._table, entries)
        return stand_ins(keys) if stands_in and not are_stand_ins(keys) else keys

    def _from_arrow(self) -> KeysValues:
        assert self._arrow
        arrow, self._arrow, self._table = self._arrow, None, self._new_table()
        return arrow.pairs()

    def _table_weight(self, with_values: bool = True) -> int:
        newest = list(islice(reversed(self._table), 4))
        sample = weigh_all(spelled(newest)) + ENTRY * len(newest)
        if are_stand_ins(newest) and not self.cuts_own_runs:  # Batching decides when they come.
            sample *= 2
        sample += weigh_all([self._table[key] for key in newest if with_values])
        return len(self._table) * sample // (len(newest) or 1)

    def _sorted(self, ordered: bool) -> KeysValues:
        self._combines = 5 * len(self._table) < 4 * self._count
        self.weight = self._count = 0
        if self._arrow:
            return self._from_arrow()
        table, self._table = self._table, self._new_table()
        return emptied(table, bool(self._shuffle.fold), ordered)


class Counts(Distinct):
    """For a sum whose every value is 1. It is given no values."""

    _new_table = Counter

    def _add_rows(self, keys: list[Any], values: list[Any], undo: Undo | None) -> None:
        self._table.update(keys)

    def _columns(self, keys: Column, values: Sequence[Any]) -> tuple[Column, Column | None]:
        from .columnar.folds import counted

        return counted(keys)


class Folded(Distinct):
    """For a fold whose result does not depend on where its runs are cut."""

    can_fail = True

    def __init__(self, shuffle: Shuffle, fold: FoldLoop) -> None:
        super().__init__(shuffle)
        self._fold = fold

    def add(self, keys: Sequence[Any], values: Sequence[Any], undo: Undo | None = None) -> None:
        if undo is not None:
            # Attributes are only ever rebound, but for the dict, which `_add_rows` restores.
            undo.append(partial(vars(self).update, vars(self).copy()))
        self._add(keys, values, undo)

    def _add(self, keys: Sequence[Any], values: Sequence[Any], undo: Undo | None) -> None:
        super().add(keys, values, undo)

    def _add_rows(self, keys: list[Any], values: list[Any], undo: Undo | None) -> None:
        journal = None
        if undo is not None:
            journal = Journal()
            undo.append(self._restorer(keys, journal))
        self._fold(self._table, keys, values, journal)

    def _columns(self, keys: Column, values: Sequence[Any]) -> tuple[Column, Column | None]:
        return keys, values.column if isinstance(values, ColumnRecords) else as_column(values)

    def _restorer(self, keys: list[Any], journal: Journal) -> Callable[[], None]:
        """A function that puts the dict back as it is now, after these keys have been folded."""
        table, size = self._table, len(self._table)
        saved = {key: table[key] for key in table.keys() & keys}

        def restore() -> None:
            journal.undo()
            while len(table) > size:
                table.popitem()
            table.update(saved)

        return restore


class SteadyFolded(Folded):
    """For a fold, such as a float sum, whose result depends on where its runs are cut.

    The cuts follow from the sequence of pairs alone, and not from how the pairs were batched or
    whether they came as columns. The table is weighed after certain pairs, and each weighing
    decides which pair is the next.
    """

    cuts_own_runs = True

    def __init__(self, shuffle: Shuffle, fold: FoldLoop, capacity: int) -> None:
        super().__init__(shuffle, fold)
        self._capacity = capacity
        self._interval = self._until_weighing = 1
        self._grown = 0
        """Bytes of the values that have been added to accumulators that grow."""
        self._full: tuple[SteadyFolded, ...] = ()
        """Copies of this buffer as it was at each cut. Not drained yet, so a cut can be undone."""

    def _add(self, keys: Sequence[Any], values: Sequence[Any], undo: Undo | None) -> None:
        start = 0
        while start < len(keys):
            stop = min(start + self._until_weighing, len(keys))
            try:
                super()._add(keys[start:stop], values[start:stop], undo)
            except Refused as refused:
                refused.position += start
                raise
            self._until_weighing -= stop - start
            if not self._until_weighing:
                self._weigh(spelled([keys[stop - 1]])[0], values[stop - 1])
            start = stop

    def full_runs(self) -> list[SortedRun]:
        full, self._full = self._full, ()
        return [buffer.drain() for buffer in full]

    def _weigh(self, key: Any, value: Any) -> None:
        """Cuts the run if the table is full. `key` and `value` are the pair that came last."""
        fold, added = self._shuffle.fold, weigh(value)
        assert fold
        if fold.aggregate:  # The entries may be in Arrow, so only the pair can be looked at.
            entry = ENTRY + weigh(key) + added
            grows = not isinstance(fold.aggregate, Pick) and _grows_when_added(value)
        else:
            entry, grows = self._table_weight() // len(self._table), self._is_growing()
        self._grown += self._interval * added if grows else 0
        most = (self._capacity - self._grown) // entry
        if self._arrow and self._arrow.rows > most:
            self._arrow = self._arrow.folded()
        if (self._arrow.rows if self._arrow else len(self._table)) > most:
            self._full += (copy(self),)
            self._table, self._arrow, self.weight, self._grown = {}, None, 0, 0
        self._interval = self._until_weighing = 1 + self._capacity // (2 * max(entry, added))

    def _table_weight(self, with_values: bool = True) -> int:
        # The newest entries say nothing of how large the old ones have grown.
        return super()._table_weight(with_values=not self._is_growing())

    def _is_growing(self) -> bool:
        """Whether the accumulators are containers that grow with each value."""
        return self._fold.in_place and type(next(reversed(self._table.values()), 0)) in _GROWING

    def drain(self, ordered: bool = True) -> SortedRun:
        self.weight += self._grown
        return super().drain(ordered)


def _grows_when_added(value: Any) -> bool:
    if type(value) in (list, set):
        return True
    parts = value.values() if isinstance(value, dict) else field_values(value)
    return any(map(_grows_when_added, parts))
