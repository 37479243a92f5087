"""Calls. What is called is decided by the identity of the object, never by its name."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

from ... import library, marks, tree
from ...errors import CaptureError, counted
from ...library.entry import Trait
from ...values import SCALARS
from ...values.limits import conversion
from ...values.records import is_spark_row
from .. import lookups
from ..source import Definition
from ..trace import Known
from . import adapters, callbacks, folding, helpers, records, syntax, templates
from .expressions import operands, prepared, spread
from .scope import (
    Caller,
    Caught,
    Closure,
    Derived,
    Item,
    Ready,
    Scope,
    bad_call,
    is_computed,
    is_unknown,
    not_in_library,
    ready,
    rule,
)

Args = list[ast.expr]
Keywords = list[ast.keyword]

FORMS: dict[int, Caller] = {}
"""Functions that have a lowering of their own, by `id`."""
OBJECTS: dict[type, Callable[[Scope, Known], Derived]] = {}
"""How to take apart the standard library's callable objects."""

_DYNAMIC = {
    id(getattr(builtins, name)): name
    for name in "getattr setattr delattr hasattr eval exec compile __import__ globals locals vars".split()  # noqa: E501, SIM905
}


@rule(ast.Call)
def _call(scope: Scope, node: ast.Call) -> Item:
    function = scope.resolve(syntax.Callee(node.func))
    if is_computed(function) or isinstance(function, Caught):
        raise scope.located(callbacks.dynamic_call(), node.func)
    return call(scope, function, node.args, node.keywords)


@rule(syntax.Callee)
def _callee(scope: Scope, wrapper: syntax.Callee) -> Item:
    node = wrapper.function
    if isinstance(node, ast.IfExp | ast.BoolOp):
        raise callbacks.dynamic_call()
    if isinstance(node, ast.Subscript) and (
        isinstance(node.slice, ast.Slice) or is_computed(scope.resolve(node.slice))
    ):
        raise callbacks.dynamic_call()
    if not isinstance(node, ast.Attribute):
        return scope.resolve(node)
    owner, name = scope.resolve(node.value), scope.mangled(node.attr)
    if isinstance(owner, Known) and owner.slot is not None and not _has_method(owner, name):
        return folding.attribute(scope, owner, name, node.value)
    return bound(ready(owner, node.value), name)


def _has_method(owner: Known, name: str) -> bool:
    """Whether `owner.name` is a method of data, rather than something to look up at capture."""
    kind = type(owner.value)
    if is_unknown(owner):
        return bool(library.methods(name))
    if name in ("get", "__getitem__", "__contains__") and lookups.is_mapping(kind, name):
        return True
    if kind.__module__ == "builtins" and not callable(owner.value):
        return kind is not ModuleType
    return library.method_for(kind, name) is not None


def bound(receiver: Ready, name: str) -> Derived:
    def call_it(scope: Scope, args: Args, keywords: Keywords) -> Item:
        return call_method(scope, receiver, name, args, keywords)

    return Derived(f".{name}", [receiver], call_it, name)


def call_method(scope: Scope, receiver: Ready, name: str, args: Args, keywords: Keywords) -> Item:
    owner = receiver.item
    entries = library.methods(name)
    if is_unknown(owner) and isinstance(owner, Known) and not entries:
        return _call_unknown(scope, f"{owner.name}.{name}", args, keywords)
    if name in ("format", "format_map"):
        return templates.call(scope, owner, name, args, keywords)
    if isinstance(owner, Known) and not is_unknown(owner):
        kind = type(owner.value)
        if name == "get" and not keywords and lookups.is_mapping(kind, name):
            args = prepared(scope, args)
            if (found := folding.get(scope, owner, args)) is not None:
                return found
        if name in ("__getitem__", "__contains__") and hasattr(kind, name):
            (key,) = exactly(1, name, args, keywords)
            if name == "__getitem__":
                return scope.resolve(ast.Subscript(receiver, key, ast.Load()))
            return scope.resolve(ast.Compare(key, [ast.In()], [receiver]))
        if name in ("get", "items", "keys", "values"):
            receiver = ready(adapters.entries(scope, owner), receiver)
        if entry := library.method_for(kind, name):
            entries = (entry,)
    if not entries:
        raise CaptureError(
            "not-in-library",
            f"no value that can be shipped has a method `{name}`",
            "call a function instead, or install the code on workers with @exprser.host_function",
        )
    return callbacks.call_entry(
        scope, entries, [receiver, *args], keywords, lambda a, k: tree.Method(a[0], name, a[1:], k)
    )


