"""Parameters, secrets, approvals and the manifest, on each engine."""

import hmac
import json
import os
import time
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

import exprser
from clusters import hadoop_engine, saved, sort, spark_session
from command_line import exprser as command
from exprser import ExprserError, Policy
from exprser.wire import signing
from exprser_runtime import Job, RecordError, Sandbox
from exprser_runtime.engines import hadoop, spark

KEY = b"sesame-0123456789"
DAY = exprser.param("day", date)
TAGS = exprser.param("tags", list[str], choices=["a", "b", "c"])
PEPPER = exprser.secret("pepper")
JOB = (
    Job.csv()
    .filter(lambda r: r["day"] == DAY.value.isoformat() and r["tag"] in TAGS.value)
    .map(lambda r: (exprser.pseudonym(PEPPER, r["user"]), int(r["qty"]) * DAY.value.day))
    .reduce_by_key(lambda a, b: a + b)
)
ROWS = [(f"2030-01-0{1 + n % 2}", "abc"[n % 3], f"u{n % 5}", n) for n in range(300)]
TEXT = "day,tag,user,qty\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
PARAMS = {"day": date(2030, 1, 2), "tags": ["a", "c"]}
OPTIONS = "--policy", "policy.toml", "--param", "day=2030-01-02", "--param", "tags=a,c"


def expected(day, tags, key=KEY):
    totals = Counter()
    for when, tag, user, qty in ROWS:
        if when == str(day) and tag in tags:
            totals[hmac.new(key, user.encode(), "sha256").hexdigest()] += qty * day.day
    return sorted(totals.items())


def printed(pairs):
    return "".join(f"{name}\t{total}\n" for name, total in pairs)


@pytest.fixture(autouse=True)
def policy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(TEXT)
    Path("pepper.key").write_bytes(KEY)
    Path("policy.toml").write_text('[secrets]\npepper = "pepper.key"\n')
    return Policy.from_file("policy.toml")


@pytest.mark.parametrize("settings", [{}, {"columnar": False}, {"workers": 2}, {"isolate": True}])
def test_each_run_has_its_own_values_and_key(policy, settings):
    for params, key in [(PARAMS, KEY), (PARAMS | {"tags": ["b"]}, KEY), (PARAMS, b"rotated")]:
        Path("pepper.key").write_bytes(key)
        results = JOB.collect("in.csv", params=params, policy=policy, **settings)
        assert results == expected(**params, key=key) != []


@pytest.mark.parametrize(
    ("params", "code"),
    [
        ({"day": PARAMS["day"]}, "missing-parameter"),
        (PARAMS | {"tags": ["z"]}, "bad-parameter-value"),
        (PARAMS | {"tag": "a"}, "unknown-parameter"),
        (PARAMS, "unknown-secret"),
    ],
)
def test_all_is_bound_before_input_is_read_or_output_is_made(params, code):
    lines = iter(TEXT.splitlines())
    with pytest.raises(ExprserError, match=code):
        JOB.run(lines, "out", params=params)
    assert next(lines) == "day,tag,user,qty" and not os.path.exists("out")


def test_the_summary_and_the_manifest_record_the_run_and_readers_skip_the_manifest(policy):
    summary = JOB.run("*.csv", "out", params=PARAMS, policy=policy)
    assert summary.params == PARAMS and "day=2030-01-02" in str(summary)
    assert json.loads(Path("out/_manifest").read_text()) == {
        "digest": exprser.digest(JOB.serialize()),
        "signers": [],
        "parameters": {"day": "2030-01-02", "tags": ["a", "c"]},
        "inputs": {"input": ["*.csv"]},
        "files": ["in.csv"],
        "counts": {"records_in": 300, "records_out": 5, "rejected": 0, "outputs": {}},
    }
    lines = []
    assert not Job.lines().run("out", lines).notes
    assert lines == printed(expected(**PARAMS)).splitlines()
    JOB.run("*.csv", "out", params=PARAMS, policy=policy, overwrite=True)


def test_a_lone_function_s_manifest_has_the_digest_that_was_signed():
    private, public = signing.keygen("ann")
    payload = signing.sign(exprser.serialize("lambda r: r + 1"), private)
    Path("f.xpr").write_bytes(payload)
    command("run", "f.xpr", "--trust", public, "-o", "out", stdin="1\n")
    manifest = json.loads(Path("out/_manifest").read_text())
    assert (manifest["digest"], manifest["signers"][0]["name"]) == (exprser.digest(payload), "ann")


