"""Decimals: reading, adding, multiplying, comparing and rounding them."""

from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal
from typing import Any

import pyarrow.compute as pc

from ....columns import Array, Column, Constant, Scalars, either
from ....columns.arrays import integer, repeat
from ....columns.combine import expand
from ....columns.decimals import MAX_PLACES, POWERS, Decimals, parse_decimals
from .comparisons import ORDERS
from .numbers import checked, floats, inexact
from .registry import Ints, Text, arrow_of, kernel

_ZERO, _ONE, _TWO = map(integer, range(3))


@kernel("Decimal")
def from_text(text: Text, /) -> Any:
    return parse_decimals(text)


@kernel("Decimal")
def from_int(number: Ints, /) -> Any:
    return Decimals(number, repeat(0, len(number)))


def _operands(a: Column, b: Column) -> tuple[Decimals, Decimals] | None:
    """Both as Decimals, if one is of Decimals and the other of Decimals or ints."""

    def converted(column: Column) -> Decimals | None:
        if isinstance(column, Constant) and column.cls is Decimal:
            column = expand(column.value, len(column))
        if column.cls is int and (numbers := arrow_of(column)) is not None:
            zeros = repeat(0, len(column))
            return Decimals(pc.add(zeros, numbers), zeros)
        return column if isinstance(column, Decimals) else None

    if Decimal not in (a.cls, b.cls):
        return None
    x, y = converted(a), converted(b)
    return None if x is None or y is None else (x, y)


def _units(value: Decimals, places: Array) -> tuple[Array, Any]:
    """The units for at least as many places as `value` has, and flags for those that overflow."""
    if places.equals(value.places):
        return value.units, None
    return checked("multiply", value.units, POWERS.take(pc.subtract(places, value.places)))


def _aligned(a: Decimals, b: Decimals) -> tuple[Array, Array, Array, Any]:
    """Each one's units for the same places, those places, and the unsure rows."""
    places = pc.max_element_wise(a.places, b.places)
    (x, unsure_x), (y, unsure_y) = _units(a, places), _units(b, places)
    return x, y, places, either(unsure_x, unsure_y)


def _adding(symbol: str, function: str) -> None:
    @kernel(symbol)
    def compute(a: Decimals | Scalars | Constant, b: Decimals | Scalars | Constant) -> Any:
        if not (both := _operands(a, b)):
            return None
        x, y, places, unsure = _aligned(*both)
        units, overflows = checked(function, x, y)
        return Decimals(units, places), either(unsure, overflows)


_adding("+", "add")
_adding("-", "subtract")


@kernel("*")
def multiply(a: Decimals | Scalars | Constant, b: Decimals | Scalars | Constant) -> Any:
    if not (both := _operands(a, b)):
        return None
    x, y = both
    (units, overflows), places = checked("multiply", x.units, y.units), pc.add(x.places, y.places)
    negative = pc.less(pc.min_element_wise(x.units, y.units), _ZERO)
    most = integer(MAX_PLACES)
    unsure = either(overflows, pc.and_(negative, pc.equal(units, _ZERO)), pc.greater(places, most))
    return Decimals(units, pc.min_element_wise(places, most)), unsure


def _comparison(symbol: str) -> None:
    @kernel(symbol)
    def compute(a: Decimals | Scalars | Constant, b: Decimals | Scalars | Constant) -> Any:
        if not (both := _operands(a, b)):
            return None
        x, y, _, unsure = _aligned(*both)
        return ORDERS[symbol](x, y), unsure


for _symbol in ORDERS:
    _comparison(_symbol)


@kernel("float")
def to_float(value: Decimals) -> Any:
    # Both are exact as floats, so the quotient is correctly rounded.
    return pc.divide(floats(value.units), floats(POWERS.take(value.places))), inexact(value.units)


@kernel("round")
def rounded(value: Decimals, places: int, /, *, half_up: bool = False) -> Any:
    if not 0 <= places <= MAX_PLACES:
        return None
    wanted = repeat(places, len(value))
    held = pc.max_element_wise(value.places, wanted)
    units, overflows = _units(value, held)
    size, divisor = pc.abs(units), POWERS.take(pc.subtract(held, wanted))
    whole = pc.divide(size, divisor)
    twice_rest = pc.multiply(pc.subtract(size, pc.multiply(whole, divisor)), _TWO)
    tie_breaker = _ONE if half_up else pc.bit_wise_and(whole, _ONE)
    goes_up = pc.greater(pc.add(twice_rest, tie_breaker), divisor)
    size = pc.if_else(goes_up, pc.add(whole, _ONE), whole)
    # Such a row rounds to a negative zero, or is the one int64 whose `abs` is negative.
    odd = pc.and_(pc.less(units, _ZERO), pc.less_equal(size, _ZERO))
    return Decimals(pc.multiply(size, pc.sign(units)), wanted), either(overflows, odd)


@kernel("quantize")
def quantize(value: Decimals, exp: Decimal, rounding: str | None = None) -> Any:
    if not exp.is_finite() or rounding not in (None, ROUND_HALF_EVEN, ROUND_HALF_UP):
        return None
    return rounded(value, -int(exp.as_tuple().exponent), half_up=rounding == ROUND_HALF_UP)
