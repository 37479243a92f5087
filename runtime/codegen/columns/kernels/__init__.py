"""The kernels: each computes one operator or library function for whole columns.

Importing a module declares its kernels. `registry` says how to write one.
"""

from . import (  # noqa: F401
    comparisons,
    containers,
    date_text,
    dates,
    decimals,
    formatting,
    mappings,
    numbers,
    ordering,
    patterns,
    sequences,
    text,
)
from .registry import KERNELS, run

__all__ = ["KERNELS", "run"]
