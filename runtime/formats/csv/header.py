"""The layout of a CSV file: its delimiter, where its header is, and each column's name.

The columns that the job always subscripts are the evidence. Where they and the first rows leave
a choice open, that is an error and not a guess. The result depends on the file alone, never on
how much of it had arrived.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from exprser.analysis.fields import Fields
from exprser.errors import ExprserError, Span

from ..spec import InputFormat
from ..text import Block, damage
from .boundaries import whole_rows_end
from .rows import Rows, is_empty

_LOOKAHEAD = 30
"""How many rows, empty ones aside, are searched for the header."""
_HEAD_LIMIT = 1 << 20
_DELIMITERS = ",;\t"
_EXCEL_HINT = re.compile(r"sep=([\t,;|:^~])(\r\n|\r|\n)")


class Layout(NamedTuple):
    delimiter: str
    width: int
    """The number of cells in a row."""
    lines: int = 0
    """The number of lines before the first record."""
    keys: tuple[str, ...] = ()
    columns: tuple[int, ...] = ()
    """The column of each key."""
    unnamed: tuple[int, ...] = ()
    """Columns with no name, whose values would be lost."""
    notes: tuple[str, ...] = ()
    header: str = ""
    """The header's text, if a row with that text could hardly be a record."""


class _Row(NamedTuple):
    delimiter: str
    cells: list[str]
    rank: int
    """How many rows that are not empty come before it."""
    span: Span
    end: int
    """The number of lines up to its end."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class _Undecided(Exception):
    """More of the file is needed."""


class _Head:
    """A file's first rows, as each possible delimiter would read them."""

    def __init__(self, fmt: InputFormat, text: str, name: str, complete: bool) -> None:
        self.delimiters = list(fmt.delimiter or _DELIMITERS + "|" * bool(fmt.fields.always))
        self.skipped = 0
        if hint := _EXCEL_HINT.match(text):
            self.delimiters, self.skipped, text = [fmt.delimiter or hint[1]], 1, text[hint.end() :]
        self._text, self._name, self._complete = text, name, complete

    def rows(self, delimiter: str) -> Iterator[_Row]:
        """Up to `_LOOKAHEAD` rows, parsed a little at a time since the first is often enough."""
        rank, line, text, size = 0, self.skipped, self._text, 512
        while text:
            end = whole_rows_end(text[:size].removesuffix("\r" * (size < len(text))), delimiter)
            if not end and size >= len(text):
                if not self._complete:
                    break
                end = len(text)
            rows = Rows(text[:end], delimiter)
            for at, cells in enumerate(rows.cells):
                if not is_empty(cells) and rows.text(at).strip("".join(self.delimiters) + ' "'):
                    span = Span(self._name, line + rows.start(at) + 1, text=rows.text(at))
                    yield _Row(delimiter, cells, rank, span, line + rows.start(at + 1))
                    rank += 1
                    if rank == _LOOKAHEAD:
                        return
            line, text, size = line + len(rows.lines), text[end:], size * 2
        if not self._complete:
            raise _Undecided

    def firsts(self) -> list[_Row]:
        """The first row under each delimiter."""
        return [row for d in self.delimiters if (row := next(self.rows(d), None))]


def find_layout(
    fmt: InputFormat, source: Iterator[Block], name: str
) -> tuple[Layout | None, list[Block]]:
    """The layout (None if there are no rows), and the blocks that it took to find it."""
    taken: list[Block] = []
    text = ""
    while True:
        if block := next(source, None):
            taken.append(block)
            text += block.text
        # An open quote under a wrong delimiter must not draw in the whole file.
        complete = not block or len(text) > _HEAD_LIMIT
        try:
            return _layout(fmt, _Head(fmt, text, name, complete), taken), taken
        except _Undecided:
            continue


def _layout(fmt: InputFormat, head: _Head, taken: list[Block]) -> Layout | None:
    firsts = head.firsts()
    if not firsts:
        return None
    if not fmt.header:
        first = _by_shape(head, firsts)
        return Layout(first.delimiter, len(first.cells), first.span.line - 1)
    required = fmt.fields.always
    found = _by_names(head, firsts, required) if required else _by_shape(head, firsts)
    row = found or max(firsts, key=lambda first: len(first.cells))
    if any(block.damaged for block in taken) and (problem := damage(fmt, row.span.text)):
        raise ExprserError(problem.code, problem.message, problem.hint, row.span)
    if not fmt.delimiter and _is_spaced(row):
        head.delimiters = [row.delimiter + " "]
        return _layout(fmt, head, taken)
    if not found:
        raise _missing(head, required)
    return _named(row, fmt.fields)


def _is_spaced(header: _Row) -> bool:
    """Whether the header is typed as `a, b, c`, which tells that its rows are too."""
    first, *others = header.cells
    typed = all(cell == " " + cell.strip() for cell in others) and first == first.strip()
    return typed and bool(others) and len(header.delimiter) == 1


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _lacking(row: _Row, names: tuple[str, ...]) -> list[str]:
    present = set(map(_folded, row.cells))
    return [name for name in names if _folded(name) not in present]


