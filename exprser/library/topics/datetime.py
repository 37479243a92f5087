"""datetime, without the clock. What would use the machine's time zone is an error."""

from __future__ import annotations

from datetime import date, datetime, time, timedelta, timezone
from typing import Any, NoReturn

from ..costs import MODEST, SMALL, Arguments
from ..declare import Topic
from ..entry import Cost
from ..formats import check_strftime, check_zone_directives, local_zone, strftime
from ..shapes import ANY, FLOAT, INT, STR, Shape

TOPIC = Topic()
function, method = TOPIC.function, TOPIC.method

TOPIC.expose("datetime", "MAXYEAR MINYEAR UTC")
TOPIC.expose("datetime.timezone", "max min utc")
for _class in ("date", "datetime", "time", "timedelta"):
    TOPIC.expose(f"datetime.{_class}", "max min resolution")

DATE, DATETIME, TIME = Shape(date), Shape(datetime), Shape(time)
_UTC = "tz=datetime.timezone.utc"


def _fromtimestamp(timestamp: Any, tz: Any = None) -> datetime:
    if tz is None:
        raise local_zone("fromtimestamp without a zone", f"pass {_UTC}, or another zone")
    return datetime.fromtimestamp(timestamp, tz)


def _lacks_zone(arguments: Arguments) -> bool:
    return "tz" not in arguments or (arguments["tz"].constant and arguments["tz"].value is None)


def _foresee_strftime(arguments: Arguments) -> None:
    check_zone_directives(arguments["format"].value)


def _date_fromtimestamp(timestamp: Any) -> NoReturn:
    raise local_zone("date.fromtimestamp", f"write datetime.fromtimestamp(t, {_UTC}).date()")


def _naive(what: str) -> Exception:
    hint = f"give it one first: .replace(tzinfo=datetime.timezone.utc), or make it with {_UTC}"
    return local_zone(f"{what} on a datetime without a zone", hint)


def _timestamp(moment: datetime) -> float:
    if datetime.utcoffset(moment) is None:
        raise _naive("timestamp()")
    return datetime.timestamp(moment)


def _astimezone(moment: datetime, /, tz: Any = None) -> datetime:
    if tz is None:
        raise local_zone("astimezone without a zone", f"pass {_UTC}, or another zone")
    if datetime.utcoffset(moment) is None:
        raise _naive("astimezone()")
    return datetime.astimezone(moment, tz)


def _formatter(cls: Any) -> Any:
    def run(value: Any, /, format: Any) -> Any:
        check_strftime(format)
        return cls.strftime(value, format)

    return run


def _parser(cls: Any) -> Any:
    def run(text: Any, format: Any, /) -> Any:
        check_strftime(format, parsing=True)
        parsed = cls.strptime(text, format)
        # %Z also accepts the names of the machine's own zone.
        if "%Z" in format.replace("%%", "") and not any(n in text.upper() for n in ("UTC", "GMT")):
            raise ValueError(f"time data {text!r} does not match format {format!r}")
        return parsed

    return run


def _settle_strftime(arguments: Arguments) -> float | None:
    template = arguments["format"]
    if not template.constant or type(template.value) is not str or template.value.count("%Z") > 1:
        return None
    return 16 if strftime(None, template.value).elements <= 4 * MODEST + 32 else None


_MAKE = Cost(4)
_TEXT = Cost(10, growth=0)
_FORMAT = Cost(30, growth=16, predict=strftime, settle=_settle_strftime)
_PARSE = Cost(150, 16)
_CLOCK = "hour=, minute=, second=, microsecond=, tzinfo=, *, fold="
_DAY = "datetime.date(2024, 3, 9)"
_MOMENT = "datetime.datetime(2024, 3, 9, 14, 5, tzinfo=datetime.UTC)"
_HOUR = "datetime.time(14, 5, tzinfo=datetime.UTC)"
_day = date(2024, 3, 9)
_midnight = datetime(2024, 3, 9)

# Making them

