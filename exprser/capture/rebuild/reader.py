"""A proposal for what a code object was compiled from.

Its steps are run on a stack of syntax in place of values. Each operand of a branch, and each clause
of a comprehension, runs on a stack of its own. The reader checks little: what it gets wrong does
not compile to the same code, and is refused for that.
"""

from __future__ import annotations

import ast
from types import CodeType
from typing import TypeVar, cast

from ..confirm import signature
from . import logic, syntax
from .flow import Flows, FlowStep
from .instructions import DEFAULTS, KEYWORD_DEFAULTS, Unreadable
from .joins import find_join

_Node = TypeVar("_Node", bound=ast.AST)
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Clause = tuple[list[ast.expr], FlowStep]
"""The values that a part of a comprehension computes, and the step that uses them."""

_MOST_WORK = 2_000_000
"""Steps visited plus nodes made: a few seconds' work at most."""

_SAVED = ast.Constant(None)
"""An outer variable's value, set aside while an inlined comprehension uses its name."""
_ITERABLE = ".0"
"""The parameter of a comprehension that is a function of its own."""


class TooLarge(Unreadable):
    """Reading would take too long."""


class Reader:
    def __init__(self, flows: Flows) -> None:
        self._flows = flows
        self._work = 0

    def function(self, code: CodeType) -> ast.Lambda | ast.FunctionDef:
        """The lambda, or `def` that only returns, with every node on the first line of `code`."""
        node: ast.Lambda | ast.FunctionDef = self._lambda(code, 0, [])
        if code.co_name != "<lambda>":
            definition = ast.parse("def _(): pass").body[0]
            assert isinstance(definition, ast.FunctionDef) and isinstance(node, ast.Lambda)
            definition.name, definition.args = code.co_name, node.args
            definition.body = [ast.Return(node.body)]
            node = definition
        return self._placed(node, code.co_firstlineno)

    def _spend(self) -> None:
        self._work += 1
        if self._work > _MOST_WORK:
            raise TooLarge

    def _placed(self, node: _Node, line: int) -> _Node:
        """A copy in which no node stands twice, as an operand may in what was read."""
        self._spend()
        twin = type(node).__new__(type(node))
        for name, value in vars(node).items():
            if isinstance(value, ast.AST):
                value = self._placed(value, line)
            elif type(value) is list:
                value = [self._placed(v, line) if isinstance(v, ast.AST) else v for v in value]
            setattr(twin, name, value)
        if node._attributes:
            vars(twin).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
        return twin

    def _lambda(self, code: CodeType, flags: int, defaults: list[ast.expr]) -> ast.Lambda:
        names = signature(code)
        positional, by_name = [], {}
        if flags & DEFAULTS and isinstance(defaults[0], ast.Tuple):
            positional = defaults[0].elts
        if flags & KEYWORD_DEFAULTS and isinstance(defaults[-1], ast.Dict):
            pairs = zip(defaults[-1].keys, defaults[-1].values, strict=True)
            by_name = {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}
        arguments = ast.arguments(
            posonlyargs=[*map(ast.arg, names.positional_only)],
            args=[*map(ast.arg, names.positional)],
            vararg=ast.arg(names.rest) if names.rest else None,
            kwonlyargs=[*map(ast.arg, names.keyword_only)],
            kw_defaults=[*map(by_name.get, names.keyword_only)],
            kwarg=ast.arg(names.keywords) if names.keywords else None,
            defaults=positional,
        )
        return ast.Lambda(arguments, self._body(code))

    def _body(self, code: CodeType) -> ast.expr:
        stack: list[ast.expr] = []
        step = self._run(self._flows.start(code), stack, enclosed=False)
        if step.op == "FOR" and code.co_name == "<genexpr>":
            return self._comprehension(step, None, stack.pop())
        if step.op not in ("RETURN", "POP") or len(stack) != 1:
            raise Unreadable
        return stack[0]

    def _run(
        self,
        step: FlowStep,
        stack: list[ast.expr],
        end: FlowStep | None = None,
        *,
        enclosed: bool = True,
    ) -> FlowStep:
        """Runs as far as `end`, or to a step that is about more than what is on `stack`."""
        while not (end and step.key == end.key):
            self._spend()
            if step.op == "BRANCH":
                alone = len(stack) == 1
                join = find_join(step, alone and enclosed, end if alone else None, self._spend)
                if join is None or (alone and end and join.key == end.key):
                    break
                stack.append(self._choice(stack.pop(), step, join))
                step = join
            elif step.op == "COPY" and step.next.op == "STORE":
                stack.append(ast.NamedExpr(ast.Name(step.next.arg[1], ast.Store()), stack.pop()))
                step = step.next.next
            elif self._apply(step, stack):
                step = step.next
            else:
                break
        return step

    def _apply(self, step: FlowStep, stack: list[ast.expr]) -> bool:
        """Runs one step that does not branch, unless it ends the expression on `stack`."""
        match step.op:
            case "SAVE":
                stack.append(_SAVED)
            case "STORE" if stack and stack[-1] is _SAVED:
                stack.pop()
            case "SWAP":
                stack[-1], stack[-step.arg] = stack[-step.arg], stack[-1]
            case "FOR" if len(stack) > 1:
                source = stack.pop()
                stack.append(self._comprehension(step, stack.pop(), source))
            case "ADD" | "EXTEND" if len(stack) > step.takes:
                operands = _take(stack, step.takes)
                syntax.add(stack[-1], step.op, operands)
            case "FUNCTION":
                code, flags = step.arg
                stack.append(self._lambda(code, flags, _take(stack, step.takes)))
            case "CALL" if (inner := _comprehension_function(stack[-step.takes])) is not None:
                inner.generators[0].iter = stack.pop()
                stack[-1] = inner
            case "RETURN" | "AGAIN" | "FOR" | "POP" | "STORE" | "UNPACK" | "ADD" | "EXTEND":
                return False
            case _:
                stack.append(syntax.build(step.op, step.arg, _take(stack, step.takes)))
        return True

    def _choice(self, value: ast.expr, branch: FlowStep, join: FlowStep) -> ast.expr:
        """What `branch`, which tests `value`, and the branches after it give to `join`."""

        def operand(start: FlowStep) -> tuple[ast.expr, FlowStep | None]:
            stack: list[ast.expr] = []
            last = self._run(start, stack, join)
            return stack.pop(), last if last.op == "BRANCH" and last.key != join.key else None

        return logic.combine(value, branch, operand, self._spend)

    def _filter(self, value: ast.expr, branch: FlowStep) -> tuple[ast.expr, _Clause | None]:
        """A comprehension's `if`, and the clause after it unless no item gets there."""
        following = None

        def operand(start: FlowStep) -> tuple[ast.expr, FlowStep | None]:
            nonlocal following
            stack, last = clause = self._clause(start)
            if last.op == "BRANCH":
                return stack.pop(), last
            if last.op != "AGAIN":
                following = clause
            return ast.Constant(last.op != "AGAIN"), None

        test = logic.combine(value, branch, operand, self._spend)
        return logic.condition(test), following

    def _clause(self, start: FlowStep) -> _Clause:
        stack: list[ast.expr] = []
        return stack, self._run(start, stack)

    def _comprehension(
        self, loop: FlowStep, display: ast.expr | None, source: ast.expr
    ) -> ast.expr:
        """The comprehension that fills `display`, or else the generator, from its first loop."""
        loops: list[ast.comprehension] = []
        clause: _Clause | None = [source], loop
        while clause:
            stack, step = clause
            if step.op == "FOR" and step.other.op == "YIELD":
                return _collecting(display, "EXTEND", stack, loops)
            if step.op == "FOR":
                target, step = _target(step.other)
                loops.append(ast.comprehension(target, stack.pop(), [], 0))
                clause = self._clause(step)
            elif step.op in ("STORE", "UNPACK"):
                assignment, step = _assignment(step, stack)
                loops.append(assignment)
                clause = self._clause(step)
            elif step.op == "BRANCH":
                test, clause = self._filter(stack.pop(), step)
                loops[-1].ifs.append(test)
            elif step.op == "AGAIN":
                loops[-1].ifs.append(ast.Constant(False))
                clause = None
            else:
                return _collecting(display, step.op, stack, loops)
        return _collecting(display, "ADD", [ast.Constant(None)] * 2, loops)


