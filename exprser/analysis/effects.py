"""Rules for loops, and for the effects that a helper's body is lowered to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import tree as t
from ..library.entry import BULK
from ..library.shapes import NONE, STR, Shape
from .context import Context, Facts, rule
from .data import dict_shape
from .ledger import collect, over
from .operators import accumulate, combine
from .terms import CHAINED, LAZY, NESTED, Term, bounded, held, total
from .variables import as_update

_COLLECTIONS = {"list": list, "set": set, "generator": None}


@rule(t.Comprehension)
def _comprehension(cx: Context, node: t.Comprehension) -> Term:
    frame, lazy = cx.frame, node.kind == "generator"
    loops, opened = [], []
    for at, loop in enumerate(node.loops):
        source = cx.term(loop.source)
        opened.append(cx.open([source], [*node.loops[at:], node.element]))
        frame.later += lazy and at == 0
        target = cx.take(loop.target, source)
        loops.append(Term(loop, [source, target, *cx.terms(loop.tests)]))
    element = cx.term(node.element)
    if node.kind == "set":
        cx.ledger.read(element, 1 / 2)
    cx.ledger.keep(element, lazy)
    frame.later -= lazy
    term = Term(node, [*loops, element])
    term.size, term.made, term.wild = total([element.size], more=1), element.made + 8, element.wild
    for before in reversed(opened):
        trips = cx.close(before)
        collect(term, trips)
        term.spine = bounded(over(trips, term.spine))
    term.taint = held(element.taint) | LAZY * lazy
    if element.wild:
        term.wild = max(element.wild, NESTED)
    if lazy and any(loop.kids[0].wild or element.wild for loop in loops):
        term.wild = CHAINED
    if node.kind == "dict":
        return term.small(dict_shape(element.shape))
    return term.small(Shape(_COLLECTIONS[node.kind], element.shape))


def _effects(cx: Context, nodes: Sequence[t.Effect]) -> Term:
    """A run of effects. Its `bound` says whether control can reach its end."""
    if texts := cx.frame.variables.texts:
        nodes = [_appending(node, texts) for node in nodes]
    term = Term(None, cx.terms(nodes))
    term.bound = not any(map(_leaves, term.kids))
    return term


def _appending(node: t.Effect, texts: frozenset[int]) -> Any:
    update = as_update(node)
    return update if update is not node and update.target.slot in texts else node


def _leaves(term: Term) -> bool:
    if type(term.node) in (t.When, t.Try):
        return not term.bound
    return type(term.node) in (t.Return, t.Raise, t.Jump)


def _rejoin(cx: Context, term: Term, ends: list[tuple[Term, Facts]], since: int) -> Term:
    """Continues from those branches whose ends can be reached."""
    reached = [facts for branch, facts in ends if branch.bound]
    term.bound = bool(reached)
    cx.frame.facts = reached[0] if reached else ends[0][1]
    for facts in reached[1:]:
        cx.merge(facts, since)
    return term


@rule(t.Block)
def _block(cx: Context, node: t.Block) -> Term:
    term = _effects(cx, node.effects)
    term.node = node
    if term.bound and not cx.frame.variables.generator:
        cx.frame.results.append(Term(None).small(NONE))
    return term


@rule(t.When)
def _when(cx: Context, node: t.When) -> Term:
    test = cx.term(node.test)
    before, since = cx.branch(), cx.now()
    ends = [(_effects(cx, node.then), cx.frame.facts)]
    cx.frame.facts = before
    ends.append((_effects(cx, node.otherwise), cx.frame.facts))
    return _rejoin(cx, Term(node, [test, ends[0][0], ends[1][0]]), ends, since)


@rule(t.Fold)
def _fold(cx: Context, node: t.Fold) -> Term:
    frame = cx.frame
    source = cx.term(node.source)
    before = cx.open([source], [node._replace(source=t.Const(None), otherwise=())])
    frame.folds.append(node)
    target = cx.take(node.target, source)
    body = _effects(cx, node.body)
    frame.folds.pop()
    cx.close(before)
    broken, since = cx.branch() if node.otherwise else frame.facts, cx.now()
    otherwise = _effects(cx, node.otherwise)
    cx.merge(broken, since)
    return Term(node, [source, target, body, otherwise])


@rule(t.Try)
def _try(cx: Context, node: t.Try) -> Term:
    frame = cx.frame
    frame.handlers += 1
    cx.nest()
    cx.ledger.work += 8
    before, since = cx.branch(), cx.now()
    body = _effects(cx, node.body)
    otherwise = _effects(cx, node.otherwise)
    otherwise.bound &= body.bound
    ends = [(otherwise, frame.facts)]
    frame.facts = before
    cx.forget(frame.variables.assigned_in(node.body))
    for handler in node.handlers:
        cx.branch()
        if handler.message:
            cx.assign(handler.message, Term(None).small(STR).sized(None))
        ends.append((_effects(cx, handler.body), frame.facts))
        frame.facts = before
    frame.handlers -= 1
    return _rejoin(cx, Term(node, [body, *[branch for branch, _ in ends]]), ends, since)


@rule(t.Update)
def _update(cx: Context, node: t.Update) -> Term:
    target, variables = node.target, cx.frame.variables
    old, added = cx.term(target), cx.term(node.value)
    term = Term(node, [old, added])
    slot = target.slot if type(target) is t.Var else -1
    owned = slot in variables.owned
    if (owned and node.op in "+|-") or slot in variables.totals or _only_appended(cx, slot):
        site = accumulate(cx, term).detail
        term.detail = None
        # An int is copied however it is added to, and a total may have become a huge one.
        may_be_wide = slot not in variables.counters and slot not in variables.texts
        if may_be_wide and cx.ledger.loops and old.shape.type in (None, int):
            term.detail, site.rate, site.peak = site, BULK / 8, 0
    else:
        combine(cx, term, node.op)
    # In place, Python would change a container that may have an alias.
    term.steady = owned or slot in variables.totals or slot in variables.texts
    if type(target) is t.Index:
        cx.ledger.keep(old.kids[1])
        cx.store(term, old.kids[0])
    elif not owned:
        cx.assign(target, term)
    return term


def _only_appended(cx: Context, slot: int) -> bool:
    """Whether a string is built in a loop that never keeps it, which Python does in place."""
    if slot not in cx.frame.variables.texts or not cx.frame.folds:
        return False
    return slot not in cx.frame.variables.kept_in(cx.frame.folds[0])


@rule(t.Raise)
def _raise(cx: Context, node: t.Raise) -> Term:
    kids = cx.terms(node.args)
    for kid in kids:
        cx.ledger.read(kid, 1)
    return Term(node, kids)


@rule(t.Return)
def _return(cx: Context, node: t.Return) -> Term:
    value, frame = cx.term(node.value), cx.frame
    frame.leaves_loop |= bool(frame.folds)
    if not frame.variables.generator:
        frame.results.append(value)
    return Term(node, [value])


@rule(t.Yield)
def _yield(cx: Context, node: t.Yield) -> Term:
    value = cx.term(node.value)
    cx.ledger.keep(value)
    cx.frame.results.append(value)
    return Term(node, [value])


@rule(t.Jump)
def _jump(cx: Context, node: t.Jump) -> Term:
    return Term(node)
