"""Rules for calls of library entries, whose costs and shapes come from their records."""

from __future__ import annotations

from collections.abc import Sequence

from .. import library
from .. import tree as t
from ..library.entry import Callback, Entry, Feed, Known, Param, Reads, Use
from ..library.formats import PRINTED
from ..shapes import ANY, join
from ..validate.calls import Fit, arguments, fits
from .accumulators import SPELLED, growing_nodes, split
from .context import Context, rule
from .data import PRINTING, deep_read
from .ledger import SMALL_TYPES, UNCHARGED, contents, either, item, pin
from .operators import binary, read_smaller
from .terms import (
    CHAINED,
    FIXED,
    HELD,
    HOLDS,
    LAZY,
    NESTED,
    UNKNOWN,
    WILD,
    Route,
    Size,
    Term,
    bounded,
    held,
    taken,
    total,
)

_DEPTH = {Reads.PEEK: 0, Reads.SPINE: 1, Reads.DEEP: 2}
_ATOMS = frozenset({str, bytes, int, *SMALL_TYPES})
_PICKERS = ("dict.get", "next")
_PRINTERS = ("str", "repr", "ascii", "format")


@rule(t.Call)
@rule(t.Method)
def _call(cx: Context, node: t.Call | t.Method) -> Term:
    if type(node) is t.Call and node.name in SPELLED and _is_pair(node):
        return binary(cx, t.Binary(SPELLED[node.name], *node.args), id(node))  # type: ignore[arg-type]
    if id(node) in cx.frame.growing:
        return _union(cx, node)
    nodes = arguments(node)
    args = [Term(arg) if type(arg) is t.Lambda else cx.term(arg) for arg in nodes]
    term = Term(node, args)
    found = _reachable(cx, node, args[0] if type(node) is t.Method else None)
    if not found:
        # The receiver has no such method, which the compiled guard will say.
        term.detail = []
        return term
    if node.name == "range" and type(node) is t.Call:
        return _range(cx, term, found[0][0])
    if node.name in ("min", "max") and type(node) is t.Call and _is_pair(node):
        read_smaller(cx, *args)
        term.detail = [Route(found[0][0], found[0][0].run, None, ())]
        return either(term, args)
    searched = _searched(args, found) if found[0][0].cost.covers else None
    _read_arguments(cx, args, found)
    results = [
        _callback(cx, term, at, found) for at, arg in enumerate(nodes) if type(arg) is t.Lambda
    ]
    starred = any(type(arg) is t.Star for arg in nodes)
    shapes = [] if starred else [arg.shape for arg in args[: len(args) - len(node.keywords)]]
    term.shape = join(*[entry.returns(shapes) for entry, _ in found])
    known = None if starred else [Known(a.shape, a.value is not UNKNOWN, a.value) for a in args]
    routed = [_route(entry, params, known) for entry, params in found]
    routes = term.detail = [route for route, _ in routed]
    if searched is not None:
        site, args[searched].charge = args[searched].charge, None
        routes[:] = [route._replace(window=(searched, site)) for route in routes]  # type: ignore[arg-type]
    growth = max([factor for _, factor in routed])
    # The likeliest entry decides. Any other pays for what it predicts at a flat, high rate.
    entry = found[0][0]
    cx.decimal |= entry.group in ("decimal", "statistics")
    cx.polynomial |= entry.cost.polynomial and (known is None or _is_polynomial(routes[0], known))
    if routes[0].predict or entry.cost.endless:
        term.site = cx.ledger.site(deep=entry.cost.endless)
        term.site.peak, term.site.toll = 1, entry.cost.steps
    if any(entry.mutates for entry, _ in found):
        for arg, param in zip(args[1:], found[0][1][1:], strict=True):
            cx.store(arg if param.reads is Reads.PEEK else contents(arg), args[0])
    _describe_result(cx, term, found, growth, results)
    if node.name == "len" and not starred:
        term.count = args[0].spine
    return term


def _union(cx: Context, node: t.Call | t.Method) -> Term:
    """`acc.union(more)` in a fold, which for a set is `{*acc, *more}`."""
    old, (added,) = split(node)
    display = t.Display("set", (t.Star(old), t.Star(added)))
    cx.frame.growing.add(id(display))
    term = cx.term(t.If(t.IsType(old, ("set",)), display, node._replace()))
    cx.frame.growing.remove(id(display))
    return term


def _is_pair(call: t.Call) -> bool:
    return len(call.args) == 2 and not call.keywords and t.Star not in map(type, call.args)


