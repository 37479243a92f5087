"""The client and `exprser submit`, against the local engine and `exprser run`."""

import gzip
import io
import random
import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

import msgpack
import pytest

from command_line import COMMAND
from daemons import Daemon
from exprser import ExprserError, LimitError, PayloadError, serialize
from exprser_runtime import Files, Job, RecordError
from exprser_runtime.worker import Client

LINES = Job.lines()
WORDS = LINES.flat_map(lambda line: line.split()).count_by_value()
SALES = Job.csv().map(lambda r: (r["shop"], float(r["price"])))


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon")) as started:
        yield started


@pytest.fixture
def client(daemon):
    with daemon.client() as made:
        yield made


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    chance = random.Random(1)
    rows = (
        f'{chance.choice("abc")};{chance.random() * 99};"x\n{"y" * 60}"\n' for _ in range(60_000)
    )
    (folder / "sales.csv").write_text("Sales, 2024\nshop;price;note\n" + "".join(rows))
    (folder / "texts").mkdir()
    (folder / "texts" / 'a "é" %41.txt').write_text("to be\tor =not\n")
    (folder / "texts" / "b.txt.gz").write_bytes(gzip.compress(b"to be"))
    (folder / "texts" / "empty.txt").write_text("")
    return folder


@pytest.mark.parametrize(
    ("job", "source"),
    [
        (WORDS, ["to be", "or not to be\n"]),
        (WORDS, []),
        (WORDS, ["a b"] * 70_000),
        (Job.lines(encoding="utf-16").map(str.upper), ["é", "ß"]),
        (Job.csv(), ["a,b", '1,"x', 'y"']),
        (Job.records().map(lambda r: (r, {r[0]})), [(Decimal("1.0"), date(2024, 1, 1), b"")]),
        (Job.files(), [("a", "1\n2"), ("b.gz", "")]),
        (Job.files(), []),
        (Job.outputs(all=LINES, none=LINES.filter(lambda _: False)), ["a"]),
        (Job.lines(name="a").union(Job.records(name="b")), {"a": [], "b": [1, (2,)]}),
    ],
    ids=range(10),
)
def test_values_give_what_they_give_locally(client, job, source):
    assert repr(client.collect(job, source)) == repr(job.collect(source))
    assert list(client.stream(job, source)) == list(job.stream(source))


def test_bytes_streams_and_generators_are_sources(client):
    for source in b"a\nb", io.BytesIO(b"a\nb"), io.StringIO("a\nb"), (line for line in "ab"):
        assert client.collect(LINES, source) == ["a", "b"]


@pytest.mark.parametrize("job", [WORDS, Job.files()], ids=["lines", "files"])
def test_files_give_what_they_give_locally(client, data, job):
    assert client.collect(job, Files(data / "texts")) == job.collect(data / "texts")


def test_float_sums_and_samples_are_those_of_a_local_run(client, data):
    job = Job.outputs(sums=SALES.reduce_by_key(lambda a, b: a + b), some=SALES.sample(False, 0.001))
    assert client.collect(job, data / "sales.csv") == job.collect(data / "sales.csv", workers=1)


def test_errors_keep_their_class_and_place(client, tmp_path):
    (tmp_path / "numbers").write_text(f"{1:099}\n" * 50_000 + "x\n")
    with pytest.raises(RecordError) as remote:
        client.collect(LINES.map(int), tmp_path / "numbers")
    with pytest.raises(RecordError) as local:
        LINES.map(int).collect(tmp_path / "numbers", workers=1)
    assert str(remote.value) == str(local.value)
    with pytest.raises(LimitError):
        client.collect(serialize(lambda n: "x" * n), ["1000000000000"])
    with pytest.raises(PayloadError):
        client.register(b"junk")


