"""The steps of the jobs that source builds, as far as chains of method calls show them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from exprser import tree
from exprser.capture import capture_with_origin
from exprser.capture.static import UNKNOWN
from exprser.errors import ExprserError

from ...job.operators import METHODS, OPERATORS, Argument
from ...job.shorthands import Shorthands
from .origins import Project
from .scopes import Module, Scope
from .sites import JOB, CallSites, bound_arguments, is_none
from .standins import StandIns


class _Unknown(Exception):
    """Only running the source would tell what this job is."""


class SourceJob:
    """One job's steps, and the call that makes each. `functions` has each argument's tree."""

    def __init__(
        self, project: Project, standins: StandIns, functions: Mapping[ast.AST, tree.Function]
    ) -> None:
        self._project, self._standins, self._functions = project, standins, functions
        self.steps: list[tree.Step] = []
        self.calls: list[tuple[ast.Call, Scope]] = []
        self._added: dict[ast.Call, _Recorder | None] = {}

    def add(self, node: ast.AST, scope: Scope) -> _Recorder:
        """Adds the steps that `node` stands for, after those that they read."""
        match self._project.origins(node, scope):
            case [(ast.Call(ast.Attribute(owner, op)) as call, scope)] if op in METHODS:
                if call not in self._added:
                    self._added[call] = None
                    self._added[call] = self._replay(call, owner, op, scope)
                    self.calls += [(call, scope)] * (len(self.steps) - len(self.calls))
                if added := self._added[call]:
                    return added
        raise _Unknown

    def _replay(self, call: ast.Call, owner: ast.expr, op: str, scope: Scope) -> _Recorder:
        """Calls the builder's own method, so that a shorthand adds the steps that it stands for."""
        known, start = METHODS[op], _Recorder(self.steps)
        if op == "outputs":
            jobs = [self.add(keyword.value, scope) for keyword in call.keywords]
            return start.step(op, jobs, options={"names": tuple(k.arg for k in call.keywords)})
        if known.inputs[-1] > 1:
            nodes = owner, *call.args, *(keyword.value for keyword in call.keywords)
            return _called(op, *(self.add(node, scope) for node in nodes))
        given = {
            param.name: self._argument(param, node, scope)
            for param, node in bound_arguments(known.params, call)
        }
        if known.inputs[-1]:
            return _called(op, self.add(owner, scope), **given)
        if self._project.dotted(owner, scope) not in JOB:
            raise _Unknown
        return start.step(op, options=given)

    def _argument(self, param: Argument, node: ast.expr, scope: Scope) -> Any:
        if param.arity is None:
            value = self._standins.value(node, scope)
        else:
            value = None if is_none(node) else self._functions.get(node, UNKNOWN)
        if value is UNKNOWN:
            raise _Unknown
        return value


class _Recorder(Shorthands):
    """Stands in for the job that ends at the last of `steps`. Its methods add to `steps`."""

    def __init__(self, steps: list[tree.Step]) -> None:
        self._steps, self._position = steps, len(steps) - 1

    def step(  # type: ignore[override]
        self,
        op: str,
        inputs: Sequence[_Recorder] = (),
        functions: Sequence[Any] = (),
        options: Mapping[str, Any] | None = None,
    ) -> _Recorder:
        known = OPERATORS[op]
        trees = tuple(
            each
            if each is None or isinstance(each, tree.Function)
            else capture_with_origin(each, param.arity)[0]
            for each, param in zip(functions, known.functions, strict=True)
        )
        defaults = {param.name: param.default for param in known.options}
        chosen = {name: value for name, value in (options or {}).items() if value != defaults[name]}
        self._steps.append(tree.Step(op, tuple(job._position for job in inputs), trees, chosen))
        return _Recorder(self._steps)


def _called(op: str, /, *jobs: _Recorder, **arguments: Any) -> _Recorder:
    try:
        result: _Recorder = getattr(Shorthands, op)(*jobs, **arguments)
    except (TypeError, ExprserError):  # The call has the wrong arguments.
        raise _Unknown from None
    return result


def jobs_in(
    project: Project, module: Module, standins: StandIns, functions: Mapping[ast.AST, tree.Function]
) -> Iterator[tuple[ast.Call, SourceJob | None]]:
    """The last call of each job that nothing builds on, with its steps if the syntax tells them."""
    continued = {
        origin.source
        for call, scope in module.calls
        if not isinstance(call.func, ast.Attribute) or call.func.attr in METHODS
        for node in (
            getattr(call.func, "value", None),
            *call.args,
            *(k.value for k in call.keywords),
        )
        for origin in (project.origins(node, scope) if node else ())
    }
    sites = CallSites(project)
    for call, scope in module.calls:
        is_step = getattr(call.func, "attr", "") in METHODS
        if is_step and call not in continued and sites.is_job(call, scope):
            job = SourceJob(project, standins, functions)
            try:
                job.add(call, scope)
            except _Unknown:
                yield call, None
            else:
                yield call, job
