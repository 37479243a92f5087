"""functools.reduce."""

from __future__ import annotations

from ..costs import EACH
from ..declare import Topic
from ..entry import Callback, Feed, Trait, Use
from ..shapes import ANY

TOPIC = Topic()

TOPIC.function(
    "functools.reduce(function:call, iterable:spine, /, initial:peek=)",
    ANY,
    EACH,
    "functools.reduce(lambda a, b: a * b, [2, 3, 4])",
    24,
    calls=Callback(("iterable",), Feed.FOLD, Use.EMIT, 2),
    traits=Trait.STREAMS,
    iterates=("iterable",),
)
