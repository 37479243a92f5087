"""Abstract values: what a value may be, in terms of the input fields that it comes from.

A value is a set of atoms. A `Ref` is an input field that has only been passed along. A
`Container` stands for everything built at one place in the code, and its contents are in the
heap. A `Flow` says that the value depends on a field. Contents are only ever added to, so
mutation through any alias is covered, and repeating an analysis reaches a fixed point.

The invariant: what a `Ref` holds affects nothing until `Heap.read` has recorded it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from typing import Any, NamedTuple, TypeAlias

from ... import tree

_MAX_WORK = 2_000_000
_MAX_PATH = 8


class How(IntEnum):
    """How a field reaches a value, from the narrowest way to the widest."""

    PSEUDONYMISED = 0
    AGGREGATED = 1
    DERIVED = 2
    COPIED = 3


class InputField(NamedTuple):
    """A part of an input's records. The empty path is the whole record."""

    input: int
    path: tuple[str | int, ...] = ()

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    def parents(self) -> list[InputField]:
        """The fields that hold this one, from the whole record inwards."""
        return [InputField(self.input, self.path[:end]) for end in range(len(self.path))]


class ReadSite(NamedTuple):
    """Where a field is used. Without a node, the step's operator uses it."""

    step: int = 0
    function: tree.Function | None = None
    node: tree.Node | None = None


@dataclass(frozen=True, slots=True)
class Ref:
    field: InputField
    how: How = How.COPIED
    """Less than COPIED once the text is stripped or case-folded, or is a fold's only value."""


@dataclass(frozen=True, slots=True)
class Flow:
    field: InputField
    how: How


@dataclass(frozen=True, slots=True)
class Literal:
    value: str | int | None


@dataclass(frozen=True, slots=True)
class Container:
    origin: Hashable
    kind: str
    """"tuple", "list", "dict", "record", "iterator" or "view"; "computed" for a new value of
    unknown type; or "opaque" for one that may also be, or hold, any part of its operands."""
    how: How = How.DERIVED
    """How an opaque value's operands reach it."""


class Mark(Enum):
    SCALAR = "an immutable value that is not known"
    GROUP = "as a collection's shape: its items come from many records"


class Slot(Enum):
    """What a container holds, besides its items under constant keys."""

    ITEMS = "items under keys that are not known"
    KEYS = "the keys of a dict"
    SHAPE = "the flows that decide which items there are, and their order"
    ALIASES = "what an opaque value was made from, or the parts that were taken of a Ref"


Atom: TypeAlias = Ref | Flow | Literal | Container | Mark
Value: TypeAlias = frozenset[Atom]
Holder: TypeAlias = Ref | Container

NOTHING: Value = frozenset()
SCALAR: Value = frozenset({Mark.SCALAR})
BLANK: Value = frozenset({Literal(None), Literal("")})


class TooComplex(Exception):
    """The analysis cannot follow this code, so every field must count as read."""


def constant(value: str | int | None) -> Value:
    return frozenset({Literal(value)})


def union(values: Iterable[Value]) -> Value:
    return NOTHING.union(*values)


def flows_in(value: Value) -> Value:
    return frozenset(atom for atom in value if isinstance(atom, Flow) or atom is Mark.GROUP)


def holders_in(value: Iterable[Atom]) -> list[Holder]:
    return [atom for atom in value if isinstance(atom, Ref | Container)]


def keys_in(value: Value) -> list[Any] | None:
    """The constants that `value` may be; None if it may be something else."""
    choices = value - flows_in(value)
    keys = [atom.value for atom in choices if isinstance(atom, Literal)]
    return keys if len(keys) == len(choices) else None


def kind_of(atom: Atom) -> str:
    return atom.kind if isinstance(atom, Container) else ""


