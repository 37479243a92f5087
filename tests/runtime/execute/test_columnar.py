"""A job gives the same results, rejects, counts and errors in columns as in rows."""

import gc
import io
import json
import subprocess
import sys
import tempfile
from itertools import permutations, product
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exprser
from exprser import ExprserError, Policy
from exprser_runtime import Job
from exprser_runtime.columns import Column
from in_columns import in_columns
from plain_jobs import job_of, plainly

ADD = "lambda a, b: a + b"
CALLS = []


@exprser.host_function("test.logged")
def logged(value):
    CALLS.append(value)
    return 12 // value


def outcome(job, data, skip=False, **options):
    """All that a user can see of a run, and the share of its records that ran in columns."""
    results = []
    CALLS.clear()
    with tempfile.TemporaryDirectory() as folder:
        rejects = Path(folder, "rejects") if skip else None
        options |= {"rejects": rejects, "workers": 1, "policy": Policy(host_functions=[logged])}
        try:
            summary = job.run(io.BytesIO(data), results, **options)
        except ExprserError as error:
            before = [] if job.steps()[-1].op == "outputs" else results
            return (str(error), repr(error.__cause__), repr(before), CALLS.copy()), 0
        kept = rejects.read_text() if skip and rejects.exists() else ""
    if summary.outputs:  # Only each output's own order is promised.
        results.sort(key=lambda result: result[0])
    counts = summary.records_in, summary.records_out, summary.rejected, summary.joins
    return (repr(results), kept, counts, CALLS.copy()), summary.columnar_share


def agree(job, data, skip=False, chunk=200, turns=(True,)):
    """Returns the share of records that ran in columns."""
    expected, share = outcome(job, data, skip, columnar=False)
    assert share == 0
    with in_columns(chunk, turns):
        found, share = outcome(job, data, skip)
    assert found == expected
    return share


def mostly(usual, *odd):
    return st.integers(0, 11).flatmap(lambda n: st.sampled_from(odd) if n == 11 else usual)


ROWS = st.tuples(
    mostly(st.sampled_from(["a", "b c", "Ab"]), "", "İß", "ΑΣ x", " a\u3000b"),
    mostly(st.integers(-3, 9), 2**63, -(2**63), 2**62, "", "x", " 7", "1_0", None, 1.0, True),
    mostly(st.sampled_from([0.1, 0.7, 1e16, -1e16, 2.675]), -0.0, float("nan"), 1e308, "-", 3),
)
# Each source gives the records as (str, int, float), or fails to.
SOURCES = [
    (
        Job.lines().map("lambda x: x.split(';')").map("lambda f: (f[0], int(f[1]), float(f[2]))"),
        b"",
        lambda row: ";".join(map(str, row)),
    ),
    (
        Job.csv().map("lambda r: (r['s'], int(r['n']), float(r['x']))"),
        b"s,n,x\n",
        lambda row: ",".join(map(str, row)),
    ),
    (
        Job.jsonl().map("lambda r: (r['s'], r['in']['n'], r['xs'][0])"),
        b"",
        lambda row: json.dumps({"s": row[0], "in": {"n": row[1], "m": 0}, "xs": [row[2]]}),
    ),
    (Job.lines().map("lambda x: tuple(json.loads(x))"), b"", json.dumps),
]
ROWS_TO_ROWS = [
    ("filter", "lambda r: r[1] % 3"),
    ("filter", "lambda r: r[1] != 0 and 6 // r[1] < 3 or r[2] > 1"),
    ("map", "lambda r: (r[0].lower(), r[1] * r[1], r[2] / r[1])"),
    ("map", "lambda r: (f'{r[0]}{r[1]}'[:3], r[1] + 1, r[1] if r[1] > 4 else r[2])"),
    ("flat_map", "lambda r: [(w, r[1], r[2]) for w in r[0].split()]"),
    ("flat_map", "lambda r: ((r[0], 8 // (r[1] - i), r[2]) for i in range(3))"),
    ("sample", False, 0.7, 1),
    ("sort_by", "lambda r: r[0]"),
    ("top", 5, "lambda r: r[1]"),
    ("distinct",),
    ("take", 30),
]
ROWS_TO_PAIRS = [
    ("map", "lambda r: (r[0], r[1])"),
    ("map", "lambda r: ((r[0], r[1] % 2), r[2])"),
    ("map", "lambda r: (r[1] if r[1] else None, 1)"),
    ("map", "lambda r: (r[2], r[1])"),
    ("map", "lambda r: [r[0], r[2]] if r[1] != 7 else r"),
    ("mapper", "lambda r: (r[0], r[2]) if r[1] % 2 else None"),
    ("mapper", "lambda r: [(c, 1) for c in r[0]]"),
    ("mapper", "lambda r: ((i, r[2]) for i in range(r[1] % 3))"),
    ("mapper", "lambda r: [None, (0, r[1]), [(1, r[2]), (2, 0)], [[3, 4]], 'ab'][r[1] % 5]"),
]
PAIRS_TO_PAIRS = [
    ("map_values", "lambda v: v * 3"),
    ("flat_map_values", "lambda v: [v, -v] if v else []"),
    ("filter", "lambda p: p[1] != 2"),
    ("reduce_by_key", ADD),
    ("reduce_by_key", "lambda a, b: max(a, b)"),
    ("reduce_by_key", "lambda a, b: a / b"),
    ("count_by_key",),
    ("sort_by_key",),
    ("reducer", "lambda k, vs: (k, sum(vs) / len(vs))"),
]
ENDINGS = [[], [("keys",)], [("values",), ("reduce", ADD)], [("group_by_key",)], [("count",)]]


