"""Where results go: a folder, a stream, a list or a callable.

A sink says which format each output is wanted in, so that tasks can encode in parallel. It then
takes their chunks in order. A folder's files appear only if its block ends without an error.
"""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

from exprser.errors import ExprserError, Span

from .. import formats
from ..failures import brief, kind_of
from ..formats import OutputFormat
from ..io.folder import OutputFolder, part_name
from ..io.storage import file_errors
from ..job.operators import report_format
from ..job.settings import Settings
from ..plan.stages import Output
from .events import Chunk, Records


class Encoding(NamedTuple):
    formats: Sequence[OutputFormat] = ()
    """For each output; none if records are wanted as Python values."""
    cuts: int = 1
    """Into how many chunks a batch is cut, so that even one can be shared among files."""
    kept: bool = False
    """Every record will be kept in memory, so one that comes early may wait there."""

    def chunks(self, event: Records) -> Iterator[Chunk]:
        step = -(-len(event.records) // self.cuts)
        for start in range(0, len(event.records), step):
            some = event.records[start : start + step]
            yield Chunk(event.output, len(some), encoded(self.formats[event.output], some))


def encoded(fmt: OutputFormat, records: list[Any]) -> bytes:
    """`formats.encode`, with an error that shows the record at fault."""
    try:
        return formats.encode(fmt, records)
    except ExprserError:
        for record in records:
            try:
                formats.encode(fmt, [record])
            except ExprserError as error:
                span = Span("a result", text=brief(record))
                raise type(error)(error.code, error.message, error.hint, span) from None
        raise


class Sink(NamedTuple):
    encoding: Encoding
    take: Callable[[Any], object]
    """Takes a `Chunk` if there are formats, and otherwise `Records`."""

    def add(self, event: Records | Chunk) -> None:
        encode = self.encoding.formats and isinstance(event, Records)
        for part in self.encoding.chunks(event) if encode else [event]:  # type: ignore[arg-type]
            self.take(part)


def is_folder(target: object) -> bool:
    return isinstance(target, str | os.PathLike)


def labelled(outputs: Sequence[Output], event: Records) -> Iterable[Any]:
    """The records, as `(output name, record)` if the job's outputs have names."""
    name = outputs[event.output].name
    return [(name, record) for record in event.records] if name else event.records


@contextmanager
def opened(
    target: Any, outputs: Sequence[Output], settings: Settings, inputs: Iterable[str] = ()
) -> Iterator[Sink]:
    """The sink for `target`. `inputs` are paths that it must not replace."""
    wanted = [report_format(out.report) if out.report else settings.format for out in outputs]
    if is_folder(target):
        yield from _folder(target, outputs, wanted, settings, inputs)
    elif (settings.reducers or 1) > 1:
        raise _bad_sink("reducers sets how many files a folder gets", "write to a folder, with -o")
    elif hasattr(target, "write"):
        if outputs[0].name:
            names = ", ".join(output.name for output in outputs)
            raise _bad_sink(
                f"the outputs {names} cannot share a stream", "write to a folder, with -o"
            )
        yield from _stream(target, wanted[0])
    elif isinstance(target, list):
        yield Sink(Encoding(kept=True), lambda event: target.extend(labelled(outputs, event)))
    elif callable(target):

        def call(event: Records) -> None:
            for record in labelled(outputs, event):
                target(record)

        yield Sink(Encoding(), call)
    else:
        raise _bad_sink(
            f"results cannot go to {kind_of(target)}",
            "give a folder's path, a stream, a list or a callable",
        )


def _stream(stream: Any, fmt: OutputFormat) -> Iterator[Sink]:
    flush = getattr(stream, "flush", lambda: None)
    terminal, name = getattr(stream, "isatty", bool)(), getattr(stream, "name", "")
    is_text = isinstance(stream, io.TextIOBase) or hasattr(stream, "encoding")
    if is_text and fmt.kind == "records":
        if not hasattr(stream, "buffer"):
            raise _bad_sink("the records format is binary", "give a binary stream or a folder")
        flush()
        stream, is_text = stream.buffer, False

    def write(data: bytes) -> None:
        with file_errors(name if isinstance(name, str) else ""):
            stream.write(data.decode() if is_text else data)
            flush()

    document = formats.Document(fmt._replace(terminal=terminal), write)
    yield Sink(Encoding([fmt]), lambda chunk: document.add(chunk.data))
    document.finish()


def _folder(
    path: Any,
    outputs: Sequence[Output],
    wanted: list[OutputFormat],
    settings: Settings,
    inputs: Iterable[str],
) -> Iterator[Sink]:
    count = settings.reducers or 1
    with OutputFolder(
        path, overwrite=settings.overwrite, inputs=inputs, rejects=settings.rejects
    ) as folder:

        @contextmanager
        def part(output: int, index: int) -> Iterator[Callable[[bytes], None]]:
            name = part_name(wanted[output], index, outputs[output].map_only)
            with folder.create(name, outputs[output].name) as file:
                document = formats.Document(wanted[output], file.write)
                yield document.add
                document.finish()

        with file_errors(os.fspath(path)), ExitStack() as files:
            if count == 1:
                parts = [files.enter_context(part(at, 0)) for at in range(len(outputs))]
                yield Sink(Encoding(wanted), lambda chunk: parts[chunk.output](chunk.data))
            else:
                spool = files.enter_context(Spool())
                yield Sink(Encoding(wanted, count), spool.append)
                for at in range(len(outputs)):
                    _share_among(count, at, spool, part)
        folder.commit()


def _share_among(count: int, output: int, spool: Spool, part: Callable[[int, int], Any]) -> None:
    """Writes an output's chunks, in order, to `count` files of about as many records each."""
    places = [at for at, chunk in enumerate(spool.chunks) if chunk.output == output][::-1]
    total, done = sum(spool.chunks[at].records for at in places), 0
    for index in range(count):
        with part(output, index) as add:
            while places and done * count < total * (index + 1):
                chunk = spool.read(places.pop())
                add(chunk.data)
                done += chunk.records


class Spool:
    """Chunks that must wait their turn. Past a few megabytes, their data is on disk."""

    def __init__(self) -> None:
        from tempfile import SpooledTemporaryFile

        self.chunks: list[Chunk] = []
        """Without their data."""
        self._ends = [0]
        self._file = SpooledTemporaryFile(4 << 20)  # noqa: SIM115

    def append(self, chunk: Chunk) -> int:
        self._file.seek(self._ends[-1])
        self._ends.append(self._ends[-1] + self._file.write(chunk.data))
        self.chunks.append(chunk._replace(data=b""))
        return len(self.chunks) - 1

    def read(self, at: int) -> Chunk:
        self._file.seek(self._ends[at])
        return self.chunks[at]._replace(data=self._file.read(self._ends[at + 1] - self._ends[at]))

    def close(self) -> None:
        self._file.close()

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _bad_sink(message: str, hint: str) -> ExprserError:
    return ExprserError("bad-sink", message, hint)
