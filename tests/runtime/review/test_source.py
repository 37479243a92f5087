import json
import runpy
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import exprser
from exprser_runtime.review import review, to_sarif

HEAD = "import exprser, math, os, re, sys, time\nfrom exprser_runtime import Job, map_reduce\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(dedent(text), encoding="utf-8")
    return name


def scanned(text, **options):
    return review(write("job.py", HEAD + dedent(text)), **options)


def notebook(*cells):
    listed = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in cells]
    return write("book.ipynb", json.dumps({"cells": listed, "nbformat": 4}, indent=1))


def everything(report):
    return f"{report}{report!r}{json.dumps([report.as_dict(), to_sarif(report)])}"


@pytest.mark.parametrize(
    "text",
    [
        "Job.lines().map(lambda s: math.sqrt(len(s))).reduce_by_key(max)",
        "Job.lines().map(str.strip).top(3, key=len).json_report(None, lambda v: v + 1)",
        "import operator as op\nJob.records().reduce_by_key(op.add).map(op.itemgetter(0))",
        "CFG = {'n': 3, 'token': 'abcdefgh'}\nJob.lines().map(lambda s: s[: CFG['n']])",
        "STOP = set('a b'.split())\nJob.lines().filter(lambda w: w not in STOP)",
        "P = re.compile('a+', re.I | re.M)\nJob.lines().map(lambda s: P.findall(s))",
        "from collections import namedtuple\nP = namedtuple('P', 'a b')\n"
        "Job.lines().map(lambda s: P(s, 1))",
        "class K:\n    n = 2\n    @staticmethod\n    def f(x): return x + K.n\n"
        "Job.lines().map(K.f)",
        "exprser.serialize('lambda r: math.floor(r) > n', names={'n': 5})",
        "exprser.serialize(lambda s: exprser.attempt(lambda: int(s), 0))",
        "T = {'a': 1}\nJob.records().map(', '.join).map(T.get)",
        "Job.lines().map(lambda s: open(s))",
        "Job.lines().map(lambda s: os.system(s))",
        "Job.lines().map(lambda s: os.path.join(s, 'x'))",
        "Job.lines().map(lambda s: time.time())",
        "from random import random\nJob.lines().filter(lambda s: random() < 0.5)",
        "Job.lines().map(os.system)",
        "Job.lines().map(lambda s, n=1: s)",
        "Job.lines().map(lambda s: missing)",
        "Job.lines().map(lambda f: f(1))",
        "Job.lines().map(lambda s: getattr(s, 'x'))",
        "Job.lines().reduce_by_key(lambda a: a)",
        "Job.lines().aggregate_by_key(0, merge=lambda a: a, add=max)",
        "Job.lines().map(lambda s: re.match('(a+)+$', s))",
        "P = re.compile('(a+)+$')\nJob.lines().map(lambda s: P.match(s) is None)",
        "CFG = {'n': 3, 'token': 'abcdefgh'}\nJob.lines().map(lambda k: CFG[k])",
        "def f(x):\n    y = x\n    return y\nJob.lines().map(f)",
        "def f(x): return f(x)\nJob.lines().map(lambda s: f(s))",
        "@exprser.helper\ndef f(x):\n    with x: pass\nJob.lines().map(f)",
        "def len(x): return eval(x)\nJob.lines().map(lambda s: len(s))",
        "exprser.serialize('lambda r: n')",
        "exprser.portable(lambda *a: a)",
        "map_reduce(lambda r: (r, 1), lambda k: k, [])",
        "def more(job): return job.map(lambda s: open(s))\nmore(Job.lines())",
        "def base(): return Job.lines()\nbase().map(lambda s: open(s))",
        "j = Job.lines()\nfor _ in range(2): j = j.map(lambda s: open(s))",
        "class A:\n    def __init__(self):\n        self.job = Job.lines()\n"
        "        self.job.map(lambda s: open(s))\nA()",
        "Job.step('map', [Job.lines()], [lambda s: open(s)])",
    ],
)
def test_source_gets_the_verdict_that_running_it_would(text):
    report = scanned(text)
    try:
        runpy.run_path("job.py")
        expected = []
    except exprser.CaptureError as error:
        expected = [error.code]
    assert [finding.code for finding in report.findings] == expected
    assert report.functions and not report.unknown


def test_nothing_that_is_reviewed_or_that_it_imports_is_run():
    write("loud.py", "open('ran', 'w').close()\ndef f(x): return x")
    report = scanned(
        "import loud, this\nopen('ran', 'w')\nJob.lines().map(lambda x: loud.f(this.s))"
    )
    assert report.functions == 1
    assert not Path("ran").exists() and not {"loud", "this"} & sys.modules.keys()


