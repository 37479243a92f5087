"""What looks like a credential: text under a telling name, or text of a well-known shape.

Only text counts, so a table of word counts may hold "password". Values must be finite, as frozen
and decoded ones are. Large tables are screened in bulk before any entry is looked at.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from ..values.records import declared_fields

# Patterns stay text, so that a program which captures no table never compiles them.
_NAME = (
    r"(?:pass(?:word|wd|phrase)s?|(?:^|_)pwd|_pass|secrets?|secret_key_base|token|credentials?"
    r"|(?:^|_)(?:auth|authorization|creds|cookie)"
    r"|(?:api|access|private|secret|signing|encryption|account|auth|license|ssh)_?keys?)"
    r"(?:_?(?:\d+|id|value|hash|prod|live|b64))?$"
    r"|(?:^|_)(?:password|passwd|secret|api_?key)_"
)
_NAME_CLUES = ("pass", "pwd", "secret", "token", "cred", "auth", "cookie", "key")
_SHAPE = (
    r"(?<![A-Za-z0-9_-])(?:(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{35}"
    r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}"
    r"|[sr]k_(?:live|test)_\w{10,}|sk-[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
    r"|Bearer [\w.~+/-]{16,})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=]*"
    r"|://[\w.%-]{0,64}:[^\s/@{}\0]{1,128}@"
)
_SHAPE_CLUES = (
    *("AKIA", "ASIA", "AIza", "gh", "github_", "glpat-", "xox", "k_", "sk-", "eyJ", "Bearer "),
    *("-----BEGIN", "://"),
)
_TEXT = frozenset({str, bytes})
_SEQUENCES = frozenset({list, tuple, set, frozenset})
_BLANK = frozenset({int, float, bool, type(None)})


class Secret(NamedTuple):
    key: object
    """The key or field that holds it; None if it is not an entry of a mapping or record."""
    text: str | bytes


def find(name: str, value: object) -> Iterator[Secret]:
    """The credentials in `value`, which the source calls `name`."""
    yield from (Secret(None, text) for text in _credentials(name, value))
    yield from inside(value)


def inside(value: object) -> Iterator[Secret]:
    """The credentials in the entries of `value`, at any depth."""
    level: list[Any] = [value]
    while level:
        tables, loose = [], []
        for item in level:
            if type(item) in _SEQUENCES:
                loose += item
            elif isinstance(item, dict):
                tables.append(item)
            elif fields := declared_fields(item):
                tables.append({field: getattr(item, field) for field in fields})
        values = [*chain.from_iterable(map(dict.values, tables))]
        classes = set(map(type, values)) - _BLANK
        if classes and (_has_name(chain.from_iterable(tables)) or _has_shape(values)):
            for key, item in chain.from_iterable(map(dict.items, tables)):
                yield from (Secret(key, text) for text in _credentials(key, item))
        if _has_shape(loose):
            yield from (Secret(None, text) for item in loose for text in _credentials(None, item))
        values += loose
        nested = classes.union(map(type, loose)) - _BLANK - _TEXT
        level = [item for item in values if type(item) in nested] if nested else []


def may_hold(encoded: bytes) -> bool:
    """False if no value inside this UTF-8 encoding can be a credential. It is quick."""
    return _clues()(encoded.lower()) is not None


@cache
def _clues() -> Callable[[bytes], object]:
    return re.compile("|".join(map(re.escape, _NAME_CLUES + _SHAPE_CLUES)).lower().encode()).search


def is_credential(key: object, value: object) -> bool:
    return any(_credentials(key, value))


def _credentials(key: object, value: Any) -> Iterator[str | bytes]:
    if type(value) in _BLANK:
        return
    if type(key) in _TEXT and _is_telling(_as_str(key)):
        held = value.values() if isinstance(value, dict) else value
        held = held if isinstance(value, dict) or type(value) in _SEQUENCES else [value]
        yield from (text for text in held if type(text) in _TEXT and text)
    elif type(value) in _TEXT:
        for found in re.findall(_SHAPE, _as_str(value), re.ASCII):
            yield found if type(value) is str else found.encode("latin-1")


def _is_telling(name: str) -> bool:
    name = name.lower()[-100:]
    if not any(clue in name for clue in _NAME_CLUES):
        return False
    return re.search(_NAME, re.sub(r"[^a-z0-9]+", "_", name).strip("_")) is not None


def _has_name(keys: Iterator[object]) -> bool:
    text = _joined([*keys]).lower()
    return any(clue in text for clue in _NAME_CLUES)


def _has_shape(values: list[Any]) -> bool:
    text = _joined(values)
    return any(clue in text for clue in _SHAPE_CLUES) and bool(re.search(_SHAPE, text, re.ASCII))


def _joined(values: list[Any]) -> str:
    try:
        return "\0".join(values)
    except TypeError:
        return "\0".join([_as_str(value) for value in values if type(value) in _TEXT])


def _as_str(text: Any) -> str:
    return text if type(text) is str else str(text, "latin-1")
