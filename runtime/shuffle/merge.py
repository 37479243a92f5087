"""Turns sorted pairs into windows: as many whole groups as fit in memory, in key order.

A window has pairs for each side of the shuffle. Within a window, keys may be in any order, but
equal keys are in input order. A key with too many values for a window comes alone, as `Hot`, and
its values stay in the scratch space.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from heapq import heapify, heappop, heappush
from itertools import chain
from operator import ge, le
from typing import Any, NamedTuple, TypeAlias

from ..formats.batch import ColumnRecords, as_list
from ..plan.stages import Shuffle
from ..sandbox.deadline import tick
from .keys import always_native
from .pairs import KeysValues, KeyValueLists, concatenated
from .runs import COLUMN_SCALE, Run, Share, rank_of
from .scratch import Scratch
from .weights import weigh


class Spilled:
    """One side's values for a hot key. Like a list, it has a length and can be read again."""

    def __init__(self) -> None:
        self._reads: list[Callable[[], KeysValues]] = []
        self._ends = [0]
        """How many values come before each part, and then how many there are in all."""
        self._indexed: dict[int, Any] = {}
        """The values read by position. The planner allows only literal positions, so few are."""

    def add(self, read: Callable[[], KeysValues], length: int) -> None:
        if length:
            self._reads.append(read)
            self._ends.append(len(self) + length)

    def parts(self, first: int = 0) -> Iterator[KeysValues]:
        for read in self._reads[first:]:
            tick()
            yield read()

    @cached_property
    def _first_values(self) -> list[Any]:
        """Kept in memory, so that a loop that stops early reads nothing, however often it runs."""
        return as_list(next(self.parts(), ([], []))[1])

    def __len__(self) -> int:
        return self._ends[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain(self._first_values, chain.from_iterable(v for _, v in self.parts(1)))

    def __getitem__(self, position: int) -> Any:
        if position not in self._indexed:
            if not -len(self) <= position < len(self):
                raise IndexError("list index out of range")
            at = position % len(self)
            part = bisect_right(self._ends, at) - 1
            self._indexed[position] = next(self.parts(part))[1][at - self._ends[part]]
        return self._indexed[position]

    def __elements__(self) -> int:
        """The size for a call's budget, judged from the first value."""
        return len(self) * (2 + weigh(self[0]) // 8)

    def __repr__(self) -> str:
        return f"[{len(self):,} values]"


class Hot(NamedTuple):
    sides: list[Spilled]

    @property
    def key(self) -> Any:
        return next(keys[0] for side in self.sides for keys, _ in side.parts())


Window: TypeAlias = Sequence[KeysValues] | Hot


class _Cursor:
    """The pairs of one run that have been read and not yet taken."""

    def __init__(
        self,
        run: Run,
        low: bytes,
        get: Callable[[int, int], KeysValues],
        rank: Callable[[Any], bytes],
    ) -> None:
        self.side = run.side
        self.unread = deque(run.blocks)
        self.bound = self.unread[0].first
        """No unread key ranks lower."""
        self.last: list[Any] = []
        """Once a block has been read, holds its last key, whose rank is `bound`."""
        self._low, self._get, self._rank = low, get, rank
        self._held: deque[KeysValues] = deque()

    def read(self) -> int:
        """Reads one more block. Gives how much of a window the block fills."""
        block = self.unread.popleft()
        keys, values = self._get(block.offset, block.size)
        self.last = [keys[-1]]
        self.bound = self._rank(self.last[0])
        start = bisect_left(keys, self._low, key=self._rank) if block.first < self._low else 0
        if start < len(keys):
            self._held.append((keys[start:], values[start:]) if start else (keys, values))
        return 1 + block.weight // COLUMN_SCALE if isinstance(keys, ColumnRecords) else block.weight

    def take(self, reached: Callable[[Any], bool] | None) -> list[KeysValues]:
        """The pairs before the first whose key is `reached`, in pieces."""
        taken = []
        while self._held and not (reached and reached(self._held[0][0][-1])):
            taken.append(self._held.popleft())
        if self._held and reached and not reached(self._held[0][0][0]):
            keys, values = self._held[0]
            stop = bisect_left(keys, True, key=reached)
            taken.append((keys[:stop], values[:stop]))
            self._held[0] = keys[stop:], values[stop:]
        return taken

    def take_hot(self, rank: bytes, into: Spilled) -> None:
        """Takes the lowest key's pairs. Blocks that hold no other key are not kept in memory."""

        def is_past(key: Any) -> bool:
            return self._rank(key) > rank

        _hold(into, *self.take(is_past))
        while self.unread and self.bound <= rank:
            tick()
            block = self.unread[0]
            later = partial(self._get, block.offset, block.size)
            if len(self.unread) > 1 and block.first == self.unread[1].first == rank:
                into.add(later, self.unread.popleft().pairs)
                continue
            self.read()
            taken = self.take(is_past)
            if self._held or block.first < self._low:
                _hold(into, *taken)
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
        sides: list[list[KeysValues]] = [[] for _ in shuffle.values]
        for cursor in cursors:
            sides[cursor.side] += cursor.take(reached)
        if any(sides):
            yield [concatenated(sides.pop(0)) for _ in shuffle.values]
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
                yield _finished(hot, window)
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
        yield _finished(hot, window)


def _reaching(
    shuffle: Shuffle, bound: bytes | None, spelling: list[Any]
) -> Callable[[Any], bool] | None:
    """Tests whether a key ranks at `bound` or after. `spelling` may hold a key of that rank."""
    if spelling and always_native(shuffle.key) and spelling[0] is not None:
        return partial(ge if shuffle.descending else le, spelling[0])
    rank = rank_of(shuffle)
    return None if bound is None else lambda key: rank(key) >= bound


def _empty(shuffle: Shuffle) -> list[KeyValueLists]:
    return [([], []) for _ in shuffle.values]


def _hold(into: Spilled, *pieces: KeysValues) -> None:
    for keys, values in pieces:
        into.add(partial(_paired, keys, values), len(keys))


def _paired(keys: Sequence[Any], values: Sequence[Any]) -> KeysValues:
    return keys, values


def _finished(hot: Hot | None, rest: list[KeyValueLists]) -> Window:
    """The window that ends with the pairs in `rest`."""
    if hot is None:
        return rest
    for into, columns in zip(hot.sides, rest, strict=True):
        _hold(into, columns)
    return hot
