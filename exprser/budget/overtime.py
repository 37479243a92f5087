"""What a call gets beyond the default budget.

Charges are estimates, and err on the high side by a factor that depends on the function. So when a
limit that the loader left at its default runs out, the meter looks at what the call really uses:
its thread's processor time, and the process's resident memory. Any other limit is exact.
"""

from __future__ import annotations

from mmap import PAGESIZE
from time import thread_time

_STEPS_AT_A_TIME, _BYTES_AT_A_TIME = 200_000, 2 << 20
_SECONDS_PER_STEP = 25e-9
"""The least that a step is taken to last, in one charge that cannot be interrupted."""

_seconds = 1.8
_growth = 16 << 20
"""How much the process may grow in overtime. It is also the most that one charge may ask for."""
_memory_is_limited = False


def match_limits(timeout: float | None, memory: int | None) -> None:
    """For a child process: lets default budgets last until just before its own limits."""
    global _seconds, _growth, _memory_is_limited
    if timeout:
        _seconds = max(_seconds, 0.9 * timeout - 1)
    if memory:
        _growth, _memory_is_limited = max(_growth, memory // 2), True


class Overtime:
    def __init__(self) -> None:
        self._left, self._checked = _seconds, thread_time()
        self._resident: int | None = None

    def _time_left(self) -> float:
        # A lazy result may be consumed by another thread, whose clock may be behind this one's.
        before, self._checked = self._checked, thread_time()
        self._left -= max(self._checked - before, 0)
        return self._left

    def steps(self, needed: float) -> float:
        """The steps that the call may take next; 0 if it cannot have those that it needs."""
        if needed * _SECONDS_PER_STEP >= self._time_left():
            return 0
        return needed + _STEPS_AT_A_TIME

    def output(self, needed: float) -> float:
        """As `steps`, for bytes."""
        if needed > _growth or self._time_left() <= 0:
            return 0
        growth = 0 if _memory_is_limited else self.growth()
        return needed + _BYTES_AT_A_TIME if growth is not None and growth <= _growth else 0

    def has_outgrown(self, limit: float) -> bool:
        """Whether the process has grown by more than `limit` bytes, whatever the estimates say."""
        return not _memory_is_limited and (self.growth() or 0) > limit

    def growth(self) -> int | None:
        """The resident bytes gained since this was first asked; None on any system but Linux."""
        try:
            with open("/proc/self/statm", "rb") as file:
                resident = int(file.read().split()[1]) * PAGESIZE
        except OSError:
            return None
        self._resident = self._resident or resident
        return resident - self._resident
