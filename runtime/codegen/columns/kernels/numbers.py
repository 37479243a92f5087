"""Arithmetic and conversions to numbers. An int that outgrows 64 bits is left to Python."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Scalars, Struct, either
from ....columns.arrays import BOOL, FLOAT, INT, flags_at, integer, positions, real, replaced
from ..values import truth
from .characters import byte_lengths, raw
from .registry import Floats, Ints, Numbers, Text, kernel

_EXACT = 2**53
"""Every int up to this is also a float."""
_NEAR_LIMIT = 9e18
_ZERO, _ONE = integer(0), integer(1)


def floats(numbers: Any) -> Any:
    return numbers if numbers.type == FLOAT else pc.cast(numbers, FLOAT, safe=False)


def ints(numbers: Any) -> Any:
    return numbers.cast(INT) if numbers.type == BOOL else numbers


def inexact(numbers: Any) -> Any:
    """Flags for the ints that might change on becoming floats."""
    if numbers.type != INT:
        return None
    return pc.or_(pc.greater(numbers, integer(_EXACT)), pc.less(numbers, integer(-_EXACT)))


def _not_finite(values: Any) -> Any:
    return pc.invert(pc.is_finite(values))


def _both_ints(a: Any, b: Any) -> bool:
    return bool(a.type != FLOAT and b.type != FLOAT)


def checked(name: str, a: Any, b: Any) -> tuple[Array, Any]:
    """Arrow's `add`, `subtract` or `multiply` of ints, and flags for those that may overflow."""
    try:
        return pc.call_function(f"{name}_checked", [a, b]), None
    except pa.ArrowInvalid:
        estimate = pc.abs(pc.call_function(name, [floats(a), floats(b)]))
        return pc.call_function(name, [a, b]), pc.greater(estimate, real(_NEAR_LIMIT))


def _arithmetic(symbol: str, name: str) -> None:
    @kernel(symbol)
    def compute(a: Numbers, b: Numbers) -> Any:
        if _both_ints(a, b):
            return checked(name, ints(a), ints(b))
        return pc.call_function(name, [floats(a), floats(b)])


for _symbol, _name in (("+", "add"), ("-", "subtract"), ("*", "multiply")):
    _arithmetic(_symbol, _name)


def _divisor(b: Any, bad: Any) -> Any:
    """`b`, with 1 where it is `bad`, since Arrow would raise for the whole array."""
    some = bad.as_py() if isinstance(bad, pa.Scalar) else bad.true_count
    return pc.if_else(bad, _ONE.cast(b.type), b) if some else b


@kernel("/")
def divide(a: Numbers, b: Numbers) -> Any:
    divisor = floats(b)
    zero = pc.equal(divisor, real(0))
    unsure = either(zero, inexact(a), inexact(b)) if _both_ints(a, b) else zero
    return pc.divide(floats(a), _divisor(divisor, zero)), unsure


@kernel("%")
def modulo(a: Numbers, b: Numbers) -> Any:
    if _both_ints(a, b):
        a, b = ints(a), ints(b)
        unsure = pc.less_equal(b, _ZERO)
        return pc.modulo(a, _divisor(b, unsure)), unsure
    a, b = floats(a), floats(b)
    unsure = pc.less_equal(b, real(0))
    result = pc.modulo(a, _divisor(b, unsure))
    return result, either(unsure, _not_finite(result), _not_finite(b))


@kernel("//")
def floor_divide(a: Numbers, b: Numbers) -> Any:
    if _both_ints(a, b):
        a, b = ints(a), ints(b)
        unsure = pc.less_equal(b, _ZERO)
        b = _divisor(b, unsure)
        truncated = pc.divide(a, b)
        return pc.subtract(truncated, pc.greater(pc.multiply(truncated, b), a).cast(INT)), unsure
    # The rounded quotient has the true one's floor, unless it was rounded up to a whole number.
    a, b = floats(a), floats(b)
    zero = pc.equal(b, real(0))
    quotient = pc.divide(a, _divisor(b, zero))
    floor = pc.floor(quotient)
    moderate = pc.less(pc.abs(quotient), real(2.0**40))
    return floor, either(zero, pc.equal(floor, quotient), pc.invert(moderate))


