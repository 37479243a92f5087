"""One generated module: a single callable, or a loop with several functions fused into it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from .. import tree as t
from ..analysis import Analysis, analyse
from ..analysis.ir import LibraryCall, Term
from ..errors import PayloadError
from ..library.entry import Trait
from ..library.shapes import ANY, Shape, item_of
from ..policy import Policy
from . import metering, operators, verify  # noqa: F401  (`operators` registers its rules)
from . import syntax as s
from .effects import loop_over, may_be_read_later
from .emitter import Emitter, Namespace, Statements
from .functions import activate, evaluate, is_self_contained, whole_body
from .guards import in_fixed_order, without_address

_MAX_FUSED_NESTING = 4


class Value(NamedTuple):
    """A value in generated code: a name, a constant, or a tuple of those that is not built yet."""

    expr: ast.expr
    shape: Shape = ANY

    @property
    def parts(self) -> tuple[Value, ...] | None:
        if not isinstance(self.expr, ast.Tuple):
            return None
        shapes = self.shape.parts or [item_of(self.shape)] * len(self.expr.elts)
        return tuple(map(Value, self.expr.elts, shapes))


class Unit(Namespace):
    def __init__(self, policy: Policy, orders_sets: bool = False) -> None:
        super().__init__(policy, orders_sets)
        self._definitions: Statements = []
        self._provided: set[int] = set()
        self._decimal = False

    def bind(self, value: object) -> ast.expr:
        """An expression for an object of the caller's own, which the loop is trusted to call."""
        self._provided.add(id(value))
        return self.name_for(value)

    def inline(
        self,
        function: t.Function,
        args: Sequence[Value],
        block: Statements,
        *,
        journal: ast.expr | None = None,
    ) -> Value:
        """Appends one call of `function`, with a budget of its own, to `block`.

        A `journal` makes the call a step of a fold, which changes its first argument in place.
        The expression holds a `changes.Journal`, or None if nothing will be undone.
        """
        analysis = analyse(function, [arg.shape for arg in args], fold=journal is not None)
        return self._inline(analysis, [arg.expr for arg in args], block, journal)

    def each(
        self,
        function: t.Function,
        args: Sequence[Value],
        block: Statements,
        body: Callable[[Value, Statements], None],
    ) -> None:
        """Appends a loop over the result of a call, which is not built if it need not be."""
        analysis, inputs = analyse(function, [arg.shape for arg in args]), [x.expr for x in args]
        call, e = analysis.root, self._emitter(analysis, inputs)
        root = call.kids[-1]
        if (
            type(root.node) is t.Comprehension
            and (root.node.kind == "generator" or (root.node.kind == "list" and not call.mutates))
            and not (may_be_read_later(e, root.kids[-1]) or call in e.charges.reads)
            and call.nesting <= _MAX_FUSED_NESTING
        ):

            def give(element: Term) -> None:
                value = Value(e.settled(e.emit(element)), e.types.shapes[element])
                body(value, e.block)

            activate(e, call, inputs)
            loop_over(e, root, e.atom(e.emit(root.kids[0].kids[0])), give)
            block += e.finished()
        else:
            items, name = self._inline(analysis, inputs, block), self.temp()
            inner: Statements = []
            body(Value(s.load(name), item_of(items.shape)), inner)
            source = items.expr
            if self.orders_sets and items.shape.type in (None, set, frozenset):
                source = e.call(in_fixed_order, source)
            block.append(s.For(s.store(name), source, inner or [s.Pass()], []))

    def define(self, params: Sequence[str], body: Statements) -> Callable[..., Any]:
        """Compiles a fused loop, whose parameters are the caller's own lists and functions."""
        for statement in body:
            ast.fix_missing_locations(statement)
        return self._finish(params, body, own=params)

    def function(self, analysis: Analysis) -> FunctionType:
        """Compiles one call as a function of its own."""
        return self._finish(*self._whole(analysis))

    def _whole(self, analysis: Analysis, fold: bool = False) -> tuple[list[str], Statements]:
        """The parameters and body of a `def` that is one call. A fold's journal comes last."""
        call = analysis.root
        params = [self.temp() for _ in range(call.node.arity + fold)]
        args: list[ast.expr] = [*map(s.load, params)]
        e = self._emitter(analysis, args, args.pop() if fold else None)
        resumed = call in e.aliases.lazy and _uses_decimals(analysis)
        if call in e.charges.reads or resumed:
            result = metering.charged(e, call, evaluate(e, call, args))
            if resumed:
                from .decimals import resumed_in_default_context

                result = e.call(resumed_in_default_context, result)
            e.block.append(s.Return(result))
        else:
            whole_body(e, call, args)
        return params, e.finished()

    def _finish(
        self, params: Sequence[str], body: Statements, own: Sequence[str] = ()
    ) -> FunctionType:
        name = self.temp()
        if self._decimal:
            from .decimals import switch_context

            saved, switch = self.temp(), self.name_for(switch_context)
            restore: Statements = [s.Expr(s.call(switch, s.load(saved)))]
            body = [s.assign(saved, s.call(switch)), s.Try(body, [], [], restore)]
        module = ast.Module([*self._definitions, s.define(name, [*params], body)], [])
        self._definitions = []
        used = self.entries.values(), self.hosts, self._provided
        verify.execute(verify.Program(module, self.globals, *used, own), self.policy)
        function: FunctionType = self.globals.pop(name)
        return function

    def _emitter(
        self, analysis: Analysis, inputs: list[ast.expr], journal: ast.expr | None = None
    ) -> Emitter:
        # An accumulator may grow during the call, so it earns no share of the budget.
        e = Emitter(self, analysis, inputs[1:] if journal else inputs)
        e.journal = journal
        self._decimal |= _uses_decimals(analysis)
        return e

    def _inline(
        self,
        analysis: Analysis,
        inputs: list[ast.expr],
        block: Statements,
        journal: ast.expr | None = None,
    ) -> Value:
        call, e = analysis.root, self._emitter(analysis, inputs, journal)
        if is_self_contained(e, call) and call.nesting <= _MAX_FUSED_NESTING:
            result = e.settled(metering.charged(e, call, evaluate(e, call, inputs)))
            block += e.finished()
            return Value(result, analysis.shape)
        name, held = self.temp(), self.temp()
        self._definitions.append(s.define(name, *self._whole(analysis, journal is not None)))
        result = s.call(s.load(name), *inputs, *filter(None, [journal]))
        if call.variables.generator:  # A later step could print it.
            result = e.call(without_address, result)
        block.append(s.assign(held, result))
        return Value(s.load(held), analysis.shape)


