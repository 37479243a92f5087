"""The two things that a worker does: accept a payload, and run it on uploads and datasets.

A small or live upload runs in one confined child, a `session`, which stays warm for its payload.
A dataset or a large upload runs in a `driver`, which shares its tasks among confined children.
`results` lists what either kind of child says during a run.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from typing import Any

import msgpack
from msgspec.json import encode as encode_json

from exprser import values, wire
from exprser.errors import ExprserError
from exprser.policy import Policy
from exprser.wire import signing
from exprser.wire.envelope import unseal

from ...execute.sinks import Encoding
from ...execute.spec import TaskSpec
from ...formats import OutputFormat
from ...io.storage import is_url
from ...job.settings import Settings
from ...sandbox.parent.process import Child, ChildDied
from .. import protocol
from .children import Children
from .exchange import Exchange, json_line
from .query import Query, parse_query
from .redaction import Redaction
from .slots import Slots
from .teams import Team
from .upload import Upload

_COUNTS = ("records_in", "records_out", "rejected")
_MAX_REPORT = 256 << 10
"""Bytes in a child's description of a job, its parameters or its summary."""
_LARGE_UPLOAD = 4 << 20
_SPILL_SHARE = 2
"""The engine plans for this fraction of the memory limit, since its weights are estimates."""


class Jobs:
    def __init__(self, slots: Slots, children: Children) -> None:
        self._slots, self._children = slots, children

    async def accept(self, exchange: Exchange, team: Team) -> bytes:
        policy, settings = team.config.policy, team.config.settings
        limit = min(policy.max_payload_bytes, settings.store_size, settings.max_body)
        upload = Upload(exchange, limit)
        await upload.begin()
        async with exchange, self._slots.held(team.config):
            payload = await upload.whole()
            signed = await self._children.call(partial(_approve, payload, policy, exchange.facts))
            describe = partial(self._describe, payload, team, exchange.facts["digest"], signed)
            try:
                answer = await describe()
            except ChildDied:
                answer = await describe()
        team.store.add(exchange.facts["digest"], payload, settings.max_jobs, settings.store_size)
        return answer

    async def _describe(
        self, payload: bytes, team: Team, digest: str, approvals: list[signing.Approval]
    ) -> bytes:
        """Has a confined child validate and plan the payload."""
        key, spec = (team.config.name, digest), TaskSpec(payload, team.config.policy, Settings())
        child = team.sessions.idle(key) or await self._children.start(team.sessions)
        answer, calls_hosts = b"", True
        try:
            await self._children.send(child, ["describe", spec.pack()])
            if not isinstance(description := await self._children.receive(child), dict):
                child.reject("it does not describe a job")
            calls_hosts = description.pop("calls_hosts", True)
            description |= {
                "digest": digest,
                "signers": [each.fingerprint for each in approvals],
                "approvals": [each._asdict() for each in approvals],
            }
            answer = _checked_report(child, json_line, description)
        finally:
            self._children.release(
                team.sessions, child, key if answer and not calls_hosts else None
            )
        return answer

    async def run(self, exchange: Exchange, team: Team, digest: str) -> bytes:
        config, payload = team.config, team.store.get(digest)
        # The policy may have been reloaded, or an approval may have expired, since it was accepted.
        await self._children.call(partial(_approve, payload, config.policy, exchange.facts))
        query = parse_query(exchange.scope["query_string"], exchange.headers, config.datasets)
        exchange.facts["datasets"] = sorted({*query.datasets.values()})
        exchange.media_type = protocol.MSGPACK if query.binary else protocol.JSON_LINES
        is_form = query.content_type.lower().startswith("multipart/")
        with Upload(exchange, config.settings.max_body) as upload:
            await upload.begin()
            async with exchange, self._slots.held(config):
                run = _RunRequest(self._slots, self._children, exchange, team, query, upload)
                # A proxy stops forwarding a body once the response begins, so only a body that may
                # never end, and that comes straight from the client, gets results while it arrives.
                if query.datasets or is_form or upload.is_sized or exchange.is_proxied:
                    await upload.finish()
                if query.datasets or (upload.complete and upload.size > _LARGE_UPLOAD):
                    return await run.in_driver(payload)
                return await run.in_session(payload, (config.name, digest))


