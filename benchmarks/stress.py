"""Several teams send good and bad requests to one worker, which is reloaded and whose children
are killed at random.

Every request carries a nonce, jobs differ in a constant and datasets in their rows, so a result
that is wrong, or is somebody else's, cannot pass. A request may fail only in the way that it was
built to, or because its child was killed. Exits with 1 unless that holds and memory and descriptors
stay flat.
"""

import argparse
import contextlib
import http.client
import json
import random
import re
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

import exprser
from exprser_runtime import Job

OPTIONS = ["--port", "0", "--timeout", "2", "--max-body", "1M", "--client-timeout", "10"]
MIX = {
    "map": 500,
    "shuffle": 150,
    "large": 20,
    "dataset": 30,
    "foreign dataset": 20,
    "foreign job": 20,
    "new job": 40,
    "bad record": 80,
    "runaway": 40,
    "bad payload": 50,
    "bad token": 40,
    "unknown job": 30,
    "oversized": 20,
    "vanish": 20,
    "overrun": 1,
}
TEAMS, ROWS = 4, 500
"""Clients of one team share a job, so that warm children serve several clients."""
_KILLS = r"reload failed.*\nerror.child-died.*\n.*\n|reference .*child-died.*\n"
GROWTH, SLACK_BYTES, SLACK_DESCRIPTORS = 1.2, 16 << 20, 16


def tagging(tag):
    return exprser.serialize("lambda x: [tag, x[0], 12 // x[1]]", names={"tag": tag})


def dataset_rows(team):
    return [[team << 32 | n, n % 12 + 1] for n in range(ROWS)]


def write_config(folder, timeout):
    """Each team has one dataset. Another `timeout` makes a reload start a new fork server."""
    lines = ["[datasets]", *(f'rows-{n} = "rows-{n}.jsonl"' for n in range(TEAMS))]
    for n in range(TEAMS):
        lines += [f"[teams.team-{n}]", f'token_file = "{n}.token"', f'datasets = ["rows-{n}"]']
    (folder / "new.toml").write_text("\n".join([*lines, f"timeout = {timeout}"]))
    return (folder / "new.toml").replace(folder / "worker.toml")


