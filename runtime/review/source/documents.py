"""A `.py` file or a notebook as one parsed module.

A notebook's code cells are laid end to end, and `place` leads back from there to the cell.
"""

from __future__ import annotations

import ast
import json
import re
import warnings
from bisect import bisect_right
from importlib.util import decode_source
from typing import NamedTuple

from exprser.errors import ExprserError, Span

from ..findings import Place

MAX_BYTES = 64 << 20

_PYTHON_CELL = re.compile(r"%%(time|timeit|capture|prun|pyspark|spark)\b")
_TIMED = re.compile(r"^(\s*)(%time(?:it)? +(?=[^-\s]))")
_MAGIC = re.compile(
    r"^(\s*)(?:[%!?].*|(?:pip|conda|cd|ls|cat) .*|[\w.]+\?+\s*|([\w, ]+=)\s*[%!].*)$"
)


class Document(NamedTuple):
    file: str
    lines: list[str]
    module: ast.Module
    cells: tuple[tuple[int, int], ...] = ()
    """Each code cell's first line, and its number in the notebook."""
    stored: str = ""
    """A notebook's JSON."""

    def span(self, node: ast.expr | ast.stmt) -> Span:
        text = self.lines[node.lineno - 1]
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        before, upto = (len(text.encode()[:at].decode()) for at in (node.col_offset, end))
        return Span(self.file, node.lineno, before + 1, upto - before, text)

    def place(self, span: Span) -> Place:
        if not self.cells or not span.line:
            return Place(span)
        first, number = self.cells[bisect_right(self.cells, span.line, key=lambda c: c[0]) - 1]
        at = self.stored.find(json.dumps(span.text, ensure_ascii=False)[1:-1])
        file_line = self.stored.count("\n", 0, max(at, 0)) + 1
        return Place(span._replace(line=span.line - first + 1), f"cell {number}", file_line)


def read_document(file: str) -> Document:
    with open(file, "rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise _unreadable(Span(file), f"it is larger than {MAX_BYTES >> 20} MiB")
    try:
        if file.endswith(".ipynb"):
            return _notebook(file, data.decode("utf-8-sig"))
        text = decode_source(data)
        return Document(file, text.split("\n"), _parse(text))
    except SyntaxError as error:
        # The line is not quoted: in a file that does not parse, no credential can be told.
        raise _unreadable(Span(file, error.lineno or 0), f"{error.msg}") from None
    except (ValueError, LookupError) as error:
        raise _unreadable(Span(file), f"{type(error).__name__}: {error}") from None
    except (RecursionError, MemoryError):
        raise _unreadable(Span(file), "it is nested too deeply") from None


def _unreadable(span: Span, reason: str) -> ExprserError:
    return ExprserError("unreadable-source", f"cannot be parsed: {reason}", "", span)


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _notebook(file: str, stored: str) -> Document:
    match json.loads(stored):
        case {"metadata": {"kernelspec": {"language": str(other)}}} if other.lower() != "python":
            return Document(file, [], ast.Module([], []))
        case {"cells": list(cells)}:
            pass
        case _:
            raise _unreadable(Span(file), "it is not a notebook of format 4")
    lines: list[str] = []
    starts: list[tuple[int, int]] = []
    body: list[ast.stmt] = []
    for number, cell in enumerate(cells, 1):
        match cell:
            case {"cell_type": "code", "source": str(text) | list(text)}:
                own = re.split(r"\r\n?|\n", "".join(map(str, text)))
            case _:
                continue
        if own[0].startswith("%%") and not _PYTHON_CELL.match(own[0]):
            continue
        try:
            module = _parse_cell(own)
        except SyntaxError as error:
            reason = f"cell {number}, line {error.lineno}: {error.msg}"
            raise _unreadable(Span(file), reason) from None
        body += ast.increment_lineno(module, len(lines)).body
        starts.append((len(lines) + 1, number))
        lines += own
    return Document(file, lines, ast.Module(body, []), tuple(starts), stored)


def _parse_cell(lines: list[str]) -> ast.Module:
    """Replaces IPython's own syntax with Python, on just those lines that do not parse."""
    lines = [*lines]
    while True:
        try:
            return _parse("\n".join(lines))
        except SyntaxError as error:
            at = min(error.lineno or 1, len(lines)) - 1
            if timed := _TIMED.match(lines[at]):
                # Padding keeps the columns of the statement that is timed.
                lines[at] = timed[1] + "0;".ljust(len(timed[2])) + lines[at][timed.end() :]
            elif magic := _MAGIC.match(lines[at]):
                last = at
                while lines[last].endswith("\\") and last + 1 < len(lines):
                    last += 1
                blanks = [""] * (last - at)
                lines[at : last + 1] = [f"{magic[1]}{magic[2] or ''}get_ipython()", *blanks]
            else:
                raise
