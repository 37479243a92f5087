"""The ASGI application: the token check, the routes, and the one place where a request ends."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from exprser.errors import ExprserError

from ...io.storage import storage_error
from ...job.settings import Settings
from .audit import AuditLog, audit_unavailable
from .children import Children
from .exchange import Exchange, json_line
from .jobs import Jobs
from .listener import Listener
from .metrics import Metrics
from .settings import WorkerSettings
from .slots import Slots
from .teams import Team, Teams


class App:
    def __init__(self, teams: Teams, settings: WorkerSettings, listener: Listener) -> None:
        self.teams = teams
        """Replaced whole by a reload."""
        self.audit = AuditLog(settings.audit_log)
        self.requests: set[asyncio.Task[Any]] = set()
        self._settings, self._listener = settings, listener
        self._metrics = Metrics()
        self._slots = Slots(settings.workers, Settings().worker_count())
        self.children = Children(self._metrics.children_started.inc)
        jobs = Jobs(self._slots, self.children)
        self._routes = [
            Route("/v1/jobs/{digest}/run", jobs.run, methods=["POST"], name="run"),
            Route("/v1/jobs", jobs.accept, methods=["POST"], name="accept"),
            Route("/v1/datasets", _datasets, methods=["GET"], name="datasets"),
            Route("/metrics", self._report, methods=["GET"], name="metrics"),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        task, connection = asyncio.current_task(), self._listener.connection_of(scope)
        assert task
        if not connection:
            return
        self.requests.add(task)
        connection.begin_request()
        try:
            if scope["path"] == "/healthz" and scope["method"] in ("GET", "HEAD"):
                await self._health()(scope, receive, send)
            else:
                await self._answer(Exchange(scope, receive, send, connection, self._settings))
        finally:
            connection.end_request()
            self.requests.discard(task)

    def _health(self) -> JSONResponse:
        if self.audit.catch_up():
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": audit_unavailable().code}, 503)

    async def _answer(self, exchange: Exchange) -> None:
        # While the log is behind, only /metrics is served, and nothing more is kept for the log.
        audited, error, last = self.audit.catch_up(), None, b""
        try:
            if not audited and exchange.scope["path"] != "/metrics":
                raise audit_unavailable()
            last = await self._endpoint(exchange)()
        except (Exception, asyncio.CancelledError) as cause:
            error = _as_error(cause)
            last = exchange.error_ending(error)
        line = exchange.audit_line(error, last)
        self._metrics.count(line)
        if audited and not self.audit.add(line):
            self._metrics.audit_failures.inc()
            if line["route"] != "metrics":
                error = audit_unavailable()
                last = exchange.error_ending(error)
        await exchange.finish(error, last)

    def _endpoint(self, exchange: Exchange) -> Callable[[], Awaitable[bytes]]:
        """What gives the end of a successful response, which may be all of it."""
        scope, teams = exchange.scope, self.teams
        scheme, _, token = exchange.headers.get(b"authorization", b"").partition(b" ")
        token = token.strip() if scheme.lower() == b"bearer" else b""
        team = teams.with_token(token)
        if not team and not (scope["path"] == "/metrics" and teams.is_metrics_token(token)):
            raise ExprserError(
                "unauthorized",
                "the request's token is missing, or is not one that the worker accepts here",
                "send `Authorization: Bearer TOKEN`, with a token from your team's token file",
            )
        exchange.facts["team"] = (team and team.config.name) or None
        self._slots.teams = len(teams.by_name)
        for route in self._routes:
            if found := route.path_regex.match(scope["path"]):
                if scope["method"] not in (methods := route.methods or ()):
                    exchange.response_headers.append((b"allow", min(methods).encode()))
                    raise ExprserError("method-not-allowed", f"{route.path} takes {min(methods)}")
                exchange.facts["route"] = route.name
                return partial(route.endpoint, exchange, team, **found.groupdict())
        paths = ", ".join(route.path for route in self._routes)
        raise ExprserError("not-found", "there is no such path", f"use {paths} or /healthz")

    async def _report(self, exchange: Exchange, team: Team | None) -> bytes:
        exchange.media_type = CONTENT_TYPE_PLAIN_0_0_4
        return self._metrics.text(self.teams, self._slots, team.config.name if team else None)


async def _datasets(exchange: Exchange, team: Team) -> bytes:
    policy = team.config.policy
    fields = {
        "readable_fields": None
        if policy.readable_fields is None
        else sorted(policy.readable_fields),
        "pseudonym_fields": sorted(policy.pseudonym_fields),
    }
    listed = [
        {"name": name, "format": x.format, **fields} for name, x in team.config.datasets.items()
    ]
    return json_line({"datasets": listed})


def _as_error(cause: BaseException) -> ExprserError:
    if isinstance(cause, ExprserError):
        return cause
    if isinstance(cause, asyncio.CancelledError):
        return ExprserError("worker-stopping", "the worker stopped before the request was done")
    # An exception's text can quote a record, so only its type and place are logged.
    what = storage_error(cause).message if isinstance(cause, OSError) else type(cause).__name__
    place = "".join(traceback.format_tb(cause.__traceback__))
    logging.getLogger("uvicorn.error").error("a request failed: %s\n%s", what, place)
    return ExprserError("worker-failed", "the worker failed; its standard error says why")
