"""The places where source hands a function to exprser, or to PySpark, Dask or mrjob."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...job.operators import METHODS, OPERATORS, Argument
from ..findings import MRJOB_TASKS
from .origins import Project
from .scopes import Binding, Import, Module, Scope

JOB = ("exprser_runtime.Job", "exprser_runtime.api.Job")
_ANY_ARITY = -1
_ENTRIES = {
    "exprser.serialize": (Argument("function", _ANY_ARITY),),
    "exprser.portable": (Argument("function", _ANY_ARITY),),
    "exprser_runtime.map_reduce": (Argument("mapper", 1), Argument("reducer", 2)),
}
_MARKS = ("exprser.helper", "exprser.portable")

_FOREIGN: dict[str, tuple[int | None, ...]] = {
    **dict.fromkeys(("map", "flatMap", "filter", "mapValues", "flatMapValues", "keyBy"), (1,)),
    **dict.fromkeys(("groupBy", "sortBy", "foreach", "mapPartitions", "foreachPartition"), (1,)),
    **dict.fromkeys(("reduce", "reduceByKey", "reduceByKeyLocally", "treeReduce"), (2,)),
    **dict.fromkeys(("aggregate", "aggregateByKey", "treeAggregate"), (None, 2, 2)),
    **dict.fromkeys(("top", "takeOrdered", "topk"), (None, 1)),
    **dict.fromkeys(("max", "min", "remove", "groupby", "distinct", "map_partitions"), (1,)),
    **dict.fromkeys(("starmap", "udf"), (_ANY_ARITY,)),
    "mapPartitionsWithIndex": (2,),
    "combineByKey": (1, 2, 2),
    "foldByKey": (None, 2),
    "fold": (2, 2),  # Dask's function comes first, and PySpark's second.
    "foldby": (1, 2, None, 2),
    "accumulate": (2,),
    "reduction": (1, 1),
    "register": (None, _ANY_ARITY),
}
"""The arity of each positional argument of PySpark's and Dask's operators."""
_RDD_ONLY = re.compile(r"(map|flatMap)(Values|Partitions\w*)?|keyBy|\w+ByKey")
_FOREIGN_SIGNS = re.compile(r"spark|dask|mrjob|rdd|\bsc\b|ByKey|flatMap", re.IGNORECASE)

_TAKING = [name for name, operator in METHODS.items() if operator.functions]
_SIGNS = re.compile(rf"exprser|\.\s*(?:{'|'.join(_TAKING)})\s*\(")


class CallSite(NamedTuple):
    operator: str
    argument: ast.expr | ast.FunctionDef
    scope: Scope
    arity: int | None = None
    names: ast.expr | None = None
    """The `names=` that goes with a lambda's text."""
    certain: bool = True
    """False if the receiver may be a job, or may be something else with such a method."""
    foreign: bool = False
    """It is PySpark's, Dask's or mrjob's."""
    receiver: ast.expr | None = None
    """What a foreign operator is called on."""
    owner: Binding | None = None
    """The class of an mrjob task."""

    @property
    def is_rdd_function(self) -> bool:
        """The argument must be a function. That of `filter`, say, may be a DataFrame's column."""
        return self.foreign and bool(self.arity and _RDD_ONLY.fullmatch(self.operator))


def may_have_sites(text: str, *, migrate: bool) -> bool:
    """A quick test that spares most files the search. Python normalizes names outside ASCII."""
    found = _SIGNS.search(text) or (migrate and _FOREIGN_SIGNS.search(text))
    return bool(found) or not text.isascii()


