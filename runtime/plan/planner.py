"""Lowers a job's operators to stages and shuffles.

Each step becomes a list of *ends*: the places in the stages where its records are at hand. A
narrow step hangs a node on each end, a union joins the lists, and a wide step closes each end with
a lane and opens a new stage. So a step that is used twice runs once, and an input is read once.

Shapes are carried along every end, and through shuffles, for the compiler to drop guards on.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from exprser import tree
from exprser.analysis.lineage import Lineage
from exprser.errors import ExprserError
from exprser.library.shapes import ANY, STR, Shape, join
from exprser.tree import Function, Step

from ..job.lineage import trace
from ..job.operators import option, output_steps, source_format
from . import rewrites
from .aggregates import is_exact
from .broadcast import ignores_order, streamable
from .rewrites import ADD, IDENTITY, ONE, ZERO, Values
from .sessions import shared_sessions
from .shapes import (
    accumulator_shape,
    halves,
    is_plain,
    records_shape,
    shape_after,
    shape_of,
)
from .stages import Fold, Lane, Node, Output, Plan, Shuffle, Source, Stage
from .terms import recognized, with_terms_apart
from .windows import Windows

_LOOPING = ("flat_map", "flat_map_values", "mapper")
_KEEP_KEYS = ("filter", "map_values", "sample", "share")
_NARROW = (*_LOOPING, *_KEEP_KEYS, "map", "key_by", "keys", "values", "union", "json_report")
_JOINS = {
    "join": (True, False, False),
    "left_join": (True, True, False),
    "right_join": (True, False, True),
    "full_join": (True, True, True),
    "subtract_by_key": (False, True, False),
}
_FOLDS = ("reduce_by_key", "aggregate_by_key", "combine_by_key", "reduce", "aggregate")
"""The operators that fold with a user's function."""
# Past these, records go through a shuffle that keeps their order. Python allows 20 nested blocks,
# and unions could otherwise double the code at each step.
_MAX_ENDS, _MAX_NODES, _MAX_LOOPS = 64, 64, 12


class _End(NamedTuple):
    stage: Stage
    then: list[Node | Lane]
    shape: Shape
    nodes: int = 0
    loops: int = 0
    unique: bool = False
    """The records are pairs in key order, and no two have the same key."""
    lazy: bool = False
    """The records surely hold an iterator."""


def plan(steps: Sequence[Step], *, local: bool = True, combine: bool = True) -> Plan:
    """The stages of checked steps.

    Unless `local`, a report's step is left out, for each task to apply to its own share. Unless
    `combine`, no combiner is derived, and nothing is assumed of the pairs that a shuffle gets.
    """
    return _Planner(tuple(steps), local, combine).plan()


def lazy_record(subject: str) -> ExprserError:
    return ExprserError(
        "lazy-record",
        f"{subject} an iterator, which can be read only once",
        "make it a list where it is made: list(...) or [x for x in ...]",
    )


def _loops(op: str, function: Function | None) -> int:
    """How many blocks may be open where the next step's code goes."""
    if op not in _LOOPING or function is None:
        return int(op in ("window", "sessions"))
    nested = (tree.Loop, tree.Fold, tree.Try)
    return 1 + min(4, sum(type(node) in nested for node in tree.walk(function.body)))


def _holds_iterator(op: str, function: Function | None, before: bool) -> bool:
    if function is None or op in ("filter", "key_by"):
        return before and op in ("filter", "key_by", "sample")
    makes = op in ("map", "map_values") or (op == "mapper" and type(function.body) is tree.Display)
    return makes and rewrites.holds_iterator(function.body)


def _may_leak(function: Function | None) -> bool:
    return function is not None and (
        rewrites.may_leak_iterator(function) or rewrites.makes_defaultdict(function)
    )


