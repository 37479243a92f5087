"""A shuffle's pairs as lines, and back, thousands at a time with no Python call for each.

A line's data is `[lane, keys, values]`. A sort's line has a key for each value, and any other has
one key, or none if it is text that the line's first field spells. Keys or values that are all
tuples of one width are laid end to end, and the two widths then follow, with 0 for "as they are".
"""

from __future__ import annotations

from binascii import hexlify, unhexlify
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, count, groupby, islice, repeat
from operator import eq, itemgetter, mul, ne, not_, sub
from typing import Any

from exprser.errors import CaptureError, ExprserError

from ...execute.streaming.lines import PAIRS, SplitLines, decoded, encoded, foreign, ordinal
from ...plan.stages import Lane, Plan, Shuffle
from ...shuffle.keys import encode
from ...shuffle.pairs import KeyValueLists, comparable
from ...shuffle.runs import rank_of

COMBINED = ("fold", "distinct")
"""The kinds of shuffle whose pairs come one to a key. They need not come in order."""

_TEXT_OPENS, _TEXT_CLOSES = hexlify(encode("a")).split(b"61")
_PER_LINE = 512
_AT_ONCE = 1024
"""Pairs: few enough to stay cached through all the passes over them."""


def head_of(shuffle: int) -> bytes:
    """What all of a shuffle's lines start with."""
    return b"%b%04x" % (PAIRS, shuffle)


def pair_lines(plan: Plan, lane: Lane, columns: KeyValueLists, place: bytes) -> Iterator[bytes]:
    assert lane.shuffle is not None
    shuffle, (keys, values) = plan.shuffles[lane.shuffle], columns
    bounds, later = _bounds(shuffle, keys)
    for some in _stretches(bounds):
        starts, span = some[:-1], slice(some[0], some[-1])
        if shuffle.kind in COMBINED:
            leaders = keys[span]
        else:
            leaders = list(map(keys.__getitem__, map(later.get, starts, starts)))
        texts = None if shuffle.descending else _spellings(leaders)
        opens, closes = (_TEXT_OPENS, _TEXT_CLOSES) if texts else (b"", b"")
        parts = [head_of(lane.shuffle) + opens, b"", _middle(shuffle, closes, place, 0), b""]
        parts *= len(starts)
        parts[1::4] = texts or map(hexlify, map(rank_of(shuffle), leaders))
        for start in later.keys() & starts if later else ():
            middle = _middle(shuffle, closes, place, start - later[start])
            parts[4 * starts.index(start) + 2] = middle
        told = None
        if shuffle.kind == "sort":
            told = _shared_out(keys[span], some)
        elif not texts:
            told = _shared_out(leaders, range(len(some)))
        try:
            parts[3::4] = _data(lane.number, told, values[span], some)
        except CaptureError as error:
            message = f"{plan.label(lane.step)} cannot shuffle a record: {error.message}"
            raise ExprserError(error.code, message, error.hint) from None
        yield b"".join(parts)


def _bounds(shuffle: Shuffle, keys: list[Any]) -> tuple[Sequence[int], dict[int, int]]:
    """Where each line starts and the last ends, and by a key's later starts, its first."""
    if shuffle.kind in COMBINED:
        return range(len(keys) + 1), {}
    [keys] = comparable(shuffle.key, keys)
    bounds = [0, *compress(count(1), map(ne, keys, islice(keys, 1, None))), len(keys)]
    crowded = map(_PER_LINE.__lt__, map(sub, islice(bounds, 1, None), bounds))
    later = {
        start: bounds[at]
        for at in compress(count(), crowded)
        for start in range(bounds[at] + _PER_LINE, bounds[at + 1], _PER_LINE)
    }
    return sorted([*bounds, *later]) if later else bounds, later


def _stretches(bounds: Sequence[int]) -> Iterator[Sequence[int]]:
    at = 0
    while at < len(bounds) - 1:
        stop = bisect_left(bounds, bounds[at] + _AT_ONCE)
        yield bounds[at : stop + 1]
        at = stop


def _spellings(keys: list[Any]) -> list[bytes] | None:
    """Each key in hex, if all are text that its canonical bytes hold unescaped."""
    if {*map(type, keys)} != {str}:
        return None
    texts = "\0".join(keys).encode(errors="surrogatepass").split(b"\0")
    return list(map(hexlify, texts)) if len(texts) == len(keys) else None


def _middle(shuffle: Shuffle, closes: bytes, place: bytes, earlier: int) -> bytes:
    """What lies between a key and its data, when `earlier` of its values are on other lines."""
    if shuffle.kind == "sort":  # Hadoop orders only keys, and ties must keep their order.
        return b"%b%b%b\t\t" % (closes, place, ordinal(earlier))
    return b"%b\t%b%b\t" % (closes, place, b"" if shuffle.kind in COMBINED else ordinal(earlier))


