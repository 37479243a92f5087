"""The CSV reader: blocks of text to dicts, or to lists when there is no header.

A block with no odd rows is split once, as a whole, and only the columns that the job reads are
taken from it. Any other block goes row by row. Both ways give the same records.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any

from exprser.errors import ExprserError, Span

from ..batch import Bad, Batch, Origin, thinned_batch
from ..spec import InputFormat
from ..text import Block, damage
from .boundaries import ROW_LIMIT, endless_quote, whole_rows_end
from .header import Layout, find_layout
from .rows import Rows, flatten, is_empty

_TITLES = "a title is skipped only if the job subscripts columns by name"


def read_csv(
    fmt: InputFormat, source: Iterator[Block], origin: Origin, layout: Layout | None, opening: bool
) -> Iterator[Batch]:
    """Without a `layout`, `source` must start where a file does."""
    if layout is None:
        layout, taken = find_layout(fmt, source, origin.name)
        if layout is None:
            return
        source = chain(taken, source)
    layout, first = Layout(*layout), 0  # It may have travelled as a plain tuple.
    if opening:
        first, source = layout.lines, _without_lines(source, layout.lines)
        if layout.notes:
            yield Batch([], origin.span, notes=layout.notes)
    reader = _Table(fmt, layout, origin, first)
    held: list[Block] = []  # The start of a row whose quotes are still open.
    held_size = 0
    for block in source:
        text, end = block.text, len(block.text)
        if held or '"' in text:
            end = whole_rows_end(text, layout.delimiter, bool(held))
        if end:
            yield reader.batch(_joined([*held, block._replace(text=text[:end])]))
            held, held_size = [], 0
        if end < len(text):
            held_size += len(text) - end
            held.append(block._replace(text=text[end:]))
            if held_size > ROW_LIMIT:
                raise endless_quote(origin.span(reader.line))
    if held:
        yield reader.batch(_joined(held))


def _joined(blocks: list[Block]) -> Block:
    return Block("".join(block.text for block in blocks), any(block.damaged for block in blocks))


def _without_lines(source: Iterator[Block], count: int) -> Iterator[Block]:
    while count and (block := next(source, None)):
        start = 0
        for line in re.finditer(r"\r\n?|\n", block.text):
            start, count = line.end(), count - 1
            if not count:
                break
        if start < len(block.text):
            yield block._replace(text=block.text[start:])
    yield from source


class _Table:
    """Turns consecutive blocks of whole rows into batches."""

    def __init__(self, fmt: InputFormat, layout: Layout, origin: Origin, line: int) -> None:
        self._fmt, self._layout, self._origin = fmt, layout, origin
        self.line = line
        self._messy = False

    def batch(self, block: Block) -> Batch:
        # After a block with odd rows, the next is likely to have some too.
        hopeful = not (block.damaged or self._messy)
        notes = self._repeated_header(block.text)
        batch = (self._whole_block(block.text) if hopeful else None) or self._by_rows(block)
        return batch._replace(notes=notes)

    def _repeated_header(self, text: str) -> tuple[str, ...]:
        """Files that were joined with `cat` have one. It stays a record, but not a silent one."""
        header = self._layout.header
        if (
            header
            and header in text
            and re.search(rf"(?<![^\r\n]){re.escape(header)}(?![^\r\n])", text)
        ):
            return (f"{self._origin.name}: a row repeats the header, and was read as a record",)
        return ()

    def _whole_block(self, text: str) -> Batch | None:
        layout, origin, first = self._layout, self._origin, self.line
        flat = flatten(text, layout.delimiter)
        if flat is None:
            return None
        cells, step = flat.cells, layout.width + 1
        # A ragged row puts the row ends out of step.
        if len(cells) != flat.rows * step or cells[step - 1 :: step].count(flat.end) != flat.rows:
            return None
        filled = (all(map(str.strip, cells[at::step])) for at in range(layout.width))
        if not any(filled) or any("".join(cells[at::step]).strip() for at in layout.unnamed):
            return None
        if self._fmt.header:
            records = _dicts(layout.keys, [cells[at::step] for at in layout.columns], flat.rows)
        else:
            records = [cells[at : at + step - 1] for at in range(0, len(cells), step)]
        self.line += flat.lines
        rows = cache(lambda: Rows(text, layout.delimiter))
        return Batch(records, lambda at: origin.span(first + rows().start(at), rows().text(at)))

    def _by_rows(self, block: Block) -> Batch:
        layout, origin, first = self._layout, self._origin, self.line
        rows = Rows(block.text, layout.delimiter)
        self.line += len(rows.lines)

        def place(at: int) -> Span:
            return origin.span(first + rows.start(at), rows.text(at))

        cells, width = rows.cells, layout.width
        suspects: Iterable[int] = range(len(cells))
        if not (block.damaged or rows.unclosed or layout.unnamed):
            suspects = [at for at, r in enumerate(cells) if len(r) != width or not r[0].strip()]
        dropped: list[int] = []
        bad: list[Bad] = []
        for at in suspects:
            if is_empty(cells[at]) and at not in rows.unclosed:
                dropped.append(at)
            elif problem := self._problem(rows, at, block.damaged):
                bad.append(Bad(at - len(dropped), problem, place, at))
                dropped.append(at)
        self._messy = bool(dropped)
        records: list[Any] = cells.copy()
        for at in reversed(dropped):
            del records[at]
        if self._fmt.header:
            columns = [map(itemgetter(at), records) for at in layout.columns]
            records = _dicts(layout.keys, columns, len(records))
        return thinned_batch(records, place, dropped, bad)

    def _problem(self, rows: Rows, at: int, damaged: bool) -> ExprserError | None:
        row, layout = rows.cells[at], self._layout
        if damaged and (problem := damage(self._fmt, rows.text(at))):
            return problem
        if at in rows.unclosed:
            return ExprserError(
                "unclosed-quote",
                "a quote in this row is not closed properly",
                'inside a quoted field, write a quote as ""',
            )
        if len(row) != layout.width:
            model = "the header" if self._fmt.header else "the first row"
            return ExprserError(
                "ragged-row",
                f"the row has {len(row)} field{'s' * (len(row) != 1)}, "
                f"but {model} has {layout.width}",
                f"quote fields that hold {layout.delimiter[0]!r}; {_TITLES}",
            )
        for column in layout.unnamed:
            if row[column].strip():
                return ExprserError(
                    "ragged-row",
                    f"the row has a value in column {column + 1}, which has no name in the header",
                    f"name the column; {_TITLES}",
                )
        return None


def _dicts(keys: tuple[str, ...], columns: Sequence[Iterable[str]], count: int) -> list[Any]:
    if not keys:
        return [{} for _ in range(count)]
    return _dict_builder(len(keys))(keys, zip(*columns, strict=True))


@lru_cache(maxsize=32)
def _dict_builder(width: int) -> Callable[[Sequence[str], Iterable[Any]], list[dict[str, str]]]:
    """A dict display is far quicker than `dict(zip(...))`. Only a count goes into the code."""
    if width > 64:
        return lambda keys, rows: [dict(zip(keys, row, strict=True)) for row in rows]
    keys, cells = ("".join(f"{letter}{n}," for n in range(width)) for letter in "kc")
    display = ",".join(f"k{n}: c{n}" for n in range(width))
    source = f"lambda keys, rows: [{{{display}}} for {keys} in [keys] for {cells} in rows]"
    return eval(source, {"__builtins__": {}})  # type: ignore[no-any-return]
