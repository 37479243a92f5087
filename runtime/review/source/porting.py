"""What works under PySpark or mrjob, is accepted by capture, and would still fail in a job."""

from __future__ import annotations

import ast

from exprser import tree

from .origins import Project
from .sites import CallSite

_GROUPS = {"groupByKey": 0, "groupBy": 0, "cogroup": 1, "groupWith": 1}
"""Operators that give `(key, values)`, with how many tuples the values are inside."""
_KEEP_RECORDS = frozenset(
    """filter cache persist sortBy sortByKey repartition coalesce partitionBy sample distinct
    union""".split()  # noqa: SIM905
)
_GROUP_ATTRIBUTES = ("data", "index", "maxindex")
"""Of PySpark's ResultIterable. A job gives a group's values as a plain list."""
_ARRAY_ATTRIBUTES = ("shape", "dtype", "ndim", "T")


def task_state_change(method: ast.AST) -> ast.Attribute | None:
    """An attribute of `self` through which an mrjob task keeps state between records."""
    for node in ast.walk(method):
        match node:
            case ast.Attribute(ctx=ast.Store()) as changed:
                pass
            case ast.Subscript(ast.Attribute() as changed, ctx=ast.Store() | ast.Del()):
                pass
            case ast.Call(ast.Attribute(attr="increment_counter" | "set_status") as changed):
                pass
            case _:
                continue
        if getattr(changed.value, "id", None) == "self":
            return changed
    return None


def failing_attribute(
    project: Project, site: CallSite, function: tree.Function
) -> tuple[tree.Field, str] | None:
    """An attribute that only PySpark's own values have, and what to write instead."""
    group = _group_path(project, site)
    return None if group is None else _attribute_of(function, {0: ()}, group)


def array_attribute(function: tree.Function) -> tree.Field | None:
    """An attribute that suggests that the records hold arrays, which are not plain data."""
    nodes = tree.all_nodes(function)
    return next((n for n in nodes if type(n) is tree.Field and n.name in _ARRAY_ATTRIBUTES), None)


Path = tuple[int | None, ...]
"""Positions within a function's first argument. None is any position."""


def _group_path(project: Project, site: CallSite) -> Path | None:
    """Where a group's values are in the site's argument, if the records come from a grouping."""
    only_values = site.operator in ("mapValues", "flatMapValues")
    node, scope, seen = site.receiver, site.scope, set()
    while node and node not in seen:
        seen.add(node)
        match project.origins(node, scope):
            case [(ast.Call(ast.Attribute(node, op)), scope)] if op in _GROUPS:
                within_value = (None,) * _GROUPS[op]
                return within_value if only_values else (1, *within_value)
            case [(ast.Call(ast.Attribute(node, op)), scope)] if op in (*_KEEP_RECORDS, "values"):
                only_values |= op == "values"
            case _:
                break
    return None


def _attribute_of(
    function: tree.Function, paths: dict[int, Path], group: Path
) -> tuple[tree.Field, str] | None:
    """`paths` has the variables that are known to be parts of the site's argument."""

    def path(node: tree.Node) -> Path | None:
        match node:
            case tree.Var(slot):
                return paths.get(slot)
            case tree.Index(owner, tree.Const(int(at))) if (outer := path(owner)) is not None:
                return (*outer, at)
        return None

    def bind(target: tree.Node, found: Path) -> None:
        if isinstance(target, tree.Var):
            paths[target.slot] = found
        elif isinstance(target, tree.Unpack):
            for at, part in enumerate(target.targets):
                bind(part, (*found, at))

    for node in tree.walk(function.body):
        match node:
            case tree.Let(value, targets) if (found := path(value)) is not None:
                for target in targets:
                    bind(target, found)
            case tree.Apply(helper, args):
                given = {at: each for at, each in enumerate(map(path, args)) if each is not None}
                if given and (inside := _attribute_of(helper, given, group)):
                    return inside
            case tree.Field(owner, name) if name in _GROUP_ATTRIBUTES:
                if _matches(path(owner), group):
                    return node, "use the values themselves, or `len(values)`"
    return None


def _matches(path: Path | None, pattern: Path) -> bool:
    if path is None or len(path) != len(pattern):
        return False
    return all(wanted in (None, at) for wanted, at in zip(pattern, path, strict=True))
