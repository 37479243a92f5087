import gzip
import os

import pytest

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.formats import InputFormat, read_split
from exprser_runtime.io.files import Files
from exprser_runtime.io.splits import Input

LINES = [f"{n} {n * 7919 % 1000003}" for n in range(60_000)]
DATA = "".join(f"{line}\n" for line in LINES).encode()


def replace(path):
    path.with_name("new").write_bytes(path.read_bytes())
    os.replace(path.with_name("new"), path)


def truncate(path):
    os.truncate(path, path.stat().st_size - 3)


def rewrite(path):
    path.write_bytes(b"other\n" * len(DATA))


def overwrite_the_middle(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size * 3 // 4)
        file.write(b"x")
    os.utime(path, ns=(0, 1))  # The clock may not have ticked since the file was written.


def append(path):
    with path.open("ab") as file:
        file.write(b"half a li")


def read_while(change, path, split_size):
    found = []
    for split in Input(InputFormat("lines"), Files(path), split_size=split_size).splits():
        with split.open() as fds:
            for batch in read_split(InputFormat("lines"), split.pieces, fds):
                if not found:
                    change(path)
                found += batch.records
        split.close()
    return found


@pytest.mark.parametrize("change", [replace, truncate, rewrite, overwrite_the_middle])
@pytest.mark.parametrize("split_size", [100_000, None])
@pytest.mark.parametrize("name", ["in", "in.gz"])
def test_a_file_that_changes_is_read_as_it_was_or_refused(tmp_path, change, split_size, name):
    (path := tmp_path / name).write_bytes(gzip.compress(DATA, 1) if "gz" in name else DATA)
    try:
        assert read_while(change, path, split_size) == LINES
    except ExprserError as error:
        assert error.code == "input-changed"
    else:
        assert change is replace  # A file that is still open keeps its bytes.


@pytest.mark.parametrize("split_size", [100_000, None])
def test_what_is_appended_to_a_live_log_is_left_for_the_next_run(tmp_path, split_size):
    (path := tmp_path / "in").write_bytes(DATA)
    assert read_while(append, path, split_size) == LINES


@pytest.mark.parametrize("change", [replace, truncate])
def test_a_file_that_changes_after_it_was_listed_is_refused(tmp_path, change):
    (path := tmp_path / "in").write_bytes(DATA)
    results = Job.lines().stream(path)
    change(path)
    with pytest.raises(ExprserError, match="input-changed"):
        list(results)
