"""The methods of compiled patterns and of their matches."""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from exprser import tree as t

from ....columns import Array, Column, Constant, Lists, Mask, Scalars, Struct, either, merge
from ....columns.arrays import TEXT, as_mask, fits, integer, offsets_of, positions, string
from ..budget import WORD, reserve
from ..notes import Note
from . import characters, re2
from .re2 import Translation
from .registry import Text, kernel
from .text import lists_of, words

_ANCHORED = {"search": "{}", "match": r"\A{}", "fullmatch": r"\A{}\z"}
_REFERENCE = re.compile(r"\\([1-9])(?![0-9])")
_SPACE_BYTES = b" \t\n\r\v\f"
_MARK = "\x00"
"""Stands around each match while matches are being cut out."""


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
        if translation.boundaries and any(map(re2.has_word_characters, self.blocks)):
            self.unsure = either(self.unsure, characters.non_ascii(text))

    def spelled(self, groups: Iterable[int] = (), method: str = "search") -> str:
        return _ANCHORED[method].format(self.translation.spelled(self.blocks, frozenset(groups)))

    def extract(self, groups: frozenset[int], method: str) -> tuple[Array, dict[int, Column]]:
        """Which rows match, and these groups of the rows that do."""
        if not groups:
            return pc.match_substring_regex(self.text, self.spelled((), method)), {}
        found = pc.extract_regex(self.text, self.spelled(groups, method))
        matched, columns = found.is_valid(), {}
        for group in groups:
            array = found.field(f"g{group}")
            if self.translation.optional[group]:
                array = pc.if_else(pc.equal(array, string("")), pa.scalar(None, TEXT), array)
            columns[group] = Scalars(array).filter(matched)
        return matched, columns


def _search(pattern: re.Pattern[str], text: Array) -> _Search | None:
    found = re2.translation(pattern)
    return _Search(found, text) if isinstance(found, Translation) else None


class Matches(Column):
    """Match objects, held as the text that matched. Groups are extracted when they are read."""

    cls = re.Match

    def __init__(
        self, translation: Translation, method: str, text: Column, groups: dict[int, Column]
    ) -> None:
        super().__init__(len(text))
        self.translation, self._method, self._text, self._groups = translation, method, text, groups

    def groups(self, numbers: list[int]) -> list[Column] | None:
        if not all(number in self.translation.optional for number in numbers):
            return None
        if missing := frozenset(numbers).difference(self._groups):
            self.translation.wanted |= missing
            search = _Search(self.translation, self._text.array)  # type: ignore[attr-defined]
            matched, groups = search.extract(missing, self._method)
            if matched.false_count:
                return None
            self._groups |= groups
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


def _byte_class(search: _Search) -> tuple[set[int], bool] | None:
    """For a pattern of one class that bytes alone decide: those bytes, and whether it repeats."""
    if not (found := search.translation.only_class(search.blocks)):
        return None
    ranges, repeats = found
    members = {point for low, high in ranges if low < 0x80 for point in range(low, high + 1)}
    beyond = sum(high - low + 1 for low, high in ranges if low >= 0x80)
    if not beyond:
        return members, repeats
    if beyond == sum(len(characters.block(block)) for block in search.blocks):
        return members | {*range(0x80, 0xF5)}, repeats
    return None


def _marked(search: _Search, group: int) -> tuple[Lists, Mask]:
    """The text between matches and a group of each match, by turns."""
    template = _MARK + (r"\1" if group else r"\0") + _MARK
    marked = pc.replace_substring_regex(search.text, search.spelled([group] * group), template)
    confusing = None
    if _MARK.encode() in characters.raw(search.text):
        confusing = pc.match_substring(search.text, _MARK)
    return lists_of(pc.split_pattern(marked, _MARK)), either(search.unsure, confusing)


def _every_second(pieces: Lists, first: int) -> Lists:
    counts = pc.divide(pc.add(pieces.lengths, integer(1 - first)), integer(2))
    runs = Lists.from_offsets(offsets_of(counts), pieces.items)
    ranks = pc.subtract(pa.arange(0, len(runs.parents)), runs.offsets.take(runs.parents))
    starts = pc.add(pieces.starts, integer(first)).take(runs.parents)
    where = pc.add(starts, pc.multiply(ranks, integer(2)))
    return Lists.from_offsets(runs.offsets, pieces.items.take(where))


@kernel("findall")
def findall(pattern: re.Pattern[str], text: Text) -> Any:
    search = _search(pattern, text)
    if search is None or not search.translation.shortest or pattern.groups > 1:
        return None
    found = _byte_class(search)
    if found and found[1] and found[0].isdisjoint(_SPACE_BYTES):
        table = bytes(byte if byte in found[0] else ord(" ") for byte in range(256))
        return words(characters.translated(text, table).view(TEXT), c_spaces=True)
    if pattern.groups not in search.translation.optional:
        return None
    pieces, unsure = _marked(search, pattern.groups)
    return _every_second(pieces, 1), unsure


@kernel("split")
def split(pattern: re.Pattern[str], text: Text) -> Any:
    search = _search(pattern, text)
    if search is None or not search.translation.shortest or pattern.groups:
        return None
    pieces, unsure = _marked(search, 0)
    return _every_second(pieces, 0), unsure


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
    # RE2 numbers only the groups that it captures.
    template = _REFERENCE.sub(lambda found: rf"\{referred.index(int(found[1])) + 1}", replacement)
    return pc.replace_substring_regex(text, search.spelled(referred), template), search.unsure
