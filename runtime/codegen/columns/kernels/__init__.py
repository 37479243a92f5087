"""The kernels: each computes one operator or library function for whole columns.

Importing a module declares its kernels. `registry` says how to write one.
"""

from . import comparisons, dates, formatting, mappings, numbers, patterns, sequences, text  # noqa: F401
from .registry import KERNELS, run

__all__ = ["KERNELS", "run"]
