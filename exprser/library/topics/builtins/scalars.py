"""The builtins that convert a value or do arithmetic."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf
from typing import Any

from ....budget.weight import weigh
from ... import encodings
from ...costs import (
    EACH,
    SMALL,
    Arguments,
    amount,
    big_int,
    bits,
    is_decimal,
    length,
    modest,
    to_int,
)
from ...entry import BULK, NOTHING, Cost, Demand, Passes, Trait
from ...formats import PRINTED, format_demand, formatted, printed, spec_growth
from ...operators import power
from ...results import alike, argument
from ...shapes import ANY, BOOL, BYTES, FLOAT, INT, STR, Shape
from . import TOPIC

function = TOPIC.function

# Conversions


def _int(x: Any = 0, /, base: Any = 10) -> Demand:
    if isinstance(x, (str, bytes, bytearray)):
        # Python itself limits the digits in other bases.
        return big_int(len(x) * 5) if base in (0, 2, 4, 8, 16, 32) else NOTHING
    return to_int(x)


def _settle_int(arguments: Arguments) -> float | None:
    return 1 if not arguments or modest(arguments, "base") == 10 else None


def _str(object: Any = "", encoding: Any = None, errors: Any = None) -> Demand:
    if encoding is None and errors is None:
        return Demand(printed(object))
    return NOTHING if isinstance(object, str) else encodings.decode(object, encoding, errors)


def _settle_str(arguments: Arguments) -> float | None:
    if "encoding" in arguments or "errors" in arguments:
        return encodings.settle_decode(arguments)
    return 1 if "object" not in arguments or arguments["object"].shape.type is str else PRINTED


def _bytes(source: Any = b"", encoding: Any = None, errors: Any = None) -> Demand:
    if isinstance(source, str):
        return encodings.encode(source, encoding, errors)
    return Demand(amount(source) or length(source))


def _settle_bytes(arguments: Arguments) -> float | None:
    return encodings.settle_encode(arguments) if "encoding" in arguments else None


def _settle_format(arguments: Arguments) -> float | None:
    spec, value = arguments.get("format_spec"), arguments["value"].shape
    if spec is None:
        return PRINTED
    # A date formats through strftime, which imports.
    return spec_growth(spec.value, value) if spec.constant and value in (INT, FLOAT, STR) else None


_INT = Cost(rate=1 / 4, predict=_int, settle=_settle_int, safe=(str, float, int, bool, bytes))
_STR = Cost(rate=1 / 2, growth=PRINTED, predict=_str, settle=_settle_str)
_BYTES = Cost(rate=1 / 2, predict=_bytes, settle=_settle_bytes, gather=("source",))
_FORMAT = Cost(4, growth=PRINTED, predict=format_demand, settle=_settle_format)
_PRINT = Cost(2, growth=PRINTED)

function("bool(x:peek=, /)", BOOL, SMALL, "bool([])", False, kernel="bool", passes=Passes.SIZE)
function("int(x=, /, base=)", INT, _INT, 'int("ff", 16)', 255, kernel="int")
function("float(x=, /)", FLOAT, Cost(rate=1 / 4, growth=0), 'float("1.5")', 1.5, kernel="float")
function("complex(real=, imag=)", Shape(complex), SMALL, "complex(1, 2)", 1 + 2j)
function(
    "str(object=, encoding=, errors=)",
    STR,
    _STR,
    "str(12)",
    "12",
    traits=Trait.PRINTS,
    checked=encodings.NAMES,
    kernel="str",
)
function(
    "bytes(source=, encoding=, errors=)",
    BYTES,
    _BYTES,
    'bytes("é", "utf-8")',
    b"\xc3\xa9",
    checked=encodings.NAMES,
)
function("repr(obj, /)", STR, _PRINT, 'repr("a")', "'a'", traits=Trait.PRINTS, kernel="repr")
function("ascii(obj, /)", STR, _PRINT, 'ascii("é")', "'\\xe9'", traits=Trait.PRINTS)
function(
    "format(value, format_spec=, /)",
    STR,
    _FORMAT,
    'format(2.5, ".2f")',
    "2.50",
    imports=True,
    run=formatted,
    traits=Trait.PRINTS,
    kernel="format",
)
function("bin(number, /)", STR, Cost(growth=67), "bin(5)", "0b101")
function("oct(number, /)", STR, Cost(growth=25), "oct(8)", "0o10")
function("hex(number, /)", STR, Cost(growth=19), "hex(255)", "0xff")
function("chr(i:peek, /)", STR, SMALL, "chr(97)", "a")
function("ord(c:peek, /)", INT, SMALL, 'ord("a")', 97)

# Arithmetic


def _round(number: Any, ndigits: Any = None) -> Demand:
    if ndigits is None:
        return to_int(number)
    if isinstance(number, int) and isinstance(ndigits, int):
        # Dividing by more digits than this imports a helper, which generated code cannot do.
        return big_int(amount(-ndigits) * 3.33 if ndigits > -2000 else inf)
    return NOTHING


def _settle_round(arguments: Arguments) -> float | None:
    if arguments["number"].shape == FLOAT or modest(arguments, "ndigits") is not None:
        return 1
    return None


def _rounded(shapes: Sequence[Shape]) -> Shape:
    if argument(shapes, 0) == FLOAT:
        return FLOAT if argument(shapes, 1) == INT else ANY
    return INT if argument(shapes, 0) == INT else ANY


def _divmod(x: Any, y: Any, /) -> Any:
    return divmod(x, y)  # for huge ints this imports, which needs a frame with real builtins


def _pow(base: Any, exp: Any, mod: Any = None) -> Demand:
    if mod is None:
        return power(base, exp)
    rounds, words = bits(exp) + 1.0, bits(mod) / 30 + 1
    if is_decimal(base) or is_decimal(exp) or is_decimal(mod):
        rounds += 20 * (to_int(exp).elements * 30 + 128) + weigh(base)
    elif isinstance(exp, int) and exp < 0:
        rounds += 30 * words  # the inverse is found first
    return Demand(words, 4, rounds * (1 + words * words / 20))


def _settle_pow(arguments: Arguments) -> float | None:
    floats = FLOAT in (arguments["base"].shape, arguments["exp"].shape)
    return 1 if floats and "mod" not in arguments else None


def _sum(iterable: Any, /, start: Any = 0) -> Demand:
    """Adding containers copies the total so far for each one."""
    if not isinstance(start, (list, tuple, dict)) or not length(iterable):
        return NOTHING
    size, copied = len(start), 0
    keys = set(start) if isinstance(start, dict) else None
    for part in iterable:
        if not isinstance(part, (list, tuple, dict)):
            break
        if keys is None:
            size += len(part)
        elif isinstance(part, dict):
            keys.update(part)
            size = len(keys)
        copied += size
    return Demand(size, 8, copied * (BULK if keys is None else 4))


def _settle_sum(arguments: Arguments) -> float | None:
    start = arguments.get("start")
    if start is None or start.shape.type in (int, float, bool):
        return 1
    return 1 if start.constant and not isinstance(start.value, (list, tuple, dict)) else None


_ROUND = Cost(4, predict=_round, settle=_settle_round, safe=(float, int))
_POW = Cost(predict=_pow, settle=_settle_pow)
_SUM = Cost(rate=1 / 2, predict=_sum, settle=_settle_sum, gather=("iterable",))

function("abs(x, /)", alike(INT, FLOAT), EACH, "abs(-2)", 2, kernel="abs")
function("round(number, ndigits=)", _rounded, _ROUND, "round(2.675, 1)", 2.7, kernel="round")
function("divmod(x, y, /)", ANY, EACH, "divmod(7, 2)", (3, 1), run=_divmod, kernel="divmod")
function("pow(base, exp, mod=)", ANY, _POW, "pow(2, 10, 1000)", 24, imports=True, operator="**")
function(
    "sum(iterable, /, start=)",
    ANY,
    _SUM,
    "sum([1, 2, 3])",
    6,
    traits=Trait.STREAMS | Trait.SUMS,
    iterates=("iterable",),
    kernel="sum",
    passes=Passes.AGGREGATES,
)
