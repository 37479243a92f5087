"""The size of a value as a tree: what printing, comparing or hashing it would have to walk.

Shared substructure counts once per reference. Values are measured a level at a time, with the
loops in C, and measuring stops at a cap, so measuring never costs more than the budget allows.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from math import hypot, inf
from operator import attrgetter
from sys import getsizeof
from typing import Any, cast

MAX_LEVELS = 500
"""A value nested deeper counts as infinite, since hashing a tuple recurses in C unchecked."""

FIXED_SIZE: set[type] = {type(None), bool, float, complex}
"""The classes whose values are all small. Dates and times join when one is first measured."""
_MAX_LIGHT = 4096
_GLANCED = frozenset({list, tuple, set, frozenset})
_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_COLLECTIONS = (list, tuple, set, frozenset, deque, *_VIEWS)
_NESTING = (*_COLLECTIONS, dict)
SIZED = frozenset({str, bytes, *_NESTING})
"""The classes whose `len` is quick and equals the number of items that iteration gives."""


def weigh(value: Any) -> int:
    """How many elements `value` has at all depths, itself included; huge if past any budget."""
    slots, characters = measure(value, 1 << 25)
    return int(min(1 + slots + characters, 1 << 62))


def glance(value: Any, limit: int) -> int:
    """The weight of a small number, text or container: three to a slot and one to a character.

    The result is 0 for any other value, and past `limit`. This is for values that are too small
    to be worth `measure`, such as a pair, a window or a row.
    """
    cls = type(value)
    if cls not in _GLANCED:
        if cls is str:
            return len(value) + 1 if len(value) <= limit else 0
        if cls is not dict or 6 * len(value) >= limit:
            return 1 if cls in FIXED_SIZE or (cls is int and value.bit_length() <= 64) else 0
        value = [*value, *value.values()]
    weight = 1 + 3 * len(value)
    if weight > limit:
        return 0
    for item in value:
        cls = type(item)
        if cls is str:
            weight += len(item)
        elif cls is int:
            if item.bit_length() > 64:
                return 0
        elif cls not in FIXED_SIZE:
            # The cap also bounds how deep this recurses.
            inner = glance(item, min(limit - weight, 128))
            if not inner:
                return 0
            weight += inner
    return weight if weight <= limit else 0


def glance_once(value: Any, limit: int, light: dict[int, Any]) -> int:
    """As `glance`, for a value that cannot change. A light tuple is kept in `light`, by its id."""
    weight = glance(value, limit)
    if weight and type(value) is tuple and len(light) < _MAX_LIGHT:
        light[id(value)] = value
    return weight


def is_network(value: Any) -> bool:
    cls: Any = type(value)
    return _kind(cls) == "network"


def length(value: Any) -> float:
    """How many items iterating over `value` gives, where that can be known beforehand."""
    if type(value) is range:
        count = max(0, -((value.start - value.stop) // value.step))
        return float(
            min(count * (1 + max(abs(value.start), abs(value.stop)).bit_length() // 64), 1e30)
        )
    if is_network(value):
        # Each address is an object that Python code makes.
        return float(value.num_addresses) * 8
    return len(value) if hasattr(value, "__len__") else 0


def measure(
    value: Any, cap: float, walked: bool = False, levels: int = MAX_LEVELS
) -> tuple[float, float]:
    """The container slots and the characters in `value`. Past `cap` slots, it stops counting.

    A range or a network is small to print or compare, and counts in full only if `walked`.
    """
    if type(value) is str:
        return 0, len(value)
    slots: float = 0
    characters: float = 0
    if type(value) is int:
        return 0, value.bit_length() // 64 * 8
    if type(value) is tuple and len(value) <= 8:
        # Keys and pairs are measured often, and are too short to gain from loops in C.
        for item in value:
            if type(item) is str:
                characters += len(item)
            elif type(item) not in FIXED_SIZE and (type(item) is not int or item.bit_length() > 64):
                characters = 0
                break
        else:
            return len(value), characters
    level: list[Any] = [value]
    for left in range(levels, 0, -1):
        if len(level) >= 256 and isinstance(level[0], _NESTING) and _repeats(level):
            # A few objects, many times over: measure each of them once.
            objects = dict(zip(map(id, level), level, strict=True))
            for key, times in Counter(map(id, level)).items():
                inner = measure(objects[key], (cap - slots) / times, walked, left)
                slots, characters = slots + times * inner[0], characters + times * inner[1]
                if slots > cap:
                    return inf, characters
            return slots, characters
        below: list[Iterable[Any]] = []
        classes: set[Any] = set(map(type, level))
        for cls in classes - FIXED_SIZE:
            group: list[Any] = (
                level if len(classes) == 1 else [item for item in level if type(item) is cls]
            )
            kind = _kind(cls)
            if kind == "text":
                characters += sum(map(len, group))
            elif kind == "int":
                characters += max(0, sum(map(int.bit_length, group)) // 8 - len(group))
            elif kind == "collection":
                slots += sum(map(len, group))
                below += group
            elif kind == "dict":
                slots += 2 * sum(map(len, group))
                below += group
                below += map(dict.values, group)
            elif kind == "record":
                for name in _field_names(cls):
                    slots += len(group)
                    below.append(map(attrgetter(name), group))
            elif kind == "match":
                characters += sum(end - start for match in group for start, end in match.regs)
            elif kind == "stored":
                slots += sum(item.__elements__() for item in group)
            elif kind == "sized" or (walked and kind in ("network", "range")):
                slots += sum(map(length, group))
            else:
                characters += sum(size for size in map(getsizeof, group) if size > 512)
        if slots > cap:
            return inf, characters
        if not below:
            return slots, characters
        is_one_list = len(below) == 1 and type(below[0]) is list
        level = cast("list[Any]", below[0]) if is_one_list else list(chain.from_iterable(below))
        if _are_small_numbers(level):
            return slots, characters
    return inf, characters


def _are_small_numbers(level: list[Any]) -> bool:
    """Whether all items are floats or small ints. Summing is three times faster than `type`."""
    try:
        is_real = type(level[0]) in (int, float) and type(sum(level, 0.0)) is float
        return is_real and hypot(*level) < 2.0**64
    except (IndexError, TypeError, ValueError, OverflowError):
        return False


def _repeats(level: list[Any]) -> bool:
    return len(set(map(id, level[:256]))) <= 16 and len(set(map(id, level))) * 16 <= len(level)


@lru_cache(256)
def _kind(cls: type) -> str:
    if issubclass(cls, str | bytes | bytearray):
        return "text"
    if issubclass(cls, int):
        return "int"
    if issubclass(cls, _COLLECTIONS):
        return "collection"
    if issubclass(cls, dict):
        return "dict"
    if hasattr(cls, "__elements__"):
        return "stored"
    if cls.__module__ == "datetime" and cls.__name__ in ("date", "datetime", "time", "timedelta"):
        FIXED_SIZE.add(cls)
    if cls.__module__ == "re" and cls.__name__ == "Match":
        return "match"
    if cls.__module__ == "ipaddress" and hasattr(cls, "num_addresses"):
        return "network"
    if hasattr(cls, "__len__"):
        return "range" if cls is range else "sized"
    return "record" if _field_names(cls) else "other"


def _field_names(cls: type) -> tuple[str, ...]:
    from ..values.records import class_fields

    return class_fields(cls) or ()
