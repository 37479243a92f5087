"""Jobs and clients that misbehave, and how the daemon starts and stops."""

import datetime
import ipaddress
import os
import resource
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import probes
from daemons import ENVIRONMENT, Daemon, answer_on, eventually
from exprser import ExprserError, serialize
from exprser.wire import signing
from exprser_runtime import Job

LINES = Job.lines()
SLEEP = serialize(lambda seconds: probes.sleep(seconds))
HOSTS = ("--host-functions", "probes")


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    limits = "--timeout 1 --memory 96M --spill 1M --max-body 24M --max-jobs 4 --client-timeout 1"
    options = [*limits.split(), "--workers", "2", "--queue", "1", *HOSTS]
    with Daemon(tmp_path_factory.mktemp("daemon"), *options) as started:
        yield started
        assert started.run(LINES, b"still here").records == ["still here"]


def running(daemon, count):
    eventually(lambda: daemon.metric("exprser_running") == count)


def outcome(daemon):
    """Of the last run."""
    running(daemon, 0)
    return [line["outcome"] for line in daemon.audit if line["route"] == "run"][-1]


def test_an_overrun_fails_alone(daemon):
    with daemon.begin(SLEEP, b"30", length=2) as slow:
        assert daemon.run(LINES, b"a").records == ["a"]
        assert answer_on(slow).refusal == (422, "timeout")


def test_a_child_that_stops_its_timer_is_still_killed(daemon):
    assert daemon.run(serialize(lambda _: probes.hang()), b"0").refusal == (422, "timeout")


def test_running_out_of_memory_is_told(daemon):
    job = serialize(lambda n: probes.allocate(n))
    assert daemon.run(job, b"1000000000", "?on_error=skip").refusal == (422, "out-of-memory")


def test_running_out_of_spill_space_is_told(daemon):
    body = b"".join(b"%d\n" % n for n in range(40_000))
    job = LINES.map(lambda line: line * 100).sort_by(lambda line: len(line)).count()
    assert daemon.run(job, body).refusal == (422, "spill-limit")


def test_a_killed_job_fails_and_a_killed_idle_child_is_replaced(daemon):
    job = LINES.map(str.title)
    with daemon.begin(job, b"a\n") as connection:
        connection.recv(1, socket.MSG_PEEK)
        daemon.kill_children()
        connection.sendall(b"0\r\n\r\n")
        answer = answer_on(connection)
    assert (answer.lines[0], answer.error["code"]) == ("A", "child-died")
    for _ in range(3):
        assert daemon.run(job, b"b").records == ["B"]
        daemon.kill_children()


@pytest.mark.parametrize("length", [None, 100, 1 << 20])
def test_a_stalled_sender_is_dropped(daemon, length):
    with daemon.begin(LINES.count(), b"a\n", length) as connection:
        assert answer_on(connection).refusal == (408, "slow-client")
        assert connection.recv(1) == b""
    running(daemon, 0)


def test_a_trickling_sender_is_dropped(daemon):
    with daemon.begin(LINES.count(), b"a\n") as connection, pytest.raises(ConnectionError):
        eventually(lambda: connection.sendall(b"1\r\na\r\n"))
    assert outcome(daemon) == "slow-client"


def test_a_client_that_never_reads_is_dropped(daemon):
    body = b"x" * 99 + b"\n"
    with daemon.begin(LINES.map(lambda line: line * 10), body * 50_000, 5_000_000):
        assert outcome(daemon) == "slow-client"


