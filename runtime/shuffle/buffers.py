"""The map side: a lane's pairs gather in a buffer until they leave as a sorted run.

Taking pairs has two steps, so that a record with several lanes reaches all of them or none.
`prepare` may refuse a key, and changes nothing. `add` can fail only in a buffer that folds with a
user's function, and such a buffer can be told to note how to undo what it does.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..failures import Refused
from ..formats.batch import ColumnRecords, as_list
from ..plan.stages import Shuffle
from .keys import StandIn, always_native, are_native
from .pairs import (
    KeysValues,
    KeyValueLists,
    compacted,
    concatenated,
    grouped,
    sorted_pairs,
    spelled,
    typed_keys,
)
from .weights import weigh_all

Undo: TypeAlias = list[Callable[[], None]]
"""Actions that take back what was added, when they are called in reverse order."""

ENTRY = 64
"""Bytes that a dict spends on each entry."""
_RUNS_OF_A_LENGTH = 32
_FEW = 256
"""Fewer keys than this cannot show whether most keys repeat."""


class SortedRun(NamedTuple):
    keys: Sequence[Any]
    values: Sequence[Any]
    weight: int


class Buffer:
    """Keeps every pair or, for `top` and `take`, those that may yet be among the first."""

    can_fail = False
    """Whether `add` may raise `Refused`."""
    cuts_own_runs = False
    """If so, the buffer must not be drained before its task ends: see `full_runs`."""

    def __init__(self, shuffle: Shuffle) -> None:
        self.weight = 0
        self._shuffle = shuffle
        self._pieces: list[KeysValues] = []
        self._count = 0
        self._runs = 0
        self._has_columns = False

    def prepare(self, keys: Sequence[Any]) -> Sequence[Any]:
        """The keys as `add` takes them. Raises `Refused` for a value that cannot be a key."""
        if column := typed_keys(keys):
            return ColumnRecords(column)
        keys = as_list(keys)
        return keys if always_native(self._shuffle.key) or are_native(keys) else stand_ins(keys)

    def add(self, keys: Sequence[Any], values: Sequence[Any], undo: Undo | None = None) -> None:
        self._keep(spelled(keys) if isinstance(keys, list) else keys, values)
        limit = self._shuffle.limit
        if limit is not None and self._count > 2 * limit:
            self._keep(*self._sorted(ordered=True))

    def is_due(self, run: int) -> bool:
        """Whether to spill early, since `run` bytes of Python objects still fit in the cache.

        The threshold doubles every so often, so that a task never makes too many runs.
        """
        return not self._has_columns and self.weight > run << self._runs // _RUNS_OF_A_LENGTH

    def full_runs(self) -> list[SortedRun]:
        """Takes out the runs that the buffer has cut by itself."""
        return []

    def drain(self, ordered: bool = True) -> SortedRun:
        """Takes out all pairs, in key order. Unless `ordered`, a table may give any order."""
        weight = self.weight
        self._runs += 1
        keys, values = map(compacted, self._sorted(ordered))
        if isinstance(keys, ColumnRecords):
            weight = weigh_all(keys) + weigh_all(values)
        return SortedRun(keys, values, weight)

    def restore(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        """Puts back some of what `drain` has just taken out, so that later pairs add to it."""
        if keys:
            self.add(self.prepare(keys), values)

    def _keep(self, keys: Sequence[Any], values: Sequence[Any]) -> None:
        keys, values = compacted(keys), compacted(values)
        self._pieces.append((keys, values))
        self._count += len(keys)
        self._has_columns |= isinstance(keys, ColumnRecords)
        self.weight += weigh_all(keys) + weigh_all(values)

    def _sorted(self, ordered: bool) -> KeysValues:
        shuffle = self._shuffle
        return sorted_pairs(shuffle.key, self._taken(), shuffle.descending, shuffle.limit)

    def _taken(self) -> KeysValues:
        pairs = concatenated(self._pieces)
        self._pieces, self._count, self.weight, self._has_columns = [], 0, 0, False
        return pairs


class Unsorted(Buffer):
    """Keeps every pair, in the order given."""

    def _sorted(self, ordered: bool) -> KeysValues:
        return self._taken()


class Grouping(Buffer):
    """Keeps every pair. Lists whose keys mostly repeat are grouped, which is quicker to sort."""

    def __init__(self, shuffle: Shuffle) -> None:
        super().__init__(shuffle)
        self._groups: defaultdict[Any, list[Any]] = defaultdict(list)

    def add(self, keys: Sequence[Any], values: Sequence[Any], undo: Undo | None = None) -> None:
        if self._pieces or not isinstance(keys, list) or not self._can_group(keys):
            if self._groups:
                self._keep(*self._ungrouped())
            super().add(keys, values)
            return
        before, values = len(self._groups), as_list(values)
        grouped(keys, values, self._groups)
        each_key = 2 * ENTRY + weigh_all(keys) // len(keys)
        self.weight += weigh_all(values) + 8 * len(keys) + (len(self._groups) - before) * each_key

    def _can_group(self, keys: list[Any]) -> bool:
        """Only keys of one plain type will do, since a group keeps one spelling of its key."""
        kind = type(next(iter(self._groups or keys), None))
        known = self._shuffle.key.type is kind
        if kind not in (str, int) or not (known or {*map(type, keys)} == {kind}):
            return False
        return bool(self._groups) or (len(keys) >= _FEW and 2 * len(set(keys)) < len(keys))

    def _sorted(self, ordered: bool) -> KeysValues:
        return self._ungrouped() if self._groups else super()._sorted(ordered)

    def _ungrouped(self) -> KeyValueLists:
        keys: list[Any] = []
        values: list[Any] = []
        for key in sorted(self._groups, reverse=self._shuffle.descending):
            group = self._groups.pop(key)
            keys += [key] * len(group)
            values += group
        self.weight = 0
        return keys, values


def stand_ins(keys: list[Any]) -> list[StandIn]:
    found: list[StandIn] = []
    try:
        for key in keys:
            found.append(StandIn(key))
    except Exception as cause:
        raise Refused(len(found), keys[len(found)], cause) from None
    return found
