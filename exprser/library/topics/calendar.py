"""The arithmetic of calendar. Its names of days and months follow the locale, and are absent."""

from __future__ import annotations

from ..declare import Topic
from ..entry import Cost
from ..operators import BINARY
from ..results import TUPLE
from ..shapes import ANY

TOPIC = Topic()
function = TOPIC.function

_COST = Cost(20)
# It begins with `year % 4`, which formats if `year` is text.
_LEAP = Cost(20, predict=lambda year: BINARY["%"](year, 4), safe=(int,))

function("calendar.isleap(year)", ANY, _LEAP, "calendar.isleap(2024)", True)
function("calendar.monthrange(year, month)", TUPLE, _COST, "calendar.monthrange(2024, 2)[1]", 29)
function("calendar.timegm(tuple)", ANY, _COST, "calendar.timegm((1970, 1, 2, 0, 0, 0))", 86400)
