"""Functions that are shipped along, and the calls of them.

A helper that looks into a constant argument is lowered for that constant, which is then no longer
passed. A function written inside another is lifted out: the variables that it reads from around
it become its first parameters.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from ... import tree
from ...errors import CaptureError
from ...values import SCALARS
from .. import lookups
from ..source import Definition, Syntax, definition_of
from ..trace import Known, Usage
from . import syntax
from .scope import (
    Caught,
    Closure,
    Derived,
    FrameLayout,
    Item,
    Ready,
    Scope,
    Session,
    Variable,
    bad_call,
    is_computed,
    ready,
    syntax_error,
)

_Constants = Mapping[str, Known | Closure]


class Helper(NamedTuple):
    """A function that is ready to be lowered."""

    identity: Hashable
    name: str
    node: Syntax
    outer: Scope
    """Where its free names are looked up."""
    marked: bool


class _Lowered(NamedTuple):
    result: tree.Function | Known
    usages: dict[str, Usage]


def helper_for(session: Session, function: Known | Closure) -> Helper:
    if isinstance(function, Closure):
        name = getattr(function.node, "name", function.name)
        return Helper(function, name, function.node, function.scope, True)
    slot, definition = session.trace.slot(function), function.value
    if not isinstance(definition, Definition):
        _, required, _ = session.trace.pin(
            session.trace.read(lookups.behaviour, function, Known(None), "")
        )
        if slot not in session.definitions:
            session.definitions[slot] = definition_of(function.value)
        definition = session.definitions[slot]
        if not required:
            raise syntax.optional(definition.node, definition.source)
    name = getattr(definition.node, "name", function.name if function.name.isidentifier() else "")
    outer = Scope(session, definition, function._replace(usages=()), FrameLayout())
    function.inspect()
    return Helper(slot, name, definition.node, outer, definition.marked)


def lower(helper: Helper) -> tree.Function:
    """The helper as it stands, with every parameter."""
    result = _lower(helper, {}, []).result
    assert isinstance(result, tree.Function)
    return result


def call_getter(scope: Scope, getter: Known, owner: Known) -> Item:
    """A property of a captured object. One that only looks something up folds like an attribute."""
    if not lookups.is_shippable(getter.value):
        raise lookups.computed(type(owner.value), getter.name)
    helper = helper_for(scope.session, getter)
    names = _parameters(helper)
    if len(names) != 1 or not (helper.marked or syntax.only_expression(helper.node)):
        raise lookups.computed(type(owner.value), getter.name)
    result = _lower(helper, {names[0]: owner}, [], peek=True).result
    return result if isinstance(result, Known) else tree.Apply(result, ())


def call(
    scope: Scope, function: Known | Closure, args: list[ast.expr], keywords: list[ast.keyword]
) -> tree.Apply:
    helper = helper_for(scope.session, function)
    nodes = [*args, *(keyword.value for keyword in keywords)]
    names = _bind(helper, args, keywords)
    items = [scope.resolve(n.value if isinstance(n, ast.Starred) else n) for n in nodes]

    # A helper is lowered twice: once to learn which constant arguments it looks into, and once with
    # only those fixed. For nested functions that would double the work at every level, so an inner
    # function is lowered once, and literals stay its arguments.
    inner = isinstance(function, Closure)
    written = {*map(helper.outer.mangled, syntax.writes(helper.node))}
    constants = {
        name: item
        for name, item in zip(names, items, strict=True)
        if name and name not in written and isinstance(item, Known | Closure)
        if not (inner and isinstance(item, Known) and item.slot is None)
    }
    passed = [item for item in constants.values() if isinstance(item, Closure)]
    lazy = bool(passed) or syntax.may_be_lazy(helper.node)
    lifted = lift(scope, [function, *passed], lazy)
    lowered = _lower(helper, constants, lifted)
    inspected = {
        name: item
        for name, item in constants.items()
        if inner or not (isinstance(item, Known) and _stays_an_argument(item, lowered.usages[name]))
    }
    shipped = _lower(helper, inspected, lifted).result
    assert isinstance(shipped, tree.Function)

    values: list[tree.Expr | tree.Star] = [*map(scope.frame.var, lifted)]
    named = []
    for at, (node, name, item) in enumerate(zip(nodes, names, items, strict=True)):
        if name in inspected:
            if isinstance(item, Known):
                for usage in item.usages:
                    usage.shipped |= lowered.usages[name].shipped
                if lowered.usages[name].inspected:
                    item.inspect()
        elif at >= len(args):
            named.append(
                tree.Keyword(keywords[at - len(args)].arg or "", scope.shipped(item, node))
            )
        else:
            value = scope.shipped(item, node)
            values.append(tree.Star(value) if isinstance(node, ast.Starred) else value)
    return tree.Apply(shipped, tuple(values), tuple(named))


def _stays_an_argument(known: Known, usage: Usage) -> bool:
    return not usage.inspected and (usage.shipped or type(known.value) in SCALARS)


def _parameters(helper: Helper) -> list[str]:
    names = syntax.parameters(helper.node, helper.outer.definition.source)
    return [*map(helper.outer.mangled, names)]


def _bind(helper: Helper, args: list[ast.expr], keywords: list[ast.keyword]) -> list[str]:
    """Each argument's parameter; empty where a `*` hides it."""
    names = _parameters(helper)
    given = [keyword.arg or "" for keyword in keywords]
    stars = [at for at, arg in enumerate(args) if isinstance(arg, ast.Starred)]
    certain = stars[0] if stars else len(args)
    rest = names[certain:]
    if (
        certain > len(names)
        or not {*given} <= {*rest} - {*names[: len(helper.node.args.posonlyargs)]}
        or (not stars and len(given) != len(rest))
    ):
        raise bad_call(f"`{helper.name or 'the lambda'}` takes ({', '.join(names)})")
    return names[:certain] + ([""] * (len(args) - certain + len(given)) if stars else given)