def _shared_out(items: list[Any], bounds: Sequence[int]) -> tuple[Iterable[list[Any]], int]:
    """Each line's share of `items`, and the width of the tuples that were taken apart for it."""
    width, cuts = 0, list(map(sub, bounds, repeat(bounds[0])))
    if {*map(type, items)} == {tuple} and {*map(len, items)} == {len(items[0])} and items[0]:
        width, items = len(items[0]), list(chain.from_iterable(items))
        cuts = list(map(mul, cuts, repeat(width)))
    return map(items.__getitem__, map(slice, cuts, cuts[1:])), width


def _data(
    lane: int,
    keys: tuple[Iterable[list[Any]], int] | None,
    values: list[Any],
    bounds: Sequence[int],
) -> Iterable[bytes]:
    lines = len(bounds) - 1
    if not keys and not values:
        return encoded([[lane, [], []]]) * lines
    if not keys and len(values) == lines and {*map(type, values)} == {int}:
        numbers = set(values)  # Counts repeat, so each is encoded once.
        texts = dict(zip(numbers, encoded([[lane, [], [n]] for n in numbers]), strict=True))
        return map(texts.__getitem__, values)
    told, key_width = keys or (repeat([], lines), 0)
    shares, width = _shared_out(values, bounds)
    rows = zip(told, shares, strict=True)
    if key_width or width:
        return encoded([[lane, key, share, key_width, width] for key, share in rows])
    return encoded([[lane, key, share] for key, share in rows])


def read_columns(plan: Plan, shuffle: int, lines: SplitLines) -> dict[Lane, KeyValueLists]:
    """The pairs that some of a shuffle's lines hold, by lane."""
    lanes = {x.number: x for stage in plan.stages for x in stage.lanes if x.shuffle == shuffle}
    rows = decoded(lines.data)
    found: dict[Lane, KeyValueLists] = {}
    try:
        numbers = list(map(itemgetter(0), rows))
        for number in (present := set(numbers)):
            ranks, own = lines.keys, rows
            if len(present) > 1:
                chosen = list(map(eq, numbers, repeat(number)))
                ranks, own = list(compress(ranks, chosen)), list(compress(rows, chosen))
            found[lanes[number]] = _columns(plan.shuffles[shuffle], ranks, own)
    except (ValueError, TypeError, LookupError):
        raise foreign() from None
    return found


def _columns(shuffle: Shuffle, ranks: list[bytes], rows: list[Any]) -> KeyValueLists:
    told, shares = list(map(itemgetter(1), rows)), list(map(itemgetter(2), rows))
    key_widths = widths = [0] * len(rows)
    if {*map(len, rows)} != {3}:
        key_widths, widths = ([row[at] if len(row) > 3 else 0 for row in rows] for at in (3, 4))
    keys, values = _gathered(told, key_widths), _gathered(shares, widths)
    if not keys:
        keys = _texts(ranks)
    elif not all(told):
        given, spelled = iter(keys), iter(_texts(list(compress(ranks, map(not_, told)))))
        keys = [next(given if key else spelled) for key in told]
    if len(keys) < len(values):
        sizes = list(map(len, shares))
        if any(widths):
            sizes = [size // (width or 1) for size, width in zip(sizes, widths, strict=True)]
        keys = list(chain.from_iterable(map(repeat, keys, sizes)))
    if len(values) != (0 if shuffle.kind == "distinct" else len(keys)):
        raise ValueError("keys and values do not pair up")
    return keys, values


def _gathered(shares: list[list[Any]], widths: list[int]) -> list[Any]:
    """Undoes `_shared_out`. Lines from different maps may have different widths."""
    if widths.count(widths[0]) < len(widths):
        items: list[Any] = []
        for width, alike in groupby(zip(shares, widths, strict=True), itemgetter(1)):
            items += _gathered([share for share, _ in alike], [width])
        return items
    items = list(chain.from_iterable(shares))
    if not 0 <= widths[0] <= len(items):
        raise ValueError("not a width")
    return list(zip(*[iter(items)] * widths[0], strict=True)) if widths[0] else items


def _texts(ranks: list[bytes]) -> list[str]:
    """The keys that these first fields spell."""
    opening = ranks[0][: len(head_of(0))] + _TEXT_OPENS
    text = unhexlify(b"".join(ranks).replace(opening, b"")).decode(errors="surrogatepass")
    *keys, rest = text.split(unhexlify(_TEXT_CLOSES).decode())
    if rest or len(keys) != len(ranks):
        raise ValueError("not text")
    return keys
