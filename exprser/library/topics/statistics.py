"""statistics. Its exact functions turn numbers into fractions, so a Decimal's exponent counts."""

from __future__ import annotations

from typing import Any

from ...budget.weight import weigh
from ..costs import ORDER, Arguments, amount, big_int, bits, length, modest, written_digits
from ..declare import Topic
from ..entry import NOTHING, Cost, Demand, Passes, Trait
from ..operators import products
from ..results import LIST
from ..shapes import ANY, FLOAT

TOPIC = Topic(traits=Trait.DECIMAL)
function = TOPIC.function

_SHORT = {float, bool}


def _sizes(*arguments: Any) -> list[float]:
    """The bits in each number that is not a float, when it is written as a fraction."""
    sizes: list[float] = []
    for argument in arguments:
        values = argument if length(argument) else (argument,)
        if not _SHORT.issuperset(map(type, values)):
            sizes += [bits(value) or written_digits(value) * 3.33 for value in values]
    return sizes


def _exact(*arguments: Any, **keywords: Any) -> Demand:
    sizes = _sizes(*arguments, *keywords.values())
    total = big_int(2 * max(sizes, default=0))
    steps = sum(big_int(size).steps for size in sizes if size > 120)
    # Every number is added to a total as long as the longest.
    return total._replace(steps=10 * (total.steps + steps) + len(sizes) * total.elements / 16)


def _harmonic(data: Any, weights: Any = None) -> Demand:
    """Reciprocals that are not floats have unrelated denominators, which multiply."""
    sizes = _sizes(data, weights)
    return _exact(data, weights) if max(sizes, default=0) > 120 else NOTHING


def _quantiles(data: Any, *, n: Any = 4, method: Any = "") -> Demand:
    cuts = amount(n)
    if not length(data):
        return NOTHING
    if set(map(type, data)) <= {float, bool}:
        return Demand(cuts, 32, 10 * cuts)
    # Interpolating multiplies two items by up to `n`, which repeats them if they are sequences.
    repeats = cuts if isinstance(next(iter(data)), (str, bytes, list, tuple)) else 1
    return Demand(cuts * max(map(weigh, data)) * repeats, 8, 10 * cuts)


def _settle_quantiles(arguments: Arguments) -> float | None:
    cuts = modest(arguments, "n") if "n" in arguments else 4
    return None if cuts is None else max(cuts, 1)


def _weighted(data: Any, weights: Any = None) -> Demand:
    return products(data, weights)


def _regression(x: Any, y: Any, /, *, proportional: Any = False) -> Demand:
    # Only through the origin are items multiplied before they are known to be numbers.
    return products(x, y) if proportional else NOTHING


_EXACT = Cost(200, 16, predict=_exact, gather=("data",))
_HARMONIC = Cost(200, 24, predict=_harmonic, gather=("data", "weights"))
_QUANTILES = Cost(20, 4, predict=_quantiles, settle=_settle_quantiles, gather=("data",))
_FLOATS = Cost(20, 4, growth=0)
_WEIGHTED = _FLOATS._replace(
    predict=_weighted,
    settle=lambda arguments: None if "weights" in arguments else 0,
    gather=("data", "weights"),
)

for _signature, _returns, _cost, _result in (
    ("mean(data)", ANY, _EXACT, 3),
    ("variance(data, xbar=)", ANY, _EXACT, 3),
    ("pvariance(data, mu=)", ANY, _EXACT, 2),
    ("stdev(data, xbar=)", ANY, _EXACT, 3**0.5),
    ("pstdev(data, mu=)", ANY, _EXACT, 2**0.5),
    ("harmonic_mean(data, weights=)", ANY, _HARMONIC, 2.0),
    ("fmean(data, weights=)", FLOAT, _WEIGHTED, 3.0),
    ("median(data)", ANY, ORDER, 4),
    ("median_low(data)", ANY, ORDER, 4),
    ("median_high(data)", ANY, ORDER, 4),
    ("median_grouped(data, interval=)", ANY, ORDER, 3.75),
    ("mode(data)", ANY, ORDER, 4),
    ("multimode(data)", LIST, ORDER, [4]),
    ("quantiles(data, *, n=, method=)", LIST, _QUANTILES, [1.0, 4.0, 4.0]),
):
    _example = f"statistics.{_signature.partition('(')[0]}([1, 4, 4])"
    _once = ("data",) if _signature.startswith(("mean", "fmean")) else ()
    function(
        f"statistics.{_signature}",
        _returns,
        _cost,
        _example,
        _result,
        iterates=_once,
        kernel="median" if _signature == "median(data)" else None,
        passes=Passes.AGGREGATES,
    )

function(
    "statistics.geometric_mean(data)",
    FLOAT,
    _FLOATS,
    "statistics.geometric_mean([1, 1])",
    1.0,
    passes=Passes.AGGREGATES,
)
function(
    "statistics.covariance(x, y, /)", FLOAT, _FLOATS, "statistics.covariance([1, 3], [2, 6])", 4.0
)
function(
    "statistics.correlation(x, y, /, *, method=)",
    FLOAT,
    _FLOATS,
    "statistics.correlation([1, 3], [2, 6])",
    1.0,
)
function(
    "statistics.linear_regression(x, y, /, *, proportional:peek=)",
    ANY,
    _FLOATS._replace(predict=_regression),
    "statistics.linear_regression([1, 3], [2, 6]).slope",
    2.0,
)
