"""The check that stands between a proposed function and the live one.

Source can be stale and a rebuilt expression can be wrong, so neither is believed until the
compiler turns it into the code that is really there. Only what decides behaviour is compared:
never files, positions, specialized instructions or a monitor's instrumentation.
"""

from __future__ import annotations
import __future__

import ast
import copy
import struct
import warnings
from collections.abc import Callable, Hashable, Iterator
from types import CodeType
from typing import NamedTuple

_VARARGS, _VARKEYWORDS = 0x04, 0x08
_SUSPENDS = 0x20 | 0x80 | 0x100 | 0x200
"""The flags of generators and of the three kinds of coroutine."""


class CodeSignature(NamedTuple):
    """How a code object is called. Defaults belong to its function, and are not here."""

    positional_only: tuple[str, ...]
    positional: tuple[str, ...]
    keyword_only: tuple[str, ...]
    rest: str | None
    keywords: str | None
    suspends: int


def signature(code: CodeType) -> CodeSignature:
    names, count = code.co_varnames, code.co_argcount
    starred = iter(names[count + code.co_kwonlyargcount :])
    return CodeSignature(
        names[: code.co_posonlyargcount],
        names[code.co_posonlyargcount : count],
        names[count : count + code.co_kwonlyargcount],
        next(starred) if code.co_flags & _VARARGS else None,
        next(starred) if code.co_flags & _VARKEYWORDS else None,
        code.co_flags & _SUSPENDS,
    )


def same_code(a: CodeType, b: CodeType) -> bool:
    """Whether two code objects, and all those inside them, do the same thing."""
    return identity(a) == identity(b)


def confirms(
    node: ast.Lambda | ast.FunctionDef,
    code: CodeType,
    same: Callable[[CodeType, CodeType], bool] = same_code,
) -> bool:
    """Whether `node`, compiled in surroundings like those of `code`, gives `code`."""
    for imported in _possible_imports(node, code):
        compiled = _compile(node, code, imported)
        if compiled is None:
            return False
        if same(compiled, code):
            return True
    return False


def identity(value: object) -> Hashable:
    """A key that tells apart what `==` does not: 1, 1.0 and True, the two zeros, and NaNs."""
    if isinstance(value, CodeType):
        return (
            value.co_code,
            value.co_exceptiontable,
            signature(value),
            (value.co_names, value.co_varnames, value.co_cellvars, value.co_freevars),
            identity(value.co_consts),
        )
    if isinstance(value, float | complex):
        return type(value).__name__, struct.pack("dd", value.real, value.imag)
    if isinstance(value, tuple):
        return tuple, *map(identity, value)
    if isinstance(value, frozenset):
        return frozenset, len(value), frozenset(map(identity, value))
    if isinstance(value, slice):
        return slice, identity((value.start, value.stop, value.step))
    return type(value), value


def _possible_imports(node: ast.AST, code: CodeType) -> Iterator[set[str]]:
    """Guesses at which names the module imported: `math.sqrt(x)` compiles differently if so."""
    receivers = {
        call.func.value.id
        for call in ast.walk(node)
        if isinstance(call, ast.Call)
        and isinstance(call.func, ast.Attribute)
        and isinstance(call.func.value, ast.Name)
    }
    yield set()
    if receivers:
        yield receivers - set(_method_receivers(code))


def _method_receivers(code: CodeType) -> Iterator[str]:
    import dis
    import itertools

    steps = (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for load, step in itertools.pairwise(steps):
        if step.opname == "LOAD_METHOD" or (step.opname == "LOAD_ATTR" and "NULL" in step.argrepr):
            yield load.argval[-1] if isinstance(load.argval, tuple) and load.argval else load.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _method_receivers(constant)


def _compile(
    node: ast.Lambda | ast.FunctionDef, like: CodeType, imported: set[str]
) -> CodeType | None:
    """`node`'s code, with the free variables of `like` and in its class, which mangles names."""
    module = ast.parse("class _:\n def _(): pass")
    owner = module.body[0]
    assert isinstance(owner, ast.ClassDef)
    scope = owner.body[0]
    assert isinstance(scope, ast.FunctionDef)
    owner.name = _class_name(like)
    scope.args.args = [ast.arg(name) for name in like.co_freevars]
    scope.body = [ast.Expr(node)] if isinstance(node, ast.Lambda) else [_undecorated(node)]
    if isinstance(node, ast.FunctionDef) and node.name not in like.co_freevars:
        scope.body.insert(0, ast.Global([node.name]))
    module.body += [ast.Import([ast.alias(name)]) for name in imported]
    flags = like.co_flags & __future__.annotations.compiler_flag
    code: CodeType
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(ast.fix_missing_locations(module), "", "exec", flags, dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        return None
    for _ in ("class", "scope", "function"):
        # Defaults and annotations are compiled first, and may hold code of their own.
        code = [constant for constant in code.co_consts if isinstance(constant, CodeType)][-1]
    return code


def _undecorated(node: ast.FunctionDef) -> ast.FunctionDef:
    bare = copy.copy(node)
    bare.decorator_list = []
    vars(bare)["type_params"] = []
    return bare


def _class_name(code: CodeType) -> str:
    """The innermost class around `code`, or `_`, which mangles nothing."""
    parts = code.co_qualname.split(".")
    for part, inner in zip(parts[-2::-1], parts[::-1], strict=False):
        if part.isidentifier() and inner != "<locals>":
            return part
    return "_"
