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
from inspect import Parameter, signature
from types import UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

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


class _Takes(NamedTuple):
    """The classes that one parameter takes, in each of the three forms."""

    scalars: tuple[type, ...]
    kinds: tuple[type, ...]
    constants: tuple[type, ...]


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
    given = [*args, *named.values()]
    for function in KERNELS.get(name, ()):
        takes, has_state = _parameters(function, len(args), (*named,))
        if (fitted := _fit(takes, given)) is None:
            continue
        keywords = dict(zip(named, fitted[len(args) :], strict=True))
        if has_state:
            keywords["state"] = state
        if (result := function(*fitted[: len(args)], **keywords)) is None:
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
def _parameters(
    function: Callable[..., Any], count: int, names: tuple[str, ...]
) -> tuple[list[_Takes] | None, bool]:
    """What `function` takes for each argument, if the call fits; and whether it keeps state."""
    takes = signature(function)
    try:
        takes.bind(*range(count), **dict.fromkeys(names))
    except TypeError:
        return None, False
    parameters = list(takes.parameters.values())
    by_position = [each for each in parameters if each.kind <= Parameter.VAR_POSITIONAL]
    bound = [by_position[min(at, len(by_position) - 1)] for at in range(count)]
    bound += [takes.parameters.get(name, parameters[-1]) for name in names]
    return [_takes(each.annotation) for each in bound], "state" in takes.parameters


def _takes(annotation: Any) -> _Takes:
    if get_origin(annotation) is Annotated:
        return _Takes(annotation.__metadata__, (), ())
    options = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    classes = [get_origin(option) or option or type(None) for option in options]
    kinds = tuple(cls for cls in classes if issubclass(cls, Column))
    return _Takes((), kinds, tuple(cls for cls in classes if cls not in kinds))


def _fit(parameters: list[_Takes] | None, args: Sequence[Column]) -> list[Any] | None:
    if parameters is None:
        return None
    fitted = []
    for takes, arg in zip(parameters, args, strict=True):
        if isinstance(arg, takes.kinds):
            fitted.append(arg)
        elif isinstance(arg, Constant) and arg.cls in takes.constants:
            fitted.append(arg.value)
        elif arg.cls in takes.scalars and (value := arrow_of(arg)) is not None:
            fitted.append(value)
        else:
            return None
    return fitted
