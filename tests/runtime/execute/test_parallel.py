"""Jobs in real child processes."""

import gzip
import io
import json
import os
import random
import signal
import sys
from collections import Counter
from decimal import Decimal

import pytest

import exprser
from exprser import ExprserError, LimitError, Policy
from exprser_runtime import Job, RecordError
from exprser_runtime.io import splits
from exprser_runtime.job import settings
from plain_jobs import job_of, plainly

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="there are no child processes")

ROWS = Job.lines().map(lambda line: line.split()).map(lambda row: (row[0], float(row[1])))


@exprser.host_function("test.pid")
def pid(_):
    return os.getpid()


@exprser.host_function("test.die_once")
def die_once(line, marker):
    if line.startswith("fatal") and not os.path.exists(marker):
        os.mkdir(marker)
        os.kill(os.getpid(), signal.SIGKILL)
    return line


POLICY = Policy(host_functions=[pid, die_once])


@pytest.fixture
def lines():
    draw = random.Random(1)
    return [f"k{int(draw.paretovariate(0.4))} {draw.random() * 1e6}" for _ in range(6000)]


@pytest.fixture
def path(tmp_path, lines, monkeypatch):
    monkeypatch.setattr(splits, "_SMALLEST", 1 << 12)
    (tmp_path / "in.txt").write_text("\n".join(lines))
    return tmp_path / "in.txt"


def test_workers_and_memory_never_change_a_result(path):
    sums = ROWS.reduce_by_key(lambda a, b: a + b)
    job = Job.outputs(
        sums=sums,
        total=sums.values().reduce(lambda a, b: a + b),
        joined=ROWS.join(sums),
        groups=ROWS.group_by_key(),
        ordered=ROWS.sort_by(lambda row: row[1], ascending=False),
        sample=ROWS.sample(0.1),
        first=ROWS.take(1000),
    )
    expected = job.collect(path, workers=1)
    assert job.collect(path, workers=1, memory=1) == expected
    assert job.collect(path, workers=3, memory="1M") == expected
    assert job.collect(path, isolate=True) == expected


@pytest.mark.parametrize(
    "key", ["n", "str(n)", "n % 7", "(n % 90, str(n % 4))", "n if n < 9000 else 0"]
)
@pytest.mark.parametrize(
    "step",
    [
        ("reduce_by_key", "lambda a, b: a + b"),
        ("count_by_key",),
        ("distinct",),
        ("group_by_key",),
        ("sort_by_key", False),
        ("sort_by", "lambda p: p[0]"),
        ("top", 3000),
    ],
    ids=str,
)
def test_many_short_runs_merge_to_the_plain_result(tmp_path, monkeypatch, key, step):
    monkeypatch.setattr(settings, "_SHORTEST_RUN", 1 << 12)
    monkeypatch.setattr(splits, "_SMALLEST", 1 << 12)

    lines = [str(n * 7919 % 30_011) for n in range(40_000)]
    (tmp_path / "in").write_text("\n".join(lines))
    steps = [("map", "lambda s: int(s)"), ("map", f"lambda n: ({key}, n % 100)"), step]
    found = job_of(steps, Job.lines()).collect(tmp_path / "in", workers=2, memory="2M")
    assert found == plainly(steps, lines)


def test_children_that_call_host_functions_end_with_the_run(path):
    pids = (
        Job.lines().map(lambda line: pid(line)).distinct().collect(path, workers=2, policy=POLICY)
    )
    assert len(pids) == 2
    for child in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(child, 0)


def test_a_killed_childs_task_is_run_again_and_counted_once(path, lines, tmp_path):
    lines[4000] = "fatal 1"
    path.write_text("\n".join(lines))
    marker = str(tmp_path / "died")
    survivors = Job.lines().map(lambda line: die_once(line, marker))
    job, out = Job.outputs(lines=survivors, count=survivors.count()), []
    summary = job.run(path, out, workers=2, policy=POLICY)
    assert [record for _, record in out] == [*lines, len(lines)]
    assert (summary.retries, summary.records_in) == (1, len(lines))


def test_the_first_bad_record_is_reported_whichever_child_finds_one_first(path, lines, tmp_path):
    for at in range(2999, 6000, 500):
        lines[at] = "k oops"
    path.write_text("\n".join(lines))
    with pytest.raises(RecordError) as caught:
        ROWS.run(path, tmp_path / "out", workers=3)
    assert (caught.value.span.line, caught.value.span.text) == (3000, "k oops")
    assert not (tmp_path / "out").exists()
    rejects = tmp_path / "rejects.jsonl"
    assert ROWS.count().collect(path, workers=3, rejects=rejects) == [5993]
    kept = [json.loads(line)["line"] for line in rejects.read_text().splitlines()]
    assert kept == list(range(3000, 6001, 500))


