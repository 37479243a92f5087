"""Several teams on one worker: datasets, fair shares, reloads and the audit log."""

import datetime
import hashlib
import json
import os
import shutil
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

import exprser
import probes
from command_line import exprser as command
from daemons import Daemon, answer_on, eventually
from exprser import ExprserError
from exprser.wire import signing
from exprser_runtime import Job
from exprser_runtime.worker import Client

CARD = "4111111111111111"
CONFIG = """
metrics_token_file = "metrics.token"
[datasets]
orders = "data/orders-*.csv"
broken = "data/broken.csv"
absent = "data/absent.csv"
words = "data/words.txt"
semi = {path = "data/semi.txt", format = "csv", delimiter = ";", skip = 1}
[teams.growth]
token_file = "token"
datasets = ["orders", "broken", "absent", "words", "semi"]
[teams.risk]
token_file = "risk.token"
policy = "risk.toml"
datasets = ["orders"]
max_body = "1K"
"""
RISK = 'readable_fields = ["user", "qty"]\npseudonym_fields = ["card"]\n[secrets]\npepper = "key"\n'
LINES = Job.lines()
TOTALS = Job.csv().map(lambda r: (r["user"], int(r["qty"]))).reduce_by_key(lambda a, b: a + b)
WORDS = [f"w{n * 7919 % 1009}-{'x' * 90}" for n in range(60_000)]


