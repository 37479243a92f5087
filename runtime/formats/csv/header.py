"""Finds a CSV file's delimiter and its header.

The columns that the job reads by name are the evidence. Where they and the first rows leave a
choice open, that is an error and not a guess. The result depends on the file alone, never on how
much of it had arrived.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from exprser.errors import ExprserError, Span

from ..spec import InputFormat
from ..text import TextBlock, damage, without_lines
from .boundaries import whole_rows_end
from .checks import NUMBER, too_wide
from .dialect import Dialect
from .layout import Layout, folded, with_columns
from .rows import MAX_COLUMNS, Rows, is_empty

_LOOKAHEAD = 30
"""How many rows are searched for the header, besides empty ones and leading comments."""
_HEAD_LIMIT = 1 << 20
_LONGEST_NAME = 1 << 16
_DELIMITERS = ",;\t"
_EXCEL_HINT = re.compile(r"sep=([\t,;|:^~])(\r\n|\r|\n)")
_TSV = re.compile(r"(?P<own>(?<![^/])part-\d{5,})?\.tsv(\.\w+)?\Z")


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
        self.skipped = fmt.skip or 0
        if hint := _EXCEL_HINT.match(text):
            self.delimiters, text = [fmt.delimiter or hint[1]], text[hint.end() :]
            self.skipped += 1
        self._fmt, self._text, self._name, self._complete = fmt, text, name, complete

    def dialect(self, delimiter: str) -> Dialect:
        fmt = self._fmt
        return Dialect(delimiter, fmt.quoting is not False, fmt.escape or "", fmt.comment or "")

    def rows(self, delimiter: str) -> Iterator[_Row]:
        """Up to `_LOOKAHEAD` rows, parsed a little at a time since the first is often enough."""
        rank, comments, line, text, size = 0, 0, self.skipped, self._text, 512
        dialect = self.dialect(delimiter)
        while text:
            end = whole_rows_end(text[:size].removesuffix("\r" * (size < len(text))), dialect)
            if not end and size >= len(text):
                if not self._complete:
                    break
                end = len(text)
            rows = Rows(text[:end], dialect)
            for at, cells in enumerate(rows.cells):
                if not is_empty(cells) and rows.text(at).strip("".join(self.delimiters) + ' "'):
                    span = Span(self._name, line + rows.start(at) + 1, text=rows.text(at))
                    yield _Row(delimiter, cells, rank, span, line + rows.start(at + 1))
                    comments += rank == comments and span.text.startswith("#")
                    rank += 1
                    if rank - comments == _LOOKAHEAD:
                        return
            line, text, size = line + len(rows.lines), text[end:], size * 2
        if not self._complete:
            raise _Undecided

    def firsts(self) -> list[_Row]:
        """The first row under each delimiter."""
        return [row for d in self.delimiters if (row := next(self.rows(d), None))]


def find_layout(
    fmt: InputFormat, source: Iterator[TextBlock], name: str
) -> tuple[Layout | None, list[TextBlock]]:
    """The layout (None if there are no rows), and the blocks that it took to find it."""
    unset = fmt.quoting is None and fmt.escape is None and fmt.delimiter in (None, "\t")
    tsv = _TSV.search(name) if unset and not fmt.header else None
    if tsv and tsv["own"]:
        fmt = fmt._replace(delimiter="\t", quoting=False, escape="\\", comment=fmt.comment or "")
    taken: list[TextBlock] = []

    def taking() -> Iterator[TextBlock]:
        while block := next(source, None):
            taken.append(block)
            yield block

    text, unread = "", without_lines(taking(), fmt.skip or 0)
    while True:
        block = next(unread, None)
        text += block.text if block else ""
        # Neither an open quote under a wrong delimiter nor a huge row may draw in the whole file.
        complete = not block or len(text) > _HEAD_LIMIT
        if complete and block:
            text = text[: text.rfind("\n", 0, _HEAD_LIMIT) + 1] or _shortened(fmt, text, name)
        try:
            layout = _layout(fmt, _Head(fmt, text, name, complete), taken)
            return layout and layout._replace(may_escape=bool(tsv and not tsv["own"])), taken
        except _Undecided:
            continue
        except ExprserError as error:
            raise _without_text(error, fmt, name) if fmt.private else error from None


def _without_text(error: ExprserError, fmt: InputFormat, name: str) -> ExprserError:
    """The first row may be a record, whose values a field policy keeps out of errors."""
    wanted = ", ".join(map(repr, fmt.fields.always)) or "its columns"
    return ExprserError(
        error.code,
        f"the first row is not a header that names {wanted}, each once",
        "under a field policy the header is the first row, and the file's text is not quoted",
        Span(name, 1),
    )


def _shortened(fmt: InputFormat, text: str, name: str) -> str:
    """Text that starts with a huge row, less the long stretches that say nothing of its shape."""
    marks = re.escape(f'{_DELIMITERS}|"\r\n{fmt.delimiter or ""}{fmt.escape or ""}')
    text, count = re.subn(f"(?<![^{marks}])[^{marks}]{{{_LONGEST_NAME},}}", "...", text)
    if count and fmt.header:
        raise ExprserError(
            "line-too-long",
            f"the first row has a field of over {_LONGEST_NAME:,} characters, so it is no header",
            "read rows as lists with Job.csv(header=False), or lines with Job.lines()",
            Span(name, (fmt.skip or 0) + 1),
        )
    return text


def _layout(fmt: InputFormat, head: _Head, taken: list[TextBlock]) -> Layout | None:
    firsts = head.firsts()
    if not firsts:
        return None
    if max(len(first.cells) for first in firsts) > MAX_COLUMNS:
        raise _at(too_wide(), firsts[0])
    if not fmt.header:
        tabbed = [row for row in firsts if row.delimiter == "\t" and len(row.cells) > 1]
        first = (
            tabbed[0] if tabbed and _TSV.search(firsts[0].span.file) else _by_shape(head, firsts)
        )
        if fmt.comment is None and first.span.text.startswith(("# ", "##")):
            raise _comment(first)
        return Layout(*head.dialect(first.delimiter), len(first.cells), first.span.line - 1)
    required, wanted = fmt.fields.always, fmt.fields.always + fmt.fields.sometimes
    if fmt.private:  # Searching on would let a job pass a record off as the header.
        fitting = [row for row in firsts if not _lacking(row, required)]
        found = _by_shape(head, fitting) if fitting else None
    else:
        found = _by_names(head, firsts, required) if required else _unprompted(fmt, head, firsts)
    row = found or max(firsts, key=lambda first: len(first.cells))
    problem = any(block.damaged for block in taken) and damage(fmt, row.span.text)
    if problem and (fmt.fields.whole or problem.code == "line-too-long" or _lacking(row, wanted)):
        raise _at(problem, row)
    if not fmt.delimiter and _is_spaced(row):
        head.delimiters = [row.delimiter + " "]
        return _layout(fmt, head, taken)
    if not found:
        raise _missing(head, required)
    notes = [f"skipped a title above the header, which is on line {row.span.line}"] * bool(row.rank)
    notes += ["skipped the spaces after each delimiter"] * (len(row.delimiter) > 1)
    commented = fmt.comment is None and row.rank > 0 and firsts[0].span.text.startswith("#")
    layout = Layout(*head.dialect(row.delimiter), len(row.cells), row.end, commented=commented)
    return with_columns(layout._replace(notes=tuple(notes)), row.cells, fmt.fields, row.span)


def _unprompted(fmt: InputFormat, head: _Head, firsts: list[_Row]) -> _Row:
    """The header, for a job that requires no column. Its optional columns are still evidence."""
    optional = fmt.fields.sometimes
    if not fmt.delimiter and len(head.delimiters) > 1 and all(len(r.cells) == 1 for r in firsts):
        head.delimiters = [*_DELIMITERS, "|"]
        firsts = head.firsts()
    if named := [row for row in firsts if _lacking(row, optional) != list(optional)]:
        return _by_shape(head, named)
    if optional:
        below = (row for delimiter in head.delimiters for row in head.rows(delimiter))
        for row in below:
            present = tuple(name for name in optional if not _lacking(row, (name,)))
            if present and row.filled > 1 and (header := _by_names(head, firsts, present)):
                return header
    first = _by_shape(head, firsts)
    if len(first.cells) == 1 and not fmt.delimiter:
        for mark in ":^~! \x01\x1f":
            if _lacking(first._replace(cells=first.cells[0].split(mark)), optional) != [*optional]:
                raise _ambiguous_delimiter(first, mark, ",")
    if fmt.comment is None and _may_be_comment(head, first):
        raise _comment(first)
    if fmt.skip is None and (header := _header_under_title(head, first)):
        raise ExprserError(
            "ambiguous-header",
            f"the first row looks like a title, and line {header.span.line} like the header",
            f"pass over the title with Job.csv(skip={header.span.line - 1}), "
            "or take it for the header with skip=0",
            first.span,
        )
    return first


def _may_be_comment(head: _Head, first: _Row) -> bool:
    if not first.cells[0].startswith(("#", "//")) or first.cells[0] == "#":
        return False
    # A header such as `#id,name` is followed by numbers, and a comment by the real header.
    second = next(islice(head.rows(first.delimiter), 1, None), first)
    is_data = _has_number(second) and len(second.cells) == len(first.cells)
    return not is_data or first.span.text[1] in "#/ "


def _header_under_title(head: _Head, first: _Row) -> _Row | None:
    """The row that looks like the header, if `first` is one cell, or a phrase with a comma."""
    if _is_spaced(first):
        rows = list(islice(head.rows(first.delimiter), 1, 3))
        is_header = len(rows) == 2 and not _is_spaced(rows[0]) and not _has_number(rows[0])
        return rows[0] if is_header and _has_number(rows[1]) else None
    if first.filled > 1 or not first.cells[0].strip():
        return None
    rows = list(head.rows(first.delimiter))
    usual = sorted(row.filled for row in rows)[len(rows) // 2]
    return next((row for row in rows[:-1] if row.filled >= usual > 1), None)


def _has_number(row: _Row) -> bool:
    return any(NUMBER.fullmatch(cell) and not cell[0].isalpha() for cell in row.cells)


def _at(problem: ExprserError, row: _Row) -> ExprserError:
    return ExprserError(problem.code, problem.message, problem.hint, row.span)


def _comment(row: _Row) -> ExprserError:
    mark = "//" if row.span.text.startswith("//") else "#"
    return ExprserError(
        "ambiguous-header",
        "the first row could be a comment",
        f'skip such lines with Job.csv(comment="{mark}"), or read them as rows with comment=""',
        row.span,
    )


def _ambiguous_delimiter(row: _Row, one: str, other: str) -> ExprserError:
    return ExprserError(
        "ambiguous-delimiter",
        f"the delimiter could be {one!r} or {other!r}",
        f"say which, as in Job.csv(delimiter={one!r})",
        row.span,
    )


def _is_spaced(header: _Row) -> bool:
    """Whether the header is typed as `a, b, c`, which tells that its rows are too."""
    first, *others = header.cells
    typed = all(cell == " " + cell.strip() for cell in others) and first == first.strip()
    return typed and bool(others) and len(header.delimiter) == 1


def _lacking(row: _Row, names: tuple[str, ...]) -> list[str]:
    present = set(map(folded, row.cells))
    return [name for name in names if folded(name) not in present]


def _by_names(head: _Head, firsts: list[_Row], required: tuple[str, ...]) -> _Row | None:
    """The row that has all the required names."""
    leading = [r for r in firsts if not _lacking(r, required) and not r.span.text.startswith("# ")]
    if wide := [row for row in leading if row.filled > 1]:
        return _by_shape(head, wide)
    matches = [r for d in head.delimiters for r in head.rows(d) if not _lacking(r, required)]
    # One cell alone may be a title that repeats a column's name, but then a wider row has it too.
    wide = [row for row in matches if row.filled > 1]
    if leading and not wide:
        return max(leading, key=lambda row: len(row.cells))
    matches = wide or matches
    matches = [row for row in matches if set(required) <= set(row.cells)] or matches
    matches = [row for row in matches if not row.span.text.startswith("#")] or matches
    # A row that repeats an earlier one is no rival to it.
    lines = sorted({row.span.text: row.span.line for row in reversed(matches)}.values())
    if len(lines) > 1:
        raise ExprserError(
            "ambiguous-header",
            f"the first row is not the header, and lines {lines[0]} and {lines[1]} could both be",
            f"say how many lines to pass over, as in Job.csv(skip={lines[0] - 1})",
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
        raise _ambiguous_delimiter(best[0], best[0].delimiter, best[1].delimiter)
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
        "or give Job.csv a delimiter=, skip=, comment= or header=False",
        nearest.span,
    )
