"""The limits that a child puts on itself, and the names under which it reports them.

A layer that the platform refuses is left out of the report, so the parent can decide whether
what remains is enough.
"""

from __future__ import annotations

import _thread
import fcntl
import os
import resource
import signal
import sys
from collections.abc import Callable

from ..limits import Limits
from ..setup import SECCOMP


def die_with_parent(lifeline: int) -> None:
    """Ends this process when the parent's end of the lifeline closes, however the parent ends."""
    if sys.platform == "linux":
        # The kernel does the killing, so a long C call cannot delay it. PR_SET_PDEATHSIG would
        # fire when the starting thread ends, rather than the process.
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        _exit_at_end_of_lifeline(lifeline)
    else:
        _thread.start_new_thread(_exit_at_end_of_lifeline, (lifeline,))


def _exit_at_end_of_lifeline(lifeline: int) -> None:
    try:
        os.read(lifeline, 1)
    except BlockingIOError:
        return
    os._exit(1)


def confine(limits: Limits, allow_list: Callable[[], None] | None) -> list[str]:
    """Applies `limits`, then loads the allow-list. Returns the layers in force."""
    layers = ["child process", "empty environment"]
    _limit(resource.RLIMIT_CORE, 0)  # A core file would hold the records.
    if limits.timeout:
        layers.append("compute deadline")
    # macOS accepts RLIMIT_AS, or not, without enforcing it.
    if limits.memory and sys.platform == "linux":
        with open("/proc/self/statm", "rb") as sizes:
            held = int(sizes.read().split()[0]) * resource.getpagesize()
        _limit(resource.RLIMIT_AS, held + limits.memory)
        layers.append("memory limit")
    if limits.cpu:
        # The soft limit's signal tells the parent why; the hard one is a plain SIGKILL.
        _limit(resource.RLIMIT_CPU, limits.cpu, grace=1)
        layers.append("CPU limit")
    if limits.spill:
        _limit(resource.RLIMIT_FSIZE, limits.spill)
        layers.append("spill limit")
    if allow_list:
        try:
            allow_list()
        except OSError:
            return layers
        layers.append(SECCOMP)
    return layers


def _limit(which: int, most: int, grace: int = 0) -> None:
    hard = resource.getrlimit(which)[1]
    ceiling = sys.maxsize if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(which, (min(most, ceiling), min(most + grace, ceiling)))
