"""A protection that is asked for and missing is an error, and the parent keeps the deadline."""

import errno
import subprocess
import sys
from types import SimpleNamespace

import pytest

import probes
from command_line import exprser as command
from daemons import ENVIRONMENT
from exprser import LimitError, Policy, serialize
from exprser_runtime import Job, Sandbox
from exprser_runtime.sandbox.parent import pool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp")

STAND_INS = {
    "no library": "raise RuntimeError('Unable to find libseccomp')",
    "no kernel support": f"""
def ERRNO(number): return number
def SyscallFilter(action): raise OSError({errno.ENOSYS}, "Function not implemented")
""",
}
SCRIPT = """
import exprser
from exprser_runtime import Job, Sandbox
for allowed in False, True:
    for action in (
        lambda: Job.lines().collect(["a"], isolate=True, allow_unconfined=allowed),
        lambda: Sandbox(allow_unconfined=allowed).call(exprser.serialize("lambda: ['a']")),
    ):
        try:
            print(*action())
        except exprser.ExprserError as error:
            print(error.code)
"""


@pytest.mark.parametrize("lack", STAND_INS)
def test_without_seccomp_a_payload_runs_only_when_that_is_allowed(tmp_path, lack):
    (tmp_path / "pyseccomp.py").write_text(STAND_INS[lack])
    (job := tmp_path / "job.xpr").write_bytes(Job.lines().serialize())
    environment = {**ENVIRONMENT, "PYTHONPATH": str(tmp_path)}
    for words in ["run", job], ["map", job]:
        refused = command(*words, stdin="a\n", env=environment, code=1)
        assert "confinement-unavailable" in refused.stderr and not refused.stdout
        assert command(*words, "--allow-unconfined", stdin="a\n", env=environment).stdout
    told = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert told.split() == ["confinement-unavailable"] * 2 + ["a"] * 2


OVERRUN = Job.lines().map(lambda line: probes.overrun(line))


@pytest.mark.parametrize("isolate", [False, True])
def test_the_parent_stops_a_child_that_has_stopped_its_timer(isolate):
    with pytest.raises(LimitError, match="timeout"):
        OVERRUN.collect(
            ["60"], timeout=0.3, isolate=isolate, policy=Policy(host_functions=[probes])
        )


def test_the_pipe_stops_a_child_that_has_stopped_its_timer(tmp_path):
    (job := tmp_path / "job.xpr").write_bytes(OVERRUN.serialize())
    options = "--timeout", "0.3", "--host-functions", "probes"
    assert (
        "error[timeout]"
        in command("map", job, *options, stdin="60\n", env=ENVIRONMENT, code=1).stderr
    )


def test_waiting_for_a_live_input_is_off_the_parents_clock():
    with subprocess.Popen(
        ["sh", "-c", "echo a; sleep 1.6; echo b"], stdout=subprocess.PIPE
    ) as slow:
        assert list(Job.lines().stream(slow.stdout, timeout=0.6)) == ["a", "b"]


def test_a_platform_with_no_seccomp_says_once_which_layers_hold(tmp_path, monkeypatch, caplog):
    (tmp_path / "pyseccomp.py").write_text(STAND_INS["no library"])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(pool, "sys", SimpleNamespace(platform="darwin"))
    for _ in range(2):
        with Sandbox() as sandbox:
            assert sandbox.call(serialize("lambda: 1")) == 1
    [told] = caplog.messages
    assert "no seccomp" in told and "compute deadline" in told
