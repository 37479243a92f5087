import bz2
import gzip
import io
import lzma
import os
import threading
from contextlib import closing

import fsspec
import pytest

from exprser import ExprserError
from exprser.analysis.fields import Fields
from exprser_runtime.formats import InputFormat
from exprser_runtime.formats.compression import codec
from exprser_runtime.io.files import Files
from exprser_runtime.io.splits import Input
from reading import outcomes, records, split_batches

LINES = InputFormat("lines")
FILES = InputFormat("files")
NUMBERS = [f"line {n} é" for n in range(3000)]
TEXT = "\r\n".join(NUMBERS).encode()
COMPRESS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": codec(".zst").compress,
}


def make(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)


@pytest.mark.parametrize("numbered", [False, True])
def test_a_large_file_is_cut_between_lines_and_keeps_their_numbers(tmp_path, numbered):
    (path := tmp_path / "in").write_bytes(TEXT)
    source = Input(LINES, Files(path), split_size=5000)
    sizes = [split.size for split in source.splits()]
    assert len(sizes) in (9, 10) and sum(sizes) == source.size == len(TEXT)
    found = split_batches(LINES, path, split_size=5000, numbered=numbered)
    assert outcomes(found) == list(enumerate(NUMBERS, 1))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("size", [1, 4095, 5000, 5001])
def test_cuts_found_by_seeking_fall_between_lines(tmp_path, end, size):
    lines = [*NUMBERS, "", "x" * 4094, "y" * 20_000, *[""] * 9000, "last"]
    (path := tmp_path / "in").write_bytes(end.join(lines).encode())
    assert len(list(Input(LINES, Files(path), split_size=size, parts=1).splits())) > 5
    found = split_batches(LINES, path, split_size=size, parts=1)
    assert outcomes(found) == list(enumerate(lines, 1))


@pytest.mark.parametrize("fmt", [LINES, FILES, InputFormat("csv")], ids=lambda fmt: fmt.kind)
def test_many_small_files_share_a_split_and_keep_their_names(tmp_path, fmt):
    for n in range(300):
        (tmp_path / f"{n:03}").write_bytes(b"\xef\xbb\xbfa,b\n%d,%s" % (n, b"\xff" * (n == 77)))
    (tmp_path / "150.gz").write_bytes(gzip.compress(b"a,b\n1,2\n"))
    [split] = Input(fmt, Files(tmp_path), parts=1, bundles=True).splits()
    split.close()
    bundled = list(split_batches(fmt, tmp_path, parts=1, bundles=True))
    assert outcomes(bundled) == outcomes(split_batches(fmt, tmp_path))
    [span] = [bad.error().span for batch in bundled for bad in batch.bad]
    assert (span.file, span.line) == (str(tmp_path / "077"), 2)
    assert bundled[-1].locate(len(bundled[-1].records) - 1).file == str(tmp_path / "299")


def test_files_of_mixed_sizes_share_splits(tmp_path):
    for n in range(200):
        (tmp_path / f"{n:03}").write_text("x" * (n % 2))
    assert [
        len(s.pieces) for s in Input(LINES, Files(tmp_path), parts=1, bundles=True).splits()
    ] == [64, 36]


def test_the_small_files_before_a_lost_one_are_read_first(tmp_path):
    make(tmp_path, [f"{n:03}" for n in range(300)])
    splits = Input(LINES, Files(tmp_path), parts=1, bundles=True).splits()
    (tmp_path / "200").unlink()
    with closing(next(splits)) as split:
        assert len(split.pieces) == 200
    with pytest.raises(ExprserError, match="200"):
        next(splits)


def test_an_encoding_with_wide_characters_is_never_cut(tmp_path):
    (path := tmp_path / "in").write_bytes(data := TEXT.decode().encode("utf-16"))
    for source in (path, io.BytesIO(data)):
        fmt = InputFormat("lines", "utf-16")
        assert records(split_batches(fmt, source, split_size=1000)) == NUMBERS


def test_small_files_share_splits(tmp_path):
    make(tmp_path, names := [f"{n:03}" for n in range(150)])
    assert [len(s.pieces) for s in Input(LINES, Files(tmp_path)).splits()] == [64, 64, 22]
    assert records(split_batches(LINES, tmp_path)) == names


