"""The rejects file: one JSON line for each skipped record, with its place and the reason."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

from exprser.errors import ExprserError, Span, printable

from ..formats.spec import OutputFormat
from ..formats.write import Document, encode
from .folder import output_exists
from .storage import file_errors, is_device, refuse_inputs, refuse_url, replacing


def entry_of(error: ExprserError, step: str) -> dict[str, Any]:
    span = error.span or Span("")
    return {
        "file": span.file or None,
        "line": span.line or None,
        "record": span.text,
        "step": step or None,
        "code": error.code,
        "reason": error.message,
    }


def refuse_to_replace(path: str, inputs: Iterable[str], overwrite: bool) -> None:
    if os.path.isfile(path):
        refuse_inputs(path, inputs)
        if not overwrite and os.path.getsize(path):
            raise output_exists(f"{path} already exists")


class Rejects:
    """A context manager. The file, which only its owner may read, appears when the block succeeds.

    If results are `streamed`, some are out however the block ends. The file then appears even so,
    and the exception that ended the block gets a note with the count.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        inputs: Iterable[str] = (),
        overwrite: bool = False,
        streamed: bool = False,
    ) -> None:
        self.path = os.fspath(path)
        self._is_device, self._streamed, self._count = is_device(self.path), streamed, 0
        if not self._is_device:
            refuse_to_replace(self.path, inputs, overwrite)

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
        self._count += 1
        self._pending.append(entry_of(error, step))
        if len(self._pending) == 256:
            self._flush()

    def __exit__(self, _class: object, failure: BaseException | None, _traceback: object) -> None:
        from shutil import copyfileobj

        is_stopped = not isinstance(failure, Exception)
        if failure and not (self._streamed and (self._count or is_stopped)):
            with suppress(OSError):
                self._opened.close()
            return
        with file_errors(self.path), self._opened:
            self._flush()
            if not self._is_device:
                self._file.seek(0)
                with replacing(self.path, 0o600) as file:
                    copyfileobj(self._file, file)
        if failure:
            kept = "" if self.path == os.devnull else f", kept in {printable(self.path)}"
            failure.add_note(f"{self._count:,} rejected before the run stopped{kept}")

    def _flush(self) -> None:
        with file_errors(self.path):
            self._document.add(encode(self._format, self._pending))
        self._pending.clear()
