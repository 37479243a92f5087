"""The function that a bound `Pseudonym` node calls. A payload cannot call it by name."""

from __future__ import annotations

from ...parameters.secrets import pseudonym
from ..declare import Topic
from ..entry import Cost, Passes
from ..shapes import STR

TOPIC = Topic({"exprser": type("exprser", (), {"pseudonym": pseudonym})})

TOPIC.function(
    "exprser.pseudonym(secret:peek, text, /)",
    STR,
    Cost(30, 1 / 8, growth=64),
    "",
    "",
    passes=Passes.HASHES,
)
