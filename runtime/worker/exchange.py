"""One request and its response, as far as the client is concerned.

The worker's patience is a store of seconds. It runs down only while the worker has nothing to do
but wait for this client, and every byte that moves either way puts some back. So a stalled client
is dropped after `client_timeout`, and one that trickles soon after.
"""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgpack
from starlette.types import Receive, Scope, Send

from exprser.errors import ExprserError

from . import protocol
from .connection import Connection

T = TypeVar("T")

_SLOWEST = 1024
"""The bytes a second that keep patience level."""
_SLICE = 256 << 10


class Exchange:
    def __init__(self, scope: Scope, receive: Receive, send: Send, patience: float) -> None:
        self.id = os.urandom(12).hex()
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.started = time.monotonic()
        self.facts: dict[str, Any] = {"route": "", "digest": None, "signers": []}
        """For the audit log, so never anything that a client has merely claimed."""
        self.media_type = protocol.JSON
        self.response_headers = [(protocol.REQUEST_ID.encode(), self.id.encode())]
        self.status = 0
        """0 until the response has started."""
        self.bytes_in = self.bytes_out = 0
        self.body_ended = False
        self.reader: asyncio.Task[None] | None = None
        """Whatever is taking the body in the background."""
        self._receive, self._send = receive, send
        self._connection: Connection = scope["state"]["connection"]
        self._most_patience = self._patience = patience
        self._clock: asyncio.Timeout | None = None
        self._interruptible: asyncio.Task[Any] | None = None
        self._failure: ExprserError | None = None

    async def bear(self, waiting: Awaitable[T]) -> T:
        """Awaits something that only the client can bring about."""
        clock = asyncio.timeout(self._patience)
        try:
            async with clock as self._clock:
                return await waiting
        except TimeoutError:
            raise ExprserError(
                "slow-client",
                f"the client sent or read too little for {self._most_patience:g} s",
                "keep the request moving, or raise the worker's --client-timeout",
            ) from None
        finally:
            self._clock = None
            self._patience = max((clock.when() or 0) - asyncio.get_running_loop().time(), 0)

    def _moved(self, size: int) -> None:
        earned = size / _SLOWEST
        if self._clock is None:
            self._patience = min(self._patience + earned, self._most_patience)
        elif not self._clock.expired():
            latest = asyncio.get_running_loop().time() + self._most_patience
            self._clock.reschedule(min((self._clock.when() or 0) + earned, latest))

    async def __aenter__(self) -> None:
        """Starts a block that `interrupt`, or the client's leaving, ends with an error."""
        if self._failure or self._connection.lost:
            raise self._failure or _gone()
        self._connection.on_lost = lambda: self.interrupt(_gone())
        self._interruptible = asyncio.current_task()

    async def __aexit__(self, *exception: object) -> None:
        task, self._interruptible, self._connection.on_lost = self._interruptible, None, None
        if self._failure and task:
            task.uncancel()
            raise self._failure

    def interrupt(self, error: ExprserError) -> None:
        """Called from outside the request's task, which is therefore suspended."""
        if not self._failure:
            self._failure = error
            if self._interruptible:
                self._interruptible.cancel()

    async def read(self) -> bytes:
        """The next part of the body."""
        message = await self._receive()
        if message["type"] != "http.request":
            raise _gone()
        data: bytes = message["body"]
        self.body_ended = not message["more_body"]
        self.bytes_in += len(data)
        self._moved(len(data))
        return data

    async def need(self) -> bytes:
        """`read`, when there is nothing else to do."""
        arrived = self._connection.cycle.message_event.is_set()
        return await (self.read() if arrived else self.bear(self.read()))

    async def write(self, data: bytes) -> None:
        """Adds to a successful, streamed response."""
        if not self.status:
            await self._start(200, [])
        await self._write(data)

    def ending(self, kind: str, content: dict[str, Any]) -> bytes:
        """The item that ends a stream, whose `kind` is "summary" or "error"."""
        if self.media_type == protocol.MSGPACK:
            packed: bytes = msgpack.packb([kind, content], unicode_errors="backslashreplace")
            return packed
        return json_line({kind: content, "request": self.id})

    async def finish(self, status: int, data: bytes, record: Callable[[], None]) -> None:
        """Ends the response with `data`, or else the connection.

        `record` is called once, while the client reads the head and before it can see the end.
        """
        stalled = not self._patience
        try:
            try:
                if not self.status:
                    await self._start(status, [(b"content-length", b"%d" % len(data))])
            finally:
                record()
            await self._write(data, last=True)
            if stalled:
                self._connection.transport.close()
        except ExprserError:
            self._connection.transport.abort()
            await asyncio.sleep(0)  # Lets uvicorn see that there is nobody to answer.
        finally:
            if self.reader:
                self.reader.cancel()

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.status = status
        headers += [(b"content-type", self.media_type.encode()), *self.response_headers]
        if status == 401:
            headers.append((b"www-authenticate", b"Bearer"))
        elif status == 503:
            headers.append((b"retry-after", b"1"))
        await self._put({"type": "http.response.start", "status": status, "headers": headers})

    async def _write(self, data: bytes, last: bool = False) -> None:
        for start in range(0, len(data) or 1, _SLICE):
            part = data[start : start + _SLICE]
            more = not last or start + _SLICE < len(data)
            if not more:
                self._connection.linger()
            await self._put({"type": "http.response.body", "body": part, "more_body": more})
            self.bytes_out += len(part)
            self._moved(len(part))

    async def _put(self, message: dict[str, Any]) -> None:
        sending = self._send(message)
        await (self.bear(sending) if self._connection.flow.write_paused else sending)


def json_line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _gone() -> ExprserError:
    return ExprserError("client-gone", "the client closed the connection")
