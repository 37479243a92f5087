"""Errors are data: a stable code, a message, a hint and a place.

`str(error)` is what a person should see. Whatever it quotes from a user's source or data is
passed through `printable`, so it cannot drive a terminal or forge a log line.
"""

from __future__ import annotations

from typing import Any, NamedTuple


def printable(text: str) -> str:
    """`text` with line ends, control and bidirectional characters written as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    """Such as "1 file" or "1,200 files"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


class Span(NamedTuple):
    """A place in source or data. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    width: int = 0
    """How many characters of `text`, from `column`, to underline."""
    text: str = ""
    """The whole line, without its line end."""

    def __str__(self) -> str:
        place = ":".join([printable(self.file), *(str(n) for n in (self.line, self.column) if n)])
        if not self.text:
            return place
        text = self.text.replace("\t", " ")
        indent = len(text) - len(text.lstrip())
        start = max(self.column - 1, indent)
        first = max(indent, start - 80)
        before = ("..." if first > indent else "") + printable(text[first:start])
        marked = printable(text[start : start + min(self.width, 120)])
        rest = text[start + min(self.width, 120) :]
        more = "..." if len(rest) > 120 else ""
        shown = f"{place}\n    {before}{marked}{printable(rest[:120])}{more}"
        if not self.column:
            return shown
        return f"{shown}\n    {' ' * len(before)}{'^' * max(len(marked), 1)}"


class ExprserError(Exception):
    """Anything that exprser refuses or stops. `docs/errors.md` lists the codes.

    An error has a stable `code`, a `message`, a `hint`, and a `span` if its place is known.
    """

    def __init__(self, code: str, message: str, hint: str = "", span: Span | None = None) -> None:
        super().__init__(code, message, hint, span)
        self.code = code
        self.message = message
        self.hint = hint
        self.span = span

    def __str__(self) -> str:
        lines = [f"error[{printable(self.code)}]: {printable(self.message)}"]
        if self.span:
            lines.append(f"  {self.span}")
        if self.hint:
            lines.append(f"  hint: {printable(self.hint)}")
        return "\n".join(lines)

    def as_dict(self) -> dict[str, Any]:
        """The error as JSON-ready data."""
        span = self.span._asdict() if self.span else None
        return {"code": self.code, "message": self.message, "hint": self.hint, "span": span}


class CaptureError(ExprserError):
    """A function or value cannot be shipped."""


class PayloadError(ExprserError):
    """A payload is damaged, invalid, or not allowed by the loader's policy."""


class LimitError(ExprserError):
    """A call went past its budget. Shipped code cannot catch it."""


def missing_extra(extra: str, message: str) -> ExprserError:
    """The error for a feature whose optional dependencies are not installed."""
    hint = f'in a clone of exprser, run: pip install ".[{extra}]"'
    return ExprserError("missing-extra", message, hint)
