"""The kinds of column. A column stands for a list of Python values, with exactly their types.

Columns never change. `take` is lazy where copying is costly, so a field that nothing reads is
never copied.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from datetime import date, datetime, timedelta, timezone
from functools import cached_property
from itertools import pairwise, repeat
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import (
    EPOCH,
    INT,
    PYTHON_TYPES,
    TEXT,
    Array,
    Mask,
    as_mask,
    integer,
    offsets_of,
    parents_of,
    positions,
)


class Column:
    cls: Any = None
    """The class of every value, or None if there is no one class."""

    origin: tuple[Column, Array] | None = None
    """The column and the rows that this one was taken from."""

    def __init__(self, length: int) -> None:
        self.length = length
        self.derived: dict[Hashable, Any] = {}
        """What has been computed from this column, so that it is computed once."""

    def __len__(self) -> int:
        return self.length

    def to_python(self) -> list[Any]:
        raise NotImplementedError

    def take(self, rows: Array) -> Column:
        """The values at `rows`, an array of integers without nulls."""
        taken = self._take(rows)
        taken.origin = self, rows
        return taken

    def filter(self, keep: Array) -> Column:
        return self if keep.true_count == self.length else self.take(positions(keep))

    def slice(self, start: int, stop: int) -> Column:
        return self._slice(start, max(start, min(stop, self.length)))

    def _slice(self, start: int, stop: int) -> Column:
        return self.take(pa.arange(start, stop))

    def _take(self, rows: Array) -> Column:
        raise NotImplementedError


class Scalars(Column):
    """An array of one of `ARROW_TYPES`. A null is None, whatever `cls` says."""

    def __init__(self, array: Array) -> None:
        super().__init__(len(array))
        self.array = array
        self.cls = PYTHON_TYPES[array.type]

    def to_python(self) -> list[Any]:
        # Arrow makes dates and times several times more slowly than these loops do.
        array = self.array
        if self.cls is date and not array.null_count:
            ordinals = pc.add(array.view(pa.int32()), integer(EPOCH.toordinal()))
            return list(map(date.fromordinal, ordinals.to_pylist()))
        if self.cls is datetime and not array.null_count:
            return list(map(datetime.fromisoformat, array.cast(TEXT).to_pylist()))
        values: list[Any] = array.to_pylist()
        return values

    def _take(self, rows: Array) -> Column:
        return _TakenScalars(self, rows)

    def _slice(self, start: int, stop: int) -> Column:
        if "array" not in vars(self):  # The array is lazy, and may never be needed.
            return super()._slice(start, stop)
        return Scalars(self.array[start:stop])


class _TakenScalars(Scalars):
    _source: Scalars
    _rows: Array

    def __init__(self, source: Scalars, rows: Array) -> None:
        Column.__init__(self, len(rows))
        self.cls = source.cls
        self._source, self._rows = source, rows

    @cached_property
    def array(self) -> Array:
        source, rows = self._source, self._rows
        # Values that were never copied on the way here need not be now.
        while isinstance(source, _TakenScalars) and "array" not in vars(source):
            rows = source._rows.take(rows)
            source = source._source
        return source.array.take(rows)


class Composed(Column):
    """Immutable values, each of which a subclass makes of one row of some arrays without nulls."""

    def __init__(self, *arrays: Array) -> None:
        super().__init__(len(arrays[0]))
        self.arrays = arrays

    @property
    def kind(self) -> Hashable:
        """Equal for columns whose arrays mean the same."""
        return (self.cls,)

    def with_arrays(self, *arrays: Array) -> Composed:
        return type(self)(*arrays)

    def _take(self, rows: Array) -> Column:
        return self.with_arrays(*[array.take(rows) for array in self.arrays])


class Zoned(Composed):
    """Datetimes in one zone, whose offset is fixed. `local` is what their clocks show."""

    cls = datetime

    def __init__(self, local: Array, zone: Any) -> None:
        super().__init__(local)
        self.local, self.zone = local, zone

    @staticmethod
    def is_fixed(zone: Any) -> bool:
        return type(zone) is timezone or (type(zone) is ZoneInfo and zone.key == "UTC")

    @property
    def kind(self) -> Hashable:
        return Zoned, repr(self.zone)

    def with_arrays(self, *arrays: Array) -> Composed:
        return Zoned(arrays[0], self.zone)

    def to_python(self) -> list[Any]:
        start = EPOCH.replace(tzinfo=self.zone)
        spans = map(timedelta, repeat(0), repeat(0), self.local.view(INT).to_pylist())
        return list(map(start.__add__, spans))


class Constant(Column):
    """One value, of any type, in every row."""

    def __init__(self, value: Any, length: int) -> None:
        super().__init__(length)
        self.value = value
        self.cls = type(value)

    def to_python(self) -> list[Any]:
        return [self.value] * self.length

    def _take(self, rows: Array) -> Column:
        return Constant(self.value, len(rows))


class Struct(Column):
    """Values with the same parts: `cls` is tuple, list, dict or a record's class.

    `names` has a dict's keys or a record's fields, in order, and is empty otherwise.
    """

    def __init__(
        self, cls: type, parts: Sequence[Column], length: int, names: Sequence[Any] = ()
    ) -> None:
        super().__init__(length)
        self.cls, self.parts, self.names = cls, tuple(parts), tuple(names)

    def with_parts(self, parts: Sequence[Column], length: int) -> Struct:
        return Struct(self.cls, parts, length, self.names)

    def field(self, name: str) -> Column | None:
        """What `record.name` gives. A method of tuple or of a PySpark Row may hide a field."""
        if self.cls is dict or name not in self.names or hasattr(tuple, name) or name == "asDict":
            return None
        return self.parts[self.names.index(name)]

    def to_python(self) -> list[Any]:
        if not self.parts:
            return [self.cls() for _ in range(self.length)]
        parts = [part.to_python() for part in self.parts]
        if self.cls not in (tuple, list, dict):
            return list(map(self.cls, *parts))
        rows = zip(*parts, strict=True)
        if self.cls is dict:
            return list(map(dict, map(zip, repeat(self.names), rows)))
        return list(rows if self.cls is tuple else map(list, rows))

    def _take(self, rows: Array) -> Column:
        return self.with_parts([part.take(rows) for part in self.parts], len(rows))

    def _slice(self, start: int, stop: int) -> Column:
        return self.with_parts([part.slice(start, stop) for part in self.parts], stop - start)


class Dicts(Column):
    """Dicts whose fields are found when they are read. A reader subclasses this."""

    cls = dict

    def field(self, key: str) -> tuple[Column, Mask]:
        """The values under `key`, and the rows that lack it, whose values mean nothing."""
        raise NotImplementedError

    def python_at(self, rows: Array) -> list[Any]:
        """The whole dicts at `rows`."""
        raise NotImplementedError

    def to_python(self) -> list[Any]:
        return self.python_at(pa.arange(0, self.length))

    def _take(self, rows: Array) -> Column:
        return _TakenDicts(self, rows)


class _TakenDicts(Dicts):
    def __init__(self, source: Dicts, rows: Array) -> None:
        super().__init__(len(rows))
        self._source, self._rows = source, rows

    def field(self, key: str) -> tuple[Column, Mask]:
        values, absent = self._source.field(key)
        return values.take(self._rows), None if absent is None else as_mask(absent.take(self._rows))

    def python_at(self, rows: Array) -> list[Any]:
        return self._source.python_at(self._rows.take(rows))


class Lists(Column):
    """Lists (or tuples) of any length: row i is `lengths[i]` of `items`, from `starts[i]` on.

    `cls` may also be `iter`, for iterators. Rows may overlap and leave gaps.
    Both arrays are of int64, without nulls.
    """

    def __init__(self, starts: Array, lengths: Array, items: Column, cls: Any = list) -> None:
        super().__init__(len(starts))
        self.starts, self.lengths, self.items, self.cls = starts, lengths, items, cls

    @staticmethod
    def from_offsets(offsets: Array, items: Column, cls: Any = list) -> Lists:
        """Row i is `items[offsets[i]:offsets[i + 1]]`."""
        offsets = offsets.cast(INT)
        lists = Lists(offsets[:-1], pc.subtract(offsets[1:], offsets[:-1]), items, cls)
        if offsets[0].as_py() == 0:
            lists.offsets = offsets
        return lists

    @cached_property
    def offsets(self) -> Array:
        """Where each row starts in `flat`, and then where the last one ends."""
        return offsets_of(self.lengths)

    @cached_property
    def parents(self) -> Array:
        """The row of each value of `flat`."""
        return parents_of(self.offsets)

    @cached_property
    def flat(self) -> Column:
        """Every row's items, end to end."""
        total, starts = self.offsets[-1].as_py(), self.offsets[:-1]
        if total == len(self.items) and starts.equals(self.starts):
            return self.items
        shifts = pc.subtract(self.starts, starts).take(self.parents)
        return gather(self.items, pc.add(pa.arange(0, total), shifts))

    def to_python(self) -> list[Any]:
        items = self.flat.to_python()
        rows = [items[start:stop] for start, stop in pairwise(self.offsets.to_pylist())]
        return rows if self.cls is list else list(map(self.cls, rows))

    def _take(self, rows: Array) -> Column:
        return Lists(self.starts.take(rows), self.lengths.take(rows), self.items, self.cls)