def test_input_that_fails_is_never_taken_for_complete(client, daemon):
    def failing():
        yield from ["a"] * 5000
        raise KeyError("the source broke")

    with pytest.raises(KeyError, match="the source broke"):
        client.collect(LINES.count(), failing())
    with pytest.raises(ExprserError, match="wrong-input-type"):
        client.collect(LINES, ["two\nlines"])


def test_a_stream_gives_results_before_its_input_ends(client):
    answered = threading.Event()

    def source():
        yield "a"
        yield "b" if answered.wait(30) else "too late"

    results = client.stream(LINES, source())
    assert next(results) == "a"
    answered.set()
    assert list(results) == ["b"]


@contextmanager
def impostor(*responses):
    """Answers each connection with the next of `responses`, and closes it."""

    def serve():
        for response in responses:
            with server.accept()[0] as connection:
                connection.sendall(response)
                connection.shutdown(socket.SHUT_WR)
                while connection.recv(1 << 16):
                    pass

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        with Client(f"127.0.0.1:{server.getsockname()[1]}", "token") as client:
            yield client


RECORDS = msgpack.packb(["records", "", b"\x91\x01"])
OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (OK + b"\r\n" + RECORDS, "connection-lost"),
        (OK + b"Transfer-Encoding: chunked\r\n\r\nff\r\n" + RECORDS, "connection-lost"),
        (b"", "connection-lost"),
        (OK + b"\r\n<html>", "not-a-worker"),
        (b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\n\r\n", "not-a-worker"),
    ],
    ids=range(5),
)
def test_an_answer_without_its_summary_is_an_error(daemon, response, code):
    accepted = OK + b"\r\n" + daemon.request("POST", "/v1/jobs", LINES.serialize()).body
    with impostor(accepted, response) as client, pytest.raises(ExprserError, match=code):
        client.collect(LINES, ["a"])


def test_the_token_is_not_sent_in_the_clear_or_to_a_strange_address():
    with pytest.raises(ExprserError, match="tls-required"):
        Client("http://worker.invalid:8750", "token")
    for url in "ftp://127.0.0.1", "http://me:pw@127.0.0.1", "http://127.0.0.1:port", "":
        with pytest.raises(ExprserError, match="bad-url"):
            Client(url, "token")
    with pytest.raises(ExprserError, match="bad-token"):
        Client("http://127.0.0.1", "two\r\nlines")


def submit(daemon, *arguments, **options):
    place = "--worker", daemon.url, "--token-file", daemon.token_file
    return subprocess.run([*COMMAND, "submit", *arguments, *place], capture_output=True, **options)


@pytest.mark.parametrize(
    ("job", "arguments"),
    [
        (WORDS, ["texts"]),
        (WORDS, ["texts", "--format", "csv", "--columns", "word,count"]),
        (WORDS, ["texts", "--format", "records"]),
        (WORDS.json_report(indent=2), ["texts"]),
        (LINES.map(int), ["--format", "jsonl", "--on-error", "skip", "--quiet"]),
        (LINES.map(int), ["missing.txt"]),
        (LINES.map(int), []),
    ],
    ids=range(7),
)
def test_submit_prints_what_run_does(daemon, data, tmp_path, job, arguments):
    (tmp_path / "job.xpr").write_bytes(job.serialize())
    arguments, options = [tmp_path / "job.xpr", *arguments], {"cwd": data, "input": b"1\nx\n3\n"}
    local = subprocess.run([*COMMAND, "run", *arguments], capture_output=True, **options)
    remote = submit(daemon, *arguments, **options)
    assert (remote.returncode, remote.stdout) == (local.returncode, local.stdout)
    told = [re.sub(rb"[\d.]+ s\b", b"", done.stderr) for done in (remote, local)]
    assert told[0] == told[1].replace(b"<stdin>", b"<input>")


