"""uvicorn's HTTP connection, with the bounds that it lacks.

A client has a limited time and size in which to send a request's head, and the application can
learn at once that a client has gone, or drop one that has stopped reading.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEAD = 64 << 10


class Connection(HttpToolsProtocol):
    """Found in each request's `scope["state"]["connection"]`."""

    on_lost: Callable[[], None] | None = None
    lost = False
    _lingering = False
    _head_size: int | None = None
    """None unless a head is being read."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_request()

    def _expect_request(self) -> None:
        self._timer = self.loop.call_later(self.timeout_keep_alive, self.transport.abort)

    def data_received(self, data: bytes) -> None:
        unfinished = self._head_size is not None
        super().data_received(data)
        if unfinished and self._head_size is not None:
            self._head_size += len(data)
            if self._head_size > _MAX_HEAD:
                self.transport.abort()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope["state"]["connection"] = self
        self._head_size = 0

    def on_headers_complete(self) -> None:
        self._timer.cancel()
        self._head_size = None
        super().on_headers_complete()

    def linger(self) -> None:
        """Puts off closing until the body has ended, or the reset would lose the response."""
        if self.cycle.more_body and not self.cycle.keep_alive:
            self.cycle.keep_alive = self._lingering = True

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self._lingering and self.cycle.response_complete:
            self.transport.close()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._expect_request()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._timer.cancel()
        self.lost = True
        if self.on_lost:
            self.on_lost()
