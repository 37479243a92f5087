"""What analysis knows of each evaluation of a node. The compiler reads nothing else.

A `Size` is a bound on a value's elements, as a sum of multiples of sources: the call's `INPUT`,
whatever passed a `Site`, and `FIXED` for a plain number of elements. Inside a loop, the `FIXED`
part holds for each trip and the others for all trips together, which is what makes a loop over
the input linear. None stands for no bound: whoever reads such a value must charge for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ..budget.meter import Site
from ..library.entry import Demand, Entry
from ..library.shapes import ANY, Shape

Size: TypeAlias = dict[Site, float] | None

FIXED = Site()
INPUT = Site()
ONE: dict[Site, float] = {FIXED: 1}
WHOLE: dict[Site, float] = {INPUT: 1}
_FREE = frozenset({FIXED, INPUT})

MAX_FIXED = 1024
MAX_INPUT_FACTOR = 128
MAX_SITE_FACTOR = 16
MAX_SOURCES = 16
_LIMITS = {FIXED: MAX_FIXED, INPUT: MAX_INPUT_FACTOR}

LAZY = 1
"""An iterator that this call made."""
SHARED = 2
"""A mutable constant."""
HOLDS = 2
"""Shifts a taint from "is one" to "holds one"."""
HELD = (LAZY | SHARED) << HOLDS
ANY_LAZY = LAZY | LAZY << HOLDS

TAME, WILD, NESTED, CHAINED = range(4)
"""How a value without a bound may have grown: at most polynomially; round a loop or past a
factor; by holding such a value; or as an iterator over such a value."""

UNKNOWN: Any = object()


class Route(NamedTuple):
    """How to call one library entry from one place."""

    entry: Entry
    run: Callable[..., Any]
    predict: Callable[..., Demand] | None
    gathered: tuple[int, ...]
    """The arguments whose iterators `predict` needs as lists."""
    window: tuple[int, Site] | None = None
    """The argument that is charged only for what a search covers of it, and at which site."""

    @property
    def is_plain(self) -> bool:
        """Whether Python's own method can be called with no more ado."""
        own = self.run is self.entry.original or self.entry.accepts is not None
        return own and not self.predict and not self.window and not self.entry.cost.endless


class Term:
    __slots__ = (
        *("node", "kids", "shape", "size", "spine", "count", "part", "mutable", "made", "value"),
        *("taint", "wild", "level", "bound", "steady", "charge", "trips", "site", "uncallable"),
        *("paces", "zipped", "chained", "detail"),
    )

    def __init__(self, node: Any, kids: Sequence[Term] = ()) -> None:
        self.node = node
        self.kids = kids
        self.shape: Shape = ANY
        self.size: Size = ONE
        self.spine: Size = ONE
        """A bound on its length."""
        self.count: Size = None
        """A bound on an int's magnitude, for `range`."""
        self.part: float | None = None
        """For a constant container, the elements in its largest item."""
        self.mutable: int | None = None
        """For a constant, or an item looked up in one: its last level that can be changed."""
        self.made: float = 0
        """The fixed bytes of new memory that it holds."""
        self.value = UNKNOWN
        self.taint = 0
        self.wild = TAME

        self.level = 0
        """For a variable: how many loops were open when it was bound."""
        self.bound = True
        """For a variable: it surely has a value."""
        self.steady = False
        """For a variable: it has a value that nothing replaces while it is in use."""

        self.charge: Site | None = None
        """Charge for its value before use."""
        self.trips: Site | None = None
        """Charge for looping over its value."""
        self.site: Site | None = None
        """Charge for what this operation predicts, or for each item that it gives."""
        self.paces = False
        """Its `trips` are those of a loop over a `zip` or an `enumerate` of it."""
        self.zipped = False
        """It is endless, but ends with something beside it that the input bounds."""
        self.uncallable = False
        """Refuse its value if that can be called."""
        self.chained = False
        """Count it: it may wrap an iterator once more on each trip of a loop."""
        self.detail: Any = None
        """What the compiler needs for this kind of node."""

    def like(self, other: Term) -> Term:
        """Takes on what is known of `other`'s value."""
        self.shape, self.size, self.spine = other.shape, other.size, other.spine
        self.taint, self.wild = other.taint, other.wild
        if other.count is not None or other.value is not UNKNOWN:
            self.count, self.part, self.value = other.count, other.part, other.value
        return self

    def small(self, shape: Shape) -> Term:
        self.shape = shape
        return self

    def sized(self, size: Size) -> Term:
        if size is not ONE and size is not None and bounded(size) is None:
            size, self.wild = None, max(self.wild, WILD)
        self.size = self.spine = size
        return self

    @property
    def chains(self) -> bool:
        return self.wild == CHAINED and bool(self.taint & ANY_LAZY)

    @property
    def endless(self) -> bool:
        """It is an iterator whose `site` charges for each item."""
        return self.site is not None and self.site.deep

    @property
    def fixed(self) -> bool:
        return is_fixed(self.size)


def is_fixed(size: Size) -> bool:
    return size is not None and len(size) == 1 and FIXED in size


def is_free(size: Size) -> bool:
    """Whether the input alone accounts for this size."""
    return size is not None and _FREE.issuperset(size)


def total(sizes: Sequence[Size], factor: float = 1, more: float = 0) -> Size:
    if len(sizes) == 1 and factor == 1 and not more:
        return sizes[0]
    result: dict[Site, float] = {FIXED: more} if more else {}
    for size in sizes:
        if size is None:
            return None
        if not result and factor == 1:
            result = size.copy()
            continue
        for source in size:
            amount = size[source] * factor
            result[source] = result[source] + amount if source in result else amount
    return result or ONE


def larger(first: Size, second: Size) -> Size:
    if first is None or second is None:
        return None
    if first is second:
        return first
    return first | {source: max(n, first.get(source, 0)) for source, n in second.items()}


def bounded(size: Size) -> Size:
    """`size`, unless it has grown so far that measuring the value is the better guide."""
    if size is None or len(size) > MAX_SOURCES:
        return None
    for source in size:
        if size[source] > MAX_SITE_FACTOR and size[source] > _LIMITS.get(source, MAX_SITE_FACTOR):
            return None
    return size


def held(taint: int) -> int:
    """The taint of a container, from that of its items."""
    return (taint | taint << HOLDS) & HELD


def taken(taint: int) -> int:
    """The taint of an item, from that of its container."""
    return taint & HELD | taint >> HOLDS
