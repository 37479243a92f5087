"""Gives a map, combine or reduce its standard input, its sandbox and a place for its results.

With a sandbox, this process never decodes the payload, and checks the form of all that it is told.
"""

from __future__ import annotations

import os
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from exprser.errors import ExprserError

from ... import formats
from ...execute.children import children_for
from ...execute.spec import TaskSpec
from ...execute.streaming.command import Command, Counters
from ...execute.streaming.lines import SHORTEST_RUN
from ...execute.summary import Summary
from ...formats.columns.pacer import LARGE_INPUT
from ...io.rejects import Rejects
from ...job.settings import Request
from ...sandbox import messages

if TYPE_CHECKING:
    from collections.abc import Callable, Generator

    from ...plan.stages import Output


def drive(spec: TaskSpec, command: Command, sink_for: Callable[[list[Output]], Any]) -> Counters:
    """`sink_for` gives a context manager for the `Sink` of these outputs."""
    if not sys.stdin.seekable():
        spec = spec._replace(settings=spec.settings.reporting_rejects())
    settings = spec.settings
    out, inputs = sys.stdout.buffer, [f"/dev/fd/{sys.stdin.fileno()}"]
    with ExitStack() as opened:
        replies = opened.enter_context(closing(_replies(spec, command)))
        sink = rejects = None
        write = _for_terminal(out.write) if out.isatty() else out.write
        if settings.rejects is not None:
            rejects = Rejects(
                settings.rejects, inputs=inputs, overwrite=settings.overwrite, streamed=True
            )
            opened.enter_context(rejects)
        for message in replies:
            match message:
                case ["lines", bytes(text)]:
                    write(text)
                    out.flush()
                case ["open", list(described)] if not sink:
                    outputs = list(_outputs(described))
                    sink = opened.enter_context(sink_for(outputs))
                case ["chunk", int(at), int(count), bytes(data)] if sink and 0 <= at < len(outputs):
                    from ...execute.events import Chunk

                    sink.add(Chunk(at, count, data))
                case ["rejected", error, str(step)] if rejects:
                    rejects.add(messages.error_from(error), step)
                case ["done", int(records_in), int(records_out), int(rejected), [*notes]]:
                    if sink:
                        _add_manifest(sink, spec, records_in, records_out, rejected)
                    opened.close()
                    told = [*map(str, notes), *(sink.notes() if sink else ())]
                    return Counters(records_in, records_out, rejected, told)
                case _:
                    break
        raise _bad_reply()


def _add_manifest(sink: Any, spec: TaskSpec, records_in: int, out: int, rejected: int) -> None:
    """Only the child has read the payload, so the parameters are recorded as they were typed."""
    request = Request(spec.payload, (), spec.policy, {}, spec.settings, False, spec.params)
    sink.add_manifest(request, (), Summary(records_in, out, rejected, 0, {}, (), (), (), 0))


def _for_terminal(write: Callable[[bytes], object]) -> Callable[[bytes], object]:
    return formats.Document(formats.OutputFormat(terminal=True), write).add


def _replies(spec: TaskSpec, command: Command) -> Generator[Any]:
    source = sys.stdin.fileno()
    with TemporaryFile(buffering=0) as scratch:
        if not (spec.settings.isolate or spec.settings.timeout):
            from .work import work

            yield from work(spec, command, partial(os.read, source), scratch.fileno())
            return
        size = _size_of(source)
        if size is not None and size < (LARGE_INPUT if command.action == "map" else SHORTEST_RUN):
            # A child without Arrow starts sooner. It answers "needs arrow" if it cannot do without.
            settings = spec.settings._replace(columnar=False)
            small = spec._replace(settings=settings, needs_arrow=settings.format.kind == "parquet")
            with closing(_from_child(small, command, [source, scratch.fileno()])) as replies:
                if (first := next(replies)) != ["needs arrow"]:
                    yield first
                    yield from replies
        yield from _from_child(spec, command, [source, scratch.fileno()])


def _from_child(spec: TaskSpec, command: Command, descriptors: list[int]) -> Generator[Any]:
    """Its messages never end: the caller stops at "done"."""
    children = children_for(spec, f"{__package__}.work:serve", bool(spec.policy.host_functions))
    child = children.take()
    try:
        child.send([spec.pack(), command], descriptors)
        while True:
            yield child.receive()
    finally:
        children.give_back(child, finished=False)


def _size_of(source: int) -> int | None:
    """The bytes in a file, or in a pipe that has been closed."""
    import fcntl
    import termios

    status, poller = os.fstat(source), select.poll()
    poller.register(source, select.POLLHUP)
    if stat.S_ISFIFO(status.st_mode) and poller.poll(0):
        return int.from_bytes(fcntl.ioctl(source, termios.FIONREAD, bytes(4)), sys.byteorder)
    return status.st_size if stat.S_ISREG(status.st_mode) and status.st_size else None


def _outputs(described: list[Any]) -> Iterator[Output]:
    from exprser.tree import Step

    from ...plan.stages import Output

    for output in described:
        match output:
            case [str(name), None | dict() as options, bool(map_only)]:
                report = None if options is None else Step("json_report", (), (), options)
                yield Output(name, report, map_only)
            case _:
                raise _bad_reply()


def _bad_reply() -> ExprserError:
    return messages.bad_reply("it is not a result")
