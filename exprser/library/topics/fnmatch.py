"""fnmatch.fnmatchcase. The module's other functions fold case as the machine's paths do."""

from __future__ import annotations

from typing import Any

from ..costs import length
from ..declare import Topic
from ..entry import BULK, Cost, Demand
from ..shapes import BOOL

TOPIC = Topic()


def _match(name: Any, pat: Any) -> Demand:
    """Each `*` becomes an atomic group, so a match takes at most the product of the lengths.

    Translating is quadratic for a pattern of unclosed brackets.
    """
    size = length(pat)
    return Demand(0, 1, size * (size + length(name) * BULK))


TOPIC.function(
    "fnmatch.fnmatchcase(name, pat)",
    BOOL,
    Cost(10, 1, 0, _match),
    'fnmatch.fnmatchcase("a.log", "*.log")',
    True,
)
