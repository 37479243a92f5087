"""Children that are kept from one run to the next."""

import gc
import os
import subprocess
import sys

import psutil
import pytest

from exprser import Policy
from exprser_runtime import Job
from exprser_runtime.engines.local import idle

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there are no child processes")

COUNT = Job.lines().count()


def kept():
    return {child.pid for _, _, child in idle._idle}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "in").write_text("a\nb\n")
    idle._end_all()
    yield lambda job=COUNT, **options: job.collect(tmp_path / "in", workers=2, **options)
    idle._end_all()


def test_the_next_job_runs_in_the_same_child(run):
    assert run() == [2]
    first = kept()
    assert run(Job.lines().map(str.upper)) == ["A", "B"]
    assert kept() == first and len(first) == 1


def test_someone_elses_payload_has_children_of_its_own(run):
    assert run(Job.deserialize(COUNT.serialize())) == run(isolate=True) == [2]
    assert not kept()


def test_a_child_is_not_used_under_another_policy(run):
    run()
    [first] = kept()
    assert run(policy=Policy(max_steps=5000)) == [2]
    assert not psutil.pid_exists(first)


def test_a_child_that_died_while_idle_costs_no_attempt(run, tmp_path):
    run()
    [first] = kept()
    psutil.Process(first).kill()
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
    results = []
    assert (COUNT.run(tmp_path / "in", results, workers=2).retries, results) == (0, [2])


def test_an_old_child_is_replaced(run, monkeypatch):
    run()
    first = kept()
    monkeypatch.setattr(idle, "IDLE_SECONDS", 0)
    assert run() == [2]
    assert kept() - first


def test_a_fork_leaves_its_parents_children_alone(tmp_path):
    (tmp_path / "in").write_text("a\nb\n")
    script = """if True:
        import os, sys
        from exprser_runtime import Job
        from exprser_runtime.engines.local.idle import _idle
        job = Job.lines().count()
        job.collect("in", workers=2)
        child = _idle[0][2]
        if not (pid := os.fork()):
            print(job.collect("in", workers=2), _idle[0][2].pid == child.pid)
            sys.exit()
        os.waitpid(pid, 0)
        print(job.collect("in", workers=2), _idle[0][2] is child)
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
        from exprser_runtime.engines.local import idle
        gc.disable()
        job, ready = Job.lines().count(), idle.ready
        cycle = [job.stream("in", workers=2)]
        cycle += [cycle, next(cycle[0])]
        job.collect("in", workers=2)
        del cycle
        idle.ready = lambda *arguments: (gc.collect(), ready(*arguments))[1]
        print(job.collect("in", workers=2))
    """
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60) == "[3000]\n"


def test_the_collectors_pace_is_put_back_after_a_run(run):
    usual, during = gc.get_threshold(), []
    run(progress=lambda *_: during.append(gc.get_threshold()))
    assert gc.get_threshold() == usual != during[0]
