"""Planned and fused jobs give what plain loops give, however their records are cut up."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exprser_runtime import Job
from exprser_runtime.formats.spec import INPUT_OPTIONS
from exprser_runtime.job.operators import OPERATORS
from exprser_runtime.plan.planner import plan
from in_columns import in_columns
from plain_jobs import PLAIN, cramped, job_of, plainly
from shipping import code_of

ADD = "lambda a, b: a + b"
NUMBERS_TO_NUMBERS = [
    ("map", "lambda x: x * 3 - 7"),
    ("map", "lambda x: int(x) % 11"),
    ("map", "lambda x: x"),
    ("filter", "lambda x: x % 3"),
    ("flat_map", "lambda x: [x, x + 1]"),
    ("flat_map", "lambda x: range(x % 3)"),
    ("flat_map", "lambda x: (x + i for i in range(3) if i != x % 4)"),
    ("distinct",),
    ("sort_by", "lambda x: x % 5"),
    ("sort_by", "lambda x: str(x % 7)", False),
    ("top", 4),
    ("top", 2, "lambda x: x % 4"),
    ("take", 9),
    ("take", 0),
    ("count",),
    ("aggregate", 0, "lambda a, x: a + x * x", ADD),
]
NUMBERS_TO_PAIRS = [
    ("key_by", "lambda x: x % 4"),
    ("key_by", "lambda x: (str(x % 2), x % 3)"),
    ("map", "lambda x: (str(x % 5), 1)"),
    ("map", "lambda x: (x % 3, int(x))"),
    ("mapper", "lambda x: (x % 3, int(x)) if x % 2 else None"),
    ("mapper", "lambda x: None if x % 2 else [(x % 3, 1), (x % 4, 2)]"),
    ("mapper", "lambda x: [(c, 1) for c in str(x)]"),
    ("mapper", "lambda x: ((i, x) for i in range(x % 3))"),
    ("mapper", "lambda x: [None, (0, x), [(1, x), (2, x)], zip([3], [x])][x % 4]"),
    ("count_by_value",),
]
PAIRS_TO_PAIRS = [
    ("map_values", "lambda v: v - 2"),
    ("map_values", "lambda v: int(v)"),
    ("flat_map_values", "lambda v: [v] * (v % 3)"),
    ("filter", "lambda p: p[1] != 2"),
    ("reduce_by_key", ADD),
    ("reduce_by_key", "lambda a, b: b"),
    ("aggregate_by_key", 0, ADD, ADD),
    ("count_by_key",),
    ("sort_by_key",),
    ("sort_by_key", False),
    ("reducer", "lambda k, vs: (k, sum(vs))"),
    ("reducer", "lambda k, vs: (k, max(vs) - min(vs) + len(vs) * sum(vs))"),
    ("reducer", "lambda k, vs: (k, len(vs)) if len(vs) > 1 else None"),
    ("reducer", "lambda k, vs: [(k, i * v) for i, v in enumerate(vs)]"),
    ("reducer", "lambda k, vs: (k, vs[0] - vs[-1] + sum(v for v in vs))"),
    ("reducer", "lambda k, vs: (k, sum(vs[1:]) + vs.count(1))"),
    ("reducer", "lambda k, vs: (k, 5)"),
]
PAIRS_TO_LISTS = [
    ("group_by_key",),
    ("aggregate_by_key", [], "lambda acc, v: acc + [v]", ADD),
    ("combine_by_key", "lambda v: [v]", "lambda acc, v: acc + [v]", ADD),
]
LISTS_TO_PAIRS = [
    ("map_values", "lambda vs: len(vs)"),
    ("map_values", "lambda vs: sum(vs) + max(vs)"),
    ("map_values", "lambda vs: sum(i * v for i, v in enumerate(vs))"),
    ("flat_map_values", "lambda vs: vs"),
    ("map", "lambda kv: (kv[0], sum(kv[1]) * len(kv[1]))"),
    ("map", "lambda kv: (kv[0], len(kv) + len(kv[1]))"),
    ("mapper", "lambda kv: [(kv[0], v) for v in sorted(kv[1])]"),
]
MOVES = {
    "numbers": [(s, "numbers") for s in NUMBERS_TO_NUMBERS]
    + [(s, "pairs") for s in NUMBERS_TO_PAIRS],
    "pairs": [(s, "pairs") for s in PAIRS_TO_PAIRS]
    + [(s, "lists") for s in PAIRS_TO_LISTS]
    + [(("values",), "numbers"), (("keys",), "end")],
    "lists": [(s, "pairs") for s in LISTS_TO_PAIRS],
}
numbers = st.lists(st.integers(-20, 60), max_size=60)
pairs = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 99)), max_size=50)


@st.composite
def pipelines(draw):
    kind, steps = "numbers", []
    for _ in range(draw(st.integers(1, 6))):
        if kind in MOVES:
            step, kind = draw(st.sampled_from(MOVES[kind]))
            steps.append(step)
    return steps


def check(job, source, expected):
    assert repr(job.collect(source)) == repr(expected)
    with cramped():
        assert repr(job.collect(source, memory=1)) == repr(expected)


@settings(max_examples=200)
@given(pipelines(), numbers)
def test_any_pipeline_equals_its_steps_run_one_by_one(steps, records):
    check(job_of(steps), records, plainly(steps, records))


@settings(max_examples=100)
@given(pipelines(), numbers, st.sampled_from([(True,), (True, False), (True, True, False)]))
def test_any_pipeline_in_columns_equals_its_steps_run_one_by_one(steps, records, turns):
    job, lines = job_of(steps, Job.lines().map(int)), "".join(f"{x}\n" for x in records).encode()
    expected = repr(plainly(steps, records))
    with in_columns(chunk=40, turns=turns):
        assert repr(job.collect(io.BytesIO(lines), workers=1)) == expected
        with cramped():
            assert repr(job.collect(io.BytesIO(lines), workers=1, memory=1)) == expected


@pytest.mark.parametrize("first", [NUMBERS_TO_PAIRS[0], *NUMBERS_TO_PAIRS[2:5]], ids=str)
@pytest.mark.parametrize(
    "rest",
    [[s] for s in PAIRS_TO_PAIRS] + [[a, b] for a in PAIRS_TO_LISTS[:2] for b in LISTS_TO_PAIRS],
    ids=str,
)
def test_each_keyed_step_is_right_whatever_is_known_of_its_values(first, rest):
    steps, records = [first, *rest], [x * x % 47 for x in range(70)]
    check(job_of(steps), records, plainly(steps, records))


@pytest.mark.parametrize(
    "op", ["join", "left_join", "right_join", "full_join", "cogroup", "subtract_by_key", "union"]
)
@settings(max_examples=25)
@given(left=pairs, right=pairs)
def test_two_inputs_meet_as_in_nested_loops(op, left, right):
    job = getattr(Job.records("left"), op)(Job.records("right"))
    check(job, {"left": left, "right": right}, PLAIN[op](left, right))


def test_the_plain_loops_cover_every_operator():
    own_tests = {*INPUT_OPTIONS, "sample", "json_report", "outputs", "window"}
    assert set(PLAIN) | own_tests == set(OPERATORS)


def shuffles(job):
    return [(shuffle.kind, shuffle.lazy) for shuffle in plan(job.steps()).shuffles]


@pytest.mark.parametrize(
    ("value", "reducer", "expected"),
    [
        ("1", "sum(vs)", ("fold", False)),
        ("int(s)", "(min(vs), max(vs), sum(vs) / len(vs))", ("fold", False)),
        ("s", "max(vs)", ("fold", False)),
        ("float(s)", "len(vs)", ("fold", False)),
        ("float(s)", "sum(vs)", ("group", True)),
        ("float(s)", "min(vs)", ("group", True)),
        ("s", "max(vs, key=len)", ("group", True)),
        ("1", "sum(vs, 5)", ("group", True)),
        ("s", "','.join(vs)", ("group", True)),
        ("1", "(len(vs), vs)", ("group", False)),
        ("1", "len(vs + vs)", ("group", False)),
    ],
)
def test_a_combiner_is_derived_only_where_it_is_exact(value, reducer, expected):
    job = Job.lines().mapper(f"lambda s: (s[0], {value})").reducer(f"lambda k, vs: (k, {reducer})")
    assert shuffles(job) == [expected]


def test_narrow_steps_make_one_stage_and_a_shared_step_appears_once():
    words = Job.lines().flat_map(str.split).map(str.lower)
    job = Job.outputs(long=words.filter(lambda w: len(w) > 3), counts=words.count_by_value())
    assert job.explain() == (
        "stage 1: read lines from 'input'\n"
        "  step 2 (flat_map)\n"
        "  step 3 (map)\n"
        "  - step 4 (filter)\n"
        "    write the output 'long'\n"
        "  - step 5 (count_by_value)\n"
        "    combine, then shuffle to stage 2\n"
        "stage 2: merge the partial results by key, for step 5 (count_by_value)\n"
        "  write the output 'counts'"
    )


def test_chains_longer_or_deeper_than_python_can_nest_still_run():
    steps = [("filter", "lambda x: x != 170"), ("map", "lambda x: x + 1")] * 150
    steps += [("flat_map", "lambda x: [x + i + j for i in [0] for j in [1]]")] * 25
    assert job_of(steps).collect(range(30)) == plainly(steps, range(30))


def test_repeated_branching_does_not_double_the_code():
    job = Job.records()
    for _ in range(30):
        job = job.filter("lambda x: x % 2").union(job.filter("lambda x: not x % 2"))
    assert sorted(job.collect(range(10))) == list(range(10))


NUMBER_TEXTS = [("a", "1 2"), ("a", "x"), ("a", "4")]


def test_a_skipped_record_takes_nothing_from_a_fold_that_loops_over_each_value():
    job = Job.records().aggregate_by_key(
        set(), lambda a, v: a.union(int(x) for x in v.split()), lambda a, b: a | b
    )
    assert job.collect(NUMBER_TEXTS, on_error="skip") == [("a", {1, 2, 4})]


@pytest.mark.parametrize("op", ["aggregate_by_key", "aggregate"])
def test_a_fold_refuses_iterators_since_it_may_read_a_value_twice(op):
    lazy = Job.records().map_values(lambda text: map(int, text.split()))
    job = getattr(lazy, op)(1, lambda a, v: a * sum(v), lambda a, b: a * b)
    assert code_of(job.collect, NUMBER_TEXTS, on_error="skip") == "lazy-record"


def test_a_term_that_a_fold_computes_twice_is_two_objects():
    job = Job.records().combine_by_key(
        lambda v: ([v * 2], [v * 2]),
        lambda a, v: (a[0] + [v * 2], a[1] + [v * 2]),
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
    )
    [(_, (first, second))] = job.collect([("k", 1)])
    assert first == second == [2] and first is not second
