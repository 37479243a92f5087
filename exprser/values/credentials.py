"""What looks like a credential: text under a telling name, or text of a well-known shape.

Only text counts, so a table of word counts may hold "password". Values must be finite, as frozen
and decoded ones are. Large tables are screened in bulk before any entry is looked at.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from .records import declared_fields

# Patterns stay text, so that a program which captures no table never compiles them.
_NAME = (
    r"(?:pass(?:word|wd|phrase)s?|(?:^|_)pwd|_pass|secrets?|secret_key_base|token|credentials?"
    r"|(?:^|_)(?:auth|authorization|creds|cookie)"
    r"|(?:api|access|private|secret|signing|encryption|account|auth|license|ssh|hmac)_?keys?)"
    r"(?:_?(?:\d+|id|value|hash|prod|live|b64))?$"
    r"|(?:^|_)(?:password|passwd|secret|api_?key)_"
)
_NAME_CLUES = ("pass", "pwd", "secret", "token", "cred", "auth", "cookie", "key")
_KEY_NAME = r"(?:^|_)(?:\w*keys?|pepper|salt|seed|hmac|mac|sk|pat|nonce|signature)(?:_|\d*$)"
"""Names that also serve ordinary values (`SORT_KEY`), so the value must look random too."""
_RANDOM = r"[0-9a-f-]{16,}|[0-9A-F-]{16,}|(?=.*\d.*\d)(?=.*[a-z])(?=.*[A-Z])[\w+/=-]{16,}"
_SHAPE = (
    r"(?<![A-Za-z0-9_-])(?:((?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{35}"
    r"|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}"
    r"|[sr]k_(?:live|test)_\w{10,}|sk-[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"
    r"|Bearer ([\w.~+/-]{16,}))"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s*([\w+/=][\w\s+/=]*)"
    r"|://[\w.%-]{0,64}:([^\s/@{}\0]{1,128})@"
)
"""The one group that matches holds the secret's own characters."""
_IN_PATTERN = r"(?:^pattern with|,) \w+ at (\d{1,9}):(\d{1,9})"
_SHAPE_CLUES = (
    *("AKIA", "ASIA", "AIza", "gh", "github_", "glpat-", "xox", "k_", "sk-", "eyJ", "Bearer "),
    *("-----BEGIN", "://"),
)
_TEXT = frozenset({str, bytes})
_SEQUENCES = frozenset({list, tuple, set, frozenset, deque})
_BLANK = frozenset({int, float, bool, type(None)})


class Credential(NamedTuple):
    key: object
    """The key or field that holds it; None if it is not an entry of a mapping or record."""
    text: str | bytes


def find(name: str, value: object) -> Iterator[Credential]:
    """The credentials in `value`, which the source calls `name`."""
    if isinstance(value, re.Pattern):
        source = as_str(value.pattern)
        marked = [source[int(a) : int(b)] for a, b in re.findall(_IN_PATTERN, name)]
        found: list[Any] = [*map(_unescaped, marked), *by_shape(_unescaped(source))]
    else:
        found = [*_credentials(name, value)] or [*_keys(name, value)]
    yield from (Credential(None, text) for text in found if text)
    yield from inside(value)


def by_shape(text: str) -> list[str]:
    """The secret characters of each credential of a well-known shape in `text`."""
    if not any(clue in text for clue in _SHAPE_CLUES):
        return []
    return ["".join(groups) for groups in re.findall(_SHAPE, text, re.ASCII)]


def pattern_name(source: str | bytes, parts: Iterable[tuple[str, object]]) -> str | None:
    """A name that says where credentials stand in a pattern made of named `parts`, if any do.

    Joining the parts loses their own names, which is all that tells some credentials.
    """
    places = []
    for name, value in parts:
        if isinstance(value, re.Pattern):
            continue
        for secret in find(name, value):
            text, label = as_str(secret.text), _words(name, lower=False)[:30] or "value"
            if by_shape(text):  # It will be found again without a name.
                continue
            for spelled in {text, re.escape(text)}:
                if (start := as_str(source).find(spelled)) >= 0:
                    places.append(f"{label} at {start}:{start + len(spelled)}")
    return f"pattern with {', '.join(sorted(set(places)))}" if places else None


def _unescaped(source: str) -> str:
    return re.sub(r"\\(\W)", r"\1", source)


def _held(value: Any) -> Iterable[Any]:
    """A dict's values, a sequence's items, or else the value itself."""
    if isinstance(value, dict):
        return value.values()
    return [*value] if type(value) in _SEQUENCES else [value]


def _keys(name: str, value: Any) -> Iterator[str | bytes]:
    """Key material: random-looking text under a name that suggests a key."""
    if re.search(_KEY_NAME, _words(name[-100:])):
        for item in _held(value):
            if type(item) in _TEXT and 16 <= len(item) <= 4096:
                is_binary = type(item) is bytes and not item.isascii()
                if is_binary or re.fullmatch(_RANDOM, as_str(item)) or "pepper" in name.lower():
                    yield item


def inside(value: object) -> Iterator[Credential]:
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
                yield from (Credential(key, text) for text in _credentials(key, item))
        if _has_shape(loose):
            yield from (
                Credential(None, text) for item in loose for text in _credentials(None, item)
            )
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
    return any(_credentials(key, value)) or (type(key) is str and any(_keys(key, value)))


def _credentials(key: object, value: Any) -> Iterator[str | bytes]:
    if type(value) in _BLANK:
        return
    if type(key) in _TEXT and _is_telling(as_str(key)):
        yield from (text for text in _held(value) if type(text) in _TEXT and text)
    elif type(value) in _TEXT:
        for found in by_shape(as_str(value)):
            yield found if type(value) is str else found.encode("latin-1")


def _is_telling(name: str) -> bool:
    name = name.lower()[-100:]
    if not any(clue in name for clue in _NAME_CLUES):
        return False
    return re.search(_NAME, _words(re.sub(r"\[[-\d:]+]$", "", name))) is not None


def _words(name: str, lower: bool = True) -> str:
    """`CFG['api-key']` as `cfg_api_key`."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name.lower() if lower else name).strip("_")


def _has_name(keys: Iterator[object]) -> bool:
    text = _joined([*keys]).lower()
    return any(clue in text for clue in _NAME_CLUES)


def _has_shape(values: list[Any]) -> bool:
    return bool(by_shape(_joined(values)))


def _joined(values: list[Any]) -> str:
    try:
        return "\0".join(values)
    except TypeError:
        return "\0".join([as_str(value) for value in values if type(value) in _TEXT])


def as_str(text: Any) -> str:
    """`text` as an exact `str`, also if it is bytes or a member of a text enum."""
    return str.__str__(text) if isinstance(text, str) else str(text, "latin-1")
