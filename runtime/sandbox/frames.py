"""Frames between a parent and its child, over a Unix socket.

A frame is a kind, a length, and one msgpack value of plain data. Descriptors travel only from
parent to child. The parent reads no frame past a cap, and decodes nothing but plain data, so a
child that has been taken over can lie to it but cannot run code in it.
"""

from __future__ import annotations

import _socket  # `socket` itself takes longer to import than a tiny job takes to run.
import struct
from collections.abc import Sequence
from typing import Any, NoReturn

import msgpack

MESSAGE, ERROR, LAYERS = range(3)
HEADER = struct.Struct("!BI")
MAX_DESCRIPTORS = 250
"""In one frame. Linux takes 253."""
MAX_REPLY_ITEMS = 1 << 17
"""In one list or dict of a reply, since msgpack allocates what a header claims."""

Socket = _socket.socket


def pack(kind: int, message: Any) -> bytes:
    body: bytes = msgpack.packb(message, unicode_errors="surrogatepass")
    return HEADER.pack(kind, len(body)) + body


def rights(descriptors: Sequence[int]) -> list[tuple[int, int, bytes]]:
    """The ancillary data that hands `descriptors` over."""
    if not descriptors:
        return []
    numbers = struct.pack(f"{len(descriptors)}i", *descriptors)
    return [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)]


def send(channel: Socket, frame: bytes, descriptors: Sequence[int] = ()) -> None:
    sent = channel.sendmsg([frame], rights(descriptors)) if descriptors else 0
    if sent < len(frame):
        channel.sendall(memoryview(frame)[sent:])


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


def read_exactly(channel: Socket, size: int) -> bytes:
    """Raises EOFError if the other side has gone."""
    parts = []
    while size:
        try:
            part = channel.recv(size, _socket.MSG_WAITALL)
        except ConnectionResetError:
            raise EOFError from None
        if not part:
            raise EOFError
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def read_request(channel: Socket) -> tuple[int, Any, list[int]]:
    """In the child: the parent's next frame, as its kind, message and descriptors."""
    try:
        header, extras, _, _ = channel.recvmsg(HEADER.size, _socket.CMSG_SPACE(4 * MAX_DESCRIPTORS))
    except ConnectionResetError:
        raise EOFError from None
    kind, size = HEADER.unpack(header + read_exactly(channel, HEADER.size - len(header)))
    body = read_exactly(channel, size)
    message = msgpack.unpackb(body, unicode_errors="surrogatepass", strict_map_key=False)
    return kind, message, [fd for _, _, data in extras for fd in memoryview(data).cast("i")]
