"""How kernels are declared and called.

A kernel's annotations say which arguments it takes, and in what form:

    Text, Ints, ...     an Arrow array without nulls, or an Arrow scalar for a constant
    str, int, ...       the Python value of a constant of exactly that class
    Lists, Struct, ...  the column itself, if it is of that kind

At least one argument is not constant. Of the kernels with one name, the first that fits is used.
A kernel returns an array or a column; or that and flags for the rows that it is unsure of, which
Python then computes; or None to decline. It must flag every row on which Python would raise.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, timedelta
from functools import cache
from inspect import Parameter, Signature, signature
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

import pyarrow as pa

from ....columns import Column, Constant, Mask, Scalars
from ....columns.arrays import ARROW_TYPES, as_mask, fits, repeat

Text = Annotated[Any, str]
Ints = Annotated[Any, int]
Floats = Annotated[Any, float]
Bools = Annotated[Any, bool]
Numbers = Annotated[Any, int, float, bool]
Dates = Annotated[Any, date]
Durations = Annotated[Any, timedelta]
Values = Annotated[Any, int, float, bool, str, bytes, date, datetime, timedelta]

State = dict[str, Any]
"""What a kernel's `state` parameter gets: a dict that lasts as long as its place in the code."""

F = TypeVar("F", bound=Callable[..., Any])

KERNELS: dict[str, list[Callable[..., Any]]] = {}

_NO_FIT: Any = object()


def kernel(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        for name in names:
            KERNELS.setdefault(name, []).append(function)
        return function

    return register


def run(
    name: str, args: Sequence[Column], named: Mapping[str, Column], state: State
) -> tuple[Column, Mask] | None:
    """The results and the unsure rows, or None if no kernel of this name takes these columns."""
    length = len(args[0] if args else next(iter(named.values())))
    for function in KERNELS.get(name, ()):
        takes = _signature(function)
        if (fitted := _fit(takes, args, named)) is None:
            continue
        extra = {"state": state} if "state" in takes.parameters else {}
        if (result := function(*fitted[0], **fitted[1], **extra)) is None:
            continue
        values, unsure = result if type(result) is tuple else (result, None)
        if isinstance(unsure, pa.Scalar):
            unsure = repeat(unsure.as_py(), length)
        column = values if isinstance(values, Column) else Scalars(values)
        return column, None if unsure is None else as_mask(unsure)
    return None


def arrow_of(column: Column) -> Any:
    """The array of a column of scalars, the Arrow scalar of a constant, and otherwise None."""
    if isinstance(column, Scalars):
        return None if column.array.null_count else column.array
    if isinstance(column, Constant) and column.value is not None and fits(column.value):
        return pa.scalar(column.value, ARROW_TYPES[column.cls])
    return None


@cache
def _signature(function: Callable[..., Any]) -> Signature:
    return signature(function)


def _fit(
    takes: Signature, args: Sequence[Column], named: Mapping[str, Column]
) -> tuple[list[Any], dict[str, Any]] | None:
    try:
        takes.bind(*args, **named)
    except TypeError:
        return None
    parameters = list(takes.parameters.values())
    by_position = [p for p in parameters if p.kind <= Parameter.VAR_POSITIONAL]
    values = [
        _convert(by_position[min(at, len(by_position) - 1)].annotation, arg)
        for at, arg in enumerate(args)
    ]
    keywords = {
        name: _convert(takes.parameters.get(name, parameters[-1]).annotation, arg)
        for name, arg in named.items()
    }
    fitting = all(value is not _NO_FIT for value in (*values, *keywords.values()))
    return (values, keywords) if fitting else None


def _convert(annotation: Any, column: Column) -> Any:
    if get_origin(annotation) is Annotated:
        value = arrow_of(column) if column.cls in annotation.__metadata__ else None
        return _NO_FIT if value is None else value
    for option in get_args(annotation) if isinstance(annotation, UnionType) else [annotation]:
        cls = get_origin(option) or option or type(None)
        if issubclass(cls, Column):
            if isinstance(column, cls):
                return column
        elif isinstance(column, Constant) and column.cls is cls:
            return column.value
    return _NO_FIT
