"""Spells a Python pattern for RE2, Arrow's engine, where the two are known to agree.

Both prefer the leftmost match and then the earliest alternative. They differ in what classes hold,
so each class is spelled out as Python sees it; and in repeats of what may be empty, which are
refused. RE2 has no back-references, look-arounds or possessive repeats.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from exprser.library.patterns import syntax

from . import characters
from .characters import ASCII, Ranges

_MAX_COUNT = 100
_MAX_SOURCE = 1000
_WORD = re.compile(r"\w")


class Untranslatable(Exception):
    """Its argument names what the pattern has that RE2 lacks."""


class Translation:
    def __init__(self, pattern: re.Pattern[Any]) -> None:
        if not isinstance(pattern.pattern, str) or len(pattern.pattern) > _MAX_SOURCE:
            raise Untranslatable("bytes, or a great length")
        self.pattern = pattern
        self.tree = syntax.parse(pattern.pattern, pattern.flags)
        self.flags: int = self.tree.state.flags
        self.shortest: int = self.tree.getwidth()[0]
        self.optional: dict[int, bool] = {0: False}
        """The groups that can be extracted, and whether each may take no part in a match."""
        self.ends = False
        """Has `$`, which Python also finds before a last line feed."""
        self.boundaries = False
        """Has `\\b`, which RE2 finds only beside ASCII."""
        self.anchors = False
        self.wanted: frozenset[int] = frozenset()
        """The groups that have been read so far, and so are worth extracting at once."""
        self._ranges: dict[tuple[int, int], Ranges] = {}
        self._check(self.tree, optional=False, repeated=False)

    def spelled(self, blocks: Sequence[int], groups: frozenset[int] = frozenset()) -> str:
        """The pattern for text that has only these blocks beyond ASCII. It captures `groups`."""
        body = self._sequence(self.tree, self.flags, (ASCII, *blocks), groups)
        return f"(?P<g0>{body})" if 0 in groups else f"(?:{body})"

    def only_class(self, blocks: Sequence[int]) -> tuple[Ranges, bool] | None:
        """For a pattern that is just `[...]` or `[...]+`: the class, and whether it repeats."""
        if len(self.tree.data) != 1:
            return None
        leaf = self.tree.data[0]
        repeats = leaf[0].name == "MAX_REPEAT" and leaf[1][:2] == (1, syntax.UNBOUNDED)
        if repeats and len(leaf[1][2].data) == 1:
            leaf = leaf[1][2].data[0]
        if leaf[0].name not in syntax.LEAVES:
            return None
        return self._class(leaf, self.flags, (ASCII, *blocks)), repeats

    def _check(self, nodes: Any, optional: bool, repeated: bool) -> None:
        for operation, argument in nodes.data:
            name = operation.name
            if name == "SUBPATTERN":
                group, inner = argument[0], argument[-1]
                # RE2 gives "" for a group that took no part.
                if group and not repeated and (not optional or inner.getwidth()[0]):
                    self.optional[group] = optional
                self._check(inner, optional, repeated)
            elif name == "BRANCH":
                for branch in argument[1]:
                    self._check(branch, True, repeated)
            elif name in ("MAX_REPEAT", "MIN_REPEAT"):
                low, high, inner = argument
                if high > 1 and not inner.getwidth()[0]:
                    raise Untranslatable("a repeat of what may be empty")
                if low > _MAX_COUNT or not high or _MAX_COUNT < high < syntax.UNBOUNDED:
                    raise Untranslatable("a long counted repeat")
                self._check(inner, optional or not low, repeated or high > 1)
            elif name == "AT" and argument.name != "AT_NON_BOUNDARY":
                self.anchors = True
                self.ends |= argument.name == "AT_END"
                self.boundaries |= argument.name == "AT_BOUNDARY"
            elif name not in syntax.LEAVES:
                raise Untranslatable(r"a look-around, a back-reference, \B or a possessive repeat")

    def _sequence(self, nodes: Any, flags: int, blocks: Any, groups: frozenset[int]) -> str:
        return "".join(self._pieces(nodes, flags, blocks, groups))

    def _pieces(self, nodes: Any, flags: int, blocks: Any, groups: frozenset[int]) -> Iterator[str]:
        for node in nodes.data:
            name, argument = node[0].name, node[1]
            if name == "SUBPATTERN":
                group, added, removed, inner = argument
                body = self._sequence(inner, syntax.scoped(flags, added, removed), blocks, groups)
                yield f"(?P<g{group}>{body})" if group in groups else f"(?:{body})"
            elif name == "BRANCH":
                options = [self._sequence(each, flags, blocks, groups) for each in argument[1]]
                yield f"(?:{'|'.join(options)})"
            elif name == "AT":
                yield _anchor(argument.name, bool(flags & re.MULTILINE))
            elif name in syntax.LEAVES:
                yield characters.as_class(self._class(node, flags, blocks))
            else:
                low, high, inner = argument
                count = f"{{{low},{'' if high == syntax.UNBOUNDED else high}}}"
                lazy = "?" * (name == "MIN_REPEAT")
                yield f"(?:{self._sequence(inner, flags, blocks, groups)}){count}{lazy}"

    def _class(self, leaf: Any, flags: int, blocks: Sequence[int]) -> Ranges:
        if leaf[0].name == "LITERAL" and not flags & re.IGNORECASE:
            return ((leaf[1], leaf[1]),) if not 0xD800 <= leaf[1] <= 0xDFFF else ()
        for block in blocks:
            if (id(leaf), block) not in self._ranges:
                self._ranges[id(leaf), block] = _matching(leaf, flags, block)
        return tuple(run for block in blocks for run in self._ranges[id(leaf), block])


@lru_cache(64)
def translation(pattern: re.Pattern[Any]) -> Translation | Untranslatable:
    try:
        return Translation(pattern)
    except Untranslatable as reason:
        return reason.with_traceback(None)


@lru_cache(64)
def has_word_characters(block: int) -> bool:
    return bool(_WORD.search(characters.block(block)))


def _matching(leaf: Any, flags: int, block: int) -> Ranges:
    """The characters of a block that Python matches with one leaf of a pattern."""
    run = syntax.parse("x+", 0).data[0]
    run[1][2].data = [leaf]
    text = characters.block(block)
    first = ord(text[0])
    found = syntax.compile_leaf(run, flags).finditer(text)
    return tuple((first + each.start(), first + each.end() - 1) for each in found)


def _anchor(name: str, multiline: bool) -> str:
    if name == "AT_BOUNDARY":
        return r"\b"
    if name in ("AT_BEGINNING", "AT_BEGINNING_STRING"):
        return "(?m:^)" if multiline and name == "AT_BEGINNING" else r"\A"
    return "(?m:$)" if multiline and name == "AT_END" else r"\z"
