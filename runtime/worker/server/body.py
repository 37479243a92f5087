"""A request's body as the child sees it: bytes that may still be arriving, and the files in them.

The body is read by position, so the parts of a multipart body can be taken in any order.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from typing import NamedTuple
from urllib.parse import unquote

from exprser.errors import ExprserError

from ...formats import Batch, InputFormat, Layout
from ...formats.compression import compression_of
from ...formats.parquet import RowGroups
from ...formats.read import Piece, read_piece
from ...formats.segments import can_cut, line_cuts
from ...formats.text import Read
from ...io.splits import split_size_for
from ...sandbox import deadline

Task = Iterator[Batch]

_BLOCK = 256 << 10
_MAX_HEADERS = 1 << 20
"""A wide CSV file's layout is among them."""
_PARAMETER = re.compile(r';\s*([\w*-]+)=(?:"([^"]*)"|([^;\s]*))')


class ReceivedBody:
    def __init__(
        self,
        source: bytes | int,
        size: int,
        complete: bool,
        more: Callable[[], tuple[int, bool]],
    ) -> None:
        self._source, self._size, self._complete, self._more = source, size, complete, more

    def at(self, position: int, size: int, least: int = 1) -> bytes:
        """Up to `size` bytes, and at least `least` unless the body ends first."""
        while position + least > self._size and not self._complete:
            self._size, self._complete = self._more()
        if isinstance(self._source, bytes):
            return self._source[position : position + size]
        return os.pread(self._source, max(min(size, self._size - position), 0), position)

    def reader(self, eager: bool) -> Read:
        """Unless it is `eager`, it fills each read, so that batches do not depend on timing."""
        position = 0

        def read(size: int) -> bytes:
            nonlocal position
            data = self.at(position, size, 1 if eager else size)
            position += len(data)
            return data

        return read


class FormPart(NamedTuple):
    labels: dict[str, str]
    """The parameters of its Content-Disposition."""
    start: int


def parameters(header: str) -> dict[str, str]:
    return {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(header)}


class Multipart:
    """RFC 7578. Each part is one file of the input that it names."""

    def __init__(self, body: ReceivedBody, content_type: str) -> None:
        if not (boundary := parameters(content_type).get("boundary")):
            raise _malformed("its Content-Type gives no boundary")
        self._body = body
        self._delimiter = b"\r\n--" + boundary.encode("latin-1")
        self._stops: dict[int, int] = {}
        """Where each part that has been read through ends, by where it starts."""

    def parts(self) -> Iterator[FormPart]:
        opening = self._delimiter[2:]
        at_once = self._body.at(0, len(opening), len(opening)) == opening
        position = len(opening) if at_once else self._after(0)
        while self._body.at(position, 2, 2) != b"--":
            head = b""
            while b"\r\n\r\n" not in head:
                most = min(2 * len(head) + 1024, _MAX_HEADERS)
                if (longer := self._body.at(position, most, len(head) + 1)) == head:
                    raise _malformed("a part's headers do not end")
                head = longer
            head = head.partition(b"\r\n\r\n")[0]
            found = re.search(rb"(?im)^content-disposition:.*", head)
            given = parameters(found[0].decode(errors="replace") if found else "")
            if "name" not in given:
                raise _malformed("a part has no name")
            start = position + len(head) + 4
            yield FormPart(
                {k: unquote(v, errors="surrogateescape") for k, v in given.items()}, start
            )
            position = self._after(start)

    def reader(self, start: int) -> Read:
        """Reads from `start` to the next delimiter."""
        position, margin = start, len(self._delimiter)

        def read(size: int) -> bytes:
            nonlocal position
            if position == self._stops.get(start):
                return b""
            data = self._body.at(position, size + margin, size + margin)
            if (stop := data.find(self._delimiter)) >= 0:
                self._stops[start] = position + stop
            elif (stop := len(data) - margin) <= 0:
                raise _malformed("it stops before its closing boundary")
            position += stop
            return data[:stop]

        return read

    def _after(self, start: int) -> int:
        return self.stop_of(start) + len(self._delimiter)

    def stop_of(self, start: int) -> int:
        read = self.reader(start)
        while start not in self._stops:
            deadline.tick()
            read(_BLOCK)
        return self._stops[start]


