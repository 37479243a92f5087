"""One generated module: a single callable, or a loop with several functions fused into it."""

from __future__ import annotations

import ast
import gc
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from .. import tree as t
from ..analysis import Analysis, analyse
from ..analysis.terms import LAZY, Term
from ..budget.meter import Allowance
from ..errors import PayloadError
from ..library.shapes import ANY, Shape, item_of
from ..policy import Policy
from . import guards, operators  # noqa: F401  (`operators` registers its rules)
from . import syntax as s
from .effects import loop_over
from .emitter import Block, Emitter, Namespace
from .functions import activate, evaluate, whole_body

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
    _decimal = False

    def inline(
        self, function: t.Function, args: Sequence[Value], block: Block, *, owned: bool = False
    ) -> Value:
        """Appends one call of `function`, with a budget of its own, to `block`.

        With `owned`, nothing else holds the first argument if it is a list, set or dict.
        """
        return self._inline(self._analyse(function, args, owned), args, block)

    def each(
        self,
        function: t.Function,
        args: Sequence[Value],
        block: Block,
        body: Callable[[Value, Block], None],
    ) -> None:
        """Appends a loop over the result of a call, which is not built if it need not be."""
        analysis = self._analyse(function, args)
        root, frame = analysis.call.kids[0], analysis.frame
        if (
            type(root.node) is t.Comprehension
            and root.node.kind in ("list", "generator")
            and not (frame.unbound or root.kids[-1].taint or analysis.call.charge)
            and frame.nesting <= _MAX_FUSED_NESTING
        ):
            e = self._emitter(analysis, [arg.expr for arg in args])

            def give(element: Term) -> None:
                value = Value(e.settled(e.emit(element)), element.shape)
                body(value, e.block)

            activate(e, frame, e.inputs)
            source = e.atom(e.emit(root.kids[0].kids[0]))
            e.looping(lambda: loop_over(e, root, source, give))
            block += e.opened()
        else:
            items, name = self._inline(analysis, args, block), self.temp()
            inner: Block = []
            body(Value(s.load(name), item_of(items.shape)), inner)
            block.append(s.For(s.store(name), items.expr, inner or [s.Pass()], []))

    def define(self, params: Sequence[str], body: Block) -> Callable[..., Any]:
        """Compiles a function from statements, which need no positions."""
        for statement in body:
            ast.fix_missing_locations(statement)
        return self.finish(params, body)

    def whole(self, analysis: Analysis) -> tuple[list[str], Block]:
        """The parameters and body of a `def` that is one call."""
        params = [self.temp() for _ in range(analysis.frame.function.arity)]
        e = self._emitter(analysis, [*map(s.load, params)])
        resumed = analysis.decimal and analysis.call.taint & LAZY
        if analysis.call.charge or resumed:
            result = guards.checked(e, analysis.call, evaluate(e, analysis.call, e.inputs))
            if resumed:
                from .decimals import resumed_in_default_context

                result = s.call(self.bind(resumed_in_default_context), result)
            e.block.append(s.Return(result))
        else:
            whole_body(e, analysis.call, e.inputs)
        return params, e.opened()

    def finish(self, params: Sequence[str], body: Block) -> FunctionType:
        name = self.temp()
        if self._decimal:
            from .decimals import in_default_context

            body = in_default_context(self, body)
        module = ast.Module([*self.definitions, s.define(name, [*params], body)], [])
        self.definitions = []
        exec(compile(module, "<exprser>", "exec", dont_inherit=True), self.globals)
        function: FunctionType = self.globals.pop(name)
        return function

    def _analyse(
        self, function: t.Function, args: Sequence[Value], owned: bool = False
    ) -> Analysis:
        shapes = [arg.shape for arg in args]
        return analyse(function, shapes, groups=self.policy.groups, owned=owned)

    def _emitter(self, analysis: Analysis, inputs: list[ast.expr]) -> Emitter:
        policy = self.policy
        limits = policy.max_steps, policy.max_output_bytes, policy.input_multiple
        e = Emitter(self, [], Allowance(*limits, analysis.constants))
        e.inputs = inputs
        self._decimal |= analysis.decimal
        return e

    def _inline(self, analysis: Analysis, args: Sequence[Value], block: Block) -> Value:
        inputs = [arg.expr for arg in args]
        frame = analysis.frame
        if frame.self_contained and frame.nesting <= _MAX_FUSED_NESTING:
            e = self._emitter(analysis, inputs)
            result = guards.checked(e, analysis.call, evaluate(e, analysis.call, inputs))
            result = e.settled(result)
            block += e.opened()
            return Value(result, analysis.shape)
        name, held = self.temp(), self.temp()
        self.definitions.append(s.define(name, *self.whole(analysis)))
        block.append(s.assign(held, s.call(s.load(name), *inputs)))
        return Value(s.load(held), analysis.shape)


def compile_analysed(analysis: Analysis, policy: Policy) -> Callable[..., Any]:
    unit, collecting = Unit(policy), gc.isenabled()
    # Nodes are not garbage, and searching them for it doubles the time that a large function takes.
    if collecting:  # Otherwise another thread's pause may be about to end.
        gc.disable()
    try:
        compiled = unit.finish(*unit.whole(analysis))
    except RecursionError:
        raise PayloadError("too-deep", "the function nests too deeply to be compiled") from None
    finally:
        if collecting:
            gc.enable()
    function = analysis.frame.function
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


def compile_function(function: t.Function, policy: Policy) -> Callable[..., Any]:
    """A callable for a validated function."""
    return compile_analysed(analyse(function, groups=policy.groups), policy)
