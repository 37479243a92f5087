"""Where a stream's results and rejects go, such that they are committed with its checkpoint.

A commit has three steps. `prepare` makes what was added durable but not visible, and describes it.
The checkpoint, with that description in it, is saved. Then `publish` makes it visible. A run that
resumes publishes the last description again, which changes nothing if that was already done.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from exprser.errors import ExprserError

from ... import formats
from ...formats import OutputFormat
from ...io.folder import SUCCESS, OutputFolder, claim, mark_complete, output_exists
from ...io.kafka import Topic, Writer
from ...io.rejects import entry_of, refuse_to_replace
from ...io.storage import file_errors, is_device, refuse_url, replacing, sync
from ...job.settings import Settings
from ...plan.stages import Output
from .. import sinks
from ..events import Chunk, Rejected
from ..sinks import Encoding, Sink

_HIDDEN_PART = re.compile(r"\.part-\d{10}\..+")


class Outlet:
    """Passes results on at once, so a run that resumes may give some again."""

    def __init__(self, sink: Sink) -> None:
        self.sink = sink

    def prepare(self) -> Any:
        """Plain data for `publish`."""

    def publish(self, prepared: Any) -> None:
        pass

    def finish(self, side_files: Mapping[str, bytes]) -> None:
        """The input has ended, and all results are published."""

    def close(self) -> None:
        pass


class Parts(Outlet):
    """A folder that gains a part file for each output at each commit that has results.

    `saved` is what `prepare` last gave, if the run resumes.
    """

    def __init__(
        self,
        path: str,
        outputs: Sequence[Output],
        settings: Settings,
        inputs: Iterable[str],
        saved: Any,
    ) -> None:
        folder = OutputFolder(
            path, overwrite=settings.overwrite, inputs=inputs, rejects=settings.rejects
        )
        if (settings.reducers or 1) > 1 or any(output.report for output in outputs):
            hint = "leave out reducers and json_report"
            raise ExprserError("bad-sink", "a stream writes one part file at each commit", hint)
        self._path, self._settings = os.path.expanduser(path), settings
        self._folders = [os.path.join(self._path, output.name) for output in outputs]
        self._counts: list[int] = saved["counts"] if saved else [0] * len(outputs)
        self._open: dict[int, Callable[[bytes], None]] = {}
        self._files = ExitStack()
        self._guarded = formats.Document(OutputFormat(), len)
        super().__init__(
            Sink(Encoding([settings.format] * len(outputs)), self._add, [self._guarded])
        )
        with file_errors(path):
            os.makedirs(self._path, exist_ok=True)
            self._lock = claim(os.path.realpath(self._path))
            if self._lock is None:
                raise output_exists(f"another run is writing to {path}")
            try:
                self.publish(saved) if saved else folder.clear()
                for each in {self._path, *self._folders}:
                    os.makedirs(each, exist_ok=True)
                    for name in os.listdir(each):
                        if name == SUCCESS or _HIDDEN_PART.fullmatch(name):
                            os.unlink(os.path.join(each, name))
            except BaseException:
                self.close()
                raise

    def prepare(self) -> Any:
        written = [(output, self._counts[output]) for output in self._open]
        with file_errors(self._path):
            self._files.close()
            for output, number in written:
                sync(self._file(output, number, "."))
                sync(self._folders[output])
                self._counts[output] += 1
        self._open.clear()
        return {"counts": list(self._counts), "written": written}

    def publish(self, prepared: Any) -> None:
        with file_errors(self._path):
            for output, number in prepared["written"]:
                with suppress(FileNotFoundError):
                    os.rename(self._file(output, number, "."), self._file(output, number))
                    sync(self._folders[output])

    def finish(self, side_files: Mapping[str, bytes]) -> None:
        with file_errors(self._path):
            for name, data in side_files.items():
                with replacing(os.path.join(self._path, name)) as file:
                    file.write(data)
            for folder in dict.fromkeys([*self._folders, os.path.join(self._path, "")]):
                mark_complete(folder)

    def ensure_parts(self) -> None:
        """Gives each output that has no part an empty one, so that the folder can be read."""
        for output, count in enumerate(self._counts):
            if not count:
                self._add(Chunk(output, 0, b""))

    def close(self) -> None:
        with suppress(OSError):
            self._files.close()
        if self._lock is not None:
            os.close(self._lock)

    def _file(self, output: int, number: int, prefix: str = "") -> str:
        kind = self._settings.format.kind
        suffix = self._settings.compression * (kind != "parquet")
        return os.path.join(self._folders[output], f"{prefix}part-{number:010}.{kind}{suffix}")

    def _add(self, chunk: Chunk) -> None:
        with file_errors(self._path):
            if chunk.output not in self._open:
                enter, settings = self._files.enter_context, self._settings
                file = enter(open(self._file(chunk.output, self._counts[chunk.output], "."), "wb"))  # noqa: SIM115
                document = enter(sinks.document_in(file, settings.format, settings.compression))
                self._files.callback(self._count_guarded, document)
                self._open[chunk.output] = document.add
            self._open[chunk.output](chunk.data)

    def _count_guarded(self, document: formats.Document) -> None:
        self._guarded.guarded += document.guarded


class Transactions(Outlet):
    """A Kafka topic that gets each commit's results in one transaction.

    The results wait in the checkpoint. Kafka keeps the number of the last transaction, so a run
    that resumes can tell whether to send them again.
    """

    def __init__(
        self, topic: Topic, outputs: Sequence[Output], settings: Settings, saved: Any
    ) -> None:
        self._name: str = saved["name"] if saved else f"exprser-{os.urandom(12).hex()}"
        self._number: int = saved["number"] if saved else 0
        self._chunks: list[bytes] = []
        encoding = sinks.messages(outputs, settings)
        super().__init__(Sink(encoding, lambda chunk: self._chunks.append(chunk.data)))
        self._writer = Writer(topic, self._name)
        if saved and saved["lines"] and self._writer.last_transaction() < self._number:
            self.publish(saved)

    def prepare(self) -> Any:
        data, self._chunks = b"".join(self._chunks), []
        self._number += bool(data)
        return {"name": self._name, "number": self._number, "lines": data}

    def publish(self, prepared: Any) -> None:
        if prepared["lines"]:
            self._writer.transact(prepared["number"], prepared["lines"])

    def close(self) -> None:
        self._writer.close()


class RejectLog:
    """The rejects file, which each commit appends to. Its methods are as an `Outlet`'s."""

    def __init__(self, settings: Settings, inputs: Iterable[str], saved: Any) -> None:
        self._saved, self._durable, self._resumes = saved, False, False
        self._path = os.fspath(settings.rejects or "")
        self._entries: list[dict[str, Any]] = []
        if self._path and not is_device(self._path):
            refuse_url(self._path)
            self._path = os.path.abspath(self._path)
            self._resumes = bool(saved) and saved["path"] == self._path
            refuse_to_replace(self._path, inputs, settings.overwrite or self._resumes)

    def start(self, durable: bool) -> None:
        """Finishes the last commit, and empties the file unless the run resumes in it."""
        self._durable = durable
        self.publish(self._saved)
        if self._path and not is_device(self._path):
            self._write(self._path, self._size() if self._resumes else 0, b"")

    @property
    def is_pending(self) -> bool:
        return bool(self._entries)

    def add(self, rejected: Rejected) -> None:
        self._entries.append(entry_of(*rejected))

    def prepare(self) -> Any:
        if not self._path:
            return None
        entries, self._entries = self._entries, []
        lines = formats.encode(OutputFormat("jsonl"), entries) if entries else b""
        return {"path": self._path, "size": self._size(), "lines": lines}

    def publish(self, prepared: Any) -> None:
        if prepared and prepared["lines"]:
            self._write(prepared["path"], prepared["size"], prepared["lines"])

    def _size(self) -> int:
        return os.path.getsize(self._path) if os.path.isfile(self._path) else 0

    def _write(self, path: str, size: int, data: bytes) -> None:
        """Leaves `data` after the file's first `size` bytes."""
        with file_errors(path):
            if is_device(path):
                with replacing(path) as file:
                    formats.Document(OutputFormat("jsonl", terminal=file.isatty()), file.write).add(
                        data
                    )
                return
            with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.truncate(min(size, file.tell()))
                file.write(data)
            if self._durable:
                sync(path)
