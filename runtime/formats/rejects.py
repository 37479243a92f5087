"""The rejects file: one JSON line for each skipped record, with its place and the reason."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from exprser.errors import ExprserError, Span

from .spec import OutputFormat
from .storage import is_device, refuse_inputs, replacing, storage_error
from .write import Document, encode


class Rejects:
    """A context manager. The file appears when its block succeeds."""

    def __init__(
        self, path: str | os.PathLike[str], *, inputs: Iterable[str] = (), overwrite: bool = False
    ) -> None:
        self.path = os.fspath(path)
        if os.path.isfile(self.path) and not is_device(self.path):
            refuse_inputs(self.path, inputs)
            if not overwrite and os.path.getsize(self.path):
                raise ExprserError(
                    "output-exists",
                    f"{self.path} already exists",
                    "replace it with --overwrite (overwrite=True), or choose another file",
                )

    def __enter__(self) -> Rejects:
        self._opened = ExitStack()
        file = self._opened.enter_context(replacing(self.path))
        self._format = OutputFormat("jsonl", terminal=file.isatty())
        self._document = Document(self._format, file.write)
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
        if failure[0]:
            self._opened.__exit__(*failure)
            return
        with self._opened:
            self._flush()

    def _flush(self) -> None:
        try:
            self._document.add(encode(self._format, self._pending))
        except OSError as error:
            raise storage_error(error, self.path) from None
        self._pending.clear()