function(
    f"datetime.datetime(year, month, day, {_CLOCK})",
    DATETIME,
    _MAKE,
    f"{_MOMENT}.hour",
    14,
    kernel="datetime",
)
function("datetime.date(year, month, day)", DATE, _MAKE, f"{_DAY}.month", 3, kernel="date")
function(f"datetime.time({_CLOCK})", TIME, _MAKE, f"{_HOUR}.minute", 5)
function(
    "datetime.timedelta(days=, seconds=, microseconds=, milliseconds=, minutes=, hours=, weeks=)",
    Shape(timedelta),
    _MAKE,
    "datetime.timedelta(hours=36).days",
    1,
    kernel="timedelta",
)
function(
    "datetime.timezone(offset, name=)",
    Shape(timezone),
    _MAKE,
    "str(datetime.timezone(datetime.timedelta(hours=2)))",
    "UTC+02:00",
)
function(
    "datetime.datetime.combine(date, time, tzinfo=)",
    DATETIME,
    _MAKE,
    f"datetime.datetime.combine({_DAY}, datetime.time())",
    _midnight,
)
function(
    "datetime.datetime.fromtimestamp(timestamp, tz=)",
    DATETIME,
    _MAKE,
    f"datetime.datetime.fromtimestamp(0, {_UTC}).year",
    1970,
    run=_fromtimestamp,
    foresee=lambda arguments: _lacks_zone(arguments) and _fromtimestamp(0),
    kernel="fromtimestamp",
)
function(
    "datetime.datetime.utcfromtimestamp(timestamp, /)",
    DATETIME,
    _MAKE,
    "datetime.datetime.utcfromtimestamp(0).year",
    1970,
    imports=True,
    kernel="utcfromtimestamp",
)
function(
    "datetime.date.fromtimestamp(timestamp, /)",
    ANY,
    SMALL,
    "attempt(lambda: datetime.date.fromtimestamp(), None)",
    None,
    run=_date_fromtimestamp,
    foresee=lambda arguments: arguments and _date_fromtimestamp(0),
)
for _cls, _result, _text, _template, _since in (
    (datetime, _midnight, "2024-03-09", "%Y-%m-%d", None),
    (date, _day, "2024-03-09", "%Y-%m-%d", (3, 14)),
    (time, time(14, 5), "14:05", "%H:%M", (3, 14)),
):
    _name, _shape = f"datetime.{_cls.__name__}", Shape(_cls)
    _example = f'{_name}.fromisoformat("{_text}")'
    function(
        f"{_name}.fromisoformat(string, /)",
        _shape,
        _MAKE,
        _example,
        _result,
        kernel=None if _cls is time else f"{_cls.__name__} from ISO",
    )
    _example = f'{_name}.strptime("{_text}", "{_template}")'
    _signature = f"{_name}.strptime(string, format, /)"
    function(
        _signature,
        _shape,
        _PARSE,
        _example,
        _result,
        run=_parser(_cls),
        since=_since,
        kernel="strptime" if _cls is datetime else None,
    )
    if _cls is not time:
        _example = f"{_name}.fromordinal(738954)"
        function(f"{_name}.fromordinal(ordinal, /)", _shape, _MAKE, _example, _result)
        _example = f"{_name}.fromisocalendar(2024, 10, 6)"
        function(f"{_name}.fromisocalendar(year, week, day)", _shape, _MAKE, _example, _result)

# Their methods. Those that datetime inherits are declared for it too, as the likelier receiver.

