"""Keeping credentials out of what a review prints.

In a payload only values are masked, never the code around them, so an author cannot hide code
from a reviewer by calling it a password.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from exprser import tree
from exprser.capture import secrets
from exprser.errors import Span

from .contents import held_values

MASK = "MASKED"

_SHORTEST = 4
"""A shorter credential is masked where it is a whole value, not inside other text."""
_MOST_SOUGHT = 1000


class Mask:
    """The credentials met so far."""

    def __init__(self) -> None:
        self._texts: dict[str, None] = {}

    def learn(self, name: str, value: object) -> None:
        for secret in secrets.find(name, value):
            self.add(secret.text)

    def learn_from(self, steps: Iterable[tree.Step]) -> None:
        for step in steps:
            for held in held_values(step):
                self.learn(held.name, held.value)

    def add(self, text: str | bytes) -> None:
        self._texts[_as_str(text)] = None

    def covers(self, value: object) -> bool:
        """Whether `value` is text that is, or holds, a credential."""
        if not isinstance(value, str | bytes):
            return False
        text = _as_str(value)
        return text in self._texts or self.hide(text) != text

    def hide(self, text: str) -> str:
        """`text` with each credential in it masked."""
        known = [s for s in islice(self._texts, _MOST_SOUGHT) if len(s) >= _SHORTEST and s in text]
        shaped = [_as_str(secret.text) for secret in secrets.find("", text)]
        for secret in sorted(known + shaped, key=len, reverse=True):
            text = text.replace(secret, MASK)
        return text

    def excerpt(self, span: Span) -> Span:
        """`span` with its line masked. A line that changes is no longer underlined."""
        text = self.hide(span.text)
        for short in (s for s in islice(self._texts, _MOST_SOUGHT) if len(s) < _SHORTEST):
            text = text.replace(f'"{short}"', f'"{MASK}"').replace(f"'{short}'", f"'{MASK}'")
        return span if text == span.text else span._replace(text=text, column=0, width=0)


def _as_str(text: str | bytes) -> str:
    return text if isinstance(text, str) else text.decode("latin-1")
