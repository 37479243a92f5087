"""Sets of characters, as bit masks over a few characters that stand for all the rest.

The sample has a member of every region that a pattern's sets can cut out, so two sets meet
exactly when their masks do. Membership is asked of `re` itself, case folding included.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

from .syntax import compile_leaf, too_large

OUTSIDE = 1
"""The bit for what lies before the text's start and after its end."""

_KINDS = (r"\d", r"\s", r"[^\W\d]", r"[^\w\s]")
# One of each kind past ASCII, and the letters that fold into ASCII ones.
_WIDE = "\u0660\x85\xe9\xc9\xd7\u0130\u0131\u017f\u212a\U0001d7ce\u3000\U00020000\U0010ffff"
_MAX_CHARACTERS = 4000


class Alphabet:
    def __init__(self, ranges: tuple[tuple[int, int], ...], narrow: bool) -> None:
        sample = dict.fromkeys(map(chr, range(256 if narrow else 128)))
        if not narrow:
            sample |= dict.fromkeys(_WIDE + _stand_ins(ranges))
        if len(sample) > _MAX_CHARACTERS:
            raise too_large(f"names more than {_MAX_CHARACTERS:,} different characters")
        self._text = "".join(sample)
        self._masks: dict[tuple[str, int], int] = {}
        self.everything = (2 << len(sample)) - 1
        self.newline = self.literal(10)

    def literal(self, code: int) -> int:
        return 2 << self._text.index(chr(code))

    def mask(self, leaf: tuple[Any, Any], flags: int) -> int:
        """The characters that one node of a tree matches."""
        if leaf[0].name == "LITERAL" and not flags & re.IGNORECASE:
            return self.literal(leaf[1])
        key = (repr(leaf), flags)
        if key not in self._masks:
            if len(self._masks) > _MAX_CHARACTERS:
                self._masks.clear()
            self._masks[key] = self._matching(compile_leaf(leaf, flags))
        return self._masks[key]

    def word(self, flags: int) -> int:
        key = ("word", flags & re.UNICODE)
        if key not in self._masks:
            self._masks[key] = self._matching(re.compile(r"\w", key[1] or re.ASCII))
        return self._masks[key]

    def _matching(self, pattern: re.Pattern[str]) -> int:
        return sum(2 << found.start() for found in pattern.finditer(self._text))


def _stand_ins(ranges: tuple[tuple[int, int], ...]) -> str:
    """The ends of each range, their neighbours and other cases, and each kind between them."""
    cuts = sorted({end for low, high in ranges for end in (low, high + 1)})
    found = "".join(chr(code) for cut in cuts for code in (cut - 1, cut) if 0 <= code < 0x110000)
    for low, high in pairwise(cuts if any(low < high for low, high in ranges) else ()):
        if high - low > 2:
            between = "".join(map(chr, range(low, min(high, low + 0x10000))))
            found += "".join(hit[0] for kind in _KINDS if (hit := re.search(kind, between)))
    return found + found.lower() + found.upper()


@lru_cache(16)
def _alphabet(ranges: tuple[tuple[int, int], ...], narrow: bool) -> Alphabet:
    return Alphabet(ranges, narrow)


def alphabet_for(ranges: list[tuple[int, int]], narrow: bool) -> Alphabet:
    """An alphabet for a pattern that spells out these ranges. ASCII patterns share one."""
    wide = {(max(low, 128), high) for low, high in ranges if high > 127 and not narrow}
    return _alphabet(tuple(sorted(wide)), narrow)
