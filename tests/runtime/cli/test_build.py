from pathlib import Path

import pytest

from command_line import exprser
from exprser import digest
from exprser.wire import signing
from exprser_runtime import Job, review

SOURCE = "from exprser_runtime import Job\njob = Job.lines().map(lambda line: line[:{}])\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.py").write_text(SOURCE.format(1))


def test_build_writes_the_payload_and_prints_its_digest():
    printed = exprser("build", "job.py", "-o", "out.xpr").stdout
    payload = Path("out.xpr").read_bytes()
    assert payload == Job.lines().map(lambda line: line[:1]).serialize()
    assert printed == f"{digest(payload)}  out.xpr\n"


def test_a_signed_payload_passes_the_check_and_survives_a_rebuild_until_its_source_changes():
    exprser("build", "job.py")
    private, _ = signing.keygen("team")
    signed = signing.sign(Path("job.xpr").read_bytes(), private)
    Path("job.xpr").write_bytes(signed)
    exprser("build", "--check", "job.xpr")
    exprser("build", "job.py", "--check", "job.xpr")
    exprser("build", "job.py")
    Path("job.py").write_text(SOURCE.format(2))
    assert "stale-payload" in exprser("build", "job.py", "-o", "job.xpr", "--check", code=1).stderr
    assert Path("job.xpr").read_bytes() == signed
    exprser("build", "job.py")
    assert Job.deserialize(Path("job.xpr").read_bytes()).collect(["abc"]) == ["ab"]


def test_the_check_fails_without_a_payload_and_writes_none():
    exprser("build", "job.py", "--check", code=1)
    assert not Path("job.xpr").exists()


def test_build_replaces_nothing_but_a_payload():
    Path("notes.txt").write_text("precious")
    exprser("build", "job.py", "-o", "notes.txt", code=1)
    exprser("build", "job.py", "-o", "job.py", code=2)
    assert Path("notes.txt").read_text() == "precious"
    assert Path("job.py").read_text() == SOURCE.format(1)


FROZEN = """import os, tempfile
import exprser
from os import environ
from exprser_runtime import Job

DAY = environ["DAY"].strip()
tempfile.gettempdir()

@exprser.host_function("site.name")
def site():
    return os.environ["SITE"]

job = Job.lines().map(lambda line: (DAY, os.environ["REGION"], os.getenv("UNSET", "a"), site()))
"""


def test_build_and_review_name_the_environment_variables_that_are_frozen(monkeypatch):
    for name in ("DAY", "REGION", "SITE"):
        monkeypatch.setenv(name, "monday")
    assert exprser("build", "job.py").stderr == ""
    Path("job.py").write_text(FROZEN)
    note = exprser("build", "job.py").stderr
    assert "today's DAY, REGION, UNSET from" in note and "exprser.param" in note
    assert "monday" not in note
    for path, names in [("job.py", ["DAY", "REGION", "UNSET"]), ("job.xpr", ["REGION"])]:
        findings = [f for f in review.review(path).findings if f.id == "frozen-environment"]
        assert sorted(finding.message.split()[3] for finding in findings) == names


def test_build_warns_of_a_credential_without_showing_it():
    Path("job.py").write_text('PASSWORD = "hunter2hunter2"\njob = lambda row: row + PASSWORD\n')
    warning = exprser("build", "job.py").stderr
    assert "warning: `PASSWORD` looks like a credential" in warning and "hunter2" not in warning
