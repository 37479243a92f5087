"""The tree that a shipped function is made of.

Nodes are immutable and mean what the Python they are named for means. A tree holds its helpers,
constants and record types directly; only the wire turns them into tables.

A variable is an index into its function's `variables`, and has one owner: the function (its
parameters, and what `Let`, `Fold` and `Handler` bind), a `Lambda` (its parameters, and what `Let`
binds in its body) or a `Comprehension` (its loop targets). It is used only inside its owner.

`parameters.bind` replaces `Param` and `Pseudonym` nodes before a tree is analysed or compiled.

Nodes are tuples, so `==` does not tell kinds, or `1` from `1.0`, apart: compare encodings.
A long `match` over nodes takes its subject as `Any`, and reads children as attributes: mypy needs
minutes to narrow these unions, and about a second for each `Expr` that a pattern captures.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if not TYPE_CHECKING:
    # Until they are defined below. NamedTuple would compile each annotation that is a string.
    Expr = Target = Effects = Function = object

UNARY = ("-", "+", "~", "not")
BINARY = ("+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "@")
LOGIC = ("and", "or")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in", "is", "is not")
DISPLAYS = ("tuple", "list", "set")
COMPREHENSIONS = ("list", "set", "dict", "generator")
CONVERSIONS = ("", "s", "r", "a")
JUMPS = ("break", "continue")


class RecordType(NamedTuple):
    """A namedtuple or plain dataclass, reduced to what its values show."""

    kind: str
    """One of "namedtuple", "dataclass", "frozen" (a frozen dataclass), "row" (PySpark's), and the
    kinds of enum in `values.enums.BASES`."""
    name: str
    fields: tuple[str, ...]


class Const(NamedTuple):
    """A literal: a scalar or a compiled pattern."""

    value: Any


class Captured(NamedTuple):
    """A frozen value from outside the function. Nobody else holds or changes `value`."""

    name: str
    """How the source spelled it, such as `CFG['limit']`. For display only."""
    value: Any


class Param(NamedTuple):
    """The value of a parameter, which a run gives. Each use carries the whole declaration."""

    name: str
    type: str
    """One of `parameters.TYPES`, such as "date", or a list of one, such as "list[int]"."""
    min: Any = None
    max: Any = None
    choices: tuple[Any, ...] | None = None
    max_length: int | None = None


class Pseudonym(NamedTuple):
    """The keyed hash of `text`. Only the secret's name travels; the policy has the key."""

    secret: str
    text: Expr


class Var(NamedTuple):
    slot: int


class Unary(NamedTuple):
    op: str
    operand: Expr


class Binary(NamedTuple):
    op: str
    left: Expr
    right: Expr


class Logic(NamedTuple):
    op: str
    operands: tuple[Expr, ...]


class Compare(NamedTuple):
    """A chain with one more operand than `ops`. `is` has None, True or False on one side."""

    ops: tuple[str, ...]
    operands: tuple[Expr, ...]


class If(NamedTuple):
    test: Expr
    then: Expr
    otherwise: Expr


class Index(NamedTuple):
    value: Expr
    key: Expr


class Slice(NamedTuple):
    """`value[lower:upper:step]`; an absent bound is `Const(None)`."""

    value: Expr
    lower: Expr
    upper: Expr
    step: Expr


class Field(NamedTuple):
    """A declared field of a record, or a part of a library value such as a date's year."""

    value: Expr
    name: str


class Star(NamedTuple):
    """`*value` in a display, in arguments, or around a `Var` in an `Unpack`."""

    value: Expr


class Display(NamedTuple):
    kind: str
    items: tuple[Expr | Star, ...]


class Pair(NamedTuple):
    """`key: value` in a dict, or `**value` when `key` is None."""

    key: Expr | None
    value: Expr


class Dict(NamedTuple):
    pairs: tuple[Pair, ...]


class Unpack(NamedTuple):
    """A tuple or list target."""

    targets: tuple[Target | Star, ...]


class Loop(NamedTuple):
    """One `for target in source if test...` of a comprehension."""

    source: Expr
    target: Target
    tests: tuple[Expr, ...]


class Comprehension(NamedTuple):
    kind: str
    loops: tuple[Loop, ...]
    element: Expr | Pair
    """A `Pair` with a key exactly when `kind` is "dict"."""


class Hole(NamedTuple):
    """`{value!conversion:spec}`; an absent spec is `Const("")`."""

    value: Expr
    conversion: str
    spec: Expr


class Format(NamedTuple):
    """An f-string. Its literal parts are `Const` strings."""

    parts: tuple[Const | Hole, ...]


class Lambda(NamedTuple):
    """An inline function, allowed only where a library entry takes one."""

    params: tuple[Var, ...]
    body: Expr


class Keyword(NamedTuple):
    """`name=value` in a call, or `**value` if `name` is empty; the value is then a `Dict`."""

    name: str
    value: Expr | Lambda


class Call(NamedTuple):
    """A call of a library entry by its name. For a method's entry, the receiver comes first."""

    name: str
    args: tuple[Expr | Star | Lambda, ...]
    keywords: tuple[Keyword, ...] = ()


class Method(NamedTuple):
    """`receiver.name(...)`: whichever library entry has that name for the receiver's type."""

    receiver: Expr
    name: str
    args: tuple[Expr | Star | Lambda, ...]
    keywords: tuple[Keyword, ...] = ()


class Apply(NamedTuple):
    """A call of a helper."""

    function: Function
    args: tuple[Expr | Star, ...]
    keywords: tuple[Keyword, ...] = ()


class Host(NamedTuple):
    """A call of a function that the loader's policy provides."""

    name: str
    args: tuple[Expr | Star, ...]
    keywords: tuple[Keyword, ...] = ()


class Build(NamedTuple):
    """A new record."""

    record: RecordType
    args: tuple[Expr | Star, ...]
    keywords: tuple[Keyword, ...] = ()


class IsInstance(NamedTuple):
    value: Expr
    types: tuple[str, ...]
    """Names that `library.plain_type` knows."""


class IsType(NamedTuple):
    """`type(value) in types`: as `IsInstance`, but a subclass does not count."""

    value: Expr
    types: tuple[str, ...]


class Attempt(NamedTuple):
    """`attempt(lambda: ..., default)`. As in Python, `default` is evaluated first."""

    default: Expr
    action: Lambda


class Let(NamedTuple):
    """An assignment. As an expression it is `:=` and has a single `Var` target."""

    value: Expr
    targets: tuple[Target, ...]


class Update(NamedTuple):
    """`target op= value`."""

    target: Var | Index
    op: str
    value: Expr


class When(NamedTuple):
    test: Expr
    then: Effects
    otherwise: Effects


class Fold(NamedTuple):
    """A `for` loop, with its `else`."""

    source: Expr
    target: Target
    body: Effects
    otherwise: Effects


class Handler(NamedTuple):
    errors: tuple[str, ...]
    """Names that `library.error_type` knows."""
    message: Var | None
    """Receives `str()` of the error, which is not itself a value."""
    body: Effects


class Try(NamedTuple):
    body: Effects
    handlers: tuple[Handler, ...]
    otherwise: Effects


class Raise(NamedTuple):
    """Raises a new error, or, with an empty `error` inside a `Handler`, the one being handled."""

    error: str
    args: tuple[Expr, ...]


class Return(NamedTuple):
    value: Expr


class Yield(NamedTuple):
    """`yield value`, or `yield from` a `Star`. Makes its function a generator."""

    value: Expr | Star


class Jump(NamedTuple):
    kind: str


class Block(NamedTuple):
    """A helper's whole body, lowered. Its value is what `Return` gives, or None."""

    effects: Effects


class Function(NamedTuple):
    """A closed function. Its parameters are its first `arity` variables."""

    name: str
    """For display; empty for a lambda."""
    arity: int
    variables: tuple[str, ...]
    body: Expr | Block


class Step(NamedTuple):
    """One step of a job. What `op` and `options` mean is the runtime's business."""

    op: str
    inputs: tuple[int, ...]
    """Positions of earlier steps."""
    functions: tuple[Function | None, ...]
    options: dict[str, Any]
    """Plain values."""

    def label(self, position: int) -> str:
        """How messages name this step, given its position in the job."""
        return f"step {position + 1} ({self.op})"


Expr: TypeAlias = (
    Const | Captured | Param | Pseudonym | Var | Unary | Binary | Logic | Compare | If
    | Index | Slice | Field | Display | Dict | Comprehension | Format
    | Call | Method | Apply | Host | Build | IsInstance | IsType | Attempt | Let
)  # fmt: skip
Target: TypeAlias = Var | Unpack | Index
"""An `Index` target stores into a container."""
Effect: TypeAlias = Expr | Update | When | Fold | Try | Raise | Return | Yield | Jump
Effects: TypeAlias = tuple[Effect, ...]
Node: TypeAlias = Effect | Star | Pair | Unpack | Loop | Hole | Lambda | Keyword | Handler | Block


_LEAVES = frozenset({Const, Captured, Param, Var})
_NOT_NODES = frozenset({str, type(None), Function, RecordType})


def children(node: Node) -> list[Node]:
    """The nodes directly under `node`, in field order. A helper's body is not among them."""
    found: list[Any] = []
    if type(node) not in _LEAVES:
        for field in node:
            if type(field) is tuple:
                if field and type(field[0]) is not str:
                    found += field
            elif type(field) not in _NOT_NODES:
                found.append(field)
    return found


def rebuilt(node: Any, change: Callable[[Any], Any]) -> Any:
    """`node`, with `change` applied to each of its `children`."""

    def field(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(field, value))
        return value if type(value) in _NOT_NODES else change(value)

    return node._make(map(field, node)) if children(node) else node


def walk(node: Node) -> Iterator[Node]:
    """`node` and everything under it, parents first."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        if type(node) not in _LEAVES:
            pending += children(node)[::-1]


def functions(*roots: Function) -> list[Function]:
    """`roots` and every helper that they reach, each once, callees before their callers."""
    found: dict[int, Function] = {}

    def visit(function: Function) -> None:
        if id(function) not in found:
            for node in walk(function.body):
                if type(node) is Apply:
                    visit(node.function)
            found[id(function)] = function

    for root in roots:
        visit(root)
    return list(found.values())


def all_nodes(*roots: Function | None) -> Iterator[Node]:
    """Every node of `roots` and of their helpers. None, a step's absent function, is skipped."""
    for function in functions(*filter(None, roots)):
        yield from walk(function.body)


def calls_hosts(*roots: Function | None) -> bool:
    """Only a host function can read its surroundings, or keep anything between calls."""
    return any(type(node) is Host for node in all_nodes(*roots))
