"""math. Its float functions take constant time; its integer ones can make huge numbers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any

from ..costs import SMALL, Arguments, amount, big_int, bits, length, modest, to_int
from ..declare import Topic
from ..entry import BULK, NOTHING, Cost, Demand, Passes, Trait
from ..operators import multiply, products
from ..results import FLOATS
from ..shapes import ANY, BOOL, FLOAT, INT, tuple_of

TOPIC = Topic()
function = TOPIC.function

TOPIC.expose("math", "e inf nan pi tau")

_UNARY: Mapping[str, tuple[float, float]] = {
    "acos": (1, 0.0),
    "acosh": (1, 0.0),
    "asin": (0, 0.0),
    "asinh": (0, 0.0),
    "atan": (0, 0.0),
    "atanh": (0, 0.0),
    "cbrt": (8, 2.0),
    "cos": (0, 1.0),
    "cosh": (0, 1.0),
    "degrees": (math.pi, 180.0),
    "erf": (0, 0.0),
    "erfc": (0, 1.0),
    "exp": (0, 1.0),
    "exp2": (3, 8.0),
    "expm1": (0, 0.0),
    "fabs": (-2, 2.0),
    "gamma": (5, 24.0),
    "lgamma": (1, 0.0),
    "log10": (1000, 3.0),
    "log1p": (0, 0.0),
    "log2": (8, 3.0),
    "radians": (180, math.pi),
    "sin": (0, 0.0),
    "sinh": (0, 0.0),
    "sqrt": (9, 3.0),
    "tan": (0, 0.0),
    "tanh": (0, 0.0),
    "ulp": (2**52, 1.0),
}
_IN_COLUMNS = "acos asin atan cos degrees exp fabs log10 log2 radians sin sqrt tan".split()  # noqa: SIM905
for _name, (_x, _y) in _UNARY.items():
    function(
        f"math.{_name}(x, /)",
        FLOAT,
        SMALL,
        f"math.{_name}({_x})",
        _y,
        kernel=_name if _name in _IN_COLUMNS else None,
    )

function("math.log(x, base=, /)", FLOAT, SMALL, "math.log(8, 2)", 3.0, kernel="log")
function("math.pow(x, y, /)", FLOAT, SMALL, "math.pow(2, 3)", 8.0, kernel="float power")
function("math.atan2(y, x, /)", FLOAT, SMALL, "math.atan2(0, 1)", 0.0, kernel="atan2")
function("math.copysign(x, y, /)", FLOAT, SMALL, "math.copysign(2, -1)", -2.0)
function("math.fmod(x, y, /)", FLOAT, SMALL, "math.fmod(7, 4)", 3.0)
function("math.remainder(x, y, /)", FLOAT, SMALL, "math.remainder(7, 4)", -1.0)
function("math.ldexp(x, i, /)", FLOAT, SMALL, "math.ldexp(1, 3)", 8.0)
function("math.nextafter(x, y, /, *, steps=)", FLOAT, SMALL, "math.nextafter(0, 1)", 5e-324)
function("math.fma(x, y, z, /)", FLOAT, SMALL, "math.fma(2, 3, 1)", 7.0, since=(3, 13))
function("math.fmax(x, y, /)", FLOAT, SMALL, "math.fmax(1, math.nan)", 1.0, since=(3, 15))
function("math.fmin(x, y, /)", FLOAT, SMALL, "math.fmin(1, math.nan)", 1.0, since=(3, 15))
function("math.hypot(*coordinates)", FLOAT, SMALL, "math.hypot(3, 4)", 5.0)
function("math.dist(p, q, /)", FLOAT, SMALL, "math.dist((0, 0), (3, 4))", 5.0)
function(
    "math.fsum(seq, /)",
    FLOAT,
    SMALL,
    "math.fsum([0.1] * 10)",
    1.0,
    traits=Trait.STREAMS,
    iterates=("seq",),
    passes=Passes.AGGREGATES,
)
function("math.modf(x, /)", FLOATS, SMALL, "math.modf(1.5)", (0.5, 1.0))
function("math.frexp(x, /)", tuple_of(FLOAT, INT), SMALL, "math.frexp(8)", (0.5, 4))
function("math.isnan(x, /)", BOOL, SMALL, "math.isnan(math.nan)", True, kernel="isnan")
function("math.isinf(x, /)", BOOL, SMALL, "math.isinf(math.inf)", True, kernel="isinf")
function("math.isfinite(x, /)", BOOL, SMALL, "math.isfinite(1.0)", True, kernel="isfinite")
function("math.isnormal(x, /)", BOOL, SMALL, "math.isnormal(0.0)", False, since=(3, 15))
function("math.issubnormal(x, /)", BOOL, SMALL, "math.issubnormal(5e-324)", True, since=(3, 15))
function("math.signbit(x, /)", BOOL, SMALL, "math.signbit(-0.0)", True, since=(3, 15))
function("math.isclose(a, b, *, rel_tol=, abs_tol=)", BOOL, SMALL, "math.isclose(1, 1.1)", False)

_WHOLE = Cost(predict=to_int, safe=(float, int))

function("math.floor(x, /)", INT, _WHOLE, "math.floor(-1.5)", -2, kernel="floor")
function("math.ceil(x, /)", INT, _WHOLE, "math.ceil(1.5)", 2, kernel="ceil")
function("math.trunc(x, /)", INT, _WHOLE, "math.trunc(-1.5)", -1, kernel="trunc")


def _perm(n: Any, k: Any = None, /) -> Demand:
    factors = amount(n) if k is None else amount(k)
    if isinstance(n, int) and factors > n:
        return NOTHING
    return big_int(factors * max(bits(n), amount(n).bit_length()))


def _comb(n: Any, k: Any, /) -> Demand:
    if not isinstance(n, int) or not isinstance(k, int):
        return _perm(n, k)
    factors = amount(min(k, n - k))
    return big_int(factors * (bits(n) - factors.bit_length() + 3))


def _settle_small(arguments: Arguments) -> float | None:
    return 16 if modest(arguments, "n") is not None else None


def _of_all(*integers: Any) -> Demand:
    """The result, or an intermediate one, is as long as all the operands together."""
    return big_int(sum(bits(n) for n in integers if n not in (1, -1)))


def _lcm(*integers: Any) -> Demand:
    demand = _of_all(*{n for n in integers if isinstance(n, int)})
    return demand._replace(steps=demand.steps + len(integers) * demand.elements * BULK)


def _prod(iterable: Any, /, *, start: Any = 1) -> Demand:
    size = peak = work = 0.0  # `size` is the base-2 logarithm of the ints' product
    sequence = None
    for factor in chain([start], iterable if length(iterable) else ()):
        if isinstance(factor, int):
            size = size + math.log2(abs(factor)) if factor else -math.inf
            peak = max(peak, size)
            work += max(size, 0) / 30 * (bits(factor) / 30 + 1) / 50
        elif isinstance(factor, (str, bytes, list, tuple)) and sequence is None:
            sequence = factor
        else:
            break  # from here on the product fails, or is a number of fixed size
    number = big_int(peak)
    result = number if sequence is None else multiply(sequence, math.ceil(2 ** min(peak, 100)))
    return result._replace(steps=number.steps + work)


_PERM = Cost(predict=_perm, settle=_settle_small)
_COMB = Cost(predict=_comb, settle=_settle_small)
_PROD = Cost(predict=_prod, gather=("iterable",))
_SUMPROD = Cost(predict=products, gather=("p", "q"))
_LONG = Cost(predict=_of_all)

function("math.factorial(n, /)", INT, _PERM, "math.factorial(5)", 120)
function("math.perm(n, k=, /)", INT, _PERM, "math.perm(5, 2)", 20)
function("math.comb(n, k, /)", INT, _COMB, "math.comb(5, 2)", 10, imports=True)
function("math.isqrt(n, /)", INT, _LONG, "math.isqrt(10)", 3, imports=True)
function("math.gcd(*integers)", INT, Cost(2), "math.gcd(12, 18)", 6, imports=True)
function("math.lcm(*integers)", INT, Cost(predict=_lcm), "math.lcm(4, 6)", 12, imports=True)
function(
    "math.prod(iterable, /, *, start=)",
    ANY,
    _PROD,
    "math.prod([2, 3, 4])",
    24,
    iterates=("iterable",),
    passes=Passes.AGGREGATES,
)
function("math.sumprod(p, q, /)", ANY, _SUMPROD, "math.sumprod([1, 2], [3, 4])", 11, since=(3, 12))
