"""How much text a `%` template, a format spec or a strftime template makes.

Each has a rule for run time, and a factor for a literal that is plainly modest. No factor covers
a Decimal in fixed-point or integer form, as `1e999999` has a million digits.
"""

from __future__ import annotations

import _locale
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from ..budget.weight import weigh
from ..errors import ExprserError
from .costs import MODEST, amount, length, to_int, written_digits
from .entry import NOTHING, Demand
from .shapes import ANY, Shape

PRINTED = 32
"""Characters per element, when plain data is printed."""

_DIGITS = "0123456789"
_NO_EXPONENT = (int, float, bool, str, bytes)


def printed(value: Any) -> int:
    """A bound on the length of `value` as text."""
    return len(value) if type(value) is str else PRINTED * weigh(value)


def _number(digits: str) -> int:
    return int(digits.lstrip("0")[:30] or 0)


def _run(text: str, start: int, characters: str) -> int:
    """Where the run of `characters` that begins at `start` ends."""
    while start < len(text) and text[start] in characters:
        start += 1
    return start


class _Hole(NamedTuple):
    key: str | None
    stars: int
    """How many of its width and precision come from the arguments."""
    padding: int
    conversion: str


def _holes(template: str) -> Iterator[_Hole]:
    at = 0
    while at := template.find("%", at) + 1:
        key = None
        if template.startswith("(", at):
            start, depth = at + 1, 1
            while depth and (at := at + 1) < len(template):
                depth += (template[at] == "(") - (template[at] == ")")
            key, at = template[start:at], at + 1
        start = _run(template, at, "-+ #0")
        end = _run(template, start, _DIGITS + ".*")
        sizes = template[start:end].replace("*", "").split(".")
        at = _run(template, end, "hlL") + 1
        if (conversion := template[at - 1 : at]) != "%":
            yield _Hole(key, template.count("*", start, end), sum(map(_number, sizes)), conversion)


@lru_cache(256)
def _short_holes(template: str) -> tuple[_Hole, ...]:
    return tuple(_holes(template))


def percent(template: Any, values: Any, /) -> Demand:
    if not isinstance(template, (str, bytes, bytearray)):
        return NOTHING
    text = template if isinstance(template, str) else template.decode("latin-1")
    pending = iter(values if isinstance(values, tuple) else (values,))
    size, steps = len(text), 0.0
    sizes: dict[int, int] = {}
    for hole in _short_holes(text) if len(text) < 1000 else _holes(text):
        if hole.key is None:
            for _ in range(min(hole.stars, 2)):
                width = next(pending, 0)
                size += amount(abs(width)) if isinstance(width, int) else 0
            value = next(pending, None)
        elif isinstance(values, dict):
            value = values.get(hole.key if text is template else hole.key.encode("latin-1"))
        else:
            value = values
        if id(value) not in sizes:
            sizes[id(value)] = printed(value)
        escapes = 10 if hole.conversion in "ra" and type(value) is str else 1
        size += hole.padding + sizes[id(value)] * escapes + 2
        steps += 20
        if hole.conversion in "diufF":
            size += 310
            steps += to_int(value).steps
    return Demand(size, 1, steps)


def percent_growth(template: Any, values: Shape = ANY) -> float | None:
    """A factor for `template % values`, or None if `percent` must run."""
    if type(template) not in (str, bytes) or len(template) > 1000:
        return None
    holes = _short_holes(template if type(template) is str else template.decode("latin-1"))
    keys = [hole.key for hole in holes if hole.key is not None]
    if any(hole.stars or hole.padding > MODEST for hole in holes) or len(set(keys)) < len(keys):
        return None
    if any(hole.conversion in "diu" for hole in holes):
        if keys or values.parts is None:
            shapes: tuple[Shape, ...] = (values,) * len(holes)
        else:
            shapes = values.parts
        for hole, shape in zip(holes, shapes, strict=False):
            if hole.conversion in "diu" and shape.type not in _NO_EXPONENT:
                return None
    return max([PRINTED, *(hole.padding for hole in holes)])


@lru_cache(256)
def _padding(spec: str) -> int:
    """The width and precision in a standard spec, added up."""
    if spec[1:2] in ("<", ">", "=", "^"):
        spec = spec[2:]
    numbers = "".join(c if c.isdecimal() else " " for c in spec).split()
    return sum(map(_number, numbers))


