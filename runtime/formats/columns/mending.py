"""Makes one batch of a chunk: a parser's column, and what the row reader finds in the odd rows."""

from __future__ import annotations

import codecs
import io
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

import pyarrow as pa

from exprser.errors import ExprserError, Span

from ...columns.arrays import positions
from ..batch import Bad, Batch, ColumnRecords, Origin
from ..spec import InputFormat
from ..text import Read
from .chunks import Chunk
from .text import Parsed, Text, others, starts_after


def mended(
    fmt: InputFormat,
    chunk: Chunk,
    parse: Callable[[Text], Parsed | None],
    read_rows: Callable[[Read, Origin], Iterator[Batch]],
) -> tuple[Batch, int] | None:
    """The chunk's batch and its number of lines, or None if the row reader should have it all."""
    data, encoding = chunk.data, "utf-8"
    if not data.isascii() and codecs.lookup(fmt.encoding).name != encoding:
        try:
            data, encoding = data.decode(fmt.encoding).encode(), fmt.encoding
        except UnicodeError:
            return None
    text = Text(data)
    parsed = parse(text) if data and not text.has_lone_returns() else None
    if parsed is None or 2 * len(parsed.column) < len(parsed.ends):
        return None
    rows = _Rows(chunk, data, text, parsed)
    odd = rows.odd_texts()
    joined = b"".join(odd) if encoding == "utf-8" else b"".join(odd).decode().encode(encoding)
    try:
        found = list(read_rows(io.BytesIO(joined).read, Origin(chunk.origin.name))) if odd else []
    except ExprserError:  # Reading the whole chunk gives the records before it, and its line.
        return None
    return rows.batch(odd, found), text.is_line_feed.true_count


class _Rows:
    def __init__(self, chunk: Chunk, data: bytes, text: Text, parsed: Parsed) -> None:
        self._chunk, self._data, self._text, self._parsed = chunk, data, text, parsed
        self._odd_rows: list[int] = []
        self._odd_starts: list[int] = []
        self._strays: dict[int, Span] = {}
        """The place of each record that the row reader gave, by its position in the batch."""

    def odd_texts(self) -> list[bytes]:
        ends, odd, _ = self._parsed
        if odd is None:
            return []
        self._odd_rows = positions(odd).to_pylist()
        self._odd_starts = starts_after(ends).filter(odd).to_pylist()
        spans = zip(self._odd_starts, ends.filter(odd).to_pylist(), strict=True)
        return [self._data[start : end + 1] for start, end in spans]

    def batch(self, odd: list[bytes], found: list[Batch]) -> Batch:
        """`found` is what the row reader made of the rows `odd`, end to end."""
        firsts = [0, *accumulate(text.count(b"\n") for text in odd)]
        strays: dict[int, Any] = {}
        bad: list[Bad] = []

        def place(span: Span) -> int:
            """How many of the batch's records come before the one that is at `span` in `odd`."""
            number = bisect_right(firsts, span.line - 1) - 1
            return self._odd_rows[number] - number + len(strays)

        def moved(span: Span) -> Span:
            number = bisect_right(firsts, span.line - 1) - 1
            line = self._line_at(self._odd_starts[number]) + span.line - 1 - firsts[number]
            return self._chunk.origin.span(line, span.text)

        spans: list[Span] = []
        for span, item in _in_order(found):
            if isinstance(item, Bad):
                bad.append(Bad(place(span), item.problem, lambda at: moved(spans[at]), len(spans)))
                spans.append(span)
            else:
                self._strays[index := place(span)] = span
                strays[index] = item
        indices = list(strays)

        def locate(index: int) -> Span:
            if index in strays:
                return moved(self._strays[index])
            return self._locate(index - bisect_left(indices, index))

        notes = tuple(note for batch in found for note in batch.notes)
        return Batch(ColumnRecords(self._parsed.column, strays), locate, bad, notes)

    def _locate(self, at: int) -> Span:
        """The place of the column's value `at`."""
        ends, row = self._parsed.ends, self._plain_rows[at].as_py()
        start, end = ends[row - 1].as_py() + 1 if row else 0, ends[row].as_py()
        text = self._data[start:end].decode().removesuffix("\r")
        return self._chunk.origin.span(self._line_at(start), text)

    def _line_at(self, position: int) -> int:
        return self._chunk.first + bisect_left(self._line_feeds, position)

    @cached_property
    def _line_feeds(self) -> list[int]:
        return list(self._text.line_feeds.to_pylist())

    @cached_property
    def _plain_rows(self) -> Any:
        return others(self._parsed.odd, pa.arange(0, len(self._parsed.ends)))


def _in_order(batches: list[Batch]) -> list[tuple[Span, Any]]:
    """Each record and each `Bad`, with its place."""
    found = [(batch.locate(at), x) for batch in batches for at, x in enumerate(batch.records)]
    found += [(bad.place(bad.at), bad) for batch in batches for bad in batch.bad]
    return sorted(found, key=lambda placed: placed[0].line)
