"""Code for calls of library entries and their callbacks.

No method is looked up on a value. `s.lower()` becomes
`(str.lower if type(s) is str else guard.admit(s))(s)`, so CPython checks the receiver too.
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

from .. import tree as t
from ..analysis.cost.accounts import FREE_PASSES
from ..analysis.ir import LibraryCall, Term
from ..budget.meter import FREE_STEPS, Meter, gather, gather_each
from ..library.entry import MAX_REPEATS, Entry, Trait
from ..validate import candidates
from ..validate.calls import Fit
from . import guards, metering, mutation
from . import syntax as s
from .emitter import Activation, Emitter, Statements, rule
from .verify import needs_run

_JOURNALLED = Trait.APPENDS | Trait.SETS_KEY | Trait.SETS_KEYS


def split(node: Any, values: Sequence[ast.expr]) -> tuple[list[ast.expr], list[ast.keyword]]:
    """The values of a call's arguments, as positional ones and keywords."""
    count = len(values) - len(node.keywords)
    named = zip(node.keywords, values[count:], strict=True)
    return [*values[:count]], [s.keyword(keyword.name or None, value) for keyword, value in named]


def _allowed(e: Emitter, term: LibraryCall) -> tuple[list[Fit], guards.MethodGuard]:
    """The entries that a call is expected to reach, and a guard for all that the policy allows."""
    guard = guards.MethodGuard(term.node.name, candidates(term.node, e.names.policy))
    e.names.entries.update((entry.name, entry) for entry in guard.entries)
    return [fit for fit in e.types.fits(term) if fit[0] in guard.entries], guard


def _function(e: Emitter, term: Term, fit: Fit, values: Sequence[Any]) -> ast.expr:
    entry, params = fit
    direct = entry.direct and (term, entry.name) in e.settled_calls
    plain = (direct or entry.checked) and not needs_run(entry, params, values)
    return e.bind(entry.original if plain else entry.run)


@rule(t.Call, t.Method)
def _call(e: Emitter, term: LibraryCall) -> ast.expr:
    fits, guard = _allowed(e, term)
    if type(term.node) is t.Call:
        values = _arguments(e, term, fits, guard, [], s.TRUE)
        return _invoke(e, term, _function(e, term, fits[0], values), guard, values)
    receiver = e.atom(e.emit(term.kids[0]))
    admitted = e.call(guard.admit, receiver)
    if not fits:  # The receiver has no such method, which the guard will say.
        e.block.append(s.Expr(admitted))
        return s.NONE
    entry, likely = fits[0][0], s.FALSE
    if e.types.of(term.kids[0]):
        likely = s.TRUE
    elif entry.owner and not entry.accepts:
        likely = e.is_a(term.kids[0], receiver, entry.owner)
    block, values = e.apart(lambda: _arguments(e, term, fits, guard, [receiver], likely))
    if block:  # A wrong receiver is refused before any argument is evaluated.
        e.block += [*s.unless(likely, s.Expr(admitted)), *block]
    return _invoke(
        e, term, s.choose(likely, _function(e, term, fits[0], values), admitted), guard, values
    )


def _arguments(
    e: Emitter,
    term: LibraryCall,
    fits: list[Fit],
    guard: guards.MethodGuard,
    values: list[ast.expr],
    likely: ast.expr,
) -> list[ast.expr]:
    """Adds the arguments to `values`, and emits the charges and checks that go before the call."""
    for kid, param in zip(term.kids, fits[0][1], strict=True):
        if param.callback and not term.starred and param.callback.arity_in(fits[0][1]) is not None:
            e.forwardable.add(kid)
    values += e.operands(term.kids[len(values) :])
    entry, subject = fits[0][0], term.kids[0] if term.kids else term
    changing = [each for each, _ in fits if each.mutates]
    watched = subject in e.aliases.constant or (e.journal and subject in e.aliases.accumulator)
    if changing and (watched or not entry.owner):
        values[:] = map(e.atom, values)
        how = changing[0].traits & _JOURNALLED
        one_argument = len(values) == 2 or (len(values) > 2 and how is Trait.SETS_KEY)
        if term.starred or term.node.keywords or not one_argument:
            how = Trait.NONE
        argument = values[1] if how else s.NONE
        mutation.before_change(e, subject, values[0], how, argument, plain=bool(entry.owner))
    site = e.charges.results.get(term)
    unsettled = [x for x, _ in fits if x.cost.predict and (term, x.name) not in e.settled_calls]
    if site and unsettled:
        values[:] = map(e.atom, values)
        needless = _is_harmless(e, term, entry, values) if entry in unsettled else s.TRUE
        block = _gather(e, term, fits, values)
        predict = guard.predict if entry.owner else entry.cost.predict
        block += metering.predicted(e, predict, site, *split(term.node, values))
        e.block += s.unless(s.all_of(likely, needless), *block)
    return values


def _is_harmless(e: Emitter, term: LibraryCall, entry: Entry, values: list[ast.expr]) -> ast.expr:
    """A quick test that the call needs no prediction."""
    cost = entry.cost
    if cost.safe and len(values) == 1 and not term.starred:
        return e.is_a(term.kids[0], values[0], *cost.safe)
    if not cost.quick or term.node.keywords or term.starred:
        return s.FALSE
    name, cls, limit = cost.quick
    at = [param.name for param in entry.params].index(name)
    size = values[at] if cls is int else e.call(len, values[at])
    return s.all_of(
        e.is_a(term.kids[at], values[at], cls), s.compare(size, "<=", s.Constant(limit))
    )


