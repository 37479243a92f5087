"""unicodedata. Its answers follow the worker's Python, as those of str do."""

from __future__ import annotations

import unicodedata
from itertools import groupby
from typing import Any

from ..costs import SMALL
from ..declare import Topic
from ..entry import BULK, NOTHING, Cost, Demand
from ..shapes import ANY, BOOL, INT, STR

TOPIC = Topic()
function = TOPIC.function


def _normalize(form: Any, text: Any, /) -> Demand:
    """Each run of combining marks is put in order by insertion, which takes its square."""
    if not isinstance(text, str) or text.isascii():
        return NOTHING
    size = len(text) * (18 if form in ("NFKC", "NFKD") else 4)
    if len(text) < 256:
        return Demand(size)
    marks = {c for c in set(text) if unicodedata.combining(unicodedata.normalize("NFKD", c)[0])}
    runs = (len(list(run)) for marked, run in groupby(text, marks.__contains__) if marked)
    return Demand(size, 1, sum(run * run for run in runs) * 4 * BULK if marks else 0)


_NORMALIZE = Cost(2, predict=_normalize)

function(
    "unicodedata.normalize(form, unistr, /)",
    STR,
    _NORMALIZE,
    'unicodedata.normalize("NFKD", "ﬁ")',
    "fi",
)
function(
    "unicodedata.is_normalized(form, unistr, /)",
    BOOL,
    _NORMALIZE,
    'unicodedata.is_normalized("NFC", "é")',
    True,
)
function("unicodedata.lookup(name, /)", STR, Cost(10, growth=0), 'unicodedata.lookup("COMMA")', ",")
function(
    "unicodedata.name(chr, default=, /)", ANY, Cost(10, growth=90), 'unicodedata.name(",")', "COMMA"
)
for _name, _result in (("decimal", 7), ("digit", 7), ("numeric", 7.0)):
    _example = f'unicodedata.{_name}("7")'
    function(f"unicodedata.{_name}(chr, default:peek=, /)", ANY, Cost(), _example, _result)
for _name, _returns, _outcome in (
    ("category", STR, "Ll"),
    ("bidirectional", STR, "L"),
    ("east_asian_width", STR, "A"),
    ("decomposition", STR, "0065 0301"),
    ("combining", INT, 0),
    ("mirrored", INT, 0),
):
    _cost = Cost(growth=100) if _name == "decomposition" else SMALL
    function(f"unicodedata.{_name}(chr, /)", _returns, _cost, f'unicodedata.{_name}("é")', _outcome)
