"""Adds `@exprser.helper` marks and their import to a file, and changes no other byte."""

from __future__ import annotations

import ast
import os
import re
import stat
from codecs import BOM_UTF8
from collections.abc import Collection

from ...io.storage import replacing
from .documents import read_document


def add_marks(file: str, def_lines: Collection[int]) -> None:
    """Marks each `def` that starts on one of `def_lines`."""
    module = read_document(file).module
    with open(file, "rb") as stream:
        data, mode = stream.read(), stat.S_IMODE(os.fstat(stream.fileno()).st_mode)
    lines = data.removeprefix(BOM_UTF8).splitlines(keepends=True)
    additions = [(line, b"@exprser.helper") for line in def_lines]
    if not _imports_exprser(module, min(def_lines)):
        additions.append((_import_line(module), b"import exprser"))
    # From the end, so that line numbers hold. Of two above one line, the import ends up first.
    for line, text in sorted(additions, key=lambda each: (-each[0], each[1])):
        below = lines[line - 1]
        indent = below[: len(below) - len(below.lstrip())]
        end = re.search(rb"\r\n?|\n", below) or re.search(rb"\r\n?|\n", data)
        lines.insert(line - 1, indent + text + (end[0] if end else b"\n"))
    with replacing(file) as stream:
        if data.startswith(BOM_UTF8):
            stream.write(BOM_UTF8)
        stream.write(b"".join(lines))
        os.chmod(stream.name, mode)


def _imports_exprser(module: ast.Module, before: int) -> bool:
    imports = (s for s in module.body if isinstance(s, ast.Import) and s.lineno < before)
    return any(a.name == "exprser" and not a.asname for each in imports for a in each.names)


def _import_line(module: ast.Module) -> int:
    """The line of the first statement after the docstring and any `__future__` import."""
    for at, statement in enumerate(module.body):
        is_docstring = not at and ast.get_docstring(module) is not None
        if not is_docstring and getattr(statement, "module", None) != "__future__":
            decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
            return min([statement.lineno, *(each.lineno for each in decorators)])
    raise AssertionError("a module with a def has a statement")
