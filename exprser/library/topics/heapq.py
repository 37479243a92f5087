"""heapq. Its functions that change a heap accept only a list."""

from __future__ import annotations

from typing import Any

from ...budget.weight import glance, weigh
from ..costs import ORDER, key
from ..declare import Topic
from ..entry import NOTHING, Cost, Demand, Feed, Trait
from ..results import items
from ..shapes import ANY, NONE

TOPIC = Topic()

for _name, _result in (("nlargest", [3, 2]), ("nsmallest", [1, 2])):
    TOPIC.function(
        f"heapq.{_name}(n, iterable, key:call=)",
        items(list, 1),
        ORDER,
        f"heapq.{_name}(2, [3, 1, 2])",
        _result,
        calls=key("iterable"),
        fresh=True,
        iterates=("iterable",),
        kernel=_name,
    )
TOPIC.function(
    "heapq.merge(*iterables, key:call=, reverse:peek=)",
    ANY,
    ORDER,
    "list(heapq.merge([1, 3], [2]))",
    [1, 2, 3],
    calls=key("iterables")._replace(feed=Feed.PARTS),
    lazy=True,
)

_LIGHT, _HEAVY = 256, 1 << 16


def _sift(heap: Any, /, *_: Any) -> Demand:
    """Refilling the root compares two children at each level, however large they are."""
    if not isinstance(heap, list) or not heap:
        return NOTHING
    steps, child, last = 0, 1, len(heap) - 1
    try:
        while child < last:
            left, right = heap[child], heap[child + 1]
            # Most comparisons are settled by a number, which the call's fixed steps pay for.
            cls = type(left)
            if cls is tuple and type(right) is tuple and left and right:
                cls = type(first := left[0])
                if (cls is float or cls is int) and first != right[0]:
                    left, right = first, right[0]
                else:
                    cls = tuple
            if cls is not float and (cls is not int or left.bit_length() > 64):
                weight = glance(left, _LIGHT) or weigh(left)
                if weight > _HEAVY:
                    # Following the path would mean making a comparison that is not paid for yet.
                    return Demand(0, 1, weigh(heap))
                steps += 4 + weight // 4
            child += child + 1 if left < right else child + 3
    except (TypeError, ArithmeticError):
        pass
    steps += 0 if glance(heap[-1], _LIGHT) else weigh(heap[-1])
    return Demand(0, 1, steps) if steps else NOTHING


_PUSH = Cost(4, 2, growth=0)
_POP = Cost(40, 2, predict=_sift)

for _signature, _returns, _cost, _call, _outcome in (
    ("heapify(heap, /)", NONE, ORDER, "heapify([2, 1])", None),
    ("heappush(heap:peek, item, /)", NONE, _PUSH, "heappush([2], 1)", None),
    ("heappushpop(heap:peek, item, /)", ANY, _POP, "heappushpop([1], 2)", 1),
    ("heapreplace(heap:peek, item, /)", ANY, _POP, "heapreplace([1], 0)", 1),
):
    TOPIC.function(f"heapq.{_signature}", _returns, _cost, f"heapq.{_call}", _outcome, mutates=True)
TOPIC.function(
    "heapq.heappop(heap:peek, /)",
    ANY,
    _POP,
    "heapq.heappop([1, 2])",
    1,
    mutates=True,
    traits=Trait.PICKS,
)
