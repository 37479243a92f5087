"""The sandbox's pool, for an event loop: whatever can block is done in a thread."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from exprser.policy import Policy

from ..sandbox import messages
from ..sandbox.parent.pool import Pool
from ..sandbox.parent.process import Child
from ..sandbox.setup import Setup
from .settings import Settings

T = TypeVar("T")

_IDLE_PER_SLOT = 4


class Children:
    def __init__(self, policy: Policy, settings: Settings) -> None:
        entry, hosts = f"{__package__}.session:serve", messages.host_modules(policy)
        setup = Setup(entry, settings.limits, hosts, True, settings.allow_unconfined, arrow=True)
        self.pool = Pool(setup, _IDLE_PER_SLOT * settings.workers)
        self._policy_data = messages.policy_data(policy)

    async def load(self, payload: bytes) -> tuple[Child, dict[str, Any]]:
        """A new child that has validated and compiled `payload`, and its description of the job."""
        child = await asyncio.to_thread(self.pool.start)
        try:
            with tempfile.TemporaryFile() as scratch:
                await self.send(child, [payload, self._policy_data], [scratch.fileno()])
            match await self.receive(child):
                case dict(description):
                    return child, description
            child.reject("it does not describe a job")
        except BaseException:
            self.pool.release(child)
            raise

    async def send(self, child: Child, message: Any, descriptors: Sequence[int] = ()) -> None:
        await _in_thread(child, lambda: child.send(message, descriptors))

    async def receive(self, child: Child) -> Any:
        return await _in_thread(child, child.receive)

    def close(self) -> None:
        self.pool.close()


async def _in_thread(child: Child, action: Callable[[], T]) -> T:
    future = asyncio.get_running_loop().run_in_executor(None, action)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        child.interrupt()
        await asyncio.gather(future, return_exceptions=True)
        raise