def _gather(e: Emitter, term: LibraryCall, fits: list[Fit], values: list[ast.expr]) -> Statements:
    """Statements that make lists of the iterators that a prediction must see."""
    block = []
    for at, value in enumerate(values):
        wanted = any(params[at].name in entry.cost.gather for entry, params in fits)
        if isinstance(value, ast.Starred) and any(entry.cost.gather for entry, _ in fits):
            assert isinstance(value.value, ast.Name)
            block.append(s.assign(value.value.id, e.call(gather_each, value.value)))
        elif wanted and e.types.of(term.kids[at]) is None:
            held = values[at] = e.hold(value)
            block.append(s.assign(held.id, e.call(gather, held)))
    return block


def _invoke(
    e: Emitter,
    term: LibraryCall,
    function: ast.expr,
    guard: guards.MethodGuard,
    values: list[ast.expr],
) -> ast.expr:
    endless = next((x for x in guard.entries if x.cost.endless and term in e.charges.results), None)
    if endless or term in e.charges.scans:
        values = [*map(e.atom, values)]
    args, keywords = split(term.node, values)
    guarded = [
        e.call(guards.uncallable, value) if _is_data_callback(term, at) else value
        for at, value in enumerate(values)
    ]
    if e.names.orders_sets and any(Trait.ARBITRARY in x.traits for x, _ in e.types.fits(term)):
        guarded[0] = e.call(guards.split_off_first, guarded[0])
    result: ast.expr = s.Call(function, *split(term.node, guarded))
    if endless:
        return _endless(e, term, endless, e.hold(result), args, keywords)
    if term not in e.charges.scans:
        return result
    at, site = e.charges.scans[term]
    found = e.hold(s.NONE)
    covered = s.Call(e.bind(guard.covers), [found, *args], keywords)
    short = metering.is_short(e, term.kids[at], values[at], [str], metering.free_length(e))
    charge = s.unless(short, s.Expr(e.charge(Meter.scan, covered, e.bind(site))))
    e.block.append(s.Try([s.assign(found.id, result)], [], [], charge))
    return found


def _is_data_callback(term: LibraryCall, at: int) -> bool:
    """Whether an argument that is neither a Lambda nor a literal stands where one could."""
    node = term.kids[at].node
    literal = type(node) is t.Const and s.is_literal(node.value)
    return type(node) is not t.Lambda and not literal and any(p[at].callback for _, p in term.fits)


def _endless(
    e: Emitter,
    term: Term,
    entry: Entry,
    items: ast.expr,
    args: list[ast.expr],
    keywords: list[ast.keyword],
) -> ast.expr:
    """An iterator that charges for its items, unless they are few."""
    cost, site = entry.cost, e.charges.results[term]
    weight = s.Call(e.bind(cost.heaviest), args, keywords) if cost.heaviest else s.Constant(0)
    charged = e.charge(Meter.endless, items, weight, e.bind(site))
    # Only so many passes over the input are free, and one over its repeats counts as many.
    if term not in e.charges.modest or site.rate * MAX_REPEATS > FREE_PASSES:
        return charged
    most = s.Constant(FREE_STEPS / (1 + site.rate + site.peak))
    return s.IfExp(s.compare(s.Call(e.bind(cost.few), args, keywords), "<=", most), items, charged)


@rule(t.Lambda)
def _lambda(e: Emitter, term: Term) -> ast.expr:
    if direct := _forwarded(e, term):
        return direct
    outer, params = e.active, [e.names.temp() for _ in term.node.params]
    own_total = e.hold(e.bind(term)).id if term.extends else None

    def body() -> None:
        e.active = Activation(outer.call, outer.variables, e.definition)
        for param, name in zip(term.node.params, params, strict=True):
            outer.variables[param.slot] = s.load(name)
        if own_total:
            e.active.own_total = own_total
            e.definition.nonlocals.add(own_total)
        e.loops += 1
        metering.count_trip(e, term)
        result = e.emit(term.kids[-1])
        e.block.append(s.Return(result))
        e.loops -= 1
        e.active = outer

    return e.define(params, body)


def _forwarded(e: Emitter, term: Term) -> ast.expr | None:
    """The entry that a Lambda just passes its arguments to, if the call needs no code around it."""
    body, charges = term.kids[-1], e.charges
    if not isinstance(body, LibraryCall) or body.node.keywords or term not in e.forwardable:
        return None
    slots = [kid.node.slot if type(kid.node) is t.Var else None for kid in body.kids]
    fits = _allowed(e, body)[0]
    if slots != [param.slot for param in term.node.params] or len(fits) != 1:
        return None
    entry, params = fits[0]
    if not slots:  # A defaultdict shows its factory, so that must be the class itself.
        return e.bind(entry.original if entry.direct else entry.run)
    if term in charges.loops or body in charges.results or body in charges.scans:
        return None
    if any(x in charges.reads or x in e.aliases.chains for x in (body, *body.kids)):
        return None
    if any(kid in terms for terms in (e.iterated, e.flattened, e.printed) for kid in body.kids):
        return None
    unchecked = type(body.node) is t.Method and e.types.of(body.kids[0]) is None
    if unchecked or entry.mutates or any(param.callback for param in params):
        return None
    return _function(e, body, fits[0], [None] * len(slots))
