"""Starts, reloads and stops the daemon, which refuses to start in any state that is not safe."""

from __future__ import annotations

import asyncio
import glob
import logging
import os
import resource
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress

import uvicorn

from exprser.errors import ExprserError, printable

from ...io.storage import is_url
from ...sandbox.parent.forkserver import adopt_orphans
from ...sandbox.setup import SECCOMP
from ..protocol import is_loopback
from .app import App
from .config import PolicyReader, read_config
from .listener import Listener
from .settings import WorkerSettings
from .teams import Teams

_OPEN_FILES = 10_240
"""The most that macOS allows."""
_FINAL_SECONDS = 2
"""Seconds for requests that outlast the drain to tell their clients so."""


def serve(settings: WorkerSettings, read_policy: PolicyReader) -> None:
    """Runs until SIGTERM or SIGINT, and then until the requests in hand are done."""
    if not (is_loopback(settings.host) or settings.tls_cert or settings.behind_proxy):
        raise ExprserError(
            "tls-required",
            f"on {settings.host!r}, the token and the data would cross the network in the clear",
            "give --tls-cert and --tls-key, or --behind-proxy if a proxy in front provides TLS",
        )
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # Until there is a configuration to reload.
    _raise_open_file_limit()
    adopt_orphans()
    with _listen(settings) as listener:
        app = App(Teams(read_config(settings, read_policy), settings.workers), settings, listener)
        try:
            server = uvicorn.Server(_config(app, settings))
            # uvicorn raises a signal again once it has drained, which would look like a crash.
            for number in signal.SIGTERM, signal.SIGINT:
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
            asyncio.run(_run(server, app, listener, settings, read_policy))
        finally:
            app.children.close()
            app.teams.close()


async def _run(
    server: uvicorn.Server,
    app: App,
    listener: Listener,
    settings: WorkerSettings,
    read: PolicyReader,
) -> None:
    hung_up = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hung_up.set)

    async def reload_when_asked() -> None:
        while await hung_up.wait():
            hung_up.clear()
            await _reload(app, settings, read)

    async def drop_idle() -> None:
        while True:
            await asyncio.sleep(min(1, settings.client_timeout / 4))
            listener.drop_idle(settings.client_timeout)

    chores = [asyncio.create_task(chore()) for chore in (reload_when_asked, drop_idle)]
    _announce(listener, app.teams, settings)
    await server.serve([listener])
    if app.requests:
        await asyncio.wait(app.requests, timeout=_FINAL_SECONDS)
    for chore in chores:
        chore.cancel()


async def _reload(app: App, settings: WorkerSettings, read_policy: PolicyReader) -> None:
    old = app.teams
    try:
        app.audit.reopen()
    except OSError as error:
        _say(f"cannot reopen the audit log, so the old file stays in use: {error.strerror}")
    try:
        app.teams = await app.children.call(
            lambda: Teams(read_config(settings, read_policy), settings.workers, old)
        )
    except Exception as error:
        _say("reload failed; the old configuration stays in force", *str(error).splitlines())
        return
    await app.children.call(lambda: old.close(keeping=app.teams))
    _say(*_warnings(app.teams), "reloaded the configuration, policies, keys and tokens")


def _raise_open_file_limit() -> None:
    """A request holds several descriptors. The hard limit may be unlimited, which is no use."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _config(app: App, settings: WorkerSettings) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        loop="asyncio",
        http="httptools",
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
    # A stream that fails is left unfinished on purpose, so that every client sees a failure.
    logging.getLogger("uvicorn.error").addFilter(lambda x: "without completing" not in str(x.msg))
    try:
        config.load()
    except OSError as error:
        raise ExprserError(
            "bad-certificate",
            f"cannot load the TLS certificate and key: {error.strerror}",
            "give a certificate chain and its unencrypted key, both as PEM files",
        ) from None
    return config


def _listen(settings: WorkerSettings) -> Listener:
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
    return Listener(listener)


def _announce(listener: Listener, teams: Teams, settings: WorkerSettings) -> None:
    host, port = listener.getsockname()[:2]
    host = f"[{host}]" if ":" in host else host
    for name, team in teams.by_name.items():
        policy, prefix = team.config.policy, f"team {name}: " if name else ""
        gates = {
            "bearer token": True,
            "TLS": settings.tls_cert,
            "trusted keys": policy.trusted_keys is not None,
            "pinned digests": policy.digests is not None,
            "field policy": policy.restricts_fields,
            "validation": True,
            "budgets": True,
        }
        _say(f"{prefix}layers: {', '.join([*(x for x, on in gates.items() if on), *teams.layers])}")
        if policy.host_names:
            _say(f"{prefix}host functions: {', '.join(policy.host_names)}")
    _say(
        *_warnings(teams),
        f"listening on {'https' if settings.tls_cert else 'http'}://{host}:{port}",
    )


def _warnings(teams: Teams) -> Iterator[str]:
    if teams.by_name and SECCOMP not in teams.layers:
        yield "warning: children are not confined; they can reach files and the network"
    for path in (team.config.token_file for team in teams.by_name.values()):
        with suppress(OSError):
            if os.stat(path).st_mode & 0o077:
                yield f"warning: other users can read or change {path}; chmod it to 600"
    datasets = {k: v for team in teams.by_name.values() for k, v in team.config.datasets.items()}
    for name, dataset in datasets.items():
        for path in dataset.paths:
            if not (is_url(path) or os.path.exists(path) or any(glob.iglob(path, recursive=True))):
                yield f"warning: no file matches {path} yet, for the dataset {name}"


def _say(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)
