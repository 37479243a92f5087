"""The rule for each kind of node: what its fields may hold, and which kinds its children may be."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from re import Pattern
from typing import Any, get_args

from .. import library, parameters
from .. import tree as t
from ..errors import ExprserError
from ..values import MAX_INT_BITS, SCALARS, records
from .calls import check_call, check_signature
from .invalid import Invalid, malformed
from .walk import EXPR, Size, Walk, require, too_deep

MAX_LABEL = 4096

Kinds = frozenset[type]
_EFFECT: Kinds = frozenset(get_args(t.Effect))
_ITEM = EXPR | {t.Star}
_VALUE = EXPR | {t.Lambda}
_ARGUMENT = _ITEM | _VALUE
_INTERNALS = frozenset(
    """ag_await ag_code ag_frame co_code co_consts co_names cr_await cr_code cr_frame f_back
    f_builtins f_code f_generator f_globals f_locals f_trace gi_code gi_frame gi_yieldfrom tb_frame
    tb_next""".split()  # noqa: SIM905
)
"""The attributes that lead from a generator or an error to frames, code and globals. A field's
guard would refuse them too, but a payload that names one has no business loading."""


def _one_of(choice: str, choices: Collection[str], node: object) -> None:
    if choice not in choices:
        raise malformed(node, f"a {type(node).__name__} cannot be {choice[:20]!r}")


def _is_singleton(node: t.Expr) -> bool:
    return type(node) is t.Const and (node.value is None or type(node.value) is bool)


class Checker(Walk):
    """The method `_name` is the rule for the kind `Name`. A rule returns True for a constant."""

    def store(self, target: Any) -> None:
        self.bind(target, 0, (t.Var, t.Unpack, t.Index))

    def arguments(self, node: Any, positional: Kinds, named: Kinds) -> None:
        for arg in node.args:
            self.visit(arg, positional)
        if node.keywords:
            for keyword in node.keywords:
                self.visit(keyword, (t.Keyword,))
                require(type(keyword.value) in named, keyword.value, "a Lambda is out of place")
            names = [keyword.name for keyword in node.keywords if keyword.name]
            require(len(set(names)) == len(names), node, "a keyword is repeated")

    def display(self, items: tuple[Any, ...], kinds: Collection[type]) -> bool:
        before = self.nodes, self.literals
        constant = sum([bool(self.visit(item, kinds)) for item in items]) == len(items)
        if constant:
            self.literals = before[1] + self.nodes - before[0]
        return constant

    def error_names(self, node: object, names: Iterable[str]) -> None:
        for name in names:
            self.nodes += 1
            require(library.error_type(name), node, "an unknown error is raised or caught")

    # Expressions

    def _const(self, node: t.Const) -> bool:
        value = node.value
        if type(value) is int:
            require(value.bit_length() <= MAX_INT_BITS, node, "an integer is too large")
        elif type(value) is Pattern:
            from ..library import patterns

            try:
                patterns.profile(value.pattern, value.flags)
            except ExprserError as error:
                raise Invalid(error.code, error.message, error.hint, node=node) from None
            return False
        elif type(value) not in SCALARS:
            raise malformed(node, f"a literal cannot be a {type(value).__name__}")
        return True

    def _captured(self, node: t.Captured) -> None:
        require(len(node.name) <= MAX_LABEL, node, "a captured value's name is too long")

    def _param(self, node: t.Param) -> None:
        try:
            parameters.check_declaration(node)
        except ExprserError as error:
            raise Invalid(error.code, error.message, error.hint, node=node) from None
        self.nodes += len(node.choices or ())
        self.literals += len(node.choices or ())

    def _pseudonym(self, node: t.Pseudonym) -> None:
        require(records.is_name(node.secret), node, "a secret's name is not an identifier")
        self.visit(node.text, EXPR)
        check_call(t.Call(parameters.PSEUDONYM, (t.Const(None), node.text)), self.policy)

    def _var(self, node: t.Var) -> None:
        if self.owners.get(node.slot) != 0:
            self.uses.append((node, self.scopes))

    def _unary(self, node: t.Unary) -> bool:
        _one_of(node.op, t.UNARY, node)
        return bool(self.visit(node.operand, EXPR)) and type(node.operand) is t.Const

    def _binary(self, node: t.Binary) -> None:
        _one_of(node.op, t.BINARY, node)
        self.visit(node.left, EXPR)
        self.visit(node.right, EXPR)

    def _logic(self, node: t.Logic) -> None:
        _one_of(node.op, t.LOGIC, node)
        require(len(node.operands) > 1, node, "`and` and `or` need two operands")
        self.each(node.operands, EXPR)

    def _compare(self, node: t.Compare) -> None:
        ops, operands = node
        require(ops and len(operands) == len(ops) + 1, node, "a comparison lacks a part")
        self.each(operands, EXPR)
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
        self.each(node, EXPR)

    _index = _slice = _if

    def _field(self, node: t.Field) -> None:
        if node.name.startswith("__") or node.name in _INTERNALS or not records.is_name(node.name):
            raise Invalid(
                "bad-field",
                f"`{node.name[:100]}` is not a field that can be read",
                "only the fields of records and the parts of values such as dates can be",
                node=node,
            )
        self.visit(node.value, EXPR)

    def _star(self, node: t.Star | t.Return) -> None:
        self.visit(node.value, EXPR)

    def _display(self, node: t.Display) -> bool:
        _one_of(node.kind, t.DISPLAYS, node)
        return self.display(node.items, _ITEM)

    def _dict(self, node: t.Dict) -> bool:
        return self.display(node.pairs, (t.Pair,))

    def _pair(self, node: t.Pair) -> bool:
        key = node.key is not None and self.visit(node.key, EXPR)
        return bool(self.visit(node.value, EXPR) and key)

    def _unpack(self, node: t.Unpack) -> None:
        require(sum(type(p) is t.Star for p in node.targets) < 2, node, "a target has two stars")
        # CPython's instruction for a starred target holds the count before it in one byte.
        require(t.Star not in map(type, node.targets[256:]), node, "a star comes too late")

    def _comprehension(self, node: t.Comprehension) -> None:
        _one_of(node.kind, t.COMPREHENSIONS, node)
        require(node.loops, node, "a comprehension has no loop")
        scopes, nesting = self.scopes, self.nesting
        for at, loop in enumerate(node.loops):
            self.visit(loop, (t.Loop,))
            self.depth += 1
            in_source, self.in_source = self.in_source, True
            self.visit(loop.source, EXPR)
            self.in_source = in_source
            if at == 0:
                self.open_scope()
            self.nest(node, 1)
            self.bind(loop.target, self.scopes[-1])
            self.each(loop.tests, EXPR)
            self.depth -= 1
        self.visit(node.element, (t.Pair,) if node.kind == "dict" else EXPR)
        if type(node.element) is t.Pair:
            require(node.element.key is not None, node, "a dict comprehension has no key")
        self.scopes, self.nesting = scopes, nesting

    def _loop(self, node: t.Loop) -> None:
        """A loop's parts lie in different scopes, so the comprehension's rule checks them."""

    def _format(self, node: t.Format) -> None:
        self.each(node.parts, (t.Const, t.Hole))
        texts = all(type(part) is t.Hole or type(part.value) is str for part in node.parts)
        require(texts, node, "an f-string has a part that is not text")

    def _hole(self, node: t.Hole) -> None:
        _one_of(node.conversion, t.CONVERSIONS, node)
        self.visit(node.value, EXPR)
        self.visit(node.spec, (t.Const, t.Format))
        if type(node.spec) is t.Const:
            require(type(node.spec.value) is str, node, "a format is not text")

    def _lambda(self, node: t.Lambda) -> None:
        outer = self.scopes, self.binder
        self.binder = self.open_scope()
        for param in node.params:
            self.bind(param, self.binder, (t.Var,))
        require(len(set(node.params)) == len(node.params), node, "a parameter is repeated")
        self.visit(node.body, EXPR)
        self.scopes, self.binder = outer

    def _keyword(self, node: t.Keyword) -> None:
        fine = records.is_name(node.name) if node.name else type(node.value) is t.Dict
        require(fine, node, "a keyword is not an identifier")
        self.visit(node.value, _VALUE)

    def _call(self, node: t.Call | t.Method) -> None:
        self.arguments(node, _ARGUMENT, _VALUE)
        require(len(node.name) <= records.MAX_NAME, node, "a name is too long")
        require(node.name != parameters.PSEUDONYM, node, "a pseudonym names no secret")
        self.mutates |= check_call(node, self.policy)

    def _method(self, node: t.Method) -> None:
        self.visit(node.receiver, EXPR)
        self._call(node)

    def _apply(self, node: t.Apply) -> None:
        self.arguments(node, _ITEM, EXPR)
        helper, above = node.function, self.above + self.depth
        limit = self.policy.max_depth * 3 // 2
        size = Size(0, 0, 1)
        if above < limit:
            size = self.size_of(helper, self.policy, self.check_hosts, self.sizes, above)
        if above + size.depth > limit:
            raise too_deep(node, f"with its helpers, this is nested more than {limit} deep")
        check_signature(node, helper.name, helper.variables[: helper.arity])
        self.deepest = max(self.deepest, self.depth + size.depth)
        self.mutates |= bool(size.changes)
        self.called_nodes += size.nodes
        self.called_literals += size.literals

    def _host(self, node: t.Host) -> None:
        self.arguments(node, _ITEM, EXPR)
        dotted = len(node.name) <= MAX_LABEL and all(map(str.isidentifier, node.name.split(".")))
        require(dotted, node, "a host function has a bad name")
        if self.check_hosts and node.name not in self.policy.host_names:
            raise Invalid(
                "unknown-host-function",
                f"the loader's policy does not provide the host function {node.name}",
                "list it in Policy(host_functions=[...]), or pass --host-functions MODULE",
                node=node,
            )

    def _build(self, node: t.Build) -> None:
        self.arguments(node, _ITEM, EXPR)
        record = node.record
        self.nodes += len(record.fields)
        require(records.can_be_built(record), node, "a bad record type")
        check_signature(node, record.name, record.fields)

    def _isinstance(self, node: t.IsInstance | t.IsType) -> None:
        self.visit(node.value, EXPR)
        self.nodes += len(node.types)
        require(all(map(library.plain_type, node.types)), node, "isinstance has an unknown type")

    def _istype(self, node: t.IsType) -> None:
        require(node.types, node, "a test of a type names none")
        self._isinstance(node)

    def _attempt(self, node: t.Attempt) -> None:
        self.visit(node.default, EXPR)
        self.nest(node, 2)
        self.visit(node.action, (t.Lambda,))
        self.nest(node, -2)
        require(not node.action.params, node, "what attempt runs takes no parameter")

    def _let(self, node: t.Let) -> None:
        require(not self.in_source, node, "`:=` is in a comprehension's source")
        require(len(node.targets) == 1, node, "`:=` has one target")
        self.visit(node.value, EXPR)
        self.bind(node.targets[0], self.binder, (t.Var,))

    # Effects

    def effects(self, effects: t.Effects) -> None:
        for effect in effects:
            if type(effect) is t.Let:
                require(effect.targets, effect, "an assignment has no target")
                self.nodes += 1
                self.depth += 1
                self.visit(effect.value, EXPR)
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
        self.visit(node.value, EXPR)
        self.mutates = True

    def _when(self, node: t.When) -> None:
        self.visit(node.test, EXPR)
        self.effects(node.then)
        self.effects(node.otherwise)

    def _fold(self, node: t.Fold) -> None:
        self.visit(node.source, EXPR)
        self.store(node.target)
        in_fold, self.in_fold = self.in_fold, True
        self.nest(node, 1)
        self.effects(node.body)
        self.nest(node, -1)
        self.in_fold = in_fold
        self.effects(node.otherwise)

    def _try(self, node: t.Try) -> None:
        require(node.handlers, node, "a try has no handler")
        self.nest(node, 2)
        self.effects(node.body)
        self.each(node.handlers, (t.Handler,))
        self.effects(node.otherwise)
        self.nest(node, -2)

    def _handler(self, node: t.Handler) -> None:
        require(node.errors, node, "a handler catches nothing")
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
            require(self.in_handler and not node.args, node, "a bare raise is outside a handler")
        self.each(node.args, EXPR)

    _return = _star

    def _yield(self, node: t.Yield) -> None:
        self.visit(node.value, _ITEM)

    def _jump(self, node: t.Jump) -> None:
        _one_of(node.kind, t.JUMPS, node)
        require(self.in_fold, node, f"`{node.kind}` is outside a loop")


Checker.rules = {cls: getattr(Checker, f"_{cls.__name__.lower()}") for cls in get_args(t.Node)}
