"""The operators as methods. Each checks its arguments at once and returns a new job.

Names and argument order are PySpark's. A pair is a 2-tuple `(key, value)`. Keyed results come in
key order, and a key's values in input order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Generic, Literal, Unpack, cast, overload

from .graph import Graph, Shipped
from .operators import DEFAULT_INPUT
from .signatures import CsvOptions, K, Pairs, T, U, V, W

if TYPE_CHECKING:
    from ..api import Job, NamedOutputs


class Builder(Graph, Generic[T]):
    __slots__ = ()

    @classmethod
    def _input(cls, op: str, **options: Any) -> Job:
        return cast("Job", cls.step(op, options=options))

    def _then(self, op: str, *functions: Shipped | None, **options: Any) -> Job:
        return cast("Job", self.step(op, [self], functions, options))

    def _with(self, op: str, *others: Graph) -> Job:
        return cast("Job", self.step(op, [self, *others]))

    @classmethod
    def lines(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Job[str]:
        """Each line of text, without its line end."""
        return cls._input("lines", name=name, encoding=encoding, errors=errors)

    @overload
    @classmethod
    def csv(
        cls, name: str = ..., *, header: Literal[True] = ..., **options: Unpack[CsvOptions]
    ) -> Job[dict[str, str]]: ...

    @overload
    @classmethod
    def csv(
        cls, name: str = ..., *, header: Literal[False], **options: Unpack[CsvOptions]
    ) -> Job[list[str]]: ...

    @overload
    @classmethod
    def csv(cls, name: str = ..., *, header: bool, **options: Unpack[CsvOptions]) -> Job[Any]: ...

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
    ) -> Job:
        """Each row as a dict of strings by header, or as a list with `header=False`.

        `quoting=False` reads quotes as text, and `escape` is what makes a quote literal inside
        quotes. Lines that start with `comment`, the first `skip` lines and the last `footer` rows
        are not records. `pad` fills short rows with empty fields.
        """
        fields = {"delimiter": delimiter, "quoting": quoting, "escape": escape, "pad": pad}
        rows = {"header": header, "comment": comment, "skip": skip, "footer": footer}
        text = {"encoding": encoding, "errors": errors}
        return cls._input("csv", name=name, **fields, **rows, **text)

    @classmethod
    def jsonl(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Job[Any]:
        """The JSON value on each line that is not blank."""
        return cls._input("jsonl", name=name, encoding=encoding, errors=errors)

    @classmethod
    def json(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Job[Any]:
        """Each item of a top-level JSON array, or each of several values one after another."""
        return cls._input("json", name=name, encoding=encoding, errors=errors)

    @classmethod
    def parquet(cls, name: str = DEFAULT_INPUT) -> Job[dict[str, Any]]:
        """Each row of Parquet files as a dict, with the fields that partition folders name."""
        return cls._input("parquet", name=name)

    @classmethod
    def records(cls, name: str = DEFAULT_INPUT) -> Job[Any]:
        """Python values as they are, a data frame's rows, or files in the records format."""
        return cls._input("records", name=name)

    @classmethod
    def files(
        cls, name: str = DEFAULT_INPUT, *, encoding: str = "utf-8", errors: str = "strict"
    ) -> Job[tuple[str, str]]:
        """`(relative name, text)` for each file."""
        return cls._input("files", name=name, encoding=encoding, errors=errors)

    @classmethod
    def outputs(cls, /, **jobs: Graph) -> NamedOutputs:
        """Several results from one pass. Collects to a dict, and writes a folder for each."""
        job = cls.step("outputs", list(jobs.values()), options={"names": tuple(jobs)})
        return cast("NamedOutputs", job)

    def map(self, function: Callable[[T], U] | str) -> Job[U]:
        """`function(record)` for each record."""
        return self._then("map", function)

    def filter(self, function: Callable[[T], object] | str) -> Job[T]:
        """The records for which `function(record)` is true."""
        return self._then("filter", function)

    def flat_map(self, function: Callable[[T], Iterable[U]] | str) -> Job[U]:
        """Each item of `function(record)`."""
        return self._then("flat_map", function)

    def key_by(self, function: Callable[[T], K] | str) -> Job[tuple[K, T]]:
        """`(function(record), record)` for each record."""
        return self._then("key_by", function)

    def keys(self: Builder[tuple[K, V]]) -> Job[K]:
        """The key of each pair."""
        return self._then("keys")

    def values(self: Builder[tuple[K, V]]) -> Job[V]:
        """The value of each pair."""
        return self._then("values")

    def map_values(
        self: Builder[tuple[K, V]], function: Callable[[V], U] | str
    ) -> Job[tuple[K, U]]:
        """`(key, function(value))` for each pair."""
        return self._then("map_values", function)

    def flat_map_values(
        self: Builder[tuple[K, V]], function: Callable[[V], Iterable[U]] | str
    ) -> Job[tuple[K, U]]:
        """`(key, item)` for each item of `function(value)`."""
        return self._then("flat_map_values", function)

    def mapper(self, function: Callable[[T], Pairs] | str) -> Job[tuple[Any, Any]]:
        """The pairs that `function(record)` gives: None, one pair, or a list or generator."""
        return self._then("mapper", function)

    def sample(
        self,
        with_replacement: bool | float = False,
        fraction: float | None = None,
        seed: int = 0,
    ) -> Job[T]:
        """About `fraction` of the records, the same ones for the same input and seed.

        As on a Spark DataFrame, `with_replacement` may be left out: `sample(0.1, seed=7)`.
        """
        share: Any = fraction
        if type(with_replacement) is not bool:
            # It was left out, so each positional argument is one place early.
            if share is not None:
                seed = share
            share, with_replacement = with_replacement, False
        share = float(share) if type(share) is int else share
        return self._then("sample", with_replacement=with_replacement, fraction=share, seed=seed)

    def zip_with_index(self) -> Job[tuple[T, int]]:
        """`(record, position)` for each record, counting from 0."""
        return self._then("zip_with_index")

    def union(self, *others: Builder[U]) -> Job[T | U]:
        """The records of this job and of the others, duplicates included."""
        return self._with("union", *others)

    def window(
        self: Builder[tuple[K, V]],
        time: Callable[[V], object] | str,
        size: float | timedelta | None = None,
        slide: float | timedelta | None = None,
        gap: float | timedelta | None = None,
        lateness: float | timedelta = 0,
    ) -> Job[tuple[tuple[Any, Any, K], V]]:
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

    def reducer(
        self: Builder[tuple[K, V]], function: Callable[[K, list[V]], Pairs] | str
    ) -> Job[tuple[Any, Any]]:
        """The pairs that `function(key, values)` gives: None, one pair, or a list or generator."""
        return self._then("reducer", function)

    def reduce_by_key(
        self: Builder[tuple[K, V]], function: Callable[[V, V], V] | str
    ) -> Job[tuple[K, V]]:
        """`(key, result)`, folding each key's values with an associative `function(a, b)`."""
        return self._then("reduce_by_key", function)

    def aggregate_by_key(
        self: Builder[tuple[K, V]],
        zero: object,
        add: Callable[[Any, V], U] | str,
        merge: Callable[[Any, Any], object] | str,
    ) -> Job[tuple[K, U]]:
        """`(key, result)`. From `zero`, `add(acc, value)` folds and `merge(acc, acc)` joins."""
        return self._then("aggregate_by_key", add, merge, zero=zero)

    def combine_by_key(
        self: Builder[tuple[K, V]],
        create: Callable[[V], U] | str,
        add: Callable[[U, V], U] | str,
        merge: Callable[[U, U], U] | str,
    ) -> Job[tuple[K, U]]:
        """As `aggregate_by_key`, starting from `create(first value)`."""
        return self._then("combine_by_key", create, add, merge)

    def group_by_key(self: Builder[tuple[K, V]]) -> Job[tuple[K, list[V]]]:
        """`(key, [value, ...])` for each key."""
        return self._then("group_by_key")

    def count_by_key(self: Builder[tuple[K, V]]) -> Job[tuple[K, int]]:
        """`(key, number of pairs)` for each key."""
        return self._then("count_by_key")

    def count_by_value(self) -> Job[tuple[T, int]]:
        """`(record, number of equal records)` for each distinct record."""
        return self._then("count_by_value")

    def distinct(self) -> Job[T]:
        """The first of each set of equal records."""
        return self._then("distinct")

    def join(self: Builder[tuple[K, V]], other: Builder[tuple[K, W]]) -> Job[tuple[K, tuple[V, W]]]:
        """`(key, (left, right))` for every two pairs with equal keys."""
        return self._with("join", other)

    def left_join(
        self: Builder[tuple[K, V]], other: Builder[tuple[K, W]]
    ) -> Job[tuple[K, tuple[V, W | None]]]:
        """As `join`, and `(key, (left, None))` for this job's unmatched pairs."""
        return self._with("left_join", other)

    def right_join(
        self: Builder[tuple[K, V]], other: Builder[tuple[K, W]]
    ) -> Job[tuple[K, tuple[V | None, W]]]:
        """As `join`, and `(key, (None, right))` for the other job's unmatched pairs."""
        return self._with("right_join", other)

    def full_join(
        self: Builder[tuple[K, V]], other: Builder[tuple[K, W]]
    ) -> Job[tuple[K, tuple[V | None, W | None]]]:
        """As `join`, and the unmatched pairs of both sides."""
        return self._with("full_join", other)

    def cogroup(
        self: Builder[tuple[K, V]], *others: Builder[tuple[K, W]]
    ) -> Job[tuple[K, tuple[list[Any], ...]]]:
        """`(key, ([left, ...], [right, ...]))` for each key of any side."""
        return self._with("cogroup", *others)

    def subtract_by_key(
        self: Builder[tuple[K, V]], other: Builder[tuple[K, W]]
    ) -> Job[tuple[K, V]]:
        """The pairs whose key is not among the other job's."""
        return self._with("subtract_by_key", other)

    def sort_by(self, key: Callable[[T], object] | str, ascending: bool = True) -> Job[T]:
        """The records in order of `key(record)`. Ties keep their input order."""
        return self._then("sort_by", key, ascending=ascending)

    def sort_by_key(self: Builder[tuple[K, V]], ascending: bool = True) -> Job[tuple[K, V]]:
        """The pairs in key order. Ties keep their input order."""
        return self._then("sort_by_key", ascending=ascending)

    def top(self, n: int, key: Callable[[T], object] | str | None = None) -> Job[T]:
        """The `n` largest records, largest first."""
        return self._then("top", key, n=n)

    def take(self, n: int) -> Job[T]:
        """The first `n` records. Reading stops once nothing else needs the input."""
        return self._then("take", n=n)

    def count(self) -> Job[int]:
        """One record: the number of records."""
        return self._then("count")

    def reduce(self, function: Callable[[T, T], object] | str) -> Job[T]:
        """One record: all records, folded with an associative `function(a, b)`."""
        return self._then("reduce", function)

    def aggregate(
        self,
        zero: object,
        add: Callable[[Any, T], U] | str,
        merge: Callable[[Any, Any], object] | str,
    ) -> Job[U]:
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
    ) -> Job[Any]:
        """Ends the job by writing its pairs as one JSON object.

        Converted values whose converted keys clash are joined by `merge(earlier, later)`. Without
        it, a clash is an error.
        """
        options = {"file": file, "ext": ext, "indent": indent, "sort_keys": sort_keys}
        return self._then("json_report", convert_key, convert_value, merge, **options)
