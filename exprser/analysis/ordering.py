"""Which terms may be sets whose order shows in the result, by being iterated over or printed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .. import tree as t
from ..library.entry import Trait
from ..library.shapes import item_of
from ..values import SCALARS
from .ir import Invocation, LibraryCall, Term
from .types import Types

_SETS = set, frozenset
_ITERATED = frozenset(
    {"iterable", "iterables", "items", "seq", "data", "selectors", "lines", "f", "fieldnames"}
)
"""The library's names for the parameters whose order of items can show in a result."""


def order_revealing(root: Invocation, types: Types) -> tuple[set[Term], set[Term], set[Term]]:
    """The terms that are iterated over, those whose items are too, and those that are printed."""
    iterated: set[Term] = set()
    flattened: set[Term] = set()
    printed: set[Term] = set()
    unordered: set[Term] = set()
    for term in root.walk():  # A term comes before its kids.
        if _makes_set(term):
            unordered.update(term.kids)
        elif term not in unordered or type(term.node) not in (t.Star, t.Loop):
            iterated.update(_iterated_by(term))
        prints = isinstance(term, LibraryCall) and Trait.PRINTS in term.fits[0][0].traits
        if (prints or type(term.node) is t.Hole) and term.kids:
            printed.add(term.kids[0])
        elif type(term.node) in (t.Binary, t.Update) and term.node.op == "%":
            printed.update(_formatted_by(term, types))
        if isinstance(term, LibraryCall):
            flattened.update(_flattened_by(term))
        elif type(term.node) in (t.Loop, t.Fold) and type(term.node.target) is t.Unpack:
            flattened.add(term.kids[0])

    def may_be_set(term: Term) -> bool:
        return type(term.node) not in (t.Star, t.Lambda) and types.of(term) in (None, *_SETS)

    def may_hold_set(term: Term) -> bool:
        return type(term.node) not in (t.Star, t.Lambda) and types.of(term) not in SCALARS

    def may_give_set(term: Term) -> bool:
        return may_hold_set(term) and item_of(types.shapes[term]).type in (None, *_SETS)

    return (
        {*filter(may_be_set, iterated)},
        {*filter(may_give_set, flattened)},
        {*filter(may_hold_set, printed)},
    )


def _formatted_by(percent: Term, types: Types) -> Sequence[Term]:
    template, values = percent.kids[:2]
    if types.of(template) not in (None, str, bytes):
        return ()
    is_tuple = type(values.node) is t.Display and values.node.kind == "tuple"
    is_spread = any(type(kid.node) is t.Star for kid in values.kids)
    return values.kids if is_tuple and not is_spread else [values]


def _flattened_by(call: LibraryCall) -> Iterator[Term]:
    for entry, params in call.fits:
        for kid, param in zip(call.kids, params, strict=True):
            if type(kid.node) is t.Star:
                if any(each.name in _ITERATED and each.variadic for each in entry.params):
                    yield kid.kids[0]
            elif param.name in _ITERATED and Trait.FLATTENS in entry.traits:
                yield kid


def _makes_set(term: Term) -> bool:
    """Whether `term` gathers items into a set, so that their order is lost anyway."""
    if type(term.node) in (t.Display, t.Comprehension):
        return bool(term.node.kind == "set")
    return isinstance(term, LibraryCall) and term.fits[0][0].original in _SETS


def _iterated_by(term: Term) -> Iterator[Term]:
    node = term.node
    unpacks = type(node) is t.Let and all(type(target) is t.Unpack for target in node.targets)
    if unpacks or type(node) in (t.Loop, t.Fold, t.Star):
        yield from term.kids[:1]
    elif isinstance(term, LibraryCall) and not (term.starred or term.picks_argument):
        for at, kid in enumerate(term.kids):
            if any(params[at].name in _ITERATED for _, params in term.fits):
                yield kid
