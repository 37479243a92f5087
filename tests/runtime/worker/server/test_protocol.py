"""The daemon as plain HTTP sees it."""

import gzip
import json
import shutil
import socket
import stat
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import msgpack
import psutil
import pytest

import exprser
import probes
from daemons import Daemon, answer_on
from exprser import serialize, values, wire
from exprser_runtime import Job
from exprser_runtime.sandbox import frames

LINES = Job.lines()
WORDS = LINES.flat_map(lambda line: line.split()).count_by_value()
JOINED = (
    Job.csv(name="orders")
    .key_by(lambda r: int(r["user"]))
    .join(Job.jsonl(name="users").key_by(lambda u: u["id"]))
    .map(lambda pair: (pair[1][1]["name"], pair[1][0]["item"]))
)
ORDERS, USERS = b"user,item\n1,tea\n2,jam\n", b'{"id": 1, "name": "Ada"}\n'


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("daemon"), "--host-functions", "probes") as started:
        yield started


def form(*parts, end=b"--B--\r\n"):
    head = b"--B\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n"
    return b"".join(head % part for part in parts) + end


def run_form(daemon, job, body):
    return daemon.run(job, body, Content_Type="multipart/form-data; boundary=B")


def test_start_up_names_the_layers_and_makes_a_private_token(daemon):
    assert daemon.url.startswith("http://127.0.0.1:")
    assert "seccomp allow-list" in daemon.said
    assert stat.S_IMODE(daemon.token_file.stat().st_mode) == 0o600
    assert len(daemon.token) >= 32
    assert daemon.token not in daemon.said


@pytest.mark.parametrize("given", [None, "Bearer", "Bearer wrong", "Basic {}", "Bearer {}x", "é"])
def test_everything_but_health_needs_the_token(daemon, given):
    header = given and given.format(daemon.token)
    assert daemon.request("GET", "/healthz", Authorization=header).status == 200
    for path in "/metrics", "/v1/jobs", daemon.path_for(LINES), "/healthz/", "/elsewhere":
        for method in "GET", "POST":
            answer = daemon.request(method, path, Authorization=header)
            assert answer.refusal == (401, "unauthorized")
            assert answer.headers["WWW-Authenticate"] == "Bearer"


def test_a_payload_is_answered_with_its_digest(daemon):
    (answer,) = daemon.request("POST", "/v1/jobs", JOINED.serialize()).lines
    assert answer["digest"] == exprser.digest(JOINED.serialize())
    assert {name: given["format"] for name, given in answer["inputs"].items()} == {
        "orders": "csv",
        "users": "jsonl",
    }


def test_a_bare_expression_maps_json_lines(daemon):
    answer = daemon.run(serialize(lambda r: r["n"] + 1), b'{"n": 1}\n\n{"n": 2}')
    assert answer.records == [2, 3]
    assert answer.lines[-1]["summary"]["records_out"] == 2


@pytest.mark.parametrize("line", [b"1", b"x", "é".encode(), b"\xff"])
def test_the_last_line_is_ascii_and_spaced_as_documented(daemon, line):
    answer = daemon.run(LINES.map(int), line)
    last = answer.body.splitlines()[-1].decode("ascii")
    assert last.endswith(f', "request": "{answer.headers["Exprser-Request"]}"}}')
    assert last.startswith(
        '{"summary": {"records_in": 1, ' if line == b"1" else '{"error": {"code": '
    )


def test_an_empty_body_gives_only_a_summary(daemon):
    assert daemon.run(WORDS, b"").records == []


def test_no_record_can_pass_for_the_end_of_a_stream(daemon):
    echo = serialize(lambda r: r)
    earlier = daemon.run(echo, b"1").body.splitlines()[-1]
    answer = daemon.run(echo, earlier)
    ends = [line["request"] == answer.headers["Exprser-Request"] for line in answer.lines]
    assert ends == [False, True]


def test_msgpack_keeps_exact_types(daemon):
    job = LINES.map(lambda line: (line.encode(), {len(line)}))
    answer = daemon.run(job, b"ab\n", Accept="application/msgpack")
    items = msgpack.Unpacker()
    items.feed(answer.body)
    (kind, output, data), (end, summary) = items
    assert (kind, output, values.decode(data)) == ("records", "", [(b"ab", {2})])
    assert (end, summary["records_in"]) == ("summary", 1)


def test_several_outputs_are_labelled(daemon):
    job = Job.outputs(loud=LINES.map(str.upper), total=LINES.count())
    assert daemon.run(job, b"a\n").records == [["loud", "A"], ["total", 1]]


