"""Arguments that several commands share, each parsed in one way."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from exprser.errors import ExprserError, PayloadError, Span

from ..formats import output_format
from ..formats.spec import COMPRESSIONS, file_format
from ..io.storage import replacing
from . import is_source

if TYPE_CHECKING:
    from exprser.policy import Policy

    from ..api import Job

_Callback = Callable[..., Any]


class CheckCommand(click.Command):
    """A command whose exit code 1 means "found something", so that its failures exit with 2."""

    failure_code = 2


def examples(*commands: str) -> str:
    """An epilog for `--help`. Click leaves a paragraph that opens with `\\b` unwrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def payload_option(default: str) -> Callable[[_Callback], _Callback]:
    """Adds -o, for the file that a payload is written to."""
    return click.option(
        "-o",
        "--output",
        type=click.Path(dir_okay=False),
        callback=lambda _context, _option, path: "/dev/stdout" if path == "-" else path,
        help=f"Where to write the payload.  [default: {default}]",
    )


def reviewer_options(command: _Callback) -> _Callback:
    """`policy_options` for a command that runs nothing: host modules are read, not imported."""
    return policy_options(command, imports=False)


def policy_options(command: _Callback, imports: bool = True) -> _Callback:
    """Adds --policy, --trust and --host-functions, and passes the command one `policy`."""

    @click.option(
        "--policy",
        type=click.Path(dir_okay=False),
        help="A TOML policy: limits, library groups, trusted keys, pinned digests.",
    )
    @click.option(
        "--trust",
        type=click.Path(dir_okay=False),
        multiple=True,
        metavar="KEY.pub",
        help="Accept only payloads signed by this key. Repeatable.",
    )
    @click.option(
        "--host-functions",
        multiple=True,
        metavar="MODULE",
        help="Provide the host functions that this module or .py file defines. Repeatable.",
    )
    @functools.wraps(command)
    def with_policy(
        *args: Any,
        policy: str | None,
        trust: tuple[str, ...],
        host_functions: tuple[str, ...],
        **options: Any,
    ) -> Any:
        return command(*args, policy=policy_from(policy, trust, host_functions, imports), **options)

    return with_policy


def policy_from(
    path: str | None, trust: Sequence[str], modules: Sequence[str], imports: bool
) -> Policy:
    from exprser.policy import DEFAULT, Policy

    policy = DEFAULT if path is None else Policy.from_file(path)
    if trust:
        policy = policy.replace(trusted_keys=[*(policy.trusted_keys or ()), *trust])
    if modules and imports:
        hosts = map(_importable, modules)
        policy = policy.replace(host_functions=[*policy.host_functions, *hosts])
    elif modules:
        from ..review.source.hosts import declared_hosts

        declared = {host.name: host for module in modules for host in declared_hosts(module)}
        declared |= {host.name: host for host in policy.host_functions}
        policy = policy.replace(host_functions=[*declared.values()])
    return policy


def _importable(module: str) -> str:
    """The name to import a module by, which may have been given as its `.py` file."""
    if module.endswith(".py") and os.path.isfile(module):
        folder, name = os.path.split(os.path.abspath(module))
        sys.path.insert(0, folder)
        return name.removesuffix(".py")
    # Last, so that a file in the working folder cannot stand in for an installed module.
    sys.path.append(os.getcwd())
    return module


def format_options(command: _Callback) -> _Callback:
    """Adds --format, --columns, --raw-csv and --compression. The first three become `format`."""

    @click.option(
        "--format",
        type=click.Choice(["tsv", "jsonl", "json", "csv", "parquet", "records"]),
        help="How to write the results.  [default: as -o FILE ends, or tsv]",
    )
    @click.option("--columns", metavar="A,B,...", help="The columns of CSV or Parquet output.")
    @click.option(
        "--raw-csv", is_flag=True, help="CSV for programs: no byte order mark, no formula guard."
    )
    @click.option(
        "--compression", type=click.Choice(list(COMPRESSIONS)), help="Compress a folder's files."
    )
    @functools.wraps(command)
    def with_format(
        *args: Any, format: str | None, columns: str | None, raw_csv: bool, **options: Any
    ) -> Any:
        chosen: dict[str, Any] = {"raw": True} if raw_csv else {}
        if columns is not None:
            chosen["columns"] = [name.strip() for name in columns.split(",")]
        format = format or file_format(options.get("output"))
        if chosen and format not in (None, "csv") and (raw_csv or format != "parquet"):
            raise click.UsageError("--columns and --raw-csv go with --format csv.")
        fmt = output_format(format or "csv", chosen) if format or chosen else None
        return command(*args, format=fmt, **options)

    return with_format


def load_payload(job: str, policy: Policy) -> bytes:
    """The payload that a JOB argument stands for. It has not been validated."""
    if not is_source(job):
        return read_payload(job, policy)
    from .source import payload_of

    _allow_source(job, policy)
    return payload_of(job)


def load_job(job: str, policy: Policy) -> tuple[Job, Policy]:
    """The job that a JOB argument stands for, and the policy to run it under.

    A lone function is a map over JSON lines.
    """
    from exprser.policy import DEFAULT

    from ..api import Job

    if is_source(job):
        from .source import defined_by

        _allow_source(job, policy)
        found = defined_by(job)
        built = found if isinstance(found, Job) else Job.jsonl().map(found)
        return built, built.default_policy() if policy is DEFAULT else policy
    payload = read_payload(job, policy)
    with naming(job):
        return Job.from_any_payload(payload, policy), policy


def _allow_source(job: str, policy: Policy) -> None:
    if policy.needs_approval:
        raise PayloadError(
            "source-not-allowed",
            f"{job} is Python source, and the policy accepts only approved payloads",
            "make a payload with `exprser build`, and have it signed or its digest listed",
        )


def read_payload(path: str, policy: Policy) -> bytes:
    """A payload file. Of one that is too large, only enough is read for the loader to refuse it."""
    if is_source(path):
        raise ExprserError(
            "not-a-payload",
            f"{path} is Python source, not a payload",
            f"make one with `exprser build {path}`",
        )
    with open(path, "rb") as file:
        return file.read(policy.max_payload_bytes + 1)


def valid_payload(path: str, policy: Policy) -> bytes:
    """A payload file that would load, given its host functions."""
    from ..review.contents import read_steps

    payload = read_payload(path, policy)
    with naming(path):
        read_steps(payload, policy, check_hosts=False)
    return payload


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Says which file it is that the block refuses as a payload."""
    try:
        yield
    except PayloadError as error:
        raise PayloadError(error.code, error.message, error.hint, Span(path)) from None


def write_file(path: str, data: bytes) -> None:
    """Replaces `path` in one step, so that a failure leaves what was there."""
    with replacing(path) as file:
        file.write(data)
