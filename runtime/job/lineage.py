"""Lineage over a job's steps: each operator's effect on abstract records.

An operator that is not known here reads all that it is given, and so does every step of a job
that is too complex to follow.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from exprser.analysis.lineage import How, InputField, Lineage, OutputLineage, ReadSite
from exprser.analysis.lineage.functions import Tracer
from exprser.analysis.lineage.heap import (
    NOTHING,
    SCALAR,
    Atom,
    Flow,
    Heap,
    Mark,
    Ref,
    Slot,
    TooComplex,
    Value,
    constant,
    flows_in,
    holders_in,
    kind_of,
    union,
)
from exprser.analysis.lineage.results import columns, widest
from exprser.tree import Step

from .operators import option, output_steps

FIELDED = ("csv", "jsonl", "json", "parquet", "records")
"""The readers whose records have fields."""
_JOINS = ("join", "left_join", "right_join", "full_join")
_FORWARDS = ("filter", "union", "sample", "take", "sort_by", "top")
"""Steps that give their records on as they are."""


class JobLineage(NamedTuple):
    lineage: Lineage
    given: tuple[Value, ...]
    """For each step, whatever it or one of its functions may be given."""


def trace(steps: Sequence[Step]) -> JobLineage:
    """The lineage of checked steps. An input's number is its step's position."""
    try:
        return _Job(steps, blind=False).trace()
    except (TooComplex, RecursionError):
        return _Job(steps, blind=True).trace()


class _Job:
    def __init__(self, steps: Sequence[Step], blind: bool) -> None:
        self._steps, self._blind = steps, blind
        fielded = {at: step for at, step in enumerate(steps) if step.op in FIELDED}
        named = (
            at
            for at, step in fielded.items()
            if step.op != "records" and step.options.get("header", True)
        )
        self._heap = Heap(fielded, named)
        self._tracer = Tracer(self._heap)
        self._given = NOTHING
        self._decides: dict[str, Value] = {}

    def trace(self) -> JobLineage:
        heap, tracer, steps = self._heap, self._tracer, self._steps
        inputs = {at: option(step, "name") for at, step in enumerate(steps) if not step.inputs}
        records: list[Value] = []
        given: list[Value] = []
        decides: list[dict[str, Value]] = []
        required: dict[InputField, None] = {}
        unfiltered = set(inputs)
        """Steps that give an input's own records, none dropped for lacking a field."""
        for at, step in enumerate(steps):
            heap.site, heap.origin = ReadSite(at), at
            sides = [records[earlier] for earlier in step.inputs]
            self._given, self._decides = union(sides), {}
            for role, flows in (item for n in step.inputs for item in decides[n].items()):
                self._decide(role, flows)
            if not sides:
                records.append(frozenset({Ref(InputField(at))}))
            elif self._blind:
                sources = frozenset(Ref(InputField(n)) for n in inputs if n < at)
                heap.reads.update({ref.field: ReadSite(at) for ref in sources})
                records.append(frozenset(Flow(ref.field, How.DERIVED) for ref in sources))
            else:
                seen: set[Atom] = set()
                heap.watchers = [seen]
                records.append(heap.solve(partial(self._step, step, sides)))
                if unfiltered.issuperset(step.inputs):
                    required |= tracer.required
                    tolerant = step.op == "filter" and _has_optional(seen, tracer)
                    if step.op in _FORWARDS and not tolerant:
                        unfiltered.add(at)
            given.append(self._given)
            decides.append(self._decides)
        outputs = []
        for name, at in output_steps(steps).items():
            heap.site = ReadSite(at)
            roles = {role: tuple(widest(flows)) for role, flows in decides[at].items()}
            outputs.append(OutputLineage(name, columns(heap, records[at]), roles))
        return JobLineage(Lineage(inputs, tuple(outputs), tracer, tuple(required)), tuple(given))

    def _decide(self, role: str, flows: Value) -> None:
        self._decides[role] = self._decides.get(role, NOTHING) | flows

    def _call(self, step: Step, function: int, *args: Value) -> Value:
        """The result of one of the step's functions; its argument, if the function is absent."""
        self._given |= union(args)
        called = step.functions[function]
        return self._tracer.apply(called, args, function) if called else args[0]

    def _step(self, step: Step, sides: list[Value]) -> Value:
        heap, call, records = self._heap, partial(self._call, step), sides[0]
        self._tracer.required.clear()
        match step.op:
            case "map":
                return call(0, records)
            case "filter":
                self._decide("filter", heap.shape(call(0, records)))
                return records
            case "flat_map":
                return self._flattened(call(0, records))
            case "key_by":
                return self._pair(call(0, records), records)
            case "mapper":
                return self._pairs(call(0, records))
            case "sample" | "take" | "union" | "outputs":
                return union(sides)
            case "zip_with_index":
                return self._pair(records, SCALAR)
            case "count":
                return SCALAR
            case "distinct" | "count_by_value":
                self._decide("group", heap.read(records))
                return records if step.op == "distinct" else self._pair(records, SCALAR)
            case "sort_by" | "top":
                self._decide("sort", heap.read(call(0, records)))
                return records
            case "reduce" | "aggregate":
                return self._folded(step, records)
        return self._keyed_step(step, sides)

    def _keyed_step(self, step: Step, sides: list[Value]) -> Value:
        heap, call, op = self._heap, partial(self._call, step), step.op
        halves = [*map(self._halves, sides)]
        key, values = union(key for key, _ in halves), [value for _, value in halves]
        match op:
            case "keys":
                return key
            case "values":
                return values[0]
            case "map_values":
                return self._pair(key, call(0, values[0]))
            case "flat_map_values":
                return self._pair(key, self._flattened(call(0, values[0])))
            case "window":
                bound = heap.read(call(0, values[0]))
                if "gap" in step.options:  # A session is made of the records with equal keys.
                    bound |= heap.read(key)
                self._decide("group", bound)
                keyed = heap.new("tuple", {0: bound | SCALAR, 1: bound | SCALAR, 2: key}, "window")
                return self._pair(keyed, values[0])
        role = "join" if len(sides) > 1 else "group"
        self._decide("sort" if op == "sort_by_key" else role, heap.read(key))
        match op:
            case "sort_by_key" | "subtract_by_key":
                return sides[0]
            case "count_by_key":
                return self._pair(key, SCALAR)
            case "group_by_key":
                return self._pair(key, self._group(values[0], 0))
            case "reducer":
                return self._pairs(call(0, key, self._group(values[0], 0)))
            case "reduce_by_key" | "aggregate_by_key" | "combine_by_key":
                return self._pair(key, self._folded(step, values[0]))
            case "cogroup":
                groups = {at: self._group(each, at) for at, each in enumerate(values)}
                return self._pair(key, heap.new("tuple", groups, "sides"))
            case "json_report":
                key, value = call(0, key), call(1, values[0])
                self._decide("group", heap.read(key))
                return self._pair(
                    key, self._reduced(step, 2, value) if step.functions[2] else value
                )
            case _ if op in _JOINS:
                both = {at: each | constant(None) for at, each in enumerate(values)}
                return self._pair(key, heap.new("tuple", both, "sides"))
        result = heap.opaque(union(sides))
        for at, function in enumerate(step.functions):
            if function:
                result |= call(at, *[result] * function.arity)
        return result

    def _pair(self, key: Value, value: Value) -> Value:
        return self._heap.new("tuple", {0: key, 1: value}, "pair")

    def _group(self, values: Value, side: int) -> Value:
        slots = {Slot.ITEMS: values, Slot.SHAPE: frozenset({Mark.GROUP})}
        return self._heap.new("list", slots, side)

    def _halves(self, records: Value) -> tuple[Value, Value]:
        """The keys and values. What may not be a pair is read whole, since an error shows it."""
        heap = self._heap
        for holder in holders_in(records):
            if kind_of(holder) != "tuple" or heap.slots(holder).keys() != {0, 1}:
                heap.read(frozenset({holder}))
        key, value = heap.index(records, constant(0)), heap.index(records, constant(1))
        self._given |= key | value
        return key, value

    def _flattened(self, result: Value) -> Value:
        self._decide("filter", self._heap.shape(result))
        return self._heap.items(result)

    def _pairs(self, result: Value) -> Value:
        """What a mapper or a reducer gives: None, one pair, or a collection of pairs."""
        result -= constant(None)
        single = frozenset(a for a in result if kind_of(a) not in ("list", "iterator"))
        chosen = flows_in(result)
        pairs = self._flattened(frozenset(a for a in result if kind_of(a) != "tuple"))
        pairs |= single if len(result - chosen) > 1 else single - chosen
        return self._pair(*self._halves(pairs))

    def _folded(self, step: Step, values: Value) -> Value:
        heap = self._heap
        if step.op in ("reduce", "reduce_by_key"):
            return self._reduced(step, 0, values)
        if "zero" in step.options:
            return self._accumulated(
                step, 0, self._tracer.plain(step.options["zero"], "zero"), values
            )
        heap.computing = How.AGGREGATED
        first = self._call(step, 0, values)
        return self._with_first(first, self._accumulated(step, 1, first, values))

    def _reduced(self, step: Step, function: int, values: Value) -> Value:
        return self._with_first(values, self._accumulated(step, function, values, values))

    def _accumulated(self, step: Step, add: int, start: Value, values: Value) -> Value:
        """What the functions from `add` on return. The last of them joins two accumulators."""
        heap = self._heap
        [state] = holders_in(heap.new("list", {}, "accumulator"))
        heap.computing = How.AGGREGATED
        for function in range(add, len(step.functions)):
            so_far = start | heap.get(state, Slot.ITEMS)
            other = so_far if function == len(step.functions) - 1 else values
            heap.add(state, Slot.ITEMS, self._call(step, function, so_far, other))
        heap.computing = How.DERIVED
        return heap.get(state, Slot.ITEMS) | (start if "zero" in step.options else NOTHING)

    def _with_first(self, first: Value, folded: Value) -> Value:
        """Adds `first`, the result for a key with one value. Its fields count as the fold's do."""
        flows = widest(self._heap.flows(folded, How.COPIED))
        combined = {field for field, how in flows.items() if how is How.AGGREGATED}
        return folded | self._heap.as_aggregated(first, combined)


def _has_optional(seen: set[Atom], tracer: Tracer) -> bool:
    """Whether a step looked at a field, or at a whole record, that it does not require."""
    fields = (atom.field for atom in seen if isinstance(atom, Ref | Flow))
    return any(InputField(each.input, each.path[:1]) not in tracer.required for each in fields)
