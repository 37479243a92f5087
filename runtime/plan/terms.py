"""Restates a fold in the form that `aggregates` recognizes, where that keeps its results."""

from __future__ import annotations

from typing import Any

from exprser import library, tree
from exprser.analysis.flow import follow
from exprser.library.entry import Passes, Trait
from exprser.library.shapes import Shape
from exprser.tree import (
    Binary,
    Call,
    Comprehension,
    Const,
    Display,
    Function,
    Index,
    Lambda,
    Loop,
    Return,
    Var,
    rebuilt,
)
from exprser.validate.calls import fits

from .aggregates import Aggregate, aggregate_of
from .rewrites import may_leak_iterator
from .stages import Fold

_A, _B = Var(0), Var(1)
_WIDEST = 64


def recognized(fold: Fold, value: Shape) -> Aggregate | None:
    """What `fold` does to values of this shape."""
    if fold.zero:
        width = len(fold.zero[0]) if type(fold.zero[0]) in (tuple, list) else 0
    else:
        width = len(value.parts or ())
    add = _as_expression(fold.add, (_A,) if fold.zero or fold.create else (_A, _B))
    holds_lists = repr(fold.zero) == "([],)" or (fold.create and _is_list(fold.create.body))
    merge = _as_expression(fold.merge, (_A, _B), bool(holds_lists))
    return aggregate_of(_unrolled(add, width), _unrolled(merge, width), fold.create)


def _is_list(node: Any) -> bool:
    return type(node) is Display and node.kind == "list" and len(node.items) == 1


def _as_expression(
    function: Function, accumulators: tuple[Var, ...], holds_lists: bool = False
) -> Function:
    """A helper of a few common forms, as the expression with its result on an aggregation's values.

    `accumulators` are the parameters whose form an aggregation checks.
    """
    body: Any = function.body
    match body:
        case tree.Apply(helper, (Var(0), Var(1)), ()) if helper.arity == 2:
            return _as_expression(helper, accumulators, holds_lists)
        case tree.Block((tree.Update(Var(0), "+" | "|" as op, term), Return(Var(0)))):
            body = Binary(op, _A, term)
        case tree.Block((tree.Method(Var(0), name, (argument,), ()), Return(Var(0)))):
            body = _method_as_operator(name, argument, holds_lists) or body
        case tree.Block((*unpackings, Return(result))):
            body = _without_unpacking(unpackings, result, accumulators) or body
    return function._replace(body=body)


def _method_as_operator(name: str, term: Any, holds_lists: bool) -> Binary | None:
    """`a + [term]` for `a.append(term)`, and likewise for the other methods that add items."""
    of_list, of_set = library.method_for(list, name), library.method_for(set, name)
    if of_set and Trait.ADDS in of_set.traits:
        takes_several = of_set.params[-1].variadic
        return Binary("|", _A, term if takes_several else Display("set", (term,)))
    if of_list and of_list.passes is Passes.APPENDS:
        return Binary("+", _A, Display("list", (term,)))
    if of_list and of_list.passes is Passes.EXTENDS and holds_lists:
        return Binary("+", _A, term)
    return None


def _without_unpacking(statements: list[Any], result: Any, accumulators: tuple[Var, ...]) -> Any:
    """`result` with `a[0]` and `a[1]` for `n` and `s`, after statements such as `n, s = a`."""
    width = len(result.items) if type(result) is Display else None
    parts: dict[Any, Index] = {}
    for statement in statements:
        match statement:
            case tree.Let(Var() as whole, (tree.Unpack(names),)) if whole in accumulators:
                if len(names) != width or any(type(x) is not Var or x.slot < 2 for x in names):
                    return None
                parts |= {name[0]: Index(whole, Const(at)) for at, name in enumerate(names)}
            case _:
                return None
    return _replaced(result, parts)


def _unrolled(function: Function, width: int) -> Function:
    """`tuple(x + y for x, y in zip(a, b))` and its like, as a display of `width` items.

    The two agree while the accumulator has that many items, which an aggregation checks.
    """
    kind = "list"
    items: Any = function.body
    match items:
        case Call(_, (items,), ()) as call if (cls := fits(call)[0][0].original) in (tuple, list):
            kind = cls.__name__
        case Comprehension("list"):
            pass
        case _:
            return function
    match items:
        case Comprehension(
            "list" | "generator", (Loop(Call(name, sides, ()), tree.Unpack(names), ()),), item
        ):
            wanted = "zip"
        case Call(name, (Lambda(names, item), *sides), ()):
            wanted = "map"
        case _:
            return function
    entry = library.entry(name)
    if not (entry and entry.kernel == wanted and 0 < width <= _WIDEST):
        return function
    if (
        repr([*sides]) != repr([_A, _B])
        or [*map(type, names)] != [Var, Var]
        or names[0] == names[1]
    ):
        return function
    first, second = (each[0] for each in names)
    parts = [
        _replaced(item, {first: Index(_A, Const(at)), second: Index(_B, Const(at))})
        for at in range(width)
    ]
    return function._replace(body=Display(kind, tuple(parts)))


def _replaced(node: Any, variables: dict[Any, Any]) -> Any:
    if type(node) is Var:
        return variables.get(node.slot, node)
    return rebuilt(node, lambda child: _replaced(child, variables))


def with_terms_apart(fold: Fold, value: Shape) -> tuple[Function, Fold] | None:
    """For an `add` such as `(a[0] + v * v, a[1] + len(v))`, what it computes from the value alone.

    Gives a function for those terms, and an aggregate's fold of that function's results.
    """
    functions = [fold.add, *filter(None, [fold.create])]
    if not (fold.zero or fold.create) or recognized(fold, value) or tree.calls_hosts(*functions):
        return None
    for function in functions:
        nodes = set(map(type, tree.walk(function.body)))
        if nodes & {tree.Let, tree.Block} or follow(function).mutates:
            return None
    terms: list[Any] = []

    def apart(node: Any, seen: dict[str, int]) -> Any:
        if type(node) in (Const, Lambda, tree.Star):
            return node
        if type(node) in (tree.Pair, tree.Keyword) or any(
            type(n) is Var and n == _A for n in tree.walk(node)
        ):
            # An accumulator's parts share no term, since a later step may change one of them.
            has_parts = type(node) in (Display, tree.Dict, tree.Build)
            return rebuilt(node, lambda child: apart(child, {} if has_parts else seen))
        if repr(node) not in seen:
            seen[repr(node)] = len(terms)
            terms.append(node)
        return Index(_B, Const(seen[repr(node)]))

    add = fold.add._replace(body=apart(fold.add.body, {}))
    unused: list[str | None] = [*map(repr, terms)]

    def created(node: Any) -> Any:
        if (spelled := repr(_replaced(node, {0: _B}))) in unused:
            at = unused.index(spelled)
            unused[at] = None
            return Index(_A, Const(at))
        return _B if type(node) is Var else rebuilt(node, created)  # No aggregate starts from `_B`.

    create = fold.create and fold.create._replace(body=created(fold.create.body))
    if not terms or not aggregate_of(add, fold.merge, create):
        return None
    body = _replaced(Display("tuple", tuple(terms)), {1: _A})
    computed = fold.add._replace(arity=1, body=body)
    if may_leak_iterator(computed):  # When one pair fails, the pairs before it are folded again.
        return None
    return computed, fold._replace(add=add, create=create)
