"""The sandbox's pool, for an event loop: whatever can block is done in a thread."""

from __future__ import annotations

import asyncio
import os
import select
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any

from exprser.policy import Policy

from ..sandbox import deadline, frames
from ..sandbox.child import Child, ChildDied
from ..sandbox.pool import Lease, Pool
from .settings import Settings

_IDLE_PER_SLOT = 4
_ATTEMPTS = 3
_AWAKE_SECONDS = 0.0002
_HOVER_MILLISECONDS = 1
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
        unsent, latest = memoryview(frames.pack(frames.MESSAGE, message)), _latest(child)
        while unsent:
            try:
                unsent = unsent[child.channel.sendmsg([unsent], frames.rights(descriptors)) :]
                descriptors = ()
            except BlockingIOError:
                loop = asyncio.get_running_loop()
                await _until(child, loop.add_writer, loop.remove_writer, latest)
            except ConnectionError:
                raise await self._death(child, unheard=True) from None

    def hover(self, child: Child) -> None:
        """Blocks the loop for a moment, when it has no other job to serve.

        A small run is answered in less time than the loop takes to go to sleep and wake up,
        and a tiny one in little more than this process would take, so at first it stays awake.
        """
        poller, drowsy = select.poll(), monotonic() + _AWAKE_SECONDS
        poller.register(child, select.POLLIN)
        while not poller.poll(0):
            if monotonic() > drowsy:
                poller.poll(_HOVER_MILLISECONDS)
                return
            os.sched_yield()  # The child may be waiting for this very core.

    async def receive(self, child: Child) -> Any:
        latest = _latest(child)
        try:
            header = await _read(child, frames.HEADER.size, latest)
            body = await _read(child, child.reply_size(header), latest)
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


def _latest(child: Child) -> float:
    return asyncio.get_running_loop().time() + deadline.silence_limit(child.limits.timeout)


async def _read(child: Child, size: int, latest: float) -> bytes:
    parts = []
    while size:
        try:
            part = child.channel.recv(min(size, _READ))
        except BlockingIOError:
            loop = asyncio.get_running_loop()
            await _until(child, loop.add_reader, loop.remove_reader, latest)
            continue
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


async def _until(
    child: Child, watch: Callable[..., object], unwatch: Callable[[int], object], latest: float
) -> None:
    """Waits for the child's channel to be ready, up to the loop's time `latest`."""
    loop, descriptor = asyncio.get_running_loop(), child.fileno()
    woken: asyncio.Future[bool] = loop.create_future()

    def wake(in_time: bool) -> None:
        if not woken.done():
            woken.set_result(in_time)

    watch(descriptor, wake, True)
    timer = loop.call_at(latest, wake, False)
    try:
        if not await woken:
            raise child.limits.past_deadline()
    finally:
        timer.cancel()
        unwatch(descriptor)


def _close_unwanted(forking: Future[Lease]) -> None:
    if not forking.cancelled() and not forking.exception():
        forking.result().child.close()