def _is_date(value: Any) -> bool:
    dates = sys.modules.get("datetime")
    return dates is not None and isinstance(value, (dates.date, dates.time))


def check_format(value: Any, spec: Any) -> None:
    """Refuses a format spec whose meaning depends on the machine."""
    if _is_date(value):
        check_strftime(spec)
    elif isinstance(spec, str) and spec.endswith("n") and not isinstance(value, str):
        _check_locale(_locale.LC_NUMERIC, "the `n` format", "use `,` or `_` to group digits")


def formatted(value: Any, spec: Any = "", /) -> str:
    check_format(value, spec)
    return format(value, spec)


def format_demand(value: Any, spec: Any = "", /) -> Demand:
    if not isinstance(spec, str):
        return NOTHING
    check_format(value, spec)
    if spec and _is_date(value):
        return strftime(value, spec)
    size = printed(value) + (_padding if len(spec) < 100 else _padding.__wrapped__)(spec)
    if spec.endswith(("f", "F", "%")):
        size += written_digits(value) or 310
    return Demand(size * 4 / 3 if "," in spec or "_" in spec else size)


def spec_growth(spec: Any, value: Shape = ANY) -> float | None:
    """A factor for `format(value, spec)`, or None if `format_demand` must run."""
    if type(spec) is not str or len(spec) >= 100 or _padding(spec) > MODEST or spec.endswith("n"):
        return None
    if value.type not in _NO_EXPONENT and ("%" in spec or spec.endswith(("f", "F"))):
        return None
    return max(1 if value.type is str else PRINTED, _padding(spec))


def directives(template: str) -> Iterator[tuple[str, str]]:
    """The flags and width, and the letter, of each directive in a strftime template."""
    at = 0
    while start := template.find("%", at) + 1:
        at = _run(template, start, "_-^#+:EO" + _DIGITS) + 1
        yield template[start : at - 1], template[at - 1 : at]


def strftime(value: Any, /, format: Any = "") -> Demand:
    if not isinstance(format, str):
        return NOTHING
    zone = length(value.tzname()) if "%Z" in format and hasattr(value, "tzname") else 0
    return (_short_strftime if len(format) < 1000 else _strftime)(format, zone)


def _strftime(template: str, zone: int) -> Demand:
    size = len(template)
    for flags, letter in directives(template):
        size += PRINTED + ((flags and _padding.__wrapped__(flags)) or 0)
        if letter == "Z":
            size += zone
    return Demand(size, 1, len(template))


_short_strftime = lru_cache(256)(_strftime)


def _template_reads(template: str) -> str:
    """What a strftime template takes from the machine: "zone", "locale" or nothing."""
    reads = ""
    for flags, letter in directives(template):
        # Python fills in a bare %z, %:z or %Z itself; the C library uses the local zone.
        if letter == "s" or (letter in ("z", "Z") and flags not in ("", ":")):
            return "zone"
        if letter in "aAbBchpPrxX" or "E" in flags or "O" in flags:
            reads = "locale"
    return reads


_short_template_reads = lru_cache(256)(_template_reads)


def check_strftime(template: Any, parsing: bool = False) -> None:
    """Refuse a template whose meaning depends on the machine."""
    if not isinstance(template, str):
        return
    reads = (_short_template_reads if len(template) < 1000 else _template_reads)(template)
    if reads == "locale":
        _check_locale(_locale.LC_TIME, "a day's or month's name", "use numbers, such as %m")
    elif reads and not parsing:
        check_zone_directives(template)


def check_zone_directives(template: Any) -> None:
    """Refuse a strftime template that reads the machine's time zone."""
    if isinstance(template, str) and _template_reads(template) == "zone":
        raise local_zone("this strftime directive", "use .timestamp(), %z or %Z on a date with tz=")


def _check_locale(category: int, what: str, hint: str) -> None:
    name = _locale.setlocale(category)
    if name != "C" and name != "POSIX" and not name.startswith("C."):
        message = f"{what} would follow this process's locale, {name}"
        raise ExprserError("local-locale", message, f"{hint}, or do not call locale.setlocale")


def local_zone(what: str, hint: str) -> ExprserError:
    return ExprserError("local-time-zone", f"{what} would use the machine's time zone", hint)
