"""The reduce side: what each kind of shuffle makes of its windows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import filterfalse, islice, repeat
from typing import TYPE_CHECKING, Any

from exprser.errors import ExprserError, Span

from ..execute.summary import JoinCounts, Tally
from ..failures import Failure, Refused, ValuesOf, brief
from ..formats.batch import Batch
from ..plan.stages import Plan, Shuffle
from .buffers import FoldLoop
from .keys import always_native, are_native
from .merge import Hot, Window
from .pairs import Columns, comparable, emptied, grouped, in_order, spelled, values_in_order
from .scratch import dump, load

if TYPE_CHECKING:
    from ..execute.summary import Tally

_BATCH = 2048
_NO_PARTNER = (None,)


def batches(
    plan: Plan, number: int, fold: FoldLoop | None, windows: Iterable[Window], tally: Tally
) -> Iterator[Batch]:
    """The records of shuffle `number`, for the stage that reads it."""
    shuffle = plan.shuffles[number]
    place = f"a record from {plan.label(shuffle.step)}"

    def batch(records: list[Any]) -> Batch:
        def locate(at: int) -> Span:
            record = ValuesOf(records[at][0]) if plan.hides_values(shuffle) else records[at]
            return Span(place, text=brief(record))

        return Batch(records, locate)

    wanted, empty = shuffle.limit, True
    for records in _records(plan, number, fold, windows, tally):
        unread, empty = iter(records), False
        while some := list(islice(unread, _BATCH if wanted is None else min(wanted, _BATCH))):
            yield batch(some)
            wanted = wanted and wanted - len(some)
        if wanted == 0:
            return
    if empty and shuffle.empty is None:
        raise ExprserError(
            "empty-reduce",
            f"{plan.label(shuffle.step)} got no records, so it has no result",
            "use aggregate, which starts from a zero value",
        )
    if empty and shuffle.empty:
        yield batch(list(load(dump(shuffle.empty))))


def combined(
    plan: Plan, number: int, fold: FoldLoop | None, windows: Iterable[Window]
) -> Iterator[Columns]:
    """The pairs of a shuffle with one side, in key order, folded or made distinct if it does so.

    They may be sent through the shuffle again, so this is also a combiner.
    """
    shuffle = plan.shuffles[number]
    if not fold and shuffle.kind != "distinct":
        yield from ordered(shuffle, windows)
        return
    for window in windows:
        table: dict[Any, Any] = {}
        for keys, values in _parts(shuffle, window):
            try:
                fold(table, keys, values) if fold else table.update(dict.fromkeys(keys))
            except Refused as refused:
                failure = Failure(shuffle.step, refused.value, refused.cause)
                hint = "this joined two partial results, so no one record can be skipped"
                raise failure.error(plan.label(shuffle.step), None, hint) from refused.cause
        yield emptied(table, bool(fold))


def ordered(shuffle: Shuffle, windows: Iterable[Window], side: int = 0) -> Iterator[Columns]:
    """Every pair of one side, in key order."""
    for window in windows:
        if isinstance(window, Hot):
            yield from window.sides[side].parts()
        else:
            keys, values = window[side]
            [keys] = comparable(shuffle.key, keys)
            keys, values = in_order(keys, values, shuffle.descending)
            yield spelled(keys), values


def _records(
    plan: Plan, number: int, fold: FoldLoop | None, windows: Iterable[Window], tally: Tally
) -> Iterator[Iterable[Any]]:
    shuffle = plan.shuffles[number]
    if shuffle.kind == "group":
        yield from (_groups(shuffle, window) for window in windows)
    elif shuffle.kind == "join":
        for window in windows:
            join = _join_hot(shuffle, window) if isinstance(window, Hot) else _join(shuffle, window)
            for field, count in zip(JoinCounts._fields[1:], join[1], strict=True):
                tally.counts[f"join {number} {field}"] += count
            yield join[0]
    else:
        for window in windows:
            if not isinstance(window, Hot) and _only_sorts(plan, shuffle, window[0][0]):
                yield _sorted(shuffle, *window[0])
                continue
            for keys, values in combined(plan, number, fold, [window]):
                yield _given(shuffle, keys, values)


def _given(shuffle: Shuffle, keys: list[Any], values: list[Any]) -> Iterable[Any]:
    return {"keys": keys, "values": values}.get(shuffle.gives, zip(keys, values, strict=True))


def _only_sorts(plan: Plan, shuffle: Shuffle, keys: list[Any]) -> bool:
    """Whether a window's pairs need nothing else, as accumulators do if no key has two."""
    if shuffle.fold and plan.combined and (always_native(shuffle.key) or are_native(keys)):
        return len(set(keys)) == len(keys)
    return shuffle.kind == "sort"


