"""Children that are kept from one run to the next."""

import gc
import os
import subprocess
import sys

import psutil
import pytest

from daemons import eventually
from exprser import LimitError, Policy
from exprser.compile import verify
from exprser_runtime import Job, shutdown
from exprser_runtime.execute import children
from exprser_runtime.sandbox.parent.pool import Pool
from exprser_runtime.sandbox.setup import Setup

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there are no child processes")

COUNT = Job.lines().count()


def kept():
    return {entry.child.pid for pool in children._pools.values() for entry in pool._idle}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "in").write_text("a\nb\n")
    shutdown()
    yield lambda job=COUNT, **options: job.collect(tmp_path / "in", workers=2, **options)
    shutdown()


def test_the_next_job_runs_in_the_same_child(run):
    assert run() == [2]
    first = kept()
    assert run(Job.lines().map(str.upper)) == ["A", "B"]
    assert kept() == first and len(first) == 1


def test_someone_elses_payload_has_children_of_its_own(run):
    assert run(Job.deserialize(COUNT.serialize())) == run(isolate=True) == [2]
    assert not kept()


def test_a_kept_child_runs_under_the_new_policy(run):
    run()
    with pytest.raises(LimitError):
        run(Job.lines().map(lambda line: line * 9999), policy=Policy(max_output_bytes=99))


def test_shutdown_ends_every_process_but_spares_a_run_under_way(run, tmp_path):
    before = set(psutil.Process().children(recursive=True))
    (tmp_path / "long").write_text(f"{'a' * 999}\n" * 3000)
    stream = Job.lines().map(len).stream(tmp_path / "long", workers=2)
    assert (next(stream), run(), run(isolate=True)) == (999, [2], [2])
    shutdown()
    assert list(stream) == [999] * 2999
    assert set(psutil.Process().children(recursive=True)) <= before
    assert run() == [2]


def test_a_child_that_died_while_idle_costs_no_attempt(run, tmp_path):
    run()
    [first] = kept()
    psutil.Process(first).kill()
    eventually(lambda: psutil.Process(first).status() == psutil.STATUS_ZOMBIE)
    results = []
    assert (COUNT.run(tmp_path / "in", results, workers=2).retries, results) == (0, [2])


def test_idle_processes_end_by_themselves_and_are_replaced():
    pool = Pool(Setup("probes:evaluate", confined=False, idle_seconds=0.1), 1)
    child = pool.start()
    server = psutil.Process(child.pid).parent()
    child.send("os._exit(0)")
    pool.release(child, "key")
    eventually(lambda: server.status() == psutil.STATUS_ZOMBIE)
    assert pool.idle("key") is None
    assert "child process" in pool.layers()


def test_a_fork_leaves_its_parents_children_alone(tmp_path):
    (tmp_path / "in").write_text("a\nb\n")
    script = """if True:
        import os, sys
        from exprser_runtime import Job
        from exprser_runtime.execute.children import _pools
        job = Job.lines().count()
        job.collect("in", workers=2)
        [pool] = _pools.values()
        child = pool._idle[0].child
        if not (pid := os.fork()):
            print(job.collect("in", workers=2), pool._idle[0].child.pid == child.pid)
            sys.exit()
        os.waitpid(pid, 0)
        print(job.collect("in", workers=2), pool._idle[0].child is child)
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "[2] False\n[2] True\n"


def test_a_fork_that_drops_a_stream_leaves_its_parents_run_alone(tmp_path):
    (tmp_path / "in").write_text(f"{'a' * 999}\n" * 3000)
    script = """if True:
        import os, sys
        from exprser_runtime import Job
        job = Job.lines().count().union(Job.lines(name="more").count())
        results = job.stream({"input": "in", "more": "in"}, workers=2)
        first = next(results)
        if not (pid := os.fork()):
            sys.exit(results.close())
        os.waitpid(pid, 0)
        print(first, *results)
    """
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "3000 3000\n"


def test_a_stream_may_be_collected_while_a_child_is_being_taken(tmp_path):
    (tmp_path / "in").write_text(f"{'a' * 999}\n" * 3000)
    script = """if True:
        import gc
        from exprser_runtime import Job
        from exprser_runtime.sandbox.parent.process import Child
        gc.disable()
        job, ready = Job.lines().count(), Child.has_reply
        cycle = [job.stream("in", workers=2)]
        cycle += [cycle, next(cycle[0])]
        job.collect("in", workers=2)
        del cycle
        Child.has_reply = lambda *arguments: (gc.collect(), ready(*arguments))[1]
        print(job.collect("in", workers=2))
    """
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60) == "[3000]\n"


def test_a_run_leaves_the_callers_process_as_it_was(run):
    def state():
        return gc.get_threshold(), gc.isenabled(), dict(os.environ), list(sys.meta_path)

    usual, during = state(), []
    run(progress=lambda *_: during.append(state()))
    assert during and all(each == usual for each in [*during, state()])


@pytest.mark.parametrize("columnar", [True, False])
def test_the_process_that_drives_an_isolated_run_compiles_no_code(tmp_path, monkeypatch, columnar):
    """The command line and the worker's driver are not confined, and both run this way."""
    (tmp_path / "in").write_text("".join(f"{n % 7} {n:80}\n" for n in range(30_000)) + "bad\n")
    pairs = Job.lines().map(lambda line: (line[0], int(line.split()[1])))
    totals = pairs.reduce_by_key(lambda a, b: a + b)
    job = Job.outputs(
        joined=pairs.join(totals).top(1, lambda pair: pair[1]),
        grouped=pairs.group_by_key().map_values(lambda ns: ns[0]).sort_by_key().take(1),
        report=totals.json_report(lambda key: key * 2, lambda total: total + 1),
        windows=pairs.window(lambda n: n, size=10**6).count_by_key().count(),
    )
    monkeypatch.setattr(verify, "_Verifier", None)
    options = {"columnar": columnar, "rejects": tmp_path / "rejects"}
    summary = job.run(tmp_path / "in", tmp_path / "out", isolate=True, **options)
    assert (summary.records_out, summary.rejected) == (10, 1)
    with pytest.raises(TypeError):
        job.collect(["1 2"])
