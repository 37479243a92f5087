"""`and`, `or`, `not` and conditionals, from the jumps that they compile to.

Each operand leads, by its truth, to another operand or to None, which means that it is the result.
Neighbours with the same exits are merged until one operand is left. No merge changes what is
evaluated, or in which order.
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable

from ...library.symbols import COMPARISONS
from .flow import INVERSES, FlowStep

_OPPOSITES = {type(COMPARISONS[a]): type(COMPARISONS[b]) for a, b in INVERSES.items()}


class _Operand:
    def __init__(self, value: ast.expr, rank: int) -> None:
        self.value = value
        self.rank = rank
        self.true: _Operand | None = None
        self.false: _Operand | None = None


def combine(
    value: ast.expr,
    branch: FlowStep,
    read: Callable[[FlowStep], tuple[ast.expr, FlowStep | None]],
    spend: Callable[[], None],
) -> ast.expr:
    """The one expression that `value`, tested by `branch`, and the operands after it amount to.

    `read` gives the operand that starts at a step, and the branch that tests it if one does.
    """
    first = _Operand(value, branch.rank)
    found: dict[FlowStep, _Operand] = {}
    tested = [(first, branch)]

    def follow(way: FlowStep) -> _Operand | None:
        if way.op != "POP":
            return None
        if way.next not in found:
            value, branch = read(way.next)
            found[way.next] = _Operand(value, way.next.rank)
            if branch:
                tested.append((found[way.next], branch))
        return found[way.next]

    for operand, step in tested:
        operand.true, operand.false = follow(step.next), follow(step.other)
    return _reduce(first, spend)


def _reduce(first: _Operand, spend: Callable[[], None]) -> ast.expr:
    while first.true or first.false:
        operands, entries = _survey(first, spend)
        merged = [_merge(operand, entries) for operand in operands]
        if not any(merged):
            # A constant that the compiler removed has left jumps that no syntax spells. Writing
            # an operand twice, once on each way to it, always gets past that.
            next(operand for operand in operands if _merge(operand, Counter()))
    return first.value


def condition(value: ast.expr) -> ast.expr:
    """`value`, more simply where only its truth matters."""
    match value:
        case ast.IfExp(test, ast.Constant(True), ast.Constant(False)):
            return test
        case ast.IfExp(test, ast.Constant(False), ast.Constant(True)):
            return _negated(test)
    return value


def _survey(first: _Operand, spend: Callable[[], None]) -> tuple[list[_Operand], Counter[_Operand]]:
    """The operands still in use, last first, and how many others lead to each."""
    operands, entries = [first], Counter[_Operand]()
    for operand in operands:
        spend()
        for way in {operand.true, operand.false}:
            if way:
                entries[way] += 1
                if entries[way] == 1:
                    operands.append(way)
    return sorted(operands, key=lambda operand: -operand.rank), entries


def _merge(first: _Operand, entries: Counter[_Operand]) -> bool:
    """Has `first` absorb what only it leads to, if some syntax joins them."""
    test, true, false = first.value, first.true, first.false
    yes = true if true and entries[true] <= 1 else None
    no = false if false and entries[false] <= 1 else None
    if yes and yes is no:
        certain = _joined(ast.Or, test, ast.Constant(True))
        value, last = _joined(ast.And, certain, yes.value), yes
    elif yes and false is yes.false:
        value, last = _joined(ast.And, test, yes.value), yes
    elif no and true is no.true:
        value, last = _joined(ast.Or, test, no.value), no
    elif yes and false and false is yes.true:
        value, last = _joined(ast.Or, _negated(test), yes.value), yes
    elif no and true and true is no.false:
        value, last = _joined(ast.And, _negated(test), no.value), no
    elif yes and no and (yes.true, yes.false) == (no.true, no.false):
        value, last = _conditional(test, yes, no, no.value), yes
    elif yes and no and yes.true and yes.false and (yes.true, yes.false) == (no.false, no.true):
        value, last = _conditional(test, yes, no, _negated(no.value)), yes
    else:
        return False
    first.value, first.true, first.false = value, last.true, last.false
    return True


def _conditional(test: ast.expr, yes: _Operand, no: _Operand, otherwise: ast.expr) -> ast.expr:
    """A conditional with its arms in the order they were written."""
    if yes.rank < no.rank:
        return ast.IfExp(test, yes.value, otherwise)
    return ast.IfExp(_negated(test), otherwise, yes.value)


def _joined(op: type[ast.boolop], *values: ast.expr) -> ast.expr:
    flat: list[ast.expr] = []
    for value in values:
        flat += value.values if isinstance(value, ast.BoolOp) and type(value.op) is op else [value]
    return ast.BoolOp(op(), flat)


def _negated(test: ast.expr) -> ast.expr:
    """An expression with the opposite truth."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Compare(left, [op], right) if type(op) in _OPPOSITES:
            return ast.Compare(left, [_OPPOSITES[type(op)]()], right)
        case ast.BoolOp(op, values) if any(map(_is_negative, values)):
            return _joined(ast.Or if type(op) is ast.And else ast.And, *map(_negated, values))
    return ast.UnaryOp(ast.Not(), test)


def _is_negative(test: ast.expr) -> bool:
    return isinstance(test, ast.UnaryOp) and type(test.op) is ast.Not
