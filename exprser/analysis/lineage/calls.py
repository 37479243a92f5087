"""Library calls on abstract values.

By default a call reads all of its arguments, and its result may hold any part of them. An
entry with a `Passes` rule does less, which lets records and their fields be followed through.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import repeat
from typing import TYPE_CHECKING

from ... import tree
from ...library.entry import Entry, Passes
from ...validate.calls import arguments, entries_named
from .heap import (
    BLANK,
    NOTHING,
    SCALAR,
    Container,
    Heap,
    How,
    Mark,
    Ref,
    Slot,
    Value,
    constant,
    flows_in,
    holders_in,
    keys_in,
    kind_of,
    union,
)

if TYPE_CHECKING:
    from .functions import Tracer

_IMMUTABLE = (bool, int, float, str, bytes)
_TAKE_KEYWORDS = (Passes.ORDERS, Passes.PICKS, Passes.SORTS)
_KINDS: dict[type | None, str] = {list: "list", tuple: "tuple"}


def library_call(tracer: Tracer, node: tree.Call | tree.Method) -> Value:
    heap = tracer.heap
    entries, given = entries_named(isinstance(node, tree.Method), node.name), arguments(node)
    nodes = given[: len(given) - len(node.keywords)]
    callbacks = [each for each in given if isinstance(each, tree.Lambda)]
    args = [tracer.value(each) for each in nodes if not isinstance(each, tree.Lambda)]
    options = union(
        tracer.value(k.value) for k in node.keywords if type(k.value) is not tree.Lambda
    )

    rules = {entry.passes for entry in entries}
    rule = rules.pop() if len(rules) == 1 else None
    lazy = any(entry.lazy for entry in entries)
    if rule and args and tree.Star not in map(type, nodes):
        kind = "iterator" if lazy else _KINDS.get(entries[0].returns([]).type, "view")
        call = _Call(tracer, args, options, callbacks, kind)
        if not node.keywords or rule in _TAKE_KEYWORDS:
            result = call.follow(rule)
            if result is not None:
                return result

    outer = heap.computing
    if rule in (Passes.AGGREGATES, Passes.PICKS) and Mark.GROUP in heap.shape(union(args[:1])):
        heap.computing = How.AGGREGATED
    result = _unknown_call(tracer, entries, args, options, callbacks)
    heap.computing = outer
    return result | heap.new("iterator", {Slot.ITEMS: result}) if lazy else result


def _unknown_call(
    tracer: Tracer,
    entries: Sequence[Entry],
    args: list[Value],
    options: Value,
    callbacks: list[tree.Lambda],
) -> Value:
    heap, everything = tracer.heap, union([*args, options])
    [results] = holders_in(heap.new("list", {}, "callback results"))
    for callback in callbacks:
        anything = heap.opaque(everything | heap.get(results, Slot.ITEMS))
        with tracer.lazily(frozenset({results})):
            returned = tracer.callback(callback, repeat(anything), flows_in(anything))
        heap.add(results, Slot.ITEMS, returned)
    everything |= heap.get(results, Slot.ITEMS) | heap.get(results, Slot.SHAPE)
    if not entries or any(entry.mutates for entry in entries):
        heap.scramble(union(args[:1]), everything, tracer.control)
    if entries and all(entry.returns([]).type in _IMMUTABLE for entry in entries):
        return heap.read(everything) | SCALAR
    result = heap.opaque(everything)
    if any(Mark.GROUP in heap.get(holder, Slot.SHAPE) for holder in holders_in(everything)):
        heap.add(holders_in(result)[0], Slot.SHAPE, frozenset({Mark.GROUP}))
    return result


def merge(heap: Heap, target: Value, source: Value, control: Value) -> None:
    """`target.update(source)`."""
    control |= heap.shape(source)
    for holder in holders_in(source):
        if kind_of(holder) == "dict":
            for key, held in [*heap.slots(holder).items()]:
                if isinstance(key, str | int):
                    heap.store(target, constant(key), held, control)
                elif key is Slot.ITEMS:
                    heap.store(target, heap.get(holder, Slot.KEYS) | SCALAR, held, control)
        else:
            # A record's fields are copied as they are, so the record stands for each of them.
            parts = heap.opaque(frozenset({holder}))
            heap.store(target, parts, parts | {holder}, control)


class _Call:
    """A call with plain positional arguments, of which the first is a collection."""

    def __init__(
        self,
        tracer: Tracer,
        args: list[Value],
        options: Value,
        callbacks: list[tree.Lambda],
        kind: str,
    ) -> None:
        self._tracer, self._heap = tracer, tracer.heap
        self._args, self._options, self._callbacks = args, options, callbacks
        self._kind = kind
        """The kind of container that the call returns, if it returns one."""

    def follow(self, rule: Passes) -> Value | None:
        """The result; None if the call does not have the form that the rule is for."""
        heap, tracer = self._heap, self._tracer
        match rule, self._args, self._callbacks:
            case Passes.SIZE, [source], []:
                shape = heap.shape(source)
                return heap.read(shape, How.AGGREGATED if Mark.GROUP in shape else None) | SCALAR
            case Passes.SAME_TEXT, [text], []:
                refs = {atom for atom in text if isinstance(atom, Ref) and atom.field.path}
                blank = text & BLANK
                rest = text - refs - blank
                changed = heap.read(rest) | SCALAR if rest - flows_in(rest) else rest
                return (
                    changed | blank | {replace(ref, how=min(ref.how, How.DERIVED)) for ref in refs}
                )
            case Passes.HASHES, [_, text], []:
                return tracer.pseudonym(text)
            case Passes.ITEMS, [source], []:
                return self._collection(heap.items(source), heap.shape(source))
            case Passes.ORDERS, [source], []:
                return self._collection(heap.items(source), heap.shape(source) | heap.read(source))
            case Passes.SELECTS | Passes.ORDERS, [source], [callback]:
                return self._each([source], callback, keeps_items=True)
            case Passes.MAPS, sources, [callback]:
                return self._each(sources, callback, keeps_items=False)
            case Passes.PICKS, [source], [callback]:
                chosen = self._each([source], callback, keeps_items=True)
                return heap.items(chosen) | heap.shape(chosen) | self._options
            case Passes.NEXT, [source, *default], []:
                return heap.items(source) | heap.shape(source) | union(default)
            case Passes.ZIPS | Passes.ENUMERATES, sources, []:
                if rule is Passes.ENUMERATES:
                    counter = heap.shape(sources[0]) | heap.read(union(sources[1:])) | SCALAR
                    sources = [counter, sources[0]]
                row = heap.new("tuple", dict(enumerate(map(heap.items, sources))))
                return self._collection(row, union(map(heap.shape, sources)))
            case Passes.KEYS | Passes.VALUES | Passes.ENTRIES, [source], []:
                keys, values = heap.items(source), heap.index(source, SCALAR)
                if rule is Passes.ENTRIES:
                    values = heap.new("tuple", {0: keys, 1: values})
                return self._collection(keys if rule is Passes.KEYS else values, heap.shape(source))
            case Passes.GETS, [source, key, *default], []:
                found = tracer.lookup(source, key)
                return found | (union(default) or constant(None))
            case Passes.SETS_DEFAULT, [source, key, *default], []:
                heap.store(source, key, union(default) or constant(None), tracer.control)
                return tracer.lookup(source, key)
            case Passes.POPS, [source, *rest], []:
                key = rest[0] if rest else SCALAR
                found = tracer.lookup(source, key)
                if all(type(each) is str for each in keys_in(key) or [None]):
                    heap.store(source, key, NOTHING, tracer.control)
                else:
                    self._rearrange(source, heap.read(key))
                return found | union(rest[1:])
            case Passes.APPENDS, [target, item], []:
                heap.store(target, SCALAR, item, tracer.control)
            case Passes.EXTENDS, [target, source], []:
                heap.store(target, SCALAR, heap.items(source), tracer.control | heap.shape(source))
            case Passes.SORTS, [target], []:
                self._rearrange(target, heap.read(target))
            case Passes.SORTS, [target], [callback]:
                self._rearrange(target, heap.shape(self._each([target], callback, True)))
            case _:
                return None
        return constant(None)

    def _collection(self, items: Value, shape: Value) -> Value:
        shape |= self._heap.read(self._options)
        return self._heap.new(self._kind, {Slot.ITEMS: items, Slot.SHAPE: shape})

    def _each(self, sources: list[Value], callback: tree.Lambda, keeps_items: bool) -> Value:
        """The callback's results, or the items that those results select or order."""
        heap = self._heap
        items, shape = [*map(heap.items, sources)], union(map(heap.shape, sources))
        with self._tracer.lazily(frozenset({Container((heap.origin, None), self._kind)})):
            results = self._tracer.callback(callback, items, shape)
        if keeps_items:
            return self._collection(items[0], shape | heap.read(results))
        return self._collection(results, shape)

    def _rearrange(self, target: Value, decided: Value) -> None:
        """Notes that any item of `target` may now be anywhere, depending on `decided`."""
        heap = self._heap
        for holder in holders_in(target):
            control = self._tracer.control | decided | heap.read(self._options) | flows_in(target)
            heap.store(frozenset({holder}), SCALAR, heap.contents(holder), control)
