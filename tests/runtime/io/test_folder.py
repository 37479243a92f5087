import json
import os

import pytest

from exprser.errors import ExprserError, Span
from exprser_runtime.formats import OutputFormat
from exprser_runtime.io.folder import OutputFolder, part_name
from exprser_runtime.io.rejects import Rejects

PART = part_name(OutputFormat(), 0)


def contents(root):
    return {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}


def write(path, files, **options):
    with OutputFolder(path, **options) as folder:
        for name, text in files.items():
            with folder.create(*reversed(name.split("/"))) as file:
                file.write(text.encode())
        folder.commit()


@pytest.mark.parametrize("exists", [False, True])
def test_nothing_shows_until_the_commit(tmp_path, exists):
    out = tmp_path / "deep" / "out"
    if exists:
        out.mkdir(parents=True)
    with OutputFolder(out) as folder:
        for attempt in (b"failed attempt", b"done"):
            with folder.create(PART) as file:
                file.write(attempt)
        assert list(out.glob("[!.]*")) == []
        folder.commit()
    assert contents(out.parent) == {f"out/{PART}": "done", "out/_SUCCESS": ""}


def test_a_failed_run_leaves_the_earlier_output_as_it_was(tmp_path):
    write(tmp_path, {PART: "old"})
    with pytest.raises(KeyboardInterrupt), OutputFolder(tmp_path, overwrite=True) as folder:
        folder.create(PART).close()
        raise KeyboardInterrupt
    assert sorted(os.listdir(tmp_path)) == ["_SUCCESS", PART]
    assert (tmp_path / PART).read_text() == "old"


def test_earlier_output_is_replaced_whole_and_only_on_request(tmp_path):
    write(tmp_path, {f"a/{PART}": "old", "b/json_output-r-00000.json": "{}", "part-00007.csv": ""})
    (tmp_path / ".gitignore").write_text("*")
    with pytest.raises(ExprserError, match="--overwrite"):
        write(tmp_path, {PART: "new"})
    write(tmp_path, {f"a/{PART}": "new"}, overwrite=True)
    assert contents(tmp_path) == {
        ".gitignore": "*",
        "_SUCCESS": "",
        f"a/{PART}": "new",
        "a/_SUCCESS": "",
    }


@pytest.mark.parametrize(
    "name", ["thesis.txt", "a/notes", "a/.git/HEAD", "june/_SUCCESS", "a/b/part-00000"]
)
def test_overwrite_refuses_a_folder_that_holds_anything_else(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("precious")
    with pytest.raises(ExprserError, match="not a job's output"):
        write(tmp_path, {PART: "new"}, overwrite=True)
    assert contents(tmp_path) == {name: "precious"}


def test_overwrite_never_takes_an_input_even_through_a_link(tmp_path):
    write(tmp_path / "out", {PART: "old"})
    (tmp_path / "link").symlink_to(tmp_path / "out" / PART)
    with pytest.raises(ExprserError, match="output-is-input"):
        write(tmp_path / "out", {PART: "new"}, overwrite=True, inputs=[str(tmp_path / "link")])
    write(tmp_path / "out", {PART: "new"}, overwrite=True, inputs=[str(tmp_path / "out2")])


def test_of_two_runs_into_one_folder_the_second_to_finish_fails(tmp_path):
    with OutputFolder(tmp_path / "out") as slow:
        slow.create(PART).close()
        write(tmp_path / "out", {PART: "quick"})
        with pytest.raises(ExprserError, match="output-exists"):
            slow.commit()
    assert contents(tmp_path) == {f"out/{PART}": "quick", "out/_SUCCESS": ""}


def test_what_a_killed_run_left_aside_is_removed(tmp_path):
    (left := tmp_path / ".exprser-0123456789abcdef").mkdir()
    (left / PART).touch()
    write(tmp_path / "out", {})
    assert os.listdir(tmp_path) == ["out"]


def test_rejects_cannot_go_among_the_results(tmp_path):
    with pytest.raises(ExprserError, match="beside the output folder"):
        OutputFolder(tmp_path / "out", rejects=tmp_path / "out" / "rejects.jsonl")


def test_an_output_name_cannot_leave_the_folder(tmp_path):
    with OutputFolder(tmp_path) as folder, pytest.raises(ExprserError, match="bad-output-name"):
        folder.create(PART, "..")


def test_rejects_are_json_lines_that_never_replace_a_file_unasked(tmp_path):
    path = tmp_path / "rejects.jsonl"
    with Rejects(path) as rejects:
        rejects.add(ExprserError("bad-json", "why", span=Span("in", 3, text="a\n\udce9")), "map")
        assert not path.exists()
    assert json.loads(path.read_text()) == {
        "file": "in",
        "line": 3,
        "record": "a\n\udce9",
        "step": "map",
        "code": "bad-json",
        "reason": "why",
    }
    with pytest.raises(ExprserError, match="output-exists"):
        Rejects(path)
    with pytest.raises(ExprserError, match="output-is-input"):
        Rejects(path, inputs=[str(path)], overwrite=True)


@pytest.mark.parametrize(("ext", "end"), [(".js", ".js"), ("js", ".js"), ("", "")])
def test_a_report_s_extension_need_not_have_its_dot(ext, end):
    assert part_name(OutputFormat("report", ext=ext), 0) == f"json_output-r-00000{end}"
