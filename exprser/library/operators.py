"""What the operators that can outgrow their operands are about to take.

The compiler calls these before `*`, `**`, `<<`, `//` and `%`, and so do the entries that spell the
same operations as functions.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from math import log2
from typing import Any

from ..budget.weight import weigh
from .costs import amount, big_int, is_decimal, length
from .entry import NOTHING, Demand
from .formats import percent

_SEQUENCES = (str, bytes, list, tuple, bytearray, deque)


def multiply(left: Any, right: Any, /) -> Demand:
    if isinstance(left, int) and isinstance(right, int):
        return big_int(left.bit_length() + right.bit_length())
    if isinstance(right, _SEQUENCES):
        left, right = right, left
    if not isinstance(left, _SEQUENCES) or not left:
        return NOTHING
    times = amount(right)
    if isinstance(left, (list, tuple, deque)):
        # Every copy counts in full: whoever prints or compares the result walks them all.
        return Demand(times and times * weigh(left), 8)
    return Demand(times * len(left))


def products(p: Any, q: Any, /) -> Demand:
    """Multiplying two sequences item by item."""
    if not length(p) or not length(q):
        return NOTHING
    demands = list(map(multiply, p, q))
    return Demand(sum(d.elements for d in demands), 8, sum(d.steps for d in demands))


def power(base: Any, exponent: Any, /) -> Demand:
    if isinstance(base, int) and isinstance(exponent, int):
        return big_int(log2(abs(base)) * amount(exponent)) if base else NOTHING
    if is_decimal(base) or is_decimal(exponent):
        return transcendental(base, exponent)
    return NOTHING


def transcendental(*operands: Any, **_: Any) -> Demand:
    """A Decimal's power, root or logarithm, which works with all the digits of its operands."""
    digits = sum(len(str(operand)) for operand in operands if is_decimal(operand))
    return Demand(0, 1, 200 + digits * digits / 100)


def shift(value: Any, places: Any, /) -> Demand:
    if isinstance(value, int) and value:
        return big_int(value.bit_length() + amount(places))
    return NOTHING


def divide(left: Any, right: Any, /) -> Demand:
    if isinstance(left, int) and isinstance(right, int):
        return Demand(0, 1, left.bit_length() * right.bit_length() / 90_000)
    return NOTHING


def remainder(left: Any, right: Any, /) -> Demand:
    return divide(left, right) if isinstance(left, int) else percent(left, right)


BINARY: dict[str, Callable[[Any, Any], Demand]] = {
    "*": multiply,
    "**": power,
    "<<": shift,
    "//": divide,
    "%": remainder,
}
