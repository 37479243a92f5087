"""bisect. A search looks at only a few items, so a large sorted table is cheap to probe."""

from __future__ import annotations

from ..costs import key
from ..declare import Topic
from ..entry import Cost
from ..shapes import INT

TOPIC = Topic()

for _name, _result in (("bisect_right", 2), ("bisect_left", 1), ("bisect", 2)):
    TOPIC.function(
        f"bisect.{_name}(a:peek, x, lo=, hi=, *, key:call=)",
        INT,
        Cost(10, growth=0),
        f"bisect.{_name}([10, 20, 30], 20)",
        _result,
        calls=key("a"),
        kernel="bisect left" if _name == "bisect_left" else "bisect right",
    )
