"""The accounts of one call: which work is proven linear, and which sites pay for the rest.

Every read of a value is booked to the sources of its size. Work booked to the input, or of a fixed
amount, is free up to the limits here. Work booked to a site raises what that site charges.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from ... import tree as t
from ...budget.meter import FREE_STEPS, SLOT, LargeConstant, Site
from ..aliasing import Aliases
from ..ir import Term, Variable
from ..types import Types
from .sizes import (
    FIXED,
    INPUT,
    NESTED,
    POLYNOMIAL,
    REPEATED,
    Bound,
    Estimate,
    Size,
    bounded,
    is_fixed,
    is_free,
    pin,
    total,
)

FREE_PASSES = 256
"""How many times over the input may be read, and copied, before reads are charged."""
FREE_BYTES = 256
"""The memory that a loop may keep, per element of input, uncharged."""
UNCHARGED = 4
"""The elements booked for a value that a site finds too small to charge for."""
TESTING = 1
"""The steps that a site takes to test whether a value is too small to charge for."""


class Charges:
    """Where the compiled code must charge its budget."""

    def __init__(self) -> None:
        self.reads: dict[Term, Site] = {}
        """Charge for the term's value before it is used."""
        self.results: dict[Term, Site] = {}
        """Charge for what an operation predicts, or for each item of an endless iterator."""
        self.copies: dict[Term, Site] = {}
        """Charge for the left operand, unless it can be extended in place."""
        self.loops: dict[Term, Site] = {}
        """Charge for each trip of a Loop, Fold or Lambda."""
        self.scans: dict[Term, tuple[int, Site]] = {}
        """Charge for as much of the argument at this position as a search has covered."""
        self.searches: set[Term] = set()
        """Charge for `item in` this term's value."""
        self.settled: set[tuple[Term, str]] = set()
        """The calls, with an entry's name, for which that entry needs no prediction."""
        self.modest: set[Term] = set()
        """The products that are linear for any two ints, and the endless iterators over the input
        that need no charge if they give few items."""
        self.constants: dict[int, LargeConstant] = {}
        self.cost_class = "constant"
        self.superlinear = False


class _Loop(NamedTuple):
    trips: Size
    work: float
    kept: float


Rule = TypeVar("Rule", bound=Callable[..., Estimate])

RULES: dict[type, Callable[[Accounts, Any, Estimate], Estimate]] = {}


