"""Following a name to what it stands for, across a project's own files.

An origin is a `Binding` whose source is no longer a name: an expression, a definition, a
parameter, another of the project's modules, or an `Import` of something outside the project.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from exprser.errors import ExprserError

from .documents import read_document
from .scopes import Binding, Import, Module, Scope

_OUTSIDE = sys.stdlib_module_names | {"exprser", "exprser_runtime"}
_MOST_ORIGINS = 32


class Project:
    """The files that the reviewed ones import. `roots` are folders to look for them in."""

    def __init__(self, roots: Sequence[str]) -> None:
        self._roots = roots
        self.modules: dict[str, Module] = {}
        """By the path that is shown."""
        self._found: dict[str, Module | None] = {}
        self._origins: dict[ast.AST, list[Binding]] = {}

    def add(self, module: Module) -> Module:
        self.modules[module.document.file] = module
        self._found[os.path.abspath(module.document.file)] = module
        return module

    def origins(self, node: ast.AST, scope: Scope) -> list[Binding]:
        """Everything that `node` may stand for. A name that is bound nowhere has none."""
        if not isinstance(node, ast.Name | ast.Attribute):
            return [Binding(node, scope)]
        if node not in self._origins:
            self._origins[node] = [Binding(None, scope)]  # What a name bound to itself is.
            if isinstance(node, ast.Name):
                self._origins[node] = self.named(node.id, scope)
            else:
                owners = self.origins(node.value, scope)
                found = [each for owner in owners for each in self.members(owner, node.attr)]
                self._origins[node] = _distinct(found) or [Binding(node, scope)]
        return self._origins[node]

    def named(self, name: str, scope: Scope) -> list[Binding]:
        found = self._followed(scope.lookup(name))
        for starred in () if found else scope.module.starred:
            [module] = self._imported(starred, scope.module.top)
            if isinstance(module.source, ast.Module) and name in module.scope.bindings:
                return self.members(module, name)
            if starred.dotted.startswith("exprser") and name in _exported(starred.dotted):
                return self.members(module, name)
        if name in scope.module.altered:
            return [b if _is_fixed(b.source) else Binding(None, scope) for b in found]
        return found

    def members(self, owner: Binding, name: str) -> list[Binding]:
        """The origins of an attribute, where its owner is of a kind that can be looked into."""
        source, scope = owner
        match source:
            case Import(dotted):
                return [Binding(Import(f"{dotted}.{name}"), scope)]
            case ast.Module() if name in scope.bindings:
                return self.named(name, scope)
            case ast.Module():
                return self._imported(Import(name, 1), scope)
            case ast.ClassDef():
                return self._followed(scope.module.scopes[source].bindings.get(name, []))
            case ast.Call(ast.Attribute(attr="broadcast"), [value]) if name == "value":
                return self.origins(value, scope)
        return []

    def dotted(self, node: ast.AST, scope: Scope) -> str:
        """The full name of what `node` stands for, if that is surely from outside the project."""
        match self.origins(node, scope):
            case [Binding(Import(dotted))]:
                return dotted
        return ""

    def _followed(self, bindings: Sequence[Binding]) -> list[Binding]:
        found: list[Binding] = []
        for source, scope in bindings[:_MOST_ORIGINS]:
            if isinstance(source, Import):
                found += self._imported(source, scope)
            else:
                found += (source and self.origins(source, scope)) or [Binding(source, scope)]
        return _distinct(found)

    def _imported(self, imported: Import, scope: Scope) -> list[Binding]:
        parts = imported.dotted.split(".")
        for folder in self._folders(imported, scope.module.document.file):
            fewest = 0 if imported.level else 1  # `from . import x` may mean the folder itself.
            for count in reversed(range(fewest, len(parts) + 1)):
                module = self._module(os.path.join(folder, *parts[:count]))
                # A package may import its own submodule by the name that is being looked up.
                if module and module is not scope.module:
                    found = [Binding(module.document.module, module.top)]
                    for part in parts[count:]:
                        found = [each for owner in found for each in self.members(owner, part)]
                    return found or [Binding(None, scope)]
        return [Binding(None if imported.level else imported, scope)]

    def _folders(self, imported: Import, file: str) -> Iterator[str]:
        folder = os.path.dirname(file)
        if imported.level:
            yield os.path.join(folder, *[os.pardir] * (imported.level - 1))
        elif imported.dotted.partition(".")[0] not in _OUTSIDE:
            yield folder
            while os.path.isfile(os.path.join(folder, "__init__.py")) and folder != os.sep:
                folder = os.path.dirname(os.path.abspath(folder))
            yield from (folder, *self._roots)

    def _module(self, stem: str) -> Module | None:
        for file in (os.path.join(stem, "__init__.py"), f"{stem}.py"):
            key = os.path.abspath(file)
            if key not in self._found:
                self._found[key] = None
                if os.path.isfile(file):
                    with suppress(ExprserError, OSError):  # What it defines is then unknown.
                        self.add(Module(read_document(os.path.normpath(file))))
            if self._found[key]:
                return self._found[key]
        return None


def _distinct(bindings: Sequence[Binding]) -> list[Binding]:
    return [*{binding.source: binding for binding in bindings}.values()][:_MOST_ORIGINS]


def _is_fixed(source: object) -> bool:
    """Whether changing an attribute or an item of it leaves it what it was."""
    return isinstance(source, Import | ast.Module | ast.FunctionDef | ast.arg)


def _exported(package: str) -> Sequence[str]:
    return getattr(sys.modules.get(package), "__all__", ())
