"""The methods of compiled patterns and of their matches."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from exprser import tree as t
from exprser.library.patterns.syntax import UNBOUNDED

from ....columns import Array, Column, Constant, Lists, Mask, Scalars, Struct, either, merge
from ....columns.arrays import (
    INT,
    TEXT,
    as_mask,
    fits,
    flags_at,
    integer,
    offsets_of,
    positions,
    string,
)
from ..budget import WORD, reserve, size
from ..notes import Note
from . import characters, re2
from .characters import ASCII, Ranges
from .re2 import Translation
from .registry import Text, kernel
from .text import lists_of, words

_ANCHORED = {"search": "{}", "match": r"\A{}", "fullmatch": r"\A{}\z"}
_REFERENCE = re.compile(r"\\([1-9])(?![0-9])")
_SPACES = b" \t\n\r\v\f"
_ONE_PASS_GROUPS = 4
"""RE2 captures at most so many groups in one pass."""
_MARK = "\x00"
"""Stands around each match while matches are being cut out."""


Extracted = tuple[Array, dict[int, Array]]
"""Which rows match, and each group's text."""


def obstacle(operands: Iterable[t.Node]) -> Note | None:
    """Why a pattern among a call's operands has no kernel."""
    for node in operands:
        if isinstance(node, (t.Const, t.Captured)) and type(node.value) is re.Pattern:
            found = re2.translation(node.value)
            if not isinstance(found, Translation):
                return Note(f"a pattern has {found}", "match more widely, and test the groups")
    return None


class _Search:
    """A pattern made ready for one array of text."""

    def __init__(self, translation: Translation, text: Array) -> None:
        self.translation, self.text = translation, text
        self.blocks = characters.blocks(text)
        self.unsure: Mask = None
        if translation.ends:
            self.unsure = as_mask(pc.ends_with(text, "\n"))
        if translation.boundaries and any(map(re2.word_characters, self.blocks)):
            self.unsure = either(self.unsure, characters.non_ascii(text))

    def spelled(self, groups: Iterable[int] = (), method: str = "search") -> str:
        return _ANCHORED[method].format(self.translation.spelled(self.blocks, frozenset(groups)))

    def extract(self, groups: frozenset[int], method: str) -> tuple[Array, dict[int, Column]]:
        """Which rows match, and these groups of the rows that do."""
        if not groups:
            return pc.match_substring_regex(self.text, self.spelled((), method)), {}
        matched, arrays = self._in_one_pass(groups, method) or _extract(
            self.text, self.spelled(groups, method)
        )
        columns = {}
        for group in groups:
            array = arrays[group]
            if self.translation.optional[group]:
                array = pc.if_else(pc.equal(array, string("")), pa.scalar(None, TEXT), array)
            columns[group] = Scalars(array).filter(matched)
        return matched, columns

    def _in_one_pass(self, groups: frozenset[int], method: str) -> Extracted | None:
        items = self.translation.deterministic(self.blocks, anchored=method != "search")
        if items is None:
            return None
        arrays: dict[int, Array] = {}
        ordered = sorted(groups)
        for start in range(0, len(groups), _ONE_PASS_GROUPS):
            spelled = re2.spelled_items(items, ordered[start : start + _ONE_PASS_GROUPS])
            matched, more = _extract(self.text, _ANCHORED[method].format(spelled))
            arrays |= more
        others = positions(pc.invert(matched))
        if not len(others):
            return matched, arrays
        late, more = _extract(self.text.take(others), self.spelled(groups, method))
        if not late.true_count:
            return matched, arrays
        length = len(matched)
        order = pc.scatter(pa.arange(length, length + len(others)), others, max_index=length - 1)
        order = pc.coalesce(order, pa.arange(0, length))
        arrays = {n: pa.concat_arrays([arrays[n], more[n]]).take(order) for n in groups}
        return pc.or_(matched, flags_at(others.filter(late), length)), arrays


def _extract(text: Array, spelled: str) -> Extracted:
    found = pc.extract_regex(text, spelled)
    return found.is_valid(), {int(each.name[1:]): found.field(each.name) for each in found.type}


def _search(pattern: re.Pattern[str], text: Array) -> _Search | None:
    found = re2.translation(pattern)
    return _Search(found, text) if isinstance(found, Translation) else None


