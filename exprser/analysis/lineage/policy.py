"""A field policy: which fields code may read, and which it may only turn into pseudonyms.

Readers match a column's name whatever its case and spacing. So a readable field must be spelled
as the policy spells it, and any spelling of a protected field is protected.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ...errors import PayloadError
from ...policy import Policy
from .heap import InputField, ReadSite
from .results import Lineage

_SEPARATORS = re.compile(r'[,;\t|"]')
"""A name that holds one could be a whole line of a file, read under another delimiter."""


class Breach(NamedTuple):
    code: str
    message: str
    hint: str
    site: ReadSite

    def error(self, where: str) -> PayloadError:
        return PayloadError(self.code, f"{where} {self.message}", self.hint)


def breaches(lineage: Lineage, policy: Policy) -> Iterator[Breach]:
    """Each use of a field that `policy` forbids."""
    tracer = lineage.tracer
    for field, site in lineage.used().items():
        protected, lookup = _protected_part(field, policy), tracer.heap.lookups.get(field, site)
        read = tracer.heap.reads.get(field, lookup)
        if field in tracer.hashed and policy.pseudonym_fields and not _is_protected(field, policy):
            yield _guess(tracer.hashed[field])
        elif protected and field.path:
            if field in tracer.heap.reads or field not in tracer.hashed:
                yield Breach(
                    "field-not-pseudonymised",
                    f"uses {field.name!r}, but {protected!r} may only be the text of a pseudonym",
                    "write exprser.pseudonym(SECRET, value), where the value is the whole field, "
                    "at most after .strip(), .lower() or .casefold()",
                    read if read.node else lookup,
                )
        elif not _is_readable(field, policy):
            yield _unreadable(field, lookup, policy)
    if policy.pseudonym_fields:
        yield from map(_guess, {id(site.node): site for site in tracer.other_hashes}.values())


def may_show(name: str, policy: Policy) -> bool:
    """Whether `policy` lets the value of a record's field `name` be seen."""
    field = InputField(0, (name,))
    return _is_readable(field, policy) and not _protected_part(field, policy)


def _protected_part(field: InputField, policy: Policy) -> str | None:
    """The pseudonym field that `field` is, holds, or is a part of."""
    name = _folded(field.name)
    for protected in sorted(policy.pseudonym_fields):
        folded = _folded(protected)
        if not field.path or folded in _prefixes(name) or name in _prefixes(folded):
            return protected
    return None


def _is_protected(field: InputField, policy: Policy) -> bool:
    return _is_named(field) and _folded(field.name) in map(_folded, policy.pseudonym_fields)


def _is_readable(field: InputField, policy: Policy) -> bool:
    if not _is_named(field):
        return False
    if policy.readable_fields is None:
        return not _SEPARATORS.search(field.name)
    names = (InputField(0, field.path[: end + 1]).name for end in range(len(field.path)))
    return not policy.readable_fields.isdisjoint(names)


def _is_named(field: InputField) -> bool:
    return bool(field.path) and type(field.path[0]) is str


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _prefixes(name: str) -> list[str]:
    """`a.b.c`, `a.b` and `a`."""
    return [name.rsplit(".", cuts)[0] for cuts in range(name.count(".") + 1)]


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted(names))) or "none"


def _unreadable(field: InputField, site: ReadSite, policy: Policy) -> Breach:
    if _is_named(field):
        message = f"reads the field {field.name!r:.100}, which the policy does not allow"
    elif field.path:
        message = f"reads a record by position ({field.name}), so it may read any field"
    else:
        message = "uses a whole record or a computed name, so it may read any field"
    hint = 'read each field by its constant name, as in row["day"]'
    if policy.readable_fields is not None:
        hint += f"; the readable fields are {_listed(policy.readable_fields)}"
    return Breach("field-not-readable", message, hint, site)


def _guess(site: ReadSite) -> Breach:
    return Breach(
        "pseudonym-of-other-text",
        "makes a pseudonym of text that is not a whole pseudonym field, which could test a guess",
        "give exprser.pseudonym only a field that the policy lists in pseudonym_fields",
        site,
    )
