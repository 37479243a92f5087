"""The `exprser` command, run as a user would run it."""

import subprocess
import sys

COMMAND = [sys.executable, "-m", "exprser_runtime"]


def exprser(*args, stdin="", code=0, **options):
    """The finished process, once it is known to have exited with `code` and no traceback."""
    done = subprocess.run(
        [*COMMAND, *map(str, args)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done
