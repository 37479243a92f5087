"""`exprser map`, `combine` and `reduce`: a job's sides as filters, for a shell or for Hadoop."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from exprser.errors import printable

from . import is_source, running
from .options import (
    examples,
    format_options,
    load_job,
    naming,
    policy_options,
    read_payload,
)

if TYPE_CHECKING:
    from exprser.policy import Policy

    from ..job.settings import Settings

_PIPE = "exprser map job.py < book.txt | LC_ALL=C sort | exprser reduce job.py"


def _shared(command: Callable[..., Any]) -> Callable[..., Any]:
    stage = click.option(
        "--stage",
        type=click.IntRange(min=1),
        metavar="N",
        help="Do only the Nth round of map, sort and reduce, counting from 1.",
    )
    plain = click.option("--plain", is_flag=True, help="Pairs are untyped key<TAB>value text.")
    task = click.option("--task", type=click.Path(dir_okay=False), hidden=True)
    limited = running.memory_option(running.timeout_option(policy_options(command)))
    limited = running.params_option(running.unconfined_option(limited))
    return running.job_argument(stage(plain(task(limited))))


def _record_options(command: Callable[..., Any]) -> Callable[..., Any]:
    writing = running.overwrite_option(format_options(command))
    return running.on_error_option(running.rejects_option(writing))


@click.command(
    "map",
    epilog=examples(_PIPE, "exprser map job.xpr --plain < book.txt | sort | ./their-reducer"),
)
@_shared
@click.option("--input", metavar="NAME", help="Which of the job's inputs this is.")
@running.columnar_option
@_record_options
def map_(**options: Any) -> None:
    """Run a job's map side on standard input, and print lines to be sorted."""
    _run("map", **options)


@click.command(
    epilog=examples("exprser map job.xpr < a.txt | LC_ALL=C sort | exprser combine job.xpr > a.map")
)
@_shared
def combine(**options: Any) -> None:
    """Merge sorted lines from maps into fewer lines that mean the same."""
    _run("combine", **options)


@click.command(epilog=examples(_PIPE, "LC_ALL=C sort a.map b.map | exprser reduce job.xpr -o out"))
@_shared
@running.folder_option
@_record_options
def reduce(**options: Any) -> None:
    """Run the rest of a job on the sorted output of its maps."""
    _run("reduce", **options)


def _run(
    action: str,
    job: str,
    policy: Policy,
    params: dict[str, str],
    stage: int | None,
    plain: bool,
    task: str | None,
    input: str | None = None,
    output: str | None = None,
    **options: Any,
) -> None:
    from ..engines.hadoop import streaming
    from ..execute.spec import TaskSpec
    from ..execute.streaming.command import Command
    from ..job.settings import settings_from

    given: Any = {name: value for name, value in options.items() if value is not None}
    settings = settings_from(given, output)._replace(workers=1, isolate=not is_source(job))
    command = Command(action, stage, input, plain)
    hadoop = streaming.in_hadoop()
    running.unwind_on_signals()
    running.widen_standard_input()
    if hadoop:
        command = streaming.placed(command)
        streaming.keep_alive(f"exprser {action}")
    sink_for: Any = partial(_sink, output, settings)
    if hadoop and output is None:
        sink_for = partial(streaming.task_sink, settings=settings, task=command.task)
    if task:
        from ..engines.hadoop.task import run_task

        counters = run_task(job, task, command)
    else:
        from ..engines.pipe.driver import drive

        spec = TaskSpec(*_payload(job, policy), settings, params, params_are_text=True)
        with running.without_pandas(spec.policy):
            counters = drive(spec, command, sink_for)
    if hadoop:
        streaming.drain()
        for name, amount in zip(("records in", "records out", "rejected"), counters, strict=False):
            streaming.count(name, amount)  # type: ignore[arg-type]
    elif counters.rejected:
        click.echo(f"exprser {action}: {counters.rejected:,} rejected", err=True)
    for note in counters.notes:
        click.echo(f"exprser {action}: {printable(note)}", err=True)


def _payload(job: str, policy: Policy) -> tuple[bytes, Policy]:
    """A payload file is left for the sandbox to decode."""
    from exprser import wire

    if is_source(job):
        loaded, policy = load_job(job, policy)
        return loaded.serialize(), policy
    payload = read_payload(job, policy)
    with naming(job):
        wire.open_envelope(payload, policy)
    return payload, policy


def _sink(output: str | None, settings: Settings, outputs: Any) -> Any:
    from ..execute.sinks import opened

    target = sys.stdout.buffer if output is None else output
    return opened(target, outputs, settings, [f"/dev/fd/{sys.stdin.fileno()}"])
