"""A task on its way to a child, as plain data and descriptors, and the task it becomes there."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, islice
from typing import Any, NamedTuple

from exprser import values

from .. import formats
from ..formats import InputFormat
from ..sandbox import deadline
from ..shuffle.runs import Block, Run, Share
from .inputs import Items, Live
from .schedule import Broadcast, Compaction


class Transfer(NamedTuple):
    message: list[Any]
    open: Callable[[], AbstractContextManager[list[int]]] = lambda: nullcontext([])
    """Gives the task's descriptors, for each attempt."""
    close: Callable[[], object] = lambda: None
    size: int = 0
    repeatable: bool = True


def transfer_of(task: Any) -> Transfer:
    if isinstance(task, Share):
        return Transfer(["share", *task])
    if isinstance(task, Broadcast):
        inner = transfer_of(task.task)
        return inner._replace(message=["broadcast", task.runs, inner.message])
    if isinstance(task, Compaction):
        return Transfer(["compaction", task.runs])
    if isinstance(task, Live) and isinstance(getattr(task.stream, "raw", task.stream), io.FileIO):
        opened = nullcontext([task.stream.fileno()])
        return Transfer(["live", task.name, task.head()], lambda: opened, repeatable=False)
    if isinstance(task, Live | Items):
        return _spooled(task)
    return Transfer(["split", task.pieces], task.open, task.close, task.size)


def task_from(
    message: list[Any], descriptors: list[int], input_format: Callable[[], InputFormat]
) -> Any:
    kind, *parts = message
    if kind in ("share", "compaction", "broadcast"):
        runs = runs_from(parts[0])
        if kind == "broadcast":
            return Broadcast(task_from(parts[1], descriptors, input_format), runs)
        return Share(runs, *parts[1:]) if kind == "share" else Compaction(runs)
    fmt = input_format()
    if kind == "split":
        return formats.read_split(fmt, parts[0], descriptors)
    if kind != "live":
        os.lseek(descriptors[0], 0, os.SEEK_SET)  # An earlier attempt may have read some.

    def read(size: int) -> bytes:
        return deadline.wait(os.read, descriptors[0], size)

    if kind == "live":
        name, head = parts
        early = [head]
        return formats.read_stream(fmt, lambda size: early.pop() if early else read(size), name)
    if kind == "bytes":
        return formats.read_stream(fmt, read, *parts)
    name, first = parts
    return Items(chain.from_iterable(_groups(read)), name, first=first)


def runs_from(data: list[Any]) -> list[Run]:
    return [Run(lane, side, [*map(Block._make, blocks)]) for lane, side, blocks in data]


def _spooled(task: Live | Items) -> Transfer:
    """What only this process can read goes to the child in a temporary file."""
    from shutil import copyfileobj
    from tempfile import TemporaryFile

    file = TemporaryFile()  # noqa: SIM115 - the transfer closes it
    try:
        if isinstance(task, Live):
            copyfileobj(task.stream, file)
            message: list[Any] = ["bytes", task.name]
        else:
            unread = iter(task.items)
            while group := list(islice(unread, 4096)):
                data = values.encode(group)
                file.writelines([len(data).to_bytes(8), data])
            message = ["items", task.name, task.first]
        file.flush()
    except BaseException:
        file.close()
        raise
    return Transfer(message, lambda: nullcontext([file.fileno()]), file.close)


def _groups(read: Callable[[int], bytes]) -> Iterator[list[Any]]:
    while size := int.from_bytes(read(8)):
        yield values.decode(read(size), canonical=False)
