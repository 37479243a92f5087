"""Code for calls of library entries and their callbacks.

A method is looked up only after its receiver's class is known to have that very entry.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from .. import tree as t
from ..analysis.ledger import FREE_PASSES
from ..analysis.terms import Route, Term, is_free
from ..library.entry import MAX_REPEATS
from . import checks, guards
from . import syntax as s
from .emitter import Activation, Emitter, rule


def split(
    node: t.Call | t.Method | t.Apply | t.Host | t.Build, values: Sequence[ast.expr]
) -> tuple[list[ast.expr], list[ast.keyword]]:
    """The values of a call's arguments, as positional ones and keywords."""
    if not node.keywords:
        return [*values], []
    count = len(values) - len(node.keywords)
    named = zip(node.keywords, values[count:], strict=True)
    return [*values[:count]], [s.keyword(keyword.name or None, value) for keyword, value in named]


@rule(t.Call)
def _call(e: Emitter, term: Term) -> ast.expr:
    return _follow(e, term, term.detail[0], e.operands(term.kids), dotted=False)


@rule(t.Method)
def _method(e: Emitter, term: Term) -> ast.expr:
    routes: list[Route] = term.detail
    receiver_term, name = term.kids[0], term.node.name
    if routes and receiver_term.shape.type is not None:
        return _follow(e, term, routes[0], e.operands(term.kids), dotted=True)
    receiver = e.atom(e.emit(receiver_term))
    # The likeliest entry is compiled in. For any other class, `admit` gives what stands for it.
    methods = checks.Methods(name, routes, term.site)
    plain = [route.is_plain for route in routes]
    meter = [] if all(plain) else [e.meter()]
    admitted = s.call(e.bind(methods.admit), receiver, *meter)
    if not routes:
        return admitted
    first, likely = routes[0], s.FALSE
    if first.entry.owner and not first.entry.accepts:
        if plain[0] and first.entry.fresh and len(routes) > 1:
            # Making a container takes so long that the test of a set will do for this class too.
            methods.plain.add(first.entry.owner)
        else:
            likely = guards.is_a(e, receiver_term, receiver, first.entry.owner)
    if plain[0]:
        if len(routes) > 1 or first.entry.accepts:
            seen = s.compare(guards.type_of(receiver), "in", e.bind(methods.plain))
            likely = s.any_of(likely, seen)
        values = e.operands(term.kids[1:], [s.IfExp(likely, receiver, admitted)])
        return _follow(e, term, first, values, dotted=True)
    # The receiver is refused before an argument is evaluated, if that could show.
    block, values = e.apart(lambda: e.atoms(term.kids[1:]))
    other = e.hold(s.IfExp(likely, s.NONE, admitted)) if block else admitted
    e.block += block
    result = e.names.temp()
    slow = s.Call(s.Attribute(other, name, s.LOAD), *split(term.node, values))
    block, value = e.apart(lambda: _follow(e, term, first, [receiver, *values], dotted=True))
    e.block += s.branch(likely, [*block, s.assign(result, value)], [s.assign(result, slow)])
    return s.load(result)


def _predict(e: Emitter, term: Term, route: Route, values: list[ast.expr], dotted: bool) -> None:
    """Charges for the route's prediction. It makes atoms of `values`, and lists of iterators."""
    assert route.predict and term.site
    values[:] = map(e.atom, values)
    starred = any(isinstance(value, ast.Starred) for value in values)
    needless = s.FALSE if starred else _is_harmless(e, term, route, values)
    gathering: list[ast.stmt] = []
    for at in route.gathered:
        if term.kids[at].shape.type is None and not isinstance(values[at], ast.Starred):
            held = values[at] = e.hold(values[at])
            gathering.append(s.assign(held.id, s.call(e.bind(checks.gather), held)))
    args, keywords = split(term.node, values)
    if route.gathered and starred:
        each = s.call(e.bind(map), e.bind(checks.gather), s.Tuple(args[dotted:], s.LOAD))
        args[dotted:] = [e.atom(s.Starred(each, s.LOAD))]
        values[:] = args + [keyword.value for keyword in keywords]
    charging = guards.predicted(e, route.predict, term.site, needless, args, keywords)
    e.block += s.unless(needless, *gathering, *charging)