def several(options, most):
    return st.lists(st.sampled_from(options), max_size=most)


@st.composite
def jobs(draw, source):
    rows = job_of(draw(several(ROWS_TO_ROWS, 2)), source)

    def pairs():
        steps = [draw(st.sampled_from(ROWS_TO_PAIRS)), *draw(several(PAIRS_TO_PAIRS, 2))]
        return job_of(steps, rows)

    match draw(st.sampled_from(["one", "one", "rows", "outputs", "join", "union"])):
        case "rows":
            return rows
        case "outputs":
            return Job.outputs(a=pairs(), b=pairs(), c=rows)
        case "join":
            return pairs().reduce_by_key(ADD).left_join(pairs())
        case "union":
            return pairs().union(pairs()).reduce_by_key(ADD)
    return job_of(draw(st.sampled_from(ENDINGS)), pairs())


@settings(max_examples=80)
@given(
    st.data(),
    st.lists(ROWS, min_size=10, max_size=50),
    st.sampled_from([True, True, False]),
    st.integers(60, 900),
    st.sampled_from([(True,), (True, True, False)]),
)
def test_any_job_on_any_records_has_one_outcome(data, rows, skip, chunk, turns):
    source, head, line = data.draw(st.sampled_from(SOURCES))
    text = head + "".join(f"{line(row)}\n" for row in rows).encode()
    agree(data.draw(jobs(source)), text, skip, chunk, turns)


NUMBERS = [n * n % 101 for n in range(1000)]
LINES = "".join(f"{n}\n" for n in NUMBERS).encode()


@pytest.mark.parametrize(
    "steps",
    [
        [("filter", "lambda x: x % 3"), ("map", "lambda x: (x, [x / 7], {'n': None})")],
        [
            ("map", "lambda x: (x % 5, x / 7)"),
            ("reduce_by_key", ADD),
            ("map_values", "lambda v: -v"),
        ],
        [("flat_map", "lambda x: range(x % 4)"), ("count_by_value",)],
        [
            ("key_by", "lambda x: str(x % 7)"),
            ("flat_map_values", "lambda v: [v, v]"),
            ("distinct",),
        ],
        [("mapper", "lambda x: [(x % 2, x)] if x > 9 else (x, 0)"), ("group_by_key",)],
        [("map", "lambda x: (x % 3, x << 70 if x == 100 else x)"), ("reduce_by_key", ADD)],
    ],
    ids=str,
)
def test_jobs_run_in_columns_and_equal_plain_loops(steps):
    results = []
    with in_columns(chunk=500):
        summary = job_of(steps, Job.lines().map(int)).run(io.BytesIO(LINES), results, workers=1)
    assert repr(results) == repr(plainly(steps, NUMBERS))
    assert summary.columnar_share > 0.95
    assert str(summary).endswith("% in columns")


TABLE = (
    b"a,b,c\n" + "".join(f"{n % 13},{n % 7},{'x' * (n % 50 > 0)}\n" for n in range(1, 400)).encode()
)


@pytest.mark.parametrize("skip", [True, False])
def test_a_host_function_is_called_as_in_rows_after_the_steps_that_ran_in_columns(skip):
    chosen = Job.csv().filter(lambda r: r["c"][0] == "x" and int(r["b"]) < 5)
    job = chosen.map(lambda r: (r["b"], logged(int(r["a"])))).reduce_by_key(ADD)
    share = agree(job, TABLE, skip)
    assert CALLS[:3] == [1, 2, 3]
    assert share > 0.9 or not skip


def test_a_sample_draws_as_in_rows_after_the_steps_that_ran_in_columns():
    job = Job.csv().map(lambda r: r["c"][0] + r["a"]).sample(True, 1.5, 3).count_by_value()
    assert agree(job, TABLE, skip=True) > 0.9


@pytest.mark.parametrize("count", [1, 25, 26, 1000])
@pytest.mark.parametrize("skip", [True, False])
def test_take_stops_at_the_same_record(count, skip):
    chosen = Job.csv().filter(lambda r: r["c"][0] == "x" and r["a"] == "3")
    share = agree(chosen.take(count), TABLE, skip)
    assert share > 0.8 or not skip or count == 1


