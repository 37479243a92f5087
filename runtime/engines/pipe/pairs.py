"""A shuffle's pairs as lines, and back.

A line's data is `[lane, keys, values]`. A sort's line has a key for each value, since keys that
rank alike may differ, and any other line has one key.

A line for each key is slow, and only Hadoop needs one, to share the keys among its reducers. So in
a shell's pipe a large run goes as a few long lines, in columns if it was in columns. They sort
after the lines of single keys, and the reduce merges them as the local engine does.
"""

from __future__ import annotations

from binascii import hexlify
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import compress, count, islice, pairwise
from operator import ne
from typing import Any
from zlib import crc32

from exprser.errors import CaptureError

from ...execute.events import Pairs
from ...execute.inline import cannot_shuffle
from ...execute.streaming.lines import PAIRS, SplitLines, decoded, encoded, foreign, ordinal
from ...plan.stages import Lane, Plan, Shuffle
from ...shuffle.pairs import KeysValues, KeyValueLists, comparable
from ...shuffle.runs import rank_of
from ...shuffle.scratch import packed, unpacked

COMBINED = ("fold", "distinct")
"""The kinds of shuffle whose pairs come one to a key. They need not come in order."""

RUN = b"x"
"""Follows the shuffle's number in the key of a piece of a run. No other key has this letter."""

_RUN_LINE_WEIGHT = 4 << 20
_PER_LINE = 512
_LINES_AT_ONCE = 256


def head_of(shuffle: int) -> bytes:
    """What all of a shuffle's lines start with."""
    return b"%b%04x" % (PAIRS, shuffle)


def pair_lines(plan: Plan, lane: Lane, columns: KeyValueLists, place: bytes) -> Iterator[bytes]:
    """Unless the shuffle's pairs are combined, they must come sorted by key."""
    assert lane.shuffle is not None
    shuffle, (keys, values), head = plan.shuffles[lane.shuffle], columns, head_of(lane.shuffle)
    rank, spans = rank_of(shuffle), _spans(shuffle, keys)
    # Hadoop orders only the first field, and a sort's ties must keep their order.
    form = b"%b%b%b%b\t\t%b" if shuffle.kind == "sort" else b"%b%b\t%b%b\t%b"
    while some := list(islice(spans, _LINES_AT_ONCE)):
        rows = [
            [
                lane.number,
                keys[start:stop] if shuffle.kind == "sort" else [keys[first]],
                values[start:stop],
            ]
            for first, start, stop in some
        ]
        yield b"".join(
            form % (head, hexlify(rank(keys[first])), place, ordinal(start - first), text)
            for (first, start, _), text in zip(some, _encoded(plan, lane, rows), strict=True)
        )


def run_lines(plan: Plan, run: Pairs, place: bytes) -> Iterator[bytes]:
    """Pairs that are sorted by key, as many to a line as make it a few megabytes at most."""
    lane, key = run.lane, b""
    assert lane.shuffle is not None
    step = max(1, len(run.keys) * _RUN_LINE_WEIGHT // (run.weight + 1))
    for start in range(0, len(run.keys), step):
        halves = [packed(half[start : start + step]) for half in (run.keys, run.values)]
        [data] = _encoded(plan, lane, [[lane.number, *halves]])
        # Two maps give the same places. The checksum keeps each one's lines together.
        key = key or b"%b%b%b%08x" % (head_of(lane.shuffle), RUN, place, crc32(data))
        yield b"%b%b\t\t%b" % (key, ordinal(start), data)


def _encoded(plan: Plan, lane: Lane, rows: list[Any]) -> list[bytes]:
    try:
        return encoded(rows)
    except CaptureError as error:
        raise cannot_shuffle(plan.label(lane.step), error) from None


def _spans(shuffle: Shuffle, keys: list[Any]) -> Iterator[tuple[int, int, int]]:
    """For each line: where its key's pairs begin, and where its own pairs start and stop."""
    bounds: Iterable[int] = range(len(keys) + 1)
    if shuffle.kind not in COMBINED:
        [keys] = comparable(shuffle.key, keys)
        bounds = [0, *compress(count(1), map(ne, keys, islice(keys, 1, None))), len(keys)]
    for first, stop in pairwise(bounds):
        for start in range(first, stop, _PER_LINE):
            yield first, start, min(start + _PER_LINE, stop)


def read_sorted(plan: Plan, shuffle: int, lines: SplitLines) -> Iterator[tuple[Lane, KeysValues]]:
    """The pairs that some of a shuffle's sorted lines hold, as pieces that are in key order."""
    single = bisect_left(lines.keys, head_of(shuffle) + RUN)
    yield from read_columns(plan, shuffle, lines.between(0, single)).items()
    lanes, has_values = _lanes(plan, shuffle), plan.shuffles[shuffle].kind != "distinct"
    for row in decoded(lines.data[single:]):
        try:
            number, keys, values = row
            lane, keys, values = lanes[number], unpacked(keys), unpacked(values)
        except (ValueError, TypeError, LookupError):
            raise foreign() from None
        if not keys or len(values) != (len(keys) if has_values else 0):
            raise foreign()
        yield lane, (keys, values)


def _lanes(plan: Plan, shuffle: int) -> dict[int, Lane]:
    return {x.number: x for stage in plan.stages for x in stage.lanes if x.shuffle == shuffle}


def read_columns(plan: Plan, shuffle: int, lines: SplitLines) -> dict[Lane, KeyValueLists]:
    """The pairs that some of a shuffle's lines of single keys hold, by lane."""
    lanes, has_values = _lanes(plan, shuffle), plan.shuffles[shuffle].kind != "distinct"
    found: dict[int, KeyValueLists] = {number: ([], []) for number in lanes}
    try:
        for number, its_keys, its_values in decoded(lines.data):
            keys, values = found[number]
            if bool(its_values) != has_values or len(its_keys) not in (1, len(its_values) or 1):
                raise foreign()
            keys += its_keys * len(its_values) if len(its_keys) < len(its_values) else its_keys
            values += its_values
    except (ValueError, TypeError, LookupError):
        raise foreign() from None
    return {lanes[number]: columns for number, columns in found.items() if columns[0]}
