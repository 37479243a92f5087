"""CSV as columns of strings. A cell's text is copied only if, and when, the job reads it."""

from __future__ import annotations

import sys
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Mask, Scalars, Struct, either
from ...columns.arrays import BYTES, INT, TEXT, as_mask, integer, mask_at, positions
from ...columns.text import bytes_of
from ..csv.layout import Layout, spellings
from ..spec import InputFormat
from .text import (
    LINE_FEED,
    POSITION,
    RETURN,
    Parsed,
    Parser,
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


def parser(fmt: InputFormat) -> Parser:
    return partial(_parse, fmt)


def _parse(fmt: InputFormat, layout: Layout, text: Text) -> Parsed | None:
    marks = [mark.encode() for mark in (layout.escape, layout.comment) if mark]
    if len(layout.delimiter) > 1 or any(mark in text.data for mark in marks):
        return None
    delimiter = ord(layout.delimiter)
    is_end = pc.or_(text.equals(delimiter), text.is_line_feed)
    quotes = _quotes(text, delimiter) if layout.quoting and _QUOTE in text.data else None
    is_end = pc.and_not(is_end, quotes.inside) if quotes else is_end
    table = _Table(text, where(is_end), layout.width, quotes)
    if (found := table.rows(pc.and_(is_end, text.is_line_feed).true_count)) is None:
        return None
    first_cells, ends, ragged = found
    starts = starts_after(ends)
    odd = either(
        ragged,
        rows_at(ends, text.damaged),
        rows_at(ends, quotes.misplaced) if quotes else None,
        _maybe_several(layout, text, ends, quotes) if quotes and fmt.quoting is None else None,
        as_mask(text.holds(starts, ord("#"))) if layout.commented else None,
        rows_at(ends, where(text.equals(ord("\\")))) if layout.may_escape else None,
    )
    odd = either(odd, _blanks_and_headers(layout, table, first_cells, starts, odd))
    for column in layout.unnamed:
        rows = others(odd, pa.arange(0, len(ends)))
        lengths = pc.binary_length(table.cells(first_cells.take(rows), column))
        odd = either(odd, mask_at(rows.filter(lengths.cast(pa.bool_())), len(ends)))
    first_cells = others(odd, first_cells)
    wanted = layout.columns if fmt.header else range(layout.width)
    parts = [_Cells(table, first_cells, column) for column in wanted]
    records = Struct(dict if fmt.header else list, parts, len(first_cells), layout.keys)
    return Parsed(ends, odd, records)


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


def _blanks_and_headers(
    layout: Layout, table: _Table, first_cells: Array, starts: Array, odd: Mask
) -> Mask:
    """The rows, other than `odd`, in which every cell is blank or is the name of a column."""
    initials, names = _header_cells(tuple(layout.names), layout.delimiter)
    # A look at each cell's first byte is cheap, and seldom leaves any row.
    possible = initials.take(table.initials(starts))
    rows = where(possible if odd is None else pc.and_not(possible, odd))
    for column in range(1, layout.width):
        if len(rows):
            places = table.starts(first_cells.take(rows), column)
            rows = rows.filter(initials.take(table.initials(places)))
    for column in range(layout.width):
        if len(rows):
            cells = pc.utf8_trim(table.cells(first_cells.take(rows), column), _MARGINS)
            rows = rows.filter(pc.is_in(cells, names))
    return mask_at(rows, len(starts))


@lru_cache(maxsize=16)
def _header_cells(names: tuple[str, ...], delimiter: str) -> tuple[Array, Array]:
    """For each byte, whether a blank cell or a name can start with it; and those cells, trimmed."""
    names = tuple(spelling for name in names for spelling in spellings(name))
    trimmed = ["", *(name.strip(_MARGINS).encode(errors="replace").decode() for name in names)]
    initials = {text.encode()[0] for text in [*_MARGINS, delimiter, *trimmed] if text}
    return pa.array([n in initials for n in range(256)], pa.bool_()), pa.array(trimmed, TEXT)


class _Table:
    """The cells of a chunk, and the separators between them, as one array over the chunk's bytes.

    A cell is known by its position in that array, which is even.
    """

    def __init__(self, text: Text, cell_ends: Array, width: int, quotes: _Quotes | None) -> None:
        self._text, self._cell_ends, self._width, self._quotes = text, cell_ends, width, quotes
        self._offsets = pa.concat_arrays([pa.array([0], POSITION), _with_successors(cell_ends)])
        buffers = [None, self._offsets.buffers()[1], text.bytes.buffers()[1]]
        self._pieces = pa.Array.from_buffers(TEXT, len(self._offsets) - 1, buffers)
        self._last_take: tuple[Array, Array, Array] = None, None, None

    def rows(self, count: int) -> tuple[Array, Array, Mask] | None:
        """Each of `count` rows' first cell and line feed, and the ragged rows.

        None if the last row's quotes are open.
        """
        text, cell_ends, width = self._text, self._cell_ends, self._width
        if not count or cell_ends[-1].as_py() != len(text.data) - 1:
            return None
        if len(cell_ends) == count * width:  # Then only one cell in each row need be looked at.
            ends = cell_ends.take(pa.arange(width - 1, len(cell_ends), width))
            if not text.holds(ends, LINE_FEED).false_count:
                return pa.arange(0, 2 * len(cell_ends), 2 * width), ends, None
        last = where(text.holds(cell_ends, LINE_FEED))
        first = starts_after(last)
        ragged = pc.not_equal(pc.subtract(last, first), pa.scalar(width - 1, POSITION))
        return pc.add(first, first), cell_ends.take(last), as_mask(ragged)

    def starts(self, first_cells: Array, column: int) -> Array:
        """Where `column` starts in the rows whose first cells are given."""
        return self._offsets[2 * column :].take(first_cells)

    def initials(self, starts: Array) -> Array:
        """The first byte, after any opening quote, of the cells at `starts`."""
        if self._quotes:
            starts = pc.add(starts, self._text.holds(starts, _QUOTE).cast(POSITION))
        return self._text.bytes.take(starts)

    def cells(self, first_cells: Array, column: int) -> Array:
        """The text in `column` of the rows whose first cells are given."""
        cells = self._pieces[2 * column :].take(first_cells)
        if column == self._width - 1 and RETURN in self._text.data:
            cells = pc.ascii_rtrim(cells, "\r")
        if not self._quotes or _QUOTE not in bytes(bytes_of(cells)):
            return cells
        quoted = pc.starts_with(cells, '"')
        inside = pc.binary_slice(cells.view(BYTES), 1, -1).view(TEXT)
        if self._quotes.doubled:
            inside = pc.replace_substring(inside, '""', '"')
        return pc.if_else(quoted, inside, cells) if quoted.false_count else inside

    def take(self, first_cells: Array, rows: Array) -> Array:
        """`first_cells.take(rows)`, which each of a record's fields asks for in turn."""
        if self._last_take[0] is not first_cells or self._last_take[1] is not rows:
            self._last_take = first_cells, rows, first_cells.take(rows)
        return self._last_take[2]


def _with_successors(places: Array) -> Array:
    """Each of `places` followed by the next position. The two are halves of a 64-bit number."""
    step = 1 << 32 if sys.byteorder == "little" else 1
    pairs = pc.add(pc.multiply(places.cast(INT), integer((1 << 32) + 1)), integer(step))
    return pa.Array.from_buffers(POSITION, 2 * len(places), [None, pairs.buffers()[1]])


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
        return _Cells(self._table, self._table.take(self._first_cells, rows), self._column)
