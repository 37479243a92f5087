"""How the number of paths that read one text grows with the text.

It is exponential exactly when some state has two different cycles that read the same text, and
at least quadratic when one text can go round a loop, from it to a later loop, and round that one.
A pattern without loops has a fixed number of paths, which can still be too many.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import TypeAlias

from .alphabet import OUTSIDE
from .automaton import START, Automaton

Moves: TypeAlias = dict[int, list[int]]
"""For each mask of characters, the states that reading one of them leads to."""

_TOO_MANY = 1_000_000
_MAX_TRIPLES = 100_000
_BEAM = 4


def _loops(automaton: Automaton) -> list[range]:
    """The states of each outermost loop. They are consecutive, and have an edge going back."""
    spans = sorted(
        (target, source)
        for source, edges in enumerate(automaton.edges)
        for target, _ in edges
        if target <= source
    )
    loops: list[range] = []
    for first, last in spans:
        if loops and first < loops[-1].stop:
            first, last = loops[-1].start, max(last, loops.pop().stop - 1)
        loops.append(range(first, last + 1))
    return loops


def _components(automaton: Automaton) -> Iterator[set[int]]:
    """The sets of states that can all reach each other."""
    for loop in _loops(automaton):
        forward = {s: {t for t, _ in automaton.edges[s] if t in loop} for s in loop}
        backward: dict[int, set[int]] = {state: set() for state in loop}
        for source, targets in forward.items():
            for target in targets:
                backward[target].add(source)
        left = set(loop)
        for state in loop:
            if state in left and any(source >= state for source in backward[state]):
                automaton.spend(len(left))
                component = _reach(forward, state, left) & _reach(backward, state, left)
                left -= component
                if component:
                    yield component


def _reach(edges: dict[int, set[int]], state: int, within: set[int]) -> set[int]:
    found: set[int] = set()
    pending = [state]
    while pending:
        new = (edges[pending.pop()] & within) - found
        found |= new
        pending += new
    return found


def is_exponential(automaton: Automaton) -> bool:
    if automaton.swamped:
        return True
    if any(_forks_and_joins(automaton, component) for component in _components(automaton)):
        return True
    looping = {state for loop in _loops(automaton) for state in loop}
    return _bound(automaton, looping) > _TOO_MANY and _finds_too_many(automaton, looping)


def _forks_and_joins(automaton: Automaton, component: set[int]) -> bool:
    """Can two paths part and meet again on the same text, without leaving the component?"""
    # States with the same edges have the same future, so one of them stands for all.
    kinds: dict[tuple[tuple[int, int], ...], int] = {}
    kind_of = {}
    for state in component:
        inside = [(edge, n) for edge, n in automaton.edges[state].items() if edge[0] in component]
        if any(routes > 1 for _, routes in inside):
            return True
        kind_of[state] = kinds.setdefault(tuple(edge for edge, _ in inside), len(kinds))
    moves: list[Moves] = [{} for _ in kinds]
    for edges, kind in kinds.items():
        for target, label in edges:
            moves[kind].setdefault(label, []).append(kind_of[target])
    pending = [(kind, kind) for kind in range(len(moves))]
    seen = set(pending)
    while pending:
        for pair in _steps(automaton, moves, *pending.pop()):
            if pair[0] == pair[1]:
                return True
            if pair not in seen:
                seen.add(pair)
                pending.append(pair)
    return False


def _steps(automaton: Automaton, moves: list[Moves], a: int, b: int) -> Iterator[tuple[int, int]]:
    """Where two paths can be after one more character, having taken different edges."""
    automaton.spend(1 + len(moves[a]) * len(moves[b]) // 8)
    labels = combinations_with_replacement(moves[a], 2) if a == b else product(moves[a], moves[b])
    for left, right in labels:
        if left & right:
            automaton.spend(len(moves[a][left]) * len(moves[b][right]))
            for (i, x), (j, y) in product(enumerate(moves[a][left]), enumerate(moves[b][right])):
                if a != b or left != right or i < j:
                    yield min(x, y), max(x, y)


def _bound(automaton: Automaton, skipped: set[int]) -> int:
    """At least the number of forward paths that read any one text and avoid `skipped`."""
    paths = [1] * len(automaton.edges)
    for (state, _, _), routes in automaton.exits.items():
        paths[state] = max(paths[state], routes)
    for state in reversed(range(len(paths))):
        by_label: dict[int, int] = {}
        for (target, label), routes in automaton.edges[state].items():
            if target not in skipped and (state, target) not in automaton.wraps:
                by_label[label] = by_label.get(label, 0) + routes * paths[target]
        if len(by_label) > 64:
            paths[state] += sum(by_label.values())
            continue
        for label in by_label:
            overlapping = sum(count for other, count in by_label.items() if other & label)
            paths[state] = min(max(paths[state], overlapping), _TOO_MANY + 1)
    return max(paths)


def _finds_too_many(automaton: Automaton, skipped: set[int]) -> bool:
    """Look for a text that really has that many paths, following the most promising few."""
    ending = {state: routes for (state, _, _), routes in automaton.exits.items()}
    beam = [dict.fromkeys((START, *skipped), 1)]
    while beam:
        grown: list[dict[int, int]] = []
        for counts in beam:
            if sum(n * ending.get(state, 1) for state, n in counts.items()) > _TOO_MANY:
                return True
            edges = [
                (target, label, count * routes)
                for state, count in counts.items()
                for (target, label), routes in automaton.edges[state].items()
                if target > state and target not in skipped
            ]
            for character in {label & -label for _, label, _ in edges}:
                automaton.spend(len(edges) // 4)
                after: dict[int, int] = {}
                for target, label, count in edges:
                    if label & character:
                        after[target] = after.get(target, 0) + count
                if after not in grown:
                    grown.append(after)
        beam = sorted(grown, key=lambda counts: -sum(counts.values()))[:_BEAM]
    return False


def branches_widely(automaton: Automaton) -> bool:
    """Might there be too many paths even when no loop goes round twice?"""
    return _bound(automaton, set()) > _TOO_MANY


def is_polynomial(automaton: Automaton, method: str) -> bool:
    edges = [list(edges) for edges in automaton.edges]
    components = list(_components(automaton))
    # Once in a state that is sure to match, the matcher never comes back to try another way.
    sure = set() if method == "fullmatch" else _sure_states(automaton)
    failing = [component - sure for component in components if component - sure]
    if not failing:
        return False
    masks = list(automaton.masks)
    if method == "search" and any(before != OUTSIDE for _, before, _ in automaton.entries):
        components.append(_add_restart(automaton, edges, masks))
    budget = _MAX_TRIPLES
    for early, late in product(components, failing):
        if late <= early or min(late) < min(early) < len(automaton.edges):
            continue
        for p, q in product(early, late):
            # Three paths read the same text: p to p, p to q, and q to q.
            pending = [(p, p, q)] if masks[p] & masks[q] else []
            seen = set(pending)
            budget -= 1
            while pending:
                a, b, c = pending.pop()
                budget -= len(edges[a]) + len(edges[b]) + len(edges[c])
                rounds = [
                    (x, z, first & third)
                    for x, first in edges[a]
                    if x in early
                    for z, third in edges[c]
                    if z in late and first & third
                ]
                budget -= len(rounds) * len(edges[b])
                if budget < 0:
                    return True
                new = {(x, y, z) for x, z, both in rounds for y, label in edges[b] if both & label}
                if (p, q, q) in new:
                    return True
                pending += new - seen
                seen |= new
            if budget < 0:
                return True
    return False


def _sure_states(automaton: Automaton) -> set[int]:
    """States that, whatever comes next, can end the match or stay where they are."""
    covered: dict[int, int] = {}
    for state, before, after in automaton.exits:
        if not automaton.masks[state] & ~before:
            covered[state] = covered.get(state, 0) | after
    for state in covered:
        for target, label in automaton.edges[state]:
            covered[state] |= label if target == state else 0
    return {state for state, mask in covered.items() if mask == automaton.alphabet.everything}


def _add_restart(
    automaton: Automaton, edges: list[list[tuple[int, int]]], masks: list[int]
) -> set[int]:
    """Add the loop by which a search skips a character, with a state per kind that anchors see."""
    kinds = [automaton.alphabet.everything & ~OUTSIDE]
    for before in sorted({before for _, before, _ in automaton.entries})[:4]:
        kinds = [part for kind in kinds for part in (kind & before, kind & ~before) if part]
    states = range(len(masks), len(masks) + len(kinds))
    for kind in kinds:
        entries = [
            (to, masks[to] & after) for to, before, after in automaton.entries if before & kind
        ]
        edges.append([*zip(states, kinds, strict=True), *entries])
    masks += kinds
    return set(states)
