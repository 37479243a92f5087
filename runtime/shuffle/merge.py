"""Turns sorted pairs into windows: as many whole groups as fit in memory, in key order.

A window has columns for each side of the shuffle. Within one, keys may be in any order, but equal
keys are in input order. A key with too many values for a window comes alone, as `Hot`, and its
values stay in the scratch space.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import chain
from operator import ge, le
from typing import Any, NamedTuple, TypeAlias

from ..plan.stages import Shuffle
from ..sandbox.deadline import tick
from .keys import always_native
from .pairs import Columns, weigh
from .runs import Run, Share, rank_of
from .scratch import Scratch


class Spilled:
    """One side's values for a hot key. Like a list, it has a length and can be read again."""

    def __init__(self) -> None:
        self._parts: list[Callable[[], Columns]] = []
        self._length = 0

    def add(self, read: Callable[[], Columns], length: int) -> None:
        if length:
            self._parts.append(read)
            self._length += length

    def parts(self) -> Iterator[Columns]:
        for read in self._parts:
            tick()
            yield read()

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(values for _, values in self.parts())

    def __getitem__(self, position: int) -> Any:
        skip = position + self._length if position < 0 else position
        for _, values in self.parts() if 0 <= skip < self._length else ():
            if skip < len(values):
                return values[skip]
            skip -= len(values)
        raise IndexError("list index out of range")

    def __elements__(self) -> int:
        """Its size for a call's budget, judged from its first block."""
        values = next(self.parts())[1]
        return self._length * (1 + weigh(values) // len(values) // 8)

    def __repr__(self) -> str:
        return f"[{self._length:,} values]"


class Hot(NamedTuple):
    sides: list[Spilled]

    @property
    def key(self) -> Any:
        return next(keys[0] for side in self.sides for keys, _ in side.parts())


Window: TypeAlias = list[Columns] | Hot


class _Cursor:
    """The pairs of one run that have been read and not yet taken."""

    def __init__(
        self,
        run: Run,
        low: bytes,
        get: Callable[[int, int], Columns],
        rank: Callable[[Any], bytes],
    ) -> None:
        self.side = run.side
        self.unread = deque(run.blocks)
        self.bound = self.unread[0].first
        """No unread key ranks lower."""
        self.last: list[Any] = []
        """Holds the key that `bound` is the rank of, once a block has been read."""
        self._low, self._get, self._rank = low, get, rank
        self._keys: list[Any] = []
        self._values: list[Any] = []

    def read(self) -> int:
        """Reads one more block, and gives its weight."""
        block = self.unread.popleft()
        keys, values = self._get(block.offset, block.size)
        self.bound, self.last = self._rank(keys[-1]), keys[-1:]
        start = bisect_left(keys, self._low, key=self._rank) if block.first < self._low else 0
        self._keys += keys[start:]
        self._values += values[start:]
        return block.weight

    def take(self, reached: Callable[[Any], bool] | None) -> Columns:
        """The pairs before the first whose key is `reached`."""
        stop = bisect_left(self._keys, True, key=reached) if reached else len(self._keys)
        taken = self._keys[:stop], self._values[:stop]
        del self._keys[:stop], self._values[:stop]
        return taken

    def take_hot(self, rank: bytes, into: Spilled) -> None:
        """Takes the lowest key's pairs. Blocks that hold nothing else are not kept in memory."""

        def is_past(key: Any) -> bool:
            return self._rank(key) > rank

        _hold(into, self.take(is_past))
        while self.unread and self.bound <= rank:
            tick()
            block = self.unread[0]
            later = partial(self._get, block.offset, block.size)
            if len(self.unread) > 1 and block.first == self.unread[1].first == rank:
                into.add(later, self.unread.popleft().pairs)
                continue
            self.read()
            taken = self.take(is_past)
            if self._keys or block.first < self._low:
                _hold(into, taken)
            else:
                into.add(later, block.pairs)


def merged(
    scratch: Scratch, number: int, shuffle: Shuffle, share: Share, size: int
) -> Iterator[Window]:
    """The windows of a share of shuffle `number`, each weighing about `size`."""
    get, rank = partial(scratch.get, number), rank_of(shuffle)
    cursors = [_Cursor(run, share.low, get, rank) for run in share.runs]
    heap = [(cursor.bound, at) for at, cursor in enumerate(cursors)]
    heapify(heap)
    frontier = None
    while cursors:
        tick()
        weight = 0
        while heap and weight < size:
            at = heappop(heap)[1]
            weight += cursors[at].read()
            if cursors[at].unread:
                heappush(heap, (cursors[at].bound, at))
        if heap and heap[0][0] == frontier:  # A whole window was read, and one key filled it.
            hot = Hot([Spilled() for _ in shuffle.values])
            for cursor in cursors:
                cursor.take_hot(heap[0][0], hot.sides[cursor.side])
            heap = sorted((c.bound, at) for at, c in enumerate(cursors) if c.unread)
            if any(hot.sides):
                yield hot
            continue
        frontier = heap[0][0] if heap else share.high
        reached = _reaching(shuffle, frontier, cursors[heap[0][1]].last if heap else [])
        window = _empty(shuffle)
        for cursor in cursors:
            (keys, values), taken = window[cursor.side], cursor.take(reached)
            keys += taken[0]
            values += taken[1]
        if any(keys for keys, _ in window):
            yield window
        if not heap:
            return


def streamed(
    scratch: Scratch,
    number: int,
    shuffle: Shuffle,
    entries: Iterable[tuple[bytes, int, Any, Any, int]],
    size: int,
    *,
    eager: bool = False,
) -> Iterator[Window]:
    """The windows of pairs that something else has sorted, such as Hadoop.

    Each entry is `(rank, side, key, value, weight)`, and equal ranks are adjacent. With `eager`,
    each group is given as soon as the next one starts.
    """
    window, weight, previous = _empty(shuffle), 0, None
    hot: Hot | None = None
    starts = [0] * len(window)
    for rank, side, key, value, heft in entries:
        if rank != previous:
            if weight and (hot or eager or weight >= size):
                yield _cooled(hot, window)
                window, weight, hot = _empty(shuffle), 0, None
            previous = rank
            starts = [len(keys) for keys, _ in window]
        elif weight >= 2 * size:
            if hot is None:
                hot = Hot([Spilled() for _ in window])
                if any(starts):
                    yield [(k[:n], v[:n]) for (k, v), n in zip(window, starts, strict=True)]
            for (keys, values), start, into in zip(window, starts, hot.sides, strict=True):
                place = scratch.put(number, (keys[start:], values[start:]), weight)
                into.add(partial(scratch.get, number, *place), len(keys) - start)
            window, weight, starts = _empty(shuffle), 0, [0] * len(window)
        keys, values = window[side]
        keys.append(key)
        values.append(value)
        weight += heft or 1
    if weight:
        yield _cooled(hot, window)


def _reaching(
    shuffle: Shuffle, bound: bytes | None, spelling: list[Any]
) -> Callable[[Any], bool] | None:
    """Tests whether a key ranks at `bound` or after. `spelling` may hold a key of that rank."""
    if spelling and always_native(shuffle.key) and spelling[0] is not None:
        return partial(ge if shuffle.descending else le, spelling[0])
    rank = rank_of(shuffle)
    return None if bound is None else lambda key: rank(key) >= bound


def _empty(shuffle: Shuffle) -> list[Columns]:
    return [([], []) for _ in shuffle.values]


def _hold(into: Spilled, columns: Columns) -> None:
    into.add(lambda: columns, len(columns[0]))


def _cooled(hot: Hot | None, rest: list[Columns]) -> Window:
    if hot is None:
        return rest
    for into, columns in zip(hot.sides, rest, strict=True):
        _hold(into, columns)
    return hot
