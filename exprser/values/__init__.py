"""The plain data that can travel, and its one encoding.

A value comes back with exactly the types that it left with, or is refused.
"""

from .codec import MAX_BUILT, decode, encode, freeze, pack, snapshot
from .forms import MAX_INT_BITS, MODULES
from .limits import MAX_DEPTH

__all__ = [
    "MAX_BUILT",
    "MAX_DEPTH",
    "MAX_INT_BITS",
    "MODULES",
    "decode",
    "encode",
    "freeze",
    "pack",
    "snapshot",
]
