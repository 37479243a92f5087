"""The methods and operators of str."""

import csv
from collections.abc import Callable
from functools import cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Constant, Lists, Scalars, Struct, either
from ....columns.arrays import BYTES, INT, TEXT, fits, integer, offsets_of, string
from ....columns.text import joined
from ..budget import WORD, reserve
from ..values import scalar_items
from . import characters
from .characters import byte_lengths, non_ascii, raw
from .registry import Text, arrow_of, kernel

_MAX_WIDTH = 256
"""The longest padding or replacement. The budget is charged only after a kernel has run."""

_ZERO, _ONE, _EMPTY = integer(0), integer(1), string("")


def _usable(*constants: str) -> bool:
    """Arrow treats an empty needle in ways of its own."""
    return all(constant and fits(constant) for constant in constants)


def lists_of(array: Array) -> Lists:
    return Lists.from_offsets(array.offsets, Scalars(array.values))


@kernel("len")
def length(text: Text) -> Any:
    return byte_lengths(text) if raw(text).isascii() else pc.utf8_length(text).cast(INT)


@kernel("+")
def add(a: Text, b: Text) -> Any:
    return joined(a, b)


@kernel("list")
def listed(text: Text) -> Any:
    return characters.split_characters(text)


@kernel("encode")
def encode(text: Text, encoding: str = "utf-8") -> Any:
    return text.view(BYTES) if encoding.lower() in ("utf-8", "utf8") else None


# Case and classes


@cache
def _recased_differently(method: str, function: str, leading: int) -> list[int]:
    """The characters of a block that Arrow's `function` maps otherwise than Python's `method`."""
    block = characters.block(leading)
    found = []
    for start in range(0, len(block), 256):
        run = block[start : start + 256]
        by_arrow = pc.call_function(function, [string(run)]).as_py()
        if by_arrow != getattr(run, method)() or "Σ" in run:
            pairs = zip(run, by_arrow, strict=True)
            # How a capital sigma is lowered depends on its neighbours.
            found += [ord(old) for old, new in pairs if getattr(old, method)() != new or old == "Σ"]
    return found


def _recasing(method: str, function: str) -> None:
    @kernel(method)
    def recase(text: Text) -> Any:
        if not (blocks := characters.blocks(text)):
            return pc.call_function(f"ascii_{function}", [text])
        name = f"utf8_{function}"
        odd = [point for each in blocks for point in _recased_differently(method, name, each)]
        return pc.call_function(name, [text]), characters.rows_with(text, odd)


_recasing("lower", "lower")
_recasing("casefold", "lower")
_recasing("upper", "upper")


def _on_ascii(method: str, function: Callable[[Array], Array]) -> None:
    @kernel(method)
    def compute(text: Text) -> Any:
        return function(text), non_ascii(text)


for _method in ("title", "capitalize", "swapcase"):
    _on_ascii(_method, getattr(pc, f"ascii_{_method}"))
for _method in ("alnum", "alpha", "decimal", "lower", "upper", "title"):
    _on_ascii(f"is{_method}", getattr(pc, f"ascii_is_{_method}"))


@kernel("isascii")
def isascii(text: Text) -> Any:
    return pc.string_is_ascii(text)


# Searching


@kernel("in")
def contains(needle: str, text: Text) -> Any:
    if not _usable(needle):
        return None
    if text.nbytes > 48 * len(text) and len(needle) <= _MAX_WIDTH:  # RE2 skips through long rows.
        return pc.match_substring_regex(text, characters.as_literal(needle))
    return pc.match_substring(text, needle)


def _affix(method: str, function: Callable[[Array, str], Array]) -> None:
    @kernel(method)
    def has(text: Text, affixes: str | tuple[Any, ...]) -> Any:
        options = (affixes,) if isinstance(affixes, str) else affixes
        if all(type(option) is str for option in options) and _usable(*options):
            return either(*[function(text, option) for option in options])
        return None


_affix("startswith", pc.starts_with)
_affix("endswith", pc.ends_with)


@kernel("count")
def count(text: Text, needle: str) -> Any:
    return pc.count_substring(text, needle).cast(INT) if _usable(needle) else None


