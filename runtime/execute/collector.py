"""Makes Python's cycle collector wait longer while a job runs in somebody else's process.

Records hold no cycles, so at its usual pace the collector only scans the buffers and the results
over and over, which can take longer than the job.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLDS = 5_000, 1_000
"""New objects are still looked at once, while they are in the cache."""


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Where runs overlap, the first to start restores the pace when it ends."""
    usual = gc.get_threshold()[:2]
    slowed = usual[0] > 0 and usual != _THRESHOLDS
    if slowed:
        gc.set_threshold(*_THRESHOLDS)
    try:
        yield
    finally:
        if slowed and gc.get_threshold()[:2] == _THRESHOLDS:
            gc.set_threshold(*usual)
