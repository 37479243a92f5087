"""Generates the loop that folds pairs into a table of accumulators."""

from __future__ import annotations

import ast
from collections.abc import Callable
from itertools import repeat
from typing import Any

from exprser.analysis import changes_argument, grows_accumulator
from exprser.compile import Unit, Value
from exprser.compile import syntax as s
from exprser.library import copies
from exprser.library.shapes import ANY, Shape
from exprser.policy import Policy
from exprser.tree import Function

from ...plan.stages import Fold, Shuffle
from ...shuffle.tables import FoldLoop
from . import narrow

Statements = list[ast.stmt]
Copy = Callable[[Any], Any]


def fold_loop(shuffle: Shuffle, fold: Fold, policy: Policy, merging: bool) -> FoldLoop:
    """The loop that adds values to a table of accumulators, or merges accumulators into one."""
    if merging:
        return _loop(Fold(fold.merge, fold.merge, shape=fold.shape), fold.shape, policy)
    return _loop(fold, shuffle.values[0], policy)


def reduction(function: Function, policy: Policy) -> Callable[[Any], Any]:
    """Folds one or more values as `functools.reduce` does, but with an accumulator of its own."""
    loop = _loop(Fold(function, function), ANY, policy)

    def reduce(values: Any) -> Any:
        table: dict[None, Any] = {}
        loop.run(table, repeat(None), values, None)
        return table[None]

    return reduce


def _loop(fold: Fold, shape: Shape, policy: Policy) -> FoldLoop:
    unit = Unit(policy, orders_sets=True)
    table, keys, values, journal, key, item = (unit.temp() for _ in range(6))
    value = Value(s.load(item), shape)
    copy = _copier(fold)
    body = _fold_one(unit, fold, table, s.load(key), value, copy, journal)
    pairs = s.call(unit.bind(zip), s.load(keys), s.load(values))
    loop = ast.For(targets(key, item), pairs, body, [])
    return FoldLoop(unit.define([table, keys, values, journal], [loop]), copy is not None)


def _copier(fold: Fold) -> Copy | None:
    """What makes a first value the fold's own, if the fold changes its accumulator in place."""
    if changes_argument(fold.add):
        return copies.deep_copy
    grows = fold.shape.type in (None, list, set, dict) and grows_accumulator(fold.add)
    return copies.shallow_copy if grows else None


def _fold_one(
    unit: Unit, fold: Fold, table: str, key: ast.expr, value: Value, copy: Copy | None, journal: str
) -> Statements:
    """The end of a loop's body, which folds `value` into its key's accumulator."""
    acc, missing = unit.temp(), unit.bind(object())

    def store(result: ast.expr) -> ast.stmt:
        return ast.Assign([ast.Subscript(s.load(table), key, s.STORE)], result)

    first: Statements = []
    if fold.zero:
        fresh = narrow.copier(fold.zero[0])
        first.append(s.assign(acc, s.call(unit.bind(fresh)) if fresh else unit.bind(fold.zero[0])))
    else:
        start = unit.inline(fold.create, [value], first) if fold.create else value
        first.append(store(s.call(unit.bind(copy), start.expr) if copy else start.expr))
        first.append(ast.Continue())
    body: Statements = [
        s.assign(acc, s.method(s.load(table), "get", key, missing)),
        ast.If(s.compare(s.load(acc), "is", missing), first, []),
    ]
    result = unit.inline(
        fold.add,
        [Value(s.load(acc), fold.shape), value],
        body,
        journal=s.load(journal) if copy else None,
    )
    return [*body, store(result.expr)]


def targets(*names: str) -> ast.expr:
    return ast.Tuple([*map(s.store, names)], s.STORE)