@kernel("find")
def find(text: Text, needle: str) -> Any:
    if not _usable(needle):
        return None
    at = pc.find_substring(text, needle).cast(INT)
    if raw(text).isascii():
        return at
    before = characters.within_rows(text, _ZERO, pc.max_element_wise(at, _ZERO))
    return pc.min_element_wise(at, pc.utf8_length(before).cast(INT))


@kernel("index")
def index(text: Text, needle: str) -> Any:
    found = find(text, needle)
    return None if found is None else (found, pc.less(found, _ZERO))


# Cutting

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_ODD_SPACE_BYTES = {space.encode()[0] for space in _SPACES} - set(b" \t\n\r\v\f")


def _has_only_c_spaces(text: Array) -> bool:
    """Whether Arrow's quicker `ascii_` functions find the same white space as Python."""
    data = raw(text)
    return not any(byte in data for byte in _ODD_SPACE_BYTES)


def _stripping(method: str, function: str) -> None:
    @kernel(method)
    def strip(text: Text, chars: str | None = None) -> Any:
        if chars is None and _has_only_c_spaces(text):
            return getattr(pc, f"ascii_{function}_whitespace")(text)
        chars = _SPACES if chars is None else chars
        if not _usable(chars):
            return None
        return getattr(pc, f"{'ascii' if chars.isascii() else 'utf8'}_{function}")(text, chars)


_stripping("strip", "trim")
_stripping("lstrip", "ltrim")
_stripping("rstrip", "rtrim")


def words(
    text: Array, most: int | None = None, reverse: bool = False, c_spaces: bool = False
) -> Lists:
    """`text.split(None, most)`. Arrow would keep empty strings at the ends."""
    trim = "trim" if most is None else "rtrim" if reverse else "ltrim"
    if c_spaces or _has_only_c_spaces(text):
        trimmed, split = getattr(pc, f"ascii_{trim}_whitespace")(text), pc.ascii_split_whitespace
    else:
        trimmed, split = getattr(pc, f"utf8_{trim}")(text, _SPACES), pc.utf8_split_whitespace
    pieces = split(trimmed, max_splits=most, reverse=reverse)
    filled = pc.binary_length(pieces.values).cast(pa.bool_())
    if not filled.false_count:
        return lists_of(pieces)
    # Only the piece at the end that was split last can be empty.
    ends = pieces.offsets[:-1] if reverse else pc.subtract(pieces.offsets[1:], _ONE)
    lengths = pc.subtract(pc.list_value_length(pieces), pc.invert(filled.take(ends)).cast(INT))
    return Lists.from_offsets(offsets_of(lengths), Scalars(pieces.values.filter(filled)))


def _splitting(method: str, reverse: bool) -> None:
    @kernel(method)
    def split(text: Text, sep: str | None = None, maxsplit: int = -1) -> Any:
        if maxsplit >= 2**31 or maxsplit < -1:
            return None
        most = maxsplit if maxsplit >= 0 else None
        if sep is None:
            return words(text, most, reverse and most is not None)
        # Without a limit Arrow splits from the left, which differs if separators can overlap.
        if not _usable(sep) or (reverse and most is None and len(sep) > 1):
            return None
        return lists_of(pc.split_pattern(text, sep, max_splits=most, reverse=reverse))


_splitting("split", reverse=False)
_splitting("rsplit", reverse=True)


def _partitioning(method: str, reverse: bool) -> None:
    @kernel(method)
    def partition(text: Text, sep: str) -> Any:
        if not _usable(sep):
            return None
        pieces = pc.split_pattern(text, sep, max_splits=1, reverse=reverse)
        firsts, lasts = pieces.offsets[:-1], pc.subtract(pieces.offsets[1:], _ONE)
        found = pc.not_equal(firsts, lasts)
        parts = [pieces.values.take(firsts), pc.if_else(found, string(sep), _EMPTY)]
        parts.append(pieces.values.take(lasts))
        parts[0 if reverse else 2] = pc.if_else(found, parts[0 if reverse else 2], _EMPTY)
        return Struct(tuple, [*map(Scalars, parts)], len(text))


_partitioning("partition", reverse=False)
_partitioning("rpartition", reverse=True)


