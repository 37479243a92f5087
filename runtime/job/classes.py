"""Turns the stand-ins in a job's results back into the caller's own record classes.

A payload holds only a record's name and fields, so a job makes stand-ins, and so does a record's
trip through a spill file or a child process. The process that built the job still has the classes.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from enum import EnumType
from operator import is_
from typing import Any

from exprser.tree import RecordType
from exprser.values import MAX_DEPTH, SCALARS
from exprser.values.records import field_values, record_type

_COLLECTIONS = (list, tuple, set, frozenset)


def restored(results: Any, classes: Mapping[RecordType, type]) -> Any:
    """`results` with each stand-in for one of `classes` replaced. A part that has none is kept."""
    done: dict[int, Any] = {}

    def visit(value: Any, depth: int) -> Any:
        if type(value) in SCALARS or depth > MAX_DEPTH:
            return value
        if id(value) not in done:
            done[id(value)] = value  # The caller's own records may hold cycles.
            done[id(value)] = rebuilt(value, depth + 1)
        return done[id(value)]

    def rebuilt(value: Any, depth: int) -> Any:
        own = cls = type(value)
        if cls in _COLLECTIONS:
            parts = value
        elif isinstance(value, dict):
            parts = [*value, *value.values()]
        elif record := record_type(cls):
            own, parts = classes.get(record, cls), field_values(value)
        else:
            return value
        flat = SCALARS.issuperset(map(type, parts))
        new = parts if flat else [visit(part, depth) for part in parts]
        if own is cls and (flat or all(map(is_, new, parts))):
            return value
        if isinstance(own, EnumType):
            return own.__members__.get(value.name, value)
        if not isinstance(value, dict):
            return cls(new) if cls in _COLLECTIONS else own(*new)
        result = copy(value)  # Keeps what else a subclass holds, such as a default factory.
        result.clear()
        for key, item in zip(new, new[len(value) :], strict=False):
            result[key] = item
        return result

    return visit(results, 0)
