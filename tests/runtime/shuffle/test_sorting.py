"""Columns that are long enough to be sampled sort and group as Python's lists do."""

import datetime as dt
import random

import pytest

from exprser_runtime.columns import from_python
from exprser_runtime.shuffle.columnar.ranks import groups_of, order_of
from exprser_runtime.shuffle.keys import encode


def word(r, most):
    return "".join(r.choices("\0\1abcdefghij\x7fé语", k=r.randrange(most + 1)))


KEYS = {
    "short bytes": lambda r: r.randbytes(r.choice([2, 3, 4])) + bytes(r.randrange(4)),
    "a shared start": lambda r: f"user-{r.randrange(10**6)}",
    "words": lambda r: f"{r.randrange(10**6)}{word(r, 9)}",
    "the eighth byte": lambda r: f"{r.randrange(10**7):07}" + r.choice("ab"),
    "a long tie": lambda r: r.choice(["http://a.example/", "ftp://b.example/"]) + word(r, 6),
    "repeated words": lambda r: word(r, 2),
    "wide ints": lambda r: r.randrange(-(2**63), 2**63),
    "ints": lambda r: r.randrange(-(2**40), 2**40) >> r.randrange(40),
    "one digit too many": lambda r: r.randrange(4097),
    "times": lambda r: dt.datetime(1969, 1, 1) + dt.timedelta(r.uniform(-999, 999)),
    "tuples": lambda r: (r.randrange(3000), r.choice([None, word(r, 5)]), r.random()),
    "text, then a date": lambda r: (f"{r.randrange(10**5)}", dt.date(2024, 1, r.randrange(1, 9))),
}


@pytest.mark.parametrize("kind", KEYS)
def test_order_and_groups_are_pythons(kind):
    r = random.Random(kind)
    keys = [KEYS[kind](r) for _ in range(5000)]
    keys += r.sample(keys, 300)
    column, ranks = from_python(keys), list(map(encode, keys))
    for descending in False, True:
        expected = sorted(range(len(keys)), key=ranks.__getitem__, reverse=descending)
        assert order_of(column, descending).to_pylist() == expected
        assert order_of(column, descending, 20).to_pylist() == expected[:20]
    lower = {rank: count for count, rank in enumerate(sorted(set(ranks)))}
    assert groups_of(column).ranks.to_pylist() == [lower[rank] for rank in ranks]
