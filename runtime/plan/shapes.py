"""The shapes of the records that each narrow step, fold and shuffle gives."""

from __future__ import annotations

from typing import Any

from exprser.analysis import result_shape
from exprser.library.shapes import ANY, INT, STR, Shape, item_of, join, tuple_of
from exprser.tree import Function

from . import rewrites
from .stages import Fold, Shuffle


def halves(shape: Shape) -> tuple[Shape, Shape]:
    """The shapes of the key and the value, given that a value of this shape is a pair."""
    if shape.type is tuple and shape.parts and len(shape.parts) == 2:
        return shape.parts[0], shape.parts[1]
    return ANY, ANY


def gives_many(mapper: Function, result: Shape) -> bool:
    """Whether a mapper whose result has this shape surely gives a list or an iterator."""
    return result.type is list or rewrites.is_iterator(mapper.body)


def _result(function: Function, *shapes: Shape) -> Shape:
    spread = function.arity == 2 and len(shapes) == 1
    return result_shape(function, halves(shapes[0]) if spread else shapes)


def shape_after(op: str, function: Function | None, shape: Shape) -> Shape:
    """The shape of what a narrow step gives, if its records have `shape`."""
    key, value = halves(shape)
    if op == "zip_with_index":
        return tuple_of(shape, INT)
    if op == "window":
        return tuple_of(tuple_of(ANY, ANY, key), value)
    if op == "stamp":
        return tuple_of(key, tuple_of(ANY, value))
    if op == "sessions":
        return tuple_of(tuple_of(ANY, ANY, key), ANY)
    if function is None or op in ("filter", "settle"):
        named = tuple_of(STR, ANY)
        settled = tuple_of(INT, named)
        return {"keys": key, "values": value, "name": named, "settle": settled}.get(op, shape)
    given = {"map_values": value, "flat_map_values": value, "map_keys": key}.get(op, shape)
    result = _result(function, given)
    if op == "mapper":
        many = gives_many(function, result)
        return tuple_of(*halves(item_of(result) if many else result))
    return {
        "map": result,
        "flat_map": item_of(result),
        "key_by": tuple_of(result, shape),
        "map_keys": tuple_of(result, value),
        "map_values": tuple_of(key, result),
        "flat_map_values": tuple_of(key, item_of(result)),
    }[op]


def is_plain(shape: Shape) -> bool:
    """Whether no value of this shape can hold an iterator."""
    if shape.type in (tuple, list, set, frozenset, dict):
        inside = shape.parts or [item_of(shape), *[shape.value or ANY] * (shape.type is dict)]
        return all(map(is_plain, inside))
    return shape.type in (type(None), bool, int, float, str, bytes)


def shape_of(zero: Any) -> Shape:
    if type(zero) is tuple and zero:
        return tuple_of(*map(shape_of, zero))
    return Shape(type(zero)) if type(zero) in (int, float, str, list, set, dict) else ANY


def accumulator_shape(fold: Fold, value: Shape) -> Shape:
    """The most that holds of the accumulator however often it is added to and merged."""
    shape = _result(fold.create, value) if fold.create else value
    shape = shape_of(fold.zero[0]) if fold.zero else shape
    for _ in range(4):
        wider = join(shape, _result(fold.add, shape, value), _result(fold.merge, shape, shape))
        if wider == shape:
            return shape
        shape = wider
    return ANY


def records_shape(shuffle: Shuffle) -> Shape:
    sides = [Shape(list, shape) for shape in shuffle.values]
    value = shuffle.values[0]
    if shuffle.fold:
        value = shuffle.fold.shape
    elif shuffle.kind == "group":
        value = ANY if shuffle.lazy else sides[0] if len(sides) == 1 else tuple_of(*sides)
    elif shuffle.kind == "join" and shuffle.keeps[0]:
        _, lone_left, lone_right = shuffle.keeps
        value = tuple_of(ANY if lone_right else value, ANY if lone_left else shuffle.values[1])
    return {"keys": shuffle.key, "values": value}.get(shuffle.gives, tuple_of(shuffle.key, value))
