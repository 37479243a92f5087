"""The two things that a worker does: accept a payload, and run it on a request's body."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import parse_qsl

from exprser import wire
from exprser.errors import ExprserError
from exprser.policy import Policy
from exprser.wire import signing

from ..formats import output_format, pack
from ..sandbox.parent.process import Child, ChildDied
from . import protocol
from .children import Children
from .exchange import Exchange, json_line
from .settings import Settings
from .slots import Slots
from .store import Store, StoredJob
from .upload import Upload

_COUNTS = ("records_in", "records_out", "rejected")
_OPTION_HEADERS = (b"accept", b"content-type", b"content-encoding")
_MAX_REPORT = 256 << 10
"""Bytes in a child's description of a job, or its summary of a run."""
_LARGE_PAYLOAD = 64 << 10


class Jobs:
    def __init__(self, policy: Policy, settings: Settings) -> None:
        self._policy, self._settings = policy, settings
        self.store = Store(settings.max_jobs, settings.store_size)
        self.slots = Slots(settings.workers, settings.queue)
        self.children = Children(policy, settings)

    async def accept(self, exchange: Exchange) -> bytes:
        limits = self._policy.max_payload_bytes, self._settings.store_size, self._settings.max_body
        upload = Upload(exchange, min(limits))
        await upload.begin()
        async with exchange, self.slots:
            payload = await upload.whole()
            if len(payload) > _LARGE_PAYLOAD:
                digest, signers = await asyncio.to_thread(self._identify, payload)
            else:
                digest, signers = self._identify(payload)
            exchange.facts |= {"digest": digest, "signers": signers}
            if digest in self.store:
                description = self.store.get(digest).description
            else:
                child, description = await self.children.load(payload)
                try:
                    _report(child, json_line, description)
                finally:
                    self.children.pool.release(child, self._key(digest))
        self.store.add(StoredJob(digest, payload, signers, description))
        return json_line({**description, "digest": digest, "signers": signers})

    def _key(self, digest: str) -> str | None:
        return None if self._policy.host_functions else digest

    def _identify(self, payload: bytes) -> tuple[str, list[str]]:
        """Worked out here, from the envelope alone, so that no child can claim another's digest."""
        envelope = wire.open_envelope(payload, self._policy)
        # Without `cryptography` no key can be trusted, and no signer can be vouched for.
        verifiable = envelope.signatures and find_spec("cryptography")
        return envelope.digest(), signing.signers(payload) if verifiable else []

    async def run(self, exchange: Exchange) -> bytes:
        job = self.store.get(exchange.scope["path_params"]["digest"])
        exchange.facts |= {"digest": job.digest, "signers": job.signers}
        headers = [exchange.headers.get(name, b"") for name in _OPTION_HEADERS]
        options = _options(exchange.scope["query_string"], *headers)
        exchange.media_type = protocol.MSGPACK if options["binary"] else protocol.JSON_LINES
        with Upload(exchange, self._settings.max_body) as upload:
            await upload.begin()
            async with exchange, self.slots:
                if child := self.children.pool.idle(job.digest):
                    try:
                        return await self._relay(child, job, exchange, upload, options)
                    except ChildDied:
                        if exchange.status or upload.awaited:
                            raise
                child, _ = await self.children.load(job.payload)
                return await self._relay(child, job, exchange, upload, options)

    async def _relay(
        self,
        child: Child,
        job: StoredJob,
        exchange: Exchange,
        upload: Upload,
        options: dict[str, Any],
    ) -> bytes:
        """Passes a child's results on, but for the last of them, which it returns."""
        children, key = self.children, None
        try:
            descriptors = upload.spool()
            told = upload.size
            await children.send(child, [options, upload.head, told, upload.complete], descriptors)
            while True:
                match await children.receive(child):
                    case [bytes(results), dict(summary)]:
                        ending = _report(child, exchange.ending, "summary", summary)
                        _note_counts(child, summary, exchange.facts)
                        key = self._key(job.digest)
                        return results + ending
                    case [bytes(results), list(failure)]:
                        error = child.error(failure)
                        key = self._key(job.digest)
                        if results:
                            await exchange.write(results)
                        raise error
                    case [bytes(results), bool(starved)]:
                        if results:
                            await exchange.write(results)
                    case _:
                        child.reject("it is not part of a run")
                if starved:
                    await upload.beyond(told)
                    told = upload.size
                    await children.send(child, [told, upload.complete])
        finally:
            children.pool.release(child, key)


@lru_cache(maxsize=64)
def _options(
    query_text: bytes, accept: bytes, content_type: bytes, encoding: bytes
) -> dict[str, Any]:
    """How a child is to read the body and write the results."""
    query = parse_qsl(query_text.decode("latin-1"), keep_blank_values=True)
    given = dict(query)
    if not given.keys() <= {"on_error", "format", "column", "raw"}:
        raise _bad_request("the query may set on_error, format, column and raw")
    if given.setdefault("on_error", "fail") not in ("fail", "skip", "report"):
        raise _bad_request("on_error is fail, skip or report")
    if given.get("raw", "true") not in ("true", "false"):
        raise _bad_request("raw is true or false")
    if encoding.lower() not in (b"", b"identity", b"gzip"):
        raise ExprserError("unsupported-encoding", "the only Content-Encoding taken is gzip")
    binary = b"msgpack" in accept or given.get("format") == "msgpack"
    chosen: dict[str, Any] = {"raw": given["raw"] == "true"} if "raw" in given else {}
    if "column" in given:
        chosen["columns"] = [value for name, value in query if name == "column"]
    kind = given.get("format", "msgpack" if binary else "jsonl")
    if not binary and kind != "jsonl":
        raise _bad_request(f"format is jsonl or msgpack, unless Accept is {protocol.MSGPACK}")
    if not binary and given["on_error"] == "report":
        raise _bad_request(f"on_error=report needs Accept: {protocol.MSGPACK}")
    return {
        "on_error": given["on_error"],
        "binary": binary,
        "format": None if kind == "msgpack" else pack(output_format(kind, chosen)),
        "content_type": content_type.decode("latin-1"),
        "gzip": encoding.lower() == b"gzip",
    }


def _bad_request(message: str) -> ExprserError:
    return ExprserError("bad-request", message, "docs/protocol.md describes the requests")


def _report(child: Child, encode: Callable[..., bytes], *report: Any) -> bytes:
    """Encodes what a child has said of a job or a run."""
    try:
        if len(encoded := encode(*report)) <= _MAX_REPORT:
            return encoded
    except (TypeError, ValueError, RecursionError):
        pass
    return child.reject("its report is too long, or is not plain data")


def _note_counts(child: Child, summary: dict[str, Any], facts: dict[str, Any]) -> None:
    for name in _COUNTS:
        if type(count := summary.get(name, -1)) is not int or count < 0:
            child.reject("its summary has no counts")
    for name in _COUNTS:
        facts[name] = summary[name]