def _uses_decimals(analysis: Analysis) -> bool:
    """Whether a function makes a Decimal, calls a method of one, or has captured one."""
    types = analysis.types
    calls = [term for term in types.shapes if isinstance(term, LibraryCall)]
    if any(Trait.DECIMAL in entry.traits for call in calls for entry, _ in types.fits(call)[:1]):
        return True
    return any(cls.__name__ == "Decimal" for cls in analysis.aliases.constant_classes)


def compile_analysed(
    analysis: Analysis, policy: Policy, orders_sets: bool = False
) -> Callable[..., Any]:
    try:
        compiled = Unit(policy, orders_sets).function(analysis)
    except RecursionError:
        raise PayloadError("too-deep", "the function nests too deeply to be compiled") from None
    function = analysis.root.node
    # Python never resolves these names; they let callers pass keywords, and read tracebacks.
    code = compiled.__code__
    params = function.variables[: function.arity]
    names, cells = code.co_varnames, code.co_cellvars
    if params and set(params).isdisjoint(names + cells) and len(set(params)) == len(params):
        if cells:
            renamed = dict(zip(names, params, strict=False))
            cells = tuple([renamed.get(name, name) for name in cells])
        compiled.__code__ = code.replace(
            co_varnames=params + names[len(params) :], co_cellvars=cells
        )
    compiled.__name__ = compiled.__qualname__ = function.name or "<lambda>"
    return compiled


def compile_function(
    function: t.Function, policy: Policy, orders_sets: bool = False
) -> Callable[..., Any]:
    """A callable for a validated function."""
    return compile_analysed(analyse(function), policy, orders_sets)