class Caller:
    """One client, with one connection and its jobs. Each method gives an outcome."""

    def __init__(self, number, port, folder):
        self.chance, self.team = random.Random(number), number % TEAMS
        self.tag, self.token = (
            f"team-{self.team}",
            (folder / f"{self.team}.token").read_text().strip(),
        )
        self.port = port
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        self.tagging = tagging(self.tag)
        self.counting = Job.lines().flat_map(str.split).count_by_value().serialize()
        self.growing = exprser.serialize("lambda n: 'x' * n")
        self.slow = exprser.serialize("lambda s: re.search('.*a.*b.*c.*d', s) is None")

    def post(self, path, body, token=None):
        """The records, and "ok" or the error's code."""
        headers = {"Authorization": f"Bearer {token or self.token}"}
        self.connection.request("POST", path, body, headers)
        response = self.connection.getresponse()
        try:
            body = response.read()
        except http.client.IncompleteRead as cut:  # A stream that has failed.
            body = cut.partial
            self.connection.close()
        *records, last = map(json.loads, body.splitlines())
        assert "digest" in last or last["request"] == response.headers["Exprser-Request"]
        return records, last["error"]["code"] if "error" in last else "ok"

    def run(self, payload, body, records, outcome="ok", query=""):
        path = f"/v1/jobs/{exprser.digest(payload)}/run{query}"
        while (answer := self.post(path, body))[1] == "unknown-job":
            if (accepted := self.post("/v1/jobs", payload)[1]) != "ok":
                answer = [], accepted
                break
        if answer[1] in ("child-died", "worker-busy"):
            assert answer[0] == records[: len(answer[0])], "a wrong partial result"
        else:
            assert answer == (records, outcome), f"expected {outcome}, got {str(answer)[:300]}"
        return answer[1]

    def refused(self, code, path, body, token=None):
        assert (answer := self.post(path, body, token)) == ([], code), answer
        return code

    def rows(self, count, tag):
        rows = [[self.chance.getrandbits(60), self.chance.randint(1, 12)] for _ in range(count)]
        body = "".join(f"{row}\n" for row in rows).encode()
        return body, [[tag, nonce, 12 // divisor] for nonce, divisor in rows]

    def map(self):
        return self.run(self.tagging, *self.rows(self.chance.randint(1, 20), self.tag))

    def large(self):
        return self.run(self.tagging, *self.rows(8000, self.tag))

    def dataset(self):
        records = [[self.tag, nonce, 12 // divisor] for nonce, divisor in dataset_rows(self.team)]
        return self.run(self.tagging, b"", records, query=f"?dataset.input=rows-{self.team}")

    def foreign_dataset(self):
        query = f"?dataset.input=rows-{(self.team + 1) % TEAMS}"
        return self.run(self.tagging, b"", [], "unknown-dataset", query)

    def foreign_job(self):
        digest = exprser.digest(tagging(f"team-{(self.team + 1) % TEAMS}"))
        return self.refused("unknown-job", f"/v1/jobs/{digest}/run", b"[1, 1]")

    def new_job(self):
        tag = f"{self.tag}-{self.chance.getrandbits(60)}"
        return self.run(tagging(tag), *self.rows(3, tag))

    def shuffle(self):
        words = self.chance.choices([f"w{self.chance.getrandbits(60)}" for _ in range(9)], k=99)
        return self.run(self.counting, " ".join(words), sorted(map(list, Counter(words).items())))

    def bad_record(self):
        body, records = self.rows(3, self.tag)
        return self.run(self.tagging, body + b"[0, 0]\n", records, "bad-record")

    def runaway(self):
        return self.run(self.growing, b"1000000000000", [], "output-limit")

    def overrun(self):
        return self.run(self.slow, json.dumps("abc" * 5000), [], "timeout")

    def bad_payload(self):
        return self.refused("damaged-payload", "/v1/jobs", self.tagging[:-3])

    def bad_token(self):
        return self.refused("unauthorized", "/v1/jobs", self.tagging, "wrong")

    def unknown_job(self):
        return self.refused("unknown-job", f"/v1/jobs/{'0' * 64}/run", b"1")

    def oversized(self):
        return self.refused("body-too-large", "/v1/jobs", bytes((1 << 20) + 1))

    def vanish(self):
        head = (
            f"POST /v1/jobs/{exprser.digest(self.tagging)}/run HTTP/1.1\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Length: 999999\r\n\r\n[1, 1]\n"
        )
        with socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(head.encode())
            time.sleep(self.chance.random() / 20)
        return "vanished"

    def send(self, count):
        outcomes = Counter()
        for kind in self.chance.choices(list(MIX), list(MIX.values()), k=count):
            try:
                outcomes[getattr(self, kind.replace(" ", "_"))()] += 1
            except ConnectionRefusedError:
                raise  # The daemon has gone.
            except (AssertionError, OSError, ValueError, http.client.HTTPException) as error:
                print(f"WRONG: {self.tag}, {kind}: {error!r}")
                outcomes["WRONG"] += 1
                self.connection.close()
        self.connection.close()
        return outcomes


def descendants(daemon):
    return daemon.children(recursive=True)


def measure(daemon):
    """The daemon's resident bytes and descriptors, and the proportional bytes of its children."""
    children = 0
    for child in descendants(daemon):
        with contextlib.suppress(psutil.Error):
            children += child.memory_full_info().pss
    return daemon.memory_info().rss, daemon.num_fds(), children


def kill_children(daemon, every, done):
    chance, killed = random.Random(0), 0
    while not done.wait(chance.expovariate(1 / every)):
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            chance.choice(descendants(daemon)).kill()
            killed += 1
    return killed


def stress(daemon, port, folder, options):
    """Gives whether all was well."""
    callers = [Caller(number, port, folder) for number in range(options.clients)]
    rounds, outcomes, samples, done = 10, Counter(), [], threading.Event()
    each = -(-options.requests // (rounds * len(callers)))
    with ThreadPoolExecutor(len(callers) + 1) as threads:
        killer = threads.submit(kill_children, daemon, options.kill_every, done)
        try:
            for round_ in range(rounds):
                write_config(folder, timeout=2 + round_ % 2)
                threading.Timer(0.05, daemon.send_signal, [signal.SIGHUP]).start()
                outcomes += sum(threads.map(lambda caller: caller.send(each), callers), Counter())
                time.sleep(0.2)
                samples.append(measure(daemon))
                memory, descriptors, children = samples[-1]
                print(
                    f"{outcomes.total():>7,} requests: daemon {memory >> 20} MiB and "
                    f"{descriptors} descriptors, children {children >> 20} MiB"
                )
        finally:
            done.set()
    print(f"children killed: {killer.result():,}")
    print(*(f"{count:>7,} {outcome}" for outcome, count in outcomes.most_common()), sep="\n")
    early, late = ([*map(statistics.median, zip(*part))] for part in (samples[2:5], samples[-3:]))
    # An idle child accounts for two descriptors and a few megabytes, and their number is bounded.
    idle = len(descendants(daemon))
    checks = {
        "no wrong or cross-delivered result": not outcomes["WRONG"],
        "most requests succeeded": outcomes["ok"] > outcomes.total() / 2,
        "flat memory": late[0] <= early[0] * GROWTH + SLACK_BYTES,
        "flat descriptors": samples[-1][1] <= 2 * idle + 2 * SLACK_DESCRIPTORS,
    }
    for name, passed in checks.items():
        print("ok    " if passed else "FAILED", name)
    return all(checks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--kill-every", type=float, default=0.25, metavar="SECONDS")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for team in range(TEAMS):
            (folder / f"rows-{team}.jsonl").write_text(
                "".join(f"{x}\n" for x in dataset_rows(team))
            )
        command = [sys.executable, "-m", "exprser_runtime", "worker"]
        command += ["--config", write_config(folder, timeout=2)]
        with subprocess.Popen(
            [*command, *OPTIONS], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as worker:
            try:
                address = next(line for line in worker.stderr if line.startswith("listening"))
                said = ThreadPoolExecutor(1).submit(worker.stderr.read)
                port = int(address.rpartition(":")[2])
                passed = stress(psutil.Process(worker.pid), port, folder, options)
            finally:
                worker.terminate()
            # A kill is told of if it stops a run on a dataset, or a reload's new fork server.
            lines = re.sub(_KILLS, "", said.result()).splitlines()
    reloads = sum(line.startswith("reloaded") for line in lines)
    complaints = [x for x in lines if not x.startswith("reloaded")]
    print(f"reloads: {reloads}", *complaints, sep="\n")
    return 0 if passed and reloads and not complaints and not worker.returncode else 1


if __name__ == "__main__":
    sys.exit(main())
