"""Makes Python's cycle collector wait longer while a job runs in somebody else's process.

Records hold no cycles, so at its usual pace the collector only scans the buffers and the results
over and over, which can take longer than the job.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_THRESHOLD = 500_000


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """Where runs overlap, the first to start restores the pace when it ends."""
    usual = gc.get_threshold()[0]
    slowed = 0 < usual < _THRESHOLD
    if slowed:
        gc.set_threshold(_THRESHOLD)
    try:
        yield
    finally:
        if slowed and gc.get_threshold()[0] == _THRESHOLD:
            gc.set_threshold(usual)
