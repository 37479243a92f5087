"""The real hadoop-streaming jar on its local runner, with several splits and reducers."""

import gzip
import json
import os
import shlex
import subprocess
from collections import Counter

import pytest

from clusters import classpath, hadoop_engine, saved
from command_line import COMMAND, exprser, started
from exprser import ExprserError
from exprser_runtime import Files, Job
from exprser_runtime.engines import hadoop
from exprser_runtime.engines.hadoop import install
from nodes import with_damage_late

LINES = [f"w{n % 7} é{n % 31}\tw{n * n % 11}" for n in range(600)]
EXPECTED = Counter(" ".join(LINES).split())
WORDS = Job.lines().flat_map(lambda line: line.split())
COUNT = WORDS.count_by_value()
NO_HADOOP = {"PATH": os.devnull}


@pytest.fixture
def text(tmp_path):
    # Hadoop itself would skip this name, or take it for two.
    path = tmp_path / "_a, b.txt"
    path.write_text("\n".join(LINES), encoding="utf-8")
    return path


def reports(folder, pattern):
    return {path.name: json.loads(path.read_text()) for path in sorted(folder.glob(pattern))}


def test_a_dry_run_prints_a_command_for_each_stage_and_writes_nothing(text, tmp_path):
    file = saved(COUNT.sort_by(lambda pair: pair[1]), tmp_path)
    options = "--engine", "hadoop", "--dry-run", "--reducers", 4, "-D", "a.b=c d"
    done = exprser("run", file, text, "-o", tmp_path / "out", *options, env=NO_HADOOP)
    first, second, third = map(shlex.split, done.stdout.splitlines())
    assert first[:2] == ["mapred", "streaming"] and "a.b=c d" in first
    assert second[second.index("-input") + 1] == first[first.index("-output") + 1]
    assert [words[words.index("-numReduceTasks") + 1] for words in (second, third)] == ["4", "4"]
    assert not (tmp_path / "out").exists()


def test_hadoop_is_looked_for_in_its_home(text, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "mapred").touch(0o755)
    arguments = "run", saved(COUNT, tmp_path), text, "--engine", "hadoop"
    assert "error[no-hadoop]" in exprser(*arguments, env=NO_HADOOP, code=1).stderr
    done = exprser(*arguments, "--dry-run", env=NO_HADOOP | {"HADOOP_HOME": str(tmp_path)})
    assert done.stdout.startswith(f"{tmp_path}/bin/mapred streaming ")


def test_a_silent_task_repeats_its_status(tmp_path):
    told = {"mapreduce_task_partition": "0", "mapreduce_task_timeout": "40"}
    with started("map", saved(COUNT, tmp_path), env=os.environ | told) as task:
        assert {task.stderr.readline() for _ in range(3)} == {"reporter:status:exprser map\n"}


def test_a_failure_is_quoted_without_the_noise_of_java_logging():
    log = ["SLF4J: Failed to load class"] * 9 + ["mkdir: Permission denied", "\tat a.B(B.java:1)"]
    with pytest.raises(ExprserError) as failure:
        install.Outcome(1, log).check("making a folder")
    assert failure.value.message == "making a folder failed with status 1: mkdir: Permission denied"


