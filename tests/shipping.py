"""Comparing a shipped function with the original under CPython."""

import copy
from collections.abc import Iterator

import pytest

import exprser


def outcome(function, *args):
    """What a call gives, in a form that tells types apart: its value's repr, or its error."""
    try:
        result = function(*copy.deepcopy(args))
        return repr(settled(result))
    except Exception as error:
        return type(error)


def settled(value):
    """`value`, with iterators run out and sets in a fixed order."""
    if isinstance(value, Iterator):
        return "iterator", [settled(item) for item in value]
    if type(value) in (set, frozenset):
        return type(value).__name__, sorted(map(repr, value))
    if type(value) in (list, tuple):
        return type(value)(map(settled, value))
    return value


def ship(function, **options):
    return exprser.deserialize(exprser.serialize(function, **options))


def agrees(function, *inputs):
    """Asserts that `function` ships and gives CPython's answer to each of its single arguments."""
    return agrees_on(function, *[(value,) for value in inputs])


def agrees_on(function, *calls):
    payload = exprser.serialize(function)
    shipped = exprser.deserialize(payload)
    assert calls
    for args in calls:
        assert outcome(shipped, *args) == outcome(function, *args), args
    return payload


def refusal(function, **options):
    with pytest.raises(exprser.CaptureError) as caught:
        exprser.serialize(function, **options)
    assert caught.value.hint
    return caught.value


def underlined(error):
    span = error.span
    return span.text[span.column - 1 :][: span.width]
