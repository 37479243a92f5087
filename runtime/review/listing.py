"""Source as a reviewer is shown it: credentials masked, and long values named but left out."""

from __future__ import annotations

import ast
from collections.abc import Sized
from typing import Any, NamedTuple

from exprser import tree, values
from exprser.render.module import Constant, Module
from exprser.render.syntax import name
from exprser.render.text import write

from .contents import named_functions
from .findings import counted
from .masking import MASK, Mask

SMALL = 1024
"""Encoded bytes up to which a value is shown."""


class Value(NamedTuple):
    """A captured value, a step's option, or a literal too long to show in place."""

    identifier: str
    """What the source that is shown calls it."""
    name: str
    """What its author called it."""
    type: str
    length: int | None
    bytes: int
    source: str | None
    """None if it is too large to show."""

    @property
    def summary(self) -> str:
        length = [] if self.length is None else [f"length {self.length:,}"]
        return ", ".join([self.type, *length, counted(self.bytes, "byte")])

    def __str__(self) -> str:
        origin = "" if self.name == self.identifier else f"{ascii(self.name)[1:-1]:.100}: "
        return f"{self.identifier} = {self.source or '...'}  # {origin}{self.summary}"


class Listing(Module):
    def __init__(self, mask: Mask, *, full: bool = False) -> None:
        super().__init__()
        self._mask = mask
        self._full = full
        self._masked = 0

    def value(self, value: Any) -> ast.expr:
        if not self._mask.covers(value):
            return super().value(value)
        self._masked += 1
        return name(MASK)

    def literal(self, value: Any) -> ast.expr:
        """In place if it can be shown whole, and otherwise among the constants."""
        if not self._is_large(len(values.encode(value))):
            before = self._masked
            written = self.value(value)
            if self._masked == before:
                return written
        return self.constant("literal", value)

    def constant(self, spelling: str, value: Any) -> ast.expr:
        return super().constant(self._mask.hide(spelling), value)

    def _is_large(self, size: int) -> bool:
        return size > SMALL and not self._full

    def describe(self, constant: Constant) -> Value:
        identifier, spelling, value = constant
        size = len(values.encode(value))
        length = len(value) if isinstance(value, Sized) and type(value) is not range else None
        shown = self._mask.covers(value) or not self._is_large(size)
        source = write(self.value(value)) if shown else None
        return Value(identifier, spelling, ascii(type(value).__name__)[1:-1], length, size, source)

    def functions(self, step: tree.Step) -> dict[str, str]:
        """The source of a step's functions, by parameter. A named one is among the helpers."""
        written = {role: self.function(each) for role, each in named_functions(step)}
        return {
            role: node.name if isinstance(node, ast.FunctionDef) else write(node)
            for role, node in written.items()
        }

    def definitions(self) -> list[str]:
        """The record classes and the helpers met so far."""
        return [*map(write, [*self.records.values(), *self.helpers.values()])]
