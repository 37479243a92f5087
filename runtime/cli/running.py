"""What the commands that run a job share: its inputs, its output, and how the run ends."""

from __future__ import annotations

import os
import select
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from threading import Event, Thread
from typing import TYPE_CHECKING, BinaryIO

import click

from exprser.errors import printable

from ..io.files import Files
from . import Signalled

if TYPE_CHECKING:
    from exprser.policy import Policy
    from exprser.tree import Step

    from ..execute.summary import Summary

_NOTICE_SECONDS = 1.5

job_argument = click.argument("job", type=click.Path(dir_okay=False))
inputs_argument = click.argument(
    "inputs", nargs=-1, type=click.Path(readable=False), metavar="[INPUT]..."
)
folder_option = click.option(
    "-o",
    "--output",
    type=click.Path(),
    metavar="PATH",
    callback=lambda _context, _option, path: None if path == "-" else path,
    help="Write to this folder or URL, or to one file such as out.csv or out.jsonl.gz.",
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace an earlier run's files.")
on_error_option = click.option(
    "--on-error",
    type=click.Choice(["fail", "skip"]),
    help="Whether a bad record stops the job.  [default: fail]",
)
rejects_option = click.option(
    "--rejects",
    type=click.Path(dir_okay=False),
    help="Skip bad records, and keep them here with their reasons, as JSON lines.",
)
memory_option = click.option(
    "--memory", metavar="SIZE", help="Spill to disk beyond this, such as 512M or 2G."
)
timeout_option = click.option(
    "--timeout",
    type=click.FloatRange(min=0, min_open=True),
    metavar="SECONDS",
    help="Fail if one batch of records computes for longer.",
)
params_option = click.option(
    "--param",
    "params",
    multiple=True,
    metavar="NAME=VALUE",
    callback=lambda _context, _option, given: _named_texts(given),
    help="The value of one of the job's parameters. Repeatable.",
)
columnar_option = click.option(
    "--columnar/--no-columnar",
    default=True,
    help="Whether large inputs may run in Arrow columns. The results are the same.",
)
unconfined_option = click.option(
    "--allow-unconfined", is_flag=True, help="Run a payload even if seccomp is unavailable."
)
summary_option = click.option(
    "--summary/--quiet",
    " /-q",
    default=None,
    help="Always print the closing summary, or show neither it nor progress.",
)


def _named_texts(arguments: Sequence[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if not equals:
            raise click.BadParameter("write NAME=VALUE, as in day=2030-01-31.")
        if name in texts:
            raise click.BadParameter(f"{name!r} is given twice. Write a list as NAME=A,B.")
        texts[name] = text
    return texts


def unwind_on_signals(is_normal_end: bool = False) -> None:
    """Makes SIGTERM and SIGHUP raise SystemExit, so that temporary files are removed.

    If SIGTERM is how the command normally ends, its exit status is 0.
    """

    def unwind(number: int, _frame: object) -> None:
        raise Signalled(0 if is_normal_end and number == signal.SIGTERM else 128 + number)

    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:  # Under nohup, SIGHUP stays ignored.
            signal.signal(number, unwind)


@contextmanager
def noticing_an_open_pipe(steps: Sequence[Step]) -> Iterator[None]:
    """Says once why nothing is printed, if a shuffle needs the end of a pipe that stays open."""

    def notice() -> None:
        from exprser.parameters import with_placeholders

        from ..plan.closing import Closings
        from ..plan.planner import plan

        (poller := select.poll()).register(0, select.POLLIN)
        while not done.wait(_NOTICE_SECONDS):
            # An ended pipe reports that it has, and a full one is only waiting for this process.
            if not poller.poll(0):
                planned = plan(with_placeholders(tuple(steps)))
                refusal = Closings(planned).refusal("standard input is still open")
                if refusal and not any(map(planned.quota, planned.stages)):
                    click.echo(f"note: {refusal.message}; {refusal.hint}", err=True)
                return

    done = Event()
    if hasattr(select, "poll") and not sys.stdin.isatty():
        Thread(target=notice, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def without_pandas(policy: Policy) -> AbstractContextManager[None]:
    """Keeps Arrow from importing pandas and NumPy, which takes as long as a job over 50 MB.

    Only a host function could need them once the job is loaded.
    """
    from ..sandbox.child.preload import hidden

    return hidden() if policy.host_functions else hidden("pandas", "numpy")


def widen_standard_input() -> None:
    """Lets a pipe hold a whole batch, where Linux allows. Columns gain nothing on 64 KiB."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # It is not a pipe, or this user has too many wide ones.
            fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 20)


def bind_inputs(arguments: Sequence[str], names: Sequence[str]) -> dict[str, Files | BinaryIO]:
    """The INPUT arguments by the job's input `names`. `-`, or no argument, is standard input."""
    default = names[0] if len(names) == 1 else "input"
    usage = " ".join(f"{printable(name)}=PATH" for name in names)
    paths: dict[str, list[str]] = {name: [] for name in names}
    for argument in arguments or ["-"]:
        name, equals, path = argument.partition("=")
        if not (equals and name in paths):
            # `year=2024/` is also how partitioned folders are named.
            is_path = not (equals and name.isidentifier()) or _could_exist(argument)
            if not is_path:
                raise click.UsageError(f"The job has no input {name!r}. It takes {usage}.")
            name, path = default, argument
        if name not in paths:
            raise click.UsageError(f"The job has several inputs, so name each: {usage}.")
        paths[name].append(path)
    if missing := [name for name in names if not paths[name]]:
        raise click.UsageError(f"The input {missing[0]!r} has no path. The job takes {usage}.")
    piped = [given for given in paths.values() if "-" in given]
    if piped and piped != [["-"]]:
        raise click.UsageError("Standard input (-) can be given once, as the whole of one input.")
    if piped and sys.stdin.isatty():
        click.echo("Reading standard input; end it with Ctrl-D.", err=True)
    if piped:
        widen_standard_input()
    return {
        name: sys.stdin.buffer if "-" in given else Files(given) for name, given in paths.items()
    }


def _could_exist(pattern: str) -> bool:
    import glob

    return os.path.lexists(pattern) or any(glob.iglob(pattern))


def show_summary(outcome: Summary, wanted: bool | None) -> None:
    """Closes a run. `wanted` is None unless --summary or --quiet was given."""
    sys.stdout.flush()
    # What may mean that results are missing is told even when nobody is watching.
    notable = outcome.rejected or outcome.notes or outcome.joins
    if wanted or (wanted is None and (notable or sys.stderr.isatty())):
        click.echo(outcome, err=True)
