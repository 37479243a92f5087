"""Decimal. Its methods work in Python's default context, whatever the thread's is."""

from __future__ import annotations

import decimal
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from ..costs import SMALL, big_int, bits, written_digits
from ..declare import Topic
from ..entry import Cost, Demand, Trait
from ..operators import transcendental
from ..results import RATIO
from ..shapes import ANY, BOOL, INT, STR, Shape

TOPIC = Topic(traits=Trait.DECIMAL)
method = TOPIC.method

TOPIC.expose("decimal", "ROUND_05UP ROUND_CEILING ROUND_DOWN ROUND_FLOOR ROUND_UP")
TOPIC.expose("decimal", "ROUND_HALF_DOWN ROUND_HALF_EVEN ROUND_HALF_UP")

# Spelled out, because a program can change `decimal.DefaultContext`. Nothing reads its flags.
CONTEXT = decimal.Context(
    prec=28,
    rounding=decimal.ROUND_HALF_EVEN,
    Emin=-999999,
    Emax=999999,
    capitals=1,
    clamp=0,
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)
DECIMAL = Shape(Decimal)


def _in_context(name: str) -> Callable[..., Any]:
    unbound = getattr(Decimal, name)
    if name == "quantize":
        # It is called far more than the rest, and keywords take longer than it does.
        return lambda self, /, exp, rounding=None: unbound(self, exp, rounding, CONTEXT)
    return lambda *args, **keywords: unbound(*args, **keywords, context=CONTEXT)


def _make(value: Any = "0") -> Demand:
    return big_int(bits(value))


_MAKE = Cost(4, growth=10, predict=_make, safe=(str, float))
_PLAIN = Cost(4)
_SLOW = Cost(predict=transcendental)
_RATIO = Cost(10, predict=lambda number: big_int(written_digits(number) * 3.33))

TOPIC.function(
    "decimal.Decimal(value=)",
    DECIMAL,
    _MAKE,
    'decimal.Decimal("1.10") + 1',
    Decimal("2.10"),
    run=lambda value="0": Decimal(value, CONTEXT),
    kernel="Decimal",
)
TOPIC.function(
    "decimal.Decimal.from_float(f, /)",
    DECIMAL,
    _MAKE,
    "decimal.Decimal.from_float(0.5)",
    Decimal("0.5"),
)

for _signature, _cost, _receiver, _arguments, _result in (
    ("quantize(exp, rounding=)", _PLAIN, "2.675", 'decimal.Decimal("0.01")', "2.68"),
    ("to_integral(rounding=)", _PLAIN, "2.5", "", "2"),
    ("to_integral_value(rounding=)", _PLAIN, "2.5", "decimal.ROUND_HALF_UP", "3"),
    ("to_integral_exact(rounding=)", _PLAIN, "2.5", "", "2"),
    ("normalize()", _PLAIN, "1.50", "", "1.5"),
    ("sqrt()", _SLOW, "9", "", "3"),
    ("exp()", _SLOW, "0", "", "1"),
    ("ln()", _SLOW, "1", "", "0"),
    ("log10()", _SLOW, "100", "", "2"),
    ("logb()", _PLAIN, "250", "", "2"),
    ("fma(other, third)", _PLAIN, "2", "3, 1", "7"),
    ("scaleb(other)", _PLAIN, "1.5", "1", "15"),
    ("shift(other)", _PLAIN, "12", "1", "120"),
    ("rotate(other)", _PLAIN, "12", "1", "120"),
    ("remainder_near(other)", _PLAIN, "7", "4", "-1"),
    ("copy_sign(other)", _PLAIN, "2", "-1", "-2"),
    ("compare(other)", _PLAIN, "1", "2", "-1"),
    ("compare_signal(other)", _PLAIN, "1", "2", "-1"),
    ("compare_total(other)", _PLAIN, "1.0", "1", "-1"),
    ("compare_total_mag(other)", _PLAIN, "-2", "1", "1"),
    ("max(other)", _PLAIN, "-3", "2", "2"),
    ("min(other)", _PLAIN, "-3", "2", "-3"),
    ("max_mag(other)", _PLAIN, "-3", "2", "-3"),
    ("min_mag(other)", _PLAIN, "-3", "2", "2"),
    ("next_plus()", _PLAIN, "1E+27", "", "1000000000000000000000000001"),
    ("next_minus()", _PLAIN, "1E+28", "", "9999999999999999999999999999"),
    ("next_toward(other)", _PLAIN, "1", "1", "1"),
    ("logical_and(other)", _PLAIN, "110", "11", "10"),
    ("logical_or(other)", _PLAIN, "110", "11", "111"),
    ("logical_xor(other)", _PLAIN, "110", "11", "101"),
    ("logical_invert()", _PLAIN, "1", "", "1111111111111111111111111110"),
):
    _name = _signature.partition("(")[0]
    _example = f'decimal.Decimal("{_receiver}").{_name}({_arguments})'
    _full = f"decimal.Decimal.{_signature}"
    _kernel = _name if _name == "quantize" else None
    method(
        _full, DECIMAL, _cost, _example, Decimal(_result), run=_in_context(_name), kernel=_kernel
    )

_SAMPLE = 'decimal.Decimal("-1.5")'

for _signature, _returns, _arguments, _outcome in (
    ("is_normal()", BOOL, "", True),
    ("is_subnormal()", BOOL, "", False),
    ("same_quantum(other)", BOOL, "1", False),
    ("number_class()", STR, "", "-Normal"),
    ("to_eng_string()", STR, "", "-1.5"),
):
    _name = _signature.partition("(")[0]
    _example = f"{_SAMPLE}.{_name}({_arguments})"
    _cost = Cost(4, growth=32 if _name == "to_eng_string" else 0)
    _full = f"decimal.Decimal.{_signature}"
    method(_full, _returns, _cost, _example, _outcome, run=_in_context(_name))

for _name in ("canonical", "finite", "infinite", "nan", "qnan", "signed", "snan", "zero"):
    _truth = _name in ("canonical", "finite", "signed")
    method(f"decimal.Decimal.is_{_name}(self:peek)", BOOL, SMALL, f"{_SAMPLE}.is_{_name}()", _truth)

for _name, _result in (
    ("copy_abs", "1.5"),
    ("copy_negate", "1.5"),
    ("canonical", "-1.5"),
    ("conjugate", "-1.5"),
    ("radix", "10"),
):
    method(f"decimal.Decimal.{_name}()", DECIMAL, _PLAIN, f"{_SAMPLE}.{_name}()", Decimal(_result))

method("decimal.Decimal.adjusted(self:peek)", INT, SMALL, f"{_SAMPLE}.adjusted()", 0)
method("decimal.Decimal.as_tuple()", ANY, Cost(10, growth=32), f"{_SAMPLE}.as_tuple().exponent", -1)
method(
    "decimal.Decimal.as_integer_ratio()",
    RATIO,
    _RATIO,
    f"{_SAMPLE}.as_integer_ratio()",
    (-3, 2),
    imports=True,
)