def _target(step: FlowStep) -> tuple[ast.expr, FlowStep]:
    """What a loop assigns to, and the step after the assignment."""
    if step.op == "STORE":
        return ast.Name(step.arg[1], ast.Store()), step.next
    if step.op == "POP" and step.past_pops().op == "STORE":
        # In `for _, _, x in y` only the last store to `_` is kept.
        return _target(step.past_pops())[0], step.next
    if step.op != "UNPACK":
        raise Unreadable
    unpack, step, parts = step, step.next, []
    for position in range(unpack.gives):
        part, step = _target(step)
        parts.append(ast.Starred(part, ast.Store()) if position == unpack.arg else part)
    return ast.Tuple(parts, ast.Store()), step


def _assignment(step: FlowStep, stack: list[ast.expr]) -> tuple[ast.comprehension, FlowStep]:
    """`for y in [f(x)]` or `for y, z in [(f(x), g(x))]`, which compile to no loop."""
    targets: list[ast.expr] = []
    for value in reversed(stack):
        target, step = _target(step)
        if value is not _SAVED:
            targets.insert(0, target)
    values = [value for value in stack if value is not _SAVED]
    if len(values) > 1:
        targets, values = [ast.Tuple(targets, ast.Store())], [ast.Tuple(values, ast.Load())]
    return ast.comprehension(targets[0], ast.List(values, ast.Load()), [], 0), step


def _collecting(
    display: ast.expr | None, op: str, stack: list[ast.expr], loops: list[ast.comprehension]
) -> ast.expr:
    item = stack[-1]
    if isinstance(display, ast.Dict):
        # `{**a for a in b}` has a key and no value.
        return ast.DictComp(stack[0], cast(ast.expr, None if op == "EXTEND" else item), loops)
    if op == "EXTEND":
        item = ast.Starred(item, ast.Load())
    elif isinstance(item, ast.Yield) and item.value:
        item = item.value
    if display is None:
        return ast.GeneratorExp(item, loops)
    return (ast.SetComp if isinstance(display, ast.Set) else ast.ListComp)(item, loops)


def _take(stack: list[ast.expr], count: int) -> list[ast.expr]:
    return [stack.pop() for _ in range(count)][::-1]


def _comprehension_function(callee: ast.expr) -> _Comprehension | None:
    match callee:
        case ast.Lambda(ast.arguments(args=[ast.arg(name)]), body) if name == _ITERABLE:
            return body if isinstance(body, _Comprehension) else None
    return None
