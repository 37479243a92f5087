"""Checking the functions that source hands over, by the lowering that capture itself uses."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from exprser import tree
from exprser.capture import text
from exprser.capture.lower.scope import not_in_library
from exprser.capture.static import UNKNOWN, Checked, Definition, check
from exprser.errors import ExprserError, Span
from exprser.policy import DEFAULT, Policy
from exprser.values import credentials

from ...job.field_policy import job_breaches
from ..checks import breach_finding, check_step, credential, frozen_environment, lenient, refusal
from ..contents import host_calls, lone
from ..findings import Finding, Place, Remark
from ..masking import Mask
from .documents import Document
from .environment import variables_behind
from .jobs import jobs_in
from .origins import Project
from .porting import array_attribute, failing_attribute, task_state_change
from .scopes import Module
from .sites import CallSite, CallSites
from .standins import REFUSED, StandIns

_HELPER = "exprser.helper"
_LOOKUP = re.compile(r"""[\w.]*(?:\.get|getenv)\(\s*(['"])[\w.-]+\1""")


class FunctionReview(NamedTuple):
    """What came of one function."""

    site: CallSite
    place: Place
    findings: Sequence[Finding] = ()
    unknown: Sequence[Remark] = ()
    marks: Sequence[Place] = ()
    """The `def`s that the outcome assumes to be marked `@exprser.helper`."""


class SourceReview:
    """The review of one document, with whatever it imports from its project."""

    def __init__(
        self, document: Document, roots: Sequence[str], policy: Policy, mask: Mask
    ) -> None:
        self._project = Project(roots)
        self._module = self._project.add(Module(document))
        self._standins = StandIns(self._project)
        self._policy = policy
        self._mask = mask
        self._checked: set[ast.AST] = set()
        self._functions: dict[ast.AST, tree.Function] = {}

    def outcomes(self, *, migrate: bool) -> list[FunctionReview]:
        sites = [*CallSites(self._project).find(self._module, migrate=migrate)]
        # A helper that is called is checked with its arguments, which it may need to be constant.
        called = {
            origin.source
            for call, scope in self._module.calls
            for origin in self._project.origins(call.func, scope)
        }
        found: list[FunctionReview] = []
        for site in sorted(sites, key=lambda site: site.operator == _HELPER):
            reached = site.argument in called or site.argument in self._checked
            if site.operator != _HELPER or not reached:
                found += (
                    self._visit_marking(site) if site.foreign else self._visit(site, self._standins)
                )
        quotes = any(each.findings or each.unknown or each.site.foreign for each in found)
        if quotes or self._policy.restricts_fields:
            for module in self._project.modules.values():
                _learn_literals(module.document, self._mask)
        return found

    def field_outcomes(self) -> Iterator[Finding | Remark]:
        """Each breach of a field policy. It uses the functions that `outcomes` has checked."""
        if not self._policy.restricts_fields:
            return
        for last, job in jobs_in(self._project, self._module, self._standins, self._functions):
            if job is None:
                doubt = "which fields this job reads; review its payload"
                yield Remark(doubt, self._place(self._module.document.span(last)))
                continue
            for breach in job_breaches(job.steps, self._policy):
                call, scope = job.calls[breach.site.step]
                node = call.args[0] if call.args and job.steps[breach.site.step].inputs else call
                place = self._place(scope.module.document.span(node))
                yield breach_finding(breach, place, self._mask)

    def _visit_marking(self, site: CallSite) -> list[FunctionReview]:
        """Tries again with one more `def` marked, for as long as a missing mark is the refusal."""
        marks: dict[ast.AST, Place] = {}
        while True:
            standins = StandIns(self._project, marks) if marks else self._standins
            outcomes = [*self._visit(site, standins)]
            refusals = [f for each in outcomes for f in each.findings if f.code == "statement-body"]
            refused = {finding.place.brief for finding in refusals}
            unmarked: dict[ast.AST, Place] = {}
            for node, scope in standins.definitions.items():
                span = scope.module.document.span
                # A refusal points at the first statement, which may follow a docstring.
                if any(self._place(span(first)).brief in refused for first in node.body[:2]):
                    unmarked[node] = self._place(span(node))
            if unmarked.keys() <= marks.keys():
                return [each._replace(marks=[*marks.values()]) for each in outcomes]
            marks |= unmarked

    def _visit(self, site: CallSite, standins: StandIns) -> Iterator[FunctionReview]:
        place = self._place(self._module.document.span(site.argument))
        if site.owner and (use := task_state_change(site.argument)):
            message = f"`self.{use.attr}` changes the task, but no task object travels"
            hint = "yield what it counts or gathers, and add that up in a reducer or a fold"
            where = self._place(self._module.document.span(use))
            yield FunctionReview(
                site, place, [refusal(ExprserError("task-state", message, hint), where)]
            )
            return
        origins = self._project.origins(site.argument, site.scope)
        targets = [standins.of(origin, called=True) for origin in origins]
        if site.owner:
            targets = [standins.bound(target, site.owner) for target in targets]
        for target in targets or [standins.value(site.argument, site.scope)]:
            is_function = isinstance(target, Definition) or callable(target)
            is_function |= target is UNKNOWN and site.is_rdd_function
            if (site.foreign or not site.certain) and not is_function:
                continue
            if not site.certain:
                doubt = f"whether this `.{site.operator}` is a job's; if so, annotate it as a Job"
                yield FunctionReview(site, place, unknown=[Remark(doubt, place)])
            elif target is UNKNOWN:
                yield FunctionReview(site, place, unknown=[Remark("which function this is", place)])
            else:
                yield self._check(site, target, place)

    def _check(self, site: CallSite, target: Any, place: Place) -> FunctionReview:
        def locate(span: Span | None) -> Place:
            return self._place(span) if span and span.file in self._project.modules else place

        findings: list[Finding] = []
        try:
            if isinstance(target, str):
                names = self._standins.value(site.names, site.scope) if site.names else {}
                resolve = partial(self._standins.in_text, names, site.scope)
                target = text.parse(target)._replace(resolve=resolve)
            elif isinstance(target, Definition):
                self._checked.add(target.node)
            elif target is REFUSED:
                raise not_in_library(ast.unparse(site.argument))
            try:
                checked = check(target, arity=site.arity, policy=self._policy)
            except ExprserError as breach:
                checked = check(target, arity=site.arity, policy=lenient(self._policy))
                findings.append(refusal(breach, locate(breach.span), by_policy=True))
            findings += self._findings(checked, locate)
            if not checked.unknown:
                self._functions[site.argument] = checked.function
            if failing := failing_attribute(self._project, site, checked.function):
                field, hint = failing
                message = f"a group's values are a list, which has no `.{field.name}`"
                raise ExprserError("spark-attribute", message, hint, checked.span(field))
            # A credential has its own finding, and must not become a parameter.
            if checked.unknown and all(each.id != "captured-credential" for each in findings):
                variables = variables_behind(self._project, site.argument, site.scope)
                findings += [frozen_environment(name, place) for name in variables]
        except ExprserError as error:
            return FunctionReview(site, place, [refusal(error, locate(error.span))])
        unknown = [Remark(f"the value of `{name}`", locate(span)) for name, span in checked.unknown]
        if site.foreign and (array := array_attribute(checked.function)):
            doubt = f"what `.{array.name}` is read of, since arrays are not plain data"
            unknown.append(Remark(doubt, locate(checked.span(array))))
        return FunctionReview(site, place, findings, unknown)

    def _findings(
        self, checked: Checked, locate: Callable[[Span | None], Place]
    ) -> Iterator[Finding]:
        step = lone(checked.function)
        # A call of an unknown function stands in the tree as a host function.
        allowed = {re.sub(r"\W", "_", name) for name, _ in checked.unknown}
        allowed.update(self._policy.host_names)
        self._mask.learn_from([step])
        yield from check_step(
            step, lambda node: locate(checked.span(node or checked.function)), self._mask, allowed
        )
        for node in host_calls(step):
            if self._policy != DEFAULT and node.name not in allowed:
                try:
                    self._policy.host(node.name)
                except ExprserError as error:
                    yield refusal(error, locate(checked.span(node)), by_policy=True)
        for name, span in _unknown_values(checked):
            if credentials.is_credential(name, "(unknown)"):
                yield credential(name, locate(span))

    def _place(self, span: Span) -> Place:
        return self._project.modules[span.file].document.place(span)


def _unknown_values(checked: Checked) -> Iterator[tuple[str, Span | None]]:
    """How the source spells each unknown value that would travel, such as `os.getenv("A")`."""
    names = dict(checked.unknown)
    for node in tree.all_nodes(checked.function):
        span = checked.span(node)
        match node:
            case tree.Captured(name) if name in names:
                yield name, span
            case tree.Host() | tree.Method(tree.Captured(_, None)) if span:
                if lookup := _LOOKUP.match(span.text, span.column - 1):
                    yield f"{lookup[0]})", span


def _learn_literals(document: Document, mask: Mask) -> None:
    """Teaches `mask` the credentials written in a file, which a quoted line may hold unused."""
    for node in ast.walk(document.module):
        for name, value in _named_values(node):
            if isinstance(value, ast.Lambda):
                continue
            literals = [n for n in ast.walk(value) if isinstance(n, ast.Constant)]
            if isinstance(value, ast.Subscript | ast.Call):
                # In `os.environ.get("TOKEN", "...")` only the default is a credential.
                literals = literals[1:]
            for literal in literals:
                if credentials.is_credential(name, literal.value):
                    mask.learn(name, literal.value)
                    _learn_spelling(document, literal, mask)
        if isinstance(node, ast.Constant) and mask.covers(node.value):
            _learn_spelling(document, node, mask)


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    pairs: Sequence[tuple[Any, Any]] = ()
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) | ast.Dict(targets, values):
            pairs = [*zip(targets, values, strict=False)]
        case ast.Assign(targets, value):
            pairs = [(target, value) for target in targets]
        case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value):
            pairs = [(target, value)]
        case ast.keyword(str(name), value):
            pairs = [(ast.Name(name), value)]
        case ast.arguments(args=params, defaults=values):
            pairs = [(ast.Name(p.arg), v) for p, v in zip(params[::-1], values[::-1], strict=False)]
    for target, value in pairs:
        match getattr(target, "slice", target):
            case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)):
                if value and credentials.is_credential(name, "0" * 32):
                    yield name, value


def _learn_spelling(document: Document, literal: ast.Constant, mask: Mask) -> None:
    """A literal that has escapes, or is in pieces, does not stand in its line as its value."""
    span = document.span(literal)
    spelled = span.text[span.column - 1 :][: span.width]
    if str(literal.value) not in spelled:
        rest = document.lines[literal.lineno : literal.end_lineno]
        rest[-1:] = [line.encode()[: literal.end_col_offset].decode() for line in rest[-1:]]
        for piece in (spelled, *rest):
            mask.add(piece.strip())