@kernel("rfind")
def rfind(text: Text, needle: str) -> Any:
    if not _usable(needle):
        return None
    pieces = pc.split_pattern(text, needle, max_splits=1, reverse=True)
    before = pc.utf8_length(pieces.values.take(pieces.offsets[:-1])).cast(INT)
    return pc.if_else(pc.greater(pc.list_value_length(pieces), _ONE), before, integer(-1))


@kernel("removeprefix")
def removeprefix(text: Text, prefix: str) -> Any:
    if not _usable(prefix):
        return None
    return pc.if_else(pc.starts_with(text, prefix), cut(text, len(prefix), None), text)


@kernel("removesuffix")
def removesuffix(text: Text, suffix: str) -> Any:
    if not _usable(suffix):
        return None
    return pc.if_else(pc.ends_with(text, suffix), cut(text, None, -len(suffix)), text)


def slice_bounds(lengths: Array, start: Any, stop: Any) -> tuple[Array, Array]:
    """Where `[start:stop]` begins and ends in sequences of these lengths. A bound may be None."""

    def clamped(bound: Any) -> Array:
        counted = pc.if_else(pc.less(bound, _ZERO), pc.add(bound, lengths), bound)
        return pc.min_element_wise(pc.max_element_wise(counted, _ZERO), lengths)

    first = clamped(_ZERO if start is None else start)
    return first, lengths if stop is None else pc.max_element_wise(first, clamped(stop))


def bound_of(column: Column) -> Any:
    """A slice's bound for `slice_bounds`, or NotImplemented."""
    if isinstance(column, Constant) and column.value is None:
        return None
    found = arrow_of(column) if column.cls is int else None
    return NotImplemented if found is None else found


@kernel("[:]")
def cut(text: Text, start: int | None, stop: int | None, step: None = None) -> Any:
    start, stop = start or 0, 2**31 if stop is None else stop
    if max(abs(start), abs(stop)) > 2**31:
        return None
    if raw(text).isascii():
        return pc.binary_slice(text.view(BYTES), start, stop).view(TEXT)
    return pc.utf8_slice_codeunits(text, start, stop)


@kernel("[:]")
def cut_anywhere(text: Scalars, start: Column, stop: Column, step: None) -> Any:
    bounds = bound_of(start), bound_of(stop)
    if text.cls is not str or any(bound is NotImplemented for bound in bounds):
        return None
    array, unsure = text.array, non_ascii(text.array)
    first, last = slice_bounds(byte_lengths(array), *bounds)
    if unsure is not None:
        # Characters and bytes are counted alike from the left, as far as the text is ASCII.
        counted = characters.within_rows(array, _ZERO, first if bounds[1] is None else last)
        backwards = [pc.less(bound, _ZERO) for bound in bounds if bound is not None]
        unsure = pc.and_(unsure, either(pc.invert(pc.string_is_ascii(counted)), *backwards))
        last = pc.if_else(unsure, first, last)
    return characters.within_rows(array, first, last), unsure


@kernel("[:]")
def reverse(text: Text, start: None, stop: None, step: int) -> Any:
    return pc.utf8_reverse(text) if step == -1 else None


@kernel("[]")
def character(text: Text, at: int) -> Any:
    found = cut(text, at, at + 1 or None)
    return None if found is None else (found, pc.equal(byte_lengths(found), _ZERO))


# Growing


@kernel("replace")
def replace(text: Text, old: str, new: str, count: int = -1, /) -> Any:
    if not _usable(old) or not fits(new) or len(new) > _MAX_WIDTH or abs(count) >= 2**31:
        return None
    if len(old) == len(new) == 1 and count < 0 and (old + new).isascii():
        table = bytes.maketrans(old.encode(), new.encode())
        return characters.translated(text, table).view(TEXT)
    reserve(text.nbytes * len(new) / len(old) / WORD)
    return pc.replace_substring(text, old, new, max_replacements=count if count >= 0 else None)


