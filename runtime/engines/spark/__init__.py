"""Runs the local engine's own tasks on Spark.

The driver keeps the local schedule, so splits, the ranges of keys and the order of results are the
local engine's. Spark runs the tasks, keeps their blocks, and moves each block to the tasks that
need it. For user code, only the payload travels.
"""

from .engine import Engine

__all__ = ["Engine"]
