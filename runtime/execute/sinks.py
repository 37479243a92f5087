"""Where results go: a folder, a file, a Kafka topic, a stream, a list or a callable.

A sink says which format each output is wanted in, so that tasks can encode in parallel. It then
takes their chunks in order. A folder's files appear only if its block ends without an error.
"""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from exprser.errors import ExprserError, counted

from .. import formats
from ..failures import kind_of
from ..formats import OutputFormat
from ..formats.compression import compressing
from ..formats.forms import at_fault
from ..formats.spec import BINARY, file_format
from ..io.folder import OutputFolder, part_name
from ..io.kafka import Topic, Writer
from ..io.storage import file_errors, is_url, is_within
from ..job.operators import report_format
from ..job.settings import Request, Settings
from ..plan.stages import Output
from .events import Chunk, Records
from .summary import Summary


class Encoding(NamedTuple):
    formats: Sequence[OutputFormat] = ()
    """For each output; none if records are wanted as Python values."""
    cuts: int = 1
    """Into how many chunks a batch is cut, so that even one can be shared among files."""
    kept: bool = False
    """Every record will be kept in memory, so one that comes early may wait there."""
    relayed: bool = False
    """The parent only passes values on, so it leaves each child's `Chunk` of them encoded."""

    def chunks(self, event: Records) -> Iterator[Chunk]:
        step = -(-len(event.records) // self.cuts)
        for start in range(0, len(event.records), step):
            some = event.records[start : start + step]
            yield Chunk(event.output, len(some), encoded(self.formats[event.output], some))


def encoded(fmt: OutputFormat, records: Sequence[Any]) -> bytes:
    """`formats.encode`, with an error that shows the record at fault."""
    try:
        return formats.encode(fmt, records)
    except ExprserError as error:
        raise at_fault(error, records, partial(formats.encode, fmt)) from None


class Sink(NamedTuple):
    encoding: Encoding
    take: Callable[[Any], object]
    """Takes a `Chunk` if there are formats, and otherwise `Records`."""
    documents: Sequence[formats.Document] = ()
    side_files: dict[str, bytes] | None = None
    """For a folder: files to publish with the results, which the caller adds before it closes."""

    def add(self, event: Records | Chunk) -> None:
        if self.encoding.formats and isinstance(event, Records):
            for chunk in self.encoding.chunks(event):
                self.take(chunk)
        else:
            self.take(event)

    def add_manifest(self, request: Request, files: Iterable[str], summary: Summary) -> None:
        if self.side_files is not None:
            from .manifest import manifest

            self.side_files.update(manifest(request, files, summary))

    def notes(self) -> list[str]:
        """For the summary, once the sink is closed."""
        return guard_notes(sum(document.guarded for document in self.documents))


def guard_notes(count: int) -> list[str]:
    """For the summary, if `count` CSV cells were guarded."""
    if not count:
        return []
    return [
        f"put an apostrophe before {counted(count, 'CSV cell')} that a spreadsheet "
        "would run as a formula; --raw-csv (raw=True) writes cells unchanged"
    ]


def formats_of(outputs: Sequence[Output], settings: Settings) -> list[OutputFormat]:
    """The format of each output. A JSON report has its own, whatever the settings say."""
    return [report_format(out.report) if out.report else settings.format for out in outputs]


def part_file_name(output: Output, fmt: OutputFormat, number: int, compression: str) -> str:
    """The name of one of an output's files. Parquet compresses its own pages, so has no suffix."""
    name = part_name(fmt, number, output.map_only)
    return name if fmt.kind == "parquet" else name + compression


class ArrowTables(dict[str, Any]):
    """A sink's target. It gets a `pyarrow.Table` for each output, by name."""


def is_path(target: object) -> bool:
    return isinstance(target, str | os.PathLike)


def is_folder(target: object) -> bool:
    return is_path(target) and not file_format(target)


def is_streamed(target: object) -> bool:
    """Whether somebody sees each result as it comes, and not only all of them at the end."""
    return not is_path(target) and not isinstance(target, list | ArrowTables)


def with_notes(summary: Summary, notes: Iterable[str]) -> Summary:
    """`summary`, with what this process noted in listing the input and writing the output."""
    return summary._replace(notes=(*notes, *summary.notes))


def labelled(outputs: Sequence[Output], event: Records) -> Iterable[Any]:
    """The records, as `(output name, record)` if the job's outputs have names."""
    name = outputs[event.output].name
    return [(name, record) for record in event.records] if name else event.records


@contextmanager
def opened(
    target: Any, outputs: Sequence[Output], settings: Settings, inputs: Iterable[str] = ()
) -> Iterator[Sink]:
    """The sink for `target`. `inputs` are paths that it must not replace."""
    wanted = formats_of(outputs, settings)
    if isinstance(target, str):
        target = target.removeprefix("file://")
    if is_folder(target):
        yield from _folder(target, outputs, wanted, settings, inputs)
    elif (settings.reducers or 1) > 1:
        raise _bad_sink("reducers sets how many files a folder gets", "write to a folder, with -o")
    elif settings.compression and not is_path(target):
        raise _bad_sink("compression is for a file or a folder", "write to one, with -o")
    elif isinstance(target, Topic):
        encoding = messages(outputs, settings)
        with closing(Writer(target)) as writer:
            try:
                yield Sink(encoding, lambda chunk: writer.send(chunk.data))
            finally:
                writer.flush()
    elif isinstance(target, ArrowTables):
        yield from _tables(target, outputs, wanted)
    elif is_path(target) or hasattr(target, "write"):
        if outputs[0].name:
            names = ", ".join(output.name for output in outputs)
            raise _bad_sink(
                f"the outputs {names} cannot share a stream or a file", "write to a folder, with -o"
            )
        if is_path(target):
            yield from _file(os.fspath(target), wanted[0], settings, inputs)
        else:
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
            "give a path, a stream, a list or a callable",
        )


