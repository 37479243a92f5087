import io
from itertools import count
from xml.etree import ElementTree

import pytest

import exprser
from command_line import exprser as command
from exprser_runtime import Job

WORDS = Job.lines().flat_map(str.split).count_by_value()


def records(preview):
    return [(step.label, step.records) for step in preview]


@pytest.mark.parametrize(
    "source",
    [lambda: ["b a", "c a"], lambda: iter(["b a", "c a"]), lambda: io.BytesIO(b"b a\nc a\n")],
)
def test_each_step_shows_the_first_records_of_the_whole_run(source):
    assert records(WORDS.preview(source(), n=2)) == [
        ("1 lines 'input'", ["b a", "c a"]),
        ("2 flat_map", ["b", "a"]),
        ("3 count_by_value", [("a", 2), ("b", 1)]),
    ]


def test_an_endless_source_is_previewed_if_no_step_needs_its_end():
    assert Job.records().map(lambda n: n * n).preview(count(), n=3)[1].records == [0, 1, 4]


def test_a_step_that_fails_shows_its_error_after_the_steps_that_work():
    lines, numbers = Job.lines().map(int).preview(["1", "x"])
    assert (lines.records, lines.error) == (["1", "x"], None)
    assert (numbers.records, numbers.error.code) == ([1], "bad-record")


def test_each_step_gets_its_own_parameters_and_inputs():
    least = exprser.param("least", int)
    job = Job.records("a").union(Job.records("b").filter(lambda n: n >= least.value))
    shown = job.preview({"a": [1], "b": [2, 3]}, params={"least": 3})
    assert [step.records for step in shown] == [[1], [2, 3], [3], [1, 3]]


def test_records_stay_text_in_a_terminal_and_a_notebook():
    shown = Job.lines().preview(["<b>\x1b[2J"])
    assert "\x1b" not in repr(shown)
    assert "&lt;b&gt;" in shown._repr_html_()


def test_a_job_displays_its_graph():
    job = Job.csv("orders").key_by(len).join(Job.records("users"))
    picture = ElementTree.fromstring(job._repr_svg_())
    labels = [text.text for text in picture.findall("{*}text")]
    assert labels == ["1 csv 'orders'", "2 key_by", "3 records 'users'", "4 join"]
    assert len(picture.findall("{*}path")) == 3


def test_the_command_previews_a_payload(tmp_path):
    (tmp_path / "job.xpr").write_bytes(WORDS.serialize())
    done = command("run", tmp_path / "job.xpr", "--preview", stdin="b a b\n")
    assert done.returncode == 0
    assert "3 count_by_value | ('a', 1)\n                 | ('b', 2)\n" in done.stdout


def test_early_steps_find_the_header_that_the_whole_job_finds():
    job = Job.csv().filter(bool).map(lambda row: (row["item"], row["qty"]))
    shown = job.preview(["Sales in March", "Item;Qty", "nail;20"])
    rows = [{"item": "nail", "qty": "20"}]
    assert [step.records for step in shown] == [rows, rows, [("nail", "20")]]


def test_a_preview_reads_no_column_that_its_steps_do_not(tmp_path):
    (tmp_path / "in.csv").write_bytes(b"item,note\nnail,caf\xe9\n")
    shown = Job.csv().map(lambda row: row["item"]).map(len).preview(tmp_path / "in.csv")
    assert [step.records for step in shown[1:]] == [["nail"], [4]]
