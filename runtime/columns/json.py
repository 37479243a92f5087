"""Parses a column of JSON texts, building only the members that are read.

A parser remembers which members were read from earlier batches, at any depth, and has msgspec
check and skip the others. Reading a member for the first time parses that batch again in full.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, repeat
from operator import attrgetter, is_
from typing import Any, TypeAlias

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import (
    BOOL,
    INT,
    TEXT,
    Array,
    Mask,
    as_mask,
    either,
    integer,
    largest,
    mask_at,
    offsets_of,
    positions,
)
from .combine import merge
from .convert import classes_of, from_python
from .model import Column, Dicts, Lists
from .text import bytes_of

_Load: TypeAlias = Callable[[Sequence[int] | None], list[Any]]
"""Gives the values at some rows, or at all, with no member left out."""

_ABSENT = msgspec.UNSET
_ERRORS = (ValueError, RecursionError, msgspec.MsgspecError)
_GROUP = 256
"""Texts that are parsed in one call. If one is not JSON, they are parsed again one by one."""
_MAX_DEPTH, _MAX_MEMBERS = 8, 256
_MOST_BRACKETS, _MOST_DIGITS = 400, 600
"""Python's limits on nesting and on digits are above these. Skipping a member checks neither."""


class _Usage:
    """What has been read of the values at one path."""

    def __init__(self, depth: int = 0) -> None:
        self.depth = depth
        self.members: dict[str, _Usage] = {}
        self.items: _Usage | None = None
        self.whole = depth >= _MAX_DEPTH

    def member(self, key: str) -> _Usage:
        # msgspec refuses a member's name that JSON must escape.
        self.whole |= len(self.members) >= _MAX_MEMBERS or json.dumps(key) != f'"{key}"'
        usage = _Usage(self.depth + 1)
        return usage if self.whole else self.members.setdefault(key, usage)

    def item(self) -> _Usage:
        self.items = self.items or _Usage(self.depth + 1)
        return self.items

    def summary(self) -> Any:
        """Equal for usages that have the same `decoded_type`."""
        members = [(key, usage.summary()) for key, usage in self.members.items()]
        return self.whole or (members, self.items and self.items.summary())

    def decoded_type(self) -> Any:
        if self.whole:
            return Any
        names = {f"m{at}": key for at, key in enumerate(self.members)}
        fields = [(name, self.members[key].decoded_type(), _ABSENT) for name, key in names.items()]
        members: Any = msgspec.defstruct("Members", fields, rename=names, gc=False)
        items: Any = self.items.decoded_type() if self.items else Any
        return members | list[items] | str | int | float | bool | None


class JsonParser:
    """`decode` gives the value of one text as `json.loads` does, or raises an error."""

    def __init__(self, decode: Callable[[str], Any] = msgspec.json.decode) -> None:
        self._decode = decode
        self._usage = _Usage()
        self._decoder: tuple[Any, Any] = None, None

    def parse(self, texts: Array) -> tuple[Column, Mask]:
        """The value of each text, and the rows that are left for `json.loads` to decide.

        Those are the texts that are not objects or arrays, that are not JSON, or that are unusual.
        """
        nothing, line_feed = pa.scalar("", TEXT), pa.scalar("\n", TEXT)
        return self.parse_lines(pc.binary_join_element_wise(texts, nothing, line_feed))

    def parse_lines(self, texts: Array) -> tuple[Column, Mask]:
        """`parse`, for texts that each end with a line feed."""
        unparsed = either(_unbracketed(texts), _near_limits(texts))
        texts = _with_stand_ins(texts, unparsed)
        values, failed = self._values(texts)
        if failed:
            failures = mask_at(pa.array(failed, INT), len(texts))
            texts, unparsed = _with_stand_ins(texts, failures), either(unparsed, failures)
            stand_in = self._values(texts[failed[0] : failed[0] + 1])[0][0]
            for row in failed:
                values[row] = stand_in

        def load(rows: Sequence[int] | None) -> list[Any]:
            chosen = texts if rows is None else texts.take(pa.array(rows, INT))
            return list(map(self._whole, chosen.to_pylist()))

        return _column(values, self._usage, load), unparsed

    def _whole(self, text: str) -> Any:
        try:
            return self._decode(text)
        except _ERRORS:  # Such as a float out of range, in a member that was skipped.
            return json.loads(text)

    def _values(self, texts: Array) -> tuple[list[Any], list[int]]:
        """Each text's value, and the rows that have none."""
        if self._decoder[0] != (summary := self._usage.summary()):
            self._decoder = summary, msgspec.json.Decoder(self._usage.decoded_type())
        decoder = self._decoder[1]
        decode = self._decode if self._usage.whole else decoder.decode
        values: list[Any] = []
        failed: list[int] = []
        for start in range(0, len(texts), _GROUP):
            group = texts[start : start + _GROUP]
            # Every text starts and ends with a bracket, so no value can run on into the next
            # text. So as many values as texts is one value for each.
            with suppress(*_ERRORS):
                found = () if self._usage.whole else decoder.decode_lines(bytes_of(group))
                if len(found) == len(group):
                    values += found
                    continue
            for text in group.to_pylist():
                try:
                    values.append(decode(text))
                except _ERRORS:
                    failed.append(len(values))
                    values.append(None)
        return values, failed


def _with_stand_ins(texts: Array, rows: Mask) -> Array:
    """`texts`, with `rows` replaced by another text, so that they bring no new type or absence."""
    if rows is None:
        return texts
    other = pc.index(rows, pa.scalar(False, BOOL)).as_py()
    return pc.if_else(rows, texts[other] if other >= 0 else pa.scalar("{}\n", TEXT), texts)


