"""A run is pairs in key order, stored as blocks. Its index is enough to share out a shuffle.

The index holds only numbers and the first bytes of keys, so the process that plans tasks never
decodes a record. Blocks are about equally heavy, which makes their first keys a fair sample.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from ..plan.stages import Shuffle
from . import keys
from .pairs import Columns
from .scratch import Scratch

FAN_IN = 256
"""A block from each of so many runs weighs as much as one buffer."""
_LIGHTEST_BLOCK = 2048
_INDEXED_BYTES = 256


class Block(NamedTuple):
    first: bytes
    """The start of its first key's rank: no key in it ranks lower."""
    offset: int
    size: int
    weight: int
    pairs: int


class Run(NamedTuple):
    lane: int
    side: int
    blocks: Sequence[Block]


class Share(NamedTuple):
    """The pairs of `runs` whose keys rank from `low` up to, but not including, `high`."""

    runs: Sequence[Run]
    low: bytes = b""
    high: bytes | None = None

    @property
    def weight(self) -> int:
        return sum(block.weight for run in self.runs for block in run.blocks)


def rank_of(shuffle: Shuffle) -> Callable[[Any], bytes]:
    """The function whose bytes sort a shuffle's keys into the order that it gives them in."""
    return keys.encode_descending if shuffle.descending else keys.encode


def write_blocks(
    scratch: Scratch, number: int, shuffle: Shuffle, columns: Columns, weight: int, buffer: int
) -> list[Block]:
    """Stores sorted pairs of the given total weight, in blocks that suit buffers of `buffer`.

    It empties the lists as it goes. A value that only its block holds is written twice as fast,
    and is freed while it is still in the cache.
    """
    count, rank = len(columns[0]), rank_of(shuffle)
    step = max(1, count * max(buffer // FAN_IN, _LIGHTEST_BLOCK) // (weight + 1))
    for column in columns:
        column.reverse()
    blocks = []
    while columns[0]:
        part = columns[0][: -step - 1 : -1], columns[1][: -step - 1 : -1]
        del columns[0][-step:], columns[1][-step:]
        share = 1 + weight * len(part[0]) // count
        first = rank(part[0][0])[:_INDEXED_BYTES]
        blocks.append(Block(first, *scratch.put(number, part, share), share, len(part[0])))
    return blocks


def share_out(runs: Sequence[Run], count: int) -> list[Share]:
    """Up to `count` ranges of keys, in order and of about equal weight, that cover `runs`."""
    if count <= 1:
        return [Share(runs)]
    blocks = sorted(block for run in runs for block in run.blocks)
    total, done = sum(block.weight for block in blocks), 0
    bounds = [blocks[0].first]
    for block in blocks:
        if done * count >= total * len(bounds) and block.first > bounds[-1]:
            bounds.append(block.first)
        done += block.weight
    shares = []
    for low, high in pairwise([b"", *bounds[1:], None]):
        parts = [run._replace(blocks=_between(run.blocks, low or b"", high)) for run in runs]
        shares.append(Share([run for run in parts if run.blocks], low or b"", high))
    return shares


def _between(blocks: Sequence[Block], low: bytes, high: bytes | None) -> Sequence[Block]:
    first = attrgetter("first")
    stop = None if high is None else bisect_left(blocks, high, key=first)
    return blocks[max(0, bisect_left(blocks, low, key=first) - 1) : stop]
