"""The sandbox's pool, for an event loop: whatever can block is done in a thread."""

from __future__ import annotations

import asyncio
import socket
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, cast

from exprser.policy import Policy

from ..sandbox import deadline, frames
from ..sandbox.child import Child, ChildDied
from ..sandbox.pool import Lease, Pool
from .settings import Settings

_IDLE_PER_SLOT = 4
_ATTEMPTS = 3
_READ = 256 << 10


class Unheard(ChildDied):
    """A child died with a message unread, so another child may be given it."""


class Children:
    def __init__(self, policy: Policy, settings: Settings) -> None:
        idle = _IDLE_PER_SLOT * settings.workers
        self.pool = Pool(f"{__package__}.session:serve", policy, settings.limits, idle)
        self.started = 0
        # The template does one thing at a time, and in this way a fork waits for earlier kills.
        self._thread = ThreadPoolExecutor(1)

    async def load(self, digest: str, payload: bytes) -> tuple[Lease, dict[str, Any]]:
        """A new child that has validated and compiled `payload`, and its description of the job."""
        for _ in range(_ATTEMPTS - 1):
            try:
                return await self._load(digest, payload)
            except ChildDied:
                continue
        return await self._load(digest, payload)

    async def _load(self, digest: str, payload: bytes) -> tuple[Lease, dict[str, Any]]:
        forking = self._thread.submit(self.pool.fresh, digest)
        try:
            lease = await asyncio.wrap_future(forking)
        except asyncio.CancelledError:
            forking.add_done_callback(_close_unwanted)
            raise
        self.started += 1
        try:
            lease.child.channel.setblocking(False)
            with tempfile.TemporaryFile() as scratch:
                await self.send(lease.child, payload, [scratch.fileno()])
            match await self.receive(lease.child):
                case [bool(stateless), dict(description)]:
                    lease.stateless, lease.settled = stateless, True
                    return lease, description
            lease.child.reject("it does not describe a job")
        except BaseException:
            self.release(lease)
            raise

    def release(self, lease: Lease) -> None:
        if spent := self.pool.keep(lease):
            self._thread.submit(spent.close)

    async def send(self, child: Child, message: Any, descriptors: Sequence[int] = ()) -> None:
        frame, sent = frames.pack(frames.MESSAGE, message), 0
        try:
            sent = child.channel.sendmsg([frame], frames.rights(descriptors))
            if sent < len(frame):
                async with asyncio.timeout(deadline.silence_limit(child.limits.timeout)):
                    rest = memoryview(frame)[sent:]
                    await asyncio.get_running_loop().sock_sendall(_socket(child), rest)
        except (TimeoutError, BlockingIOError):
            raise child.limits.past_deadline() from None
        except ConnectionError:
            raise await self._death(child, unheard=not sent) from None

    async def receive(self, child: Child) -> Any:
        try:
            async with asyncio.timeout(deadline.silence_limit(child.limits.timeout)):
                header = await _read(child, frames.HEADER.size)
                body = await _read(child, child.reply_size(header))
        except TimeoutError:
            raise child.limits.past_deadline() from None
        except (EOFError, ConnectionError) as error:
            # A socket is reset when its peer is closed with data unread.
            raise await self._death(child, unheard=isinstance(error, ConnectionError)) from None
        return child.open_reply(header[0], body)

    async def _death(self, child: Child, unheard: bool) -> Exception:
        cause = await asyncio.wrap_future(self._thread.submit(child.cause_of_death))
        return Unheard(*cause.args) if unheard and isinstance(cause, ChildDied) else cause

    def close(self) -> None:
        self._thread.shutdown()
        self.pool.close()


async def _read(child: Child, size: int) -> bytes:
    parts = []
    while size:
        if not (
            part := await asyncio.get_running_loop().sock_recv(_socket(child), min(size, _READ))
        ):
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def _socket(child: Child) -> socket.socket:
    """The loop uses only what `socket.socket` inherits from the channel's class."""
    return cast(socket.socket, child.channel)


def _close_unwanted(forking: Future[Lease]) -> None:
    if not forking.cancelled() and not forking.exception():
        forking.result().child.close()
