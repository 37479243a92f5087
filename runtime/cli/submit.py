"""`exprser submit`: `run`, on a worker."""

from __future__ import annotations

import signal
import sys
from typing import Any

import click

from .options import bind_inputs, examples, format_options, load_payload, show_summary

_FILE = click.Path(dir_okay=False)


@click.command(
    epilog=examples(
        "exprser submit job.xpr book.txt --worker http://127.0.0.1:8750 --token-file worker.token",
        "exprser submit join.py orders=o.csv users=u.jsonl --worker URL --token-file T -o out",
    )
)
@click.argument("job", type=_FILE)
@click.argument("inputs", nargs=-1, type=click.Path(readable=False), metavar="[INPUT]...")
@click.option("--worker", required=True, metavar="URL", help="The worker's address.")
@click.option("--token-file", type=_FILE, required=True, help="Holds the worker's token.")
@click.option("--ca-file", type=_FILE, help="Trust these PEM certificates, not the system's.")
@click.option("--plain-http", is_flag=True, help="Allow http:// beyond loopback.")
@click.option("-o", "--output", type=click.Path(), metavar="DIR", help="Write to this folder.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier run's output.")
@format_options
@click.option(
    "--on-error",
    type=click.Choice(["fail", "skip"]),
    default="fail",
    show_default=True,
    help="What a bad record does.",
)
@click.option(
    "--summary/--quiet", " /-q", default=None, help="Always, or never, print the closing summary."
)
def submit(
    job: str,
    inputs: tuple[str, ...],
    worker: str,
    token_file: str,
    ca_file: str | None,
    plain_http: bool,
    output: str | None,
    summary: bool | None,
    **settings: Any,
) -> None:
    """Run a job on a worker, with this machine's input, and print what `run` would.

    JOB is a payload, or a .py file whose variable `job` is taken (FILE.py:NAME for another).
    NAME=PATH binds a named input.
    """
    from exprser.policy import DEFAULT

    from ..worker import Client

    # Unwinding, unlike the default action, removes what was written aside.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with Client(worker, token_file=token_file, ca_file=ca_file, plain_http=plain_http) as client:
        # The size that matters is the worker's limit.
        payload = load_payload(job, DEFAULT.replace(max_payload_bytes=1 << 30))
        sources = bind_inputs(inputs, list(client.register(payload)["inputs"]))
        sink = sys.stdout.buffer if output is None else output
        outcome = client.run(payload, sources, sink, **settings)
    show_summary(outcome, summary)