def _reachable(cx: Context, node: t.Call | t.Method, receiver: Term | None) -> Sequence[Fit]:
    found: Sequence[Fit] = fits(node)
    if cx.groups is not None:
        found = [fit for fit in found if fit[0].group in cx.groups]
    if receiver is not None and receiver.shape.type is not None:
        exact = library.method_for(receiver.shape.type, node.name)
        return [fit for fit in found if fit[0] is exact]
    return found


def _range(cx: Context, term: Term, entry: Entry) -> Term:
    """A range is free to make. Whoever walks it pays, unless it just counts along the input."""
    for arg in term.kids:
        deep_read(cx, arg, 1 / 4)
    term.detail = [Route(entry, entry.run, None, ())]
    term.shape = entry.returns(())
    term.spine = total([arg.count for arg in term.kids[:2]])
    term.size = bounded(term.spine)
    return term


def _searched(args: Sequence[Term], found: Sequence[Fit]) -> int | None:
    """The position of a value without a bound that the call searches from some place onwards."""
    params = found[0][1]
    if not all(entry.cost.covers for entry, _ in found) or t.Star in [type(a.node) for a in args]:
        return None
    if not any(param.name in ("start", "pos") for param in params):
        return None
    at = next(
        at
        for at, param in enumerate(params)
        if param.name in ("self", "string") and param.reads is Reads.DEEP
    )
    return at if args[at].size is None and not args[at].charge else None


def _read_arguments(cx: Context, args: Sequence[Term], found: Sequence[Fit]) -> None:
    rate = max([entry.cost.rate for entry, _ in found])
    cx.ledger.work += max([entry.cost.steps for entry, _ in found])
    walks = found[0][0].name not in _PRINTERS
    for at, arg in enumerate(args):
        depth = max([_DEPTH[params[at].reads] for _, params in found])
        if depth == 2 or (depth and type(arg.node) is t.Star):
            deep_read(cx, arg, rate, walks)
        elif depth:
            cx.ledger.read(arg, rate, deep=False, walks=True)
        if type(arg.node) is not t.Lambda and arg.value is UNKNOWN:
            # The entry would call this argument if it could be called.
            arg.uncallable = any(params[at].callback for _, params in found)


def _route(
    entry: Entry, params: Sequence[Param], known: Sequence[Known] | None
) -> tuple[Route, float]:
    cost = entry.cost
    growth, predict, run = cost.growth, cost.predict, entry.run
    if predict and cost.settle and known is not None:
        settled = cost.settle({param.name: arg for param, arg in zip(params, known, strict=True)})
        if settled is not None:
            growth, predict = settled, None
    if predict and known is not None and len(known) == 1 and known[0].shape.type in cost.safe:
        predict = None
    if predict is None and entry.direct:
        run = entry.original
    if growth == PRINTED == cost.growth:
        growth = PRINTING
    gathered = tuple(at for at, param in enumerate(params) if predict and param.name in cost.gather)
    return Route(entry, run, predict, gathered), growth


def _is_polynomial(route: Route, known: Sequence[Known]) -> bool:
    if route.entry.group != "re" or not known[0].constant:
        return True
    from ..library.patterns import check

    pattern = known[0].value
    # Matching at place after place is a search.
    method = "search" if route.window else route.entry.name.rpartition(".")[2]
    return check(pattern.pattern, pattern.flags, method) == "polynomial"


