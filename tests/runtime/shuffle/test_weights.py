import tracemalloc
from collections import deque, namedtuple
from dataclasses import dataclass
from decimal import Decimal

import pytest

from exprser_runtime.shuffle.weights import weigh_all

Point = namedtuple("Point", "x y")


@dataclass
class Note:
    text: object


def text(n, size=2000):
    return str(n).ljust(size)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: Note(text(n)),
        lambda n: Point(n, Note([text(n)])),
        lambda n: {text(n + at) for at in range(5)},
        lambda n: frozenset((at, text(n)) for at in range(5)),
        lambda n: {at: text(n, 9000 if at == 77 else 1) for at in range(100)},
        lambda n: [text(n, 50_000 if at == 37 else 5) for at in range(60)],
        lambda n: {"a": {"b": {"c": {"d": {"e": {"f": [text(n)]}}}}}},
        lambda n: deque([text(n), text(n)]),
        lambda n: (Decimal(n), n / 7, text(n, 5)),
        lambda n: "语" * 999 + str(n),
    ],
)
def test_the_estimate_is_near_what_python_allocates(make):
    tracemalloc.start()
    try:
        records = [make(n) for n in range(1000, 1100)]
        allocated = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert 0.7 < weigh_all(records) / allocated < 2
