"""Identifiers for a rendering.

A payload's names are a stranger's text, and only suggestions. Every identifier given out is short
ASCII, is no keyword, builtin or library module, and looks like no other that is visible beside it.
"""

from __future__ import annotations

import builtins
import keyword
import re
from functools import cache

from .. import library

HOSTS = "host_functions"
"""The mapping that a rendering finds host functions in."""

_LONGEST = 40
_ALIKE = str.maketrans("I10", "llO")


def is_plain(name: str) -> bool:
    """Whether `name` can follow a dot, or name an argument, and be read for what it is."""
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _outline(identifier: str) -> str:
    """A form that is equal for identifiers that look alike, such as `Il1` and `lll`."""
    return re.sub("_+", "_", identifier.translate(_ALIKE).replace("rn", "m"))


def _spell(suggestion: str) -> str:
    """`CFG['limit']` as `CFG_limit`, with letters outside ASCII as their code points."""
    words = "_".join(re.findall(r"\w+", suggestion[: _LONGEST * 2]))
    spelled = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in words)[:_LONGEST]
    # Nor may it be `__builtins__` or its like, which would change what the rest means.
    return re.sub(r"^(_+|(?=\d))", "_", spelled)


@cache
def _reserved() -> frozenset[str]:
    words = {*dir(builtins), *keyword.kwlist, *library.text_scope()} - {"_"}
    return frozenset(map(_outline, words | {"dataclasses", "exprser", "Job", "MASKED", HOSTS}))


class Names:
    """The identifiers of a module or, given the module's, of one function in it."""

    def __init__(self, module: Names | None = None) -> None:
        self._module = module or self
        self._own: set[str] = set()
        self._everywhere: set[str] = set()
        self._counts: dict[str, int] = {}

    def claim(self, suggestion: str, fallback: str) -> str:
        """A new identifier, as near to `suggestion` as it can be."""
        module = self._module
        visible = self._everywhere if module is self else module._own
        identifier = stem = _spell(suggestion) or fallback
        outline = _outline(identifier)
        while outline in self._own or outline in visible or outline in _reserved():
            self._counts[stem] = self._counts.get(stem, 1) + 1
            identifier = f"{stem}_{self._counts[stem]}"
            outline = _outline(identifier)
        self._own.add(outline)
        module._everywhere.add(outline)
        return identifier