class _RunRequest:
    def __init__(
        self,
        slots: Slots,
        children: Children,
        exchange: Exchange,
        team: Team,
        query: Query,
        upload: Upload,
    ) -> None:
        self._slots, self._children, self._exchange = slots, children, exchange
        self._team, self._query, self._upload = team, query, upload
        self._redaction: Redaction | None = None
        """Set before a dataset is opened. Earlier errors hold no data, so need no redaction."""
        self._settled = False
        """The child has sent this run's summary or error, so it could take another run."""
        self._calls_hosts = True
        """A host function could remember the request, so its child is not used again."""

    async def in_session(self, payload: bytes, key: Hashable) -> bytes:
        pool = self._team.sessions
        if child := pool.idle(key):
            try:
                return await self._session(child, payload, key)
            except ChildDied:
                if "params" in self._exchange.facts:  # Otherwise it died before it began the run.
                    raise
        return await self._session(await self._children.start(pool), payload, key)

    async def _session(self, child: Child, payload: bytes, key: Hashable) -> bytes:
        upload = self._upload
        try:
            with tempfile.TemporaryFile(buffering=0) as scratch:
                descriptors, told = [scratch.fileno(), *upload.spool()], upload.size
                body = [upload.head, told, upload.complete]
                message = ["run", self._spec(payload, 1).pack(), self._request_options(), body]
                await self._children.send(child, message, descriptors)
            return await self._relay(child, told)
        finally:
            reusable = self._settled and not self._calls_hosts
            self._children.release(self._team.sessions, child, key if reusable else None)

    async def in_driver(self, payload: bytes) -> bytes:
        team, children = self._team, self._children
        granted = team.config.datasets
        datasets = {name: granted[each] for name, each in self._query.datasets.items()}
        with ExitStack() as held:
            held.enter_context(self._slots.parallel())
            # While one of its children is in use, a reload leaves the fork server running.
            held.callback(children.release, team.sessions, await children.start(team.sessions))
            requests = held.enter_context(team.sessions.request_socket())
            child = await children.start(team.drivers)
            held.callback(children.release, team.drivers, child)
            spec = self._spec(payload, self._slots.cores)
            message: list[Any] = [
                spec.pack(),
                self._request_options(),
                datasets,
                team.sessions.setup.to_json(),
            ]
            # The credentials and proxies for URLs are in the environment.
            remote = any(is_url(path) for each in datasets.values() for path in each.paths)
            message.append(dict(os.environ) if remote else {})
            descriptors = [requests.fileno(), *self._upload.spool(always=True)]
            await children.send(child, message, descriptors)
            return await self._relay(child, self._upload.size)

    def _spec(self, payload: bytes, workers: int) -> TaskSpec:
        query, config = self._query, self._team.config
        settings = Settings(
            workers,
            config.settings.memory // _SPILL_SHARE * workers,
            skip=query.on_error != "fail",
            rejects="" if query.on_error == "report" else None,
            format=query.format or OutputFormat(),
        )
        encoding = None if query.format else Encoding()
        return TaskSpec(
            payload, config.policy, settings, query.params, encoding, params_are_text=True
        )

    def _request_options(self) -> list[Any]:
        query, config = self._query, self._team.config
        # The pseudonym of an uploaded guess could be looked for among a dataset's.
        guards_pseudonyms = bool(config.datasets and config.policy.pseudonym_fields)
        return [query.binary, query.content_type, query.gzip, guards_pseudonyms]

    async def _relay(self, child: Child, told: int) -> bytes:
        """Passes a child's results on, and gives the item that ends the response."""
        exchange, upload = self._exchange, self._upload
        while True:
            match await self._receive(child):
                case ["started", dict(params), bool(calls_hosts)] if "params" not in exchange.facts:
                    _checked_report(child, encode_json, params)
                    exchange.facts["params"], self._calls_hosts = params, calls_hosts
                    if self._query.datasets:
                        self._redaction = Redaction(exchange.id, exchange.facts)
                case ["results", bytes(results)]:
                    await exchange.write(results)
                case ["rejected", list(rejected)] if self._query.on_error == "report":
                    await exchange.write(b"".join(self._rejected(child, x) for x in rejected))
                case ["more"]:
                    await upload.beyond(told)
                    told = upload.size
                    await self._children.send(child, [told, upload.complete])
                case ["cores"]:
                    await self._children.send(child, self._slots.cores_each())
                case ["summary", dict(summary)]:
                    return self._ending(child, summary)
                case ["error", failure]:
                    error, self._settled = child.error(failure), True
                    raise self._redacted(error)
                case _:
                    child.reject("it is not part of a run")

    async def _receive(self, child: Child) -> Any:
        try:
            return await self._children.receive(child)
        except ExprserError as error:
            raise self._redacted(error) from None

    def _redacted(self, error: ExprserError, fatal: bool = True) -> ExprserError:
        return self._redaction.error(error, fatal) if self._redaction else error

    def _rejected(self, child: Child, rejected: Any) -> bytes:
        match rejected:
            case [failure, str(step)]:
                error = self._redacted(child.error(failure), fatal=False)
                item = ["rejected", step, values.encode(protocol.described(error))]
                return msgpack.packb(item, unicode_errors="backslashreplace")  # type: ignore[no-any-return]
        return child.reject("it is not a rejected record")

    def _ending(self, child: Child, summary: dict[str, Any]) -> bytes:
        counts = {name: summary.get(name) for name in _COUNTS}
        if not all(type(count) is int and count >= 0 for count in counts.values()):
            child.reject("its summary has no counts")
        if self._redaction:
            summary["notes"] = [*map(self._redaction.note, summary["notes"])]
        ending = _checked_report(child, self._exchange.ending, "summary", summary)
        self._exchange.facts |= counts
        self._settled = True
        return ending


def _approve(payload: bytes, policy: Policy, facts: dict[str, Any]) -> list[signing.Approval]:
    """Notes who signed what, and then refuses what the policy does not approve.

    This is worked out here, from the envelope alone, so that no child can claim another's digest.
    """
    envelope = unseal(payload)
    facts["digest"] = envelope.digest()
    # Without `cryptography` no key can be trusted, and no signer can be vouched for.
    verifiable = envelope.signatures and find_spec("cryptography")
    approvals = signing.approvals(payload, policy) if verifiable else []
    facts["signers"] = [x.fingerprint for x in approvals if x.trusted and not x.expired]
    facts["untrusted_signers"] = [x.fingerprint for x in approvals if not x.trusted or x.expired]
    facts["signer_names"] = [x.name for x in approvals if x.trusted and not x.expired]
    wire.open_envelope(payload, policy)
    return approvals


def _checked_report(child: Child, encode: Callable[..., bytes], *report: Any) -> bytes:
    """Encodes what a child has said of a job or a run."""
    try:
        if len(encoded := encode(*report)) <= _MAX_REPORT:
            return encoded
    except (TypeError, ValueError, RecursionError):
        pass
    return child.reject("its report is too long, or is not plain data")
