"""Decimals of up to 18 digits, held as integers.

The default context keeps 28 digits, so sums and products that fit in 64 bits are never rounded.
"""

from __future__ import annotations

from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import INT, TEXT, Array, Mask, as_mask, integer, string
from .model import Composed
from .text import joined

MAX_PLACES = 18
POWERS = pa.array([10**places for places in range(MAX_PLACES + 1)], INT)


class Decimals(Composed):
    """Row i is `units[i] / 10 ** places[i]`, written with that many places. No zero is negative.

    Both arrays are of int64.
    """

    cls = Decimal

    def __init__(self, units: Array, places: Array) -> None:
        super().__init__(units, places)
        self.units, self.places = units, places

    def to_python(self) -> list[Any]:
        texts = joined(self.units.cast(TEXT), self.places.cast(TEXT), separator="E-")
        return list(map(Decimal, texts.to_pylist()))


def parse_decimals(texts: Array) -> tuple[Decimals, Mask]:
    """The value of each text, and the rows that are not plain enough to have been read."""
    plain = pc.match_substring_regex(texts, r"\A-?[0-9]+(?:\.[0-9]+)?\z")
    plain = pc.and_(plain, pc.less_equal(pc.binary_length(texts), integer(MAX_PLACES)))
    if plain.false_count:
        texts = pc.if_else(plain, texts, string("0"))
    units = pc.replace_substring(texts, ".", "").cast(INT)
    point = pc.find_substring(texts, ".").cast(INT)
    after = pc.subtract(pc.binary_length(texts), pc.add(point, integer(1)))
    places = pc.if_else(pc.less(point, integer(0)), integer(0), after)
    negative_zero = pc.and_(pc.equal(units, integer(0)), pc.starts_with(texts, "-"))
    return Decimals(units, places), as_mask(pc.or_(pc.invert(plain), negative_zero))


def of_values(values: list[Decimal]) -> tuple[Decimals, Mask]:
    return parse_decimals(pa.array(list(map(str, values)), TEXT))
