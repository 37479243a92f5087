"""A pattern's position automaton, keeping count of the ways between two positions.

A state is a place in the pattern that has just read a character. An edge carries the characters
that it reads and how many different routes the matcher has for it, so paths through the automaton
are the matcher's attempts. Where it is not exact, it has more paths than the matcher, not fewer.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from .alphabet import OUTSIDE, alphabet_for
from .syntax import LEAVES, LOOKS, REPEATS, UNBOUNDED, scoped, survey, too_large

Way: TypeAlias = tuple[int, int, int]
"""A state (or `_NOWHERE`), and the masks that the characters before and after must be in."""
Ways: TypeAlias = dict[Way, int]

START = 0
_NOWHERE = -1
_MANY = 1 << 40
_MAX_ROUTES = 1000
_MAX_WORK = 400_000
_UNROLLED_STATES = 256
_UNROLLED_LOOPS = 12


class Fragment(NamedTuple):
    """The ways into a piece of pattern, out of it, and through it without reading."""

    first: Ways
    last: Ways
    empty: Ways


class Automaton:
    def __init__(self, tree: Any, narrow: bool) -> None:
        self.alphabet = alphabet_for(survey(tree).ranges, narrow)
        self._all = self.alphabet.everything
        self.masks = [self._all]
        """What each state has just read."""
        self.edges: list[dict[tuple[int, int], int]] = [{}]
        """For each state: (next state, characters) -> routes."""
        self.wraps: set[tuple[int, int]] = set()
        """The pairs of states between which a loop starts its next round."""
        self.swamped = False
        """There are too many routes between two characters, whether or not they lead anywhere."""
        self.rereads = False
        """A back-reference compares text of unbounded length."""
        self._work = 0
        self._loops = 0
        self._copying = False
        self._groups: dict[int, tuple[Any, int]] = {}
        whole = self._sequence(tree, tree.state.flags)
        self.entries = whole.first
        self.exits = self._then(Fragment({}, {(START, self._all, self._all): 1}, {}), whole).last

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MAX_WORK:
            raise too_large("is too intricate to check for runaway backtracking")

    def _test(self, *conditions: tuple[int, int]) -> Fragment:
        return Fragment({}, {}, {(_NOWHERE, before, after): 1 for before, after in conditions})

    def _nothing(self) -> Fragment:
        return self._test((self._all, self._all))

    def _through(self, ways: Ways, empty: Ways) -> Ways:
        """`ways`, each combined with each way through an empty piece next to it."""
        self.spend(len(ways) * len(empty))
        combined: Ways = {}
        for (_, before, after), routes in empty.items():
            for (state, own_before, own_after), count in ways.items():
                if own_before & before and own_after & after:
                    way = (state, own_before & before, own_after & after)
                    combined[way] = min(combined.get(way, 0) + count * routes, _MANY)
                    self.swamped |= combined[way] > _MAX_ROUTES
        return combined

    def _link(self, last: Ways, first: Ways, factor: int = 1) -> None:
        self.spend(len(last) * len(first))
        for (source, before, after), leaving in last.items():
            edges, read = self.edges[source], self.masks[source] & before
            for (target, own_before, own_after), entering in first.items():
                label = self.masks[target] & after & own_after
                if label and read & own_before:
                    routes = edges.get((target, label), 0) + leaving * entering * factor
                    edges[target, label] = min(routes, _MANY)

    def _then(self, left: Fragment, right: Fragment) -> Fragment:
        self._link(left.last, right.first)
        if not left.empty and not right.empty:
            return Fragment(left.first, right.last, {})
        return Fragment(
            _sum((left.first, self._through(right.first, left.empty))),
            _sum((right.last, self._through(left.last, right.empty))),
            self._through(left.empty, right.empty),
        )

    def _either(self, parts: list[Fragment]) -> Fragment:
        self.spend(sum(len(part.first) + len(part.last) for part in parts) // 4)
        return Fragment(*map(_sum, zip(*parts, strict=True)))

    def _sequence(self, nodes: Any, flags: int) -> Fragment:
        whole = None
        for node in nodes.data if nodes else ():
            part = self._node(node, flags)
            whole = self._then(whole, part) if whole else part
        return whole or self._nothing()

    def _node(self, node: tuple[Any, Any], flags: int) -> Fragment:
        name, argument = node[0].name, node[1]
        self.spend(4)
        if name in LEAVES:
            way = (len(self.masks), self._all, self._all)
            self.masks.append(self.alphabet.mask(node, flags))
            self.edges.append({})
            return Fragment({way: 1}, {way: 1}, {})
        if name in REPEATS:
            return self._repeat(argument, flags, name == "POSSESSIVE_REPEAT")
        if name in LOOKS:
            return self._look(argument[0], argument[1], flags, name == "ASSERT")
        match name:
            case "SUBPATTERN":
                group, added, removed, body = argument
                self._groups[group] = (body, scoped(flags, added, removed))
                return self._sequence(*self._groups[group])
            case "BRANCH":
                return self._either([self._sequence(body, flags) for body in argument[1]])
            case "GROUPREF_EXISTS":
                return self._either([self._sequence(body, flags) for body in argument[1:]])
            case "GROUPREF" if argument in self._groups:
                return self._reference(argument, flags)
            case "ATOMIC_GROUP":
                if len(argument) == 1 and argument[0][0].name == "MAX_REPEAT":
                    return self._repeat(argument[0][1], flags, possessive=True)
                return self._sequence(argument, flags)
            case "AT":
                return self._anchor(argument.name, flags)
            case "FAILURE" | "GROUPREF":  # a reference to a group under {0} never matches
                return Fragment({}, {}, {})
        raise too_large(f"uses {name}, which cannot be checked")

    def _reference(self, group: int, flags: int) -> Fragment:
        body, own_flags = self._groups[group]
        self.rereads |= body.getwidth()[1] > _UNROLLED_STATES
        # The group's anchors and look-arounds do not apply to the copy of its text.
        outer, self._copying = self._copying, True
        part = self._sequence(body, own_flags | flags & re.IGNORECASE)
        self._copying = outer
        return part

    def _anchor(self, name: str, flags: int) -> Fragment:
        anything, line = self._all, OUTSIDE | self.alphabet.newline
        word = self.alphabet.word(flags)
        other = anything & ~word
        if self._copying:
            return self._nothing()
        conditions = {
            "AT_BEGINNING": [(line if flags & re.MULTILINE else OUTSIDE, anything)],
            "AT_BEGINNING_STRING": [(OUTSIDE, anything)],
            "AT_END": [(anything, line)],
            "AT_END_STRING": [(anything, OUTSIDE)],
            "AT_BOUNDARY": [(word, other), (other, word)],
            "AT_NON_BOUNDARY": [(word, word), (other, other)],
        }
        return self._test(*conditions[name])

    def _single(self, body: Any, flags: int) -> int | None:
        """The mask of a piece that is just one character."""
        if len(body) == 1 and body[0][0].name in LEAVES and not self._copying:
            return self.alphabet.mask(body[0], flags)
        return None

    def _look(self, direction: int, body: Any, flags: int, wanted: bool) -> Fragment:
        mask = self._single(body, flags)
        if mask is None:
            # A side road: it is travelled, but leads nowhere.
            road = self._sequence(body, flags)
            self.spend(sum(road.empty.values()) + sum(road.last.values()))
            return self._nothing()._replace(first=road.first)
        mask = mask if wanted else self._all & ~mask
        return self._test((self._all, mask) if direction > 0 else (mask, self._all))

    def _repeat(self, argument: tuple[int, int, Any], flags: int, possessive: bool) -> Fragment:
        low, high, body = argument
        if not high:
            return self._nothing()
        states, loops = len(self.masks), self._loops
        once = self._sequence(body, flags)
        size = max(len(self.masks) - states, 1)
        limit = _UNROLLED_STATES // size
        if self._loops > loops:
            limit = min(limit, _UNROLLED_LOOPS)
        if len(body) == 1 and body[0][0].name == "GROUPREF" and self._loops > loops:
            # Each round reads the same text, so the copy's own loop stands for them all.
            return once if low else self._either([once, self._nothing()])
        if high == 1 or high <= limit:
            copies = [once, *(self._sequence(body, flags) for _ in range(high - 1))]
            rest = self._nothing()
            while len(copies) > low:
                rest = self._either([self._then(copies.pop(), rest), self._nothing()])
        else:
            count = low if 0 < low <= limit else 1
            copies = [once, *(self._sequence(body, flags) for _ in range(count - 1))]
            rest = self._loop(copies.pop(), optional=not low, padded=low > count)
        while copies:
            rest = self._then(copies.pop(), rest)
        if possessive and high == UNBOUNDED and (mask := self._single(body, flags)):
            return self._then(rest, self._test((self._all, self._all & ~mask)))
        return rest

    def _loop(self, body: Fragment, optional: bool, padded: bool) -> Fragment:
        """`padded` means that it stands for required rounds, any of which may read nothing."""
        self._loops += 1
        self._link(body.last, body.first, 2 if padded and body.empty else 1)
        self.wraps.update((end[0], start[0]) for end in body.last for start in body.first)
        # The matcher allows one last round that reads nothing, and a required round may be empty.
        last = _sum((body.last, self._through(body.last, body.empty)))
        if optional:
            return self._either([Fragment(body.first, last, body.empty), self._nothing()])
        self.swamped |= padded and sum(body.empty.values()) > 1
        first = _sum((body.first, self._through(body.first, body.empty)))
        return Fragment(first, last, _sum((body.empty, self._through(body.empty, body.empty))))


def _sum(all_ways: Iterable[Ways]) -> Ways:
    total: Ways = {}
    for ways in all_ways:
        for way, count in ways.items():
            total[way] = min(total.get(way, 0) + count, _MANY)
    return total
