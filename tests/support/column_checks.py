"""Comparing a function on columns with the same function under CPython."""

import copy

import exprser
from exprser import library
from exprser.load import load
from exprser_runtime.codegen.columns.function import ColumnFunction
from exprser_runtime.columns import from_python
from shipping import settled


def in_columns(function, policy=None, **options):
    """`function` is a callable, or the text of a lambda."""
    return ColumnFunction(load(exprser.serialize(function, **options)), policy or exprser.Policy())


def on_cpython(function):
    return eval(function, dict(library.text_scope())) if isinstance(function, str) else function


def flags(mask, length):
    return [False] * length if mask is None else mask.to_pylist()


def agree(lowered, original, rows, to_column=from_python, how="__call__"):
    """Asserts that each row is masked or has CPython's result. Gives the mask as a list."""
    columns = [to_column(list(values)) for values in zip(*copy.deepcopy(rows), strict=True)]
    result, mask = getattr(lowered, how)(*columns)
    results = result.to_pylist() if how == "test" else result.to_python()
    masked = flags(mask, len(rows))
    finish = {"__call__": lambda value: value, "test": bool, "each": list}[how]
    for row, got, skipped in zip(rows, results, masked, strict=True):
        if not skipped:
            wanted = finish(original(*copy.deepcopy(row)))
            got = list(got) if how == "each" else got
            assert repr(settled(got)) == repr(settled(wanted)), row
    return masked
