"""Where a record ends, found by looking back from a position instead of parsing up to it.

In CSV a line end inside quotes is data. Whether a position is inside quotes depends only on the
runs of quotes before it, as the `csv` module reads them:

- a run of even length changes nothing;
- an odd run at the start of a field (after a delimiter or a line end) opens or closes quotes;
- any other odd run either closes them or is a stray quote, so what follows it is outside.

Looking back can stop at the first run of the third kind, which almost every closing quote is.
Escapes and comments hide quotes from that view, so a dialect that has them is scanned forwards.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from exprser.errors import ExprserError, Span

from ..text import LINE_LIMIT
from .dialect import Dialect

MAX_ROW_LINES = 1_000_000
_ODD_RUN = re.compile(rb'"(?<!"")(?:"")*+(?!")')
_WINDOW = 4096


def endless_quote(span: Span) -> ExprserError:
    return ExprserError(
        "unclosed-quote",
        f"a quote in this row is still open after {LINE_LIMIT >> 20} MiB "
        f"or {MAX_ROW_LINES:,} lines",
        "close the quote, or read quotes as plain text with Job.csv(quoting=False)",
        span,
    )


def last_line_end(data: bytes, start: int, stop: int) -> int:
    """The position after the last line end in `data[start:stop]`, or 0."""
    end = data.rfind(b"\n", start, stop) + 1
    return data.rfind(b"\r", max(start, end), stop) + 1 or end


def last_row_end(data: bytes, start: int, stop: int, dialect: Dialect) -> int:
    """Like `last_line_end`, but outside quotes. A row must begin at `start`."""
    if not dialect.quoting or data.find(b'"', start, stop) < 0:
        return last_line_end(data, start, stop)
    if not dialect.is_standard:
        return _last_row_end_forwards(data, start, stop, dialect)
    delimiter = dialect.delimiter
    field_starts = f"{delimiter[0]}\r\n".encode()
    edges = [stop]
    for run in _odd_runs_backwards(data, start, stop):
        edges.append(run)
        before = run - 1
        while delimiter[1:] and before >= start and data[before] == ord(" "):
            before -= 1
        if before >= start and data[before] not in field_starts:
            if end := _last_end_outside(data, edges):
                return end
            edges = [run]
    return _last_end_outside(data, [*edges, start])


def whole_rows_end(text: str, dialect: Dialect, quoted: bool = False) -> int:
    """`last_row_end` for text, which starts inside quotes if `quoted`."""
    opening = b'"\n' * quoted
    data = opening + text.encode("ascii", "replace")  # One byte for each character.
    return max(last_row_end(data, 0, len(data), dialect) - len(opening), 0)


def last_rows_start(data: bytes, start: int, end: int, dialect: Dialect, count: int) -> int:
    """Where the last `count` rows of `data[start:end]` begin, not counting blank rows or comments.

    A row must begin at `start`, which is the answer if there are fewer rows.
    """
    blank = f"{dialect.delimiter} \t\r\n".encode()
    while count and end > start:
        tail = max(start, end - _WINDOW)  # Stripping copies, so the end alone is tried first.
        tail = tail if data[tail:end].strip(blank) else start
        filled = tail + len(data[tail:end].rstrip(blank))
        end = last_row_end(data, start, filled, dialect) or start
        is_comment = dialect.comment and data.startswith(dialect.comment.encode(), end)
        count -= bool(not is_comment and data[end:filled].strip(blank + b'"'))
    return end


def _last_row_end_forwards(data: bytes, start: int, stop: int, dialect: Dialect) -> int:
    field, delimiter = dialect.field(), re.escape(dialect.delimiter[0])
    rows = rf"(?:(?:{dialect.comment_line()}|{field}(?:{delimiter}{field})*+)(?:\r\n?|\n))*+"
    found = re.match(rows.encode(), memoryview(data)[start:stop])
    return start + found.end() if found and found.end() else 0


def _last_end_outside(data: bytes, edges: list[int]) -> int:
    """`edges` descend. The lowest stretch between them is outside quotes, as is every other one."""
    for at in range(len(edges) % 2, len(edges) - 1, 2):
        if end := last_line_end(data, edges[at + 1], edges[at]):
            return end
    return 0


def _odd_runs_backwards(data: bytes, start: int, stop: int) -> Iterator[int]:
    while stop := data.rfind(b'"', start, stop) + 1:
        low = max(start, stop - _WINDOW)
        while low > start and data[low - 1] == ord('"'):
            low -= 1
        yield from reversed([run.start() for run in _ODD_RUN.finditer(data, low, stop)])
        stop = low
