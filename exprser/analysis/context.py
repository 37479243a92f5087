"""The state of one analysis: the ledger, and what each variable holds at this point.

Facts about a variable follow the order of evaluation. They are dropped wherever that order is
not known: round a loop, in a handler, and in code that runs later, such as a generator's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .. import tree as t
from ..budget.meter import Constant
from ..library.shapes import INT, Shape
from .ledger import Ledger, either, item, pin
from .terms import ANY_LAZY, NESTED, WILD, Term, held
from .variables import Variables

Rule = TypeVar("Rule", bound=Callable[..., Term])
Facts = dict[int, Term]

RULES: dict[type, Callable[[Context, Any], Term]] = {}


def rule(kind: type) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES[kind] = function
        return function

    return register


class Frame:
    """One call of one function."""

    def __init__(self, function: t.Function, variables: Variables, level: int) -> None:
        self.function = function
        self.variables = variables
        self.level = level
        self.facts: Facts = {}
        self.written: list[int] = []
        """The slot of each fact that was set, so that a join need look at no others."""
        self.forgotten: list[set[int]] = []
        """For each open loop, the variables that it assigns."""
        self.later = 0
        """How many generators and lazy callbacks are open."""
        self.results: list[Term] = []
        self.carried: set[int] = set()
        """The variables that were read with a value from an earlier trip."""
        self.chains: list[tuple[int, Term]] = []
        self.growing: set[int] = set()
        """The ids of the nodes that may grow a fold's accumulator in place."""
        self.unbound = False
        """It may read a variable that has no value."""
        self.taint = 0
        """What may leave it, other than through its result."""
        self.fields: dict[int, set[str]] = {}
        """The fields that it reads from each variable."""
        self.nesting = 0
        self.folds: list[t.Fold] = []
        self.handlers = 0
        self.leaves_loop = False
        """It returns from inside a loop."""

    @property
    def self_contained(self) -> bool:
        """Whether its variables can belong to the code around it, and serve call after call."""
        flags = self.unbound, self.taint & ANY_LAZY, self.leaves_loop, self.variables.generator
        return not any(flags)