def test_reviewed_code_cannot_read_the_reviewers_environment(monkeypatch):
    monkeypatch.setenv("PRIVATE", "((((-visible")
    text = "import statistics\nJob.lines().map(lambda s: re.match({}['PRIVATE'], s))"
    for environment in ("os.environ", "statistics.sys.modules['os'].environ"):
        assert "visible" not in everything(scanned(text.format(environment)))


def test_values_that_double_at_each_line_are_not_built():
    doubling = "".join(f"t{n + 1} = (t{n}, t{n})\ns{n + 1} = s{n} + s{n}\n" for n in range(50))
    use = "S = {t50}\nJob.lines().map(lambda x: x in S or s50)"
    assert len(scanned(f"t0 = s0 = 'a'\n{doubling}{use}").unknown) == 2


def test_a_finding_points_at_the_offending_source():
    [finding] = scanned("job = Job.lines().map(lambda é: 'é' + open(é))").findings
    span = finding.place.span
    assert (span.file, span.line) == ("job.py", 3)
    assert span.text[span.column - 1 :][: span.width] == "open(é)"


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("n = int(sys.argv[1])\nJob.lines().map(lambda s: s[:n])", "`n`"),
        ("t = {}\nt['a'] = 1\nJob.lines().map(lambda s: t['a'])", "`t['a']`"),
        ("from elsewhere import f\nJob.lines().map(f)", "which function"),
        ("from elsewhere import f\nJob.lines().map(lambda s: f(s))", "`f`"),
        ("def make(p): return Job.lines().filter(lambda s: re.match(p, s))", "`p`"),
        ("def make(p): return Job.lines().filter(lambda s: p.match(s))", "`p`"),
        ("def make(t): return Job.lines().map(lambda s: t.format(s))", "`t"),
        ("def make(k): return Job.records().map(lambda s: sorted(s, key=k))", "`k`"),
        ("def more(source): return source.map(lambda s: open(s))", "is a job's"),
    ],
)
def test_what_cannot_be_known_is_said_and_is_no_finding(text, unknown):
    report = scanned(text)
    assert (report.findings, report.exit_code) == ((), 0)
    assert unknown in report.unknown[0].message


def test_other_libraries_methods_are_not_taken_for_operators():
    text = "import pandas\npandas.Series().map(lambda s: open(s))\nlist(map(lambda s: open(s), []))"
    report = review(write("other.py", text))
    assert (report.findings, report.unknown, report.functions) == ((), (), 0)


def test_imports_are_followed_through_the_project():
    write("src/pkg/__init__.py", "from .base import lines")
    write("src/pkg/base.py", "from exprser_runtime import Job\nlines = Job.lines()")
    write("src/pkg/parsing.py", "def parse(s): return eval(s)")
    text = "from pkg import lines\nfrom . import parsing\nlines.map(lambda s: parsing.parse(s))"
    [finding] = review(write("src/pkg/job.py", text)).findings
    assert (finding.code, Path(finding.place.span.file).name) == ("dynamic-binding", "parsing.py")


def test_source_has_the_findings_that_its_payload_will():
    text = """
        @exprser.host_function("geo")
        def geo(ip): ...
        TOKEN = os.environ["T"]
        Job.lines().map(geo).map(lambda s: s + TOKEN).map(lambda s: re.findall(".*a.*b", s))
        Job.records().map(lambda xs: [a + b for a in xs for b in xs])
    """
    found = [finding.id for finding in scanned(text).findings]
    assert found == ["host-function", "captured-credential", "costly-pattern", "super-linear-cost"]
    assert len(scanned(text, ignore=["host-function"]).findings) == 3


@pytest.mark.parametrize(
    "lookup",
    ["os.environ['API_TOKEN']", "os.environ.get('API_TOKEN')", "os.getenv('API_TOKEN', '')"],
)
def test_a_credential_from_the_environment_is_known_by_its_name(lookup):
    [finding] = scanned(f"Job.lines().map(lambda s: s + {lookup})").findings
    assert finding.id == "captured-credential"
    plain = scanned(f"Job.lines().map(lambda s: s + {lookup.replace('TOKEN', 'URL')})")
    assert [finding.id for finding in plain.findings] == ["frozen-environment"]


def test_source_is_held_to_the_policy():
    report = scanned("Job.lines().map(math.sqrt)", policy=exprser.Policy(groups=["builtins"]))
    assert [(f.id, f.code) for f in report.findings] == [("policy-breach", "group-not-allowed")]


@pytest.mark.parametrize(
    "text",
    [
        "password = 'swordfish'; Job.lines().map(lambda s: s + password)",
        "password = 'swordfish'; Job.lines().map(lambda s: open(s))  # was swordfish",
        "password = 'sword' 'fish'; Job.lines().map(lambda s: open(s))",
        r"password = '\x73wordfish'; Job.lines().map(lambda s: open(s))",
        "token = os.getenv('T', 'swordfish'); Job.lines().map(lambda s: s + token)",
        "C = {'token': 'swordfish'}; Job.lines().map(lambda s: C[s])",
        "Job.lines().map(lambda s: dict(api_key='swordfish') and open(s))",
        "Job.lines().map(lambda s, secret='swordfish': s)",
        "Job.lines().map(lambda s: s + 'postgres://me:swordfish@db/x')",
        "exprser.serialize('lambda s: s + token', names={'token': 'swordfish'})",
    ],
)
def test_credentials_are_masked_in_every_output(text):
    report = scanned(text)
    assert report.findings
    assert "fish" not in everything(report)


