"""Arrow's grouped aggregate functions, run on the calling thread and so in row order."""

from __future__ import annotations

from collections.abc import Callable

import pyarrow as pa

# `pyarrow.acero` exports these same classes, but imports pandas if it can, which takes a second.
from pyarrow._acero import AggregateNodeOptions, Declaration, TableSourceNodeOptions

from ...columns import Array


class Query:
    """Grouped aggregate functions that share one pass over the keys."""

    def __init__(self) -> None:
        self.size = 0
        """How many groups there are."""
        self._inputs: dict[str, Array] = {}
        self._functions: list[tuple[str, str, None, str]] = []
        self._results: dict[str, Array] = {}

    def add(self, function: str, values: Array) -> Callable[[], Array]:
        """Gives a function that has the result for each group, once the query has run."""
        name = str(len(self._inputs))
        self._inputs[name] = values
        self._functions.append((name, f"hash_{function}", None, name))
        return lambda: self._results[name]

    def run(self, keys: list[Array]) -> None:
        named = {f"key {at}": array for at, array in enumerate(keys)}
        inputs = named | self._inputs
        source = TableSourceNodeOptions(pa.Table.from_arrays([*inputs.values()], [*inputs]))
        options = AggregateNodeOptions(self._functions, [*named])
        steps = [Declaration("table_source", source), Declaration("aggregate", options)]
        table = Declaration.from_sequence(steps).to_table(use_threads=False)
        self._results = {name: table[name].combine_chunks() for name in self._inputs}
        self.size = len(table)
