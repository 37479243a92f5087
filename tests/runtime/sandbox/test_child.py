import os
import signal
import subprocess
import sys

import msgpack
import psutil
import pytest

import exprser
import probes
from daemons import ENVIRONMENT, eventually
from exprser import ExprserError, LimitError, Policy
from exprser_runtime.sandbox import frames, messages
from exprser_runtime.sandbox.limits import Limits
from exprser_runtime.sandbox.parent.pool import Pool
from exprser_runtime.sandbox.parent.process import ChildDied, ready
from exprser_runtime.sandbox.setup import Setup

ENTRY = "probes:evaluate"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp and RLIMIT_AS")


def ask(child, text, descriptors=()):
    child.send(text, descriptors)
    return child.receive()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def pool():
    started = Pool(Setup(ENTRY, Limits(timeout=0.5, memory=64 << 20, spill=1 << 20)), 1)
    yield started
    started.close()


@pytest.fixture
def child(pool):
    started = pool.start()
    yield started
    pool.release(started)


def test_a_child_inherits_no_environment_and_no_descriptor(monkeypatch, tmp_path):
    monkeypatch.setenv("A_SECRET", "hunter2")
    with open(tmp_path / "open", "w") as file:
        os.set_inheritable(file.fileno(), True)
        with probes.evaluator() as child:
            assert ask(child, "[dict(os.environ), sys.flags.hash_randomization]") == [{}, 0]
            process = psutil.Process(child.pid)
            assert "A_SECRET" not in process.environ()
            assert file.name not in [found.path for found in process.open_files()]


def test_starting_and_closing_children_leaks_no_descriptors(pool):
    pool.start().close()
    before = psutil.Process().num_fds()
    for _ in range(10):
        with pool.start() as child:
            assert ask(child, "1") == 1
    eventually(lambda: psutil.Process().num_fds() <= before)


def test_descriptors_and_large_messages_cross(child, tmp_path):
    (tmp_path / "input").write_bytes(b"handed over")
    with open(tmp_path / "input") as file:
        text = f"[os.read(fds[0], 99), b'x' * 3_000_000, {'y' * 1_000_000!r}]"
        assert ask(child, text, [file.fileno()]) == [b"handed over", b"x" * 3_000_000, "y" * 10**6]


def test_ready_gives_only_children_that_have_answered(pool):
    with pool.start() as quiet, pool.start() as asked:
        assert not asked.has_reply()
        asked.send("1")
        assert ready([quiet, asked]) == [asked]


def test_the_deadline_stops_a_single_c_call(child):
    with pytest.raises(LimitError, match="timeout"):
        ask(child, "sum(range(10**12))")
    assert child.closed


def test_waiting_and_earlier_batches_do_not_count_against_the_deadline(child):
    assert ask(child, "deadline.wait(time.sleep, 0.7)") is None
    assert len(ask(child, "[(time.sleep(0.1), deadline.tick()) for _ in range(7)]")) == 7


@linux
def test_memory_is_limited(child):
    assert ask(child, "allocate(16 << 20)") == 16 << 20
    with pytest.raises(LimitError, match=r"out-of-memory.*64 MiB"):
        ask(child, "allocate(128 << 20)")


def test_spill_space_is_limited(child, tmp_path):
    with open(tmp_path / "spill", "wb") as file, pytest.raises(LimitError, match="spill-limit"):
        ask(child, "[os.write(fds[0], bytes(1 << 19)) for _ in range(9)]", [file.fileno()])
    assert (tmp_path / "spill").stat().st_size == 1 << 20


def test_processor_time_is_limited():
    with probes.evaluator(Limits(cpu=1)) as child, pytest.raises(LimitError, match="cpu-limit"):
        ask(child, "sum(range(10**12))")


def test_a_killed_child_is_told_apart_from_a_failed_one(child):
    with pytest.raises(ExprserError, match=r"child-failed.*ZeroDivisionError"):
        ask(child, "1 / 0")
    os.kill(child.pid, signal.SIGKILL)
    with pytest.raises(ChildDied, match="signal 9"):
        ask(child, "1")


def test_an_error_keeps_its_class_and_fields(child):
    with pytest.raises(exprser.PayloadError) as here:
        exprser.deserialize(b"junk")
    with pytest.raises(exprser.PayloadError) as there:
        ask(child, "exprser.deserialize(b'junk')")
    assert there.value.as_dict() == here.value.as_dict()


@pytest.mark.parametrize(
    "frame",
    [
        frames.HEADER.pack(frames.MESSAGE, 2**32 - 1),
        frames.HEADER.pack(frames.MESSAGE, 1) + b"\xc1",
        frames.HEADER.pack(frames.MESSAGE, 5) + b"\xdd\xff\xff\xff\xff",
        frames.HEADER.pack(frames.MESSAGE, 5000) + b"\x91" * 5000,
        frames.pack(frames.MESSAGE, msgpack.ExtType(1, b"x")),
        frames.pack(9, None),
        frames.pack(frames.ERROR, ["LimitError", "a code\nwith a line end", "", "", None]),
        frames.pack(frames.ERROR, {"not": "an error"}),
    ],
    ids=range(8),
)
def test_a_forged_reply_ends_the_child(child, frame):
    with pytest.raises(ExprserError, match="bad-reply"):
        ask(child, f"forge({frame.hex()!r})")
    assert child.closed


def test_a_forged_error_cannot_choose_another_exception_class():
    assert type(messages.error_from(["SystemExit", "code", "", "", None])) is ExprserError


@linux
def test_a_busy_child_dies_with_its_parent():
    script = """
import probes
with probes.evaluator() as child:
    child.send("sum(range(10**10))")
    print(child.pid, flush=True)
    child.receive()
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    eventually(lambda: has_ended(pid), 10)


def test_forks_outlive_their_server_and_it_is_replaced(pool):
    with pool.start() as first:
        psutil.Process(first.pid).parent().kill()
        with pool.start() as second:
            assert (ask(first, "1"), ask(second, "2")) == (1, 2)
    eventually(lambda: has_ended(first.pid))


@linux
def test_a_confined_child_has_loaded_what_a_job_needs():
    with probes.evaluator(Limits(5, 1 << 28, 9, 1 << 20), confined=True) as child:
        assert child.layers == [
            *("child process", "empty environment", "compute deadline", "memory limit"),
            *("CPU limit", "spill limit", "seccomp allow-list"),
        ]
        assert ask(child, "'あ'.encode('shift_jis')") == "あ".encode("shift_jis")
        assert ask(child, "__import__('zoneinfo').ZoneInfo('Asia/Tokyo').key") == "Asia/Tokyo"
        assert ask(child, "__import__('msgspec').json.decode('[1]')") == [1]
        assert ask(child, f"succeeds('read', {__file__!r})") is False
        with pytest.raises(ExprserError, match="ModuleNotFoundError"):
            ask(child, "__import__('daemons')")


@linux
def test_a_users_module_does_not_stand_in_for_pythons_own(tmp_path, monkeypatch):
    (tmp_path / "statistics.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with probes.evaluator(confined=True) as child:
        assert ask(child, "__import__('statistics').median([1, 2, 9])") == 2


def test_a_host_function_that_a_child_cannot_import_is_refused_by_name():
    @exprser.host_function("probe.local")
    def local(): ...

    assert messages.hosts_are_importable(Policy(host_functions=[probes]))
    assert not messages.hosts_are_importable(Policy(host_functions=[local]))
    with pytest.raises(ExprserError, match=r"host-not-importable.*probe\.local"):
        messages.host_modules(Policy(host_functions=[local]))
