"""Pairs as two lists: their order, their groups, and how much memory they take.

Where only keys matter, the list of values is empty.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Any, TypeAlias

from exprser.library.shapes import Shape

from .keys import StandIn, always_native, are_native, encode

Columns: TypeAlias = tuple[list[Any], list[Any]]

_SAMPLES = 4


def comparable(shape: Shape, *keys: list[Any]) -> Sequence[list[Any]]:
    """These lists of keys or, unless all are native, lists of stand-ins for them."""
    if always_native(shape) or all(map(are_native, keys)):
        return keys
    return [list(map(StandIn, some)) for some in keys]


def spelled(keys: list[Any]) -> list[Any]:
    """Undoes `comparable`."""
    return list(map(attrgetter("key"), keys)) if _stand_in(keys) else keys


def in_order(
    keys: list[Any], values: list[Any], descending: bool = False, limit: int | None = None
) -> Columns:
    """Sorts pairs by their `comparable` keys. Ties keep their order."""
    try:
        if not values and not _stand_in(keys):
            return sorted(keys, reverse=descending)[:limit], []
        ranks = list(map(attrgetter("encoded"), keys)) if _stand_in(keys) else keys
        order = _order(ranks, descending, limit)
    except TypeError:  # Python does not order these types; their bytes do.
        order = _order(list(map(encode, keys)), descending, limit)
    if len(order) < 2:
        return [keys[at] for at in order], [values[at] for at in order if values]
    pick = itemgetter(*order)
    return [*pick(keys)], [*pick(values)] if values else []


def values_in_order(keys: list[Any], values: list[Any], descending: bool) -> list[Any]:
    """The second half of `in_order`, in half the time."""
    if not _stand_in(keys):
        with suppress(TypeError):
            return sorted(values, key=partial(next, iter(keys)), reverse=descending)
    return in_order(keys, values, descending)[1]


def emptied(table: dict[Any, Any], with_values: bool = True, ordered: bool = True) -> Columns:
    """Takes out the entries of a table of `comparable` keys, in key order if `ordered`."""
    keys = in_order(list(table), [])[0] if ordered else list(table)
    values = list(map(table.get, keys) if ordered else table.values()) if with_values else []
    table.clear()
    return spelled(keys), values


def grouped(
    keys: list[Any], values: list[Any], groups: defaultdict[Any, list[Any]] | None = None
) -> dict[Any, list[Any]]:
    """The values of each `comparable` key, added to those in `groups`."""
    groups = defaultdict(list) if groups is None else groups
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups


def weigh(value: Any, depth: int = 5) -> int:
    """About how many bytes a value takes, judged from a few of its parts.

    Unlike `sys.getsizeof`, it depends on the value alone, so it may decide where runs are cut.
    """
    if isinstance(value, str | bytes):
        return 48 + len(value)
    if isinstance(value, int):
        return 32 + value.bit_length() // 8
    if isinstance(value, set | frozenset):
        return 200 + 100 * len(value)  # A sample would depend on the hash seed.
    if not isinstance(value, tuple | list | dict) or not value or not depth:
        return 32
    sample: Sequence[Any]
    if isinstance(value, dict):
        items = list(islice(value.items(), 4 * _SAMPLES))
        return 64 + len(value) * sum(16 + weigh(x, depth - 1) for x in chain(*items)) // len(items)
    short = len(value) <= 2 * _SAMPLES and isinstance(value, tuple)
    sample = value if short else value[:: -(-len(value) // _SAMPLES)]
    return 48 + len(value) * sum(8 + weigh(item, depth - 1) for item in sample) // len(sample)


def _stand_in(keys: list[Any]) -> bool:
    return bool(keys) and type(keys[0]) is StandIn


def _order(ranks: list[Any], descending: bool, limit: int | None) -> list[int]:
    positions = range(len(ranks))
    if descending and limit is not None and limit < len(ranks) // 8:
        from heapq import nlargest

        return nlargest(limit, positions, ranks.__getitem__)
    return sorted(positions, key=ranks.__getitem__, reverse=descending)[:limit]
