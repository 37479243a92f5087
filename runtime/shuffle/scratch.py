"""Where blocks of pairs wait between stages: in memory while there is room, and then in a file.

A file is only a descriptor, handed over by whoever may open one. It is appended to and read by
position, so the tasks of one shuffle can share it.
"""

from __future__ import annotations

import errno
import marshal
import os
from collections.abc import Callable
from typing import Any

from exprser import values

from ..io.storage import storage_error
from .pairs import Columns

_MARSHAL, _VALUES = b"m", b"v"


def dump(value: Any, *, builtin: bool = True) -> bytes:
    """For one job's own processes only, since `load` is not safe on hostile bytes.

    `marshal` refuses subclasses and library types, but writes any buffer as `bytes`. So pass
    `builtin=False` for a value that may hold a `bytearray` or an array.
    """
    if builtin:
        try:
            return _MARSHAL + marshal.dumps(value)
        except ValueError:
            pass
    return _VALUES + values.encode(value)


def load(data: bytes) -> Any:
    if data.startswith(_MARSHAL):
        return marshal.loads(memoryview(data)[1:])
    return values.decode(data[1:], canonical=False)


class Scratch:
    """`file` gives a shuffle's descriptor, and `free` is told when it is done with.

    Up to `room` bytes are held in memory instead. `builtin` is as for `dump`.
    """

    def __init__(
        self,
        file: Callable[[int], int],
        room: int = 0,
        builtin: bool = True,
        free: Callable[[int], object] = lambda shuffle: None,
    ) -> None:
        self._file, self._free = file, free
        self._room = room
        self._builtin = builtin
        self._held: dict[int, list[tuple[Columns, int]]] = {}

    def put(self, shuffle: int, columns: Columns, weight: int) -> tuple[int, int]:
        """Stores a block, and gives the offset and size to `get` it by."""
        if weight <= self._room:
            self._room -= weight
            held = self._held.setdefault(shuffle, [])
            held.append((columns, weight))
            return len(held) - 1, 0
        data = dump(columns, builtin=self._builtin)
        try:
            file = self._file(shuffle)
            if (written := os.write(file, data)) < len(data):
                # Another task may append next, so the block is lost. Writing on tells why.
                os.write(file, data[written:])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            error.filename = "the temporary folder"
            if error.errno == errno.EFBIG:  # A limit on spill space, which its setter explains.
                raise
            raise storage_error(error) from None
        return os.lseek(file, 0, os.SEEK_CUR) - len(data), len(data)

    def get(self, shuffle: int, offset: int, size: int) -> Columns:
        """A block's lists, which the caller must not change."""
        if not size:
            return self._held[shuffle][offset][0]
        columns: Columns = load(os.pread(self._file(shuffle), size, offset))
        return columns

    def release(self, shuffle: int) -> None:
        """Frees a shuffle's blocks."""
        self._free(shuffle)
        self._room += sum(weight for _, weight in self._held.pop(shuffle, ()))