class _Planner:
    def __init__(self, steps: tuple[Step, ...], local: bool, combine: bool) -> None:
        self._steps, self._local, self._combine = steps, local, combine
        self._stages: list[Stage] = []
        self._shuffles: list[Shuffle] = []
        self._lanes = 0
        self._at = 0
        """The step being lowered."""
        self._functions = [step.functions for step in steps]
        self._readers: list[list[int]] = [[] for _ in steps]
        self._ends: dict[int, list[_End]] = {}
        self._changed_by_reading: list[bool] = []
        """For each step, whether its records may hold an iterator or a defaultdict."""
        for position, step in enumerate(steps):
            for earlier in step.inputs:
                self._readers[earlier].append(position)
            self._changed_by_reading.append(
                step.op == "records"
                or not is_plain(shape_of(step.options.get("zero", 0)))
                or any(self._changed_by_reading[earlier] for earlier in step.inputs)
                or (step.op != "filter" and any(map(_may_leak, step.functions)))
            )
        self._sharing, self._order = shared_sessions(steps, self._readers, _NARROW)

    @cached_property
    def _lineage(self) -> Lineage:
        return trace(self._steps).lineage

    def plan(self) -> Plan:
        ends, map_only = self._ends, dict[int, bool]()
        for position in self._order:
            step, self._at = self._steps[position], position
            if position not in ends:  # Steps that share their sessions are lowered together.
                ends[position] = self._lower(step, [ends[earlier] for earlier in step.inputs])
            if len(self._readers[position]) > 1:
                ends[position] = self._shared(ends[position], position)
            narrow = step.op in _NARROW or not step.inputs
            map_only[position] = narrow and all(map_only[earlier] for earlier in step.inputs)
        outputs = []
        for side, (name, position) in enumerate(output_steps(self._steps).items()):
            self._at = position
            self._close(ends[self._at], None, side)
            step = self._steps[self._at]
            report = step if step.op == "json_report" else None
            outputs.append(Output(name, report, map_only[self._at]))
        whole = Plan(self._steps, self._stages, self._shuffles, outputs, self._combine)
        repeatable = not whole.calls_hosts
        for stage in reversed(self._stages):  # A shuffle's flags follow from the later shuffles'.
            if isinstance(number := stage.source, int):
                unordered = repeatable and ignores_order(whole, stage)
                self._shuffles[number] = self._shuffles[number]._replace(unordered=unordered)
                steady = whole.is_steady(stage) or bool(streamable(whole, number))
                self._shuffles[number] = self._shuffles[number]._replace(steady=steady)
        return whole

    def _lower(self, step: Step, inputs: list[list[_End]]) -> list[_End]:
        op = step.op
        functions: tuple[Any, ...] = self._functions[self._at]
        if not inputs:
            fmt = source_format(step)
            if op in ("csv", "jsonl", "parquet", "records"):
                fmt = fmt._replace(fields=self._lineage.fields(self._at))
            return self._open(Source(option(step, "name"), fmt), fmt.shape)
        ends = inputs[0]
        if op in _JOINS:
            # A value is given once for each of its partners.
            return self._shuffle("join", *map(self._shared, inputs, step.inputs), keeps=_JOINS[op])
        match op:
            case "outputs":
                return []
            case "union":
                ends = [end._replace(unique=False) for side in inputs for end in side]
                return ends if len(ends) <= _MAX_ENDS else self._in_order(ends)
            case "sample":
                how = [option(step, name) for name in ("with_replacement", "fraction", "seed")]
                return self._narrow(ends, op, option=how)
            case "zip_with_index":
                return self._narrow(self._in_order(ends), op)
            case "window" if self._at in self._sharing:
                return self._sessions(self._sharing[self._at])
            case "window":
                ends = self._shared(ends, step.inputs[0]) if option(step, "slide") else ends
                return self._narrow(ends, op, functions[0], Windows.of(step))
            case "mapper":
                return self._pairs_of(ends, functions[0])
            case "reducer":
                return self._pairs_of(*self._grouped(ends, functions[0], Values(1)))
            case "group_by_key":
                return self._group_by_key(ends)
            case "cogroup":
                return self._shuffle("group", *inputs)
            case "distinct":
                return self._shuffle("distinct", self._keyed(ends, 0), gives="keys")
            case "reduce_by_key" | "aggregate_by_key" | "combine_by_key":
                return self._fold(ends, _fold_of(step))
            case "count_by_key":
                return self._fold(self._narrow(ends, "map_values", ONE), Fold(ADD, ADD))
            case "count_by_value":
                return self._fold(self._keyed(ends, 1), Fold(ADD, ADD))
            case "count":
                return self._fold_all(self._narrow(ends, "map", ONE), Fold(ADD, ADD), (0,))
            case "reduce" | "aggregate":
                fold = _fold_of(step)
                return self._fold_all(ends, fold, fold.zero or None)
            case "sort_by_key":
                return self._shuffle("sort", ends, descending=not option(step, "ascending"))
            case "sort_by":
                descending = not option(step, "ascending")
                return self._sorted(ends, functions[0], descending=descending, limit=self._taken())
            case "top":
                key = functions[0] or IDENTITY
                return self._sorted(ends, key, descending=True, limit=option(step, "n"))
            case "take":
                return self._in_order(ends, option(step, "n"))
            case "json_report":
                return self._report(ends, step) if self._local else ends
        return self._narrow(ends, op, *functions)

    def _open(self, source: Source | int, shape: Shape, unique: bool = False) -> list[_End]:
        stage = Stage(source, self._at, shape, [], [])
        self._stages.append(stage)
        return [_End(stage, stage.flow, shape, unique=unique)]

    def _close(self, ends: list[_End], shuffle: int | None, side: int) -> None:
        for end in ends:
            lane = Lane(self._lanes, self._at, shuffle, side)
            self._lanes += 1
            end.then.append(lane)
            end.stage.lanes.append(lane)

    def _narrow(
        self, ends: list[_End], op: str, function: Function | None = None, option: Any = None
    ) -> list[_End]:
        loops = _loops(op, function) + (op == "sample" and option[0])
        if any(end.nodes >= _MAX_NODES or end.loops + loops > _MAX_LOOPS for end in ends):
            ends = self._in_order(ends)
        after = []
        for end in ends:
            node = Node(op, self._at, function, option, [])
            end.then.append(node)
            shape = shape_after(op, function, end.shape)
            unique = end.unique and op in _KEEP_KEYS and not loops
            lazy = _holds_iterator(op, function, end.lazy)
            after.append(
                _End(end.stage, node.then, shape, end.nodes + 1, end.loops + loops, unique, lazy)
            )
        return after

    def _shuffle(self, kind: str, *sides: list[_End], **how: Any) -> list[_End]:
        for side, ends in enumerate(sides):
            self._refuse_iterators("shuffles", *ends)
            self._close(ends, len(self._shuffles), side)
        keys, values = zip(*map(self._pair_shape, sides), strict=True)
        shuffle = Shuffle(kind, self._at, join(*keys), values, **how)
        self._shuffles.append(shuffle)
        unique = kind in ("fold", "group") and shuffle.gives == "pairs"
        return self._open(len(self._shuffles) - 1, records_shape(shuffle), unique)

    def _shared(self, ends: list[_End], step: int) -> list[_End]:
        """Makes the records of `step` safe for several readers, of which one may change them."""
        self._refuse_iterators("shares", *ends)
        if not self._changed_by_reading[step] or all(is_plain(end.shape) for end in ends):
            return ends
        return self._narrow(ends, "share")

    def _refuse_iterators(self, verb: str, *ends: _End) -> None:
        if any(end.lazy for end in ends):
            step = self._steps[self._at].label(self._at)
            raise lazy_record(f"{step} {verb} records that hold")

    def _pair_shape(self, ends: list[_End]) -> tuple[Shape, Shape]:
        return halves(join(*(end.shape for end in ends)) if self._combine else ANY)

    def _keyed(self, ends: list[_End], value: int) -> list[_End]:
        """Makes each record the key of a constant."""
        pair = tree.Display("tuple", (tree.Var(0), tree.Const(value)))
        return self._narrow(ends, "map", rewrites.unary(pair))

    def _pairs_of(self, ends: list[_End], function: Function) -> list[_End]:
        if parts := rewrites.guarded(function):
            return self._pairs_of(self._narrow(ends, "filter", parts[0]), parts[1])
        after = self._narrow(ends, "mapper", function)
        if function.arity == 2 and rewrites.keeps_key(function):
            return [new._replace(unique=old.unique) for old, new in zip(ends, after, strict=False)]
        return after

    def _fold(self, ends: list[_End], fold: Fold, **how: Any) -> list[_End]:
        if self._combine and (apart := with_terms_apart(fold, self._pair_shape(ends)[1])):
            ends, fold = self._narrow(ends, "map_values", apart[0]), apart[1]
        value = self._pair_shape(ends)[1]
        aggregate = recognized(fold, value)
        fold = fold._replace(shape=accumulator_shape(fold, value), aggregate=aggregate)
        exact = self._steps[self._at].op not in _FOLDS or is_exact(aggregate, fold.zero, value)
        return self._shuffle("fold", ends, fold=fold, exact=exact, **how)

    def _fold_all(self, ends: list[_End], fold: Fold, empty: tuple[Any, ...] | None) -> list[_End]:
        keyed = self._narrow(ends, "key_by", ZERO)
        return self._fold(keyed, fold, gives="values", whole=True, empty=empty)

    def _grouped(
        self, ends: list[_End], function: Function, values: Values
    ) -> tuple[list[_End], Function]:
        """Groups values that only `function` reads. With a derived combiner, it is rewritten."""
        shape = self._pair_shape(ends)[1]
        if self._combine and (derived := rewrites.derive_combiner(function, values, shape)):
            summaries = self._narrow(ends, "map_values", derived.create)
            return self._fold(summaries, Fold(derived.merge, derived.merge)), derived.finish
        return self._shuffle("group", ends, lazy=rewrites.only_iterates(function, values)), function

    def _group_by_key(self, ends: list[_End]) -> list[_End]:
        reader, *others = self._readers[self._at] or [self._at]
        op = self._steps[reader].op
        whole_pair = op in ("map", "flat_map", "mapper")
        function = self._functions[reader][0] if self._functions[reader] else None
        if others or not function or not (whole_pair or op in ("map_values", "flat_map_values")):
            return self._shuffle("group", ends)
        ends, function = self._grouped(ends, function, Values(0, whole_pair))
        self._functions[reader] = (function,)
        return ends

    def _sessions(self, positions: list[int]) -> list[_End]:
        """Lowers the `window` steps at `positions`, by grouping each key's timed values."""
        sides = []
        for self._at in positions:
            step = self._steps[self._at]
            windows = Windows.of(step)
            stamp = "stamp", step.functions[0], windows
            sides.append(self._narrow(self._ends[step.inputs[0]], *stamp))
        groups = self._shuffle("group", *sides)
        for side, self._at in enumerate(positions):
            how = windows, side if positions[1:] else None
            self._ends[self._at] = self._narrow(groups, "sessions", option=how)
        return self._ends[positions[0]]

    def _taken(self) -> int | None:
        """How many of this step's records are used, if its only reader is a `take`."""
        readers = [self._steps[reader] for reader in self._readers[self._at]]
        return option(readers[0], "n") if [step.op for step in readers] == ["take"] else None

    def _sorted(self, ends: list[_End], key: Function, **how: Any) -> list[_End]:
        return self._shuffle("sort", self._narrow(ends, "key_by", key), gives="values", **how)

    def _in_order(self, ends: list[_End], limit: int | None = None) -> list[_End]:
        """A shuffle that changes nothing, but may stop after `limit` records."""
        ends = [end._replace(nodes=0) for end in ends]
        return self._sorted(ends, ZERO, whole=True, limit=limit)

    def _report(self, ends: list[_End], step: Step) -> list[_End]:
        """Gives `(name, value)` pairs with distinct names, in the order of their first records."""
        convert_key, convert_value, merge = step.functions
        if convert_value:
            ends = self._narrow(ends, "map_values", convert_value)
        if convert_key:
            ends = self._narrow(ends, "map_keys", convert_key)
        elif all(end.unique and halves(end.shape)[0] == STR for end in ends):
            return ends
        groups = self._shuffle("group", self._narrow(ends, "name"), lazy=True)
        ends = self._narrow(groups, "settle", merge)
        if option(step, "sort_keys"):
            return self._narrow(ends, "values")
        return self._shuffle("sort", ends, gives="values")


def _fold_of(step: Step) -> Fold:
    functions: tuple[Any, ...] = step.functions
    if len(functions) == 1:
        return Fold(functions[0], functions[0])
    if len(functions) == 3:
        return Fold(functions[1], functions[2], create=functions[0])
    return Fold(functions[0], functions[1], zero=(option(step, "zero"),))
