"""Steps that repeat an expression give what they would give one by one."""

import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import exprser
from exprser import Policy
from exprser_runtime import Job, RecordError
from plain_jobs import job_of, plainly

PARTS = st.sampled_from(
    [
        "int(s.split(',')[0])",
        "int(s.split(',')[1])",
        "int(s.split(',', 1)[1])",
        "int(s.rsplit(',', 1)[0])",
        "len(s.split(',')[2].strip())",
        "len(s.split(','))",
        "len(s.lower().strip())",
        "int(s.strip()[0])",
        "1",
    ]
)
FORMS = ["{} + {}", "{} and {}", "{} or {}", "{} if {} else {}", "{} < {} < {}", "-{}"]
FORMS += ["sum([{} for _ in range({} % 2)])", "len({{{}: {}, {}: 0}})", "max({}, {})"]
EXPRESSIONS = st.recursive(
    PARTS,
    lambda inner: st.builds(
        lambda form, parts: f"({form.format(*parts)})",
        st.sampled_from(FORMS),
        st.lists(inner, min_size=3, max_size=3),
    ),
    max_leaves=9,
)
STEPS = st.one_of(
    EXPRESSIONS.map(lambda e: ("filter", f"lambda s: {e}")),
    EXPRESSIONS.map(lambda e: ("map", f"lambda s: str({e}) + ',' + s")),
    EXPRESSIONS.map(lambda e: ("flat_map", f"lambda s: [s, s[2:]][:{e}]")),
)
LINES = st.lists(st.sampled_from(["0", "1", "2", " 3", "", "x"]), min_size=1, max_size=4)


@settings(max_examples=150)
@given(st.lists(STEPS, max_size=3), EXPRESSIONS, st.lists(LINES.map(",".join), max_size=8))
def test_results_and_errors_are_those_of_the_plain_steps(steps, last, lines):
    steps = [*steps, ("map", f"lambda s: {last}")]
    job, expected = job_of(steps, Job.lines()), []
    for line in lines:
        try:
            expected += plainly(steps, [line])
        except (ValueError, IndexError):
            with pytest.raises(RecordError):
                job.collect([line])
    assert job.collect(lines, on_error="skip") == expected


def test_a_line_is_split_once_for_all_steps():
    kept = Job.lines().filter(lambda s: s.split(",")[0] == "a")
    job = kept.map(lambda s: (s.split(",")[1], s.split(",")[2]))
    splits = []

    def note(frame, event, function):
        if event == "c_call" and frame.f_code.co_filename == "<exprser>":
            splits.append(function.__name__ == "split")

    sys.setprofile(note)
    try:
        results = job.collect(["a,b,c", "x", "a,d,e"])
    finally:
        sys.setprofile(None)
    assert (results, sum(splits)) == ([("b", "c"), ("d", "e")], 3)


def test_results_never_share_a_list():
    [(first, second)] = Job.lines().map(lambda s: (s.split(), s.split())).collect(["a b"])
    assert first == second and first is not second


@exprser.host_function("test.bump")
def bump(row):
    row["n"] += "0"
    return True


def test_a_record_that_a_host_function_changes_is_parsed_again():
    job = Job.csv().filter(lambda r: int(r["n"]) > 0).filter(lambda r: bump(r))
    policy = Policy(host_functions=[bump])
    assert job.map(lambda r: int(r["n"])).collect(["n", "7"], policy=policy) == [70]
