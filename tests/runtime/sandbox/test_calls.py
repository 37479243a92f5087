import itertools
import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo, available_timezones

import psutil
import pytest

import exprser
import probes
from daemons import eventually
from exprser import ExprserError, LimitError, PayloadError, Policy, library, serialize
from exprser.wire import signing
from exprser_runtime import Job, Sandbox
from exprser_runtime.sandbox import frames

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp and RLIMIT_AS")
DOUBLE = serialize("lambda x: x * 2")


@exprser.host_function("test.triple")
def triple(x):
    return 3 * x


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox(Policy(host_functions=[probes, triple]), timeout=1, memory=128 << 20) as made:
        yield made


@pytest.fixture(scope="module")
def plain():
    with Sandbox() as made:
        yield made


def test_call_keeps_exact_types(sandbox):
    value = (
        {1: {2.5}},
        Decimal("1.10"),
        datetime(2024, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")),
        2**80,
    )
    assert repr(sandbox.call(serialize(lambda a, b: [a, b]), value, b"x")) == repr([value, b"x"])
    assert sandbox.call(serialize(lambda n: (i for i in range(n))), 3) == [0, 1, 2]


def test_map_gives_every_result_in_order(sandbox):
    assert sandbox.map(DOUBLE, range(5000)) == [x * 2 for x in range(5000)]
    assert sandbox.map(DOUBLE, []) == []


def test_imap_is_lazy_and_gives_what_came_before_an_exception(sandbox):
    assert list(itertools.islice(sandbox.imap(DOUBLE, itertools.count()), 3)) == [0, 2, 4]
    results = sandbox.imap(serialize(lambda x: 6 // x), [1, 2, 3, 6, 0, 1])
    assert [next(results) for _ in range(4)] == [6, 3, 2, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)


@pytest.mark.parametrize(
    ("function", "argument"),
    [
        (lambda d: d[(1, 2)], {}),
        (lambda s: int(s), "x"),
        (lambda s: json.loads(s), "{"),
        (lambda b: b.decode(), b"\xff"),
        (lambda s: Decimal(s), "x"),
        (lambda x: next(iter(x)), []),
    ],
)
def test_an_exception_keeps_its_type_and_text(sandbox, function, argument):
    with pytest.raises(Exception) as expected:
        function(argument)
    with pytest.raises(expected.type) as raised:
        sandbox.call(serialize(function), argument)
    assert raised.type is expected.type
    assert str(expected.value) in str(raised.value)


def test_both_walls_hold_and_the_sandbox_goes_on(sandbox):
    with pytest.raises(LimitError) as budget:
        sandbox.call(serialize(lambda n: "x" * n), 10**12)
    assert budget.value.code not in ("timeout", "out-of-memory")
    slow = serialize("lambda s: re.search('.*a.*b.*c.*d', s) is None")
    with pytest.raises(LimitError, match="timeout"):
        sandbox.call(slow, "abc" * 3000)
    assert sandbox.call(slow, "abcd") is False


@linux
def test_running_out_of_memory_fails_one_call(sandbox):
    payload = serialize(lambda n: probes.allocate(n))
    with pytest.raises(LimitError, match="out-of-memory"):
        sandbox.call(payload, 1 << 30)
    assert sandbox.call(payload, 5) == 5


def test_the_parent_keeps_the_deadline_if_the_child_will_not(sandbox):
    with pytest.raises(LimitError, match="timeout"):
        sandbox.call(serialize(lambda: probes.hang()))


def test_waiting_for_input_is_not_computing(sandbox):
    def slowly():
        yield 1
        time.sleep(1.2)
        yield 2

    assert sandbox.map(DOUBLE, slowly()) == [2, 4]


def test_bad_payloads_are_refused(plain):
    for payload, code in [
        (b"junk", "not-a-payload"),
        (DOUBLE[:-1], "damaged-payload"),
        (Job.lines().serialize(), "not-a-function"),
        (serialize(lambda x: triple(x)), "unknown-host-function"),
    ]:
        with pytest.raises(PayloadError, match=code):
            plain.call(payload, 1)


def test_the_policy_applies_in_the_child(tmp_path):
    key, public = signing.keygen(tmp_path / "reviewer")
    with Sandbox(Policy(trusted_keys=[public])) as strict:
        assert strict.call(signing.sign(DOUBLE, key), 2) == 4
        with pytest.raises(PayloadError, match="unsigned-payload"):
            strict.call(DOUBLE, 2)


def test_a_host_function_in_a_module_loaded_by_path_is_found(sandbox):
    assert sandbox.call(serialize(lambda x: triple(x)), 2) == 6


def test_a_host_function_keeps_nothing_between_calls(sandbox):
    payload = serialize(lambda x: probes.remember(x))
    assert [sandbox.call(payload, x) for x in "ab"] == [["a"], ["b"]]


def test_a_forged_answer_is_not_a_result(sandbox):
    for answer in [b"\x92\x01\x02", None], [b"\x90", [["SystemExit"], b"\x90"]], "junk":
        frame = frames.pack(frames.MESSAGE, answer).hex()
        with pytest.raises(ExprserError, match="bad-reply"):
            sandbox.call(serialize(lambda f: probes.forge(f)), frame)


def test_threads_get_their_own_answers(plain):
    payloads = [serialize("lambda x: (n, x)", names={"n": n}) for n in range(5)]
    with ThreadPoolExecutor(8) as threads:
        found = threads.map(lambda x: plain.call(payloads[x % 5], x), range(300))
        assert list(found) == [(x % 5, x) for x in range(300)]


def test_a_process_that_forks_does_not_share_its_children():
    script = """
import os, exprser, exprser_runtime
echo, sandbox = exprser.serialize("lambda x: x"), exprser_runtime.Sandbox()
sandbox.call(echo, 0)
other = os.fork()
assert all(sandbox.call(echo, (other, n)) == (other, n) for n in range(300))
if other:
    assert os.waitpid(other, 0)[1] == 0 and sandbox.call(echo, 1) == 1
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_a_closed_sandbox_says_so():
    sandbox = Sandbox()
    sandbox.close()
    with pytest.raises(ExprserError, match="sandbox-closed"):
        sandbox.call(DOUBLE, 1)


@pytest.fixture
def target(tmp_path, action):
    """Something of the test's own for `action` to be tried on."""
    if action.startswith(("signal", "trace")):
        with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=-1) as process:
            yield process.pid
            process.kill()
    elif action == "connect":
        with socket.create_server(("127.0.0.1", 0)) as server:
            yield server.getsockname()[1]
    elif action == "connect_unix":
        with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX):
            yield str(tmp_path / "s")
    else:
        (tmp_path / "file").write_text("private")
        yield str(tmp_path / "file")


@linux
@pytest.mark.parametrize("action", probes.ACTIONS)
def test_confinement_blocks_what_works_without_it(sandbox, action, target):
    assert sandbox.call(serialize(lambda a, t: probes.succeeds(a, t)), action, target) is False
    if action != "trace":  # Many systems forbid it between siblings anyway.
        with probes.evaluator() as unconfined:
            unconfined.send(f"succeeds({action!r}, {target!r})")
            assert unconfined.receive() is True


def ships(text):
    try:
        return bool(serialize(text))
    except exprser.CaptureError:
        return False


def test_every_example_of_the_library_works_inside(plain):
    entries = [entry for entry in library.entries() if not entry.mutates]  # Those need a helper.
    texts = [f"attempt(lambda: repr({text}), None)" for e in entries for text, _ in e.examples]
    # A few are for a newer Python or for PySpark, or show a call that is refused.
    texts = [text for text in texts if ships(f"lambda: {text}")]
    assert len(texts) > 0.9 * len(entries)
    for start in range(0, len(texts), 100):
        payload = serialize(f"lambda: [{', '.join(texts[start : start + 100])}]")
        found = exprser.deserialize(payload)(), plain.call(payload)
        for text, outside, inside in zip(texts[start:], *found):
            if outside and "{" not in outside and " at 0x" not in outside:  # Sets have no order.
                assert inside == outside, text
            assert (inside is None) == (outside is None), text


def test_every_codec_works_inside(plain):
    from exprser.library.encodings import CODECS

    payload = serialize(lambda name: exprser.attempt(lambda: "aé".encode(name, "replace"), None))
    assert plain.map(payload, sorted(CODECS)) == [
        *map(exprser.deserialize(payload), sorted(CODECS))
    ]


def test_every_time_zone_works_inside(plain):
    keys = sorted(key for key in available_timezones() if "localtime" not in key)
    offset = lambda key: datetime(2024, 7, 1, tzinfo=ZoneInfo(key)).strftime("%z %Z")
    assert plain.map(serialize(offset), keys) == [*map(offset, keys)]


def test_huge_integers_work_inside(plain):
    function = lambda n: (7**n // 3 ** (n // 2)) % 1000003
    assert plain.call(serialize(function), 20_000) == function(20_000)


def test_a_child_stays_warm_and_closing_leaves_nothing():
    process = psutil.Process()
    before = set(process.children(recursive=True)), process.num_fds()
    with Sandbox(memory="256M") as sandbox:
        assert sandbox.call(DOUBLE, 1) == 2
        warm = set(process.children(recursive=True))
        assert [sandbox.call(DOUBLE, n) for n in range(5)] == [0, 2, 4, 6, 8]
        assert set(process.children(recursive=True)) == warm
    eventually(lambda: process.num_fds() <= before[1])
    assert set(process.children(recursive=True)) <= before[0]
