import json
import os
import pty
import resource
import select
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import click
import pytest

from command_line import COMMAND, exprser
from daemons import eventually
from exprser.wire import signing
from exprser_runtime.cli.progress import Bar
from exprser_runtime.cli.running import bind_inputs

JOBS = """\
from exprser_runtime import Job

print("loading")
job = Job.lines().flat_map(str.split).count_by_value()
echo = Job.lines()
numbers = Job.lines().map(lambda line: int(line))
same = Job.records()
double = lambda value: value * 2
if __name__ == "__main__":
    raise SystemExit("never run by exprser")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("jobs.py").write_text(JOBS)
    Path("in.txt").write_text("b a\nb\n")


def start(*args, **streams):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *args], **pipes | streams)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
@pytest.mark.parametrize("args", [["run", "--help"], ["run"], ["map", "absent.xpr"]], ids=str)
def test_a_command_that_runs_nothing_leaves_no_orphan(args):
    script = """if True:
        import ctypes, psutil, subprocess, sys
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
        subprocess.run(sys.argv[1:], capture_output=True)
        print(psutil.Process().children())
    """
    assert subprocess.check_output([sys.executable, "-c", script, *COMMAND, *args]) == b"[]\n"


def test_help_is_given_where_no_child_can_start():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8))

    assert exprser("run", "--help", preexec_fn=limit).stdout.startswith("Usage:")


def test_results_alone_go_to_standard_output():
    done = exprser("run", "jobs.py", "in.txt")
    assert (done.stdout, done.stderr) == ("a\t1\nb\t2\n", "loading\n")


def test_a_payload_reads_standard_input_as_its_source_does():
    exprser("build", "jobs.py")
    done = exprser("run", "jobs.xpr", "--format", "jsonl", stdin="b a\nb\n")
    assert (done.stdout, done.stderr) == ('["a",1]\n["b",2]\n', "")


def test_a_lone_function_maps_json_lines():
    exprser("build", "jobs.py:double", "-o", "double.xpr")
    for job in ("jobs.py:double", "double.xpr"):
        assert exprser("run", job, stdin='2\n"a"\n').stdout == "4\naa\n"
    private, public = signing.keygen("team")
    assert "unsigned" in exprser("run", "double.xpr", "--trust", public, code=1).stderr
    Path("signed.xpr").write_bytes(signing.sign(Path("double.xpr").read_bytes(), private))
    assert exprser("run", "signed.xpr", "--trust", public, stdin="2").stdout == "4\n"


def test_jobs_chain_through_a_folder_that_is_not_overwritten_unasked():
    exprser("run", "jobs.py", "in.txt", "-o", "out", "--format", "records")
    assert sorted(os.listdir("out")) == ["_SUCCESS", "_manifest", "part-00000.records"]
    chained = exprser("run", "jobs.py:same", "out", "--columns", "word,n", "--raw-csv")
    assert chained.stdout == "word,n\na,1\nb,2\n"
    assert "--overwrite" in exprser("run", "jobs.py", "in.txt", "-o", "out", code=1).stderr
    exprser("run", "jobs.py", "in.txt", "-o", "out", "--overwrite")
    assert sorted(os.listdir("out")) == ["_SUCCESS", "_manifest", "part-00000.tsv"]
    refused = exprser("run", "jobs.py", "out", "-o", "out", "--overwrite", code=1)
    assert "output-is-input" in refused.stderr


def test_a_bad_record_fails_the_run_or_is_counted_and_kept():
    Path("in.txt").write_text("1\ntwo\n3\n")
    failed = exprser("run", "jobs.py:numbers", "in.txt", "-o", "out", code=1)
    assert "in.txt:2" in failed.stderr and "ValueError" in failed.stderr
    assert sorted(os.listdir()) == ["in.txt", "jobs.py"]
    done = exprser("run", "jobs.py:numbers", "in.txt", "--rejects", "rejects")
    assert done.stdout == "1\n3\n" and "1 rejected" in done.stderr
    kept = json.loads(Path("rejects").read_text())
    assert (kept["file"], kept["line"], kept["record"]) == ("in.txt", 2, "two")


@pytest.mark.parametrize(
    ("args", "code", "shown"),
    [
        (["absent.xpr"], 1, "absent.xpr: No such file"),
        (["in.txt"], 1, "not-a-payload"),
        (["jobs.py:nope"], 1, "name one of jobs.py:job, jobs.py:echo"),
        (["jobs.py", "absent*"], 1, "no file matches 'absent*'"),
        (["jobs.py", "--columns", "a", "--format", "tsv"], 2, "go with --format csv"),
    ],
)
def test_a_mistake_gets_a_message_and_an_exit_code(args, code, shown):
    assert shown in exprser("run", *args, code=code).stderr


@pytest.mark.parametrize("line", ["1 / 0", "def (", "Job.lines().map(lambda a, b: a)"])
def test_a_mistake_in_the_job_file_is_shown_at_its_line(line):
    Path("bad.py").write_text(f"from exprser_runtime import Job\n{line}\n")
    shown = exprser("run", "bad.py", code=1).stderr
    assert "bad.py:2" in shown and line in shown


def test_source_is_refused_unread_when_keys_are_trusted():
    _, public = signing.keygen("team")
    refused = exprser("run", "jobs.py", "--trust", public, code=1)
    assert "source-not-allowed" in refused.stderr and "loading" not in refused.stderr


def test_host_functions_come_from_a_module_in_the_working_folder():
    Path("geo.py").write_text(
        "import exprser\n@exprser.host_function('up')\ndef up(text):\n    return text.upper()\n"
    )
    Path("host.py").write_text(
        "from exprser_runtime import Job\nfrom geo import up\njob = Job.lines().map(up)"
    )
    exprser("build", "host.py")
    for job in ("host.py", "host.xpr"):
        assert "unknown-host-function" in exprser("run", job, "in.txt", code=1).stderr
        assert exprser("run", job, "in.txt", "--host-functions", "geo").stdout == "B A\nB\n"


def test_inputs_are_bound_by_name_but_a_path_may_hold_an_equals_sign():
    Path("year=2024").mkdir()
    assert bind_inputs(["year=2024", "year=20*"], ["input"])["input"].patterns == (
        "year=2024",
        "year=20*",
    )
    bound = bind_inputs(["a=x", "b=-", "a=y=z"], ["a", "b"])
    assert bound["a"].patterns == ("x", "y=z") and bound["b"] is sys.stdin.buffer
    for arguments in (["x"], ["a=x"], ["a=x", "b=y", "c=z"], ["a=-", "b=-"]):
        with pytest.raises(click.UsageError):
            bind_inputs(arguments, ["a", "b"])


@pytest.mark.parametrize("job", ["jobs.py:echo", "echo.xpr"])
def test_results_flow_as_input_arrives_and_a_closed_pipe_ends_the_run_quietly(job):
    exprser("build", "jobs.py:echo", "-o", "echo.xpr")
    with start("run", job, bufsize=0) as process:
        process.stdin.write(b"first\n")
        assert process.stdout.readline() == b"first\n"
        process.stdout.close()
        process.stdin.write(b"second\n")
        assert process.wait(30) == 141
        assert process.stderr.read() in (b"", b"loading\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_plain_error(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "wb") as full, start("run", "jobs.py", "in.txt", stdout=full) as process:
        shown = process.stderr.read().decode()
    assert process.returncode == 1 and "disk-full" in shown and "Exception" not in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_leaves_nothing(number):
    with start("run", "jobs.py:echo", "-o", "out") as process:
        process.stdin.write((b"x" * 999 + b"\n") * 20_000)  # Returns once most has been read.
        assert list(Path().glob(".exprser-*/part-*"))
        process.send_signal(number)
        assert process.wait(30) == 128 + number
        assert b"Traceback" not in process.stderr.read()
    assert sorted(os.listdir()) == ["in.txt", "jobs.py"]


def test_an_interrupt_while_the_command_starts_shows_no_traceback():
    Path("click.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    assert exprser("run", "job.xpr", code=130, env={"PYTHONPATH": "."}).stderr == "interrupted\n"


def test_a_killed_run_leaves_no_rejects_and_the_next_run_clears_the_rest():
    with start("run", "jobs.py:numbers", "-o", "out", "--rejects", "bad.jsonl") as process:
        process.stdin.write((b"x" * 999 + b"\n") * 10_000)
        process.kill()
    exprser("run", "jobs.py", "in.txt", "-o", "out")
    assert sorted(os.listdir()) == ["in.txt", "jobs.py", "out"]


def test_a_dash_for_the_output_is_standard_output():
    assert exprser("run", "jobs.py", "in.txt", "-o", "-").stdout == "a\t1\nb\t2\n"
    exprser("build", "jobs.py")
    with start("build", "jobs.py", "-o", "-") as process:
        assert process.stdout.read() == Path("jobs.xpr").read_bytes()
    assert sorted(os.listdir()) == ["in.txt", "jobs.py", "jobs.xpr"]


def test_a_file_that_is_no_payload_is_named():
    assert "payload\n  in.txt\n" in exprser("run", "in.txt", "jobs.py", code=1).stderr


def test_a_terminal_gets_a_summary_and_no_control_characters():
    Path("in.txt").write_text("\x1b]0;title\x07\n")
    ours, theirs = pty.openpty()
    shown = b""
    with start("run", "jobs.py:echo", "in.txt", stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert b"\\u001b]0;title\\u0007" in shown and b"\x07" not in shown
    assert b"1 record in, 1 out, 0 rejected" in shown


def test_the_bar_appears_though_no_task_has_ended(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    shown = b""
    with start("run", "jobs.py", stderr=theirs) as process:
        while b"reading" not in shown:
            assert select.select([ours], [], [], 60)[0]
            shown += os.read(ours, 4096)
        assert process.communicate(b"a\n")[0] == b"a\t1\n"
    os.close(ours)
    os.close(theirs)


def test_the_bar_shows_the_share_that_is_done(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with Bar() as bar:
        bar(42, 100)
        eventually(lambda: "42%" in capsys.readouterr().err)


def test_a_small_run_imports_nothing_heavy():
    traced = exprser("run", "jobs.py", "in.txt", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"rich", "fsspec", "msgspec", "astor", "tempfile", "subprocess"}


def test_every_command_has_help_with_examples():
    from exprser_runtime.cli.commands import cli

    context = click.Context(cli)
    for name in cli.list_commands(context):
        assert f"exprser {name}" in cli.get_command(context, name).epilog


def test_version_and_completion():
    assert exprser("--version").stdout.startswith("exprser 0.")
    asked = {
        "_EXPRSER_COMPLETE": "bash_complete",
        "COMP_WORDS": "exprser run --form",
        "COMP_CWORD": "2",
    }
    assert exprser(env=os.environ | asked).stdout == "plain,--format\n"


def test_host_functions_may_be_given_as_a_file():
    Path("lib").mkdir()
    marked = "import exprser\n@exprser.host_function('geo.code')\ndef code(n):\n    return -n\n"
    Path("lib/geo.py").write_text(marked + "job = lambda n: code(n)\n")
    exprser("build", "lib/geo.py", "-o", "geo.xpr")
    assert exprser("run", "geo.xpr", "--host-functions", "lib/geo.py", stdin="1").stdout == "-1\n"


@pytest.mark.parametrize("source", ["def job():\n    return Job.lines()", "job = Job.lines"])
def test_what_would_build_a_job_is_not_taken_for_one(source):
    Path("other.py").write_text(f"from exprser_runtime import Job\n{source}")
    assert "call what builds it" in exprser("run", "other.py", code=1).stderr


@pytest.mark.parametrize("command", [["run", "--workers", "1"], ["map"]])
def test_columns_do_not_bring_pandas_with_them(command, tmp_path):
    job = tmp_path / "job.py"
    job.write_text(
        "import atexit, sys\n"
        "from exprser_runtime import Job\n"
        "loaded = lambda: [n for n in ('pyarrow', 'pandas', 'numpy') if n in sys.modules]\n"
        "atexit.register(lambda: print(*loaded(), file=sys.stderr))\n"
        "job = Job.lines().flat_map(lambda line: line.split()).count_by_value()\n"
    )
    assert exprser(*command, job, stdin="to be or not to be\n" * 300_000).stderr == "pyarrow\n"


def test_a_signal_while_the_source_runs_is_not_its_failure():
    Path("slow.py").write_text("import signal\nsignal.raise_signal(signal.SIGTERM)\n")
    assert exprser("run", "slow.py", code=143).stderr == ""


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 0), (signal.SIGHUP, 129)])
def test_a_signal_closes_the_open_windows_of_a_followed_file(number, code):
    counts = "Job.jsonl().window(lambda t: t, size=60).count_by_key().values()"
    Path("live.py").write_text(f"from exprser_runtime import Job\njob = {counts}\n")
    Path("app.log").write_text('["k", 1]\n["k", 70]\n["k", 71]\n')
    command = [*COMMAND, "run", "live.py", "app.log", "--follow"]
    reset = partial(signal.signal, number, signal.SIG_DFL)  # The tests may run under nohup.
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=reset) as process:
        assert process.stdout.readline() == "1\n"
        process.send_signal(number)
        assert (process.stdout.read(), process.wait()) == ("2\n", code)
