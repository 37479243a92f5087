"""What can be known of a validated function without running it.

Each pass has its own result, and uses only the passes before it:

    flow      a term for each evaluation of a node, and the assignments that reach each variable
    types     each term's shape
    aliasing  which values may be changed, or may hold an iterator or a constant
    cost      where the compiled code must charge its budget

No pass is trusted to keep a payload inside the library: `compile/verify.py` checks the result.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .. import tree as t
from ..errors import PayloadError
from ..library.shapes import Shape
from .accumulators import growing_nodes
from .aliasing import Aliases, find_aliases
from .cost import Charges, find_charges
from .flow import follow
from .ir import Invocation
from .types import Types, infer_types

__all__ = ["Analysis", "analyse", "changes_argument", "grows_accumulator", "result_shape"]


class Analysis(NamedTuple):
    root: Invocation
    types: Types
    aliases: Aliases
    charges: Charges

    @property
    def shape(self) -> Shape:
        """The result's."""
        return self.types.shapes[self.root]

    @property
    def cost(self) -> str:
        """One of "constant", "linear", "polynomial" and "metered"."""
        return self.charges.cost_class

    @property
    def superlinear(self) -> bool:
        """Whether a loop over the whole of something lies inside another loop."""
        return self.charges.superlinear

    @property
    def shares_constants(self) -> bool:
        """Whether a caller or a host function may get hold of a mutable constant."""
        return self.aliases.leaks_constant


def analyse(function: t.Function, shapes: Sequence[Shape] = (), *, fold: bool = False) -> Analysis:
    """Runs every pass on a call whose arguments have these shapes.

    With `fold`, nothing else holds the first argument, and the result is the next call's.
    """
    try:
        root = follow(function, fold=fold)
        types = infer_types(root, shapes)
        aliases = find_aliases(root, types, fold=fold)
        return Analysis(root, types, aliases, find_charges(root, types, aliases, fold=fold))
    except RecursionError:
        raise _too_deep() from None


def result_shape(function: t.Function, shapes: Sequence[Shape] = ()) -> Shape:
    """The shape of a call's result, from type inference alone."""
    try:
        root = follow(function)
        return infer_types(root, shapes).shapes[root]
    except RecursionError:
        raise _too_deep() from None


def changes_argument(function: t.Function) -> bool:
    """Whether a function may change its first argument, as `acc.append(x)` does."""
    root = follow(function)
    return root.mutates and root.kids[0] in find_aliases(root, infer_types(root)).copies


def grows_accumulator(function: t.Function) -> bool:
    """Whether a fold's function only extends its first argument, as `acc + [x]` does."""
    return bool(growing_nodes(function.body, 0))


def _too_deep() -> PayloadError:
    return PayloadError("too-deep", "the function nests too deeply to be followed")
