"""Windows as plain loops over `(key, time, value)` events, and such events as a job's input."""

import json
import math
from fractions import Fraction


def fixed(time, size, slide=None):
    """The windows that hold `time`, by exact arithmetic on the numbers as they are written."""
    time, size, slide = (Fraction(str(x)) for x in (time, size, slide or size))
    last = math.floor(time / slide)
    starts = [n * slide for n in range(last - math.ceil(size / slide), last + 1)]
    return [(float(start), float(start + size)) for start in starts if time < start + size]


def session(time, times, gap):
    start = end = time
    while earlier := [other for other in times if other < start < other + gap]:
        start = min(earlier)
    while later := [other for other in times if end < other < end + gap]:
        end = max(later)
    return start, end + gap


def grouped(events, size=None, slide=None, gap=None, lateness=0, others=()):
    """Each window's values, in key order. The events in `others` only help to make sessions."""
    groups = {}
    for key, time, value in events:
        times = [t for k, t, _ in [*events, *others] if k == key]
        for start, end in [session(time, times, gap)] if gap else fixed(time, size, slide):
            groups.setdefault((start, end, key), []).append(value)
    return sorted(groups.items())


def on_time(events, size=None, slide=None, gap=None, lateness=0):
    """The events that are not late, and the positions of the others."""
    kept, late, latest = [], [], -math.inf
    for at, event in enumerate(events):
        time, watermark = event[1], latest - lateness
        if time < watermark if gap else fixed(time, size, slide)[0][1] <= watermark:
            late.append(at)
        else:
            kept.append(event)
            latest = max(latest, time)
    return kept, late


def windowed(source, **kind):
    """The pairs of a job that reads what `dicts` gives."""
    pairs = source.key_by(lambda e: e["k"]).window(lambda e: e["t"], **kind)
    return pairs.map_values(lambda e: e["v"])


def dicts(events):
    return [dict(zip("ktv", event, strict=True), unread=1) for event in events]


def text(events):
    return "".join(json.dumps(event) + "\n" for event in dicts(events))
