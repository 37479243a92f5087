"""The `exprser` command: what must happen before anything slow is imported."""

from __future__ import annotations

import gc
import os
import sys
from typing import NoReturn

_INTERRUPTED = 130


class Signalled(SystemExit):
    """SIGTERM or SIGHUP ends the command. It is no failure of the code that was running."""


def is_source(job: str) -> bool:
    """Whether the JOB argument names Python source, and not a payload."""
    return job.endswith(".py") or job.rpartition(":")[0].endswith(".py")


def interrupted() -> NoReturn:
    print("interrupted", file=sys.stderr)
    sys.exit(_INTERRUPTED)


def _fill_closed_streams() -> None:
    """Python leaves a closed stream as None. Using it should be an ordinary error instead."""
    # Input and results are opened the wrong way round, so that neither is silently empty.
    closed = ("stdin", os.O_WRONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")
    for name, flags, mode in closed:
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def main() -> NoReturn:
    # Importing makes many objects and no garbage. Collecting as usual takes a tenth of it.
    gc.set_threshold(50_000)
    try:
        _fill_closed_streams()
        from .commands import cli

        cli.main(prog_name="exprser")
    except KeyboardInterrupt:
        interrupted()
    finally:
        # Otherwise Python's last collections take a good part of a small run's time.
        gc.freeze()
