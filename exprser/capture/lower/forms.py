"""Functions that are not library entries, because each is lowered in a way of its own."""

from __future__ import annotations

import ast
import functools
import operator
import os
import re
import types
import typing
from collections.abc import Callable
from typing import Any

from ... import library, marks, parameters, tree
from ...errors import CaptureError
from .. import lookups
from ..trace import Known
from . import callbacks, helpers, patterns, syntax
from .calls import (
    FORMS,
    OBJECTS,
    Args,
    Keywords,
    call,
    call_method,
    exactly,
    prepared_keywords,
)
from .expressions import compare, operands, prepared
from .scope import (
    Caller,
    Derived,
    Item,
    Ready,
    Scope,
    bad_call,
    is_unknown,
    ready,
    rule,
    syntax_error,
)
from .statements import members


def form(*functions: object) -> Callable[[Caller], Caller]:
    def register(lower: Caller) -> Caller:
        FORMS.update(dict.fromkeys(map(id, functions), lower))
        return lower

    return register


def is_special(function: object) -> bool:
    return id(function) in FORMS or marks.host_name(function) is not None


@form(isinstance)
def _isinstance(scope: Scope, args: Args, keywords: Keywords) -> Item:
    value, classes = exactly(2, "isinstance", args, keywords)
    tested = scope.value(value)
    names = [_type_name(scope, kind, classes) for kind in _classes(scope, classes)]
    return tree.IsInstance(tested, tuple(dict.fromkeys(names)))


def _classes(scope: Scope, node: ast.expr, in_union: bool = False) -> list[Item]:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return [*_classes(scope, left, True), *_classes(scope, right, True)]
        case ast.Tuple(parts) if not in_union:
            return [kind for part in parts for kind in _classes(scope, part)]
        case ast.Constant(None) if in_union:
            return [Known(type(None))]
        case ast.Call(function, [ast.Constant(None)], []):
            if patterns.names(scope, function, type):
                return [Known(type(None))]
    kinds: list[Item] = []
    for kind in members(scope, scope.resolve(node)):
        if isinstance(kind, Known) and typing.get_origin(kind.value) in _UNIONS:
            kinds += [Known(part, kind.name) for part in scope.trace.pin(kind).__args__]
        else:
            kinds.append(kind)
    return kinds


_UNIONS = (types.UnionType, typing.Union)


def _type_name(scope: Scope, kind: Item, at: ast.expr) -> str:
    if is_unknown(kind):
        scope.shipped(kind, at)
        return "tuple"
    name = library.type_name(scope.trace.pin(kind)) if isinstance(kind, Known) else None
    if name is None or library.plain_type(name) is None:
        what = f"`{kind.spelling}`" if isinstance(kind, Known) else "a computed class"
        error = CaptureError(
            "unknown-type",
            f"shipped code cannot test for {what}",
            "test for a plain type, such as str, int, dict or tuple",
        )
        raise scope.located(error, at)
    return name


@form(type)
def _type(scope: Scope, args: Args, keywords: Keywords) -> Item:
    raise CaptureError(
        "function-as-value",
        "`type` gives a class, and no class is a value",
        "compare it at once, as in `type(x) is int`, or use `isinstance`",
    )


@rule(ast.Compare)
def _compare(scope: Scope, node: ast.Compare) -> Item:
    match node:
        case ast.Compare(ast.Call(function, [value], []), [op], [classes]) if (
            type(op) in _TYPE_TESTS
            and not isinstance(value, ast.Starred)
            and patterns.names(scope, function, type)
        ):
            many, negated = _TYPE_TESTS[type(op)]
            tested = scope.value(value)
            names = [_type_name(scope, kind, classes) for kind in _listed(scope, classes, many)]
            test = tree.IsType(tested, tuple(dict.fromkeys(names)))
            return tree.Unary("not", test) if negated else test
    return compare(scope, node)


_TYPE_TESTS: dict[type, tuple[bool, bool]] = {
    ast.Is: (False, False),
    ast.Eq: (False, False),
    ast.IsNot: (False, True),
    ast.NotEq: (False, True),
    ast.In: (True, False),
    ast.NotIn: (True, True),
}
"""Whether the operator takes several classes, and whether it negates."""


def _listed(scope: Scope, node: ast.expr, many: bool) -> list[Item]:
    """The classes that `type(x)` is compared with. Here a union or a tuple is not taken apart."""
    match node:
        case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts) if many and parts:
            return [kind for part in parts for kind in _listed(scope, part, False)]
        case ast.Call(function, [ast.Constant(None)], []) if not many:
            if patterns.names(scope, function, type):
                return [Known(type(None))]
    item = scope.resolve(node)
    if not many or is_unknown(item):
        return [item]
    if isinstance(item, Known) and item.parts is None and type(item.value) is tuple and item.value:
        return [Known(part, item.name) for part in scope.trace.pin(item)]
    raise syntax_error("this test of a type", "list the types, as in `type(x) in (int, float)`")


