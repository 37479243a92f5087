"""Comparisons, tests of type, and the least or greatest of some arguments."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Column, Constant, Scalars, Struct, either, merge
from ....columns.arrays import ARROW_TYPES, BOOL, FLOAT, INT, positions
from .numbers import floats, inexact, ints
from .registry import Values, arrow_of, kernel

_NUMBERS = (INT, FLOAT, BOOL)
ORDERS = {
    "==": pc.equal,
    "!=": pc.not_equal,
    "<": pc.less,
    "<=": pc.less_equal,
    ">": pc.greater,
    ">=": pc.greater_equal,
}


def compare(symbol: str, a: Any, b: Any) -> tuple[Any, Any] | None:
    """The flags of a comparison and those of its unsure rows, if the types compare.

    UTF-8 sorts as code points do, so text compares as in Python.
    """
    unsure = None
    if a.type in _NUMBERS and b.type in _NUMBERS:
        if FLOAT in (a.type, b.type):
            unsure = either(inexact(a), inexact(b))
            a, b = floats(a), floats(b)
        else:
            a, b = ints(a), ints(b)
    return (ORDERS[symbol](a, b), unsure) if a.type == b.type else None


def _comparison(symbol: str) -> None:
    @kernel(symbol)
    def compute(a: Values, b: Values) -> Any:
        return compare(symbol, a, b)


for _symbol in ORDERS:
    _comparison(_symbol)


def _equality(symbol: str) -> None:
    @kernel(symbol)
    def of_unlike_types(a: Scalars | Constant, b: Scalars | Constant) -> Any:
        classes = {a.cls, b.cls}
        unlike = (
            len(classes) == 2 and classes <= ARROW_TYPES.keys() and classes - {int, float, bool}
        )
        return Constant(symbol == "!=", len(a)) if unlike else None

    @kernel(symbol)
    def of_tuples(a: Struct, b: Struct | tuple[Any, ...]) -> Any:
        others = b.parts if isinstance(b, Struct) else [Constant(part, len(a)) for part in b]
        same_kind = a.cls is tuple and getattr(b, "cls", tuple) is tuple
        if not same_kind or len(a.parts) != len(others):
            return None
        equal, unsure = pa.repeat(pa.scalar(True, BOOL), len(a)), None
        for x, y in zip(map(arrow_of, a.parts), map(arrow_of, others), strict=True):
            if x is None or y is None or not (found := compare("==", x, y)):
                return None
            equal = pc.and_(equal, found[0])
            unsure = either(unsure, found[1], pc.is_nan(x) if x.type == FLOAT else None)
        return equal if symbol == "==" else pc.invert(equal), unsure


_equality("==")
_equality("!=")


@kernel("isinstance")
def is_instance(classes: tuple[type, ...], exactly: bool, value: Column) -> Any:
    if not isinstance(value.cls, type):
        return None
    return Constant(value.cls in classes if exactly else issubclass(value.cls, classes), len(value))


def _extreme(name: str, better: str) -> None:
    @kernel(name)
    def of_two(first: Scalars | Constant, second: Scalars | Constant) -> Any:
        a, b = arrow_of(first), arrow_of(second)
        if a is None or b is None or not (found := compare(better, b, a)):
            return None
        replaces, unsure = found
        if a.type == b.type:
            return pc.if_else(replaces, b, a), unsure
        sides = (positions(pc.invert(replaces)), first), (positions(replaces), second)
        return merge([(rows, side.take(rows)) for rows, side in sides], len(first)), unsure


_extreme("min", "<")
_extreme("max", ">")