def _callback(cx: Context, call: Term, at: int, found: Sequence[Fit]) -> Term:
    """Follows the Lambda at `at` as a loop's body, and gives all its results together."""
    term, frame = call.kids[at], cx.frame
    node: t.Lambda = term.node
    entry, params = found[0]
    callback: Callback = params[at].callback  # type: ignore[assignment]
    sources = [arg for arg, p in zip(call.kids, params, strict=True) if p.name in callback.over]
    plain = not any(type(source.node) is t.Star for source in sources)
    facts, outer = frame.facts, frame.growing
    before = cx.open(sources, ())
    frame.facts = dict(facts)
    if frame.variables.assigned:
        # The function is made before the arguments after it assign anything.
        cx.forget(frame.variables.assigned_in(arguments(call.node)[at + 1 :]))
    frame.later += entry.lazy
    frame.growing = set()
    values = [_any_part(sources) for _ in node.params]
    if callback.feed is Feed.ITEMS and plain and len(sources) == len(values):
        values = [item(Term(None), source) for source in sources]
    elif callback.feed is Feed.FOLD:
        values[0] = Term(None).sized(None)
        values[0].wild = WILD
        values[1] = item(Term(None), sources[0]) if plain else values[1]
        if not entry.lazy:
            frame.growing = growing_nodes(node.body, node.params[0].slot)
    for param, value in zip(node.params, values, strict=True):
        cx.assign(param, value)
    cx.ledger.work += 1
    body = cx.term(node.body)
    term.kids, term.detail = [body], bool(frame.growing)
    if callback.use is Use.READ:
        cx.ledger.read(body, entry.cost.rate)
    if callback.feed is Feed.FOLD:
        cx.ledger.tangled |= body.wild >= NESTED
        body.chained = body.chains
        pin(body.size if entry.lazy else None)
    if callback.use is not Use.TEST and (entry.lazy or callback.feed is not Feed.FOLD):
        cx.ledger.keep(body, entry.lazy)
    frame.later -= entry.lazy
    frame.growing = outer
    trips = cx.close(before)
    if callback.use is Use.TEST:
        return Term(None)
    term.shape = body.shape
    result = cx.ledger.collect(Term(None), body, trips)
    if callback.feed is Feed.FOLD:
        result.size, result.wild = None, max(result.wild, WILD)
    return result


def _any_part(sources: Sequence[Term]) -> Term:
    whole = Term(None).sized(total([source.size for source in sources]))
    for source in sources:
        whole.taint |= held(source.taint) if len(sources) > 1 else source.taint
        whole.wild = max(whole.wild, source.wild)
    return item(Term(None), whole, ANY)


def _describe_result(
    cx: Context, term: Term, found: Sequence[Fit], growth: float, results: list[Term]
) -> None:
    entry, params = found[0]
    lazy = any(entry.lazy for entry, _ in found)
    extra: list[Size] = [{term.site: 1, FIXED: UNCHARGED}] if term.site else []
    if term.shape.type in SMALL_TYPES or (not growth and not lazy):
        cx.ledger.make(term, total(extra if term.shape.type not in SMALL_TYPES else ()))
        return
    parts: list[Term] = []
    spines: list[Size] = []
    is_new = lazy or entry.fresh or term.shape.type in (tuple, list, str, bytes)
    for at, (arg, param) in enumerate(zip(term.kids, params, strict=True)):
        if type(arg.node) is t.Lambda:
            continue
        if param.reads is not Reads.PEEK:
            spines.append(arg.size if param.reads is Reads.DEEP else arg.spine)
            is_new &= param.reads is Reads.DEEP or type(arg.node) is not t.Star
        elif at == 0 and entry.name in _PICKERS:
            arg = item(Term(None), arg, ANY)
        elif not arg.fixed:
            is_new = False
        parts.append(arg)
        keeps = param.reads is Reads.PEEK and (at or not entry.owner or entry.name in _PICKERS)
        itself = keeps or (not lazy and not entry.fresh and len(term.kids) > 1 and not entry.owner)
        term.taint |= arg.taint | held(arg.taint) if itself else taken(arg.taint)
    for result in results:
        term.taint |= result.taint | held(result.taint)
    wild = max([part.wild for part in (*parts, *results)], default=0)
    size = total(
        [total([part.size for part in parts], growth or 1), *[r.size for r in results], *extra]
    )
    is_part = params and params[0].reads is Reads.PEEK and not is_new
    if is_part:
        term.sized(size)
    else:
        cx.ledger.make(term, size)
    if term.size is None:
        for part in parts:
            pin(part.size)
        term.wild = max(term.wild, wild if is_part or not wild else max(wild, NESTED))
    if is_new and not any(r.wild and not lazy for r in results):
        term.spine = total([total(spines, growth or 1), *extra])
        if term.spine is not None and size is None:
            cx.ledger.allocate(term.spine)
    if term.shape.type in _ATOMS:
        term.taint = 0
    elif lazy:
        # Those of groupby and tee are themselves iterators.
        nested = entry.name in ("itertools.groupby", "itertools.tee")
        term.taint = term.taint & HELD | LAZY | nested * (LAZY << HOLDS)
        term.wild = CHAINED if wild else term.wild
    elif entry.fresh:
        term.taint &= HELD
    if entry.name == "collections.defaultdict":
        # Any look-up may add to it.
        term.sized(None).wild = WILD
    if entry.group == "ipaddress" and term.shape.type not in _ATOMS:
        # A network is small until it is iterated.
        term.size = term.spine = None
