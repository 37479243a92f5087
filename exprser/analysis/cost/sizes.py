"""Bounds on the sizes of values.

A `Size` bounds a value's elements by a sum of multiples of sources: the call's `INPUT`, whatever
has passed a `Site`, and `FIXED` for a plain number of elements. Inside a loop, the `FIXED` part
holds for each trip and the others for all trips together, which is what makes a loop over the
input linear. None means no bound: whoever reads such a value must charge for it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from ...budget.meter import Site
from ...library.shapes import ANY, Shape, item_of
from ..ir import Term

Bound: TypeAlias = dict[Site, float]
Size: TypeAlias = Bound | None

FIXED = Site()
INPUT = Site()
ONE: Bound = {FIXED: 1}
WHOLE: Bound = {INPUT: 1}

MAX_FIXED = 1024
MAX_SITE_FACTOR = 16
MAX_SOURCES = 16
_LIMITS = {FIXED: MAX_FIXED, INPUT: 128}

SMALL_TYPES = frozenset({type(None), bool, float, complex})

POLYNOMIAL, REPEATED, NESTED = range(3)
"""How a value without a bound may have grown, from the mildest way to the worst.

POLYNOMIAL: by at most a polynomial of the input's size.
REPEATED: on every trip of a loop, or by a larger factor than a bound may have.
NESTED: by holding a REPEATED value, so that shared parts may make it exponentially large.
"""


class Estimate:
    """What is known of the size of one value."""

    __slots__ = ("count", "growth", "level", "made", "part", "shape", "size", "spine", "term")

    def __init__(self, term: Term | None = None, shape: Shape = ANY) -> None:
        self.term = term
        self.shape = shape
        self.size: Size = ONE
        self.spine: Size = ONE
        """A bound on the length of the value's top level. `size` counts all depths."""
        self.count: Size = None
        """A bound on an int's magnitude, for `range`."""
        self.part: float | None = None
        """For a container of constants, the elements in its largest item."""
        self.made: float = 0
        """The fixed bytes newly allocated for the value or, if it is streamed, for each item."""
        self.growth = POLYNOMIAL
        self.level = 0
        """For a variable: how many loops were open when it was assigned."""

    def like(self, other: Estimate) -> Estimate:
        self.size, self.spine, self.count = other.size, other.spine, other.count
        self.part, self.made, self.growth = other.part, other.made, other.growth
        return self

    def sized(self, size: Size) -> Estimate:
        if size is not None and bounded(size) is None:
            size, self.growth = None, max(self.growth, REPEATED)
        self.size = self.spine = size
        return self

    def unbounded(self) -> Estimate:
        """Gives up the bounds of a value that may grow round a loop."""
        pin(self.size)
        self.size = self.spine = self.count = self.part = None
        self.growth = max(self.growth, REPEATED)
        return self

    def item_of(self, container: Estimate) -> Estimate:
        if self.shape.type in SMALL_TYPES or container.shape.type in (str, bytes, range):
            return self
        self.growth = container.growth
        size = container.size if container.part is None else {FIXED: container.part}
        # A bound that is far too large would have linear work refused.
        self.size = self.spine = size if size is None or size.get(FIXED, 0) <= 64 else None
        return self

    def one_of(self, options: Sequence[Estimate]) -> Estimate:
        self.size, self.spine = options[0].size, options[0].spine
        for option in options:
            self.size = bounded(larger(self.size, option.size))
            spine = larger(self.spine, option.spine)
            self.spine = spine if spine and len(spine) <= MAX_SOURCES else None
            self.growth, self.made = max(self.growth, option.growth), max(self.made, option.made)
        if self.size is None:
            pin(*[option.size for option in options])
        return self

    def collect(self, trips: Bound) -> Estimate:
        """Restates a value from inside a loop as all of its values together."""
        size = over(trips, self.size)
        self.size = bounded(size)
        if size is not None and self.size is None:
            self.growth = max(self.growth, REPEATED)
        return self

    @property
    def fixed(self) -> bool:
        return is_fixed(self.size)


def item(container: Estimate, shape: Shape | None = None) -> Estimate:
    return Estimate(None, shape or item_of(container.shape)).item_of(container)


def is_fixed(size: Size) -> bool:
    return size is not None and len(size) == 1 and FIXED in size


def is_free(size: Size) -> bool:
    """Whether the input alone accounts for this size."""
    return size is not None and size.keys() <= _LIMITS.keys()


def total(sizes: Sequence[Size], factor: float = 1, more: float = 0) -> Size:
    result: Bound = {FIXED: more} if more else {}
    for size in sizes:
        if size is None:
            return None
        for source, amount in size.items():
            result[source] = result.get(source, 0) + amount * factor
    return result or ONE


def larger(first: Size, second: Size) -> Size:
    if first is None or second is None:
        return None
    return first | {source: max(n, first.get(source, 0)) for source, n in second.items()}


def bounded(size: Size) -> Size:
    """`size`, or None if the bound is so loose that the value should be measured at run time."""
    if size is None or len(size) > MAX_SOURCES:
        return None
    modest = all(n <= _LIMITS.get(source, MAX_SITE_FACTOR) for source, n in size.items())
    return size if modest else None


def over(trips: Bound, size: Size) -> Size:
    """A bound from inside a loop, for all of its `trips` together."""
    if size is None:
        return None
    rest = size.copy()
    fixed = total([trips], rest.pop(FIXED, 0))
    return total([rest, fixed]) if rest else fixed


def repeated(size: Size, times: float | None) -> Size:
    """A bound from outside a loop, for a value that is used on each of that many trips."""
    if size is None or is_fixed(size):
        return size
    if times is None:
        return None
    return bounded({source: n if source is FIXED else n * times for source, n in size.items()})


def pin(*sizes: Size) -> None:
    """Marks the sites of these sizes as `kept`, since analysis loses track of their values here."""
    for size in sizes:
        for source in size or ():
            if source is not FIXED and source is not INPUT:
                source.kept = True
