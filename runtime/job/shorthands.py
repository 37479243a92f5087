"""Operators that stand for a few others. A payload holds only the steps that they add.

So no engine, and no pass over a job, needs to know them. Their own functions are given as text.

A `reduce` takes its first record unchecked. So each summary first tries every record alone, as with
`+x` or `x < x`: otherwise a leading None would stay, and `on_error="skip"` would drop all the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from operator import add
from typing import TYPE_CHECKING, Any

from .builder import Builder
from .graph import check_is_job
from .signatures import K, T, U, V

if TYPE_CHECKING:
    from ..api import Job

PARTITION_SIZE = 10_000

# Chan, Golub and LeVeque's update of (count, sum, squared deviations, min, max). Unlike a sum of
# squares, it stays accurate when the spread is small beside the mean.
_MERGE_MOMENTS = """lambda a, b: (
    a[0] + b[0],
    a[1] + b[1],
    a[2] + b[2] + (b[1] / b[0] - a[1] / a[0]) ** 2 * a[0] * b[0] / (a[0] + b[0]),
    min(a[3], b[3]),
    max(a[4], b[4]),
)"""
_STATS = """lambda a: {
    "count": a[0], "sum": a[1], "mean": a[1] / a[0], "min": a[3], "max": a[4],
    "variance": a[2] / a[0], "stdev": float(a[2] / a[0]) ** 0.5,
}"""


class Shorthands(Builder[T]):
    __slots__ = ()

    def map_partitions(self, function: Callable[[Iterator[T]], Iterable[U]] | str) -> Job[U]:
        """Each item of `function(records)`, given an iterator over each 10,000 records in turn."""
        numbered = self.zip_with_index().map(f"lambda p: (p[1] // {PARTITION_SIZE}, p[0])")
        return numbered.group_by_key().map("lambda p: iter(p[1])").flat_map(function)

    def fold_by_key(
        self: Builder[tuple[K, V]], zero: object, function: Callable[[V, V], V] | str
    ) -> Job[tuple[K, V]]:
        """`(key, result)`, folding from `zero` with an associative `function(a, b)`."""
        return self.aggregate_by_key(zero, function, function)

    def intersection(self, other: Builder) -> Job[T]:
        """The distinct records that are in both jobs."""
        return self.count_by_value().join(_job(other).count_by_value()).keys()

    def subtract(self, other: Builder) -> Job[T]:
        """The records that are not in the other job, duplicates included."""
        return self.key_by("lambda r: r").subtract_by_key(_job(other).count_by_value()).values()

    def cartesian(self, other: Builder[U]) -> Job[tuple[T, U]]:
        """`(left, right)` for every two records, in the order of two nested loops."""
        return self.key_by("lambda r: 0").join(_job(other).key_by("lambda r: 0")).values()

    def take_ordered(self, n: int, key: Callable[[T], object] | str | None = None) -> Job[T]:
        """The `n` smallest records, smallest first."""
        return self.sort_by("lambda r: r" if key is None else key).take(n)

    def sum(self) -> Job[T]:
        """One record: the sum of all, or 0 if there are none."""
        return self._then("aggregate", add, add, zero=0)

    def mean(self) -> Job[Any]:
        """One record: the sum of all, divided by their number."""
        totals = self.map("lambda x: (+x, 1)").reduce("lambda a, b: (a[0] + b[0], a[1] + b[1])")
        return totals.map("lambda total: total[0] / total[1]")

    def min(self, key: Callable[[T], object] | str | None = None) -> Job[T]:
        """One record: the first of the smallest."""
        return self._extreme(min, "<", key)

    def max(self, key: Callable[[T], object] | str | None = None) -> Job[T]:
        """One record: the first of the largest."""
        return self._extreme(max, ">", key)

    def _extreme(self, pick: Callable[..., Any], beats: str, key: Any) -> Job[T]:
        if key is None:
            return self.filter("lambda x: not x < x")._then("reduce", pick)
        keyed = self.key_by(key).filter("lambda p: not p[0] < p[0]")
        return keyed.reduce(f"lambda a, b: b if b[0] {beats} a[0] else a").values()

    def stats(self) -> Job[dict[str, Any]]:
        """One dict: `count`, `sum`, `mean`, `min`, `max`, and the population's `variance` and
        `stdev`.
        """
        return self.map("lambda x: (1, x, x - x, x, x)").reduce(_MERGE_MOMENTS).map(_STATS)


def _job(other: Builder) -> Builder:
    check_is_job("an operator on two jobs", other)
    return other
