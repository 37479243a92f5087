"""The verifier: checks generated code just before it runs, and holds the only `exec` that runs it.

It trusts neither analysis nor the code generator. A module passes only if:

1. Every node is of a listed kind, and every identifier is a made-up one. No global is assigned.
2. The only attributes are `(v if type(v) in classes else admit(v)).name`, with that very name's
   guard, and the list and dict methods of a fused loop's own parameters.
3. Every call's target is fixed: a library entry in an allowed group, a method guard's choice among
   such entries, one of the policy's host functions, a record or error class, a function defined in
   the module, or one of the compiler's support functions. No computed value is ever called.
4. Where an entry would call an argument, that argument is such a function, or is guarded as data.
5. A codec's name is a checked literal, or goes to the entry's checking wrapper.

What is left for values from outside is what operators, subscripts, iteration and the entries do.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Collection, Sequence
from types import FunctionType, MethodType
from typing import Any, NamedTuple, NoReturn

from .. import library
from ..budget.meter import Meter
from ..errors import PayloadError
from ..library.entry import Entry, Known, Param
from ..library.formats import format_demand, formatted
from ..library.operators import BINARY
from ..policy import Policy
from ..values import records
from .guards import FieldGuard, MethodGuard, uncallable

_PLAIN = frozenset(
    """Module FunctionDef arguments arg Return Assign AugAssign AnnAssign For While If Raise Try
    ExceptHandler Nonlocal Expr Pass Break Continue BoolOp NamedExpr BinOp UnaryOp IfExp Dict Set
    Yield YieldFrom Compare FormattedValue JoinedStr Constant Subscript Starred Name List Tuple
    Slice keyword""".split()  # noqa: SIM905
)
"""The kinds of node that need no check but of their children and names."""
_LEAVES = (ast.expr_context, ast.operator, ast.unaryop, ast.boolop, ast.cmpop)
_LOCAL, _GLOBAL = re.compile(r"v\d+"), re.compile(r"g\d+")

_BUILTINS: Sequence[tuple[object, int]] = (
    *[(function, 1) for function in (type, len, iter, id, str, repr, ascii, list, set)],
    *[(function, 2) for function in (isinstance, list.append, set.add, tuple.__new__)],
    (int.bit_length, 1),
)
"""The builtins that generated code needs for itself, each with its number of arguments."""
_SUPPORT = frozenset(
    f"exprser.{name}"
    for name in (
        "budget.meter",
        "budget.weight",
        "compile.guards",
        "compile.changes",
        "compile.decimals",
        "library.copies",
    )
)
"""The modules whose functions generated code may call. None of those calls an argument."""
_OWN_METHODS = ("append", "get")


class Program(NamedTuple):
    module: ast.Module
    namespace: dict[str, Any]
    entries: Collection[Entry]
    """The entries that the code generator says it has used."""
    hosts: Collection[str]
    provided: Collection[int] = ()
    """The ids of the objects that the runtime has bound for its own part of a fused loop."""
    own_parameters: Collection[str] = ()
    """A fused loop's parameters, which hold the runtime's lists, tables and functions."""


def execute(program: Program, policy: Policy) -> None:
    """Defines the program's functions in its namespace, if the program passes."""
    _Verifier(program, policy).verify()
    exec(compile(program.module, "<exprser>", "exec", dont_inherit=True), program.namespace)


def _reject(what: str) -> NoReturn:
    message = f"the code generated for this function was rejected: {what}"
    raise PayloadError("unverified-code", message, "this is a bug in exprser; please report it")


