"""Names, and the state that lowering carries.

An expression resolves to an `Item`: a tree, or something that exists only at capture. The latter
becomes a tree when, and only when, its value is needed at run time.

A rule may raise an error without a place. `Scope.lower` adds the place of the syntax.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, TypeGuard, TypeVar

from ... import tree
from ...errors import CaptureError, ExprserError, Span
from ...parameters import Parameter, Secret
from ...policy import DEFAULT, Policy
from .. import lookups
from ..constants import Leaf, admit
from ..source import Definition, Source, Syntax
from ..trace import Known, Trace
from .adapters import is_enum_class, plain_scalar

T = TypeVar("T")

# Validation enforces the policy. These only stop lowering once it is far past that.
_MAX_DEPTH = 600
_WORK_PER_NODE = 5


class Closure:
    """A lambda or def written inside a shipped function."""

    def __init__(self, node: Syntax, scope: Scope, name: str = "") -> None:
        self.node = node
        self.scope = scope
        self.name = name


class Derived:
    """A function made of values: a bound method, a `partial`, an `itemgetter`."""

    def __init__(self, name: str, operands: list[Ready], call: Caller, method: str = "") -> None:
        self.name = name
        self.operands = operands
        """What it was made of, in the order of evaluation."""
        self.call = call
        self.method = method
        """The method's name, if it is one. Its receiver is then the one operand."""

    @property
    def is_computed(self) -> bool:
        return any(is_computed(operand.item) for operand in self.operands)


class Caught:
    """The `e` of `except ... as e`."""

    def __init__(self, name: str) -> None:
        self.message = Variable(name)
        self.deleted = False
        """An inner handler takes the same name, and so unbinds it."""


Item: TypeAlias = tree.Expr | Known | Closure | Derived | Caught
Caller: TypeAlias = "Callable[[Scope, list[ast.expr], list[ast.keyword]], Item]"


class Ready(ast.expr):
    """A node of made-up syntax that holds an item which is already resolved."""

    _fields = ()
    item: Item


def ready(item: Item, at: ast.AST | None = None) -> Ready:
    node = Ready()
    node.item = item
    return ast.copy_location(node, at) if at else node


class Variable:
    def __init__(self, name: str, writes: int = 0) -> None:
        self.name = name
        self.writes = writes
        """How many places assign it; being a parameter does not count."""
        self.settled = not writes
        """No later statement assigns the variable."""
        self.fixed: Item | None = None
        """The variable's value, if that is known at capture."""
        self.catches = False
        """Only `except ... as` assigns it."""


class FrameLayout:
    """The variables of one `tree.Function`, numbered as they are first mentioned."""

    def __init__(self) -> None:
        self.slots: dict[Variable, int] = {}

    def var(self, variable: Variable) -> tree.Var:
        return tree.Var(self.slots.setdefault(variable, len(self.slots)))

    def function(self, name: str, arity: int, body: tree.Expr | tree.Block) -> tree.Function:
        names = [variable.name for variable in self.slots]
        for at in reversed(range(arity)):
            # A lifted variable may be named like a parameter, which keywords must still find.
            while names[at] in names[at + 1 : arity]:
                names[at] += "_"
        return tree.Function(name, arity, tuple(names), body)


class Session:
    """One function being lowered, with its helpers."""

    def __init__(self, trace: Trace, policy: Policy) -> None:
        self.trace = trace
        self.policy = policy
        self.max_work = _WORK_PER_NODE * max(policy.max_nodes, DEFAULT.max_nodes)
        self.depth = 0
        self.work = 0
        self.pattern_seconds = 0.0
        self.pattern_parts: list[tuple[str, object]] = []
        """The named values that the pattern being lowered is put together from."""
        self.leaves: dict[int, Leaf] = {}
        """Where each `Captured` node came from, by its `id`."""
        self.places: dict[int, tuple[object, Source, ast.AST]] = {}
        self.definitions: dict[int, Definition] = {}
        self.helpers: dict[Hashable, Any] = {}
        """What each helper became, by its constant arguments."""
        self.active: set[Hashable] = set()
        self.assigned: set[Variable] = set()
        """The variables that surely have a value at the point being lowered."""
        self.unknown: list[tuple[str, tree.Expr]] = []
        self.embeds_payload = False
        """The function calls one that came as a payload."""
        self._literal_bytes = 0
        self._nodes: dict[Leaf, tree.Captured] = {}
        self._frozen: dict[tuple[int, bool], Any] = {}

    def captured(self, known: Known, disclosed: bool) -> tree.Captured:
        leaf = Leaf(self.trace.slot(known), known.name, disclosed)
        if (leaf.slot, disclosed) not in self._frozen:
            limit = self.policy.max_payload_bytes
            self._frozen[leaf.slot, disclosed] = admit(known.value, leaf, limit)
        if leaf not in self._nodes:
            self._nodes[leaf] = tree.Captured(known.name, self._frozen[leaf.slot, disclosed])
            self.leaves[id(self._nodes[leaf])] = leaf
        return self._nodes[leaf]

    def literal(self, value: object) -> tree.Const:
        """A `Const`. One literal can be written out many times, so their sizes are added up."""
        self._literal_bytes += value.__sizeof__()
        if self._literal_bytes > max(self.policy.max_payload_bytes, DEFAULT.max_payload_bytes):
            raise CaptureError(
                "payload-too-large", "the function's literals are too large", "capture them"
            )
        return tree.Const(value)

    def stand_in(self, name: str, node: tree.Expr) -> tree.Expr:
        """Notes that `node` takes the place of something that a static check cannot know."""
        self.unknown.append((name, node))
        return node

    def span(self, node: object) -> Span | None:
        """The source of a node of the tree."""
        if id(node) not in self.places:
            return None
        _, source, syntax = self.places[id(node)]
        return source.span(syntax)


