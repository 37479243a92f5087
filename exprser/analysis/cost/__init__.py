"""Cost analysis: proves most work linear in the call's input, and places charges for the rest.

`sizes.py` has the model and `accounts.py` the bookkeeping. The other files have one rule for each
kind of term.
"""

from __future__ import annotations

from ..aliasing import Aliases
from ..ir import Invocation
from ..types import Types
from . import calls, data, operators  # noqa: F401  (they register their rules)
from .accounts import Accounts, Charges
from .control import assign
from .sizes import ONE, SMALL_TYPES, WHOLE, Estimate, pin

__all__ = ["Charges", "find_charges"]


def find_charges(root: Invocation, types: Types, aliases: Aliases, *, fold: bool) -> Charges:
    accounts = Accounts(types, aliases)
    for param in root.kids[:-1]:
        assign(accounts, param, Estimate().sized(ONE if types.of(param) in SMALL_TYPES else WHOLE))
    accounts.streamed.add(root)
    accounts.extending = any(term.extends for term in root.walk())
    result, is_range = accounts.visit(root), types.of(root) is range
    # Whoever gets the result may print or hash it. A fold's result only goes to the next call.
    if result.size is None and (accounts.shares or is_range) and not fold:
        accounts.read(result, 1 / 2, walks=is_range or root in aliases.lazy)
    for variable in accounts.carried:
        pin(*[accounts.estimates[definition].size for definition in variable.definitions])
    charges = accounts.charges
    if accounts.polynomial:
        charges.cost_class = "polynomial"
    elif accounts.metered or accounts.passes:
        charges.cost_class = "metered" if accounts.metered else "linear"
    return charges
