"""The local engine: one machine's cores.

`schedule` cuts each stage into tasks, and an executor runs them: `inline` in this process, or
`pool` in children. Tasks are cut by the input alone, and their results are taken in task order, so
neither the executor nor the number of workers changes a result.
"""

from .engine import Engine

__all__ = ["Engine"]
