"""The operators as methods. Each checks its arguments at once and returns a new job.

Names and argument order are PySpark's. A pair is a 2-tuple `(key, value)`. Keyed results come in
key order, and a key's values in input order.
"""

from __future__ import annotations

from datetime import timedelta
from typing import Any, Self

from .graph import Graph, Shipped
from .operators import DEFAULT_INPUT


class Builder(Graph):
    __slots__ = ()

    @classmethod
    def lines(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Self:
        """Each line of text, without its line end."""
        return cls.step("lines", options={"name": name, "encoding": encoding, "errors": errors})

    @classmethod
    def csv(
        cls,
        name: str = DEFAULT_INPUT,
        *,
        header: bool = True,
        delimiter: str | None = None,
        quoting: bool | None = None,
        escape: str | None = None,
        comment: str | None = None,
        skip: int | None = None,
        footer: int | None = None,
        pad: bool = False,
        encoding: str = "utf-8",
        errors: str = "strict",
    ) -> Self:
        """Each row as a dict of strings by header, or as a list with `header=False`.

        `quoting=False` reads quotes as text, and `escape` is what makes a quote literal inside
        quotes. Lines that start with `comment`, the first `skip` lines and the last `footer` rows
        are no records. `pad` fills short rows with empty fields.
        """
        fields = {"delimiter": delimiter, "quoting": quoting, "escape": escape, "pad": pad}
        rows = {"header": header, "comment": comment, "skip": skip, "footer": footer}
        text = {"encoding": encoding, "errors": errors}
        return cls.step("csv", options={"name": name, **fields, **rows, **text})

    @classmethod
    def jsonl(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Self:
        """The JSON value on each line that is not blank."""
        return cls.step("jsonl", options={"name": name, "encoding": encoding, "errors": errors})

    @classmethod
    def json(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Self:
        """Each item of a top-level JSON array, or each of several values one after another."""
        return cls.step("json", options={"name": name, "encoding": encoding, "errors": errors})

    @classmethod
    def parquet(cls, name: str = DEFAULT_INPUT) -> Self:
        """Each row of Parquet files as a dict, with the fields that partition folders name."""
        return cls.step("parquet", options={"name": name})

    @classmethod
    def records(cls, name: str = DEFAULT_INPUT) -> Self:
        """Python values as they are, or files that a job wrote in the records format."""
        return cls.step("records", options={"name": name})

    @classmethod
    def files(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Self:
        """`(relative name, text)` for each file."""
        return cls.step("files", options={"name": name, "encoding": encoding, "errors": errors})

    @classmethod
    def outputs(cls, /, **jobs: Graph) -> Self:
        """Several results from one pass. Collects to a dict, and writes a folder for each."""
        return cls.step("outputs", list(jobs.values()), options={"names": tuple(jobs)})

    def _then(self, op: str, *functions: Shipped | None, **options: Any) -> Self:
        return self.step(op, [self], functions, options)

    def map(self, function: Shipped) -> Self:
        """`function(record)` for each record."""
        return self._then("map", function)

    def filter(self, function: Shipped) -> Self:
        """The records for which `function(record)` is true."""
        return self._then("filter", function)

    def flat_map(self, function: Shipped) -> Self:
        """Each item of `function(record)`."""
        return self._then("flat_map", function)

    def key_by(self, function: Shipped) -> Self:
        """`(function(record), record)` for each record."""
        return self._then("key_by", function)

    def keys(self) -> Self:
        """The key of each pair."""
        return self._then("keys")

    def values(self) -> Self:
        """The value of each pair."""
        return self._then("values")

    def map_values(self, function: Shipped) -> Self:
        """`(key, function(value))` for each pair."""
        return self._then("map_values", function)

    def flat_map_values(self, function: Shipped) -> Self:
        """`(key, item)` for each item of `function(value)`."""
        return self._then("flat_map_values", function)

    def mapper(self, function: Shipped) -> Self:
        """The pairs that `function(record)` gives: None, one pair, or a list or generator."""
        return self._then("mapper", function)

    def sample(
        self,
        with_replacement: bool | float = False,
        fraction: float | None = None,
        seed: int = 0,
    ) -> Self:
        """About `fraction` of the records, the same ones for the same input and seed.

        As on a Spark DataFrame, `with_replacement` may be left out: `sample(0.1, seed=7)`.
        """
        share: Any = fraction
        if type(with_replacement) is not bool:
            share, seed = with_replacement, seed if fraction is None else share
            with_replacement = False
        share = float(share) if type(share) is int else share
        return self._then("sample", with_replacement=with_replacement, fraction=share, seed=seed)

    def zip_with_index(self) -> Self:
        """`(record, position)` for each record, counting from 0."""
        return self._then("zip_with_index")

    def union(self, *others: Graph) -> Self:
        """The records of this job and of the others, duplicates included."""
        return self.step("union", [self, *others])

    def window(
        self,
        time: Shipped,
        size: float | timedelta | None = None,
        slide: float | timedelta | None = None,
        gap: float | timedelta | None = None,
        lateness: float | timedelta = 0,
    ) -> Self:
        """`((start, end, key), value)` for each pair, and each window that holds `time(value)`.

        Windows last `size` seconds and start every `slide`, or are sessions that end after a `gap`.
        On a live source, the next by-key step waits `lateness` seconds for records out of order.
        """
        given = {"size": size, "slide": slide, "gap": gap, "lateness": lateness}
        seconds = {
            name: length.total_seconds() if isinstance(length, timedelta) else length
            for name, length in given.items()
        }
        return self._then("window", time, **seconds)

    def reducer(self, function: Shipped) -> Self:
        """The pairs that `function(key, values)` gives: None, one pair, or a list or generator."""
        return self._then("reducer", function)

    def reduce_by_key(self, function: Shipped) -> Self:
        """`(key, result)`, folding each key's values with an associative `function(a, b)`."""
        return self._then("reduce_by_key", function)

    def aggregate_by_key(self, zero: Any, add: Shipped, merge: Shipped) -> Self:
        """`(key, result)`. From `zero`, `add(acc, value)` folds and `merge(acc, acc)` joins."""
        return self._then("aggregate_by_key", add, merge, zero=zero)

    def combine_by_key(self, create: Shipped, add: Shipped, merge: Shipped) -> Self:
        """As `aggregate_by_key`, starting from `create(first value)`."""
        return self._then("combine_by_key", create, add, merge)

    def group_by_key(self) -> Self:
        """`(key, [value, ...])` for each key."""
        return self._then("group_by_key")

    def count_by_key(self) -> Self:
        """`(key, number of pairs)` for each key."""
        return self._then("count_by_key")

    def count_by_value(self) -> Self:
        """`(record, number of equal records)` for each distinct record."""
        return self._then("count_by_value")

    def distinct(self) -> Self:
        """The first of each set of equal records."""
        return self._then("distinct")

    def join(self, other: Graph) -> Self:
        """`(key, (left, right))` for every two pairs with equal keys."""
        return self.step("join", [self, other])

    def left_join(self, other: Graph) -> Self:
        """As `join`, and `(key, (left, None))` for this job's unmatched pairs."""
        return self.step("left_join", [self, other])

    def right_join(self, other: Graph) -> Self:
        """As `join`, and `(key, (None, right))` for the other job's unmatched pairs."""
        return self.step("right_join", [self, other])

    def full_join(self, other: Graph) -> Self:
        """As `join`, and the unmatched pairs of both sides."""
        return self.step("full_join", [self, other])

    def cogroup(self, *others: Graph) -> Self:
        """`(key, ([left, ...], [right, ...]))` for each key of any side."""
        return self.step("cogroup", [self, *others])

    def subtract_by_key(self, other: Graph) -> Self:
        """The pairs whose key is not among the other job's."""
        return self.step("subtract_by_key", [self, other])

    def sort_by(self, key: Shipped, ascending: bool = True) -> Self:
        """The records in order of `key(record)`. Ties keep their input order."""
        return self._then("sort_by", key, ascending=ascending)

    def sort_by_key(self, ascending: bool = True) -> Self:
        """The pairs in key order. Ties keep their input order."""
        return self._then("sort_by_key", ascending=ascending)

    def top(self, n: int, key: Shipped | None = None) -> Self:
        """The `n` largest records, largest first."""
        return self._then("top", key, n=n)

    def take(self, n: int) -> Self:
        """The first `n` records. Reading stops once nothing else needs the input."""
        return self._then("take", n=n)

    def count(self) -> Self:
        """One record: the number of records."""
        return self._then("count")

    def reduce(self, function: Shipped) -> Self:
        """One record: all records, folded with an associative `function(a, b)`."""
        return self._then("reduce", function)

    def aggregate(self, zero: Any, add: Shipped, merge: Shipped) -> Self:
        """One record: as `aggregate_by_key`, over all records."""
        return self._then("aggregate", add, merge, zero=zero)

    def json_report(
        self,
        convert_key: Shipped | None = None,
        convert_value: Shipped | None = None,
        merge: Shipped | None = None,
        *,
        file: str = "json_output",
        ext: str = ".json",
        indent: int | None = None,
        sort_keys: bool = False,
    ) -> Self:
        """Ends the job by writing its pairs as one JSON object.

        Converted values whose converted keys clash are joined by `merge(earlier, later)`. Without
        it, a clash is an error.
        """
        options = {"file": file, "ext": ext, "indent": indent, "sort_keys": sort_keys}
        return self._then("json_report", convert_key, convert_value, merge, **options)
