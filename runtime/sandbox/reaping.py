"""Ending a process, for a parent and for a fork server."""

from __future__ import annotations

import os
import signal


def kill_and_collect(pid: int) -> int | None:
    """The exit code of this process's child: minus the signal, if one ended it."""
    try:
        ended, status = os.waitpid(pid, os.WNOHANG)  # This also proves that `pid` is still ours.
        if not ended:
            os.kill(pid, signal.SIGKILL)
            _, status = os.waitpid(pid, 0)
        return os.waitstatus_to_exitcode(status)
    except (ProcessLookupError, ChildProcessError):
        return None  # The program ignores SIGCHLD, or the process is not its child.
