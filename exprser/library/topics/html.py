"""html."""

from __future__ import annotations

from ..declare import Topic
from ..entry import Cost
from ..results import alike
from ..shapes import STR

TOPIC = Topic()
function = TOPIC.function

function("html.escape(s, quote:peek=)", alike(STR), Cost(6, 1 / 4, 6), 'html.escape("<")', "&lt;")
function("html.unescape(s)", alike(STR), Cost(6, 4), 'html.unescape("&lt;")', "<")
