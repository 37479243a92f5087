"""Keeping credentials out of what a review prints.

Only a credential's own characters are masked, never the code or the pattern syntax around them,
so an author cannot hide logic by calling it a password. Whatever is masked is also a finding.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import islice

from exprser import tree
from exprser.errors import Span
from exprser.values import credentials
from exprser.values.credentials import as_str

from .contents import held_values, leaves

MASK = "MASKED"

_SHORTEST = 4
"""A shorter credential is masked where it is a whole value, not inside other text."""
_MOST_SOUGHT = 1000


class Mask:
    """The credentials met so far."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}

    def learn(self, name: str, value: object) -> None:
        for secret in credentials.find(name, value):
            self.add(secret.text)

    def learn_from(self, steps: Iterable[tree.Step]) -> None:
        for step in steps:
            for held in held_values(step):
                self.learn(held.name, held.value)

    def add(self, text: str | bytes) -> None:
        self._texts[as_str(text)] = None

    def split(self, text: str, *, pattern: bool = False) -> list[str]:
        """The stretches of `text` around its credentials: just `[text]` if it holds none."""
        if text in self._texts and not pattern:
            return ["", ""]
        known = [s for s in islice(self._texts, _MOST_SOUGHT) if len(s) >= _SHORTEST]
        sought = [*known, *credentials.by_shape(text)]
        if pattern:
            sought = [literal for secret in sought for literal in _literals(secret, text)]
        present = sorted({secret for secret in sought if secret in text}, key=len, reverse=True)
        return re.split("|".join(map(re.escape, present)), text) if present else [text]

    def covers(self, value: object) -> bool:
        """Whether any character of `value`, at any depth, is masked."""
        found = [*leaves(value)]
        texts = [as_str(leaf) for leaf in found if isinstance(leaf, str | bytes)]
        patterns = [as_str(leaf.pattern) for leaf in found if isinstance(leaf, re.Pattern)]
        return (
            not self._texts.keys().isdisjoint(texts)
            or len(self.split("\0".join(texts))) > 1
            or any(len(self.split(each, pattern=True)) > 1 for each in patterns)
        )

    def hide(self, text: str, *, pattern: bool = False) -> str:
        """`text` with each credential in it masked."""
        return MASK.join(self.split(text, pattern=pattern))

    def excerpt(self, span: Span) -> Span:
        """`span` with its line masked. A line that changes is no longer underlined."""
        text = self.hide(span.text)
        for short in (s for s in islice(self._texts, _MOST_SOUGHT) if len(s) < _SHORTEST):
            text = text.replace(f'"{short}"', f'"{MASK}"').replace(f"'{short}'", f"'{MASK}'")
        return span if text == span.text else span._replace(text=text, column=0, width=0)


def _literals(secret: str, pattern: str) -> list[str]:
    """What to mask of `secret` in `pattern`. Unescaped, its punctuation is pattern syntax."""
    if secret not in pattern:
        return [re.escape(secret)]
    return [re.escape(secret), *re.findall(rf"(?<!\\)\w{{{_SHORTEST},}}", secret)]
