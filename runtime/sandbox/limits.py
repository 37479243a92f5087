"""What one child may use, and what it is called when it uses more."""

from __future__ import annotations

import re
from typing import NamedTuple

from exprser.errors import ExprserError, LimitError


class Limits(NamedTuple):
    """None means no limit."""

    timeout: float | None = None
    """Seconds that one batch may compute. See `deadline`."""
    memory: int | None = None
    """Bytes of address space, on top of what the child holds when it has started."""
    cpu: int | None = None
    """Seconds of processor time over the child's whole life."""
    spill: int | None = None
    """Bytes that any one regular file may reach by the child's writing, outputs included."""

    def past_deadline(self) -> LimitError:
        return LimitError(
            "timeout",
            f"one batch computed past the deadline of {self.timeout or 0:g} s, and was stopped",
            "look for a slow pattern or a huge number, or raise the timeout",
        )

    def out_of_memory(self) -> LimitError:
        limit = f" (the limit is {self.memory >> 20:,} MiB)" if self.memory else ""
        return LimitError(
            "out-of-memory",
            f"the job ran out of memory{limit}",
            "build smaller values, or raise the memory limit",
        )

    def out_of_cpu(self) -> LimitError:
        return LimitError(
            "cpu-limit",
            "the job used up its processor time, and was stopped",
            "send less input at a time, or raise the CPU limit",
        )

    def out_of_spill(self) -> LimitError:
        return LimitError(
            "spill-limit",
            f"the job needed more than its {(self.spill or 0) >> 20:,} MiB of spill space",
            "send less input at a time, or raise the spill limit",
        )


def parse_size(size: int | str) -> int:
    """Bytes, from a number or from text such as "512M", "1.5 GiB" or "64mb"."""
    found = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])i?)?b?", str(size).strip().lower())
    if not found or not (count := int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))):
        hint = 'give bytes, or a size such as "512M" or "2G"'
        raise ExprserError("bad-setting", f"memory cannot be {size!r}", hint)
    return count
