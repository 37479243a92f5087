"""Real HDFS and YARN. tests/test_one_answer.py runs every operator there."""

import io
import lzma
import re
import signal
import sys
import tarfile

import pytest

from clusters import saved
from command_line import started, wait_until
from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.execute.cluster.nodes import own_version
from nodes import flaky_url, packed_environment

pytestmark = pytest.mark.cluster

SPLIT_SIZE = "mapreduce.input.fileinputformat.split.maxsize"
KILLING = """
"$@" || exit
# The task has stored its part and its report, and now its container dies.
case $mapreduce_task_attempt_id in *_r_000001_0) kill -9 $PPID;; esac
"""


def test_files_keep_their_order_in_a_packed_environment_with_a_killed_task(yarn, tmp_path):
    days = {
        "1/a, é [x].log": [f"{n % 4} one" for n in range(8)],
        "1/deep/b.log.xz": [f"{n % 4} two" for n in range(8)],
        "2/large.log": [f"{n % 4} {n}" for n in range(1000)],
        "3.log": ["0 last"],
    }
    for name, lines in days.items():
        data = "\r\n".join(lines).encode()
        yarn.put(f"/logs/{name}", lzma.compress(data) if name.endswith(".xz") else data)
    yarn.put("/logs/_tmp/side.log", b"0 hidden")
    expected = {}
    for key, value in (line.split() for lines in days.values() for line in lines):
        expected.setdefault(key, []).append(value)
    (tmp_path / "killing.sh").write_text(KILLING)
    settings = {
        SPLIT_SIZE: 4000,
        "exprser.archives": f"{packed_environment(tmp_path, own_version())}#env",
        "exprser.command": f"sh {tmp_path}/killing.sh env/bin/python -m exprser_runtime",
        "exprser.staging": "hdfs:///jobs/staging",
    }
    job = Job.lines().map(lambda line: tuple(line.split())).group_by_key()
    summary = job.run(
        "hdfs:///logs/**/*.log*", "hdfs:///days", format="jsonl", engine=yarn.engine(2, settings)
    )
    assert list(map(tuple, Job.jsonl().collect(f"{yarn.web}/days"))) == list(expected.items())
    assert (summary.records_in, summary.retries) == (1017, 1)
    assert summary.notes == ("skipped 1 side file: hdfs:///logs/_tmp",)
    parts = [f"/days/part-0000{n}.jsonl" for n in range(2)]
    assert yarn.hdfs.find("/days") == ["/days/_SUCCESS", "/days/_manifest", *parts]
    assert all(map(yarn.hdfs.size, parts))
    assert yarn.hdfs.ls("/jobs/staging") == []


def test_a_node_that_cannot_read_is_tried_again_and_one_file_is_written(yarn):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("a.csv")).size = 6
        archive.addfile(member, io.BytesIO(b"n\n1\n2\n"))
    job = Job.csv().map(lambda row: int(row["n"]) * 2)
    with flaky_url("data", packed.getvalue()) as (url, statuses):
        summary = job.run(f"tar://*.csv::{url}", "hdfs:///one/a.jsonl", engine=yarn.engine())
    assert (statuses, summary.retries) == ([503, 200], 1)
    assert yarn.hdfs.ls("/one") == ["/one/a.jsonl"]
    assert yarn.hdfs.cat_file("/one/a.jsonl") == b"2\n4\n"
    with pytest.raises(ExprserError, match="output-exists"):
        job.run(["n", "1"], "hdfs:///one/a.jsonl", engine=yarn.engine())


def test_an_empty_folder_is_no_input(yarn):
    yarn.hdfs.mkdir("/empty")
    with pytest.raises(ExprserError, match="no-input"):
        Job.lines().collect("hdfs:///empty", engine=yarn.engine())


def test_another_version_on_a_node_is_named_as_the_cause(yarn, tmp_path):
    settings = {
        "exprser.archives": f"{packed_environment(tmp_path, '0.0.1')}#env",
        "exprser.command": "env/bin/python -m exprser_runtime",
        "mapreduce.map.maxattempts": 2,  # Hadoop tells its client nothing of a last attempt.
    }
    with pytest.raises(ExprserError, match=r"node-setup.*job_\d+_\d+ has another exprser"):
        Job.lines().collect(["a"], engine=yarn.engine(1, settings))


def test_ctrl_c_kills_the_job_whose_id_was_printed(yarn, tmp_path):
    (tmp_path / "in").write_text("a\n")
    stuck = f'exprser.command={sys.executable} -c "import signal; signal.pause()"'
    options = "--engine", "hadoop", "--classpath", yarn.classpath, "-D", stuck
    with started("run", saved(Job.lines(), tmp_path), tmp_path / "in", *options) as command:
        job = next(found[0] for line in command.stderr if (found := re.search(r"job_\w+", line)))
        command.send_signal(signal.SIGINT)
        assert command.wait(120) in (130, -signal.SIGINT)
    wait_until(lambda: yarn.outcome(job) != "UNDEFINED", yarn.daemons)
    assert yarn.outcome(job) == "KILLED"