@pytest.mark.parametrize("options", [{"workers": 1, "isolate": True}, {"workers": 3}], ids=str)
def test_a_damaged_archive_is_reported_in_its_turn(path, lines, tmp_path, options):
    path.write_text("\n".join([*lines, "k oops"]))
    (tmp_path / "later.gz").write_bytes(gzip.compress(os.urandom(200_000).hex().encode())[:-9])
    with pytest.raises(RecordError, match="oops"):
        ROWS.collect(tmp_path, **options)
    results = []
    with pytest.raises(ExprserError, match="cut short"):
        Job.lines().run(tmp_path, results, **options)
    assert results == [*lines, "k oops"]


def test_a_report_is_one_object_however_many_children_wrote_it(path, lines, tmp_path):
    ROWS.count_by_key().json_report(len, merge=max).run(path, tmp_path / "out", workers=2)
    expected = {}
    for key, count in Counter(line.split()[0] for line in lines).items():
        expected[str(len(key))] = max(count, expected.get(str(len(key)), 0))
    assert json.loads((tmp_path / "out/json_output-r-00000.json").read_text()) == expected


def test_an_isolated_run_takes_any_source_and_keeps_exact_types():
    records = [(Decimal("1.50"), {1: b"x"}), (2**70, frozenset([None]))]
    assert repr(Job.records().sort_by_key().collect(iter(records), isolate=True)) == repr(records)
    assert list(Job.lines().stream(io.BytesIO(b"a\nb"), isolate=True)) == ["a", "b"]


def test_an_isolated_stream_gives_results_while_its_input_is_still_open():
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sender:
        results = Job.lines().map(str.upper).stream(source, isolate=True)
        for line in "one", "two":
            sender.write(f"{line}\n".encode())
            assert next(results) == line.upper()
        results.close()


def test_a_batch_that_computes_past_the_deadline_is_stopped():
    job = Job.lines().filter("lambda line: re.search('.*a.*a.*b', line)")
    with pytest.raises(LimitError, match="timeout"):
        job.collect(["a" * 100_000], timeout=0.3, on_error="skip")


def test_a_value_that_cannot_be_shuffled_names_the_step(path):
    with pytest.raises(ExprserError, match=r"step 3 \(group_by_key\) cannot shuffle"):
        Job.lines().map(lambda line: (1, [0, iter(line)][bool(line)])).group_by_key().collect(
            path, workers=2
        )


def test_progress_reaches_the_size_of_the_input(path):
    seen = []
    ROWS.count().collect(path, workers=2, progress=lambda *state: seen.append(state))
    size = path.stat().st_size
    assert (seen[0], seen[-1]) == ((0, size), (size, size)) and len(seen) > 4


def test_a_child_is_given_what_a_pipe_s_reader_had_buffered():
    far, near = os.pipe()
    os.write(near, b"title\na\nb")
    with open(far, "rb") as stream:
        assert stream.readline() == b"title\n"
        os.write(near, b"c\n")
        os.close(near)
        assert list(Job.lines().stream(stream, isolate=True)) == ["a", "bc"]


STATE = {"suffix": "at import"}


@exprser.host_function("test.ambient")
def ambient(_):
    STATE["file"].seek(0)
    return os.environ.get("A_REGION"), STATE["suffix"], STATE["file"].read()


@pytest.mark.parametrize("options", [{}, {"workers": 2}, {"timeout": 60}], ids=str)
@pytest.mark.parametrize("lines", [1, 3000])
def test_host_functions_see_the_callers_state_at_every_size(tmp_path, monkeypatch, options, lines):
    (tmp_path / "in").write_text(f"{'x' * 999}\n" * lines)
    (tmp_path / "table").write_text("looked up")
    monkeypatch.setenv("A_REGION", "north")
    monkeypatch.setitem(STATE, "suffix", "set by the script")
    job = Job.lines().map(lambda line: ambient(line)).count_by_value()
    with open(tmp_path / "table", "rb", buffering=0) as file:
        monkeypatch.setitem(STATE, "file", file)
        found = job.collect(tmp_path / "in", policy=Policy(host_functions=[ambient]), **options)
    assert found == [(("north", "set by the script", b"looked up"), lines)]
