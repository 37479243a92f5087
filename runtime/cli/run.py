"""`exprser run`: binds a job to its input and output, and hands it to an engine."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from . import is_source, running
from .options import examples, format_options, load_job, policy_options
from .progress import Bar, SharedTerminal, StatusLine

if TYPE_CHECKING:
    from exprser.policy import Policy

_POSITIVE = click.IntRange(min=1)


@click.command(
    epilog=examples(
        "exprser run job.py book.txt",
        "exprser run job.xpr 'logs/*.gz' -o out --format csv",
        "exprser run job.xpr orders.csv --policy policy.toml --param day=2030-01-31",
        "exprser run jobs.py:spend orders=orders.csv users=users.jsonl",
        "exprser run job.py logs/ --on-error skip --rejects rejects.jsonl",
        "tail -f access.log | exprser run errors.py",
        "exprser run errors.py 'logs/*.log' --follow --checkpoint state -o out",
        "exprser run job.xpr kafka://host:9092/in -o kafka://host:9092/out --follow",
    )
)
@running.job_argument
@running.inputs_argument
@running.params_option
@running.folder_option
@running.overwrite_option
@format_options
@click.option("--reducers", type=_POSITIVE, metavar="N", help="How many files to write in DIR.")
@click.option("--workers", type=_POSITIVE, metavar="N", help="[default: one per core]")
@running.memory_option
@running.timeout_option
@running.on_error_option
@running.rejects_option
@click.option("--follow", is_flag=True, help="Go on reading files or Kafka as they grow.")
@click.option(
    "--checkpoint", type=click.Path(), metavar="DIR", help="Commit here, and resume from here."
)
@click.option(
    "--idle",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Let the clock close the windows of an input that is quiet for this long.",
)
@click.option(
    "--kafka-config",
    type=click.Path(dir_okay=False),
    help="The Kafka client's settings, as NAME=VALUE lines.",
)
@click.option("--engine", type=click.Choice(["local", "hadoop", "spark"]), help="[default: local]")
@click.option(
    "-D", "defines", multiple=True, metavar="NAME=VALUE", help="A Hadoop or Spark property."
)
@click.option("--classpath", metavar="JARS", help="Run Hadoop from these jars, not by `mapred`.")
@click.option("--dry-run", is_flag=True, help="Print Hadoop's commands, and run nothing.")
@running.columnar_option
@click.option(
    "--explain", is_flag=True, help="Print the stages and which steps run in columns; run nothing."
)
@click.option("--preview", is_flag=True, help="Print the first records after each step instead.")
@running.unconfined_option
@policy_options
@running.summary_option
def run(
    job: str,
    inputs: tuple[str, ...],
    output: str | None,
    params: dict[str, str],
    policy: Policy,
    summary: bool | None,
    defines: tuple[str, ...],
    classpath: str | None,
    dry_run: bool,
    explain: bool,
    preview: bool,
    **settings: Any,
) -> None:
    """Run a job on files, folders, globs, URLs, Kafka topics or standard input.

    JOB is a payload, or a .py file whose variable `job` is taken (FILE.py:NAME for another).
    NAME=PATH binds a named input. Results go to standard output unless -o is given.
    """
    options: Any = {name: value for name, value in settings.items() if value is not None}
    options["isolate"] = not is_source(job)
    if preview and (output or "rejects" in options):
        raise click.UsageError("--preview writes no file, so it takes neither -o nor --rejects.")
    if defines or classpath or dry_run:
        options["engine"] = _cluster(options.get("engine"), defines, classpath, dry_run)
    watched = sys.stderr.isatty() and summary is not False
    running.unwind_on_signals(is_normal_end=options["follow"])
    with ExitStack() as cleanup:
        loaded, options["policy"] = load_job(job, policy)
        if explain:
            click.echo(loaded.explain(columnar=options["columnar"]))
            return

        from exprser import parameters

        from ..job.operators import input_names

        options["params"] = parameters.from_text(parameters.declared(loaded.steps()), params)
        sources = running.bind_inputs(inputs, input_names(loaded.steps()))
        if preview:
            from .display import show_text

            show_text(repr(loaded.preview(sources, **options)))
            return
        sink: Any = sys.stdout.buffer if output is None else output
        if watched and not (sys.stdin.isatty() and sys.stdin.buffer in sources.values()):
            bar = options["progress"] = cleanup.enter_context(Bar())
            line = options["status"] = cleanup.enter_context(StatusLine())
            if output is None and (sys.stdout.isatty() or not sys.stdout.seekable()):
                sink = SharedTerminal(sink, bar, line)
        if summary is not False and sys.stdin.buffer in sources.values():
            cleanup.enter_context(running.noticing_an_open_pipe(loaded.steps()))
        if options.get("engine", "local") == "local":
            cleanup.enter_context(running.without_pandas(options["policy"]))
        outcome = loaded.run(sources, sink, **options)
    running.show_summary(outcome, False if dry_run else summary)


def _cluster(name: str | None, defines: tuple[str, ...], classpath: str | None, dry: bool) -> Any:
    if not all(define.partition("=")[0] and "=" in define for define in defines):
        raise click.UsageError("-D takes NAME=VALUE.")
    properties = dict(define.split("=", 1) for define in defines)
    if name == "hadoop":
        from ..engines import hadoop

        return hadoop.Engine(properties, classpath, click.echo if dry else None)
    if name != "spark" or classpath or dry:
        raise click.UsageError(
            "--classpath and --dry-run go with --engine hadoop, and -D with hadoop or spark."
        )
    from ..engines import spark

    return spark.Engine(defines=properties)
