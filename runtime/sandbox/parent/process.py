"""The parent's hold on one child process: its frames, its deadline and its end."""

from __future__ import annotations

import math
import os
import select
import signal
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, NoReturn, Self

from exprser.errors import ExprserError

from .. import deadline, frames, messages
from ..limits import Limits

_READ = 1 << 20
_START_SECONDS = 120
"""For a child to start, which may include importing the host functions."""
_EXIT_SECONDS = 30


class ChildDied(ExprserError):
    """A child was killed from outside, or crashed. Its work may be tried again."""


class Child:
    """A running child. Not thread-safe, but for `interrupt`. Its replies are untrusted.

    `start` makes the process, given its ends of the channel and the lifeline. `collect` gives
    the exit code for a pid, where no fork server has reported one.
    """

    max_reply = 256 << 20
    """Bytes in one frame from the child."""

    def __init__(
        self,
        start: Callable[[list[int]], object],
        limits: Limits,
        collect: Callable[[int], int | None] = lambda pid: None,
    ) -> None:
        self.pid = 0
        self.layers: list[str] = []
        """The protections in force."""
        self.limits = limits
        self.closed = False
        self.due = monotonic() + _START_SECONDS
        """When the parent stops waiting for the next frame."""
        self._owner, self._collect = os.getpid(), collect
        self._exit_code: int | None = None
        self._unread = bytearray()
        self._ended = False
        self._channel, far_channel = socket.socketpair()
        self._lifeline, far_lifeline = socket.socketpair()
        self._channel.setblocking(False)
        self._lifeline.settimeout(_EXIT_SECONDS)
        try:
            with far_channel, far_lifeline:
                far_lifeline.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
                start([far_channel.fileno(), far_lifeline.fileno()])
            # The child has seen no payload yet, so this much can be believed.
            self.pid, self.layers = self._receive(frames.STARTED)
        except BaseException:
            self.close()
            raise

    def fileno(self) -> int:
        return self._channel.fileno()

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        """Sends plain msgpack data, and copies of `descriptors`.

        If the child has died or stopped reading, this returns, and the next `receive` says why.
        """
        unsent = memoryview(frames.pack(frames.MESSAGE, message))
        self._restart_clock()
        while unsent and monotonic() < self.due:
            try:
                if descriptors:
                    sent = socket.send_fds(self._channel, [unsent], descriptors)
                else:
                    sent = self._channel.send(unsent)
            except BlockingIOError:
                _wait([self], select.POLLOUT, self.due)
                continue
            except ConnectionError:
                return
            unsent, descriptors = unsent[sent:], ()
            self._restart_clock()

    def receive(self) -> Any:
        """The next message. Raises what the child gave to `Link.fail`, or why it has died.

        After a death or a missed deadline, `closed` is true.
        """
        return self._receive(frames.MESSAGE)

    def has_reply(self) -> bool:
        """Reads what has arrived. True if that is a whole reply, or if the child has ended."""
        while not self._ended:
            if len(self._unread) >= frames.HEADER.size:
                kind, size = frames.HEADER.unpack_from(self._unread)
                if size > self.max_reply:
                    return True
                if len(self._unread) >= frames.HEADER.size + size:
                    if kind not in (frames.BEAT, frames.WAITING):
                        return True
                    del self._unread[: frames.HEADER.size + size]
                    if kind == frames.WAITING and not self._unread:
                        self.due = math.inf
                    continue
            try:
                data = self._channel.recv(_READ)
            except BlockingIOError:
                return False
            except ConnectionError:
                data = b""
            self._unread += data
            self._ended = not data
            self._restart_clock()
        return True

    def interrupt(self) -> None:
        """Kills the child, from any thread. Its `receive` then raises."""
        for end, how in (self._lifeline, socket.SHUT_WR), (self._channel, socket.SHUT_RDWR):
            with suppress(OSError):
                end.shutdown(how)

    def close(self) -> None:
        """Kills the child and collects it. A fork of the parent only closes its own sockets."""
        if self.closed:
            return
        self.closed = True
        with self._channel, self._lifeline:
            if os.getpid() != self._owner:
                return
            self.interrupt()
            try:
                [self._exit_code] = frames.EXIT_CODE.unpack(self._read_exit_code())
            except (OSError, EOFError):
                self._exit_code = self._collect(self.pid) if self.pid else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def error(self, data: Any) -> ExprserError:
        """The error of which the child has sent `messages.error_data`."""
        try:
            return messages.error_from(data)
        except ValueError:
            self.reject("it is not an error")

    def reject(self, reason: str) -> NoReturn:
        """Ends a child whose reply makes no sense."""
        self.close()
        raise messages.bad_reply(reason) from None

    def _restart_clock(self) -> None:
        self.due = monotonic() + deadline.silence_limit(self.limits.timeout)

    def _read_exit_code(self) -> bytes:
        if len(data := self._lifeline.recv(frames.EXIT_CODE.size)) < frames.EXIT_CODE.size:
            raise EOFError
        return data

    def _receive(self, expected: int) -> Any:
        ready([self])
        if not self.has_reply():
            self.close()
            raise self.limits.past_deadline()
        if self._ended:
            raise self._cause_of_death()
        kind, size = frames.HEADER.unpack_from(self._unread)
        if size > self.max_reply:
            self.reject(f"it has {size:,} bytes, and the limit is {self.max_reply:,}")
        stop = frames.HEADER.size + size
        frame, self._unread = self._unread, self._unread[stop:]
        del frame[stop:], frame[: frames.HEADER.size]
        self._restart_clock()
        try:
            message = frames.unpack_reply(frame)
        except ValueError:
            self.reject("it is malformed")
        if kind == frames.ERROR:
            raise self.error(message)
        if kind != expected:
            self.reject("it is out of turn")
        return message

    def _cause_of_death(self) -> ExprserError:
        self.close()
        code = self._exit_code
        if code == -signal.SIGALRM:
            return self.limits.past_deadline()
        if code == -signal.SIGXCPU:
            return self.limits.out_of_cpu()
        if code is None:
            how = "ended"
        else:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return ChildDied(
            "child-died",
            f"the child process running the job {how}",
            "try again; if the machine is short of memory, lower the memory limit",
        )


def ready(children: Sequence[Child]) -> list[Child]:
    """Waits for those of `children` that have replied, died or missed their deadline."""
    while not (found := [c for c in children if c.has_reply() or monotonic() >= c.due]):
        _wait(children, select.POLLIN, min(child.due for child in children))
    return found


def _wait(children: Sequence[Child], event: int, until: float) -> None:
    poller = select.poll()
    for child in children:
        poller.register(child, event)
    poller.poll(min(max(until - monotonic(), 0), 3600) * 1000)
