"""The state of code generation for one call: the open block, the names, and the budget.

A term becomes an expression, after whatever statements it needs have gone into the open block.
Python evaluates operands from left to right, so when a later operand needs statements, the
earlier ones are first put in temporaries. Every identifier is made up here.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from math import ceil
from typing import Any, TypeVar

from ..analysis.context import Frame
from ..analysis.ledger import FREE_STEPS
from ..analysis.terms import Term
from ..budget.meter import Allowance, Meter
from ..library.symbols import BINARY
from ..policy import Policy
from . import guards
from . import syntax as s

Block = list[ast.stmt]
Rule = TypeVar("Rule", bound=Callable[..., ast.expr])

_COMMON: dict[int, ast.expr] = {id(value): s.load(name) for name, value in s.COMMON.items()}

RULES: dict[type, Callable[[Emitter, Term], ast.expr]] = {}


def rule(kind: type) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES[kind] = function
        return function

    return register


class Namespace:
    """The identifiers and globals of one generated module."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.globals: dict[str, Any] = {**s.COMMON, "__builtins__": {}}
        self.definitions: Block = []
        self._bound = _COMMON.copy()
        self._temps = 0

    def temp(self) -> str:
        self._temps += 1
        return f"v{self._temps}"

    @property
    def is_large(self) -> bool:
        """Whether so much code is made that quick tests would cost more to load than they save."""
        return self._temps + len(self._bound) > 2000

    def bind(self, value: object) -> ast.expr:
        """An expression for any Python object."""
        key, bound = id(value), self._bound
        if key not in bound:
            found = bound[key] = s.global_at(len(bound))
            self.globals[found.id] = value
        return bound[key]


