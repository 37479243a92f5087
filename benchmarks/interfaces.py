"""One workload through each way of calling exprser. Each is a side for `measuring.race`."""

import atexit
import csv
import functools
import io
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
from measuring import timed
from peers import spark

from exprser_runtime import Job
from exprser_runtime.worker import Client

EXPRSER = str(Path(sys.executable).with_name("exprser"))
SCRATCH = tempfile.TemporaryDirectory()
OUTPUT = Path(SCRATCH.name, "output")


def job_of(workload):
    return workload.steps(getattr(Job, workload.reads)())


def payload_of(workload):
    path = Path(SCRATCH.name, "job.xpr")
    path.write_bytes(job_of(workload).serialize())
    return path


def _on_error(workload):
    return "skip" if workload.skips else "fail"


def _written(workload):
    """Reads back what a run wrote. The workloads that write TSV or CSV give (text, int) pairs."""
    if workload.writes == "records":
        return Job.records().map(lambda r: r).collect(OUTPUT)
    with OUTPUT.open(encoding="utf-8-sig", newline="\n") as file:
        if workload.writes == "jsonl":
            return [*map(msgspec.json.decode, file)]
        rows = csv.reader(file, delimiter="\t" if workload.writes == "tsv" else ",")
        return [(key, int(value)) for key, value in rows if value.isdigit()]


def shell(command):
    subprocess.run(["bash", "-o", "pipefail", "-c", command], check=True)


def _flags(workload):
    return f"--format {workload.writes} --on-error {_on_error(workload)}"


def library(workload, path, **options):
    options["on_error"] = _on_error(workload)
    if workload.writes == "jsonl":
        return timed(lambda: job_of(workload).collect(path, **options))

    def run():
        with OUTPUT.open("wb") as file:
            job_of(workload).run(path, file, format=workload.writes, **options)

    return timed(run, lambda _: _written(workload))


def command_line(workload, path, more=""):
    command = f"{EXPRSER} run {payload_of(workload)} {shlex.quote(str(path))} {_flags(workload)}"
    return timed(lambda: shell(f"{command} -q {more} > {OUTPUT}"), lambda _: _written(workload))


def pipe(workload, path):
    """Only for a job with one shuffle, over one plain file. The pipe refuses `sample`."""
    job, payload = job_of(workload), payload_of(workload)
    if (
        job.explain().count("\nstage ") != 1
        or path.is_dir()
        or path.suffix
        or workload.name == "sample"
    ):
        return None
    mapping = f"{EXPRSER} map {payload} --on-error {_on_error(workload)} < {shlex.quote(str(path))}"
    command = (
        f"{mapping} | LC_ALL=C sort | {EXPRSER} reduce {payload} {_flags(workload)} > {OUTPUT}"
    )
    return timed(lambda: shell(f"({command}) 2> /dev/null"), lambda _: _written(workload))


@functools.cache
def worker():
    """A client of a worker on loopback."""
    token = Path(SCRATCH.name, "token")
    command = [EXPRSER, "worker", "--port", "0", "--token-file", token]
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    atexit.register(process.terminate)
    url = next(line for line in process.stderr if "listening" in line).split()[-1]
    return Client(url, token_file=token), url, token.read_text().strip()


def daemon(workload, path):
    client, job = worker()[0], job_of(workload)

    def run():
        with OUTPUT.open("wb") as file:
            client.run(job, path, file, format=workload.writes, on_error=_on_error(workload))

    client.register(job)
    return timed(run, lambda _: _written(workload))


def on_spark(workload, path):
    return library(workload, path, engine=spark())


def plain(workload, path):
    """The loop on one core. It writes its results too, where the workload is about writing."""

    def run():
        results = list(workload.plain(path))
        if workload.writes in ("tsv", "csv"):
            csv.writer(text := io.StringIO()).writerows(results)
            OUTPUT.write_text(text.getvalue())
        return results

    return timed(run)


def printing(workload, path):
    """The loop as a script that does what the command line does: it writes what it finds."""
    if workload.writes != "jsonl":
        return plain(workload, path)

    def run():
        with OUTPUT.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in workload.plain(path))

    return timed(run, lambda _: _written(workload))


ALL = {
    "plain loop": plain,
    "library": library,
    "printing loop": printing,
    "command line": command_line,
    "pipe": pipe,
    "daemon": daemon,
    "Spark": on_spark,
}
