"""Every example in the README and the manual runs, and the manual's links and codes hold.

A page's blocks run in order in an empty folder. Its Python blocks are one program, and a block
with a title is a file that later blocks use.
"""

import ast
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def program(page):
    lines = ["import pathlib as _pathlib, subprocess as _subprocess"]
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
        if title:
            lines.append(f"_pathlib.Path({title!r}).write_text({text!r}, 'utf-8')")
        elif language == "sh":
            lines.append(f"_subprocess.run(['bash', '-e', '-c', {text!r}], check=True)")
        elif language == "python":
            lines.append(text)
    return "\n".join(lines) if len(lines) > 1 else None


@pytest.mark.parametrize("page", [p for p in PAGES if program(p)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "page.py").write_text(program(page), "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8")))
    assert linked == {page.name for page in PAGES[1:]}


def test_the_api_page_is_what_the_docstrings_give():
    generated = runpy.run_path(str(ROOT / "tools/api_reference.py"))["page"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == generated + "\n", "run `make docs`"


def test_nothing_says_to_install_exprser_by_name():
    """The name is not ours on any package index, so such a command would run a stranger's code."""
    files = [*PAGES, *ROOT.glob("exprser/**/*.py"), *ROOT.glob("runtime/**/*.py")]
    by_name = re.compile(r"""pip install \\?["']?exprser(?!\S* @ )""")
    assert [file for file in files if by_name.search(file.read_text("utf-8"))] == []


def test_the_error_codes_in_the_source_are_those_in_the_manual():
    documented = set(re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/errors.md").read_text(), re.M))
    raised, spelled = set(), set()
    for file in [*ROOT.glob("exprser/**/*.py"), *ROOT.glob("runtime/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Constant):
                spelled.add(node.value)
            elif isinstance(node, ast.Call) and len(node.args) > 1:
                code = getattr(node.args[0], "value", None)
                if re.search(r"(Error|Invalid|Refusal|refuse)$", ast.unparse(node.func)):
                    raised.add(code if isinstance(code, str) else None)
    assert {code for code in raised if code and " " not in code} - documented == set()
    assert documented - spelled == set()
