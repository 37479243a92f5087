"""Runs what has no kernel as ordinary compiled and metered code, once for each distinct input.

Shipped code is pure, so equal arguments give equal results.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, MappingView, Sequence
from itertools import chain, compress, repeat, starmap
from math import ceil, log
from operator import is_not
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from exprser import library
from exprser import tree as t
from exprser.budget import is_limited
from exprser.budget.weight import glance, measure, weigh
from exprser.compile import compile_function
from exprser.errors import LimitError
from exprser.policy import Policy
from exprser.values.records import field_values

from ...columns import Column, Constant, Mask, Scalars, either, from_python, merge, narrow
from ...columns.arrays import ARROW_TYPES, BOOL, as_mask, positions
from ...columns.arrays import repeat as filled
from ...columns.model import gather
from .budget import MAX_BATCH_WORDS, WORD, TooCostly, reserve
from .values import are_hashable, distinct, holds_nan

_RAISED: Any = object()
_CHUNK = 256
"""How many results are made between checks of their size."""
_MAX_OVERRUNS = 4
"""How many calls may use up their budget before the batch is given up."""
_MODEST_BUDGET = {"max_steps": 200_000, "max_output_bytes": 1 << 20, "input_multiple": 64}
_MAX_REMEMBERED_WORDS = 1 << 19


class Interpreter:
    """What the fallbacks of one function share."""

    def __init__(self, policy: Policy, operations: int) -> None:
        self._policy, self._operations = policy, operations
        self.calls = 0

    def compile(self, function: t.Function, trips: int) -> Callable[..., Any]:
        """With so small a share of the budget that all of a record's fallbacks stay within it."""
        policy, shares = self._policy, self._shares(trips)
        if not is_limited(policy):
            # Columns also compute values that no record needs, so none may take long.
            return compile_function(function, policy.replace(**_MODEST_BUDGET), orders_sets=True)
        limited = policy.replace(
            max_steps=max(policy.max_steps // shares, 1),
            max_output_bytes=max(policy.max_output_bytes // shares, 1),
            input_multiple=0,
        )
        return compile_function(function, limited, orders_sets=True)

    def constant(self, function: t.Function) -> Any:
        """What a function of no arguments gives; None if it fails or its parts can change."""
        try:
            value = self.compile(function, 1)()
            hash(tuple(value.values() if isinstance(value, dict) else value))
        except Exception:
            return None
        return None if isinstance(value, Iterator) else value

    def too_heavy(self, column: Column, trips: int) -> bool:
        """Whether a loop may not read some value on every trip. `size` cannot see into objects."""
        if trips == 1 or not is_limited(self._policy):
            return False
        if isinstance(column, Constant) or column.cls in ARROW_TYPES:
            return False
        most = self._policy.max_steps // self._shares(trips)
        return any(not glance(value, most) and weigh(value) > most for value in column.to_python())

    def _shares(self, trips: int) -> int:
        return 4 * self._operations * trips


class Fallback:
    """With `declines`, every row is left to the row loop.

    That is for a function that depends on which of a record's parts are one object, since columns
    do not keep that.
    """

    def __init__(self, function: t.Function, interpreter: Interpreter, declines: bool) -> None:
        self._function, self._interpreter, self._declines = function, interpreter, declines
        self._compiled: dict[int, Callable[..., Any]] = {}
        self._may_give_iterators = any(map(makes_iterator, t.all_nodes(function)))
        self._shares_results = True
        self._remembered: dict[Any, Any] = {}
        self._remembered_for: tuple[Any, ...] = ()
        self._remembered_words = 0.0

    def __call__(self, args: Sequence[Column], length: int, trips: int) -> tuple[Column, Mask]:
        """The result for each row, and the rows that raised."""
        if self._declines:
            return Constant(None, length), filled(True, length)
        trips = 8 ** ceil(log(trips, 8))  # Few different budgets, and so few compilations.
        if trips not in self._compiled:
            self._compiled[trips] = self._interpreter.compile(self._function, trips)
        if any(self._interpreter.too_heavy(arg, trips) for arg in args):
            raise TooCostly
        constant = all(isinstance(arg, Constant) for arg in args)
        groups = (filled(0, length), filled(0, 1)) if constant else distinct(args)
        outcome = self._once_each(args, *groups, trips) if groups and self._shares_results else None
        column, raised = outcome or _column(self._run(_rows(args, length), trips)[0], 0)
        return column, either(raised, *map(holds_nan, args))

    def _once_each(
        self, args: Sequence[Column], codes: Any, examples: Any, trips: int
    ) -> tuple[Column, Mask] | None:
        """None if the results can be changed, so that records must not share them."""
        results = self._recall([arg.take(examples) for arg in args], len(examples), trips)
        immutable = are_hashable(results)
        if immutable and len(results) == 1 and results[0] is not _RAISED:
            return Constant(results[0], len(codes)), None
        column, raised = _column(results, 0 if immutable or len(results) == len(codes) else 8)
        if not immutable and len(results) < len(codes):
            column, opaque = narrow(column)
            if opaque is not None:
                self._shares_results = False
                return None
        return gather(column, codes), None if raised is None else as_mask(raised.take(codes))

    def _recall(self, args: Sequence[Column], length: int, trips: int) -> list[Any]:
        """As `_run`, but a text or integer that an earlier batch had is not computed again."""
        rows = _rows(args, length)
        varying = [at for at, arg in enumerate(args) if not isinstance(arg, Constant)]
        key = args[varying[0]] if len(varying) == 1 else None
        if not isinstance(key, Scalars) or key.cls not in (str, int):
            return self._run(rows, trips)[0]
        context = self._compiled[trips], *[getattr(arg, "value", _RAISED) for arg in args]
        changed = not self._remembered_for or any(map(is_not, context, self._remembered_for))
        if changed or self._remembered_words > _MAX_REMEMBERED_WORDS:
            self._remembered, self._remembered_for, self._remembered_words = {}, context, 0
        known, keys = self._remembered, [row[varying[0]] for row in rows]
        new = [value not in known for value in keys]
        results, words = self._run(list(compress(rows, new)), trips)
        known.update(zip(compress(keys, new), results, strict=True))
        self._remembered_words += words + (key.array.nbytes / WORD / length + 8) * len(results)
        if not are_hashable(results):
            self._remembered_for = ()
        return list(map(known.__getitem__, keys))

    def _run(self, rows: list[tuple[Any, ...]], trips: int) -> tuple[list[Any], float]:
        """The result for each row of arguments, and the words that the results take."""
        function, words, overruns = self._compiled[trips], 0.0, 0
        results: list[Any] = []
        self._interpreter.calls += len(rows)
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            calls = starmap(function, chunk)
            while len(results) < start + len(chunk):
                try:
                    results += calls
                except Exception as error:
                    overruns += isinstance(error, LimitError)
                if overruns > _MAX_OVERRUNS:
                    raise TooCostly
                if len(results) < start + len(chunk):
                    results.append(_RAISED)
            slots, characters = measure(results[start:], MAX_BATCH_WORDS)
            words += slots + characters / WORD
            reserve(words)
        if self._may_give_iterators and _holds_iterator(results):
            results = [_RAISED if _holds_iterator([value]) else value for value in results]
        return results, words


def makes_iterator(node: t.Node) -> bool:
    if type(node) is t.Call:
        return bool((entry := library.entry(node.name)) and entry.lazy)
    if type(node) is t.Method:
        return any(entry.lazy for entry in library.methods(node.name))
    return type(node) is t.Yield or (type(node) is t.Comprehension and node.kind == "generator")


def _holds_iterator(values: list[Any]) -> bool:
    """An iterator can be used only once, and runs code when it is, so no column holds one."""
    while values:
        classes = set(map(type, values))
        if any(issubclass(cls, Iterator) for cls in classes):
            return True
        if classes <= {str, int, float, bool, type(None)}:
            return False
        parts = values if classes <= {list, tuple} else map(_parts, values)
        values = list(chain.from_iterable(parts))
    return False


def _parts(value: Any) -> Any:
    if isinstance(value, dict):
        return *value, *value.values()
    if isinstance(value, (list, tuple, set, frozenset, MappingView)):
        return value
    return () if isinstance(value, (str, int, float)) else field_values(value)


def _rows(args: Sequence[Column], length: int) -> list[tuple[Any, ...]]:
    return list(zip(*[arg.to_python() for arg in args], strict=True)) if args else [()] * length


def _column(results: list[Any], depth: int) -> tuple[Column, Mask]:
    fine = list(map(is_not, results, repeat(_RAISED)))
    if all(fine):
        return from_python(results, depth), None
    flags = pa.array(fine, BOOL)
    column = from_python(list(compress(results, fine)), depth)
    return merge([(positions(flags), column)], len(results)), pc.invert(flags)
