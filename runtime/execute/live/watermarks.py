"""How far event time has got: the least, over the partitions that are still expected to send."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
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
    watermark: Watermark, readings: Sequence[Reading], clocks: Sequence[Clock], quiet: float
) -> float:
    """Moves `watermark`, and gives the time up to which windows close.

    `clocks` are all that share it, and `quiet` is the seconds since any record came.
    """
    latest = _latest_times(clocks)
    waited_for = [each for each in readings if _holds_back(each, readings, latest)]
    for clock in clocks:
        newest = latest[clock] if waited_for or clock.suspect is None else clock.suspect
        if newest > NEVER:
            watermark.horizon = max(watermark.horizon, clock.windows.last_end(int(newest)))
    if waited_for:
        reached = min(latest[each.clock] - each.windows.lateness for each in waited_for)
    elif readings:
        now = max(time.time() * SECOND, max(latest.values()) + quiet * SECOND)
        reached = int(now) - max(each.windows.lateness for each in readings)
    else:
        reached = math.inf
    watermark.closed = max(watermark.closed, min(reached, watermark.horizon))
    return watermark.closed if readings else math.inf


def _latest_times(clocks: Sequence[Clock]) -> dict[Clock | None, float]:
    """A partition's only time so far counts if it is not far ahead of every other partition."""
    latest: dict[Clock | None, float] = {None: NEVER} | {clock: clock.latest for clock in clocks}
    lone = {x: x.suspect for x in clocks if x.latest == NEVER and x.suspect is not None}
    if lone:
        runner_up = sorted([*latest.values(), *lone.values()])[-2]
        latest.update({x: only for x, only in lone.items() if only <= runner_up + x.far})
    return latest


def _holds_back(
    reading: Reading, readings: Sequence[Reading], latest: Mapping[Clock | None, float]
) -> bool:
    """A file that has been read to its end gives way to one that starts where it stops."""
    if reading.standing != Standing.AT_END:
        return reading.standing == Standing.ACTIVE

    def first(clock: Clock | None) -> float:
        return min(clock.first, latest[clock]) if clock else NEVER

    start, stop = first(reading.clock), latest[reading.clock] - reading.windows.lateness
    others = (first(each.clock) for each in reversed(readings) if each.stage == reading.stage)
    return not any(start < other >= stop for other in others)