def test_named_inputs_may_come_in_any_order_and_in_several_files(daemon):
    body = form(
        (b'name="users"', USERS),
        (b'name="orders"; filename="a.csv"', ORDERS),
        (b'name=orders; filename="b.csv.gz"', gzip.compress(b"item,user\npie,1\n")),
    )
    assert run_form(daemon, JOINED, body).records == [["Ada", "tea"], ["Ada", "pie"]]


def test_parts_are_found_wherever_their_boundaries_fall(daemon):
    sizes = range((256 << 10) - 8, (256 << 10) + 8)
    body = b"preamble\r\n" + form(*[(b'name="input"', b"\r\n-" + b"x" * n) for n in sizes])
    job = LINES.map(len).filter(bool)
    assert run_form(daemon, job, body).records == [n + 1 for n in sizes]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (form((b'name="orders"', ORDERS)), "missing-input"),
        (form((b'name="orders"', ORDERS), (b'name="user"', USERS)), "unknown-input"),
        (form((b'name="orders"', ORDERS), (b'name="users"', USERS), end=b""), "bad-multipart"),
        (form((b'name="orders"', ORDERS), (b'name="users"', USERS), end=b"--B"), "bad-multipart"),
        (form((b"nameless", b"")), "bad-multipart"),
        (form((b'name="orders"; line=x', b""), (b'name="users"; line=x', b"")), "bad-multipart"),
        (b"", "bad-multipart"),
    ],
    ids=range(7),
)
def test_a_wrong_form_is_refused(daemon, body, code):
    assert run_form(daemon, JOINED, body).refusal == (400, code)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_curl_alone_is_enough(daemon, tmp_path):
    files = {"job": JOINED.serialize(), "o.csv": ORDERS, "u.jsonl": USERS * 50_000}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    def curl(path, *options):
        command = ["curl", "-q", "-sS", "--noproxy", "*", "--oauth2-bearer", daemon.token]
        out = subprocess.check_output([*command, *options, daemon.url + path], cwd=tmp_path)
        return [json.loads(line) for line in out.splitlines()]

    digest = curl("/v1/jobs", "--data-binary", "@job")[0]["digest"]
    *records, end = curl(f"/v1/jobs/{digest}/run", "-F", "orders=@o.csv", "-F", "users=@u.jsonl")
    assert records == [["Ada", "tea"]] * 50_000
    assert end["summary"]["joins"][0]["unmatched_left"] == 1


def test_a_gzip_body_is_read(daemon):
    assert daemon.run(LINES, gzip.compress(b"a\n"), Content_Encoding="gzip").records == ["a"]


def test_a_client_that_sends_everything_first_does_not_deadlock(daemon):
    line = b"x" * 999 + b"\n"
    assert daemon.run(LINES, line * 20_000).records == ["x" * 999] * 20_000


def test_results_flow_while_input_is_still_coming(daemon):
    with daemon.begin(LINES.map(str.upper), b"first\n") as connection:
        seen = b""
        while b'"FIRST"' not in seen:
            seen += connection.recv(4096)
    assert b"summary" not in seen


def test_a_shuffle_gives_the_answer_of_a_plain_loop(daemon):
    text = "\n".join(f"w{n % 997} w{n % 13}" for n in range(60_000))
    expected = sorted(map(list, Counter(text.split()).items()))
    assert [daemon.run(WORDS, text.encode()).records for _ in range(2)] == [expected] * 2


def test_a_bad_record_ends_the_stream_with_its_place(daemon):
    job = LINES.map(lambda line: int(line))
    answer = daemon.run(job, b"1\nx\n3\n")
    assert (answer.error["code"], answer.error["span"]["line"]) == ("bad-record", 2)
    assert b"summary" not in answer.body and not answer.complete
    assert daemon.run(job, b"x\n").refusal == (422, "bad-record")
    skipped = daemon.run(job, b"1\nx\n3\n", "?on_error=skip")
    assert (skipped.records, skipped.lines[-1]["summary"]["rejected"]) == ([1, 3], 1)


@pytest.mark.parametrize("header", ["close", "keep-alive"])
def test_an_early_answer_reaches_a_client_that_is_still_sending(daemon, header):
    body = b"x\n" * 5_000_000
    assert daemon.run(LINES.map(int), body, Connection=header).refusal == (422, "bad-record")
    assert daemon.run(LINES.take(1), body, Connection=header).records == ["x"]
    assert daemon.request("POST", "/v1/jobs/0/run", body, Connection=header).status == 404


