"""The ASGI application: the token check, the routes, and the one place where a request ends."""

from __future__ import annotations

import asyncio
import hmac
import logging
import traceback
from collections.abc import Awaitable, Callable
from functools import partial

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from exprser.errors import ExprserError
from exprser.policy import Policy

from ..io.storage import storage_error
from . import protocol
from .exchange import Exchange
from .jobs import Jobs
from .observe import Observer
from .settings import Settings

Endpoint = Callable[[Exchange], Awaitable[bytes]]
"""Gives the end of a successful response, which may be all of it."""


class App:
    def __init__(self, token: str, policy: Policy, settings: Settings) -> None:
        self._token = token.encode()
        self._patience = settings.client_timeout
        self.jobs = jobs = Jobs(policy, settings)
        gauges = {
            "running": ("Requests that hold a slot.", lambda: jobs.slots.running),
            "queued": ("Requests that wait for a slot.", lambda: jobs.slots.waiting),
            "idle_children": ("Warm children with no request.", jobs.children.pool.idle_count),
            "children_started": ("Children started so far.", lambda: jobs.children.pool.started),
            "stored_jobs": ("Payloads in the store.", jobs.store.__len__),
            "stored_bytes": ("Bytes in the store.", lambda: jobs.store.size),
        }
        self._observer = Observer(settings.audit_log, gauges)
        self._routes = [
            Route("/v1/jobs/{digest}/run", jobs.run, methods=["POST"], name="run"),
            Route("/v1/jobs", jobs.accept, methods=["POST"], name="accept"),
            Route("/metrics", self._metrics, methods=["GET"], name="metrics"),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/healthz" and scope["method"] in ("GET", "HEAD"):
            await JSONResponse({"status": "ok"})(scope, receive, send)
            return
        exchange = Exchange(scope, receive, send, self._patience)
        try:
            status, outcome, last = 200, "ok", await self._endpoint(exchange)(exchange)
        except (Exception, asyncio.CancelledError) as cause:
            error = _as_error(cause)
            if not exchange.status:
                exchange.media_type = protocol.JSON
            status, outcome = protocol.status_of(error), error.code
            last = exchange.ending("error", protocol.described(error))
        await exchange.finish(status, last, partial(self._observer.record, exchange, outcome, last))

    def _endpoint(self, exchange: Exchange) -> Endpoint:
        scheme, _, token = exchange.headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
            raise ExprserError(
                "unauthorized",
                "the request does not have the worker's token",
                "send `Authorization: Bearer TOKEN`, with the token in the worker's --token-file",
            )
        scope = exchange.scope
        for route in self._routes:
            if found := route.path_regex.match(scope["path"]):
                if scope["method"] not in (methods := route.methods or ()):
                    exchange.response_headers.append((b"allow", min(methods).encode()))
                    raise ExprserError("method-not-allowed", f"{route.path} takes {min(methods)}")
                scope["path_params"] = found.groupdict()
                exchange.facts["route"] = route.name
                return route.endpoint
        paths = ", ".join(route.path for route in self._routes)
        raise ExprserError("not-found", "there is no such path", f"use {paths} or /healthz")

    async def _metrics(self, exchange: Exchange) -> bytes:
        exchange.media_type = CONTENT_TYPE_PLAIN_0_0_4
        return self._observer.metrics()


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
