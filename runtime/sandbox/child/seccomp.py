"""The system calls left to a confined child on Linux.

The child can compute, and use the descriptors that it holds. Any other call gets EPERM: it cannot
open or name a file, make a socket, a process or a thread, signal or trace anything, change how
signals reach it, or change its limits.
"""

from __future__ import annotations

import errno
import fcntl
import sys
from collections.abc import Callable
from typing import Any

from ..setup import LIFELINE

_FREE = """
    read readv pread64 write writev pwrite64 lseek _llseek ftruncate ftruncate64 fsync fdatasync
    fstat fstat64 dup recvmsg recvfrom recv send poll ppoll
    brk mmap mmap2 munmap mremap mprotect madvise
    futex futex_time64 sched_yield sched_getaffinity getrandom getpid gettid getrusage uname
    clock_gettime clock_gettime64 clock_getres gettimeofday nanosleep clock_nanosleep setitimer
    rt_sigreturn restart_syscall exit exit_group
"""
_AT_EMPTY_PATH = 0x1000


def allow_list() -> Callable[[], None] | None:
    """A function that confines the process for good. None without libseccomp or kernel support."""
    if sys.platform != "linux":
        return None
    try:
        import pyseccomp

        return _filter(pyseccomp)
    except (ImportError, OSError, RuntimeError, AttributeError):
        return None


def _filter(seccomp: Any) -> Callable[[], None]:
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    rules.set_attr(seccomp.Attr.CTL_TSYNC, 1)  # A host function's module may have made threads.
    for name in _FREE.split():
        rules.add_rule(seccomp.ALLOW, name)
    rules.add_rule(seccomp.ALLOW, "close", seccomp.Arg(0, seccomp.LT, LIFELINE))
    rules.add_rule(seccomp.ALLOW, "close", seccomp.Arg(0, seccomp.GT, LIFELINE))
    rules.add_rule(seccomp.ALLOW, "sendto", seccomp.Arg(4, seccomp.EQ, 0))  # With no address.
    for command in fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_DUPFD_CLOEXEC:
        for name in "fcntl", "fcntl64":
            rules.add_rule(seccomp.ALLOW, name, seccomp.Arg(1, seccomp.EQ, command))
    # Some versions of glibc spell fstat this way.
    of_descriptor = seccomp.Arg(3, seccomp.MASKED_EQ, _AT_EMPTY_PATH, _AT_EMPTY_PATH)
    rules.add_rule(seccomp.ALLOW, "newfstatat", of_descriptor)
    # Python then falls back to fcntl, and takes nothing for a terminal.
    rules.add_rule(seccomp.ERRNO(errno.ENOTTY), "ioctl")
    load: Callable[[], None] = rules.load
    return load