@form(marks.attempt)
def _attempt(scope: Scope, args: Args, keywords: Keywords) -> Item:
    names = [*["action", "default"][: len(args)], *callbacks.keyword_names(keywords)]
    if sorted(names) != ["action", "default"] or len(args) > 2 or ast.Starred in map(type, args):
        raise bad_call("`attempt` takes (action, default)", "write `attempt(lambda: int(s), 0)`")

    def make(values: tuple[Any, ...], named: tuple[tree.Keyword, ...]) -> tree.Expr:
        given: dict[str, Any] = dict(zip(names, values, strict=False))
        given |= {keyword.name: keyword.value for keyword in named}
        if not isinstance(given["action"], tree.Lambda) or given["action"].params:
            raise bad_call("`attempt` calls its action with no arguments", "write `lambda: ...`")
        return tree.Attempt(given["default"], given["action"])

    roles = [callbacks.Role(0) if name == "action" else None for name in names]
    return callbacks.call_with(scope, "attempt", args, keywords, roles, make)


@form(marks.disclose)
def _disclose(scope: Scope, args: Args, keywords: Keywords) -> Item:
    (node,) = exactly(1, "disclose", args, keywords)
    item = scope.resolve(node)
    if isinstance(item, Known):
        item.inspect()
    return scope.shipped(item, node, disclosed=True)


@form(parameters.pseudonym)
def _pseudonym(scope: Scope, args: Args, keywords: Keywords) -> Item:
    first, text = exactly(2, "pseudonym", args, keywords)
    secret = scope.resolve(first)
    if isinstance(secret, Known) and is_unknown(secret):
        return tree.Pseudonym("unknown", scope.value(text))
    if not isinstance(secret, Known) or type(secret.value) is not parameters.Secret:
        error = CaptureError(
            "bad-secret",
            "the first argument of `pseudonym` is not a secret",
            'declare one outside the function, as in `PEPPER = exprser.secret("pepper")`',
        )
        raise scope.located(error, first)
    return tree.Pseudonym(scope.trace.pin(secret).name, scope.value(text))


@form(os.getenv)
def _getenv(scope: Scope, args: Args, keywords: Keywords) -> Item:
    if [keyword.arg for keyword in keywords] == ["default"]:
        args, keywords = [*args, keywords[0].value], []
    environment = scope.trace.read(_environment, Known(None), Known(None), "os.environ")
    return call_method(scope, ready(environment), "get", args, keywords)


def _environment(*_: None) -> object:
    return os.environ


@form(str.format)
def _format(scope: Scope, args: Args, keywords: Keywords) -> Item:
    (template,) = exactly(1, "str.format", args[:1], [])
    return call_method(scope, ready(scope.resolve(template)), "format", args[1:], keywords)


def _with_pattern(function: Any, scope: Scope, args: Args, keywords: Keywords) -> Item:
    pattern, args, keywords = patterns.split_call(scope, function, args, keywords)
    if function is re.compile:
        return pattern
    name = "match" if function is re.match else function.__name__
    return call_method(scope, ready(pattern), name, args, keywords)


FORMS.update({id(f): functools.partial(_with_pattern, f) for f in patterns.FUNCTIONS})


@form(functools.partial)
def _partial(scope: Scope, args: Args, keywords: Keywords) -> Derived:
    if not args or ast.Starred in map(type, args):
        raise bad_call("`partial` takes a function, and arguments without `*`")
    function = ready(scope.resolve(syntax.Callee(args[0])), args[0])
    early, fixed = prepared(scope, args[1:]), prepared_keywords(scope, keywords)

    def call_it(scope: Scope, args: Args, keywords: Keywords) -> Item:
        overridden = {keyword.arg for keyword in keywords}
        kept = [keyword for keyword in fixed if keyword.arg not in overridden]
        return call(scope, function.item, [*early, *args], [*kept, *keywords])

    if isinstance(function.item, Derived) and function.item.is_computed:
        raise bad_call("`partial` cannot take a computed function", "write a lambda")
    parts = operands(scope, [*early, *(keyword.value for keyword in fixed)])
    return Derived("partial", [function, *parts], call_it)


