import click
import pytest
from click.testing import CliRunner

import command_line
import exprser
from exprser.wire import signing
from exprser_runtime import Job
from exprser_runtime.cli.commands import cli


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signing.keygen("ann")
    (tmp_path / "job.xpr").write_bytes(Job.lines().map(str.upper).serialize())


def invoke(*arguments, code=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.mark.parametrize("name", cli.list_commands(None))
def test_an_option_that_takes_one_value_cannot_be_repeated(name):
    for option in cli.get_command(None, name).params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            twice = option.opts[0], "1", f"{option.opts[-1]}=2"
            assert "can be given only once" in invoke(name, "job.xpr", *twice, code=2)


def test_a_policy_without_keys_runs_neither_source_nor_payloads(tmp_path):
    (tmp_path / "policy.toml").write_text("trusted_keys = []")
    (tmp_path / "job.py").write_text("raise SystemExit(0)")
    for job, code in [("job.py", "source-not-allowed"), ("job.xpr", "unsigned-payload")]:
        for command in ("run", "map"):
            done = command_line.exprser(command, job, "--policy", "policy.toml", code=1)
            assert code in done.stderr


def test_sign_shows_the_job_and_verify_shows_the_approval():
    shown = invoke("sign", "job.xpr", "--key", "ann.key", "--expires", "2999-01-31", "--note", "ok")
    assert "upper" in shown and "until 2999-01-31T00:00:00Z" in shown
    signing.keygen("bob")
    assert "ann (" in invoke("sign", "job.xpr", "--key", "bob.key", "--trust", "ann.pub")
    verified = invoke("verify", "job.xpr", "--trust", "ann.pub")
    assert "signed by ann (" in verified and "expires 2999-01-31T00:00:00Z, note 'ok'" in verified
    assert "already expired" in invoke("sign", "job.xpr", "--key", "ann.key", "--expires", "0s")
    assert "signature-expired" in invoke("verify", "job.xpr", "--trust", "ann.pub", code=1)
    assert "90d" in invoke("sign", "job.xpr", "--key", "ann.key", "--expires", "soon", code=2)


def test_a_payload_with_an_error_finding_is_signed_only_by_force(tmp_path):
    payload = exprser.serialize("lambda s: s == API_KEY", names={"API_KEY": "sk-4f9a8b7c6d5e4f3a"})
    (tmp_path / "leak.xpr").write_bytes(payload)
    refused = invoke("sign", "leak.xpr", "--key", "ann.key", code=1)
    assert "captured-credential" in refused and "4f9a8b7c" not in refused
    assert (tmp_path / "leak.xpr").read_bytes() == payload
    invoke("sign", "leak.xpr", "--key", "ann.key", "--force")
    invoke("verify", "leak.xpr", "--trust", "ann.pub")
    (tmp_path / "bad.xpr").write_bytes(payload[:-1])
    assert "damaged-payload" in invoke("sign", "bad.xpr", "--key", "ann.key", "--force", code=1)
