"""Comprehensions and assignment targets. A loop's trips all run at once, as rows of one frame."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from exprser import tree as t

from ...columns import Column, Constant, Lists
from ...columns.arrays import INT, as_mask, offsets_of, positions
from .dispatch import entries_of
from .fragments import assigned
from .frames import Frame
from .notes import Unsupported
from .values import truth

if TYPE_CHECKING:
    from .expressions import Lowering

Binder: TypeAlias = Callable[[Frame, Column], None]

_SOME = t.Var(0)


def binder(lowering: Lowering, target: t.Target) -> Binder:
    if isinstance(target, t.Var):
        return lambda frame, column: frame.set(target.slot, column)
    if not isinstance(target, t.Unpack) or any(type(each) is t.Star for each in target.targets):
        what = "stores into a container" if type(target) is t.Index else "unpacks with *"
        raise Unsupported(what, "build the value with a display, a comprehension or slices")
    binders = [binder(lowering, each) for each in target.targets]  # type: ignore[arg-type]
    to_tuple = lowering.operation(t.Call("tuple", (_SOME,)))
    length = lowering.operation(t.Call("len", (_SOME,)))
    differs = lowering.operation(t.Compare(("!=",), (_SOME, _SOME)))
    item = lowering.operation(t.Index(_SOME, _SOME))

    def bind(frame: Frame, column: Column) -> None:
        column = to_tuple(frame, column)
        wrong = differs(frame, length(frame, column), Constant(len(binders), frame.length))
        frame.fail(as_mask(truth(wrong)))
        for at, bind_item in enumerate(binders):
            bind_item(frame, item(frame, column, Constant(at, frame.length)))

    return bind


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


def comprehension(lowering: Lowering, node: t.Comprehension, whole: bool) -> Callable[[Frame], Any]:
    """Gives `Lists`, unless the comprehension makes a set or a dict."""
    element: Any = node.element
    value = lowering.value(t.Display("tuple", (*element,)) if node.kind == "dict" else element)
    nodes = lowering.nodes(node)
    loops = [
        (
            lowering.items(loop.source, whole),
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
