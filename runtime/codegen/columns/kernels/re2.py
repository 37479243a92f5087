"""Spells a Python pattern for RE2, Arrow's engine, where the two are known to agree.

Both prefer the leftmost match and then the earliest alternative. They differ in what classes hold,
so each class is spelled out as Python sees it; and in repeats of what may be empty, which are
refused. RE2 has no back-references, look-arounds or possessive repeats.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache, partial
from itertools import dropwhile
from typing import Any, NamedTuple, TypeAlias

from exprser.library.patterns import syntax

from . import characters
from .characters import ASCII, Ranges

_MAX_COUNT = 100
_MAX_SOURCE = 1000


class Untranslatable(Exception):
    """Its argument names what the pattern has that RE2 lacks."""


class Run(NamedTuple):
    """From `low` to `high` characters of a class."""

    ranges: Ranges
    low: int
    high: int
    lazy: bool
    spelled: str = ""
    """If set, the run is this pattern, which matches only characters of the class."""


class Mark(NamedTuple):
    """Where a group opens or closes."""

    group: int | None
    opens: bool


Item: TypeAlias = Run | Mark | str
"""A `str` is an anchor, as RE2 spells it."""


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
        self.wanted: frozenset[int] = frozenset()
        """The groups that have been read so far, and so are worth extracting at once."""
        self._ranges: dict[tuple[int, int, int], Ranges] = {}
        self._check(self.tree, optional=False, repeated=False)

    def spelled(self, blocks: Sequence[int], groups: frozenset[int] = frozenset()) -> str:
        """The pattern for text that has only these blocks beyond ASCII. It captures `groups`."""
        body = self._sequence(self.tree, self.flags, (ASCII, *blocks), groups)
        return f"(?P<g0>{body})" if 0 in groups else f"(?:{body})"

    def only_run(self, blocks: Sequence[int]) -> tuple[Run, bool] | None:
        """For a pattern that is one repeated class: the run, and whether `\\b` encloses it."""
        items = self._linear(self.tree, self.flags, (ASCII, *blocks))
        match items:
            case [Run(spelled="") as run]:
                return run, False
            case [r"\b", Run(spelled="") as run, r"\b"]:
                return run, True
        return None

    def deterministic(self, blocks: Sequence[int], anchored: bool) -> list[Item] | None:
        """A stricter pattern that RE2 runs in one pass, several times faster, if there is one.

        Where the stricter pattern matches, the pattern has the same match with the same groups.
        """
        items = self._linear(self.tree, self.flags, (ASCII, *blocks))
        if items is None or not (anchored or items[:1] == [r"\A"]):
            return None
        places = [at for at, item in enumerate(items) if type(item) is not Mark]
        stricter = _one_choice([items[at] for at in places])
        for at, item in zip(places, stricter or (), strict=False):
            items[at] = item
        return stricter and items

    def _linear(self, nodes: Any, flags: int, blocks: Sequence[int]) -> list[Item] | None:
        """The pattern as runs, anchors and the ends of groups, if it has nothing else."""
        items: list[Item] = []
        for node in nodes.data:
            name, argument = node[0].name, node[1]
            if name == "SUBPATTERN":
                inner = self._linear(argument[-1], syntax.scoped(flags, *argument[1:3]), blocks)
                if inner is None:
                    return None
                items += [Mark(argument[0], True), *inner, Mark(argument[0], False)]
            elif name == "AT":
                items.append(_anchor(argument.name, bool(flags & re.MULTILINE)))
            elif name in syntax.LEAVES:
                items.append(Run(self._class(node, flags, blocks), 1, 1, False))
            elif name != "BRANCH" and [n[0].name in syntax.LEAVES for n in argument[2]] == [True]:
                ranges = self._class(argument[2].data[0], flags, blocks)
                items.append(Run(ranges, argument[0], argument[1], name == "MIN_REPEAT"))
            elif name == "BRANCH" and (run := self._choice(argument[1], flags, blocks)):
                items.append(run)
            else:
                return None
        return items

    def _choice(self, branches: Any, flags: int, blocks: Sequence[int]) -> Run | None:
        """Alternatives such as `\\d+|-` or `GET|POST`, as one run."""
        everything = outside = characters.ranges_of(blocks)
        options = []
        for branch in branches:
            runs: Any = self._linear(branch, flags, blocks) or [None]
            if not all(type(run) is Run for run in runs) or not runs[0].low:
                return None
            options.append(spelled_items(runs, ()))
            for run in runs:
                outside = without(outside, run.ranges)
        spelled = f"(?:{'|'.join(options)})"
        return Run(without(everything, outside), 1, syntax.UNBOUNDED, False, spelled)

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
                count = _count(low, high, lazy=name == "MIN_REPEAT")
                yield f"(?:{self._sequence(inner, flags, blocks, groups)}){count}"

    def _class(self, leaf: Any, flags: int, blocks: Sequence[int]) -> Ranges:
        if leaf[0].name == "LITERAL" and not flags & re.IGNORECASE:
            return ((leaf[1], leaf[1]),) if not 0xD800 <= leaf[1] <= 0xDFFF else ()
        for block in blocks:
            if (id(leaf), flags, block) not in self._ranges:
                self._ranges[id(leaf), flags, block] = _matching(leaf, flags, block)
        return tuple(run for block in blocks for run in self._ranges[id(leaf), flags, block])


@lru_cache(64)
def translation(pattern: re.Pattern[Any]) -> Translation | Untranslatable:
    try:
        return Translation(pattern)
    except Untranslatable as reason:
        return reason.with_traceback(None)


@lru_cache(64)
def word_characters(block: int) -> Ranges:
    return _matching(syntax.parse(r"\w", 0).data[0], re.UNICODE, block)


def _matching(leaf: Any, flags: int, block: int) -> Ranges:
    """The characters of a block that Python matches with one leaf of a pattern."""
    run = syntax.parse("x+", 0).data[0]
    run[1][2].data = [leaf]
    text = characters.block(block)
    first = ord(text[0])
    found = syntax.compile_leaf(run, flags).finditer(text)
    return tuple((first + each.start(), first + each.end() - 1) for each in found)


def spelled_items(items: Sequence[Item], groups: Collection[int]) -> str:
    def spelled(item: Item) -> str:
        if isinstance(item, Run):
            return item.spelled or characters.as_class(item.ranges) + _count(*item[1:4])
        if isinstance(item, Mark):
            return "" if item.group not in groups else f"(?P<g{item.group}>" if item.opens else ")"
        return item

    body = "".join(map(spelled, items))
    return f"(?P<g0>{body})" if 0 in groups else body


def _one_choice(items: list[Any]) -> list[Item] | None:
    """Narrows each run until the next character always tells whether the run goes on.

    Every narrowing keeps only the first choice that Python could succeed with.
    """
    result = list(items)
    for at, run in enumerate(items[:-1]):
        following = result[at + 1]
        if type(run) is not Run or run.low == run.high or following == r"\z":
            continue
        if type(following) is not Run:
            return None
        if not _overlap(run, following):
            if not following.low and not _ends(run, items[at + 2 : at + 3] or [r"\z"]):
                if run.lazy or following.lazy or run.spelled:
                    return None
                result[at + 1] = following._replace(low=1)
            continue
        # A lazy run stops at the first chance. A greedy one may have just one: when what follows
        # is some characters of its own class, and then one that is not.
        rest = [*dropwhile(partial(_is_one_of, run), items[at + 1 :])]
        if run.spelled or not following.low or not (run.lazy or _ends(run, rest)):
            return None
        result[at] = result[at]._replace(ranges=without(run.ranges, following.ranges))
    return result


def _is_one_of(run: Run, item: Item) -> bool:
    single = isinstance(item, Run) and item.low == item.high == 1
    return single and not without(item[0], run.ranges)


def _ends(run: Run, rest: Sequence[Item]) -> bool:
    """Whether `rest` must start with the end of the text, or a character outside `run`."""
    first = rest[0] if rest else None
    return first == r"\z" or (isinstance(first, Run) and first.low > 0 and not _overlap(run, first))


def _overlap(a: Run, b: Run) -> bool:
    return without(a.ranges, b.ranges) != a.ranges


@lru_cache(256)
def without(ranges: Ranges, removed: Ranges) -> Ranges:
    """Both are in order."""
    kept, at = [], 0
    for low, high in ranges:
        while at < len(removed) and removed[at][0] <= high:
            first, last = removed[at]
            if first > low:
                kept.append((low, first - 1))
            low = max(low, last + 1)
            if last > high:
                break
            at += 1
        if low <= high:
            kept.append((low, high))
    return tuple(kept)


def _count(low: int, high: int, lazy: bool) -> str:
    return f"{{{low},{'' if high == syntax.UNBOUNDED else high}}}{'?' * lazy}"


def _anchor(name: str, multiline: bool) -> str:
    if name == "AT_BOUNDARY":
        return r"\b"
    if name in ("AT_BEGINNING", "AT_BEGINNING_STRING"):
        return "(?m:^)" if multiline and name == "AT_BEGINNING" else r"\A"
    return "(?m:$)" if multiline and name == "AT_END" else r"\z"
