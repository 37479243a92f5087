"""The sessions that are still open, and their `(time, value)` items."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

from ...plan.windows import Windows, comparable_time, microseconds
from ...shuffle.keys import encode
from ...shuffle.pairs import KeyValueLists
from ...shuffle.weights import weigh_all

Rank: TypeAlias = tuple[int, int, int]
"""The side, lane and partition that pairs came from, by which a session's values are ordered."""
_Pairs: TypeAlias = defaultdict[Rank, KeyValueLists]

_KEY_OVERHEAD = 1000
"""Bytes that a key with an open session takes, besides its pairs."""


def _no_pairs() -> _Pairs:
    return defaultdict(lambda: ([], []))


class _Key:
    """What is open for one key."""

    __slots__ = "count", "pairs", "spans", "weight"

    def __init__(self) -> None:
        self.spans: list[tuple[Any, Any]] = []
        """The start and end of each session, in order."""
        self.pairs = _no_pairs()
        self.count = self.weight = 0

    def extend(self, spans: list[tuple[Any, Any]]) -> None:
        """Adds sessions, and merges those that overlap."""
        merged: list[tuple[Any, Any]] = []
        for span in sorted(self.spans + spans):
            if merged and span[0] < merged[-1][1]:
                merged[-1] = merged[-1][0], max(merged[-1][1], span[1])
            else:
                merged.append(span)
        self.spans = merged

    def cut(self, ends: list[Any]) -> list[_Pairs]:
        """Takes out the pairs of the first sessions, which have these `ends`."""
        parts = [_no_pairs() for _ in range(len(ends) + 1)]
        if len(self.spans) == 1:
            parts[0] = self.pairs
        else:
            for rank, pairs in self.pairs.items():
                for key, item in zip(*pairs, strict=True):
                    keys, items = parts[bisect_right(ends, comparable_time(item[0]))][rank]
                    keys.append(key)
                    items.append(item)
        self.pairs, self.spans = parts.pop(), self.spans[len(ends) :]
        left = sum(len(keys) for keys, _ in self.pairs.values())
        self.weight, self.count = self.weight * left // self.count, left
        return parts


class OpenSessions:
    def __init__(self, windows: Windows, sides: int) -> None:
        self._windows, self._sides = windows, sides
        self._keys: dict[bytes, _Key] = {}
        """By the key's canonical encoding."""
        self._heap: list[tuple[int, bytes]] = []
        """For each key, at least one time that is not after its first session's end."""
        self._weight = 0

    def __len__(self) -> int:
        return sum(len(each.spans) for each in self._keys.values())

    @property
    def weight(self) -> int:
        return self._weight + _KEY_OVERHEAD * len(self._keys)

    def contents(self) -> _Pairs:
        """The pairs from which `add` makes these sessions again."""
        found = _no_pairs()
        for each in self._keys.values():
            for rank, (keys, items) in each.pairs.items():
                found[rank][0].extend(keys)
                found[rank][1].extend(items)
        return found

    def add(self, rank: Rank, keys: list[Any], items: list[Any]) -> None:
        """It is quickest if equal keys are next to each other."""
        weight, start = (weigh_all(keys) + weigh_all(items)) // (len(keys) or 1), 0
        self._weight += weight * len(keys)
        for key, equal in groupby(keys):
            spellings = list(equal)
            own = items[start : (start := start + len(spellings))]
            if not (each := self._keys.get(name := encode(key))):
                each = self._keys[name] = _Key()
            before = each.spans[:1]
            each.extend(self._windows.sessions(map(itemgetter(0), own)))
            each.pairs[rank][0].extend(spellings)
            each.pairs[rank][1].extend(own)
            each.count += len(own)
            each.weight += weight * len(own)
            if not before or each.spans[0][1] < before[0][1]:
                self._expect(name, each)

    def take_closed(self, watermark: float) -> list[Any]:
        """A `(key, group)` record for each session that has ended, in order of their ends."""
        names = set()
        while self._heap and self._heap[0][0] <= watermark:
            names.add(heappop(self._heap)[1])
        closed = [x for name in names if name in self._keys for x in self._closed(name, watermark)]
        return [record for _, _, record in sorted(closed, key=itemgetter(0, 1))]

    def _expect(self, name: bytes, each: _Key) -> None:
        heappush(self._heap, (_due(each.spans[0][1]), name))

    def _closed(self, name: bytes, watermark: float) -> Iterator[tuple[int, bytes, Any]]:
        """Takes out one key's sessions that have ended."""
        each = self._keys[name]
        if ends := [end for _, end in each.spans if _due(end) <= watermark]:
            self._weight -= each.weight
            for end, pairs in zip(ends, each.cut(ends), strict=True):
                sides: list[list[Any]] = [[] for _ in range(self._sides)]
                for rank in sorted(pairs):
                    sides[rank[0]] += pairs[rank][1]
                key = pairs[min(pairs)][0][0]
                yield _due(end), name, (key, tuple(sides) if sides[1:] else sides[0])
            self._weight += each.weight
        if each.spans:
            self._expect(name, each)
        else:
            del self._keys[name]


def _due(end: Any) -> int:
    """A session's end, rounded up so that no time in the watermark's microsecond could join it."""
    return -microseconds(-end) if isinstance(end, float) else microseconds(end)
