"""A bounded number of requests at work, and a bounded queue behind them."""

from __future__ import annotations

import asyncio

from exprser.errors import ExprserError

_LONGEST_WAIT = 60


class Slots:
    """`async with slots:` holds one, first come first served."""

    def __init__(self, count: int, queue: int) -> None:
        self._free = asyncio.Semaphore(count)
        self._queue = queue
        self.running = self.waiting = 0

    async def __aenter__(self) -> None:
        if not self._free.locked():
            await self._free.acquire()
        elif self.waiting >= self._queue:
            raise _busy()
        else:
            self.waiting += 1
            try:
                async with asyncio.timeout(_LONGEST_WAIT):
                    await self._free.acquire()
            except TimeoutError:
                raise _busy() from None
            finally:
                self.waiting -= 1
        self.running += 1

    async def __aexit__(self, *exception: object) -> None:
        self.running -= 1
        self._free.release()


def _busy() -> ExprserError:
    return ExprserError("worker-busy", "the worker has no room for the request", "try again soon")
