"""The state of code generation for one call: the open block, the names, and the budget.

A term becomes an expression, after whatever statements it needs have gone into the open block.
Python evaluates operands from left to right, so when a later operand needs statements, the
earlier ones are first put in temporaries. Every identifier is made up here.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .. import tree as t
from ..analysis import Analysis
from ..analysis.cost import Charges
from ..analysis.exposure import exposed_terms
from ..analysis.ir import Invocation, Term
from ..analysis.ordering import order_revealing
from ..budget import is_limited
from ..budget.meter import Allowance, Meter
from ..library.entry import Entry
from ..policy import Policy
from . import metering
from . import syntax as s
from .guards import each_in_fixed_order, in_fixed_order, printed_in_fixed_order, without_address

Statements = list[ast.stmt]
Rule = TypeVar("Rule", bound=Callable[..., ast.expr])
Result = TypeVar("Result")

RULES: dict[type, Callable[[Emitter, Any], ast.expr]] = {}


def rule(*kinds: type) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


class Namespace:
    """The identifiers and globals of one generated module."""

    def __init__(self, policy: Policy, orders_sets: bool = False) -> None:
        self.policy = policy
        self.orders_sets = orders_sets
        """Sets are read in an order that no hash seed changes, as a job needs."""
        self.globals: dict[str, Any] = {"__builtins__": {}}
        self.entries: dict[str, Entry] = {}
        self.hosts: set[str] = set()
        self.temps = 0
        self._bound: dict[int, ast.Name] = {}

    def temp(self) -> str:
        self.temps += 1
        return f"v{self.temps}"

    @property
    def is_large(self) -> bool:
        """Whether so much code is made that inline tests would make it slow to load."""
        return self.temps + len(self._bound) > 2000

    def name_for(self, value: object) -> ast.Name:
        """A global that holds any Python object."""
        if id(value) not in self._bound:
            name = self._bound[id(value)] = s.load(f"g{len(self._bound)}")
            self.globals[name.id] = value
        return self._bound[id(value)]


class GeneratedDef:
    """One generated `def`."""

    def __init__(self, block: Statements) -> None:
        self.block = block
        self.nonlocals: set[str] = set()


class Activation:
    """One call of a function or a Lambda: where its variables live, and how it returns."""

    def __init__(
        self, call: Invocation, variables: dict[int, ast.expr], home: GeneratedDef
    ) -> None:
        self.call = call
        self.variables = variables
        self.home = home
        self.result: str | None = None
        """Where `Return` leaves its value, if the body is inline."""
        self.own_total: str | None = None
        """In a `reduce`: a variable that holds the last accumulator that the callback made.
        Only that one may be extended in place."""


class Emitter:
    def __init__(self, names: Namespace, analysis: Analysis, inputs: Sequence[ast.expr]) -> None:
        policy = names.policy
        self.names, self.bind = names, names.name_for
        self.types, self.aliases = analysis.types, analysis.aliases
        self.settled_calls = analysis.charges.settled
        self._exposed = exposed_terms(analysis.root)
        self.iterated, self.flattened, self.printed = (
            order_revealing(analysis.root, self.types)
            if names.orders_sets
            else (set[Term](), set[Term](), set[Term]())
        )
        self.metered = is_limited(policy)
        self.charges = analysis.charges if self.metered else Charges()
        self.block: Statements = []
        self.root = self.definition = GeneratedDef(self.block)
        self.active = Activation(analysis.root, {}, self.root)
        limits = policy.max_steps, policy.max_output_bytes, policy.input_multiple
        self._allowance = Allowance(*limits, self.charges.constants)
        self._inputs = inputs
        self._starts: dict[str, ast.expr] = {}
        self._meter: str | None = None
        self.journal: ast.expr | None = None
        """In a fold: the expression for the `Journal` of changes. Its value may be None."""
        self.changing: set[str] = set()
        """The names that may be reassigned, or have no value."""
        self.forwardable: set[Term] = set()
        """The callbacks that are sure to get as many arguments as they take."""
        self.charged_later: set[Term] = set()
        """The operands whose operator emits their charges."""
        self.depth = 0
        """How many blocks are open in this `def`."""
        self.loops = 0

    def emit(self, term: Term) -> ast.expr:
        value = RULES[type(term.node)](self, term)
        if term in self.iterated and type(term.node) is t.Captured:  # Sorted once, not each call.
            value = self.bind(in_fixed_order(term.node.value))
        if term not in self.charged_later:
            value = metering.charged(self, term, value)
        if term in self.iterated:
            value = self.call(in_fixed_order, value)
        elif term in self.printed:
            value = self.call(printed_in_fixed_order, value)
        if term in self.flattened:
            value = self.call(each_in_fixed_order, value)
        return self.call(without_address, value) if term in self._exposed else value

    def call(self, function: object, *args: ast.expr) -> ast.expr:
        return s.call(self.bind(function), *args)

    def apart(self, make: Callable[[], Result]) -> tuple[Statements, Result]:
        """The statements that `make` adds, in a block of their own, and what it gives."""
        outer, self.block = self.block, []
        result = make()
        block, self.block = self.block, outer
        return block, result

    def emit_apart(self, term: Term) -> tuple[Statements, ast.expr]:
        outer, self.block = self.block, []
        value = self.emit(term)
        block, self.block = self.block, outer
        return block, value

    def operands(self, terms: Sequence[Term]) -> list[ast.expr]:
        values: list[ast.expr] = []
        held = 0
        for term in terms:
            block, value = self.emit_apart(term)
            if block:
                values[held:] = map(self.atom, values[held:])
                held = len(values)
                self.block += block
            values.append(value)
        return values

    def atoms(self, terms: Sequence[Term]) -> list[ast.expr]:
        return [self.atom(self.emit(term)) for term in terms]

    def is_atom(self, value: ast.expr) -> bool:
        """Whether `value` gives the same whenever it is evaluated, and cannot fail."""
        if isinstance(value, ast.Name):
            return value.id not in self.changing
        if isinstance(value, ast.Tuple):
            return all(map(self.is_atom, value.elts))
        return isinstance(value, ast.Constant)

    def atom(self, value: ast.expr) -> ast.expr:
        """Evaluates `value` now, and gives an expression that can be repeated."""
        if self.is_atom(value):
            return value
        if isinstance(value, ast.Starred):
            return s.Starred(self.hold(s.Tuple([value], s.LOAD)), s.LOAD)
        return self.hold(value)

    def settled(self, value: ast.expr) -> ast.expr:
        """As `atom`, but a tuple display stays one, with atoms for its items."""
        if isinstance(value, ast.Tuple) and not any(isinstance(x, ast.Starred) for x in value.elts):
            return s.Tuple([*map(self.settled, value.elts)], s.LOAD)
        return self.atom(value)

    def hold(self, value: ast.expr) -> ast.Name:
        name = self.names.temp()
        self.block.append(s.assign(name, value))
        return s.load(name)

    # Tests of classes. One that a term's shape answers is TRUE or FALSE, and costs nothing.

    def is_a(self, term: Term, value: ast.expr, *classes: type) -> ast.expr:
        if (known := self.types.of(term)) is not None:
            return s.TRUE if known in classes else s.FALSE
        found = self.call(type, value)
        if len(classes) == 1:
            return s.compare(found, "is", self.bind(classes[0]))
        return s.compare(found, "in", self.bind(s.class_set(*classes)))

    # Variables and functions

    def variable(self, slot: int) -> ast.expr:
        variables = self.active.variables
        if slot not in variables:
            variables[slot] = s.load(self.names.temp())
        return variables[slot]

    def target(self, slot: int) -> ast.Name:
        variable, home = self.variable(slot), self.active.home
        assert isinstance(variable, ast.Name)
        outer = home is not self.definition and slot in self.active.call.variables.assigned
        if outer and variable.id not in self.definition.nonlocals:
            self.definition.nonlocals.add(variable.id)
            # An annotation makes the name a local there, without giving it a value.
            home.block.append(s.AnnAssign(s.store(variable.id), s.NONE, None, 1))
        return s.store(variable.id)

    def define(self, params: list[str], fill: Callable[[], object]) -> ast.expr:
        """Defines a function here, whose body `fill` adds."""
        outer = self.definition, self.block, self.depth
        inner = self.definition = GeneratedDef([])
        self.block, self.depth = inner.block, 0
        fill()
        self.definition, self.block, self.depth = outer
        if inner.nonlocals:
            inner.block.insert(0, s.Nonlocal(sorted(inner.nonlocals)))
        name = self.names.temp()
        self.block.append(s.define(name, params, inner.block))
        return s.load(name)

    # The budget

    def per_call(self, start: ast.expr, name: str | None = None) -> str:
        """A variable that lasts for the whole call, and that the open `def` may assign."""
        name = name or self.names.temp()
        self._starts.setdefault(name, start)
        if self.definition is not self.root:
            self.definition.nonlocals.add(name)
        return name

    def charge(self, action: Callable[..., Any], *args: ast.expr) -> ast.expr:
        """A call of a method of the call's meter, which is made on first use."""
        name = self._meter = self.per_call(s.NONE, self._meter)
        if len(self._inputs) > 4:  # Each charge spells the inputs out.
            self._inputs = [s.load(self.per_call(s.Tuple([*self._inputs], s.LOAD)))]
        made = self.call(Meter, self.bind(self._allowance), *self._inputs)
        if self.names.is_large:
            del self._starts[name]  # So that the meter is made last, after its inputs are set.
            self._starts[name] = made
            return self.call(action, s.load(name), *args)
        return self.call(action, s.any_of(s.load(name), s.NamedExpr(s.store(name), made)), *args)

    def finished(self) -> Statements:
        """The call's statements, after those that start its budget."""
        return [*map(s.assign, self._starts, self._starts.values()), *self.block]