def rule(*kinds: type) -> Callable[[Rule], Rule]:
    """Registers a function that books a term, and fills in and returns the term's estimate."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


class Accounts:
    def __init__(self, types: Types, aliases: Aliases) -> None:
        self.types, self.aliases, self.charges = types, aliases, Charges()
        self.estimates: dict[Term, Estimate] = {}
        self.described: dict[int, Estimate] = {}
        self.streamed: set[Term] = set()
        """The iterators whose consumers let go of each item before they take the next."""
        self.collected: set[Term] = set()
        """The values that a generator yields to a consumer that may keep them all."""
        self.carried: set[Variable] = set()
        """The variables whose values may come from an earlier trip of a loop, so have no bound."""
        self.work: float = 0
        """Fixed steps, for one trip of the innermost open loop."""
        self.kept: float = 0
        """Fixed bytes that one such trip leaves in memory."""
        self.passes: float = 0
        self.copied: float = 0
        self.loops: list[_Loop] = []
        self.metered = self.polynomial = False
        self.extending = False
        """Some accumulator is extended in place, so a value's size cannot be remembered."""
        self.shares = False
        """A value may share its parts exponentially, so the result must be measured."""

    def visit(self, term: Term) -> Estimate:
        self.work += 1 / 4
        found = RULES[type(term.node)](self, term, Estimate(term, self.types.shapes[term]))
        self.estimates[term] = found.unbounded() if term in self.aliases.unsettled else found
        return found

    def each(self, terms: Iterable[Term]) -> list[Estimate]:
        return [self.visit(term) for term in terms]

    def alternatives(self, terms: Iterable[Term]) -> list[Estimate]:
        """Books terms of which at most one is evaluated."""
        work, kept, found = self.work, self.kept, []
        most_work, most_kept = work, kept
        for term in terms:
            self.work, self.kept = work, kept
            found.append(self.visit(term))
            most_work, most_kept = max(most_work, self.work), max(most_kept, self.kept)
        self.work, self.kept = most_work, most_kept
        return found

    def site(self, *, deep: bool = False, stable: bool = False, peak: float = 0) -> Site:
        self.metered = True
        site = Site(deep=deep, stable=stable)
        site.kept, site.peak = not self.loops, peak
        return site

    # Time

    def read(self, value: Estimate, rate: float, *, deep: bool = True, walks: bool = False) -> None:
        """Books a pass over a value, or over its top level. A value with no bound gets a site."""
        term, reads = value.term, self.charges.reads
        assert term
        if type(term.node) is t.Star:
            source = self.estimates[term.kids[0]]
            self.read(source, rate, walks=walks)
            value.size, value.growth = source.size, source.growth
            return
        size = value.size if deep else value.spine
        if size is None or self._too_dear(size, rate):
            if term not in reads:
                reads[term] = self.site(
                    stable=not self.extending and term not in self.aliases.unsettled
                )
                reads[term].streamed = term in self.streamed
            size = value.spine = {reads[term]: 1, FIXED: UNCHARGED}
            if deep:
                reads[term].deep, value.size = True, size
                self.work += TESTING
                value.growth = value.growth if term in self.aliases.lazy else POLYNOMIAL
        if walks and term in reads:
            reads[term].walked = True
        for source_site, amount in size.items():
            if source_site is FIXED:
                self.work += amount * rate
            elif source_site is INPUT:
                self.passes += amount * rate
            else:
                source_site.rate += amount * rate

    def _too_dear(self, size: Bound, rate: float) -> bool:
        if INPUT in size and max(self.passes, self.copied) > FREE_PASSES:
            return True
        if not is_fixed(size) and bounded(size) is None:
            return True
        work = size.get(FIXED, 0) * rate
        return work > FREE_STEPS or (work > 16 and self.work > 50 * FREE_STEPS)

    # Memory

    def make(self, value: Estimate, size: Size) -> Estimate:
        """Books `value` as a new value of this size."""
        if size is not None:
            value.made = size.get(FIXED, 0)
            self.allocate(size)
        return value.sized(size)

    def allocate(self, size: Size) -> None:
        for source, amount in (size or {}).items():
            if source is INPUT:
                self.copied += amount
            elif source is not FIXED:
                source.peak = max(source.peak, amount)
        if bounded(size) is None:
            pin(size)

    def contain(self, value: Estimate, items: Sequence[Estimate], spine: Size) -> Estimate:
        """Books `value` as a container of `items`."""
        value.made = sum(item.made + SLOT for item in items)
        value.growth = NESTED if any(item.growth for item in items) else POLYNOMIAL
        if value.sized(total([item.size for item in items], more=len(items))).size is None:
            pin(*[item.size for item in items])
        value.spine = spine
        return value

    def keep(self, value: Estimate) -> None:
        """Books that each trip of the open loop leaves `value` in memory."""
        self.kept += value.made + SLOT
        pin(value.size, value.spine)

    def store(self, value: Estimate) -> None:
        """Books putting `value` in a container that exists already."""
        self.keep(value)
        self.shares |= value.growth >= REPEATED

    # Loops

    def open_loop(self, sources: Sequence[Estimate]) -> None:
        """Starts a loop with one trip for each item of `sources`."""
        growing = any(source.term in self.aliases.unsettled for source in sources)
        trips = None if growing else total([source.spine for source in sources])
        self.loops.append(_Loop(trips, self.work, self.kept))
        self.work, self.kept = 1 / 2, 0

    def times(self, level: int) -> float | None:
        """The most trips of the loops opened since `level` together, if that is a constant."""
        product: float = 1
        for loop in self.loops[level:]:
            if loop.trips is None or not is_fixed(loop.trips):
                return None
            product *= loop.trips[FIXED]
        return product

    def close_loop(self, term: Term) -> Bound:
        """Ends the innermost loop, and gives a bound on its trips."""
        loop, work, kept = self.loops.pop(), self.work, self.kept
        self.work, self.kept = loop.work, loop.kept
        if loop.trips and is_free(loop.trips):
            fixed, share = loop.trips.get(FIXED, 0), loop.trips.get(INPUT, 0)
            most = max(fixed * work, share * work, fixed * kept)
            if most <= FREE_STEPS and share * kept <= FREE_BYTES:
                self.work += (fixed + 1) * work
                self.kept += fixed * kept
                self.passes += share / FREE_PASSES
                return loop.trips
        site = self.charges.loops[term] = self.site(peak=kept)
        site.rate, site.kept = work, site.kept or kept > 0
        self.work += 2
        return {site: 1}
