"""The figures that are particular to one interface: start-up, requests and the pipe's map side."""

import http.client
import json
import sys
import time
import timeit
from collections import Counter
from pathlib import Path

import inputs
import interfaces
from interfaces import EXPRSER, OUTPUT, SCRATCH, shell
from measuring import heading, race, row, timed
from workloads import CORE, plain_words

import exprser

PRINTING = """
import sys
for line in sys.stdin:
    for word in line.lower().split():
        print(word, 1, sep="\\t")
"""
MRJOB = """
from mrjob.job import MRJob
class Count(MRJob):
    def mapper(self, _, line):
        for word in line.lower().split():
            yield word, 1
    def reducer(self, word, counts):
        yield word, sum(counts)
Count.run()
"""


def best(command, repeat):
    return min(timeit.repeat(lambda: shell(f"exec {command}"), number=1, repeat=repeat))


def start_up():
    small, example = inputs.path("text", 0), Path(__file__).parent.parent / "examples/word_count.py"
    jobs = {"a .py job": example, "a payload": interfaces.payload_of(CORE[0])}
    commands = [f"{EXPRSER} run {job} {small} > /dev/null" for job in jobs.values()]
    turns = [[best(c, 1) for c in [f"{sys.executable} -c pass", *commands]] for _ in range(30)]
    bare, *times = [1000 * min(side) for side in zip(*turns)]
    for kind, ours in zip(jobs, times):
        row(f"ten lines, {kind} / `python -c pass` (ms)", ours, bare, ours / bare)


def requests():
    client, url, token = interfaces.worker()
    digest = client.register(exprser.serialize(lambda r: r["n"] + 1))["digest"]
    connection = http.client.HTTPConnection(url.removeprefix("http://"))

    def median(*request):
        times = []
        for _ in range(1000):
            start = time.perf_counter()
            connection.request(*request, headers={"Authorization": f"Bearer {token}"})
            response = connection.getresponse()
            assert response.read() and response.status == 200
            times.append(time.perf_counter() - start)
        return 1000 * sorted(times)[500]

    small, health = (
        median("POST", f"/v1/jobs/{digest}/run", b'{"n": 1}\n'),
        median("GET", "/healthz"),
    )
    row("small request / `/healthz` (ms)", small, health, small / health)


def streams(size):
    for workload in CORE:
        path = inputs.path(workload.input, size)
        sides = {
            "daemon": lambda: interfaces.daemon(workload, path),
            "run": lambda: interfaces.command_line(workload, path, "--workers 1"),
        }
        daemon, run = race(workload.name, sides, 3).values()
        row(f"`run --workers 1` / daemon: {workload.name}", run, daemon, run / daemon)


def map_side(size, kind):
    path, payload = inputs.path(kind, size), interfaces.payload_of(CORE[0])
    ours = best(f"{EXPRSER} map {payload} < {path} > {OUTPUT}", 2)
    for name, text, flags in (("printing script", PRINTING, ""), ("mrjob", MRJOB, "--mapper")):
        script = Path(SCRATCH.name, "mapper.py")
        script.write_text(text)
        theirs = best(f"{sys.executable} -W ignore {script} {flags} < {path} > {OUTPUT}", 1)
        row(f"{name} / `exprser map`, on {kind}", theirs, ours, theirs / ours)


def report(size):
    path, folder = inputs.path("text", size), Path(SCRATCH.name, "report")
    job = interfaces.job_of(CORE[0]).json_report()

    def read(_):
        return json.loads((folder / "json_output-r-00000.json").read_bytes()).items()

    sides = {
        "ours": lambda: timed(lambda: job.run(path, folder, overwrite=True), read),
        "loop": lambda: timed(
            lambda: json.dumps(dict(plain_words(path))), lambda text: json.loads(text).items()
        ),
        "Counter": lambda: timed(lambda: Counter(path.read_text("utf-8").lower().split()).items()),
    }
    ours, loop, _ = race("JSON report", sides, 2).values()
    row("plain loop / word count as a JSON report", loop, ours, loop / ours)


def run(size):
    heading("Interfaces", "Ratio", "first (s)", "second (s)", "first / second")
    start_up()
    requests()
    streams(size)
    map_side(size, "text")
    map_side(size, "code")
    report(size)