def test_no_error_or_reject_holds_the_key(policy):
    Path("in.csv").write_text(TEXT + "2030-01-02,a,u1,many\n")
    with pytest.raises(RecordError) as caught:
        JOB.collect("in.csv", params=PARAMS, policy=policy)
    JOB.collect("in.csv", params=PARAMS, policy=policy, rejects="rejects.jsonl")
    for text in (str(caught.value), Path("rejects.jsonl").read_text()):
        assert "many" in text and "sesame" not in text
    assert "sesame" not in JOB.explain()


def test_the_command_line_and_the_pipe(tmp_path):
    file, answer = saved(JOB, tmp_path), printed(expected(**PARAMS))
    assert command("run", file, "in.csv", *OPTIONS).stdout == answer
    mapped = sort(command("map", file, *OPTIONS, stdin=TEXT).stdout)
    command("reduce", file, *OPTIONS, "-o", "out", stdin=mapped)
    assert Path("out/part-00000.tsv").read_text() == answer
    assert json.loads(Path("out/_manifest").read_text())["parameters"]["day"] == "2030-01-02"
    other = command("reduce", file, *OPTIONS[:-1], "tags=b", stdin=mapped, code=1)
    assert "not-map-output" in other.stderr
    assert "twice" in command("run", file, *OPTIONS, "--param", "tags=b", code=2).stderr
    bad = command("run", file, "in.csv", "--param", "day=today", code=1)
    assert "day=2030-01-31" in bad.stderr


def test_a_sandbox_binds_each_call(policy):
    payload = exprser.serialize(lambda s: (exprser.pseudonym(PEPPER, s), DAY.value.day))
    name = hmac.new(KEY, b"u", "sha256").hexdigest()
    with Sandbox(policy) as sandbox:
        for day in (1, 2, 1):
            params = {"day": date(2030, 1, day)}
            assert sandbox.call(payload, "u", params=params) == (name, day)
            assert sandbox.map(payload, "u", params=params) == [(name, day)]
        with pytest.raises(ExprserError, match="missing-parameter"):
            sandbox.call(payload, "u")


def test_neither_a_loaded_job_nor_a_warm_child_outlives_an_expiry(monkeypatch):
    private, public = signing.keygen("ann")
    policy, end = Policy(trusted_keys=[public]), datetime.now(UTC) + timedelta(days=1)
    function = signing.sign(exprser.serialize("lambda x: -x"), private, expires=end)
    signed = signing.sign(Job.records().serialize(), private, expires=end)
    job = Job.deserialize(signed, policy=policy)
    with Sandbox(policy) as sandbox:
        runs = [lambda: [-sandbox.call(function, 1)], lambda: job.collect([1], isolate=True)]
        assert [run() for run in runs] == [[1], [1]]
        monkeypatch.setattr(time, "time", end.timestamp)
        for run in runs:
            with pytest.raises(ExprserError, match="signature-expired"):
                run()


def test_hadoop_s_commands_hold_no_key(policy):
    commands = []
    engine = hadoop.Engine(dry_run=commands.append)
    JOB.run("in.csv", "out", params=PARAMS, policy=policy, engine=engine)
    assert commands and not any("sesame" in text or KEY.hex() in text for text in commands)


def keeps_parameters_and_field_policy(engine):
    fields = 'readable_fields = ["day", "tag", "qty"]\npseudonym_fields = ["user"]\n'
    Path("policy.toml").write_text(fields + Path("policy.toml").read_text())
    options = {"params": PARAMS, "policy": Policy.from_file("policy.toml"), "engine": engine}
    Path("in.csv").write_text(TEXT + "2030-01-02,a,private,many\n")
    JOB.run("in.csv", "out", rejects="rejects", **options)
    assert Path("out/part-00000.tsv").read_text() == printed(expected(**PARAMS))
    assert json.loads(Path("out/_manifest").read_text())["counts"]["records_in"] == 301
    JOB.run("in.csv", [], rejects="local", **options | {"engine": "local"})
    assert Path("rejects").read_text() == Path("local").read_text()
    assert "many" in Path("rejects").read_text() and "private" not in Path("rejects").read_text()
    with pytest.raises(ExprserError, match="user"):
        Job.csv().map(lambda r: r["user"]).collect("in.csv", **options | {"params": {}})


@pytest.mark.cluster
def test_hadoop():
    keeps_parameters_and_field_policy(hadoop_engine(1, 1 << 20))


@pytest.mark.cluster
def test_spark(tmp_path):
    with spark_session("local[1]", tmp_path) as session:
        keeps_parameters_and_field_policy(spark.Engine(session))
        assert "sesame" not in session.sparkContext.getConf().toDebugString()
