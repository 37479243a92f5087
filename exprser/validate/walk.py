"""The walk over one function: its size, its depth and who owns each variable.

Every node is reached through `Walk.visit` with the kinds allowed in its place, so a kind with no
rule, or in the wrong place, is refused. Counting comes first: however a tree shares its nodes,
the walk stops at the limits.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any, ClassVar, NamedTuple, get_args

from .. import tree as t
from ..policy import Policy
from ..values import records
from .constants import check_changes
from .invalid import Invalid, malformed

EXPANSION = 5
"""With helpers written out at every call, a function may have this many times `max_nodes`."""
JOB_EXPANSION = 10
"""The same for all the functions of a job together."""
MAX_LITERALS = 250_000
"""The most items in displays of constants, which do not count towards `max_nodes`."""
MAX_NESTING = 10
"""Loops and tries in one another. CPython compiles 20, and a fused stage adds its own."""
MAX_ARITY = 255

EXPR = frozenset(get_args(t.Expr))
_ROOT = EXPR | {t.Block}


class Size(NamedTuple):
    """A function's size with its helpers written out."""

    nodes: int
    literals: int
    depth: int
    changes: frozenset[int] = frozenset()
    """The parameters that the function plainly changes."""


def too_many(node: object, what: str) -> Invalid:
    hint = "split it, capture large data as a variable, or raise max_nodes in the loader's policy"
    return Invalid("too-many-nodes", f"{what} has too many nodes", hint, node=node)


def too_deep(node: object, message: str) -> Invalid:
    hint = "split the expression, or raise max_depth in the loader's policy"
    return Invalid("too-deep", message, hint, node=node)


def require(condition: object, node: object, what: str) -> None:
    if not condition:
        raise malformed(node, what)


class Walk:
    rules: ClassVar[dict[type, Callable[[Any, Any], bool | None]]]

    @classmethod
    def size_of(
        cls,
        function: t.Function,
        policy: Policy,
        check_hosts: bool,
        sizes: dict[int, Size],
        above: int = 0,
    ) -> Size:
        """Checks `function`, unless `sizes` shows that it has been checked."""
        if id(function) not in sizes:
            try:
                sizes[id(function)] = cls(function, policy, check_hosts, sizes, above).run()
            except RecursionError:
                raise too_deep(function.body, "the tree is nested too deeply for Python") from None
        return sizes[id(function)]

    def __init__(
        self,
        function: t.Function,
        policy: Policy,
        check_hosts: bool,
        sizes: dict[int, Size],
        above: int,
    ) -> None:
        self.function = function
        self.policy = policy
        self.most_nodes = policy.max_nodes + MAX_LITERALS
        self.check_hosts = check_hosts
        self.sizes = sizes
        self.above = above
        """How deep in its caller's tree this helper is called."""
        self.nodes = function.arity
        self.literals = self.called_nodes = self.called_literals = 0
        self.depth = self.deepest = self.nesting = 0
        self.scopes: tuple[int, ...] = (0,)
        """The numbers of the scopes around this node. The function's own scope is 0."""
        self.binder = self.last_scope = 0
        """`binder` is the scope of any variable that `:=` assigns here."""
        self.owners = dict.fromkeys(range(min(function.arity, MAX_ARITY)), 0)
        self.uses: list[tuple[t.Var, tuple[int, ...]]] = []
        self.in_source = self.in_fold = self.in_handler = self.mutates = False

    def run(self) -> Size:
        name, arity, variables, body = self.function
        require(not name or records.is_qualified_name(name), body, "a function has a bad name")
        require(0 <= arity <= min(len(variables), MAX_ARITY), body, "too many parameters")
        require(len(set(variables[:arity])) == arity, body, "two parameters have one name")
        self.visit(body, _ROOT)
        for node, scopes in self.uses:
            if self.owners.get(node.slot) not in scopes:
                raise malformed(node, "a variable is used outside its scope")
        for slot in self.owners:
            if not (0 <= slot < len(variables) and records.is_name(variables[slot])):
                raise malformed(body, "a variable's name is not an identifier")
        if self.nodes - self.literals > self.policy.max_nodes:
            raise too_many(body, "the function")
        size = self.size(body)
        if self.mutates:
            changes = check_changes(self.function, lambda helper: self.sizes[id(helper)].changes)
            size = size._replace(changes=changes)
        return size

    def size(self, node: object) -> Size:
        nodes = self.nodes - self.literals + self.called_nodes
        literals = self.literals + self.called_literals
        if nodes > EXPANSION * self.policy.max_nodes or literals > MAX_LITERALS:
            raise too_many(node, "the function, with its helpers written out at every call,")
        return Size(nodes, literals, self.deepest)

    def visit(self, node: Any, kinds: Collection[type]) -> bool | None:
        """Checks `node`, and says whether it is made of constants alone."""
        cls = type(node)
        if cls not in kinds:
            raise malformed(node, f"a {cls.__name__} is out of place")
        self.nodes += 1
        if self.nodes > self.most_nodes:
            raise too_many(self.function.body, "the function")
        depth = self.depth = self.depth + 1
        if depth > self.deepest or depth > self.policy.max_depth:
            if depth > self.policy.max_depth:
                raise too_deep(node, f"this is nested more than {self.policy.max_depth} deep")
            self.deepest = depth
        constant = self.rules[cls](self, node)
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