def test_a_silent_connection_is_closed(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/jobs HTTP/1.1\r\nAuth")
        assert connection.recv(1) == b""


def test_a_vanished_client_frees_its_slot_and_its_child(daemon):
    with daemon.begin(SLEEP, b"30", length=2):
        running(daemon, 1)
    assert outcome(daemon) == "client-gone"


def test_a_streamed_body_is_cut_off_at_the_limit(daemon):
    chunks = (b"x" * 1023 + b"\n" for _ in range(25 << 10))
    assert daemon.run(LINES.count(), chunks).refusal == (413, "body-too-large")


def test_the_store_is_bounded_and_the_client_resends(daemon):
    with daemon.client() as client:
        assert client.collect(LINES, ["a"]) == ["a"]
        for source in ["b"], iter(["b"]):
            path = daemon.path_for(LINES)
            for n in range(4):
                daemon.path_for(LINES.take(n))
            assert daemon.request("POST", path, b"").refusal == (404, "unknown-job")
            assert client.collect(LINES, source) == ["b"]
    assert daemon.metric("exprser_stored_jobs") == 4


def test_past_the_queue_the_answer_is_503_and_sigterm_drains(tmp_path):
    with Daemon(tmp_path, "--workers", "1", "--queue", "1") as daemon:
        path = daemon.path_for(LINES)
        with daemon.begin(LINES, b"a\n") as first, ThreadPoolExecutor(1) as thread:
            running(daemon, 1)
            queued = thread.submit(daemon.request, "POST", path, b"b")
            eventually(lambda: daemon.metric("exprser_queued") == 1)
            refused = daemon.request("POST", path, b"c")
            assert (refused.refusal, refused.headers["Retry-After"]) == ((503, "worker-busy"), "1")

            process = psutil.Process(daemon.process.pid)
            children = daemon.children()
            os.killpg(process.pid, signal.SIGTERM)  # As `timeout` and many supervisors do.
            eventually(lambda: all(c.status != "LISTEN" for c in process.net_connections()))
            first.sendall(b"2\r\nz\n\r\n0\r\n\r\n")
            assert answer_on(first).records == ["a", "z"]
            assert queued.result().records == ["b"]
        assert daemon.process.wait(30) == 0
        assert psutil.wait_procs(children, 10)[1] == []


def test_a_request_that_outlasts_the_drain_is_told(tmp_path):
    with (
        Daemon(tmp_path, "--drain-timeout", "1") as daemon,
        daemon.begin(LINES, b"a\n") as connection,
    ):
        connection.recv(1, socket.MSG_PEEK)
        daemon.process.send_signal(signal.SIGINT)
        assert answer_on(connection).error["code"] == "worker-stopping"
        assert daemon.process.wait(30) == 0


def test_only_trusted_payloads_are_accepted_and_their_signer_is_logged(tmp_path):
    (key, public), (other, _) = (signing.keygen(tmp_path / name) for name in ("ours", "theirs"))
    with Daemon(tmp_path, "--trust", public) as daemon:
        assert daemon.run(signing.sign(LINES.serialize(), key), b"a").records == ["a"]
        assert daemon.audit[-1]["signers"] == [signing.fingerprint(public)]
        for payload, code in [
            (LINES.serialize(), "unsigned-payload"),
            (signing.sign(LINES.serialize(), other), "untrusted-signer"),
        ]:
            assert daemon.request("POST", "/v1/jobs", payload).refusal == (403, code)


def refusal(folder, *options, **more):
    daemon = Daemon(folder, *options, **more)
    daemon.process.kill()
    assert daemon.process.wait() == 1
    return daemon.said


def test_another_address_needs_tls_or_a_proxy(tmp_path, monkeypatch):
    from exprser import Policy
    from exprser_runtime.worker.server import daemon as server
    from exprser_runtime.worker.server.settings import WorkerSettings

    # Should the guard ever fail, nothing may be opened to the network.
    monkeypatch.setattr(server, "_listen", lambda *_: pytest.fail("it went on to start"))
    for host in "0.0.0.0", "::", "", "worker.invalid":
        with pytest.raises(ExprserError, match="tls-required"):
            server.serve(
                WorkerSettings(token_file=str(tmp_path / "token"), host=host), lambda _: Policy()
            )


def test_it_refuses_to_start_with_an_empty_token_or_a_taken_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot-listen" in refusal(tmp_path, "--port", str(taken.getsockname()[1]))
    (tmp_path / "token").write_text("\n")
    assert "bad-token" in refusal(tmp_path)


def test_without_confinement_it_starts_only_when_told_to(tmp_path):
    (tmp_path / "pyseccomp.py").write_text("raise RuntimeError('Unable to find libseccomp')")
    environment = {**ENVIRONMENT, "PYTHONPATH": str(tmp_path)}
    assert "confinement-unavailable" in refusal(tmp_path, environment=environment)
    with Daemon(tmp_path, "--allow-unconfined", environment=environment) as daemon:
        assert "seccomp" not in daemon.said
        assert "not confined" in daemon.said
        assert daemon.run(LINES, b"a").records == ["a"]


def test_tls_serves_a_client_that_trusts_its_certificate(tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    day, pem = datetime.timedelta(1), serialization.Encoding.PEM
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, False).sign(key, hashes.SHA256())
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(private)
    tls = "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem"
    lines = ["x" * 500] * 20_000
    with Daemon(tmp_path, *tls) as daemon:
        with daemon.client(ca_file=str(tmp_path / "cert.pem")) as client:
            assert client.collect(LINES, lines) == lines
        with pytest.raises(ExprserError, match=r"worker-unreachable.*certificate"):
            daemon.client().collect(LINES, [])


def test_a_small_stress_run_is_clean():
    script = Path(__file__).parents[4] / "benchmarks" / "stress.py"
    options = ["--clients", "16", "--requests", "600", "--kill-every", "0.3"]
    done = subprocess.run([sys.executable, script, *options], capture_output=True, text=True)
    assert done.returncode == os.EX_OK, done.stdout + done.stderr


def test_an_unlimited_hard_limit_on_open_files_is_not_taken_whole(monkeypatch):
    from exprser_runtime.worker.server import daemon as server

    chosen = []
    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr(resource, "setrlimit", lambda _, limits: chosen.append(limits))
    server._raise_open_file_limit()
    assert chosen == [(10_240, resource.RLIM_INFINITY)]
