"""Rules for the shape of a call's result, from the shapes of its positional arguments.

A rule cannot see keyword arguments, so it promises nothing that one of them could change.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from .shapes import ANY, FLOAT, INT, STR, Shape, item_of, tuple_of

Rule: TypeAlias = Callable[[Sequence[Shape]], Shape]

LIST = Shape(list)
TUPLE = Shape(tuple)
DICT = Shape(dict)
STRINGS = Shape(list, STR)
RATIO = tuple_of(INT, INT)
FLOATS = tuple_of(FLOAT, FLOAT)


def argument(shapes: Sequence[Shape], position: int) -> Shape:
    return shapes[position] if position < len(shapes) else ANY


def holding(kind: type | None, item: Shape) -> Shape:
    """A container of this kind, or an iterator if the kind is None."""
    return Shape(kind, None if item == ANY else item)


def item(position: int = 0) -> Rule:
    """One item of an argument."""
    return lambda shapes: item_of(argument(shapes, position))


def items(kind: type | None, position: int = 0) -> Rule:
    """A container of this kind, or an iterator, with items of an argument."""
    return lambda shapes: holding(kind, item_of(argument(shapes, position)))


def alike(*kinds: Shape, position: int = 0) -> Rule:
    """The shape of an argument, if that is one of `kinds`."""

    def rule(shapes: Sequence[Shape]) -> Shape:
        return next((kind for kind in kinds if kind.type is argument(shapes, position).type), ANY)

    return rule
