"""`exprser map | sort | exprser reduce`, with the real `sort`."""

import json
import os
import sys
from collections import Counter
from datetime import date
from decimal import Decimal
from subprocess import PIPE, Popen

import pytest

import probes
from clusters import piped, saved, sort
from command_line import COMMAND, exprser
from exprser_runtime import Files, Job

TEXT = "the cat and\nthe hat\n\nC:\\new é 语 the\n"
WORDS = Job.lines().flat_map(lambda line: line.split())
COUNT = WORDS.map(lambda word: (word, 1)).reduce_by_key(lambda a, b: a + b)
HADOOP = {**os.environ, "mapreduce_task_partition": "0", "mapreduce_job_reduces": "1"}


@pytest.fixture(scope="module")
def count(tmp_path_factory):
    return saved(COUNT, tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="module")
def mapped(count):
    return exprser("map", count, stdin=TEXT).stdout


def counts(text):
    return {word: n for word, n in map(json.loads, text.splitlines())}


@pytest.mark.parametrize(
    "job",
    [
        COUNT,
        WORDS.filter(lambda word: len(word) > 1),
        WORDS.key_by(len).reduce_by_key(lambda a, b: a + b),
        COUNT.top(3, key=lambda pair: pair[1]),
        COUNT.json_report(convert_key=lambda word: word[0], merge=lambda a, b: a + b),
    ],
    ids=["count", "map-only", "ordered-values", "two-stages", "report"],
)
def test_it_prints_what_run_prints(job, tmp_path):
    file = saved(job, tmp_path)
    assert piped(file, TEXT) == exprser("run", file, stdin=TEXT).stdout != ""


def test_a_source_file_works_as_a_payload_does(tmp_path):
    file = tmp_path / "job.py"
    file.write_text("from exprser_runtime import Job\njob = Job.lines().count()\n")
    assert piped(file, TEXT) == "4\n"
    assert piped(file, "") == "0\n"


def test_types_tabs_line_ends_and_empty_strings_survive(tmp_path):
    odd = ["", "\t", "a\r\nb", "\udc80", b"\n", 2**70, -0.5, None, (1, ""), date(2024, 2, 29)]
    odd += [Decimal("1.50"), frozenset({1})]
    job = Job.lines().flat_map(lambda _: [(k, v) for k in odd for v in odd]).group_by_key()
    piped(saved(job, tmp_path), "x\n", "--format", "records", "-o", tmp_path / "out")
    assert repr(Job.records().collect(Files(tmp_path / "out"))) == repr(job.collect(["x"]))


def test_counted_text_keeps_its_spelling_and_meets_other_keys(tmp_path):
    words = ["", "\t", "é", "\udc80", "\0", "a\0b"]
    job = Job.lines().flat_map(lambda n: words[: int(n)]).count_by_value()
    file = saved(job, tmp_path)
    both = sort(*(exprser("map", file, stdin=n).stdout for n in "46"))
    result = exprser("reduce", file, "--format", "jsonl", stdin=both).stdout
    assert counts(result) == Counter(words[:4] + words)


def test_several_maps_and_a_combiner_can_feed_one_reduce(count, mapped):
    together = sort(mapped, mapped, exprser("map", count, stdin="").stdout)
    combined = exprser("combine", count, stdin=together).stdout
    assert len(combined) < len(together)
    result = exprser("reduce", count, "--format", "jsonl", stdin=sort(combined, mapped)).stdout
    assert counts(result) == Counter(TEXT.split() * 3)


def test_a_combiner_keeps_the_order_in_which_values_are_folded(tmp_path):
    pairs = Job.lines().map(lambda line: (int(line) % 3000, line))
    job = pairs.union(pairs.map_values(lambda v: "-" + v)).reduce_by_key(lambda a, b: a + b)
    file, text = saved(job, tmp_path), "".join(f"{n}\n" for n in range(30_000))
    lines = sort(*[exprser("map", file, stdin=text).stdout] * 2)
    combined = exprser("combine", file, stdin=lines).stdout
    assert combined.count("\n") < lines.count("\n")
    expected = exprser("run", file, stdin=text * 2).stdout
    assert exprser("reduce", file, stdin=combined).stdout == expected


