"""The types and cost of a tree, without running or compiling it.

`analyse` follows a validated function once and gives a `Term` for each node: its shape, a bound
on its size, and the sites at which the compiled code must charge its budget. `terms.py` has the
model, `ledger.py` the accounting, and the other files one rule per kind of node.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .. import tree as t
from ..budget.meter import Constant
from ..errors import PayloadError
from ..library.shapes import ANY, Shape
from . import calls, data, effects, operators  # noqa: F401  (they register their rules)
from .accumulators import growing_nodes
from .context import Context, Frame
from .functions import enter
from .ledger import SMALL_TYPES
from .terms import HOLDS, LAZY, SHARED, WHOLE, Term

__all__ = ["Analysis", "analyse", "grows_in_place"]


class Analysis(NamedTuple):
    shape: Shape
    """The result's."""
    cost: str
    """One of "constant", "linear", "polynomial" and "metered"."""
    superlinear: bool
    """It has a loop over the whole of something inside another loop."""
    shares_constants: bool
    """The result may be, or hold, a mutable constant."""
    call: Term
    frame: Frame
    constants: dict[int, Constant]
    decimal: bool
    """It makes or holds a Decimal."""


def _argument(shape: Shape) -> Term:
    arg = Term(None).small(shape)
    return arg if shape.type in SMALL_TYPES else arg.sized(WHOLE)


_ANY_ARGUMENT = _argument(ANY)


def analyse(
    function: t.Function,
    shapes: Sequence[Shape] = (),
    *,
    groups: frozenset[str] | None = None,
    owned: bool = False,
) -> Analysis:
    """What holds for `function` when its arguments have these shapes.

    With `owned`, nothing else holds its first argument, which may then be updated in place.
    """
    cx = Context(groups)
    args = [*map(_argument, shapes)] if shapes else [_ANY_ARGUMENT] * function.arity
    try:
        call = enter(cx, function, args, growing_nodes(function.body, 0) if owned else None)
    except RecursionError:
        raise PayloadError("too-deep", "the function nests too deeply to be followed") from None
    ledger = cx.ledger
    if call.size is None and (ledger.tangled or call.shape.type is range) and not owned:
        ledger.read(call, 1 / 2, walks=call.shape.type is range or bool(call.taint & LAZY))
    if cx.polynomial:
        cost = "polynomial"
    else:
        cost = "metered" if ledger.metered else "linear" if ledger.passes else "constant"
    shares = bool((call.taint | cx.frame.taint) & (SHARED | SHARED << HOLDS))
    return Analysis(
        call.shape, cost, cx.superlinear, shares, call, cx.frame, cx.constants, cx.decimal
    )


def grows_in_place(function: t.Function) -> bool:
    """Whether `function` only extends its first argument, as `acc + [x]` does."""
    return function.arity > 0 and bool(growing_nodes(function.body, 0))