def _unbracketed(texts: Array) -> Mask:
    def between(first: str, last: str) -> Array:
        return pc.and_(pc.starts_with(texts, first), pc.ends_with(texts, last)).fill_null(False)

    objects = between("{", "}\n")
    return as_mask(pc.invert(pc.or_(objects, between("[", "]\n")))) if objects.false_count else None


def _near_limits(texts: Array) -> Mask:
    lengths = pc.binary_length(texts)
    if largest(lengths) <= _MOST_DIGITS:
        return None
    rows = positions(pc.greater(lengths, integer(_MOST_DIGITS)).fill_null(False))
    return mask_at(rows.filter(_is_extreme(texts.take(rows))), len(texts))


def _is_extreme(texts: Array) -> Array:
    brackets = pc.add(pc.count_substring(texts, "["), pc.count_substring(texts, "{"))
    long_number = pc.match_substring_regex(texts, f"[0-9]{{{_MOST_DIGITS}}}")
    return pc.or_(pc.greater(brackets, integer(_MOST_BRACKETS)), long_number)


def _column(
    values: list[Any], usage: _Usage, load: _Load, classes: set[type] | None = None
) -> Column:
    """A column of what msgspec decoded, in which an object may be a Struct of some members."""
    classes = classes or classes_of(values)
    containers = [cls for cls in classes if issubclass(cls, dict | list | msgspec.Struct)]
    if not containers or usage.depth > _MAX_DEPTH:
        return from_python(values, 0, classes)
    if classes == {list}:
        return _lists(values, usage.item(), load)
    if len(classes) == 1:
        return _Objects(values, usage, load)
    picks = [_flags(map(is_, map(type, values), repeat(cls))) for cls in containers]
    pieces = []
    for flags in (*picks, pc.invert(either(*picks))):
        rows = positions(flags)
        chosen = rows.to_pylist()
        part = _column(list(map(values.__getitem__, chosen)), usage, _among(chosen, load))
        pieces.append((rows, part))
    return merge(pieces, len(values))


def _flags(flags: Any) -> Array:
    data = bytes(flags)
    return pa.Array.from_buffers(pa.uint8(), len(data), [None, pa.py_buffer(data)]).cast(BOOL)


def _among(chosen: list[int], load: _Load) -> _Load:
    return lambda rows: load(chosen if rows is None else [chosen[row] for row in rows])


def _lists(values: list[list[Any]], usage: _Usage, load: _Load) -> Column:
    offsets = offsets_of(pa.array(list(map(len, values)), INT))

    def load_items(rows: Sequence[int] | None) -> list[Any]:
        if rows is None:
            return list(chain.from_iterable(load(None)))
        parents = pc.search_sorted(offsets[1:], pa.array(rows, INT), side="right")
        starts, owners = offsets.take(parents).to_pylist(), parents.to_pylist()
        lists = dict(zip(needed := list(dict.fromkeys(owners)), load(needed), strict=True))
        return [lists[at][row - start] for row, at, start in zip(rows, owners, starts, strict=True)]

    items = _column(list(chain.from_iterable(values)), usage, load_items)
    return Lists.from_offsets(offsets, items)


class _Remembered:
    """A `_Load` that keeps the values once all of them have been asked for."""

    def __init__(self, load: _Load, values: list[Any] | None) -> None:
        self._load, self._values = load, values

    def __call__(self, rows: Sequence[int] | None) -> list[Any]:
        if rows is not None:
            return [self._values[row] for row in rows] if self._values else self._load(rows)
        self._values = self._values or self._load(None)
        return self._values


class _Objects(Dicts):
    """JSON objects, either all dicts or all Structs of one class."""

    def __init__(self, values: list[Any], usage: _Usage, load: _Load) -> None:
        super().__init__(len(values))
        first, are_whole = values[0], isinstance(values[0], dict)
        self._values, self._usage = values, usage
        self._dicts = _Remembered(load, values if are_whole else None)
        self._fields: dict[str, tuple[Column, Mask]] = {}
        self._names: dict[str, str] = {}
        """The attribute that holds each member that the Structs have."""
        if not are_whole:
            keys, attributes = first.__struct_encode_fields__, first.__struct_fields__
            self._names = dict(zip(keys, attributes, strict=True))

    def field(self, key: str) -> tuple[Column, Mask]:
        if key not in self._fields:
            self._fields[key] = self._field(key)
        return self._fields[key]

    def _field(self, key: str) -> tuple[Column, Mask]:
        if key in self._names:
            values = list(map(attrgetter(self._names[key]), self._values))
        else:
            values = [found.get(key, _ABSENT) for found in self._dicts(None)]
        classes, dicts = classes_of(values), self._dicts

        # Referring to `self` would make a cycle, which keeps a batch until the next collection.
        def load(rows: Sequence[int] | None) -> list[Any]:
            return [found[key] for found in dicts(rows)]

        if type(_ABSENT) not in classes:
            return _column(values, self._usage.member(key), load, classes), None
        absent = _flags(map(is_, values, repeat(_ABSENT)))
        present = positions(pc.invert(absent))
        chosen = present.to_pylist()
        values = list(map(values.__getitem__, chosen))
        column = _column(values, self._usage.member(key), _among(chosen, load))
        return merge([(present, column)], self.length), absent

    def python_at(self, rows: Array) -> list[Any]:
        self._usage.whole |= len(rows) > _GROUP and 2 * len(rows) > self.length
        return self._dicts(rows.to_pylist())