def set_up(folder):
    (folder / "data").mkdir()
    files = {
        "data/orders-1.csv": f"user,qty,card\nada,1,{CARD}\nbob,2,{CARD}\n",
        "data/orders-2.csv": f"user,qty,card\nada,3,{CARD}\n",
        "data/broken.csv": f"user,qty\nada,1\nbob,x{CARD}\n",
        "data/semi.txt": "a title\nuser;qty\nada;7\n",
        "data/words.txt": "\n".join(WORDS),
        "risk.toml": RISK,
        "key": "k" * 32,
        "worker.toml": CONFIG,
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder / "worker.toml"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("teams")


@pytest.fixture(scope="module")
def daemon(folder):
    options = "--workers", "2", "--host-functions", "probes"
    with Daemon(folder, *options, config=set_up(folder)) as started:
        yield started


@pytest.fixture
def growth(daemon):
    with daemon.client() as client:
        yield client


@pytest.fixture
def risk(daemon, folder):
    with Client(daemon.url, token_file=folder / "risk.token") as client:
        yield client


def bearer(path):
    return f"Bearer {path.read_text().split()[0]}"


def code_of(action, *arguments, **options):
    with pytest.raises(ExprserError) as caught:
        action(*arguments, **options)
    return caught.value.code


def test_a_dataset_is_an_input_and_joins_an_upload(growth, risk):
    assert growth.collect(TOTALS, "dataset:orders") == [("ada", 4), ("bob", 2)]
    assert risk.collect(TOTALS, "dataset:orders") == [("ada", 4), ("bob", 2)]
    towns = Job.jsonl(name="towns").map(lambda r: (r["user"], r["town"]))
    sources = {"input": "dataset:orders", "towns": ['{"user": "bob", "town": "Oslo"}']}
    assert growth.collect(TOTALS.join(towns), sources) == [("bob", (2, "Oslo"))]


def test_plain_http_reads_a_dataset_as_json_lines(daemon):
    job = Job.outputs(totals=TOTALS, rows=Job.csv().count())
    records = daemon.run(job, b"", "?dataset.input=orders").records
    assert sorted(records, key=str) == [["rows", 3], ["totals", ["ada", 4]], ["totals", ["bob", 2]]]
    assert daemon.run(TOTALS, b"", "?dataset.input=semi").records == [["ada", 7]]
    assert daemon.run(TOTALS, b"", "?dataset.other=orders").refusal == (400, "unknown-input")


@pytest.mark.parametrize("name", ["words", "nothing", "../data/words.txt", "data/words.txt", ""])
def test_only_a_granted_name_is_a_dataset(risk, name):
    assert code_of(risk.collect, TOTALS, f"dataset:{name}") == "unknown-dataset"


def test_a_job_cannot_read_a_fixed_dataset_in_another_way(growth, risk):
    assert code_of(growth.collect, LINES, "dataset:semi") == "dataset-format"
    assert code_of(growth.collect, Job.csv(delimiter=","), "dataset:semi") == "dataset-format"
    shifted = Job.csv(skip=1).map(lambda r: r["user"])
    assert code_of(risk.collect, shifted, "dataset:orders") == "reader-not-allowed"


def test_the_teams_policy_parameters_and_limits_apply(daemon, growth, risk):
    pepper, least = exprser.secret("pepper"), exprser.param("least", int, min=1)
    day = exprser.param("day", datetime.date)
    rows = Job.csv().filter(lambda r: int(r["qty"]) >= least.value and day.value.year > 2000)
    job = rows.map(lambda r: exprser.pseudonym(pepper, r["card"]))
    params = {"least": 3, "day": datetime.date(2030, 1, 31)}
    [hidden] = risk.collect(job, "dataset:orders", params=params)
    assert len(hidden) == 64
    line = daemon.audit[-1]
    assert (line["team"], line["datasets"]) == ("risk", ["orders"])
    assert line["params"] == {"least": 3, "day": "2030-01-31"}
    params["least"] = 0
    assert code_of(risk.collect, job, "dataset:orders", params=params) == "bad-parameter-value"
    assert code_of(growth.register, job) == "unknown-secret"
    assert "field" in code_of(risk.register, Job.csv().map(lambda r: r["card"]))
    assert code_of(risk.collect, TOTALS, b"x" * 2000) == "body-too-large"


@pytest.mark.parametrize(
    ("job", "name"),
    [
        (TOTALS, "broken"),
        (TOTALS, "absent"),
        (Job.csv().map(lambda r: r["nothing"]), "orders"),
        (Job.jsonl(), "orders"),
        (Job.csv().map(lambda r: {}[r["card"]]), "orders"),
    ],
    ids=range(5),
)
def test_an_error_gives_a_reference_and_nothing_of_the_dataset(daemon, folder, job, name):
    answer = daemon.run(job, b"", f"?dataset.input={name}")
    told = answer.body.decode()
    assert not any(word in told for word in (CARD, "data/", ".csv", "qty", str(folder)))
    [(reference, details)] = daemon.audit[-1]["references"].items()
    assert reference in answer.error["message"] and details["code"] == answer.error["code"]
    assert CARD not in json.dumps(daemon.audit) + daemon.said


def test_rejects_name_the_step_and_the_operator_can_find_the_line(daemon, growth, tmp_path):
    rejects, results = tmp_path / "rejects.jsonl", []
    assert growth.run(TOTALS, "dataset:broken", results, rejects=rejects).rejected == 1
    [(reference, details)] = daemon.audit[-1]["references"].items()
    assert (results, details["place"][-12:]) == ([("ada", 1)], "broken.csv:3")
    kept = rejects.read_text()
    assert reference in kept and "step 2 (map)" in kept
    assert CARD not in kept and "broken" not in kept


def test_the_commands_list_and_read_datasets(daemon, folder, tmp_path):
    access = "--worker", daemon.url, "--token-file", folder / "risk.token"
    listed = command("datasets", *access).stdout
    assert listed == "dataset:orders\tany format\tqty, user; only as pseudonyms: card\n"
    (tmp_path / "job.xpr").write_bytes(TOTALS.serialize())
    command("submit", tmp_path / "job.xpr", "dataset:orders", *access, "-o", tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text() == "ada\t4\nbob\t2\n"


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
@pytest.mark.parametrize("uploaded", [False, True])
def test_a_large_job_uses_idle_cores_and_gives_them_up_under_load(daemon, growth, folder, uploaded):
    source = folder / "data/words.txt" if uploaded else "dataset:words"
    assert growth.collect(LINES.count_by_value(), source) == sorted(Counter(WORDS).items())
    pids = LINES.map(lambda line: probes.pid()).distinct()
    assert len(growth.collect(pids, source)) > 1
    if len(os.sched_getaffinity(0)) == 2:
        with daemon.begin(LINES, b"a\n") as other:
            other.recv(1, socket.MSG_PEEK)
            assert len(growth.collect(pids, source)) == 1


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_large_plain_body_of_lines_uses_idle_cores(growth):
    body = "\r\n".join(WORDS).encode()
    assert growth.collect(LINES, body) == WORDS
    assert len(growth.collect(LINES.map(lambda line: probes.pid()).distinct(), body)) > 1
    with pytest.raises(ExprserError) as caught:
        growth.collect(LINES.map(lambda line: line[0]).count(), body + b"\n\nlast")
    assert caught.value.span[:2] == ("<input>", len(WORDS) + 1)


@pytest.mark.parametrize("kind", ["csv", "json", "jsonl", "parquet", "records"])
def test_a_large_plain_body_may_be_in_any_format(growth, tmp_path, kind):
    rows = [{"word": hashlib.sha512(b"%d" % n).hexdigest()} for n in range(40_000)]
    Job.records().run(rows, path := tmp_path / f"in.{kind}")
    assert path.stat().st_size > 4 << 20
    assert growth.collect(getattr(Job, kind)(), path.read_bytes()) == rows


def test_a_team_cannot_get_the_pseudonym_of_a_guess_by_uploading_it(risk):
    pepper = exprser.secret("pepper")
    guesses, orders = Job.csv(name="guesses"), Job.csv(name="orders")
    hashed = orders.map(lambda r: (exprser.pseudonym(pepper, r["card"]), r["user"]))
    guessed = guesses.map(lambda r: (exprser.pseudonym(pepper, r["card"]), 1))
    upload = {"guesses": ["card", CARD]}
    assert code_of(risk.collect, guessed, upload) == "pseudonym-of-other-text"
    both = {**upload, "orders": "dataset:orders"}
    assert code_of(risk.collect, hashed.join(guessed), both) == "pseudonym-of-other-text"

    both["guesses"] = ["user", "bob"]
    by_user = hashed.map(lambda pair: (pair[1], len(pair[0])))
    joined = by_user.join(guesses.map(lambda r: (r["user"], 1)))
    assert risk.collect(joined, both) == [("bob", (64, 1))]


def test_one_team_cannot_find_anothers_job(daemon, folder):
    stored, other = daemon.path_for(TOTALS.take(77)), bearer(folder / "risk.token")
    answers = [
        daemon.request("POST", path, b"", Authorization=other)
        for path in (stored, f"/v1/jobs/{'0' * 64}/run")
    ]
    assert answers[0].refusal == (404, "unknown-job") and answers[0].error == answers[1].error
    metrics = daemon.request("GET", "/metrics", Authorization=other).body.decode()
    assert 'team="risk"' in metrics and "growth" not in metrics and "\nprocess_" not in metrics


def test_the_metrics_token_reads_every_team_and_nothing_else(daemon, folder):
    token = bearer(folder / "metrics.token")
    metrics = daemon.request("GET", "/metrics", Authorization=token).body.decode()
    assert all(f'exprser_running{{team="{name}"}}' in metrics for name in ("growth", "risk"))
    for method, path in ("POST", "/v1/jobs"), ("GET", "/v1/datasets"):
        assert daemon.request(method, path, Authorization=token).status == 401


def test_a_team_gets_its_share_while_another_holds_every_slot(daemon, risk):
    path = daemon.path_for(LINES)
    with ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(daemon.begin(path, b"a\n"))
        eventually(lambda: daemon.metric('exprser_queued{team="growth"}') == 1)
        assert risk.collect(TOTALS, "dataset:orders") == [("ada", 4), ("bob", 2)]
        assert daemon.metric('exprser_running{team="growth"}') == 2


def test_a_dataset_may_be_a_url(tmp_path):
    config = set_up(tmp_path)
    url = (tmp_path / "data/orders-2.csv").as_uri()
    config.write_text(CONFIG.replace("data/orders-*.csv", url))
    with Daemon(tmp_path, config=config) as daemon, daemon.client() as client:
        assert client.collect(TOTALS, "dataset:orders") == [("ada", 3)]


def test_a_reload_changes_tokens_and_policies_and_drops_no_request(tmp_path):
    config = set_up(tmp_path)
    (key, public), (other, stranger) = (signing.keygen(tmp_path / name) for name in ("ann", "eve"))
    with Daemon(tmp_path, config=config) as daemon, daemon.begin(LINES, b"a\n") as stream:
        stream.recv(1, socket.MSG_PEEK)
        path, old = daemon.path_for(LINES), daemon.token
        daemon.token_file.write_text(f"new\n{old}\n")
        assert daemon.reload()
        for daemon.token in old, "new":
            assert daemon.request("POST", path, b"b").records == ["b"]

        daemon.token_file.write_text("newer\n")
        for broken in "[teams", CONFIG.replace("risk.toml", "nowhere"), CONFIG + "memroy = 1":
            config.write_text(broken)
            assert not daemon.reload()
            assert daemon.request("POST", path, b"c").records == ["c"]

        (tmp_path / "growth.toml").write_text('trusted_keys = ["ann.pub"]')
        config.write_text(CONFIG.replace('"token"', '"token"\npolicy = "growth.toml"\ntimeout = 5'))
        assert daemon.reload()
        assert daemon.request("POST", path, b"d").refusal == (401, "unauthorized")
        daemon.token = "newer"
        assert daemon.request("POST", path, b"d").refusal == (403, "unsigned-payload")
        payload = signing.sign(LINES.serialize(), other)
        assert daemon.request("POST", "/v1/jobs", payload).refusal == (403, "untrusted-signer")
        assert daemon.audit[-1]["digest"] == exprser.digest(payload)
        assert daemon.run(signing.sign(payload, key), b"e").records == ["e"]
        signers = [daemon.audit[-1][name] for name in ("signers", "untrusted_signers")]
        assert signers == [[signing.fingerprint(public)], [signing.fingerprint(stranger)]]

        stream.sendall(b"2\r\nz\n\r\n0\r\n\r\n")
        assert answer_on(stream).records == ["a", "z"]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (("risk.token", "token"), "the same token"),
        (('["orders"]', '["ordres"]'), "unknown dataset"),
        (('format = "csv", ', ""), "no format"),
        (("delimiter", "delimeter"), "no option"),
        (('"1K"', '"lots"'), "max_body of risk"),
    ],
    ids=range(5),
)
def test_a_mistake_in_the_configuration_is_named(tmp_path, change, told):
    config = set_up(tmp_path)
    config.write_text(CONFIG.replace(*change))
    assert told in command("worker", "--port", "0", "--config", config, code=1).stderr


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_requests_are_refused_until_the_audit_log_can_be_written(tmp_path):
    (log := tmp_path / "log").symlink_to("/dev/full")
    with Daemon(tmp_path, "--audit-log", log) as daemon:
        for _ in range(2):
            answer = daemon.request("POST", "/v1/jobs", LINES.serialize())
            assert answer.refusal == (503, "audit-unavailable")
        assert daemon.request("GET", "/healthz").status == 503
        assert daemon.metric("exprser_audit_failures_total") == 1
        log.unlink()
        assert daemon.reload()
        assert daemon.run(LINES, b"a").records == ["a"]
    routes = [json.loads(line)["route"] for line in log.read_text().splitlines()]
    assert routes == ["accept", "accept", "run"]


