"""CSV text to rows of cells, as the `csv` module reads them, with one exception.

A quote that is opened by mistake would swallow the lines after it. So a row that spans lines must
be well formed; if it is not, each of its lines is read alone, and one that leaves a quote open is
marked `unclosed`.

A delimiter is one character, or one and a space: then spaces at the start of a field are skipped.
"""

from __future__ import annotations

import csv
import io
from _thread import allocate_lock
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..text import split_lines, with_line_feeds

_FIELD_LIMIT_LOCK = allocate_lock()


class Rows:
    """The rows of some text that ends with a line end."""

    def __init__(self, text: str, delimiter: str) -> None:
        simple = '"' not in text and len(delimiter) == 1
        # Inside quotes, a line end is part of a cell.
        self.lines = split_lines(text) if simple else io.StringIO(text, newline="").readlines()
        self.unclosed: set[int] = set()
        self._dialect: dict[str, Any] = {
            "delimiter": delimiter[0],
            "skipinitialspace": len(delimiter) > 1,
        }
        self._starts: Sequence[int] = range(len(self.lines) + 1)
        if simple:
            self.cells = [line.split(delimiter) for line in self.lines]
            return
        # The limit is the whole process's, and shipped code that calls `csv` must see it unchanged.
        with _FIELD_LIMIT_LOCK:
            limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
            try:
                self.cells = self._parse()
            finally:
                csv.field_size_limit(limit)

    def start(self, row: int) -> int:
        """How many lines come before `row`."""
        return self._starts[row]

    def text(self, row: int) -> str:
        return "".join(self.lines[self._starts[row] : self._starts[row + 1]]).rstrip("\r\n")

    def _parse(self) -> list[list[str]]:
        starts = self._starts = [0]
        reader = csv.reader(self.lines, **self._dialect, strict=True)
        rows = []
        try:
            for row in reader:
                rows.append(row)
                starts.append(reader.line_num)
        except csv.Error:
            self._parse_leniently(rows, starts)
        return rows

    def _parse_leniently(self, rows: list[list[str]], starts: list[int]) -> None:
        """Goes on from the last of `starts`."""
        first = starts[-1]
        # The extra line joins a last row whose quote is open, so that it too spans lines.
        reader = csv.reader([*self.lines[first:], "\n"], **self._dialect)
        found = [(row, first + reader.line_num) for row in reader]
        for (_, start), (row, stop) in pairwise([([], first), *found]):
            lines = self.lines[start:stop]
            if lines and (stop - start == 1 or self._well_formed(lines)):
                rows.append(row)
                starts.append(stop)
                continue
            for end, line in enumerate(lines, start + 1):
                alone = csv.reader([line, "\n"], **self._dialect)
                rows.append(next(alone))
                starts.append(end)
                if alone.line_num > 1:
                    self.unclosed.add(len(rows) - 1)

    def _well_formed(self, lines: list[str]) -> bool:
        try:
            next(csv.reader(lines, **self._dialect, strict=True))
        except csv.Error:
            return False
        return True


class Flat(NamedTuple):
    cells: list[str]
    """Every row's cells, each row's followed by `end`."""
    end: str
    rows: int
    lines: int


def flatten(text: str, delimiter: str) -> Flat | None:
    """The cells that `Rows` would give, with no work in Python per row. None for odd quoting."""
    if len(delimiter) > 1:
        return None
    if '"' not in text:
        plain = with_line_feeds(text)
        spaced = plain.replace("\n", f"{delimiter}\n{delimiter}")
        count = (len(spaced) - len(plain)) // 2
        cells = spaced.split(delimiter)
        cells.pop()
        return Flat(cells, "\n", count, count)
    parts = text.split('"')
    if len(parts) % 2 == 0 or "\0" in text or "\1" in text:
        return None
    # What is outside quotes, where each `"` stands for a quoted stretch, gets separators that
    # occur nowhere inside them.
    outside = with_line_feeds('"'.join(parts[::2]))
    marked = outside.replace(delimiter, "\0").replace("\n", "\0\1\0")
    count = (len(marked) - len(outside)) // 2
    between = marked.split('"')
    opening = not between[0]
    doubled = between.count("") - opening
    fields = len(between) - 1 - doubled
    if marked.count('\0"') + opening != fields or marked.count('"\0') != fields:
        return None
    if doubled:
        between[1:] = [part or '"' for part in between[1:]]
    parts[::2] = between
    cells = "".join(parts).split("\0")
    cells.pop()
    lines = with_line_feeds(text).count("\n")
    return Flat(cells, "\1", count, lines)


def is_empty(row: list[str]) -> bool:
    return not "".join(row).strip()
