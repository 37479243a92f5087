"""Splitting many lines at once gives the words of each line."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser_runtime import Job, RecordError
from exprser_runtime.codegen.rows.words import takes_joined_lines
from exprser_runtime.plan.planner import plan
from plain_jobs import job_of, plainly

CHANGES = [".lower()", ".upper()", ".casefold()", ".strip()", ".rstrip()", ".replace('.', ' ')"]
CHANGES += [".replace('a.', '')", ".replace(' ', '')", ".strip('a')", ".title()", "[1:]"]
changes = st.lists(st.sampled_from(CHANGES), max_size=3).map("".join)
lines = st.lists(st.text("aAΣσİß.'\u0301 \t\x1c\x85\u2028", max_size=6), max_size=8)


def joins(job):
    return takes_joined_lines(plan(job.steps()).stages[0])


@settings(max_examples=200)
@given(changes, changes, st.sampled_from(["", "", "'.'", "None, 1"]), lines)
def test_the_words_are_those_of_each_line_in_turn(first, second, arguments, lines):
    steps = [
        ("map", f"lambda s: s{first}"),
        ("flat_map", f"lambda s: s{second}.split({arguments})"),
    ]
    assert job_of(steps, Job.lines()).collect(lines * 20) == plainly(steps, lines * 20)


def test_lines_are_joined_only_where_no_step_can_tell():
    words = Job.lines().map(str.lower).flat_map(lambda s: s.replace(",", " ").split())
    assert joins(words.filter(lambda w: len(w) > 3).count_by_value())
    assert not joins(words.flat_map(lambda w: w * 1000))
    assert not joins(Job.lines().filter(bool).flat_map(str.split))
    assert not joins(Job.records().flat_map(str.split))


@pytest.mark.parametrize(
    "finish",
    [
        lambda words: words.map(int),
        lambda words: words.map(lambda w: (0, w)).aggregate_by_key(0, "lambda a, w: int(w)", max),
    ],
)
def test_a_failure_is_placed_on_its_own_line(finish):
    lines = ["1 2 3"] * 5000
    lines[3210] = "4 x"
    with pytest.raises(RecordError) as caught:
        finish(Job.lines().flat_map(str.split)).collect(lines)
    assert (caught.value.span.line, caught.value.span.text) == (3211, "4 x")
