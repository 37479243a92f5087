"""The classes that a tree may name, and the parts of library values that it may read.

Classes are listed by dotted name, so that asking about one imports only its own module.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module

from .shapes import ANY, BOOL, BYTES, FLOAT, INT, STR, Shape

PLAIN_TYPES = frozenset(
    """bool bytes complex dict float frozenset int list range set str tuple types.NoneType
    collections.Counter collections.OrderedDict collections.defaultdict collections.abc.Iterable
    collections.abc.Mapping collections.abc.Sequence collections.abc.Set datetime.date
    datetime.datetime datetime.time datetime.timedelta datetime.timezone decimal.Decimal
    ipaddress.IPv4Address ipaddress.IPv4Network ipaddress.IPv6Address ipaddress.IPv6Network
    collections.deque uuid.UUID
    numbers.Integral numbers.Number numbers.Real re.Match re.Pattern""".split()  # noqa: SIM905
)

ERROR_TYPES = frozenset(
    """ArithmeticError AssertionError AttributeError Exception FloatingPointError IndexError
    KeyError LookupError NameError NotImplementedError OSError OverflowError RuntimeError
    StopIteration TypeError UnboundLocalError UnicodeDecodeError UnicodeEncodeError UnicodeError
    ValueError ZeroDivisionError binascii.Error csv.Error decimal.DecimalException
    decimal.DivisionByZero decimal.InvalidOperation decimal.Overflow ipaddress.AddressValueError
    ipaddress.NetmaskValueError json.JSONDecodeError statistics.StatisticsError
    zoneinfo.ZoneInfoNotFoundError""".split()  # noqa: SIM905
)


def _parts(**names: str) -> dict[str, Shape]:
    shapes = {"int": INT, "float": FLOAT, "bool": BOOL, "str": STR, "bytes": BYTES, "any": ANY}
    return {name: shapes[shape] for shape, listed in names.items() for name in listed.split()}


_RANGE = _parts(any="min max resolution")
_DATE = _RANGE | _parts(int="year month day")
_TIME = _RANGE | _parts(int="hour minute second microsecond fold", any="tzinfo")
_INT = _parts(int="real imag numerator denominator")
_URL = _parts(any="scheme netloc path query fragment username password hostname port")
_IP = _parts(
    int="version max_prefixlen",
    str="compressed exploded reverse_pointer",
    bool="is_global is_link_local is_loopback is_multicast is_private is_reserved is_unspecified",
)
_ADDRESS = _IP | _parts(bytes="packed")
_ADDRESS6 = _ADDRESS | _parts(bool="is_site_local", any="ipv4_mapped scope_id sixtofour teredo")
_MASKED = _parts(str="with_hostmask with_netmask with_prefixlen", any="hostmask netmask")
_INTERFACE = _MASKED | _parts(any="ip network")
_NETWORK = (
    _IP | _MASKED | _parts(int="num_addresses prefixlen", any="broadcast_address network_address")
)

FIELDS: Mapping[str, Mapping[str, Shape]] = {
    "bool": _INT,
    "int": _INT,
    "float": _parts(float="real imag"),
    "complex": _parts(float="real imag"),
    "range": _parts(int="start stop step"),
    "datetime.date": _DATE,
    "datetime.time": _TIME,
    "datetime.datetime": _DATE | _TIME,
    "datetime.timezone": _parts(any="min max utc"),
    "datetime.timedelta": _RANGE | _parts(int="days seconds microseconds"),
    "datetime.IsoCalendarDate": _parts(int="year week weekday"),
    "time.struct_time": _parts(
        any="tm_year tm_mon tm_mday tm_hour tm_min tm_sec tm_wday tm_yday tm_isdst "
        "tm_zone tm_gmtoff"
    ),
    "zoneinfo.ZoneInfo": _parts(any="key"),
    "decimal.Decimal": _parts(any="real imag"),
    "uuid.UUID": _parts(str="hex urn", int="int", bytes="bytes", any="version"),
    "re.Pattern": _parts(int="flags groups", any="pattern"),
    "re.Match": _parts(int="pos endpos", any="lastgroup lastindex re regs string"),
    "collections.deque": _parts(any="maxlen"),
    "urllib.parse.ParseResult": _URL | _parts(any="params"),
    "urllib.parse.ParseResultBytes": _URL | _parts(any="params"),
    "urllib.parse.SplitResult": _URL,
    "urllib.parse.SplitResultBytes": _URL,
    "ipaddress.IPv4Address": _ADDRESS,
    "ipaddress.IPv6Address": _ADDRESS6,
    "ipaddress.IPv4Interface": _ADDRESS | _INTERFACE,
    "ipaddress.IPv6Interface": _ADDRESS6 | _INTERFACE,
    "ipaddress.IPv4Network": _NETWORK,
    "ipaddress.IPv6Network": _NETWORK | _parts(bool="is_site_local"),
}


def _load(name: str) -> type:
    module, _, attribute = name.rpartition(".")
    if name == "datetime.IsoCalendarDate":  # not exported
        return type(import_module(module).date.min.isocalendar())
    found: type = getattr(import_module(module) if module else builtins, attribute)
    return found


def _name_among(cls: type, names: frozenset[str] | Mapping[str, object]) -> str | None:
    for name in names:
        module, _, attribute = name.rpartition(".")
        loaded = (module or "builtins") in sys.modules
        if attribute == cls.__name__ and loaded and _load(name) is cls:
            return name
    return None


def plain_type(name: str) -> type | None:
    """The class that `isinstance` may test for under this name."""
    return _load(name) if name in PLAIN_TYPES else None


def error_type(name: str) -> type[Exception] | None:
    """The exception that a helper may raise or catch under this name."""
    return _load(name) if name in ERROR_TYPES else None


def type_name(cls: object) -> str | None:
    """The name for which `plain_type` or `error_type` gives `cls`."""
    return _name_among(cls, PLAIN_TYPES | ERROR_TYPES) if isinstance(cls, type) else None


def fields(cls: type) -> Mapping[str, Shape]:
    """The parts that may be read from a value of exactly this class."""
    name = cls.__name__ if cls.__module__ == "builtins" else f"{cls.__module__}.{cls.__name__}"
    return FIELDS[name] if name in FIELDS and _load(name) is cls else {}


@cache
def field_names() -> frozenset[str]:
    return frozenset(name for parts in FIELDS.values() for name in parts)
