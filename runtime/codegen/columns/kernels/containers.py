"""Sorting lists, sets of strings, and the views of a dict."""

from operator import methodcaller
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Column, Constant, Encoded, Lists, Scalars, Struct
from ....columns.arrays import FLOAT, INT, TEXT, integer, offsets_of, positions, repeat
from ..values import scalar_items
from .registry import kernel
from .sequences import counts, items_of, rows_with
from .text import join_items


def _ranked(lists: Lists, items: Array, descending: bool = False) -> tuple[Array, Array, Array]:
    """Sorts each row's strings. Sorting their ranks is quicker than comparing text.

    Gives the distinct strings, each sorted item's position among them, and its sort key.
    """
    encoded = items.dictionary_encode()
    values = encoded.dictionary
    order = pc.array_sort_indices(values, "descending" if descending else "ascending").view(INT)
    ranks = pc.inverse_permutation(order).take(encoded.indices)
    keys = pc.add(pc.multiply(lists.parents, integer(len(values))), ranks)
    places = pc.array_sort_indices(keys)
    return values, encoded.indices.take(places), keys.take(places)


@kernel("sorted")
def sort(sequence: Struct | Lists, *, reverse: bool = False) -> Any:
    lists = items_of(sequence)
    if lists is None or (items := scalar_items(lists)) is None or not len(items):
        return None
    if items.type == TEXT:
        values, indices, _ = _ranked(lists, items, reverse)
        return Lists.from_offsets(lists.offsets, Encoded(indices, Scalars(values)))
    keys = [("row", "ascending"), ("item", "descending" if reverse else "ascending")]
    table = pa.RecordBatch.from_arrays([lists.parents, items], ["row", "item"])
    unsure = rows_with(lists, pc.is_nan(items)) if items.type == FLOAT else None
    ordered = items.take(pc.sort_indices(table, keys))
    return Lists.from_offsets(lists.offsets, Scalars(ordered)), unsure


class Sets(Column):
    """Sets of strings, as lists in the order in which a job reads them: sorted."""

    cls = set

    def __init__(self, members: Lists) -> None:
        super().__init__(len(members))
        self.members = members

    def to_python(self) -> list[Any]:
        return list(map(set, self.members.to_python()))

    def _take(self, rows: Array) -> Column:
        return Sets(self.members.take(rows))  # type: ignore[arg-type]


@kernel("set")
def make_set(sequence: Struct | Lists) -> Any:
    lists = items_of(sequence)
    if lists is None or (items := scalar_items(lists)) is None or items.type != TEXT:
        return None
    values, indices, keys = _ranked(lists, items)
    is_new = pc.not_equal(keys, pa.concat_arrays([repeat(-1, 1), keys])[:-1])
    members = Encoded(indices.take(positions(is_new)), Scalars(values))
    return Sets(Lists.from_offsets(offsets_of(counts(lists, is_new)), members))


@kernel("list", "sorted")
def members(sets: Sets) -> Any:
    return sets.members


@kernel("len")
def set_size(sets: Sets) -> Any:
    return sets.members.lengths


class Views(Column):
    """What `keys()`, `values()` or `items()` gives, for dicts that have the same keys."""

    def __init__(self, dicts: Struct, method: str) -> None:
        super().__init__(len(dicts))
        self._dicts, self._method = dicts, method
        self.cls = type(getattr({}, method)())

    def listed(self, cls: type) -> Struct:
        keys, values = (
            [Constant(name, self.length) for name in self._dicts.names],
            self._dicts.parts,
        )
        pairs = [Struct(tuple, pair, self.length) for pair in zip(keys, values, strict=True)]
        parts: Any = {"keys": keys, "values": values, "items": pairs}[self._method]
        return Struct(cls, parts, self.length)

    def to_python(self) -> list[Any]:
        return list(map(methodcaller(self._method), self._dicts.to_python()))

    def _take(self, rows: Array) -> Column:
        return Views(self._dicts.take(rows), self._method)  # type: ignore[arg-type]


def _view(method: str) -> None:
    @kernel(method)
    def view(dicts: Struct) -> Any:
        return Views(dicts.with_parts(dicts.parts, len(dicts)), method)


def _conversion(cls: type) -> None:
    @kernel(cls.__name__)
    def convert(views: Views) -> Any:
        return views.listed(cls)


for _method in ("keys", "values", "items"):
    _view(_method)
_conversion(list)
_conversion(tuple)


@kernel("join")
def join_view(separator: str, views: Views) -> Any:
    return join_items(separator, views.listed(list))
