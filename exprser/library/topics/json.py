"""json. The hooks that would call an argument are not among the parameters."""

from __future__ import annotations

import json
from collections.abc import Iterator
from math import inf
from typing import Any

from ...budget.weight import weigh
from ...errors import LimitError
from ..costs import Arguments, amount, length
from ..declare import Topic
from ..entry import NOTHING, Callback, Cost, Demand, Feed, Trait, Use
from ..formats import PRINTED
from ..shapes import ANY, STR

TOPIC = Topic()

_PLAIN_GAP = 8
_REWRITES = 8


def _predict(
    obj: Any, *, indent: Any = None, separators: Any = None, default: Any = None, **_: Any
) -> Demand:
    """Each item gets separators, and an indent for every level above it."""
    step = amount(indent) or length(indent)
    if isinstance(separators, Iterator):
        return Demand(inf)  # it cannot be measured without using it up
    gap = weigh(separators)
    if not step and gap <= _PLAIN_GAP:
        return NOTHING
    # What `default` will make is unknown, but `_dumps` keeps it in proportion.
    size = step + (_REWRITES * weigh(obj) * (step + gap) if default and step + gap > 16 else 0)
    level = [obj]
    for depth in range(1000):  # about where Python stops
        size += len(level) * (2 * step * depth + gap + 2)
        containers = [value for value in level if isinstance(value, (dict, list, tuple))]
        if not containers:
            break
        if sum(map(len, containers)) > 1 << 25:
            return Demand(inf)
        level = [
            x for each in containers for x in (each.values() if isinstance(each, dict) else each)
        ]
    return Demand(size)


def _dumps(obj: Any, *, default: Any = None, **options: Any) -> str:
    """`default` is called again on what it returns, which would be recursion without a bound."""
    if not callable(default):
        return json.dumps(obj, default=default, **options)
    allowance = _REWRITES * weigh(obj) + 1000

    def bounded(value: Any) -> Any:
        nonlocal allowance
        allowance -= weigh(value)
        if allowance < 0:
            message = "the `default` of json.dumps keeps making values that need it again"
            raise LimitError("default-recursion", message, "return something that JSON can hold")
        return default(value)

    return json.dumps(obj, default=bounded, **options)


def _settle(arguments: Arguments) -> float | None:
    separators = arguments.get("separators")
    if "indent" in arguments:
        return None
    if separators is None or (separators.constant and weigh(separators.value) <= _PLAIN_GAP):
        return PRINTED
    return None


TOPIC.function(
    "json.loads(s, *, strict:peek=)",
    ANY,
    Cost(20, 1 / 4),
    "json.loads('{\"a\": [1]}')",
    {"a": [1]},
    kernel="json.loads",
    traits=Trait.DETACHES,
)
TOPIC.function(
    "json.dumps(obj, *, skipkeys:peek=, ensure_ascii:peek=, allow_nan:peek=, indent=, separators=, "
    "default:call=, sort_keys:peek=)",
    STR,
    Cost(30, 2, growth=PRINTED, predict=_predict, settle=_settle),
    'json.dumps({"a": None})',
    '{"a": null}',
    run=_dumps,
    calls=Callback(("obj",), Feed.PARTS, Use.READ),
    kernel="json.dumps",
)
