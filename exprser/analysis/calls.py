"""Rules for calls of library entries, whose costs and shapes come from their records."""

from __future__ import annotations

from collections.abc import Sequence

from .. import tree as t
from ..budget.meter import Site
from ..library.entry import Callback, Entry, Feed, Known, Reads, Use
from ..library.shapes import ANY, join
from ..validate.calls import arguments, form_of
from .accumulators import SPELLED, growing_nodes, split
from .context import Context, rule
from .data import deep_read
from .ledger import SMALL_TYPES, UNCHARGED, collect, contents, either, item, pin
from .operators import binary, read_smaller
from .reach import Reach, reach_of
from .terms import (
    CHAINED,
    FIXED,
    HELD,
    HOLDS,
    LAZY,
    NESTED,
    ONE,
    TAME,
    UNKNOWN,
    WILD,
    Route,
    Size,
    Term,
    bounded,
    held,
    is_free,
    taken,
    total,
)

_PEEK, _DEEP = Reads.PEEK, Reads.DEEP
_ATOMS = frozenset({str, bytes, int, *SMALL_TYPES})
_PICKERS = ("dict.get", "next")


@rule(t.Call)
@rule(t.Method)
def _call(cx: Context, node: t.Call | t.Method) -> Term:
    if type(node) is t.Call and node.name in SPELLED and _is_pair(node):
        return binary(cx, t.Binary(SPELLED[node.name], *node.args), id(node))  # type: ignore[arg-type]
    if id(node) in cx.frame.growing:
        return _union(cx, node)
    args = []
    for arg in arguments(node):
        args.append(Term(arg) if type(arg) is t.Lambda else cx.term(arg))
    term = Term(node, args)
    receiver = args[0].shape.type if type(node) is t.Method else None
    reach = reach_of(form_of(node), receiver, cx.groups)
    if reach is None:
        # The receiver has no such method, which the compiled guard will say.
        term.detail = []
        return term
    # The likeliest entry decides. Any other pays for what it predicts at a flat, high rate.
    entry = reach.entry
    if entry.name == "range":
        return _range(cx, term, entry)
    if entry.name in ("min", "max") and _is_pair(node):
        read_smaller(cx, *args)
        term.detail = reach.routes(None)[0]
        return either(term, args)
    starred = t.Star in map(type, node.args)
    window = _read_arguments(cx, args, reach, starred)
    results = []
    for at in reach.called:
        if type(args[at].node) is t.Lambda:
            results.append(_callback(cx, term, at, reach))
        elif args[at].value is UNKNOWN:
            args[at].uncallable = True
    shapes = [] if starred else [arg.shape for arg in args[: len(args) - len(node.keywords)]]
    term.shape = entry.returns(shapes)
    for other, _ in reach.found[1:]:
        term.shape = join(term.shape, other.returns(shapes))
    known = None
    if reach.predicts and not starred:
        known = [Known(arg.shape, arg.value is not UNKNOWN, arg.value) for arg in args]
    routes, growth = reach.routes(known)
    term.detail = routes = [route._replace(window=window) for route in routes] if window else routes
    if entry.group in ("decimal", "statistics"):
        cx.decimal = True
    if entry.cost.polynomial and (known is None or _is_polynomial(routes[0], known)):
        cx.polynomial = True
    if routes[0].predict or entry.cost.endless:
        term.site = cx.ledger.site(deep=entry.cost.endless)
        term.site.peak, term.site.toll = 1, entry.cost.steps
    if reach.mutates:
        for stored, param in zip(args[1:], reach.params[1:], strict=True):
            cx.store(stored if param.reads is _PEEK else contents(stored), args[0])
    _describe_result(cx, term, reach, growth, results)
    if entry.name == "len" and not starred:
        term.count = args[0].spine
    elif entry.name == "zip" and not starred:
        _zip(args[: len(node.args)])
    return term


def _zip(args: Sequence[Term]) -> None:
    # The result is no longer the input's alone, so what is repeated cannot compound.
    if any(is_free(arg.spine) for arg in args):
        for arg in args:
            arg.zipped = arg.endless


def _union(cx: Context, node: t.Call | t.Method) -> Term:
    """`acc.union(more)` in a fold, which for a set is `{*acc, *more}`."""
    old, (added,) = split(node)
    display = t.Display("set", (t.Star(old), t.Star(added)))
    cx.frame.growing.add(id(display))
    term = cx.term(t.If(t.IsType(old, ("set",)), display, node._replace()))
    cx.frame.growing.remove(id(display))
    return term


def _is_pair(call: t.Call | t.Method) -> bool:
    return len(call.args) == 2 and not call.keywords and t.Star not in map(type, call.args)


def _range(cx: Context, term: Term, entry: Entry) -> Term:
    """A range is free to make. Whoever walks it pays, unless it just counts along the input."""
    for arg in term.kids:
        deep_read(cx, arg, 1 / 4)
    term.detail = [Route(entry, entry.run, None, ())]
    term.shape = entry.returns(())
    term.spine = total([arg.count for arg in term.kids[:2]])
    term.size = bounded(term.spine)
    return term


