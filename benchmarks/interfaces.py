"""One benchmark through each way of calling exprser.

Each interface writes its results to a file as JSON lines, and is a side for `measuring.race`.
"""

import atexit
import functools
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
from measuring import timed
from peers import job_of

from exprser_runtime.worker import Client

EXPRSER = str(Path(sys.executable).with_name("exprser"))
SCRATCH = tempfile.TemporaryDirectory()
OUTPUT = Path(SCRATCH.name, "output")


def _payload(benchmark):
    path = Path(SCRATCH.name, "job.xpr")
    path.write_bytes(job_of(benchmark).serialize())
    return str(path)


def _sources(paths):
    return {f"in{n}": path for n, path in enumerate(paths)}


def _on_error(benchmark):
    return "skip" if benchmark.skips else "fail"


def _timed(write):
    """Times `write`, which is given the file for the results."""

    def run():
        with OUTPUT.open("wb") as file:
            write(file)

    return timed(run, lambda _: map(msgspec.json.decode, OUTPUT.read_bytes().splitlines()))


def _timed_shell(command):
    def write(file):
        shell = ["bash", "-o", "pipefail", "-c", command]
        ended = subprocess.run(shell, stdout=file, stderr=subprocess.PIPE, text=True)
        if ended.returncode:
            raise SystemExit(f"{command}\n{ended.stderr}")

    return _timed(write)


def run_command(benchmark, paths):
    """The arguments that run a benchmark's payload from the command line."""
    named = [f"{name}={path}" for name, path in _sources(paths).items()]
    flags = ["--format", "jsonl", "--on-error", _on_error(benchmark), "-q"]
    return [EXPRSER, "run", _payload(benchmark), *named, *flags]


def library(benchmark, paths):
    options = {"format": "jsonl", "on_error": _on_error(benchmark)}
    return _timed(lambda file: job_of(benchmark).run(_sources(paths), file, **options))


def command_line(benchmark, paths):
    return _timed_shell(shlex.join(run_command(benchmark, paths)))


def pipe(benchmark, paths):
    """A map for each input, `sort`, and a reduce."""
    job = [_payload(benchmark), "--on-error", _on_error(benchmark)]
    maps = [
        f"{shlex.join([EXPRSER, 'map', *job, '--input', name])} < {shlex.quote(str(path))}"
        for name, path in _sources(paths).items()
    ]
    reduce = shlex.join([EXPRSER, "reduce", *job, "--format", "jsonl"])
    return _timed_shell(f"({' && '.join(maps)}) | LC_ALL=C sort | {reduce}")


@functools.cache
def _client():
    """A client of a new worker on loopback."""
    token = Path(SCRATCH.name, "token")
    command = [EXPRSER, "worker", "--port", "0", "--token-file", token]
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    atexit.register(process.terminate)
    url = next(line for line in process.stderr if "listening" in line).split()[-1]
    return Client(url, token_file=token)


def worker(benchmark, paths):
    client, job = _client(), job_of(benchmark)
    client.register(job)
    options = {"format": "jsonl", "on_error": _on_error(benchmark)}
    return _timed(lambda file: client.run(job, _sources(paths), file, **options))


ALL = {
    "library": library,
    "command line": command_line,
    "pipe": pipe,
    "worker": worker,
}
