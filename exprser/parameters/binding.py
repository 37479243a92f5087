"""Filling a loaded tree's parameters and secrets, once, before anything runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from .. import tree, values
from ..errors import ExprserError, PayloadError
from ..policy import Policy
from .declaration import checked_value, describe, placeholder
from .secrets import Secret

Root = TypeVar("Root", tree.Function, tuple[tree.Step, ...])

PSEUDONYM = "exprser.pseudonym"
"""The library entry that a bound `Pseudonym` node calls."""


def _nodes(root: tree.Function | tuple[tree.Step, ...]) -> Iterator[tree.Node]:
    if isinstance(root, tree.Function):
        return tree.all_nodes(root)
    return tree.all_nodes(*(function for step in root for function in step.functions))


def declared(root: tree.Function | tuple[tree.Step, ...]) -> dict[str, tree.Param]:
    """The parameters of a function or job, in order of name. Each has one declaration."""
    found: dict[str, tree.Param] = {}
    for node in _nodes(root):
        if type(node) is tree.Param:
            first = found.setdefault(node.name, node)
            if first is not node and values.encode([*first]) != values.encode([*node]):
                raise PayloadError(
                    "bad-parameter",
                    f"the parameter {node.name!r} is declared in two ways",
                    "call exprser.param once for each name, and share the result",
                )
    return dict(sorted(found.items()))


def secret_names(root: tree.Function | tuple[tree.Step, ...]) -> list[str]:
    """The secrets that a function or job uses, in order of name."""
    return sorted({node.secret for node in _nodes(root) if type(node) is tree.Pseudonym})


def bind(root: Root, params: Mapping[str, Any] | None, policy: Policy) -> Root:
    """`root`, which is validated, with constants in place of its parameters and secrets."""
    bound = checked(root, params)
    keys = {name: Secret(name, policy.secret(name)) for name in secret_names(root)}
    return _replaced(root, bound, keys)


def with_placeholders(root: Root) -> Root:
    """As `bind`, with made-up values and no keys, for a tree that is analysed but never run."""
    bound = {name: placeholder(each) for name, each in declared(root).items()}
    return _replaced(root, bound, {name: Secret(name) for name in secret_names(root)})


def _replaced(root: Root, bound: dict[str, Any], keys: dict[str, Secret]) -> Root:
    if not bound and not keys:
        return root
    binder = _Binder(bound, keys)
    if isinstance(root, tree.Function):
        return binder.function(root)
    return tuple(
        step._replace(functions=tuple(f and binder.function(f) for f in step.functions))
        for step in root
    )


def checked(
    root: tree.Function | tuple[tree.Step, ...], params: Mapping[str, Any] | None
) -> dict[str, Any]:
    """A private copy of `params`, if they give exactly the declared parameters valid values."""
    declarations = declared(root)
    params = {} if params is None else params
    if not isinstance(params, Mapping):
        hint = 'write params={"name": value}'
        raise ExprserError("bad-parameter-value", "params= is not a mapping", hint)
    for name in params:
        if name not in declarations:
            raise ExprserError(
                "unknown-parameter",
                f"there is no parameter {name!r:.60}",
                f"the parameters are {', '.join(declarations)}" if declarations else "leave it out",
            )
    if missing := [each for each in declarations.values() if each.name not in params]:
        raise ExprserError(
            "missing-parameter",
            f"no value was given for {'; '.join(describe(each)[:200] for each in missing)}",
            f"pass --param {missing[0].name}=VALUE, or params={{{missing[0].name!r}: value}}",
        )
    return {name: checked_value(each, params[name]) for name, each in declarations.items()}


class _Binder:
    """Copies a tree. A helper that several calls share stays shared."""

    def __init__(self, params: dict[str, Any], keys: dict[str, Secret]) -> None:
        self._params = params
        self._keys = keys
        self._functions: dict[int, tree.Function] = {}

    def function(self, function: tree.Function) -> tree.Function:
        if id(function) not in self._functions:
            self._functions[id(function)] = function._replace(body=self._part(function.body))
        return self._functions[id(function)]

    def _part(self, part: Any) -> Any:
        """A node, a tuple of nodes, or any other field of a node."""
        match part:
            case tree.Param(name):
                return tree.Captured(name, self._params[name])
            case tree.Pseudonym(name, text):
                key = tree.Captured(name, self._keys[name])
                return tree.Call(PSEUDONYM, (key, self._part(text)))
            case tree.Function():
                return self.function(part)
            case tree.Const() | tree.Captured() | tree.RecordType():
                return part
            case tuple():
                return tuple.__new__(type(part), [*map(self._part, part)])
        return part
