"""The map side: where a lane's pairs gather, combined where possible, until they leave sorted.

Taking pairs has two halves. `prepare` may refuse a key but changes no result. `add` can fail only
in a buffer that folds with a user's function, and then `checkpoint` gives the way back.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice, repeat
from operator import length_hint
from typing import Any, NamedTuple

from ..failures import Refused
from ..plan.stages import Shuffle
from .keys import StandIn, always_native, are_native
from .pairs import Columns, emptied, grouped, in_order, spelled, weigh

_GROWING = (list, set, dict)
_RUNS_OF_A_LENGTH = 32
_FEW = 256
"""Keys that are too few to show whether most repeat."""
_ENTRY = 64
"""Bytes that a dict spends on each entry."""


class FoldLoop(NamedTuple):
    run: Callable[[dict[Any, Any], Any, list[Any]], None]
    """Folds pairs, given as an iterator of keys and a list of values, into a table."""
    in_place: bool

    def __call__(self, table: dict[Any, Any], keys: list[Any], values: list[Any]) -> None:
        unread = iter(keys)
        try:
            self.run(table, unread, values)
        except Exception as cause:
            at = len(keys) - length_hint(unread) - 1
            raise Refused(at, (*spelled([keys[at]]), values[at]), cause) from None


def owned(value: Any) -> Any:
    """A value that may be updated in place without anyone else seeing it."""
    return value.copy() if type(value) in _GROWING else value


class Buffer:
    """Keeps every pair or, for `top` and `take`, those that may yet be among the first."""

    def __init__(self, shuffle: Shuffle) -> None:
        self.weight = 0
        self._shuffle = shuffle
        self._native = always_native(shuffle.key)
        self._standing_in = False
        """It has been given a key that is not native."""
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._runs = 0

    def is_due(self, run: int) -> bool:
        """Whether it holds a run's worth. Runs lengthen, so that there are never too many."""
        return self.weight > run << self._runs // _RUNS_OF_A_LENGTH

    def prepare(self, keys: list[Any]) -> list[Any]:
        if not self._native and not are_native(keys):
            _stand_ins(keys)
            self._standing_in = True
        return keys

    def add(self, keys: list[Any], values: list[Any]) -> None:
        self._keys += keys
        self._values += values
        self.weight += weigh(keys) + weigh(values)
        limit = self._shuffle.limit
        if limit is not None and (count := len(self._keys)) > 2 * limit:
            weight = self.weight
            self._keys, self._values = self._taken(ordered=True)
            self.weight = weight * limit // count

    def drain(self, ordered: bool = True) -> Columns:
        """Gives up its pairs in key order. Unless `ordered`, a table gives them in any."""
        self._runs += 1
        return self._taken(ordered)

    def _taken(self, ordered: bool) -> Columns:
        shuffle, keys, values = self._shuffle, self._keys, self._values
        self._keys, self._values, self.weight = [], [], 0
        keys = _stand_ins(keys) if self._standing_in else keys
        keys, values = in_order(keys, values, shuffle.descending, shuffle.limit)
        return spelled(keys), values


