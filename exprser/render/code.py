"""A function's tree as Python's `ast`.

Each node becomes the syntax that it is named for. Whatever a function needs from outside itself
(modules, constants, record classes, helpers) it asks of the module that it is written into.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .. import library, tree
from ..library import symbols
from ..library.entry import Trait
from .names import HOSTS, Names, is_plain
from .syntax import assign, call, name, parameters
from .text import can_write

if TYPE_CHECKING:
    from .module import Module

_COMPREHENSIONS = {"list": ast.ListComp, "set": ast.SetComp, "generator": ast.GeneratorExp}


class Code:
    """Writes one function."""

    def __init__(self, function: tree.Function, module: Module) -> None:
        self._function = function
        self._module = module
        self._names = Names(module.names)
        self._variables = [self._names.claim(each, "value") for each in function.variables]
        self._parameters = parameters(self._variables[: function.arity])

    def as_lambda(self) -> ast.Lambda:
        return ast.Lambda(self._parameters, self._expr(self._function.body))

    def as_def(self, identifier: str) -> ast.FunctionDef:
        body = self._function.body
        effects = body.effects if isinstance(body, tree.Block) else (tree.Return(body),)
        fields: dict[str, Any] = {"body": self._block(effects), "decorator_list": []}
        return ast.FunctionDef(identifier, self._parameters, **fields)

    def part(self, node: tree.Effect) -> ast.stmt:
        """One expression or statement of the function."""
        return self._effect(node)

    def _block(self, effects: tree.Effects) -> list[ast.stmt]:
        return self._effects(effects) or [ast.Pass()]

    def _effects(self, effects: tree.Effects) -> list[ast.stmt]:
        return [self._effect(effect) for effect in effects]

    def _effect(self, node: Any) -> ast.stmt:
        expr, block, effects = self._expr, self._block, self._effects
        match node:
            case tree.Let():
                return ast.Assign(self._each(node.targets), expr(node.value))
            case tree.Update():
                return ast.AugAssign(expr(node.target), symbols.BINARY[node.op], expr(node.value))
            case tree.When():
                return ast.If(expr(node.test), block(node.then), effects(node.otherwise))
            case tree.Fold():
                target, source = expr(node.target), expr(node.source)
                return ast.For(target, source, block(node.body), effects(node.otherwise))
            case tree.Try(body, handlers, otherwise):
                return ast.Try(block(body), [*map(self._handler, handlers)], effects(otherwise), [])
            case tree.Raise("", _):
                return ast.Raise(None, None)
            case tree.Raise(error, args):
                return ast.Raise(call(self._module.library(error), *self._each(args)), None)
            case tree.Return():
                return ast.Return(expr(node.value))
            case tree.Yield(tree.Star(value)):
                return ast.Expr(ast.YieldFrom(expr(value)))
            case tree.Yield():
                return ast.Expr(ast.Yield(expr(node.value)))
            case tree.Jump(kind):
                return ast.Break() if kind == "break" else ast.Continue()
        return ast.Expr(expr(node))

    def _handler(self, node: tree.Handler) -> ast.ExceptHandler:
        errors = self._types(node.errors)
        if node.message is None:
            return ast.ExceptHandler(errors, None, self._block(node.body))
        error = self._names.claim("error", "error")
        message = assign(self._variables[node.message.slot], call(name("str"), name(error)))
        return ast.ExceptHandler(errors, error, [message, *self._effects(node.body)])

    def _each(self, nodes: Iterable[tree.Node]) -> list[ast.expr]:
        return [self._expr(node) for node in nodes]

    def _expr(self, node: Any) -> Any:
        expr, each, module = self._expr, self._each, self._module
        match node:
            case tree.Const(value):
                return module.literal(value)
            case tree.Captured(spelling, value):
                return module.constant(spelling, value)
            case tree.Param():
                return ast.Attribute(module.parameter(node), "value", ast.Load())
            case tree.Pseudonym():
                callee = module.library("exprser.pseudonym")
                return call(callee, module.secret(node.secret), expr(node.text))
            case tree.Var(slot):
                return name(self._variables[slot])
            case tree.Unary():
                return ast.UnaryOp(symbols.UNARY[node.op], expr(node.operand))
            case tree.Binary():
                return ast.BinOp(expr(node.left), symbols.BINARY[node.op], expr(node.right))
            case tree.Logic(op, operands):
                return ast.BoolOp(ast.And() if op == "and" else ast.Or(), each(operands))
            case tree.Compare(ops, operands):
                first, *rest = each(operands)
                return ast.Compare(first, [symbols.COMPARISONS[op] for op in ops], rest)
            case tree.If():
                return ast.IfExp(expr(node.test), expr(node.then), expr(node.otherwise))
            case tree.Index():
                return ast.Subscript(expr(node.value), expr(node.key), ast.Load())
            case tree.Slice():
                given = node.lower, node.upper, node.step
                bounds = [None if _is(bound, None) else expr(bound) for bound in given]
                return ast.Subscript(expr(node.value), ast.Slice(*bounds), ast.Load())
            case tree.Field() if is_plain(node.name):
                return ast.Attribute(expr(node.value), node.name, ast.Load())
            case tree.Field():
                return call(name("getattr"), expr(node.value), ast.Constant(node.name))
            case tree.Star():
                return ast.Starred(expr(node.value), ast.Load())
            case tree.Display("set", items):
                return ast.Set(each(items)) if items else call(name("set"))
            case tree.Display(kind, items):
                return (ast.List if kind == "list" else ast.Tuple)(each(items), ast.Load())
            case tree.Unpack(targets):
                return ast.Tuple(each(targets), ast.Store())
            case tree.Dict(pairs):
                keys = [None if pair.key is None else expr(pair.key) for pair in pairs]
                return ast.Dict(keys, each(pair.value for pair in pairs))
            case tree.Comprehension():
                return self._comprehension(node)
            case tree.Format(parts):
                return self._format(parts)
            case tree.Lambda():
                params = parameters(self._variables[param.slot] for param in node.params)
                return ast.Lambda(params, expr(node.body))
            case tree.Call(entry, args) if _is_curried(entry):
                return self._call(self._call(module.library(entry), args[:1], ()), args[1:], ())
            case tree.Call(entry, args, keywords):
                return self._call(module.library(entry), args, keywords)
            case tree.Method():
                method = ast.Attribute(expr(node.receiver), node.name, ast.Load())
                return self._call(method, node.args, node.keywords)
            case tree.Apply():
                return self._apply(node)
            case tree.Host(host, args, keywords):
                found = ast.Subscript(name(HOSTS), ast.Constant(host), ast.Load())
                return self._call(found, args, keywords)
            case tree.Build(record, args, keywords):
                return self._call(module.record(record), args, keywords)
            case tree.IsInstance():
                return call(name("isinstance"), expr(node.value), self._types(node.types))
            case tree.IsType():
                among = symbols.COMPARISONS["in" if node.types[1:] else "is"]
                cls = call(name("type"), expr(node.value))
                return ast.Compare(cls, [among], [self._types(node.types)])
            case tree.Attempt():
                callee = module.library("exprser.attempt")
                return call(callee, expr(node.action), expr(node.default))
            case tree.Let():
                return ast.NamedExpr(expr(node.targets[0]), expr(node.value))
        raise TypeError(f"{type(node).__name__} is not an expression")

    def _types(self, names: Sequence[str]) -> ast.expr:
        types = [self._module.library(each) for each in names]
        return types[0] if len(types) == 1 else ast.Tuple(types, ast.Load())

    def _comprehension(self, node: tree.Comprehension) -> ast.expr:
        expr, element = self._expr, node.element
        loops = [
            ast.comprehension(expr(loop.target), expr(loop.source), self._each(loop.tests), 0)
            for loop in node.loops
        ]
        if isinstance(element, tree.Pair):
            assert element.key is not None
            return ast.DictComp(expr(element.key), expr(element.value), loops)
        return _COMPREHENSIONS[node.kind](expr(element), loops)

    def _call(
        self, callee: ast.expr, args: Iterable[tree.Node], keywords: Iterable[tree.Keyword]
    ) -> ast.expr:
        written = call(callee, *self._each(args))
        for key, value in keywords:
            if key:
                written.keywords += call(callee, named=[(key, self._expr(value))]).keywords
                continue
            match value:
                case tree.Dict((tree.Pair(None, mapping),)):
                    value = mapping
            written.keywords.append(ast.keyword(None, self._expr(value)))
        return written

    def _apply(self, node: tree.Apply) -> ast.expr:
        helper = self._module.helper(node.function)
        # The helper's parameters may have been renamed.
        renamed = dict(zip(node.function.variables, helper.args.args, strict=False))
        keywords = [
            tree.Keyword(renamed[k].arg if k in renamed else k, v) for k, v in node.keywords
        ]
        return self._call(name(helper.name), node.args, keywords)

    def _format(self, parts: Sequence[tree.Const | tree.Hole]) -> ast.expr:
        """An f-string or, where this Python cannot spell it, the calls that it stands for."""
        pieces: list[ast.expr] = []
        calls: list[ast.expr] = []
        for part in parts:
            value = self._expr(part if isinstance(part, tree.Const) else part.value)
            if isinstance(part, tree.Const):
                plain = isinstance(value, ast.Constant)
                pieces.append(value if plain else ast.FormattedValue(value, -1, None))
                calls.append(value)
                continue
            specs = [] if _is(part.spec, "") else [self._expr(part.spec)]
            conversion = ord(part.conversion) if part.conversion else -1
            pieces.append(ast.FormattedValue(value, conversion, *map(_as_spec, specs)))
            if part.conversion:
                value = call(name({"s": "str", "r": "repr", "a": "ascii"}[part.conversion]), value)
            calls.append(call(name("format"), value, *specs))
        formatted = ast.JoinedStr(pieces)
        if can_write(formatted):
            return formatted
        join = ast.Attribute(ast.Constant(""), "join", ast.Load())
        return call(join, ast.List(calls, ast.Load()))


def _is_curried(entry: str) -> bool:
    known = library.entry(entry)
    return known is not None and Trait.CURRIED in known.traits


def _is(node: tree.Expr, value: str | None) -> bool:
    return type(node) is tree.Const and type(node.value) is type(value) and node.value == value


def _as_spec(spec: ast.expr) -> ast.expr:
    if isinstance(spec, ast.JoinedStr):
        return spec
    text = isinstance(spec, ast.Constant) and isinstance(spec.value, str)
    return ast.JoinedStr([spec if text else ast.FormattedValue(spec, -1, None)])