class _Group(Scalars):
    """A group of rows that are known to match. It is extracted only if something reads it."""

    def __init__(self, translation: Translation, method: str, text: Any, number: int) -> None:
        Column.__init__(self, len(text))
        self.cls, self.derived[size] = str, size(text)
        self._translation, self._method, self._text, self._number = (
            translation,
            method,
            text,
            number,
        )

    @cached_property
    def array(self) -> Array:
        wanted = frozenset([self._number])
        self._translation.wanted |= wanted
        search = _Search(self._translation, self._text.array)
        extracted: Any = search.extract(wanted, self._method)[1][self._number]
        return extracted.array


class Matches(Column):
    """Match objects, held as the text that matched."""

    cls = re.Match

    def __init__(
        self, translation: Translation, method: str, text: Column, groups: dict[int, Column]
    ) -> None:
        super().__init__(len(text))
        self.translation, self._method, self._text, self._groups = translation, method, text, groups

    def groups(self, numbers: list[int]) -> list[Column] | None:
        if not all(number in self.translation.optional for number in numbers):
            return None
        for number in numbers:
            if number not in self._groups:
                self._groups[number] = _Group(self.translation, self._method, self._text, number)
        return [self._groups[number] for number in numbers]

    def to_python(self) -> list[Any]:
        return list(map(getattr(self.translation.pattern, self._method), self._text.to_python()))

    def _take(self, rows: Array) -> Column:
        groups = {number: column.take(rows) for number, column in self._groups.items()}
        return Matches(self.translation, self._method, self._text.take(rows), groups)


def _matching(method: str) -> None:
    @kernel(method)
    def match(pattern: re.Pattern[str], text: Text) -> Any:
        if (search := _search(pattern, text)) is None:
            return None
        matched, groups = search.extract(search.translation.wanted, method)
        matches = Matches(search.translation, method, Scalars(text).filter(matched), groups)
        if search.unsure is not None:  # These rows must not pass for matches that Python repeats.
            matches = matches.filter(pc.invert(search.unsure.filter(matched)))  # type: ignore[assignment]
            matched = pc.and_not(matched, search.unsure)
        others = positions(pc.invert(matched))
        pieces = (positions(matched), matches), (others, Constant(None, len(others)))
        return merge(pieces, len(text)), search.unsure


for _method in _ANCHORED:
    _matching(_method)


@kernel("group", "[]")
def group(matches: Matches, *names: int | str) -> Any:
    numbers = matches.translation.pattern.groupindex
    wanted = [numbers.get(name, -1) if isinstance(name, str) else name for name in names or [0]]
    found = matches.groups(wanted)
    return found and (found[0] if len(found) == 1 else Struct(tuple, found, len(matches)))


@kernel("groups")
def groups(matches: Matches) -> Any:
    found = matches.groups([*range(1, matches.translation.pattern.groups + 1)])
    return None if found is None else Struct(tuple, found, len(matches))


@kernel("groupdict")
def groupdict(matches: Matches) -> Any:
    numbers = matches.translation.pattern.groupindex
    found = matches.groups([*numbers.values()])
    return None if found is None else Struct(dict, found, len(matches), [*numbers])


# Every match. The two engines step past an empty match differently, so no match may be empty.


def _blanked(search: _Search, kept: Ranges, blank: int = ord(" ")) -> Array | None:
    """The text with `blank` for every other character, if `kept` holds no white space of it.

    Mapping bytes and splitting at blanks is many times quicker than finding each match.
    """
    text, data = search.text, characters.raw(search.text)
    members = {point for low, high in kept if low < 0x80 for point in range(low, high + 1)}
    if any(byte in data for byte in members & {*(_SPACES if blank in _SPACES else [blank])}):
        return None
    dropped = re2.without(characters.ranges_of(search.blocks), kept)
    if blank not in _SPACES or dropped != characters.ranges_of(search.blocks):
        members.update(range(0x80, 0x100))
        if dropped:
            text = pc.replace_substring_regex(text, characters.as_class(dropped), chr(blank))
    table = bytes(byte if byte in members else blank for byte in range(256))
    return characters.translated(text, table).view(TEXT)


def _runs(search: _Search) -> Lists | None:
    """`findall` for a pattern such as `[a-z]+`, `\\w{3,}` or `\\b[a-z]+\\b`."""
    run, enclosed = search.translation.only_run(search.blocks) or (None, False)
    if run is None or run.lazy or (run.high != UNBOUNDED and not enclosed):
        return None
    kept = run.ranges
    if enclosed:
        kept = tuple(
            each for block in (ASCII, *search.blocks) for each in re2.word_characters(block)
        )
        if re2.without(run.ranges, kept) or search.translation.flags & re.ASCII:
            return None
    if (text := _blanked(search, kept)) is None:
        return None
    found = words(text, c_spaces=True)
    if run[:3] == (kept, 1, UNBOUNDED):
        return found
    items = found.items.array  # type: ignore[attr-defined]
    keep = pc.match_substring_regex(items, rf"\A{re2.spelled_items([run], ())}\z")
    return Lists.from_offsets(
        offsets_of(keep.cast(INT)).take(found.offsets), found.items.filter(keep)
    )


