"""Rules for operators. Five of them can outgrow their operands: `*`, `**`, `<<`, `%` and `//`."""

from __future__ import annotations

import operator
from collections.abc import Callable

from .. import tree as t
from ..budget.meter import Site
from ..library.entry import BULK
from ..library.operators import percent_growth
from ..library.shapes import ANY, BOOL, FLOAT, INT, STR, Shape, item_of, join, tuple_of
from .context import Context, rule
from .data import PRINTING, scalar, short_circuit
from .ledger import UNCHARGED, contents
from .terms import FIXED, HELD, MAX_FIXED, SHARED, UNKNOWN, Size, Term, bounded, is_free, total

NUMBERS = (int, float, bool)
_PLAIN = frozenset({*NUMBERS, str, bytes, list, tuple, set, frozenset, dict, type(None)})
_FLAT = frozenset({*NUMBERS, str})
_TESTS = frozenset({"is", "is not", "in", "not in"})
_SETS = (set, frozenset)
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "**": operator.pow,
    "<<": operator.lshift,
}


@rule(t.Unary)
def _unary(cx: Context, node: t.Unary) -> Term:
    operand = cx.term(node.operand)
    term = Term(node, [operand])
    if node.op == "not":
        return term.small(BOOL)
    if node.op == "-" and _is_literal_int(operand) and operand.fixed:
        return scalar(t.Const(-operand.value), -operand.value)
    cx.ledger.read(operand, BULK)
    shape = operand.shape if operand.shape in (INT, FLOAT) else ANY
    return cx.ledger.make(term.small(shape), operand.size)


def _is_literal_int(term: Term) -> bool:
    """A known value is not enough to fold: computing it may assign a variable, or raise."""
    return type(term.value) is int and type(term.node) in (t.Const, t.Captured)


@rule(t.Binary)
def binary(cx: Context, node: t.Binary, identity: int = 0) -> Term:
    left, right = cx.term(node.left), cx.term(node.right)
    a, b = left.value, right.value
    if (
        node.op in _FOLDS
        and _is_literal_int(left)
        and _is_literal_int(right)
        and abs(a) + abs(b) < 1 << 62
        and (node.op in "+-*" or 0 <= b * max(a.bit_length(), 1) <= 512)
    ):
        value = _FOLDS[node.op](a, b)
        return scalar(t.Const(value), value)
    term = Term(node, [left, right])
    if (identity or id(node)) in cx.frame.growing:
        return accumulate(cx, term)
    return combine(cx, term, node.op)


def accumulate(cx: Context, term: Term) -> Term:
    """Adds to the left operand in place where its type allows, and else charges for copying it."""
    old, added = term.kids
    cx.ledger.read(added, 1 / 4, deep=added.shape.type is not list, walks=True)
    assert added.spine is not None
    cx.ledger.allocate(added.spine)
    cx.store(contents(added), old)
    term.sized(None).wild = max(old.wild, added.wild, 1)
    term.taint = (old.taint | added.taint) & HELD
    term.shape = _shape(term.node.op, old.shape, added.shape)
    if old.shape.type not in (float, bool):
        term.detail = cx.ledger.site()
        term.detail.rate, term.detail.peak = BULK, 1
    return term


def combine(cx: Context, term: Term, op: str) -> Term:
    """Books `left op right`."""
    ledger, (left, right) = cx.ledger, term.kids
    kinds = (left.shape.type, right.shape.type)
    term.shape = _shape(op, left.shape, right.shape)
    if float in kinds and not (op == "%" and kinds[0] not in NUMBERS):
        # With a float, plain data gives a float or an error, at once.
        ledger.work += 1
        return term
    if op in "+-" and left.count and right.count:
        term.count = total([left.count, right.count])
    elif op == "//" and right.count:
        term.count = left.count
    operands = [left, right]
    if op == "&" and set(kinds) & set(_SETS):
        operands = [_cheaper(left, right)]
    elif op == "-" and kinds[1] in _SETS:
        operands = [left]
    copies = op in ("+", "*") and (list in kinds or tuple in kinds)
    for operand in operands:
        ledger.read(operand, BULK if op in "+*/" else 1 / 2, deep=not copies)
    if op == "/":
        ledger.work += 1
        return term
    growth = _growth(op, left, right)
    if growth is None:
        term.site = ledger.site()
        term.site.peak = 1
        ledger.work += 1
    if op == "*" or _FLAT.isdisjoint(kinds):
        term.taint = (left.taint | right.taint) & ~SHARED
    term.wild = max(left.wild, right.wild)
    if op == "%" and left.shape is not INT and growth is None:
        growth = PRINTING if left.value is not UNKNOWN else 1
    spines, sizes = [o.spine for o in operands], [o.size for o in operands]
    size = _scaled(spines, growth, term.site)
    spine = ledger.make(term, size).spine
    if sizes != spines:
        size = _scaled(sizes, growth, term.site)
        term.sized(size).spine = spine
    if copies:
        term.made = 8 * term.made + (left.made + right.made)
    elif size is not None and size != spine:
        ledger.allocate(size)
    if op == "%" and kinds[0] is int and right.fixed:
        term.sized(right.size)
    return term