def _captured_partial(scope: Scope, known: Known) -> Derived:
    trace, name = scope.trace, known.name
    count, names = trace.pin(trace.read(_layout, known, Known(None), name))
    early, fixed = trace.part(known, "args"), trace.part(known, "keywords")
    args: Args = [ready(trace.part(known, "func", getattr(known.value.func, "__name__", name)))]
    args += [
        ready(trace.read(lookups.element, early, Known(n), f"args[{n}]")) for n in range(count)
    ]
    keywords = [ast.keyword(n, ready(trace.read(lookups.item, fixed, Known(n), n))) for n in names]
    result = _partial(scope, args, keywords)
    assert isinstance(result, Derived)
    return result


def _layout(function: functools.partial[Any], _: None) -> tuple[int, tuple[str, ...]]:
    return len(function.args), tuple(function.keywords)


def _getter(name: str, keys: list[Ready], read: Callable[[ast.expr, Ready], ast.expr]) -> Derived:
    if not keys:
        raise bad_call(f"`{name}` needs a key")

    def call_it(scope: Scope, args: Args, keywords: Keywords) -> Item:
        (node,) = exactly(1, name, args, keywords)
        subject = ready(scope.resolve(node), node)
        reads = [read(subject, key) for key in keys]
        result = ast.Tuple(reads, ast.Load()) if keys[1:] else reads[0]
        if not keys[1:] or helpers.is_inert(scope, subject.item):
            return scope.resolve(result)
        return helpers.evaluate_first(scope, name, [subject], lambda inner: inner.resolve(result))

    return Derived(name, keys, call_it)


@form(operator.itemgetter)
def _itemgetter(scope: Scope, args: Args, keywords: Keywords) -> Item:
    keys = operands(scope, prepared(scope, exactly(len(args), "itemgetter", args, keywords)))
    return _getter("itemgetter", keys, lambda value, key: ast.Subscript(value, key, ast.Load()))


@form(operator.attrgetter)
def _attrgetter(scope: Scope, args: Args, keywords: Keywords) -> Item:
    def read(value: ast.expr, key: Ready) -> ast.expr:
        for name in _constant_name(scope, key).split("."):
            value = ast.Attribute(value, name, ast.Load())
        return value

    keys = operands(scope, prepared(scope, exactly(len(args), "attrgetter", args, keywords)))
    return _getter("attrgetter", keys, read)


@form(operator.methodcaller)
def _methodcaller(scope: Scope, args: Args, keywords: Keywords) -> Item:
    name = _constant_name(scope, exactly(1, "methodcaller", args[:1], [])[0])
    given, named = prepared(scope, args[1:]), prepared_keywords(scope, keywords)

    def call_it(scope: Scope, args: Args, keywords: Keywords) -> Item:
        (node,) = exactly(1, "methodcaller", args, keywords)
        return scope.resolve(ast.Call(ast.Attribute(node, name, ast.Load()), given, named))

    return Derived("methodcaller", operands(scope, [*given, *(k.value for k in named)]), call_it)


def _constant_name(scope: Scope, node: ast.expr) -> str:
    item = scope.resolve(node)
    if not isinstance(item, Known) or type(item.value) is not str:
        raise CaptureError(
            "dynamic-binding", "an attribute's name must be a constant", "write the name out"
        )
    return str(scope.trace.pin(item))


def _captured_getter(scope: Scope, known: Known) -> Derived:
    maker, given = scope.trace.pin(known).__reduce__()
    keywords = getattr(maker, "keywords", {})
    args: Args = [*map(ast.Constant, (*getattr(maker, "args", ()), *given))]
    named = [ast.keyword(name, ast.Constant(value)) for name, value in keywords.items()]
    result = FORMS[id(type(known.value))](scope, args, named)
    assert isinstance(result, Derived)
    return result


OBJECTS[functools.partial] = _captured_partial
OBJECTS.update(
    dict.fromkeys(
        (operator.itemgetter, operator.attrgetter, operator.methodcaller), _captured_getter
    )
)


@form(functools.cmp_to_key)
def _cmp_to_key(scope: Scope, args: Args, keywords: Keywords) -> Item:
    (node,) = exactly(1, "cmp_to_key", args, keywords)
    function = ready(scope.resolve(syntax.Callee(node)), node)
    entry = library.identify(functools.cmp_to_key)
    assert entry

    def call_it(scope: Scope, args: Args, keywords: Keywords) -> Item:
        given = [function, *exactly(1, "cmp_to_key", args, keywords)]
        return callbacks.call_entry(
            scope, [entry], given, [], lambda a, k: tree.Call(entry.name, a, k)
        )

    if isinstance(function.item, Derived) and function.item.is_computed:
        raise bad_call("`cmp_to_key` cannot take a computed function", "write a lambda")
    return Derived("cmp_to_key", [function], call_it)
