"""A real `exprser worker` on loopback, and plain HTTP to it."""

import http.client
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from command_line import COMMAND
from exprser_runtime.worker import Client

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), "A_SECRET": "hunter2"}


def eventually(condition, seconds=30):
    """Waits for `condition()` to be true, and gives its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes
    complete: bool = True
    """The transfer had a proper end."""

    @property
    def lines(self):
        return [json.loads(line) for line in self.body.splitlines()]

    @property
    def records(self):
        *records, last = self.lines
        assert "summary" in last, last
        return records

    @property
    def error(self):
        return self.lines[-1]["error"]

    @property
    def refusal(self):
        return self.status, self.error["code"]


def answer_of(response):
    try:
        return Answer(response.status, response.headers, response.read())
    except http.client.IncompleteRead as cut:
        return Answer(response.status, response.headers, cut.partial, complete=False)


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return answer_of(response)


class Daemon:
    """With a `config`, its requests are those of the team whose token file is named `token`."""

    def __init__(self, folder, *options, environment=ENVIRONMENT, config=None):
        self.token_file, self._log, self._said = (folder / n for n in ("token", "audit", "stderr"))
        access = ("--config", config) if config else ("--token-file", self.token_file)
        command = [*COMMAND, "worker", *access, *options]
        command += [] if "--port" in options else ["--port", "0"]
        with self._log.open("w") as log, self._said.open("w") as said:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=said, env=environment, process_group=0
            )
        eventually(lambda: "listening" in self.said or self.process.poll() is not None)
        if self.process.poll() is None:
            self.url = self.said.split()[-1]
            self.port = int(self.url.rpartition(":")[2])
            self.token = self.token_file.read_text().split()[0]

    def __enter__(self):
        assert self.process.poll() is None, self.said
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        assert (
            "Traceback" not in self.said
            and "request failed" not in self.said
            and "ASGI" not in self.said
        ), self.said

    @property
    def said(self):
        return self._said.read_text()

    @property
    def audit(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def reload(self):
        """Whether the worker took the new configuration."""
        before = len(self.said)
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: "reload" in self.said[before:])
        return "reloaded" in self.said[before:]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def kill_children(self):
        for child in self.children():
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def client(self, **options):
        return Client(self.url, self.token, **options)

    def request(self, method, path, body=None, **headers):
        """Sends the whole body before it reads."""
        headers = {"Authorization": f"Bearer {self.token}"} | headers
        headers = {name.replace("_", "-"): value for name, value in headers.items() if value}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, body, headers)
            return answer_of(connection.getresponse())
        finally:
            connection.close()

    def path_for(self, job):
        answer = self.request("POST", "/v1/jobs", job if type(job) is bytes else job.serialize())
        assert answer.status == 200, answer.body
        return f"/v1/jobs/{answer.lines[0]['digest']}/run"

    def run(self, job, body, query="", **headers):
        return self.request("POST", self.path_for(job) + query, body, **headers)

    def begin(self, job, start, length=None):
        """A connection on which a run has been begun, with `start` as all of its body so far."""
        framing = f"Content-Length: {length}" if length else "Transfer-Encoding: chunked"
        path = job if type(job) is str else self.path_for(job)
        head = f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {self.token}\r\n"
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(f"{head}{framing}\r\n\r\n".encode())
        connection.sendall(start if length else b"%x\r\n%b\r\n" % (len(start), start))
        return connection

    def metric(self, name):
        lines = self.request("GET", "/metrics").body.decode().splitlines()
        return float(next(line for line in lines if line.startswith(f"{name} ")).split()[-1])
