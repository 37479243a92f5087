"""`exprser submit`, which is `run` on a worker, and `exprser datasets`."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

import click

from exprser.errors import printable
from exprser.policy import DEFAULT

from ..worker import Client
from . import running
from .options import examples, format_options, load_payload

_FILE = click.Path(dir_okay=False)


def _worker_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that say how to reach a worker, and passes the command a `client`."""

    @click.option("--worker", required=True, metavar="URL", help="The worker's address.")
    @click.option("--token-file", type=_FILE, required=True, help="Holds your team's token.")
    @click.option("--ca-file", type=_FILE, help="Trust these PEM certificates, not the system's.")
    @click.option("--plain-http", is_flag=True, help="Allow http:// beyond loopback.")
    @functools.wraps(command)
    def with_client(
        worker: str, token_file: str, ca_file: str | None, plain_http: bool, **options: Any
    ) -> None:
        with Client(
            worker, token_file=token_file, ca_file=ca_file, plain_http=plain_http
        ) as client:
            command(client=client, **options)

    return with_client


@click.command(
    epilog=examples(
        "exprser submit job.xpr book.txt --worker http://127.0.0.1:8750 --token-file worker.token",
        "exprser submit job.py dataset:orders --worker URL --token-file growth.token",
        "exprser submit join.py orders=o.csv users=u.jsonl --worker URL --token-file T -o out",
    )
)
@running.job_argument
@running.inputs_argument
@_worker_options
@running.params_option
@running.folder_option
@running.overwrite_option
@format_options
@click.option(
    "--reducers", type=click.IntRange(min=1), metavar="N", help="How many files to write in DIR."
)
@running.on_error_option
@running.rejects_option
@running.summary_option
def submit(
    job: str,
    inputs: tuple[str, ...],
    client: Client,
    output: str | None,
    summary: bool | None,
    **settings: Any,
) -> None:
    """Run a job on a worker, on uploads or its datasets, and print what `run` would.

    JOB is a payload, or a .py file whose variable `job` is taken (FILE.py:NAME for another).
    NAME=PATH binds a named input, and dataset:NAME names one of the worker's datasets.
    """
    running.unwind_on_signals()
    # The size that matters is the worker's limit.
    payload = load_payload(job, DEFAULT.replace(max_payload_bytes=1 << 30))
    bound = running.bind_inputs(inputs, list(client.register(payload)["inputs"]))
    # Unbuffered, as Python aborts if it exits while the sending thread waits in the buffer.
    sources = {name: getattr(source, "raw", source) for name, source in bound.items()}
    sink = sys.stdout.buffer if output is None else output
    outcome = client.run(payload, sources, sink, **settings)
    running.show_summary(outcome, summary)


@click.command(epilog=examples("exprser datasets --worker URL --token-file growth.token"))
@_worker_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def datasets(client: Client, as_json: bool) -> None:
    """List the worker's datasets that your team may use, with their readable fields."""
    listed = client.datasets()
    if as_json:
        click.echo(json.dumps(listed, indent=2))
        return
    for each in listed:
        readable, hidden = each["readable_fields"], each["pseudonym_fields"]
        fields = "all fields" if readable is None else ", ".join(readable) or "no fields"
        fields += f"; only as pseudonyms: {', '.join(hidden)}" if hidden else ""
        cells = f"dataset:{each['name']}", each["format"] or "any format", fields
        click.echo("\t".join(map(printable, cells)))
    if not listed:
        click.echo("Your team has been granted no dataset.", err=True)
