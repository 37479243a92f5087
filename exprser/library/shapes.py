"""What is known of a value's type before it exists.

The compiler drops tests of a value's class where a shape answers them, so a shape names exact
types, never a base class or a likely type. When in doubt the shape is `ANY`.
"""

from __future__ import annotations

from typing import NamedTuple


class Shape(NamedTuple):
    type: type | None = None
    item: Shape | None = None
    """What iterating gives: a list's items, a dict's keys, an iterator's output."""
    value: Shape | None = None
    """A dict's values."""
    parts: tuple[Shape, ...] | None = None
    """Each item of a tuple whose length is known."""


ANY = Shape()
NONE = Shape(type(None))
BOOL = Shape(bool)
INT = Shape(int)
FLOAT = Shape(float)
STR = Shape(str)
BYTES = Shape(bytes, INT)


def item_of(shape: Shape) -> Shape:
    """What iterating over a value of this shape gives."""
    if shape.type is str:
        return STR
    if shape.parts:
        return join(*shape.parts)
    return shape.item or ANY


def tuple_of(*parts: Shape) -> Shape:
    return Shape(tuple, parts=parts)


def join(first: Shape, *others: Shape) -> Shape:
    """The most that holds for a value that may have any of these shapes."""
    for other in others:
        if other is first or other == first:
            continue
        if first.type is not other.type:
            return ANY
        if first.parts and other.parts and len(first.parts) == len(other.parts):
            first = tuple_of(*map(join, first.parts, other.parts))
        else:
            value = join(first.value, other.value) if first.value and other.value else None
            item = join(item_of(first), item_of(other))
            first = Shape(first.type, None if item == ANY else item, value)
    return first