class CallSites:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._jobs: dict[object, bool] = {}

    def find(self, module: Module, *, migrate: bool) -> Iterator[CallSite]:
        foreign = migrate and any(map(_FOREIGN_SIGNS.search, module.document.lines))
        for node, scope in module.scopes.items():
            if isinstance(node, ast.FunctionDef) and scope.parent:
                marks = [getattr(mark, "func", mark) for mark in node.decorator_list]
                for dotted in (self._project.dotted(mark, scope.parent) for mark in marks):
                    if dotted in _MARKS:
                        yield CallSite(dotted, node, scope.parent)
                    elif foreign and dotted.endswith(".udf"):
                        yield CallSite("udf", node, scope.parent, foreign=True)
        for node, scope in module.scopes.items():
            if foreign and isinstance(node, ast.ClassDef) and self._is_mrjob(node, scope, set()):
                yield from _mrjob_tasks(node, scope)
        for call, scope in module.calls:
            own = [*self._own(call, scope)]
            if foreign and not any(site.certain for site in own):
                own = [*self._foreign(call, scope)] or own
            yield from own

    def _own(self, call: ast.Call, scope: Scope) -> Iterator[CallSite]:
        dotted = self._project.dotted(call.func, scope)
        if dotted in _ENTRIES:
            yield from _arguments(dotted, _ENTRIES[dotted], call, scope)
        match call.func:
            case ast.Attribute(_, "step") if dotted.startswith(JOB):
                yield from _generic(call, scope)
            case ast.Attribute(receiver, op) if op in _TAKING and not dotted:
                certain = self.is_job(receiver, scope)
                if certain or "exprser_runtime" in scope.module.imported:
                    for site in _arguments(op, METHODS[op].params, call, scope):
                        yield site._replace(certain=certain)

    def _foreign(self, call: ast.Call, scope: Scope) -> Iterator[CallSite]:
        dotted = self._project.dotted(call.func, scope)
        name = dotted.rpartition(".")[2] or getattr(call.func, "attr", "")
        if name not in _FOREIGN or (dotted and not dotted.startswith(("pyspark.", "dask."))):
            return
        arities, receiver = _FOREIGN[name], getattr(call.func, "value", None)
        given = [
            *((node, arity) for node, arity in zip(call.args, arities, strict=False) if arity),
            *((keyword.value, None) for keyword in call.keywords),
        ]
        # Dask passes the other arguments of `map` on to the function.
        extra = len(call.args) + len(call.keywords) > 1 and name in ("map", "map_partitions")
        for node, arity in given:
            wanted = None if extra or arity == _ANY_ARITY else arity
            yield CallSite(name, node, scope, wanted, foreign=True, receiver=receiver)

    def _is_mrjob(self, cls: ast.ClassDef, scope: Scope, seen: set[ast.ClassDef]) -> bool:
        seen.add(cls)
        for base in cls.bases:
            for source, where in self._project.origins(base, scope):
                if isinstance(source, Import) and source.dotted.startswith("mrjob."):
                    return source.dotted.endswith(".MRJob")
                if isinstance(source, ast.ClassDef) and source not in seen:
                    return self._is_mrjob(source, where, seen)
        return False

    def is_job(self, node: ast.AST, scope: Scope) -> bool:
        """Whether some way through the code makes `node` a job."""
        while isinstance(node, ast.Call) and getattr(node.func, "attr", "") in METHODS:
            assert isinstance(node.func, ast.Attribute)
            node = node.func.value
        if node not in self._jobs:
            self._jobs[node] = False
            self._jobs[node] = any(map(self._gives_job, self._project.origins(node, scope)))
        return self._jobs[node]

    def _gives_job(self, origin: Binding) -> bool:
        source, scope = origin
        match source:
            case Import(dotted):
                return dotted.startswith(JOB)
            case ast.Call(ast.Attribute(_, op)) if op in METHODS:
                return self.is_job(source, scope)
            case ast.Call(callee):
                return self.is_job(callee, scope)
            case ast.FunctionDef(returns=declared):
                inner = scope.module.scopes[source]
                return self._any_job([declared, *inner.returns], inner)
            case ast.Lambda(_, body):
                return self.is_job(body, scope.module.scopes[source])
            case ast.IfExp(_, then, otherwise):
                return self._any_job([then, otherwise], scope)
            case ast.Attribute(_, name):
                stored = scope.module.attributes.get(name, [])
                return any(isinstance(v, ast.AST) and self.is_job(v, at) for v, at in stored)
            case ast.arg(name, annotation):
                return self._any_job([annotation], scope) or self._is_given_job(name, scope)
        return False

    def _any_job(self, nodes: Sequence[ast.AST | None], scope: Scope) -> bool:
        return any(self.is_job(node, scope) for node in nodes if node)

    def _is_given_job(self, parameter: str, scope: Scope) -> bool:
        """Whether a call in the same module passes a job for this parameter."""
        function = scope.node
        if not isinstance(function, ast.FunctionDef):
            return False
        params = [Argument(each.arg) for each in (*function.args.posonlyargs, *function.args.args)]
        return any(
            param.name == parameter and self.is_job(node, at)
            for call, at in scope.module.calls
            if getattr(call.func, "id", None) == function.name
            for param, node in bound_arguments(params, call)
        )


def _mrjob_tasks(cls: ast.ClassDef, scope: Scope) -> Iterator[CallSite]:
    """The methods that have a task's name, or that an `MRStep` gives that task."""
    tasks = {task: task for task in MRJOB_TASKS}
    for node in ast.walk(cls):
        if isinstance(node, ast.keyword) and node.arg in MRJOB_TASKS:
            tasks[getattr(node.value, "attr", "")] = node.arg
    for method in cls.body:
        if isinstance(method, ast.FunctionDef) and method.name in tasks:
            yield CallSite(
                tasks[method.name], method, scope, foreign=True, owner=Binding(cls, scope)
            )


def bound_arguments(
    params: Sequence[Argument], call: ast.Call
) -> Iterator[tuple[Argument, ast.expr]]:
    yield from zip(params, call.args, strict=False)
    for keyword in call.keywords:
        yield from ((param, keyword.value) for param in params if param.name == keyword.arg)


def _arguments(
    op: str, params: Sequence[Argument], call: ast.Call, scope: Scope
) -> Iterator[CallSite]:
    names = next((keyword.value for keyword in call.keywords if keyword.arg == "names"), None)
    for param, node in bound_arguments(params, call):
        if param.arity is not None and not is_none(node):
            yield CallSite(
                op, node, scope, None if param.arity == _ANY_ARITY else param.arity, names
            )
    yield from (CallSite(op, keyword.value, scope) for keyword in call.keywords if not keyword.arg)


def _generic(call: ast.Call, scope: Scope) -> Iterator[CallSite]:
    """The functions of `Job.step(op, inputs, functions)`."""
    params = [Argument("op"), Argument("inputs"), Argument("functions")]
    given = {param.name: node for param, node in bound_arguments(params, call)}
    match given:
        case {"op": ast.Constant(str(op)), "functions": ast.List(nodes) | ast.Tuple(nodes)} if (
            op in OPERATORS
        ):
            yield from _arguments(
                op, OPERATORS[op].functions, ast.Call(call.func, nodes, []), scope
            )
        case {"functions": node}:
            yield CallSite("step", node, scope)


def is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None