@kernel("divmod")
def quotient_and_remainder(a: Ints, b: Ints) -> Any:
    (quotient, unsure), (remainder, _) = floor_divide(a, b), modulo(a, b)
    return Struct(tuple, [Scalars(quotient), Scalars(remainder)], len(quotient)), unsure


@kernel("**")
def power(a: Numbers, b: Numbers) -> Any:
    # Arrow and Python both call the C library's pow, as they do for the functions of `math`.
    estimate = pc.power(floats(a), floats(b))
    if not _both_ints(a, b):
        return estimate, _not_finite(estimate)
    a, b = ints(a), ints(b)
    negative = pc.less(b, _ZERO)
    large = pc.greater(pc.abs(estimate), real(_NEAR_LIMIT))
    return pc.power(a, _divisor(b, negative)), either(negative, large)


def _bitwise(symbol: str, of_ints: Callable[..., Any], of_bools: Callable[..., Any]) -> None:
    @kernel(symbol)
    def compute(a: Numbers, b: Numbers) -> Any:
        if a.type == b.type == BOOL:
            return of_bools(a, b)
        return of_ints(ints(a), ints(b)) if _both_ints(a, b) else None


_bitwise("&", pc.bit_wise_and, pc.and_)
_bitwise("|", pc.bit_wise_or, pc.or_)
_bitwise("^", pc.bit_wise_xor, pc.xor)


@kernel("<<")
def shift_left(a: Ints, count: int) -> Any:
    return checked("multiply", a, integer(1 << count)) if 0 <= count < 63 else None


@kernel(">>")
def shift_right(a: Ints, count: int) -> Any:
    return pc.shift_right(a, integer(count)) if 0 <= count < 63 else None


@kernel("unary -")
def negate(a: Numbers) -> Any:
    return pc.negate(a) if a.type == FLOAT else checked("subtract", _ZERO, ints(a))


@kernel("unary ~")
def invert(a: Ints) -> Any:
    return pc.bit_wise_not(a)


@kernel("abs")
def absolute(a: Numbers) -> Any:
    result = pc.abs(ints(a))
    return result if a.type == FLOAT else (result, pc.less(result, _ZERO))


# Conversions


def whole(values: Array) -> tuple[Array, Array]:
    """Floats without a fraction, as ints."""
    fitting = pc.less(pc.abs(values), real(_NEAR_LIMIT))
    return pc.cast(pc.if_else(fitting, values, real(0)), INT, safe=False), pc.invert(fitting)


def _rounding(name: str, to_whole: Callable[[Array], Array]) -> None:
    @kernel(name)
    def compute(a: Numbers, /) -> Any:
        return whole(to_whole(a)) if a.type == FLOAT else ints(a)


_rounding("int", pc.trunc)
_rounding("trunc", pc.trunc)
_rounding("floor", pc.floor)
_rounding("ceil", pc.ceil)
_rounding("round", pc.round)


def scaled(values: Array, digits: int) -> tuple[Array, Array]:
    """`values * 10**digits` rounded half to even as if exactly, and flags for what is too large.

    The product is itself rounded, which matters only where it lands on a half. Dekker's product
    then gives the rounding error, and so the side on which the exact product lies.
    """
    scale, half = real(10.0**digits), real(0.5)
    product = pc.multiply(values, scale)
    rounded = pc.round(product)
    ties = pc.equal(pc.abs(pc.subtract(product, rounded)), half)
    if ties.true_count:
        tied, products = values.filter(ties), product.filter(ties)
        split = pc.multiply(tied, real(2.0**27 + 1))
        high = pc.subtract(split, pc.subtract(split, tied))
        error = pc.add(
            pc.subtract(pc.multiply(high, scale), products),
            pc.multiply(pc.subtract(tied, high), scale),
        )
        nudged = pc.add(products, pc.multiply(pc.sign(error), real(0.25)))
        rounded = pc.replace_with_mask(rounded, ties, pc.round(nudged))
    return rounded, pc.invert(pc.less(pc.abs(product), real(2.0**49)))


MAX_DIGITS = 11
"""Ten to a higher power has more than the 26 significant bits that `scaled` allows."""


