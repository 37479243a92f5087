"""Generates the row loop: one Python function that runs a stage's steps over its records.

Every step is inlined, and the loop's only effect is to append to two lists for each lane. A lane
that ends in a shuffle has keys and values; one that ends in an output has records in the first
list. So the effect of a record that fails is undone by cutting the lists back.

The loop has no exception handlers. A local variable says which step is running, and
`StageLoop.blame` reads that variable from the traceback.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from exprser import tree
from exprser.analysis import result_shape
from exprser.compile import Unit, Value
from exprser.compile import syntax as s
from exprser.library.copies import deep_copy
from exprser.library.shapes import ANY, BOOL, INT, Shape, tuple_of
from exprser.policy import Policy
from exprser.tree import Function

from ...failures import Failure
from ...plan.shapes import gives_many, halves
from ...plan.stages import Lane, Node, Plan, Stage
from ...plan.windows import microseconds
from . import narrow
from .clock import Clock
from .folds import Statements, reduction, targets


class StageLoop(NamedTuple):
    run: Callable[..., None]
    """Takes an iterator of records, a cap, the lanes' lists, their marks if any, and the states.

    The loop returns early once the lists of keys hold `cap` items in all.
    """
    counting: tuple[bool, ...]
    """For each lane: whether its values are all 1 and are to be summed, and so are left out."""
    has_values: tuple[bool, ...]
    """For each lane: whether the loop appends to its second list."""
    states: tuple[Callable[[int, int], Any], ...]
    """Each makes, from a stage's position and a task's, a callable that lasts for that task."""
    marks: bool
    """Before each record, the loop appends each lane's length to that lane's list of marks."""
    sites: tuple[tuple[int, ast.expr], ...]
    """For each place where the loop can fail: the step, and the variables that hold its input."""
    site: str
    """The local variable that holds the current position in `sites`."""

    def blame(self, error: Exception) -> Failure:
        """The step that raised `error`, and the value that the step was given."""
        traceback = error.__traceback__
        while traceback and traceback.tb_frame.f_code is not self.run.__code__:
            traceback = traceback.tb_next
        variables = traceback.tb_frame.f_locals if traceback else {}
        step, given = self.sites[variables.get(self.site, 0)]
        return Failure(step, _value_of(given, variables), error)


def stage_loop(plan: Plan, stage: Stage, policy: Policy, marks: bool) -> StageLoop:
    """A loop that cannot safely be run twice on a record keeps marks even if not asked to."""
    return _StageWriter(plan, stage, policy).loop(marks)


class _StageWriter:
    def __init__(self, plan: Plan, stage: Stage, policy: Policy) -> None:
        self._plan, self._stage, self._policy = plan, stage, policy
        self._unit = unit = Unit(policy, orders_sets=True)
        self._lists = {lane.number: (unit.temp(), unit.temp()) for lane in stage.lanes}
        self._counting: dict[int, bool] = {}
        self._with_values: set[int] = set()
        self._states: dict[str, Callable[[int, int], Any]] = {}
        self._site = unit.temp()
        self._sites: list[tuple[int, ast.expr]] = []
        self._fans_out = len(stage.lanes) > 1
        self._repeatable = True

    def loop(self, marks: bool) -> StageLoop:
        unit, lists = self._unit, list(self._lists.values())
        records, cap, record = unit.temp(), unit.temp(), unit.temp()
        self._sites.append((self._stage.lanes[0].step, s.load(record)))
        body: Statements = []
        self._flow(self._stage.flow, Value(s.load(record), self._stage.shape), body)
        lengths = [self._call(len, s.load(keys)) for keys, _ in lists]
        marks = marks or not self._repeatable
        marked = [unit.temp() for _ in lists if marks]
        body[:0] = map(_append, marked, lengths)
        if self._fans_out or self._plan.quota(self._stage) is not None:
            total = self._call(sum, ast.Tuple(lengths, s.LOAD)) if lengths[1:] else lengths[0]
            body.append(ast.If(s.compare(total, ">=", s.load(cap)), [ast.Break()], []))
        params = [records, cap, *(name for pair in lists for name in pair), *marked, *self._states]
        run = unit.define(params, [ast.For(s.store(record), s.load(records), body, [])])
        counting = tuple(self._counting[number] for number in self._lists)
        states, sites = tuple(self._states.values()), tuple(self._sites)
        values = tuple(number in self._with_values for number in self._lists)
        return StageLoop(run, counting, values, states, marks, sites, self._site)

    def _flow(self, flow: Sequence[Node | Lane], record: Value, block: Statements) -> None:
        for item in flow:
            note = self._note(item.step, record)
            start = len(block)
            if isinstance(item, Lane):
                self._lane(item, record, block, note)
                continue
            block.append(note)
            self._repeatable &= not tree.calls_hosts(item.function)
            self._node(item, record, block, note)
            if len(block) > start + 1 and self._is_quiet(block[start + 1]):
                del block[start]

    def _node(self, node: Node, record: Value, block: Statements, note: ast.stmt) -> None:
        function: Any = node.function

        def then(result: Value, block: Statements = block) -> None:
            self._flow(node.then, result, block)

        def call(*given: Value) -> Value:
            return self._unit.inline(function, self._arguments(function, given, block), block)

        def each(given: Value, body: Callable[[Value, Statements], None]) -> None:
            self._each(function, self._arguments(function, [given], block), block, note, body)

        match node.op:
            case "map":
                then(call(record))
            case "filter":
                kept: Statements = []
                block.append(ast.If(call(record).expr, kept, []))
                then(record, kept)
            case "flat_map":
                each(record, then)
            case "key_by":
                then(_pair(call(record), record))
            case "mapper":
                self._mapper(node, self._arguments(function, [record], block), block, note)
            case "share":
                grows = self._kept(self._call(narrow.needs_copies, record.expr), BOOL, block)
                for reader in node.then:
                    own = ast.IfExp(grows.expr, self._call(deep_copy, record.expr), record.expr)
                    self._flow([reader], self._kept(own, record.shape, block), block)
            case "zip_with_index":
                then(_pair(record, self._kept(s.call(self._state(narrow.indexer)), INT, block)))
            case "sample":
                drawn: Statements = []
                draw = s.call(self._state(partial(narrow.sampler, node.option, len(self._states))))
                copies = ast.For(s.store(self._unit.temp()), draw, drawn, [])
                block.append(copies if node.option[0] else ast.If(draw, drawn, []))
                self._fans_out |= node.option[0]
                then(record, drawn)
            case _:
                key, value = self._split(record, block)
                match node.op:
                    case "keys" | "values":
                        then(key if node.op == "keys" else value)
                    case "map_keys":
                        then(_pair(call(key), value))
                    case "map_values":
                        then(_pair(key, call(value)))
                    case "flat_map_values":
                        each(value, lambda item, inner: then(_pair(key, item), inner))
                    case "window" | "stamp":
                        self._timed(node, key, value, call(value), block)
                    case "sessions":
                        split = partial(node.option[0].in_sessions, node.option[1])
                        pair, inner = self._unit.temp(), list[ast.stmt]()
                        then(Value(s.load(pair), tuple_of(tuple_of(ANY, ANY, ANY), ANY)), inner)
                        pairs = self._call(split, key.expr, value.expr)
                        block.append(ast.For(s.store(pair), pairs, [*inner, note], []))
                        self._fans_out = True
                    case "name":
                        named = s.call(self._state(narrow.namer), key.expr, value.expr)
                        then(self._kept(named, tuple_of(ANY, ANY), block))
                    case _:
                        merge = function and reduction(function, self._policy)
                        settled = self._call(partial(narrow.settle, merge), key.expr, value.expr)
                        then(self._kept(settled, tuple_of(INT, ANY), block))

    def _timed(self, node: Node, key: Value, value: Value, time: Value, block: Statements) -> None:
        """Keys a pair by each of its fixed windows or, for sessions, puts its time in its value."""
        unit, windows, time = self._unit, node.option, self._kept(time.expr, ANY, block)
        if self._plan.live:
            find = self._state(partial(Clock, node))
        else:
            find = unit.bind(windows.finder() if windows.slide else microseconds)
        if node.op == "stamp":
            block.append(ast.Expr(s.call(find, time.expr)))
            self._flow(node.then, _pair(key, _pair(time, value)), block)
            return
        start, end, body = unit.temp(), unit.temp(), list[ast.stmt]()
        parts = ast.Tuple([s.load(start), s.load(end), key.expr], s.LOAD)
        keyed = self._kept(parts, tuple_of(ANY, ANY, key.shape), body)
        self._flow(node.then, _pair(keyed, value), body)
        block.append(ast.For(targets(start, end), s.call(find, time.expr), body, []))
        self._fans_out |= windows.slide < windows.size

    def _mapper(
        self, node: Node, arguments: list[Value], block: Statements, note: ast.stmt
    ) -> None:
        """Applies the rule that a result is nothing, a pair, or a list or generator of pairs."""
        function: Any = node.function

        def emit(item: Value, block: Statements) -> None:
            key, value = self._split(item, block, narrow.given_pair)
            self._flow(node.then, _pair(key, value), block)

        shape = result_shape(function, [argument.shape for argument in arguments])
        if gives_many(function, shape):
            self._each(function, arguments, block, note, emit)
            return
        result = self._unit.inline(function, arguments, block)
        if shape.type is tuple:
            emit(result, block)
            return
        items = self._kept(result.expr, ANY, block).expr
        name, item = _name_of(items), self._unit.temp()
        other = s.assign(name, self._call(narrow.given_pairs, items))
        several = ast.If(self._type_is_not(items, list), [other], [])
        one = s.assign(name, ast.Tuple([items], s.LOAD))
        block.append(ast.If(self._type_is_not(items, tuple), [several], [one]))
        self._fans_out = True
        body: Statements = []
        emit(Value(s.load(item), ANY), body)
        block.append(ast.For(s.store(item), items, [*body, note], []))

    def _each(
        self,
        function: Function,
        arguments: list[Value],
        block: Statements,
        note: ast.stmt,
        body: Callable[[Value, Statements], None],
    ) -> None:
        def noted(item: Value, inner: Statements) -> None:
            start = len(inner)
            body(item, inner)
            if not all(map(self._is_append, inner[start:])):
                inner.append(note)  # The next item comes from this step, not the later ones.

        self._fans_out = True
        self._unit.each(function, arguments, block, noted)

    def _lane(self, lane: Lane, record: Value, block: Statements, note: ast.stmt) -> None:
        keys, values = self._lists[lane.number]
        self._counting[lane.number] = False
        if lane.shuffle is None:
            # Branches of a union share one list, so that their order is that of the records.
            first = next(x for x in self._stage.lanes if (x.shuffle, x.side) == (None, lane.side))
            block.append(_append(self._lists[first.number][0], record.expr))
            return
        if not isinstance(record.expr, ast.Tuple) or len(record.expr.elts) != 2:
            block.append(note)
        key, value = self._split(record, block)
        shuffle = self._plan.shuffles[lane.shuffle]
        one = isinstance(value.expr, ast.Constant) and repr(value.expr.value) == "1"
        counting = bool(self._plan.combined and one and shuffle.counts)
        self._counting[lane.number] = counting
        block.append(_append(keys, key.expr))
        if not counting and not (self._plan.combined and shuffle.kind == "distinct"):
            block.append(_append(values, value.expr))
            self._with_values.add(lane.number)

    def _arguments(
        self, function: Function, given: Sequence[Value], block: Statements
    ) -> list[Value]:
        return list(self._split(given[0], block) if function.arity == 2 else given)

    def _split(
        self, record: Value, block: Statements, check: Callable[[Any], Any] = narrow.as_pair
    ) -> tuple[Value, Value]:
        """The halves of a record, which is checked to be a pair unless its shape proves it."""
        shapes = halves(record.shape)
        if isinstance(record.expr, ast.Tuple) and len(record.expr.elts) == 2:
            first, second = map(Value, record.expr.elts, shapes)
            return first, second
        pair = record.expr
        if record.shape.type is not tuple or len(record.shape.parts or ()) != 2:
            if not isinstance(pair, ast.Name):
                pair = self._kept(pair, ANY, block).expr
            length = s.compare(self._call(len, pair), "!=", ast.Constant(2))
            odd = s.any_of(self._type_is_not(pair, tuple), length)
            pair = ast.IfExp(odd, self._call(check, pair), pair)
        key, value = self._unit.temp(), self._unit.temp()
        block.append(ast.Assign([targets(key, value)], pair))
        return Value(s.load(key), shapes[0]), Value(s.load(value), shapes[1])

    def _kept(self, expr: ast.expr, shape: Shape, block: Statements) -> Value:
        name = self._unit.temp()
        block.append(s.assign(name, expr))
        return Value(s.load(name), shape)

    def _state(self, make: Callable[[int, int], Any]) -> ast.expr:
        name = self._unit.temp()
        self._states[name] = make
        self._repeatable = False
        return s.load(name)

    def _note(self, step: int, record: Value) -> ast.stmt:
        """A statement that notes, for `blame`, that `step` is now running on `record`."""
        self._sites.append((step, record.expr))
        return s.assign(self._site, ast.Constant(len(self._sites) - 1))

    def _is_quiet(self, statement: ast.stmt) -> bool:
        """Whether `statement`, the first after a step's note, already belongs to the next step."""
        match statement:
            case ast.Assign([ast.Name(name)]):
                return name == self._site
        return self._is_append(statement)

    def _is_append(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"))):
                return any(name in names for names in self._lists.values())
        return False

    def _call(self, function: Callable[..., Any], *arguments: ast.expr) -> ast.expr:
        return s.call(self._unit.bind(function), *arguments)

    def _type_is_not(self, value: ast.expr, kind: type) -> ast.expr:
        return s.compare(self._call(type, value), "is not", self._unit.bind(kind))


def _pair(key: Value, value: Value) -> Value:
    """A pair whose tuple is built only if a later step needs the tuple itself."""
    return Value(ast.Tuple([key.expr, value.expr], s.LOAD), tuple_of(key.shape, value.shape))


def _value_of(expr: ast.expr, variables: Any) -> Any:
    if isinstance(expr, ast.Tuple):
        return tuple(_value_of(part, variables) for part in expr.elts)
    return expr.value if isinstance(expr, ast.Constant) else variables.get(_name_of(expr))


def _name_of(expr: ast.AST) -> str:
    return expr.id if isinstance(expr, ast.Name) else ""


def _append(name: str, item: ast.expr) -> ast.stmt:
    return ast.Expr(s.method(s.load(name), "append", item))
