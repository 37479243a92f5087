"""Checkpoints, signals and the terminal."""

import hmac
import json
import os
import pty
import random
import select
import signal
import subprocess
import sys
import time
from unittest import mock

import pytest

import exprser as language
import plain_windows
from clusters import saved
from command_line import exprser, started, wait_until
from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.execute.live import run
from exprser_runtime.io import follow
from exprser_runtime.io.checkpoint import Checkpoint
from plain_windows import text, windowed

SUMS = windowed(Job.jsonl(), size=10, lateness=3).reduce_by_key(lambda a, b: a + b)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def append(events, path="app.log"):
    with open(path, "a") as file:
        file.write(text(events))


def at(*times):
    return [("k", time, 1) for time in times]


def parts(folder="out"):
    lines = []
    for name in sorted(os.listdir(folder) if os.path.isdir(folder) else ()):
        if name.startswith("part-"):
            with open(os.path.join(folder, name)) as file:
                lines += file
    return [(tuple(key), value) for key, value in map(json.loads, lines)]


def rejected_lines():
    with open("rejects") as file:
        return [json.loads(line)["line"] for line in file]


def disordered(count, seed=1):
    draw = random.Random(seed)
    lags = draw.choices([0, 2, 30], [30, 30, 1], k=count)
    return [(draw.choice("abc"), n - lag, n) for n, lag in enumerate(lags)]


def expected_of(events):
    kept, late = plain_windows.on_time(events, size=10, lateness=3)
    sums = {}
    for key, second, value in kept:
        window = second // 10 * 10, second // 10 * 10 + 10, key
        sums[window] = sums.get(window, 0) + value
    return sorted(sums.items()), [position + 1 for position in late]


def checkpointed(job=SUMS, source="app.log", sink="out", **options):
    return job.run(source, sink, **{"checkpoint": "state", "format": "jsonl"} | options)


# Each fork commits after every few records, and dies by SIGKILL a random time after it starts.
KILLER = """
import os, random, signal, sys, time
from exprser_runtime import Job
from exprser_runtime.execute.live import run
from exprser_runtime.io import follow
run._COMMIT_SECONDS = run._COMMIT_SPACING = 0
follow.PORTION = follow._FIRST_READ = 600
job, draw, kills = Job.deserialize(open("job.xpr", "rb").read()), random.Random(7), 0
job.collect(iter(['{"k": "k", "t": 1, "v": 1}']))
while True:
    ready, tell = os.pipe()
    if not (pid := os.fork()):
        status = lambda _: os.write(tell, b".")
        options = {"checkpoint": "state", "rejects": "rejects", "format": "jsonl"}
        job.run("app.log", "out", status=status, **options)
        os._exit(0)
    os.close(tell)
    if kills % 4:  # The others die while they start or resume.
        os.read(ready, 1)
    time.sleep(draw.uniform(0, 0.02))
    os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    os.close(ready)
    if code != -signal.SIGKILL:
        sys.exit(code or print(kills))
    kills += 1
    if kills == 60:
        follow.PORTION = 1 << 20
"""


def test_kill_9_at_random_moments_loses_and_doubles_nothing(tmp_path):
    append(events := disordered(30_000))
    saved(SUMS, tmp_path)
    kills = subprocess.check_output([sys.executable, "-c", KILLER], timeout=300)
    assert int(kills) >= 30
    assert (parts(), rejected_lines()) == expected_of(events)
    assert [name for name in os.listdir("out") if name.startswith(".part")] == []
    counts = json.loads((tmp_path / "out/_manifest").read_text())["counts"]
    assert (counts["records_in"], counts["records_out"]) == (len(events), len(parts()))


class Crash(BaseException):
    pass