class Heap:
    def __init__(self, fielded: Iterable[int], named: Iterable[int]) -> None:
        self._fielded = set(fielded)
        """The inputs whose records have fields, as a line of text does not."""
        self.named = set(named)
        """The inputs whose records are dicts."""
        self._slots: dict[Hashable, dict[Hashable, Value]] = {}
        self._changed = False
        self._work = 0
        self._made: set[Holder] = set()
        """The containers made since the last fixed point."""
        self._summaries: dict[Container, Value] = {}
        """The flows of earlier opaque values, so that a long job is not traversed at each step."""
        self.site = ReadSite()
        self.origin: Hashable = None
        """The place in the code being run, which identifies the containers made there."""
        self.computing = How.DERIVED
        """How a field reaches what is computed from it: AGGREGATED in a fold, else DERIVED."""
        self.reads: dict[InputField, ReadSite] = {}
        self.lookups: dict[InputField, ReadSite] = {}
        """Fields that were taken out of their record, whatever became of them."""
        self.watchers: list[set[Atom]] = []
        """A set for each open block, of the flows and lookups that could make the block raise."""

    def solve(self, evaluate: Callable[[], Value]) -> Value:
        """Repeats `evaluate` until it adds nothing to the heap."""
        while True:
            self._changed = False
            result = evaluate()
            if not self._changed:
                break
        self._summaries |= {
            each: self.flows(frozenset({each}), How.COPIED)
            for each in self._made
            if isinstance(each, Container) and each.kind == "opaque"
        }
        self._made = set()
        return result

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > _MAX_WORK:
            raise TooComplex

    def slots(self, holder: Holder) -> dict[Hashable, Value]:
        key = holder.field if isinstance(holder, Ref) else holder
        if key not in self._slots and isinstance(holder, Container):
            self._made.add(holder)
        return self._slots.setdefault(key, {})

    def get(self, holder: Holder, key: Hashable) -> Value:
        return self.slots(holder).get(key, NOTHING)

    def add(self, holder: Holder, key: Hashable, value: Value) -> None:
        slots = self.slots(holder)
        self.spend(1 + len(value))
        if key not in slots or not value <= slots[key]:
            slots[key] = slots.get(key, NOTHING) | value
            self._changed = True
            if holder not in self._made and key is not Slot.ALIASES:
                self._summaries.clear()

    def new(self, kind: str, slots: dict[Any, Value], label: Hashable = None) -> Value:
        """A container made at the present origin. `label` tells several apart."""
        container = Container((self.origin, label), kind)
        for key, value in slots.items():
            self.add(container, key, value)
        return frozenset({container})

    def watch(self, value: Value) -> Value:
        for watcher in self.watchers:
            watcher |= flows_in(value)
        return value

    def reachable(self, value: Value) -> Iterator[Holder]:
        pending, seen = holders_in(value), set[Holder]()
        while pending:
            if (holder := pending.pop()) not in seen:
                seen.add(holder)
                yield holder
                pending += holders_in(union(self.slots(holder).values()))

    def flows(self, value: Value, how: How, reading: bool = False) -> Value:
        """Every field that `value` holds or depends on, at any depth, no wider than `how`."""
        found: set[Atom] = set()
        pending, seen = [(atom, how) for atom in value], set()
        while pending:
            atom, how = pending.pop()
            self.spend(1)
            if isinstance(atom, Flow | Ref):
                how = min(how, atom.how)
                found.add(Flow(atom.field, how))
            if isinstance(atom, Container) and atom in self._summaries:
                pending += [(flow, how) for flow in self._summaries[atom]]
            elif isinstance(atom, Ref | Container) and (atom, how) not in seen:
                seen.add((atom, how))
                if reading and isinstance(atom, Ref):
                    self.reads.setdefault(atom.field, self.site)
                for key, held in self.slots(atom).items():
                    is_operand = key is Slot.ALIASES and isinstance(atom, Container)
                    pending += [(part, min(how, atom.how) if is_operand else how) for part in held]
        return frozenset(found)

    def read(self, value: Value, how: How | None = None) -> Value:
        """The flows of whatever is computed from all of `value`."""
        return self.watch(self.flows(value, self.computing if how is None else how, reading=True))

    def opaque(self, value: Value) -> Value:
        """The result of an unknown operation on `value`."""
        flows = self.read(value)
        holder = Container(self.origin, "opaque", self.computing)
        self.add(holder, Slot.ALIASES, frozenset(holders_in(value)))
        result = flows | {holder}
        self.add(holder, Slot.ITEMS, result)
        self.add(holder, Slot.SHAPE, flows)
        return result

    def computed(self, value: Value) -> Value:
        """As `opaque`, for a result that is a new object, though its items may not be."""
        items = self.opaque(value)
        flows = flows_in(items)
        return flows | self.new("computed", {Slot.ITEMS: items, Slot.SHAPE: flows})

    def shape(self, value: Value) -> Value:
        """The flows that decide the truth, the length and the order of `value`."""
        unknown = frozenset(a for a in value if isinstance(a, Ref) or kind_of(a) == "opaque")
        known = union(self.get(holder, Slot.SHAPE) for holder in holders_in(value))
        return self.watch(flows_in(value) | flows_in(known) | self.read(unknown))

    def contents(self, holder: Holder) -> Value:
        """What `holder` has under any key."""
        slots = self.slots(holder).items()
        held = union(part for key, part in slots if key is Slot.ITEMS or type(key) is not Slot)
        return held | self.opaque(frozenset({holder})) if isinstance(holder, Ref) else held

    def items(self, value: Value) -> Value:
        """What iterating gives. The caller accounts for `shape(value)`."""
        parts = [
            self.get(holder, Slot.KEYS) if kind_of(holder) == "dict" else self.contents(holder)
            for holder in holders_in(value)
        ]
        is_text = any(a is Mark.SCALAR or isinstance(a, Literal) for a in value)
        # Choosing between one collection and empty ones only filters.
        chosen = flows_in(value) if is_text or sum(map(bool, parts)) > 1 else NOTHING
        return union([*parts, chosen, SCALAR if is_text else NOTHING])

    def index(self, value: Value, key: Value) -> Value:
        """`value[key]`."""
        keys = keys_in(key)
        found = [flows_in(value), self.read(key)]
        for atom in value:
            if isinstance(atom, Ref | Container):
                found.append(flows_in(self.get(atom, Slot.SHAPE)))
                for each in [None] if keys is None else keys:
                    found.append(self._item(atom, each))
            elif atom is Mark.SCALAR or isinstance(atom, Literal):
                found.append(SCALAR)
        return union(found)

    def _item(self, holder: Holder, key: Any) -> Value:
        if not _is_fixed(key):
            return self.contents(holder)
        stored = self.get(holder, key) | self.get(holder, Slot.ITEMS)
        if isinstance(holder, Container):
            return stored
        if not self.has_field(holder, key):
            return self.contents(holder)
        part = Ref(InputField(holder.field.input, (*holder.field.path, key)), holder.how)
        self.lookups.setdefault(part.field, self.site)
        self.add(holder, Slot.ALIASES, frozenset({part}))
        for watcher in self.watchers:
            watcher.add(part)
        return stored | {part}

    def has_field(self, ref: Ref, key: object) -> bool:
        """Whether `key` names a field. Below the top level, an int may only index into text."""
        path = ref.field.path
        named = type(key) is str or not path
        return ref.field.input in self._fielded and named and len(path) < _MAX_PATH

    def store(self, target: Value, key: Value, value: Value, control: Value) -> None:
        """`target[key] = value`, run or not as the flows in `control` decide."""
        keys = keys_in(key)
        fixed = keys if keys is not None and all(map(_is_fixed, keys)) else [Slot.ITEMS]
        control |= flows_in(target) | self.read(key)
        for holder in holders_in(target):
            if kind_of(holder) == "opaque":
                self.scramble(frozenset({holder}), key | value, control)
                continue
            if isinstance(holder, Ref) and not all(type(each) is str for each in fixed):
                control |= self.read(frozenset({holder}))
            for each in fixed:
                self.add(holder, each, value)
            self.add(holder, Slot.KEYS, key)
            self.add(holder, Slot.SHAPE, control)

    def scramble(self, target: Value, value: Value, control: Value) -> None:
        """An unknown change to `target`, at any depth, that may put in parts of `value`."""
        mixed = self.opaque(target | value) | control
        for holder in [*self.reachable(target)]:
            if kind_of(holder) != "tuple":
                for slot in (Slot.ITEMS, Slot.KEYS, Slot.SHAPE):
                    self.add(holder, slot, flows_in(mixed) if slot is Slot.SHAPE else mixed)

    def as_aggregated(self, value: Value, fields: set[InputField]) -> Value:
        """A copy of `value` in which `fields` count as aggregated."""

        copies: dict[Container, Container] = {}

        def copy(atom: Atom) -> Atom:
            if isinstance(atom, Ref | Flow) and atom.field in fields:
                return replace(atom, how=min(atom.how, How.AGGREGATED))
            if not isinstance(atom, Container):
                return atom
            if atom not in copies:
                # `fields` changes on the way to a fixed point, and each set gets its own copy.
                held = self.slots(atom)
                origin = self.origin, frozenset(fields), id(held)
                copies[atom] = Container(origin, atom.kind, How.AGGREGATED)
                for key, parts in [*held.items()]:
                    is_operand = key is Slot.ALIASES
                    self.add(
                        copies[atom], key, parts if is_operand else frozenset(map(copy, parts))
                    )
            return copies[atom]

        return frozenset(map(copy, value))

    def used(self) -> dict[InputField, ReadSite]:
        """Every field that can matter: read, or looked up for its own sake."""
        found = self.lookups | self.reads
        parents = {parent for field in found for parent in field.parents()}
        return {f: site for f, site in found.items() if f in self.reads or f not in parents}


def _is_fixed(key: object) -> bool:
    """Whether `key` always means the same slot. A negative position does not."""
    return type(key) is str or (type(key) is int and key >= 0)
