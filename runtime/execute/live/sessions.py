"""The timed values of the sessions that are still open."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

from ...plan.windows import Windows, comparable_time, microseconds
from ...shuffle.keys import encode
from ...shuffle.weights import weigh_all

_OVERHEAD = 200
"""Bytes that keeping an entry takes, besides its key and value."""


class Entry(NamedTuple):
    rank: tuple[int, int, int]
    """Its side, lane and partition, by which a session's values are ordered."""
    key: Any
    timed: tuple[Any, Any]
    weight: int


class OpenSessions:
    def __init__(self, windows: Windows, sides: int) -> None:
        self.weight = 0
        self._windows, self._sides = windows, sides
        self._entries: dict[bytes, list[Entry]] = {}
        self._due: dict[bytes, int] = {}
        """For each key, a time before which none of its sessions ends."""
        self._heap: list[tuple[int, bytes]] = []
        """Has every item of `_due`, and some that are out of date."""

    def __len__(self) -> int:
        groups = self._entries.values()
        return sum(len(self._windows.sessions(x.timed[0] for x in group)) for group in groups)

    def __iter__(self) -> Iterator[Entry]:
        return (entry for group in self._entries.values() for entry in group)

    def add(self, rank: tuple[int, int, int], keys: Sequence[Any], timed: Sequence[Any]) -> None:
        weight = _OVERHEAD + (weigh_all(keys) + weigh_all(timed)) // (len(keys) or 1)
        self.weight += weight * len(keys)
        for key, item in zip(keys, timed, strict=True):
            self._entries.setdefault(name := encode(key), []).append(Entry(rank, key, item, weight))
            self._expect(name, microseconds(item[0]) + self._windows.size)

    def take_closed(self, watermark: float) -> list[Any]:
        """A `(key, group)` record for each session that has ended, in order of their ends."""
        closed = []
        while self._heap and self._heap[0][0] <= watermark:
            due, name = heappop(self._heap)
            if self._due.get(name) == due:
                del self._due[name]
                closed += self._split(name, watermark)
        return [record for _, _, record in sorted(closed, key=itemgetter(0, 1))]

    def _expect(self, name: bytes, due: int) -> None:
        if due < self._due.get(name, math.inf):
            self._due[name] = due
            heappush(self._heap, (due, name))

    def _split(self, name: bytes, watermark: float) -> Iterator[tuple[int, bytes, Any]]:
        """Takes out one key's sessions that have ended."""
        entries = self._entries.pop(name)
        times = [comparable_time(entry.timed[0]) for entry in entries]
        order = sorted(range(len(entries)), key=times.__getitem__)
        cuts, ends = [0], []
        for _, end in self._windows.sessions(times):
            # Rounded up, so that no time in the watermark's own microsecond could still join.
            due = -microseconds(-end) if isinstance(end, float) else microseconds(end)
            if due > watermark:
                self._entries[name] = [entries[at] for at in sorted(order[cuts[-1] :])]
                self._expect(name, due)
                break
            cuts.append(bisect_left(order, end, cuts[-1], key=times.__getitem__))
            ends.append(due)
        for due, (start, stop) in zip(ends, pairwise(cuts), strict=True):
            session = sorted((entries[at] for at in sorted(order[start:stop])), key=itemgetter(0))
            self.weight -= sum(entry.weight for entry in session)
            sides = [[x.timed for x in session if x.rank[0] == n] for n in range(self._sides)]
            yield due, name, (session[0].key, tuple(sides) if sides[1:] else sides[0])
