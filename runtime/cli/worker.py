"""`exprser worker`: the daemon's options."""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from exprser.errors import ExprserError, missing_extra

from ..sandbox.limits import parse_size
from ..worker.server.settings import WorkerSettings
from .options import examples, policy_from, policy_options

if TYPE_CHECKING:
    from exprser.policy import Policy

_FILE = click.Path(dir_okay=False)
_COUNT = click.IntRange(1, 1 << 24)
_SECONDS = click.FloatRange(0, 1e6, min_open=True)


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except ExprserError:
        raise ValueError(f"{text!r} is not a size such as 512M or 2G.") from None


def _setting(flag: str, kind: Any, metavar: str, meaning: str) -> Callable[[Any], Any]:
    default = WorkerSettings._field_defaults[flag[2:].replace("-", "_")]
    shown = f"{default >> 20}M" if kind is _size else default
    return click.option(
        flag, type=kind, metavar=metavar, default=shown, show_default=True, help=meaning
    )


@click.command(
    epilog=examples(
        "exprser worker --token-file worker.token",
        "exprser worker --config worker.toml",
        "exprser worker --port 8750 --token-file worker.token --trust reviewer.pub",
        "exprser worker --host 10.0.0.5 --tls-cert cert.pem --tls-key key.pem --token-file T",
    )
)
@click.option("--config", type=_FILE, help="A TOML file of teams and datasets.")
@click.option(
    "--token-file",
    type=_FILE,
    help="For one team: its bearer tokens. It is created, for its owner alone, if it is missing.",
)
@click.option("--metrics-token-file", type=_FILE, help="Tokens that can read only /metrics.")
@_setting("--host", str, "ADDRESS", "Any but loopback needs TLS or --behind-proxy.")
@_setting("--port", click.IntRange(0, 65535), "PORT", "0 picks a free one.")
@click.option("--tls-cert", type=_FILE, help="A PEM certificate chain.")
@click.option("--tls-key", type=_FILE, help="Its PEM key, if that is in another file.")
@click.option("--behind-proxy", is_flag=True, help="Allow plain HTTP; a proxy provides TLS.")
@click.option("--allow-unconfined", is_flag=True, help="Start even if seccomp is unavailable.")
@policy_options
@click.option("--audit-log", type=_FILE, help="Append to this file.  [default: standard output]")
@_setting("--timeout", _SECONDS, "SECONDS", "How long one batch of records may compute.")
@_setting("--memory", _size, "SIZE", "Memory for one request.")
@_setting("--cpu", _COUNT, "SECONDS", "Processor time for one request.")
@_setting("--spill", _size, "SIZE", "Disk for one request's shuffles.")
@_setting("--max-body", _size, "SIZE", "The largest request.")
@_setting("--workers", click.IntRange(1, 1024), "N", "Requests that run at once.")
@_setting("--queue", click.IntRange(0, 1 << 24), "N", "Requests that may wait; more get 503.")
@_setting("--max-jobs", _COUNT, "N", "Payloads to remember.")
@_setting("--store-size", _size, "SIZE", "Their total size.")
@_setting("--client-timeout", _SECONDS, "SECONDS", "How long a client may stall.")
@_setting("--drain-timeout", _COUNT, "SECONDS", "How long SIGTERM waits for requests in hand.")
def worker(policy: Policy, **settings: Any) -> None:
    """Serve HTTP, and run other people's jobs in confined child processes.

    SIGHUP reloads the configuration, policies, keys and tokens.
    """
    gc.set_threshold(700)  # Python's usual pace again: a service makes cycles as long as it runs.
    if bool(settings["config"]) == bool(settings["token_file"]):
        raise click.UsageError("Give either --token-file, for one team, or --config.")
    if settings["tls_key"] and not settings["tls_cert"]:
        raise click.UsageError("--tls-key goes with --tls-cert.")
    try:
        from ..worker.server.daemon import serve
    except ModuleNotFoundError as error:
        raise missing_extra(
            "worker", f"the worker runs on Linux or macOS, and needs the module {error.name}"
        ) from None
    given = click.get_current_context().params

    def read_policy(path: str | None) -> Policy:
        return policy_from(path or given["policy"], given["trust"], given["host_functions"], True)

    serve(WorkerSettings(**settings), read_policy)