def tasks_of(
    body: ReceivedBody, content_type: str, gzip: bool, flowing: Mapping[str, bool]
) -> Callable[[str, InputFormat], Iterator[Task]]:
    """A function from an input's name and format to its tasks. `flowing` has every input."""
    multipart = _multipart(body, content_type, gzip, list(flowing))

    def batches(fmt: InputFormat, split: Iterable[FormPart]) -> Task:
        assert multipart
        for part in split:
            deadline.tick()
            yield from read_piece(fmt, _piece(part.labels), multipart.reader(part.start))

    def tasks(name: str, fmt: InputFormat) -> Iterator[Task]:
        if multipart:
            yield from (batches(fmt, split) for split in _splits(multipart, name, list(flowing)))
        else:
            yield read_piece(fmt, _whole(name, gzip), body.reader(flowing[name] and not gzip))

    return tasks


def splits_of(
    spool: int, content_type: str, gzip: bool, formats: Mapping[str, InputFormat]
) -> dict[str, list[list[Piece]]]:
    """By input, the splits of a body that is all in the file `spool`, as stretches of that file."""
    body, names = (
        ReceivedBody(spool, os.fstat(spool).st_size, True, lambda: (0, True)),
        list(formats),
    )
    if not (multipart := _multipart(body, content_type, gzip, names)):
        if not names and body.at(0, 1):
            raise ExprserError("unknown-input", "every input is a dataset", "send no body")
        return {name: _cut(spool, _whole(name, gzip), fmt) for name, fmt in formats.items()}

    def stretch(part: FormPart) -> Piece:
        return _piece(part.labels)._replace(start=part.start, stop=multipart.stop_of(part.start))

    return {name: [[*map(stretch, x)] for x in _splits(multipart, name, names)] for name in names}


def _cut(spool: int, whole: Piece, fmt: InputFormat) -> list[list[Piece]]:
    """Only lines are cut. Finding where CSV rows end is parsing, which is for confined children."""
    if whole.compression or fmt.kind not in ("lines", "jsonl") or not can_cut(fmt):
        return [[whole]]
    size = os.fstat(spool).st_size
    with open(spool, "rb", closefd=False) as file:
        cuts = [0, *line_cuts(file, size, split_size_for(size, None))]
    return [
        [whole._replace(start=start, stop=stop, line=None if start else 0, closing=stop == size)]
        for start, stop in pairwise(cuts)
    ]


def _whole(name: str, gzip: bool) -> Piece:
    return Piece(f"<{name}>", f"<{name}>", compression=".gz" if gzip else "")


def _usage(names: list[str]) -> str:
    return f"send multipart/form-data, with parts named {', '.join(names)}"


def _multipart(
    body: ReceivedBody, content_type: str, gzip: bool, names: list[str]
) -> Multipart | None:
    """None if the body is simply the one input."""
    if not content_type.lower().startswith("multipart/"):
        if len(names) > 1:
            raise ExprserError("missing-input", f"the job has {len(names)} inputs", _usage(names))
        return None
    if gzip:
        raise _malformed("it has a Content-Encoding; compress its files instead")
    return Multipart(body, content_type)


def _splits(multipart: Multipart, name: str, names: list[str]) -> Iterator[Iterable[FormPart]]:
    def parts() -> Iterator[FormPart]:
        found = False
        for part in multipart.parts():
            if (given := part.labels["name"]) not in names:
                message = f"the job has no input {given!r:.80}"
                raise ExprserError("unknown-input", message, _usage(names))
            found |= given == name
            if given == name and part.labels.get("split") != "none":
                yield part
        if not found:
            raise ExprserError("missing-input", f"the request has no input {name!r}", _usage(names))

    return (split for _, split in groupby(parts(), lambda part: part.labels.get("split")))


def _piece(labels: dict[str, str]) -> Piece:
    path = labels.get("filename") or f"<{labels['name']}>"
    compression = labels.get("compression", compression_of(path))
    try:
        line, layout = int(labels.get("line", 0)), json.loads(labels.get("layout", "null"))
        if line < 0 or compression != compression_of(f"name{compression}"):
            raise ValueError
        layout = None if layout is None else Layout(*layout)
        groups = json.loads(labels.get("row_groups", "null"))
        groups = None if groups is None else RowGroups(*groups)
    except (ValueError, TypeError, RecursionError):
        raise _malformed("a part's line, layout or compression makes no sense") from None
    piece = Piece(path, labels.get("relative", path), 0, None, line, compression, layout)
    return piece._replace(closing=labels.get("closing") != "false", row_groups=groups)


def _malformed(reason: str) -> ExprserError:
    return ExprserError(
        "bad-multipart",
        f"the multipart body is malformed: {reason}",
        "send each file as curl's -F NAME=@FILE does",
    )
