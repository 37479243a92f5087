"""Recognizes the folds that are sums, minimums, maximums or tuples of those.

Such a fold can run as a hash aggregation over columns. Only the function's form is read here.
Whether the values' types allow it is decided for each batch.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from exprser import library, tree
from exprser.analysis.accumulators import as_operator
from exprser.library.entry import Trait
from exprser.library.shapes import ANY, FLOAT, INT, STR, Shape
from exprser.tree import Binary, Call, Compare, Const, Display, Function, If, Index, Var

Path: TypeAlias = tuple[int | str, ...]
"""The subscripts that lead to a part of a value."""
Term: TypeAlias = Path | Const
"""What one value contributes to a part of the accumulator: a part of the value, or a constant."""


class Sum(NamedTuple):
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
    """A tuple of aggregates."""

    parts: tuple[Aggregate, ...]

    def with_zeros(self, zero: tuple[Any, ...]) -> list[tuple[Aggregate, tuple[Any, ...]]]:
        """Each part, with its share of a `Fold.zero`. Empty if the zero has another form."""
        if not zero:
            return [(part, ()) for part in self.parts]
        fitting = type(zero[0]) is tuple and len(zero[0]) == len(self.parts)
        return list(zip(self.parts, zip(zero[0]), strict=True)) if fitting else []


Aggregate: TypeAlias = Sum | Pick | Parts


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
    if aggregate is None:
        return False
    term = _shape_at(aggregate.term, value)
    if isinstance(aggregate, Sum):
        return term in addends and all(x == 0 and Shape(type(x)) in addends for x in zero)
    ordered = term == INT or (term == STR and not zero)
    return ordered and aggregate.by == () and all(type(start) is int for start in zero)


def _shape_at(term: Term, shape: Shape) -> Shape:
    if isinstance(term, Const):
        return Shape(type(term.value))
    for key in term:
        parts = shape.parts or ()
        shape = parts[key] if isinstance(key, int) and 0 <= key < len(parts) else ANY
    return shape


def merging(aggregate: Aggregate, at: Path = ()) -> Aggregate:
    """The aggregate that joins accumulators, each of whose parts is its own term."""
    if isinstance(aggregate, Parts):
        return Parts(tuple(merging(part, (*at, n)) for n, part in enumerate(aggregate.parts)))
    return aggregate._replace(term=at)


def _aggregate(body: Any, at: Path) -> Aggregate | None:
    """What `body` does to the part of the accumulator at `at`."""
    match as_operator(body):
        case Display("tuple", items) if items:
            parts = [_aggregate(item, (*at, n)) for n, item in enumerate(items)]
            return None if None in parts else Parts(tuple(filter(None, parts)))
        case Binary("+", left, right):
            term = _other(left, right, at)
            return None if term is None else Sum(term)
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


def _choice(op: str, left: Any, right: Any, then: Any, otherwise: Any, at: Path) -> Pick | None:
    """`then if left op right else otherwise`, where one branch is the accumulator's part."""
    term = _other(then, otherwise, at)
    old_first = _path(left, 0) is not None
    old, new = (left, right) if old_first else (right, left)
    compared = _path(old, 0)
    if term is None or isinstance(term, Const) or compared is None or compared[: len(at)] != at:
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
    return node if type(node) is Const else _path(node, slot)


def _path(node: Any, slot: int) -> Path | None:
    """The subscripts, if `node` is a part of the variable in `slot`."""
    match node:
        case Var():
            return () if node.slot == slot else None
        case Index(inner, Const(key)) if type(key) in (int, str):
            path = _path(inner, slot)
            return None if path is None else (*path, key)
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
    if type(body) is not Display or body.kind != "tuple":
        return False
    return len(body.items) == len(aggregate.parts) and all(
        map(_creates, body.items, aggregate.parts)
    )


def _traits(name: str) -> Trait:
    entry = library.entry(name)
    return entry.traits if entry else Trait.NONE
