"""A change to a container shows in columns wherever it shows in Python."""

import pytest

import exprser
from exprser_runtime import Job
from in_columns import in_columns

LINES = [f"a{n % 3} b" for n in range(40)]


@exprser.helper
def viewed(line):
    fields = {"line": line}
    pairs = fields.items()
    fields["seen"] = True
    return list(pairs)


@exprser.helper
def changed_in_a_loop(line):
    text = ""
    row = {"line": line, "end": "."}
    for _, value in row.items():
        row["end"] = "!"
        text += value
    return text


@exprser.helper
def grown_in_a_loop(line):
    row = {"line": line}
    for value in row.values():
        row["copy"] = value
    return row


@exprser.helper
def tag_the_first(pair):
    pair[0].append("tag")
    return pair


def twice(items):
    return items, items


@pytest.mark.parametrize("helper", [viewed, changed_in_a_loop])
def test_a_view_shows_a_later_store_into_its_dict(helper):
    with in_columns():
        assert Job.lines().map(helper).collect(LINES) == [*map(helper, LINES)]


def test_a_dict_cannot_grow_during_a_loop_over_its_view():
    with in_columns():
        assert Job.lines().map(grown_in_a_loop).collect(LINES, on_error="skip") == []


@pytest.mark.parametrize("between", [lambda job: job, lambda job: job.sample(1.0)])
def test_a_list_that_a_record_holds_twice_is_one_list_in_a_later_step(between):
    job = between(Job.lines().map(lambda line: twice(line.split()))).map(tag_the_first)
    with in_columns():
        assert job.collect(LINES) == [tag_the_first(twice(line.split())) for line in LINES]


def test_equal_lists_that_are_made_apart_stay_apart():
    lines = [f"line {n}" for n in range(40)]
    job = Job.lines().map(lambda line: (line.splitlines(), line.splitlines())).map(tag_the_first)
    with in_columns():
        assert job.collect(lines) == [([line, "tag"], [line]) for line in lines]
