"""The sandbox's pools and children, for an event loop: whatever can block is done in a thread."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from ...sandbox.parent.pool import Pool
from ...sandbox.parent.process import Child

T = TypeVar("T")

_MOST_THREADS = 4096
"""A thread is made only when all are busy, and a running request keeps one busy."""


class Children:
    def __init__(self, on_start: Callable[[], object]) -> None:
        self._on_start = on_start
        self._threads = ThreadPoolExecutor(_MOST_THREADS)

    async def call(self, action: Callable[[], T], abandon: Callable[[], object] = bool) -> T:
        """If the request is cancelled, `abandon` should make `action` end, which is waited for."""
        future = asyncio.wrap_future(self._threads.submit(action))
        try:
            return await asyncio.shield(future)
        except asyncio.CancelledError:
            abandon()
            with suppress(Exception):
                await future
            raise

    async def start(self, pool: Pool) -> Child:
        started: list[Child] = []
        try:
            await self.call(lambda: started.append(pool.start()))
        except asyncio.CancelledError:
            for child in started:
                self.release(pool, child)
            raise
        self._on_start()
        return started[0]

    def release(self, pool: Pool, child: Child, key: Hashable | None = None) -> None:
        if key is None:
            self._threads.submit(pool.release, child)
        else:
            pool.release(child, key)  # At once, so that the client's next request finds the child.

    async def send(self, child: Child, message: Any, descriptors: Sequence[int] = ()) -> None:
        await self.call(lambda: child.send(message, descriptors), child.interrupt)

    async def receive(self, child: Child) -> Any:
        return await self.call(child.receive, child.interrupt)

    def close(self) -> None:
        self._threads.shutdown()
