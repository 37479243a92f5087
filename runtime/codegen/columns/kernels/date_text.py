"""Reading and printing dates and datetimes."""

import locale
import re
from collections.abc import Callable
from datetime import datetime
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Zoned, either, merge
from ....columns.arrays import (
    BYTES,
    DATE,
    DATETIME,
    EPOCH,
    INT,
    TEXT,
    as_mask,
    fits,
    integer,
    positions,
    replaced,
    string,
)
from ....columns.model import gather
from ....columns.text import joined, scalar_texts
from .characters import as_literal, byte_lengths
from .dates import as_dates, from_parts, local_of, moments, part_of
from .registry import Text, kernel

_MAX_ZONES = 8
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
    found: list[tuple[str, int]] = []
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
    counts, invalid = from_parts(parts, len(text))
    naive, unsure = moments(counts, None, pc.or_(invalid, pc.invert(matches)))
    if zones is None:
        return naive, unsure
    pieces = []
    for number, name in enumerate(zones.dictionary.to_pylist()[:_MAX_ZONES]):
        rows = positions(pc.equal(zones.indices, integer(number)))
        zone: Any = datetime.fromisoformat(f"2000-01-01T00:00:00{name}").tzinfo
        pieces.append((rows, Zoned(local_of(naive).take(rows), zone)))  # type: ignore[union-attr]
    others = pc.greater_equal(zones.indices, integer(_MAX_ZONES))
    return merge(pieces, len(text)), either(unsure, others)


def _parse_distinct(text: Array, template_for: Callable[[str], str | None], dates: bool) -> Any:
    encoded = text.dictionary_encode()
    values, indices = encoded.dictionary, encoded.indices
    usual = pc.mode(byte_lengths(text))[0]["mode"]
    example = values[pc.index(byte_lengths(values), usual).as_py()].as_py()
    if not (template := template_for(example)) or not (found := _parse(values, template, example)):
        return None
    column, unsure = as_dates(found) if dates else found
    return gather(column, indices), None if as_mask(unsure) is None else unsure.take(indices)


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
def strftime(value: Column, template: str) -> tuple[Array, Any] | None:
    local = local_of(value)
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
            pieces.append(_two_digits().take(part_of(local, _NUMERIC[token[1]])))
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
def isoformat(value: Column, sep: str | None = None) -> tuple[Array, Any] | None:
    local = local_of(value)
    if local is None or sep not in (None, "T", " ") or (sep and local.type == DATE):
        return None
    text = scalar_texts(local)
    if sep == " ":
        text = pc.binary_replace_slice(text, 10, 11, sep)
    if isinstance(value, Zoned):
        text = joined(text, EPOCH.replace(tzinfo=value.zone).isoformat()[19:])
    return text, None
