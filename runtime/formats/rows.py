"""CSV text to rows of cells, as the `csv` module reads them, with one exception.

A quote that is opened by mistake would swallow the lines after it. So a row that spans lines must
be well formed; if it is not, each of its lines is read alone, and one that leaves a quote open is
marked `unclosed`.
"""

from __future__ import annotations

import csv
import io
from _thread import allocate_lock
from collections.abc import Sequence
from itertools import pairwise

_FIELD_LIMIT_LOCK = allocate_lock()


class Rows:
    """The rows of some text that ends with a line end."""

    def __init__(self, text: str, delimiter: str) -> None:
        self.lines = io.StringIO(text, newline="").readlines()
        self.unclosed: set[int] = set()
        self._delimiter = delimiter
        self._starts: Sequence[int] = range(len(self.lines) + 1)
        # The limit is the whole process's, and shipped code that calls `csv` must see it unchanged.
        with _FIELD_LIMIT_LOCK:
            limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
            try:
                self.cells = self._parse(text)
            finally:
                csv.field_size_limit(limit)

    def start(self, row: int) -> int:
        """How many lines come before `row`."""
        return self._starts[row]

    def text(self, row: int) -> str:
        return "".join(self.lines[self._starts[row] : self._starts[row + 1]]).rstrip("\r\n")

    def _parse(self, text: str) -> list[list[str]]:
        if '"' not in text:
            return [line.rstrip("\r\n").split(self._delimiter) for line in self.lines]
        starts = self._starts = [0]
        reader = csv.reader(self.lines, delimiter=self._delimiter, strict=True)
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
        reader = csv.reader([*self.lines[first:], "\n"], delimiter=self._delimiter)
        found = [(row, first + reader.line_num) for row in reader]
        for (_, start), (row, stop) in pairwise([([], first), *found]):
            lines = self.lines[start:stop]
            if lines and (stop - start == 1 or self._well_formed(lines)):
                rows.append(row)
                starts.append(stop)
                continue
            for end, line in enumerate(lines, start + 1):
                alone = csv.reader([line, "\n"], delimiter=self._delimiter)
                rows.append(next(alone))
                starts.append(end)
                if alone.line_num > 1:
                    self.unclosed.add(len(rows) - 1)

    def _well_formed(self, lines: list[str]) -> bool:
        try:
            next(csv.reader(lines, delimiter=self._delimiter, strict=True))
        except csv.Error:
            return False
        return True


def is_empty(row: list[str]) -> bool:
    return not "".join(row).strip()
