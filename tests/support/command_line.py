"""The `exprser` command, run as a user would run it."""

import subprocess
import sys
import time
from contextlib import contextmanager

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


@contextmanager
def started(*args, **options):
    """The running process, with a pipe for each stream. It is killed if it outlives the block."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *map(str, args)], text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    """Waits for `condition()`, for as long as `process` runs."""
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None or condition(), process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)