def messages(outputs: Sequence[Output], settings: Settings) -> Encoding:
    """How results are encoded for Kafka, where each line becomes a message."""
    if outputs[0].name or outputs[0].report or settings.format.kind not in ("jsonl", "tsv"):
        hint = "use jsonl or tsv, and neither Job.outputs nor json_report"
        raise _bad_sink("a Kafka topic takes one output, with one line for each record", hint)
    return Encoding([settings.format])


def _stream(stream: Any, fmt: OutputFormat) -> Iterator[Sink]:
    flush = getattr(stream, "flush", lambda: None)
    terminal = hasattr(stream, "isatty") and stream.isatty()
    name = getattr(stream, "name", "")
    is_text = isinstance(stream, io.TextIOBase) or hasattr(stream, "encoding")
    if is_text and fmt.kind in BINARY:
        if not hasattr(stream, "buffer"):
            raise _bad_sink(f"the {fmt.kind} format is binary", "give a binary stream or a folder")
        flush()
        stream, is_text = stream.buffer, False

    def write(data: bytes) -> None:
        with file_errors(name if isinstance(name, str) else ""):
            stream.write(data.decode() if is_text else data)
            flush()

    document = formats.Document(fmt._replace(terminal=terminal), write)
    yield Sink(Encoding([fmt]), lambda chunk: document.add(chunk.data), [document])
    document.finish()


def _tables(
    target: ArrowTables, outputs: Sequence[Output], wanted: list[OutputFormat]
) -> Iterator[Sink]:
    import pyarrow as pa

    from ..formats.parquet.writer import Tables

    if any(output.report for output in outputs):
        raise _bad_sink("a JSON report is not a table", "leave json_report out, or use collect")
    batches: list[list[Any]] = [[] for _ in outputs]
    tables = [Tables(fmt, kept.append) for fmt, kept in zip(wanted, batches, strict=True)]
    yield Sink(Encoding(wanted), lambda chunk: tables[chunk.output].add(chunk.data))
    for output, table, kept in zip(outputs, tables, batches, strict=True):
        table.finish()
        target[output.name] = pa.Table.from_batches(kept)


@contextmanager
def document_in(file: BinaryIO, fmt: OutputFormat, suffix: str) -> Iterator[formats.Document]:
    """A document in `file`, compressed as `suffix` says. Parquet compresses its own pages."""
    codec = suffix if fmt.kind == "parquet" else ""
    with compressing(file, "" if codec else suffix) as out:
        document = formats.Document(fmt, out.write, codec)
        yield document
        document.finish()


def _file(
    path: str, fmt: OutputFormat, settings: Settings, inputs: Iterable[str]
) -> Iterator[Sink]:
    from ..io.outputs import output_file

    if fmt.kind == "report" and settings.format.kind != "json":
        raise _bad_sink("the job writes a JSON report", "end the file's name in .json")
    if settings.rejects is not None and is_within(os.fspath(settings.rejects), path):
        raise _bad_sink("the rejects and the results cannot share a file", "give each its own")
    with (
        output_file(path, overwrite=settings.overwrite, inputs=inputs) as file,
        document_in(file, fmt, settings.compression) as document,
    ):
        yield Sink(Encoding([fmt]), lambda chunk: document.add(chunk.data), [document])


def _folder(
    path: Any,
    outputs: Sequence[Output],
    wanted: list[OutputFormat],
    settings: Settings,
    inputs: Iterable[str],
) -> Iterator[Sink]:
    count = settings.reducers or 1
    suffix, documents = settings.compression, []
    side_files: dict[str, bytes] = {}
    if is_url(os.fspath(path)):
        from ..io.outputs import RemoteFolder

        folder: OutputFolder = RemoteFolder(path, overwrite=settings.overwrite, inputs=inputs)
    else:
        folder = OutputFolder(
            path, overwrite=settings.overwrite, inputs=inputs, rejects=settings.rejects
        )
    with folder:

        @contextmanager
        def part(output: int, index: int) -> Iterator[Callable[[bytes], None]]:
            name = part_file_name(outputs[output], wanted[output], index, suffix)
            with (
                folder.create(name, outputs[output].name) as file,
                document_in(file, wanted[output], suffix) as document,
            ):
                documents.append(document)
                yield document.add

        with file_errors(os.fspath(path)), ExitStack() as files:
            if count == 1:
                parts = [files.enter_context(part(at, 0)) for at in range(len(outputs))]
                yield Sink(
                    Encoding(wanted),
                    lambda chunk: parts[chunk.output](chunk.data),
                    documents,
                    side_files,
                )
            else:
                spool = files.enter_context(closing(Spool()))
                yield Sink(Encoding(wanted, count), spool.append, documents, side_files)
                for at in range(len(outputs)):
                    _share_among(count, at, spool, part)
        folder.commit(side_files)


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


def _bad_sink(message: str, hint: str) -> ExprserError:
    return ExprserError("bad-sink", message, hint)
