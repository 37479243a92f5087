"""Type inference: the shape of each term's value, and the value itself where it is a constant.

A shape is exact or unknown, never a guess. The pass needs only `flow`:

    root = follow(function)
    shapes = infer_types(root, argument_shapes).shapes
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import library
from .. import tree as t
from ..library.entry import Feed
from ..library.shapes import (
    ANY,
    BOOL,
    BYTES,
    FLOAT,
    INT,
    NONE,
    STR,
    Shape,
    item_of,
    join,
    tuple_of,
)
from ..validate.calls import Fit
from ..values import SCALARS
from ..values.records import record_class
from .ir import Invocation, LibraryCall, Read, Term, callback_sources, helper_arguments, rules_of

UNKNOWN: Any = object()

NUMBERS = (int, float, bool)
SEQUENCES = (list, tuple, str, bytes)
CONTAINERS = (list, tuple, set, frozenset, dict)

_SCALAR_SHAPES = {cls: Shape(cls) for cls in SCALARS} | {bytes: BYTES}
_COLLECTED = {"list": list, "set": set, "tuple": tuple, "generator": None}
_TESTS = frozenset({"is", "is not", "in", "not in"})
_MAX_PARTS = 32


class Types:
    def __init__(self) -> None:
        self.shapes: dict[Term, Shape] = {}
        self.constants: dict[Term, Any] = {}

    def of(self, term: Term) -> type | None:
        """The exact class of a term's value, if it is known."""
        return self.shapes[term].type

    def value(self, term: Term) -> Any:
        return self.constants.get(term, UNKNOWN)

    def fits(self, call: LibraryCall) -> tuple[Fit, ...]:
        """The entries that a call may reach, given what is known of its receiver."""
        receiver = self.of(call.kids[0]) if type(call.node) is t.Method else None
        if receiver is None:
            return call.fits
        exact = library.method_for(receiver, call.node.name)
        return tuple(fit for fit in call.fits if fit[0] is exact)


def infer_types(root: Invocation, arguments: Sequence[Shape] = ()) -> Types:
    inference = _Inference(root.mutates)
    for at, param in enumerate(root.kids[:-1]):
        inference.assign(param, arguments[at] if arguments else ANY)
    inference.shape(root)
    return inference.types


