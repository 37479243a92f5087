"""Starting and stopping the daemon. It refuses to start in any state that is not safe."""

from __future__ import annotations

import asyncio
import os
import resource
import signal
import socket
import sys
from contextlib import closing, suppress

import uvicorn

from exprser.errors import ExprserError, printable
from exprser.policy import Policy

from ..sandbox.parent.forkserver import adopt_orphans
from ..sandbox.setup import SECCOMP
from .app import App
from .connection import Connection
from .protocol import is_loopback
from .settings import Settings
from .tokens import read_or_create_token

_LAST_WORDS = 2
"""Seconds for requests that outlast the drain to tell their clients so."""


def serve(token_file: str, policy: Policy, settings: Settings) -> None:
    """Runs until SIGTERM or SIGINT, and then until the requests in hand are done."""
    if not (is_loopback(settings.host) or settings.tls_cert or settings.behind_proxy):
        raise ExprserError(
            "tls-required",
            f"on {settings.host!r}, the token and the data would cross the network in the clear",
            "give --tls-cert and --tls-key, or --behind-proxy if a proxy in front provides TLS",
        )
    with suppress(ValueError, OSError):  # A request holds up to five descriptors.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    adopt_orphans()
    app = App(read_or_create_token(token_file), policy, settings)
    with closing(app.jobs.children):
        layers = app.jobs.children.pool.layers()
        server = _Server(_config(app, settings))
        with _listen(settings) as listener:
            # uvicorn raises a signal again once it has drained, which would look like a crash.
            for number in signal.SIGTERM, signal.SIGINT:
                signal.signal(number, server.handle_exit)
            _announce(listener, layers, token_file, policy, settings)
            server.run([listener])


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await super().shutdown(sockets)
        if self.server_state.tasks:
            await asyncio.wait(self.server_state.tasks, timeout=_LAST_WORDS)


def _config(app: App, settings: Settings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        loop="asyncio",
        http=Connection,
        ws="none",
        lifespan="off",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=settings.client_timeout,  # type: ignore[arg-type]
        timeout_graceful_shutdown=settings.drain_timeout,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        raise ExprserError(
            "bad-certificate",
            f"cannot load the TLS certificate and key: {error.strerror}",
            "give a certificate chain and its unencrypted key, both as PEM files",
        ) from None
    return config


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise ExprserError(
            "cannot-listen",
            f"cannot listen on port {settings.port} of {settings.host}: {error.strerror}",
            "choose another --port or --host",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener


def _announce(
    listener: socket.socket, layers: list[str], token_file: str, policy: Policy, settings: Settings
) -> None:
    host, port = listener.getsockname()[:2]
    host = f"[{host}]" if ":" in host else host
    gates = {
        "bearer token": True,
        "TLS": settings.tls_cert,
        "trusted keys": policy.trusted_keys is not None,
        "pinned digests": policy.digests is not None,
        "validation": True,
        "budgets": True,
    }
    lines = [f"layers: {', '.join([*(name for name, on in gates.items() if on), *layers])}"]
    if policy.host_names:
        lines.append(f"host functions: {', '.join(policy.host_names)}")
    if SECCOMP not in layers:
        lines.append("warning: children are not confined; they can reach files and the network")
    if os.stat(token_file).st_mode & 0o077:
        lines.append(f"warning: other users can read or change {token_file}; chmod it to 600")
    lines.append(f"listening on {'https' if settings.tls_cert else 'http'}://{host}:{port}")
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
