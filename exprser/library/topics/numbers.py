"""The methods of int, float and complex."""

from __future__ import annotations

from typing import Any

from .. import costs
from ..costs import EACH, SCAN, SMALL, amount, big_int, grows_with
from ..declare import Topic
from ..entry import Cost, Demand
from ..results import RATIO
from ..shapes import BOOL, BYTES, FLOAT, INT, STR, Shape

TOPIC = Topic()
function, method = TOPIC.function, TOPIC.method


def _to_bytes(number: Any, /, length: Any = 1, byteorder: Any = "", signed: Any = False) -> Demand:
    return Demand(amount(length))


def _from_bytes(bytes: Any, byteorder: Any = "", signed: Any = False) -> Demand:
    return big_int(8 * costs.length(bytes))


method("float.is_integer()", BOOL, SMALL, "(2.0).is_integer()", True, kernel="is_integer")
method("float.as_integer_ratio()", RATIO, Cost(growth=40), "(0.5).as_integer_ratio()", (1, 2))
method("float.conjugate()", FLOAT, SMALL, "(1.5).conjugate()", 1.5)
method("float.hex()", STR, SMALL, "(0.5).hex()", "0x1.0000000000000p-1")
function("float.fromhex(string, /)", FLOAT, SCAN, 'float.fromhex("0x1p-1")', 0.5)

method("int.is_integer(self:peek)", BOOL, SMALL, "(2).is_integer()", True, since=(3, 12))
method("int.as_integer_ratio()", RATIO, EACH, "(3).as_integer_ratio()", (3, 1))
method("int.conjugate()", INT, EACH, "(3).conjugate()", 3)
method("int.bit_length(self:peek)", INT, SMALL, "(5).bit_length()", 3)
method("int.bit_count()", INT, SCAN, "(5).bit_count()", 2)
method(
    "int.to_bytes(length=, byteorder=, *, signed:peek=)",
    BYTES,
    Cost(predict=_to_bytes, settle=grows_with("length", absent=1, scale=1 / 2)),
    '(258).to_bytes(2, "big")',
    b"\x01\x02",
)
function(
    "int.from_bytes(bytes, byteorder=, *, signed:peek=)",
    INT,
    Cost(predict=_from_bytes, gather=("bytes",)),
    'int.from_bytes(b"\\x01\\x02", "big")',
    258,
)

method("complex.conjugate()", Shape(complex), SMALL, "complex(1, 2).conjugate()", 1 - 2j)