class Definition:
    """One generated `def`."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.nonlocals: set[str] = set()


class Activation:
    """One call of a function or a Lambda: where its variables live, and how it returns."""

    def __init__(self, frame: Frame, variables: dict[int, ast.expr], home: Definition) -> None:
        self.frame = frame
        self.variables = variables
        self.home = home
        self.result: str | None = None
        """Where `Return` leaves its value, if the body is inline."""
        self.mine: str | None = None
        """Holds the accumulator that this fold made itself; None if it owns whichever it gets."""


class Emitter:
    active: Activation

    def __init__(self, names: Namespace, block: Block, allowance: Allowance) -> None:
        self.names = names
        self.bind = names.bind
        self.block = block
        self.root = self.definition = Definition(block)
        self.allowance = allowance
        self.inputs: Sequence[ast.expr] = ()
        self.meter_name: str | None = None
        self._first: dict[object, tuple[str, ast.expr]] = {}
        self.spare_name: str | None = None
        self.meter_first = False
        """The meter is made before anything else, so that its uses need no test."""
        self.changing: set[str] = set()
        """The names that may be reassigned, or have no value."""
        self.depth = 0
        """How many blocks are open in this `def`."""
        self.loops = 0
        self.before_loop: Block | None = None
        """Runs once, before the outermost open loop."""
        self.hoisted: dict[tuple[ast.expr, str], ast.expr] = {}

    def emit(self, term: Term) -> ast.expr:
        value = RULES[type(term.node)](self, term)
        if term.charge or term.trips or term.uncallable or term.chained:
            return guards.checked(self, term, value)
        return value

    def apart(self, make: Callable[[], Any]) -> tuple[Block, Any]:
        """The statements that `make` adds, in a block of their own, and what it gives."""
        outer, self.block = self.block, []
        result = make()
        block, self.block = self.block, outer
        return block, result

    def emit_apart(self, term: Term) -> tuple[Block, ast.expr]:
        outer, self.block = self.block, []
        value = self.emit(term)
        block, self.block = self.block, outer
        return block, value

    def operands(self, terms: Sequence[Term], before: Sequence[ast.expr] = ()) -> list[ast.expr]:
        """The values of `terms`, after those that are evaluated `before` them."""
        values = [*before]
        outer, held = self.block, 0
        block = self.block = []
        for term in terms:
            value = self.emit(term)
            if block:
                self.block = outer
                values[held:] = map(self.atom, values[held:])
                held = len(values)
                outer += block
                block = self.block = []
            values.append(value)
        self.block = outer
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

    def variable(self, slot: int) -> ast.expr:
        variables = self.active.variables
        if slot not in variables:
            variables[slot] = s.load(self.names.temp())
        return variables[slot]

    def target(self, slot: int) -> ast.Name:
        variable = self.variable(slot)
        assert isinstance(variable, ast.Name)
        if slot in self.active.frame.variables.assigned:
            self.claim(variable.id, self.active.home)
        return s.store(variable.id)

    def claim(self, name: str, home: Definition) -> None:
        """Lets the open `def` assign a variable that belongs to `home`."""
        if home is not self.definition and name not in self.definition.nonlocals:
            self.definition.nonlocals.add(name)
            # An annotation makes it a local there, without giving it a value.
            home.block.append(s.AnnAssign(s.store(name), s.NONE, None, 1))

    def define(self, params: list[str], fill: Callable[[], object]) -> ast.expr:
        """Defines a function here, whose body `fill` adds."""
        outer = self.definition, self.block, self.depth
        inner = self.definition = Definition([])
        self.block, self.depth = inner.block, 0
        fill()
        self.definition, self.block, self.depth = outer
        if inner.nonlocals:
            inner.block.insert(0, s.Nonlocal(sorted(inner.nonlocals)))
        name = self.names.temp()
        self.block.append(s.define(name, params, inner.block))
        return s.load(name)

    def looping(self, fill: Callable[[], Any]) -> Any:
        """Runs `fill`, which adds a loop or a callback, after the tests that it hoists."""
        self.loops += 1
        if self.loops > 1:
            result = fill()
        else:
            self.before_loop, self.hoisted = self.block, {}
            block, result = self.apart(fill)
            self.block += block
            self.before_loop = None
        self.loops -= 1
        return result

    def charge(self, action: str, *args: ast.expr) -> ast.expr:
        """A call of the meter's method `action`."""
        return s.method(self.meter(), action, *args)

    def affords(self, count: ast.expr, steps: float) -> ast.expr:
        """Whether `count` times `steps` is left of the few steps that a call gets unmetered."""
        name = self.spare_name = self.spare_name or self.names.temp()
        cost = s.BinOp(count, BINARY["*"], s.Constant(ceil(steps)))
        left = s.NamedExpr(s.store(name), s.BinOp(self._shared(name), BINARY["-"], cost))
        return s.compare(left, ">=", s.Constant(0))

    def meter_if_made(self) -> ast.Name:
        self.meter_name = self.meter_name or self.names.temp()
        return self._shared(self.meter_name)

    def _shared(self, name: str) -> ast.Name:
        if self.definition is not self.root:
            self.definition.nonlocals.add(name)
        return s.load(name)

    def meter(self) -> ast.expr:
        """The call's meter, which is made on first use."""
        made = self.meter_if_made()
        if self.names.is_large:
            self.meter_first = True
            return made
        return s.any_of(made, s.NamedExpr(s.store(made.id), self._new_meter()))

    def _new_meter(self) -> ast.expr:
        return s.call(self.bind(Meter), self.bind(self.allowance), *self.inputs)

    def at_start(self, key: object, test: Callable[[], ast.expr]) -> ast.expr:
        """The result of a test of the call's inputs, which is made once, before all else."""
        if key not in self._first:
            self._first[key] = self.names.temp(), test()
        return s.load(self._first[key][0])

    def opened(self) -> Block:
        """The call's statements, after those that start its budget."""
        start = [s.assign(*first) for first in self._first.values()] if self._first else []
        if self.meter_name:
            start.append(
                s.assign(self.meter_name, self._new_meter() if self.meter_first else s.NONE)
            )
        if self.spare_name:
            start.append(s.assign(self.spare_name, s.Constant(FREE_STEPS)))
        return start + self.block
