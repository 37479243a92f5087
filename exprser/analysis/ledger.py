"""The accounts of one function: which work is proven linear, and which sites pay for the rest.

Every read of a value is booked to the sources of its size. Work booked to the input, or of a
fixed amount, is free up to the limits here. Work booked to a site raises what that site charges.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..budget.meter import SLOT, Site
from ..library.shapes import Shape, item_of, join
from ..tree import Call, Star
from .terms import (
    FIXED,
    INPUT,
    NESTED,
    ONE,
    TAME,
    UNKNOWN,
    WHOLE,
    WILD,
    Size,
    Term,
    bounded,
    held,
    is_fixed,
    is_free,
    larger,
    taken,
    total,
)

FREE_PASSES = 256
"""How many times over the input may be read, and copied, before reads are charged."""
FREE_STEPS = 20_000
"""The work of one read or loop, outright or per element of input, that goes uncharged."""
FREE_BYTES = 256
"""The memory that a loop may keep, per element of input, uncharged."""
UNCHARGED = 4
"""The elements booked for a value that is so small that its site lets it pass."""

LOOKING = 4
"""The steps that it takes to see that a container is so small."""

SMALL_TYPES = frozenset({type(None), bool, float, complex})


class Trip(NamedTuple):
    sources: Sequence[Term]
    times: float | None
    """The most trips that it makes, if that is a constant."""
    work: float
    kept: float


class Ledger:
    def __init__(self) -> None:
        self.work: float = 0
        """Fixed steps, for one trip of the innermost open loop."""
        self.kept: float = 0
        """Fixed bytes that one such trip leaves in memory."""
        self.passes: float = 0
        self.copies: float = 0
        self.loops: list[Trip] = []
        self.metered = False
        self.tangled = False
        """A value may share its parts exponentially, so the result must be measured."""

    def site(self, *, deep: bool = False, stable: bool = False) -> Site:
        self.metered = True
        site = Site(deep=deep, stable=stable)
        site.kept = not self.loops
        return site

    def book(self, size: dict[Site, float], rate: float) -> None:
        for source in size:
            if source is FIXED:
                self.work += size[source] * rate
            elif source is INPUT:
                self.passes += size[source] * rate
            else:
                source.rate += size[source] * rate

    def read(self, term: Term, rate: float, *, deep: bool = True, walks: bool = False) -> None:
        """Books a pass over `term`'s value, or its top level. Afterwards that has a bound."""
        size = term.size if deep else term.spine
        if size is None or (size is not ONE and self._too_dear(size, rate)):
            site = term.charge = term.charge or self.site(stable=term.wild == TAME)
            size = term.spine = {site: 1, FIXED: UNCHARGED}
            if deep:
                site.deep = True
                self.work += 0 if term.shape.type is str else LOOKING
                term.size = size
                term.wild = term.wild if term.taint else TAME
        if walks and term.charge:
            term.charge.walked = True
        self.book(size, rate)

    def _too_dear(self, size: dict[Site, float], rate: float) -> bool:
        if INPUT in size and (self.passes > FREE_PASSES or self.copies > FREE_PASSES):
            return True
        if size is WHOLE:
            return False
        if FIXED not in size:
            return bounded(size) is None
        if len(size) > 1 and bounded(size) is None:
            return True
        work = size[FIXED] * rate
        return work > FREE_STEPS or (work > 16 and self.work > 50 * FREE_STEPS)

    def make(self, term: Term, size: Size) -> Term:
        """Books `term` as a new value of this size."""
        if size is not None:
            term.made = size.get(FIXED, 0)
            if size is ONE or self.allocate(size):
                term.size = term.spine = size
                return term
        return term.sized(size)

    def allocate(self, size: dict[Site, float]) -> bool:
        """Books new memory, and says whether `size` is still a useful bound."""
        for source in size:
            if source is INPUT:
                self.copies += size[source]
            elif source is not FIXED and size[source] > source.peak:
                source.peak = size[source]
        if bounded(size) is None:
            pin(size)
            return False
        return True

    def contain(self, term: Term, items: Sequence[Term], spine: Size) -> Term:
        """Books `term` as a container of `items`."""
        size = total([item.size for item in items], more=len(items))
        for item in items:
            if item.taint:
                term.taint |= held(item.taint)
            term.made += item.made + SLOT
            if item.wild:
                term.wild = max(term.wild, item.wild, NESTED)
        if term.sized(size).size is None:
            for item in items:
                pin(item.size)
        term.spine = spine
        return term

    def keep(self, term: Term, lazily: bool = False) -> None:
        """Books that each trip of the open loop leaves `term`'s value in memory.

        What a generator gives is often just summed. A few bytes of it are bounded well enough by
        the steps that each trip is charged.
        """
        if not lazily or term.made > SLOT:
            self.kept += term.made + SLOT
        if self.metered:
            pin(term.size)
            pin(term.spine)

    def borrow(self, term: Term, level: int) -> None:
        """Restates the bounds of a value from outside the loops opened since `level`."""
        if term.fixed:
            return
        factor: float | None = 1
        for loop in self.loops[level:]:
            factor = None if factor is None or loop.times is None else factor * loop.times
        if term.size is None and term.value is UNKNOWN:
            term.wild = max(term.wild, WILD)
        pin(term.size)
        term.size, term.spine = _repeated(term.size, factor), _repeated(term.spine, factor)
        term.count = term.count and _repeated(term.count, factor)

    def open(self, sources: Sequence[Term]) -> None:
        """Starts a loop with one trip for each item of `sources`."""
        spine = total([source.spine for source in sources])
        times = spine[FIXED] if spine and is_fixed(spine) else None
        self.loops.append(Trip(sources, times, self.work, self.kept))
        self.work, self.kept = 1, 0

    def close(self) -> dict[Site, float]:
        """Ends the innermost loop, and gives a bound on its trips."""
        loop = self.loops.pop()
        work, kept = self.work, self.kept
        self.work, self.kept = loop.work + work, loop.kept
        spine = total([source.spine for source in loop.sources])
        if spine and is_free(spine):
            fixed, share = spine.get(FIXED, 0), spine.get(INPUT, 0)
            if (
                max(fixed, share) * work <= FREE_STEPS
                and share * kept <= FREE_BYTES
                and fixed * kept <= FREE_STEPS
            ):
                self.work += fixed * work
                self.kept += fixed * kept
                self.passes += share / FREE_PASSES
                return spine
        site = self.site()
        site.rate, site.peak, site.kept = work, kept, site.kept or kept > 0
        for source in loop.sources:
            pacer = _pacer(source)
            pacer.trips, pacer.paces = site, pacer is not source
        self.work += 4
        return {site: 1}


