"""How each type that msgpack lacks is taken apart and put together.

A form's tag and parts are on the wire and never change. Its class is imported only when a value
of it is met, and matches exactly: a subclass has no form.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from importlib import import_module
from typing import Any, NamedTuple

from ..errors import ExprserError

MAX_INT_BITS = 1 << 20

TUPLE, SET, FROZENSET, RECORD = range(4)
"""The tags of containers, which have any number of parts."""
PATTERN = 16

_AMBIENT_ZONES = ("localtime", "posixrules")
_ZONE_PUNCTUATION = str.maketrans("", "", "+-_")


class Form(NamedTuple):
    tag: int
    module: str
    name: str
    parts: tuple[type | None, ...] | None
    """Each part's type (None for any), or None if `build` checks them."""
    split: Callable[[Any], Iterable[Any]]
    build: Callable[..., Any] = lambda cls, *parts: cls(*parts)
    """Takes the class and the parts."""
    since: int = 1
    """The format version that added it."""
    constant: bool = True
    """If not, it may be a record or a fold's zero, but no function's constant."""


def checked_bits(value: int) -> int:
    if (bits := value.bit_length()) > MAX_INT_BITS:
        raise ValueError(f"an integer has more than {MAX_INT_BITS:,} bits")
    return bits


def _split_int(value: int) -> tuple[bytes]:
    checked_bits(value)
    size = (~value if value < 0 else value).bit_length() // 8 + 1
    return (value.to_bytes(size, signed=True),)


def _build_int(_: type, data: bytes) -> int:
    if len(data) > MAX_INT_BITS // 8 + 1:
        raise ValueError(f"an integer has more than {MAX_INT_BITS:,} bits")
    return int.from_bytes(data, signed=True)


def _day(value: Any) -> tuple[int, ...]:
    return value.year, value.month, value.day


def _clock(value: Any) -> tuple[Any, ...]:
    return value.hour, value.minute, value.second, value.microsecond, value.tzinfo, value.fold


def _build_clock(cls: Any, *parts: Any) -> Any:
    return cls(*parts[:-1], fold=parts[-1])


def _build_week(_: type, *parts: int) -> Any:
    return import_module("datetime").date.fromisocalendar(*parts).isocalendar()


def _zone_key(key: str | None) -> str:
    """`key`, if it can name nothing but a zone of the IANA database."""
    if key is None:
        raise ValueError("a time zone read from a file has no key")
    parts = key.split("/")
    plain = all(p.isascii() and p.translate(_ZONE_PUNCTUATION).isalnum() for p in parts)
    if not plain or len(key) > 64 or parts[-1].lower() in _AMBIENT_ZONES:
        raise ValueError(f"{key[:64]!r} is not the name of a time zone")
    return key


def find_zone(key: str) -> Any:
    """`ZoneInfo(key)`, with errors that do not tell where this machine keeps its zones."""
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(key)
    except OSError as error:
        without_path = type(error)(error.errno, error.strerror, key)
    raise without_path


def _build_pattern(_: type, source: str | bytes, flags: int) -> Any:
    import re

    from ..library import patterns

    if type(source) not in (str, bytes):
        raise ValueError("a pattern must be text")
    patterns.profile(source, flags)  # Refuses a dangerous pattern before it is compiled.
    return re.compile(source, flags)


def _split_address(value: Any) -> tuple[bytes, str, int]:
    # Not its text, which differs between Pythons for IPv4-mapped addresses.
    address = getattr(value, "network_address", value)
    prefix = getattr(getattr(value, "network", value), "prefixlen", -1)
    return address.packed, getattr(address, "scope_id", None) or "", prefix


def _build_address(cls: Any, packed: bytes, scope: str, prefix: int) -> Any:
    text = str(import_module("ipaddress").ip_address(packed))
    if scope:
        text += f"%{scope}"
    return cls(f"{text}/{prefix}" if prefix >= 0 else text)


def _build_url(cls: Any, *parts: Any) -> Any:
    if any(part is not None and type(part) not in (str, bytes) for part in parts):
        raise ValueError("a URL's parts must be text")
    return cls(*parts)


def _split_defaultdict(table: Any) -> tuple[str, dict[Any, Any]]:
    for name, factory in _FACTORIES.items():
        if table.default_factory is factory:
            return name, dict(table)
    raise ExprserError(
        "unshippable-value",
        "a defaultdict's factory is code, and not a built-in type such as int or list",
        "convert it with dict(...), and read it with .get(key, default)",
    )


