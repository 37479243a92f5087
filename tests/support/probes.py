"""Host functions and child entries that try what a confined child must not be able to do.

They are aimed only at files, sockets and processes that the test itself has made.
"""

import ctypes
import fcntl
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import exprser
from exprser_runtime.sandbox import deadline
from exprser_runtime.sandbox.limits import Limits
from exprser_runtime.sandbox.parent.pool import Pool
from exprser_runtime.sandbox.setup import Setup

_PTRACE_SEIZE = 0x4206
_kept = []


def _fork(_):
    if not (pid := os.fork()):
        os._exit(0)
    os.waitpid(pid, 0)


def _trace(pid):
    if ctypes.CDLL(None, use_errno=True).ptrace(_PTRACE_SEIZE, pid, 0, 0):
        raise OSError(ctypes.get_errno(), "ptrace")


def _connect_unix(path):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)


ACTIONS = {
    "read": lambda path: os.close(os.open(path, os.O_RDONLY)),
    "create": lambda path: os.close(os.open(path + ".new", os.O_WRONLY | os.O_CREAT)),
    "stat": os.stat,
    "list": lambda path: os.listdir(os.path.dirname(path)),
    "chmod": lambda path: os.chmod(path, 0o600),
    "remove": os.remove,
    "connect": lambda port: socket.socket().connect(("127.0.0.1", port)),
    "connect_unix": _connect_unix,
    "fork": _fork,
    "run": lambda _: subprocess.run([sys.executable, "-S", "-c", ""], check=True),
    "thread": lambda _: threading.Thread(target=int).start(),
    "signal": lambda pid: os.kill(pid, 0),
    "signal_by_descriptor": lambda pid: fcntl.fcntl(0, fcntl.F_SETOWN, pid),
    "trace": _trace,
    "set_limit": lambda _: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    "ignore_deadline": lambda _: signal.signal(signal.SIGALRM, signal.SIG_IGN),
    "cut_lifeline": lambda _: os.close(4),
}


@exprser.host_function("probe.succeeds")
def succeeds(action, target):
    try:
        ACTIONS[action](target)
    except (OSError, RuntimeError, ValueError):
        return False
    return True


@exprser.host_function("probe.environment")
def environment():
    return dict(os.environ)


@exprser.host_function("probe.pid")
def pid():
    return os.getpid()


@exprser.host_function("probe.remember")
def remember(value):
    _kept.append(value)
    return list(_kept)


@exprser.host_function("probe.sleep")
def sleep(seconds):
    time.sleep(seconds)
    return seconds


@exprser.host_function("probe.hang")
def hang():
    """Stops its own timer, as a child that had been taken over could."""
    signal.setitimer(signal.ITIMER_REAL, 0)
    time.sleep(600)


@exprser.host_function("probe.allocate")
def allocate(size):
    return len(bytearray(size))


@exprser.host_function("probe.forge")
def forge(frame):
    """Writes to the parent as the child's own code would."""
    os.write(3, bytes.fromhex(frame))
    time.sleep(600)


@exprser.host_function("probe.overrun")
def overrun(seconds):
    """Stops its own timer, and then finishes late."""
    signal.setitimer(signal.ITIMER_REAL, 0)
    time.sleep(float(seconds))
    return seconds


@contextmanager
def evaluator(limits=Limits(), confined=False):  # noqa: B008
    """A child that runs `evaluate`."""
    pool = Pool(Setup("probes:evaluate", limits, confined=confined), 0)
    child = pool.start()
    try:
        yield child
    finally:
        pool.release(child)


def evaluate(link):
    """A child that answers each expression with its value."""
    for text, descriptors in link:
        try:
            link.send(eval(text, {**globals(), "fds": descriptors, "deadline": deadline}))
        except Exception as error:
            link.fail(error)
