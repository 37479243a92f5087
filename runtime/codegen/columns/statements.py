"""A helper's body: assignments, branches and loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from exprser import tree as t

from ...columns import Column, Constant, Lists, concat, either, merge
from ...columns.arrays import INT, as_mask, integer
from . import loops
from .fragments import COMPOUND, assigned
from .frames import Frame
from .notes import Unsupported
from .rewrites import fills_as_yields, stores_as_copies
from .values import truth

if TYPE_CHECKING:
    from .expressions import Evaluator, Lowering

Statement: TypeAlias = Callable[[Frame], object]

_MAX_TRIPS = 24
"""A loop whose trips depend on each other takes them in turn. Python runs a longer one."""
_FEW = 128
"""Python also takes over when only one row in so many has trips left."""
_RETURNED = -2
"""The slot that tells which rows have returned from inside a loop. Loops use the slots below it."""
_IMMUTABLE = ("str", "bytes", "numbers.Number", "tuple", "datetime.date", "datetime.timedelta")


def is_generator(function: t.Function) -> bool:
    return any(type(node) is t.Yield for node in t.walk(function.body))


def body(lowering: Lowering, function: t.Function, iterated: bool, outermost: bool) -> Evaluator:
    """Evaluates a call in a frame that has the arguments. With `iterated`, it gives lists."""
    result: Any = lowering.items if iterated else lowering.value
    if not isinstance(function.body, t.Block):
        evaluate: Evaluator = result(function.body)
        return evaluate
    yields = is_generator(function)
    if yields and not iterated:
        raise Unsupported("gives an iterator", "return a list")
    block = stores_as_copies(function.body, outermost and function.arity == 1)
    to_dict = None
    if not yields and (as_generator := fills_as_yields(block, list)):
        block, yields = as_generator, True
    elif not yields and not iterated and (as_generator := fills_as_yields(block, dict)):
        block, yields = as_generator, True
        to_dict = lowering.operation(t.Call("dict", (t.Var(0),)))
    function = function._replace(body=block)
    statements = _Statements(lowering, function, lowering.value if yields else result, yields)
    run = statements.block((*block.effects, t.Return(t.Const(None))), None)

    def call(frame: Frame) -> Column:
        frame.set(_RETURNED, Constant(False, frame.length))
        run(frame)
        result = _yielded(frame) if yields else merge(frame.outputs, frame.length)
        return to_dict(frame, result) if to_dict else result

    return call


class _Statements:
    """`loop` is the slot that tells which rows have left the innermost loop, if there is one."""

    def __init__(
        self,
        lowering: Lowering,
        function: t.Function,
        result: Callable[[t.Expr], Evaluator],
        yields: bool,
    ) -> None:
        self._lowering, self._function = lowering, function
        self._result, self._yields = result, yields

    def block(self, effects: t.Effects, loop: int | None) -> Statement:
        return partial(_run, [self._statement(effect, loop) for effect in effects])

    def _statement(self, node: Any, loop: int | None) -> Statement:
        lowering = self._lowering
        match node:
            case t.When(condition, then, otherwise):
                blocks = self.block(then, loop), self.block(otherwise, loop)
                return partial(_when, lowering.test(condition), *blocks)
            case t.Try(attempted, _, otherwise):
                # The helper runs again in Python on the rows that fail.
                return self.block(attempted + otherwise, loop)
            case t.Return(value):
                give = (
                    self._result(value) if self._yields else partial(_output, self._result(value))
                )
                return partial(_run, [give, partial(_stop, _RETURNED if loop else None)])
            case t.Jump(kind):
                return partial(_stop, loop if kind == "break" else None)
            case t.Raise():
                return _raise
            case t.Yield(t.Star(source)):
                return partial(_yield_from, lowering.items(source))
            case t.Yield(value):
                return partial(_output, lowering.value(value))
            case t.Update(t.Var() as target, op, value):
                # On a list, a set or a dict this would change what other variables hold.
                check = t.When(t.IsInstance(target, _IMMUTABLE), (), (t.Raise("", ()),))
                return self.block((check, t.Let(t.Binary(op, target, value), (target,))), loop)
            case t.Update():
                raise Unsupported("changes a container", "build it with a comprehension")
            case t.Fold():
                return self._loop(node, loop)
        return lowering.value(node)

    def _loop(self, node: t.Fold, outer: int | None) -> Statement:
        lowering, left = self._lowering, (outer or _RETURNED) - 1
        if left < _RETURNED - 2:
            raise Unsupported("has three loops inside each other", "write a comprehension")
        items, bind = lowering.items(node.source), loops.binder(lowering, node.target)
        each, finish = self.block(node.body, left), self.block(node.otherwise, outer)
        nodes, changed = lowering.nodes(node), assigned([node._replace(otherwise=())])
        inside = [part for effect in node.body for part in t.walk(effect)]
        leaves = any(
            type(n) is t.Return or (type(n) is t.Jump and n.kind == "break") for n in inside
        )

        def all_at_once(frame: Frame) -> None:
            frame.forget(changed)
            source = items(frame)
            inner = frame.loop(source, nodes)
            if inner.length:
                bind(inner, source.flat)
                each(inner)
                yielded = _yielded(inner)
                frame.outputs.append((source.parents.take(yielded.parents), yielded.flat))
            finish(frame)

        def trip(values: Column, frame: Frame) -> None:
            bind(frame, values)
            each(frame)
            frame.stopped = None

        def trip_by_trip(frame: Frame) -> None:
            source, running = items(frame), frame.everything()
            frame.set(left, Constant(False, frame.length))
            for at in map(integer, range(_MAX_TRIPS + 1)):
                going = pc.and_(running, pc.greater(source.lengths, at))
                if going.true_count * _FEW < frame.length or at.as_py() == _MAX_TRIPS:
                    break
                frame.budget.spend(frame.trips * nodes / 2)
                values = source.items.take(pc.add(source.starts.filter(going), at))
                frame.branch(going, partial(trip, values))
                if leaves:
                    running = pc.invert(pc.or_(truth(frame.get(left)), truth(frame.get(_RETURNED))))
            frame.fail(as_mask(going))
            frame.branch(running, finish)
            if leaves:
                frame.stopped = either(frame.stopped, as_mask(truth(frame.get(_RETURNED))))

        independent = not leaves and changed.isdisjoint(self._assigned_outside(node))
        return all_at_once if independent and self._yields else trip_by_trip

    def _assigned_outside(self, loop: t.Fold) -> set[int]:
        def without(node: Any) -> Any:
            if node is loop:
                return t.Block(loop.otherwise)
            return t.rebuilt(node, without) if isinstance(node, COMPOUND) else node

        return {*range(self._function.arity), *assigned([without(self._function.body)])}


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


def _stop(flag: int | None, frame: Frame) -> None:
    if flag:
        frame.set(flag, Constant(True, frame.length))
    frame.stopped = frame.everything()


def _raise(frame: Frame) -> None:
    frame.fail(frame.everything())
    _stop(None, frame)


def _output(value: Evaluator, frame: Frame) -> None:
    column = value(frame)
    frame.outputs.append((pa.arange(0, frame.length), column))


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