def test_the_mapper_combines_and_gives_up_what_does_not_fit(count):
    words = [f"w{n}" for n in range(12_000)] * 4
    text = "".join(" ".join(words[at : at + 10]) + "\n" for at in range(0, len(words), 10))
    roomy = exprser("map", count, stdin=text).stdout
    cramped = exprser("map", count, "--memory", "1M", stdin=text).stdout
    assert roomy.count("\n") < 12_010 < cramped.count("\n")
    result = exprser("reduce", count, "--format", "jsonl", "--memory", "1M", stdin=sort(cramped))
    assert counts(result.stdout) == Counter(words)


@pytest.mark.parametrize(
    ("spoil", "code", "fix"),
    [
        (lambda lines: lines, "unsorted-input", "LC_ALL=C sort"),
        (lambda lines: sorted(lines, reverse=True), "unsorted-input", "LC_ALL=C sort"),
        (lambda lines: [*sorted(lines)[:-2], *sorted(lines)[:-3:-1]], "unsorted-input", "sort"),
        (lambda lines: sorted([*lines[:3], lines[3][:9] + "\n"]), "incomplete-input", "map"),
        (lambda lines: sorted(lines + lines[:1]), "incomplete-input", "did not finish"),
        (lambda lines: sorted(lines)[:-1], "incomplete-input", "1 fewer"),
        (lambda lines: [], "incomplete-input", "empty"),
        (lambda lines: ["the\t1\n"], "not-map-output", "--plain"),
    ],
    ids=["as-is", "reversed", "swapped", "died", "one-died", "cut", "empty", "foreign"],
)
def test_spoiled_input_is_an_error_and_gives_no_result(count, mapped, spoil, code, fix):
    done = exprser("reduce", count, stdin="".join(spoil(mapped.splitlines(True))), code=1)
    assert f"error[{code}]" in done.stderr and fix in done.stderr
    assert done.stdout == ""


def test_another_jobs_map_is_refused(mapped, tmp_path):
    other = saved(WORDS.distinct(), tmp_path)
    assert "another job" in exprser("reduce", other, stdin=sort(mapped), code=1).stderr


def test_a_bad_record_stops_both_sides_or_is_skipped(tmp_path):
    file = saved(Job.lines().map(int).reduce(lambda a, b: a + b), tmp_path)
    failed = exprser("map", file, stdin="1\nx\n2\n", code=1)
    assert "<stdin>:2" in failed.stderr
    assert "did not finish" in exprser("reduce", file, stdin=sort(failed.stdout), code=1).stderr
    skipped = exprser("map", file, "--rejects", tmp_path / "rejects", stdin="1\nx\n2\n")
    assert "1 rejected" in skipped.stderr
    assert json.loads((tmp_path / "rejects").read_text())["record"] == "x"
    assert exprser("reduce", file, stdin=sort(skipped.stdout)).stdout == "3\n"


def test_a_join_needs_the_map_of_each_input_and_keys_that_can_match(tmp_path):
    file = saved(Job.lines(name="a").key_by(int).join(Job.lines(name="b").key_by(str)), tmp_path)
    assert "--input NAME" in exprser("map", file, code=1).stderr
    a, b = (exprser("map", file, "--input", name, stdin="1\n").stdout for name in "ab")
    assert "--input b" in exprser("reduce", file, stdin=sort(a), code=1).stderr
    assert "join-key-types" in exprser("reduce", file, stdin=sort(a, b), code=1).stderr


def test_stages_must_exist_and_come_in_order(tmp_path):
    file = saved(COUNT.sort_by(lambda pair: pair[1]), tmp_path)
    first = sort(exprser("map", file, "--stage", 1, stdin=TEXT).stdout)
    assert "the job has 2" in exprser("reduce", file, "--stage", 3, stdin=first, code=1).stderr
    assert "for stage 1" in exprser("reduce", file, "--stage", 2, stdin=first, code=1).stderr
    second = exprser("reduce", file, "--stage", 1, stdin=first).stdout
    assert exprser("map", file, "--stage", 2, stdin=second).stdout == second