@pytest.mark.parametrize("chunk", [30, 10_000])
@pytest.mark.parametrize("bad", list(permutations([100, 200, 300])), ids=str)
def test_the_first_bad_record_is_reported_whichever_lane_or_step_refuses_it(bad, chunk):
    a, b, c = bad
    numbers = Job.lines().flat_map(lambda line: [int(line)])
    job = Job.outputs(
        fold=numbers.map(lambda n: (0, None if n == a else n)).reduce_by_key(ADD),
        key=numbers.map(lambda n: ({}.keys() if n == b else n, 1)).reduce_by_key(ADD),
        step=numbers.map(lambda n: 1 / (n - c)),
    )
    data = "".join(f"{n}\n" for n in range(1, 400)).encode()
    assert "<input>:100\n" in outcome(job, data, columnar=False)[0][0]
    agree(job, data, chunk=chunk)


def test_a_record_that_outgrows_its_budget_ends_the_job_as_in_rows():
    job = Job.lines().map(lambda x: "x" * (10**12 if x == "96" else 1)).count()
    assert "error[" in outcome(job, LINES, skip=True, columnar=False)[0][0]
    agree(job, LINES, skip=True)


def test_a_shared_record_that_holds_an_iterator_is_refused_as_in_rows():
    shared = Job.lines().map(lambda x: iter(x) if x == "96" else x)
    job = Job.outputs(a=shared.flat_map(list), b=shared.count())
    with in_columns():
        assert outcome(job, LINES)[0][0].startswith("error[lazy-record]")
    assert outcome(job, LINES, columnar=False)[0][0].startswith("error[lazy-record]")


IMPORTS = """
import pathlib, sys
from exprser_runtime import Job
job = Job.lines().flat_map("lambda line: line.split()").count_by_value()
for source in pathlib.Path(sys.argv[1]), open(sys.argv[1], "rb"):
    job.collect(source, workers=1, columnar=sys.argv[2] == "True")
print("pyarrow" in sys.modules)
"""


@pytest.mark.parametrize(
    ("lines", "columnar", "imported"),
    [(9000, True, False), (90000, False, False), (90000, True, True)],
)
def test_arrow_is_imported_only_for_a_large_input(tmp_path, lines, columnar, imported):
    path = tmp_path / "in"
    path.write_text("twenty-nine characters a line\n" * lines)
    printed = subprocess.check_output(
        [sys.executable, "-c", IMPORTS, path, str(columnar)], text=True
    )
    assert printed.strip() == str(imported)


@pytest.mark.parametrize(("source", "head", "line"), SOURCES)
def test_a_batch_is_freed_without_the_cycle_collector(source, head, line):
    rows = [("a b", n, n / 3) if n % 50 else ("a", "x", 0) for n in range(500)]
    data = head + "".join(f"{line(row)}\n" for row in rows).encode()
    job = job_of([ROWS_TO_ROWS[4], ROWS_TO_PAIRS[0], ("reduce_by_key", ADD)], source)
    gc.collect()
    gc.freeze()  # Leaves out what other tests hold.
    gc.disable()
    try:
        with in_columns(chunk=1000):
            assert outcome(job, data, skip=True)[1] > 0.5
        assert [x for x in gc.get_objects() if isinstance(x, Column) and len(x) > 10] == []
    finally:
        gc.enable()
        gc.unfreeze()


def test_text_that_many_items_share_is_not_copied_for_each():
    job = Job.lines().flat_map(lambda line: [(n % 2, line) for n in range(2000)]).top(1)
    before = pa.default_memory_pool().total_bytes_allocated()
    agree(job.map_values(len), b"a\n" * 9 + b"x" * 500_000 + b"\n", chunk=1 << 20)
    assert pa.default_memory_pool().total_bytes_allocated() - before < 100 << 20


@pytest.mark.parametrize(
    "fold",
    [
        ("reduce_by_key", "lambda a, b: min(a, b)"),
        ("reduce_by_key", "lambda a, b: min(b, a)"),
        ("reduce_by_key", "lambda a, b: a if a > b else b"),
        ("aggregate_by_key", 0.0, "lambda a, b: min(b, a)", "lambda a, b: min(b, a)"),
        ("aggregate_by_key", 9.0, "lambda a, b: min(b, a)", "lambda a, b: min(b, a)"),
        ("aggregate_by_key", 0.0, "lambda a, b: max(a, b)", "lambda a, b: max(a, b)"),
    ],
    ids=str,
)
@pytest.mark.parametrize("value", ["float(x[3:])", "(float(x[3:]), 1)"])
def test_zeros_of_either_sign_tie_in_a_minimum_or_maximum(fold, value):
    runs = product(["0.0", "-0.0", "1.5", "-1.5"], repeat=3)
    lines = [f"{key:02} {number}" for key, run in enumerate(runs) for number in run]
    steps = [("map", f"lambda x: (x[:2], {value if len(fold) == 2 else 'float(x[3:])'})"), fold]
    with in_columns(chunk=2000):
        found = job_of(steps, Job.lines()).collect(io.BytesIO("\n".join(lines).encode()), workers=1)
    assert repr(found) == repr(plainly(steps, lines))
