"""Comprehensions and assignment targets. A loop's trips all run at once, as rows of one frame."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow.compute as pc

from exprser import tree as t

from ...columns import Column, Constant, Lists
from ...columns.arrays import INT, as_mask, offsets_of, positions
from . import kernels
from .dispatch import entries_of
from .fragments import assigned
from .frames import Frame
from .notes import Unsupported
from .operation import Operation
from .values import as_lists

if TYPE_CHECKING:
    from .expressions import Lowering

Binder: TypeAlias = Callable[[Frame, Column], None]

_SOME = t.Var(0)
_ORDERING = {"sorted": 1, "min": 1, "max": 1, "nlargest": 2, "nsmallest": 2}
"""The kernels that take `keys`, and how many positional arguments each has, items last."""


def binder(lowering: Lowering, target: t.Target) -> Binder:
    if isinstance(target, t.Var):
        return lambda frame, column: frame.set(target.slot, column)
    if not isinstance(target, t.Unpack):
        raise Unsupported("changes a container", "build it with a display or a comprehension")
    parts: list[Any] = [*target.targets]
    count, star = len(parts), next((at for at, p in enumerate(parts) if type(p) is t.Star), None)
    size = t.Call("len", (_SOME,))
    fits = t.Compare(("==",), (size, t.Const(count)))
    picks: list[t.Expr] = [t.Index(_SOME, t.Const(at)) for at in range(count)]
    if star is not None:
        fits = t.Compare((">=",), (size, t.Const(count - 1)))
        bounds = t.Const(star), t.Const(star + 1 - count or None), t.Const(None)
        parts[star], picks[star] = parts[star].value, t.Call("list", (t.Slice(_SOME, *bounds),))
        picks[star + 1 :] = [t.Index(_SOME, t.Const(at)) for at in range(star + 1 - count, 0)]
    to_tuple, test = lowering.operation(t.Call("tuple", (_SOME,))), lowering.test(fits)
    values, binders = [*map(lowering.value, picks)], [binder(lowering, part) for part in parts]

    def bind(frame: Frame, column: Column) -> None:
        inner = frame.call([to_tuple(frame, column)])
        frame.fail(as_mask(pc.invert(test(inner))))
        for value, bind_part in zip(values, binders, strict=True):
            bind_part(frame, value(inner))
        frame.fail(inner.failed())

    return bind


def by_key(lowering: Lowering, call: Any, otherwise: Operation) -> Callable[..., Column] | None:
    """For a call that orders items by `key=lambda ...`, what to apply in place of `otherwise`.

    The lambda runs as a loop's body, and the kernel is given its results as `keys`.
    """
    name = entries_of(call)[0].kernel if type(call) is t.Call else None
    if name not in _ORDERING or len(call.args) != _ORDERING[name]:
        return None
    named = {keyword.name: keyword.value for keyword in call.keywords}
    key = named.pop("key", None)
    if type(key) is not t.Lambda or len(key.params) != 1 or assigned([key.body]):
        return None
    if not all(named) or any(type(x) in (t.Star, t.Lambda) for x in (*call.args, *named.values())):
        return None
    try:
        bind, value = binder(lowering, key.params[0]), lowering.value(key.body)
    except Unsupported:
        return None
    count, nodes = len(call.args), lowering.nodes(key.body)
    to_list = lowering.operation(t.Call("list", (_SOME,)))

    def apply(frame: Frame, *operands: Column) -> Column:
        lists = as_lists(to_list(frame, operands[count - 1]))
        if (trips := frame.loop(lists, nodes)).length:
            bind(trips, lists.flat)
            keys = Lists.from_offsets(lists.offsets, value(trips))
            frame.budget.read(keys, frame.trips)
            options = dict(zip(named, operands[count:], strict=False), keys=keys)
            if found := kernels.run(name, [*operands[: count - 1], lists], options, {}):
                frame.fail(found[1])
                return found[0]
        return otherwise(frame, *operands)

    return apply


def as_comprehension(call: t.Call) -> t.Comprehension | None:
    """The generator expression that means the same as a call of `map` or `filter`."""
    match entries_of(call)[0].kernel, call.args, call.keywords:
        case "map", (t.Lambda((item,), body), source), () if type(source) is not t.Star:
            loop, element = t.Loop(source, item, ()), body  # type: ignore[arg-type]
        case "filter", (t.Lambda((item,), body), source), () if type(source) is not t.Star:
            loop, element = t.Loop(source, item, (body,)), item  # type: ignore[arg-type]
        case _:
            return None
    return None if assigned([body]) else t.Comprehension("generator", (loop,), element)


def comprehension(lowering: Lowering, node: t.Comprehension) -> Callable[[Frame], Any]:
    """Gives `Lists`, unless the comprehension makes a set or a dict."""
    element: Any = node.element
    value = lowering.value(t.Display("tuple", (*element,)) if node.kind == "dict" else element)
    nodes = lowering.nodes(node)
    loops = [
        (
            lowering.items(loop.source),
            binder(lowering, loop.target),
            [*map(lowering.test, loop.tests)],
            assigned([*loop.tests, *node.loops[at + 1 :], element]),
        )
        for at, loop in enumerate(node.loops)
    ]

    def run(frame: Frame, depth: int = 0) -> Lists:
        items, bind, tests, carried = loops[depth]
        frame.forget(carried)  # What := assigns on one trip is unknown on the next, and afterwards.
        source = items(frame)
        offsets, inner = source.offsets, frame.loop(source, nodes)
        if inner.length:
            bind(inner, source.flat)
        for test in tests:
            if inner.length and (keep := test(inner)).false_count:
                offsets = offsets_of(keep.cast(INT)).take(offsets)
                inner = inner.select(positions(keep))
        if not inner.length:
            return Lists.from_offsets(offsets, Constant(None, 0))
        if depth + 1 == len(loops):
            return Lists.from_offsets(offsets, value(inner))
        nested = run(inner, depth + 1)
        return Lists.from_offsets(nested.offsets.take(offsets), nested.flat)

    if node.kind in ("list", "generator"):
        return run
    collect = lowering.operation(t.Call(node.kind, (_SOME,)))
    return lambda frame: collect(frame, run(frame))
