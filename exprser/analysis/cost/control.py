"""Cost rules for variables, branches, loops, statements and helpers."""

from __future__ import annotations

from collections.abc import Sequence

from ... import tree as t
from ...budget.meter import SLOT
from ..ir import Invocation, Read, Term, helper_arguments
from .accounts import Accounts, rule
from .sizes import (
    FIXED,
    NESTED,
    REPEATED,
    WHOLE,
    Estimate,
    bounded,
    item,
    over,
    pin,
    repeated,
    total,
)

_HASH_ENTRY = 40
"""The bytes that a set or dict spends on an entry, beyond its slot."""


@rule(t.Var)
def _variable(cx: Accounts, term: Read, found: Estimate) -> Estimate:
    found.level = len(cx.loops)
    if term.variable.counter:
        return found
    if not term.reaching:
        cx.carried.add(term.variable)
        return found.unbounded()
    options = [cx.estimates[definition] for definition in term.reaching]
    found = found.one_of(options) if options[1:] else found.like(options[0])
    found.level = min(option.level for option in options)
    if found.level < len(cx.loops):
        _reuse(cx, term, found)
    return found


def _reuse(cx: Accounts, term: Term, value: Estimate) -> None:
    """Restates the bounds of a value from outside a loop, which every trip sees again."""
    times = cx.times(value.level)
    value.made, value.count = 0, repeated(value.count, times)
    if not value.fixed:
        if value.size is None and term not in cx.types.constants:
            value.growth = max(value.growth, REPEATED)
        pin(value.size)
        value.size, value.spine = repeated(value.size, times), repeated(value.spine, times)


def assign(cx: Accounts, target: Term, value: Estimate) -> None:
    kind, shapes = type(target.node), cx.types.shapes
    assigned = cx.estimates[target] = Estimate(target, shapes[target]).like(value)
    if kind is t.Var:
        assigned.level = len(cx.loops)
        cx.shares |= value.growth >= NESTED
    elif kind is t.Index:
        key = cx.each(target.kids)[1]
        cx.read(key, 1 / 4)
        pin(key.size)
        cx.kept += key.made
        cx.store(value)
    elif kind is t.Star:
        assign(cx, target.kids[0], value)
    else:
        if t.Star in map(type, target.node.targets):
            cx.read(assigned, 1 / 4, deep=False, walks=True)
        for kid in target.kids:
            part = assigned if type(kid.node) is t.Star else item(assigned, shapes[kid])
            part.made = value.made
            assign(cx, kid, part)


@rule(t.Let)
def _let(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    value = cx.visit(term.kids[0])
    for target in term.kids[1:]:
        assign(cx, target, value)
    return found.like(value)


@rule(t.If, t.When)
def _if(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    cx.visit(term.kids[0])
    if term in cx.streamed:
        cx.streamed.update(term.kids[1:])
    return found.one_of(cx.alternatives(term.kids[1:]))


@rule(t.Logic)
def _logic(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    return found.one_of(cx.each(term.kids))


@rule(t.Attempt, t.Try)
def _attempt(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    cx.work += 8
    return found.one_of(cx.each(term.kids))


@rule(t.Handler)
def _handler(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    for message in term.kids[:-1]:
        assign(cx, message, Estimate().sized(None))
    return cx.visit(term.kids[-1])


@rule(t.Block, t.Return, t.Jump, t.IsInstance, t.IsType)
def _simple(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    cx.each(term.kids)
    return found


@rule(t.Raise)
def _raise(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    for argument in cx.each(term.kids):
        cx.read(argument, 1)
    return found


def open_loop(cx: Accounts, sources: Sequence[Estimate]) -> None:
    if cx.times(0) is None:
        inner = any(source.spine is None and _is_whole(cx, source.term) for source in sources)
        cx.charges.superlinear |= inner
    cx.open_loop(sources)


def _is_whole(cx: Accounts, source: Term | None) -> bool:
    """Whether an inner loop's source is the same on each trip, rather than looked up by it."""
    if isinstance(source, Read):
        return cx.estimates[source].level < len(cx.loops)
    if source is None or type(source.node) is not t.Call:
        return False
    return any(_is_whole(cx, kid) for kid in source.kids)


def each_item(cx: Accounts, source: Estimate) -> Estimate:
    """An item of a loop's source. An item that is made for its trip is new memory."""
    value = item(source)
    value.made = source.made if source.term in cx.aliases.lazy else 0
    return value


def _enter_loop(cx: Accounts, loop: Term) -> None:
    source_term, target = loop.kids[:2]
    cx.streamed.add(source_term)
    source = cx.visit(source_term)
    open_loop(cx, [source])
    assign(cx, target, each_item(cx, source))


@rule(t.Fold)
def _fold(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    _enter_loop(cx, term)
    cx.visit(term.kids[2])
    cx.close_loop(term)
    cx.visit(term.kids[3])
    return found


@rule(t.Comprehension)
def _comprehension(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    *loops, element_term = term.kids
    for loop in loops:
        _enter_loop(cx, loop)
        cx.each(loop.kids[2:])
    element = cx.visit(element_term)
    if term.node.kind == "set":
        cx.read(element, 1 / 2)
    if term.node.kind in ("set", "dict"):
        cx.kept += _HASH_ENTRY
    streamed = term.node.kind == "generator" and term in cx.streamed
    if not streamed:
        cx.keep(element)
    found.size = total([element.size], more=1)
    found.made = element.made if streamed else element.made + SLOT
    for loop in reversed(loops):
        trips = cx.close_loop(loop)
        found.collect(trips).spine = bounded(over(trips, found.spine))
        found.made *= 1 if streamed else trips.get(FIXED, 0)
    found.growth = NESTED if element.growth else found.growth
    return found


@rule(t.Apply)
def _apply(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    *given, callee = term.kids
    values, arguments = cx.each(given), helper_arguments(term)
    if arguments:
        for param, argument in zip(callee.kids[:-1], arguments, strict=True):
            assign(cx, param, cx.estimates[argument])
    else:
        any_argument = item(cx.contain(Estimate(), values, None))
        for param in callee.kids[:-1]:
            assign(cx, param, any_argument)
    if term in cx.streamed:
        cx.streamed.add(callee)
    cx.work += 1
    return found.like(cx.visit(callee))


@rule(t.Function)
def _invocation(cx: Accounts, term: Invocation, found: Estimate) -> Estimate:
    streamed, generator = term in cx.streamed, term.variables.generator
    if not generator and streamed:
        cx.streamed.update(term.results)
    elif generator and not streamed:
        cx.collected.update(term.results)
    cx.visit(term.kids[-1])
    results = [cx.estimates[result] for result in term.results] or [Estimate()]
    found = found.one_of(results) if results[1:] or term.falls_off else found.like(results[0])
    if generator:
        found.size = found.spine = found.count = found.part = None
        found.growth = max(found.growth, REPEATED)
    return found


@rule(t.Yield)
def _yield(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    value = term.kids[0]
    if value in cx.collected:
        cx.keep(cx.visit(value))
    else:
        cx.streamed.update(value.kids if type(value.node) is t.Star else ())
        cx.visit(value)
    return found


@rule(t.Host, t.Param, t.Pseudonym)
def _host(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    for argument in cx.each(term.kids):
        if argument.growth >= NESTED:
            cx.read(argument, 1)
    cx.work += 4
    # The operator vouches for a host function's result as for the input.
    return found.sized(WHOLE)
