"""The text encodings and error handlers that shipped code may name, and what they cost.

Python imports a module for a codec's name, and calls whatever is registered under a handler's.
So a name is checked against a fixed list before Python sees it.
"""

from __future__ import annotations

import codecs
import encodings
from encodings.aliases import aliases
from functools import lru_cache
from typing import Any

from ..errors import ExprserError
from .costs import Arguments, length
from .entry import NOTHING, Demand

NAMES = ("encoding", "errors")
"""The parameters that name a codec or a handler."""

_QUADRATIC = ("idna", "punycode")
_UNALIASED = (
    "charmap cp720 cp737 cp856 cp874 cp875 cp1006 iso8859_1 koi8_t koi8_u mac_arabic mac_croatian "
    "mac_farsi mac_romanian palmos raw_unicode_escape unicode_escape utf_8_sig"
)
CODECS = frozenset(
    name
    for name in (*aliases.values(), *_UNALIASED.split(), *_QUADRATIC)
    # The rest are not text encodings, or follow the machine's code page.
    if not name.endswith("_codec") and name not in ("rot_13", "mbcs", "oem")
)
"""Modules of the `encodings` package."""

_NARROW = {"ascii": 1, "latin_1": 1, "utf_8": 4}
_HANDLERS = {
    "strict": 1,
    "ignore": 1,
    "replace": 1,
    "surrogateescape": 1,
    "surrogatepass": 1,
    "backslashreplace": 10,
    "xmlcharrefreplace": 10,
    "namereplace": 100,
}
"""How many characters each can write for one."""


@lru_cache(256)
def _module(encoding: str) -> str:
    name = encodings.normalize_encoding(encoding.lower()) if len(encoding) < 64 else ""
    name = aliases.get(name) or aliases.get(name.replace(".", "_")) or name
    if name not in CODECS:
        raise LookupError(f"unknown encoding: {encoding[:64]}")
    if name == "unicode_escape":
        _load_character_names()
    return name


def _load_character_names() -> None:
    # Python imports them at first use, which it cannot do from generated code.
    "\xe9".encode("ascii", "namereplace")
    rb"\N{SPACE}".decode("unicode_escape")


def _handler_growth(errors: Any) -> int:
    if not isinstance(errors, str):
        return 1
    if errors == "namereplace":
        _load_character_names()
    if errors in _HANDLERS:
        return _HANDLERS[errors]
    try:
        codecs.lookup_error(errors)
    except (LookupError, ValueError):
        return 1
    raise ExprserError(
        "unknown-error-handler",
        f"the error handler {errors[:64]!r} is not one of Python's own",
        f"use one of {', '.join(_HANDLERS)}",
    )


def _are_names(*names: Any) -> bool:
    return all(name is None or (isinstance(name, str) and "\0" not in name) for name in names)


def encode(text: Any, /, encoding: Any = None, errors: Any = None) -> Demand:
    if not isinstance(text, (str, bytes, bytearray, range)) or not _are_names(encoding, errors):
        return NOTHING
    name = _module("utf-8" if encoding is None else encoding)
    size = length(text)
    steps = size * size if name in _QUADRATIC else 0
    return Demand(size * _NARROW.get(name, 12) * _handler_growth(errors) + 4, 1, steps)


def decode(data: Any, /, encoding: Any = None, errors: Any = None) -> Demand:
    size = length(data)
    if not size:
        return NOTHING  # Python does not look the codec up
    steps = encode(data, encoding, errors).steps
    return Demand(size * (4 if errors == "backslashreplace" else 1), 1, steps)


def settle_encode(arguments: Arguments) -> float | None:
    encoding, errors = arguments.get("encoding"), arguments.get("errors")
    if (encoding and not encoding.constant) or (errors and not errors.constant):
        return None
    handler = errors.value if errors else "strict"
    if type(handler) is not str or handler not in _HANDLERS:
        return None
    if encoding and not _are_names(encoding.value):
        return None
    try:
        demand = encode("ab", encoding and encoding.value, handler)
    except LookupError:
        return None
    return None if demand.steps else (demand.elements - 4) / 2


def settle_decode(arguments: Arguments) -> float | None:
    if settle_encode(arguments) is None:
        return None
    return 4 if "errors" in arguments and arguments["errors"].value == "backslashreplace" else 1
