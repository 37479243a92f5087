"""Bad records: what an error says, and that a skipped record leaves nothing behind."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import exprser
from exprser import LimitError, Policy
from exprser_runtime import Job, RecordError, map_reduce
from plain_jobs import cramped

SUMS = (
    Job.lines()
    .flat_map(lambda line: line.split())
    .map(lambda word: (word[0], int(word[1:])))
    .reduce_by_key(lambda a, b: a + b)
)
CALLS = []


@exprser.host_function("test.noted")
def noted(value):
    CALLS.append(value)
    return value


def test_an_error_names_the_file_line_record_step_and_exception(tmp_path):
    path = tmp_path / "in.txt"
    path.write_text("a1 b2\nb3\na4 bx c5\n")
    with pytest.raises(RecordError) as caught:
        SUMS.collect(path)
    assert str(caught.value) == (
        "error[bad-record]: step 3 (map) failed on 'bx': "
        "ValueError: invalid literal for int() with base 10: 'x'\n"
        f"  {path}:3\n"
        "    a4 bx c5\n"
        '  hint: mend the step, or skip such records with on_error="skip" (--on-error skip)'
    )
    assert type(caught.value.__cause__) is ValueError


@pytest.mark.parametrize(
    ("job", "step"),
    [
        (Job.records().filter(lambda x: 1 / x).map(lambda x: x + 1), "2 (filter)"),
        (Job.records().map(lambda x: x).map(lambda x: 1 / x).filter(lambda x: x), "3 (map)"),
        (Job.records().flat_map(lambda x: (1 / i for i in [1, x])).map(abs), "2 (flat_map)"),
        (Job.records().flat_map(lambda x: x and [x]).distinct(), "2 (flat_map)"),
        (Job.records().map(lambda x: x and (x, x)).keys(), "3 (keys)"),
        (Job.records().map(lambda x: x and (x, x)).group_by_key(), "3 (group_by_key)"),
        (Job.records().sort_by(lambda x: 1 / x), "2 (sort_by)"),
        (Job.records().filter(lambda x: x != 2).reduce(lambda a, b: a / b), "3 (reduce)"),
        (Job.records().map(lambda x: next(iter([1] * x))), "2 (map)"),
    ],
)
def test_the_failing_step_and_record_are_found_however_the_stage_was_fused(job, step):
    with pytest.raises(RecordError) as caught:
        job.collect([1, 2, 3, 0, 4])
    assert caught.value.message.startswith(f"step {step} failed on")
    assert caught.value.span.line == 4


def test_an_error_after_a_shuffle_shows_the_group():
    job = Job.records().reducer(lambda key, values: (key, 1 / values[0]))
    with pytest.raises(RecordError, match=r"step 2 \(reducer\) failed on \('b', \[0, 5\]\)"):
        job.collect([("a", 1), ("b", 0), ("b", 5)])


@pytest.mark.parametrize("result", ["'ab'", "5", "(1, 2, 3)", "['a', 1]", "['ab']", "{1: 2}", "0"])
@pytest.mark.parametrize("known", [True, False])
def test_a_mapper_or_reducer_may_only_give_pairs(result, known):
    result = result if known else f"[None, {result}][x]"
    with pytest.raises(RecordError, match=r"step 2 \(mapper\)") as caught:
        map_reduce(f"lambda x: {result}", "lambda k, vs: None", [1])
    assert caught.value.code == "not-a-pair"
    with pytest.raises(RecordError, match=r"step 3 \(reducer\)"):
        map_reduce("lambda x: (x, x)", f"lambda x, vs: {result}", [1])


def test_a_two_letter_string_is_not_a_pair_for_a_keyed_step():
    with pytest.raises(RecordError, match=r"needs \(key, value\) pairs, but got a str"):
        Job.lines().reduce_by_key(lambda a, b: a + b).collect(["ab"])


def test_skipped_records_are_counted_and_kept_with_their_reasons(tmp_path):
    source, rejects, out = tmp_path / "in.jsonl", tmp_path / "rejects.jsonl", []
    source.write_text('{"n": 1}\n{"m": 2}\n{oops\n{"n": 4}\n')
    summary = Job.jsonl().map(lambda r: r["n"]).run(source, out, rejects=rejects)
    assert (out, summary.records_in, summary.records_out, summary.rejected) == ([1, 4], 4, 2, 2)
    kept = [json.loads(line) for line in rejects.read_text().splitlines()]
    assert [(r["line"], r["record"], r["step"]) for r in kept] == [
        (2, '{"m": 2}', "step 2 (map)"),
        (3, "{oops", "step 1 (jsonl)"),
    ]
    assert "KeyError: 'n'" in kept[0]["reason"]


@given(st.lists(st.lists(st.integers(0, 9), max_size=4), max_size=40))
def test_a_skipped_record_leaves_no_trace_in_any_output(rows):
    items = Job.records().flat_map(lambda row: row)
    pairs = items.key_by(lambda x: x % 3)
    job = Job.outputs(
        seen=items,
        counts=items.count_by_value(),
        lists=pairs.aggregate_by_key([], lambda acc, x: acc + [x // (x != 7)], lambda a, b: a + b),
        sets=pairs.aggregate_by_key(
            set(), lambda acc, x: acc | {x // (x != 8)}, lambda a, b: a | b
        ),
        inverses=items.map(lambda x: 1 / x),
    )
    good = [row for row in rows if not {0, 7, 8} & set(row)]
    expected = job.collect(good)
    assert job.collect(rows, on_error="skip") == expected
    with cramped():
        assert job.collect(rows, on_error="skip", memory=1) == expected
    assert job.run(rows, [], on_error="skip").rejected == len(rows) - len(good)


@pytest.mark.parametrize("on_error", ["skip", "fail"])
def test_a_step_runs_once_for_each_record_even_when_a_later_one_fails(on_error):
    shared = Job.records().map(lambda x: noted(x))
    job = Job.outputs(a=shared.reduce(lambda a, b: a / b), b=shared.count())
    CALLS.clear()
    try:
        job.collect([8, 2, 0, 2], on_error=on_error, policy=Policy(host_functions=[noted]))
    except RecordError as error:
        assert (on_error, error.span.line) == ("fail", 3)
    assert CALLS == [8, 2, 0, 2]


def test_a_limit_error_is_never_skipped():
    with pytest.raises(LimitError, match=r"step 2 \(map\)") as caught:
        Job.records().map(lambda n: "x" * n).collect([1, 10**12], on_error="skip")
    assert caught.value.span.line == 2


def test_results_before_a_bad_record_are_streamed_first():
    results = Job.records().map(lambda x: 6 // x).stream([1, 2, 0, 3])
    assert [next(results), next(results)] == [6, 3]
    with pytest.raises(RecordError):
        next(results)


def test_take_does_not_look_at_records_past_its_last():
    assert Job.jsonl().map(lambda x: 6 // x).take(2).collect(["1", "2", "0", "{"]) == [6, 3]


def test_branches_of_one_stage_reach_an_output_record_by_record():
    numbers = Job.records()
    job = numbers.map(lambda x: x).union(numbers.map(lambda x: -x))
    assert job.collect(range(1, 5000)) == [y for x in range(1, 5000) for y in (x, -x)]
