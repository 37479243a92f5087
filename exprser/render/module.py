"""The Python module that a payload's functions are written into.

It gathers what they need from outside themselves, each thing once and under one identifier.
"""

from __future__ import annotations

import ast
import builtins
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from .. import tree, values
from ..parameters.declaration import is_list, item_type
from .code import Code
from .jobs import job_source
from .names import Names
from .syntax import assign, call, name
from .text import not_renderable, write
from .values import spell


class NamedValue(NamedTuple):
    identifier: str
    spelling: str
    """How the author's source named it."""
    value: Any


class Module:
    def __init__(self) -> None:
        self.names = Names()
        self.imports: set[str] = set()
        self.records: dict[tree.RecordType, ast.Assign] = {}
        self.declarations: dict[tuple[str, str], ast.Assign] = {}
        """Parameters and secrets, by the function that declares each and by name."""
        self.constants: dict[tuple[str, bytes], NamedValue] = {}
        self.helpers: dict[int, ast.FunctionDef] = {}
        self._encodings: dict[int, tuple[Any, bytes]] = {}

    def library(self, dotted: str) -> ast.expr:
        """A builtin, or something in the standard library."""
        root, *attributes = dotted.split(".")
        if attributes and (module := _module_of(root, attributes[0])):
            self.imports.add(module)
        found: ast.expr = name(root)
        for attribute in attributes:
            found = ast.Attribute(found, attribute, ast.Load())
        return found

    def value(self, value: Any) -> ast.expr:
        return spell(value, self)

    def literal(self, value: Any) -> ast.expr:
        return self.value(value)

    def constant(self, spelling: str, value: Any) -> ast.expr:
        if id(value) not in self._encodings:
            self._encodings[id(value)] = value, values.encode(value)
        key = spelling, self._encodings[id(value)][1]
        if key not in self.constants:
            self.constants[key] = NamedValue(
                self.names.claim(spelling, "constant"), spelling, value
            )
        return name(self.constants[key].identifier)

    def parameter(self, declaration: tree.Param) -> ast.expr:
        cls = item_type(declaration)
        kind = self.library(f"{cls.__module__}.{cls.__name__}".removeprefix("builtins."))
        if is_list(declaration):
            kind = ast.Subscript(name("list"), kind, ast.Load())
        bounds = [*declaration._asdict().items()][2:]
        named = [(key, self.value(bound)) for key, bound in bounds if bound is not None]
        return self._declared("exprser.param", declaration.name, [kind], named)

    def secret(self, secret: str) -> ast.expr:
        return self._declared("exprser.secret", secret, [], [])

    def _declared(
        self, maker: str, key: str, args: list[ast.expr], named: list[tuple[str, ast.expr]]
    ) -> ast.expr:
        if (maker, key) not in self.declarations:
            made = call(self.library(maker), ast.Constant(key), *args, named=named)
            self.declarations[maker, key] = assign(self.names.claim(key.upper(), "SLOT"), made)
        return self.declarations[maker, key].targets[0]

    def record(self, record: tree.RecordType) -> ast.expr:
        if record not in self.records:
            made = self._record_class(record)
            self.records[record] = assign(
                self.names.claim(record.name.rpartition(".")[2], "Record"), made
            )
        return self.records[record].targets[0]

    def _record_class(self, record: tree.RecordType) -> ast.expr:
        if record.kind == "row" or "Enum" in record.kind:  # Only the stand-in is known.
            declared = call(self.library("exprser.tree.RecordType"), *map(self.value, record))
            return call(self.library("exprser.values.records.record_class"), declared)
        if record.kind == "namedtuple":
            maker, flag = "collections.namedtuple", "rename"
            is_set = any(field.startswith("_") for field in record.fields)
        else:
            maker, flag = "dataclasses.make_dataclass", "frozen"
            is_set = record.kind == "frozen"
        args = self.value(record.name), self.value([*record.fields])
        return call(self.library(maker), *args, named=[(flag, self.value(True))] if is_set else [])

    def helper(self, function: tree.Function) -> ast.FunctionDef:
        if id(function) not in self.helpers:
            identifier = self.names.claim(function.name, "helper")
            self.helpers[id(function)] = Code(function, self).as_def(identifier)
        return self.helpers[id(function)]

    def function(self, function: tree.Function) -> ast.Lambda | ast.FunctionDef:
        """A payload's or a step's own function: a `def` if it has a name or statements."""
        try:
            # Callees come first, which keeps the stack shallow.
            for helper in tree.functions(function)[:-1]:
                self.helper(helper)
            if function.name or isinstance(function.body, tree.Block):
                return self.helper(function)
            return Code(function, self).as_lambda()
        except RecursionError:
            raise not_renderable() from None

    def argument(self, function: tree.Function | None) -> ast.expr:
        written = self.function(function) if function else ast.Constant(None)
        return name(written.name) if isinstance(written, ast.FunctionDef) else written

    def source(self, loaded: tree.Function | Sequence[tree.Step]) -> str:
        """The whole module, ending with the function or the job."""
        if isinstance(loaded, tree.Function):
            written = self.function(loaded)
            ending, runtime = [write(written)] if isinstance(written, ast.Lambda) else [], []
        else:
            ending, runtime = job_source(loaded, self), ["from exprser_runtime import Job"]
            for definition in self.helpers.values():
                definition.decorator_list = [self.library("exprser.helper")]
        constants = [assign(c.identifier, self.value(c.value)) for c in self.constants.values()]
        paragraphs = [
            [*(f"import {module}" for module in sorted(self.imports)), *runtime],
            [*map(write, [*self.records.values(), *self.declarations.values(), *constants])],
            *([write(helper)] for helper in self.helpers.values()),
            ending,
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


@cache
def _module_of(root: str, attribute: str) -> str | None:
    """What to import to reach `root.attribute`; None if `root` is a builtin."""
    spec = None if hasattr(builtins, root) else find_spec(root)
    if spec and spec.submodule_search_locations and find_spec(f"{root}.{attribute}"):
        return f"{root}.{attribute}"
    return root if spec else None
