"""A run is pairs in key order, stored as blocks. A share is the range of keys that one task reads.

A run's index holds only numbers and the first bytes of keys, so the process that plans tasks never
decodes a record. A key's *rank* is its canonical bytes, inverted if the shuffle is descending.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

from ..formats.batch import ColumnRecords
from ..plan.stages import Shuffle
from .keys import encode, encode_descending
from .pairs import KeysValues
from .scratch import Scratch

FAN_IN = 256
"""A merge holds a block from each run. This many blocks of lists weigh as much as one buffer."""
FEW_RUNS = 64
"""This many runs are merged in one pass, however heavy their blocks."""
COLUMN_SCALE = 8
"""Blocks and windows of columns are this much heavier, since each Arrow call has a fixed cost."""
_LIGHTEST_BLOCK = 2048
_INDEXED_BYTES = 256


class Block(NamedTuple):
    first: bytes
    """The start of the first key's rank. No key in the block ranks lower."""
    offset: int
    size: int
    weight: int
    pairs: int


class Run(NamedTuple):
    lane: int
    side: int
    blocks: Sequence[Block]


Sample: TypeAlias = tuple[bytes, int]
"""The start of a key's rank, and how many bytes of a shuffle's pairs the key stands for."""


class Share(NamedTuple):
    """The pairs of `runs` whose keys rank from `low` up to, but not including, `high`."""

    runs: Sequence[Run]
    low: bytes = b""
    high: bytes | None = None

    @property
    def weight(self) -> int:
        return sum(block.weight for run in self.runs for block in run.blocks)


def rank_of(shuffle: Shuffle) -> Callable[[Any], bytes]:
    """The function that gives a key's rank in this shuffle."""
    return encode_descending if shuffle.descending else encode


def index_rank(shuffle: Shuffle, key: Any) -> bytes:
    """As much of a key's rank as an index keeps."""
    return rank_of(shuffle)(key)[:_INDEXED_BYTES]


def write_blocks(
    scratch: Scratch,
    number: int,
    shuffle: Shuffle,
    pairs: KeysValues,
    weight: int,
    buffer: int,
    fewest: int = 1,
) -> list[Block]:
    """Stores sorted pairs of the given total weight, in blocks for a merge of `buffer` bytes.

    A share starts where a block does, so `fewest` blocks let even a small run be shared out.
    """
    count, size = len(pairs[0]), max(buffer // FAN_IN, _LIGHTEST_BLOCK)
    if isinstance(pairs[0], ColumnRecords):
        size *= COLUMN_SCALE
    step, blocks = max(1, min(count * size // (weight + 1), -(-count // fewest))), []
    for start in range(0, count, step):
        keys, values = (half[start : start + step] for half in pairs)
        share = 1 + weight * len(keys) // count
        place = scratch.put(number, (keys, values), share)
        blocks.append(Block(index_rank(shuffle, keys[0]), *place, share, len(keys)))
    return blocks


def block_samples(runs: Sequence[Run]) -> list[Sample]:
    return [(block.first, block.weight) for run in runs for block in run.blocks]


def share_out(runs: Sequence[Run], samples: Sequence[Sample], count: int) -> list[Share]:
    """Up to `count` ranges of keys that cover `runs`, in order and of about equal weight."""
    if count <= 1:
        return [Share(runs)]
    samples = sorted(samples)
    total, done = sum(weight for _, weight in samples), 0
    bounds = [samples[0][0]]
    for rank, weight in samples:
        if done * count >= total * len(bounds) and rank > bounds[-1]:
            bounds.append(rank)
        done += weight
    shares = []
    for low, high in pairwise([b"", *bounds[1:], None]):
        parts = [run._replace(blocks=_between(run.blocks, low or b"", high)) for run in runs]
        shares.append(Share([run for run in parts if run.blocks], low or b"", high))
    return shares


def _between(blocks: Sequence[Block], low: bytes, high: bytes | None) -> Sequence[Block]:
    first = attrgetter("first")
    stop = None if high is None else bisect_left(blocks, high, key=first)
    return blocks[max(0, bisect_left(blocks, low, key=first) - 1) : stop]
