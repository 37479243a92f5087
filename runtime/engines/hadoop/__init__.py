"""Runs a job as a chain of Hadoop Streaming jobs whose tasks are `exprser map` and `reduce`.

Results, counters, skipped records and errors all travel as lines in the tasks' output. Hadoop
keeps the output of one attempt at each task, so every count is exact however often it retries.
"""

from .engine import Engine

__all__ = ["Engine"]