for _cls, _sample in ((datetime, _MOMENT), (date, _DAY)):
    _name = f"datetime.{_cls.__name__}"
    method(f"{_name}.weekday()", INT, SMALL, f"{_sample}.weekday()", 5, kernel="weekday")
    method(f"{_name}.isoweekday()", INT, SMALL, f"{_sample}.isoweekday()", 6, kernel="isoweekday")
    method(f"{_name}.toordinal()", INT, SMALL, f"{_sample}.toordinal()", 738954, kernel="toordinal")
    method(f"{_name}.isocalendar()", ANY, _TEXT, f"{_sample}.isocalendar().week", 10)
    method(f"{_name}.ctime()", STR, _TEXT, f"{_sample}.ctime()[:10]", "Sat Mar  9")
    method(f"{_name}.timetuple()", ANY, _TEXT, f"{_sample}.timetuple().tm_yday", 69, imports=True)
    _example = f'{_sample}.strftime("%Y/%m")'
    method(
        f"{_name}.strftime(format)",
        STR,
        _FORMAT,
        _example,
        "2024/03",
        run=_formatter(_cls),
        foresee=_foresee_strftime,
        kernel="strftime",
    )
for _name, _sample in (("datetime.datetime", _MOMENT), ("datetime.time", _HOUR)):
    method(f"{_name}.utcoffset()", ANY, _MAKE, f"{_sample}.utcoffset()", timedelta(0))
    method(f"{_name}.dst()", ANY, _MAKE, f"{_sample}.dst()", None)
    method(f"{_name}.tzname()", ANY, _MAKE, f"{_sample}.tzname()", "UTC")

method(
    "datetime.datetime.isoformat(sep=, timespec=)",
    STR,
    _TEXT,
    f"{_MOMENT}.isoformat()",
    "2024-03-09T14:05:00+00:00",
    kernel="isoformat",
)
method(
    f"datetime.datetime.replace(year=, month=, day=, {_CLOCK})",
    DATETIME,
    _MAKE,
    f"{_MOMENT}.replace(minute=0).minute",
    0,
    kernel="replace",
)
method("datetime.datetime.date()", DATE, _MAKE, f"{_MOMENT}.date()", _day, kernel="date part")
method("datetime.datetime.time()", TIME, _MAKE, f"{_MOMENT}.time()", time(14, 5))
method("datetime.datetime.timetz()", TIME, _MAKE, f"{_MOMENT}.timetz().hour", 14)
method(
    "datetime.datetime.utctimetuple()", ANY, _TEXT, f"{_MOMENT}.utctimetuple()[3]", 14, imports=True
)
method(
    "datetime.datetime.timestamp()",
    FLOAT,
    _TEXT,
    f"{_MOMENT}.timestamp()",
    1709993100.0,
    run=_timestamp,
    kernel="timestamp",
)
method(
    "datetime.datetime.astimezone(tz=)",
    DATETIME,
    _MAKE,
    f"{_MOMENT}.astimezone(datetime.timezone(datetime.timedelta(hours=2))).hour",
    16,
    run=_astimezone,
    foresee=lambda arguments: _lacks_zone(arguments) and _astimezone(_midnight),
)
method(
    "datetime.date.isoformat()", STR, _TEXT, f"{_DAY}.isoformat()", "2024-03-09", kernel="isoformat"
)
method(
    "datetime.date.replace(year=, month=, day=)",
    DATE,
    _MAKE,
    f"{_DAY}.replace(day=1).day",
    1,
    kernel="replace",
)
method("datetime.time.isoformat(timespec=)", STR, _TEXT, f"{_HOUR}.isoformat()", "14:05:00+00:00")
method(f"datetime.time.replace({_CLOCK})", TIME, _MAKE, f"{_HOUR}.replace(hour=1).hour", 1)
method(
    "datetime.time.strftime(format)",
    STR,
    _FORMAT,
    f'{_HOUR}.strftime("%Hh")',
    "14h",
    run=_formatter(time),
    foresee=_foresee_strftime,
)
method(
    "datetime.timedelta.total_seconds()",
    FLOAT,
    SMALL,
    "datetime.timedelta(minutes=1).total_seconds()",
    60.0,
    kernel="total_seconds",
)
for _name, _outcome in (("utcoffset", timedelta(0)), ("dst", None), ("tzname", "UTC")):
    method(f"datetime.timezone.{_name}(dt, /)", ANY, _MAKE, f"datetime.UTC.{_name}(None)", _outcome)