RULES: dict[type, Callable[[Scope, Any], Any]] = {}


def rule(*kinds: type) -> Callable[[Callable[[Scope, Any], T]], Callable[[Scope, Any], T]]:
    """Registers how to lower these kinds of syntax."""

    def register(function: Callable[[Scope, Any], T]) -> Callable[[Scope, Any], T]:
        RULES.update(dict.fromkeys(kinds, function))
        return function

    return register


class Scope:
    """One of Python's scopes: a function, a lambda or a comprehension."""

    def __init__(
        self, session: Session, definition: Definition, holder: Known, frame: FrameLayout
    ) -> None:
        self.session = session
        self.trace = session.trace
        self.definition = definition
        self.holder = holder
        """Where free names are looked up: a live function, a `Definition`, or a text's `names`."""
        self.frame = frame
        self.variables: dict[str, Variable] = {}
        self.handling: Caught | None = None

    @property
    def is_text(self) -> bool:
        return type(self.holder.value) is dict

    def inner(self, frame: FrameLayout | None = None) -> Scope:
        scope = Scope(self.session, self.definition, self.holder, frame or self.frame)
        scope.variables = self.variables.copy()
        return scope

    def declare(self, names: Iterable[str], writes: Counter[str]) -> list[Variable]:
        """Makes the parameters `names`, and whatever else is written, local to this scope."""
        params = [Variable(self.mangled(name), writes[name]) for name in names]
        written = [Variable(self.mangled(name), count) for name, count in writes.items()]
        for variable in written + params:
            self.variables[variable.name] = variable
        self.session.assigned.update(params)
        return params

    def mangled(self, name: str) -> str:
        owner = self.definition.owner.lstrip("_")
        is_private = owner and name.startswith("__") and not name.endswith("__")
        return f"_{owner}{name}" if is_private else name

    def lookup(self, name: str) -> Item:
        name = self.mangled(name)
        if variable := self.variables.get(name):
            if variable.catches and variable.fixed is None:
                message = f"`{name}` exists only inside its `except`"
                raise CaptureError("unknown-name", message, f"keep `str({name})` in a variable")
            return self.frame.var(variable) if variable.fixed is None else variable.fixed
        holder = self.holder.value
        read: Callable[[Any, Any], Any] = lookups.given if self.is_text else lookups.resolved
        key: object = name
        if type(holder) is FunctionType:
            free = holder.__code__.co_freevars
            read, key = (
                (lookups.cell, free.index(name)) if name in free else (lookups.variable, name)
            )
        known = self.trace.read(read, self.holder, Known(key), name)
        if known.value is lookups.MISSING:
            raise CaptureError(
                "unknown-name",
                f"`{name}` is not defined",
                "text sees only its parameters, the library and what names= gives it"
                if self.is_text
                else "every name is resolved when the function is serialized: define it before",
            )
        return known

    def lower(self, node: ast.AST) -> Any:
        """What the rule for `node` gives."""
        session = self.session
        session.depth += 1
        session.work += type(node) is not ast.Constant and type(node) is not Ready
        try:
            if session.depth > _MAX_DEPTH:
                raise too_deep()
            if session.work > session.max_work:
                raise CaptureError(
                    "too-many-nodes", "the function and its helpers are too large", "split the work"
                )
            lower: Callable[[Scope, Any], Any] = RULES.get(type(node), unsupported)
            return self.placed(lower(self, node), node)
        except ExprserError as error:
            raise self.located(error, node) from None
        finally:
            session.depth -= 1

    def resolve(self, node: ast.expr) -> Item:
        item: Item = self.lower(node)
        return item

    def value(self, node: ast.expr) -> tree.Expr:
        """The tree that computes `node` at run time."""
        return self.shipped(self.resolve(node), node)

    def shipped(self, item: Item, node: ast.AST, disclosed: bool = False) -> tree.Expr:
        try:
            return self.placed(self._tree(item, disclosed), node)
        except ExprserError as error:
            raise self.located(error, node) from None

    def placed(self, result: T, node: ast.AST) -> T:
        if hasattr(node, "lineno"):
            self.session.places.setdefault(id(result), (result, self.definition.source, node))
        return result

    def located(
        self, error: ExprserError, first: ast.AST, last: ast.AST | None = None
    ) -> CaptureError:
        span = error.span or self.definition.source.span(first, last)
        return CaptureError(error.code, error.message, error.hint, span)

    def _tree(self, item: Item, disclosed: bool) -> tree.Expr:
        if isinstance(item, Caught):
            name = item.message.name
            raise CaptureError(
                "error-as-value",
                f"the caught error `{name}` is not a value",
                f'use its message: `str({name})` or `f"{{{name}}}"`',
            )
        if isinstance(item, Closure | Derived):
            raise _not_a_value(f"`{item.name}`" if item.name else "a lambda")
        if not isinstance(item, Known):
            return item
        for usage in item.usages:
            usage.shipped = True
        if item.parts is not None:
            return tree.Display("tuple", tuple(self._tree(p, disclosed) for p in item.parts))
        if item.slot is None:
            return self.session.literal(item.value)
        if item.value is lookups.UNKNOWN:
            return self.session.stand_in(item.name, tree.Captured(item.name, None))
        if type(item.value) in (Parameter, Secret):
            raise misused(item)
        if is_enum_class(item):
            hint = f"for its members, make `list({item.name})` before the function"
            raise _not_a_value(f"`{item.name}`", hint)
        if callable(item.value) or isinstance(item.value, ModuleType | Definition):
            raise _not_a_value(f"`{item.name}`")
        return self.session.captured(plain_scalar(self, item), disclosed)


