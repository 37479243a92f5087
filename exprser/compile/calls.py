"""Code for calls of library entries and their callbacks.

A method is looked up only after its receiver's class is known to have that very entry.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from .. import tree as t
from ..analysis.terms import Route, Term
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
        likely = guards.is_a(e, receiver_term, receiver, first.entry.owner)
    if plain[0]:
        if len(routes) > 1 or first.entry.accepts:
            seen = s.compare(guards.type_of(receiver), "in", e.bind(methods.plain))
            likely = s.any_of(likely, seen)
        values = e.operands(term.kids[1:], [s.IfExp(likely, receiver, admitted)])
        return _follow(e, term, first, values, dotted=True)
    other = e.hold(s.IfExp(likely, s.NONE, admitted))
    values = e.atoms(term.kids[1:])
    result = e.names.temp()
    slow = s.Call(s.Attribute(other, name, s.LOAD), *split(term.node, values))
    block, value = e.apart(lambda: _follow(e, term, first, [receiver, *values], dotted=True))
    e.block += s.branch(likely, [*block, s.assign(result, value)], [s.assign(result, slow)])
    return s.load(result)


def _follow(e: Emitter, term: Term, route: Route, values: list[ast.expr], dotted: bool) -> ast.expr:
    entry, site, run = route.entry, term.site, route.run
    if route.predict and site:
        values = [e.atom(value) for value in values]
        for at in route.gathered:
            if term.kids[at].shape.type is None and not isinstance(values[at], ast.Starred):
                values[at] = e.hold(s.call(e.bind(checks.gather), values[at]))
        args, keywords = split(term.node, values)
        if route.gathered and any(isinstance(value, ast.Starred) for value in values):
            each = s.call(e.bind(map), e.bind(checks.gather), s.Tuple(args[dotted:], s.LOAD))
            args[dotted:] = [e.atom(s.Starred(each, s.LOAD))]
            values = args + [keyword.value for keyword in keywords]
        safe = s.FALSE
        if entry.cost.safe and len(values) == 1 and not isinstance(values[0], ast.Starred):
            likeliest = guards.is_a(e, term.kids[0], values[0], entry.cost.safe[0])
            classes = frozenset(entry.cost.safe)
            safe = s.any_of(likeliest, guards.is_among(e, term.kids[0], values[0], classes))
        e.block += s.unless(safe, *guards.predicted(e, route.predict, site, safe, args, keywords))
    if route.window:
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
    return e.charge("read", result, e.bind(site)) if entry.cost.endless else result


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
