"""Batches of Python values held in Arrow. Importing this package imports Arrow."""

from .arrays import Array, Mask, either
from .combine import concat, merge
from .convert import from_arrow, from_python, narrow
from .decimals import Decimals
from .model import (
    Bags,
    Column,
    Composed,
    Constant,
    Dicts,
    Encoded,
    Lists,
    Mixed,
    Objects,
    Scalars,
    Struct,
    Zoned,
)

__all__ = [
    "Array",
    "Bags",
    "Column",
    "Composed",
    "Constant",
    "Decimals",
    "Dicts",
    "Encoded",
    "Lists",
    "Mask",
    "Mixed",
    "Objects",
    "Scalars",
    "Struct",
    "Zoned",
    "concat",
    "either",
    "from_arrow",
    "from_python",
    "merge",
    "narrow",
]