def call(scope: Scope, function: Item, args: Args, keywords: Keywords) -> Item:
    if isinstance(function, Derived):
        if function.method or not function.is_computed:
            return function.call(scope, args, keywords)
        args, keywords = prepared(scope, args), prepared_keywords(scope, keywords)
        given = [*function.operands, *operands(scope, [*args, *(k.value for k in keywords)])]
        if all(helpers.is_inert(scope, operand.item) for operand in given):
            return function.call(scope, args, keywords)
        return helpers.evaluate_first(
            scope, function.name, given, lambda inner: function.call(inner, args, keywords)
        )
    if isinstance(function, Closure):
        return _call_helper(scope, function, args, keywords)
    if not isinstance(function, Known):
        raise callbacks.dynamic_call()
    function.inspect()
    value, trace = function.value, scope.trace
    if is_unknown(function):
        return _call_unknown(scope, function.name, args, keywords)
    if isinstance(value, Definition):
        return _call_helper(scope, function, args, keywords)
    if not callable(value):
        raise bad_call(f"`{function.spelling}` is not a function", "check the name")
    if name := marks.host_name(value):
        return _call_host(scope, trace.pin(function), name, args, keywords)
    if lookups.is_shippable(value) and id(value) not in FORMS:
        return _call_helper(scope, function, args, keywords)
    if type(value) in OBJECTS:
        return call(scope, OBJECTS[type(value)](scope, function), args, keywords)
    if type(value) in (BuiltinFunctionType, MethodType) and (how := conversion(value.__self__)):
        hint = f"before the function, convert `{_receiver(scope, function).name}` with {how}"
        raise CaptureError("not-in-library", not_in_library(function.name).message, hint)
    if type(value) is MethodType and lookups.is_shippable(value.__func__):
        method = trace.part(function, "__func__")
        receiver = ready(_receiver(scope, function))
        return call(scope, method, [receiver, *args], keywords)
    if id(value) in FORMS:
        return FORMS[id(trace.pin(function))](scope, args, keywords)
    if entry := library.identify(value):
        trace.pin(function)
        if entry.traits & Trait.LENGTH and len(args) == 1 and type(args[0]) is not ast.Starred:
            args = [ready(adapters.entries(scope, scope.resolve(args[0])), args[0])]
        if value in (float, int, bool) and len(args) == 1 and type(args[0]) is not ast.Starred:
            args = [ready(adapters.cast_operand(scope, scope.resolve(args[0])), args[0])]
        if value is str and len(args) == 1 and not keywords:
            args = prepared(scope, args)
            if isinstance(args[0], Ready) and isinstance(args[0].item, Caught):
                return scope.frame.var(args[0].item.message)
        return callbacks.call_entry(
            scope, [entry], args, keywords, lambda a, k: tree.Call(entry.name, a, k)
        )
    return _call_object(scope, function, args, keywords)


