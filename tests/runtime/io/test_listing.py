import gzip
import io
import tarfile
import zipfile

import fsspec
import pytest

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.formats import InputFormat
from exprser_runtime.io.files import Files
from exprser_runtime.io.splits import Input

DATA = {"b/_day=1/part-1.gz": gzip.compress(b"two\n"), "a/part-0": b"one\n", "empty": b""}
SIDE = ["_SUCCESS", "_committed_17", "_logs/x", "a/x._COPYING_", "a/.part-0.crc", "b_$folder$"]
TREE = DATA | dict.fromkeys(SIDE, b"side\n")


def tar_of(tree, compression=""):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, data in tree.items():
            entry = tarfile.TarInfo(f"./{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return file.getvalue()


def zip_of(tree):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.mkdir("a")
        for name, data in tree.items():
            archive.writestr(name, data)
    return file.getvalue()


ARCHIVES = {
    "x.tar": tar_of(TREE),
    "x.tar.gz": tar_of(TREE, "gz"),
    "x.tgz": tar_of(TREE, "gz"),
    "x.zip": zip_of(TREE),
}


@pytest.fixture
def home(tmp_path):
    for name, data in ({f"in/{name}": data for name, data in TREE.items()} | ARCHIVES).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    memory = fsspec.filesystem("memory")
    memory.put(str(tmp_path), str(tmp_path), recursive=True)
    yield tmp_path
    memory.rm(str(tmp_path), recursive=True)


@pytest.mark.parametrize("scheme", ["", "file://", "memory://"])
@pytest.mark.parametrize("path", ["in", "in/", "in/*", "in/**", "i?", *ARCHIVES])
def test_side_files_are_skipped_however_they_are_reached(home, scheme, path):
    assert Job.lines().collect(f"{scheme}{home}/{path}") == ["one", "two"]


@pytest.mark.parametrize("scheme", ["", "memory://"])
@pytest.mark.parametrize("path", ["in", "x.zip", "x.tar"])
def test_side_files_are_counted_and_names_are_relative(home, scheme, path):
    source = Input(InputFormat("lines"), Files(f"{scheme}{home}/{path}"))
    splits = list(source.splits())
    assert [note[:21] for note in source.listing.notes()] == ["skipped 6 side files,"]
    assert sum(split.size for split in splits) == source.size
    for split in splits:
        split.close()
    assert [name for name, _ in Job.files().collect(f"{scheme}{home}/{path}")] == sorted(DATA)


@pytest.mark.parametrize("scheme", ["", "memory://"])
@pytest.mark.parametrize("path", ["in/_committed_17", "in/_logs", "*/_logs/*", "in/a/x._COPYING_"])
def test_a_side_file_that_is_named_is_read(home, scheme, path):
    assert Job.lines().collect(f"{scheme}{home}/{path}") == ["side"]


@pytest.mark.parametrize("archive", ["tar://{}::{}/x.tar.gz", "zip://{}::memory://{}/x.zip"])
@pytest.mark.parametrize(
    ("members", "lines"),
    [
        ("a/part-0", ["one"]),
        ("b/_day=1/part-1.gz", ["two"]),
        ("**/*.gz", ["two"]),
        ("a", ["one"]),
        ("*", ["one", "two"]),
        ("", ["one", "two"]),
        ("_logs/x", ["side"]),
    ],
)
def test_a_url_chooses_among_an_archives_members(home, archive, members, lines):
    assert Job.lines().collect(archive.format(members, home)) == lines
    with pytest.raises(ExprserError, match="no-input"):
        Job.lines().collect(archive.format("absent", home))


def test_each_member_has_its_own_header_and_place(tmp_path):
    inner = zip_of({"c.csv": b"y,x\n4,3\n5\n"})
    (path := tmp_path / "in.tar").write_bytes(tar_of({"a.csv": b"x,y\n1,2", "b.zip": inner}))
    job = Job.csv().map(lambda r: r["x"])
    assert job.collect(path, on_error="skip") == ["1", "3"]
    with pytest.raises(ExprserError, match=r"in\.tar/b\.zip/c\.csv:3"):
        job.collect(path)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("x.tar", ARCHIVES["x.tar"][:1024]),
        ("x.tar", ARCHIVES["x.tar"][:520]),
        ("x.tgz", ARCHIVES["x.tgz"][:-9]),
        ("x.zip", ARCHIVES["x.zip"][:-30]),
        ("x.zip", ARCHIVES["x.zip"].replace(b"one\n", b"One\n")),
        ("x.zip", zip_of({"x.zip": zip_of({"x.zip": zip_of({"x.zip": zip_of({"x.zip": b""})})})})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_archive_stops_the_job(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ExprserError, match="bad-archive"):
        Job.lines().collect(tmp_path / name, on_error="skip")