def _pacer(source: Term) -> Term:
    """What has an item for each of `source`'s. A container is charged many items at a time."""
    node = source.node
    if type(node) is not Call or node.name not in ("enumerate", "zip") or source.charge:
        return source
    if not node.args or Star in map(type, node.args):
        return source
    return _pacer(next(kid for kid in source.kids if not kid.zipped))


def over(trips: dict[Site, float], size: Size) -> Size:
    """A bound from inside the loop just closed, for all of its `trips` together."""
    if size is None:
        return None
    rest = size.copy()
    fixed = total([trips], rest.pop(FIXED, 0))
    return total([rest, fixed]) if rest else fixed


def collect(term: Term, trips: dict[Site, float]) -> Term:
    """Restates `term`, from the loop just closed, as all of its values together."""
    size = over(trips, term.size)
    term.size = bounded(size)
    if size is not None and term.size is None:
        term.wild = max(term.wild, WILD)
    term.made *= trips.get(FIXED, 0)
    return term


def item(term: Term, container: Term, shape: Shape | None = None) -> Term:
    """Describes `term` as some item of `container`."""
    term.shape = item_of(container.shape) if shape is None else shape
    if term.shape.type in SMALL_TYPES or container.shape.type in (str, bytes, range):
        return term
    term.taint, term.wild = container.taint and taken(container.taint), container.wild
    size = container.size
    if container.part is not None:
        size = {FIXED: container.part}
    # A bound that is far too large would have linear work refused.
    term.size = term.spine = size if size is None or size.get(FIXED, 0) <= 64 else None
    return term


def contents(container: Term) -> Term:
    """All of a container's items together, as `extend` takes them."""
    term = Term(None).like(container)
    term.taint, term.made = taken(container.taint), container.made
    return term


def either(term: Term, options: Sequence[Term]) -> Term:
    """Describes `term` as having the value of one of `options`."""
    term.shape = join(*[option.shape for option in options])
    term.size, term.spine = bounded(options[0].size), options[0].spine
    for option in options:
        if option.size is not term.size:
            term.size = bounded(larger(term.size, option.size))
        if option.spine is not term.spine:
            term.spine = larger(term.spine, option.spine)
        term.taint |= option.taint
        if option.wild or option.made:
            term.wild, term.made = max(term.wild, option.wild), max(term.made, option.made)
        if term.spine and len(term.spine) > 16:
            term.spine = None
    if term.size is None:
        for option in options:
            pin(option.size)
    return term


def _repeated(size: Size, factor: float | None) -> Size:
    if size is None or is_fixed(size):
        return size
    if factor is None:
        return None
    return bounded({source: n if source is FIXED else n * factor for source, n in size.items()})


def pin(size: Size) -> None:
    """Its sites can no longer follow this value, so they must take it to stay in memory."""
    for source in size or ():
        if source is not FIXED and source is not INPUT:
            source.kept = True
