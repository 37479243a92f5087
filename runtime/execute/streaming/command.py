"""What one map, combine or reduce is to do. The job itself is in a `TaskSpec`."""

from __future__ import annotations

from typing import NamedTuple


class Command(NamedTuple):
    action: str
    """"map", "combine" or "reduce"."""
    round: int | None = None
    """None means the first round, and makes a reduce go on to the end of the job."""
    input: str | None = None
    plain: bool = False

    # What Hadoop says of the task.
    reducers: int | None = None
    """None outside Hadoop."""
    task: int = 0
    file: str = "<stdin>"
    offset: int = 0
    """Where in `file` the input starts."""


class Counters(NamedTuple):
    """What a map, combine or reduce has counted."""

    records_in: int
    records_out: int
    rejected: int
    notes: list[str]
