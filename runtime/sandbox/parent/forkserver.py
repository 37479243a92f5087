"""Starts a fork server, and asks it for children.

The server is a fresh interpreter that never runs the parent's main script, and inherits neither
its environment nor its descriptors. Children answer to the parent, so one that is running survives
the server's death; the next request starts a new server.
"""

from __future__ import annotations

import os
import signal
import socket
import sys
import weakref
from contextlib import suppress
from typing import Any

from exprser.errors import ExprserError

from ..limits import Limits
from ..reaping import kill_and_collect
from ..setup import CHANNEL, LIFELINE, Setup
from .process import Child

SUPPORTED = hasattr(os, "posix_spawn") and bool(sys.executable)
"""False on Windows, which cannot pass descriptors over a socket or set resource limits."""

# In a session of their own, children get neither Ctrl-C nor a SIGTERM to the parent's group.
# Python's own library stays first on the path, so that a user's `csv.py` cannot stand in for it.
# Both packages are loaded by their place, so they are the very ones that the parent runs.
_BOOT = """\
import gc, importlib.util, os, sys
os.setsid()
gc.disable()
setup, has_hosts, language, runtime, *path = sys.argv[1:]
sys.path += path
if has_hosts:
    import site
    site.main()
for name, folder in ("exprser", language), ("exprser_runtime", runtime):
    spec = importlib.util.spec_from_file_location(name, folder + "/__init__.py")
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
from exprser_runtime.sandbox.child.forkserver import serve
serve(setup)
"""
_NEEDED_TO_START = ("PYTHONHOME", "LD_LIBRARY_PATH")
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "JE_ARROW_MALLOC_CONF": "background_thread:false"}
_CONFINED_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",  # A confined child cannot start threads.
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # The others reserve a gigabyte of the memory limit.
}
_EXIT_SECONDS = 2
_PR_SET_CHILD_SUBREAPER = 36

_adopts_orphans = False


class ForkServer:
    """Thread-safe. The process ends when it is closed or dropped."""

    def __init__(self, setup: Setup) -> None:
        if not SUPPORTED:
            raise ExprserError(
                "no-child-processes",
                "this platform cannot run jobs in child processes",
                "use Linux or macOS; on Windows, use WSL",
            )
        self._limits = setup.limits
        self.requests, far_end = socket.socketpair()
        self.requests.setblocking(True)
        with far_end:
            self.pid = _spawn(setup, far_end.fileno())
        self.close = weakref.finalize(self, _end, self.requests, self.pid, os.getpid())

    def fork(self) -> Child:
        return fork_through(self.requests, self._limits)


def fork_through(requests: socket.socket, limits: Limits) -> Child:
    """A child of the server that `requests` leads to. `ChildDied` if that server has ended."""

    def request(ends: list[int]) -> None:
        with suppress(OSError):  # The child's channel then closes unanswered.
            socket.send_fds(requests, [b"\0"], ends)

    return Child(request, limits, _collect_orphan)


def _spawn(setup: Setup, channel: int) -> int:
    packages = [sys.modules[name].__path__[0] for name in ("exprser", "exprser_runtime")]
    command = [sys.executable, "-P", "-S", "-X", "utf8", "-c", _BOOT, setup.to_json()]
    command += ["hosts" if setup.hosts else "", *packages, *map(os.path.abspath, sys.path)]
    environment = {name: os.environ[name] for name in _NEEDED_TO_START if name in os.environ}
    environment |= _ENVIRONMENT | (_CONFINED_ENVIRONMENT if setup.confined else {})
    silent = setup.confined or sys.__stderr__ is None
    # By way of a spare, since copying a descriptor onto itself would leave it closed on exec.
    spare = max(channel, LIFELINE) + 1
    actions: list[tuple[Any, ...]] = [
        (os.POSIX_SPAWN_DUP2, channel, spare),
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDWR, 0),
        *((os.POSIX_SPAWN_DUP2, 0 if silent else 2, stream) for stream in (1, 2)),
        (os.POSIX_SPAWN_DUP2, spare, CHANNEL),
        (os.POSIX_SPAWN_DUP2, 0, LIFELINE),
    ]
    return os.posix_spawn(
        sys.executable,
        command,
        environment,
        file_actions=actions,
        setsigmask=[],
        setsigdef=[signal.SIGALRM, signal.SIGXCPU, signal.SIGCHLD],
    )


def _end(requests: socket.socket, pid: int, owner: int) -> None:
    with requests:
        if os.getpid() == owner:
            with suppress(OSError):  # The server first collects its children, to leave no zombie.
                requests.shutdown(socket.SHUT_WR)
                requests.settimeout(_EXIT_SECONDS)
                requests.recv(1)
            kill_and_collect(pid)


def _collect_orphan(pid: int) -> int | None:
    return kill_and_collect(pid) if _adopts_orphans else None


def adopt_orphans() -> None:
    """Makes this process the parent of any child whose fork server dies, where Linux can.

    The process can then still tell why the child ended, and leaves no zombie in a container with no
    init. This applies to all of its descendants, so it is for a daemon and not a library.
    """
    global _adopts_orphans
    if sys.platform == "linux":
        import ctypes

        _adopts_orphans = ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
