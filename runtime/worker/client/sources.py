"""A client's input as a request's body.

Input is cut by the local engine's own code, and each part names its split, so that a worker folds
floats and draws samples exactly as a local run does. Parsing is left to the worker.
"""

from __future__ import annotations

import codecs
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from exprser.errors import ExprserError

from ... import formats
from ...api import bound_sources
from ...execute.inputs import Items, Live, feed
from ...formats import InputFormat, OutputFormat
from ...formats.read import Piece, detached
from ...io.files import Files
from ..protocol import DATASET

_BLOCK = 256 << 10
_FEW_ITEMS = 1024
_RAW = "application/octet-stream"

_Part = tuple[dict[str, Any], Iterable[bytes]]


class RequestBody(NamedTuple):
    content: bytes | Callable[[], Iterator[bytes]]
    content_type: str = _RAW
    repeatable: bool = True
    paths: tuple[str, ...] = ()
    """The local files that it reads."""
    notes: Callable[[], list[str]] = list
    """What was skipped in listing them."""
    datasets: Mapping[str, str] = {}
    """By input, the worker's datasets that are read in place of an upload."""


def body_of(source: Any, inputs: Mapping[str, Any]) -> RequestBody:
    """`inputs` is from the worker's description of the job."""
    if isinstance(source, bytes) and len(inputs) == 1:
        return RequestBody(source)
    sources = bound_sources(source, list(inputs))
    datasets = {name: x for name, given in sources.items() if (x := _dataset(given)) is not None}
    uploads = {name: given for name, given in sources.items() if name not in datasets}
    return (_upload(uploads, inputs) if uploads else RequestBody(b""))._replace(datasets=datasets)


def _dataset(source: Any) -> str | None:
    patterns = source.patterns if isinstance(source, Files) else ()
    if not any(pattern.startswith(DATASET) for pattern in patterns):
        return None
    if len(patterns) > 1:
        hint = "give the job an input for each, and join them or take their union"
        raise ExprserError("wrong-inputs", "a dataset must be the whole of one input", hint)
    return patterns[0].removeprefix(DATASET)


def _upload(sources: Mapping[str, Any], inputs: Mapping[str, Any]) -> RequestBody:
    readers = {name: formats.unpack_input(inputs[name]["reader"]) for name in sources}
    repeatable = all(isinstance(given, Files | bytes | list | tuple) for given in sources.values())

    def feeds() -> dict[str, Any]:
        return {
            name: feed(
                readers[name],
                io.BytesIO(given) if isinstance(given, bytes) else given,
                name,
                eager=inputs[name]["flows"],
                numbered=True,
            )
            for name, given in sources.items()
        }

    unused = [feeds()]  # Made now, so that a wrong path or header fails before anything is sent.
    paths = tuple(path for found in unused[0].values() for path in found.paths)
    repeatable &= all(map(os.path.isfile, paths))
    (name, first), *others = unused[0].items()
    if not others and readers[name].kind != "files":
        if isinstance(source := sources[name], list | tuple) and len(source) <= _FEW_ITEMS:
            return RequestBody(b"".join(_contents(readers[name], Items(source, name))))
        if first.eager:
            return RequestBody(partial(_contents, readers[name], *first.tasks), _RAW, False)
    boundary = os.urandom(16).hex()

    sent: dict[str, Any] = {}

    def notes() -> list[str]:
        return [note for found in sent.values() for note in found.notes()]

    def content() -> Iterator[bytes]:
        sent.update(unused.pop() if unused else feeds())
        for name, found in sent.items():
            # Says that an input with no splits has not been forgotten.
            yield from _framed(boundary, {"name": name, "split": "none"}, [])
            for split, task in enumerate(found.tasks):
                for labels, chunks in _parts(readers[name], task):
                    yield from _framed(boundary, {"name": name, "split": split, **labels}, chunks)
        yield f"--{boundary}--\r\n".encode()

    return RequestBody(
        content, f"multipart/form-data; boundary={boundary}", repeatable, paths, notes
    )


def _framed(boundary: str, labels: dict[str, Any], chunks: Iterable[bytes]) -> Iterator[bytes]:
    quoted = (f'{k}="{quote(str(v), errors="surrogateescape")}"' for k, v in labels.items())
    yield f"--{boundary}\r\nContent-Disposition: form-data; {'; '.join(quoted)}\r\n\r\n".encode()
    yield from chunks
    yield b"\r\n"


def _parts(fmt: InputFormat, task: Any) -> Iterator[_Part]:
    if isinstance(task, Items) and fmt.kind == "files":
        for batch in formats.read_items(fmt, task.items, task.name):
            for name, text in batch.records:
                yield {"filename": name, "compression": ""}, _encoded(fmt, [text])
    elif isinstance(task, Items | Live):
        first = task.first if isinstance(task, Items) else 0
        yield {"filename": task.name, "compression": "", "line": first}, _contents(fmt, task)
    else:
        with closing(task), task.open() as descriptors:
            for packed, descriptor in zip(task.pieces, descriptors, strict=True):
                piece, _, data = detached(descriptor, Piece(*packed))
                labels = {
                    "filename": piece.name,
                    "relative": piece.relative,
                    "compression": piece.compression,
                    "line": piece.line,
                    "layout": json.dumps(piece.layout),
                    "closing": json.dumps(piece.closing),
                    "row_groups": json.dumps(piece.row_groups),
                }
                yield labels, data


def _contents(fmt: InputFormat, task: Items | Live) -> Iterator[bytes]:
    if isinstance(task, Live):
        return _arriving(task)
    return _records(task) if fmt.kind == "records" else _encoded(fmt, _texts(fmt, task))


def _arriving(task: Live) -> Iterator[bytes]:
    # Python aborts if it exits while a thread waits in the buffer of standard input.
    stream = getattr(task.stream, "raw", task.stream) if task.name == "<stdin>" else task.stream
    read, block = getattr(stream, "read1", stream.read), task.head()
    while block:
        yield block
        block = read(_BLOCK)


def _records(task: Items) -> Iterator[bytes]:
    written: list[bytes] = []
    output = OutputFormat("records")
    document = formats.Document(output, written.append)
    for batch in formats.read_items(InputFormat("records"), task.items, task.name, task.batch):
        document.add(formats.encode(output, batch.records))
        yield written.pop()
    document.finish()
    yield from written


def _texts(fmt: InputFormat, task: Items) -> Iterator[str]:
    for batch in formats.read_items(InputFormat("lines"), task.items, task.name, task.batch):
        text = "\n".join(batch.records) + "\n"
        if fmt.kind == "lines" and ("\r" in text or text.count("\n") > len(batch.records)):
            raise _unsendable("has a line end in the middle of a line")
        yield text


def _encoded(fmt: InputFormat, texts: Iterable[str]) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode(texts, fmt.encoding)
    except UnicodeEncodeError:
        raise _unsendable(f"cannot be written in {fmt.encoding}") from None


def _unsendable(problem: str) -> ExprserError:
    return ExprserError(
        "wrong-input-type", f"the input {problem}", "use Job.records() to send any text"
    )
