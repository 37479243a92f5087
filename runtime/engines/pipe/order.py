"""What one map, combine or reduce is to do. It is plain data, so that it can go to a child."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...formats import OutputFormat, pack


class Order(NamedTuple):
    action: str
    """"map", "combine" or "reduce"."""
    round: int | None = None
    """None is the first, and has a reduce go on to the end of the job."""
    input: str | None = None
    plain: bool = False
    skip: bool = False
    report: bool = False
    """Skipped records are told one by one."""
    memory: int | None = None
    format: Any = pack(OutputFormat())
    """None keeps results as Python values."""

    # What Hadoop says of the task.
    reducers: int | None = None
    """None outside Hadoop."""
    task: int = 0
    file: str = "<stdin>"
    offset: int = 0
    """Where in `file` the input starts."""

    # What the Hadoop engine asks for.
    driven: bool = False
    """Results, counters and errors are all written as lines, for the engine to collect."""
    parcels: bool = False
    """Each input line is one of the local engine's tasks."""
    origin: str = ""
    """As in `Writer`."""
    cuts: int = 1
    """As in `Encoding`."""
