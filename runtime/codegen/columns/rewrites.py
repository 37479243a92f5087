"""Restates common ways of filling a list or a dict without mutation, which columns lack."""

from __future__ import annotations

from typing import Any

from exprser import library
from exprser import tree as t
from exprser.library.entry import Passes

from .dispatch import entries_of
from .fragments import COMPOUND, assigned

_ADDING = (Passes.APPENDS, Passes.EXTENDS)


def fills_as_yields(block: t.Block, cls: type) -> t.Block | None:
    """For a body that only fills a new list or dict and returns it, the generator of its items."""
    match block.effects[-1:]:
        case (t.Return(t.Var() as result),):
            start = t.Let(t.Display("list", ()) if cls is list else t.Dict(()), (result,))
        case _:
            return None

    def rewrite(node: Any) -> Any:
        match node:
            case t.Method(t.Var(result.slot), name, (added,), ()):
                entry = library.method_for(cls, name)
                passes = entry.passes if entry else None
                if not isinstance(added, t.Star | t.Lambda) and passes in _ADDING:
                    return t.Yield(added if passes is Passes.APPENDS else t.Star(added))
            case t.Let(item, (t.Index(t.Var(result.slot), key),)) if cls is dict:
                # Python evaluates the value first, which shows only if either assigns.
                return node if assigned([key, item]) else t.Yield(t.Display("tuple", (key, item)))
            case t.Return(value):
                is_result = type(value) is t.Var and value == result
                return t.Return(t.Const(None) if is_result else result)
        return t.rebuilt(node, rewrite) if type(node) in (t.When, t.Fold) else node

    effects = list(block.effects)
    at = next((at for at, effect in enumerate(effects) if repr(effect) == repr(start)), None)
    if at is None or any(type(n) is t.Return for e in effects[:at] for n in t.walk(e)):
        return None
    rewritten = t.Block((*effects[:at], *map(rewrite, effects[at + 1 :])))
    # Any other use of the list, or any other result, has left its variable behind.
    others = (node for node in t.walk(rewritten) if type(node) in (t.Var, t.Try))
    return None if any(type(node) is t.Try or node == result for node in others) else rewritten


def stores_as_copies(block: t.Block, own_argument: bool) -> t.Block:
    """`block` with `d = {**d, key: value}` for `d[key] = value`, wherever only `d` holds the dict.

    With `own_argument`, nothing else holds the function's first argument.
    """
    shared: set[int] = set()
    unshared = {0} if own_argument else set()

    def survey(node: Any, is_statement: bool = False) -> None:
        """Notes the variables that are used in any way that could make an alias."""
        parts = t.children(node)
        match node:
            case t.Var(slot):
                shared.add(slot)
            case t.Let(value, (t.Var(slot),)) if is_statement and _is_new(value):
                unshared.add(slot)
                parts = [value]
            case t.Index(t.Var()):
                parts = parts[1:]
            case t.Method(t.Var(), name) if _only_looks_up(name):
                parts = parts[1:]
            case t.Compare(("in" | "not in",), (_, t.Var())):
                parts = parts[:1]
            case t.Return(value) if not any(type(n) is t.Let for n in t.walk(value)):
                parts = []
        for part in parts:
            survey(part, isinstance(node, COMPOUND) and part is not node[0])

    def rewrite(node: Any) -> Any:
        match node:
            case t.Let(value, (t.Index(t.Var(slot) as target, t.Const() as key),)):
                if slot in owned:
                    copy = t.Let(t.Dict((t.Pair(None, target), t.Pair(key, value))), (target,))
                    return t.When(t.IsType(target, ("dict",)), (copy,), (t.Raise("", ()),))
        return t.rebuilt(node, rewrite) if isinstance(node, COMPOUND) else node

    survey(block)
    owned = unshared - shared
    rewritten: t.Block = rewrite(block)
    return rewritten


def _only_looks_up(method: str) -> bool:
    """False for `items` and the other views, which go on showing the dict as it changes."""
    entry = library.method_for(dict, method)
    return entry is not None and entry.kernel == "get"


def _is_new(node: t.Expr) -> bool:
    if type(node) is t.Call:
        return any(entry.fresh for entry in entries_of(node))
    return type(node) is t.Dict
