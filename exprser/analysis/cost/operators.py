"""Cost rules for operators. Five can outgrow their operands: `*`, `**`, `<<`, `%` and `//`."""

from __future__ import annotations

from typing import Any

from ... import tree as t
from ...library.entry import BULK
from ...library.formats import percent_growth
from ..ir import Term
from ..types import NUMBERS, UNKNOWN
from .accounts import UNCHARGED, Accounts, rule
from .control import assign
from .data import PRINTING
from .sizes import FIXED, MAX_FIXED, ONE, REPEATED, Estimate, bounded, is_free, pin, total

_SETS = (set, frozenset)


@rule(t.Unary)
def _unary(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    operand = cx.visit(term.kids[0])
    if term.node.op == "not":
        return found
    cx.read(operand, BULK)
    return cx.make(found, operand.size)


@rule(t.Binary)
def _binary(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    left, right = cx.each(term.kids[:2])
    in_place = term.extends or (term in cx.aliases.changes and term.node.op in "+|-")
    return (_accumulate if in_place else _combine)(cx, term, found, left, right)


@rule(t.Update)
def _update(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    _binary(cx, term, found)
    if len(term.kids) > 2:
        assign(cx, term.kids[2], found)
    else:
        # The item is replaced, so only a new value that is large can add to what is kept.
        pin(found.size, cx.estimates[term.kids[0].kids[1]].size)
        cx.shares |= found.growth > REPEATED
        cx.work += 1
    return Estimate(term)


def _accumulate(
    cx: Accounts, term: Term, found: Estimate, old: Estimate, added: Estimate
) -> Estimate:
    """Adds to the left operand in place where its class allows, and else charges for a copy."""
    cx.read(added, 1 / 4, deep=added.shape.type is not list, walks=True)
    cx.allocate(added.spine)
    pin(added.size, added.spine)
    cx.kept += added.made if added.shape.type not in (None, *NUMBERS) else 1
    cx.shares |= added.growth >= REPEATED
    if not (term.extends and type(term.node) is t.Update):
        site = cx.charges.copies[term] = cx.site(peak=1)
        site.rate = BULK
    found.sized(None).growth = max(old.growth, added.growth, REPEATED)
    return found


def _combine(
    cx: Accounts, term: Term, found: Estimate, left: Estimate, right: Estimate
) -> Estimate:
    op, kinds = term.node.op, (left.shape.type, right.shape.type)
    if float in kinds and not (op == "%" and kinds[0] not in NUMBERS):
        return found  # With a float, plain data gives a float or an error, at once.
    if op in "+-" and left.count and right.count:
        found.count = total([left.count, right.count])
    elif op == "//" and right.count:
        found.count = left.count
    operands = [left, right]
    if op == "&" and set(kinds) & set(_SETS):
        operands = [_cheaper(cx, left, right)]
    elif op == "-" and kinds[1] in _SETS:
        operands = [left]
    shallow = op in ("+", "*") and (list in kinds or tuple in kinds)
    # Sets and dicts hash or compare their items, and the other classes are only copied.
    rate = 1 / 2 if op in "-&|^" and not set(kinds) & set(NUMBERS) else BULK
    for operand in operands:
        cx.read(operand, rate, deep=not shallow)
    if op == "/":
        return found
    values = cx.types.value(term.kids[0]), cx.types.value(term.kids[1])
    growth, extra = _growth(op, left, right, *values), []
    if growth is None:
        site = cx.charges.results[term] = cx.site(peak=1)
        extra, growth = [{site: 1.0, FIXED: UNCHARGED}], 1
        if op == "%" and values[0] is not UNKNOWN and kinds[0] is not int:
            growth = PRINTING
        if op == "*" and _is_linear_product(left, right):
            cx.charges.modest.add(term)
    found.growth = max(left.growth, right.growth)
    spine = cx.make(found, total([total([x.spine for x in operands], growth), *extra])).spine
    size = total([total([x.size for x in operands], growth), *extra])
    found.sized(size).spine = spine
    if shallow:
        found.made = 8 * found.made + left.made + right.made
    else:
        cx.allocate(size if size != spine else None)
    if op == "%" and kinds[0] is int and right.fixed:
        found.sized(right.size)
    return found


def _is_linear_product(left: Estimate, right: Estimate) -> bool:
    """Multiplying two large ints takes more than linear time, unless the caller gave both."""
    return left.fixed or right.fixed or (is_free(left.size) and is_free(right.size))


def _growth(op: str, left: Estimate, right: Estimate, a: Any, b: Any) -> float | None:
    """The result's size in multiples of the operands', or None if it must be predicted.

    `a` and `b` are the operands' values, if they are constants.
    """
    is_number = left.shape.type in NUMBERS
    if op == "*":
        if is_number and right.shape.type in NUMBERS:
            return 1 if _is_linear_product(left, right) else None
        for sequence, times in ((left, b), (right, a)):
            if type(times) is not int or times > MAX_FIXED:
                continue
            if times <= 4 or (sequence.fixed and bounded(total([sequence.size], times))):
                return max(times, 1)
        return None
    if op == "**":
        return max(b, 1) if type(b) is int and b <= 4 and is_free(left.size) else None
    if op == "<<":
        return 1 + b / 64 if type(b) is int and 0 <= b <= 256 else None
    if op == "%" and not is_number:
        growth = percent_growth(a, right.shape)
        return growth and (PRINTING if growth <= 32 else growth)
    if op in ("%", "//"):
        return 1 if right.fixed and (right.size or ONE)[FIXED] <= 64 else None
    return 1


def _cheaper(cx: Accounts, left: Estimate, right: Estimate) -> Estimate:
    if left.size is None or (right.fixed and not left.fixed):
        return right if right.size is not None or right.term not in cx.types.constants else left
    return left


def read_smaller(cx: Accounts, left: Estimate, right: Estimate) -> None:
    """Books a comparison, which stops at the end of the smaller side."""
    cx.read(_cheaper(cx, left, right), BULK)


@rule(t.Compare)
def _compare(cx: Accounts, term: Term, found: Estimate) -> Estimate:
    operands = cx.each(term.kids)
    for at, op in enumerate(term.node.ops):
        left, right = operands[at : at + 2]
        if op in ("in", "not in"):
            _search(cx, left, right, term.kids[at + 1])
        elif op not in ("is", "is not"):
            read_smaller(cx, left, right)
    return found


def _search(cx: Accounts, item: Estimate, container: Estimate, term: Term) -> None:
    cx.read(item, BULK)
    if container.shape.type in (*_SETS, dict):
        return
    if container.size is None or container.shape.type is range:
        cx.metered = True
        cx.work += 1
        cx.charges.searches.add(term)
    else:
        cx.read(container, BULK, walks=True)
