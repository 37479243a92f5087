"""CSV text to rows of cells, as the `csv` module reads them, with one exception.

A quote that is opened by mistake would swallow the lines after it. So a row that spans lines must
be well formed; if it is not, each of its lines is read alone, and one that leaves a quote open is
marked `unclosed`.
"""

from __future__ import annotations

import csv
import re
from _thread import allocate_lock
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ..text import split_lines, with_line_feeds
from .dialect import Dialect

MAX_COLUMNS = 1_000_000
_FIELD_LIMIT_LOCK = allocate_lock()
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)")


class Rows:
    """The rows of some text that ends with a line end."""

    def __init__(self, text: str, dialect: Dialect) -> None:
        delimiter = dialect.delimiter
        simple = not dialect.quoting or ('"' not in text and len(delimiter) == 1)
        # Inside quotes, a line end is part of a cell.
        self.lines = split_lines(text) if simple else _LINE.findall(text)
        self.unclosed: set[int] = set()
        self.misquoted: set[int] = set()
        """Rows of one line that have text after a closing quote."""
        self._dialect = dialect
        self._options: dict[str, Any] = {
            "delimiter": delimiter[0],
            "skipinitialspace": len(delimiter) > 1,
        }
        self._starts: Sequence[int] = range(len(self.lines) + 1)
        if simple:
            self.cells = self._split(text)
            return
        standard = dialect.standardized(text)
        self._source = self.lines if standard is text else _LINE.findall(standard)
        if len(standard) > MAX_COLUMNS:
            self._source = list(map(self._narrowed, self._source))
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

    def spanning(self) -> list[int]:
        """The rows that take more than one line."""
        if len(self.cells) == len(self.lines):
            return []
        return [row for row, (start, stop) in enumerate(pairwise(self._starts)) if stop > start + 1]

    def misquoted_columns(self, row: int) -> list[int]:
        """The columns of a misquoted row that have more than spaces after a closing quote."""
        dialect = Dialect(self._dialect.delimiter)
        fields = f"({dialect.field()})(?:{re.escape(dialect.delimiter[0])}|$)"
        quoted, line = re.compile(dialect.quoted_field()), self._source[self._starts[row]]
        return [
            column
            for column, field in enumerate(re.findall(fields, line.rstrip("\r\n")))
            if (found := quoted.match(field)) and field[found.end() :].strip()
        ]

    def _split(self, text: str) -> list[list[str]]:
        dialect, lines = self._dialect, self.lines
        if dialect.comment and dialect.comment in text:
            lines = ["" if line.startswith(dialect.comment) else line for line in lines]
        rows = [line.split(dialect.delimiter[0], MAX_COLUMNS) for line in lines]
        if dialect.delimiter[1:]:
            rows = [[cell.lstrip(" ") for cell in row] for row in rows]
        if not dialect.quoting and dialect.escape and dialect.escape in text:
            rows = [list(map(dialect.unescaped, row)) for row in rows]
        return rows

    def _narrowed(self, line: str) -> str:
        """`line`, cut short if it has too many fields, each of which would cost memory."""
        field = Dialect(self._dialect.delimiter).field() + re.escape(self._dialect.delimiter[0])
        found = len(line) > MAX_COLUMNS and re.match(f"(?:{field}){{{MAX_COLUMNS}}}+", line)
        return f"{found[0]}...\n" if found else line

    def _parse(self) -> list[list[str]]:
        starts = self._starts = [0]
        reader = csv.reader(self._source, **self._options, strict=True)
        rows = []
        try:
            for row in reader:
                rows.append(row)
                starts.append(reader.line_num)
        except csv.Error:
            del reader  # It holds four bytes for each character of the longest field.
            self._parse_leniently(rows, starts)
        return rows

    def _parse_leniently(self, rows: list[list[str]], starts: list[int]) -> None:
        """Goes on from the last of `starts`."""
        first = starts[-1]
        # The extra line joins a last row whose quote is open, so that it too spans lines.
        reader = csv.reader([*self._source[first:], "\n"], **self._options)
        found = [(row, first + reader.line_num) for row in reader]
        for (_, start), (row, stop) in pairwise([([], first), *found]):
            lines = self._source[start:stop]
            if len(lines) == stop - start and self._well_formed(lines):
                rows.append(row)
                starts.append(stop)
                continue
            for end, line in enumerate(lines, start + 1):
                alone = csv.reader([line, "\n"], **self._options)
                rows.append(next(alone))
                starts.append(end)
                if alone.line_num > 1:
                    self.unclosed.add(len(rows) - 1)
                elif not self._well_formed([line]):
                    self.misquoted.add(len(rows) - 1)

    def _well_formed(self, lines: list[str]) -> bool:
        try:
            return '"' not in lines[0] or bool(
                next(csv.reader(lines, **self._options, strict=True))
            )
        except csv.Error:
            return False


class Flat(NamedTuple):
    cells: list[str]
    """Every row's cells, each row's followed by `end`."""
    end: str
    rows: int
    lines: int


def flatten(text: str, dialect: Dialect) -> Flat | None:
    """The cells that `Rows` would give, with no work in Python per row. None for odd text."""
    delimiter = dialect.delimiter
    if len(delimiter) > 1 or any(x and x in text for x in (dialect.escape, dialect.comment)):
        return None
    if len(text) > MAX_COLUMNS and text.count(delimiter) + text.count('"') > MAX_COLUMNS:
        return None
    if not dialect.quoting or '"' not in text:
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
