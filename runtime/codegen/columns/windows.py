"""What `plan.windows` and a `Clock` do for one time, done for a column of times."""

from __future__ import annotations

from datetime import datetime
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ...columns import Array, Column, Mixed, Objects, Scalars
from ...columns.arrays import FLOAT, INT, integer, largest, offsets_of, parents_of, real, repeat
from ...columns.storage import compact
from ...plan.windows import SECOND, Windows, microseconds
from ..rows.clock import Clock

_LARGEST = {int: 1 << 42, float: 1 << 33}
"""Seconds whose microseconds are sure to fit an int64, and a float's mantissa."""
_MOST_PAIRS = 1 << 22


class Times(NamedTuple):
    micros: Array
    """Null where only the row loop can tell."""
    dated: bool


def times_in(column: Column) -> Times:
    column = compact(column)
    if len(column) and type(column.slice(0, 1).to_python()[0]) is datetime:
        aware = (x if type(x) is datetime and x.tzinfo else None for x in column.to_python())
        return Times(pa.array([x and microseconds(x) for x in aware], INT), True)
    return Times(_microseconds(column), False)


def _microseconds(seconds: Column) -> Array:
    if isinstance(seconds, Mixed):
        return pa.concat_arrays([*map(_microseconds, seconds.parts)]).take(seconds.indices)
    if not isinstance(seconds, Scalars) or seconds.cls not in _LARGEST:
        return pa.nulls(len(seconds), INT)
    array = seconds.array
    fitting = pc.less(pc.abs(array.cast(FLOAT, safe=False)), real(_LARGEST[seconds.cls]))
    if fitting.false_count:
        array = pc.if_else(fitting, array, pa.scalar(None, array.type))
    if seconds.cls is int:
        return pc.multiply(array, integer(SECOND))
    nearest = pc.round(pc.multiply(array, real(SECOND)))
    is_after = pc.greater(pc.divide(nearest, real(SECOND)), array)
    return pc.subtract(nearest.cast(INT), is_after.cast(INT))


def first_starts(windows: Windows, micros: Array) -> Array:
    """`Windows.first_start` of each time."""
    slide, earliest = integer(windows.slide), pc.subtract(micros, integer(windows.size - 1))
    towards_zero = pc.multiply(pc.divide(earliest, slide), slide)
    return pc.if_else(pc.less(towards_zero, earliest), pc.add(towards_zero, slide), towards_zero)


def fixed_windows(windows: Windows, times: Times) -> tuple[Array | None, Column, Column]:
    """For each window of each time: the time's row (None if all have one), the start, the end."""
    micros, rows = times.micros.fill_null(0), None
    starts, slide = first_starts(windows, micros), integer(windows.slide)
    if windows.slide < windows.size:
        if len(micros) * (windows.size // windows.slide) > _MOST_PAIRS:
            raise MemoryError  # The row loop makes the pairs a few at a time.
        counts = pc.add(pc.divide(pc.subtract(micros, starts), slide), repeat(1, len(micros)))
        rows = parents_of(offsets := offsets_of(counts))
        later = pc.subtract(pa.arange(0, len(rows)), offsets.take(rows))
        starts = pc.add(starts.take(rows), pc.multiply(later, slide))
    ends = pc.add(starts, integer(windows.size))
    return rows, _bounds(windows, starts, times.dated), _bounds(windows, ends, times.dated)


def _bounds(windows: Windows, micros: Array, dated: bool) -> Column:
    if windows.is_whole and not dated:
        return Scalars(pc.divide(micros, integer(SECOND)))
    encoded = micros.dictionary_encode()
    bounds = [windows.bound(at, dated) for at in encoded.dictionary.to_pylist()]
    values = Objects(bounds) if dated else Scalars(pa.array(bounds, FLOAT))
    return values.take(encoded.indices.cast(INT))


class Timeline(NamedTuple):
    """What a clock would do with some times, in their order."""

    sources: Array
    """For each time, the position of its record."""
    latest: Array
    """`Clock.latest` before each time, and lastly after them all."""
    late: Array
    """The `sources` of the times that are late."""


def timeline(clock: Clock, times: Times, sources: Array) -> Timeline | None:
    """None if the clock has a time to judge, or would get one: that is left to the row loop."""
    micros, windows, closed = times.micros, clock.windows, clock.watermark.closed
    if clock.suspect is not None or max(abs(clock.latest), closed) > _LARGEST[int] * SECOND:
        return None
    if len(micros) and times.dated is not clock.watermark.dated:
        return None
    latest = pc.cumulative_max(pa.concat_arrays([repeat(int(clock.latest), 1), micros]))
    if largest(pc.subtract(micros, latest[:-1])) > clock.far:
        return None
    # A record is late if the watermark has reached its deadline, which is `start + size`.
    starts, size = (first_starts(windows, micros), windows.size) if windows.slide else (micros, 1)
    is_late = pc.greater_equal(pc.subtract(latest[:-1], starts), integer(size + windows.lateness))
    if closed > clock.latest - windows.lateness:
        is_late = pc.or_(is_late, pc.less_equal(starts, integer(int(closed) - size)))
    return Timeline(sources, latest, sources.filter(is_late))
