"""What makes a CSV row a bad record, and the option that would settle it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from exprser.errors import ExprserError

from ..spec import InputFormat
from ..text import BOM, TextBlock, damage
from .layout import Layout
from .rows import MAX_COLUMNS, Rows

NUMBER = re.compile(r"\D{0,4}\d[\d.,' \xa0\u202f]*([eE][-+]?\d+)?\D{0,4}")
"""A number as a spreadsheet shows it, with any sign, currency or unit."""
_TOTAL = (
    r"((grand|sub)[ -]?)?(tota(l|ls|le|les|al|ux)|sum|summe|gesamt\w*|insgesamt|итого|[合总][计計])"
)
_MEASURE = r"sale|revenue|amount|cost|price|value|qty|quantity|count|unit|item|order|hour|due|paid"
_QUALIFIER = rf"(for|of|all|in)\b.*|({_MEASURE}|expense|income)s?\b.*|g[eé]n[eé]ral|\(.*\)|.*:"
_TOTALS = re.compile(rf"(.+ (?=totals?\b))?{_TOTAL}( ({_QUALIFIER}))?\W*", re.IGNORECASE)
"""Such as "Total", "Q1 total" or "Total sales", but not a name like "Total Recall"."""
_ESCAPED = re.compile(r"[^\\]*+(\\[tnr\\][^\\]*+)+")
_LONGEST_LABEL = 80


def looks_like_totals(row: Sequence[str]) -> bool:
    """Whether `row` holds a word such as "Total", numbers, and nothing else."""
    cells = [cell.strip() for cell in row if cell.strip(" -")]
    words = [cell for cell in cells if not NUMBER.fullmatch(cell)]
    if not len(cells) > len(words) == 1 or len(words[0]) > _LONGEST_LABEL:
        return False
    return bool(_TOTALS.fullmatch(words[0].lstrip("*=-> ")))


def totals_row() -> ExprserError:
    return ExprserError(
        "totals-row",
        "the last row looks like totals, which would be counted with the rows that they add up",
        "drop it with Job.csv(footer=1), or keep it as a record with footer=0",
    )


def names_in(row: Sequence[str]) -> list[str]:
    """The names that `row` would give as a header. After `cat`, it may have a byte order mark."""
    names = [cell.strip() for cell in row]
    if names[0].startswith(BOM):
        names[0] = names[0][1:].strip('" ')
    while len(names) > 1 and not names[-1]:
        names.pop()
    return names


def problem_in(
    fmt: InputFormat, layout: Layout, block: TextBlock, rows: Rows, at: int
) -> ExprserError | None:
    """Why row `at` of `block` is a bad record, if it is one."""
    row, text = rows.cells[at], rows.text(at)
    least = len(layout.names) or layout.width
    aligned = len(row) >= least and not "".join(row[layout.width :]).strip()
    # An oddity in a column that the job never reads harms nothing, if the columns line up.
    every = not aligned or not fmt.header or fmt.fields.whole
    if block.damaged and (problem := damage(fmt, text)):
        read = (row[column] for column in layout.columns if column < len(row))
        if every or problem.code == "line-too-long" or damage(fmt, "".join(read)):
            return problem
    if len(row) > MAX_COLUMNS:
        return too_wide()
    is_comment = layout.commented and text.startswith("# ") if aligned else text.startswith("#")
    if is_comment and fmt.comment is None:
        hint = 'skip such lines with Job.csv(comment="#"), or keep them with comment=""'
        return ExprserError("ragged-row", "the row looks like a comment", hint)
    if layout.may_escape and _ESCAPED.fullmatch(text):
        return ExprserError(
            "ambiguous-escape",
            "the row's backslashes may be escapes, as in TSV that exprser or a database wrote",
            'say which: Job.csv(header=False, quoting=False, escape="\\\\") undoes them, '
            "and quoting=True keeps them",
        )
    if at in rows.unclosed:
        message = "a quote in this row is not closed properly"
        return ExprserError("unclosed-quote", message, _quoting_hint(layout, text))
    misquoted = rows.misquoted_columns(at) if at in rows.misquoted else ()
    if misquoted and (every or not set(misquoted).isdisjoint(layout.columns)):
        message = f"field {misquoted[0] + 1} goes on after its closing quote"
        return ExprserError("bad-quoting", message, _quoting_hint(layout, text))
    if fmt.quoting is None and _may_be_several_rows(layout, rows, at):
        return ExprserError(
            "bad-quoting",
            f"a quoted field spans {rows.start(at + 1) - rows.start(at)} lines, "
            "each of which would also be a whole row",
            "say which: Job.csv(quoting=False) reads several rows, and quoting=True one",
        )
    may_differ = not _is_cut_off(block, rows, at) if len(row) < least else not fmt.header
    if not aligned and not (fmt.pad and may_differ):
        return _ragged(fmt, layout, block, rows, at)
    for column in layout.unnamed:
        if column < len(row) and row[column].strip():
            message = f"the row has a value in column {column + 1}, which has no name in the header"
            return ExprserError("ragged-row", message, f"name the column; {_TITLE}")
    return _other_header(layout, row)


_TITLE = "if the first row is a title, pass over it with Job.csv(skip=1)"


def too_wide() -> ExprserError:
    message = f"the row has more than {MAX_COLUMNS:,} fields"
    return ExprserError("line-too-long", message, "check that the file has line ends")


def _quoting_hint(layout: Layout, text: str) -> str:
    if '\\"' in text and not layout.escape:
        return 'Job.csv(escape="\\\\") reads \\" as a quote, which is how Spark writes one'
    return 'write a quote inside quotes as "", or read quotes as text with Job.csv(quoting=False)'


def _may_be_several_rows(layout: Layout, rows: Rows, at: int) -> bool:
    """Whether a row that spans lines reads as well as several rows with two stray quotes."""
    lines = [line for line in rows.lines[rows.start(at) : rows.start(at + 1)] if line.strip()]
    delimiter = layout.delimiter[0]
    if len(lines) < 2 or {line.count(delimiter) + 1 for line in lines} != {max(layout.width, 2)}:
        return False
    # Text in quotes seldom holds a tab, but an address has a comma in each of its lines.
    inner = "".join(cell for cell in rows.cells[at] if "\n" in cell or "\r" in cell)
    is_prose = f"{delimiter} " in inner or '"' in inner
    is_tabular = len(lines) > 2 or _share_a_number_column(lines, delimiter)
    return layout.width > 1 and (delimiter == "\t" or (is_tabular and not is_prose))


def _share_a_number_column(lines: Sequence[str], delimiter: str) -> bool:
    columns = zip(*(line.strip().split(delimiter) for line in lines), strict=False)
    return any(all(re.fullmatch(r"-?\d[\d.,]*", cell) for cell in cells) for cells in columns)


def _is_cut_off(block: TextBlock, rows: Rows, at: int) -> bool:
    return block.unterminated and at == len(rows.cells) - 1


def _ragged(
    fmt: InputFormat, layout: Layout, block: TextBlock, rows: Rows, at: int
) -> ExprserError:
    count, model = len(rows.cells[at]), "the header" if fmt.header else "the first row"
    message = f"has {count} field{'s' * (count != 1)}, but {model} has {layout.width}"
    if '\\"' in rows.text(at) and not layout.escape:
        return ExprserError("ragged-row", f"the row {message}", _quoting_hint(layout, '\\"'))
    if count > layout.width:
        hint = f"quote fields that hold {layout.delimiter[0]!r}; {_TITLE}"
        hint += "" if fmt.header else "; pad=True reads rows of any width"
        return ExprserError("ragged-row", f"the row {message}", hint)
    hint = "Job.csv(pad=True) fills short rows with empty fields, and footer=N drops closing notes"
    if _is_cut_off(block, rows, at):
        message += ", and has no line end, so the file may be cut off"
        hint = f"fetch the file again; if it is whole, end its last line: {hint}"
    return ExprserError("ragged-row", f"the row is short: it {message}", hint)


def _other_header(layout: Layout, row: Sequence[str]) -> ExprserError | None:
    names = names_in(row)
    # A row of single letters is as likely to be values.
    if set(names) != set(layout.names) or max(map(len, names)) < 2 or names == list(layout.names):
        return None
    return ExprserError(
        "ambiguous-header",
        "the row is a header with the columns in another order, as when files are joined",
        "give the files as separate paths, so that each is read by its own header",
    )