def test_a_sample_is_refused(tmp_path):
    file = saved(WORDS.sample(False, 0.5), tmp_path)
    assert "error[not-exact]" in exprser("map", file, stdin=TEXT, code=1).stderr


def test_a_payload_is_stopped_at_its_deadline(tmp_path):
    job = Job.lines().filter("lambda line: re.search('.*a.*a.*a.*b', line)")
    done = exprser("map", saved(job, tmp_path), "--timeout", 1, stdin="a" * 5000, code=1)
    assert "error[timeout]" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="confinement needs seccomp")
def test_a_payload_cannot_open_files(tmp_path):
    file = saved(Job.lines().map(lambda path: probes.succeeds("read", path)), tmp_path)
    options = "--plain", "--host-functions", "probes"
    done = exprser("map", file, *options, stdin=f"{file}\n", cwd=os.path.dirname(probes.__file__))
    assert probes.succeeds("read", str(file)) and done.stdout == "false\n"


def test_a_plain_map_prints_each_pair_as_it_is(count):
    expected = "".join(f"{word}\t1\n" for word in TEXT.split())
    assert exprser("map", count, "--plain", stdin=TEXT).stdout == expected


def test_plain_values_are_text_unless_the_job_folds_numbers(count, tmp_path):
    lines = "\t5\na\t1\na\t2\nb\t3\n"
    assert exprser("reduce", count, "--plain", stdin=lines).stdout == "\t5\na\t3\nb\t3\n"
    assert exprser("combine", count, "--plain", stdin=lines).stdout == "\t5\na\t3\nb\t3\n"
    file = saved(WORDS.key_by(len).group_by_key(), tmp_path)
    grouped = exprser("reduce", file, "--plain", "--format", "jsonl", stdin="a\t1\tx\na\n").stdout
    assert json.loads(grouped) == ["a", ["1\tx", ""]]


def test_plain_text_must_be_sorted_and_able_to_hold_the_pairs(count, tmp_path):
    done = exprser("reduce", count, "--plain", stdin="b\t1\na\t1\n", code=1)
    assert "LC_ALL=C sort" in done.stderr and "<stdin>:2" in done.stderr
    file = saved(Job.lines().count_by_value(), tmp_path)
    assert "not-plain-text" in exprser("map", file, "--plain", stdin="a\tb\n", code=1).stderr


def test_hadoops_tasks_have_counters_and_no_marks(count):
    done = exprser("map", count, stdin=TEXT, env=HADOOP)
    assert "reporter:counter:exprser,records in,4\n" in done.stderr
    assert done.stderr.startswith("reporter:status:")
    assert done.stdout.count("\n") == len(set(TEXT.split()))
    assert exprser("reduce", count, stdin="", env=HADOOP).stdout == ""


@pytest.mark.parametrize(
    ("action", "job", "properties"),
    [
        ("map", WORDS.top(3), {"mapreduce_job_reduces": "2"}),
        ("reduce", COUNT.values().distinct(), {"mapreduce_job_reduces": "2"}),
        ("map", Job.csv().count(), {"mapreduce_map_input_start": "4096"}),
        ("map", Job.lines(encoding="utf-16").count(), {}),
    ],
)
def test_what_hadoop_would_get_wrong_is_refused(action, job, properties, tmp_path):
    done = exprser(action, saved(job, tmp_path), env=HADOOP | properties, code=1)
    assert "error[not-exact]" in done.stderr and "--engine hadoop" in done.stderr


def test_a_stopped_map_tells_how_many_records_it_skipped(tmp_path):
    command = [*COMMAND, "map", saved(Job.lines().map(int), tmp_path), "--on-error", "skip"]
    with Popen([*command, "--plain"], stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:
        for given, result in (b"x\n1\n", b"1\n"), (b"2\n", b"2\n"):
            process.stdin.write(given)
            assert process.stdout.readline() == result
        process.terminate()
        assert b"1 rejected before the run stopped" in process.stderr.read()