def test_a_client_cannot_choose_its_logged_address(daemon):
    daemon.run(LINES, b"a", X_Forwarded_For="192.0.2.7")
    assert daemon.audit[-1]["client"] == "127.0.0.1"


NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
BUFFERING = {
    "streaming": "proxy_http_version 1.1; proxy_request_buffering off; proxy_buffering off;",
    "buffered": "proxy_http_version 1.1;",
    "http-1.0": "proxy_http_version 1.0;",
}


@pytest.fixture(scope="module")
def proxied(tmp_path_factory):
    """A worker, and nginx in front of it with a path for each way of buffering."""
    folder = tmp_path_factory.mktemp("nginx")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Daemon(folder, "--behind-proxy", "--client-timeout", "10") as daemon:
        places = "".join(
            f"location /{k}/ {{ proxy_pass {daemon.url}/; {v} }}" for k, v in BUFFERING.items()
        )
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; error_log error.log; events {{}}
            http {{
                access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                server {{
                    listen 127.0.0.1:{port}; client_max_body_size 1g;
                    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for; {places}
                }}
            }}""")
        with subprocess.Popen(
            [NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        ) as nginx:
            try:
                eventually((folder / "nginx.pid").exists)
                yield daemon, f"http://127.0.0.1:{port}"
            finally:
                nginx.terminate()


@pytest.mark.skipif(not (NGINX and shutil.which("curl")), reason="needs nginx and curl")
@pytest.mark.parametrize("mode", BUFFERING)
def test_behind_nginx_a_large_job_streams_and_a_failed_one_is_a_failed_transfer(
    proxied, mode, tmp_path
):
    (daemon, url), lines = proxied, [f"{n:099}" for n in range(200_000)]
    (tmp_path / "in").write_text("\n".join(lines))
    with Client(f"{url}/{mode}", daemon.token) as client:
        assert client.collect(LINES, tmp_path / "in") == lines
        assert client.collect(LINES, iter(lines[:20_000])) == lines[:20_000]
    curl = ["curl", "-q", "-sS", "--fail", "--noproxy", "*", "--oauth2-bearer", daemon.token]
    curl += ["-H", "X-Forwarded-For: 192.0.2.7", f"{url}/{mode}{daemon.path_for(LINES.map(int))}"]
    done = subprocess.run([*curl, "--data-binary", "@in"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.count(b"\n")) == (0, len(lines) + 1)
    assert [daemon.audit[-1][name] for name in ("client", "proxy")] == ["127.0.0.1"] * 2
    done = subprocess.run([*curl, "--data-binary", "1\n" * 9999 + "x"], capture_output=True)
    assert done.returncode and daemon.audit[-1]["outcome"] == "bad-record"
    assert mode == "http-1.0" or b"bad-record" in done.stdout


def test_a_manifest_names_the_signers_as_the_workers_policy_does(tmp_path):
    key, _ = signing.keygen(tmp_path / "ann")
    (tmp_path / "growth.toml").write_text('trusted_keys = ["ann.pub"]')
    config = tmp_path / "worker.toml"
    config.write_text('[teams.growth]\ntoken_file = "token"\npolicy = "growth.toml"')
    with Daemon(tmp_path, config=config) as daemon, daemon.client() as client:
        client.run(signing.sign(LINES.serialize(), key, note="fine"), ["a"], tmp_path / "out")
    [signer] = json.loads((tmp_path / "out/_manifest").read_text())["signers"]
    assert (signer["name"], signer["trusted"], signer["note"]) == ("ann", True, "fine")


def test_an_error_that_quotes_a_result_masks_a_credential(daemon):
    token = "q7Hs02kdLq81"
    answer = daemon.run(LINES.map(lambda line: (token, float(line))), b"nan")
    assert "MASKED" in str(answer) and token not in str(answer)
