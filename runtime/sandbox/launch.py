"""Starts a child's process, before anything is known of its work, and ends it.

A child is a fresh interpreter that never runs the parent's main script, and inherits neither its
environment nor its descriptors. It holds the reading end of a *lifeline*, a pipe that nothing is
written to, and dies when the parent's end closes, however the parent itself ended.

This imports next to nothing, so that a command can call `head_start` first of all.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import _socket
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

SUPPORTED = hasattr(os, "posix_spawn") and bool(sys.executable)
"""False on Windows, which cannot pass descriptors over a socket or set resource limits."""
ENDS = CHANNEL, LIFELINE, LENDER = 3, 4, 5
"""Where a child holds its socket, the pipe that ties it to its parent, and `lending`'s socket."""

# Without `site` an editable install is invisible, so both packages are loaded by their place.
# Records hold no cycles, so collecting at the usual pace only scans the buffers over and over.
_BOOT = """\
import gc, sys, _frozen_importlib as bootstrap, _frozen_importlib_external as files
gc.set_threshold(2_000_000)
sys.path[:] = sys.argv[5:]
for name, folder in zip(("exprser", "exprser_runtime"), sys.argv[3:]):
    spec = files.spec_from_file_location(name, folder + "/__init__.py")
    sys.modules[name] = bootstrap.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
from exprser_runtime.sandbox.boot import main
main(*sys.argv[1:3])
"""
_NEEDED_TO_START = ("PYTHONHOME", "LD_LIBRARY_PATH")

_early: dict[tuple[str, str, bool], Process] = {}


class Process:
    """The parent's ends of what joins it to a child. `start` makes one that holds the far ends."""

    def __init__(self, start: Callable[[list[int]], int]) -> None:
        self.channel, far_channel = _socket_pair()
        self.lender, far_lender = _socket_pair()
        far_lifeline, self.lifeline = os.pipe()
        try:
            self.pid = start([far_channel.fileno(), far_lifeline, far_lender.fileno()])
        except BaseException:
            os.close(self.lifeline)
            self.channel.close()
            self.lender.close()
            raise
        finally:
            os.close(far_lifeline)
            far_channel.close()
            far_lender.close()


def _socket_pair() -> tuple[_socket.socket, _socket.socket]:
    ends = _socket.socketpair()
    for end in ends:
        end.settimeout(None)  # Whatever `socket.setdefaulttimeout` says.
    return ends


def head_start(entry: str) -> None:
    """Starts the confined child that `launch` is likely to be asked for.

    A child takes as long to import what it needs as its parent does. This lets them do it together.
    """
    try:
        _early[entry, "confined", False] = launch(entry, "confined", site=False)
    except OSError:
        return  # If a child is wanted, starting it fails again where the error can be told.


def end_unwanted() -> None:
    """Ends a head start that was not used. A container may have nobody to collect an orphan."""
    while _early:
        kill_and_collect(_early.popitem()[1].pid)


def launch(entry: str, role: str, site: bool) -> Process:
    """A process that imports `entry` and waits for its setup.

    `role` is "free", "confined" or "template". With `site`, it can import all that this one can.
    """
    if early := _early.pop((entry, role, site), None):
        return early
    runtime = os.path.dirname(os.path.dirname(__file__))
    packages = os.path.join(os.path.dirname(runtime), "exprser"), runtime
    command = [sys.executable, "-P", "-X", "utf8", *([] if site else ["-S"]), "-c", _BOOT]
    command += [entry, role, *packages, *map(os.path.abspath, sys.path)]
    environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    # A service's children must outlast a SIGTERM to its process group, for it to drain.
    group: dict[str, Any] = {"setpgroup": 0} if role == "template" else {}

    def start(ends: list[int]) -> int:
        # One may sit where another must go, so each moves out of the way first.
        spares = [max(*ends, *ENDS) + end for end in ENDS]
        moves = [*zip(ends, spares, strict=True), *zip(spares, ENDS, strict=True)]
        actions: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, *move) for move in moves]
        actions.append((os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDWR, 0))
        silent = role != "free" or sys.__stderr__ is None
        actions += [(os.POSIX_SPAWN_DUP2, 0 if silent else 2, fd) for fd in (1, 2)]
        return os.posix_spawn(
            sys.executable,
            command,
            {**environment, "PYTHONHASHSEED": "0"},
            file_actions=actions,
            setsigmask=[_signal.SIGINT],  # Ctrl-C is the parent's to handle.
            setsigdef=[_signal.SIGALRM, _signal.SIGXCPU, _signal.SIGCHLD],
            **group,
        )

    return Process(start)


def kill_and_collect(pid: int) -> int | None:
    """The exit code of this process's child: minus the signal, if one ended it."""
    try:
        ended, status = os.waitpid(pid, os.WNOHANG)  # This also proves that `pid` is still ours.
        if not ended:
            os.kill(pid, _signal.SIGKILL)
            _, status = os.waitpid(pid, 0)
        return os.waitstatus_to_exitcode(status)
    except (ProcessLookupError, ChildProcessError):
        return None  # The program ignores SIGCHLD, or has collected it.