def test_a_crash_at_each_write_to_disk_loses_and_doubles_nothing(monkeypatch):
    append(events := disordered(90, seed=3))
    monkeypatch.setattr(run, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(run, "_COMMIT_SPACING", 0)
    monkeypatch.setattr(follow, "_FIRST_READ", 2000)
    for moment in range(100):
        os.makedirs(str(moment))
        with monkeypatch.context() as patch:
            patch.chdir(str(moment))
            try:
                with mock.patch("os.fsync", side_effect=[None] * moment + [Crash]):
                    checkpointed(source="../app.log", rejects="rejects")
                break
            except Crash:
                with mock.patch("os.fsync"):
                    checkpointed(source="../app.log", rejects="rejects")
            assert (parts(), rejected_lines()) == expected_of(events)
    assert moment > 10
    assert expected_of(events)[1]


def test_sigterm_commits_and_the_same_command_goes_on(tmp_path):
    command = ["run", saved(SUMS, tmp_path), "app.log", "-o", "out", "--format", "jsonl"]
    command += ["--checkpoint", "state"]
    append(at(1, 2, 14))
    with started(*command, "--follow") as process:
        wait_until(parts, process)
        assert "checkpoint-locked" in exprser(*command, code=1).stderr
        process.terminate()
        assert (process.wait(60), process.stderr.read()) == (0, "")
    assert parts() == [((0, 10, "k"), 2)]
    assert not os.path.exists("out/_SUCCESS")
    append(at(15, 21))
    exprser(*command)
    assert parts() == [((0, 10, "k"), 2), ((10, 20, "k"), 2), ((20, 30, "k"), 1)]
    assert os.path.exists("out/_SUCCESS")


def test_a_run_resumes_from_another_working_folder(monkeypatch):
    append(at(1))
    checkpointed()
    monkeypatch.chdir("out")
    assert checkpointed(source="../app.log", sink=".", checkpoint="../state").records_in == 0


def test_a_finished_run_reads_only_what_is_new_and_closes_no_window_twice():
    append(at(1, 2))
    checkpointed()
    assert checkpointed().records_in == 0
    append(at(3, 11))
    with pytest.raises(ExprserError, match="it is late"):
        checkpointed()
    assert checkpointed(rejects="rejects").rejected == 1
    assert parts() == [((0, 10, "k"), 2), ((10, 20, "k"), 1)]


@pytest.mark.parametrize("format", ["csv", "parquet", "records"])
def test_each_part_is_a_whole_file_of_each_output(format):
    rows = Job.jsonl().map(lambda e: {"t": str(e["t"])})
    job = Job.outputs(all=rows, none=rows.filter(lambda r: False))
    for second in 1, 2:
        append(at(second))
        checkpointed(job, format=format, compression="gzip")
    assert len(os.listdir("out/all")) == 3
    assert getattr(Job, format)().collect("out/all") == [{"t": "1"}, {"t": "2"}]
    assert getattr(Job, format)().collect("out/none") == []


def test_a_checkpoint_of_another_run_is_refused():
    least = language.param("least", int)
    job = Job.jsonl().filter(lambda e: e["t"] > least.value)
    append(at(1))
    append(at(1), "other.log")
    checkpointed(job, params={"least": 1})
    others = {
        "digest": {"job": SUMS, "params": None},
        "parameters": {"params": {"least": 2}},
        "inputs": {"source": "other.log"},
        "output": {"sink": "elsewhere"},
        "format": {"format": "csv"},
    }
    for difference, options in others.items():
        with pytest.raises(ExprserError, match=difference) as caught:
            checkpointed(**{"job": job, "params": {"least": 1}} | options)
        assert caught.value.code == "foreign-checkpoint"


def test_a_run_that_committed_nothing_leaves_the_checkpoint_free_for_the_mended_job():
    append(at(1))
    with pytest.raises(ExprserError, match="its time is"):
        checkpointed(Job.jsonl().key_by(len).window(str, size=5).count_by_key())
    checkpointed()
    assert parts() == [((0, 10, "k"), 1)]


def test_a_file_that_is_read_to_its_end_has_its_last_row_checked(tmp_path):
    (tmp_path / "sales.csv").write_text("item,qty\ntea,1\njam,2\nTotal,3\n")
    with pytest.raises(ExprserError) as caught:
        checkpointed(Job.csv(), "sales.csv")
    assert caught.value.code == "totals-row"


def test_a_damaged_checkpoint_is_refused_and_the_output_is_left(tmp_path):
    append(at(1))
    checkpointed()
    whole = (file := tmp_path / "state/checkpoint").read_bytes()
    flipped = whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:]
    for damaged in b"", whole[:-1], flipped, whole.replace(b"point 1", b"point 2", 1):
        file.write_bytes(damaged)
        with pytest.raises(ExprserError) as caught:
            checkpointed()
        assert caught.value.code == "bad-checkpoint"
    file.unlink()
    with pytest.raises(ExprserError, match="holds output"):
        checkpointed()
    assert parts() == [((0, 10, "k"), 1)]


