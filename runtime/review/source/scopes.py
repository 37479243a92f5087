"""Where each name in a module is bound, found in one pass over its syntax.

No flow is followed: a scope lists every binding of a name, wherever in the scope it stands.
"""

from __future__ import annotations

import ast
from typing import NamedTuple

from .documents import Document

_MUTATORS = frozenset(
    "add append clear discard extend insert pop remove setdefault update".split()  # noqa: SIM905
)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Import(NamedTuple):
    dotted: str
    level: int = 0
    """How many dots a relative import has."""


class Binding(NamedTuple):
    source: ast.AST | Import | None
    """The assigned expression, the `def`, `class` or parameter, or None if it is none of these."""
    scope: Scope
    """Where `source` is evaluated."""


class Scope:
    def __init__(self, node: ast.AST, parent: Scope | None, module: Module) -> None:
        self.node = node
        self.parent = parent
        self.module = module
        self.bindings: dict[str, list[Binding]] = {}
        self.shared: dict[str, Scope] = {}
        """Names declared `global` or `nonlocal`, with the scope that holds them."""
        self.returns: list[ast.expr] = []

    def bind(self, name: str, source: ast.AST | Import | None) -> None:
        self.shared.get(name, self).bindings.setdefault(name, []).append(Binding(source, self))

    def lookup(self, name: str) -> list[Binding]:
        scope: Scope | None = self
        while scope:
            if name in scope.bindings and (scope is self or type(scope.node) is not ast.ClassDef):
                return scope.bindings[name]
            scope = scope.parent
        return []


class Module:
    """A document's scopes, and the syntax in them that a review looks at."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.top = Scope(document.module, None, self)
        self.scopes: dict[ast.AST, Scope] = {}
        """The scope inside each `def`, `class` and lambda."""
        self.calls: list[tuple[ast.Call, Scope]] = []
        self.attributes: dict[str, list[Binding]] = {}
        """What is assigned to an attribute of each name, on any object."""
        self.altered: set[str] = set()
        """Names whose value is changed in place somewhere."""
        self.imported: set[str] = set()
        """The top-level packages that it imports."""
        self.starred: list[Import] = []
        assigned: dict[ast.AST, ast.expr] = {}
        pending: list[tuple[ast.AST, Scope]] = [(document.module, self.top)]
        while pending:
            node, scope = pending.pop()
            scope = self._visit(node, scope, assigned)
            pending += [(child, scope) for child in ast.iter_child_nodes(node)][::-1]

    def _visit(self, node: ast.AST, scope: Scope, assigned: dict[ast.AST, ast.expr]) -> Scope:
        """Notes what `node` binds, and gives the scope of its children."""
        match node:
            case ast.Load() | ast.Constant():
                pass
            case ast.Name(name, context):
                if type(context) is ast.Store:
                    scope.bind(name, assigned.get(node))
            case ast.Call(callee):
                self.calls.append((node, scope))
                if isinstance(callee, ast.Attribute) and callee.attr in _MUTATORS:
                    self._alter(callee)
            case ast.Attribute(_, name, ast.Store()):
                self.attributes.setdefault(name, []).append(Binding(assigned.get(node), scope))
                self._alter(node)
            case ast.Subscript(ctx=ast.Store() | ast.Del()):
                self._alter(node)
            case ast.Assign(targets, value):
                for target in targets:
                    _pair(target, value, assigned)
            case ast.AnnAssign(target, _, ast.expr() as value) | ast.NamedExpr(target, value):
                assigned[target] = value
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Lambda():
                if not isinstance(node, ast.Lambda):
                    scope.bind(node.name, node)
                scope = self.scopes[node] = Scope(node, scope, self)
            case ast.arg(name):
                scope.bind(name, node)
            case ast.Return(ast.expr() as value):
                scope.returns.append(value)
            case ast.Import() | ast.ImportFrom():
                self._import(node, scope)
            case ast.Global(names):
                scope.shared |= dict.fromkeys(names, self.top)
            case ast.Nonlocal(names):
                scope.shared |= dict.fromkeys(names, scope.parent or scope)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
                scope.bind(name, None)
            case ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name)):
                scope.bind(name, None)
            case _ if isinstance(node, _COMPREHENSIONS):
                scope = Scope(node, scope, self)
        return scope

    def _alter(self, node: ast.expr) -> None:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name):
            self.altered.add(node.id)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                root = alias.name.partition(".")[0]
                scope.bind(alias.asname or root, Import(alias.name if alias.asname else root))
                self.imported.add(root)
                continue
            self.imported.add((node.module or "").partition(".")[0])
            if alias.name == "*":
                self.starred.append(Import(node.module or "", node.level))
            else:
                dotted = f"{node.module}.{alias.name}" if node.module else alias.name
                scope.bind(alias.asname or alias.name, Import(dotted, node.level))


def _pair(target: ast.expr, value: ast.expr, assigned: dict[ast.AST, ast.expr]) -> None:
    assigned[target] = value
    if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        starred = any(isinstance(part, ast.Starred) for part in (*target.elts, *value.elts))
        if len(target.elts) == len(value.elts) and not starred:
            assigned.update(zip(target.elts, value.elts, strict=True))
