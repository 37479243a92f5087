"""Questions about a function's syntax that need no names resolved."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from ...errors import CaptureError
from ..source import Source, Syntax

NO_WRITES: Counter[str] = Counter()


class HelperBody(ast.stmt):
    """Made-up syntax: all the statements of a helper."""

    def __init__(self, function: Syntax) -> None:
        self.function = function


class Callee(ast.expr):
    """Made-up syntax: an expression that is about to be called, so that `a.b` is a method."""

    def __init__(self, function: ast.expr) -> None:
        self.function = function
        ast.copy_location(self, function)


def parameters(node: Syntax, source: Source) -> list[str]:
    """The names of the parameters, all of which must be plain and required."""
    args = node.args
    if args.defaults:
        raise optional(node, source)
    for extra, what in (
        (args.vararg, "*args"),
        (args.kwarg, "**kwargs"),
        (next(iter(args.kwonlyargs), None), "keyword-only parameters"),
    ):
        if extra:
            raise CaptureError(
                "optional-parameter",
                f"a shipped function cannot have {what}",
                "name each parameter, or take one tuple or dict; "
                "if this is a decorator's wrapper, ship the undecorated function",
                source.span(extra),
            )
    return [arg.arg for arg in (*args.posonlyargs, *args.args)]


def optional(node: Syntax, source: Source) -> CaptureError:
    """The refusal of a function with defaults. Rebuilt syntax does not show them."""
    params, defaults = [*node.args.posonlyargs, *node.args.args], node.args.defaults
    frozen = "is frozen when the function is serialized"
    hint, span = f"use a variable from outside instead; it {frozen}", source.span(node)
    if defaults:
        first, default = params[-len(defaults)], defaults[0]
        span = source.span(first, default)
        if isinstance(default, ast.Name) and default.id == first.arg:
            required = ", ".join(param.arg for param in params[: -len(defaults)])
            head = f"def {node.name}({required}):" if isinstance(node, ast.FunctionDef) else ""
            hint = f"write `{head or f'lambda {required}: ...'}`; an outer `{first.arg}` {frozen}"
        else:
            hint = f"drop the default and pass `{first.arg}` in every call, or {hint}"
    message = "a shipped function cannot have a default value"
    return CaptureError("optional-parameter", message, hint, span)


def statements(node: ast.FunctionDef) -> list[ast.stmt]:
    """The body, without its docstring and whatever else does nothing."""
    return [statement for statement in node.body if not is_inert(statement)]


def is_inert(node: ast.stmt) -> bool:
    return isinstance(node, ast.Pass) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    )


def only_expression(node: Syntax) -> ast.expr | None:
    """What the function returns, if that is all that it does."""
    if isinstance(node, ast.Lambda):
        return node.body
    match statements(node):
        case [ast.Return(value)]:
            return value or ast.Constant(None)
        case []:
            return ast.Constant(None)
    return None


def writes(node: Syntax) -> Counter[str]:
    """The function's own names, by how many places assign each."""
    counts: Counter[str] = Counter()
    for inner in _own_nodes(node):
        if isinstance(inner, ast.Name) and not isinstance(inner.ctx, ast.Load):
            counts[inner.id] += 1
        elif isinstance(inner, ast.FunctionDef | ast.ExceptHandler) and inner.name:
            counts[inner.name] += 1
    return counts


def handler_names(node: Syntax) -> Counter[str]:
    return Counter(n.name for n in _own_nodes(node) if isinstance(n, ast.ExceptHandler) and n.name)


def mentions(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def free_names(node: Syntax) -> list[str]:
    """The names that the function may read from around it, sorted."""
    body = [node.body] if isinstance(node, ast.Lambda) else node.body
    own = {*writes(node), *(arg.arg for arg in (*node.args.posonlyargs, *node.args.args))}
    return sorted({name for part in body for name in mentions(part)} - own)


def may_be_lazy(node: Syntax) -> bool:
    """Whether code of the function could still run after it has returned."""
    lazy = ast.GeneratorExp | ast.Yield | ast.YieldFrom | ast.Lambda | ast.FunctionDef
    return any(isinstance(inner, lazy) and inner is not node for inner in ast.walk(node))


def _own_nodes(node: Syntax) -> Iterator[ast.AST]:
    pending: list[ast.AST] = [node.body] if isinstance(node, ast.Lambda) else [*node.body]
    while pending:
        inner = pending.pop()
        yield inner
        if isinstance(inner, ast.comprehension):
            pending += (inner.iter, *inner.ifs)
        elif not isinstance(inner, ast.Lambda | ast.FunctionDef):
            pending += ast.iter_child_nodes(inner)
