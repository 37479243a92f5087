"""A helper's body: assignments, branches, and loops whose trips do not depend on each other."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from exprser import tree as t

from ...columns import Column, Constant, Lists, concat, merge
from ...columns.arrays import INT
from . import loops
from .fragments import assigned
from .frames import Frame
from .notes import Unsupported

if TYPE_CHECKING:
    from .expressions import Evaluator, Lowering

Statement: TypeAlias = Callable[[Frame], object]

_LOOP_HINT = "write the loop as a comprehension, inside sum(), max() or any() if need be"
_IMMUTABLE = ("str", "bytes", "numbers.Number", "tuple", "datetime.date", "datetime.timedelta")


def is_generator(function: t.Function) -> bool:
    return any(type(node) is t.Yield for node in t.walk(function.body))


def body(lowering: Lowering, function: t.Function, iterated: bool) -> Evaluator:
    """Evaluates a call in a frame that has the arguments. With `iterated`, it gives lists."""
    result: Any = lowering.items if iterated else lowering.value
    if not isinstance(function.body, t.Block):
        evaluate: Evaluator = result(function.body)
        return evaluate
    yields = is_generator(function)
    if yields and not iterated:
        raise Unsupported("gives an iterator", "return a list")
    effects = (*function.body.effects, t.Return(t.Const(None)))
    run = _Statements(lowering, lowering.value if yields else result, yields).block(effects, False)

    def call(frame: Frame) -> Column:
        run(frame)
        return _yielded(frame) if yields else merge(frame.outputs, frame.length)

    return call


class _Statements:
    def __init__(self, lowering: Lowering, result: Callable[[t.Expr], Evaluator], yields: bool):
        self._lowering, self._result, self._yields = lowering, result, yields

    def block(self, effects: t.Effects, in_loop: bool) -> Statement:
        return partial(_run, [self._statement(effect, in_loop) for effect in effects])

    def _statement(self, node: t.Effect, in_loop: bool) -> Statement:
        lowering = self._lowering
        match node:
            case t.When(condition, then, otherwise):
                blocks = self.block(then, in_loop), self.block(otherwise, in_loop)
                return partial(_when, lowering.test(condition), *blocks)
            case t.Try(attempted, _, otherwise):
                # The helper runs again in Python on the rows that fail.
                return self.block(attempted + otherwise, in_loop)
            case t.Return(value) if not in_loop:
                return partial(_return, self._result(value), not self._yields)
            case t.Jump("continue"):
                return _stop
            case t.Return() | t.Jump():
                raise Unsupported("leaves a loop early", _LOOP_HINT)
            case t.Raise():
                return _raise
            case t.Yield(t.Star(source)):
                return partial(_yield_from, lowering.items(source))
            case t.Yield(value):
                return partial(_output, lowering.value(value))  # type: ignore[arg-type]
            case t.Update(t.Var() as target, op, value) if not in_loop:
                # On a list, a set or a dict this would change what other variables hold.
                check = t.When(t.IsInstance(target, _IMMUTABLE), (), (t.Raise("", ()),))
                return self.block((check, t.Let(t.Binary(op, target, value), (target,))), False)
            case t.Update():
                raise Unsupported("updates a total or a container in place", _LOOP_HINT)
            case t.Fold():
                return self._loop(node, in_loop)
        return lowering.value(node)  # type: ignore[arg-type]

    def _loop(self, node: t.Fold, in_loop: bool) -> Statement:
        if not self._yields:
            raise Unsupported("has a for loop that does not yield", _LOOP_HINT)
        lowering = self._lowering
        items, bind = lowering.items(node.source), loops.binder(lowering, node.target)
        each, finish = self.block(node.body, True), self.block(node.otherwise, in_loop)
        nodes, carried = lowering.nodes(node), assigned([node._replace(otherwise=())])

        def run(frame: Frame) -> None:
            frame.forget(carried)
            source = items(frame)
            inner = frame.loop(source, nodes)
            if inner.length:
                bind(inner, source.flat)
                each(inner)
                yielded = _yielded(inner)
                frame.outputs.append((source.parents.take(yielded.parents), yielded.flat))
            finish(frame)

        return run


def _run(statements: Sequence[Statement], frame: Frame) -> None:
    for at, statement in enumerate(statements):
        statement(frame)
        if frame.stopped is not None:
            if rest := statements[at + 1 :]:
                frame.branch(pc.invert(frame.stopped), partial(_run, rest))
            return


def _when(
    test: Callable[[Frame], Any], then: Statement, otherwise: Statement, frame: Frame
) -> None:
    flags = test(frame)
    frame.branch(flags, then)
    frame.branch(pc.invert(flags), otherwise)


def _stop(frame: Frame) -> None:
    frame.stopped = frame.everything()


def _raise(frame: Frame) -> None:
    frame.fail(frame.everything())
    _stop(frame)


def _output(value: Evaluator, frame: Frame) -> None:
    column = value(frame)
    frame.outputs.append((pa.arange(0, frame.length), column))


def _return(value: Evaluator, keeps: bool, frame: Frame) -> None:
    if keeps:
        _output(value, frame)
    else:
        value(frame)
    _stop(frame)


def _yield_from(items: Callable[[Frame], Lists], frame: Frame) -> None:
    source = items(frame)
    frame.loop(source, 1)  # charges for the items
    frame.outputs.append((source.parents, source.flat))


def _yielded(frame: Frame) -> Lists:
    """What each row has yielded, in order."""
    outputs = frame.outputs or [(pa.arange(0, 0), Constant(None, 0))]
    rows, items = pa.concat_arrays([rows for rows, _ in outputs]), concat([c for _, c in outputs])
    if len(outputs) > 1:
        order = pc.array_sort_indices(rows).view(INT)  # a stable sort
        rows, items = rows.take(order), items.take(order)
    return Lists.from_offsets(pc.search_sorted(rows, pa.arange(0, frame.length + 1)), items)
