"""Sets, counters, and the views of a dict."""

from collections import Counter
from operator import methodcaller
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ....columns import Array, Bags, Column, Constant, Lists, Scalars, Struct
from ....columns.storage import compact
from ....shuffle.columnar.ranks import key_type
from ..values import distinct, plain, retyped
from .ordering import first_few, sort
from .registry import kernel
from .sequences import items_of
from .text import join_items


def _tally(bags: Bags) -> tuple[Lists, Array]:
    """Each row's distinct items in the order in which they first occur, and each item's place."""
    items = bags.items
    groups = distinct([Scalars(items.parents), compact(items.flat)])
    assert groups
    places, examples = groups
    offsets = pc.search_sorted(items.parents.take(examples), pa.arange(0, len(bags) + 1))
    return Lists.from_offsets(offsets, items.flat.take(examples)), places


def _counted(counters: Bags) -> dict[str, Lists]:
    """What the methods `keys`, `values` and `items` give."""
    keys, places = _tally(counters)
    counts = Scalars(places.value_counts().field("counts"))
    pairs = Struct(tuple, (keys.flat, counts), len(counts))
    values, items = (Lists.from_offsets(keys.offsets, each) for each in (counts, pairs))
    return {"keys": keys, "values": values, "items": items}


def _collecting(cls: type) -> None:
    @kernel(cls.__name__)
    def collect(sequence: Struct | Lists, /) -> Any:
        if (lists := items_of(sequence)) is None:
            return None
        items = compact(plain(lists.flat))
        if not len(items) or key_type(items) is None:
            return None
        return Bags(cls, Lists.from_offsets(lists.offsets, items))


_collecting(set)
_collecting(Counter)


@kernel("len")
def count_members(bags: Bags) -> Any:
    return _tally(bags)[0].lengths


@kernel("sorted")
def sort_members(bags: Bags, *, reverse: bool = False) -> Any:
    return sort(_tally(bags)[0], reverse=reverse)


@kernel("list")
def list_members(bags: Bags) -> Any:
    """A job reads a set of strings in sorted order. Only Python knows the order of other sets."""
    if bags.cls is Counter:
        return _tally(bags)[0]
    return sort_members(bags) if bags.are_of_text else None


@kernel("most_common")
def most_common(counters: Bags, n: int = 1 << 62) -> Any:
    counted = _counted(counters)
    return first_few(n, counted["items"], counted["values"], largest=True)


class Views(Column):
    """What `keys()`, `values()` or `items()` gives, for counters or dicts with the same keys."""

    def __init__(self, dicts: Struct | Bags, method: str) -> None:
        super().__init__(len(dicts))
        self._dicts, self._method = dicts, method
        self.cls = type(getattr({}, method)())

    def listed(self, cls: type) -> Struct | Lists:
        if isinstance(self._dicts, Bags):
            return retyped(_counted(self._dicts)[self._method], cls)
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
    def view(dicts: Struct | Bags) -> Any:
        # A result must not refer to the column that remembers it.
        if isinstance(dicts, Bags):
            return Views(Bags(dicts.cls, dicts.items), method)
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