def _lower(
    helper: Helper, constants: _Constants, lifted: list[Variable], peek: bool = False
) -> _Lowered:
    session = helper.outer.session
    key = (helper.identity, peek, *lifted, *((n, _identity(c)) for n, c in constants.items()))
    if key not in session.helpers:
        with entered(session, key, helper.name):
            session.helpers[key] = _lower_body(helper, constants, lifted, peek)
    lowered: _Lowered = session.helpers[key]
    return lowered


@contextmanager
def entered(session: Session, key: Hashable, name: str) -> Iterator[None]:
    if key in session.active:
        raise CaptureError(
            "recursion",
            f"`{name or 'the lambda'}` calls itself, and shipped code cannot recurse",
            "use a `for` loop in an @exprser.helper, or a host function",
        )
    session.active.add(key)
    try:
        yield
    finally:
        session.active.remove(key)


def _identity(item: Known | Closure) -> object:
    if isinstance(item, Closure):
        return item
    if item.parts is not None:
        return tuple(map(_identity, item.parts))
    if item.slot is not None:
        return item.slot, item.name
    # The text tells 0.0 from -0.0. An int needs none, and may be too long to print.
    text = None if type(item.value) is int else repr(item.value)
    return type(item.value), item.value, text


def _lower_body(
    helper: Helper, constants: _Constants, lifted: list[Variable], peek: bool
) -> _Lowered:
    node, frame = helper.node, FrameLayout()
    scope = helper.outer.inner(frame)
    params = scope.declare(syntax.parameters(node, scope.definition.source), syntax.writes(node))
    usages = {}
    for param in params:
        param.fixed = constants.get(param.name)
        if isinstance(param.fixed, Known):
            usages[param.name] = Usage()
            param.fixed = param.fixed.passed(usages[param.name])
    arity = len([frame.var(v) for v in (*lifted, *params) if v.fixed is None])

    body: tree.Expr | tree.Block
    if expression := syntax.only_expression(node):
        item = scope.resolve(expression)
        if peek and isinstance(item, Known):
            return _Lowered(item, usages)
        body = scope.shipped(item, expression)
    elif helper.marked:
        body = scope.lower(syntax.HelperBody(node))
    else:
        assert isinstance(node, ast.FunctionDef)
        raise CaptureError(
            "statement-body",
            f"`{node.name}` has statements, but a shipped function is one expression",
            "mark it @exprser.helper, or write it as a single `return`",
            scope.definition.source.span(syntax.statements(node)[0]),
        )
    return _Lowered(scope.placed(frame.function(helper.name, arity, body), node), usages)


def lift(scope: Scope, functions: Iterable[Item], lazy: bool) -> list[Variable]:
    """The variables that `functions` read from around them, if passing those by value is exact."""
    found = [*dict.fromkeys(v for function in functions for v in _free(function, set()))]
    for variable in found:
        if variable not in scope.session.assigned or (lazy and not variable.settled):
            raise syntax_error(
                f"an inner function that reads `{variable.name}`, which may be unset or change,",
                f"pass `{variable.name}` to it as an argument",
            )
    return found


def _free(item: Item | None, seen: set[Closure]) -> Iterator[Variable]:
    if isinstance(item, Caught):
        yield item.message
    elif isinstance(item, Derived):
        for operand in item.operands:
            yield from _free(operand.item, seen)
    elif isinstance(item, Closure) and item not in seen:
        seen.add(item)
        for name in syntax.free_names(item.node):
            if variable := item.scope.variables.get(item.scope.mangled(name)):
                yield from [variable] if variable.fixed is None else _free(variable.fixed, seen)


def is_inert(scope: Scope, item: Item) -> bool:
    """Whether it makes no difference when `item` is evaluated, or whether it is at all."""
    if isinstance(item, tree.Var):
        return [*scope.frame.slots][item.slot] in scope.session.assigned
    return not is_computed(item)


def evaluate_first(
    scope: Scope, name: str, operands: list[Ready], build: Callable[[Scope], Item]
) -> tree.Apply:
    """`build`, inside a made-up function whose arguments are `operands`, each evaluated once."""
    frame = FrameLayout()
    inner = scope.inner(frame)
    lifted = lift(scope, [operand.item for operand in operands], lazy=True)
    args: list[tree.Expr] = [*map(scope.frame.var, lifted)]
    for variable in lifted:
        frame.var(variable)
    for operand in operands:
        if is_computed(operand.item):
            variable = Variable(f"arg{len(args)}")
            scope.session.assigned.add(variable)
            args.append(operand.item)
            operand.item = frame.var(variable)
    body = inner.value(ready(build(inner)))
    return tree.Apply(frame.function(name, len(args), body), tuple(args))
