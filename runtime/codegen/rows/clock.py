"""Event time, as a `window` step sees it in one partition of a live input.

Whether a record is late follows from the records before it in its own partition. So the answer does
not depend on how partitions are interleaved, nor on how records are batched.
"""

from __future__ import annotations

import math
from datetime import datetime
from typing import Any

from exprser.errors import ExprserError

from ...failures import brief
from ...plan.stages import Node
from ...plan.windows import SECOND, Windows, microseconds

NEVER = -math.inf
_DAY = 86_400 * SECOND


class Watermark:
    """What the clocks whose windows close together have in common. Times are in microseconds."""

    def __init__(self) -> None:
        self.closed: float = NEVER
        """Every window that ends by this time has given its results."""
        self.horizon: float = NEVER
        """Every window has ended by this time, but for those of outliers."""
        self.dated: bool | None = None
        """Whether times are datetimes rather than seconds."""


class Clock:
    """Is called with each record's time. Gives its fixed windows, or raises if it is late.

    A time far ahead of the latest is a *suspect*. Its record is kept, but the time counts only
    once the next record bears it out. A partition's first time is a suspect too.
    """

    def __init__(self, node: Node, stage: int, task: int) -> None:
        self.node = node
        self.windows: Windows = node.option
        self.far = max(_DAY, 10 * (self.windows.size + self.windows.lateness))
        self.watermark = Watermark()
        self.first: float = math.inf
        self.latest: float = NEVER
        self.suspect: int | None = None
        self.notes: dict[str, None] = {}
        """For the run's summary."""
        self._find = self.windows.finder() if self.windows.slide else None

    def __call__(self, time: Any) -> Any:
        micros, dated = microseconds(time), isinstance(time, datetime)
        if dated is not self.watermark.dated:
            self._set_kind(time, dated)
        if self.suspect is not None:
            self._judge(self.suspect, micros)
        windows = self.windows
        closed = max(self.latest - windows.lateness, self.watermark.closed)
        if micros < closed and (
            not windows.slide or windows.first_start(micros) + windows.size <= closed
        ):
            raise self._late(time, micros, int(closed), dated)
        if micros > self.latest + self.far:
            windows.bound(windows.last_end(micros), dated)  # It may be after the year 9999.
            self.suspect = micros
        elif micros > self.latest:
            self.latest = micros
        return self._find and self._find(time)

    def _judge(self, suspect: int, micros: int) -> None:
        is_first, self.suspect = self.latest == NEVER, None
        if micros > (suspect - self.far if is_first else (suspect + self.latest) // 2):
            self.first, self.latest = min(self.first, suspect), suspect
        else:
            note = f"step {self.node.step + 1} (window) met a lone time far ahead of the others"
            self.notes[f"{note}; its record was kept, and did not move the watermark"] = None

    def _set_kind(self, time: Any, dated: bool) -> None:
        if self.watermark.dated is not None:
            earlier = "seconds" if dated else "datetimes"
            message = f"its time is {brief(time)}, but earlier times were {earlier}"
            raise ExprserError("bad-time", message, "return one kind of time for every record")
        self.watermark.dated = dated

    def _late(self, time: Any, micros: int, closed: int, dated: bool) -> ExprserError:
        hint = "keep late records with --rejects FILE (rejects=)"
        if closed == self.latest - self.windows.lateness:
            needed = math.ceil((self.latest - micros) / SECOND)
            hint = f"wait longer, with window(..., lateness={needed}), or {hint}"
        else:
            hint += "; its window was closed by idle=, by other files, or as an earlier run ended"
        watermark = Windows(1, 1, 0).bound(closed, dated)
        message = f"it is late: its time is {time}, and the watermark has reached {watermark}"
        return ExprserError("late-record", message, hint)
