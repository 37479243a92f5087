"""The rejects file: one JSON line for each skipped record, with its place and the reason."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

from exprser.errors import ExprserError, Span

from ..formats.spec import OutputFormat
from ..formats.write import Document, encode
from .storage import file_errors, is_device, refuse_inputs, refuse_url, replacing


class Rejects:
    """A context manager. The file appears when its block succeeds."""

    def __init__(
        self, path: str | os.PathLike[str], *, inputs: Iterable[str] = (), overwrite: bool = False
    ) -> None:
        self.path = os.fspath(path)
        self._is_device = is_device(self.path)
        if os.path.isfile(self.path) and not self._is_device:
            refuse_inputs(self.path, inputs)
            if not overwrite and os.path.getsize(self.path):
                raise ExprserError(
                    "output-exists",
                    f"{self.path} already exists",
                    "replace it with --overwrite (overwrite=True), or choose another file",
                )

    def __enter__(self) -> Rejects:
        from tempfile import TemporaryFile

        refuse_url(self.path)
        self._opened = ExitStack()
        with file_errors(self.path):
            folder = os.path.dirname(os.path.realpath(self.path))
            # Nameless until the end, so that a killed run leaves nothing.
            waiting = replacing(self.path) if self._is_device else TemporaryFile(dir=folder)
            self._file = self._opened.enter_context(waiting)
        self._format = OutputFormat("jsonl", terminal=self._file.isatty())
        self._document = Document(self._format, self._file.write)
        self._pending: list[dict[str, Any]] = []
        return self

    def add(self, error: ExprserError, step: str = "") -> None:
        """Keeps the record whose text is in `error.span`."""
        span = error.span or Span("")
        self._pending.append(
            {
                "file": span.file or None,
                "line": span.line or None,
                "record": span.text,
                "step": step or None,
                "code": error.code,
                "reason": error.message,
            }
        )
        if len(self._pending) == 256:
            self._flush()

    def __exit__(self, *failure: Any) -> None:
        from shutil import copyfileobj

        if failure[0]:
            with suppress(OSError):
                self._opened.close()
            return
        with file_errors(self.path), self._opened:
            self._flush()
            if not self._is_device:
                self._file.seek(0)
                with replacing(self.path) as file:
                    copyfileobj(self._file, file)

    def _flush(self) -> None:
        with file_errors(self.path):
            self._document.add(encode(self._format, self._pending))
        self._pending.clear()