def streaming(job, text, *defines, reducers, **sides):
    """Runs the jar as a user would, into the folder `out` beside `text`, and gives its log."""
    folder, program = text.parent, shlex.join(COMMAND)
    defines += "fs.local.block.size=4000", "mapreduce.client.progressmonitor.pollinterval=50"
    command = ["java", "-cp", classpath(), "org.apache.hadoop.streaming.HadoopStreaming"]
    command += [f"-D{define}" for define in defines]
    command += ["-files", saved(job, folder), "-numReduceTasks", str(reducers)]
    command += ["-input", text.rename(folder / "text"), "-output", folder / "out"]
    for side, words in sides.items():
        command += [f"-{side}", words.replace("exprser", program, 1)]
    (folder / "cwd").mkdir()
    done = subprocess.run(command, cwd=folder / "cwd", capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.cluster
def test_map_combine_and_reduce_work_as_streamings_own_commands(text, tmp_path):
    actions = {"mapper": "map", "combiner": "combine", "reducer": "reduce"}
    sides = {side: f"exprser {action} job.xpr" for side, action in actions.items()}
    log = streaming(COUNT.json_report(), text, "jof.ext=.txt", reducers=2, **sides)
    assert "records in=600" in log and "number of splits:2" in log
    found = reports(tmp_path / "out", "json_output-r-0000[01].txt")
    assert len(found) == 2 and all(found.values())
    assert sum(map(Counter, found.values()), Counter()) == EXPECTED


@pytest.mark.cluster
def test_a_plain_reducer_follows_another_programs_mapper(text, tmp_path):
    job = WORDS.key_by(len).reducer(lambda key, values: (key, len(set(values))))
    streaming(
        job, text, reducers=2, mapper="cut -c1,2,4-", reducer="exprser reduce job.xpr --plain"
    )
    pairs = {tuple((line[:2] + line[3:]).split("\t")) for line in LINES}
    expected = [f"{key}\t{n}" for key, n in Counter(key for key, _ in pairs).items()]
    assert sorted(Job.lines().collect(tmp_path / "out")) == sorted(expected)


@pytest.mark.cluster
def test_a_job_with_no_shuffle_needs_no_reducer(text, tmp_path):
    streaming(WORDS.key_by(len), text, reducers=0, mapper="exprser map job.xpr")
    expected = Counter({f"{len(word)}\t{word}": n for word, n in EXPECTED.items()})
    assert Counter(Job.lines().collect(tmp_path / "out")) == expected


@pytest.mark.cluster
def test_reports_are_one_for_each_reducer_and_nothing_is_left_behind(text, tmp_path):
    job = COUNT.json_report(convert_key=lambda word: word[0], merge=lambda a, b: a + b)
    (tmp_path / "more.gz").write_bytes(gzip.compress(b"w w\n"))
    (tmp_path / "temporary").mkdir()
    exprser(
        *("run", saved(job, tmp_path), text, tmp_path / "more.gz", "-o", tmp_path / "out"),
        *("--engine", "hadoop", "--classpath", classpath()),
        *("-D", "mapreduce.job.reduces=3", "-D", "jof.file=words", "-D", "jof.ext=.txt"),
        env=os.environ | {"TMPDIR": str(tmp_path / "temporary")},
    )
    assert reports(tmp_path / "out", "*.txt") == {
        "words-r-00000.txt": {"w": 1202},
        "words-r-00001.txt": {"é": 600},
        "words-r-00002.txt": {},
    }
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.cluster
def test_several_reducers_keep_values_in_order_and_skipped_records_are_exact(tmp_path):
    path = tmp_path / "numbers"
    path.write_text("".join(f"{n if n % 50 else 'x'}\n" for n in range(400)))
    pairs = Job.lines().map(int).map(lambda n: ([1, 1.0, True, None, "\t", 2.5][n % 6], n))
    job = Job.outputs(
        joined=pairs.group_by_key().join(pairs.filter(lambda pair: pair[1] < 9)),
        passing=pairs.filter(lambda pair: pair[1] > 390),
    )
    local, ours = [], []
    expected = job.run(path, local, rejects=tmp_path / "local")
    summary = job.run(path, ours, rejects=tmp_path / "ours", engine=hadoop_engine(2, 900))
    assert sorted(ours, key=lambda x: x[0]) == sorted(local, key=lambda x: x[0])
    assert (summary[:3], summary.joins) == (expected[:3], expected.joins)
    assert (tmp_path / "ours").read_text() == (tmp_path / "local").read_text()


@pytest.mark.cluster
def test_take_follows_the_input_across_splits(text):
    job = Job.lines().filter(lambda line: line.startswith("w0 é1")).take(20)
    assert job.collect(text, engine=hadoop_engine(2, 2500)) == job.collect(text)


@pytest.mark.cluster
def test_take_ignores_bad_records_and_files_that_a_local_run_never_reaches(tmp_path):
    folder, job = with_damage_late(tmp_path), Job.lines().map(int)
    (folder / "1b.txt").write_text("3\n" + "x\n" * 100)
    engine = hadoop_engine(1, 120)
    assert job.take(3).collect(folder, engine=engine) == job.take(3).collect(folder) == [1, 2, 3]
    with pytest.raises(ExprserError, match=r"2\.zip"):
        Job.lines().collect(folder, engine=engine)


@pytest.mark.cluster
def test_a_failed_tasks_own_error_is_shown(text, tmp_path):
    job = Job.lines().map(lambda line: 1 // (line != "w6 é20\tw4")).distinct().count()
    with pytest.raises(ExprserError, match="ZeroDivisionError") as failure:
        job.run(text, tmp_path / "out", engine=hadoop_engine(1, 10**6))
    assert failure.value.span[:2] == (str(text), 21)
    assert not (tmp_path / "out").exists()


@pytest.mark.cluster
def test_a_task_that_cannot_start_says_why(text):
    engine = hadoop.Engine({"exprser.command": "no-such-program"}, classpath())
    with pytest.raises(ExprserError, match=r"node-setup.*no-such-program"):
        COUNT.collect(text, engine=engine)


@pytest.mark.cluster
def test_a_staging_folder_on_a_shared_disk_is_as_open_as_its_parent(tmp_path):
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o770)
    modes = []

    def look(_):
        modes.extend(
            path.stat().st_mode & 0o777 for path in [*shared.glob("*"), *shared.glob("*/*")]
        )

    engine = hadoop.Engine({"exprser.staging": shared}, classpath(), on_job=look)
    assert Job.lines().collect(["a"], engine=engine) == ["a"]
    assert modes == [0o711, 0o770] and not os.listdir(shared)


@pytest.mark.cluster
def test_a_sample_draws_as_it_does_locally():
    job = Job.records().sample(False, 0.5, seed=3).distinct().sample(False, 0.5, seed=4)
    assert job.collect(range(300), engine=hadoop_engine(2, 10**6)) == job.collect(range(300))


@pytest.mark.cluster
def test_urls_go_through_hadoops_file_system(text, tmp_path):
    text = text.rename(tmp_path / "text")
    COUNT.run(
        f"file://{text}", f"file://{tmp_path}/a/out", format="jsonl", engine=hadoop_engine(2, 10**6)
    )
    assert dict(Job.jsonl().collect(Files(tmp_path / "a" / "out"))) == EXPECTED
    assert os.listdir(tmp_path / "a") == ["out"]


@pytest.mark.cluster
def test_a_url_is_listed_by_the_rule_of_every_engine(tmp_path):
    for name in ("a b", "_day=1/c", "_logs/x", "d._COPYING_", "_committed_17"):
        (tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_text(name)
    url, found = f"file://{tmp_path}/in", []
    summary = Job.lines().run(url, found, engine=hadoop_engine(1, 10**6))
    assert found == ["_day=1/c", "a b"]
    assert summary.notes == Job.lines().run(url, []).notes != ()
