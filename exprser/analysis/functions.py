"""Rules for calls of everything but the library: helpers, host functions and record types.

A helper is followed afresh at each call, with what is known of that call's arguments.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from .. import tree as t
from ..library.shapes import NONE, Shape
from ..values.records import record_class
from .accumulators import growing_nodes
from .context import Context, Frame, rule
from .data import deep_read
from .ledger import either, item
from .terms import CHAINED, FIXED, LAZY, NESTED, WHOLE, WILD, Term, held
from .variables import Variables

_parameter = cache(t.Var)


def enter(
    cx: Context, function: t.Function, args: Sequence[Term], growing: set[int] | None = None
) -> Term:
    """The term of one call. Its `detail` is the call's frame, and its one kid the body."""
    variables = cx.variables.get(id(function))
    if variables is None:
        variables = cx.variables[id(function)] = Variables(function)
    frame = cx.frame = Frame(function, variables, len(cx.ledger.loops))
    if growing:
        frame.growing = growing
    for slot, arg in enumerate(args):
        cx.bind(_parameter(slot), arg)
    body = cx.term(function.body)
    term = Term(function, [body])
    term.detail = frame
    if type(function.body) is not t.Block:
        term.like(body).made = body.made
    elif frame.variables.generator:
        either(term, frame.results or [Term(None)])
        term.shape = Shape(None, term.shape)
        term.size = term.spine = None
        term.taint = held(term.taint) | LAZY
        term.wild = CHAINED if any(arg.wild for arg in args) else max(term.wild, WILD)
    else:
        either(term, frame.results or [Term(None).small(NONE)])
    if term.size is None:
        term.taint |= frame.taint | held(frame.taint)
    frame.taint |= term.taint
    return term


@rule(t.Apply)
def _apply(cx: Context, node: t.Apply) -> Term:
    function, caller = node.function, cx.frame
    kids = cx.terms([*node.args, *[keyword.value for keyword in node.keywords]])
    named = dict(zip([k.name for k in node.keywords], kids[len(node.args) :], strict=True))
    given = kids[: len(node.args)]
    if any(type(arg) is t.Star for arg in node.args):
        whole = cx.ledger.contain(Term(None), given, None)
        given = [item(Term(None), whole)] * function.arity
    names = function.variables[: function.arity]
    args = [named[name] if name in named else given[at] for at, name in enumerate(names)]
    growing = growing_nodes(function.body, 0) if id(node) in caller.growing else None
    called = enter(cx, function, args, growing)
    cx.frame = caller
    cx.ledger.work += 1
    cx.nest(called.detail.nesting + 1)
    term = Term(node, kids).like(called)
    term.made, term.detail = called.made, called
    return term


@rule(t.Host)
def _host(cx: Context, node: t.Host) -> Term:
    kids = cx.terms([*node.args, *[keyword.value for keyword in node.keywords]])
    term = Term(node, kids)
    for kid in kids:
        # What it does with its arguments is the operator's affair, but it may walk or keep them.
        if kid.wild >= NESTED:
            deep_read(cx, kid, 1)
        term.taint |= kid.taint | held(kid.taint)
        cx.frame.taint |= kid.taint
    cx.ledger.work += 4
    # The operator vouches for its result as for the input.
    return term.sized(WHOLE)


@rule(t.Build)
def _build(cx: Context, node: t.Build) -> Term:
    kids = cx.terms([*node.args, *[keyword.value for keyword in node.keywords]])
    cx.ledger.work += 8 + len(kids)
    term = cx.ledger.contain(Term(node, kids), kids, {FIXED: len(node.record.fields)})
    return term.small(Shape(record_class(node.record)))


@rule(t.Attempt)
def _attempt(cx: Context, node: t.Attempt) -> Term:
    default = cx.term(node.default)
    frame, facts = cx.frame, cx.frame.facts
    frame.facts = dict(facts)
    frame.handlers += 1
    cx.nest()
    cx.ledger.work += 8
    action = cx.term(node.action.body)
    frame.handlers -= 1
    frame.facts = facts
    return either(Term(node, [default, action]), [default, action])
