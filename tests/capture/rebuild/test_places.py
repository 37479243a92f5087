"""`serialize` in each place where a lambda can be typed, in a real process of that kind."""

import os
import py_compile
import re
import select
import subprocess
import sys
import zipapp

import pytest

import exprser
from shipping import agrees

SETUP = "import exprser, math; floor = 2"
LAMBDA = """lambda xs: [
    f"{math.sqrt(x):.1f}" if floor < x <= 9 else -x
    for x in sorted(xs, key=lambda x: -x)
    if x and x != 3
    or x is None]"""
SHIP = f"print('payload', exprser.serialize({LAMBDA}).hex(), 'end')"
SCRIPT = f"{SETUP}\n{SHIP}\n"
PRINTED = re.compile(r"payload ([0-9a-f]+) end")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps histories, profiles and connection files out of the real home folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))


def python(*args, stdin=""):
    done = subprocess.run(
        [sys.executable, *args], input=stdin, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check(output):
    printed = PRINTED.search(output)
    assert printed, output
    shipped = exprser.deserialize(bytes.fromhex(printed[1]))
    assert shipped([0, 1, 3, 4, 9, 16]) == [-16, "3.0", "2.0", -1]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("basic", ["", "1"], ids=["default", "basic"])
def test_the_prompt_in_a_terminal(basic, monkeypatch):
    monkeypatch.setenv("PYTHON_BASIC_REPL", basic)
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = os.openpty()
    seen = ""

    def read_until(pattern):
        nonlocal seen
        while not re.search(pattern, seen):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 65536).decode(errors="replace")

    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    with subprocess.Popen([sys.executable, "-q"], start_new_session=True, **streams) as prompt:
        try:
            read_until(">>> ")
            os.write(ours, f"{SETUP}; print('set', 'up')\n".encode())
            read_until("(?s)set up.*>>> ")
            os.write(ours, f"{SHIP}\n\n".encode())
            read_until(f"{PRINTED.pattern}|Error")
        finally:
            prompt.kill()
            os.close(ours)
            os.close(theirs)
    check(seen)


@pytest.mark.parametrize("options", [[], ["-OO"], ["-X", "no_debug_ranges"]], ids=str)
def test_a_command(options):
    check(python(*options, "-c", SCRIPT))


def test_a_script_on_standard_input():
    check(python("-", stdin=SCRIPT))


def test_eval_inside_a_command_with_another_lambda_on_its_line():
    check(python("-c", f"decoy = lambda xs: xs; {SETUP}; eval({SHIP!r})"))


def test_a_compiled_file_alone(tmp_path):
    source = tmp_path / "job.py"
    source.write_text(SCRIPT)
    py_compile.compile(source, "job.pyc", doraise=True)
    source.unlink()
    check(python("job.pyc"))


@pytest.mark.parametrize("compiled", [False, True], ids=["source", "compiled"])
def test_a_zipapp(tmp_path, compiled):
    (tmp_path / "app").mkdir()
    source = tmp_path / "app" / "job.py"
    source.write_text(SCRIPT + "def main(): pass\n")
    if compiled:
        py_compile.compile(source, source.with_suffix(".pyc"), doraise=True)
        source.unlink()
    zipapp.create_archive("app", "app.pyz", main="job:main")
    check(python("app.pyz"))


@pytest.mark.parametrize(
    "edit",
    ["text.replace('-x', '+x')", "text.replace('9', '9.0')", "'\\n' + text", "'('", "''"],
)
def test_a_file_edited_after_import(tmp_path, edit):
    (tmp_path / "job.py").write_text(f"{SETUP}\nf = {LAMBDA}\n")
    script = f"""
import exprser, job, pathlib
path = pathlib.Path("job.py")
text = path.read_text()
path.write_text({edit})
print("payload", exprser.serialize(job.f).hex(), "end")
"""
    check(python("-c", script))


def test_a_doctest(tmp_path):
    shipping = f"f = exprser.deserialize(exprser.serialize({LAMBDA}))".replace("\n", "\n... ")
    (tmp_path / "page.txt").write_text(f">>> {SETUP}\n>>> {shipping}\n>>> f([1, 4])\n['2.0', -1]\n")
    assert "3 passed" in python("-m", "doctest", "-v", "page.txt")


def test_an_assert_that_pytest_rewrote():
    limit = 2
    assert exprser.deserialize(exprser.serialize(lambda x: 0 < x < limit or -x))(5) == -5
    assert agrees(eval("lambda x: 0 < x < 2 or -x"), 1, 5)


@pytest.mark.parametrize("core", ["ctrace", "pytrace", "sysmon"])
def test_code_under_coverage(tmp_path, monkeypatch, core):
    pytest.importorskip("coverage")
    monkeypatch.setenv("COVERAGE_CORE", core)
    (tmp_path / "job.py").write_text(
        f"{SETUP}\nfor f in ({LAMBDA}), eval({LAMBDA!r}):\n"
        "    f(range(100))\n"
        "    print('payload', exprser.serialize(f).hex(), 'end')\n"
    )
    with_source, without = python("-m", "coverage", "run", "--branch", "job.py").splitlines()
    check(with_source)
    check(without)


@pytest.mark.parametrize(
    "cell",
    [SCRIPT, f"{SETUP}\n%time {' '.join(SHIP.split())}", f"%%time\n{SCRIPT}"],
    ids=["cell", "time", "cell-time"],
)
def test_ipython(cell):
    pytest.importorskip("IPython")
    check(python("-m", "IPython", "--quick", "-c", cell))


def test_a_jupyter_kernel():
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import KernelManager

    kernel = KernelManager(ip="127.0.0.1")
    kernel.start_kernel()
    client = kernel.client()

    def run(cell):
        messages = []
        reply = client.execute_interactive(cell, timeout=60, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        return "".join(message["content"].get("text", "") for message in messages)

    try:
        client.start_channels()
        client.wait_for_ready(60)
        check(run(SCRIPT))
        check(run(SHIP))
        check(run(f"%%time\n{SHIP}"))
        run("@exprser.helper\ndef twice(x):\n    y = x + x\n    return y")
        assert run("print(exprser.deserialize(exprser.serialize(lambda x: twice(x)))(4))") == "8\n"
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
