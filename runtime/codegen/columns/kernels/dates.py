"""Dates, datetimes and timedeltas."""

import locale
import re
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Constant, Scalars, either, merge
from ....columns.arrays import (
    BYTES,
    DATE,
    DATETIME,
    EPOCH,
    FLOAT,
    INT,
    TEXT,
    TIMEDELTA,
    as_mask,
    fits,
    integer,
    positions,
    real,
    repeat,
    replaced,
    string,
)
from ....columns.model import gather
from ....columns.text import joined, scalar_texts
from .characters import as_literal, byte_lengths
from .comparisons import compare
from .numbers import checked, floats, floor_divide, inexact, ints, whole
from .registry import Durations, Ints, Numbers, Text, arrow_of, kernel

_SECOND = 10**6
_DAY = 86_400 * _SECOND
_MICROSECOND = timedelta(microseconds=1)
_FIRST, _LAST = ((limit - EPOCH) // _MICROSECOND for limit in (datetime.min, datetime.max))
_MAX_ZONES = 8
_ZERO = integer(0)


class Zoned(Column):
    """Datetimes that have one fixed offset. `local` is what their clocks show."""

    cls = datetime

    def __init__(self, local: Array, zone: timezone) -> None:
        super().__init__(len(local))
        self.local, self.zone = local, zone

    def to_python(self) -> list[Any]:
        return [value.replace(tzinfo=self.zone) for value in Scalars(self.local).to_python()]

    def _take(self, rows: Array) -> Column:
        return Zoned(self.local.take(rows), self.zone)


def _local(column: Column) -> Array | None:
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


def _moments(counts: Array, zone: timezone | None, unsure: Any = None) -> tuple[Column, Any]:
    # A day's margin keeps the moment in range in UTC too.
    outside = pc.or_(
        pc.less(counts, integer(_FIRST + _DAY)), pc.greater(counts, integer(_LAST - _DAY))
    )
    local = (pc.if_else(outside, _ZERO, counts) if outside.true_count else counts).view(DATETIME)
    return Scalars(local) if zone is None else Zoned(local, zone), either(unsure, outside)


def _as_dates(found: tuple[Column, Any]) -> tuple[Column, Any]:
    return Scalars(_local(found[0]).cast(DATE)), found[1]  # type: ignore[union-attr]


# Parts

_CLOCK = {"hour": (3600, 24), "minute": (60, 60), "second": (1, 60)}


def _part(local: Array, name: str) -> Array | None:
    if name in ("year", "month", "day") or (name in _CLOCK and local.type == DATETIME):
        return pc.call_function(name, [local])
    if name == "microsecond" and local.type == DATETIME:
        return pc.modulo(_count(local), integer(_SECOND))
    return None


@kernel(".")
def part(name: str, value: Column) -> Any:
    local = _local(value)
    return None if local is None else _part(local, name)


@kernel(".")
def part_of_duration(name: str, value: Durations) -> Any:
    if name == "seconds":
        return pc.divide(pc.modulo(_count(value), integer(_DAY)), integer(_SECOND))
    return floor_divide(_count(value), integer(_DAY)) if name == "days" else None


def _of_local(name: str, compute: Callable[[Array], Array]) -> None:
    @kernel(name)
    def of_local(value: Column) -> Any:
        local = _local(value)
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
        found = _moments(counts, getattr(moment, "zone", None), unsure)
        return _as_dates(found) if moment.cls is date else found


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
        return _moments(pc.multiply(ints(timestamp), integer(_SECOND)), None, unsure)
    seconds = pc.trunc(timestamp)
    fraction = pc.round(pc.multiply(pc.subtract(timestamp, seconds), real(_SECOND)))
    counts = pc.add(pc.multiply(whole(seconds)[0], integer(_SECOND)), whole(fraction)[0])
    return _moments(counts, None, unsure)


@kernel("fromtimestamp")
def from_timestamp(timestamp: Numbers, tz: timezone) -> Any:
    in_utc, unsure = from_seconds(timestamp)
    return _moments(pc.add(_count(in_utc.array), integer(_offset(tz))), tz, unsure)


def _from_parts(parts: dict[str, Any], length: int) -> tuple[Array, Array]:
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
    counts, invalid = _from_parts(parts, length)
    return _moments(counts, None, invalid)


@kernel("date")
def make_date(year: Ints, month: Ints, day: Ints, /) -> Any:
    return _as_dates(make_datetime(year, month, day))


@kernel("replace")
def replace_parts(value: Scalars | Zoned, **given: Column) -> Any:
    if (local := _local(value)) is None:
        return None
    zone: Any = getattr(value, "zone", None)
    if isinstance(given.get("tzinfo"), Constant):
        zone = given.pop("tzinfo").value  # type: ignore[attr-defined]
    parts = {name: _part(local, name) for name in (*_NUMERIC.values(), "microsecond")}
    parts = {name: part for name, part in parts.items() if part is not None}
    new = {name: arrow_of(column) if column.cls is int else None for name, column in given.items()}
    if any(name not in parts or part is None for name, part in new.items()):
        return None
    if zone is not None and type(zone) is not timezone:
        return None
    counts, invalid = _from_parts(parts | new, len(local))
    found = _moments(counts, zone, invalid)
    return _as_dates(found) if value.cls is date else found


# Text

_NUMERIC = {"Y": "year", "m": "month", "d": "day", "H": "hour", "M": "minute", "S": "second"}
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_TOKEN = re.compile(r"%.?|[^%]+", re.DOTALL)
_ISO = ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S")


def _has_english_names() -> bool:
    return locale.setlocale(locale.LC_TIME).partition(".")[0] in ("C", "POSIX")


@cache
def _names(names: tuple[str, ...], width: int | None) -> Array:
    return pa.array([name[:width] for name in names], TEXT)


@cache
def _two_digits() -> Array:
    return pa.array([f"{number:02}" for number in range(100)], TEXT)


def _widths(tokens: list[str], example: str) -> list[tuple[str, int]] | None:
    """An RE2 pattern and a width for each token, if every token has a fixed width."""
    found = []
    for at, token in enumerate(tokens):
        rest = example[sum(width for _, width in found) :]
        following = "".join(tokens[at + 1 : at + 2])
        if token[0] != "%" and token.isascii() and not token[0].isdigit():
            found.append((as_literal(token), len(token)))
        elif token[1:] in _NUMERIC and token[0] == "%":
            width = 4 if token == "%Y" else 2
            found.append((f"[0-9]{{{width}}}", width))
        elif token == "%b" and _has_english_names():
            found.append((f"(?:{'|'.join(name[:3] for name in _MONTHS)})", 3))
        elif token == "%f" and following[:1] in ("", "Z", " ") + ("%",) * (following == "%z"):
            width = 3 if re.match(r"\d{3}(?!\d)", rest) else 6
            found.append((f"[0-9]{{{width}}}", width))
        elif token == "%z" and following in ("", "]"):
            colon = ":" * (rest[3:4] == ":")
            offset = (f"[-+](?:[01][0-9]|2[0-3]){colon}[0-5][0-9]", 5 + len(colon))
            found.append(("Z", 1) if rest[:1] == "Z" else offset)
        else:
            return None
    return found


def _parse(text: Array, template: str, example: str) -> tuple[Column, Any] | None:
    """Reads the rows that have the layout of `example`, with every number at its full width."""
    tokens = _TOKEN.findall(template)
    directives = [token.replace("b", "m") for token in tokens if token[0] == "%"]
    layout = _widths(tokens, example)
    # Without a year, newer Pythons warn.
    if layout is None or len(set(directives)) < len(directives) or "%Y" not in directives:
        return None
    matches = pc.match_substring_regex(text, rf"\A{''.join(each for each, _ in layout)}\z")
    if not matches.true_count:
        return None
    if matches.false_count:
        text = replaced(text, pc.invert(matches))
    parts, zones, start = {}, None, 0
    for token, (_, width) in zip(tokens, layout, strict=True):
        start += width
        if token[0] != "%":
            continue
        piece = pc.binary_slice(text.view(BYTES), start - width, start).view(TEXT)
        if token == "%b":
            parts["month"] = pc.add(pc.index_in(piece, _names(_MONTHS, 3)), integer(1))
        elif token == "%f":
            parts["microsecond"] = pc.multiply(piece.cast(INT), integer(10 ** (6 - width)))
        elif token == "%z":
            zones = piece.dictionary_encode()
        else:
            parts[_NUMERIC[token[1]]] = piece.cast(INT)
    counts, invalid = _from_parts(parts, len(text))
    naive, unsure = _moments(counts, None, pc.or_(invalid, pc.invert(matches)))
    if zones is None:
        return naive, unsure
    pieces = []
    for number, name in enumerate(zones.dictionary.to_pylist()[:_MAX_ZONES]):
        rows = positions(pc.equal(zones.indices, integer(number)))
        zone: Any = datetime.fromisoformat(f"2000-01-01T00:00:00{name}").tzinfo
        pieces.append((rows, Zoned(_local(naive).take(rows), zone)))  # type: ignore[union-attr]
    others = pc.greater_equal(zones.indices, integer(_MAX_ZONES))
    return merge(pieces, len(text)), either(unsure, others)


def _parse_distinct(text: Array, template_for: Callable[[str], str | None], dates: bool) -> Any:
    encoded = text.dictionary_encode()
    values, indices = encoded.dictionary, encoded.indices
    usual = pc.mode(byte_lengths(text))[0]["mode"]
    example = values[pc.index(byte_lengths(values), usual).as_py()].as_py()
    if not (template := template_for(example)) or not (found := _parse(values, template, example)):
        return None
    moments, unsure = _as_dates(found) if dates else found
    return gather(moments, indices), None if as_mask(unsure) is None else unsure.take(indices)


@kernel("strptime")
def strptime(text: Text, template: str) -> Any:
    return _parse_distinct(text, lambda _: template, dates=False)


def _iso_template(example: str) -> str:
    if len(example) <= 10:
        return _ISO[0]
    fraction, zone = example[19:20] == ".", bool(re.search(r"[-+Z]", example[19:]))
    return _ISO[1 if example[10] == "T" else 2] + ".%f" * fraction + "%z" * zone


@kernel("datetime from ISO")
def datetime_from_iso(text: Text) -> Any:
    return _parse_distinct(text, _iso_template, dates=False)


@kernel("date from ISO")
def date_from_iso(text: Text) -> Any:
    return _parse_distinct(text, lambda _: _ISO[0], dates=True)


@kernel("strftime")
def strftime(value: Column, template: str) -> Any:
    local = _local(value)
    if local is None or not template or not fits(template) or "\0" in template or template[64:]:
        return None
    local, pieces = local.cast(DATETIME), []
    year = pc.year(local)
    for token in _TOKEN.findall(template):
        if token[0] != "%":
            pieces.append(string(token))
        elif token == "%Y":
            pieces.append(year.cast(TEXT))
        elif token[1:] in _NUMERIC:
            pieces.append(_two_digits().take(_part(local, _NUMERIC[token[1]])))
        elif token in ("%a", "%A") and _has_english_names():
            pieces.append(
                _names(_WEEKDAYS, 3 if token == "%a" else None).take(pc.day_of_week(local))
            )
        elif token in ("%b", "%B") and _has_english_names():
            month = pc.subtract(pc.month(local), integer(1))
            pieces.append(_names(_MONTHS, 3 if token == "%b" else None).take(month))
        else:
            return None
    # Whether an early year is padded depends on the C library.
    return None if "%" not in template else (joined(*pieces), pc.less(year, integer(1000)))


@kernel("isoformat")
def isoformat(value: Column, sep: str | None = None) -> Any:
    local = _local(value)
    if local is None or sep not in (None, "T", " ") or (sep and local.type == DATE):
        return None
    text = scalar_texts(local)
    if sep == " ":
        text = pc.binary_replace_slice(text, 10, 11, sep)
    if isinstance(value, Zoned):
        text = joined(text, EPOCH.replace(tzinfo=value.zone).isoformat()[19:])
    return text, None
