"""The cost rule for calls of library entries, which reads everything from the entries' records."""

from __future__ import annotations

from collections.abc import Sequence

from ... import tree as t
from ...library.entry import Entry, Feed, Known, Param, Reads, Trait, Use
from ...library.formats import PRINTED
from ...validate.calls import Fit
from ...values import SCALARS
from ..accumulators import is_pair
from ..ir import LibraryCall, Term, callback_sources
from ..types import UNKNOWN
from .accounts import UNCHARGED, Accounts, rule
from .control import assign, each_item, open_loop
from .data import PRINTING
from .operators import read_smaller
from .sizes import (
    FIXED,
    NESTED,
    ONE,
    REPEATED,
    SMALL_TYPES,
    Estimate,
    Size,
    bounded,
    is_free,
    item,
    pin,
    total,
)


@rule(t.Call, t.Method)
def _call(cx: Accounts, term: LibraryCall, found: Estimate) -> Estimate:
    fits = cx.types.fits(term) or term.fits[:1]
    entry, params = fits[0]
    known = [_known(cx, kid) for kid in term.kids]
    growth = max(_settle(cx, term, fit, known) for fit in fits)
    predicts = any(e.cost.predict and (term, e.name) not in cx.charges.settled for e, _ in fits)
    streams = Trait.STREAMS in entry.traits and (term in cx.streamed or not entry.lazy)
    if streams and not (predicts and entry.cost.gather):
        cx.streamed.update(term.kids)
    args = [Estimate(kid) if type(kid.node) is t.Lambda else cx.visit(kid) for kid in term.kids]
    cx.work += max(each.cost.steps for each, _ in fits)
    if Trait.COMPARES in entry.traits and is_pair(term.node):
        read_smaller(cx, *args)
        return found.one_of(args)
    if Trait.COUNTS in entry.traits:
        return _range(cx, term, found, args)
    _read_arguments(cx, term, fits, args)
    lambdas = [at for at, kid in enumerate(term.kids) if type(kid.node) is t.Lambda]
    results = [_callback(cx, term, fits[0], at, streams) for at in lambdas]
    if polynomial := entry.cost.polynomial:
        receiver = known[0]
        cx.polynomial |= not receiver.constant or polynomial(
            receiver.value, term in cx.charges.scans
        )
    if predicts or any(each.cost.endless for each, _ in fits):
        _charge_result(cx, term, entry, args)
    if entry.mutates:
        for stored, param in zip(args[1:], params[1:], strict=True):
            cx.allocate(None if param.reads is Reads.PEEK else stored.spine)
            cx.store(stored)
    _estimate_result(cx, term, found, fits[0], args, results, growth, streams)
    if Trait.LENGTH in entry.traits and not term.starred:
        found.count = args[0].spine
    if Trait.EXPANDS in entry.traits and found.shape.type not in SCALARS:
        found.size = found.spine = None
    return found


def _known(cx: Accounts, term: Term) -> Known:
    value = cx.types.value(term)
    return Known(cx.types.shapes[term], value is not UNKNOWN, value)


def _settle(cx: Accounts, call: LibraryCall, fit: Fit, known: Sequence[Known]) -> float:
    """Notes if an entry needs no prediction here, and gives the most that its result can grow."""
    entry, params = fit
    cost, growth = entry.cost, None
    if cost.predict and not call.starred:
        if cost.settle:
            growth = cost.settle({param.name: known[at] for at, param in enumerate(params)})
        if growth is not None or (len(known) == 1 and known[0].shape.type in cost.safe):
            cx.charges.settled.add((call, entry.name))
    growth = cost.growth if growth is None else growth
    return PRINTING if growth == PRINTED == cost.growth else growth


def _range(cx: Accounts, call: LibraryCall, found: Estimate, args: list[Estimate]) -> Estimate:
    """A range is free to make. Whoever walks it pays, unless it just counts along the input."""
    for arg in args:
        cx.read(arg, 1 / 4)
    if all(arg.count or is_free(arg.size) for arg in args):
        cx.charges.settled.add((call, call.fits[0][0].name))
    else:
        cx.charges.results[call] = cx.site(peak=1)  # Its items may be huge ints.
    found.spine = total([arg.count for arg in args[:2]])
    found.size = bounded(found.spine)
    return found


def _read_arguments(
    cx: Accounts, call: LibraryCall, fits: Sequence[Fit], args: Sequence[Estimate]
) -> None:
    """Books, for each argument, the most that any of the entries reads of it."""
    entry, params = fits[0]
    rate, reads = max(each.cost.rate for each, _ in fits), cx.charges.reads
    scanned, start = entry.cost.scans
    scans = all(each.cost.covers for each, _ in fits) and not call.starred
    scans = scans and any(param.name == start for param in params)
    for at, (kid, arg) in enumerate(zip(call.kids, args, strict=True)):
        ways = {bound[at].reads for _, bound in fits}
        if ways == {Reads.PEEK}:
            continue
        unpaid = arg.size is None and kid not in reads
        deep = Reads.DEEP in ways and not (Trait.COPIES in entry.traits and _is_table(arg))
        before = arg.size
        cx.read(arg, rate, deep=deep, walks=Trait.PRINTS not in entry.traits)
        if unpaid and scans and params[at].name == scanned:
            cx.charges.scans[call] = at, reads.pop(kid)
        elif unpaid and deep and Trait.COPIES in entry.traits and kid in reads:
            reads[kid].hashed, arg.size = True, before
            arg.growth = max(arg.growth, REPEATED)


