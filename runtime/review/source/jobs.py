"""The steps of the jobs that source builds, as far as chains of method calls show them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from exprser import tree
from exprser.capture.static import UNKNOWN

from ...job.operators import METHODS, OPERATORS
from .origins import Project
from .scopes import Module, Scope
from .sites import JOB, Sites, bound_arguments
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
        self._positions: dict[ast.Call, int | None] = {}

    def add(self, node: ast.AST, scope: Scope) -> int:
        """The position of the step that `node` stands for, after those that it reads."""
        match self._project.origins(node, scope):
            case [(ast.Call(ast.Attribute(owner, op)) as call, scope)] if op in OPERATORS:
                if call not in self._positions:
                    self._positions[call] = None
                    self.steps.append(self._step(call, owner, op, scope))
                    self.calls.append((call, scope))
                    self._positions[call] = len(self.steps) - 1
                if (position := self._positions[call]) is not None:
                    return position
        raise _Unknown

    def _step(self, call: ast.Call, owner: ast.expr, op: str, scope: Scope) -> tree.Step:
        known = OPERATORS[op]
        if op == "outputs":
            inputs = [self.add(keyword.value, scope) for keyword in call.keywords]
            return tree.Step(op, tuple(inputs), (), {"names": tuple(k.arg for k in call.keywords)})
        if known.inputs[-1] > 1:
            return tree.Step(op, tuple(self.add(n, scope) for n in (owner, *call.args)), (), {})
        if not known.inputs[-1] and self._project.dotted(owner, scope) not in JOB:
            raise _Unknown
        given = {param.name: node for param, node in bound_arguments(known.params, call)}
        functions = [given.pop(param.name, None) for param in known.functions]
        options = {name: self._standins.value(node, scope) for name, node in given.items()}
        if any(node and node not in self._functions for node in functions) or any(
            value is UNKNOWN for value in options.values()
        ):
            raise _Unknown
        defaults = {param.name: param.default for param in known.options}
        return tree.Step(
            op,
            (self.add(owner, scope),) if known.inputs[-1] else (),
            tuple(self._functions[node] if node else None for node in functions),
            {name: value for name, value in options.items() if value != defaults[name]},
        )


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
    sites = Sites(project)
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
