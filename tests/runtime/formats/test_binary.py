import gzip
import io
import pickle
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from exprser import ExprserError
from exprser_runtime import Job

TEXT = "item,qty\n釘,20\n"


def parquet():
    pq.write_table(pa.table({"a": [1]}), file := io.BytesIO())
    return file.getvalue()


def xlsx():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    return file.getvalue()


@pytest.mark.parametrize("job", [Job.lines(), Job.csv(), Job.jsonl(), Job.json()], ids=repr)
@pytest.mark.parametrize(
    ("data", "told"),
    [
        (parquet(), r"Parquet.*Job\.parquet"),
        (xlsx(), "xlsx"),
        (gzip.compress(b"a\n"), "gzip"),
        (pickle.dumps({"a": 1}), "pickle"),
        (b"SEQ\x06\x19org.apache.hadoop.io.Text", "SequenceFile"),
        (pa.compress(b"a\n", "lz4", asbytes=True), "LZ4"),
        (random.Random(0).randbytes(500), "binary data"),
        (TEXT.encode("utf-16"), 'encoding="utf-16"'),
        (TEXT.encode("utf-16-le"), 'no byte order mark.*encoding="utf-16-le"'),
        (TEXT.encode("utf-16-be"), 'encoding="utf-16-be"'),
        (TEXT.encode("utf-32-le"), 'encoding="utf-32-le"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_text_is_refused_whole(tmp_path, job, data, told):
    (path := tmp_path / "in").write_bytes(data)
    with pytest.raises(ExprserError, match=f"(?s){told}") as caught:
        job.collect(path, on_error="skip")
    assert "cp1252" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("PAR1,PAR2\n", "utf-8"),
        ("a\0b\n\x1b[1mc\x01d\x07\n" * 50, "utf-8"),
        ("Привет, мир\n", "cp1251"),
        (TEXT, "utf-16"),
        (TEXT, "utf-16-be"),
        ("\ufeff" + TEXT, "utf-16-le"),
    ],
)
def test_odd_text_is_still_text(text, encoding):
    found = Job.lines(encoding=encoding).collect(io.BytesIO(text.encode(encoding)))
    assert found == text.removeprefix("\ufeff").split("\n")[:-1]


def test_a_binary_file_is_one_bad_record_of_whole_files(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "b.png").write_bytes(b"\x89PNG\r\n")
    assert Job.files().collect(tmp_path, on_error="skip") == [("a.txt", "a")]
    with pytest.raises(ExprserError, match="an image"):
        Job.files().collect(tmp_path)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('{"item": 1}\n{"item": 2}\n', "Job.jsonl"),
        ('[\n {"item": 1}\n]\n', "Job.json"),
        ("<!DOCTYPE html>\n<p>Sign in\n", "web page"),
    ],
)
def test_json_or_a_web_page_is_not_a_csv_header(text, told):
    with pytest.raises(ExprserError, match=told):
        Job.csv().map(lambda r: r.get("item")).collect(io.BytesIO(text.encode()), on_error="skip")
    rows = Job.csv(header=False, delimiter="\t").collect(io.BytesIO(text.encode()))
    assert rows == [[line] for line in text.splitlines()]
