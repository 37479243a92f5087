"""`xs[i]` and `xs[i : i + 3]` in a loop over a range, which reach each item only a few times.

Any other look-up may find the same item on every trip, and so has no bound.
"""

from __future__ import annotations

from typing import Any

from .. import tree as t
from .context import Context
from .terms import FIXED, Size, Term, bounded, total

_MAX_WIDTH = 16


def swept(cx: Context, whole: Term, lower: Any, upper: Any = None) -> Size:
    """A bound on what all trips together take from `whole` at `lower`, or up to `upper`."""
    frame, level = cx.frame, len(cx.ledger.loops)
    if type(whole.node) is not t.Var or not whole.steady or whole.level != level - 1:
        return None
    slot, start = _offset(lower)
    same, stop = (slot, start + 1) if upper is None else _offset(upper)
    counter = frame.facts.get(slot)
    if counter is None or not counter.detail or counter.level != level or same != slot:
        return None
    if not 0 < stop - start <= _MAX_WIDTH or slot in frame.variables.volatile:
        return None
    if frame.later and slot in frame.variables.rebound:
        return None
    size = frame.facts[whole.node.slot].size
    # A fixed part would be booked in full for each trip.
    return bounded(total([size], stop - start)) if size and size.get(FIXED, 0) <= 8 else None


def _offset(node: Any) -> tuple[int, int]:
    """The slot of `i` and `n`, in `i + n`; the slot is -1 for anything else."""
    if type(node) is t.Var:
        return node.slot, 0
    if type(node) is t.Binary and type(node.left) is t.Var and type(node.right) is t.Const:
        amount = node.right.value
        if type(amount) is int and node.op in ("+", "-"):
            return node.left.slot, amount if node.op == "+" else -amount
    return -1, 0
