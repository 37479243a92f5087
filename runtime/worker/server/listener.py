"""The listening socket, which keeps hold of each connection that it accepts.

That gives the bounds that uvicorn lacks: a client has a limited time and size in which to send a
request's head, and the application can drop a client that has stopped reading.
"""

from __future__ import annotations

import socket
import struct
from contextlib import suppress
from time import monotonic
from typing import Any

from starlette.types import Scope

_MAX_HEAD = 1 << 20
"""Bytes that may come before a request begins. One read may hold a head and much of a body."""


class Connection(socket.socket):
    requests = 0
    """How many are under way on it."""
    idle_since = 0.0
    _idle_bytes = 0

    def begin_request(self) -> None:
        self.requests += 1

    def end_request(self) -> None:
        self.requests -= 1
        self.idle_since, self._idle_bytes = monotonic(), 0

    def drop(self) -> None:
        with suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)

    def reset_on_close(self) -> None:
        with suppress(OSError):
            self.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def recv(self, *arguments: Any) -> bytes:
        data = super().recv(*arguments)
        self._count(len(data))
        return data

    def recv_into(self, *arguments: Any) -> int:
        return self._count(super().recv_into(*arguments))

    def _count(self, size: int) -> int:
        self._idle_bytes += 0 if self.requests else size
        if self._idle_bytes > _MAX_HEAD:
            raise ConnectionAbortedError
        return size


class Listener(socket.socket):
    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        self._connections: dict[tuple[Any, ...], Connection] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        connection = Connection(fileno=accepted.detach())
        connection.idle_since = monotonic()
        self._connections[(*address[:2], *connection.getsockname()[:2])] = connection
        return connection, address

    def connection_of(self, scope: Scope) -> Connection | None:
        """None if the client has gone already."""
        return self._connections.get((*(scope["client"] or ()), *(scope["server"] or ())))

    def drop_idle(self, seconds: float) -> None:
        """Drops the connections on which no request has begun for `seconds`."""
        for ends, connection in list(self._connections.items()):
            if connection.fileno() < 0:
                del self._connections[ends]
            elif not connection.requests and monotonic() > connection.idle_since + seconds:
                connection.drop()
