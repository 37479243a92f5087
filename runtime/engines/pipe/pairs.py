"""A shuffle's pairs as lines, and back.

A line's data is `[lane, keys, values]`. A sort's line has a key for each value, since keys that
rank alike may differ, and any other line has one key.
"""

from __future__ import annotations

from binascii import hexlify
from collections.abc import Iterable, Iterator
from itertools import compress, count, islice, pairwise
from operator import ne
from typing import Any

from exprser.errors import CaptureError, ExprserError

from ...execute.streaming.lines import PAIRS, SplitLines, decoded, encoded, foreign, ordinal
from ...plan.stages import Lane, Plan, Shuffle
from ...shuffle.pairs import KeyValueLists, comparable
from ...shuffle.runs import rank_of

COMBINED = ("fold", "distinct")
"""The kinds of shuffle whose pairs come one to a key. They need not come in order."""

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
        try:
            data = encoded(rows)
        except CaptureError as error:
            message = f"{plan.label(lane.step)} cannot shuffle a record: {error.message}"
            raise ExprserError(error.code, message, error.hint) from None
        yield b"".join(
            form % (head, hexlify(rank(keys[first])), place, ordinal(start - first), text)
            for (first, start, _), text in zip(some, data, strict=True)
        )


def _spans(shuffle: Shuffle, keys: list[Any]) -> Iterator[tuple[int, int, int]]:
    """For each line: where its key's pairs begin, and where its own pairs start and stop."""
    bounds: Iterable[int] = range(len(keys) + 1)
    if shuffle.kind not in COMBINED:
        [keys] = comparable(shuffle.key, keys)
        bounds = [0, *compress(count(1), map(ne, keys, islice(keys, 1, None))), len(keys)]
    for first, stop in pairwise(bounds):
        for start in range(first, stop, _PER_LINE):
            yield first, start, min(start + _PER_LINE, stop)


def read_columns(plan: Plan, shuffle: int, lines: SplitLines) -> dict[Lane, KeyValueLists]:
    """The pairs that some of a shuffle's lines hold, by lane."""
    lanes = {x.number: x for stage in plan.stages for x in stage.lanes if x.shuffle == shuffle}
    has_values = plan.shuffles[shuffle].kind != "distinct"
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
