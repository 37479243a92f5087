"""Finding the syntax of a live function.

Text on disk is only a candidate: a node is used if it compiles to the very code object, and the
function is otherwise rebuilt from that object. Each file is parsed once, and a search descends
only into what covers the function's first line.
"""

from __future__ import annotations

import ast
import copy
import linecache
import sys
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple, TypeAlias, cast

from ..errors import CaptureError, Span
from ..marks import is_helper
from .confirm import confirms

Syntax: TypeAlias = ast.Lambda | ast.FunctionDef

_ASYNC = 0x80 | 0x200
"""The code flags of a coroutine and of an asynchronous generator."""


class Source(NamedTuple):
    file: str
    lines: Sequence[str]
    """Empty for a function that was rebuilt."""

    def span(self, first: ast.AST, last: ast.AST | None = None) -> Span | None:
        """Where `first` to `last` stand, on the first of their lines; None for made-up nodes."""
        line: int = getattr(first, "lineno", 0)
        if not 0 < line <= len(self.lines):
            return Span(self.file, line) if line else None
        text = self.lines[line - 1].rstrip("\r\n")
        raw = text.encode(errors="replace")
        end: Any = last or first
        stop = end.end_col_offset if end.end_lineno == line else len(raw)
        start, stop = (
            len(raw[:offset].decode(errors="replace"))
            for offset in (getattr(first, "col_offset", 0), stop)
        )
        return Span(self.file, line, start + 1, stop - start, text)


class Definition(NamedTuple):
    """A function's syntax, and what is needed to read it."""

    node: Syntax
    source: Source
    resolve: Callable[[str], object] | None = None
    """Gives the value of a free name, where there is no live function to ask."""
    marked: bool = False
    """It is an `@exprser.helper`."""
    owner: str = ""
    """The class around it, which mangles private names."""


def definition_of(function: FunctionType) -> Definition:
    code = function.__code__
    if code.co_flags & _ASYNC:
        span = Span(code.co_filename, code.co_firstlineno)
        message = "an `async def` cannot be shipped"
        raise CaptureError("unsupported-syntax", message, "use a plain `def`", span)
    for lines in _texts(function):
        for node, owner in _candidates(lines, code):
            if confirms(_as_compiled(node, code), code):
                source = Source(code.co_filename, lines)
                return Definition(node, source, None, is_helper(function), owner)
    from .rebuild import rebuild

    return Definition(rebuild(code), Source(code.co_filename, ()), None, is_helper(function))


def _as_compiled(node: Syntax, code: CodeType) -> Syntax:
    """`node` as the compiler saw it: pytest rewrites `assert` to raise with a longer message."""
    rewriter = sys.modules.get("_pytest.assertion.rewrite")
    if rewriter is None or not isinstance(node, ast.FunctionDef) or not _is_rewritten(code):
        return node
    module = ast.Module([copy.deepcopy(node)], [])
    rewriter.rewrite_asserts(module, b"")
    return cast(Syntax, module.body[-1])


def _is_rewritten(code: CodeType) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return "@pytest_ar" in code.co_names or any(map(_is_rewritten, inner))


def _texts(function: FunctionType) -> Iterator[list[str]]:
    """The texts that may hold `function`, cheapest first."""
    file = function.__code__.co_filename
    seen = linecache.getlines(file, function.__globals__)
    yield seen
    # A module that was edited and reloaded is newer than its cached lines.
    linecache.checkcache(file)
    if (lines := linecache.getlines(file, function.__globals__)) is not seen:
        yield lines
    if file == "<timed exec>":
        yield from _timed_cells()
    if file.startswith("<") and not lines:
        # From 3.14, only `inspect` finds what was typed at the prompt or passed with -c.
        import inspect

        try:
            yield inspect.findsource(function)[0]
        except (OSError, IndexError):
            return


def _timed_cells() -> Iterator[list[str]]:
    """The bodies of IPython's `%%time` cells, newest first.

    IPython keeps only the call of the magic that it turns such a cell into.
    """
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not shell:
        return
    for file in reversed([*linecache.cache]):
        entry: Any = linecache.cache.get(file, ())
        lines = entry[2] if len(entry) == 4 else []
        if lines and lines[0].startswith("get_ipython().run_cell_magic('time'"):
            match _parsed(lines[0]):
                case ast.Module([ast.Expr(ast.Call(args=[_, _, ast.Constant(str(body))]))]):
                    yield shell.transform_cell(body).splitlines(keepends=True)


def _candidates(lines: list[str], code: CodeType) -> list[tuple[Syntax, str]]:
    """The functions that start on `code`'s first line, with their classes, likeliest first."""
    module = _parsed("".join(lines)) if lines else None
    if module is None:
        return []
    found = [
        (node, owner)
        for node, owner in _starting_at(module, code.co_firstlineno)
        if getattr(node, "name", "<lambda>") == code.co_name
    ]
    if len(found) > 1:
        spots = [(line, start) for line, _, start, end in code.co_positions() if end]
        found.sort(key=lambda candidate: _misfit(candidate[0], spots))
    return found


def _misfit(node: Any, spots: list[tuple[Any, Any]]) -> tuple[int, int]:
    """Least for the innermost function whose body covers all the instructions."""
    body = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    return sum(not start <= spot < end for spot in spots), -body.col_offset


@lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=4)
def _starting_at(module: ast.Module, line: int) -> list[tuple[Syntax, str]]:
    found: list[tuple[Syntax, str]] = []
    pending: list[tuple[ast.AST, str]] = [(module, "")]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, ast.Lambda | ast.FunctionDef) and _first_line(node) == line:
            found.append((node, owner))
        for field, value in ast.iter_fields(node):
            inner = node.name if field == "body" and isinstance(node, ast.ClassDef) else owner
            pending += [(child, inner) for child in _covering(value, line)]
    return found


def _covering(field: Any, line: int) -> Iterator[ast.AST]:
    """The nodes in one field of a node that reach over `line`."""
    nodes = field if isinstance(field, list) else [field]
    in_order = len(nodes) > 8 and None not in nodes and hasattr(nodes[0], "end_lineno")
    start = bisect_left(nodes, line, key=lambda node: node.end_lineno) if in_order else 0
    for node in nodes[start:]:
        if not isinstance(node, ast.AST):
            continue
        if _first_line(node) <= line <= getattr(node, "end_lineno", line):
            yield node
        elif in_order:
            return


def _first_line(node: Any) -> int:
    decorators = getattr(node, "decorator_list", None)
    return getattr(decorators[0] if decorators else node, "lineno", 0)