class Bags(Column):
    """What `cls`, which is `set` or `Counter`, makes of each row's `items`.

    The items may repeat. They are compact, and equal ones are spelled alike.
    """

    def __init__(self, cls: type, items: Lists) -> None:
        super().__init__(len(items))
        self.cls, self.items = cls, items

    @property
    def are_of_text(self) -> bool:
        """Whether these are sets of strings, which a job reads sorted however they were made."""
        members = self.items.items
        is_text = isinstance(members, Scalars) and members.cls is str
        return self.cls is set and is_text and not members.array.null_count  # type: ignore[attr-defined]

    def to_python(self) -> list[Any]:
        return list(map(self.cls, self.items.to_python()))

    def _take(self, rows: Array) -> Column:
        return Bags(self.cls, self.items.take(rows))  # type: ignore[arg-type]


class Encoded(Column):
    """Dictionary encoding: row i is `values[indices[i]]`. Values may repeat or go unused."""

    def __init__(self, indices: Array, values: Column) -> None:
        super().__init__(len(indices))
        if isinstance(values, Encoded):
            indices, values = values.indices.take(indices), values.values
        self.indices: Array = indices
        self.values: Column = values
        self.cls = values.cls

    @cached_property
    def decoded(self) -> Column:
        return self.values.take(self.indices)

    def to_python(self) -> list[Any]:
        if isinstance(self.values, Scalars) and len(self.values) < self.length:
            return list(map(self.values.to_python().__getitem__, self.indices.to_pylist()))
        return self.decoded.to_python()

    def _take(self, rows: Array) -> Column:
        return Encoded(self.indices.take(rows), self.values)