class _Verifier:
    def __init__(self, program: Program, policy: Policy) -> None:
        self.program, self.policy, self.namespace = program, policy, program.namespace
        self.hosts = [policy.host(name) for name in program.hosts]
        self.entries: dict[int, list[Entry]] = {}
        self.rules = {id(rule) for rule in (*BINARY.values(), format_demand, formatted)}
        for entry in program.entries:
            self.check_entry(entry)
            for function in {id(entry.run), id(entry.original if entry.direct else entry.run)}:
                self.entries.setdefault(function, []).append(entry)
            cost = entry.cost
            # A method's rules see only receivers that its guard has checked.
            if entry.owner is None:
                self.rules.update(map(id, filter(None, (cost.predict, cost.few, cost.heaviest))))
        self.bindings: Counter[str] = Counter()
        self.defined: set[str] = set()
        self.fixed: set[str] = set()
        """The local names that were relied on to hold nothing but a def or an own parameter."""
        self.pending: list[Any] = [program.module]

    def verify(self) -> None:
        if self.namespace.get("__builtins__") != {}:
            _reject("it has builtins")
        if not all(isinstance(node, ast.FunctionDef) for node in self.program.module.body):
            _reject("it has statements outside functions")
        while self.pending:
            node = self.pending.pop()
            kind = type(node).__name__
            if kind == "Call":
                self.call(node)
            elif kind == "Attribute":
                self.field(node)
            elif kind in _PLAIN:
                self.names(node, kind)
                self.pending += ast.iter_child_nodes(node)
            elif not isinstance(node, _LEAVES):
                _reject(f"it has a {kind} node")
        for name in self.fixed:
            known = name in self.defined or name in self.program.own_parameters
            if not known or self.bindings[name] != 1:
                _reject(f"it calls {name}, or a method of {name}, which may hold any value")

    def names(self, node: Any, kind: str) -> None:
        bound = None
        if kind == "Name":
            if not isinstance(node.ctx, ast.Load):
                bound = node.id
            elif not _LOCAL.fullmatch(node.id) and not self.is_global(node):
                _reject(f"it reads the name {node.id}")
        elif kind == "FunctionDef":
            if node.decorator_list:
                _reject("it has a decorator")
            bound = node.name
            self.defined.add(node.name)
        elif kind in ("arg", "ExceptHandler"):
            bound = node.arg if kind == "arg" else node.name
        elif kind == "Raise" and (node.cause or not isinstance(node.exc, ast.Call | None)):
            _reject("it raises a computed value, which Python would call")
        if bound is not None:
            if not _LOCAL.fullmatch(bound):
                _reject(f"it assigns the name {bound}")
            self.bindings[bound] += 1

    def is_global(self, node: Any) -> bool:
        return isinstance(node, ast.Name) and bool(_GLOBAL.fullmatch(node.id))

    def value(self, node: Any) -> Any:
        """The object that a global stands for; None for any other node."""
        return self.namespace.get(node.id) if self.is_global(node) else None

    def guard(self, node: Any, method: object) -> Any:
        """The guard, if `node` calls this method of one with a single plain argument."""
        if isinstance(node, ast.Call) and len(node.args) == 1 and not node.keywords:
            function = self.value(node.func)
            if type(function) is MethodType and function.__func__ is method:
                return function.__self__
        return None

    def field(self, node: ast.Attribute) -> None:
        """Requires `(v if type(v) in guard.classes else guard.admit(v)).name`."""
        choice: Any = node.value
        guard = isinstance(choice, ast.IfExp) and self.guard(choice.orelse, FieldGuard.admit)
        if not guard or guard.name != node.attr or not isinstance(node.ctx, ast.Load):
            _reject(f"it uses the attribute {node.attr} without its guard")
        test, subject = choice.test, choice.body
        if not (
            isinstance(subject, ast.Name)
            and isinstance(test, ast.Compare)
            and [*map(type, test.ops)] == [ast.In]
            and self.value(test.comparators[0]) is guard.classes
            and isinstance(test.left, ast.Call)
            and self.value(test.left.func) is type
            and all(
                isinstance(tested, ast.Name) and tested.id == subject.id
                for tested in (*test.left.args, *choice.orelse.args)
            )
        ):
            _reject(f"the guard of the attribute {node.attr} tests something else")
        self.pending += [subject, test]

    def call(self, node: ast.Call) -> None:
        self.pending += [*node.args, *node.keywords]
        targets: list[Any] = [node.func]
        for target in targets:
            if isinstance(target, ast.IfExp):
                self.pending.append(target.test)
                targets += [target.body, target.orelse]
            elif guard := self.guard(target, MethodGuard.admit):
                self.pending += target.args
                for entry in guard.entries:
                    self.check_entry(entry)
                    self.arguments(entry, entry.run, node.args, node.keywords)
            elif self.is_global(target):
                self.global_call(self.value(target), node.args, node.keywords)
            elif isinstance(target, ast.Name):
                self.fixed.add(target.id)
            elif (
                isinstance(target, ast.Attribute)
                and target.attr in _OWN_METHODS
                and isinstance(target.value, ast.Name)
                and target.value.id in self.program.own_parameters
            ):
                self.fixed.add(target.value.id)
            else:
                _reject("it calls a computed value")

    def global_call(self, function: Any, args: Sequence[Any], keywords: Sequence[Any]) -> None:
        plain = not keywords and not any(isinstance(arg, ast.Starred) for arg in args)
        if plain and any(function is known and len(args) == count for known, count in _BUILTINS):
            return
        if id(function) in self.entries:
            # Entries that share a function, as date's and datetime's do, share a signature too.
            self.arguments(self.entries[id(function)][0], function, args, keywords)
        elif not (
            id(function) in self.rules
            or id(function) in self.program.provided
            or any(function is host for host in self.hosts)
            or _is_support(function)
        ):
            _reject(f"it calls {getattr(function, '__name__', 'a value')}")

    def check_entry(self, entry: Entry) -> None:
        if library.entry(entry.name) is not entry:
            _reject(f"{entry.name} is not the library's entry")
        if self.policy.groups is not None and entry.group not in self.policy.groups:
            _reject(f"{entry.name} is not in an allowed group")

    def arguments(
        self, entry: Entry, function: object, args: Sequence[Any], keywords: Sequence[Any]
    ) -> None:
        starred = any(isinstance(arg, ast.Starred) for arg in args)
        params = library.bind(entry, len(args), [each.arg or "" for each in keywords], starred)
        if params is None:
            _reject(f"{entry.name} does not take its arguments")
        values = [*args, *[each.value for each in keywords]]
        if function is not entry.run and needs_run(entry, params, values):
            _reject(f"{entry.name} is called without its check")
        for param, value in zip(params, values, strict=True):
            if param.callback:
                self.callback(value, None if starred else param.callback.arity_in(params))

    def callback(self, node: Any, arity: int | None) -> None:
        if isinstance(node, ast.Constant):
            return
        if isinstance(node, ast.Call) and self.value(node.func) is uncallable:
            return
        if self.is_global(node) and arity is not None:
            self.global_call(self.value(node), [None] * arity, [])
        elif isinstance(node, ast.Name):
            self.fixed.add(node.id)
        else:
            _reject("it passes a computed value where the library would call it")


def needs_run(entry: Entry, params: Sequence[Param], values: Sequence[Any]) -> bool:
    """Whether a call with these expressions must go through `entry.run`, which checks them."""
    if not entry.checked:
        return False
    if any(isinstance(value, ast.Starred) for value in values):
        return True
    known = [
        Known(constant=True, value=x.value) if isinstance(x, ast.Constant) else Known()
        for x in values
    ]
    return entry.is_checked({param.name: known[at] for at, param in enumerate(params)})


def _is_support(function: Any) -> bool:
    if isinstance(function, type):
        is_error = issubclass(function, Exception) and library.type_name(function) is not None
        return is_error or function is Meter or records.record_type(function) is not None
    if type(function) is MethodType:
        function = function.__func__
    return type(function) is FunctionType and function.__module__ in _SUPPORT
