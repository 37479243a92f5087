"""The first pass: a tree becomes terms, and each read of a variable finds its definitions.

This is the only pass that follows the order of evaluation. Where that order is unknown (round a
loop, in a handler, or in a generator that runs later) any definition may reach a read. A helper is
followed afresh at each call, and operators on small literal ints are worked out here.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from .. import tree as t
from ..library.entry import Feed, Trait
from ..validate.calls import arguments, fits
from .accumulators import as_operator, growing_nodes, split_extension
from .ir import Invocation, LibraryCall, Read, Term, Variable, is_lazy, rules_of
from .variables import Variables, as_update, assigned_in, kept_in

_MAX_REACHING = 8
"""The most definitions, or ways out of `and` and `or`, that are followed one by one."""

_TRY_BLOCKS = 3
_FOLDED: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "**": operator.pow,
    "<<": operator.lshift,
}


class _Binding(NamedTuple):
    reaching: tuple[Term, ...]
    bound: bool


_UNBOUND = _Binding((), False)
_State = dict[int, _Binding]


def follow(function: t.Function, *, fold: bool = False) -> Invocation:
    """The terms of one call. With `fold`, the first argument may be extended in place."""
    return _Flow(function, {}, fold).invocation()


class _Flow:
    """Follows one invocation. The method `_name` makes the term for the kind `Name`."""

    def __init__(self, function: t.Function, surveys: dict[int, Variables], fold: bool) -> None:
        if id(function) not in surveys:
            surveys[id(function)] = Variables(function)
        self.surveys, self.survey = surveys, surveys[id(function)]
        self.call = Invocation(function, self.survey)
        self.variables: dict[int, Variable] = {}
        self.state: _State = {}
        self.written: list[int] = []
        """The variables assigned so far, in order. A merge looks only at the newest of them."""
        self.growing = growing_nodes(function.body, 0) if fold else set()
        self.deferred = 0
        """How many generator expressions and lazy callbacks are open."""
        self.blocks = 0
        self.kept: set[int] | None = None
        """The variables whose values the outermost open `for` may keep; None outside a loop."""
        self.reachable = True

    def invocation(self) -> Invocation:
        call, function = self.call, self.call.node
        params = [self.target(t.Var(slot)) for slot in range(function.arity)]
        body = self.term(function.body)
        call.kids = [*params, body]
        if type(function.body) is t.Block:
            call.falls_off = self.reachable and not self.survey.generator
        else:
            call.results.append(body)
        return call

    def term(self, node: Any) -> Term:
        rule = _RULES.get(type(node))
        term = rule(self, node) if rule else Term(node, self.terms(t.children(node)))
        term.extends |= id(node) in self.growing and type(term.node) is not t.If
        return term

    def terms(self, nodes: Iterable[Any]) -> list[Term]:
        return [self.term(node) for node in nodes]

    # Variables

    def variable(self, slot: int) -> Variable:
        if slot not in self.variables:
            self.variables[slot] = Variable(slot in self.survey.counters)
        return self.variables[slot]

    def _var(self, node: t.Var) -> Term:
        reaching, bound = self.state.get(node.slot, _UNBOUND)
        rebound = node.slot in self.survey.rebound
        if rebound and (self.deferred or node.slot in self.survey.volatile):
            reaching = ()
        self.call.unbound |= not bound
        return Read(node, self.variable(node.slot), reaching, bound and not rebound)

    def target(self, node: Any) -> Term:
        if type(node) is t.Index:
            self.call.mutates = True
            return self.term(node)
        term = Term(node, [*map(self.target, t.children(node))])
        if type(node) is t.Var:
            self.variable(node.slot).definitions.append(term)
            self.state[node.slot] = _Binding((term,), True)
            self.written.append(node.slot)
        return term

    def forget(self, slots: Iterable[int]) -> None:
        for slot in slots:
            self.state[slot] = _Binding((), self.state.get(slot, _UNBOUND).bound)
            self.written.append(slot)

    def branch(self) -> _State:
        """Starts code that may not run, and gives the state that holds if it does not."""
        before = self.state
        if self.survey.assigned:
            self.state = dict(before)
        return before

    def merge(self, other: _State, since: int) -> None:
        """Keeps what holds both here and in `other`, which were equal at `written[since]`."""
        for slot in self.survey.assigned.intersection(self.written[since:]):
            options = [state[slot] for state in (self.state, other) if slot in state]
            reaching = tuple(dict.fromkeys(term for each in options for term in each.reaching))
            known = all(each.reaching for each in options) and len(reaching) <= _MAX_REACHING
            bound = len(options) == 2 and all(each.bound for each in options)
            self.state[slot] = _Binding(reaching if known else (), bound)

    def open_loop(self, body: Iterable[Any]) -> _State:
        """Starts a loop around the nodes `body`, and gives the state that holds after it."""
        if self.survey.assigned:
            self.forget(assigned_in(body))
        self.nest(1)
        return self.branch()

    def nest(self, blocks: int) -> None:
        self.blocks += blocks
        self.call.nesting = max(self.call.nesting, self.blocks)

    # Expressions

    def _unary(self, node: t.Unary) -> Term:
        operand = self.term(node.operand)
        if node.op == "-" and (value := _literal_int(operand)) is not None:
            return Term(t.Const(-value))
        return Term(node, [operand])

    def _binary(self, node: t.Binary) -> Term:
        kids = self.terms(node[1:])
        a, b = map(_literal_int, kids)
        if a is None or b is None or node.op not in _FOLDED:
            return Term(node, kids)
        small = node.op in ("+", "-", "*") or 0 <= b * max(a.bit_length(), 1) <= 512
        return Term(t.Const(_FOLDED[node.op](a, b))) if small else Term(node, kids)

    def _let(self, node: t.Let) -> Term:
        return Term(node, [self.term(node.value), *map(self.target, node.targets)])

    def _if(self, node: t.If | t.When) -> Term:
        test = self.term(node.test)
        return Term(node, [test, *self.alternatives([node.then, node.otherwise])])

    _when = _if

    def alternatives(self, branches: Sequence[Any]) -> list[Term]:
        """The terms of branches of which exactly one runs."""
        before, since, terms, ends = self.state, len(self.written), [], []
        for branch in branches:
            self.state, self.reachable = before, True
            self.branch()
            terms.append(self.term(t.Block(branch) if type(branch) is tuple else branch))
            if self.reachable:
                ends.append(self.state)
        self.rejoin(ends, since)
        return terms

    def rejoin(self, ends: list[_State], since: int) -> None:
        self.reachable = bool(ends)
        self.state = ends[0] if ends else self.state
        for state in ends[1:]:
            self.merge(state, since)

    def _logic(self, node: t.Logic | t.Compare) -> Term:
        certain = 1 if type(node) is t.Logic else 2
        kids, since = self.terms(node.operands[:certain]), len(self.written)
        exits: list[_State] = []
        for at, operand in enumerate(node.operands[certain:], certain):
            if len(exits) == _MAX_REACHING:
                rest = node.operands[at:]
                self.forget(assigned_in(rest))
                exits.append(self.branch())
            elif len(exits) < _MAX_REACHING and self.survey.assigned and assigned_in([operand]):
                exits.append(self.branch())
            kids.append(self.term(operand))
        for state in exits:
            self.merge(state, since)
        return Term(node, kids)

    _compare = _logic

    def _comprehension(self, node: t.Comprehension) -> Term:
        lazy, loops, after = node.kind == "generator", [], []
        for at, loop in enumerate(node.loops):
            source = self.term(loop.source)
            after.append(self.open_loop([*node.loops[at:], node.element]))
            self.deferred += lazy and at == 0
            loops.append(Term(loop, [source, self.target(loop.target), *self.terms(loop.tests)]))
        element = self.term(node.element)
        self.deferred -= lazy
        self.state = after[0]
        self.nest(-len(loops))
        return Term(node, [*loops, element])

    def _call(self, node: Any) -> Term:
        if (spelled := as_operator(node)) is not node:
            return self._binary(spelled)
        if id(node) in self.growing:
            return self.union(node)
        found, given = fits(node), arguments(node)
        # A callback runs after every other argument has been evaluated.
        kids = [Term(arg) if type(arg) is t.Lambda else self.term(arg) for arg in given]
        entry, params = found[0]
        for kid, param in zip(kids, params, strict=True):
            if type(kid.node) is t.Lambda and param.callback:
                self.callback(kid, is_lazy(entry), param.callback.feed is Feed.FOLD)
        self.call.mutates |= any(each.mutates or Trait.FILLS in each.traits for each, _ in found)
        return LibraryCall(node, kids, found)

    _method = _call

    def union(self, node: Any) -> Term:
        """`acc.union(more)` in a fold, which for a set is `{*acc, *more}`."""
        old, (added,) = split_extension(node)
        display = t.Display("set", (t.Star(old), t.Star(added)))
        self.growing.add(id(display))
        term = self.term(t.If(t.IsType(old, ("set",)), display, node._replace()))
        self.growing.remove(id(display))
        return term

    def callback(self, term: Term, lazy: bool, folds: bool) -> None:
        node, outer, before = term.node, self.growing, self.state
        self.state = dict(before)
        self.growing = (
            growing_nodes(node.body, node.params[0].slot) if folds and not lazy else set()
        )
        self.deferred += lazy
        term.kids = [*map(self.target, node.params), self.term(node.body)]
        term.extends = bool(self.growing)
        self.deferred -= lazy
        self.growing, self.state = outer, before

    def _apply(self, node: t.Apply) -> Term:
        kids = self.terms(arguments(node))
        callee = _Flow(node.function, self.surveys, id(node) in self.growing).invocation()
        callee.extends = id(node) in self.growing
        self.call.mutates |= callee.mutates
        self.call.nesting = max(self.call.nesting, self.blocks + callee.nesting + 1)
        return Term(node, [*kids, callee])

    def _host(self, node: t.Host | t.Build) -> Term:
        return Term(node, self.terms(arguments(node)))

    _build = _host

    def _attempt(self, node: t.Attempt) -> Term:
        default, before = self.term(node.default), self.branch()
        self.nest(_TRY_BLOCKS)
        action = self.term(node.action.body)
        self.nest(-_TRY_BLOCKS)
        self.state = before
        return Term(node, [default, action])

    # Statements

    def _block(self, node: t.Block) -> Term:
        kids, reachable = [], True
        for effect in node.effects:
            update = as_update(effect)
            appends = update is not effect and update.target.slot in self.survey.texts
            self.reachable = True
            kids.append(self.term(update if appends else effect))
            reachable &= self.reachable and type(effect) not in (t.Return, t.Raise, t.Jump)
        self.reachable = reachable
        return Term(node, kids)

    def _update(self, node: t.Update) -> Term:
        kids = self.terms([node.target, node.value])
        slot = node.target.slot if type(node.target) is t.Var else -1
        term = Term(node, [*kids, self.target(node.target)] if slot >= 0 else kids)
        text = slot in self.survey.texts
        # CPython extends a string in place if only the variable holds it.
        term.extends = text and self.kept is not None and slot not in self.kept
        self.call.mutates |= not text and slot not in self.survey.counters
        return term

    def _fold(self, node: t.Fold) -> Term:
        source, outer = self.term(node.source), self.kept
        after = self.open_loop([node._replace(source=t.Const(None), otherwise=())])
        if outer is None:
            self.kept = kept_in(node) if self.survey.texts else set()
        kids = [source, self.target(node.target), self.term(t.Block(node.body))]
        self.state, self.kept = after, outer
        self.nest(-1)
        # A `break` skips the `else`.
        return Term(node, [*kids, self.alternatives([node.otherwise, ()])[0]])

    def _try(self, node: t.Try) -> Term:
        self.nest(_TRY_BLOCKS)
        before, since = self.branch(), len(self.written)
        body, completes = self.term(t.Block(node.body)), self.reachable
        kids = [body, self.term(t.Block(node.otherwise))]
        ends = [self.state] if completes and self.reachable else []
        self.state = before
        self.forget(assigned_in(node.body))
        kids += self.alternatives(node.handlers)
        if self.reachable:
            ends.append(self.state)
        self.rejoin(ends, since)
        self.nest(-_TRY_BLOCKS)
        return Term(node, kids)

    def _handler(self, node: t.Handler) -> Term:
        message = [self.target(node.message)] if node.message else []
        return Term(node, [*message, self.term(t.Block(node.body))])

    def _return(self, node: t.Return | t.Yield) -> Term:
        value = self.term(node.value)
        if (type(node) is t.Yield) == self.survey.generator:
            self.call.results.append(value)
        self.call.leaves_loop |= type(node) is t.Return and self.kept is not None
        return Term(node, [value])

    _yield = _return


_RULES: dict[type, Callable[[_Flow, Any], Term]] = rules_of(_Flow)


def _literal_int(term: Term) -> int | None:
    value = term.node.value if type(term.node) in (t.Const, t.Captured) else None
    return value if type(value) is int and abs(value) < 1 << 62 else None