def _is_table(value: Estimate) -> bool:
    return value.shape.type in (dict, set, frozenset)


def _charge_result(cx: Accounts, call: LibraryCall, entry: Entry, args: list[Estimate]) -> None:
    site = cx.charges.results[call] = cx.site(deep=entry.cost.endless, peak=1)
    site.toll = entry.cost.steps
    if entry.cost.endless and call in cx.streamed:
        site.streamed, site.kept = True, False
    # This result's size counts against a site, so a further call on the result is not `plain`.
    plain = all(is_free(arg.size) for arg in args) and t.Lambda not in map(type, call.node.args)
    if entry.cost.few and plain and not cx.loops:
        cx.charges.modest.add(call)
    cx.work += 8


def _callback(cx: Accounts, call: LibraryCall, fit: Fit, at: int, streams: bool) -> Estimate:
    """Books the Lambda at `at` as a loop's body, and gives all its results together."""
    entry, params = fit
    term, callback = call.kids[at], params[at].callback
    assert callback
    *targets, body_term = term.kids
    sources = [cx.estimates[source] for source in callback_sources(call, params, at)]
    if callback.feed is Feed.RIVALS:  # Each value may be compared any number of times.
        sources = [Estimate().unbounded()]
    open_loop(cx, sources)
    whole = Estimate().sized(total([source.size for source in sources]))
    whole.growth = max([whole.growth, *[source.growth for source in sources]])
    values = [item(whole)] * len(targets)
    if callback.feed is Feed.FOLD:
        values = [Estimate().unbounded(), values[0] if call.starred else each_item(cx, sources[0])]
    elif callback.feed is Feed.ITEMS and not call.starred and len(sources) == len(targets):
        values = [each_item(cx, source) for source in sources]
    for target, value in zip(targets, values, strict=True):
        assign(cx, target, value)
    cx.work += 1
    body = cx.visit(body_term)
    folds = callback.feed is Feed.FOLD
    if callback.use is Use.READ:
        cx.read(body, entry.cost.rate)
    cx.shares |= folds and body.growth >= NESTED
    dropped = callback.use is Use.TEST or callback.feed is Feed.RIVALS
    if not dropped and not streams and (entry.lazy or not folds):
        cx.keep(body)
    trips = cx.close_loop(term)
    if dropped:
        return Estimate()
    return Estimate().like(body).unbounded() if folds else Estimate().like(body).collect(trips)


def _estimate_result(
    cx: Accounts,
    call: LibraryCall,
    found: Estimate,
    fit: Fit,
    args: Sequence[Estimate],
    results: Sequence[Estimate],
    growth: float,
    streams: bool,
) -> None:
    entry, params = fit
    site = cx.charges.results.get(call)
    extra: list[Size] = [{site: 1, FIXED: UNCHARGED}] if site else []
    if found.shape.type in SMALL_TYPES or not (growth or entry.lazy):
        cx.make(found, extra[0] if extra and found.shape.type not in SMALL_TYPES else ONE)
        return
    taken, spines = [], []
    is_new = entry.lazy or entry.fresh or found.shape.type in (tuple, list, str, bytes)
    for at, (kid, arg, param) in enumerate(zip(call.kids, args, params, strict=True)):
        if type(kid.node) is t.Lambda:
            continue
        if param.reads is not Reads.PEEK:
            flattens = param.reads is Reads.DEEP and Trait.COPIES not in entry.traits
            spines.append(arg.size if flattens else arg.spine)
            is_new &= param.reads is Reads.DEEP or type(kid.node) is not t.Star
        elif at == 0 and Trait.PICKS in entry.traits:
            arg = item(arg, found.shape)
        elif not arg.fixed:
            is_new = False
        taken.append(arg)
    sizes = [total([arg.size for arg in taken], growth or 1), *[each.size for each in results]]
    size, is_part = total([*sizes, *extra]), _is_part(params, is_new)
    if is_part or streams:
        found.sized(size).made = max([each.made for each in (*taken, *results)], default=0)
    else:
        cx.make(found, size)
    if found.size is None:
        pin(*[arg.size for arg in taken])
        grown = max([each.growth for each in (*taken, *results)], default=0)
        found.growth = max(found.growth, NESTED if grown and not is_part else grown)
    if is_new and (entry.lazy or not any(each.growth for each in results)):
        found.spine = total([total(spines, growth or 1), *extra])
        if size is None and not streams:
            cx.allocate(found.spine)


def _is_part(params: Sequence[Param], is_new: bool) -> bool:
    """Whether a call's result is part of its first argument, and so takes no new memory."""
    return bool(params) and params[0].reads is Reads.PEEK and not is_new
