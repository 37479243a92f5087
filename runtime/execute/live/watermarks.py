"""How far event time has got: the least, over the partitions that are still expected to send."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...codegen.rows.clock import NEVER, Clock, Watermark
from ...io.portions import Standing
from ...plan.windows import SECOND, Windows


class Reading(NamedTuple):
    """One `window` step's view of one partition that has not ended."""

    stage: int
    windows: Windows
    standing: Standing
    clock: Clock | None
    """None if the partition has sent nothing."""


def advance(
    watermark: Watermark, readings: Sequence[Reading], clocks: Iterable[Clock], quiet: float
) -> float:
    """Moves `watermark`, and gives the time up to which windows close.

    `clocks` are all that share it, and `quiet` is the seconds since any record came.
    """
    latest = NEVER
    for clock in clocks:
        latest = max(latest, clock.latest)
        if (newest := clock.latest if clock.suspect is None else clock.suspect) > NEVER:
            end = clock.windows.last_end(int(newest))
            if clock.suspect is None or not any(x.standing != Standing.IDLE for x in readings):
                watermark.horizon = max(watermark.horizon, end)
    waited_for = [each for each in readings if _holds_back(each, readings)]
    if waited_for:
        reached = min(_reached(each, latest) - each.windows.lateness for each in waited_for)
    elif readings:
        now = max(time.time() * SECOND, latest + quiet * SECOND)
        reached = int(now) - max(each.windows.lateness for each in readings)
    else:
        reached = math.inf
    watermark.closed = max(watermark.closed, min(reached, watermark.horizon))
    return watermark.closed if readings else math.inf


def _reached(reading: Reading, latest: float) -> float:
    """A partition's only time so far counts if it is not far ahead of the other partitions."""
    clock = reading.clock
    if clock and clock.latest == NEVER and clock.suspect is not None:
        return clock.suspect if clock.suspect <= latest + clock.far else NEVER
    return clock.latest if clock else NEVER


def _holds_back(reading: Reading, readings: Sequence[Reading]) -> bool:
    """A file that has been read to its end gives way to one that starts where it stops."""
    if reading.standing != Standing.AT_END:
        return reading.standing == Standing.ACTIVE
    last = _reached(reading, math.inf) - reading.windows.lateness
    others = (x.clock for x in readings if x.stage == reading.stage and x is not reading)
    first = reading.clock.first if reading.clock and reading.clock.latest > NEVER else last
    return not any(x and last <= x.first < math.inf and x.first > first for x in others)
