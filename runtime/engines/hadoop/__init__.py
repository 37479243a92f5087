"""Runs the local engine's own tasks as Hadoop Streaming jobs, one for each wave of stages.

The first wave reads the inputs, in mappers. In each later wave, mappers address the blocks of
earlier waves to the reducers that read them, and reducers run the tasks. A task prints its blocks,
and stores everything else in a report beside them. Hadoop keeps the files of one attempt at each
task, so every count is exact however often it retries.
"""

from .engine import Engine

__all__ = ["Engine"]