def _sorted(shuffle: Shuffle, keys: list[Any], values: list[Any]) -> list[Any]:
    """The records of a window, which it empties: see `write_blocks`."""
    [ranks] = comparable(shuffle.key, keys)
    records = values_in_order(ranks, list(_given(shuffle, keys, values)), shuffle.descending)
    keys.clear()
    values.clear()
    return records


def _parts(shuffle: Shuffle, window: Window) -> Iterator[Columns]:
    """A window's pairs, with keys that a dict can take."""
    if isinstance(window, Hot):
        [key] = comparable(shuffle.key, [window.key])
        for keys, values in window.sides[0].parts():
            yield key * len(keys), values
    else:
        keys, values = window[0]
        yield comparable(shuffle.key, keys)[0], values


def _groups(shuffle: Shuffle, window: Window) -> Iterable[Any]:
    if isinstance(window, Hot):
        sides = window.sides if shuffle.lazy else [list(side) for side in window.sides]
        return [(window.key, sides[0] if len(sides) == 1 else tuple(sides))]
    columns = comparable(shuffle.key, *(keys for keys, _ in window))
    tables = [grouped(keys, values) for keys, (_, values) in zip(columns, window, strict=True)]
    if len(tables) == 1:
        return zip(*emptied(tables[0]), strict=True)
    keys, _ = in_order(list({key: None for table in tables for key in table}), [])
    lists = [[table.get(key) or [] for key in keys] for table in tables]
    return zip(spelled(keys), zip(*lists, strict=True), strict=True)


def _join(shuffle: Shuffle, window: list[Columns]) -> tuple[Iterable[Any], tuple[int, ...]]:
    matches, lone_left, lone_right = shuffle.keeps
    (keys, values), (right_keys, right_values) = window
    keys, right_keys = comparable(shuffle.key, keys, right_keys)
    partners = grouped(right_keys, right_values)
    spellings: dict[Any, Any] = {}
    keys = list(map(spellings.setdefault, keys, keys))
    matched = sum(map(partners.__contains__, keys))
    lonely = list(filterfalse(spellings.__contains__, partners))
    unmatched = sum(map(len, map(partners.__getitem__, lonely)))
    counts = matched, len(keys) - matched, len(right_keys) - unmatched, unmatched
    if lone_right:
        keys, values = keys + lonely, values + [None] * len(lonely)
    keys, values = in_order(keys, values)
    found = map(partners.get, keys, repeat(_NO_PARTNER if lone_left and matches else ()))
    rows = zip(spelled(keys), values, found, strict=True)
    if matches:
        return ((key, (left, right)) for key, left, rights in rows for right in rights), counts
    return ((key, left) for key, left, rights in rows if not rights), counts


def _join_hot(shuffle: Shuffle, hot: Hot) -> tuple[Iterable[Any], tuple[int, ...]]:
    matches, lone_left, lone_right = shuffle.keeps
    key, (left, right) = hot.key, hot.sides
    counts = (len(left), 0, len(right), 0) if left and right else (0, len(left), 0, len(right))
    if not matches:
        return zip(repeat(key), () if right else left), counts
    lefts: Iterable[Any] = left or (_NO_PARTNER if lone_right else ())
    rights: Iterable[Any] = right or (_NO_PARTNER if lone_left else ())
    if 0 < len(right) <= _BATCH:
        rights = list(right)  # It is read again for each value on the left.
    return ((key, (a, b)) for a in lefts for b in rights), counts
