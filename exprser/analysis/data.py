"""Rules for constants, assignments, containers, look-ups and text."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

from .. import tree as t
from ..budget.meter import Constant
from ..budget.weight import measure, weigh
from ..library import fields
from ..library.entry import BULK
from ..library.operators import spec_growth
from ..library.shapes import ANY, BOOL, BYTES, FLOAT, STR, Shape, item_of, join, tuple_of
from ..values import records
from .context import Context, Facts, rule
from .ledger import either, item
from .terms import (
    FIXED,
    HOLDS,
    MAX_FIXED,
    ONE,
    SHARED,
    UNKNOWN,
    Term,
    taken,
    total,
)
from .windows import swept

_MAX_EXITS = 8
"""The ways out of `and` or `or` that are followed one by one, each at the cost of all facts."""

_CONTAINERS = (list, tuple, set, frozenset, dict)
_SEQUENCES = (list, tuple, str, bytes)
_IMMUTABLE = frozenset({type(None), bool, int, float, complex, str, bytes})
_SHAPES = {cls: Shape(cls) for cls in _IMMUTABLE} | {bytes: BYTES}


def scalar(node: Any, value: Any) -> Term:
    term = Term(node)
    term.value, term.shape = value, _SHAPES[type(value)]
    if type(value) is int:
        size = value.bit_length()
        term.count = {FIXED: abs(value) if size < 60 else 1e18}
        size //= 64
    else:
        size = len(value) if type(value) is str or type(value) is bytes else 1
    if size > 1:
        term.size = term.spine = {FIXED: size}
        if size > MAX_FIXED:
            term.size = None
    return term


@rule(t.Const)
@rule(t.Captured)
def _constant(cx: Context, node: t.Const | t.Captured) -> Term:
    value = node.value
    if type(value) in _IMMUTABLE:
        term = scalar(node, value)
        if term.size is None:
            cx.constants[id(value)] = Constant(value)
        return term
    if id(value) not in cx.described:
        cx.described[id(value)] = _describe(cx, value)
    described = cx.described[id(value)]
    return _sharing(Term(node).like(described), described.mutable or 0)


def _sharing(term: Term, mutable: int) -> Term:
    term.mutable = mutable
    term.taint &= SHARED * (mutable > 0) | (SHARED << HOLDS) * (mutable > 1)
    return term


def _describe(cx: Context, value: Any) -> Term:
    term, cls = Term(None), type(value)
    term.value, term.shape = value, Shape(cls)
    slots, characters = measure(value, 64 * MAX_FIXED, walked=True)
    term.size = term.spine = {FIXED: 1 + slots + characters}
    if slots + characters > MAX_FIXED:
        term.size = term.spine = None
        if isinstance(value, _CONTAINERS):
            cx.constants[id(value)] = Constant(value)
    columns = _columns(value)
    kinds = [set(map(type, column)) for column in columns]
    levels = _classes_inside(columns, set().union(*kinds))
    classes = set().union(*levels)
    changing = [at for at, found in enumerate([{cls}, *levels], 1) if any(map(_is_mutable, found))]
    term.mutable = max(changing, default=0)
    cx.decimal |= "Decimal" in [inner.__name__ for inner in (cls, *classes)]
    term.taint = SHARED * (1 in changing) | (SHARED << HOLDS) * (term.mutable > 1)
    if cls in _CONTAINERS:
        term.spine = {FIXED: len(value)}
        term.shape = Shape(cls, *map(_common, kinds))  # type: ignore[arg-type]
        if len(value) <= 4 * MAX_FIXED and slots <= 64 * MAX_FIXED:
            term.part = max(map(weigh, chain(*columns)), default=1)
    return term


def _common(classes: set[type]) -> Shape | None:
    return _SHAPES.get(next(iter(classes))) if len(classes) == 1 else None


def _columns(value: Any) -> list[Iterable[Any]]:
    """What `value` holds directly. A dict has its keys and its values."""
    if isinstance(value, dict):
        return [value, value.values()]
    return [value if isinstance(value, _CONTAINERS) else records.field_values(value)]


def _classes_inside(columns: list[Iterable[Any]], classes: set[type]) -> list[set[type]]:
    """The classes at each level, from `columns`, which have `classes`, downwards."""
    found = [classes]
    while not found[-1] <= _IMMUTABLE:
        below: list[Any] = []
        for inner in chain(*columns):
            if type(inner) not in _IMMUTABLE:
                for column in _columns(inner):
                    below += column
        columns = [below]
        found.append(set(map(type, below)))
    return found


@lru_cache(256)
def _is_mutable(cls: Any) -> bool:
    return issubclass(cls, list | set | dict) or (
        not issubclass(cls, tuple) and records.class_fields(cls) is not None
    )


@rule(t.Let)
def _let(cx: Context, node: t.Let) -> Term:
    value = cx.term(node.value)
    term = Term(node, [value, *[cx.assign(target, value) for target in node.targets]])
    term.made = value.made
    return term.like(value)


@rule(t.If)
def _if(cx: Context, node: t.If) -> Term:
    test = cx.term(node.test)
    before, since = cx.branch(), cx.now()
    then = cx.term(node.then)
    after, cx.frame.facts = cx.frame.facts, before
    otherwise = cx.term(node.otherwise)
    cx.merge(after, since)
    return either(Term(node, [test, then, otherwise]), [then, otherwise])


@rule(t.Logic)
def _logic(cx: Context, node: t.Logic) -> Term:
    kids = short_circuit(cx, node.operands, 1)
    return either(Term(node, kids), kids)


def short_circuit(cx: Context, nodes: tuple[t.Expr, ...], sure: int) -> list[Term]:
    """The terms of `nodes`, of which only the first `sure` are sure to be evaluated."""
    kids = cx.terms(nodes[:sure])
    if not cx.frame.variables.assigned:
        return kids + cx.terms(nodes[sure:])
    exits: list[Facts] = []
    unsure: set[int] = set()
    since = cx.now()
    for node in nodes[sure:]:
        if assigned := cx.frame.variables.assigned_in([node]):
            if len(exits) < _MAX_EXITS:
                exits.append(cx.branch())
            else:
                unsure |= assigned
        kids.append(cx.term(node))
    cx.forget(unsure)
    for facts in exits:
        cx.merge(facts, since)
    return kids


@rule(t.Index)
def _index(cx: Context, node: t.Index) -> Term:
    container, key = kids = cx.term(node.value), cx.term(node.key)
    shape = container.shape
    if shape.type not in _SEQUENCES and key.value is UNKNOWN:
        cx.ledger.read(key, BULK)
    if shape.parts and type(key.value) is int and -len(shape.parts) <= key.value < len(shape.parts):
        found = shape.parts[key.value]
    elif shape.type in _SEQUENCES:
        found = item_of(shape)
    else:
        found = (shape.type is dict and shape.value) or ANY
    term = item(Term(node, kids), container, found)
    if term.size is None and (size := swept(cx, container, node.key)):
        term.size = term.spine = size
    return term if container.mutable is None else _sharing(term, max(container.mutable - 1, 0))


@rule(t.Slice)
def _slice(cx: Context, node: t.Slice) -> Term:
    kids = cx.terms(node)
    whole, term = kids[0], Term(node, kids)
    term.size, term.spine, term.wild = whole.size, whole.spine, whole.wild
    term.taint = whole.taint & ~SHARED
    plain = term.size is None and kids[3].value is None
    if plain and (size := swept(cx, whole, node.lower, node.upper)):
        term.size = term.spine = size
    if whole.shape.type in _SEQUENCES:
        term.shape = Shape(tuple, item_of(whole.shape)) if whole.shape.parts else whole.shape
    if whole.shape.type is range:
        term.shape = whole.shape
        return term
    # A slice of a value without a bound is charged for by its own length, once it is cut.
    cx.ledger.read(term, BULK, deep=term.shape.type in (str, bytes))
    assert term.spine is not None
    cx.ledger.allocate(term.spine)
    term.made = term.spine.get(FIXED, 0)
    return term


@rule(t.Field)
def _field(cx: Context, node: t.Field) -> Term:
    record = cx.term(node.value)
    cls = record.shape.type
    known = fields(cls).get(node.name) if cls else None
    term = Term(node, [record])
    term.detail = known is not None
    if type(node.value) is t.Var:
        cx.frame.fields.setdefault(node.value.slot, set()).add(node.name)
    cx.ledger.work += 1
    if known and cls and cls.__module__ == "datetime":
        return term.small(known)
    return item(term, record, known or ANY)


@rule(t.Star)
def _star(cx: Context, node: t.Star) -> Term:
    source = cx.term(node.value)
    cx.ledger.read(source, 1 / 4, deep=False, walks=True)
    assert source.spine is not None
    cx.ledger.allocate(source.spine)
    term = Term(node, [source])
    term.shape, term.taint = item_of(source.shape), taken(source.taint)
    term.size, term.spine, term.wild = source.size, source.spine, source.wild
    if source.shape.type is range:
        term.size = source.spine
    return term


def deep_read(cx: Context, term: Term, rate: float, walks: bool = False) -> None:
    """Books a deep read of an item or argument, which may be a `*`."""
    if type(term.node) is t.Star:
        source = term.kids[0]
        cx.ledger.read(source, rate, walks=walks)
        term.size, term.wild = source.size, source.wild
    else:
        cx.ledger.read(term, rate, walks=walks)


def spine_of(items: list[Term]) -> Any:
    stars = [kid.spine for kid in items if type(kid.node) is t.Star]
    return total(stars, more=len(items) - len(stars))


def grown(cx: Context, node: t.Display | t.Dict, first: t.Expr, rest: Any) -> Term:
    """`[*acc, x]` and its like, where the accumulator may be extended in place."""
    old, added = cx.term(first), cx.term(rest)
    cx.store(added, old)
    term = Term(node, [old, added]).sized(None)
    # Where it cannot, the accumulator is copied, and charged for.
    term.detail = cx.ledger.site()
    term.detail.rate, term.detail.peak, term.detail.walked = 1, 1, True
    term.detail.deep = type(node) is t.Display and node.kind == "set"
    term.shape, term.wild = Shape(added.shape.type), max(old.wild, added.wild)
    term.taint = old.taint | added.taint
    return term


@rule(t.Display)
def _display(cx: Context, node: t.Display) -> Term:
    if id(node) in cx.frame.growing:
        return grown(cx, node, node.items[0].value, t.Display(node.kind, node.items[1:]))  # type: ignore[union-attr]
    kids = cx.terms(node.items)
    shapes = [kid.shape for kid in kids]
    term = Term(node, kids)
    if node.kind == "tuple" and t.Star not in map(type, node.items):
        term.shape = tuple_of(*shapes) if len(kids) <= 32 else Shape(tuple, join(*shapes))
    else:
        cls = list if node.kind == "list" else tuple if node.kind == "tuple" else set
        term.shape = Shape(cls, join(*shapes) if kids else None)
    if node.kind == "set":
        for kid in kids:
            deep_read(cx, kid, 1 / 2)
    cx.ledger.contain(term, kids, spine_of(kids))
    if kids and False not in [kid.fixed for kid in kids]:
        term.part = max([kid.size[FIXED] for kid in kids])  # type: ignore[index]
    return term


@rule(t.Pair)
def _pair(cx: Context, node: t.Pair) -> Term:
    if node.key is None:
        source = cx.term(node.value)
        cx.ledger.read(source, 1, deep=False)
        assert source.spine is not None
        cx.ledger.allocate(source.spine)
        term = Term(node, [source]).like(source)
        term.shape, term.taint = ANY, taken(source.taint)
        return term
    kids = cx.terms(node)
    cx.ledger.read(kids[0], 1 / 4)
    term = cx.ledger.contain(Term(node, kids), kids, ONE)
    # A pair is no container of its own.
    term.taint = kids[0].taint | kids[1].taint
    term.shape = tuple_of(kids[0].shape, kids[1].shape)
    return term


def dict_shape(pair: Shape) -> Shape:
    return Shape(dict, *pair.parts) if pair.parts else Shape(dict)  # type: ignore[arg-type]


@rule(t.Dict)
def _dict(cx: Context, node: t.Dict) -> Term:
    if id(node) in cx.frame.growing:
        return grown(cx, node, node.pairs[0].value, t.Dict(node.pairs[1:]))
    kids = cx.terms(node.pairs)
    term = cx.ledger.contain(Term(node, kids), kids, total([kid.spine for kid in kids]))
    return term.small(dict_shape(join(*[kid.shape for kid in kids]) if kids else ANY))


@rule(t.Hole)
def _hole(cx: Context, node: t.Hole) -> Term:
    value, spec = kids = [cx.term(node.value), cx.term(node.spec)]
    term = Term(node, kids).small(STR)
    text = value.shape.type is str and node.conversion in ("", "s")
    cx.ledger.read(value, BULK if text else 1)
    cx.ledger.read(spec, 1)
    cx.ledger.work += 2
    shape = STR if node.conversion else value.shape
    growth = spec_growth(spec.value, shape)
    if spec.value != "" and (growth is None or shape.type not in _IMMUTABLE):
        # Numbers and text need no prediction if the spec is modest.
        term.site, term.detail = cx.ledger.site(), spec_growth(spec.value, FLOAT) is not None
        term.site.peak = 1
        growth = spec_growth(spec.value, FLOAT) or 1
    width = growth if growth and spec.value != "" else 0
    size = total([value.size], 1 if text else PRINTING, width)
    return cx.ledger.make(term, total([size, {term.site: 1}]) if term.site else size)


PRINTING = 8
"""The growth booked for printing a value. Few values grow more, and their text then cannot."""


@rule(t.Format)
def _format(cx: Context, node: t.Format) -> Term:
    kids = cx.terms(node.parts)
    for kid in kids:
        if type(kid.node) is t.Const:
            cx.ledger.read(kid, BULK)
    return cx.ledger.make(Term(node, kids).small(STR), total([kid.size for kid in kids]))


@rule(t.IsInstance)
@rule(t.IsType)
def _is_instance(cx: Context, node: t.IsInstance | t.IsType) -> Term:
    cx.ledger.work += len(node.types)
    return Term(node, [cx.term(node.value)]).small(BOOL)
