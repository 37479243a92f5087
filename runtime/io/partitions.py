"""Folders named as Hive names partitions, `year=2024/`, read as fields of their files' rows."""

from __future__ import annotations

import re
from collections.abc import Iterable
from urllib.parse import unquote

from exprser.analysis.fields import Fields

from .files import File

_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Partitions:
    """A field is an int if it is spelled as one for every file of the input, and else text."""

    def __init__(self, files: Iterable[File], fields: Fields) -> None:
        self._named = fields.always + fields.sometimes
        texts = (pair for file in files for pair in self._texts(file).items())
        self._textual = {key for key, text in texts if text and not _INTEGER.fullmatch(text)}

    def of(self, file: File) -> tuple[tuple[str, str | int | None], ...]:
        if file.fields is not None:
            return file.fields
        return tuple(
            (
                key,
                int(text)
                if text and key not in self._textual and _INTEGER.fullmatch(text)
                else text,
            )
            for key, text in self._texts(file).items()
        )

    def _texts(self, file: File) -> dict[str, str | None]:
        """Folders above the path that was given count only if the job names their field."""
        below = _pairs(file.relative)
        return {k: v for k, v in _pairs(file.path).items() if k in below or k in self._named}


def _pairs(path: str) -> dict[str, str | None]:
    parts = (folder.partition("=") for folder in path.split("/")[:-1])
    return {
        unquote(k): None if v == _NULL else unquote(v) for k, equals, v in parts if k and equals
    }
