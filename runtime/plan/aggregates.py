"""Recognizes the folds that are sums, unions, minimums, maximums or containers of those.

Such a fold can run as a hash aggregation over columns. Only the function's form is read here.
Whether the values' types allow it is decided for each batch.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from exprser import library, tree
from exprser.analysis.accumulators import as_operator, is_pair
from exprser.library.entry import Entry, Trait
from exprser.library.shapes import ANY, FLOAT, INT, STR, Shape
from exprser.tree import Binary, Call, Compare, Const, Display, Function, If, Index, RecordType, Var
from exprser.validate.calls import arguments, fits
from exprser.values.records import field_values, record_class


class Attribute(NamedTuple):
    name: str


Key: TypeAlias = int | str | Attribute
Path: TypeAlias = tuple[Key, ...]
"""The subscripts and fields that lead to a part of a value."""


class Single(NamedTuple):
    """A list or set that holds only this part of a value."""

    cls: type
    path: Path


Term: TypeAlias = Path | Const | Single
"""What one value contributes to a part of the accumulator."""


class Sum(NamedTuple):
    term: Term


class Union(NamedTuple):
    term: Term


class Pick(NamedTuple):
    """Keeps one of the terms."""

    term: Term
    by: Path | None
    """The part of the term that is compared. None if all terms tie."""
    largest: bool
    last: bool
    """A tie goes to the later term."""


class Parts(NamedTuple):
    """A tuple, list, dict or record of aggregates."""

    parts: tuple[Aggregate, ...]
    kind: type | RecordType
    keys: tuple[Key, ...]

    @property
    def cls(self) -> type:
        return self.kind if isinstance(self.kind, type) else record_class(self.kind)

    @property
    def names(self) -> tuple[str, ...]:
        """A dict's keys or a record's fields."""
        return tuple(
            k if isinstance(k, str) else k.name for k in self.keys if not isinstance(k, int)
        )

    def with_zeros(self, zero: tuple[Any, ...]) -> list[tuple[Aggregate, tuple[Any, ...]]]:
        """Each part, with its share of a `Fold.zero`. Empty if the zero has another form."""
        if not zero:
            return [(part, ()) for part in self.parts]
        if type(zero[0]) is not self.cls:
            return []
        (start,) = zero
        if self.kind is dict:
            start = [*start.values()] if (*start,) == self.keys else []
        elif self.kind not in (tuple, list):
            start = field_values(start)
        if len(start) != len(self.parts):
            return []
        return [(part, (item,)) for part, item in zip(self.parts, start, strict=True)]


Aggregate: TypeAlias = Sum | Union | Pick | Parts


def aggregate_of(add: Function, merge: Function, create: Function | None) -> Aggregate | None:
    """How `add` folds values, if `merge` and `create` agree with it."""
    adding, merges = _aggregate(add.body, ()), _aggregate(merge.body, ())
    # `repr` tells a Sum from a tuple with the same items, and 1 from 1.0.
    if adding is None or repr(merges) != repr(merging(adding)):
        return None
    return adding if create is None or _creates(create.body, adding) else None


def is_exact(aggregate: Aggregate | None, zero: tuple[Any, ...], value: Shape) -> bool:
    """Whether folding values of this shape cannot fail, and gives one result however bracketed."""
    return is_commutative(aggregate, zero, value, addends=(INT,))


def is_commutative(
    aggregate: Aggregate | None,
    zero: tuple[Any, ...],
    value: Shape,
    addends: tuple[Shape, ...] = (INT, FLOAT),
) -> bool:
    """Whether folding values of this shape gives one result in any order, but for rounding."""
    if isinstance(aggregate, Parts):
        parts = aggregate.with_zeros(zero)
        return bool(parts) and all(is_commutative(*part, value, addends) for part in parts)
    if aggregate is None or isinstance(aggregate, Union):
        return False
    term = _shape_at(aggregate.term, value)
    if isinstance(aggregate, Sum):
        return term in addends and all(x == 0 and Shape(type(x)) in addends for x in zero)
    ordered = term == INT or (term == STR and not zero)
    return ordered and aggregate.by == () and all(type(start) is int for start in zero)


def _shape_at(term: Term, shape: Shape) -> Shape:
    if isinstance(term, Const):
        return Shape(type(term.value))
    if isinstance(term, Single):
        return Shape(term.cls)
    for key in term:
        parts = shape.parts or ()
        shape = parts[key] if isinstance(key, int) and 0 <= key < len(parts) else ANY
    return shape


def merging(aggregate: Aggregate, at: Path = ()) -> Aggregate:
    """The aggregate that joins accumulators, each of whose parts is its own term."""
    if isinstance(aggregate, Parts):
        keyed = zip(aggregate.keys, aggregate.parts, strict=True)
        return aggregate._replace(parts=tuple(merging(part, (*at, key)) for key, part in keyed))
    return aggregate._replace(term=at)


def _aggregate(body: Any, at: Path) -> Aggregate | None:
    """What `body` does to the part of the accumulator at `at`."""
    if display := _displayed(body):
        kind, items = display
        parts = [_aggregate(item, (*at, key)) for key, item in items.items()]
        return None if None in parts else Parts(tuple(filter(None, parts)), kind, tuple(items))
    match as_operator(body):
        case Binary("+", left, right):
            term = _other(left, right, at)
            return None if term is None else Sum(term)
        case Binary("|", left, right):
            return _union(left, right, at)
        case Call() | tree.Method() if is_pair(body) and any(
            _unites_sets(e) for e, _ in fits(body)
        ):
            first, second = arguments(body)
            return _union(first, second, at)
        case Call(name, (left, right), keywords) if Trait.COMPARES in (traits := _traits(name)):
            term, by = _other(left, right, at), _key_path(keywords)
            if term is None or by is None:
                return None
            return Pick(term, by, Trait.LARGEST in traits, last=_path(left, 0) != at)
        case If(Compare(("<" | "<=" | ">" | ">=" as op,), (left, right)), then, otherwise):
            return _choice(op, left, right, then, otherwise, at)
    if _path(body, 0) == at:
        return Pick(at, None, False, last=False)
    return Pick(at, None, False, last=True) if _path(body, 1) == at else None


def _displayed(node: Any) -> tuple[type | RecordType, dict[Key, Any]] | None:
    """The kind of container that `node` writes out, and the expression for each of its parts."""
    kind: type | RecordType
    keys: list[Any]
    items: tuple[Any, ...]
    match node:
        case Display("tuple" | "list" as name, items):
            kind, keys = tuple if name == "tuple" else list, [*range(len(items))]
        case tree.Dict(pairs):
            kind, items = dict, tuple(pair.value for pair in pairs)
            keys = [key.value for key, _ in pairs if type(key) is Const and type(key.value) is str]
        case tree.Build(kind, args, keywords):
            named = {keyword.name: keyword.value for keyword in keywords}
            if len(keywords) != len(named) or {*named} != {*kind.fields[len(args) :]}:
                return None
            keys = [*map(Attribute, kind.fields)]
            items = (*args, *(named[field] for field in kind.fields[len(args) :]))
        case _:
            return None
    return (kind, dict(zip(keys, items, strict=True))) if 0 < len(set(keys)) == len(items) else None


def _unites_sets(entry: Entry) -> bool:
    return Trait.UNION in entry.traits and entry.owner is set


def _union(left: Any, right: Any, at: Path) -> Union | None:
    term = _other(left, right, at)
    return None if term is None else Union(term)


def _choice(op: str, left: Any, right: Any, then: Any, otherwise: Any, at: Path) -> Pick | None:
    """`then if left op right else otherwise`, where one branch is the accumulator's part."""
    term = _other(then, otherwise, at)
    old_first = _path(left, 0) is not None
    old, new = (left, right) if old_first else (right, left)
    compared = _path(old, 0)
    if (
        term is None
        or isinstance(term, Const | Single)
        or compared is None
        or compared[: len(at)] != at
    ):
        return None
    by = compared[len(at) :]
    if _path(new, 1) != term + by:
        return None
    keeps_old = _path(then, 0) == at
    largest = (op[0] == ">") == (old_first == keeps_old)
    return Pick(term, by, largest, last=op.endswith("=") != keeps_old)