def _scaled(sizes: list[Size], growth: float | None, site: Site | None) -> Size:
    size = total(sizes, growth or 1)
    return total([size, {site: 1, FIXED: UNCHARGED}]) if site else size


def _growth(op: str, left: Term, right: Term) -> float | None:
    """The result's size in multiples of the operands', or None if it must be predicted."""
    whole = left.shape.type in NUMBERS
    small = right.value if type(right.value) is int else None
    # Multiplying or dividing two large ints takes more than linear time.
    cheap = left.fixed or right.fixed
    if op == "*":
        if whole and right.shape.type in NUMBERS:
            return 1 if cheap or (is_free(left.size) and is_free(right.size)) else None
        for sequence, times in ((left, right.value), (right, left.value)):
            if type(times) is not int or times > MAX_FIXED:
                continue
            if times <= 4 or (sequence.fixed and bounded(total([sequence.size], times))):
                return max(times, 1)
        return None
    if op == "**":
        return max(small, 1) if small is not None and small <= 4 and is_free(left.size) else None
    if op == "<<":
        return 1 + small / 64 if small is not None and 0 <= small <= 256 else None
    if op == "%" and not whole:
        growth = percent_growth(left.value, right.shape)
        return growth and (PRINTING if growth <= 32 else growth)
    if op in ("%", "//"):
        return 1 if _is_narrow(right) else None
    return 1


def _is_narrow(divisor: Term) -> bool:
    """Whether dividing by it is linear, and needs none of Python's helpers for huge ints."""
    return divisor.fixed and divisor.size is not None and divisor.size[FIXED] <= 16


def modest_template(term: Term) -> bool:
    """Whether `template % values` needs no prediction when the values are numbers or text."""
    template, values = term.kids
    parts = values.shape.parts
    shape = tuple_of(*[FLOAT] * len(parts)) if parts is not None else FLOAT
    return percent_growth(template.value, shape) is not None


def _cheaper(left: Term, right: Term) -> Term:
    if left.size is None or (right.fixed and not left.fixed):
        return right if right.size is not None or right.value is UNKNOWN else left
    return left


def _shape(op: str, left: Shape, right: Shape) -> Shape:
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


@rule(t.Compare)
def _compare(cx: Context, node: t.Compare) -> Term:
    kids = short_circuit(cx, node.operands, 2)
    searches = []
    for at, op in enumerate(node.ops):
        left, right = kids[at], kids[at + 1]
        searches.append(op in ("in", "not in") and _search(cx, left, right))
        if op not in _TESTS:
            read_smaller(cx, left, right)
    term = Term(node, kids)
    term.detail = searches
    plain = _TESTS.issuperset(node.ops) or _PLAIN.issuperset([kid.shape.type for kid in kids])
    return term.small(BOOL if plain else ANY)


def read_smaller(cx: Context, left: Term, right: Term) -> None:
    """Books a comparison, which stops at the end of the smaller side."""
    cx.ledger.read(_cheaper(left, right), BULK)


def _search(cx: Context, item: Term, container: Term) -> bool:
    """Books `item in container`, and says whether the search must be charged for when it runs."""
    cx.ledger.read(item, BULK)
    if container.shape.type in (set, frozenset, dict):
        return False
    if container.size is None or container.shape.type is range:
        cx.ledger.metered = True
        return True
    cx.ledger.read(container, BULK, walks=True)
    return False
