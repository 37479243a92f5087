"""Where blocks of pairs wait between stages: in memory while there is room, and then in a file.

A confined child cannot open files, so a file here is a descriptor that the caller supplies. Blocks
are appended and are read by position, so the tasks of one shuffle can share a file.
"""

from __future__ import annotations

import errno
import marshal
import os
from collections.abc import Callable, Sequence
from typing import Any

from exprser import values

from ..formats.batch import ColumnRecords
from ..io.storage import storage_error
from .pairs import KeysValues, compacted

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
    """`file(n)` gives shuffle n's descriptor, and `free(n)` is called once shuffle n is read.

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
        self._held: dict[int, list[tuple[KeysValues, int]]] = {}

    def put(self, shuffle: int, columns: KeysValues, weight: int) -> tuple[int, int]:
        """Stores a block, and gives the offset and size to `get` it by."""
        if weight <= self._room:
            self._room -= weight
            held = self._held.setdefault(shuffle, [])
            held.append(((compacted(columns[0]), compacted(columns[1])), weight))
            return len(held) - 1, 0
        data = dump([*map(packed, columns)], builtin=self._builtin)
        try:
            file = self._file(shuffle)
            if (written := os.write(file, data)) < len(data):
                # Another task may append next, so the block is lost. A second write gets the cause.
                os.write(file, data[written:])
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            error.filename = "the temporary folder"
            if error.errno == errno.EFBIG:  # The worker set this limit, and words the error.
                raise
            raise storage_error(error) from None
        return os.lseek(file, 0, os.SEEK_CUR) - len(data), len(data)

    def get(self, shuffle: int, offset: int, size: int) -> KeysValues:
        """A block's keys and values, which the caller must not change."""
        if not size:
            return self._held[shuffle][offset][0]
        keys, items = load(os.pread(self._file(shuffle), size, offset))
        return unpacked(keys), unpacked(items)

    def release(self, shuffle: int) -> None:
        """Frees a shuffle's blocks."""
        self._free(shuffle)
        self._room += sum(weight for _, weight in self._held.pop(shuffle, ()))


def packed(half: Sequence[Any]) -> Sequence[Any]:
    """A list as it is, or a column as a tuple."""
    if not isinstance(half, ColumnRecords):
        return half
    from ..columns.storage import pack

    return pack(half.column)


def unpacked(data: Sequence[Any]) -> Sequence[Any]:
    """Undoes `packed`. Raises ValueError for anything else, whoever made it."""
    if isinstance(data, list):
        return data
    from ..columns.storage import unpack

    return ColumnRecords(unpack(data))
