"""The reduce side: the records that each kind of shuffle makes of its windows.

A window of columns with typed keys gives columns. Any other window is reduced as lists.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import filterfalse, islice, repeat
from typing import TYPE_CHECKING, Any, TypeAlias

from exprser.errors import ExprserError, Span

from ..failures import Refused
from ..formats.batch import Batch, ColumnRecords, as_list
from ..plan.redaction import Redactor
from ..plan.stages import Plan, Shuffle
from .merge import Hot, Window
from .pairs import (
    KeysValues,
    KeyValueLists,
    as_column,
    as_lists,
    comparable,
    concatenated,
    emptied,
    grouped,
    in_order,
    sorted_pairs,
    spelled,
)
from .scratch import dump, load
from .tables import FoldLoop

if TYPE_CHECKING:
    from ..execute.summary import Tally
    from .columnar.groups import Cogroup

_Joined: TypeAlias = tuple[Iterable[Iterable[Any]], tuple[int, ...]]
"""Stretches of a join's records, and its `JoinCounts`."""

_BATCH, _COLUMN_BATCH = 2048, 1 << 16
_NO_PARTNER = (None,)


def batches(
    plan: Plan, number: int, fold: FoldLoop | None, windows: Iterable[Window], tally: Tally
) -> Iterator[Batch]:
    """The records of shuffle `number`, for the stage that reads the shuffle."""
    shuffle = plan.shuffles[number]
    empty = True
    for batch in located(plan, number, _records(plan, number, fold, windows, tally)):
        empty = False
        yield batch
    if empty and shuffle.empty is None:
        raise ExprserError(
            "empty-reduce",
            f"{plan.label(shuffle.step)} got no records, so it has no result",
            "check its input and filters, or use aggregate, which starts from a zero value",
        )
    if empty and shuffle.empty:
        yield from located(plan, number, [load(dump(shuffle.empty))])


def located(plan: Plan, number: int, stretches: Iterable[Iterable[Any]]) -> Iterator[Batch]:
    """Stretches of a shuffle's records as batches, up to the shuffle's limit."""
    shuffle = plan.shuffles[number]
    place, wanted = Span(f"a record from {plan.label(shuffle.step)}"), shuffle.limit
    for records in stretches:
        for some in _in_batches(records, wanted):
            yield Batch(some, lambda _: place)
            wanted = wanted and wanted - len(some)
        if wanted == 0:
            return


def combined(
    plan: Plan, number: int, fold: FoldLoop | None, windows: Iterable[Window]
) -> Iterator[KeysValues]:
    """The pairs of a shuffle with one side, in key order, and one to a key if the shuffle combines.

    The pairs may be sent through the shuffle again, so this also serves as a combiner.
    """
    shuffle = plan.shuffles[number]
    if not shuffle.combines:
        yield from ordered(shuffle, windows)
        return
    for window in windows:
        if plan.combined and (pairs := _aggregated(shuffle, window)):
            yield pairs
            continue
        table: dict[Any, Any] = {}
        for keys, values in _parts(shuffle, window):
            try:
                fold(table, keys, values) if fold else table.update(dict.fromkeys(keys))
            except Refused as refused:
                failure = refused.failure(shuffle.step, plan.steps)
                hint = "this joined two partial results, so no one record can be skipped"
                error = Redactor(plan.steps).error(failure, plan.label(shuffle.step), None, hint)
                raise error from error.__cause__
        yield emptied(table, bool(fold))


def ordered(shuffle: Shuffle, windows: Iterable[Window], side: int = 0) -> Iterator[KeysValues]:
    """Every pair of one side, in key order."""
    for window in windows:
        if isinstance(window, Hot):
            yield from window.sides[side].parts()
        else:
            yield sorted_pairs(shuffle.key, window[side], shuffle.descending)


def _in_batches(records: Iterable[Any], limit: int | None) -> Iterator[Sequence[Any]]:
    if isinstance(records, ColumnRecords):
        kept = records[:limit]
        yield from (kept[at : at + _COLUMN_BATCH] for at in range(0, len(kept), _COLUMN_BATCH))
        return
    unread = islice(records, limit)
    while some := list(islice(unread, _BATCH)):
        yield some


def _records(
    plan: Plan, number: int, fold: FoldLoop | None, windows: Iterable[Window], tally: Tally
) -> Iterator[Iterable[Any]]:
    shuffle = plan.shuffles[number]
    for window in windows:
        if shuffle.kind == "group":
            yield from _groups(shuffle, window)
        elif shuffle.kind == "join":
            stretches, counts = _join(shuffle, window)
            tally.count_join(number, counts)
            yield from stretches
        else:
            yield from (_given(shuffle, *pairs) for pairs in combined(plan, number, fold, [window]))


