"""Numbers and times as the text that Python gives for them."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import DATETIME, FLOAT, TEXT, Array

_PLAIN_FLOATS = 1e-4, 1e10
"""Between these, both Arrow and Python write a float's shortest digits with no exponent."""


def text(value: str) -> Any:
    """An Arrow scalar."""
    return pa.scalar(value, TEXT)


def joined(*parts: Array | str, separator: str = "") -> Array:
    """Each row's parts, end to end. A `str` is the same in every row."""
    arguments = [text(part) if isinstance(part, str) else part for part in (*parts, separator)]
    return pc.binary_join_element_wise(*arguments)


def scalar_texts(array: Array) -> Array:
    """The `repr` of ints and floats, or the `isoformat` of dates and datetimes. Nulls stay null."""
    texts = array.cast(TEXT)
    if array.type == DATETIME:
        return pc.replace_substring(pc.replace_substring(texts, ".000000", ""), " ", "T")
    if array.type != FLOAT:
        return texts
    whole = pc.equal(pc.trunc(array), array)
    if whole.true_count:
        texts = joined(texts, pc.if_else(whole, text(".0"), text("")))
    size = pc.abs(array)
    low, high, zero = (pa.scalar(bound, FLOAT) for bound in (*_PLAIN_FLOATS, 0.0))
    plain = pc.or_(pc.and_(pc.greater_equal(size, low), pc.less(size, high)), pc.equal(size, zero))
    if not plain.false_count:
        return texts
    odd = pc.invert(plain.fill_null(True))
    return pc.replace_with_mask(
        texts, odd, pa.array(map(repr, array.filter(odd).to_pylist()), TEXT)
    )
