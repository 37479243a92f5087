"""CSV as columns of strings. A cell's text is copied only if, and when, the job reads it."""

from __future__ import annotations

from functools import cached_property, lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Mask, Scalars, Struct, either
from ...columns.arrays import TEXT, as_mask, mask_at, positions
from ..csv.layout import Layout, spellings
from ..spec import InputFormat
from .text import (
    LINE_FEED,
    POSITION,
    RETURN,
    Parsed,
    Text,
    byte,
    others,
    rows_at,
    shifted,
    starts_after,
    where,
)

_QUOTE = ord('"')
_MOST_REPEATS = 100
_MARGINS = '"\ufeff' + "".join(filter(str.isspace, map(chr, range(0x3001))))
"""What may surround the text of a blank cell, or of a cell in a repeated header."""


def parse(fmt: InputFormat, layout: Layout, text: Text) -> Parsed | None:
    marks = [mark.encode() for mark in (layout.escape, layout.comment) if mark]
    if len(layout.delimiter) > 1 or any(mark in text.data for mark in marks):
        return None
    delimiter = ord(layout.delimiter)
    is_end = pc.or_(text.equals(delimiter), text.is_line_feed)
    quotes = _quotes(text, delimiter) if layout.quoting and _QUOTE in text.data else None
    is_end = pc.and_not(is_end, quotes.inside) if quotes else is_end
    cell_ends = where(is_end)
    last_cells = _last_cells(
        text, cell_ends, layout.width, pc.and_(is_end, text.is_line_feed).true_count
    )
    if not len(last_cells) or cell_ends[-1].as_py() != len(text.data) - 1:
        return None
    ends, first_cells = cell_ends.take(last_cells), starts_after(last_cells)
    widths = shifted(pc.subtract(last_cells, first_cells), 1)
    odd = either(
        as_mask(pc.not_equal(widths, pa.scalar(layout.width, POSITION))),
        rows_at(ends, text.damaged),
        rows_at(ends, quotes.misplaced) if quotes else None,
        _maybe_several(layout, text, ends, quotes) if quotes and fmt.quoting is None else None,
        as_mask(text.holds(starts_after(ends), ord("#"))) if layout.commented else None,
    )
    table = _Table(text, cell_ends, layout.width, quotes)
    rows = others(odd, pa.arange(0, len(ends)))
    odd = either(odd, mask_at(_blanks_and_headers(layout, table, first_cells, rows), len(ends)))
    for column in layout.unnamed:
        lengths = pc.binary_length(table.cells(first_cells.take(rows), column))
        odd = either(odd, mask_at(rows.filter(lengths.cast(pa.bool_())), len(ends)))
    first_cells = others(odd, first_cells)
    wanted = layout.columns if fmt.header else range(layout.width)
    parts = [_Cells(table, first_cells, column) for column in wanted]
    records = Struct(dict if fmt.header else list, parts, len(first_cells), layout.keys)
    return Parsed(ends, odd, records)


def _last_cells(text: Text, cell_ends: Array, width: int, rows: int) -> Array:
    """Which cells end a row. If no row is ragged, only those cells need be looked at."""
    if len(cell_ends) == rows * width:
        evenly = pa.arange(width - 1, len(cell_ends), width).cast(POSITION)
        if not text.holds(cell_ends.take(evenly), LINE_FEED).false_count:
            return evenly
    return where(text.holds(cell_ends, LINE_FEED))


class _Quotes(NamedTuple):
    inside: Array
    """For each byte, whether a quoted cell is open."""
    misplaced: Array
    """The positions of quotes that close a cell which then goes on."""
    doubled: bool
    """Some quotes are next to each other."""


def _quotes(text: Text, delimiter: int) -> _Quotes:
    """Follows the runs of quotes, by the three rules in `csv.boundaries`."""
    firsts = lasts = where(text.equals(_QUOTE))
    previous, following = text.before(firsts), text.bytes.take(shifted(lasts, 1))
    opens_run = pc.not_equal(previous, byte(_QUOTE))
    if doubled := bool(opens_run.false_count):
        ends_run = pc.not_equal(following, byte(_QUOTE))
        firsts, previous = firsts.filter(opens_run), previous.filter(opens_run)
        lasts, following = lasts.filter(ends_run), following.filter(ends_run)
    odd = pc.invert(_is_odd(pc.subtract(lasts, firsts)))
    at_start = _is_any(previous, delimiter, LINE_FEED)
    toggles = pc.cumulative_sum(pc.and_(odd, at_start).cast(POSITION))
    closing = pc.and_not(odd, at_start).cast(POSITION)
    after = _is_odd(pc.subtract(toggles, pc.cumulative_max(pc.multiply(toggles, closing))))
    before = pa.concat_arrays([pa.array([False], pa.bool_()), after])
    closes = pc.and_not(pc.or_(before[:-1], at_start), after)
    misplaced = pc.and_not(closes, _is_any(following, delimiter, LINE_FEED, RETURN))
    stops = pa.concat_arrays([shifted(lasts, 1), pa.array([len(text.data)], POSITION)])
    inside = pc.run_end_decode(pa.RunEndEncodedArray.from_arrays(stops, before))
    return _Quotes(inside, lasts.filter(misplaced), doubled)


