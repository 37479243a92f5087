"""One request and its response, as far as the client is concerned.

Each request has `client_timeout` seconds for waiting on its client. They run down only while the
worker has nothing else to do for the request, and every byte that moves either way gives some back.
So a stalled client is dropped after `client_timeout`, and one that trickles soon after.
"""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import Awaitable
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, TypeVar

import msgpack
from starlette.types import Receive, Scope, Send

from exprser.errors import ExprserError

from .. import protocol
from .listener import Connection
from .settings import WorkerSettings

T = TypeVar("T")

_PROXY_HEADERS = (b"x-forwarded-for", b"x-real-ip", b"forwarded", b"via")
_SLOWEST = 1024
"""The least bytes a second at which a client is never dropped."""
_SLICE = 256 << 10
_READ_SECONDS = 0.5
"""The time that a client gets to read an error before its connection is reset."""


class Exchange:
    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        send: Send,
        connection: Connection,
        settings: WorkerSettings,
    ) -> None:
        self.id = os.urandom(12).hex()
        self.scope = scope
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        self.started = time.monotonic()
        self.facts: dict[str, Any] = {"team": None, "route": "", "digest": None, "signers": []}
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
        self._connection, self._behind_proxy = connection, settings.behind_proxy
        self.is_proxied = settings.behind_proxy or not self.headers.keys().isdisjoint(
            _PROXY_HEADERS
        )
        self._watcher: asyncio.Task[None] | None = None
        self._client_timeout = self._seconds_left = settings.client_timeout
        self._clock: asyncio.Timeout | None = None
        self._interruptible: asyncio.Task[Any] | None = None
        self._failure: ExprserError | None = None

    async def wait_for_client(self, waiting: Awaitable[T]) -> T:
        """Awaits something that only the client can bring about."""
        clock = asyncio.timeout(self._seconds_left)
        try:
            async with clock as self._clock:
                return await waiting
        except TimeoutError:
            raise ExprserError(
                "slow-client",
                f"the client sent or read too little for {self._client_timeout:g} s",
                "keep the request moving, or raise the worker's --client-timeout",
            ) from None
        finally:
            self._clock = None
            self._seconds_left = max((clock.when() or 0) - asyncio.get_running_loop().time(), 0)

    def _moved(self, size: int) -> None:
        earned = size / _SLOWEST
        if self._clock is None:
            self._seconds_left = min(self._seconds_left + earned, self._client_timeout)
        elif not self._clock.expired():
            latest = asyncio.get_running_loop().time() + self._client_timeout
            self._clock.reschedule(min((self._clock.when() or 0) + earned, latest))

    async def __aenter__(self) -> None:
        """Starts a block that `interrupt`, or the client's leaving, ends with an error."""
        if self._failure:
            raise self._failure
        self._interruptible = asyncio.current_task()

    async def __aexit__(self, *exception: object) -> None:
        task, self._interruptible = self._interruptible, None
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
        if self.body_ended:
            self._watcher = asyncio.create_task(self._watch())
        return data

    async def _watch(self) -> None:
        await self._receive()  # After the body, only the client's leaving is told.
        self.interrupt(_gone())

    async def read_next(self) -> bytes:
        """As `read`, under the client's timeout. For when there is nothing else to do."""
        return await self.wait_for_client(self.read())

    async def write(self, data: bytes) -> None:
        """Adds to a successful, streamed response."""
        if data and not self.status:
            await self._start(200, [])
        await self._write(data)

    def ending(self, kind: str, content: dict[str, Any]) -> bytes:
        """The item that ends a stream, whose `kind` is "summary" or "error"."""
        if self.media_type == protocol.MSGPACK:
            packed: bytes = msgpack.packb([kind, content], unicode_errors="backslashreplace")
            return packed
        return json_line({kind: content, "request": self.id})

    def error_ending(self, error: ExprserError) -> bytes:
        if not self.status:
            self.media_type = protocol.JSON
        return self.ending("error", protocol.described(error))

    def audit_line(self, error: ExprserError | None, last: bytes) -> dict[str, Any]:
        """`last` is the end of the response, which is sent only after the line is written."""
        return {
            "request": self.id,
            **self._addresses(),
            **self.facts,
            "bytes_in": self.bytes_in,
            "bytes_out": self.bytes_out + len(last),
            "seconds": round(time.monotonic() - self.started, 6),
            "status": self.status or (protocol.status_of(error) if error else 200),
            "outcome": error.code if error else "ok",
        }

    def _addresses(self) -> dict[str, str]:
        """The proxy wrote only the last forwarded address. The client may have forged the rest."""
        peer, forwarded = self.scope["client"][0], self.headers.get(b"x-forwarded-for", b"")
        with suppress(ValueError):
            if self._behind_proxy:
                client = ip_address(forwarded.rpartition(b",")[2].decode().strip())
                return {"client": str(client), "proxy": peer}
        return {"client": peer}

    async def finish(self, error: ExprserError | None, data: bytes) -> None:
        """Ends the response with `data`. A stream that has failed is left without its end."""
        stalled, broken = not self._seconds_left, bool(self.status and error)
        try:
            if not self.status:
                headers = [(b"content-length", b"%d" % len(data))]
                headers += [(b"connection", b"close")] * stalled
                await self._start(protocol.status_of(error) if error else 200, headers)
            await self._write(data)
            if not stalled and not (error and error.code == "worker-stopping"):
                await self._linger()
            if not broken:
                await self._put({"type": "http.response.body"})
            elif self.scope["http_version"] == "1.0":  # Without chunks, a close is a clean end.
                await asyncio.sleep(_READ_SECONDS)
                self._connection.reset_on_close()
        except (ExprserError, asyncio.CancelledError):
            self._connection.drop()
        finally:
            for task in filter(None, (self.reader, self._watcher)):
                task.cancel()

    async def _linger(self) -> None:
        """Reads the rest of the body, since closing on unread bytes would lose the response."""
        with suppress(TimeoutError, ExprserError):
            async with asyncio.timeout(self._client_timeout):
                if self.reader:
                    await self.reader
                while not self.body_ended:
                    await self.read()

    async def _start(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        self.status = status
        headers += [(b"content-type", self.media_type.encode()), *self.response_headers]
        if status == 401:
            headers.append((b"www-authenticate", b"Bearer"))
        elif status == 503:
            headers.append((b"retry-after", b"1"))
        await self._put({"type": "http.response.start", "status": status, "headers": headers})

    async def _write(self, data: bytes) -> None:
        for start in range(0, len(data), _SLICE):
            part = data[start : start + _SLICE]
            await self._put({"type": "http.response.body", "body": part, "more_body": True})
            self.bytes_out += len(part)
            self._moved(len(part))

    async def _put(self, message: dict[str, Any]) -> None:
        await self.wait_for_client(self._send(message))


def json_line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _gone() -> ExprserError:
    return ExprserError("client-gone", "the client closed the connection")
