"""Which terms make an iterator or a hash object that the code could go on to print.

Such a value's `repr` holds its address, so the compiler swaps it for a stand-in from
`library/opaque.py`. Nearly all are used up where they are made, as in `sum(x for x in xs)` or
`md5(data).hexdigest()`, and those need no stand-in.
"""

from __future__ import annotations

from collections.abc import Iterator

from .. import tree as t
from ..library.entry import Param, Reads, Trait
from .ir import Invocation, LibraryCall, Term

_ITERATED = frozenset({"iterable", "iterables", "iterator", "items"})


def exposed_terms(root: Invocation) -> set[Term]:
    made: set[Term] = set()
    consumed: set[Term] = set()
    for term in root.walk():
        if _has_address(term):
            made.add(term)
        consumed.update(_consumed_by(term))
    return made - consumed


def _has_address(term: Term) -> bool:
    if isinstance(term, LibraryCall):
        return any(entry.lazy or Trait.HASHES in entry.traits for entry, _ in term.fits)
    if type(term.node) is t.Apply:
        callee = term.kids[-1]
        return isinstance(callee, Invocation) and callee.variables.generator
    return type(term.node) is t.Comprehension and term.node.kind == "generator"


def _consumed_by(term: Term) -> Iterator[Term]:
    """The kids whose values `term` only iterates over, or only calls a method of."""
    kind = type(term.node)
    if kind in (t.Loop, t.Fold, t.Star, t.Method):
        yield term.kids[0]
    if isinstance(term, LibraryCall) and not (term.starred or term.picks_argument):
        for at, kid in enumerate(term.kids):
            if all(_is_iterated(params[at]) for _, params in term.fits):
                yield kid


def _is_iterated(param: Param) -> bool:
    return param.reads is Reads.SPINE or param.name in _ITERATED