def _is_odd(numbers: Array) -> Array:
    return pc.bit_wise_and(numbers, pa.scalar(1, POSITION)).cast(pa.bool_())


def _is_any(found: Array, first: int, *more: int) -> Array:
    flags = pc.equal(found, byte(first))
    return pc.or_(flags, _is_any(found, *more)) if more else flags


def _maybe_several(layout: Layout, text: Text, ends: Array, quotes: _Quotes) -> Mask:
    """The rows that span lines, of which each is blank or has as many delimiters as a row."""
    if len(ends) == text.is_line_feed.true_count:
        return None
    rows = positions(rows_at(ends, where(pc.and_(text.is_line_feed, quotes.inside))))
    texts = text.substrings(starts_after(ends).take(rows), ends.take(rows))
    delimiter, count = rf"\x{ord(layout.delimiter):02x}", min(layout.width - 1, _MOST_REPEATS)
    cell = rf"[^{delimiter}\n]*"
    last_cell = cell if count < _MOST_REPEATS else ".*"
    line = rf"(?:(?:{cell}{delimiter}){{{count}}}{last_cell}|[^!-~\n]*)"
    return mask_at(
        rows.filter(pc.match_substring_regex(texts, rf"^{line}(?:\n{line})*$")), len(ends)
    )


def _blanks_and_headers(layout: Layout, table: _Table, first_cells: Array, rows: Array) -> Array:
    """Those of `rows` in which every cell is blank or is the name of a column."""
    initials, names = _header_cells(tuple(layout.names), layout.delimiter)
    # A look at each cell's first byte is cheap, and seldom leaves any row.
    for column in range(layout.width):
        if len(rows):
            rows = rows.filter(initials.take(table.initials(first_cells.take(rows), column)))
    for column in range(layout.width):
        if len(rows):
            cells = pc.utf8_trim(table.cells(first_cells.take(rows), column), _MARGINS)
            rows = rows.filter(pc.is_in(cells, names))
    return rows


@lru_cache(maxsize=16)
def _header_cells(names: tuple[str, ...], delimiter: str) -> tuple[Array, Array]:
    """For each byte, whether a blank cell or a name can start with it; and those cells, trimmed."""
    names = tuple(spelling for name in names for spelling in spellings(name))
    trimmed = ["", *(name.strip(_MARGINS).encode(errors="replace").decode() for name in names)]
    initials = {text.encode()[0] for text in [*_MARGINS, delimiter, *trimmed] if text}
    return pa.array([n in initials for n in range(256)], pa.bool_()), pa.array(trimmed, TEXT)


class _Table:
    """The cells of a chunk, numbered across all of its rows."""

    def __init__(self, text: Text, cell_ends: Array, width: int, quotes: _Quotes | None) -> None:
        self._text, self._width, self._quotes = text, width, quotes
        self._edges = pa.concat_arrays([pa.array([-1], POSITION), cell_ends])

    def initials(self, first_cells: Array, column: int) -> Array:
        """The first byte, after any opening quote, in `column` of the rows at `first_cells`."""
        starts = shifted(self._edges[column:].take(first_cells), 1)
        if self._quotes:
            starts = pc.add(starts, self._text.holds(starts, _QUOTE).cast(POSITION))
        return self._text.bytes.take(starts)

    def cells(self, first_cells: Array, column: int) -> Array:
        """The text in `column` of the rows that start at `first_cells`."""
        text, edges = self._text, self._edges
        starts = shifted(edges[column:].take(first_cells), 1)
        stops = edges[column + 1 :].take(first_cells)
        if column == self._width - 1:
            stops = text.without_returns(stops)
        quoted = as_mask(text.holds(starts, _QUOTE)) if self._quotes else None
        if quoted is None:
            return text.substrings(starts, stops)
        margin = quoted.cast(POSITION)
        cells = text.substrings(pc.add(starts, margin), pc.subtract(stops, margin))
        if self._quotes and self._quotes.doubled:
            return pc.if_else(quoted, pc.replace_substring(cells, '""', '"'), cells)
        return cells


class _Cells(Scalars):
    def __init__(self, table: _Table, first_cells: Array, column: int) -> None:
        Column.__init__(self, len(first_cells))
        self.cls = str
        self._table, self._first_cells, self._column = table, first_cells, column

    @cached_property
    def array(self) -> Array:
        return self._table.cells(self._first_cells, self._column)

    def _take(self, rows: Array) -> Column:
        if "array" in vars(self):
            return super()._take(rows)
        return _Cells(self._table, self._first_cells.take(rows), self._column)