def test_hostile_text_stays_text():
    name = "a\x1b[2J\u202e.py"
    report = review(write(name, HEAD + "Job.lines().map(lambda s: open('\x1b[0m\u202e'))"))
    assert report.findings and str(report).replace("\n", "").isprintable()


def test_a_notebook_is_read_across_its_cells_and_magics():
    report = review(
        notebook(
            "%pip install \\\n  exprser\npip install x\n!ls\nfiles = !ls\n" + HEAD,
            "%%bash\necho 'not python",
            "%%time\nbase = Job.lines()\nodd = (5\n% 2)",
            "base?\n%time base.map(lambda s: open(s) or odd)",
        )
    )
    [finding] = report.findings
    assert (finding.place.within, finding.place.span.line) == ("cell 4", 2)
    stored = Path("book.ipynb").read_text().splitlines()
    assert "open(s)" in stored[finding.place.file_line - 1]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bad.py", b"def f(:"),
        ("bad.py", b"x = '\xff'"),
        ("bad.py", b"x = 1\0"),
        ("bad.py", b"# coding: nonsense\n"),
        ("bad.py", b"x = " + b"-" * 100_000 + b"1"),
        ("bad.ipynb", b"{"),
        ("bad.ipynb", b"[]"),
        ("bad.ipynb", b"[" * 100_000),
        ("bad.ipynb", b'{"cells": [{"cell_type": "code", "source": "def f(:"}]}'),
    ],
    ids=range(9),
)
def test_an_unreadable_file_fails_the_scan_but_does_not_stop_it(name, content):
    Path(name).write_bytes(content)
    write("job.py", HEAD + "Job.lines().map(lambda s: open(s))")
    report = review(".")
    assert [failure.place.span.file for failure in report.failures] == [name]
    assert (len(report.findings), report.exit_code) == (1, 2)


def test_a_folder_is_searched_for_source_and_payloads_but_not_in_environments():
    bad = HEAD + "Job.lines().map(lambda s: open(s))"
    for name in ("a/b/job.py", ".git/job.py", "env/lib/job.py"):
        write(name, bad)
    write("env/pyvenv.cfg", "")
    write("a/notes.txt", bad)
    Path("a/payload.bin").write_bytes(exprser.serialize("lambda: token", names={"token": "abc"}))
    report = review(".", "a")
    assert [f.place.span.file for f in report.findings] == ["a/b/job.py", "a/payload.bin"]
    assert report.files == 2


def test_fingerprints_survive_edits_elsewhere_and_tell_twins_apart():
    line = "Job.lines().map(lambda s: open(s))\n"
    before = [finding.fingerprint for finding in scanned(line * 2).findings]
    after = [finding.fingerprint for finding in scanned(f"x = 1\n\n{line * 2}").findings]
    assert before == after and len(set(before)) == 2


def test_migration_tells_which_functions_would_ship_and_why_not():
    text = """\
        import dask.bag as db, numpy as np
        from operator import add
        from pyspark.sql.functions import udf, col

        def main(sc, df, limit):
            names = sc.broadcast({"a": 1})
            rdd = sc.textFile("x").flatMap(lambda line: line.split())
            rdd.map(lambda w: (w, names.value.get(w))).reduceByKey(add)
            rdd.map(lambda v: np.sqrt(v))
            rdd.filter(lambda v: v > limit)
            df.filter(col("a") > 1).filter("a > 1").groupBy("a")
            udf(lambda s, n=1: s[:n])
            db.read_text("x").foldby(lambda r: r[0], lambda a, b: a + b, 0)
    """
    assert review(write("old.py", text)).functions == 0
    report = review("old.py", migrate=True)
    assert [(c.place.span.line, c.operator, c.verdict) for c in report.migration] == [
        (7, "flatMap", "ships"),
        (8, "map", "ships"),
        (8, "reduceByKey", "ships"),
        (9, "map", "refused"),
        (10, "filter", "unknown"),
        (12, "udf", "refused"),
        (13, "foldby", "ships"),
        (13, "foldby", "ships"),
    ]
    assert "`np.sqrt` is not in the library" in report.migration[3].reason
    assert "5 of 8" in str(report)


def test_the_examples_come_out_clean():
    report = review(Path(__file__).parents[3] / "examples")
    assert (report.findings, report.failures) == ((), ())
    assert report.functions > 20
