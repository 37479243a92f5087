"""Running jobs on a worker from Python. A result is either complete or ends in an exception."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPResponse
from typing import TYPE_CHECKING, Any, Self, overload
from urllib.parse import urlencode

import msgpack

from exprser import values
from exprser.errors import ExprserError
from exprser.parameters import to_text
from exprser.policy import DEFAULT
from exprser.tree import Step

from ...api import Job, bound_sources
from ...execute import sinks
from ...execute.events import Chunk, Records, Rejected
from ...execute.manifest import manifest
from ...execute.summary import JoinCounts, Summary
from ...formats import OutputFormat
from ...io.rejects import Rejects
from ...job.settings import Options, Request, settings_from
from ...job.signatures import Sink, Source, T
from ...plan.stages import Output
from ..tokens import checked_token, read_tokens
from .sources import RequestBody, body_of
from .transport import Stale, Transport, error_from, not_a_worker

if TYPE_CHECKING:
    from ...api import NamedOutputs

Params = Mapping[str, Any] | None
"""The values of a job's parameters. Text is read as `--param` reads it."""

_REMEMBERED = 64
_ATTEMPTS = 6
_BUSY_SECONDS = 1
_READ = 1 << 20
_MAX_ITEM = 512 << 20


class Client:
    """A worker at `url`. Thread-safe.

    A job is a `Job` or a payload. A source is what `Job.collect` takes, or bytes in the job's
    format, or "dataset:NAME". `timeout` is the longest silence to bear from the worker, in seconds.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        token_file: str | os.PathLike[str] | None = None,
        ca_file: str | None = None,
        plain_http: bool = False,
        timeout: float | None = None,
    ) -> None:
        token = read_tokens(token_file)[0] if token_file else checked_token(token or "")
        self._transport = Transport(url, token, ca_file, plain_http, timeout)
        self._described: dict[bytes, dict[str, Any]] = {}

    def register(self, job: Job | bytes) -> dict[str, Any]:
        """Sends the payload, and gives the worker's answer: digest, signers, inputs and outputs."""
        payload = _payload(job)
        description = self._json("POST", "/v1/jobs", payload)
        match description:
            case {"digest": str(digest), "inputs": dict(), "outputs": dict()} if digest.isalnum():
                if len(self._described) >= _REMEMBERED:
                    self._described = {}
                self._described[payload] = description
                return dict(description)
        raise not_a_worker("it does not describe the job")

    def datasets(self) -> list[dict[str, Any]]:
        """What the team may read: each dataset's name, format and readable fields."""
        match self._json("GET", "/v1/datasets", b""):
            case {"datasets": list(listed)}:
                return listed
        raise not_a_worker("it does not list datasets")

    @overload
    def collect(  # type: ignore[overload-overlap]
        self, job: NamedOutputs, source: Source, *, on_error: str = ..., params: Params = None
    ) -> dict[str, list[Any]]: ...

    @overload
    def collect(
        self, job: Job[T], source: Source, *, on_error: str = ..., params: Params = None
    ) -> list[T]: ...

    @overload
    def collect(
        self, job: bytes, source: Source, *, on_error: str = ..., params: Params = None
    ) -> Any: ...

    def collect(
        self, job: Job[T] | bytes, source: Source, *, on_error: str = "fail", params: Params = None
    ) -> list[T] | dict[str, list[Any]]:
        """The results as a list, or a dict of lists if the job has named outputs."""
        outputs, body = self._bind(job, source)
        found: dict[str, list[Any]] = {output.name: [] for output in outputs}
        for event in self._events(job, outputs, body, {"on_error": on_error}, params):
            if isinstance(event, Records):
                found[outputs[event.output].name] += event.records
        return found.get("", found)

    def stream(
        self, job: Job[T] | bytes, source: Source, *, on_error: str = "fail", params: Params = None
    ) -> Iterator[T]:
        """The results, lazily. With named outputs, each comes as `(name, record)`."""
        outputs, body = self._bind(job, source)
        with closing(self._events(job, outputs, body, {"on_error": on_error}, params)) as events:
            for event in events:
                if isinstance(event, Records):
                    yield from sinks.labelled(outputs, event)

    def run(
        self,
        job: Job | bytes,
        source: Source,
        sink: Sink,
        *,
        on_error: str | None = None,
        rejects: str | os.PathLike[str] | None = None,
        format: str | OutputFormat | None = None,
        compression: str | None = None,
        reducers: int | None = None,
        overwrite: bool = False,
        params: Params = None,
    ) -> Summary:
        """Writes the results to a folder, a stream, a list or a callable, as `Job.run` does."""
        settings = settings_from(
            Options(
                on_error=on_error,
                rejects=rejects,
                format=format,
                compression=compression,
                reducers=reducers,
                overwrite=overwrite,
            ),
            sink,
        )
        outputs, body = self._bind(job, source)
        query: dict[str, Any] = {"on_error": "skip" if settings.skip else "fail"}
        with sinks.opened(sink, outputs, settings, body.paths) as opened, ExitStack() as stack:
            if rejects is not None:
                query["on_error"] = "report"
                streamed = sinks.is_streamed(sink)
                kept = Rejects(rejects, inputs=body.paths, overwrite=overwrite, streamed=streamed)
                stack.enter_context(kept)
            # A worker's chunk cannot be cut, so records for several files are encoded here.
            if opened.encoding.formats and opened.encoding.cuts == 1:
                query["format"] = settings.format.kind
                query["column"] = settings.format.columns or ()
            if query.get("format") == "csv":
                query["raw"] = "true" if settings.format.raw else "false"
            for event in stack.enter_context(
                closing(self._events(job, outputs, body, query, params))
            ):
                if isinstance(event, Summary):
                    summary = event
                elif isinstance(event, Rejected):
                    kept.add(*event)
                else:
                    opened.add(event)
            described = self._describe(job)
            sources = bound_sources(source, list(described["inputs"]))
            request = Request(_payload(job), (), DEFAULT, sources, settings, False, summary.params)
            if opened.side_files is not None:
                # Only the worker's policy names the signers, and says which are trusted.
                signers = described.get("approvals")
                opened.side_files.update(manifest(request, body.paths, summary, signers))
        return sinks.with_notes(summary, [*body.notes(), *opened.notes()])

    def close(self) -> None:
        """Closes the connections to the worker. Leaving a `with` block does this too."""
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _json(self, method: str, path: str, content: bytes) -> Any:
        with self._request(method, path, RequestBody(content)) as response:
            answer = b"".join(iter(partial(self._transport.read, response, _READ), b""))
        try:
            return json.loads(answer)
        except ValueError:
            return None

    def _describe(self, job: Job | bytes) -> dict[str, Any]:
        return self._described.get(_payload(job)) or self.register(job)

    def _bind(self, job: Job | bytes, source: Any) -> tuple[list[Output], RequestBody]:
        description = self._describe(job)
        outputs = [
            Output(name, _report_step(output["report"]), output["map_only"])
            for name, output in description["outputs"].items()
        ]
        return outputs, body_of(source, description["inputs"])

    def _events(
        self,
        job: Job | bytes,
        outputs: list[Output],
        body: RequestBody,
        query: dict[str, Any],
        params: Params,
    ) -> Generator[Records | Chunk | Rejected | Summary]:
        """The results, and then the summary."""
        # A body that can be read only once gets no second try, so the job had better be there.
        digest = (self._describe if body.repeatable else self.register)(job)["digest"]
        positions = {output.name: position for position, output in enumerate(outputs)}
        items, summary = msgpack.Unpacker(max_buffer_size=_MAX_ITEM), None
        reporting = query["on_error"] == "report"
        query |= {f"param.{name}": to_text(value) for name, value in (params or {}).items()}
        query |= {f"dataset.{name}": dataset for name, dataset in body.datasets.items()}
        path = f"/v1/jobs/{digest}/run?{urlencode(query, doseq=True)}"
        with self._request("POST", path, body, job) as response:
            while data := self._transport.read(response, _READ):
                for item in _unpacked(items, data):
                    match item:
                        case ["records", str(name), bytes(content)] if name in positions:
                            yield Records(positions[name], values.decode(content, canonical=False))
                        case ["chunk", str(name), bytes(content)] if name in positions:
                            yield Chunk(positions[name], 0, content)
                        case ["rejected", str(step), bytes(content)] if reporting:
                            error = error_from(values.decode(content, canonical=False))
                            yield Rejected(error, step)
                        case ["summary", dict(counts)]:
                            summary = _summary(counts)
                        case ["error", failure]:
                            raise error_from(failure)
                        case _:
                            raise not_a_worker("its results have another form")
            if summary is None:
                raise self._transport.cut("it has no summary")
        yield summary

    @contextmanager
    def _request(
        self, method: str, path: str, body: RequestBody, job: Job | bytes | None = None
    ) -> Iterator[HTTPResponse]:
        """Tries again, if the body allows, while the worker is busy or has forgotten `job`."""
        attempts = _ATTEMPTS if body.repeatable else 1
        with ExitStack() as stack:
            while True:
                try:
                    response = stack.enter_context(self._transport.request(method, path, body))
                    break
                except Stale:
                    continue
                except ExprserError as error:
                    if not (attempts := attempts - 1):
                        raise
                    if error.code == "unknown-job" and job is not None:
                        self.register(job)
                    elif error.code == "worker-busy":
                        time.sleep(_BUSY_SECONDS)
                    else:
                        raise
            yield response


def _payload(job: Job | bytes) -> bytes:
    return bytes(job) if isinstance(job, bytes | bytearray | memoryview) else job.serialize()


def _report_step(options: dict[str, Any] | None) -> Step | None:
    return None if options is None else Step("json_report", (), (), options)


def _unpacked(items: msgpack.Unpacker, data: bytes) -> list[Any]:
    try:
        items.feed(data)
        return list(items)
    except (ValueError, msgpack.UnpackException):
        raise not_a_worker("it is not msgpack") from None


def _summary(counts: dict[str, Any]) -> Summary:
    try:
        told = {name: counts[name] for name in Summary._fields if name in counts}
        told.setdefault("retries", 0)
        told["joins"] = [JoinCounts(**join) for join in told["joins"]]
        told |= {name: tuple(told[name]) for name in ("joins", "notes", "stage_seconds")}
        return Summary(**told)
    except (LookupError, TypeError):
        raise not_a_worker("its summary has another form") from None