def _given(shuffle: Shuffle, keys: Sequence[Any], values: Sequence[Any]) -> Iterable[Any]:
    """The pairs, or the half of them that the shuffle gives."""
    if shuffle.gives != "pairs":
        return keys if shuffle.gives == "keys" else values
    if not isinstance(keys, ColumnRecords):
        return zip(keys, values, strict=True)
    from ..columns import Struct

    return ColumnRecords(Struct(tuple, [as_column(keys), as_column(values)], len(keys)))


def _aggregated(shuffle: Shuffle, window: Window) -> KeysValues | None:
    """A window's accumulators joined by key in Arrow. None if the row loop must join them."""
    if isinstance(window, Hot) or not isinstance(window[0][0], ColumnRecords):
        return None
    from .columnar.folds import Aggregation

    keys, values = window[0]
    found = Aggregation(shuffle.fold).plus_accumulators(as_column(keys), as_column(values))
    return found and found.pairs()


def _parts(shuffle: Shuffle, window: Window) -> Iterator[KeyValueLists]:
    """A window's pairs, with keys that a dict can take."""
    if isinstance(window, Hot):
        [key] = comparable(shuffle.key, [window.key])
        for part, items in window.sides[0].parts():
            yield key * len(part), as_list(items)
    else:
        keys, values = as_lists(window[0])
        yield comparable(shuffle.key, keys)[0], values


def _cogroup(window: Sequence[KeysValues]) -> Cogroup | None:
    """The groups of a window that is mostly columns, if its keys are typed."""
    sizes = [len(keys) if isinstance(keys, ColumnRecords) else -len(keys) for keys, _ in window]
    if sum(sizes) <= 0:
        return None
    from .columnar.groups import cogroup

    return cogroup([as_column(keys) for keys, _ in window])


def _groups(shuffle: Shuffle, window: Window) -> Iterable[Iterable[Any]]:
    """Stretches of a window's groups."""
    if isinstance(window, Hot):
        sides = window.sides if shuffle.lazy else [list(side) for side in window.sides]
        return [[(window.key, sides[0] if len(sides) == 1 else tuple(sides))]]
    if groups := _cogroup(window):
        return map(ColumnRecords, groups.records([as_column(values) for _, values in window]))
    ranks = comparable(shuffle.key, *(as_list(keys) for keys, _ in window))
    tables = [grouped(keys, as_list(side[1])) for keys, side in zip(ranks, window, strict=True)]
    if len(tables) == 1:
        return [zip(*emptied(tables[0]), strict=True)]
    keys, _ = in_order(list({key: None for table in tables for key in table}), [])
    lists = [[table.get(key) or [] for key in keys] for table in tables]
    return [zip(spelled(keys), zip(*lists, strict=True), strict=True)]


def _join(shuffle: Shuffle, window: Window) -> _Joined:
    if isinstance(window, Hot):
        return _join_hot(shuffle, window)
    if groups := _cogroup(window):
        left, right = (as_column(values) for _, values in window)
        columns = groups.joined(shuffle.keeps, left, right)
        return map(ColumnRecords, columns), groups.counts()
    return _join_lists(shuffle, *map(as_lists, window))


def _join_lists(shuffle: Shuffle, left: KeyValueLists, right: KeyValueLists) -> _Joined:
    matches, lone_left, lone_right = shuffle.keeps
    (keys, values), (right_keys, right_values) = left, right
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
        return [((key, (a, b)) for key, a, rights in rows for b in rights)], counts
    return [((key, a) for key, a, rights in rows if not rights)], counts


def _join_hot(shuffle: Shuffle, hot: Hot) -> _Joined:
    key, (left, right) = hot.key, hot.sides
    counts = (len(left), 0, len(right), 0) if left and right else (0, len(left), 0, len(right))
    if left and len(right) <= _BATCH:  # The right side fits in a window with each part of the left.
        partners = concatenated(list(right.parts()))
        windows = ([(_repeated(key, keys), values), partners] for keys, values in left.parts())
        return (records for window in windows for records in _join(shuffle, window)[0]), counts
    matches, _, lone_right = shuffle.keeps
    lefts: Iterable[Any] = (left or (_NO_PARTNER if lone_right else ())) if matches else ()
    return [((key, (a, b)) for a in lefts for b in right)], counts


def _repeated(key: Any, keys: Sequence[Any]) -> Sequence[Any]:
    """`keys`, which all equal `key`, spelled as `key` is."""
    if not isinstance(keys, ColumnRecords):
        return [key] * len(keys)
    from ..columns import Constant

    return ColumnRecords(Constant(key, len(keys)))
