"""Arrow types, masks and arrays of positions."""

from __future__ import annotations

from datetime import date, datetime, timedelta
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Array: TypeAlias = Any
"""A `pyarrow.Array`, never a chunked one."""

Mask: TypeAlias = Any
"""A Boolean array without nulls that picks out rows, or None when it would pick none."""

INT, FLOAT, BOOL, TEXT, BYTES = pa.int64(), pa.float64(), pa.bool_(), pa.string(), pa.binary()
DATE, DATETIME, TIMEDELTA = pa.date32(), pa.timestamp("us"), pa.duration("us")

EPOCH = datetime(1970, 1, 1)

ARROW_TYPES: dict[type, Any] = {
    bool: BOOL,
    int: INT,
    float: FLOAT,
    str: TEXT,
    bytes: BYTES,
    date: DATE,
    datetime: DATETIME,
    timedelta: TIMEDELTA,
    type(None): pa.null(),
}
PYTHON_TYPES: dict[Any, type] = {arrow: cls for cls, arrow in ARROW_TYPES.items()}


def fits(value: Any) -> bool:
    """Whether an array of its type in `ARROW_TYPES` gives `value` back unchanged."""
    cls = type(value)
    if cls is int:
        return bool(-(1 << 63) <= value < 1 << 63)
    if cls is str:
        return bool(value.isascii()) or not any("\ud800" <= c <= "\udfff" for c in value)
    if cls is datetime:
        return value.tzinfo is None and not value.fold
    if cls is timedelta:
        return bool(abs(value.days) < 100_000_000)
    return cls in ARROW_TYPES


def integer(value: int) -> Any:
    """An Arrow scalar. Naming the type is many times quicker than letting Arrow infer it."""
    return pa.scalar(value, INT)


def real(value: float) -> Any:
    return pa.scalar(value, FLOAT)


def string(value: str) -> Any:
    return pa.scalar(value, TEXT)


def repeat(value: Any, length: int) -> Array:
    return pa.repeat(pa.scalar(value, ARROW_TYPES[type(value)]), length)


def as_mask(flags: Array) -> Mask:
    """The rows where `flags` is true; a null counts as false."""
    if not flags.true_count:
        return None
    return flags.fill_null(False) if flags.null_count else flags


def either(*masks: Mask) -> Mask:
    """The rows that any of `masks` picks."""
    result = None
    for mask in masks:
        if mask is not None:
            result = mask if result is None else pc.or_(result, mask)
    return result


def positions(flags: Array) -> Array:
    """Where `flags` is true, in order."""
    return pa.arange(0, len(flags)).filter(flags)  # Twice as quick as `indices_nonzero`.


def mask_at(rows: Array, length: int) -> Mask:
    """The mask that picks `rows`, which may repeat."""
    return flags_at(rows, length) if len(rows) else None


def flags_at(rows: Array, length: int) -> Array:
    """True at `rows`. Several times quicker than Arrow's ways of scattering Booleans."""
    return pc.inverse_permutation(rows, max_index=length - 1).is_valid()


def replaced(array: Array, bad: Array) -> Array:
    """`array`, with the value of some other row where `bad` is true. Not all rows may be bad."""
    good = pc.index(bad, pa.scalar(False, BOOL))
    return array.take(pc.if_else(bad, good, pa.arange(0, len(array))))


def largest(numbers: Array) -> int:
    return pc.max(numbers).as_py() or 0


def offsets_of(lengths: Array) -> Array:
    """Where each of some runs starts when they lie end to end, and then where the last one ends."""
    return pa.concat_arrays([repeat(0, 1), pc.cumulative_sum(lengths)])


def parents_of(offsets: Array) -> Array:
    """For each item of the runs that `offsets_of` describes, the number of its run."""
    runs = pa.LargeListArray.from_arrays(offsets, pa.nulls(offsets[-1].as_py()))
    return pc.list_parent_indices(runs)