def _other(left: Any, right: Any, at: Path) -> Term | None:
    """The term that one operand is, if the other is the accumulator's part at `at`."""
    if _path(left, 0) == at:
        return _term(right, 1)
    return _term(left, 1) if _path(right, 0) == at else None


def _term(node: Any, slot: int) -> Term | None:
    match node:
        case Display("list" | "set" as kind, (item,)) if (path := _path(item, slot)) is not None:
            return Single(list if kind == "list" else set, path)
    return node if type(node) is Const else _path(node, slot)


def _path(node: Any, slot: int) -> Path | None:
    """The subscripts, if `node` is a part of the variable in `slot`."""
    match node:
        case Var():
            return () if node.slot == slot else None
        case Index(inner, Const(key)) if type(key) in (int, str):
            path = _path(inner, slot)
            return None if path is None else (*path, key)
        case tree.Field(inner, name):
            path = _path(inner, slot)
            return None if path is None else (*path, Attribute(name))
    return None


def _key_path(keywords: tuple[tree.Keyword, ...]) -> Path | None:
    match keywords:
        case ():
            return ()
        case (tree.Keyword("key", tree.Lambda((Var(slot),), body)),):
            return _path(body, slot)
    return None


def _creates(body: Any, aggregate: Aggregate) -> bool:
    """Whether a first accumulator consists of exactly the aggregate's terms."""
    if not isinstance(aggregate, Parts):
        return repr(_term(body, 0)) == repr(aggregate.term)
    kind, items = _displayed(body) or (None, {})
    same_form = (kind, tuple(items)) == (aggregate.kind, aggregate.keys)
    return same_form and all(map(_creates, items.values(), aggregate.parts))


def _traits(name: str) -> Trait:
    entry = library.entry(name)
    return entry.traits if entry else Trait.NONE


def appends(*functions: Function) -> bool:
    """Whether each `+` in a fold and its helpers has the accumulator on its left, as lists need."""
    nodes = [as_operator(node) for node in tree.all_nodes(*functions)]
    return all(_path(n.left, 0) is not None for n in nodes if type(n) is Binary and n.op == "+")
