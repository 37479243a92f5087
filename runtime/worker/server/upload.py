"""A request's body, taken as fast as the client sends it.

Taking it never waits for the job, so a client that sends everything before it reads cannot
deadlock. A small body stays in memory; a larger one grows in a nameless file, which the child reads
for itself.
"""

from __future__ import annotations

import asyncio
import tempfile
from typing import IO, Self

from exprser.errors import ExprserError

from ...io.storage import storage_error
from .exchange import Exchange

_SMALL = 128 << 10


class Upload:
    def __init__(self, exchange: Exchange, limit: int) -> None:
        self._exchange, self._limit = exchange, limit
        self.head = b""
        self.file: IO[bytes] | None = None
        self.size = 0
        """Bytes that the child may read."""
        self.complete = False
        self.is_sized = b"content-length" in exchange.headers
        self._grown = asyncio.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.file:
            self.file.close()

    async def begin(self) -> None:
        """Takes all of a small body, or the start of another, before the request takes a slot."""
        exchange = self._exchange
        declared = int(exchange.headers.get(b"content-length", -1))
        self._check(declared)
        while not exchange.body_ended and (not self.head or 0 <= declared <= _SMALL):
            self.head += await exchange.read_next()
        self._check(exchange.bytes_in)
        self.size, self.complete = len(self.head), exchange.body_ended

    async def whole(self) -> bytes:
        parts = [self.head]
        while not self._exchange.body_ended:
            parts.append(await self._exchange.read_next())
            self._check(self._exchange.bytes_in)
        return b"".join(parts)

    def spool(self, always: bool = False) -> list[int]:
        """Starts to take the rest, if there is more. Gives the descriptors that a child needs."""
        if (always or not self.complete) and not self.file:
            self.file = file = tempfile.TemporaryFile()  # noqa: SIM115
            file.write(self.head)
            file.flush()
            self.head = b""
            self._exchange.reader = asyncio.create_task(self._take_rest(file))
        return [self.file.fileno()] if self.file else []

    async def finish(self) -> None:
        """Waits for the whole body."""
        self.spool()
        while not self.complete:
            await self.beyond(self.size)

    async def beyond(self, size: int) -> None:
        """Waits for more than `size` bytes, or the end."""
        while self.size <= size and not self.complete:
            self._grown.clear()
            await self._exchange.wait_for_client(self._grown.wait())

    async def _take_rest(self, file: IO[bytes]) -> None:
        exchange, wanted = self._exchange, True
        while not exchange.body_ended:
            try:
                data = await exchange.read()
            except ExprserError as error:
                exchange.interrupt(error)
                return
            try:
                if wanted and not file.closed:
                    self._check(exchange.bytes_in)
                    file.write(data)
                    file.flush()
                    self.size, self.complete = exchange.bytes_in, exchange.body_ended
                    self._grown.set()
            except (ExprserError, OSError) as error:
                wanted = False  # The rest is still read, or the client might never read the error.
                exchange.interrupt(storage_error(error) if isinstance(error, OSError) else error)

    def _check(self, size: int) -> None:
        if size > self._limit:
            raise ExprserError(
                "body-too-large",
                f"the request's body is over the limit of {self._limit:,} bytes",
                "send less, or raise the worker's --max-body (for a payload, max_payload_bytes)",
            )
