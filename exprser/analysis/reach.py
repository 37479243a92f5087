"""What the library's records say of a call, before anything is known of its arguments' values.

That depends only on the call's form and its receiver's class, so it is worked out once for each.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from .. import library
from ..library.entry import Entry, Known, Param, Reads
from ..library.formats import PRINTED
from ..validate.calls import Fit, Form, fits_of, mutates
from .data import PRINTING
from .terms import Route

_PRINTERS = ("str", "repr", "ascii", "format")


class Reach:
    """The entries that a call may run, taken together. The first is the likeliest."""

    def __init__(self, found: tuple[Fit, ...]) -> None:
        self.found = found
        self.entry, self.params = found[0]
        costs = [entry.cost for entry, _ in found]
        columns = [*zip(*[params for _, params in found], strict=True)]
        self.rate = max([cost.rate for cost in costs])
        self.steps = max([cost.steps for cost in costs])
        self.reads = [_most(column) for column in columns]
        """For each argument, the most that any entry reads of it."""
        self.called = [at for at, ps in enumerate(columns) if any(p.callback for p in ps)]
        """The arguments that an entry would call if they could be called."""
        self.walks = self.entry.name not in _PRINTERS
        self.mutates = mutates(found)
        self.lazy = any(entry.lazy for entry, _ in found)
        self.searched = _searched(self.params) if all(cost.covers for cost in costs) else None
        """The argument that the call searches from some place onwards."""
        self.predicts = any(cost.predict for cost in costs)
        self._unsettled = [_predicted(entry, params) for entry, params in found]
        self._settled = [_direct(entry) for entry, _ in found]

    def routes(self, known: Sequence[Known] | None) -> tuple[list[Route], float]:
        """How to call each entry, and the most that a result can grow."""
        routes, most = [], 0.0
        for at, (entry, params) in enumerate(self.found):
            cost = entry.cost
            growth, needless = None, False
            if cost.predict and known is not None:
                if cost.settle:
                    growth = cost.settle({p.name: known[n] for n, p in enumerate(params)})
                needless = len(known) == 1 and known[0].shape.type in cost.safe
            routes.append(
                (self._settled if needless or growth is not None else self._unsettled)[at]
            )
            if growth is None:
                growth = cost.growth
            if growth == PRINTED == cost.growth:
                growth = PRINTING
            if growth > most:
                most = growth
        return routes, most


@lru_cache(2048)
def reach_of(form: Form, receiver: type | None, groups: frozenset[str] | None) -> Reach | None:
    """None if a receiver of this class has no such method."""
    found = [fit for fit in fits_of(form) if groups is None or fit[0].group in groups]
    if receiver is not None:
        exact = library.method_for(receiver, form[1])
        found = [fit for fit in found if fit[0] is exact]
    return Reach(tuple(found)) if found else None


def _most(params: Sequence[Param]) -> Reads:
    reads = [param.reads for param in params]
    return next(most for most in (Reads.DEEP, Reads.SPINE, Reads.PEEK) if most in reads)


def _searched(params: Sequence[Param]) -> int | None:
    names = [param.name for param in params]
    if "start" in names:
        return 0
    return names.index("string") if "pos" in names else None


def _predicted(entry: Entry, params: Sequence[Param]) -> Route:
    predict, gather = entry.cost.predict, entry.cost.gather
    if predict is None:
        return _direct(entry)
    gathered = tuple([at for at, param in enumerate(params) if param.name in gather])
    return Route(entry, entry.run, predict, gathered)


def _direct(entry: Entry) -> Route:
    return Route(entry, entry.original if entry.direct else entry.run, None, ())