@pytest.mark.parametrize("suffix", COMPRESS)
@pytest.mark.parametrize("split_size", [None, 100])
def test_every_member_of_an_archive_is_read(tmp_path, suffix, split_size):
    (path := tmp_path / f"in{suffix}").write_bytes(
        b"".join(map(COMPRESS[suffix], (TEXT[:9], TEXT[9:])))
    )
    assert outcomes(split_batches(LINES, path, split_size=split_size)) == [*enumerate(NUMBERS, 1)]


def test_one_large_archive_becomes_several_tasks(tmp_path):
    (path := tmp_path / "in.gz").write_bytes(gzip.compress(TEXT))
    splits = list(Input(LINES, Files(path), split_size=10_000).splits())
    assert len(splits) > 3 and sum(split.size for split in splits) == path.stat().st_size
    for split in splits:
        split.close()


@pytest.mark.parametrize("suffix", COMPRESS)
@pytest.mark.parametrize("keep", [slice(0), slice(5), slice(-1), slice(300), slice(1, None)])
def test_a_damaged_archive_is_an_error(tmp_path, suffix, keep):
    (path := tmp_path / f"in{suffix}").write_bytes(COMPRESS[suffix](TEXT)[keep])
    with pytest.raises(ExprserError, match=f"(?s)bad-archive.*in{suffix}"):
        list(split_batches(LINES, path))


def test_folders_and_globs_give_sorted_files_without_markers_or_hidden_ones(tmp_path):
    make(
        tmp_path, ["b.txt", "a/z.txt", "_side.txt", "_SUCCESS", ".x.txt", ".git/y.txt", "c[1].log"]
    )
    (tmp_path / "empty").touch()
    (tmp_path / "a" / "loop").symlink_to(tmp_path)

    def names(pattern):
        return [name for name, _ in records(split_batches(FILES, f"{tmp_path}/{pattern}"))]

    assert names("") == ["a/z.txt", "b.txt", "c[1].log", "empty"]
    (tmp_path / "a" / "loop").unlink()
    assert names("*") == names("**") == names("")
    assert names("**/*.txt") == ["a/z.txt", "b.txt"]
    assert names("_side.txt") == names("_s*") == ["_side.txt"]
    assert names("c[1].log") == ["c[1].log"]
    assert names(".x.txt") == [".x.txt"]


@pytest.mark.parametrize("pattern", ["{}/absent", "{}/*.gz", "{}", "memory://absent/*", ""])
def test_a_path_that_matches_nothing_is_an_error(tmp_path, pattern):
    with pytest.raises(ExprserError, match="no-input"):
        Input(LINES, Files(pattern.format(tmp_path)))


def test_urls_are_resolved_like_paths(tmp_path):
    memory = fsspec.filesystem("memory")
    memory.pipe({"/u/a.gz": gzip.compress(TEXT), "/u/d/b": b"last", "/u/_SUCCESS": b"x"})
    try:
        assert records(split_batches(LINES, "memory://u", split_size=9999)) == [*NUMBERS, "last"]
        assert records(split_batches(LINES, "memory://u/*.gz")) == NUMBERS
        assert records(split_batches(FILES, "memory://u/*/b")) == [("d/b", "last")]
    finally:
        memory.rm("/u", recursive=True)
    make(tmp_path, ["local"])
    assert Input(LINES, Files(tmp_path.as_uri())).paths == [str(tmp_path / "local")]


def test_an_unknown_scheme_is_refused_without_showing_credentials():
    with pytest.raises(ExprserError, match="unsupported-url") as caught:
        Input(LINES, Files("nosuch://me:hunter2@localhost/a?signature=hunter2"))
    assert "hunter2" not in str(caught.value)


def test_a_named_pipe_is_read_once(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    threading.Thread(target=path.write_bytes, args=[b"x,y\n1,2\n"], daemon=True).start()
    assert records(split_batches(InputFormat("csv"), path)) == [{"x": "1", "y": "2"}]


def test_a_missing_column_in_a_later_file_fails_before_any_task(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    (tmp_path / "b.csv").write_text("x,z\n1,2\n")
    with pytest.raises(ExprserError, match=r"(?s)missing-column.*b\.csv:1"):
        Input(InputFormat("csv", fields=Fields(("y",))), Files(tmp_path))
