"""Dates, datetimes and timedeltas."""

from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Constant, Scalars, Zoned, either
from ....columns.arrays import (
    DATE,
    DATETIME,
    EPOCH,
    FLOAT,
    INT,
    TIMEDELTA,
    integer,
    real,
    repeat,
)
from .comparisons import compare
from .numbers import checked, floats, floor_divide, inexact, ints, whole
from .registry import Durations, Ints, Numbers, arrow_of, kernel

_SECOND = 10**6
_DAY = 86_400 * _SECOND
_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = ((limit - EPOCH) // _MICROSECOND for limit in (datetime.min, datetime.max))
_ZERO = integer(0)


def local_of(column: Column) -> Array | None:
    """The dates, or the datetimes without their zone."""
    if isinstance(column, Zoned):
        return column.local
    return (
        arrow_of(column) if isinstance(column, Scalars) and column.cls in (date, datetime) else None
    )


def _count(values: Any) -> Any:
    """Microseconds: of a timedelta, or from 1970 to a date or datetime."""
    return (values.cast(DATETIME) if values.type == DATE else values).cast(INT)


def _offset(zone: timezone) -> int:
    return zone.utcoffset(None) // _MICROSECOND


def moments(counts: Array, zone: timezone | None, unsure: Any = None) -> tuple[Column, Any]:
    # A day's margin keeps the moment in range in UTC too.
    outside = pc.or_(
        pc.less(counts, integer(_FIRST + _DAY)), pc.greater(counts, integer(_LAST - _DAY))
    )
    local = (pc.if_else(outside, _ZERO, counts) if outside.true_count else counts).view(DATETIME)
    return Scalars(local) if zone is None else Zoned(local, zone), either(unsure, outside)


def as_dates(found: tuple[Column, Any]) -> tuple[Column, Any]:
    return Scalars(local_of(found[0]).cast(DATE)), found[1]  # type: ignore[union-attr]


# Parts

_CLOCK = {"hour": (3600, 24), "minute": (60, 60), "second": (1, 60)}


def part_of(local: Array, name: str) -> Array | None:
    if name in ("year", "month", "day") or (name in _CLOCK and local.type == DATETIME):
        return pc.call_function(name, [local])
    if name == "microsecond" and local.type == DATETIME:
        return pc.modulo(_count(local), integer(_SECOND))
    return None


@kernel(".")
def part(name: str, value: Column) -> Any:
    local = local_of(value)
    return None if local is None else part_of(local, name)


@kernel(".")
def part_of_duration(name: str, value: Durations) -> Any:
    if name == "seconds":
        return pc.divide(pc.modulo(_count(value), integer(_DAY)), integer(_SECOND))
    return floor_divide(_count(value), integer(_DAY)) if name == "days" else None


def _of_local(name: str, compute: Callable[[Array], Array]) -> None:
    @kernel(name)
    def of_local(value: Column) -> Any:
        local = local_of(value)
        return None if local is None else compute(local)


_of_local("date part", lambda local: local.cast(DATE))
_of_local("weekday", pc.day_of_week)
_of_local("isoweekday", lambda local: pc.day_of_week(local, count_from_zero=False))
_of_local("toordinal", lambda x: pc.add(x.cast(DATE).view(pa.int32()), integer(EPOCH.toordinal())))


@kernel("total_seconds")
def total_seconds(value: Durations) -> Any:
    return pc.divide(floats(_count(value)), real(_SECOND)), inexact(_count(value))


@kernel("timestamp")
def timestamp(value: Zoned) -> Any:
    return total_seconds(pc.subtract(_count(value.local), integer(_offset(value.zone))))


# Arithmetic


def _instants(column: Column) -> tuple[Any, str] | None:
    """Microseconds from 1970, and the kind of value. Only values of one kind compare."""
    if isinstance(column, Zoned):
        return pc.subtract(_count(column.local), integer(_offset(column.zone))), "aware"
    value: Any = column.value if isinstance(column, Constant) else None
    if type(value) is datetime and type(value.tzinfo) is timezone:
        local = (value.replace(tzinfo=None) - EPOCH) // _MICROSECOND
        return integer(local - _offset(value.tzinfo)), "aware"
    values = arrow_of(column) if column.cls in (date, datetime, timedelta) else None
    return None if values is None else (_count(values), column.cls.__name__)


def _comparison(symbol: str) -> None:
    @kernel(symbol)
    def of_zoned(a: Zoned | Constant, b: Zoned | Constant) -> Any:
        x, y = _instants(a), _instants(b)
        return compare(symbol, x[0], y[0]) if x and y and x[1] == y[1] else None


for _symbol in ("==", "!=", "<", "<=", ">", ">="):
    _comparison(_symbol)


@kernel("-")
def difference(a: Column, b: Column) -> Any:
    x, y = _instants(a), _instants(b)
    if not x or not y or x[1] != y[1] or x[1] == "timedelta":
        return None
    return pc.subtract(x[0], y[0]).view(TIMEDELTA)


def _shift(symbol: str, function: str) -> None:
    @kernel(symbol)
    def shifted(moment: Column, duration: Durations) -> Any:
        start = moment.local if isinstance(moment, Zoned) else arrow_of(moment)
        if start is None or moment.cls not in (date, datetime):
            return None
        step = _count(duration)
        if moment.cls is date:  # A date ignores all but the days.
            step = pc.subtract(step, pc.modulo(step, integer(_DAY)))
        counts, unsure = checked(function, _count(start), step)
        found = moments(counts, getattr(moment, "zone", None), unsure)
        return as_dates(found) if moment.cls is date else found


_shift("+", "add")
_shift("-", "subtract")


# Making them

_UNITS = {"weeks": 7 * _DAY, "days": _DAY, "hours": 3600 * _SECOND, "minutes": 60 * _SECOND}
_UNITS |= {"seconds": _SECOND, "milliseconds": 1000, "microseconds": 1}


@kernel("timedelta")
def make_duration(**amounts: Ints) -> Any:
    total, unsure = _ZERO, None
    for unit, amount in amounts.items():
        total = pc.add(total, pc.multiply(amount, integer(_UNITS[unit])))
        unsure = either(unsure, pc.greater(pc.abs(floats(amount)), real(1e18 / _UNITS[unit])))
    return total.view(TIMEDELTA), unsure


@kernel("utcfromtimestamp")
def from_seconds(timestamp: Numbers, /) -> Any:
    unsure = pc.invert(pc.less(pc.abs(floats(timestamp)), real(1e12)))
    if timestamp.type != FLOAT:
        return moments(pc.multiply(ints(timestamp), integer(_SECOND)), None, unsure)
    seconds = pc.trunc(timestamp)
    fraction = pc.round(pc.multiply(pc.subtract(timestamp, seconds), real(_SECOND)))
    counts = pc.add(pc.multiply(whole(seconds)[0], integer(_SECOND)), whole(fraction)[0])
    return moments(counts, None, unsure)


@kernel("fromtimestamp")
def from_timestamp(timestamp: Numbers, tz: timezone) -> Any:
    in_utc, unsure = from_seconds(timestamp)
    return moments(pc.add(_count(in_utc.array), integer(_offset(tz))), tz, unsure)


def from_parts(parts: dict[str, Any], length: int) -> tuple[Array, Array]:
    """Microseconds from 1970, and flags for the rows whose parts name no moment."""
    year, month, day = (
        pc.add(repeat(0, length), parts.get(name, integer(default)))
        for name, default in (("year", 1900), ("month", 1), ("day", 1))
    )
    limits = [(year, 1, 9999), (month, 1, 12), (day, 1, 31)]
    seconds = _ZERO
    for name, (unit, count) in _CLOCK.items():
        if name in parts:
            seconds = pc.add(seconds, pc.multiply(parts[name], integer(unit)))
            limits.append((parts[name], 0, count - 1))
    fraction = parts.get("microsecond", _ZERO)
    limits.append((fraction, 0, _SECOND - 1))
    invalid = either(
        *[pc.or_(pc.less(x, integer(low)), pc.greater(x, integer(high))) for x, low, high in limits]
    )
    months = pc.if_else(
        invalid, integer(1970 * 12 + 1), pc.add(pc.multiply(year, integer(12)), month)
    )
    encoded = months.dictionary_encode()
    firsts = [date((n - 1) // 12, (n - 1) % 12 + 1, 1) for n in encoded.dictionary.to_pylist()]
    before = pa.array([first.toordinal() - EPOCH.toordinal() - 1 for first in firsts], INT)
    days = pc.add(before.take(encoded.indices), pc.if_else(invalid, integer(1), day))
    past_its_month = pc.not_equal(pc.day(days.cast(pa.int32()).view(DATE)), day)
    counts = pc.add(pc.multiply(days, integer(_DAY)), pc.multiply(seconds, integer(_SECOND)))
    return pc.add(counts, fraction), pc.or_(invalid, past_its_month)


@kernel("datetime")
def make_datetime(*numbers: Ints) -> Any:
    if not 3 <= len(numbers) <= 6:
        return None
    length = max(len(each) for each in numbers if isinstance(each, pa.Array))
    parts = dict(zip(("year", "month", "day", *_CLOCK), numbers, strict=False))
    counts, invalid = from_parts(parts, length)
    return moments(counts, None, invalid)


@kernel("date")
def make_date(year: Ints, month: Ints, day: Ints, /) -> Any:
    return as_dates(make_datetime(year, month, day))


@kernel("replace")
def replace_parts(value: Scalars | Zoned, **given: Column) -> Any:
    if (local := local_of(value)) is None:
        return None
    zone: Any = getattr(value, "zone", None)
    if isinstance(given.get("tzinfo"), Constant):
        zone = given.pop("tzinfo").value  # type: ignore[attr-defined]
    parts = {
        name: part_of(local, name) for name in ("year", "month", "day", *_CLOCK, "microsecond")
    }
    parts = {name: part for name, part in parts.items() if part is not None}
    new = {name: arrow_of(column) if column.cls is int else None for name, column in given.items()}
    if any(name not in parts or part is None for name, part in new.items()):
        return None
    if zone is not None and type(zone) is not timezone:
        return None
    counts, invalid = from_parts(parts | new, len(local))
    found = moments(counts, zone, invalid)
    return as_dates(found) if value.cls is date else found
