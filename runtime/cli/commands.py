"""The group of commands.

A command's module is imported only when it runs. Commands raise; the group alone turns errors into
messages and exit codes.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from exprser.errors import ExprserError, LimitError

from ..io.storage import storage_error
from . import interrupted
from .options import examples

FAILED = 1
PIPE_CLOSED = 141

_COMMANDS = {
    "run": "run:run",
    "build": "build:build",
    "map": "pipe:map_",
    "combine": "pipe:combine",
    "reduce": "pipe:reduce",
    "worker": "worker:worker",
    "submit": "submit:submit",
    "datasets": "submit:datasets",
    "inspect": "inspect:inspect",
    "diff": "diff:diff",
    "review": "review:review",
    "keygen": "keys:keygen",
    "sign": "keys:sign",
    "verify": "keys:verify",
}


def _settle_output() -> None:
    """Flushes standard output, or drops what it refuses, which Python would retry as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _told(error: ExprserError | OSError | MemoryError) -> ExprserError:
    if isinstance(error, MemoryError):
        return LimitError("out-of-memory", "the command ran out of memory", "try a lower --memory")
    return storage_error(error) if isinstance(error, OSError) else error


def _refuse_repeats(ctx: click.Context, arguments: list[str]) -> None:
    """Click keeps only an option's last value, so a second --policy would cancel the first."""
    _, _, given = ctx.command.make_parser(ctx).parse_args([*arguments])
    for option in given:
        single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if single and given.count(option) > 1:
            raise click.UsageError(f"Option {option.opts[-1]!r} can be given only once.", ctx)


@contextmanager
def _showing_notes() -> Iterator[None]:
    """Prints what a run that was stopped has noted on the exception, such as its rejected count."""
    try:
        yield
    except BaseException as stop:
        for note in vars(stop).pop("__notes__", ()):
            click.echo(note, err=True)
        raise


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wraps each command's summary, where click would cut it short."""
        commands = {name: self.get_command(ctx, name) for name in _COMMANDS}
        rows = [(name, each.get_short_help_str(200)) for name, each in commands.items() if each]
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), arguments)
        return name, command, arguments

    def invoke(self, ctx: click.Context) -> None:
        try:
            with _showing_notes():
                super().invoke(ctx)
                sys.stdout.flush()
        except BrokenPipeError:
            _settle_output()
            ctx.exit(PIPE_CLOSED)
        except KeyboardInterrupt:
            interrupted()
        except (ExprserError, OSError, MemoryError) as error:
            _settle_output()
            click.echo(_told(error), err=True)
            command = self.get_command(ctx, ctx.invoked_subcommand or "")
            ctx.exit(getattr(command, "failure_code", FAILED))


@click.group(
    "exprser",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        "exprser run job.py 'logs/*.gz' -o out",
        "exprser build job.py -o job.xpr && exprser inspect job.xpr",
        'eval "$(_EXPRSER_COMPLETE=bash_source exprser)"   # completion; also zsh and fish',
    ),
)
@click.version_option(
    None, "-V", "--version", package_name="exprser", message="exprser %(version)s"
)
def cli() -> None:
    """Run, review and sign map/reduce jobs made of Python lambdas."""