@kernel("round")
def round_to_digits(number: Numbers, ndigits: int) -> Any:
    if not 0 <= ndigits <= MAX_DIGITS:
        return None
    if number.type != FLOAT:
        return ints(number)
    rounded, unsure = scaled(number, ndigits)
    return pc.divide(rounded, real(10.0**ndigits)), unsure


def _parse(text: Array, kind: Any, plain: Array) -> tuple[Array, Array] | None:
    odd = pc.invert(plain)
    if not plain.true_count:
        return None
    return (replaced(text, odd) if odd.true_count else text).cast(kind), odd


def _spelled_plainly(text: Array, pattern: str) -> Array:
    """The rows that are all digits, or else match `pattern`, which takes far longer to find."""
    digits = pc.ascii_is_decimal(text)
    others = positions(pc.invert(digits))
    matching = pc.match_substring_regex(text.take(others), pattern)
    return pc.or_(digits, flags_at(others.filter(matching), len(text)))


@kernel("int")
def parse_int(text: Text, /) -> Any:
    # Of what Arrow reads, Python differs only on hexadecimal.
    data = raw(text)
    if b"x" not in data and b"X" not in data:
        with suppress(pa.ArrowInvalid):
            return _cast(text, INT)
    short = pc.less(byte_lengths(text), integer(19))
    return _parse(text, INT, pc.and_(short, _spelled_plainly(text, r"\A-[0-9]+\z")))


def _cast(text: Array, kind: Any) -> Array:
    """Arrow takes long over each value that it cannot read, so a few are tried first."""
    text[:64].cast(kind)
    return text.cast(kind)


@kernel("float")
def to_float(a: Numbers) -> Any:
    return floats(a)


@kernel("float")
def parse_float(text: Text) -> Any:
    # Of what Arrow reads, Python differs only on how a NaN may be spelled.
    with suppress(pa.ArrowInvalid):
        values = _cast(text, FLOAT)
        return values, pc.is_nan(values)
    pointless = pc.replace_substring(text, ".", "", max_replacements=1)
    plain = pc.ascii_is_decimal(pc.ascii_ltrim(pointless, "-"))
    odd_sign = pc.or_(pc.starts_with(text, "--"), pc.starts_with(text, ".-"))
    return _parse(text, FLOAT, pc.and_not(plain, odd_sign))


@kernel("bool")
def to_bool(value: Column) -> Any:
    return Scalars(truth(value))


# math


def _of_floats(name: str, compute: Callable[..., Array]) -> None:
    @kernel(name)
    def finite(a: Numbers) -> Any:
        result = compute(floats(a))
        return result, _not_finite(result)


for _name in ("sqrt", "exp", "log2", "log10", "sin", "cos", "tan", "asin", "acos", "atan"):
    _of_floats(_name, getattr(pc, _name))
_of_floats("log", pc.ln)
_of_floats("fabs", pc.abs)
_of_floats("radians", lambda a: pc.multiply(a, real(math.pi / 180)))
_of_floats("degrees", lambda a: pc.multiply(a, real(180 / math.pi)))


@kernel("log")
def logarithm(a: Numbers, base: int | float) -> Any:
    if not 1 < base < math.inf:
        return None
    result = pc.divide(pc.ln(floats(a)), real(math.log(base)))
    return result, _not_finite(result)


@kernel("atan2")
def atan2(y: Numbers, x: Numbers) -> Any:
    y, x = floats(y), floats(x)
    return pc.atan2(y, x), either(_not_finite(y), _not_finite(x))


@kernel("float power")
def float_power(a: Numbers, b: Numbers) -> Any:
    return power(floats(a), floats(b))


def _class_test(name: str, test: Callable[[Array], Array]) -> None:
    @kernel(name)
    def compute(a: Numbers) -> Any:
        return test(floats(a))


_class_test("isnan", pc.is_nan)
_class_test("isinf", pc.is_inf)
_class_test("isfinite", pc.is_finite)


@kernel("is_integer")
def is_integer(a: Floats) -> Any:
    return pc.and_(pc.equal(pc.floor(a), a), pc.is_finite(a))