def _read_arguments(
    cx: Context, args: Sequence[Term], reach: Reach, starred: bool
) -> tuple[int, Site] | None:
    """Books what the call reads, and gives its `Route.window`."""
    cx.ledger.work += reach.steps
    window = None
    for at, reads in enumerate(reach.reads):
        if reads is _PEEK:
            continue
        arg = args[at]
        searched = at == reach.searched and arg.size is None and not arg.charge and not starred
        if reads is _DEEP or type(arg.node) is t.Star:
            deep_read(cx, arg, reach.rate, reach.walks)
        else:
            cx.ledger.read(arg, reach.rate, deep=False, walks=True)
        if searched and arg.charge:
            window, arg.charge = (at, arg.charge), None
    return window


def _is_polynomial(route: Route, known: Sequence[Known]) -> bool:
    if route.entry.group != "re" or not known[0].constant:
        return True
    from ..library.patterns import check

    pattern = known[0].value
    # Matching at place after place is a search.
    method = "search" if route.window else route.entry.name.rpartition(".")[2]
    return check(pattern.pattern, pattern.flags, method) == "polynomial"


def _callback(cx: Context, call: Term, at: int, reach: Reach) -> Term:
    """Follows the Lambda at `at` as a loop's body, and gives all its results together."""
    term, frame = call.kids[at], cx.frame
    node: t.Lambda = term.node
    entry, params = reach.entry, reach.params
    callback: Callback = params[at].callback  # type: ignore[assignment]
    sources = [arg for arg, p in zip(call.kids, params, strict=True) if p.name in callback.over]
    plain = t.Star not in [type(source.node) for source in sources]
    facts, outer = frame.facts, frame.growing
    before = cx.open(sources, ())
    frame.facts = dict(facts)
    if frame.variables.assigned:
        # The function is made before the arguments after it assign anything.
        cx.forget(frame.variables.assigned_in(arguments(call.node)[at + 1 :]))
    frame.later += entry.lazy
    frame.growing = set()
    if callback.feed is Feed.ITEMS and plain and len(sources) == len(node.params):
        values = [item(Term(None), source) for source in sources]
    elif callback.feed is Feed.FOLD:
        each = item(Term(None), sources[0]) if plain else _any_part(sources)
        values = [Term(None).sized(None), each]
        values[0].wild = WILD
        if not entry.lazy:
            frame.growing = growing_nodes(node.body, node.params[0].slot)
    else:
        values = [_any_part(sources)] * len(node.params)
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
    result = Term(None)
    result.size, result.made, result.taint, result.wild = (
        body.size,
        body.made,
        body.taint,
        body.wild,
    )
    collect(result, trips)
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
    cx: Context, term: Term, reach: Reach, growth: float, results: list[Term]
) -> None:
    entry, params, lazy = reach.entry, reach.params, reach.lazy
    extra: list[Size] = [{term.site: 1, FIXED: UNCHARGED}] if term.site else []
    if term.shape.type in SMALL_TYPES or (not growth and not lazy):
        cx.ledger.make(term, extra[0] if extra and term.shape.type not in SMALL_TYPES else ONE)
        return
    sizes: list[Size] = []
    spines: list[Size] = []
    wild = TAME
    is_new = lazy or entry.fresh or term.shape.type in (tuple, list, str, bytes)
    for at, arg in enumerate(term.kids):
        if type(arg.node) is t.Lambda:
            continue
        reads = params[at].reads
        if reads is not _PEEK:
            spines.append(arg.size if reads is _DEEP else arg.spine)
            is_new &= reads is _DEEP or type(arg.node) is not t.Star
        elif at == 0 and entry.name in _PICKERS:
            arg = item(Term(None), arg, ANY)
        elif not arg.fixed:
            is_new = False
        sizes.append(arg.size)
        if arg.wild > wild:
            wild = arg.wild
        if arg.taint:
            keeps = reads is _PEEK and (at or not entry.owner or entry.name in _PICKERS)
            picks = not lazy and not entry.fresh and len(term.kids) > 1 and not entry.owner
            term.taint |= arg.taint | held(arg.taint) if keeps or picks else taken(arg.taint)
    size = total(sizes, growth or 1)
    for result in results:
        term.taint |= result.taint | held(result.taint)
        size, wild = total([size, result.size]), max(wild, result.wild)
    if extra:
        size = total([size, *extra])
    is_part = params and params[0].reads is _PEEK and not is_new
    if is_part:
        term.sized(size)
    else:
        cx.ledger.make(term, size)
    if term.size is None:
        for part in sizes:
            pin(part)
        term.wild = max(term.wild, wild if is_part or not wild else max(wild, NESTED))
    if is_new and (lazy or not results or not any(result.wild for result in results)):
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
