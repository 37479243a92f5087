"""`exprser build`: Python source to a payload, or the check that a payload still matches it."""

from __future__ import annotations

import os

import click

from exprser.errors import ExprserError, PayloadError, printable

from ..io.storage import is_device
from . import is_source
from .environment import variables_read
from .options import examples, naming, payload_option, read_payload, write_file


@click.command(
    epilog=examples(
        "exprser build job.py -o job.xpr",
        "exprser build jobs.py:nightly -o nightly.xpr",
        "exprser build --check job.xpr                     # against job.py beside it",
        "exprser build jobs.py:nightly --check nightly.xpr",
    )
)
@click.argument("paths", nargs=-1, required=True, type=click.Path(), metavar="FILE.py[:NAME]")
@payload_option("FILE.xpr")
@click.option("--check", is_flag=True, help="Write nothing; fail unless the payload is up to date.")
def build(paths: tuple[str, ...], output: str | None, check: bool) -> None:
    """Write a job's payload, and print its digest.

    Runs FILE.py and takes its variable `job`, or NAME. The same source always gives the same
    bytes. A payload that is already up to date is left alone, so it keeps its signatures.
    """
    from exprser.wire import digest

    from ..review import review_payload
    from .source import payload_of

    source, output = _source_and_output(paths, output, check)
    with variables_read() as variables:
        payload = payload_of(source)
    if variables:
        click.echo(
            f"note: the payload is frozen with today's {printable(', '.join(sorted(variables)))} "
            "from the environment\n"
            "  hint: for a value that changes between runs, use exprser.param",
            err=True,
        )
    for finding in review_payload(payload).findings:
        if finding.id == "captured-credential":
            click.echo(f"warning: {printable(finding.message)}\n  hint: {finding.hint}", err=True)
    built = digest(payload)
    if is_device(output) and not check:
        write_file(output, payload)
        return
    found = _digest_in(output, check)
    if found != built:
        if check:
            raise ExprserError(
                "stale-payload",
                f"{output} does not match {source}: its digest is {found}, not {built}",
                f"run `exprser build {source} -o {output}`; `exprser diff` shows what changed",
            )
        write_file(output, payload)
    click.echo(f"{built}  {printable(output)}")


def _source_and_output(paths: tuple[str, ...], output: str | None, check: bool) -> tuple[str, str]:
    sources = [path for path in paths if is_source(path)]
    outputs = [path for path in paths if not is_source(path)]
    if outputs and not check:
        raise click.UsageError(f"{outputs[0]!r} is not a .py file. Name the payload with -o.")
    outputs += [output] if output else []
    if len(sources) > 1 or len(outputs) > 1:
        raise click.UsageError("Give one source file and one payload.")
    if not sources:
        sources = [os.path.splitext(outputs[0])[0] + ".py"]
        if not os.path.exists(sources[0]):
            raise click.UsageError(
                f"There is no {sources[0]!r}. Name the source: build FILE.py --check PAYLOAD"
            )
    stem, _, name = sources[0].rpartition(".py")
    return sources[0], outputs[0] if outputs else f"{stem}{name.replace(':', '-')}.xpr"


def _digest_in(path: str, check: bool) -> str | None:
    """The digest of the payload at `path`. None if there is nothing there worth keeping."""
    from exprser.policy import Policy
    from exprser.wire import digest

    if not check and not os.path.exists(path):
        return None
    if is_source(path):
        raise click.UsageError(f"The payload cannot be {path!r}, which names Python source.")
    existing = read_payload(path, Policy())
    try:
        with naming(path):
            return digest(existing)
    except PayloadError as error:
        if check:
            raise
        if existing and error.code == "not-a-payload":
            raise ExprserError(
                "output-exists",
                f"{path} exists and is not a payload",
                "choose another name, or remove it",
            ) from None
    return None
