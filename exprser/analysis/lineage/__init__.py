"""Lineage: which input fields a function uses, which of them reach its result, and how.

`heap` has the abstract values, `functions` and `calls` run a tree on them, `results` puts the
outcome in a reader's terms, and `policy` holds it against a field policy. What the analysis
cannot follow counts as reading everything.
"""

from __future__ import annotations

from ... import tree
from ..fields import Fields
from .functions import Tracer
from .heap import Heap, How, InputField, ReadSite, Ref, TooComplex, Value, union
from .results import ColumnLineage, Lineage, OutputLineage, columns

__all__ = [
    "ColumnLineage",
    "How",
    "InputField",
    "Lineage",
    "OutputLineage",
    "ReadSite",
    "of_function",
    "read_by",
]


def of_function(function: tree.Function) -> Lineage:
    """The lineage of a lone function, each of whose parameters is an input."""
    inputs = dict(enumerate(function.variables[: function.arity]))
    records = [frozenset({Ref(InputField(at))}) for at in inputs]
    tracer = Tracer(heap := Heap(inputs, inputs))

    def call() -> Value:
        tracer.required.clear()
        return tracer.apply(function, records, None)

    try:
        result = columns(heap, heap.solve(call))
    except (TooComplex, RecursionError):
        tracer = Tracer(heap := Heap(inputs, inputs))
        result = columns(heap, heap.opaque(union(records)))
    return Lineage(inputs, (OutputLineage("", result, {}),), tracer, tuple(tracer.required))


def read_by(function: tree.Function) -> Fields:
    """The top-level fields that `function` reads of its first parameter."""
    return of_function(function).fields(0)