def _between_runs(search: _Search) -> Array | None:
    """`split` for a pattern such as `\\W+` or `[,;]`, as an Arrow array of lists."""
    run, enclosed = search.translation.only_run(search.blocks) or (None, True)
    if run is None or enclosed or run.lazy or run.low != 1 or run.high not in (1, UNBOUNDED):
        return None
    kept = re2.without(characters.ranges_of((ASCII, *search.blocks)), run.ranges)
    if (text := _blanked(search, kept, ord(_MARK if run.high == 1 else " "))) is None:
        return None
    return pc.split_pattern(text, _MARK) if run.high == 1 else pc.ascii_split_whitespace(text)


def _marked(search: _Search, groups: Sequence[int]) -> tuple[Lists, Mask]:
    """The text before each match and then its `groups`, and last the text after all matches."""
    captured = [group for group in groups if group]
    references = [rf"\{number}" for number in range(1, len(captured) + 1)] or [r"\0"]
    template = _MARK.join(["", *references, ""])
    marked = pc.replace_substring_regex(search.text, search.spelled(captured), template)
    confusing = None
    if _MARK.encode() in characters.raw(search.text):
        confusing = pc.match_substring(search.text, _MARK)
    return lists_of(pc.split_pattern(marked, _MARK)), either(search.unsure, confusing)


def _strided(pieces: Lists, counts: Array, first: int, step: int) -> Lists:
    """`counts` of each row's pieces: those of `[first::step]`."""
    runs = Lists.from_offsets(offsets_of(counts), pieces.items)
    ranks = pc.subtract(pa.arange(0, len(runs.parents)), runs.offsets.take(runs.parents))
    starts = pc.add(pieces.starts, integer(first)).take(runs.parents)
    where = pc.add(starts, pc.multiply(ranks, integer(step)))
    return Lists.from_offsets(runs.offsets, pieces.items.take(where))


@kernel("findall")
def findall(pattern: re.Pattern[str], text: Text) -> Any:
    search = _search(pattern, text)
    if search is None or not search.translation.shortest or pattern.groups > 9:
        return None
    if (found := _runs(search)) is not None:
        return found
    groups = range(1, pattern.groups + 1) or [0]
    if not all(group in search.translation.optional for group in groups):
        return None
    (pieces, unsure), step = _marked(search, groups), len(groups) + 1
    counts = pc.divide(pc.subtract(pieces.lengths, integer(1)), integer(step))
    first, *others = (_strided(pieces, counts, at, step) for at in range(1, step))
    if others:
        parts = [each.items for each in (first, *others)]
        first = Lists.from_offsets(first.offsets, Struct(tuple, parts, len(first.items)))
    return first, unsure


@kernel("split")
def split(pattern: re.Pattern[str], text: Text) -> Any:
    search = _search(pattern, text)
    if search is None or not search.translation.shortest or pattern.groups:
        return None
    if (found := _between_runs(search)) is not None:
        return lists_of(found)
    pieces, unsure = _marked(search, [0])
    counts = pc.divide(pc.add(pieces.lengths, integer(1)), integer(2))
    return _strided(pieces, counts, 0, 2), unsure


@kernel("sub")
def sub(pattern: re.Pattern[str], replacement: str, text: Text) -> Any:
    search = _search(pattern, text)
    if search is None or not search.translation.shortest or not fits(replacement):
        return None
    referred = sorted({int(digit) for digit in _REFERENCE.findall(replacement)})
    if "\\" in _REFERENCE.sub("", replacement) or len(replacement) > 64:
        return None
    if not all(number in search.translation.optional for number in referred):
        return None
    reserve(text.nbytes * len(replacement) / search.translation.shortest / WORD)
    if not referred and (between := _between_runs(search)) is not None:
        return pc.binary_join(between, string(replacement))
    # RE2 numbers only the groups that it captures.
    template = _REFERENCE.sub(lambda found: rf"\{referred.index(int(found[1])) + 1}", replacement)
    return pc.replace_substring_regex(text, search.spelled(referred), template), search.unsure