@pytest.mark.parametrize("job", [LINES.map(int), LINES.map(int).distinct().map(lambda n: 6 // n)])
def test_submit_keeps_the_rejects_that_run_does(daemon, tmp_path, job):
    (tmp_path / "job.xpr").write_bytes(job.serialize())
    (tmp_path / "in.txt").write_bytes(b"1\nx\n0\n\xff\n3\n")
    arguments = "job.xpr", "in.txt", "--rejects"
    local = subprocess.check_output([*COMMAND, "run", *arguments, "local"], cwd=tmp_path)
    assert submit(daemon, *arguments, "remote", cwd=tmp_path).stdout == local
    assert (tmp_path / "remote").read_bytes() == (tmp_path / "local").read_bytes() != b""
    assert b"output-exists" in submit(daemon, *arguments, "remote", cwd=tmp_path).stderr


@pytest.mark.parametrize("job", [WORDS, WORDS.json_report()])
def test_submit_shares_results_among_files_as_run_does(daemon, data, tmp_path, job):
    (tmp_path / "job.xpr").write_bytes(job.serialize())
    arguments = "job.xpr", data / "texts", "--reducers", "3", "-o"
    subprocess.run([*COMMAND, "run", *arguments, "local"], cwd=tmp_path, check=True)
    submit(daemon, *arguments, "remote", cwd=tmp_path, check=True)
    local, remote = (
        {file.name: file.read_text() for file in (tmp_path / name).glob("[!_]*")}
        for name in ("local", "remote")
    )
    assert remote == local and len(local) == 3


def test_submit_writes_named_outputs_to_a_folder(daemon, tmp_path):
    job = Job.outputs(loud=LINES.map(str.upper), total=LINES.count())
    (tmp_path / "job.xpr").write_bytes(job.serialize())
    assert submit(daemon, "job.xpr", "-o", "out", cwd=tmp_path, input=b"a\n").returncode == 0
    assert (tmp_path / "out/loud/part-00000.tsv").read_text() == "A\n"
    assert (tmp_path / "out/_SUCCESS").exists()


def test_submit_ends_while_its_input_is_still_open(daemon, tmp_path):
    (tmp_path / "job.xpr").write_bytes(LINES.take(1).serialize())
    place = "--worker", daemon.url, "--token-file", daemon.token_file
    command = [*COMMAND, "submit", tmp_path / "job.xpr", *place]
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1) as process:
        process.stdin.write(b"a\nb\n")
        process.stdin.flush()
        assert (process.wait(30), process.stdout.read(), process.stderr.read()) == (0, b"a\n", b"")


def test_submit_stops_cleanly_while_it_waits_for_input(daemon, tmp_path):
    (tmp_path / "job.xpr").write_bytes(WORDS.serialize())
    place = "--worker", daemon.url, "--token-file", daemon.token_file
    command = [*COMMAND, "submit", tmp_path / "job.xpr", *place]
    with subprocess.Popen(command, stdin=-1, stderr=-1) as process:
        process.stdin.write(b"a\n" * 500_000)  # Returns once most has been read.
        process.terminate()
        assert (process.wait(30), process.stderr.read()) == (143, b"")


def test_a_large_parquet_upload_is_read_on_many_cores(client, tmp_path):
    chance = random.Random(1)
    rows = [{"n": n, "noise": chance.randbytes(1000)} for n in range(5000)]
    Job.records().run(rows, tmp_path / "in.parquet")
    job = Job.parquet().map(lambda row: row["n"] + len(row["noise"])).sum()
    assert client.collect(job, tmp_path / "in.parquet") == [sum(range(5000)) + 5000 * 1000]


def test_a_worker_warns_of_a_dataset_that_matches_nothing(tmp_path):
    (tmp_path / "here.csv").touch()
    (config := tmp_path / "worker.toml").write_text(
        '[datasets]\nfine = "h*.csv"\ntypo = "ordres/"\n'
        '[teams.a]\ntoken_file = "token"\ndatasets = ["fine", "typo"]\n'
    )
    with Daemon(tmp_path, config=config) as started:
        assert re.findall(r"no file matches .* dataset (\w+)", started.said) == ["typo"]
