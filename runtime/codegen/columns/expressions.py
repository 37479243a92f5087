"""Turns expressions into Python closures that evaluate them on a frame's columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import starmap
from typing import Any, NamedTuple, TypeAlias

import pyarrow.compute as pc

from exprser import tree as t
from exprser.analysis.flow import follow
from exprser.policy import Policy
from exprser.values.records import record_class

from ...columns import Array, Column, Constant, Lists, Scalars, Struct, merge
from ...columns.arrays import flags_at, positions
from ...plan.rewrites import changes_nested
from . import loops, statements
from .budget import WORD, constant_size
from .dispatch import choose, entries_of, fused
from .fallback import Fallback, Interpreter, makes_iterator
from .fragments import Fragment, assigned, cut
from .frames import Frame
from .kernels.patterns import obstacle
from .notes import NO_KERNEL, Note, Unsupported
from .operation import Operation, mend
from .values import as_lists, is_singleton, retyped, truth

Evaluator: TypeAlias = Callable[[Frame], Column]
Test: TypeAlias = Callable[[Frame], Array]
Lower: TypeAlias = Callable[[t.Expr], Evaluator]

_MAX_NODES = 2000
"""With helpers inlined. A larger function runs in Python as a whole."""

_OPERATIONS = (
    *(t.Unary, t.Binary, t.Index, t.Slice, t.Field, t.Display, t.Dict, t.Format),
    *(t.Call, t.Method, t.Build, t.IsInstance, t.IsType, t.Pseudonym),
)


class _Helper(NamedTuple):
    body: Evaluator
    reruns: bool
    """Python runs it again on the rows that fail: it may handle the error, or loop on longer."""


class Lowering:
    def __init__(self, function: t.Function, policy: Policy) -> None:
        self._policy = policy
        self._root: t.Apply | None = None
        self._sizes: dict[int, int] = {}
        for reached in t.functions(function):
            self._sizes[id(reached)] = self.nodes(reached.body)
        operations = self._sizes[id(function)]
        self.interpreter = Interpreter(policy, 1 if operations > _MAX_NODES else operations)
        self.notes: dict[Note, None] = {}
        self._helpers: dict[tuple[int, bool], tuple[t.Function, _Helper | None]] = {}

    def call(self, function: t.Function, iterated: bool) -> Evaluator:
        """Evaluates the outermost function, on a frame that has its arguments."""
        self._root = t.Apply(function, tuple(map(t.Var, range(function.arity))))
        return self._apply(self._root, iterated)

    def nodes(self, root: t.Node) -> int:
        """How many nodes `root` has, with helpers inlined."""
        return sum(self._sizes[id(n.function)] if type(n) is t.Apply else 1 for n in t.walk(root))

    def value(self, node: Any) -> Evaluator:
        if _is_iterator(node):
            raise Unsupported("keeps an iterator", "make a list of it, or loop over it at once")
        match node:
            case t.Const(value) | t.Captured(_, value):
                return lambda frame: Constant(value, frame.length)
            case t.Var(slot):
                return lambda frame: frame.get(slot)
            case t.Param():  # Only `explain` sees one; a run has bound it to a constant.
                return lambda frame: frame.get(-1)
            case t.Compare() | t.Unary("not"):
                test = self.test(node)
                return lambda frame: Scalars(test(frame))
            case t.Logic(op, operands):
                return partial(_logic, op == "and", [*map(self.value, operands)])
            case t.If(condition, then, otherwise):
                return partial(_if, self.test(condition), self.value(then), self.value(otherwise))
            case t.Let(value, (t.Unpack() as target,)) if _is_iterator(value):
                return partial(_let, self.items(value), [loops.binder(self, target)])
            case t.Let(value, targets):
                binders = [loops.binder(self, target) for target in targets]
                return partial(_let, self.value(value), binders)
            case t.Display("set", items) if t.Star not in map(type, items) and t.Var in map(
                type, t.walk(node)
            ):
                return self.value(t.Call("set", (t.Display("tuple", items),)))
            case t.Comprehension():
                return loops.comprehension(self, node)
            case t.Apply():
                return self._apply(node, iterated=False)
            case t.Attempt():
                return self._attempt(node)
        if type(node) not in _OPERATIONS:
            raise Unsupported(f"uses {type(node).__name__.lower()}", "")
        return self._struct(node) or self._applied(node)

    def test(self, node: Any) -> Test:
        """The truth of `node`, which for `and` and `or` is less work than its value."""
        match node:
            case t.Unary("not", operand):
                test = self.test(operand)
                return lambda frame: pc.invert(test(frame))
            case t.Logic(op, operands):
                return partial(_tests, op == "and", [*map(self.test, operands)])
            case t.Compare(ops, operands):
                comparisons = [*map(self._comparison, ops, operands, operands[1:])]
                first, *others = map(self.value, operands[:-1])
                others.append((self._table if ops[-1].endswith("in") else self.value)(operands[-1]))
                return lambda frame: _chain(comparisons, others, first(frame), frame)
        value = self.value(node)
        return lambda frame: truth(value(frame))

    def items(self, node: t.Expr) -> Callable[[Frame], Lists]:
        """All that iterating over `node` gives. The meter stops an iterator that has no end."""
        if type(node) is t.Comprehension and node.kind in ("list", "generator"):
            return loops.comprehension(self, node)
        if type(node) is t.Call and (rewritten := loops.as_comprehension(node)):
            return self.items(rewritten)
        if type(node) is t.Apply:
            value = self._apply(node, iterated=True)
        elif _is_iterator(node):
            value = self._applied(node, listed=True)
        else:
            value = self._applied(t.Call("list", (node,)))
        return lambda frame: as_lists(value(frame))

    def operation(self, node: t.Expr, listed: bool = False) -> Operation:
        """`node` as an operation on the columns of its operands. `listed` runs an iterator out."""
        name, kernel, looks_up = choose(node, self._policy)
        function = cut(node).function
        if node is not self._root and follow(function).mutates:
            raise Unsupported("changes a container", "build it with a display or a comprehension")
        if listed:
            function = function._replace(body=t.Call("list", (function.body,)))  # type: ignore[arg-type]
        words = 1.0
        if kernel is None:
            inside = t.all_nodes(function)
            words = sum(constant_size(n.value) if type(n) is t.Captured else 1 for n in inside)
        declines = node is self._root and changes_nested(function)
        fallback = Fallback(function, self.interpreter, declines)
        return Operation(name, kernel, fallback, looks_up, words)

    def _applied(self, node: t.Expr, listed: bool = False) -> Evaluator:
        operation = self.operation(node, listed)
        cause = (fused(node) or [node])[-1]
        operands = self._operands(cause, cut(node))
        keyed = loops.by_key(self, node, operation)
        if not keyed and isinstance(cause, (t.Call, t.Method)):
            if operation.kernel is None:
                self.notes[_no_kernel(cause)] = None
            elif note := obstacle(t.children(node)):
                self.notes[note] = None
        apply = keyed or operation
        return lambda frame: apply(frame, *[operand(frame) for operand in operands])

    def _operands(self, node: t.Node, fragment: Fragment) -> list[Evaluator]:
        """A library call may be given an iterator, which is run out first."""
        operands = fragment.operands
        if type(node) is t.Build and [*map(type, node.args)] == [t.Star] and not node.keywords:
            return [*map(self.items, operands)]
        if not isinstance(node, (t.Call, t.Method)):
            first = self._table if type(node) is t.Index else self.value
            return [*map(first, operands[:1]), *map(self.value, operands[1:])]
        entries = entries_of(node)
        gives_text = all(entry.returns(()).type in (str, bytes) for entry in entries)
        if len(operands) > 1 and any(map(_is_iterator, operands)) and assigned(operands):
            raise Unsupported("assigns with := beside an iterator", "assign it beforehand")

        def lowered(at: int, operand: t.Expr) -> Evaluator:
            if _is_iterator(operand):
                items = self.items(operand)
                return lambda frame: retyped(items(frame), iter)
            searched = gives_text or (not at and type(node) is t.Method and type(operand) is t.Dict)
            return self._table(operand) if searched else self.value(operand)

        return [*starmap(lowered, enumerate(operands))]

    def _table(self, node: t.Expr) -> Evaluator:
        """An operand that no result will hold. If it depends on no variable, it is made once."""
        varies = any(type(part) in (t.Var, t.Param) for part in t.walk(node))
        if varies or type(node) in (t.Const, t.Captured) or _is_iterator(node):
            return self.value(node)
        make = cache(partial(self.interpreter.constant, t.Function("", 0, (), node)))
        notes, otherwise = self.notes.copy(), self.value(node)
        self.notes = notes

        def evaluate(frame: Frame) -> Column:
            if (table := make()) is None:
                return otherwise(frame)
            frame.budget.spend(WORD * constant_size(table) * frame.trips)
            return Constant(table, frame.length)

        return evaluate

    def _struct(self, node: t.Expr) -> Evaluator | None:
        """A tuple, list, dict or record whose parts are all written out."""
        parts: Sequence[Any]
        names: Sequence[Any] = ()
        match node:
            case t.Display("tuple" | "list" as kind, parts):
                cls: type = tuple if kind == "tuple" else list
            case t.Dict(pairs) if all(type(pair.key) is t.Const for pair in pairs):
                cls, parts = dict, [pair.value for pair in pairs]
                names = [*dict.fromkeys(pair.key.value for pair in pairs)]  # type: ignore[union-attr]
                if len(names) < len(pairs):
                    return None
            case t.Build(record, args, keywords):
                cls, names = record_class(record), record.fields
                parts = [*args, *[keyword.value for keyword in keywords]]
                given = [*names[: len(args)], *[keyword.name for keyword in keywords]]
                if len(parts) != len(names) or sorted(given) != sorted(set(names)):
                    return None
            case _:
                return None
        if any(type(part) is t.Star for part in parts):
            return None
        values = [*map(self.value, parts)]
        order = [*map(given.index, names)] if type(node) is t.Build else range(len(values))

        def evaluate(frame: Frame) -> Column:
            columns = [value(frame) for value in values]
            if cls is tuple and all(isinstance(column, Constant) for column in columns):
                return Constant(tuple(column.value for column in columns), frame.length)  # type: ignore[attr-defined]
            return Struct(cls, [columns[at] for at in order], frame.length, names)

        return evaluate

    def _comparison(self, op: str, left: t.Expr, right: t.Expr) -> Callable[..., Array]:
        if op in ("is not", "not in"):
            positive = self._comparison("is" if op == "is not" else "in", left, right)
            return lambda *args: pc.invert(positive(*args))
        if op == "is":
            at = int(type(right) is t.Const and type(right.value) in (bool, type(None)))
            return lambda _, *args: is_singleton(args[1 - at], args[at].value)
        operation = self.operation(t.Compare((op,), (left, right)))
        return lambda *args: truth(operation(*args))

    def _apply(self, node: t.Apply, iterated: bool) -> Evaluator:
        """A call of a helper. With `iterated`, its result as a list."""
        function, args = node.function, node.args
        simple = not node.keywords and not any(type(arg) is t.Star for arg in args)
        helper = (
            self._helper(function, iterated) if simple and len(args) == function.arity else None
        )
        if helper is None:
            return self._applied(node, listed=iterated)
        values = self._operands(node, cut(node))
        again = self.operation(node, iterated).fallback if helper.reruns else None

        def evaluate(frame: Frame) -> Column:
            columns = [value(frame) for value in values]
            inner = frame.call(columns)
            result, failed = helper.body(inner), inner.failed()
            if again:
                result, failed = mend((result, failed), again, columns, frame.trips)
            frame.fail(failed)
            return result

        return evaluate

    def _helper(self, function: t.Function, iterated: bool) -> _Helper | None:
        key = id(function), iterated
        outermost = self._root is not None and function is self._root.function
        if key not in self._helpers:
            notes = self.notes.copy()
            try:
                if self.nodes(function.body) > _MAX_NODES:
                    raise Unsupported("is very large", "split it into several steps")
                body = statements.body(self, function, iterated, outermost)
                reruns = any(type(node) in (t.Try, t.Fold) for node in t.walk(function.body))
                self._helpers[key] = function, _Helper(body, reruns)
            except Unsupported as error:
                what, hint = error.args
                reason = f"{function.name or 'the lambda'} {what}, so all of it runs in Python"
                self.notes = notes | {Note(reason, hint or NO_KERNEL): None}
                self._helpers[key] = function, None
        return self._helpers[key][1]

    def _attempt(self, node: t.Attempt) -> Evaluator:
        """Only Python can tell an error from a row that a kernel is unsure of."""
        default, action = self.value(node.default), self.value(node.action.body)
        fallback = self.operation(node).fallback
        variables = [*map(self.value, cut(node).operands[1:])]

        def evaluate(frame: Frame) -> Column:
            otherwise, inner = default(frame), frame.guarded()
            result, failed = action(inner), inner.failed()
            if failed is not None:
                args = [otherwise, *[variable(frame) for variable in variables]]
                result, failed = mend((result, failed), fallback, args, frame.trips)
                frame.fail(failed)
            return result

        return evaluate


def _is_iterator(node: t.Node) -> bool:
    if type(node) is t.Apply:
        return statements.is_generator(node.function)
    return makes_iterator(node)


def _no_kernel(call: t.Call | t.Method) -> Note:
    if any(entry.kernel for entry in entries_of(call)):
        reason = f"{call.name}() has no kernel when it is given a function or *"
        return Note(reason, "write the arguments out, and apply the function in a comprehension")
    return Note(f"{call.name}() has no kernel", NO_KERNEL)


def _let(value: Evaluator, binders: Sequence[loops.Binder], frame: Frame) -> Column:
    column = value(frame)
    for bind in binders:
        bind(frame, column)
    return column


def _if(test: Test, then: Evaluator, otherwise: Evaluator, frame: Frame) -> Column:
    flags = test(frame)
    pieces = [frame.branch(flags, then), frame.branch(pc.invert(flags), otherwise)]
    return merge([*filter(None, pieces)], frame.length)


def _logic(is_and: bool, operands: Sequence[Evaluator], frame: Frame) -> Column:
    first = operands[0](frame)
    if len(operands) == 1:
        return first
    going_on = truth(first) if is_and else pc.invert(truth(first))
    rest = frame.branch(going_on, partial(_logic, is_and, operands[1:]))
    if rest is None:
        return first
    decided = positions(pc.invert(going_on))
    return merge([(decided, first.take(decided)), rest], frame.length)


def _tests(is_and: bool, tests: Sequence[Test], frame: Frame) -> Array:
    flags = tests[0](frame)
    for test in tests[1:]:
        undecided = flags if is_and else pc.invert(flags)
        if rest := frame.branch(undecided, test):
            passed = _spread(*rest, frame)
            flags = passed if is_and else pc.or_(flags, passed)
    return flags


def _spread(rows: Array, flags: Array, frame: Frame) -> Array:
    """Flags for some of a frame's rows, as flags for all of them."""
    return flags if len(rows) == frame.length else flags_at(rows.filter(flags), frame.length)


def _chain(
    comparisons: Sequence[Callable[..., Array]],
    operands: Sequence[Evaluator],
    left: Column,
    frame: Frame,
) -> Array:
    right = operands[0](frame)
    flags = comparisons[0](frame, left, right)
    if len(operands) > 1:
        rest = partial(_chain, comparisons[1:], operands[1:], right.filter(flags))
        if found := frame.branch(flags, rest):
            return _spread(*found, frame)
    return flags
