"""Batches of Python values held in Arrow. Importing this package imports Arrow."""

from .arrays import Array, Mask, either
from .combine import concat, merge
from .convert import from_arrow, from_python, narrow, to_arrow
from .model import Column, Constant, Dicts, Encoded, Lists, Mixed, Objects, Scalars, Struct

__all__ = [
    "Array",
    "Column",
    "Constant",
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
    "to_arrow",
]
