"""A shuffle gives the same records whether its pairs come as lists, as columns or as both."""

import datetime as dt
import functools
import math
import random
from collections import namedtuple
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from decimal import Decimal
from unittest import mock

import pytest

import exprser
from exprser import ExprserError, Policy
from exprser_runtime import Job
from exprser_runtime.columns import from_python
from exprser_runtime.execute import inputs
from exprser_runtime.execute.lanes import Lanes
from exprser_runtime.formats.batch import ColumnRecords, as_list
from exprser_runtime.plan.planner import plan
from exprser_runtime.shuffle import reduce
from exprser_runtime.shuffle.columnar import folds, groups, ranks
from exprser_runtime.shuffle.tables import FoldLoop
from in_columns import in_columns as reading_in_columns
from plain_jobs import cramped, job_of, plainly

Point = namedtuple("Point", "x y")


@dataclass
class Sale:
    price: int
    note: str


@exprser.helper
def add_unpacked(a, b):
    total, count = a
    more, others = b
    return total + more, count + others


@exprser.helper
def append(items, item):
    items.append(item)
    return items


@exprser.helper
def extend(items, more):
    items.extend(more)
    return items


@exprser.helper
def insert(members, member):
    members.add(member)
    return members


@exprser.helper
def update(members, more):
    members.update(more)
    return members


