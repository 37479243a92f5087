"""The records format: Python values with their exact types, for chaining jobs.

A file is a stream of msgpack objects with fixed-width heads:

    "exprser-records-1"  (uint32 count, uint32 CRC, bin32 list of values)*  uint64 total

The total shows that the file is whole. Files may be concatenated.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import Any
from zlib import crc32

from exprser import values
from exprser.errors import ExprserError, Span

from .batch import Batch, Origin, item_places
from .text import BLOCK, Read

MAGIC = b"\xb1exprser-records-1"
ARROW_MARK = b"\xff"
"""The first byte of an Arrow stream, which stands in for a records file to carry a frame."""
_FRAME = struct.Struct(">BIBIBI")
_END = struct.Struct(">BQ")
_UINT32, _UINT64, _BIN32 = 0xCE, 0xCF, 0xC6


def encode_frame(records: list[Any]) -> bytes:
    data = values.encode(records)
    return _FRAME.pack(_UINT32, len(records), _UINT32, crc32(data), _BIN32, len(data)) + data


def frame_count(frame: bytes) -> int:
    return int(_FRAME.unpack_from(frame)[1])


def ending(total: int) -> bytes:
    return _END.pack(_UINT64, total)


def frames(read: Read, name: str) -> Iterator[bytes]:
    """Each frame, head included, as soon as it has arrived."""

    def take(size: int, data: bytes = b"") -> bytes:
        parts = [data]
        size -= len(data)
        while size and (part := read(min(size, 16 * BLOCK))):
            parts.append(part)
            size -= len(part)
        if size:
            raise _damaged(name, "it ends too soon")
        return b"".join(parts)

    start = take(1)
    while start:
        if start != MAGIC[:1] or take(len(MAGIC), start) != MAGIC:
            raise _damaged(name, "it does not start like one")
        total = 0
        while (head := take(_END.size))[0] == _UINT32:
            head = take(_FRAME.size, head)
            _, count, _, checksum, _, size = _FRAME.unpack(head)
            frame = take(_FRAME.size + size, head)
            if crc32(memoryview(frame)[_FRAME.size :]) != checksum:
                raise _damaged(name, "it has been altered")
            total += count
            yield frame
        if head != ending(total):
            raise _damaged(name, "some records are missing")
        start = read(1)


def read_records(read: Read, origin: Origin) -> Iterator[Batch]:
    first = 0
    for frame in frames(read, origin.name):
        try:
            records = values.decode(frame[_FRAME.size :], canonical=False)
        except ExprserError as error:
            raise _damaged(origin.name, error.message) from None
        if type(records) is not list or len(records) != frame_count(frame):
            raise _damaged(origin.name, "some records are missing")
        yield Batch(records, item_places(origin, first))
        first += len(records)


def _damaged(name: str, reason: str) -> ExprserError:
    return ExprserError(
        "bad-records-file",
        f"this is not a whole records file: {reason}",
        "Job.records() reads what `--format records` wrote; text needs another reader",
        Span(name),
    )
