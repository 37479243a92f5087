"""Every operator as a plain loop over lists, and a way to make small inputs spill."""

import functools
from contextlib import contextmanager
from unittest import mock

from exprser_runtime import Job
from exprser_runtime.execute import inputs as tasks
from exprser_runtime.execute import lanes, schedule
from exprser_runtime.job import settings
from exprser_runtime.shuffle import runs


@contextmanager
def cramped():
    """A few records now make many tasks, runs, blocks and hot keys. Give `memory=1` too."""
    with (
        mock.patch.multiple(tasks, _BATCH=3, _FEWEST_ITEMS=7),
        mock.patch.multiple(settings, _SMALLEST_BUFFER=900),
        mock.patch.multiple(lanes, _STEADY_CAPACITY=900, _SAMPLED=3),
        mock.patch.multiple(schedule, _STEADY_SHARE=300),
        mock.patch.multiple(runs, _LIGHTEST_BLOCK=150, FAN_IN=4, FEW_RUNS=4, COLUMN_SCALE=2),
    ):
        yield


def groups(pairs):
    found = {}
    for key, value in pairs:
        found.setdefault(key, []).append(value)
    return dict(sorted(found.items(), key=lambda item: item[0]))


def results(result):
    return [] if result is None else [result] if isinstance(result, tuple) else list(result)


def joined(left, right, keep_left=False, keep_right=False):
    left, right = groups(left), groups(right)
    return [
        (key, (a, b))
        for key in sorted(left | right)
        for a in left.get(key, [None] * keep_right)
        for b in right.get(key, [None] * keep_left)
    ]


def folded(pairs, function, *zero):
    return [(k, functools.reduce(function, vs, *zero)) for k, vs in groups(pairs).items()]


PLAIN = {
    "map": lambda rs, f: [f(r) for r in rs],
    "filter": lambda rs, f: [r for r in rs if f(r)],
    "flat_map": lambda rs, f: [x for r in rs for x in f(r)],
    "key_by": lambda rs, f: [(f(r), r) for r in rs],
    "keys": lambda rs: [k for k, _ in rs],
    "values": lambda rs: [v for _, v in rs],
    "map_values": lambda rs, f: [(k, f(v)) for k, v in rs],
    "flat_map_values": lambda rs, f: [(k, x) for k, v in rs for x in f(v)],
    "mapper": lambda rs, f: [p for r in rs for p in results(f(r))],
    "reducer": lambda rs, f: [p for k, vs in groups(rs).items() for p in results(f(k, vs))],
    "reduce_by_key": folded,
    "aggregate_by_key": lambda rs, zero, add, merge: folded(rs, add, zero),
    "combine_by_key": lambda rs, create, add, merge: [
        (k, functools.reduce(add, vs[1:], create(vs[0]))) for k, vs in groups(rs).items()
    ],
    "group_by_key": lambda rs: list(groups(rs).items()),
    "count_by_key": lambda rs: [(k, len(vs)) for k, vs in groups(rs).items()],
    "count_by_value": lambda rs: [(r, rs.count(r)) for r in sorted(set(rs))],
    "distinct": lambda rs: sorted(set(rs)),
    "zip_with_index": lambda rs: [(r, at) for at, r in enumerate(rs)],
    "union": lambda a, b: a + b,
    "join": joined,
    "left_join": lambda a, b: joined(a, b, True),
    "right_join": lambda a, b: joined(a, b, False, True),
    "full_join": lambda a, b: joined(a, b, True, True),
    "cogroup": lambda a, b: [
        (key, ([v for k, v in a if k == key], [v for k, v in b if k == key]))
        for key in groups(a + b)
    ],
    "subtract_by_key": lambda a, b: sorted(
        (p for p in a if p[0] not in dict(b)), key=lambda p: p[0]
    ),
    "sort_by": lambda rs, f, ascending=True: sorted(rs, key=f, reverse=not ascending),
    "sort_by_key": lambda rs, ascending=True: sorted(rs, key=lambda p: p[0], reverse=not ascending),
    "top": lambda rs, n, key=None: sorted(rs, key=key, reverse=True)[:n],
    "take": lambda rs, n: rs[:n],
    "count": lambda rs: [len(rs)],
    "reduce": lambda rs, f: [functools.reduce(f, rs)],
    "aggregate": lambda rs, zero, add, merge: [functools.reduce(add, rs, zero)],
}


def plainly(steps, records):
    """Runs steps such as `("map", "lambda x: x + 1")`, one whole list at a time."""
    for op, *arguments in steps:
        arguments = [eval(a) if isinstance(a, str) else a for a in arguments]
        records = PLAIN[op](records, *arguments)
    return records


def job_of(steps, job=None):
    job = job or Job.records()
    for op, *arguments in steps:
        job = getattr(job, op)(*arguments)
    return job