TEXTS = ["", "a", "a\0", "ab", "é", "\uffff", "\U00010000", "z"]
DAY = dt.date(2024, 2, 28)
ZONES = [dt.timezone(dt.timedelta(hours=1)), dt.timezone(dt.timedelta(hours=1), "CET"), dt.UTC]
KEYS = {
    "few ints": lambda r: r.randrange(-2, 3),
    "ints": lambda r: r.randrange(-(10**3), 10**3) * 10**15,
    "floats": lambda r: r.choice([-math.inf, 0.0, r.randrange(40) / 7]),
    "texts": lambda r: r.choice(TEXTS) + r.choice(TEXTS),
    "tuples": lambda r: (r.random() < 0.5, (r.choice(TEXTS).encode(), r.randrange(99))),
    "records": lambda r: Point(
        DAY + dt.timedelta(r.randrange(9)), dt.timedelta(r.randrange(-2, 2))
    ),
    "zoned": lambda r: dt.datetime(2024, 1, 1, r.randrange(9), tzinfo=ZONES[0]),
    "zones": lambda r: dt.datetime(2024, 1, 1, r.randrange(3), tzinfo=r.choice(ZONES)),
    "optional": lambda r: (r.choice([None, "a", "b"]), r.choice([None, r.randrange(50)])),
}
ODD_KEYS = [1.0, True, -0.0, math.nan, None, 2**70, "\ud800", (), [1], ("a",)]
NUMBERS = {
    "ints": lambda r: r.randrange(-99, 99),
    "huge ints": lambda r: r.choice([2**61, -(2**52), 3]),
    "floats": lambda r: r.uniform(-1, 1) * 10 ** r.randrange(-9, 9),
    "zeros": lambda r: r.choice([-0.0, -0.0, -0.0, 0.0, 0]),
    "ints and floats": lambda r: r.choice([r.randrange(9), r.randrange(9), r.random()]),
    "decimals": lambda r: Decimal(r.randrange(-999, 999)).scaleb(-r.randrange(4)),
    "huge decimals": lambda r: Decimal(r.choice(["9" * 17, "0.001", "1E+2", "0.00"])),
    "bools": lambda r: r.random() < 0.5,
}
ODD_NUMBERS = [1, 0.1, True, math.inf, math.nan, 2**53 + 1, 2**70, None, "x"]
ADD_PAIRS = "lambda a, b: (a[0] + b[0], b[1] + a[1])"
TAGGED = ("map", "lambda p: (p[0], (p[1], str(p)))")
FOLDS = [
    [("reduce_by_key", "lambda a, b: a + b")],
    [("reduce_by_key", "lambda a, b: max(a, b)")],
    [("reduce_by_key", "lambda a, b: a if a < b else b")],
    [TAGGED, ("reduce_by_key", "lambda a, b: a")],
    [TAGGED, ("reduce_by_key", "lambda a, b: b")],
    [TAGGED, ("reduce_by_key", "lambda a, b: min(a, b)")],
    [TAGGED, ("reduce_by_key", "lambda a, b: max(b, a, key=lambda v: v[0])")],
    [TAGGED, ("reduce_by_key", "lambda a, b: min(a, b, key=lambda v: v[0])")],
    [TAGGED, ("reduce_by_key", "lambda a, b: a if a[0] >= b[0] else b")],
    [TAGGED, ("reduce_by_key", "lambda a, b: b if a[0] >= b[0] else a")],
    [TAGGED, ("reduce_by_key", "lambda a, b: a if b[0] > a[0] else b")],
    [TAGGED, ("reduce_by_key", "lambda a, b: (a[0] + b[0], max(a[1], b[1]))")],
    [("map_values", "lambda v: (v, 1)"), ("reduce_by_key", ADD_PAIRS)],
    [("aggregate_by_key", (0.0, 0), "lambda a, v: (a[0] + v, a[1] + 1)", ADD_PAIRS)],
    [("aggregate_by_key", 0, "lambda a, v: a + v", "lambda a, b: a + b")],
    [("aggregate_by_key", 0, "lambda a, v: max(a, v)", "lambda a, b: max(a, b)")],
    [("aggregate_by_key", math.inf, "lambda a, v: min(a, v)", "lambda a, b: min(a, b)")],
    [("combine_by_key", "lambda v: (v, 1)", "lambda a, v: (a[0] + v, a[1] + 1)", ADD_PAIRS)],
    [
        ("map_values", "lambda v: [v, 1]"),
        ("reduce_by_key", "lambda a, b: [a[0] + b[0], a[1] + b[1]]"),
    ],
    [
        ("map_values", "lambda v: {'n': 1, 'v': v}"),
        ("reduce_by_key", "lambda a, b: {'n': a['n'] + b['n'], 'v': max(a['v'], b['v'])}"),
    ],
    [
        ("map_values", lambda v: Point(v, 1)),
        ("reduce_by_key", lambda a, b: Point(a.x + b.x, y=a.y + b.y)),
    ],
    [
        ("map_values", lambda v: Sale(v, str(v))),
        ("reduce_by_key", lambda a, b: a if a.price > b.price else b),
    ],
    [
        ("map_values", "lambda v: (v, 1)"),
        ("reduce_by_key", "lambda a, b: tuple(x + y for x, y in zip(a, b))"),
    ],
    [("map_values", "lambda v: (v, 1)"), ("reduce_by_key", "lambda a, b: tuple(map(max, a, b))")],
    [("aggregate_by_key", (0, 0), "lambda a, v: (a[0] + v * v, a[1] + (v > 2))", ADD_PAIRS)],
    [
        (
            "aggregate_by_key",
            Point(0, 0),
            lambda a, v: Point(a.x + v * 2, y=a.y + v),
            lambda a, b: Point(a.x + b.x, a.y + b.y),
        )
    ],
    [
        (
            "combine_by_key",
            "lambda v: (v * v, 1)",
            "lambda a, v: (a[0] + v * v, a[1] + 1)",
            ADD_PAIRS,
        )
    ],
    [("map_values", "lambda v: [v]"), ("reduce_by_key", "lambda a, b: a + b")],
    [("aggregate_by_key", [], "lambda a, v: a + [v, 0]", "lambda a, b: a + b")],
    [
        ("map_values", "lambda v: {str(v)}"),
        ("reduce_by_key", "lambda a, b: a | b"),
        ("map_values", "lambda s: sorted(s)"),
    ],
    [
        ("aggregate_by_key", set(), "lambda a, v: a.union({str(v)})", "lambda a, b: a | b"),
        ("map_values", "lambda s: sorted(s)"),
    ],
    [("map_values", "lambda v: (v, 1)"), ("reduce_by_key", add_unpacked)],
    [("combine_by_key", "lambda v: [v]", append, extend)],
    [
        ("map_values", "lambda v: str(v)"),
        ("combine_by_key", "lambda v: {v}", insert, update),
        ("map_values", "lambda s: sorted(s)"),
    ],
    [("values",), ("reduce", "lambda a, b: a + b")],
    [("count_by_key",)],
]
OTHERS = [
    [("keys",), ("distinct",)],
    [("keys",), ("count_by_value",)],
    [("group_by_key",)],
    [("group_by_key",), ("map_values", "lambda vs: (vs[-1], len(vs), [v for v in vs])")],
    [("sort_by_key",)],
    [("sort_by_key", False)],
    [("sort_by", "lambda p: p[0]", False)],
    [("top", 3, "lambda p: p[0]")],
    [("top", 0, "lambda p: p[0]")],
]
JOINS = ["join", "left_join", "right_join", "full_join", "cogroup", "subtract_by_key"]
VALUES = [
    lambda r: r.randrange(99),
    lambda r: (r.choice(TEXTS), [r.random()] * r.randrange(3), {"a": r.choice([None, 1])}),
    lambda r: r.choice([None, 1, 1.0, "a", Point(1, "b"), {1}, (), {"a": 1}, {"b": [()]}]),
]


def named(steps):
    return str([part for part in steps[-1] if not callable(part)])