class Grouping(Buffer):
    """Keeps every pair. While keys mostly repeat it groups them, which is quicker than a sort."""

    def __init__(self, shuffle: Shuffle) -> None:
        super().__init__(shuffle)
        self._groups: defaultdict[Any, list[Any]] = defaultdict(list)

    def add(self, keys: list[Any], values: list[Any]) -> None:
        if self._keys or not self._can_group(keys):
            if self._groups:
                self._keys, self._values = self._ungrouped()
            super().add(keys, values)
            return
        before = len(self._groups)
        grouped(keys, values, self._groups)
        new = len(self._groups) - before
        self.weight += weigh(values) + 8 * len(keys) + new * (2 * _ENTRY + weigh(keys) // len(keys))

    def _can_group(self, keys: list[Any]) -> bool:
        """Keys of one plain type have one spelling each, so none is lost."""
        kind = type(next(iter(self._groups or keys), None))
        known = self._shuffle.key.type is kind
        if kind not in (str, int) or not (known or {*map(type, keys)} == {kind}):
            return False
        return bool(self._groups) or (len(keys) >= _FEW and 2 * len(set(keys)) < len(keys))

    def _taken(self, ordered: bool) -> Columns:
        if not self._groups:
            return super()._taken(ordered)
        self.weight = 0
        return self._ungrouped()

    def _ungrouped(self) -> Columns:
        keys: list[Any] = []
        values: list[Any] = []
        for key in sorted(self._groups, reverse=self._shuffle.descending):
            group = self._groups.pop(key)
            keys += [key] * len(group)
            values += group
        return keys, values


class _Table(Buffer):
    """Keeps one entry for each key, under the first spelling seen."""

    def __init__(self, shuffle: Shuffle, table: dict[Any, Any]) -> None:
        super().__init__(shuffle)
        self.table = table
        self.given = 0
        """About how many pairs it was given since it was last drained."""
        self._combines = True
        """Its last run was much shorter than what it had been given."""

    def is_due(self, run: int) -> bool:
        return not self._combines and super().is_due(run)

    def prepare(self, keys: list[Any]) -> list[Any]:
        self.given += len(keys)
        if self._native or (not self._standing_in and are_native(keys)):
            return keys
        keys = _stand_ins(keys)
        if not self._standing_in:
            entries = [(StandIn(key), value) for key, value in self.table.items()]
            self.table.clear()
            dict.update(self.table, entries)
            self._standing_in = True
        return keys

    def _taken(self, ordered: bool) -> Columns:
        self._combines = 5 * len(self.table) < 4 * self.given
        self._standing_in, self.weight, self.given = False, 0, 0
        return emptied(self.table, self._shuffle.kind != "distinct", ordered)

    def reweigh(self, grown: int = 0) -> None:
        newest = list(islice(reversed(self.table.items()), 4))
        keys = spelled([key for key, _ in newest])
        sample = sum(map(weigh, keys)) * (1 + self._standing_in)
        sample += sum(_ENTRY + weigh(value) for _, value in newest)
        self.weight = grown + len(self.table) * sample // (len(newest) or 1)


class Distinct(_Table):
    def __init__(self, shuffle: Shuffle) -> None:
        super().__init__(shuffle, {})

    def add(self, keys: list[Any], values: list[Any]) -> None:
        self.table.update(zip(keys, repeat(None)))
        self.reweigh()


class Counts(_Table):
    """For a sum whose every value is 1."""

    def __init__(self, shuffle: Shuffle) -> None:
        super().__init__(shuffle, Counter())

    def add(self, keys: list[Any], values: list[Any]) -> None:
        self.table.update(keys)
        self.reweigh()


class Folded(_Table):
    def __init__(self, shuffle: Shuffle, fold: FoldLoop) -> None:
        super().__init__(shuffle, {})
        self._fold = fold
        self._grown = 0

    def checkpoint(self, keys: list[Any]) -> Callable[[], None]:
        """A function that takes back the `add` of these keys."""
        table, size = self.table, len(self.table)
        saved = {key: table[key] for key in table.keys() & keys}
        if self._fold.in_place:
            saved = dict(zip(saved, map(owned, saved.values()), strict=True))

        def undo() -> None:
            while len(table) > size:
                table.popitem()
            table.update(saved)

        return undo

    def add(self, keys: list[Any], values: list[Any]) -> None:
        self._fold(self.table, keys, values)
        # The newest entries say nothing of how large the old have grown.
        if self.is_growing():
            self._grown += weigh(values)
        self.reweigh(self._grown)

    def is_growing(self) -> bool:
        """Whether its accumulators are containers that grow with each value."""
        return self._fold.in_place and type(next(reversed(self.table.values()), 0)) in _GROWING

    def drain(self, ordered: bool = True) -> Columns:
        self._grown = 0
        return super().drain(ordered)


def _stand_ins(keys: list[Any]) -> list[StandIn]:
    found: list[StandIn] = []
    try:
        for key in keys:
            found.append(StandIn(key))
    except Exception as cause:
        raise Refused(len(found), keys[len(found)], cause) from None
    return found