@kernel("translate")
def translate(text: Text, table: dict[Any, Any]) -> Any:
    """For a table that only maps or deletes ASCII characters."""
    mapped = bytearray(range(256))
    for old, given in table.items():
        new = ord(given) if type(given) is str and len(given) == 1 else given
        if type(old) is not int or not 0 <= old < 0x80:
            return None
        if new is not None and (type(new) is not int or not 0 <= new < 0x80):
            return None
        mapped[old] = characters.NOT_UTF8 if new is None else new
    result = characters.translated(text, bytes(mapped))
    if characters.NOT_UTF8 in mapped[:0x80]:
        result = pc.replace_substring(result, bytes([characters.NOT_UTF8]), b"")
    return result.view(TEXT)


@kernel("csv.reader")
def csv_rows(lines: Struct, *, delimiter: str = ",") -> Any:
    """For `csv.reader([line])`, on lines that quote only whole cells."""
    text = (
        arrow_of(lines.parts[0]) if lines.cls in (list, tuple) and len(lines.parts) == 1 else None
    )
    if (
        not isinstance(text, pa.Array)
        or text.type != TEXT
        or delimiter not in (",", ";", "\t", "|")
    ):
        return None
    lengths = byte_lengths(text)
    unsure = pc.or_(pc.equal(lengths, _ZERO), pc.greater(lengths, integer(csv.field_size_limit())))
    cell = rf'(?:"(?:[^"\r\n\x00]|"")*"|[^"\r\n\x00{delimiter}]*)'
    well_formed = pc.match_substring_regex(text, rf"\A{cell}(?:[{delimiter}]{cell})*\z")
    if b'"' in raw(text):
        text, delimiter = _unquoted(text, delimiter), "\0"
    rows = lists_of(pc.split_pattern(text, delimiter))
    return Lists.from_offsets(pa.arange(0, len(text) + 1), rows), pc.or_(
        unsure, pc.invert(well_formed)
    )


def _unquoted(lines: Array, delimiter: str) -> Array:
    """Well-formed lines of CSV without their quoting, and with NUL between their cells."""
    split = pc.split_pattern(lines, '"')
    pieces, rows = split.values, pc.list_parent_indices(split)
    numbers = pa.arange(0, len(pieces))
    ranks = pc.subtract(numbers, split.offsets.take(rows))
    inside = pc.bit_wise_and(ranks, _ONE).cast(pa.bool_())
    outside = characters.translated(pieces, bytes.maketrans(delimiter.encode(), b"\0")).view(TEXT)
    # Nothing between two quoted pieces is a doubled quote.
    is_last = pc.equal(pc.add(numbers, _ONE), split.offsets[1:].take(rows))
    doubled = pc.and_not(
        pc.and_not(pc.greater(ranks, _ZERO), is_last), byte_lengths(pieces).cast(pa.bool_())
    )
    pieces = pc.if_else(inside, pieces, pc.if_else(doubled, string('"'), outside))
    return pc.binary_join(pa.ListArray.from_arrays(split.offsets, pieces), _EMPTY)


def pad(text: Array, width: int, fill: str, side: str) -> Array | None:
    if not 0 <= width <= _MAX_WIDTH or len(fill) != 1 or not fits(fill):
        return None
    return getattr(pc, f"utf8_{side}pad")(text, width, fill)


@kernel("ljust")
def ljust(text: Text, width: int, fill: str = " ") -> Any:
    return pad(text, width, fill, "r")


@kernel("rjust")
def rjust(text: Text, width: int, fill: str = " ") -> Any:
    return pad(text, width, fill, "l")


@kernel("zfill")
def zfill(text: Text, width: int) -> Any:
    return pc.utf8_zero_fill(text, width) if 0 <= width <= _MAX_WIDTH else None


@kernel("join")
def join_items(separator: str, items: Lists | Struct) -> Any:
    if items.cls not in (list, tuple, iter) or not fits(separator) or len(separator) > _MAX_WIDTH:
        return None
    if isinstance(items, Struct):
        parts = [arrow_of(part) if part.cls is str else None for part in items.parts]
        arrays = any(isinstance(part, pa.Array) for part in parts)
        if not arrays or any(part is None for part in parts):
            return None
        return joined(*parts, separator=separator)
    if (flat := scalar_items(items)) is None or flat.type != TEXT:
        return None
    reserve(len(flat) * len(separator) / WORD)
    nested = pa.ListArray.from_arrays(items.offsets.cast(pa.int32()), flat)
    return pc.binary_join(nested, string(separator))
