"""`exprser submit`: `run`, on a worker."""

from __future__ import annotations

import sys
from typing import Any

import click

from . import running
from .options import examples, format_options, load_payload

_FILE = click.Path(dir_okay=False)


@click.command(
    epilog=examples(
        "exprser submit job.xpr book.txt --worker http://127.0.0.1:8750 --token-file worker.token",
        "exprser submit join.py orders=o.csv users=u.jsonl --worker URL --token-file T -o out",
    )
)
@running.job_argument
@running.inputs_argument
@click.option("--worker", required=True, metavar="URL", help="The worker's address.")
@click.option("--token-file", type=_FILE, required=True, help="Holds the worker's token.")
@click.option("--ca-file", type=_FILE, help="Trust these PEM certificates, not the system's.")
@click.option("--plain-http", is_flag=True, help="Allow http:// beyond loopback.")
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

    running.unwind_on_signals()
    with Client(worker, token_file=token_file, ca_file=ca_file, plain_http=plain_http) as client:
        # The size that matters is the worker's limit.
        payload = load_payload(job, DEFAULT.replace(max_payload_bytes=1 << 30))
        bound = running.bind_inputs(inputs, list(client.register(payload)["inputs"]))
        # Unbuffered, as Python aborts if it exits while the sending thread waits in the buffer.
        sources = {name: getattr(source, "raw", source) for name, source in bound.items()}
        sink = sys.stdout.buffer if output is None else output
        outcome = client.run(payload, sources, sink, **settings)
    running.show_summary(outcome, summary)
