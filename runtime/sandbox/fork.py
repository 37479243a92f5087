"""Children that are forks of the calling process, rather than of a fork server.

Host functions in such a child see the caller's environment and modules as they are now.
"""

from __future__ import annotations

import fcntl
import os
import signal
import stat
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from .child import main
from .parent.process import Child
from .reaping import kill_and_collect
from .setup import Setup


def fork(setup: Setup) -> Child:
    """A child that is not confined, whatever `setup` says."""
    prepared = main.Prepared(main.entry_of(setup))

    def start(ends: list[int]) -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError, ValueError):
                stream.flush()  # Or the child would print it again.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if pid:
            return
        try:
            _reset_signals()
            _detach_descriptors(ends)
            main.run(setup, prepared, ends)
        finally:
            os._exit(1)

    return Child(start, setup.limits, kill_and_collect)


def _reset_signals() -> None:
    signal.set_wakeup_fd(-1)
    for number in signal.SIGALRM, signal.SIGXCPU, signal.SIGTERM, signal.SIGHUP:
        if number in (signal.SIGALRM, signal.SIGXCPU) or callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGINT])  # Ctrl-C is the parent's to handle.


def _detach_descriptors(ends: Sequence[int]) -> None:
    """Shares no connection and no file offset with the caller, or with another child.

    A descriptor is replaced and not closed, so that an object that still holds its number fails
    instead of reaching whichever file is opened next.
    """
    with suppress(OSError):
        os.dup2(2, 1)  # Standard output may hold the job's results.
    for descriptor in main.open_descriptors():
        if descriptor > 2 and descriptor not in ends:
            if not stat.S_ISREG(os.fstat(descriptor).st_mode):
                _replace(descriptor, os.open(os.sep, os.O_RDONLY))
            elif sys.platform == "linux":
                with suppress(OSError):
                    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
                    own = os.open(f"/proc/self/fd/{descriptor}", flags)
                    os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
                    _replace(descriptor, own)


def _replace(descriptor: int, other: int) -> None:
    os.dup2(other, descriptor)
    os.close(other)
