"""What a trace found, in a reader's terms: fields, columns and outputs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..fields import Fields
from .functions import Tracer
from .heap import (
    NOTHING,
    Flow,
    Heap,
    How,
    InputField,
    ReadSite,
    Slot,
    Value,
    holders_in,
    kind_of,
    union,
)

_MAX_DEPTH = 4
"""How deep a result is divided into columns."""


class ColumnLineage(NamedTuple):
    path: tuple[str | int, ...]
    """Its keys or positions in a result. Empty for a result that has no known parts."""
    sources: dict[InputField, How]


class OutputLineage(NamedTuple):
    name: str
    columns: tuple[ColumnLineage, ...]
    decided_by: dict[str, tuple[InputField, ...]]
    """The fields that "filter", "group", "join" or "sort" its records."""


class Lineage(NamedTuple):
    inputs: dict[int, str]
    """Each input's name, by the number that its fields have."""
    outputs: tuple[OutputLineage, ...]
    tracer: Tracer
    required: tuple[InputField, ...]
    """Top-level fields without which every record fails."""

    def used(self) -> dict[InputField, ReadSite]:
        """Every field that can affect a result or an error, with a place that uses it."""
        return self.tracer.heap.used() | self.tracer.hashed

    def fields(self, input: int) -> Fields:
        """What a reader must give of one input's records."""
        looked_up = {**self.tracer.heap.lookups, **self.used()}
        firsts = [
            field.path[0] if field.path else None for field in looked_up if field.input == input
        ]
        whole = not all(type(name) is str for name in firsts)
        whole |= InputField(input) in self.tracer.with_attributes
        always = [field.name for field in self.required if field.input == input]
        # A record that is not followed may meet any lookup in the code.
        names = [name for name in self.tracer.names if whole or name in firsts]
        sometimes = dict.fromkeys([*names, *(name for name in firsts if isinstance(name, str))])
        return Fields(tuple(always), tuple(n for n in sometimes if n not in always), whole)


def widest(flows: Value) -> dict[InputField, How]:
    """Each field's widest flow, less the fields that a flow of their parent covers."""
    found: dict[InputField, How] = {}
    for flow in flows:
        if isinstance(flow, Flow):
            found[flow.field] = max(flow.how, found.get(flow.field, flow.how))

    def is_covered(field: InputField) -> bool:
        return any(found.get(parent, -1) >= found[field] for parent in field.parents())

    ordered = sorted(found, key=lambda field: (field.input, field.name))
    return {field: found[field] for field in ordered if not is_covered(field)}


def columns(heap: Heap, result: Value) -> tuple[ColumnLineage, ...]:
    """The parts of a result, which is read whole by whoever is given it."""
    heap.read(result)
    return tuple(_columns(heap, result, ()))


def _columns(heap: Heap, value: Value, path: tuple[str | int, ...]) -> Iterator[ColumnLineage]:
    parts: dict[str | int, Value] = {}
    shared: Value = frozenset(atom for atom in value if isinstance(atom, Flow))
    rest = value - shared
    divisible = holders_in(value) if len(path) < _MAX_DEPTH else []
    for holder in divisible:
        kind, slots = kind_of(holder), heap.slots(holder)
        named = {
            key: held
            for key, held in slots.items()
            if type(key) is str or (type(key) is int and kind != "record")
        }
        for key, held in named.items():
            parts[key] = parts.get(key, NOTHING) | held | slots.get(Slot.ITEMS, NOTHING)
        if named and kind and Slot.ITEMS not in slots:
            rest -= {holder}
            shared |= slots.get(Slot.SHAPE, NOTHING)
    for key, held in parts.items():
        yield from _columns(heap, held | shared, (*path, key))
    if holders_in(rest) or not parts:
        yield ColumnLineage(path, widest(heap.flows(union([rest, shared]), How.COPIED)))
