"""`exprser run`: binds a job to its input and output, and hands it to an engine."""

from __future__ import annotations

import signal
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from .options import bind_inputs, examples, format_options, is_source, load_job, policy_options
from .progress import Bar, SharedTerminal

if TYPE_CHECKING:
    from exprser.policy import Policy

_POSITIVE = click.IntRange(min=1)


@click.command(
    epilog=examples(
        "exprser run job.py book.txt",
        "exprser run job.xpr 'logs/*.gz' -o out --format csv",
        "exprser run jobs.py:spend orders=orders.csv users=users.jsonl",
        "exprser run job.py logs/ --on-error skip --rejects rejects.jsonl",
        "tail -f access.log | exprser run errors.py",
    )
)
@click.argument("job", type=click.Path(dir_okay=False))
@click.argument("inputs", nargs=-1, type=click.Path(readable=False), metavar="[INPUT]...")
@click.option("-o", "--output", type=click.Path(), metavar="DIR", help="Write to this folder.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier run's output and rejects.")
@format_options
@click.option("--reducers", type=_POSITIVE, metavar="N", help="How many files to write in DIR.")
@click.option("--workers", type=_POSITIVE, metavar="N", help="[default: one per core]")
@click.option("--memory", metavar="SIZE", help="Spill to disk beyond this, such as 512M or 2G.")
@click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Fail if one batch of records computes for longer.",
)
@click.option(
    "--on-error",
    type=click.Choice(["fail", "skip"]),
    help="What a bad record does.  [default: fail; skip with --rejects]",
)
@click.option(
    "--rejects",
    type=click.Path(dir_okay=False),
    help="Keep skipped records here with their reasons, as JSON lines.",
)
@click.option("--engine", type=click.Choice(["local", "hadoop", "spark"]), help="[default: local]")
@policy_options
@click.option(
    "--summary/--quiet",
    " /-q",
    default=None,
    help="Always, or never, print the closing summary. --quiet also hides the progress bar.",
)
def run(
    job: str,
    inputs: tuple[str, ...],
    output: str | None,
    policy: Policy,
    summary: bool | None,
    **settings: Any,
) -> None:
    """Run a job on files, folders, globs, URLs or standard input.

    JOB is a payload, or a .py file whose variable `job` is taken (FILE.py:NAME for another).
    NAME=PATH binds a named input. Results go to standard output unless -o is given.
    """
    options: Any = {name: value for name, value in settings.items() if value is not None}
    options["isolate"] = not is_source(job)
    watched = sys.stderr.isatty() and summary is not False
    # Unwinding, unlike the default action, removes what was written aside.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with ExitStack() as cleanup:
        engine = None
        if options["isolate"] and options.get("engine", "local") == "local":
            from ..engines.children import head_start

            engine = cleanup.enter_context(head_start(policy, options))
        loaded, options["policy"] = load_job(job, policy)
        if engine and options["policy"] == policy:  # Its child holds the policy as it was given.
            options["engine"] = engine

        from ..operators import input_names

        sources = bind_inputs(inputs, input_names(loaded.steps()))
        sink: Any = sys.stdout.buffer if output is None else output
        if watched:
            bar = options["progress"] = cleanup.enter_context(Bar())
            if output is None and sys.stdout.isatty():
                sink = SharedTerminal(sink, bar)
        outcome = loaded.run(sources, sink, **options)
    sys.stdout.flush()
    # What may mean that results are missing is told even when nobody is watching.
    notable = outcome.rejected or outcome.notes or outcome.joins
    if summary or (summary is None and (watched or notable)):
        click.echo(outcome, err=True)