_FACTORIES = {
    "": None,
    **{
        cls.__name__: cls for cls in (bool, int, float, str, bytes, tuple, list, set, dict, Counter)
    },
}
_CLOCK = (int, int, int, int, None, int)
_ADDRESSES = [f"IPv{v}{kind}" for v in (4, 6) for kind in ("Address", "Network", "Interface")]
_URLS = [f"{kind}Result{b}" for b in ("", "Bytes") for kind in ("Parse", "Split", "Defrag")]

FORMS = (
    Form(4, "builtins", "int", (bytes,), _split_int, _build_int),
    Form(5, "builtins", "complex", (float, float), lambda z: (z.real, z.imag)),
    Form(6, "builtins", "range", (int, int, int), lambda r: (r.start, r.stop, r.step)),
    Form(7, "collections", "Counter", (dict,), lambda counts: (dict(counts),)),
    # The thread's context decides the case of the exponent's letter.
    Form(8, "decimal", "Decimal", (str,), lambda d: (str(d).replace("e", "E"),)),
    Form(9, "datetime", "date", (int, int, int), _day),
    Form(10, "datetime", "time", _CLOCK, _clock, _build_clock),
    Form(
        11,
        "datetime",
        "datetime",
        (int, int, int, *_CLOCK),
        lambda moment: _day(moment) + _clock(moment),
        _build_clock,
    ),
    Form(12, "datetime", "timedelta", (int,) * 3, lambda d: (d.days, d.seconds, d.microseconds)),
    Form(13, "datetime", "timezone", None, lambda zone: zone.__getinitargs__()),
    Form(14, "datetime", "IsoCalendarDate", (int, int, int), tuple, _build_week),
    Form(
        15,
        "zoneinfo",
        "ZoneInfo",
        (str,),
        lambda zone: (_zone_key(zone.key),),
        lambda _, key: find_zone(_zone_key(key)),
    ),
    Form(PATTERN, "re", "Pattern", (None, int), lambda p: (p.pattern, p.flags), _build_pattern),
    *(
        Form(tag, "ipaddress", name, (bytes, str, int), _split_address, _build_address)
        for tag, name in enumerate(_ADDRESSES, 17)
    ),
    *(
        Form(tag, "urllib.parse", name, None, tuple, _build_url)
        for tag, name in enumerate(_URLS, 23)
    ),
    Form(29, "collections", "OrderedDict", (dict,), lambda ordered: (dict(ordered.items()),)),
    Form(
        30,
        "time",
        "struct_time",
        (*(int,) * 9, None, None),
        lambda when: (*when, when.tm_zone, when.tm_gmtoff),
        lambda cls, *parts: cls(parts),
    ),
    Form(
        31, "uuid", "UUID", (bytes,), lambda id_: (id_.bytes,), lambda cls, raw: cls(bytes=raw), 2
    ),
    # A lookup would make a constant defaultdict grow from call to call.
    Form(
        32,
        "collections",
        "defaultdict",
        (str, dict),
        _split_defaultdict,
        lambda cls, factory, entries: cls(_FACTORIES[factory], entries),
        since=2,
        constant=False,
    ),
    Form(
        33,
        "collections",
        "deque",
        (list, None),
        lambda queue: (list(queue), queue.maxlen),
        since=2,
        constant=False,
    ),
)
MODULES = tuple(sorted({form.module for form in FORMS}))
"""Every module that decoding may import."""

_BY_NAME = {form.name: form for form in FORMS}


@cache
def _class_of(name: str) -> type:
    module = import_module(_BY_NAME[name].module)
    cls: type = (
        type(module.date.min.isocalendar()) if name == "IsoCalendarDate" else getattr(module, name)
    )
    return cls


@lru_cache(maxsize=256)
def form_of(cls: type) -> Form | None:
    form = _BY_NAME.get(cls.__name__)
    return form if form and _class_of(form.name) is cls else None


def build(form: Form, parts: list[Any]) -> Any:
    """The value with these parts, which may be untrusted."""
    if form.parts is not None:
        for part, expected in zip(parts, form.parts, strict=True):
            if expected is not None and type(part) is not expected:
                raise ValueError(f"a {form.name} has a part of the wrong type")
    return form.build(_class_of(form.name), *parts)
