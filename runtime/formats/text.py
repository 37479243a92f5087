"""Bytes to blocks of whole lines, and the reader of plain lines.

LF, CRLF and CR end a line, and nothing else does. Where blocks happen to end never shows in the
records.
"""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from exprser.errors import ExprserError, Span

from .batch import Batch, Origin, line_places, sifted_batch
from .spec import InputFormat

Read = Callable[[int], bytes]
"""Gives up to so many bytes, and none only at the end."""

BLOCK = 256 << 10
BOM = "\ufeff"
_MARK = "exprser-mark"


class Block(NamedTuple):
    text: str
    """Ends with a line end."""
    damaged: bool = False
    """Some of its lines hold bytes that could not be decoded."""


def _mark(error: Any) -> tuple[str, int]:
    """Keeps each undecodable byte as a lone surrogate, so that only its own line is rejected."""
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_MARK, _mark)


def _decoded(fmt: InputFormat, read: Read, origin: Origin, opening: bool) -> Iterator[str]:
    handler = _MARK if fmt.errors == "strict" else fmt.errors
    decoder = codecs.getincrementaldecoder(fmt.encoding)(handler)
    # The dicts of a smaller block are still cached when the job reads them.
    size, more = BLOCK // 4 if fmt.kind == "jsonl" else BLOCK, True
    while more:
        more = bool(data := read(size))
        try:
            text = decoder.decode(data, not more)
        except UnicodeError as error:  # UTF-16 with no byte order mark, for one.
            raise _undecodable(fmt, str(error), origin.span(0)) from None
        if opening and text:
            text, opening = text.removeprefix(BOM), False
        yield text


def blocks(fmt: InputFormat, read: Read, origin: Origin, opening: bool) -> Iterator[Block]:
    """Whole lines, as soon as they arrive. `opening` says that `read` starts where a file does."""
    for text in _whole_lines(_decoded(fmt, read, origin, opening)):
        yield Block(text, _first_mark(text) >= 0)


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    held: list[str] = []
    for text in texts:
        # A final CR may be half of a CRLF.
        end = text.rfind("\n") + 1
        end = text.rfind("\r", end, len(text) - 1) + 1 or end
        if end:
            yield "".join([*held, text[:end]])
            held.clear()
        held.append(text[end:])
    if rest := "".join(held):
        yield rest + "\n"


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_lines(text: str) -> list[str]:
    """A block's lines, without their ends."""
    lines = with_line_feeds(text).split("\n")
    lines.pop()
    return lines


def count_lines(data: bytes) -> int:
    count = data.count(b"\n")
    if b"\r" in data:
        count += data.count(b"\r") - data.count(b"\r\n")
    return count


def _first_mark(text: str) -> int:
    if not text.isascii():
        try:
            codecs.utf_32_encode(text)  # The quickest search for a surrogate.
        except UnicodeEncodeError as error:
            return error.start
    return -1


def damage(fmt: InputFormat, text: str) -> ExprserError | None:
    """Why `text`, from a damaged block, is a bad record, if it is one."""
    at = _first_mark(text)
    return _undecodable(fmt, f"it has the byte {ord(text[at]) & 0xFF:#04x}") if at >= 0 else None


def _undecodable(fmt: InputFormat, reason: str, span: Span | None = None) -> ExprserError:
    return ExprserError(
        "undecodable-input",
        f"the input is not {fmt.encoding} text: {reason}",
        f'name its encoding, as in Job.{fmt.kind}(encoding="cp1252") or encoding="utf-16", '
        'or read such bytes as U+FFFD with errors="replace"',
        span,
    )


def read_lines(fmt: InputFormat, source: Iterable[Block], origin: Origin) -> Iterator[Batch]:
    first = 0
    for text, damaged in source:
        lines = split_lines(text)
        suspects = enumerate(lines) if damaged else ()
        problems = {at: problem for at, line in suspects if (problem := damage(fmt, line))}
        yield sifted_batch(lines, line_places(origin, first, lines), problems)
        first += len(lines)


def read_whole(fmt: InputFormat, read: Read, origin: Origin, name: str) -> Batch:
    """One `(name, text)` record, with line ends as `open` in text mode gives them."""
    text = with_line_feeds("".join(_decoded(fmt, read, origin, True)))
    problem = damage(fmt, text)
    line = text.count("\n", 0, _first_mark(text)) if problem else 0
    return sifted_batch(
        [(name, text)],
        lambda _: origin.span(line, text.split("\n", line + 1)[line]),
        {0: problem} if problem else {},
    )
