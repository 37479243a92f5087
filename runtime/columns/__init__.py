"""Batches of Python values held in Arrow. Importing this package imports Arrow."""

from .arrays import Array, Mask, either
from .combine import concat, merge
from .convert import from_arrow, from_python, narrow
from .decimals import Decimals
from .model import Bags, Column, Constant, Dicts, Encoded, Lists, Mixed, Objects, Scalars, Struct

__all__ = [
    "Array",
    "Bags",
    "Column",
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
    "concat",
    "either",
    "from_arrow",
    "from_python",
    "merge",
    "narrow",
]