class Context:
    frame: Frame

    def __init__(self, groups: frozenset[str] | None) -> None:
        self.groups = groups
        self.ledger = Ledger()
        self.constants: dict[int, Constant] = {}
        self.described: dict[int, Term] = {}
        self.variables: dict[int, Variables] = {}
        self.polynomial = False
        self.superlinear = False
        self.decimal = False

    def term(self, node: Any) -> Term:
        self.ledger.work += 1 / 4
        return RULES[type(node)](self, node)

    def terms(self, nodes: Iterable[Any]) -> list[Term]:
        return [self.term(node) for node in nodes]

    def nest(self, blocks: int = 0) -> None:
        """Notes how deep the compiled loops and tries go here."""
        frame = self.frame
        depth = len(self.ledger.loops) - frame.level + 3 * frame.handlers + blocks
        if depth > frame.nesting:
            frame.nesting = depth

    def variable(self, node: t.Var) -> Term:
        frame, slot = self.frame, node.slot
        variables, fact = frame.variables, frame.facts.get(slot)
        changes = slot in variables.rebound
        if fact is None or (changes and (frame.later or slot in variables.volatile)):
            fact = self._unknown(fact)
        if fact.node is None:
            frame.carried.add(slot)
        term = Term(node).small(INT) if slot in variables.counters else Term(node).like(fact)
        term.level, term.bound = fact.level, fact.bound
        term.steady = fact.bound and not changes
        if not fact.bound:
            frame.unbound = True
        if fact.level == len(self.ledger.loops):
            term.made = fact.made
        else:
            self.ledger.borrow(term, fact.level)
        return term

    def assign(self, target: Any, value: Term) -> Term:
        """Binds the variables in `target` to `value`, and gives the target's term."""
        if type(target) is t.Var:
            return self.bind(target, value)
        if type(target) is t.Star:
            rest = Term(None).like(value)
            rest.shape, rest.taint = Shape(list, value.shape), held(value.taint)
            return Term(target, [self.assign(target.value, rest)])
        if type(target) is t.Unpack:
            return self._unpack(target, value)
        kids = self.terms(target)
        self.ledger.read(kids[1], 1 / 4)
        self.ledger.keep(kids[1])
        self.store(value, kids[0])
        return Term(target, kids)

    def take(self, target: Any, source: Term) -> Term:
        """Binds a loop's target. A variable's `detail` says that it differs on every trip."""
        term = self.assign(target, item(Term(None), source))
        term.detail = source.shape.type is range
        return term

    def bind(self, target: t.Var, value: Term) -> Term:
        frame, slot = self.frame, target.slot
        fact = frame.facts[slot] = Term(target)
        frame.written.append(slot)
        fact.level = len(self.ledger.loops)
        if slot in frame.variables.owned:
            fact.shape = Shape(value.shape.type)
            fact.sized(None).wild, fact.made = WILD, value.made
        else:
            fact.like(value).made = value.made
        if slot in frame.variables.rebound or slot in frame.variables.owned:
            # What is known of such a variable may be dropped, so the frame answers for it.
            frame.taint |= value.taint
            pin(value.size)
        if value.wild >= NESTED:
            self.ledger.tangled = True
            if self.ledger.loops and value.chains:
                frame.chains.append((slot, fact))
        return fact

    def _unpack(self, target: t.Unpack, value: Term) -> Term:
        parts: Sequence[Shape | None] = value.shape.parts or ()
        starred = any(type(inner) is t.Star for inner in target.targets)
        if starred or len(parts) != len(target.targets):
            parts = [None] * len(target.targets)
        term = Term(target)
        if starred:
            # The compiler charges the value on its way into this target.
            self.ledger.read(term.like(value), 1 / 4, deep=False, walks=True)
        kids = []
        for inner, shape in zip(target.targets, parts, strict=True):
            part = item(Term(None), value, shape)
            if type(inner) is t.Star:
                part.size, part.spine = value.size, term.spine
            kids.append(self.assign(inner, part))
        term.kids = kids
        return term

    def store(self, value: Term, container: Term) -> None:
        """Books putting `value` in a container that a helper owns."""
        self.ledger.keep(value)
        self.ledger.tangled |= value.wild >= WILD
        self.frame.taint |= value.taint
        container.chained |= value.chains and bool(self.ledger.loops)

    def forget(self, slots: Iterable[int]) -> None:
        facts = self.frame.facts
        for slot in slots:
            facts[slot] = self._unknown(facts.get(slot))
            self.frame.written.append(slot)

    def _unknown(self, fact: Term | None) -> Term:
        unknown = Term(None).sized(None)
        unknown.wild, unknown.bound = WILD, fact is not None and fact.bound
        unknown.level = len(self.ledger.loops)
        return unknown

    def branch(self) -> Facts:
        """Starts code that may not run, and gives the facts that hold if it does not."""
        before = self.frame.facts
        if self.frame.variables.assigned:
            self.frame.facts = dict(before)
        return before

    def now(self) -> int:
        return len(self.frame.written)

    def merge(self, other: Facts, since: int) -> None:
        """Keeps what holds both here and in `other`, which were the same at the time `since`."""
        facts = self.frame.facts
        if facts is other:
            return
        for slot in self.frame.variables.assigned.intersection(self.frame.written[since:]):
            if facts.get(slot) is other.get(slot):
                continue
            options = [fact for fact in (facts.get(slot), other.get(slot)) if fact is not None]
            node = None if any(fact.node is None for fact in options) else options[0].node
            merged = facts[slot] = either(Term(node), options)
            merged.level = min(fact.level for fact in options)
            merged.bound = len(options) == 2 and all(fact.bound for fact in options)

    def open(self, sources: Sequence[Term], body: Iterable[Any]) -> Facts:
        """Starts a loop over `sources` around the nodes `body`. Give the result to `close`."""
        if self.ledger.loops and any(loop.times is None for loop in self.ledger.loops):
            level = len(self.ledger.loops)
            self.superlinear |= any(s.spine is None and _is_whole(s, level) for s in sources)
        self.ledger.open(sources)
        self.nest()
        variables = self.frame.variables
        if not variables.assigned:
            return self.frame.facts
        self.frame.forgotten.append(variables.assigned_in(body))
        self.forget(self.frame.forgotten[-1])
        return self.branch()

    def close(self, before: Facts) -> dict[Any, float]:
        frame = self.frame
        for slot, fact in frame.chains:
            if slot in frame.carried:
                fact.chained = True
        frame.facts = before
        trips = self.ledger.close()
        level = len(self.ledger.loops)
        for slot in frame.forgotten.pop() if frame.forgotten else ():
            before[slot].level = min(before[slot].level, level)
        return trips


RULES[t.Var] = Context.variable


def _is_whole(source: Term, level: int) -> bool:
    """Whether an inner loop's source is the same on each trip, rather than looked up by it."""
    if type(source.node) is t.Var:
        return source.level < level
    return type(source.node) is t.Call and any(_is_whole(kid, level) for kid in source.kids)
