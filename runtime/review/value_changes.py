"""How a value that is too large to print has changed: by entry, and long text by stretch."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from typing import Any

from exprser import values
from exprser.render.text import write
from exprser.values.credentials import as_str
from exprser.values.records import declared_fields

from .listing import Listing

_CONTEXT = 30
"""Characters shown on each side of a changed stretch."""
_MOST_TO_ALIGN = 5000
"""Aligning two sequences takes quadratic time, so longer ones are shown as replaced."""


def value_changes(old: Any, new: Any, listing: Listing, key: str = "") -> Iterator[str]:
    """Every difference, in lines that start with `-` or `+`. `key` leads to these two values."""

    def shown(sign: str, value: Any, label: str = key) -> list[str]:
        return [f"{sign}   {line}" for line in (label + write(listing.value(value))).split("\n")]

    if values.encode(old) == values.encode(new):
        return
    alike = type(old) is type(new)
    if alike and isinstance(old, str | bytes | re.Pattern) and len(_text(old, listing)) > _CONTEXT:
        yield from _stretches(_text(old, listing), _text(new, listing), key)
    elif alike and (before := _entries(old)) is not None and (after := _entries(new)) is not None:
        for encoding, (name, _) in (before | after).items():
            was, now = before.get(encoding), after.get(encoding)
            if was and now and values.encode(was[1]) == values.encode(now[1]):
                continue
            label = f"{key}{write(listing.value(name))}: "
            if was and now:
                yield from value_changes(was[1], now[1], listing, label)
            else:
                yield from shown("-" if was else "+", (was or after[encoding])[1], label)
        if [k for k in before if k in after] != [k for k in after if k in before]:
            yield f"!   {key}the order of the entries changed"
    elif alike and isinstance(old, list | tuple | set | frozenset):
        olds, news = (
            [*each] if isinstance(each, list | tuple) else sorted(each, key=values.encode)
            for each in (old, new)
        )
        for removed, added in _changed([*map(values.encode, olds)], [*map(values.encode, news)]):
            if len(olds[removed]) == len(news[added]):
                for pair in zip(olds[removed], news[added], strict=True):
                    yield from value_changes(pair[0], pair[1], listing, key)
            else:
                yield from (line for item in olds[removed] for line in shown("-", item))
                yield from (line for item in news[added] for line in shown("+", item))
    else:
        yield from (*shown("-", old), *shown("+", new))


def _text(value: str | bytes | re.Pattern[Any], listing: Listing) -> str:
    if isinstance(value, re.Pattern):
        masked = listing.mask.hide(as_str(value.pattern), pattern=True)
        return f"{masked}, flags={re.RegexFlag(value.flags)!r}"
    return listing.mask.hide(as_str(value))


def _entries(value: Any) -> dict[bytes, tuple[Any, Any]] | None:
    """The keys and values of a mapping or a record, by the key's encoding."""
    if fields := declared_fields(value):
        value = {field: getattr(value, field) for field in fields}
    if not isinstance(value, dict):
        return None
    return {values.encode(key): (key, item) for key, item in value.items()}


def _stretches(old: str, new: str, key: str) -> Iterator[str]:
    olds, news = (re.findall(r"\w+\W*|\W+", text) for text in (old, new))
    for removed, added in _changed(olds, news):
        for sign, words, at in (("-", olds, removed), ("+", news, added)):
            before = "".join(words[max(at.start - _CONTEXT, 0) : at.start])
            after = "".join(words[at.stop : at.stop + _CONTEXT])
            stretch = ascii(before[-_CONTEXT:] + "".join(words[at]) + after[:_CONTEXT])
            lead, trail = ("..." if len(side) > _CONTEXT else "" for side in (before, after))
            yield f"{sign}   {key}{lead}{stretch}{trail}"


def _changed(old: Sequence[Any], new: Sequence[Any]) -> Iterator[tuple[slice, slice]]:
    """Each stretch of `old` that is replaced, with the stretch of `new` that replaces it."""
    # How many items the two have in common at the start, and then at the end.
    start = sum(takewhile(bool, map(eq, old, new)))
    end = sum(takewhile(bool, map(eq, reversed(old[start:]), reversed(new[start:]))))
    olds, news = (each[start : len(each) - end] for each in (old, new))
    edits: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(olds), 0, len(news))]
    if len(olds) + len(news) <= _MOST_TO_ALIGN:
        edits = SequenceMatcher(None, olds, news, autojunk=False).get_opcodes()
    elif len(set(olds)) > 0.9 * len(olds):  # Few repeats keep the alignment near linear.
        edits = SequenceMatcher(None, olds, news).get_opcodes()
    for edit, a, a_end, b, b_end in edits:
        if edit != "equal":
            yield slice(start + a, start + a_end), slice(start + b, start + b_end)
