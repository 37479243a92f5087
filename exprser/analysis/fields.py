"""Which top-level fields of a record are read, as `lineage` finds them.

`always` errs towards too few and `whole` towards True, so a reader may demand the first and,
unless `whole`, leave out every field that is not named.
"""

from __future__ import annotations

from typing import NamedTuple


class Fields(NamedTuple):
    always: tuple[str, ...] = ()
    """Subscripted by every call that returns."""
    sometimes: tuple[str, ...] = ()
    """Subscripted on some paths only, fetched with `get`, or tested with `in`."""
    whole: bool = True
    """The record is also used in some other way, so any field may matter."""


def combined(*parts: Fields) -> Fields:
    """What is read when every one of `parts` is."""
    always = dict.fromkeys(name for part in parts for name in part.always)
    sometimes = dict.fromkeys(n for part in parts for n in part.sometimes if n not in always)
    return Fields(tuple(always), tuple(sometimes), any(part.whole for part in parts))
