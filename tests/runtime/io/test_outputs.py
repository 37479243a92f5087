import gzip
import json
import os
import stat

import pytest

from exprser import ExprserError
from exprser_runtime import Job
from exprser_runtime.formats.compression import codec

PAIRS = [("a", 1), ("b", 2)]
COPY = Job.records()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.csv", "\ufeffkey,value\r\na,1\r\nb,2\r\n"),
        ("r.TSV", "a\t1\nb\t2\n"),
        ("r.jsonl", '["a",1]\n["b",2]\n'),
        ("r.json", '[\n["a",1],\n["b",2]\n]\n'),
    ],
)
@pytest.mark.parametrize("suffix", ["", ".gz", ".zst"])
def test_a_known_suffix_means_one_file(tmp_path, name, text, suffix):
    COPY.run(PAIRS, path := tmp_path / "new" / (name + suffix))
    data = path.read_bytes()
    assert (codec(suffix).decompress(data) if suffix else data).decode() == text
    assert os.listdir(path.parent) == [path.name]


def test_a_report_goes_to_a_json_file(tmp_path):
    COPY.json_report().run(PAIRS, tmp_path / "r.json")
    assert json.loads((tmp_path / "r.json").read_text()) == dict(PAIRS)


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_result(tmp_path):
    (path := tmp_path / "r.tsv").write_text("old")
    with pytest.raises(ExprserError, match="output-exists"):
        COPY.run(PAIRS, path)
    with pytest.raises(ExprserError, match="bad-record"):
        COPY.map(lambda n: 1 // n).run([1] * 9000 + [0], path, overwrite=True)
    with pytest.raises(ExprserError, match="output-is-input"):
        Job.lines().run(path, path, overwrite=True)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["r.tsv"])
    COPY.run(["new"], path, overwrite=True)
    assert path.read_text() == "new\n"


@pytest.mark.parametrize(
    ("job", "name", "options"),
    [
        (COPY, "r.csv", {"format": "jsonl"}),
        (COPY, "r.csv", {"reducers": 2}),
        (COPY, "r.csv", {"compression": "gzip"}),
        (COPY, "r.parquet.gz", {}),
        (COPY, "r", {"compression": "zip"}),
        (COPY.json_report(), "r.csv", {}),
        (Job.outputs(a=COPY), "r.csv", {}),
    ],
)
def test_settings_that_contradict_the_name_are_refused(tmp_path, job, name, options):
    with pytest.raises(ExprserError, match=r"bad-setting|bad-sink"):
        job.run(PAIRS, tmp_path / name, **options)
    assert not os.listdir(tmp_path)


def test_a_folder_takes_a_compression(tmp_path):
    for _ in range(2):
        COPY.run(PAIRS, f"{tmp_path}/r.csv/", compression="gzip", overwrite=True)
    assert gzip.decompress((tmp_path / "r.csv/part-00000.tsv.gz").read_bytes()) == b"a\t1\nb\t2\n"


@pytest.mark.parametrize(("name", "reducers"), [("r.csv", None), ("r", None), ("r", 3)])
def test_the_summary_counts_guarded_cells(tmp_path, name, reducers):
    rows = [("+44 20", -1), ("=1", "@a")] * 3000
    [note] = COPY.run(rows, tmp_path / name, format="csv", reducers=reducers).notes
    assert "9,000 CSV cells" in note and "--raw-csv" in note
    assert not COPY.run(rows, tmp_path / name, format="csv", raw=True, overwrite=True).notes


def test_a_stream_that_is_stopped_keeps_its_rejects_and_their_count(tmp_path):
    def lines():
        yield from ["1", "x", "2"]
        raise KeyboardInterrupt

    found, rejects = [], tmp_path / "rejects"
    with pytest.raises(KeyboardInterrupt) as stop:
        Job.lines().map(int).run(lines(), found.append, rejects=rejects)
    assert found == [1, 2] and json.loads(rejects.read_text())["record"] == "x"
    assert stop.value.__notes__ == [f"1 rejected before the run stopped, kept in {rejects}"]
    assert stat.S_IMODE(rejects.stat().st_mode) == 0o600
    with pytest.raises(KeyboardInterrupt) as stop:
        Job.lines().map(int).run(lines(), found.append, on_error="skip")
    assert stop.value.__notes__ == ["1 rejected before the run stopped"]


@pytest.mark.parametrize("name", ["report.xlsx", "out.txt.gz", "out.ZIP"])
def test_a_name_that_promises_another_kind_of_file_does_not_become_a_folder(tmp_path, name):
    with pytest.raises(ExprserError, match="names no format"):
        Job.records().run([1], tmp_path / name)
    Job.records().run([1], f"{tmp_path / name}/")
    assert (tmp_path / name / "_SUCCESS").exists()
