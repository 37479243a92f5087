"""The CSV reader: blocks of text to dicts, or to lists when there is no header.

A block with no odd rows is split once, as a whole, and only the columns that the job reads are
taken from it. Any other block goes row by row. Both ways give the same records.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain
from operator import contains, itemgetter
from typing import Any

from exprser.errors import Span

from ..batch import Bad, Batch, Origin, thinned_batch
from ..spec import InputFormat
from ..text import LINE_LIMIT, TextBlock, without_lines
from .boundaries import MAX_ROW_LINES, endless_quote, last_rows_start, whole_rows_end
from .checks import looks_like_totals, names_in, problem_in, totals_row
from .header import find_layout
from .layout import Layout, spellings
from .rows import Rows, flatten, is_empty


def read_csv(
    fmt: InputFormat,
    source: Iterator[TextBlock],
    origin: Origin,
    layout: Layout | None,
    opening: bool,
    closing: bool = True,
) -> Iterator[Batch]:
    """`opening` and `closing` say that `source` starts, and ends, where a file does.

    Without a `layout`, it must be opening.
    """
    if layout is None:
        layout, taken = find_layout(fmt, source, origin.name)
        if layout is None:
            return
        source = chain(taken, source)
    layout, first = Layout(*layout), 0  # It may have travelled as a plain tuple.
    if opening:
        first, source = layout.lines, without_lines(source, layout.lines)
        if layout.notes:
            yield Batch([], origin.span, notes=layout.notes)
    table = Table(fmt, layout, origin, first)
    last = TextBlock("")  # Rows that are a footer or totals, if no others follow.
    for block in _whole_rows(source, table):
        if closing:
            block, last = table.without_last_rows(_joined([last, block]))
        if block.text:
            yield table.batch(block)
    if last.text and not fmt.footer:
        yield table.by_rows(last, totals=True)


def _whole_rows(source: Iterator[TextBlock], table: Table) -> Iterator[TextBlock]:
    """`source`, cut only outside quotes."""
    held: list[TextBlock] = []  # The start of a row whose quotes are still open.
    held_size = held_lines = 0
    for block in source:
        text, end = block.text, len(block.text)
        if held or '"' in text:
            end = whole_rows_end(text, table.dialect, bool(held))
        if end:
            yield _joined([*held, _part(block, 0, end)])
            held, held_size, held_lines = [], 0, 0
        if end < len(text):
            held_size += len(text) - end
            held_lines += text.count("\n", end) or text.count("\r", end)
            held.append(_part(block, end, len(text)))
            if held_size > LINE_LIMIT or held_lines > MAX_ROW_LINES:
                raise endless_quote(table.next_span())
    if held:
        yield _joined(held)


def _part(block: TextBlock, start: int, stop: int) -> TextBlock:
    unterminated = block.unterminated and stop == len(block.text)
    return TextBlock(block.text[start:stop], block.damaged and start < stop, unterminated)


def _joined(blocks: list[TextBlock]) -> TextBlock:
    text = "".join(block.text for block in blocks if block.text)
    return TextBlock(text, any(block.damaged for block in blocks), blocks[-1].unterminated)


class Table:
    """Turns consecutive blocks of whole rows into batches."""

    def __init__(self, fmt: InputFormat, layout: Layout, origin: Origin, line: int) -> None:
        self._fmt, self._layout, self._origin, self._line = fmt, layout, origin, line
        self.dialect = layout.dialect
        self._least = len(layout.names) or layout.width
        """The fewest cells that a row may have."""
        self._spellings = list(map(spellings, layout.names))
        self._names = {gap + x for some in self._spellings for x in some if x for gap in ("", " ")}
        """A row may be a header only if the last of its `_least` cells is one of these."""
        self._messy = False

    def next_span(self) -> Span:
        return self._origin.span(self._line)

    def without_last_rows(self, block: TextBlock) -> tuple[TextBlock, TextBlock]:
        """`block`, cut before the rows that would be no records if the file ended with them."""
        text, footer = block.text, self._fmt.footer
        data = text.encode("ascii", "replace")  # One byte for each character.
        start = last_rows_start(data, 0, len(data), self.dialect, 1 if footer is None else footer)
        if footer is None:
            rows = Rows(text[start:], self.dialect).cells if len(text) - start < 1 << 20 else []
            start = start if rows and looks_like_totals(rows[0]) else len(text)
        return _part(block, 0, start), _part(block, start, len(text))

    def batch(self, block: TextBlock) -> Batch:
        # After a block with odd rows, the next is likely to have some too.
        commented = self._layout.commented and "# " in block.text
        escaped = self._layout.may_escape and "\\" in block.text
        hopeful = not (block.damaged or self._messy or commented or escaped)
        return (self._whole_block(block.text) if hopeful else None) or self.by_rows(block)

    def _whole_block(self, text: str) -> Batch | None:
        layout, origin, first = self._layout, self._origin, self._line
        flat = flatten(text, self.dialect)
        if flat is None:
            return None
        cells, width = flat.cells, layout.width
        step = len(cells) // flat.rows
        # A ragged row puts the row ends out of step.
        if len(cells) != flat.rows * step or cells[step - 1 :: step].count(flat.end) != flat.rows:
            return None
        unnamed = (*layout.unnamed, *range(width, step - 1))
        if step <= width or any("".join(cells[at::step]).strip() for at in unnamed):
            return None
        if not any(all(map(str.strip, cells[at::step])) for at in range(width)):
            return None
        if self._names and not self._names.isdisjoint(
            map(str.rstrip, cells[self._least - 1 :: step])
        ):
            return None
        if flat.lines > flat.rows and self._fmt.quoting is None:
            return None
        if self._fmt.header:
            records = _dicts(layout.keys, [cells[at::step] for at in layout.columns], flat.rows)
        else:
            records = [cells[at : at + width] for at in range(0, len(cells), step)]
        self._line += flat.lines
        rows = cache(lambda: Rows(text, self.dialect))
        return Batch(records, lambda at: origin.span(first + rows().start(at), rows().text(at)))

    def by_rows(self, block: TextBlock, totals: bool = False) -> Batch:
        """With `totals`, the block's first row is the file's last, and looks like totals."""
        fmt, layout, origin, first = self._fmt, self._layout, self._origin, self._line
        rows = Rows(block.text, self.dialect)
        self._line += len(rows.lines)

        def place(at: int) -> Span:
            return origin.span(first + rows.start(at), rows.text(at))

        records: list[Any] = rows.cells.copy()
        dropped: list[int] = []
        bad: list[Bad] = []
        notes: tuple[str, ...] = ()
        for at in range(len(records)) if totals else self._suspects(block, rows):
            row = records[at]
            if is_empty(row) and at not in rows.unclosed:
                dropped.append(at)
                continue
            names = names_in(row)
            if len(names) == len(self._spellings) and all(map(contains, self._spellings, names)):
                # In a file of one column, such as a list of words, the name may well be a value.
                is_header = len(layout.names) > 1
                fate = "was skipped" if is_header else "was read as a record"
                notes = (f"{origin.name}: a row repeats the header, and {fate}",)
                if is_header:
                    dropped.append(at)
                    continue
            if problem := totals_row() if totals else problem_in(fmt, layout, block, rows, at):
                bad.append(Bad(at - len(dropped), problem, place, at))
                dropped.append(at)
            elif not "".join(row[layout.width :]).strip():  # `pad` lets a longer row stay whole.
                records[at] = row[: layout.width] + [""] * (layout.width - len(row))
        self._messy = bool(dropped) or len(rows.lines) > len(records)
        for at in reversed(dropped):
            del records[at]
        if fmt.header:
            columns = [map(itemgetter(at), records) for at in layout.columns]
            records = _dicts(layout.keys, columns, len(records))
        return thinned_batch(records, place, dropped, bad)._replace(notes=notes)

    def _suspects(self, block: TextBlock, rows: Rows) -> Iterable[int]:
        """The rows that may be anything but a plain record."""
        layout, names, last = self._layout, self._names, self._least - 1
        if block.damaged or layout.unnamed or layout.commented or layout.may_escape:
            return range(len(rows.cells))
        odd = {
            at
            for at, row in enumerate(rows.cells)
            if len(row) != layout.width or not row[0].strip() or row[last].rstrip() in names
        }
        return sorted(odd.union(rows.unclosed, rows.misquoted, rows.spanning()))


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
