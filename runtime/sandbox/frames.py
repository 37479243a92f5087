"""Frames between a parent and its child, over a Unix socket.

A frame is a kind, a length, and one msgpack value of plain data. Descriptors travel only from
parent to child. The parent reads no frame past a cap, and decodes nothing but plain data, so a
child that has been taken over can lie to the parent but cannot run code in it.

    MESSAGE   a request or a reply
    ERROR     the child's entry function failed
    STARTED   the child's first frame: its pid and the layers of protection in force
    BEAT      the child has begun another batch, so its deadline starts again
    WAITING   the child is blocked on its input, so it has no deadline until its next frame
"""

from __future__ import annotations

import socket
import struct
from typing import Any, NoReturn

import msgpack

MESSAGE, ERROR, STARTED, BEAT, WAITING = range(5)
HEADER = struct.Struct("!BI")
MAX_DESCRIPTORS = 250
"""In one frame. Linux takes 253."""
MAX_REPLY_ITEMS = 1 << 17
"""In one list or dict of a reply, since msgpack allocates what a header claims."""
EXIT_CODE = struct.Struct("!i")
"""What a fork server writes to a child's lifeline once it has collected that child."""


def pack(kind: int, message: Any) -> bytes:
    body: bytes = msgpack.packb(message, unicode_errors="surrogatepass")
    return HEADER.pack(kind, len(body)) + body


def _refuse_extension(code: int, data: bytes) -> NoReturn:
    raise ValueError("an extension type")


def unpack_reply(body: bytes | bytearray) -> Any:
    """A child's frame body as data. Raises ValueError if it is anything else."""
    return msgpack.unpackb(
        body,
        unicode_errors="surrogatepass",
        ext_hook=_refuse_extension,
        max_array_len=MAX_REPLY_ITEMS,
        max_map_len=MAX_REPLY_ITEMS,
    )


def read_request(channel: socket.socket) -> tuple[Any, list[int]]:
    """In the child: the parent's next message and descriptors. EOFError if the parent has gone."""
    try:
        header, descriptors, _, _ = socket.recv_fds(channel, HEADER.size, MAX_DESCRIPTORS)
        _, size = HEADER.unpack(header + _read_exactly(channel, HEADER.size - len(header)))
        body = _read_exactly(channel, size)
    except ConnectionResetError:
        raise EOFError from None
    return msgpack.unpackb(body, unicode_errors="surrogatepass", strict_map_key=False), descriptors


def _read_exactly(channel: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        if not (part := channel.recv(size, socket.MSG_WAITALL)):
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
