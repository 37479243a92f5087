import gzip
import os
import shutil
import time
from unittest import mock

import pytest

from exprser import ExprserError, values
from exprser_runtime import Files, Job
from exprser_runtime.formats import InputFormat
from exprser_runtime.io import follow
from plain_windows import text, windowed


class Follower:
    """If it `restarts`, each look is by a new source, which resumes where the last one was."""

    def __init__(self, pattern, restarts, kind="lines"):
        self._arguments, self._restarts = (InputFormat(kind), Files(pattern), True, []), restarts
        self.source = follow.FollowedFiles(*self._arguments, None)
        self.partitions = set()

    def new(self):
        if self._restarts:
            position = values.decode(values.encode(self.source.position()))
            self.source.close()
            self.source = follow.FollowedFiles(*self._arguments, position)
        found = b""
        for _ in range(5):
            while portion := self.source.read({}):
                found += portion.data
                self.partitions.add(portion.partition)
        return found.decode()


@pytest.fixture(params=[False, True], ids=["running", "restarted"])
def follower(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(follow, "_LISTING_SECONDS", -1000)
    append("app.log", "")
    made = []
    yield lambda pattern, *kind: made.append(Follower(pattern, request.param, *kind)) or made[0]
    made[0].source.close()


def append(path, data):
    with open(path, "a", newline="") as file:
        file.write(data)


def test_a_half_written_line_waits_for_its_end(follower):
    log = follower("app.log")
    append("app.log", "one\ntw")
    assert log.new() == "one\n"
    append("app.log", "o\r")
    assert log.new() == ""
    append("app.log", "\n")
    assert log.new() == "two\r\n"


def test_a_csv_row_waits_for_its_closing_quote(follower):
    log = follower("app.log", "csv")
    append("app.log", 'a,b\n1,2\n3,"x\n')
    assert log.new() == "a,b\n1,2\n"
    append("app.log", 'y"\n')
    assert log.new() == '3,"x\ny"\n'


def test_new_files_are_read_even_if_they_start_alike(follower):
    log = follower("*.log")
    append("app.log", "one\n")
    assert log.new() == "one\n"
    append("other.log", "one\ntwo\n")
    assert log.new() == "one\ntwo\n"
    assert log.partitions == {0, 1}


@pytest.mark.parametrize("pattern", ["app.log", "app.log*", "."])
def test_rotation_by_renaming_loses_and_repeats_nothing(follower, pattern):
    log = follower(pattern)
    append("app.log", "one\n")
    assert log.new() == "one\n"
    append("app.log", "two\n")
    os.rename("app.log", "app.log.1")
    assert log.new() == "two\n"
    append("app.log.1", "three\n")
    append("app.log", "one\nfour\n")
    assert log.new() == "three\none\nfour\n"
    append("app.log", "five\n")
    os.rename("app.log.1", "app.log.2")
    os.rename("app.log", "app.log.1")
    append("app.log", "six\n")
    assert log.new() == "five\nsix\n"
    assert log.partitions == {0}


@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
def test_rotation_by_copying_and_truncating_loses_and_repeats_nothing(follower, pattern):
    log = follower(pattern)
    append("app.log", "one\n")
    assert log.new() == "one\n"
    shutil.copy("app.log", "app.log.1")
    assert log.new() == ""
    append("app.log", "two\n")
    append("app.log.1", "two\n")
    os.truncate("app.log", 0)
    append("app.log", "three, which is longer than what was there\n")
    assert log.new() == "two\nthree, which is longer than what was there\n"


def rotate(count, copies, compresses, dated):
    """As logrotate does for the `count`th time, with a pause for file times to differ."""
    suffix = ".gz" * compresses
    for number in range(0 if dated else count - 1, 0, -1):
        os.rename(f"app.log.{number}{suffix}", f"app.log.{number + 1}{suffix}")
    name = f"app.log-2030010{count}" if dated else "app.log.1"
    (shutil.copy if copies else os.rename)("app.log", name)
    open("app.log", "w").close()
    if compresses:
        with open(name, "rb") as plain, gzip.open(name + suffix, "wb") as packed:
            packed.write(plain.read())
        os.unlink(name)
    time.sleep(0.02)


@pytest.mark.parametrize("dated", [False, True], ids=["numbered", "dated"])
@pytest.mark.parametrize("compresses", [False, True], ids=["plain", "compressed"])
@pytest.mark.parametrize("copies", [False, True], ids=["renamed", "copied"])
@pytest.mark.parametrize("pattern", ["app.log", "app.log*"])
def test_several_rotations_between_two_looks_lose_and_repeat_nothing(
    follower, pattern, copies, compresses, dated
):
    log = follower(pattern)
    append("app.log", "0\n")
    assert log.new() == "0\n"
    rotate(1, copies, compresses, dated)
    append("app.log", "1\n")
    assert log.new() == "1\n"
    for count in (2, 3, 4):
        append("app.log", f"{count}\n")
        rotate(count, copies, compresses, dated)
    append("app.log", "5\n")
    assert log.new() == "2\n3\n4\n5\n"
    assert log.new() == ""
    assert log.partitions == {0}


def test_a_log_that_is_truncated_before_its_turn_is_read_from_its_copy(follower, monkeypatch):
    log = follower("app.log")
    append("app.log", "1\n")
    assert log.new() == "1\n"
    append("app.log", "2\n")
    rotate(1, copies=True, compresses=False, dated=False)
    append("app.log", "3\n")
    assert log.source.read({}).data == b"2\n"
    monkeypatch.setattr(follow, "_LISTING_SECONDS", 1000)
    rotate(2, copies=True, compresses=False, dated=False)
    append("app.log", "4\n")
    assert log.new() == "3\n4\n"


def test_a_copy_that_is_compressed_as_it_is_found_keeps_its_turn(follower, monkeypatch):
    log = follower("app.log")
    append("app.log", "1\n")
    assert log.new() == "1\n"
    append("app.log", "2\n")
    rotate(1, copies=True, compresses=False, dated=False)
    append("app.log", "3\n")
    is_at = follow._Log.is_at

    def compressing(self, path):
        found = is_at(self, path)
        if found and path.endswith(".1"):
            with gzip.open(path + ".gz", "wb") as packed:
                packed.write(b"1\n2\n")
            os.unlink(path)
        return found

    monkeypatch.setattr(follow._Log, "is_at", compressing)
    assert log.new() == "2\n3\n"


def run_again():
    lines = []
    return lines, Job.lines().run("app.log", lines, checkpoint="state").notes


@pytest.mark.parametrize("first", ["", "1\n"], ids=["empty", "begun"])
@pytest.mark.parametrize("compresses", [False, True], ids=["plain", "compressed"])
@pytest.mark.parametrize("copies", [False, True], ids=["renamed", "copied"])
def test_a_resumed_run_reads_the_rotations_since_and_none_from_before(
    tmp_path, monkeypatch, copies, compresses, first
):
    monkeypatch.chdir(tmp_path)
    append("app.log", "old\n")
    rotate(1, copies, compresses, False)
    append("app.log", first)
    assert run_again() == (first.split(), ())
    time.sleep(0.02)
    for count in (2, 3):
        append("app.log", f"{count}\n")
        rotate(count, copies, compresses, False)
    append("app.log", "4\n")
    assert run_again() == (["2", "3", "4"], ())
    assert run_again() == ([], ())


def test_a_log_that_vanished_between_runs_is_reported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    append("app.log", "one\n")
    run_again()
    os.unlink("app.log")
    append("app.log", "two\n")
    lines, [note] = run_again()
    assert lines == ["two"]
    assert note.endswith("anything that it had after line 1 was not read")


@pytest.mark.parametrize(
    ("before", "after", "is_noted"),
    [("12", "3\n4\n", True), ("12", "\n4\n", False), ("12\r", "\n4", False), ("12\r", "4", False)],
)
def test_the_rest_of_a_last_line_is_no_new_record(tmp_path, monkeypatch, before, after, is_noted):
    monkeypatch.chdir(tmp_path)
    append("app.log", before)
    assert run_again() == (["12"], ())
    append("app.log", after)
    lines, notes = run_again()
    assert (lines, bool(notes)) == (["4"], is_noted)


@pytest.mark.parametrize("option", [{"follow": True}, {"checkpoint": "state"}])
def test_to_arrow_refuses_a_run_that_gives_results_as_it_goes(option):
    with pytest.raises(ExprserError, match="to_arrow gives results only at the end"):
        Job.lines().to_arrow("app.log", **option)


@pytest.mark.parametrize("new", ["", "x\n", "two\n", "a longer line\n"])
def test_a_truncated_file_is_read_from_its_start(follower, new):
    log = follower("app.log")
    append("app.log", "one\n")
    assert log.new() == "one\n"
    os.truncate("app.log", 0)
    append("app.log", new)
    assert log.new() == new


def test_a_file_that_is_replaced_by_a_longer_copy_is_not_read_again(follower):
    log = follower("app.log")
    append("app.log", "one\n")
    assert log.new() == "one\n"
    append("new", "one\ntwo\n")
    os.replace("new", "app.log")
    assert log.new() == "two\n"


def test_a_link_to_the_newest_log_does_not_double_it(follower):
    os.symlink("app.log", "current.log")
    log = follower("*.log")
    append("app.log", "one\n")
    assert log.new() == "one\n"
    append("next.log", "two\n")
    os.unlink("current.log")
    os.symlink("next.log", "current.log")
    append("app.log", "three\n")
    assert log.new() == "three\ntwo\n"


def test_a_rotated_files_last_line_needs_no_end(follower, monkeypatch):
    monkeypatch.setattr(follow, "_GRACE_SECONDS", -1)
    log = follower("app.log")
    append("app.log", "one\ntwo")
    assert log.new() == "one\n"
    os.rename("app.log", "app.log.1")
    append("app.log", "three\n")
    assert sorted(log.new().replace("two", "two\n").split()) == ["three", "two"]
    assert log.source.paths == ["app.log"]


def test_files_that_overlap_in_time_hold_each_other_back_and_one_that_follows_on_does_not(tmp_path):
    def write(name, *times):
        append(tmp_path / name, text([("k", time, 1) for time in times]))

    write("a.log", 1, 2, 11)
    write("b.log", 3, 4, 35)
    results = windowed(Job.jsonl(), size=10).count_by_key().stream(tmp_path / "*.log", follow=True)
    assert next(results) == ((0, 10, "k"), 4)
    write("a.log", 12, 21)
    assert next(results) == ((10, 20, "k"), 2)
    write("c.log", 36, 37, 50)
    assert [next(results), next(results)] == [((20, 30, "k"), 1), ((30, 40, "k"), 3)]
    write("d.log", 70)
    assert next(results) == ((50, 60, "k"), 1)
    results.close()


@pytest.mark.parametrize(
    ("job", "path", "sink", "code"),
    [
        (Job.lines().count_by_value(), "app.log", "out", "needs-window"),
        (windowed(Job.jsonl(), size=5).values().sum(), "app.log", "out", "needs-window"),
        (Job.lines(), "typo.log", "out", "no-input"),
        (Job.lines(), "old.gz", "out", "not-live"),
        (Job.parquet(), "app.log", "out", "not-live"),
        (Job.lines(), "app.log", "out.csv", "bad-sink"),
        (Job.lines(), ".", "out", "output-is-input"),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, job, path, sink, code):
    append(tmp_path / "app.log", "one\n")
    append(tmp_path / ("old.gz" if path == "old.gz" else "old.log"), "x")
    with mock.patch.object(follow, "_LISTING_SECONDS", 0), pytest.raises(ExprserError) as caught:
        job.run(tmp_path / path, tmp_path / sink, follow=True)
    assert caught.value.code == code
