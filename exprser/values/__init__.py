"""The plain data that can travel, and its one encoding.

A value comes back with exactly the types that it left with, or is refused.
"""

from .codec import Decoder, decode, encode, freeze, oldest_format, pack, snapshot, unpack
from .forms import MAX_INT_BITS, MODULES
from .limits import MAX_DEPTH
from .parts import SCALARS, levels

__all__ = [
    "MAX_DEPTH",
    "MAX_INT_BITS",
    "MODULES",
    "SCALARS",
    "Decoder",
    "decode",
    "encode",
    "freeze",
    "levels",
    "oldest_format",
    "pack",
    "snapshot",
    "unpack",
]
