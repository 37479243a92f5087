"""string: its constants, and capwords."""

from __future__ import annotations

from ..declare import Topic
from ..entry import Cost
from ..shapes import ANY

TOPIC = Topic()

TOPIC.expose("string", "ascii_letters ascii_lowercase ascii_uppercase digits hexdigits octdigits")
TOPIC.expose("string", "printable punctuation whitespace")
TOPIC.function(
    "string.capwords(s, sep=)", ANY, Cost(10, growth=3), 'string.capwords("a  b")', "A B"
)
