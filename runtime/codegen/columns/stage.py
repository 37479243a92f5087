"""Runs a stage's steps on a column of records.

Each item remembers the position of the record that it came from. If a kernel cannot vouch for one
item, that whole record is left out of every lane, for the row loop to run.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from exprser import tree as t
from exprser.policy import Policy

from ...columns import Array, Column, Mask, Struct, either, narrow
from ...columns.arrays import as_mask, mask_at, positions
from ...plan.rewrites import IDENTITY, is_iterator, unary
from ...plan.stages import Lane, Node, Stage
from .budget import TooCostly, reserve_for
from .function import ColumnFunction
from .windows import Times, fixed_windows, times_in

_X = t.Var(0)
_HALVES = [unary(t.Index(_X, t.Const(at))) for at in (0, 1)]
_HAS_TWO = t.Compare(("==",), (t.Call("len", (_X,)), t.Const(2)))
_IS_PAIR = unary(t.Logic("and", (t.IsInstance(_X, ("tuple", "list")), _HAS_TWO)))
_IS_TUPLE = unary(t.IsInstance(_X, ("tuple",)))
_IS_NONE = t.Compare(("is",), (_X, t.Const(None)))
_IS_RESULT = unary(t.Logic("or", (_IS_NONE, t.IsInstance(_X, ("tuple", "list")))))
_RESULT_ITEMS = unary(
    t.If(_IS_NONE, t.Display("list", ()), t.If(_IS_TUPLE.body, t.Display("list", (_X,)), _X))  # type: ignore[arg-type]
)
"""The pairs of a mapper's result: none, the result itself, or its items."""


class Items(NamedTuple):
    column: Column
    sources: Array
    """For each item, the position of its record. They never descend."""

    def take(self, rows: Array) -> Items:
        return Items(self.column.take(rows), self.sources.take(rows))

    def filter(self, keep: Array) -> Items:
        return self.take(positions(keep)) if keep.false_count else self


class Outcome(NamedTuple):
    lanes: list[Items]
    """What each lane gets, as pairs if it ends in a shuffle. With a handover, what that gets."""
    unsure: Mask
    """The records that have been left out."""
    times: dict[int, tuple[Times, Array]]
    """By the `id` of its node, the times that each `window` found, and their `sources`."""

    def without(self, records: Array) -> Outcome:
        """With the records in this mask left out too."""
        keep, times = pc.invert(records), {}
        for node, ((micros, dated), sources) in self.times.items():
            kept = keep.take(sources)
            times[node] = Times(micros.filter(kept), dated), sources.filter(kept)
        lanes = [items.filter(keep.take(items.sources)) for items in self.lanes]
        return Outcome(lanes, either(self.unsure, records), times)


class ColumnStage:
    """The steps of `stage`, or those before the node `handover`, which is on its only branch."""

    def __init__(self, stage: Stage, policy: Policy, handover: Node | None) -> None:
        self.stage, self.handover = stage, handover
        self._policy = policy
        self._functions: dict[int, ColumnFunction] = {}

    def function(self, function: t.Function) -> ColumnFunction:
        if id(function) not in self._functions:
            self._functions[id(function)] = ColumnFunction(function, self._policy)
        return self._functions[id(function)]

    def run(self, column: Column) -> Outcome | None:
        """None if the items would take too much memory. The row loop shares what they repeat."""
        try:
            outcome = _Run(self, len(column)).outcome(column)
            for items in outcome.lanes:
                reserve_for(items.column)
        except TooCostly:
            return None
        return outcome