def test_errors_are_json_with_codes(daemon):
    path = daemon.path_for(LINES)
    nonsense = wire.Envelope(wire.FUNCTION, b"\x01").seal()
    for method, target, body, status, code in [
        ("POST", "/v1/jobs", b"", 400, "not-a-payload"),
        ("POST", "/v1/jobs", LINES.serialize()[:-2], 400, "damaged-payload"),
        ("POST", "/v1/jobs", serialize(lambda a, b: a), 400, "wrong-arity"),
        ("POST", f"/v1/jobs/{'0' * 64}/run", b"", 404, "unknown-job"),
        ("POST", path + "?on_error=ignore", b"", 400, "bad-request"),
        ("POST", path + "?on_error=report", b"", 400, "bad-request"),
        ("POST", path + "?surprise=1", b"", 400, "bad-request"),
        ("POST", path + "?format=tsv", b"", 400, "bad-request"),
        ("POST", daemon.path_for(JOINED), b"", 400, "missing-input"),
        ("GET", path, None, 405, "method-not-allowed"),
        ("GET", "/", None, 404, "not-found"),
    ]:
        answer = daemon.request(method, target, body)
        assert answer.refusal == (status, code)
        assert answer.headers["Content-Type"] == "application/json"
    assert daemon.request("POST", "/v1/jobs", nonsense).error["type"] == "PayloadError"


def test_a_huge_request_head_is_cut_off(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port)) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        with pytest.raises(ConnectionError):
            for _ in range(100):
                connection.sendall(b"x" * (1 << 20))


def test_a_body_that_is_too_large_is_refused_unread(daemon):
    with daemon.begin(LINES, b"x", length=1 << 40) as connection:
        assert answer_on(connection).refusal == (413, "body-too-large")


@pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")
def test_children_are_confined_and_have_no_environment(daemon):
    job = serialize(lambda path: [probes.succeeds("read", path), probes.environment()])
    assert daemon.run(job, json.dumps(str(daemon.token_file)).encode()).records == [[False, {}]]
    for child in daemon.children():
        with suppress(psutil.NoSuchProcess):
            assert "A_SECRET" not in child.environ()


def test_a_host_function_cannot_carry_data_between_requests(daemon):
    path = daemon.path_for(serialize(lambda x: probes.remember(x)))
    assert [daemon.request("POST", path, x).records for x in (b"1", b"2")] == [[[1]], [[2]]]


def test_a_child_is_kept_warm_for_its_own_job_only(daemon):
    def children_for(constant):
        before = daemon.metric("exprser_children_started")
        job = serialize("lambda x: [k, x]", names={"k": constant})
        assert [daemon.run(job, b"%d" % n).records for n in (1, 2)] == [
            [[constant, n]] for n in (1, 2)
        ]
        return daemon.metric("exprser_children_started") - before

    assert [children_for(k) for k in ("one", "two", "one")] == [1, 1, 0]


@pytest.mark.parametrize("answer", [["summary", {"records_in": "many"}], ["started", {}], 7])
def test_a_forged_summary_is_an_error(daemon, answer):
    frame = frames.pack(frames.MESSAGE, answer).hex()
    assert daemon.run(LINES.map(lambda f: probes.forge(f)), frame).refusal == (500, "bad-reply")


def test_the_audit_log_has_a_line_a_request_and_nothing_private(daemon):
    job = LINES.map(lambda line: int(line) + 31337)
    path, before = daemon.path_for(job), len(daemon.audit)
    good = daemon.request("POST", path, b"8675309\n5\n")
    daemon.request("POST", path, b"confidential\n")
    daemon.request("GET", f"/{daemon.token}", Authorization="Bearer guess")
    lines = daemon.audit[before:]
    assert [line["outcome"] for line in lines] == ["ok", "bad-record", "unauthorized"]
    assert lines[0]["digest"] == exprser.digest(job.serialize())
    assert lines[0]["request"] == good.headers["Exprser-Request"]
    assert [lines[0][name] for name in ("records_in", "records_out", "bytes_in")] == [2, 2, 10]
    told = json.dumps(lines) + daemon.said + daemon.request("GET", "/metrics").body.decode()
    assert not any(word in told for word in ("confidential", "guess", daemon.token))


def test_metrics_count_requests(daemon):
    daemon.run(LINES, b"")
    name = 'exprser_requests_total{outcome="ok",route="run"}'
    before = daemon.metric(name)
    daemon.run(LINES, b"")
    assert daemon.metric(name) == before + 1
