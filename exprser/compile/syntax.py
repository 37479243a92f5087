"""Makers of `ast` nodes.

Each node class here carries its own position, so a finished tree needs no pass to add them.
"""

from __future__ import annotations

import ast
from functools import cache, lru_cache
from typing import TypeVar

from ..library.symbols import COMPARISONS, LOGIC, UNARY

N = TypeVar("N", bound=ast.AST)

LOAD, STORE = ast.Load(), ast.Store()


def _placed(kind: type[N]) -> type[N]:
    position = {"lineno": 1, "col_offset": 0, "end_lineno": 1, "end_col_offset": 0}
    required = tuple([field for field in kind._fields if not hasattr(kind, field)])
    return type(kind.__name__, (kind,), {**position, "__slots__": required})


AnnAssign = _placed(ast.AnnAssign)
Assign = _placed(ast.Assign)
Attribute = _placed(ast.Attribute)
AugAssign = _placed(ast.AugAssign)
BinOp = _placed(ast.BinOp)
BoolOp = _placed(ast.BoolOp)
Break = _placed(ast.Break)
Call = _placed(ast.Call)
Compare = _placed(ast.Compare)
Constant = _placed(ast.Constant)
Continue = _placed(ast.Continue)
Dict = _placed(ast.Dict)
ExceptHandler = _placed(ast.ExceptHandler)
Expr = _placed(ast.Expr)
For = _placed(ast.For)
FormattedValue = _placed(ast.FormattedValue)
FunctionDef = _placed(ast.FunctionDef)
If = _placed(ast.If)
IfExp = _placed(ast.IfExp)
JoinedStr = _placed(ast.JoinedStr)
List = _placed(ast.List)
Name = _placed(ast.Name)
NamedExpr = _placed(ast.NamedExpr)
Nonlocal = _placed(ast.Nonlocal)
Pass = _placed(ast.Pass)
Raise = _placed(ast.Raise)
Return = _placed(ast.Return)
Set = _placed(ast.Set)
Slice = _placed(ast.Slice)
Starred = _placed(ast.Starred)
Subscript = _placed(ast.Subscript)
Try = _placed(ast.Try)
Tuple = _placed(ast.Tuple)
UnaryOp = _placed(ast.UnaryOp)
While = _placed(ast.While)
Yield = _placed(ast.Yield)
YieldFrom = _placed(ast.YieldFrom)
arg = _placed(ast.arg)
keyword = _placed(ast.keyword)

NONE: ast.expr = Constant(None)
TRUE: ast.expr = Constant(True)
FALSE: ast.expr = Constant(False)


# Name nodes can be shared, since nothing changes them and every module uses the same few.
@lru_cache(1024)
def load(name: str) -> ast.Name:
    return Name(name, LOAD)


@lru_cache(1024)
def store(name: str) -> ast.Name:
    return Name(name, STORE)


@cache
def class_set(*classes: type) -> frozenset[type]:
    """One object for each set of classes, so that a module binds it once."""
    return frozenset(classes)


def is_literal(value: object) -> bool:
    """Python's compiler would fold operators on large literals, and merge equal NaNs."""
    if type(value) is str or type(value) is bytes:
        return len(value) <= 1024
    if type(value) is int:
        return value.bit_length() <= 4096
    return type(value) in (type(None), bool, float, complex) and value == value


def assign(name: str, value: ast.expr) -> ast.stmt:
    return Assign([store(name)], value)


def call(function: ast.expr, *args: ast.expr) -> ast.expr:
    return Call(function, [*args], [])


def method(receiver: ast.expr, name: str, *args: ast.expr) -> ast.expr:
    return Call(Attribute(receiver, name, LOAD), [*args], [])


def compare(left: ast.expr, op: str, right: ast.expr) -> ast.expr:
    return Compare(left, [COMPARISONS[op]], [right])


def negate(test: ast.expr) -> ast.expr:
    return UnaryOp(UNARY["not"], test)


def all_of(*tests: ast.expr) -> ast.expr:
    return _logic("and", TRUE, FALSE, tests)


def any_of(*tests: ast.expr) -> ast.expr:
    return _logic("or", FALSE, TRUE, tests)


def _logic(op: str, idle: ast.expr, final: ast.expr, tests: tuple[ast.expr, ...]) -> ast.expr:
    if final in tests:
        return final
    left = [test for test in tests if test is not idle] if idle in tests else [*tests]
    if len(left) > 1:
        return BoolOp(LOGIC[op], left)
    return left[0] if left else idle


def choose(test: ast.expr, then: ast.expr, otherwise: ast.expr) -> ast.expr:
    if test is TRUE:
        return then
    return otherwise if test is FALSE else IfExp(test, then, otherwise)


def unless(test: ast.expr, *body: ast.stmt) -> list[ast.stmt]:
    if test is TRUE or not body:
        return []
    return [*body] if test is FALSE else [If(negate(test), [*body], [])]


def branch(test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt]) -> list[ast.stmt]:
    if test is TRUE or test is FALSE:
        return then if test is TRUE else otherwise
    return [If(test, then or [Pass()], otherwise)] if then or otherwise else []


def define(name: str, params: list[str], body: list[ast.stmt]) -> ast.stmt:
    signature = ast.arguments([], [*map(arg, params)], None, [], [], None, [])
    return FunctionDef(name, signature, body or [Pass()], [])
