"""The parent's hold on one child process."""

from __future__ import annotations

import _thread
import os
import select
import signal
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

from exprser.errors import ExprserError
from exprser.policy import DEFAULT, Policy

from . import carry, frames
from .launch import SUPPORTED, Process, kill_and_collect, launch
from .limits import Limits


class ChildDied(ExprserError):
    """A child was killed from outside, or crashed. Its work may be tried again."""


class Child:
    """A running child. Not thread-safe. Whatever it replies is untrusted: check its form."""

    max_reply = 256 << 20
    """Bytes in one frame from the child."""

    def __init__(
        self, process: Process, limits: Limits, reap: Callable[[int], int | None], lends: bool
    ) -> None:
        self.pid = process.pid
        self.channel = process.channel
        self.limits = limits
        self.closed = False
        self._lifeline = process.lifeline
        self._reap = reap
        self._exit_code: int | None = None
        if lends:
            from .lending import lend

            _thread.start_new_thread(lend, (process.lender,))
        else:
            process.lender.close()

    def fileno(self) -> int:
        return self.channel.fileno()

    def send(self, message: Any, descriptors: Sequence[int] = ()) -> None:
        """Sends plain msgpack data, and copies of `descriptors`.

        If the child has died this does nothing, and the next `receive` says why.
        """
        self._send(frames.MESSAGE, message, descriptors)

    def receive(self, timeout: float | None = None) -> Any:
        """The next message. Raises what the child gave to `Link.fail`, or why it has died.

        After a death, or `timeout` seconds of silence, `closed` is true.
        """
        return self._receive(frames.MESSAGE, timeout)

    def layers(self) -> list[str]:
        """Waits until the child has started, and names the protections in force. Ask it first."""
        self._send(frames.LAYERS, None)
        return [str(layer) for layer in self._receive(frames.LAYERS, None)]

    def close(self) -> None:
        """Kills the child and collects it."""
        if not self.closed:
            self.closed = True
            try:
                self._exit_code = self._reap(self.pid)
            finally:
                self.disown()

    def disown(self) -> None:
        """Closes this process's ends, which is all that a fork of the parent may do."""
        os.close(self._lifeline)
        self.channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def reply_size(self, header: bytes) -> int:
        """The length of the body that follows a frame's header."""
        size: int = frames.HEADER.unpack(header)[1]
        if size > self.max_reply:
            self.reject(f"it has {size:,} bytes, and the limit is {self.max_reply:,}")
        return size

    def open_reply(self, kind: int, body: bytes | bytearray, expected: int = frames.MESSAGE) -> Any:
        try:
            message = frames.unpack_reply(body)
        except ValueError:
            self.reject("it is malformed")
        if kind == frames.ERROR:
            raise self.error(message)
        if kind != expected:
            self.reject("it is out of turn")
        return message

    def error(self, data: Any) -> ExprserError:
        """The error of which the child has sent `carry.error_data`."""
        try:
            return carry.error_from(data)
        except ValueError:
            self.reject("it is not an error")

    def reject(self, reason: str) -> NoReturn:
        """Ends a child whose reply makes no sense."""
        self.close()
        raise ExprserError("bad-reply", f"a child process's reply was refused: {reason}") from None

    def cause_of_death(self) -> ExprserError:
        """Collects a child that has closed its channel."""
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

    def _send(self, kind: int, message: Any, descriptors: Sequence[int] = ()) -> None:
        try:
            frames.send(self.channel, frames.pack(kind, message), descriptors)
        except ConnectionError:
            return

    def _receive(self, expected: int, timeout: float | None) -> Any:
        self.channel.settimeout(timeout)
        try:
            header = frames.read_exactly(self.channel, frames.HEADER.size)
            body = frames.read_exactly(self.channel, self.reply_size(header))
        except EOFError:
            raise self.cause_of_death() from None
        except TimeoutError:
            self.close()
            raise self.limits.past_deadline() from None
        self.channel.settimeout(None)
        return self.open_reply(header[0], body, expected)


def ready(children: Sequence[Child], timeout: float | None = None) -> list[Child]:
    """Those of `children` that have replied or died. Waits for one, up to `timeout` seconds."""
    poller = select.poll()
    for child in children:
        poller.register(child, select.POLLIN)
    found = dict(poller.poll(None if timeout is None else timeout * 1000))
    return [child for child in children if child.fileno() in found]


def spawn(
    entry: str,
    policy: Policy | None = None,
    limits: Limits = Limits(),  # noqa: B008
    *,
    confine: bool = False,
    template: bool = False,
) -> Child:
    """Starts a child that calls `entry` ("module:function") with a `Link`. Does not wait for it.

    With `confine`, the child can use only the descriptors that it is sent, where the platform
    can enforce that (see `Child.layers`), and what it prints is discarded. Otherwise it prints to
    the parent's standard error. `template` is for `Template`.
    """
    if not SUPPORTED:
        raise ExprserError(
            "no-child-processes",
            "this platform cannot run jobs in child processes",
            "use Linux or macOS; on Windows, use WSL",
        )
    policy = policy or DEFAULT
    setup = [carry.policy_data(policy), limits]
    role = "template" if template else "confined" if confine else "free"
    # Host functions may come from anything that `site` makes importable.
    process = launch(entry, role, site=bool(policy.host_functions))
    child = Child(process, limits, kill_and_collect, lends=role == "confined")
    child.send(setup)
    return child
