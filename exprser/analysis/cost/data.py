"""Cost rules for constants, containers, look-ups and text."""

from __future__ import annotations

from itertools import chain
from typing import Any

from ... import tree as t
from ...budget.meter import LargeConstant
from ...budget.weight import measure, weigh
from ...library.entry import BULK
from ...library.formats import spec_growth
from ...library.shapes import FLOAT, STR
from ...values import SCALARS
from ..ir import Term
from ..types import CONTAINERS, SEQUENCES
from .accounts import Accounts, rule
from .sizes import FIXED, MAX_FIXED, ONE, Estimate, total

PRINTING = 8
"""The growth booked for printing a value. Few values grow more, and their text then cannot."""


@rule(t.Const, t.Captured)
def _constant(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    value = term.node.value
    if id(value) not in cx.described:
        described = cx.described[id(value)] = _describe(value)
        if described.size is None and isinstance(value, (*CONTAINERS, *SCALARS)):
            cx.charges.constants[id(value)] = LargeConstant(value)
    return found.like(cx.described[id(value)])


def _describe(value: Any) -> Estimate:
    found = Estimate()
    slots, characters = measure(value, 64 * MAX_FIXED, walked=True)
    size = max(slots + characters, 1) if type(value) in SCALARS else 1 + slots + characters
    found.size = found.spine = {FIXED: size} if size <= MAX_FIXED else None
    if type(value) is int:
        found.count = {FIXED: min(abs(value), 1e18)}
    elif type(value) in (str, bytes, *CONTAINERS):
        found.spine = {FIXED: max(len(value), 1)}
    if type(value) in CONTAINERS and len(value) <= 4 * MAX_FIXED and slots <= 64 * MAX_FIXED:
        items = chain(value, value.values() if type(value) is dict else ())
        found.part = max(map(weigh, items), default=1)
    return found


@rule(t.Index)
def _index(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    container, key = cx.each(term.kids)
    if container.shape.type not in SEQUENCES and term.kids[1] not in cx.types.constants:
        cx.read(key, BULK)
    return found.item_of(container)


@rule(t.Slice)
def _slice(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    whole = cx.each(term.kids)[0]
    found.size, found.spine, found.growth = whole.size, whole.spine, whole.growth
    if whole.shape.type is not range:
        # A slice of a value without a bound is charged for by its own length, once it is cut.
        cx.read(found, BULK, deep=found.shape.type in (str, bytes))
        cx.allocate(found.spine)
        found.made = (found.spine or ONE).get(FIXED, 0)
        cx.work += 1
    return found


@rule(t.Field)
def _field(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    cx.work += 1 / 2
    return found.item_of(cx.visit(term.kids[0]))


@rule(t.Star)
def _star(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    source = cx.visit(term.kids[0])
    cx.read(source, 1 / 4, deep=False, walks=True)
    if source.term not in cx.streamed:
        cx.allocate(source.spine)
    found.size = source.spine if source.shape.type is range else source.size
    found.spine, found.growth = source.spine, source.growth
    return found


def _extended(cx: Accounts, term: Term, found: Estimate, items: list[Estimate]) -> Estimate:
    """`[*acc, x]` and its like. The accumulator is charged for only where it must be copied."""
    old = cx.visit(term.kids[0].kids[0])
    added = cx.contain(Estimate(), items, None)
    cx.store(added)
    site = cx.charges.copies[term] = cx.site(deep=found.shape.type is set, peak=1)
    site.rate, site.walked = 1, True
    found.sized(None).growth = max(old.growth, added.growth)
    return found


@rule(t.Display)
def _display(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    items = cx.each(term.kids[1:] if term.extends else term.kids)
    if term.node.kind == "set":
        for value in items:
            cx.read(value, 1 / 2)
    if term.extends:
        return _extended(cx, term, found, items)
    stars = [x.spine for x, kid in zip(items, term.kids, strict=True) if type(kid.node) is t.Star]
    cx.contain(found, items, total(stars, more=len(items) - len(stars)))
    if items and all(value.fixed for value in items):
        found.part = max((value.size or ONE)[FIXED] for value in items)
    return found


@rule(t.Pair)
def _pair(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    parts = cx.each(term.kids)
    if term.node.key is not None:
        cx.read(parts[0], 1 / 4)
        return cx.contain(found, parts, ONE)
    cx.read(parts[0], 1 / 4, deep=False)
    cx.allocate(parts[0].spine)
    return found.like(parts[0])


@rule(t.Dict)
def _dict(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    if term.extends:
        return _extended(cx, term, found, cx.each(term.kids[1:]))
    pairs = cx.each(term.kids)
    return cx.contain(found, pairs, total([pair.spine for pair in pairs]))


@rule(t.Build)
def _build(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    cx.work += 8 + len(term.kids)
    return cx.contain(found, cx.each(term.kids), {FIXED: len(term.node.record.fields)})


@rule(t.Hole)
def _hole(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    (value, spec), conversion = cx.each(term.kids), term.node.conversion
    text = value.shape.type is str and conversion in ("", "s")
    cx.read(value, BULK if text else 1 / 2)
    cx.read(spec, BULK)
    cx.work += 1
    size, written = total([value.size], 1 if text else PRINTING), cx.types.value(term.kids[1])
    if written != "":
        shape = STR if conversion else value.shape
        width = spec_growth(written, shape)
        if width is None or shape.type not in SCALARS:
            site = cx.charges.results[term] = cx.site(peak=1)
            size, width = total([size, {site: 1}]), spec_growth(written, FLOAT) or 1
        size = total([size], more=width)
    return cx.make(found, size)


@rule(t.Format)
def _format(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    parts = cx.each(term.kids)
    for part, kid in zip(parts, term.kids, strict=True):
        if type(kid.node) is t.Const:
            cx.read(part, BULK)
    return cx.make(found, total([part.size for part in parts]))
