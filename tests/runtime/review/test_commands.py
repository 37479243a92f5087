import json
import os
import pty
import re
import shlex
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import exprser
from exprser import wire
from exprser_runtime import Job
from exprser_runtime.cli.commands import cli


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.xpr").write_bytes(Job.lines().map(lambda s: s + "[red]").serialize())
    Path("b.xpr").write_bytes(Job.lines().map("lambda s: math.sqrt(len(s))").serialize())
    Path("bad.py").write_text("import exprser\nexprser.serialize(lambda s: open(s))")
    Path("cut.xpr").write_bytes(Path("a.xpr").read_bytes()[:-3])
    Path("strict.toml").write_text('groups = ["builtins"]')
    Path("typo.toml").write_text("grups = []")


def run(command):
    return CliRunner().invoke(cli, shlex.split(command), catch_exceptions=False)


@pytest.mark.parametrize(
    ("command", "code", "said"),
    [
        ("inspect a.xpr", 0, "map(lambda s: s + '[red]')"),
        ("inspect cut.xpr", 1, "error[damaged-payload]"),
        ("diff a.xpr cut.xpr", 2, "altered\n  cut.xpr\n"),
        ("inspect bad.py", 1, "exprser build"),
        ("diff a.xpr a.xpr", 0, "no changes"),
        ("diff a.xpr b.xpr", 1, "+ library group math"),
        ("diff a.xpr cut.xpr", 2, "error[damaged-payload]"),
        ("review a.xpr b.xpr", 0, "2 files, 2 functions: no findings"),
        ("review bad.py", 1, "error[not-shippable]"),
        ("review bad.py --ignore not-shippable", 0, "no findings"),
        ("review bad.py --ignore nonsense", 2, "error[unknown-rule]"),
        ("review b.xpr --policy strict.toml", 1, "error[policy-breach]"),
        ("review a.xpr --policy typo.toml", 2, "unknown setting 'grups'"),
        ("review absent.py", 2, "No such file"),
        ("verify a.xpr", 2, "--trust"),
    ],
)
def test_commands_say_what_happened_and_exit_accordingly(command, code, said):
    result = run(command)
    assert (result.exit_code, said in result.output) == (code, True), result.output


def test_each_command_can_print_json():
    seen = json.loads(run("inspect b.xpr --format json").stdout)
    assert seen["digest"] == exprser.digest(Path("b.xpr").read_bytes())
    assert seen["steps"][1]["functions"] == {"function": "lambda s: math.sqrt(len(s))"}
    assert json.loads(run("diff a.xpr b.xpr --format json").stdout)["same"] is False
    [finding] = json.loads(run("review bad.py absent.py --format json").stdout)["findings"]
    assert (finding["id"], finding["file"], finding["line"]) == ("not-shippable", "bad.py", 2)
    assert json.loads(run("review a.xpr --format sarif").stdout)["runs"][0]["results"] == []


def test_only_a_payload_signed_by_a_trusted_key_verifies():
    assert run("keygen alice").exit_code == run("keygen mallory").exit_code == 0
    assert stat.S_IMODE(os.stat("alice.key").st_mode) == 0o600
    assert "key-exists" in run("keygen alice").output
    assert "unsigned-payload" in run("verify a.xpr --trust alice.pub").output
    assert run("sign a.xpr --key alice.key -o signed.xpr").exit_code == 0
    assert run("verify signed.xpr --trust alice.pub").exit_code == 0
    assert "untrusted-signer" in run("verify signed.xpr --trust mallory.pub").output
    body = wire.unseal(Path("b.xpr").read_bytes()).body
    forged = wire.unseal(Path("signed.xpr").read_bytes())._replace(body=body).seal()
    Path("forged.xpr").write_bytes(forged)
    for command in (
        "verify forged.xpr --trust alice.pub",
        "inspect forged.xpr",
        "review forged.xpr",
    ):
        result = run(command)
        assert result.exit_code == 1 and "bad-signature" in result.output


def test_signing_refuses_what_would_not_load_and_spares_the_key():
    run("keygen alice")
    key = Path("alice.key").read_bytes()
    assert run("sign b.xpr --key alice.key -o out.xpr --policy strict.toml").exit_code == 1
    assert run("sign a.xpr --key alice.pub -o out.xpr").exit_code == 1
    assert run("sign a.xpr --key alice.key -o ./alice.key").exit_code == 2
    assert Path("alice.key").read_bytes() == key and not Path("out.xpr").exists()


def test_a_terminal_gets_the_same_text_in_colour():
    Path("long.xpr").write_bytes(exprser.serialize(f"lambda s: s + '[red]{'x' * 300}[/red]'"))
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "exprser_runtime", "inspect", "long.xpr"]
    subprocess.run(command, stdout=theirs, check=True, env={"TERM": "xterm", "COLUMNS": "40"})
    shown = os.read(ours, 1 << 16).decode().replace("\r", "")
    os.close(ours)
    os.close(theirs)
    assert "\x1b[" in shown
    assert re.sub(r"\x1b\[[\d;]*m", "", shown) == run("inspect long.xpr").stdout


@pytest.mark.parametrize("hosts", ["geo/hosts.py", "geo.hosts", "geo"])
def test_a_review_imports_nothing_from_the_folder(hosts):
    trap = "open('ran', 'w')\n"
    Path("geo").mkdir()
    Path("click.py").write_text(trap)
    Path("geo/__init__.py").write_text(f"{trap}from .hosts import country")
    Path("geo/hosts.py").write_text(
        f"{trap}import exprser\n@exprser.host_function('geo.country')\ndef country(ip): ..."
    )
    country = exprser.host_function("geo.country")(lambda ip: ip)
    Path("host.xpr").write_bytes(Job.lines().map(country).serialize())
    command = [sys.executable, "-m", "exprser_runtime", "review", "host.xpr"]
    subprocess.run([*command, "--host-functions", hosts], check=True)
    for reading in ("inspect host.xpr", "diff host.xpr host.xpr"):
        assert run(f"{reading} --host-functions {hosts}").exit_code == 0
    assert not Path("ran").exists()


def test_a_payload_that_is_not_signed_yet_can_be_read_and_reviewed():
    run("keygen alice")
    Path("signed.toml").write_text('trusted_keys = ["alice.pub"]')
    assert run("inspect b.xpr --policy signed.toml").exit_code == 0
    assert "+ library group math" in run("diff a.xpr b.xpr --policy signed.toml").output
    found = run("review b.xpr --policy strict.toml --trust alice.pub").output
    assert "unsigned-payload" in found and "math" in found


def test_the_hook_reviews_the_files_that_it_is_given():
    hook = (Path(__file__).parents[3] / ".pre-commit-hooks.yaml").read_text()
    entry, files = (re.search(f"{key}: (.*)", hook)[1] for key in ("entry", "files"))
    chosen = [name for name in ("a.xpr", "bad.py", "strict.toml") if re.search(files, name)]
    result = run(" ".join([entry.removeprefix("exprser "), *chosen]))
    assert result.exit_code == 1 and "2 files" in result.output
