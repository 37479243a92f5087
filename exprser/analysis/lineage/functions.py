"""Runs a function's tree on abstract values.

A variable holds whatever any assignment gives it. A value that is chosen, assigned or stored
under a condition depends on the condition's fields, and a handler depends on all that its `try`
looked at. Each call of a helper is followed on its own. An unknown node raises `TooComplex`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ... import library, tree
from ...validate.calls import arguments
from . import calls
from .heap import (
    BLANK,
    NOTHING,
    SCALAR,
    Atom,
    Container,
    Flow,
    Heap,
    How,
    InputField,
    Mark,
    ReadSite,
    Ref,
    Slot,
    TooComplex,
    Value,
    constant,
    flows_in,
    holders_in,
    keys_in,
    kind_of,
    union,
)

_MOST_LISTED = 64
"""A constant collection of up to this many items is followed item by item."""
_PLAIN_RECORDS = ("namedtuple", "dataclass", "frozen", "row")
"""Building one of these only stores its arguments, whereas an enum looks its argument up."""
_RESULT, _EXITS, _CAUGHT, _SEEN = "result", "exits", "caught", "seen"


class Tracer:
    """Follows functions over one heap, and keeps what they do with fields."""

    def __init__(self, heap: Heap) -> None:
        self.heap = heap
        self.names: dict[str, None] = {}
        """Every constant name that is looked up, in any value."""
        self.required: dict[InputField, None] = {}
        """Top-level fields that are subscripted on every path. The caller clears it."""
        self.with_attributes: set[InputField] = set()
        """Records that are read as objects, which cannot lose a field."""
        self.hashed: dict[InputField, ReadSite] = {}
        """Fields that are, whole, the text of a pseudonym."""
        self.other_hashes: list[ReadSite] = []
        """Pseudonyms whose text may be anything else."""
        self._frame = self._root = Container(None, "frame")
        self._control = NOTHING
        self._certain = True

    def apply(self, function: tree.Function, args: Sequence[Value], label: Hashable) -> Value:
        """The result of a step's own function. `label` tells its calls apart."""
        heap = self.heap
        self._root = Container((heap.origin, label), "frame")
        self._control, self._certain = NOTHING, True
        with self._watching(self._root, _SEEN):
            return self._call(function, args, self._root)

    def plain(self, value: Any, label: Hashable) -> Value:
        """The abstract value of a constant. A collection gets a container, as a copy may change."""
        heap, kind = self.heap, type(value)
        if value is None or kind in (str, int):
            return constant(value)
        if kind in (bool, float, bytes):
            return SCALAR
        if kind not in (list, tuple, set, frozenset, dict) or len(value) > _MOST_LISTED:
            return heap.opaque(NOTHING)
        held = [*value.values()] if kind is dict else value
        parts = [self.plain(item, (label, at)) for at, item in enumerate(held)]
        if kind is tuple:
            return heap.new("tuple", dict(enumerate(parts)), label)
        slots = {Slot.ITEMS: union(parts)}
        if kind is dict:
            slots[Slot.KEYS] = union(self.plain(key, (label, "key")) for key in value)
        return heap.new("dict" if kind is dict else "list", slots, label)

    @property
    def control(self) -> Value:
        """The flows that decide whether the present code runs."""
        return self._control | self.heap.get(self._frame, _EXITS)

    @contextmanager
    def under(self, flows: Value) -> Iterator[None]:
        outer = self._control, self._certain
        self._control, self._certain = self._control | flows, False
        yield
        self._control, self._certain = outer

    @contextmanager
    def _watching(self, holder: Container, key: Hashable) -> Iterator[None]:
        """Adds to a slot the flows that decide whether, and how, the block raises."""
        seen: set[Atom] = set()
        self.heap.watchers.append(seen)
        yield
        self.heap.watchers.pop()
        fields = [atom.field for atom in seen if isinstance(atom, Ref | Flow)]
        self.heap.spend(len(seen))
        inner = {parent for field in fields for parent in field.parents()}
        inner |= {atom.field for atom in seen if isinstance(atom, Flow)}
        absent = {Flow(field, How.DERIVED) for field in fields if field not in inner}
        self.heap.add(holder, key, flows_in(frozenset(seen)) - {Mark.GROUP} | absent)

    def _call(self, function: tree.Function, args: Sequence[Value], frame: Container) -> Value:
        heap = self.heap
        outer = self._frame, self._control, self._certain, heap.site
        self._control, self._frame = self.control, frame
        heap.site = heap.site._replace(function=function)
        for slot, value in enumerate(args):
            heap.add(frame, slot, value)
        if not isinstance(function.body, tree.Block):
            result = self.value(function.body)
        elif any(type(node) is tree.Yield for node in tree.walk(function.body)):
            generator = Container(frame.origin, "iterator")
            self._certain = False
            with self._watching(frame, _CAUGHT):
                self._run(function.body.effects)
            # A generator's errors are raised wherever it is consumed.
            heap.watch(heap.get(frame, _CAUGHT))
            heap.add(generator, Slot.SHAPE, heap.get(frame, _CAUGHT))
            result = frozenset({generator})
        else:
            self._run(function.body.effects)
            result = heap.get(frame, _RESULT) | constant(None)
        self._frame, self._control, self._certain, heap.site = outer
        return result

    def callback(self, function: tree.Lambda, args: Iterable[Value], control: Value) -> Value:
        for param, value in zip(function.params, args, strict=False):
            self.heap.add(self._frame, param.slot, value)
        with self.under(control):
            return self.value(function.body)

    @contextmanager
    def lazily(self, iterator: Value) -> Iterator[None]:
        """For code that runs as `iterator` is consumed, which is where its errors are raised."""
        [holder] = holders_in(iterator)
        assert isinstance(holder, Container)
        with self._watching(holder, Slot.SHAPE):
            yield

    def _run(self, effects: tree.Effects) -> None:
        for effect in effects:
            self.value(effect)

    def value(self, node: tree.Node) -> Value:
        heap = self.heap
        outer = heap.origin, heap.site
        heap.origin = self._frame.origin, id(node)
        if not isinstance(node, tree.Star | tree.Hole):
            heap.site = ReadSite(heap.site.step, heap.site.function, node)
        result = heap.watch(self._evaluate(node))
        heap.spend(1 + len(result))
        if isinstance(node, tree.Var | tree.Index | tree.Field):
            # What is left of a shared iterator depends on whatever else has consumed it.
            for holder in holders_in(result):
                if kind_of(holder) == "iterator":
                    heap.add(holder, Slot.SHAPE, heap.get(self._root, _SEEN))
        heap.origin, heap.site = outer
        return result

    def _scalar(self, nodes: Iterable[tree.Node]) -> Value:
        return self.heap.read(union(map(self.value, nodes))) | SCALAR

    def _unknown(self, call: tree.Host | tree.Build) -> Value:
        return self.heap.opaque(union(map(self.value, arguments(call))))

    def _evaluate(self, node: Any) -> Value:
        heap, value = self.heap, self.value
        match node:
            case tree.Const(held) | tree.Captured(_, held):
                return self.plain(held, None)
            case tree.Param():
                return heap.opaque(NOTHING)
            case tree.Var(slot):
                return heap.get(self._frame, slot)
            case tree.Unary("not"):
                return heap.shape(value(node.operand)) | SCALAR
            case tree.Unary():
                return heap.computed(value(node.operand))
            case tree.Binary():
                return self._binary(node.op, value(node.left), value(node.right))
            case tree.Logic():
                result = last = value(node.operands[0])
                for other in node.operands[1:]:
                    result |= heap.shape(last)
                    with self.under(flows_in(result)):
                        last = value(other)
                    result |= last
                return result
            case tree.Compare(ops, operands):
                return self._compare(ops, operands)
            case tree.If():
                with self.under(decided := heap.shape(value(node.test))):
                    return value(node.then) | value(node.otherwise) | decided
            case tree.Index():
                return self.lookup(value(node.value), value(node.key), required=True)
            case tree.Field():
                found = value(node.value)
                self.with_attributes |= {a.field for a in found if isinstance(a, Ref)}
                if node.name in library.field_names():  # It may be part of a date or a number.
                    inner = frozenset(a for a in found if isinstance(a, Ref) and a.field.path)
                    return heap.index(found - inner, constant(node.name)) | heap.opaque(inner)
                return heap.index(found, constant(node.name))
            case tree.Slice():
                whole = value(node.value)
                bounds = self._scalar((node.lower, node.upper, node.step))
                return self._sequence(whole, flows_in(bounds))
            case tree.Star():
                found = value(node.value)
                return heap.items(found) | heap.shape(found)
            case tree.Display(kind, items):
                parts = [*map(value, items)]
                if kind != "set" and tree.Star not in map(type, items):
                    return heap.new(kind, dict(enumerate(parts)))
                held = union(parts)
                shape = heap.read(held) if kind == "set" else flows_in(held)
                kind = "tuple" if kind == "tuple" else "list"
                return heap.new(kind, {Slot.ITEMS: held, Slot.SHAPE: shape})
            case tree.Dict(pairs):
                return self._dict(pairs)
            case tree.Comprehension():
                return self._comprehension(node)
            case tree.Format() | tree.Hole() | tree.IsInstance() | tree.IsType():
                return self._scalar(tree.children(node))
            case tree.Pseudonym():
                return self.pseudonym(value(node.text))
            case tree.Call() | tree.Method():
                return calls.library_call(self, node)
            case tree.Host():
                return self._unknown(node)
            case tree.Apply(function, args, keywords):
                given = self._arguments(function.variables[: function.arity], args, keywords)
                return self._call(function, given, Container(heap.origin, "frame"))
            case tree.Build(record) if record.kind not in _PLAIN_RECORDS:
                return self._unknown(node)
            case tree.Build(record, args, keywords):
                given = self._arguments(record.fields, args, keywords)
                slots: dict[Any, Value] = dict(zip(record.fields, given, strict=True))
                return heap.new("record", slots | dict(enumerate(given)))
            case tree.Attempt():
                result, caught = value(node.default), (_CAUGHT, id(node))
                with self._watching(self._frame, caught):
                    result |= self.callback(node.action, (), heap.get(self._frame, caught))
                return result | heap.get(self._frame, caught)
            case tree.Let():
                result = value(node.value)
                for target in node.targets:
                    self._assign(target, result | self.control)
                return result
        self._execute(node)
        return NOTHING

    def _execute(self, node: Any) -> None:
        heap, value, frame = self.heap, self.value, self._frame
        match node:
            case tree.Update():
                old, other, outer = value(node.target), value(node.value), heap.computing
                if Mark.GROUP in self.control:
                    heap.computing = How.AGGREGATED
                self._assign(node.target, self._binary(node.op, old, other) | self.control)
                # A list, a set or a dict is also changed in place.
                changed = frozenset(h for h in holders_in(old) if kind_of(h) != "tuple")
                added = heap.items(other) if node.op == "+" else heap.opaque(other)
                heap.store(changed, SCALAR, added, self.control | heap.shape(other))
                if dicts := frozenset(h for h in changed if kind_of(h) == "dict"):
                    heap.scramble(dicts, other, self.control)
                heap.computing = outer
            case tree.When():
                self._branches(heap.shape(value(node.test)), node.then + node.otherwise)
            case tree.Fold():
                iterated = value(node.source)
                shape = heap.shape(iterated)
                self._assign(node.target, heap.items(iterated) | shape | self.control)
                self._branches(shape, node.body + node.otherwise)
            case tree.Try(body, handlers, otherwise):
                key = _CAUGHT, id(node)
                caught = heap.get(frame, key)
                with self._watching(frame, key):
                    self._branches(caught, body)
                for handler in handlers:
                    if handler.message:
                        self._assign(handler.message, caught | SCALAR)
                    self._branches(caught, handler.body)
                self._branches(caught, otherwise)
            case tree.Raise(_, args):
                self._scalar(args)
            case tree.Return():
                heap.add(frame, _RESULT, value(node.value) | self.control)
                heap.add(frame, _EXITS, self._control)
            case tree.Jump():
                heap.add(frame, _EXITS, self._control)
            case tree.Yield():
                generator = Container(frame.origin, "iterator")
                heap.add(generator, Slot.ITEMS, value(node.value))
                heap.add(generator, Slot.SHAPE, self.control)
            case _:
                raise TooComplex

    def _branches(self, decided: Value, effects: tree.Effects) -> None:
        with self.under(decided):
            self._run(effects)
        if any(type(node) is tree.Return for effect in effects for node in tree.walk(effect)):
            self._certain = False

    def _assign(self, target: Any, value: Value) -> None:
        heap = self.heap
        match target:
            case tree.Var(slot):
                heap.add(self._frame, slot, value)
            case tree.Index():
                heap.store(self.value(target.value), self.value(target.key), value, self.control)
            case tree.Star():
                rest = heap.new("list", {Slot.ITEMS: value}, id(target.value))
                self._assign(target.value, rest | flows_in(value))
            case tree.Unpack(targets):
                fixed = frozenset(a for a in value if kind_of(a) in ("tuple", "list", "record"))
                if tree.Star in map(type, targets):
                    fixed = NOTHING
                loose = heap.items(value - fixed) | heap.shape(value)
                for at, each in enumerate(targets):
                    self._assign(each, heap.index(fixed, constant(at)) | loose)
            case _:
                raise TooComplex

    def lookup(self, container: Value, key: Value, required: bool = False) -> Value:
        names = [each for each in keys_in(key) or () if type(each) is str]
        self.names.update(dict.fromkeys(sorted(names)))
        if required and self._certain and len(container) == len(key) == len(names) == 1:
            [atom] = container
            unchanged = isinstance(atom, Ref) and Slot.SHAPE not in self.heap.slots(atom)
            if isinstance(atom, Ref) and unchanged and not atom.field.path:
                self.required[InputField(atom.field.input, (names[0],))] = None
        return self.heap.index(container, key)

    def _binary(self, op: str, left: Value, right: Value) -> Value:
        both = left | right
        return self._sequence(both, NOTHING) if op == "+" else self.heap.computed(both)

    def _sequence(self, value: Value, selecting: Value) -> Value:
        """A slice or a concatenation, through which the items of known sequences pass unread."""
        heap = self.heap
        known = frozenset(atom for atom in value if kind_of(atom) in ("tuple", "list"))
        others = value - known
        rest = heap.computed(others | selecting) if others - flows_in(others) else others
        if not known:
            return rest
        slots = {
            Slot.ITEMS: heap.items(known) | heap.items(rest),
            Slot.SHAPE: heap.shape(known) | flows_in(rest) | selecting,
        }
        return rest | union(heap.new(kind, slots) for kind in set(map(kind_of, known)))

    def _compare(self, ops: Sequence[str], operands: Sequence[tree.Node]) -> Value:
        heap = self.heap
        left, right = self.value(operands[0]), self.value(operands[1])
        if ops[0] in ("in", "not in") and not ops[1:]:
            # Only a record or a dict is known to test a key. Text would be searched.
            keyed = frozenset(
                atom for atom in right if kind_of(atom) == "dict" or self._is_named_record(atom)
            )
            if all(type(each) is str for each in keys_in(left) or [None]):
                records = frozenset(atom for atom in keyed if isinstance(atom, Ref))
                right = right - records | self.lookup(records, left)
            dicts = frozenset(atom for atom in keyed if kind_of(atom) == "dict")
            right = right - dicts | heap.shape(dicts)
        elif ops[0] in ("is", "is not") and not ops[1:]:
            built = {a for a in left | right if kind_of(a) not in ("", "opaque")}
            left, right = left - built, right - built
        result = heap.read(left | right) | SCALAR
        for operand in operands[2:]:
            with self.under(flows_in(result)):
                result |= self._scalar([operand])
        return result

    def _is_named_record(self, atom: Atom) -> bool:
        return isinstance(atom, Ref) and not atom.field.path and atom.field.input in self.heap.named

    def _dict(self, pairs: Sequence[tree.Pair]) -> Value:
        heap = self.heap
        result = heap.new("dict", {})
        for key, item in pairs:
            if key is not None:
                heap.store(result, self.value(key), self.value(item), NOTHING)
            else:
                calls.merge(heap, result, self.value(item), NOTHING)
        return result

    def _comprehension(self, node: tree.Comprehension) -> Value:
        heap = self.heap
        result = heap.new({"generator": "iterator", "dict": "dict"}.get(node.kind, "list"), {})
        iterated = self.value(node.loops[0].source)
        lazy = result if node.kind == "generator" else heap.new("iterator", {})
        with self.lazily(lazy), self.under(NOTHING):
            shape = NOTHING
            for at, loop in enumerate(node.loops):
                iterated = self.value(loop.source) if at else iterated
                self._assign(loop.target, heap.items(iterated))
                shape |= heap.shape(iterated)
                self._control |= shape
                for test in loop.tests:
                    shape |= heap.shape(self.value(test))
                    self._control |= shape
            if isinstance(node.element, tree.Pair):
                assert node.element.key is not None
                key, item = self.value(node.element.key), self.value(node.element.value)
            else:
                key, item = SCALAR, self.value(node.element)
            heap.store(result, key, item, shape | heap.read(item) if node.kind == "set" else shape)
        return result

    def _arguments(
        self, names: Sequence[str], args: Sequence[tree.Node], keywords: Sequence[tree.Keyword]
    ) -> list[Value]:
        """The value of each parameter. With `*` or `**`, each may be any of the arguments."""
        given = [*map(self.value, args)]
        named = {keyword.name: self.value(keyword.value) for keyword in keywords if keyword.name}
        spread = union(self.value(keyword.value) for keyword in keywords if not keyword.name)
        if spread or tree.Star in map(type, args):
            anything = self.heap.opaque(spread) if spread else NOTHING
            return [union([*given, *named.values(), anything])] * len(names)
        return [named.get(name, union(given[at : at + 1])) for at, name in enumerate(names)]

    def pseudonym(self, text: Value) -> Value:
        heap = self.heap
        refs = frozenset(atom for atom in text if isinstance(atom, Ref))
        self.hashed.update((ref.field, heap.site) for ref in refs if isinstance(ref, Ref))
        # An absent or empty field is no guess at a value.
        if text - refs - flows_in(text) - BLANK:
            self.other_hashes.append(heap.site)
        hashed = heap.flows(refs, How.PSEUDONYMISED)
        return hashed | heap.read(text - refs, How.PSEUDONYMISED) | SCALAR
