"""The rule for each kind of node: where it may stand, and what its fields may hold.

Every child is reached through `_Checker.visit` with the kinds allowed in its place, so a kind
with no rule, or in the wrong place, is refused. Counting comes first: however a tree shares its
nodes, checking stops at the limits.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from re import Pattern
from typing import Any, NamedTuple, get_args

from .. import library, records
from .. import tree as t
from ..errors import ExprserError
from ..policy import Policy
from ..values import MAX_INT_BITS
from .calls import check_call, check_signature
from .invalid import Invalid, malformed
from .ownership import check_ownership

EXPANSION = 5
"""With helpers written out at every call, a function may have this many times `max_nodes`."""
JOB_EXPANSION = 10
"""The same for all the functions of a job together."""
MAX_LITERALS = 250_000
"""Items of all-constant displays, which `max_nodes` leaves out, with helpers written out."""
MAX_NESTING = 10
"""Loops and tries in one another. CPython compiles 20, and a fused stage adds its own."""
MAX_ARITY = 255
MAX_LABEL = 4096

Kinds = frozenset[type]
_EXPR: Kinds = frozenset(get_args(t.Expr))
_EFFECT: Kinds = frozenset(get_args(t.Effect))
_ITEM = _EXPR | {t.Star}
_VALUE = _EXPR | {t.Lambda}
_ARGUMENT = _ITEM | _VALUE
_ROOT = _EXPR | {t.Block}
_SCALARS = frozenset({type(None), bool, float, complex, str, bytes})


def most_nodes(policy: Policy) -> int:
    """No valid payload has more nodes than this, so a reader can stop there."""
    return JOB_EXPANSION * policy.max_nodes + MAX_LITERALS


class _Size(NamedTuple):
    """A function's size with its helpers written out."""

    nodes: int
    literals: int
    depth: int


def validate(function: t.Function, policy: Policy, *, check_hosts: bool = True) -> None:
    """Raises `Invalid` unless `function` may run under `policy`.

    `check_hosts=False` accepts any host function, for those who write or read but do not run.
    """
    _size_of(function, policy, check_hosts, {}, 0)


def validate_job(steps: tuple[t.Step, ...], policy: Policy, *, check_hosts: bool = True) -> None:
    """As `validate`, for each function of a job and for their total. Operators are not checked."""
    sizes: dict[int, _Size] = {}
    nodes = literals = 0
    for position, step in enumerate(steps):
        if not all(0 <= source < position for source in step.inputs):
            raise malformed(step, "a step reads from one that is not before it")
        nodes += 1 + len(step.inputs) + len(step.functions)
        for function in filter(None, step.functions):
            size = _size_of(function, policy, check_hosts, sizes, 0)
            nodes += size.nodes
            literals += size.literals
        if nodes > JOB_EXPANSION * policy.max_nodes or literals > MAX_LITERALS:
            raise _too_many(step, "the job, with its helpers written out at every call,")
    if not steps:
        raise malformed(steps, "a job has no steps")


def _size_of(
    function: t.Function, policy: Policy, check_hosts: bool, sizes: dict[int, _Size], above: int
) -> _Size:
    if id(function) not in sizes:
        try:
            sizes[id(function)] = _Checker(function, policy, check_hosts, sizes, above).run()
        except RecursionError:
            raise _too_deep(function.body, "the tree is nested too deeply for Python") from None
    return sizes[id(function)]


def _too_many(node: object, what: str) -> Invalid:
    hint = "split it, capture large data as a variable, or raise max_nodes in the loader's policy"
    return Invalid("too-many-nodes", f"{what} has too many nodes", hint, node=node)


def _too_deep(node: object, message: str) -> Invalid:
    hint = "split the expression, or raise max_depth in the loader's policy"
    return Invalid("too-deep", message, hint, node=node)


def _require(condition: object, node: object, what: str) -> None:
    if not condition:
        raise malformed(node, what)


def _one_of(choice: str, choices: Collection[str], node: object) -> None:
    if choice not in choices:
        raise malformed(node, f"a {type(node).__name__} cannot be {choice[:20]!r}")


