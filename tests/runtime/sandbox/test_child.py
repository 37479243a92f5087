import os
import signal
import subprocess
import sys
from pathlib import Path

import msgpack
import psutil
import pytest

import exprser
import probes
from daemons import ENVIRONMENT, eventually
from exprser import ExprserError, LimitError, Policy
from exprser_runtime.sandbox import carry, frames, lending
from exprser_runtime.sandbox.child import ChildDied, ready, spawn
from exprser_runtime.sandbox.limits import Limits
from exprser_runtime.sandbox.template import Template

ENTRY = "probes:evaluate"
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp and RLIMIT_AS")


def ask(child, text, descriptors=()):
    child.send(text, descriptors)
    return child.receive(60)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def template():
    started = Template(ENTRY, Policy(), Limits(timeout=0.5, memory=64 << 20, spill=1 << 20))
    yield started
    started.close()


@pytest.fixture
def child(template):
    with template.fork() as forked:
        yield forked


def test_a_child_inherits_no_environment_and_no_descriptor(monkeypatch, tmp_path):
    monkeypatch.setenv("A_SECRET", "hunter2")
    with open(tmp_path / "open", "w") as file:
        os.set_inheritable(file.fileno(), True)
        with spawn(ENTRY) as child:
            assert ask(child, "[dict(os.environ), sys.flags.hash_randomization]") == [{}, 0]
            process = psutil.Process(child.pid)
            assert "A_SECRET" not in process.environ()
            assert file.name not in [found.path for found in process.open_files()]


def test_starting_and_closing_children_leaks_no_descriptors(template):
    template.fork().close()
    before = psutil.Process().num_fds()
    for _ in range(10):
        with template.fork() as child:
            assert ask(child, "1") == 1
    eventually(lambda: psutil.Process().num_fds() <= before)


def test_descriptors_and_large_messages_cross(child, tmp_path):
    (tmp_path / "input").write_bytes(b"handed over")
    with open(tmp_path / "input") as file:
        text = f"[os.read(fds[0], 99), b'x' * 3_000_000, {'y' * 1_000_000!r}]"
        assert ask(child, text, [file.fileno()]) == [b"handed over", b"x" * 3_000_000, "y" * 10**6]


def test_ready_gives_only_children_that_have_answered(template):
    with template.fork() as quiet, template.fork() as asked:
        assert ready([quiet, asked], 0) == []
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
    with spawn(ENTRY, limits=Limits(cpu=1)) as child, pytest.raises(LimitError, match="cpu-limit"):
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
    assert type(carry.error_from(["SystemExit", "code", "", "", None])) is ExprserError


@pytest.mark.parametrize("start", ["spawn(ENTRY)", "Template(ENTRY, Policy(), Limits()).fork()"])
@linux
def test_a_busy_child_dies_with_its_parent(start):
    script = f"""
from exprser import Policy
from exprser_runtime.sandbox.child import Limits, spawn
from exprser_runtime.sandbox.template import Template
ENTRY = {ENTRY!r}
child = {start}
child.layers()
child.send("sum(range(10**10))")
print(child.pid, flush=True)
child.receive()
"""
    command = [sys.executable, "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    eventually(lambda: has_ended(pid), 10)


def test_forks_outlive_their_template_and_it_is_replaced(template):
    with template.fork() as first:
        psutil.Process(first.pid).parent().kill()
        with template.fork() as second:
            assert (ask(first, "1"), ask(second, "2")) == (1, 2)
    eventually(lambda: has_ended(first.pid))


@linux
def test_a_spawned_confined_child_borrows_what_it_has_not_loaded():
    with spawn(ENTRY, limits=Limits(5, 1 << 28, 9, 1 << 20), confine=True) as child:
        assert child.layers() == [
            *("child process", "empty environment", "compute deadline", "memory limit"),
            *("CPU limit", "spill limit", "seccomp allow-list"),
        ]
        assert ask(child, "'あ'.encode('shift_jis')") == "あ".encode("shift_jis")
        assert ask(child, "__import__('zoneinfo').ZoneInfo('Asia/Tokyo').key") == "Asia/Tokyo"
        assert ask(child, "__import__('msgspec').json.decode('[1]')") == [1]
        assert ask(child, f"succeeds('read', {__file__!r})") is False
        with pytest.raises(ExprserError, match="ModuleNotFoundError"):
            ask(child, "__import__('daemons')")


def test_only_public_code_is_lent(tmp_path, monkeypatch):
    (tmp_path / "secrets.py").write_text("PASSWORD = 'hunter2'")
    (tmp_path / "settings.py").write_text("PASSWORD = 'hunter2'")
    monkeypatch.syspath_prepend(tmp_path)
    assert Path(lending.find("secrets").origin).parent == Path(os.__file__).parent
    for name in "settings", "json/../settings", "json..decoder", "", "os.missing":
        assert lending.find(name) is None


@linux
def test_a_zone_name_cannot_reach_another_file(child, tmp_path):
    (tmp_path / "private").write_text("hunter2")
    reader = "__import__('zoneinfo')._common.load_tzdata"
    for key in str(tmp_path / "private"), "../" * 12 + str(tmp_path / "private")[1:]:
        with pytest.raises(ExprserError, match="ZoneInfoNotFoundError"):
            ask(child, f"{reader}({key!r}).read()")


def test_a_host_function_that_a_child_cannot_import_is_refused_by_name():
    @exprser.host_function("probe.local")
    def local(): ...

    assert carry.travels(Policy(host_functions=[probes]))
    assert not carry.travels(Policy(host_functions=[local]))
    with pytest.raises(ExprserError, match=r"host-not-importable.*probe\.local"):
        spawn(ENTRY, Policy(host_functions=[local]))
