"""The cost rules that several topics share.

A prediction sees arguments before the call has checked them. So it measures them only through
`amount` and `length`, which accept anything, and leaves complaints to the call.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Mapping
from operator import index
from typing import Any, TypeAlias

from .entry import BULK, NOTHING, Callback, Cost, Demand, Feed, Known, Use

Arguments: TypeAlias = Mapping[str, Known]
Settle: TypeAlias = Callable[[Arguments], float | None]

SMALL = Cost(growth=0)
"""Reads item by item, and gives a small result."""
EACH = Cost()
"""Works item by item."""
SCAN = Cost(rate=BULK, growth=0)
"""Scans text, and gives a small result."""
COPY = Cost(rate=BULK)
"""Copies text or references."""
ORDER = Cost(rate=4)
"""Sorts."""

MODEST = 128
"""The largest constant width, length or count that needs no check when the call runs."""

MAX_OVERLAP = 16
"""How many of a pattern's groups may capture the same character."""

_HUGE = 10**30


def key(over: str) -> Callback:
    return Callback((over,), Feed.ITEMS, Use.READ)


def amount(value: Any) -> int:
    """`value` as a count that fits a float; 0 if it is negative or no integer."""
    try:
        return min(max(index(value), 0), _HUGE)
    except TypeError:
        return 0


def length(value: Any) -> int:
    try:
        return len(value)
    except TypeError:
        # A network has no length, yet iterates over its addresses.
        is_address = type(value).__module__ == "ipaddress"
        return amount(getattr(value, "num_addresses", 0)) if is_address else 0
    except OverflowError:
        return _HUGE


def window(sequence: Any, start: Any, end: Any) -> tuple[int, int]:
    """Where `sequence[start:end]` starts and ends."""
    try:
        first, last, _ = slice(start, end).indices(len(sequence))
    except (TypeError, OverflowError):
        return 0, 0
    return first, max(first, last)


def forwards(found: int | None, whole: Any, _: Any, start: Any, end: Any = None, /) -> int:
    """What a search from the left has covered."""
    first, last = window(whole, start, end)
    return (last if found is None or found < 0 else found) - first


def moved(values: Any, index: Any = -1, value: Any = None, /) -> Demand:
    """Inserting into a sequence, or removing from it, moves all that follows."""
    if not isinstance(values, (list, deque)) or not isinstance(index, int):
        return NOTHING
    count = amount(-index) if index < 0 else len(values) - amount(index)
    return Demand(0, 1, min(max(count, 0), len(values)) * BULK / 8)


def bits(value: Any) -> int:
    return value.bit_length() if isinstance(value, int) else 0


def big_int(size: float) -> Demand:
    """Making an int of `size` bits. It pays for its square, as dividing or printing it takes."""
    words = min(size, _HUGE) / 30
    return Demand(words, 4, words * words / 100) if words > 4 else NOTHING


def is_decimal(value: Any) -> bool:
    # No Decimal can exist before its module is imported.
    module = sys.modules.get("decimal")
    return module is not None and isinstance(value, module.Decimal)


def written_digits(value: Any) -> int:
    """How many digits a Decimal has when written without an exponent; 0 for anything else."""
    if not is_decimal(value) or not value.is_finite():
        return 0
    return int(abs(value.adjusted())) + len(str(value))


def to_int(value: Any = None, /) -> Demand:
    """Turning a number into an int, which spells out a Decimal's exponent."""
    if is_decimal(value) and value and value.is_finite():
        return big_int(value.adjusted() * 3.33)
    return NOTHING


def modest(arguments: Arguments, name: str) -> int | None:
    """The value of a small constant int, or the length of a short constant text."""
    known = arguments.get(name)
    if known is None or not known.constant:
        return None
    size = len(known.value) if type(known.value) in (str, bytes) else known.value
    return size if type(size) is int and abs(size) <= MODEST else None


def grows_with(name: str, absent: float | None = None, scale: float = 1) -> Settle:
    """Settles a call whose result grows by a modest constant argument, or that leaves it out."""

    def settle(arguments: Arguments) -> float | None:
        if name not in arguments:
            return absent
        size = modest(arguments, name)
        return None if size is None else max(1, size * scale)

    return settle