class _Run:
    def __init__(self, steps: ColumnStage, length: int) -> None:
        self._steps, self._function, self._length = steps, steps.function, length
        self._given: dict[int | None, Items] = {}
        self._unsure: list[Array] = []
        self._times: dict[int, tuple[Times, Array]] = {}

    def outcome(self, column: Column) -> Outcome:
        steps = self._steps
        self._flow(steps.stage.flow, Items(column, pa.arange(0, self._length)))
        numbers = [None] if steps.handover else [lane.number for lane in steps.stage.lanes]
        nothing = Items(_pair(column, column), pa.arange(0, 0))
        lanes = [self._given.get(number) or nothing.take(nothing.sources) for number in numbers]
        outcome = Outcome(lanes, None, self._times)
        if not self._unsure:
            return outcome
        return outcome.without(mask_at(pa.concat_arrays(self._unsure), self._length))

    def _flow(self, flow: Sequence[Node | Lane], items: Items) -> None:
        for step in flow if len(items.sources) else ():
            if step is self._steps.handover:
                self._given[None] = items
            elif isinstance(step, Node):
                self._flow(step.then, self._apply(step, items))
            elif step.shuffle is None:
                self._given[step.number] = items
            else:
                self._given[step.number] = items._replace(column=_pair(*self._halves(items)))

    def _apply(self, node: Node, items: Items) -> Items:
        function: Any = node.function
        column, sources = items

        def call(*arguments: Column) -> Column:
            result, unsure = self._function(function)(*arguments)
            self._doubt(items, unsure)
            return result

        if node.op == "share":  # Iterators are among the values that Arrow cannot hold.
            reserve_for(column)
            self._doubt(items, narrow(column)[1])
            return items
        if node.op in ("map", "filter", "flat_map", "key_by", "mapper"):
            arguments = self._halves(items) if function.arity == 2 else (column,)
            match node.op:
                case "map":
                    return Items(call(*arguments), sources)
                case "key_by":
                    return Items(_pair(call(*arguments), column), sources)
                case "filter":
                    keep, unsure = self._function(function).test(*arguments)
                    self._doubt(items, unsure)
                    return items.filter(keep if unsure is None else pc.and_not(keep, unsure))
                case "mapper" if not is_iterator(function.body):
                    return self._pairs_of(Items(call(*arguments), sources))
            each = self._each(function, items, *arguments)[0]
            return self._only_tuples(each) if node.op == "mapper" else each
        key, value = self._halves(items)
        match node.op:
            case "keys" | "values":
                return Items(key if node.op == "keys" else value, sources)
            case "map_keys":
                return Items(_pair(call(key), value), sources)
            case "map_values":
                return Items(_pair(key, call(value)), sources)
            case "window" | "stamp":
                return self._timed(node, Items(_pair(key, value), sources), call(value))
        assert node.op == "flat_map_values"
        each, parents = self._each(function, items, value)
        return each._replace(column=_pair(key.take(parents), each.column))

    def _timed(self, node: Node, pairs: Items, time: Column) -> Items:
        """Pairs keyed by their fixed windows or, for sessions, with their times in their values."""
        times = times_in(time)
        self._times[id(node)] = times, pairs.sources
        self._doubt(pairs, as_mask(times.micros.is_null()))
        if node.op == "stamp":
            key, value = self._halves(pairs)
            return Items(_pair(key, _pair(time, value)), pairs.sources)
        rows, start, end = fixed_windows(node.option, times)
        pairs = pairs if rows is None else pairs.take(rows)
        key, value = self._halves(pairs)
        return Items(_pair(Struct(tuple, (start, end, key), len(key)), value), pairs.sources)

    def _each(self, function: t.Function, items: Items, *arguments: Column) -> tuple[Items, Array]:
        """The items of each result, and for each of them the row of `items` that gave it."""
        lists, unsure = self._function(function).each(*arguments)
        self._doubt(items, unsure)
        return Items(lists.flat, items.sources.take(lists.parents)), lists.parents

    def _pairs_of(self, results: Items) -> Items:
        """Applies the rule that a mapper's result is nothing, a pair, or a list of pairs."""
        if results.column.cls is list:
            results = self._each(IDENTITY, results, results.column)[0]
        elif not (isinstance(results.column, Struct) and results.column.cls is tuple):
            self._require(_IS_RESULT, results)
            results = self._each(_RESULT_ITEMS, results, results.column)[0]
        return self._only_tuples(results)

    def _only_tuples(self, items: Items) -> Items:
        if not len(items.sources):
            return items
        if not (isinstance(items.column, Struct) and items.column.cls is tuple):
            self._require(_IS_TUPLE, items)
        return items._replace(column=_pair(*self._halves(items)))

    def _halves(self, items: Items) -> tuple[Column, ...]:
        column = items.column
        plain = isinstance(column, Struct) and issubclass(column.cls, tuple | list)
        if plain and len(column.parts) == 2:  # type: ignore[attr-defined]
            return column.parts  # type: ignore[attr-defined,no-any-return]
        self._require(_IS_PAIR, items)
        halves, unsure = zip(*[self._function(half)(column) for half in _HALVES], strict=True)
        self._doubt(items, either(*unsure))
        return halves

    def _require(self, test: t.Function, items: Items) -> None:
        """Leaves to the row loop, which words the error, each record with an item that fails."""
        passed, unsure = self._function(test).test(items.column)
        self._doubt(items, either(as_mask(pc.invert(passed)), unsure))

    def _doubt(self, items: Items, rows: Mask) -> None:
        if rows is not None and rows.true_count:
            self._unsure.append(items.sources.filter(rows))


def _pair(key: Column, value: Column) -> Column:
    return Struct(tuple, (key, value), len(key))