class _Inference:
    """The method `_name` gives the shape of a term of the kind `Name`."""

    def __init__(self, mutates: bool) -> None:
        self.types = Types()
        self.mutates = mutates
        """A container may get other items, as soon as a variable or another container holds it."""
        self.captured: dict[int, Shape] = {}

    def shape(self, term: Term) -> Shape:
        if rule := _RULES.get(type(term.node)):
            shape = rule(self, term)
        else:
            self.each(term.kids)
            shape = ANY
        self.types.shapes[term] = shape = _held_items(shape) if self.mutates else shape
        return shape

    def each(self, terms: Iterable[Term]) -> list[Shape]:
        return [self.shape(term) for term in terms]

    def assign(self, target: Term, shape: Shape, value: Term | None = None) -> None:
        kind = type(target.node)
        if kind is t.Index:
            self.each(target.kids)
        elif kind is t.Unpack:
            parts = shape.parts or ()
            if len(parts) != len(target.kids) or t.Star in map(type, target.node.targets):
                parts = (item_of(shape),) * len(target.kids)
            for kid, part in zip(target.kids, parts, strict=True):
                self.assign(kid, part)
        elif kind is t.Star:
            self.assign(target.kids[0], Shape(list, shape))
        elif value in self.types.constants:
            self.types.constants[target] = self.types.constants[value]
        self.types.shapes[target] = _held(shape) if self.mutates else shape

    def _const(self, term: Term) -> Shape:
        value = self.types.constants[term] = term.node.value
        if type(value) not in CONTAINERS:
            return _SCALAR_SHAPES.get(type(value)) or Shape(type(value))
        if id(value) not in self.captured:
            values = _common(value.values()) if type(value) is dict else None
            self.captured[id(value)] = Shape(type(value), _common(value), values)
        return self.captured[id(value)]

    _captured = _const

    def _var(self, term: Read) -> Shape:
        if len(term.reaching) == 1 and term.reaching[0] in self.types.constants:
            self.types.constants[term] = self.types.constants[term.reaching[0]]
        if term.variable.counter:
            return INT
        return join(*map(self.types.shapes.__getitem__, term.reaching)) if term.reaching else ANY

    def _let(self, term: Term) -> Shape:
        value, *targets = term.kids
        shape = self.shape(value)
        for target in targets:
            self.assign(target, shape, value)
        return _held(shape) if self.mutates else shape

    def _if(self, term: Term) -> Shape:
        return join(*self.each(term.kids)[1:])

    def _logic(self, term: Term) -> Shape:
        return join(*self.each(term.kids))

    _attempt = _logic

    def _unary(self, term: Term) -> Shape:
        operand = self.shape(term.kids[0])
        if term.node.op == "not":
            return BOOL
        return operand if operand in (INT, FLOAT) else ANY

    def _binary(self, term: Term) -> Shape:
        return _operation(term.node.op, *self.each(term.kids[:2]))

    def _update(self, term: Term) -> Shape:
        shape = self._binary(term)
        for target in term.kids[2:]:
            self.assign(target, shape)
        return shape

    def _compare(self, term: Term) -> Shape:
        classes = [shape.type for shape in self.each(term.kids)]
        plain = all(cls in SCALARS or cls in CONTAINERS for cls in classes)
        return BOOL if plain or _TESTS.issuperset(term.node.ops) else ANY

    def _isinstance(self, term: Term) -> Shape:
        self.each(term.kids)
        return BOOL

    _istype = _isinstance

    def _format(self, term: Term) -> Shape:
        self.each(term.kids)
        return STR

    _hole = _format

    def _index(self, term: Term) -> Shape:
        shape, key = self.each(term.kids)[0], self.types.value(term.kids[1])
        if shape.parts and type(key) is int and -len(shape.parts) <= key < len(shape.parts):
            return shape.parts[key]
        if shape.type in SEQUENCES:
            return item_of(shape)
        return (shape.type is dict and shape.value) or ANY

    def _slice(self, term: Term) -> Shape:
        whole = self.each(term.kids)[0]
        if whole.parts:
            return Shape(tuple, item_of(whole))
        return whole if whole.type in (*SEQUENCES, range) else ANY

    def _field(self, term: Term) -> Shape:
        cls = self.shape(term.kids[0]).type
        return library.fields(cls).get(term.node.name, ANY) if cls else ANY

    def _star(self, term: Term) -> Shape:
        return item_of(self.shape(term.kids[0]))

    def _display(self, term: Term) -> Shape:
        items, node = self.each(term.kids), term.node
        plain = t.Star not in map(type, node.items) and len(items) <= _MAX_PARTS
        if node.kind == "tuple" and plain:
            return tuple_of(*items)
        return Shape(_COLLECTED[node.kind], join(*items) if items else None)

    def _pair(self, term: Term) -> Shape:
        parts = self.each(term.kids)
        return ANY if term.node.key is None else tuple_of(*parts)

    def _dict(self, term: Term) -> Shape:
        return _mapping(join(*self.each(term.kids)) if term.kids else ANY)

    def _loop(self, term: Term) -> Shape:
        source, target, *rest = term.kids
        self.assign(target, item_of(self.shape(source)))
        self.each(rest)
        return ANY

    _fold = _loop

    def _comprehension(self, term: Term) -> Shape:
        element, kind = self.each(term.kids)[-1], term.node.kind
        return _mapping(element) if kind == "dict" else Shape(_COLLECTED[kind], element)

    def _handler(self, term: Term) -> Shape:
        for message in term.kids[:-1]:
            self.assign(message, STR)
        return self.shape(term.kids[-1])

    def _call(self, term: LibraryCall) -> Shape:
        self.each(kid for kid in term.kids if type(kid.node) is not t.Lambda)
        found = self.types.fits(term)
        for at, kid in enumerate(term.kids):
            if type(kid.node) is t.Lambda:
                self.callback(term, at, (found or term.fits)[0])
        positional = () if term.starred else term.kids[: len(term.kids) - len(term.node.keywords)]
        given = [self.types.shapes[kid] for kid in positional]
        return join(*[entry.returns(given) for entry, _ in found]) if found else ANY

    _method = _call

    def callback(self, call: LibraryCall, at: int, fit: Fit) -> None:
        """A Lambda's shape is that of its results."""
        *params, body = call.kids[at].kids
        callback, sources = fit[1][at].callback, callback_sources(call, fit[1], at)
        given = [ANY] * len(params)
        if callback and callback.feed in (Feed.ITEMS, Feed.FOLD) and not call.starred:
            items = [item_of(self.types.shapes[source]) for source in sources]
            given = [ANY, *items] if callback.feed is Feed.FOLD else items
        for position, param in enumerate(params):
            self.assign(param, given[position] if len(given) == len(params) else ANY)
        self.types.shapes[call.kids[at]] = self.shape(body)

    def _apply(self, term: Term) -> Shape:
        *given, callee = term.kids
        self.each(given)
        arguments = helper_arguments(term)
        for at, param in enumerate(callee.kids[:-1]):
            argument = arguments[at] if arguments else None
            self.assign(param, self.types.shapes[argument] if argument else ANY, argument)
        return self.shape(callee)

    def _function(self, term: Invocation) -> Shape:
        self.shape(term.kids[-1])
        results = [self.types.shapes[result] for result in term.results]
        if term.falls_off:
            results.append(NONE)
        shape = join(*results) if results else ANY
        return Shape(None, shape) if term.variables.generator else shape

    def _build(self, term: Term) -> Shape:
        self.each(term.kids)
        return Shape(record_class(term.node.record))


_RULES: dict[type, Callable[[_Inference, Any], Shape]] = rules_of(_Inference)


def _common(items: Iterable[Any]) -> Shape | None:
    classes = set(map(type, items))
    return _SCALAR_SHAPES.get(classes.pop()) if len(classes) == 1 else None


def _mapping(pair: Shape) -> Shape:
    return Shape(dict, pair.parts[0], pair.parts[1]) if pair.parts else Shape(dict)


def _held(shape: Shape) -> Shape:
    """What stays true of a value while other code may change it."""
    return _held_items(shape) if shape.type in (None, tuple, bytes, range) else Shape(shape.type)


def _held_items(shape: Shape) -> Shape:
    cls, item, value, parts = shape
    if not (item or value or parts):
        return shape
    return Shape(cls, item and _held(item), value and _held(value), parts and (*map(_held, parts),))


def _operation(op: str, left: Shape, right: Shape) -> Shape:
    a, b = left.type, right.type
    if a in NUMBERS and b in NUMBERS:
        if op in ("+", "-", "*", "//", "%", "/"):
            return FLOAT if float in (a, b) or op == "/" else INT
        return INT if op in ("<<", ">>") or (op in "&|^" and int in (a, b)) else ANY
    if a is str and ((op == "+" and b is str) or (op == "*" and b is int) or op == "%"):
        return STR
    if a in (list, tuple) and op == "+" and a is b:
        return Shape(a, join(item_of(left), item_of(right)))
    if a in (list, tuple) and op == "*" and b is int:
        return Shape(a, item_of(left))
    return Shape(a) if a is b and a in (set, frozenset, dict) and op in "-&|^" else ANY
