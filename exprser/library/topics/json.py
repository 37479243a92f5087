"""json. The hooks that would call an argument are not among the parameters."""

from __future__ import annotations

from typing import Any

from ...shapes import ANY, STR
from ..costs import Arguments, amount, length, weigh
from ..declare import Topic
from ..entry import NOTHING, Callback, Cost, Demand, Feed, Use
from ..formats import PRINTED

TOPIC = Topic()


def _dumps(obj: Any, *, indent: Any = None, separators: Any = None, **_: Any) -> Demand:
    """Each item gets separators, and an indent for every level above it."""
    step = amount(indent) or length(indent)
    gap = sum(map(length, separators)) if isinstance(separators, (tuple, list)) else 0
    if hasattr(separators, "__iter__") and not isinstance(separators, (tuple, list, str)):
        gap = weigh(list(separators)) if length(separators) else 1 << 40
    if not step and gap <= 8:
        return NOTHING
    size, depth, level = step, 0, [obj]
    # Python stops at a cycle, and at about this depth.
    while level and depth < 1000 and size < 1 << 40:
        size += len(level) * (2 * step * depth + gap + 2)
        depth += 1
        level = [part for value in level for part in _parts(value)]
    return Demand(size)


def _parts(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, (list, tuple)) else ()


def _settle_dumps(arguments: Arguments) -> float | None:
    separators = arguments.get("separators")
    if "indent" in arguments:
        return None
    if separators is None or (separators.constant and weigh(separators.value) <= 8):
        return PRINTED
    return None


TOPIC.function(
    "json.loads(s, *, strict:peek=)", ANY, Cost(20, 1 / 4), "json.loads('{\"a\": [1]}')", {"a": [1]}
)
TOPIC.function(
    "json.dumps(obj, *, skipkeys:peek=, ensure_ascii:peek=, allow_nan:peek=, indent=, separators=, "
    "default:call=, sort_keys:peek=)",
    STR,
    Cost(30, 2, growth=PRINTED, predict=_dumps, settle=_settle_dumps),
    'json.dumps({"a": None})',
    '{"a": null}',
    calls=Callback(("obj",), Feed.PARTS, Use.READ),
)
