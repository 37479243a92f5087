"""operator. `is_` is absent because identity does not travel. `del c[k]` ships as `delitem`."""

from __future__ import annotations

from ..costs import COPY, EACH, SMALL, moved
from ..declare import Topic
from ..entry import BULK, Cost, Passes, Trait
from ..operators import BINARY
from ..shapes import ANY, BOOL, INT, NONE

TOPIC = Topic()
function = TOPIC.function

TOPIC.expose("operator", "attrgetter itemgetter")

_SYMBOLS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "pow": "**",
    "or_": "|",
    "and_": "&",
}

for _name, _cost, _result in (
    ("add", COPY, 9),
    ("sub", EACH, 5),
    ("mul", Cost(rate=BULK, predict=BINARY["*"]), 14),
    ("truediv", EACH, 3.5),
    ("pow", Cost(predict=BINARY["**"]), 49),
    ("lshift", Cost(predict=BINARY["<<"]), 28),
    ("rshift", COPY, 1),
    ("and_", EACH, 2),
    ("or_", EACH, 7),
    ("xor", EACH, 5),
    ("eq", SMALL, False),
    ("ne", SMALL, True),
    ("lt", SMALL, False),
    ("le", SMALL, False),
    ("gt", SMALL, True),
    ("ge", SMALL, True),
):
    function(
        f"operator.{_name}(a, b, /)",
        ANY,
        _cost,
        f"operator.{_name}(7, 2)",
        _result,
        operator=_SYMBOLS.get(_name, ""),
    )

for _name, _result in (("neg", -7), ("pos", 7), ("abs", 7), ("invert", -8), ("inv", -8)):
    function(f"operator.{_name}(a, /)", ANY, EACH, f"operator.{_name}(7)", _result)

_MOD = Cost(predict=BINARY["%"])

function(
    "operator.floordiv(a, b, /)",
    ANY,
    EACH,
    "operator.floordiv(7, 2)",
    3,
    imports=True,
    operator="//",
)
function("operator.mod(a, b, /)", ANY, _MOD, "operator.mod(7, 2)", 1, imports=True, operator="%")
function("operator.index(a, /)", ANY, EACH, "operator.index(7)", 7)
function("operator.not_(a:peek, /)", BOOL, SMALL, "operator.not_([])", True)
function("operator.truth(a:peek, /)", BOOL, SMALL, "operator.truth([])", False)
function("operator.is_none(a:peek, /)", BOOL, SMALL, "operator.is_none(0)", False, since=(3, 14))
function(
    "operator.is_not_none(a:peek, /)", BOOL, SMALL, "operator.is_not_none(0)", True, since=(3, 14)
)
function("operator.concat(a:spine, b:spine, /)", ANY, COPY, "operator.concat([1], [2])", [1, 2])
function(
    "operator.getitem(a:peek, b, /)",
    ANY,
    EACH,
    'operator.getitem("ab", 1)',
    "b",
    traits=Trait.PICKS,
)
function("operator.contains(a, b, /)", BOOL, SMALL, "operator.contains([1], 1)", True)
function("operator.countOf(a, b, /)", INT, SMALL, "operator.countOf([1, 1], 1)", 2)
function("operator.indexOf(a, b, /)", INT, SMALL, "operator.indexOf([5, 6], 6)", 1)
function(
    "operator.delitem(a:peek, b, /)",
    NONE,
    Cost(growth=0, predict=moved),
    "operator.delitem([1], 0)",
    None,
    mutates=True,
    passes=Passes.POPS,
)