def _by_names(head: _Head, firsts: list[_Row], required: tuple[str, ...]) -> _Row | None:
    """The row that has all the required names."""
    leading = [row for row in firsts if not _lacking(row, required)]
    if wide := [row for row in leading if row.filled > 1]:
        return _by_shape(head, wide)
    matches = [r for d in head.delimiters for r in head.rows(d) if not _lacking(r, required)]
    # One cell alone may be a title that repeats a column's name, but then a wider row has it too.
    wide = [row for row in matches if row.filled > 1]
    if leading and not wide:
        return max(leading, key=lambda row: len(row.cells))
    matches = wide or matches
    matches = [row for row in matches if set(required) <= set(row.cells)] or matches
    lines = sorted({row.span.line for row in matches})
    if len(lines) > 1:
        raise ExprserError(
            "ambiguous-header",
            f"the first row is not the header, and lines {lines[0]} and {lines[1]} could both be",
            "remove the rows above the header, or the repeated header",
            matches[0].span,
        )
    header = max(matches, key=lambda row: len(row.cells), default=None)
    if header and len(required) == 1 and _continues_table(head, header):
        return None
    return header


def _continues_table(head: _Head, row: _Row) -> bool:
    """Whether `row` is just a record of a table that starts in the first row, as full as it is."""
    above = [*islice(head.rows(row.delimiter), row.rank + 1)]
    unbroken = all(first.end + 1 == second.span.line for first, second in pairwise(above))
    return unbroken and 1 < above[0].filled == len(above[0].cells) == len(row.cells)


def _by_shape(head: _Head, firsts: list[_Row]) -> _Row:
    """Of these readings of the first row, the one that the rows below bear out."""
    split = [row for row in firsts if len(row.cells) > 1]
    if len(split) == 1 or len(head.delimiters) == 1:
        return (split or firsts)[0]
    if not split:
        # One column, unless this is a title: then the rows below must show as ragged.
        for first in firsts:
            below = [len(row.cells) for row in head.rows(first.delimiter)][1:]
            if len(below) > 1 and min(below[len(below) // 2 :]) > 1:
                return first
        return firsts[0]
    fits = [sum(len(r.cells) == len(row.cells) for r in head.rows(row.delimiter)) for row in split]
    best = [row for row, fit in zip(split, fits, strict=True) if fit == max(fits)]
    # A quote left inside a cell shows that the row was cut in the wrong places.
    best = [row for row in best if '"' not in "".join(row.cells)] or best
    if len(best) > 1:
        raise ExprserError(
            "ambiguous-delimiter",
            f"the delimiter could be {best[0].delimiter!r} or {best[1].delimiter!r}",
            f"say which, as in Job.csv(delimiter={best[0].delimiter!r})",
            best[0].span,
        )
    return best[0]


def _missing(head: _Head, required: tuple[str, ...]) -> ExprserError:
    rows = [row for delimiter in head.delimiters for row in head.rows(delimiter)]
    rows = [row for row in rows if _lacking(row, required)]
    widest = max(row.filled for row in rows)
    nearest = min(
        rows, key=lambda r: (len(_lacking(r, required)), r.filled * 2 <= widest, r.rank, -r.filled)
    )
    present = ", ".join(f"{cell!r:.60}" for cell in nearest.cells[:100])
    return ExprserError(
        "missing-column",
        f"there is no column {' or '.join(map(repr, _lacking(nearest, required)))}; "
        f"the columns are {present}{', ...' * (len(nearest.cells) > 100)}",
        "correct the name, read an optional column with `.get(name)`, "
        "or give Job.csv a delimiter= or header=False",
        nearest.span,
    )


def _named(header: _Row, fields: Fields) -> Layout:
    """Names each column as the job spells it, or else as the header does."""
    cells, wanted = header.cells, fields.always + fields.sometimes
    similar: dict[str, list[int]] = {}
    for at, cell in enumerate(cells):
        similar.setdefault(_folded(cell), []).append(at)
    notes = []
    if header.rank:
        notes.append(f"skipped a title above the header, which is on line {header.span.line}")

    if len(header.delimiter) > 1:
        notes.append("skipped the spaces after each delimiter")

    keys: dict[int, list[str]] = {}
    for name in wanted:
        near = similar.get(_folded(name), [])
        near = (
            [at for at in near if cells[at] == name]
            or [at for at in near if cells[at].strip() == name]
            or near
        )
        if len({cells[at] for at in near}) > 1:
            raise ExprserError(
                "ambiguous-header",
                f"{name!r} could be any of the columns {', '.join(repr(cells[at]) for at in near)}",
                "spell the name exactly as the header does",
                header.span,
            )
        for at in near:
            keys.setdefault(at, []).append(name)
            if cells[at] != name:
                notes.append(f"read the column {cells[at]!r} as {name!r}")

    # A first column with no name is an index, as pandas and R write it.
    unnamed = [at for at in similar.get("", []) if at and at not in keys]
    named: dict[str, int] = {}
    for at, cell in enumerate(cells):
        for key in keys.get(at) or [cell.strip()] * (at not in unnamed):
            if named.setdefault(key, at) != at:
                raise ExprserError(
                    "duplicate-column",
                    f"columns {named[key] + 1} and {at + 1} are both named {key!r}",
                    "rename one, or read rows as lists with Job.csv(header=False)",
                    header.span,
                )
    if not fields.whole:
        named, unnamed = {key: at for key, at in named.items() if key in wanted}, []
    return Layout(
        header.delimiter,
        len(cells),
        header.end,
        tuple(named),
        tuple(named.values()),
        tuple(unnamed),
        tuple(f"{header.span.file}: {note}" for note in notes),
        header.span.text * (header.filled > 1),
    )