@contextmanager
def in_columns(share=1.0, seed=0):
    """Gives this share of each shuffle's keys, and of its values, as columns."""
    draw, add = random.Random(seed).random, Lanes.add

    def some(half):
        values = as_list(half)
        return ColumnRecords(from_python(values)) if values and draw() < share else values

    def converted(lanes, items):
        halves = zip(lanes._lanes, items)
        add(lanes, [x if lane.shuffle is None else (*map(some, x),) for lane, x in halves])

    with mock.patch.object(Lanes, "add", converted), mock.patch.object(groups, "_BATCH_ROWS", 50):
        yield


def outcome(job, source, **options):
    try:
        summary = job.run(source, records := [], **options)
    except ExprserError as error:
        return error.code, error.message
    return repr(records), summary.rejected, summary.joins


def assert_one_answer(job, source, r):
    """The lists' outcome is also the columns', whatever the mix, the batches and the memory."""
    options = {"on_error": r.choice(["fail", "skip"])}
    with r.choice([cramped, nullcontext])():
        with in_columns(0):
            expected = outcome(job, source, **options)
        for share in 1, 0.7:
            options["memory"] = r.choice([1, 9000, None])
            if expected[0] == "bad-record":  # Spills decide which of several failures is met first.
                with in_columns(0):
                    expected = outcome(job, source, **options)
                assert expected[0] == "bad-record"
            with in_columns(share, r.random()), mock.patch.object(folds, "_FEWEST_WAITING", 9):
                assert outcome(job, source, **options) == expected


def drawn(r, make, odd, count):
    rate = r.choice([0, 0, 0.02])
    return [r.choice(odd) if r.random() < rate else make(r) for _ in range(count)]


def pairs(r, key, value, odd_values=(None,), count=120):
    return list(zip(drawn(r, key, ODD_KEYS, count), drawn(r, value, odd_values, count)))


@pytest.mark.parametrize("steps", FOLDS, ids=named)
def test_folds_give_one_answer(steps):
    job = job_of(steps)
    for name, number in NUMBERS.items():
        r = random.Random(f"{FOLDS.index(steps)} {name}")
        assert_one_answer(job, pairs(r, r.choice([*KEYS.values()]), number, ODD_NUMBERS), r)


@pytest.mark.parametrize("steps", OTHERS, ids=str)
def test_sorts_and_groups_give_one_answer(steps):
    for name, key in KEYS.items():
        r = random.Random(f"{steps} {name}")
        assert_one_answer(job_of(steps), pairs(r, key, r.choice(VALUES)), r)


@pytest.mark.parametrize("op", JOINS)
def test_joins_give_one_answer(op):
    job = getattr(Job.records(name="left"), op)(Job.records(name="right"))
    for name, key in KEYS.items():
        r = random.Random(f"{op} {name}")
        sizes = zip(("left", "right"), r.sample([0, 5, 40, 60], 2))
        assert_one_answer(
            job, {side: pairs(r, key, r.choice(VALUES), count=n) for side, n in sizes}, r
        )


@pytest.mark.parametrize("steps", FOLDS + OTHERS, ids=named)
def test_typed_pairs_stay_in_arrow_and_match_a_plain_loop(steps):
    r = random.Random(1)
    records = [(KEYS["texts"](r), r.randrange(1, 9)) for _ in range(600)]
    with (
        in_columns(),
        mock.patch.object(FoldLoop, "__call__", side_effect=AssertionError),
        mock.patch.object(ranks, "sorted_rows", side_effect=ranks.sorted_rows) as sorts,
        mock.patch.object(reduce, "comparable", side_effect=AssertionError),
    ):
        assert repr(job_of(steps).collect(records)) == repr(plainly(steps, records))
    assert sorts.called


def test_a_long_float_sum_is_the_plain_loops_bit_for_bit():
    r = random.Random(2)
    records = [(r.randrange(3), NUMBERS["floats"](r)) for _ in range(150_000)]
    with in_columns(), mock.patch.multiple(inputs, _FEWEST_ITEMS=len(records)):
        found = job_of(FOLDS[0]).collect(records)
    assert found == plainly(FOLDS[0], records)


@pytest.mark.parametrize("last", ["sum", "sample"])
def test_what_follows_a_join_is_cut_alike_on_any_back_end(last):
    joined = Job.records(name="left").join(Job.records(name="right"))
    numbers = joined.map(lambda p: (p[0] % 2, p[1][0] * p[1][1]))
    job = numbers.reduce_by_key(lambda a, b: a + b) if last == "sum" else numbers.sample(0.5)
    assert plan(job.steps()).shuffles[0].steady
    r, found = random.Random(3), set()
    source = {
        side: [(r.randrange(99), r.random()) for _ in range(150)] for side in ("left", "right")
    }
    with cramped():
        for share, options in (0, {}), (1, {}), (0.5, {"memory": 1}):
            with in_columns(share):
                found.add(outcome(job, source, **options))
    assert len(found) == 1
    assert outcome(job, source) not in found  # So the cuts do show in this job's result.