def test_a_folder_of_other_files_is_not_taken_for_a_checkpoint():
    append(at(1))
    with Checkpoint(".", {}) as checkpoint, pytest.raises(ExprserError, match=r"holds app\.log"):
        checkpoint.load()


def test_what_cannot_be_resumed_takes_no_checkpoint():
    append(at(1))
    for code, options in [
        ("not-live", {"source": iter([])}),
        ("not-exact", {"job": Job.jsonl().sample(0.5)}),
        ("needs-window", {"job": Job.jsonl().count()}),
        ("bad-setting", {"engine": "hadoop"}),
        ("bad-output-path", {"checkpoint": "out/_state"}),
        ("bad-output-path", {"rejects": "state/rejects"}),
    ]:
        with pytest.raises(ExprserError) as caught:
            checkpointed(**options)
        assert caught.value.code == code


def test_a_refused_output_leaves_the_earlier_rejects(tmp_path):
    append(at(1, 25, 3))
    checkpointed(rejects="rejects")
    with pytest.raises(ExprserError, match="cannot take a stream"):
        checkpointed(checkpoint="new", sink="one.jsonl", rejects="rejects", overwrite=True)
    assert rejected_lines() == [3]


def test_a_checkpoint_holds_no_secret_and_no_field_that_is_not_read(tmp_path):
    (tmp_path / "key").write_bytes(key := b"0123456789abcdef" * 2)
    policy = language.Policy(secrets={"pepper": tmp_path / "key"})
    pepper = language.secret("pepper")
    pairs = Job.jsonl().key_by(lambda e: language.pseudonym(pepper, e["k"]))
    job = pairs.window(lambda e: e["t"], gap=10).count_by_key()
    append(at(1, 30))
    with pytest.raises(Crash):
        checkpointed(job, follow=True, policy=policy, status=mock.Mock(side_effect=Crash))
    data = (tmp_path / "state/checkpoint").read_bytes()
    name = hmac.new(key, b"k", "sha256").hexdigest()
    assert (name.encode() in data, key in data, b"unread" in data) == (True, False, False)
    checkpointed(job, policy=policy, isolate=True)
    assert parts() == [((1, 11, name), 1), ((30, 40, name), 1)]


def send(process, events):
    process.stdin.write(text(events))
    process.stdin.flush()


def test_a_pipe_gives_results_while_it_is_open_and_ctrl_c_gives_the_rest(tmp_path):
    with started("run", saved(SUMS, tmp_path), "--format", "jsonl") as process:
        send(process, at(1, 2, 14))
        assert process.stdout.readline() == '[[0,10,"k"],2]\n'
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stdout.read() == '[[10,20,"k"],1]\n'
        assert "open windows (1), whose results may be partial" in process.stderr.read()


def test_a_shuffle_with_no_window_gets_one_notice_on_an_open_pipe(tmp_path):
    with started("run", saved(Job.jsonl().count(), tmp_path)) as process:
        send(process, at(1, 2))
        assert "step 2 (count) has no window" in process.stderr.readline()
        assert process.communicate(timeout=60) == ("2\n", "")


def test_a_terminal_shows_the_status(tmp_path):
    append([("a", 61, 1), ("a", 75, 1), ("b", 76, 1)])
    terminal, far = pty.openpty()
    command = "run", saved(SUMS, tmp_path), "app.log", "--follow", "-o", "out"
    with started(*command, stderr=far):
        shown, deadline = "", time.monotonic() + 120
        while "lag" not in shown and time.monotonic() < deadline:
            shown += (
                os.read(terminal, 999).decode() if select.select([terminal], [], [], 1)[0] else ""
            )
    os.close(terminal)
    os.close(far)
    assert "records/s, watermark 1970-01-01 00:01:13Z, 2 open windows, lag 0 bytes" in shown
