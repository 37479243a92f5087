"""The functions of heapq that leave their arguments alone."""

from __future__ import annotations

from ..costs import ORDER, key
from ..declare import Topic
from ..entry import Feed
from ..results import items
from ..shapes import ANY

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
