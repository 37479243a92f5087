"""Python's `ast` as wrapped ASCII text.

astor lays the text out. It is then parsed back, and given out only if it is the very tree that
went in: a reviewer is never shown other code than what runs.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import astor
from astor.code_gen import Precedence, set_precedence
from astor.source_repr import split_lines

from ..errors import PayloadError

_WIDTH = 96
_MOST_TO_WRAP = 20_000
"""astor's wrapping is quadratic in a line's tokens, so a longer text is only filled."""


class _Generator(astor.SourceGenerator):  # type: ignore[misc]
    """Mends what astor writes wrongly, or with needless parentheses."""

    def visit_Constant(self, node: ast.Constant) -> None:
        value = node.value
        # Python limits the length of a decimal literal.
        text = hex(value) if type(value) is int and value.bit_length() > 2000 else ascii(value)
        text = getattr(node, "spelling", text)
        before_dot = type(value) is int and getattr(node, "before_dot", False)
        self.write(f"({text})" if before_dot else text)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        node.value.before_dot = True  # type: ignore[attr-defined]
        super().visit_Attribute(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> None:
        self.write(_formatted(node))

    def visit_Dict(self, node: ast.Dict) -> None:
        with self.delimit("{}"):
            for position, (key, value) in enumerate(zip(node.keys, node.values, strict=True)):
                self.write(", " if position else "")
                if key:
                    set_precedence(Precedence.Comma, key, value)
                self.write(*((key, ": ") if key else ("**",)), value)

    def visit_Tuple(self, node: ast.Tuple) -> None:
        if isinstance(node.ctx, ast.Store):
            super().visit_Tuple(node)
        else:
            with self.delimit("()"):
                self.comma_list(node.elts, len(node.elts) == 1)

    def visit_Lambda(self, node: ast.Lambda) -> None:
        with self.delimit(node) as delimiters:
            set_precedence(delimiters.p, node.body)
            self.write("lambda " if node.args.args else "lambda", node.args)
            self.write(": ", node.body)

    def visit_ListComp(self, node: ast.ListComp) -> None:
        set_precedence(Precedence.Comma, node.elt)
        super().visit_ListComp(node)

    def visit_SetComp(self, node: ast.SetComp) -> None:
        set_precedence(Precedence.Comma, node.elt)
        super().visit_SetComp(node)

    def visit_DictComp(self, node: ast.DictComp) -> None:
        set_precedence(Precedence.Comma, node.key, node.value)
        super().visit_DictComp(node)

    def visit_For(self, node: ast.For) -> None:
        set_precedence(Precedence.Comma, node.iter)
        super().visit_For(node)


def raw(node: ast.expr) -> ast.expr:
    """`node`, to be written as a raw string if that spares doubling its backslashes."""
    text = getattr(node, "value", None)
    if type(text) is str and "\\" in text[:-1] and text.isascii() and text.isprintable():
        quote = "'" if "'" not in text else '"'
        if quote not in text and not text.endswith("\\"):
            node.spelling = f"r{quote}{text}{quote}"  # type: ignore[attr-defined]
    return node


def _formatted(node: ast.JoinedStr) -> str:
    return ast.unparse(node).encode("ascii", "backslashreplace").decode()


def _same(first: ast.AST, second: ast.AST) -> bool:
    """Whether two trees are alike, with `1`, `1.0` and `True` told apart."""
    pending: list[tuple[Any, Any]] = [(first, second)]
    while pending:
        a, b = pending.pop()
        if type(a) is not type(b):
            return False
        if type(a) is ast.Constant:
            if type(a.value) is not type(b.value) or a.value != b.value:
                return False
        elif isinstance(a, ast.AST):
            pending += [
                (getattr(a, field, None) or None, getattr(b, field, None) or None)
                for field in a._fields
                if field != "ctx"
            ]
        elif type(a) is list and len(a) == len(b):
            pending += zip(a, b, strict=True)
        elif a != b:
            return False
    return True


def _reads_as(text: str, statement: ast.stmt) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(text).body
    except (SyntaxError, ValueError, MemoryError):
        return False
    return len(body) == 1 and _same(body[0], statement)


def can_write(node: ast.JoinedStr) -> bool:
    """Whether this Python can spell an f-string. 3.11 cannot nest many, or escape inside one."""
    try:
        text = _formatted(node)
    except ValueError:
        return False
    return text.isprintable() and _reads_as(text, ast.Expr(node))


def _filled(tokens: list[str]) -> Iterator[str]:
    """The tokens, with a line break after each comma in brackets that comes late in its line."""
    depth = column = 0
    for token in tokens:
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}", "):"))
        column = 0 if token.startswith("\n") else column + len(token)
        if token == ", " and depth and column > _WIDTH - 15:
            token, column = ",\n    ", 4
        yield token


def _wrap(tokens: list[str]) -> str:
    text = "".join(_filled(tokens) if len(tokens) > _MOST_TO_WRAP else split_lines(tokens, _WIDTH))
    return "\n".join(line.rstrip() for line in text.strip().split("\n"))


def _wrap_lambda(tokens: list[str]) -> str:
    """astor breaks lines only inside brackets, so a long lambda gets a pair round its body."""
    text = _wrap(tokens)
    if max(map(len, text.split("\n"))) <= _WIDTH:
        return text
    body = tokens.index(": ") + 1
    return _wrap([*tokens[:body], "(", *tokens[body:-1], ")", "\n"])


def write(node: ast.stmt | ast.expr) -> str:
    """The text of a statement or an expression, with no line end after it."""
    statement = ast.Expr(node) if isinstance(node, ast.expr) else node
    wrap = _wrap_lambda if isinstance(node, ast.Lambda) else _wrap
    with suppress(RecursionError):
        text: str = astor.to_source(
            statement, pretty_source=wrap, source_generator_class=_Generator
        )
        if _reads_as(text, statement):
            return text
    raise not_renderable()


def not_renderable() -> PayloadError:
    return PayloadError(
        "not-renderable",
        "this payload cannot be written as Python that reads back as the same code",
        "do not approve it; if it is your own, make it less deeply nested",
    )
