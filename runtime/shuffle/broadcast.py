"""A join's small side, held whole by each task of the large side. See `plan.broadcast`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..formats.batch import ColumnRecords, as_list
from ..plan.stages import Shuffle
from .pairs import KeysValues, as_column, as_lists, grouped, typed_keys

if TYPE_CHECKING:
    from .columnar.groups import Cogroup


class SmallSide:
    def __init__(self, join: Shuffle, side: int, pairs: KeysValues) -> None:
        self._pairs, self._is_left = pairs, side == 0
        self._gives_matches, self._keeps_unmatched = join.keeps[0], join.keeps[2 - side]
        self._found: set[Any] = set()
        """This side's keys that have met a partner."""
        self.matched = 0
        """How many of the large side's pairs have found a partner."""

    def joined(self, pairs: KeysValues) -> Iterable[Iterable[Any]]:
        """The join's records for some of the large side's pairs, in those pairs' order."""
        keys = typed_keys(pairs[0])
        if not (keys and self._groups and (found := self._groups.looked_up(keys))):
            return [self._joined_lists(*as_lists(pairs))]
        partners, distinct = found
        self._found.update(distinct.to_python())
        self.matched += partners.counts()[0]
        keeps = self._gives_matches, self._keeps_unmatched, False
        values = as_column(pairs[1]), as_column(self._pairs[1])
        return map(ColumnRecords, partners.joined(keeps, *values, swapped=self._is_left))

    def matched_bits(self) -> int:
        """A bit for each of this side's pairs, which is set if the pair has met a partner."""
        flags = bytes(map(self._found.__contains__, as_list(self._pairs[0])))
        return int(b"0" + flags.translate(b"01".ljust(256)), 2)

    @cached_property
    def _groups(self) -> Cogroup | None:
        from .columnar.groups import cogroup

        return cogroup([as_column(self._pairs[0])]) if self._pairs[0] else None

    @cached_property
    def _table(self) -> dict[Any, list[Any]]:
        return dict(grouped(*as_lists(self._pairs)))

    def _joined_lists(self, keys: list[Any], values: list[Any]) -> Iterator[Any]:
        table, absent = self._table, (None,) * self._keeps_unmatched
        found = list(filter(table.__contains__, keys))
        self._found.update(found)
        self.matched += len(found)
        pairs = zip(keys, values, strict=True)
        if not self._gives_matches:
            return (pair for pair in pairs if pair[0] not in table)
        if self._is_left:
            return ((key, (a, b)) for key, b in pairs for a in table.get(key, absent))
        return ((key, (a, b)) for key, a in pairs for b in table.get(key, absent))