def is_unknown(item: object) -> bool:
    return isinstance(item, Known) and item.value is lookups.UNKNOWN


def is_computed(item: Item) -> TypeGuard[tree.Expr]:
    return not isinstance(item, Known | Closure | Derived | Caught)


def bad_call(message: str, hint: str = "check the arguments") -> CaptureError:
    return CaptureError("bad-call", message, hint)


_ALTERNATIVES = {
    r"(\w+\.)?p?print|log(ging|ger)?\.(debug|info|warning|error)": (
        "see each step's first records with job.preview(source) or `exprser run --preview`"
    ),
    r"hash": "`zlib.crc32(repr(value).encode())` gives the same number in every process",
    r"(\w+\.)?random(\.\w+)?|randint": (
        "use job.sample, or derive a number from the record, as `zlib.crc32(text.encode())` does"
    ),
    r"(uuid\.)?uuid[14]": "derive it from the record: `uuid.uuid5(uuid.NAMESPACE_URL, text)`",
    r"(fnmatch\.)?fnmatch": "use `fnmatch.fnmatchcase`, which is the same on every system",
    r"(np|numpy)\.(sqrt|exp|log|log2|log10|sin|cos|tanh|floor|ceil|isnan)": (
        "for one number, use the function of that name in `math`; arrays need a host function"
    ),
}
"""Hints by how a refused function is spelled, where computing it beforehand cannot help."""


def not_in_library(name: str) -> CaptureError:
    hint = next(
        (hint for spelling, hint in _ALTERNATIVES.items() if re.fullmatch(spelling, name)),
        "compute it before the function, or install it on workers with @exprser.host_function",
    )
    return CaptureError("not-in-library", f"`{name}` is not in the library of pure functions", hint)


def misused(known: Known) -> CaptureError:
    """The error for a parameter used without `.value`, or a secret used outside `pseudonym`."""
    if type(known.value) is Parameter:
        message = f"`{known.name}` declares a parameter, and is not its value"
        return CaptureError("bad-parameter", message, f"write `{known.name}.value`")
    return CaptureError(
        "bad-secret",
        f"`{known.name}` is a secret, which shipped code cannot read",
        f"its only use is `exprser.pseudonym({known.name}, text)`",
    )


def too_deep() -> CaptureError:
    return CaptureError(
        "too-deep", "the function is nested too deeply", "move parts of it into helpers"
    )


def _not_a_value(what: str, hint: str = "") -> CaptureError:
    return CaptureError(
        "function-as-value",
        f"{what} is used as a value, but no function, class or module is one",
        hint or "call it, or pass it straight to `key=`, `map`, `filter` or `reduce`",
    )


_INSTEAD = {
    "With": ("`with`", "shipped code does no I/O; use a host function"),
    "Match": ("`match`", "use `if` and `elif`"),
    "ClassDef": ("a class", "define it outside the function"),
    "Global": ("`global`", "captured values are frozen; return the new value"),
    "Nonlocal": ("`nonlocal`", "captured values are frozen; return the new value"),
    "Yield": ("the value of `yield`", "write it as a statement, in an @exprser.helper"),
    "YieldFrom": ("the value of `yield from`", "write it as a statement, in an @exprser.helper"),
    "TemplateStr": ("a t-string", "use an f-string"),
    "Slice": ("a slice inside a tuple", "arrays need a host function"),
    "TryStar": ("`except*`", "use `except`"),
}


def unsupported(scope: Scope, node: ast.AST) -> Any:
    kind = type(node).__name__
    raise syntax_error(*_INSTEAD.get(kind, (f"this syntax ({kind})", "use a host function")))


def syntax_error(what: str, hint: str) -> CaptureError:
    return CaptureError("unsupported-syntax", f"{what} cannot be shipped", hint)
