"""Source as a reviewer is shown it: credentials masked, and long values named but left out."""

from __future__ import annotations

import ast
import re
from collections.abc import Sized
from functools import reduce
from typing import Any, NamedTuple

from exprser import tree, values
from exprser.errors import counted
from exprser.render.module import Module, NamedValue
from exprser.render.syntax import name
from exprser.render.text import raw, write
from exprser.render.values import spell_pattern
from exprser.values.credentials import as_str

from .contents import named_functions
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
        cut = "; --full shows it" if self.source is None else ""
        return f"{self.identifier} = {self.source or '...'}  # {origin}{self.summary}{cut}"


class Listing(Module):
    def __init__(self, mask: Mask, *, full: bool = False) -> None:
        super().__init__()
        self.mask = mask
        self._full = full

    def value(self, value: Any) -> ast.expr:
        if isinstance(value, re.Pattern):
            return spell_pattern(value, self._text(value.pattern, pattern=True), self)
        return self._text(value) if isinstance(value, str | bytes) else super().value(value)

    def _text(self, text: str | bytes, pattern: bool = False) -> ast.expr:
        """As a sum such as `'key=' + MASKED`, which no literal can be mistaken for."""
        terms: list[ast.expr] = []
        for at, stretch in enumerate(self.mask.split(as_str(text), pattern=pattern)):
            literal = ast.Constant(stretch if isinstance(text, str) else stretch.encode("latin-1"))
            if at:
                terms.append(name(MASK))
            if stretch or not text:
                terms.append(raw(literal) if pattern else literal)
        return reduce(lambda left, right: ast.BinOp(left, ast.Add(), right), terms)

    def literal(self, value: Any) -> ast.expr:
        """In place if it can be shown whole, and otherwise among the constants."""
        if self._is_large(len(values.encode(value))) or self.mask.covers(value):
            return self.constant("literal", value)
        return self.value(value)

    def constant(self, spelling: str, value: Any) -> ast.expr:
        return super().constant(self.mask.hide(spelling), value)

    def _is_large(self, size: int) -> bool:
        return size > SMALL and not self._full

    def describe(self, constant: NamedValue) -> Value:
        identifier, spelling, value = constant
        size = len(values.encode(value))
        length = len(value) if isinstance(value, Sized) and type(value) is not range else None
        shown = not self._is_large(size)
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
        """The record classes, parameters, secrets and helpers met so far."""
        declared = "\n".join(map(write, self.declarations.values()))
        records, helpers = (map(write, each.values()) for each in (self.records, self.helpers))
        return [*records, *filter(None, [declared]), *helpers]
