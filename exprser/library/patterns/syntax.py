"""A pattern as `re`'s own parser reads it, so that what is judged is what runs.

A tree is a sequence of `(operation, argument)`. Operations are told apart by name.
"""

from __future__ import annotations

from collections.abc import Iterator
from importlib import import_module
from typing import Any, NamedTuple

from ...errors import ExprserError

_parser = import_module("re._parser")
_compiler = import_module("re._compiler")

UNBOUNDED: int = _parser.MAXREPEAT
LEAVES = ("LITERAL", "NOT_LITERAL", "ANY", "IN", "CATEGORY")
REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
LOOKS = ("ASSERT", "ASSERT_NOT")

_MAX_DEPTH = 50
_MAX_COUNT = 100_000
_MAX_RANGES = 1_000_000


class Survey(NamedTuple):
    flags: int
    """Every flag that is set anywhere."""
    nesting: int
    looking: int
    """How many groups are inside look-arounds."""
    looked: int
    """The most that those capture."""
    ranges: list[tuple[int, int]]
    """Each character and range of characters that is spelled out."""


def too_large(why: str) -> ExprserError:
    hint = "split it into smaller patterns, or test membership in a set"
    return ExprserError("pattern-too-large", f"the pattern {why}", hint)


def parse(source: str | bytes, flags: int) -> Any:
    return _parser.parse(source, flags)


def compile_leaf(leaf: tuple[Any, Any], flags: int) -> Any:
    """A pattern for one character."""
    state = _parser.State()
    state.flags = flags
    return _compiler.compile(_parser.SubPattern(state, [leaf]))


def scoped(flags: int, added: int, removed: int) -> int:
    """The flags inside a group such as `(?i-s:...)`."""
    combined: int = _compiler._combine_flags(flags, added, removed)
    return combined


def _subtrees(name: str, argument: Any) -> Iterator[Any]:
    if name == "BRANCH":
        yield from argument[1]
    elif name == "GROUPREF_EXISTS":
        yield from filter(None, argument[1:])
    elif name == "ATOMIC_GROUP":
        yield argument
    elif name == "SUBPATTERN" or name in REPEATS or name in LOOKS:
        yield argument[-1]


def survey(tree: Any) -> Survey:
    """Walk the tree once, refusing what would be slow to compile or to match on no text."""
    flags, nesting, looking, looked = tree.state.flags, 1, 0, 0
    ranges = []
    pending = [(tree, 0, 1, 1, False)]
    while pending:
        nodes, depth, groups, count, in_look = pending.pop()
        if depth > _MAX_DEPTH:
            raise too_large("is nested too deeply")
        if count > _MAX_COUNT:
            raise too_large(f"must repeat something more than {_MAX_COUNT:,} times")
        nesting = max(nesting, groups)
        for operation, argument in nodes.data:
            name = operation.name
            if name in LEAVES:
                for kind, value in argument if name == "IN" else [(operation, argument)]:
                    if kind.name == "RANGE":
                        ranges.append(value)
                    elif kind.name.endswith("LITERAL"):
                        ranges.append((value, value))
                continue
            captures = name == "SUBPATTERN" and argument[0] is not None
            if name == "SUBPATTERN":
                flags |= argument[1]
            if captures and in_look:
                looking += 1
                looked += argument[-1].getwidth()[1]
            times = count * max(argument[0], 1) if name in REPEATS else count
            inside = (depth + 1, groups + captures, times, in_look or name in LOOKS)
            pending += [(subtree, *inside) for subtree in _subtrees(name, argument)]
    # The compiler visits each character of a range, up to U+FFFF.
    if sum(min(high, 0xFFFF) - low for low, high in ranges if low < 0xFFFF) > _MAX_RANGES:
        raise too_large("has too many wide character ranges")
    return Survey(flags, nesting, looking, looked, ranges)