def _is_harmless(e: Emitter, term: Term, route: Route, values: list[ast.expr]) -> ast.expr:
    """A quick test that the call needs no prediction."""
    cost = route.entry.cost
    if cost.safe and len(values) == 1:
        return guards.is_among(e, term.kids[0], values[0], frozenset(cost.safe))
    if not cost.quick or term.node.keywords:
        return s.FALSE
    name, cls, limit = cost.quick
    at = [param.name for param in route.entry.params].index(name)
    size = values[at] if cls is int else s.call(s.LEN, values[at])
    small = s.compare(size, "<=", s.Constant(limit))
    return s.all_of(guards.is_a(e, term.kids[at], values[at], cls), small)


def _follow(e: Emitter, term: Term, route: Route, values: list[ast.expr], dotted: bool) -> ast.expr:
    entry, run = route.entry, route.run
    if route.predict and term.site:
        _predict(e, term, route, values, dotted)
    if route.window or entry.cost.endless:
        values = [e.atom(value) for value in values]
    args, keywords = split(term.node, values)
    if dotted and run is entry.original:
        result: ast.expr = s.Call(s.Attribute(args[0], term.node.name, s.LOAD), args[1:], keywords)
    else:
        result = s.Call(e.bind(run), args, keywords)
    if route.window:
        at = route.window[0]
        short = guards.is_short_text(e, term.kids[at], values[at])
        charged = s.Call(e.bind(checks.search), [e.bind(route), e.meter(), *args], keywords)
        return s.IfExp(short, result, charged)
    return _endless(e, term, e.hold(result), args, keywords) if entry.cost.endless else result


def _endless(
    e: Emitter, term: Term, items: ast.expr, args: list[ast.expr], keywords: list[ast.keyword]
) -> ast.expr:
    """An iterator that charges for its items, and for a loop over it, unless they are few."""
    cost, site = term.detail[0].entry.cost, term.site
    assert site
    weight = s.Call(e.bind(cost.heaviest), args, keywords) if cost.heaviest else s.Constant(0)
    charged = e.charge("endless", items, weight, e.bind(site), e.bind(term.trips))
    # Only so many passes over the input are free, and one over its repeats counts as many.
    if site.rate * MAX_REPEATS > FREE_PASSES:
        return charged
    if term.zipped and cost.heaviest and not cost.few:
        return s.IfExp(weight, items, charged)
    # Its result is then no longer the input's alone, so the repeats cannot compound.
    if not cost.few or not all(
        is_free(kid.size) and type(kid.node) is not t.Lambda for kid in term.kids
    ):
        return charged
    steps = 1 + site.rate + site.peak + (guards.trip_steps(term.trips) if term.trips else 0)
    return s.IfExp(e.affords(s.Call(e.bind(cost.few), args, keywords), steps), items, charged)


@rule(t.Lambda)
def _lambda(e: Emitter, term: Term) -> ast.expr:
    if direct := _forwarded(term):
        return e.bind(direct)
    outer = e.active
    params = [e.names.temp() for _ in term.node.params]
    mine = e.hold(e.bind(term)).id if term.detail else None

    def body() -> None:
        e.active = Activation(outer.frame, outer.variables, e.definition)
        for param, name in zip(term.node.params, params, strict=True):
            outer.variables[param.slot] = s.load(name)
        if mine:
            e.active.mine = mine
            e.definition.nonlocals.add(mine)
        result = e.emit(term.kids[0])
        e.block.append(s.Return(result))
        e.active = outer

    function: ast.expr = e.looping(lambda: e.define(params, body))
    return function


def _forwarded(term: Term) -> object:
    """The entry that a Lambda just passes its arguments to, if that needs no guard."""
    body = term.kids[0]
    if type(body.node) not in (t.Call, t.Method) or body.node.keywords or len(body.detail) != 1:
        return None
    if not body.kids and not term.node.params:
        # A defaultdict shows its factory, so that must be the class itself.
        return body.detail[0].entry.original
    if any(x.charge or x.trips or x.uncallable or x.chained for x in (body, *body.kids)):
        return None
    slots = [kid.node.slot if type(kid.node) is t.Var else None for kid in body.kids]
    if slots != [param.slot for param in term.node.params] or body.site or body.detail[0].window:
        return None
    if type(body.node) is t.Method and body.kids[0].shape.type is None:
        return None
    return body.detail[0].run