@pytest.mark.parametrize(
    "function",
    [
        "lambda a, b: a - b",
        "lambda a, b: a + a",
        "lambda a, b: (a[0] + b[1], a[1] + b[0])",
        "lambda a, b: (a[1] + b[1], a[0] + b[0])",
        "lambda a, b: a if a[0] > b[1] else b",
        "lambda a, b: (a[0] if a[1] > b[1] else b[0], max(a[1], b[1]))",
        "lambda a, b: max(a, b, key=lambda v: -v[0])",
        "lambda a, b: (a[0] + b[0],)",
        "lambda a, b: tuple(x + x for x, y in zip(a, b))",
        "lambda a, b: [x + y for x, y in zip(a, b)]",
        "lambda a, b: a + b",
    ],
)
def test_a_fold_that_only_looks_like_an_aggregate_keeps_its_own_meaning(function):
    values = [(3, 1), (1, 4), (2, 2)]
    job = Job.records().reduce_by_key(function)
    try:
        expected = [("a", functools.reduce(eval(function), values)), ("b", (9, 9))]
    except TypeError:
        expected = [("a", values[0]), ("b", (9, 9))]
    with in_columns():
        assert (
            job.collect([("b", (9, 9)), *(("a", v) for v in values)], on_error="skip") == expected
        )


@pytest.mark.parametrize("zero", [0, Decimal("0.000"), Decimal("-0"), Decimal(1)], ids=repr)
def test_a_sum_of_decimals_has_the_places_of_its_zero(zero):
    steps = [("aggregate_by_key", zero, "lambda a, v: a + v", "lambda a, b: a + b")]
    records = [(n % 3, Decimal(text)) for n, text in enumerate(["1.5", "2", "0.25", "-1.5", "3"])]
    with in_columns():
        assert repr(job_of(steps).collect(records)) == repr(plainly(steps, records))


def prepended(items, more):
    return more + items


@pytest.mark.parametrize("function", [prepended, lambda a, b: prepended(a, b)])
def test_lists_that_are_added_in_front_keep_their_order(function):
    with in_columns():
        job = Job.records().reduce_by_key(function)
        assert job.collect([("a", [1]), ("a", [2, 3])]) == [("a", [2, 3, 1])]


@pytest.mark.parametrize("at", [1, -1])
def test_lists_are_compared_by_an_item_though_each_batch_has_another_length(at):
    steps = [("reduce_by_key", f"lambda a, b: max(a, b, key=lambda v: v[{at}])")]
    records = [("a", [n, n * 7 % 10, *[n % 4] * (n // 3)]) for n in range(12)]
    with in_columns(), mock.patch.object(inputs, "_BATCH", 3):
        assert job_of(steps).collect(records) == plainly(steps, records)


def test_lists_can_be_the_keys_of_values_that_arrow_cannot_fold():
    job = Job.lines().map(lambda x: ([x[0], x[1]], x[2])).reduce_by_key(lambda a, b: a + b)
    with reading_in_columns():
        assert job.collect(["abx", "cdy"] * 20) == [(["a", "b"], "x" * 20), (["c", "d"], "y" * 20)]


@pytest.mark.parametrize(
    "function",
    [
        "lambda a, b: {'l': a['l'] + b['l'], 's': a['s'] | b['s']}",
        "lambda a, b: {'l': operator.add(a['l'], b['l']), 's': a['s'].union(b['s'])}",
    ],
)
def test_a_small_budget_treats_growing_accumulators_alike_on_either_back_end(function):
    job = Job.records().reduce_by_key(function).map_values(lambda a: len(a["l"]) + len(a["s"]))
    records = [("a", {"l": [0] * 5000, "s": {f"{n} {at}" for at in range(5000)}}) for n in range(3)]
    policy = Policy(max_steps=100, max_output_bytes=100, input_multiple=0)
    with in_columns():
        found = outcome(job, records, policy=policy)
    assert found == outcome(job, records, policy=policy)


@pytest.mark.parametrize("function", [append, extend, insert, update, add_unpacked])
@pytest.mark.parametrize("value", [1, "a", [1], ["a"], {"a"}, (1, 2), (1, 2, 3)], ids=repr)
def test_a_helper_is_an_aggregate_only_on_values_that_fit_it(function, value):
    for job in (
        Job.records().reduce_by_key(function),
        *(Job.records().aggregate_by_key(zero, function, function) for zero in (0, [], set())),
    ):
        with in_columns():
            found = outcome(job, [("a", value)] * 3)
        assert found == outcome(job, [("a", value)] * 3)
