"""JSON documents as a stream: the items of a top-level array, or values one after another.

Memory holds one block of text, or one value if that is longer. After a syntax error nothing shows
where the next value starts, so the error stops the job.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec

from exprser.errors import ExprserError, Span

from .batch import Batch, Origin, sifted_batch
from .spec import InputFormat
from .text import BLOCK, LINE_LIMIT, damage, too_long

_TOKEN = re.compile(r"[^ \t\r\n\ufeff]")
_NUMBER_TAIL = re.compile(r"[-+.eE]*\Z")
_LONGEST_TOKEN = len(r"\ud83d\ude00")
_OPENING = 8
"""Items are expected to start with the same few characters, such as `{"id": `."""
_TOP, _FIRST_ITEM, _NEXT_ITEM, _AFTER_ITEM = range(4)
_PUNCTUATION = {
    (_TOP, "["): _FIRST_ITEM,
    (_FIRST_ITEM, "]"): _TOP,
    (_AFTER_ITEM, ","): _NEXT_ITEM,
    (_AFTER_ITEM, "]"): _TOP,
}
"""The state that each mark leads to, from each state that allows the mark."""


def read_json(fmt: InputFormat, texts: Iterator[str], origin: Origin) -> Iterator[Batch]:
    state, text, lines, complete = _TOP, "", 0, False
    while not complete:
        # A long value is tried again only each time that its text has doubled.
        parts, wanted = [text], min(len(text), LINE_LIMIT - len(text)) * (len(text) > BLOCK)
        while (part := next(texts, None)) is not None:
            parts.append(part)
            if (wanted := wanted - len(part)) < 0:
                break
        scan = _Scan("".join(parts), state, origin, lines, complete := part is None)
        del parts
        problem = scan.run(in_bulk=not damage(fmt, scan.text))
        yield scan.batch(fmt)
        if problem:
            raise problem
        state, text = scan.state, scan.text[scan.position :]
        lines += scan.text.count("\n", 0, scan.position)
        if len(text) > LINE_LIMIT:
            raise too_long(fmt, scan.span(scan.position))


class _Scan:
    """The values that are whole in `text`, which follows `lines` lines of the file."""

    def __init__(self, text: str, state: int, origin: Origin, lines: int, complete: bool) -> None:
        self.text, self.state, self.position = text, state, 0
        self._origin, self._lines, self._complete = origin, lines, complete
        self._values: list[Any] = []
        self._extents: list[tuple[int, int]] = []
        self._counted = (0, 0)
        """The position that was located last, and how many line ends come before it."""
        self._first_state, self._skimmed = state, False

    def run(self, in_bulk: bool) -> ExprserError | None:
        """Moves `position` to the first value that is not whole, or gives the syntax error."""
        text, decode = self.text, json.JSONDecoder().raw_decode
        while token := _TOKEN.search(text, self.position):
            start = self.position = token.start()
            if (following := _PUNCTUATION.get((self.state, token[0]))) is not None:
                self.state, self.position = following, start + 1
                continue
            if self.state == _AFTER_ITEM:
                return self._invalid("Expecting ',' or ']'", start)
            if in_bulk and self.state == _NEXT_ITEM and self._extents:
                in_bulk = False
                if self._skim(self._extents[-1][1]):
                    continue
            try:
                value, end = decode(text, start)
            except json.JSONDecodeError as error:
                partial = len(text) - error.pos <= _LONGEST_TOKEN or "Unterminated" in error.msg
                reason = re.sub("( starting)? at$", "", error.msg)
                return None if partial and not self._complete else self._invalid(reason, error.pos)
            except ValueError:
                return self._invalid("a number has too many digits", start)
            except RecursionError:
                return self._invalid("it is nested too deeply", start)
            if not self._complete and text[end - 1].isdigit() and _NUMBER_TAIL.match(text, end):
                return None  # The number may go on.
            self._values.append(value)
            self._extents.append((start, end))
            self.state, self.position = _AFTER_ITEM if self.state else _TOP, end
        self.position = len(text)
        if self._complete and self.state != _TOP:
            return self._invalid("the array is not closed, so the file may be cut off", len(text))
        return None

    def _skim(self, previous_end: int) -> bool:
        """Parses at once the items from `position` to the last gap that looks like the one here.

        If that gap is inside an item after all, the text before it is no JSON array.
        """
        gap = self.text[previous_end - 1 : self.position + _OPENING]
        if (stop := self.text.rfind(gap, self.position) + 1) <= 0:
            return False
        try:
            self._values += msgspec.json.decode(f"[{self.text[self.position : stop]}]")
        except (ValueError, RecursionError, msgspec.MsgspecError):
            return False
        self.state, self.position, self._skimmed = _AFTER_ITEM, stop, True
        return True

    @cached_property
    def _all_extents(self) -> list[tuple[int, int]]:
        if not self._skimmed:
            return self._extents
        again = _Scan(self.text, self._first_state, self._origin, self._lines, self._complete)
        again.run(in_bulk=False)  # It may stop early, at an item near the limit of nesting.
        rest = (again.position, self.position)
        return again._extents + [rest] * (len(self._values) - len(again._extents))

    def batch(self, fmt: InputFormat) -> Batch:
        suspects = enumerate(self._extents) if damage(fmt, self.text) else ()
        problems = {at: bad for at, (a, b) in suspects if (bad := damage(fmt, self.text[a:b]))}
        return sifted_batch(self._values, lambda at: self.span(*self._all_extents[at]), problems)

    def span(self, start: int, stop: int | None = None) -> Span:
        position, count = self._counted if self._counted[0] <= start else (0, 0)
        self._counted = start, count + self.text.count("\n", position, start)
        shown = self.text[start:stop] if stop else self.text[start : start + 200].partition("\n")[0]
        return self._origin.span(self._lines + self._counted[1], shown)

    def _invalid(self, reason: str, position: int) -> ExprserError:
        return ExprserError(
            "bad-json",
            f"the input is not valid JSON: {reason}",
            "mend the file; if it has a value on each line, Job.jsonl() can skip the bad lines",
            self.span(position),
        )