def _call_object(scope: Scope, function: Known, args: Args, keywords: Keywords) -> Item:
    value, trace = function.value, scope.trace
    if is_spark_row(value if isinstance(value, type) else type(value)):
        return records.build_row(scope, function, args, keywords)
    if adapters.is_enum_class(function):
        return adapters.member_by_value(scope, function, *exactly(1, function.name, args, keywords))
    if isinstance(value, type):
        return records.build(scope, function, args, keywords)
    if type(value) in (BuiltinFunctionType, MethodType, MethodWrapperType):
        name = trace.pin(trace.part(function, "__name__"))
        owner = _receiver(scope, function)
        if isinstance(owner.value, type) and name == "_make":
            (items,) = exactly(1, name, args, keywords)
            return tree.Build(records.record_of(scope, owner), (tree.Star(scope.value(items)),))
        is_data = type(owner.value) in SCALARS or _has_method(owner, name)
        if owner.value is not None and (is_data or lookups.is_environment(owner.value)):
            return call_method(scope, ready(owner), name, args, keywords)
    if payload := marks.payload_of(value):
        from ...load import load

        callbacks.keyword_names(keywords)
        trace.pin(function)
        scope.session.embeds_payload = True
        shipped = load(payload, scope.session.policy, check_hosts=False)
        assert isinstance(shipped, tree.Function)
        if not keywords and len(args) != shipped.arity and ast.Starred not in map(type, args):
            raise bad_call(f"`{function.name}` takes {shipped.arity} arguments")
        return tree.Apply(shipped, spread(scope, args), named(scope, keywords))
    if lookups.is_shippable(lookups.inherited(type(value), "__call__")):
        method = trace.read(
            lookups.attribute, function, Known("__call__"), f"{function.name}.__call__"
        )
        return call(scope, method, args, keywords)
    if id(value) in _DYNAMIC:
        raise CaptureError(
            "dynamic-binding",
            f"`{_DYNAMIC[id(value)]}` finds code or names at run time, which shipped code cannot",
            "write the name out, as in `row.price`, or keep the data in a dict",
        )
    if hasattr(value, "cache_info"):
        raise CaptureError(
            "not-in-library",
            f"`{function.name}` is behind a cache, which keeps state between calls",
            f"call `{function.name}` without its decorator",
        )
    raise not_in_library(function.name)


def _receiver(scope: Scope, method: Known) -> Known:
    return scope.trace.part(method, "__self__", method.name.rpartition(".")[0] or "self")


def _call_helper(scope: Scope, function: Known | Closure, args: Args, keywords: Keywords) -> Item:
    callbacks.keyword_names(keywords)
    try:
        return helpers.call(scope, function, args, keywords)
    except CaptureError as error:
        # The author cannot mark or change a function of an installed package.
        theirs = error.span and "-packages" in error.span.file
        ours = "-packages" not in scope.definition.source.file
        if theirs and ours and error.code in ("statement-body", "optional-parameter"):
            raise not_in_library(function.name) from None
        raise


def _call_host(scope: Scope, function: Any, name: str, args: Args, keywords: Keywords) -> Item:
    plain = not keywords and ast.Starred not in map(type, args)
    known = type(function) is FunctionType and type(scope.holder.value) is not Definition
    needed = function.__code__.co_argcount - len(function.__defaults__ or ()) if known else 0
    if plain and len(args) < needed:
        raise bad_call(f"the host function `{name}` needs {needed} arguments")
    return tree.Host(name, spread(scope, args), named(scope, keywords))


def _call_unknown(scope: Scope, name: str, args: Args, keywords: Keywords) -> Item:
    """A stand-in, for static checking. Only what is computed for its arguments is checked."""
    given = operands(scope, prepared(scope, [*args, *(keyword.value for keyword in keywords)]))
    computed = tuple(operand.item for operand in given if is_computed(operand.item))
    return scope.session.stand_in(name, tree.Host(re.sub(r"\W", "_", name), computed))


def named(scope: Scope, keywords: Keywords) -> tuple[tree.Keyword, ...]:
    return tuple(callbacks.keyword(each.arg, scope.value(each.value)) for each in keywords)


def prepared_keywords(scope: Scope, keywords: Keywords) -> Keywords:
    values = prepared(scope, [keyword.value for keyword in keywords])
    return [*map(ast.keyword, callbacks.keyword_names(keywords), values)]


def exactly(count: int, name: str, args: Args, keywords: Keywords) -> Args:
    if len(args) != count or keywords or ast.Starred in map(type, args):
        raise bad_call(f"`{name}` takes {counted(count, 'positional argument')}")
    return args
