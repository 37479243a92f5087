"""Refusing, when a function is serialized, an attribute that could only fail when it runs.

Validation accepts any field's name, since a record may have it, and any method that some library
class has. Where the class of the value is evident, more can be said.
"""

from __future__ import annotations

from .. import library, tree
from ..analysis.flow import follow
from ..analysis.ir import LibraryCall, Read, Term
from ..analysis.types import infer_types
from ..library.entry import Trait
from ..validate import Invalid
from ..values.records import class_fields


def check_attributes(function: tree.Function) -> None:
    """Raises `Invalid` for an attribute that a value's class has, but the library does not."""
    root = follow(function)
    uses = [term for term in root.walk() if type(term.node) in (tree.Field, tree.Method)]
    if not uses:
        return
    types = infer_types(root)
    assigned = {
        target: term.kids[0]
        for term in root.walk()
        if type(term.node) is tree.Let
        for target in term.kids[1:]
    }
    for term in uses:
        owner, name = term.kids[0], term.node.name
        cls = types.of(owner) or _made_by(owner, assigned)
        if cls is None or not hasattr(cls, name):
            continue
        if type(term.node) is tree.Method:
            supported = library.method_for(cls, name) is not None
        else:
            supported = name in library.fields(cls) or name in (class_fields(cls) or ())
        if not supported:
            raise Invalid(
                "not-in-library",
                f"shipped code cannot use `{name}` of a {cls.__name__} in this way",
                "docs/library.md lists its methods and fields; other code can be a host function",
                node=term.node,
            )


def _made_by(term: Term, assigned: dict[Term, Term]) -> type | None:
    """The class of a hash object, which type inference leaves open as it may be a stand-in."""
    if isinstance(term, Read) and len(term.reaching) == 1:
        term = assigned.get(term.reaching[0], term)
    if isinstance(term, LibraryCall) and Trait.HASHES in term.fits[0][0].traits:
        return library.methods("hexdigest")[0].owner
    return None