def _is_singleton(node: t.Expr) -> bool:
    return type(node) is t.Const and (node.value is None or type(node.value) is bool)


class _Checker:
    """Checks one function. The method `_name` is the rule for the node kind `Name`."""

    def __init__(
        self,
        function: t.Function,
        policy: Policy,
        check_hosts: bool,
        sizes: dict[int, _Size],
        above: int,
    ) -> None:
        self.function = function
        self.policy = policy
        self.check_hosts = check_hosts
        self.sizes = sizes
        self.above = above
        """The depth of the call that led here."""
        self.nodes = function.arity
        self.literals = self.called_nodes = self.called_literals = 0
        self.depth = self.deepest = self.nesting = 0
        self.scopes: tuple[int, ...] = (0,)
        """The owners around this node, by number; the function is 0."""
        self.binder = self.last_scope = 0
        """`binder` owns what a `Let` here binds."""
        self.owners = dict.fromkeys(range(min(function.arity, MAX_ARITY)), 0)
        self.uses: list[tuple[t.Var, tuple[int, ...]]] = []
        self.in_source = self.in_fold = self.in_handler = self.mutates = False

    def run(self) -> _Size:
        name, arity, variables, body = self.function
        _require(not name or records.is_qualified_name(name), body, "a function has a bad name")
        _require(0 <= arity <= min(len(variables), MAX_ARITY), body, "too many parameters")
        _require(len(set(variables[:arity])) == arity, body, "two parameters have one name")
        self.visit(body, _ROOT)
        for node, scopes in self.uses:
            if self.owners.get(node.slot) not in scopes:
                raise malformed(node, "a variable is used outside its scope")
        for slot in self.owners:
            if not (0 <= slot < len(variables) and records.is_name(variables[slot])):
                raise malformed(body, "a variable's name is not an identifier")
        if self.nodes - self.literals > self.policy.max_nodes:
            raise _too_many(body, "the function")
        if self.mutates:
            check_ownership(self.function)
        return self.size(body)

    def size(self, node: object) -> _Size:
        nodes = self.nodes - self.literals + self.called_nodes
        literals = self.literals + self.called_literals
        if nodes > EXPANSION * self.policy.max_nodes or literals > MAX_LITERALS:
            raise _too_many(node, "the function, with its helpers written out at every call,")
        return _Size(nodes, literals, self.deepest)

    def visit(self, node: Any, kinds: Collection[type]) -> bool | None:
        """Checks `node`, and says whether it is made of constants alone."""
        cls = type(node)
        if cls not in kinds:
            raise malformed(node, f"a {cls.__name__} is out of place")
        self.nodes += 1
        if self.nodes > self.policy.max_nodes + MAX_LITERALS:
            raise _too_many(self.function.body, "the function")
        depth = self.depth = self.depth + 1
        if depth > self.deepest or depth > self.policy.max_depth:
            if depth > self.policy.max_depth:
                raise _too_deep(node, f"this is nested more than {self.policy.max_depth} deep")
            self.deepest = depth
        constant = _RULES[cls](self, node)
        self.depth = depth - 1
        return constant

    def each(self, nodes: Iterable[Any], kinds: Collection[type]) -> None:
        for node in nodes:
            self.visit(node, kinds)

    def nest(self, node: object, levels: int) -> None:
        self.nesting += levels
        if self.nesting > MAX_NESTING:
            raise Invalid(
                "too-nested",
                f"loops and tries are nested more than {MAX_NESTING} deep (a try counts twice)",
                "move the inner ones to a helper",
                node=node,
            )

    def open_scope(self) -> int:
        self.last_scope += 1
        self.scopes += (self.last_scope,)
        return self.last_scope

    def bind(self, target: Any, owner: int, kinds: Collection[type] = (t.Var, t.Unpack)) -> None:
        """Checks an assignment's target, whose variables `owner` owns."""
        if type(target) is t.Unpack and t.Unpack in kinds:
            self.visit(target, kinds)
            self.depth += 1
            for part in target.targets:
                if type(part) is t.Star:
                    self.nodes += 1
                    self.depth += 1
                    self.bind(part.value, owner, (t.Var,))
                    self.depth -= 1
                else:
                    self.bind(part, owner, kinds)
            self.depth -= 1
            return
        self.visit(target, kinds)
        if type(target) is t.Index:
            self.mutates = True
        elif self.owners.setdefault(target.slot, owner) != owner:
            raise malformed(target, "a variable has two owners")

    def store(self, target: Any) -> None:
        self.bind(target, 0, (t.Var, t.Unpack, t.Index))

    def arguments(self, node: Any, positional: Kinds, named: Kinds) -> None:
        self.each(node.args, positional)
        if node.keywords:
            for keyword in node.keywords:
                self.visit(keyword, (t.Keyword,))
                _require(type(keyword.value) in named, keyword.value, "a Lambda is out of place")
            names = {keyword.name for keyword in node.keywords}
            _require(len(names) == len(node.keywords), node, "a keyword is repeated")

    def display(self, items: tuple[Any, ...], kinds: Collection[type]) -> bool:
        before = self.nodes, self.literals
        constant = all([self.visit(item, kinds) for item in items])
        if constant:
            self.literals = before[1] + self.nodes - before[0]
        return constant

    def error_names(self, node: object, names: Iterable[str]) -> None:
        for name in names:
            self.nodes += 1
            _require(library.error_type(name), node, "an unknown error is raised or caught")

    # Expressions

    def _const(self, node: t.Const) -> bool:
        value = node.value
        if type(value) is int:
            _require(value.bit_length() <= MAX_INT_BITS, node, "an integer is too large")
        elif type(value) is Pattern:
            from ..library import patterns

            try:
                patterns.check(value.pattern, value.flags)
            except ExprserError as error:
                raise Invalid(error.code, error.message, error.hint, node=node) from None
            return False
        elif type(value) not in _SCALARS:
            raise malformed(node, f"a literal cannot be a {type(value).__name__}")
        return True

    def _captured(self, node: t.Captured) -> None:
        _require(len(node.name) <= MAX_LABEL, node, "a captured value's name is too long")

    def _var(self, node: t.Var) -> None:
        if self.owners.get(node.slot) != 0:
            self.uses.append((node, self.scopes))

    def _unary(self, node: t.Unary) -> bool:
        _one_of(node.op, t.UNARY, node)
        return bool(self.visit(node.operand, _EXPR)) and type(node.operand) is t.Const

    def _binary(self, node: t.Binary) -> None:
        _one_of(node.op, t.BINARY, node)
        self.visit(node.left, _EXPR)
        self.visit(node.right, _EXPR)

    def _logic(self, node: t.Logic) -> None:
        _one_of(node.op, t.LOGIC, node)
        _require(len(node.operands) > 1, node, "`and` and `or` need two operands")
        self.each(node.operands, _EXPR)

    def _compare(self, node: t.Compare) -> None:
        ops, operands = node
        _require(ops and len(operands) == len(ops) + 1, node, "a comparison lacks a part")
        self.each(operands, _EXPR)
        for at, op in enumerate(ops):
            _one_of(op, t.COMPARISONS, node)
            if op in ("is", "is not") and not any(map(_is_singleton, operands[at : at + 2])):
                raise Invalid(
                    "identity-test",
                    "`is` compares only with None, True and False, as identity does not travel",
                    "write == or !=",
                    node=node,
                )

    def _if(self, node: t.If | t.Index | t.Slice) -> None:
        self.each(node, _EXPR)

    _index = _slice = _if

    def _field(self, node: t.Field) -> None:
        if node.name.startswith("__") or not records.is_name(node.name):
            raise Invalid(
                "bad-field",
                f"`{node.name[:100]}` is not a field that can be read",
                "only the fields of records and the parts of values such as dates can be",
                node=node,
            )
        self.visit(node.value, _EXPR)

    def _star(self, node: t.Star | t.Return) -> None:
        self.visit(node.value, _EXPR)

    def _display(self, node: t.Display) -> bool:
        _one_of(node.kind, t.DISPLAYS, node)
        return self.display(node.items, _ITEM)

    def _dict(self, node: t.Dict) -> bool:
        return self.display(node.pairs, (t.Pair,))

    def _pair(self, node: t.Pair) -> bool:
        key = node.key is not None and self.visit(node.key, _EXPR)
        return bool(self.visit(node.value, _EXPR) and key)

    def _unpack(self, node: t.Unpack) -> None:
        _require(sum(type(p) is t.Star for p in node.targets) < 2, node, "a target has two stars")
        # CPython's instruction for a starred target holds the count before it in one byte.
        _require(t.Star not in map(type, node.targets[256:]), node, "a star comes too late")

    def _comprehension(self, node: t.Comprehension) -> None:
        _one_of(node.kind, t.COMPREHENSIONS, node)
        _require(node.loops, node, "a comprehension has no loop")
        scopes, nesting = self.scopes, self.nesting
        for at, loop in enumerate(node.loops):
            self.visit(loop, (t.Loop,))
            self.depth += 1
            in_source, self.in_source = self.in_source, True
            self.visit(loop.source, _EXPR)
            self.in_source = in_source
            if at == 0:
                self.open_scope()
            self.nest(node, 1)
            self.bind(loop.target, self.scopes[-1])
            self.each(loop.tests, _EXPR)
            self.depth -= 1
        self.visit(node.element, (t.Pair,) if node.kind == "dict" else _EXPR)
        if type(node.element) is t.Pair:
            _require(node.element.key is not None, node, "a dict comprehension has no key")
        self.scopes, self.nesting = scopes, nesting

    def _loop(self, node: t.Loop) -> None:
        """Its parts lie in different scopes, so its comprehension checks them."""

    def _format(self, node: t.Format) -> None:
        self.each(node.parts, (t.Const, t.Hole))
        texts = all(type(part) is t.Hole or type(part.value) is str for part in node.parts)
        _require(texts, node, "an f-string has a part that is not text")

    def _hole(self, node: t.Hole) -> None:
        _one_of(node.conversion, t.CONVERSIONS, node)
        self.visit(node.value, _EXPR)
        self.visit(node.spec, (t.Const, t.Format))
        if type(node.spec) is t.Const:
            _require(type(node.spec.value) is str, node, "a format is not text")

    def _lambda(self, node: t.Lambda) -> None:
        outer = self.scopes, self.binder
        self.binder = self.open_scope()
        for param in node.params:
            self.bind(param, self.binder, (t.Var,))
        _require(len(set(node.params)) == len(node.params), node, "a parameter is repeated")
        self.visit(node.body, _EXPR)
        self.scopes, self.binder = outer

    def _keyword(self, node: t.Keyword) -> None:
        _require(records.is_name(node.name), node, "a keyword is not an identifier")
        self.visit(node.value, _VALUE)

    def _call(self, node: t.Call | t.Method) -> None:
        self.arguments(node, _ARGUMENT, _VALUE)
        _require(len(node.name) <= records.MAX_NAME, node, "a name is too long")
        self.mutates |= check_call(node, self.policy)

    def _method(self, node: t.Method) -> None:
        self.visit(node.receiver, _EXPR)
        self._call(node)

    def _apply(self, node: t.Apply) -> None:
        self.arguments(node, _ITEM, _EXPR)
        helper, above = node.function, self.above + self.depth
        limit = self.policy.max_depth * 3 // 2
        size = _Size(0, 0, 1)
        if above < limit:
            size = _size_of(helper, self.policy, self.check_hosts, self.sizes, above)
        if above + size.depth > limit:
            raise _too_deep(node, f"with its helpers, this is nested more than {limit} deep")
        check_signature(node, helper.name, helper.variables[: helper.arity])
        self.deepest = max(self.deepest, self.depth + size.depth)
        self.called_nodes += size.nodes
        self.called_literals += size.literals

    def _host(self, node: t.Host) -> None:
        self.arguments(node, _ITEM, _EXPR)
        dotted = len(node.name) <= MAX_LABEL and all(map(str.isidentifier, node.name.split(".")))
        _require(dotted, node, "a host function has a bad name")
        if self.check_hosts and node.name not in self.policy.host_names:
            raise Invalid(
                "unknown-host-function",
                f"the loader's policy does not provide the host function {node.name}",
                "list it in Policy(host_functions=[...]), or pass --host-functions MODULE",
                node=node,
            )

    def _build(self, node: t.Build) -> None:
        self.arguments(node, _ITEM, _EXPR)
        record = node.record
        self.nodes += len(record.fields)
        _require(record.kind != "row" and records.well_formed(record), node, "a bad record type")
        check_signature(node, record.name, record.fields)

    def _isinstance(self, node: t.IsInstance) -> None:
        self.visit(node.value, _EXPR)
        self.nodes += len(node.types)
        _require(all(map(library.plain_type, node.types)), node, "isinstance has an unknown type")

    def _attempt(self, node: t.Attempt) -> None:
        self.visit(node.default, _EXPR)
        self.nest(node, 2)
        self.visit(node.action, (t.Lambda,))
        self.nest(node, -2)
        _require(not node.action.params, node, "what attempt runs takes no parameter")

    def _let(self, node: t.Let) -> None:
        _require(not self.in_source, node, "`:=` is in a comprehension's source")
        _require(len(node.targets) == 1, node, "`:=` has one target")
        self.visit(node.value, _EXPR)
        self.bind(node.targets[0], self.binder, (t.Var,))

    # Effects

    def effects(self, effects: t.Effects) -> None:
        for effect in effects:
            if type(effect) is t.Let:
                _require(effect.targets, effect, "an assignment has no target")
                self.nodes += 1
                self.depth += 1
                self.visit(effect.value, _EXPR)
                for target in effect.targets:
                    self.store(target)
                self.depth -= 1
            else:
                self.visit(effect, _EFFECT)

    def _block(self, node: t.Block) -> None:
        self.effects(node.effects)

    def _update(self, node: t.Update) -> None:
        _one_of(node.op, t.BINARY, node)
        self.bind(node.target, 0, (t.Var, t.Index))
        self.visit(node.value, _EXPR)
        self.mutates = True

    def _when(self, node: t.When) -> None:
        self.visit(node.test, _EXPR)
        self.effects(node.then)
        self.effects(node.otherwise)

    def _fold(self, node: t.Fold) -> None:
        self.visit(node.source, _EXPR)
        self.store(node.target)
        in_fold, self.in_fold = self.in_fold, True
        self.nest(node, 1)
        self.effects(node.body)
        self.nest(node, -1)
        self.in_fold = in_fold
        self.effects(node.otherwise)

    def _try(self, node: t.Try) -> None:
        _require(node.handlers, node, "a try has no handler")
        self.nest(node, 2)
        self.effects(node.body)
        self.each(node.handlers, (t.Handler,))
        self.effects(node.otherwise)
        self.nest(node, -2)

    def _handler(self, node: t.Handler) -> None:
        _require(node.errors, node, "a handler catches nothing")
        self.error_names(node, node.errors)
        if node.message is not None:
            self.bind(node.message, 0, (t.Var,))
        in_handler, self.in_handler = self.in_handler, True
        self.effects(node.body)
        self.in_handler = in_handler

    def _raise(self, node: t.Raise) -> None:
        if node.error:
            self.error_names(node, [node.error])
        else:
            _require(self.in_handler and not node.args, node, "a bare raise is outside a handler")
        self.each(node.args, _EXPR)

    _return = _star

    def _yield(self, node: t.Yield) -> None:
        self.visit(node.value, _ITEM)

    def _jump(self, node: t.Jump) -> None:
        _one_of(node.kind, t.JUMPS, node)
        _require(self.in_fold, node, f"`{node.kind}` is outside a loop")


_RULES: dict[type, Callable[[_Checker, Any], bool | None]] = {
    cls: getattr(_Checker, f"_{cls.__name__.lower()}") for cls in get_args(t.Node)
}
