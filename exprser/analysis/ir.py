"""The intermediate representation: the form of a function that the passes and the compiler read.

A tree shares nodes, and calls one helper from many places. A term stands for one place, so a pass
can keep its result in a dict keyed by terms. A term's `kids` are in order of evaluation:

    Call, Method    the receiver and arguments        Let       value, targets...
    Apply           arguments..., Invocation          Update    old, value (, the Var assigned)
    Comprehension   Loops..., element                 When      test, Block, Block
    Loop            source, target, tests...          Fold      source, target, Block, Block
    Lambda          parameters..., body               Try       Block, Block, Handlers...
    Attempt         default, the action's body        Handler   (message,) Block

Other kinds have their node's children. A `Var` that is assigned is a plain `Term`, called a
definition. A `Var` that is read is a `Read`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, get_args

from .. import tree as t
from ..library.entry import Entry, Param, Trait
from ..validate.calls import Fit
from .variables import Variables


class Term:
    __slots__ = ("extends", "kids", "node")

    def __init__(self, node: Any, kids: Sequence[Term] = ()) -> None:
        self.node = node
        self.kids = kids
        self.extends = False
        """The term may add to an accumulator or a string in place, since nothing else holds it."""

    def walk(self) -> Iterator[Term]:
        pending = [self]
        for term in pending:
            pending += term.kids
            yield term


class Variable:
    """One variable of one invocation."""

    __slots__ = ("counter", "definitions")

    def __init__(self, counter: bool) -> None:
        self.counter = counter
        """The variable only ever holds small ints."""
        self.definitions: list[Term] = []


class Read(Term):
    __slots__ = ("reaching", "steady", "variable")

    def __init__(
        self, node: t.Var, variable: Variable, reaching: tuple[Term, ...], steady: bool
    ) -> None:
        super().__init__(node)
        self.variable = variable
        self.reaching = reaching
        """The definitions that may have given the value. Empty if any of the variable's may have,
        on any trip of a loop."""
        self.steady = steady
        """The variable has a value, and nothing replaces that value while it is in use."""


class LibraryCall(Term):
    __slots__ = ("fits",)

    def __init__(self, node: Any, kids: Sequence[Term], fits: tuple[Fit, ...]) -> None:
        super().__init__(node, kids)
        self.fits = fits
        """The entries that the call may reach, the likeliest first."""

    @property
    def starred(self) -> bool:
        return t.Star in map(type, self.node.args)

    @property
    def picks_argument(self) -> bool:
        """The call returns one of several arguments, as `max(a, b)` does."""
        return len(self.node.args) > 1 and any(Trait.COMPARES in e.traits for e, _ in self.fits)


class Invocation(Term):
    """One call of a function, whose kids are its parameters and then its body."""

    __slots__ = (
        "falls_off",
        "leaves_loop",
        "mutates",
        "nesting",
        "results",
        "unbound",
        "variables",
    )

    def __init__(self, function: t.Function, variables: Variables) -> None:
        super().__init__(function)
        self.variables = variables
        self.results: list[Term] = []
        """The values that the function returns or, if it is a generator, yields."""
        self.falls_off = False
        """The function may reach the end of its statements, and so return None."""
        self.unbound = False
        """The function may read a variable that has no value."""
        self.leaves_loop = False
        """The function returns from inside a loop."""
        self.mutates = False
        """The function, or one of its helpers, may change a container."""
        self.nesting = 0
        """How deeply the function's loops and tries nest, in blocks as CPython counts them."""


def callback_sources(call: Term, entry_params: Sequence[Param], at: int) -> list[Term]:
    """The arguments whose items the callback at position `at` is called with."""
    callback = entry_params[at].callback
    over = callback.over if callback else ()
    return [kid for kid, param in zip(call.kids, entry_params, strict=True) if param.name in over]


def is_lazy(entry: Entry) -> bool:
    return entry.lazy or Trait.NESTS in entry.traits


def rules_of(visitor: type) -> dict[type, Any]:
    """For each kind of node `Name`, the visitor's method `_name`, if it has one."""
    names = {kind: f"_{kind.__name__.lower()}" for kind in (*get_args(t.Node), t.Function)}
    return {kind: getattr(visitor, name) for kind, name in names.items() if hasattr(visitor, name)}


def helper_arguments(apply: Term) -> list[Term] | None:
    """The argument for each parameter of a helper; None if a `*` hides the positions."""
    node, given = apply.node, apply.kids[:-1]
    if t.Star in map(type, node.args):
        return None
    named = dict(zip([each.name for each in node.keywords], given[len(node.args) :], strict=True))
    names = node.function.variables[len(node.args) : node.function.arity]
    return [*given[: len(node.args)], *[named[name] for name in names]]