class Mixed(Column):
    """Values of several types: row i is value `indices[i]` of `parts` laid end to end."""

    def __init__(self, indices: Array, parts: Sequence[Column]) -> None:
        super().__init__(len(indices))
        self.indices, self.parts = indices, tuple(parts)

    @cached_property
    def pieces(self) -> list[tuple[Array, Column]]:
        """For each type that occurs: the rows that have it, and their values."""
        found, start = [], 0
        for part in self.parts:
            local = pc.subtract(self.indices, integer(start))
            inside = pc.and_(
                pc.greater_equal(local, integer(0)), pc.less(local, integer(len(part)))
            )
            if inside.true_count:
                found.append((positions(inside), gather(part, local.filter(inside))))
            start += len(part)
        return found

    def to_python(self) -> list[Any]:
        values: list[Any] = [None] * self.length
        for rows, piece in self.pieces:
            for row, value in zip(rows.to_pylist(), piece.to_python(), strict=True):
                values[row] = value
        return values

    def _take(self, rows: Array) -> Column:
        return Mixed(self.indices.take(rows), self.parts)


class Objects(Column):
    """Python objects as they are. Wrapping a list costs nothing; kernels convert what they read."""

    def __init__(self, values: list[Any]) -> None:
        super().__init__(len(values))
        self.values = values

    def to_python(self) -> list[Any]:
        return self.values.copy()

    def _take(self, rows: Array) -> Column:
        return _TakenObjects(self, rows)


class _TakenObjects(Objects):
    def __init__(self, source: Objects, rows: Array) -> None:
        Column.__init__(self, len(rows))
        self._source, self._rows = source, rows

    @cached_property
    def values(self) -> list[Any]:  # type: ignore[override]
        return list(map(self._source.values.__getitem__, self._rows.to_pylist()))


def gather(values: Column, indices: Array) -> Column:
    """`values.take(indices)`, left dictionary-encoded if the values repeat enough to gain by it."""
    if 2 * len(values) <= len(indices) and not isinstance(values, Constant):
        return Encoded(indices, values)
    return values.take(indices)
