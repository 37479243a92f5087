"""Bytes to blocks of whole lines, and the reader of plain lines.

LF, CRLF and CR end a line, and nothing else does. Where blocks happen to end never shows in the
records.
"""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from exprser.errors import ExprserError, Span

from .batch import Batch, Origin, line_places, sifted_batch
from .binary import HEAD, refusal
from .spec import InputFormat

Read = Callable[[int], bytes]
"""Gives up to so many bytes, and none only at the end."""

BLOCK = 256 << 10
LINE_LIMIT = 64 << 20
"""The most bytes of UTF-8 in a line, a CSV row or field, or a JSON value."""
BOM = "\ufeff"
_MARK = "exprser-mark"
_TOO_LONG = "\ud800"
"""Stands for the rest of a line that is over the limit. No decoder gives this character."""


class TextBlock(NamedTuple):
    text: str
    """Ends with a line end."""
    damaged: bool = False
    """Some of its lines hold bytes that could not be decoded, or were too long."""
    unterminated: bool = False
    """It is the last of a file whose final line end was missing."""


def _mark(error: Any) -> tuple[str, int]:
    """Keeps each undecodable byte as a lone surrogate, so that only its own line is rejected."""
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_MARK, _mark)


def decoded(fmt: InputFormat, read: Read, origin: Origin, opening: bool) -> Iterator[str]:
    """The text, as it arrives. `opening` says that `read` starts where a file does."""
    handler = _MARK if fmt.errors == "strict" else fmt.errors
    decoder = codecs.getincrementaldecoder(fmt.encoding)(handler)
    # The dicts of a smaller block are still cached when the job reads them.
    size, more = BLOCK // 4 if fmt.kind == "jsonl" else BLOCK, True
    unchecked = opening and fmt.kind != "files"
    while more:
        more = bool(data := read(size))
        if unchecked and (problem := refusal(fmt, data[:HEAD], origin.name)):
            raise problem
        unchecked = False
        try:
            text = decoder.decode(data, not more)
        except UnicodeError as error:  # UTF-16 with no byte order mark, for one.
            raise _undecodable(fmt, str(error), origin.span(0)) from None
        if opening and text:
            text, opening = text.removeprefix(BOM), False
        yield text


def after(head: bytes, read: Read) -> Read:
    """Reads `head`, which was taken from `read`, and then the rest."""
    taken = io.BytesIO(head)
    return lambda size: taken.read(size) or read(size)


def blocks(fmt: InputFormat, read: Read, origin: Origin, opening: bool) -> Iterator[TextBlock]:
    """Whole lines, as soon as they arrive. Of a line over the limit, only the start is kept."""
    held: list[str] = []  # The start of a line.
    size = 0
    texts = decoded(fmt, read, origin, opening)
    for text in texts:
        if held and not held[-1].endswith("\r") and size + 4 * len(text) > LINE_LIMIT:
            line, end = _first_line(text)
            if size + _size(line) > LINE_LIMIT:
                start = "".join(held[:2])[:200].replace('"', "")
                yield TextBlock(f"{start}...{_TOO_LONG}\n", damaged=True)
                while not end:
                    line, end = _first_line(text := next(texts, "\n"))
                text = text[len(line) :]
                text += next(texts, "") if text == "\r" else ""
                text, held, size = text[1 + text.startswith("\r\n") :], [], 0
        # A final CR may be half of a CRLF.
        stop = text.rfind("\n") + 1
        stop = text.rfind("\r", stop, len(text) - 1) + 1 or stop
        if stop or (text and held and held[-1].endswith("\r")):
            lines, held, size = "".join([*held, text[:stop]]), [], 0
            yield TextBlock(lines, _first_mark(lines) >= 0)
        if rest := text[stop:]:
            held.append(rest)
            size += _size(rest)
    if held:
        lines, unterminated = "".join([*held, "\n"]), not held[-1].endswith("\r")
        held.clear()
        yield TextBlock(lines, _first_mark(lines) >= 0, unterminated)


def _first_line(text: str) -> tuple[str, bool]:
    """`text` up to its first line end, and whether it has one."""
    line = text.partition("\n")[0].partition("\r")[0]
    return line, len(line) < len(text)


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def without_lines(source: Iterator[TextBlock], count: int) -> Iterator[TextBlock]:
    """`source`, less its first `count` lines."""
    while count and (block := next(source, None)):
        ends = [found.end() for found in islice(re.finditer(r"\r\n?|\n", block.text), count)]
        count -= len(ends)
        if ends[-1] < len(block.text):
            yield block._replace(text=block.text[ends[-1] :])
    yield from source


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
    if _TOO_LONG in text:
        return too_long(fmt)
    at = _first_mark(text)
    return _undecodable(fmt, f"it has the byte {ord(text[at]) & 0xFF:#04x}") if at >= 0 else None


def too_long(fmt: InputFormat, span: Span | None = None) -> ExprserError:
    whole = "Job.files() reads a file as one text"
    return ExprserError(
        "line-too-long",
        f"the {'value' if fmt.kind == 'json' else 'line'} is longer than {LINE_LIMIT >> 20} MiB",
        f"Job.json() streams the items of a JSON array, and {whole}"
        if fmt.kind != "json"
        else whole,
        span,
    )


def _undecodable(fmt: InputFormat, reason: str, span: Span | None = None) -> ExprserError:
    return ExprserError(
        "undecodable-input",
        f"the input is not {fmt.encoding} text: {reason}",
        f'name its encoding, as in Job.{fmt.kind}(encoding="cp1252") or encoding="utf-16", '
        'or read such bytes as U+FFFD with errors="replace"',
        span,
    )


def read_lines(fmt: InputFormat, source: Iterable[TextBlock], origin: Origin) -> Iterator[Batch]:
    first = 0
    for text, damaged, _ in source:
        lines = split_lines(text)
        suspects = enumerate(lines) if damaged else ()
        problems = {at: problem for at, line in suspects if (problem := damage(fmt, line))}
        yield sifted_batch(lines, line_places(origin, first, lines), problems)
        first += len(lines)


def read_whole(fmt: InputFormat, read: Read, origin: Origin, name: str) -> Batch:
    """One `(name, text)` record, with line ends as `open` in text mode gives them."""
    head = read(HEAD)
    if problem := refusal(fmt, head, origin.name):
        return sifted_batch([None], lambda _: Span(origin.name), {0: problem})
    text = with_line_feeds("".join(decoded(fmt, after(head, read), origin, True)))
    problem = damage(fmt, text)
    line = text.count("\n", 0, _first_mark(text)) if problem else 0
    return sifted_batch(
        [(name, text)],
        lambda _: origin.span(line, text.split("\n", line + 1)[line]),
        {0: problem} if problem else {},
    )
