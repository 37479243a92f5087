"""Which windows a time falls in. Windows are half-open, and fixed ones are aligned to the epoch.

A time is a number of seconds or an aware datetime. Both are counted in whole microseconds, so a
size such as 0.1 has no rounding error to add up.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from exprser.errors import ExprserError
from exprser.tree import Step

from ..failures import brief, kind_of
from ..job.operators import option

SECOND = 10**6
_FURTHEST = 1e100
"""Seconds from the epoch. Sums of times within this cannot overflow a float."""
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


class Windows(NamedTuple):
    """What a `window` step asks for, in microseconds."""

    size: int
    """For sessions, the gap."""
    slide: int
    """0 for sessions."""
    lateness: int

    @classmethod
    def of(cls, step: Step) -> Windows:
        size, slide, gap, lateness = (
            round((option(step, name) or 0) * SECOND)
            for name in ("size", "slide", "gap", "lateness")
        )
        return cls(size or gap, slide or size, lateness)

    @property
    def is_whole(self) -> bool:
        """Whether every bound is a whole number of seconds, and so is given as an int."""
        return not (self.size % SECOND or self.slide % SECOND)

    def first_start(self, micros: int) -> int:
        """The start of the earliest fixed window that holds a time."""
        return ((micros - self.size) // self.slide + 1) * self.slide

    def last_end(self, micros: int) -> int:
        """When every window that holds a time has ended, unless a session goes on."""
        return micros - micros % (self.slide or 1) + self.size

    def bound(self, micros: int, dated: bool) -> Any:
        """A start or an end, as users see it."""
        if dated:
            return _EPOCH + micros * _MICROSECOND
        return micros // SECOND if self.is_whole else micros / SECOND

    def finder(self) -> Callable[[Any], Sequence[tuple[Any, Any]]]:
        """A function that gives the `(start, end)` of each fixed window that holds a time."""
        size, slide, _ = self
        pane = math.gcd(size, slide)  # All times in one pane are in the same windows.

        @lru_cache(maxsize=64)
        def of_pane(number: int, dated: bool) -> list[tuple[Any, Any]]:
            starts = range(self.first_start(number * pane), number * pane + 1, slide)
            return [(self.bound(at, dated), self.bound(at + size, dated)) for at in starts]

        return lambda time: of_pane(microseconds(time) // pane, isinstance(time, datetime))

    def sessions(self, times: Iterable[Any]) -> list[tuple[Any, Any]]:
        """The `(start, end)` of each session that one key's times make, in order."""
        found: list[tuple[Any, Any]] = []
        seconds, duration = self.bound(self.size, False), self.size * _MICROSECOND
        for time in sorted(map(comparable_time, times)):
            start = found.pop()[0] if found and time < found[-1][1] else time
            found.append((start, time + (duration if isinstance(time, datetime) else seconds)))
        return found

    def in_sessions(self, side: int | None, key: Any, group: Any) -> Iterator[tuple[Any, Any]]:
        """`((start, end, key), value)` for each `(time, value)` of a key's group, in input order.

        With a `side`, the group has a list for each of several inputs, which share their sessions.
        """
        sides = [group] if side is None else group
        sessions = self.sessions(time for each in sides for time, _ in each)
        starts, keys = [start for start, _ in sessions], [(*bounds, key) for bounds in sessions]
        for time, value in sides[side or 0]:
            yield keys[bisect_right(starts, comparable_time(time)) - 1], value


def microseconds(time: Any) -> int:
    """The last whole microsecond since the epoch that is not after `time`."""
    if type(time) is int and abs(time) < _FURTHEST:
        return time * SECOND
    if isinstance(time, datetime) and time.utcoffset() is not None:
        return (time - _EPOCH) // _MICROSECOND
    if isinstance(time, float | Decimal) and abs(seconds := float(time)) < _FURTHEST:
        nearest = round(seconds * SECOND)
        return nearest - (nearest / SECOND > seconds)
    hint = "return seconds or an aware datetime, as float(...) or datetime.fromisoformat(...) does"
    if isinstance(time, datetime):
        hint = "give the time its zone, as in .replace(tzinfo=timezone.utc)"
    kind = "a datetime with no zone" if isinstance(time, datetime) else kind_of(time)
    raise ExprserError("bad-time", f"its time is {brief(time)}, {kind}", hint)


def comparable_time(time: Any) -> Any:
    """`time`, such that adding a gap to it and comparing it go by elapsed time."""
    if isinstance(time, datetime):
        return time.astimezone(UTC)
    return float(time) if isinstance(time, Decimal) else time
