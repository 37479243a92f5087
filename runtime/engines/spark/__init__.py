"""Runs the local engine's own tasks on Spark, a Spark job for each stage.

For user code, only the payload travels.
"""

from .engine import Engine

__all__ = ["Engine"]
