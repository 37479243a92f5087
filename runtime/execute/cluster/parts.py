"""An output folder whose parts the tasks write.

Each group of tasks writes a part for each output that it has records for, under a number that the
driver chose, into a hidden folder. The driver publishes just the parts that finished groups
reported, so a failed attempt leaves nothing among the results.
"""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from ...formats import Document, OutputFormat
from ...io.folder import OutputFolder
from ...io.outputs import RemoteFolder
from ...io.storage import file_errors
from ...plan.stages import Output
from ..events import Chunk
from ..sinks import document_in, part_file_name


class PartWriter:
    """Writes chunks into `folder`, each to the part of its output."""

    def __init__(
        self,
        folder: OutputFolder,
        outputs: Sequence[Output],
        formats: Sequence[OutputFormat],
        compression: str,
    ) -> None:
        self._folder, self._outputs, self._formats = folder, outputs, formats
        self._compression = compression
        self._open = ExitStack()
        self._documents: dict[tuple[int, int], Document] = {}
        self.files: dict[tuple[int, int], str] = {}
        """By output and number, the path of each part."""
        self.guarded = 0
        """As in `Document`, for the parts that are finished."""

    def name(self, output: int, number: int) -> str:
        fmt = self._formats[output]
        return part_file_name(self._outputs[output], fmt, number, self._compression)

    def add(self, chunk: Chunk, number: int) -> None:
        part = chunk.output, number
        with file_errors(self._folder.path):
            if part not in self._documents:
                file = self._folder.create(self.name(*part), self._outputs[chunk.output].name)
                self._open.enter_context(file)
                document = document_in(file, self._formats[chunk.output], self._compression)
                self._documents[part] = self._open.enter_context(document)
                self.files[part] = file.name
            self._documents[part].add(chunk.data)

    def finish(self) -> None:
        """Ends the parts that are open."""
        with file_errors(self._folder.path):
            self._open.close()
        self.guarded += sum(document.guarded for document in self._documents.values())
        self._documents.clear()

    def __enter__(self) -> PartWriter:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._open.__exit__(*failure)


class SharedFolder(OutputFolder):
    """An output folder that tasks write to, at `place`. This one is on a disk."""

    @property
    def aside(self) -> str:
        """Where the files that `create` makes are, until they are committed."""
        return self._aside

    @property
    def place(self) -> str:
        return os.path.join(self._aside, ".parts")

    def prepare(self, outputs: Iterable[str]) -> None:
        with file_errors(self.path):
            for output in outputs:
                os.makedirs(os.path.join(self.place, output), exist_ok=True)

    def publish(self, parts: Sequence[tuple[str, str]], extra: Mapping[str, bytes]) -> None:
        """Commits, with the parts that tasks wrote. Each is its output's name and its own."""
        with file_errors(self.path):
            for output, name in parts:
                with self.create(name, output) as file:
                    os.replace(os.path.join(self.place, output, name), file.name)
            shutil.rmtree(self.place)
        self.commit(extra)


class SharedRemoteFolder(RemoteFolder, SharedFolder):
    """The same, behind a URL that fsspec reaches."""

    _parts: Sequence[tuple[str, str]] = ()

    @property
    def place(self) -> str:
        return f"{self._remote.url.rstrip('/')}/{os.path.basename(self._aside)}"

    def prepare(self, outputs: Iterable[str]) -> None:
        """Tasks make the folders that they need."""

    def publish(self, parts: Sequence[tuple[str, str]], extra: Mapping[str, bytes]) -> None:
        self._parts = parts
        self.commit(extra)

    def _stored(self) -> list[str]:
        return [posixpath.join(output, name) for output, name in self._parts]
