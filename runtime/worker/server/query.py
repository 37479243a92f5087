"""What a request to run a job asks for, from its query and headers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from exprser.errors import ExprserError

from ...formats import OutputFormat, output_format
from .. import protocol
from .config import Dataset

_OPTIONS = ("on_error", "format", "column", "raw")


class Query(NamedTuple):
    on_error: str
    binary: bool
    """The response is msgpack items, and not JSON lines."""
    format: OutputFormat | None
    """None for records with their exact types."""
    content_type: str
    gzip: bool
    params: dict[str, str]
    datasets: dict[str, str]
    """By the job's input that reads each."""


def parse_query(
    text: bytes, headers: Mapping[bytes, bytes], granted: Mapping[str, Dataset]
) -> Query:
    try:
        pairs = parse_qsl(text.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        raise _bad_request("the query is not UTF-8") from None
    given: dict[str, str] = {}
    named: dict[str, dict[str, str]] = {"param": {}, "dataset": {}}
    for key, value in pairs:
        kind, dot, name = key.partition(".")
        if key not in _OPTIONS and not (dot and kind in named):
            raise _bad_request(
                f"the query takes {', '.join(_OPTIONS)}, param.NAME and dataset.INPUT"
            )
        table, entry = (named[kind], name) if dot else (given, key)
        if entry in table and key != "column":
            raise _bad_request(f"the query sets {key!r:.80} twice")
        table[entry] = value
    for name in named["dataset"].values():
        if name not in granted:  # A team cannot tell whether another has such a dataset.
            message = f"your team has no dataset {name!r:.80}"
            raise ExprserError("unknown-dataset", message, "`exprser datasets` lists those it has")
    if given.setdefault("on_error", "fail") not in ("fail", "skip", "report"):
        raise _bad_request("on_error is fail, skip or report")
    if (encoding := headers.get(b"content-encoding", b"").lower()) not in (
        b"",
        b"identity",
        b"gzip",
    ):
        raise ExprserError("unsupported-encoding", "the only Content-Encoding taken is gzip")
    binary = b"msgpack" in headers.get(b"accept", b"") or given.get("format") == "msgpack"
    if not binary and given["on_error"] == "report":
        raise _bad_request(f"on_error=report needs Accept: {protocol.MSGPACK}")
    fmt = _format(given, [value for key, value in pairs if key == "column"], binary)
    content_type, gzip = headers.get(b"content-type", b"").decode("latin-1"), encoding == b"gzip"
    return Query(
        given["on_error"], binary, fmt, content_type, gzip, named["param"], named["dataset"]
    )


def _format(given: dict[str, str], columns: list[str], binary: bool) -> OutputFormat | None:
    if given.get("raw", "true") not in ("true", "false"):
        raise _bad_request("raw is true or false")
    chosen: dict[str, Any] = {"raw": given["raw"] == "true"} if "raw" in given else {}
    if columns:
        chosen["columns"] = columns
    kind = given.get("format", "msgpack" if binary else "jsonl")
    if not binary and kind != "jsonl":
        raise _bad_request(f"format is jsonl or msgpack, unless Accept is {protocol.MSGPACK}")
    return None if kind == "msgpack" else output_format(kind, chosen)


def _bad_request(message: str) -> ExprserError:
    return ExprserError("bad-request", message, "docs/protocol.md describes the requests")
